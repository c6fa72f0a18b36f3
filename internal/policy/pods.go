package policy

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/netpol"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/kube"
)

// pods tells which pod has an address.
type pods struct {
	*netpol.Cluster
	network *topology.Network
	// byAddress has the names of pods on the cluster's default network.
	byAddress map[netip.Addr]string
}

// newPods takes nil for no objects.
func newPods(network *topology.Network, objects *kube.Objects) *pods {
	p := &pods{Cluster: &netpol.Cluster{}, network: network, byAddress: map[netip.Addr]string{}}
	if objects == nil {
		return p
	}
	p.Cluster = netpol.Of(objects)
	for _, slice := range objects.EndpointSlices {
		for _, e := range slice.Endpoints {
			if slice.Network == "" && e.Pod != "" && len(e.Addresses) > 0 {
				p.byAddress[e.Addresses[0]] = slice.Namespace + "/" + e.Pod
			}
		}
	}
	for _, pod := range p.Pods {
		for _, addr := range pod.IPs {
			p.byAddress[addr] = pod.Key()
		}
	}
	return p
}

func podOf(port *topology.Port) string { return evidence.PodOf(port.Name) }

func (p *pods) byKey(key string) *netpol.Pod {
	namespace, name, _ := strings.Cut(key, "/")
	return p.Pod(namespace, name)
}

// name is what a message calls a port.
func (p *pods) name(port *topology.Port) string {
	if pod := p.byKey(podOf(port)); pod != nil {
		return "the pod " + pod.Key()
	}
	return "the port " + port.Name
}

// policy returns nil for one that is not known.
func (p *pods) policy(key string) *netpol.Policy {
	namespace, name, _ := strings.Cut(key, "/")
	policies, _ := p.PoliciesIn(namespace)
	if i := slices.IndexFunc(policies, func(p netpol.Policy) bool { return p.Name == name && !p.Opaque }); i >= 0 {
		return &policies[i]
	}
	return nil
}

// portAt returns the port that has one of a packet's addresses, or nil. After SNAT, that is not the client's.
func (p *pods) portAt(v *visit, addr netip.Addr) *topology.Port {
	candidates := append([]*topology.Port{v.inport(), v.outport()}, v.ends...)
	for _, owner := range p.network.Owners[addr] {
		if owner.Datapath.Component == v.datapath.Component {
			candidates = append(candidates, owner)
		}
	}
	isAddr := func(a topology.Address) bool { return a.Addr() == addr }
	for _, port := range candidates {
		if port != nil && port.Type != topology.Patch && slices.ContainsFunc(port.Addresses, isAddr) {
			return port
		}
	}
	return nil
}

// at returns the pod that has one of a packet's addresses, or nil. Networks can
// overlap, so an address alone tells only on the default one, and if no other has a port for it.
func (p *pods) at(v *visit, addr netip.Addr, defaultNetwork bool) *netpol.Pod {
	if port := p.portAt(v, addr); port != nil {
		return p.byKey(podOf(port))
	}
	if !defaultNetwork || len(p.network.Owners[addr]) > 0 {
		return nil
	}
	if pod := p.byKey(p.byAddress[addr]); pod != nil && slices.Contains(pod.IPs, addr) {
		return pod
	}
	return nil
}

// wanted returns the names of the pods that may be at a packet's ends.
func (p *pods) wanted(v *visit) (keys []string) {
	tuple := v.packet.Tuple()
	for _, addr := range []netip.Addr{tuple.Src.Addr(), tuple.Dst.Addr()} {
		key := p.byAddress[addr]
		if port := p.portAt(v, addr); port != nil {
			key = podOf(port)
		}
		if key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
