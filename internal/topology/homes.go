package topology

import (
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/kube"
)

// addHomes finds the chassis that should have each port that is bound nowhere. Most platforms
// ask for one. Kube-OVN does not, but names a port for its node or its pod, and a chassis for its node.
func (n *Network) addHomes(objects *kube.Objects) {
	// Most nodes have no such port.
	byName := sync.OnceValue(n.chassisByAnyName)
	podNodes := sync.OnceValue(func() map[string]string { return kubeOVNPorts(objects) })
	for _, p := range n.Ports {
		if p.Type != VIF || p.Chassis != nil {
			continue
		}
		node, _, _ := strings.Cut(p.Option("requested-chassis"), ",")
		if node == "" {
			node = kubeOVNNodeOf(p.Name, podNodes())
		}
		p.Home = byName()[node]
	}
}

func (n *Network) chassisByAnyName() map[string]*Chassis {
	byName := make(map[string]*Chassis, 2*len(n.Chassis))
	for _, c := range n.Chassis {
		// A node that was installed anew leaves a chassis of the same host name behind.
		if c.Hostname != "" && byName[c.Hostname] != n.Self {
			byName[c.Hostname] = c
		}
	}
	for name, c := range n.Chassis {
		byName[name] = c
	}
	return byName
}

// kubeOVNPorts returns the node of each pod, by the name of its port: POD.NAMESPACE.
func kubeOVNPorts(objects *kube.Objects) map[string]string {
	nodes := map[string]string{}
	if objects == nil {
		return nodes
	}
	for _, slice := range objects.EndpointSlices {
		for _, e := range slice.Endpoints {
			if e.Pod != "" && e.Ready {
				nodes[e.Pod+"."+slice.Namespace] = e.Node
			}
		}
	}
	for _, pod := range objects.Pods {
		// Before and after that, its port is rightly unbound.
		if pod.Phase == "Running" && !pod.Terminating {
			nodes[pod.Name+"."+pod.Namespace] = pod.Node
		}
	}
	return nodes
}

func kubeOVNNodeOf(port string, podNodes map[string]string) string {
	if node, isPod := podNodes[port]; isPod {
		return node
	}
	if node, isOVN0 := strings.CutPrefix(port, "node-"); isOVN0 {
		return node
	}
	return ""
}
