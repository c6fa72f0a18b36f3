package service

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/kube"
)

// lacksFamily reports whether a VIP is of a family that its Service lacks.
// ovn-kubernetes writes such VIPs, empty, for NodePorts and external IPs.
func (c *comparison) lacksFamily(service string, addr netip.Addr) bool {
	s := c.services[service]
	return s != nil && len(s.ClusterIPs) > 0 && addr.IsValid() && !s.hasFamily(addr)
}

// boundsOf returns those of a VIP, if the Service is known and asks for it.
func (c *comparison) boundsOf(key, protocol string, addr netip.AddrPort, datapath string) (*service, role, bounds) {
	s := c.services[key]
	if s == nil {
		return nil, "", bounds{}
	}
	r, port := s.roleOf(protocol, addr)
	if c.kubeOVN {
		port, ok := s.port(protocol, addr.Port())
		if !ok {
			return nil, "", bounds{}
		}
		if slices.Contains(s.RuleIPs, addr.Addr()) {
			r = ruleIP
		}
		return s, cmp.Or(r, clusterIP), bounds{pool: s.pool(port, ""), ipv4: addr.Addr().Is4(), node: &node{}}
	} else if r == "" {
		return nil, "", bounds{}
	}
	return s, r, c.datapathNamed(datapath, s).bounds(s, r, port, addr.Addr())
}

// whyEmpty says why a VIP has no backends on a datapath, or nothing if
// Kubernetes does not explain it.
func (c *comparison) whyEmpty(
	service, protocol string, addr netip.AddrPort, datapath string,
) (why string, forPods bool) {
	s, r, b := c.boundsOf(service, protocol, addr, datapath)
	switch {
	case s == nil || slices.ContainsFunc(b.backends, b.requires):
		return "", false
	case c.lacksFamily(service, addr.Addr()):
		return "the Service has no cluster IP of this family", false
	case b.scope != allNodes && slices.ContainsFunc(b.backends, b.readyInFamily):
		policy := "external"
		if r == clusterIP {
			policy = "internal"
		}
		return fmt.Sprintf("its %sTrafficPolicy is Local, and no ready endpoint is on %s", policy, b.node.Name), false
	case s.Idled:
		return "the Service is idled", false
	}
	if states := c.podStates(s); states != "" {
		return states, true
	}
	switch {
	case !s.allSlices():
		return "", false
	case s.hasReadyEndpoint() && c.networks[s.Namespace] != "" && !s.mirrored():
		return "it has ready endpoints, " +
			"but ovnkube-cluster-manager has mirrored no EndpointSlice for its network", false
	case s.hasReadyEndpoint():
		return "no ready endpoint has this port and family; " +
			"compare the Service's targetPort with its pods' ports", false
	case len(s.Selector) == 0:
		return "the Service has no selector, and no EndpointSlice gives it a ready endpoint", false
	case s.PodsKnown && !slices.ContainsFunc(c.podsOf(s.Namespace), s.Selects):
		return "no pod matches its selector " + s.SelectorText(), false
	}
	return "the Service has no ready endpoint", false
}

func (s *service) hasReadyEndpoint() bool {
	return slices.ContainsFunc(s.slices, func(slice *kube.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e kube.Endpoint) bool { return e.Ready })
	})
}

func (c *comparison) podsOf(namespace string) []*kube.Pod {
	if c.pods == nil {
		c.pods = map[string][]*kube.Pod{}
		for i, pod := range c.Pods {
			c.pods[pod.Namespace] = append(c.pods[pod.Namespace], &c.Pods[i])
		}
	}
	return c.pods[namespace]
}

// podStates names the Service's pods that take no traffic. A pod without an
// address is in no slice, so only the Pod itself tells of it.
func (c *comparison) podStates(s *service) string {
	states := map[string]string{}
	for _, slice := range s.slices {
		for _, e := range slice.Endpoints {
			if e.Pod != "" && e.Terminating {
				states[e.Pod] = "terminating"
			} else if e.Pod != "" && !e.Ready {
				states[e.Pod] = "not ready"
			}
		}
	}
	for _, pod := range c.podsOf(s.Namespace) {
		switch {
		case !s.Selects(pod):
		case pod.Terminating:
			states[pod.Name] = "terminating"
		case pod.Phase != "Running" && pod.Phase != "":
			states[pod.Name] = pod.Phase
		case !pod.Ready:
			states[pod.Name] = "not ready"
		}
	}
	byState := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(states)) {
		byState[states[name]] = append(byState[states[name]], s.Namespace+"/"+name)
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		verb := " is "
		if len(byState[state]) > 1 {
			verb = " are "
		}
		parts = append(parts, "the "+listOf("pod", byState[state])+verb+state)
	}
	return strings.Join(parts, ", and ")
}

// Describer returns what tells a VIP's top layer: a line on the Service, then
// one for each endpoint, those that are left out first.
func Describer(n *expect.Node) func(expect.Subject) []string {
	if n.Kubernetes == nil {
		return func(expect.Subject) []string { return nil }
	}
	c := newComparison(n, expect.Target{})
	return func(s expect.Subject) []string {
		return c.describe(s.Service, s.Protocol, endpoint.Parse(s.VIP), s.Datapath)
	}
}

func (c *comparison) describe(service, protocol string, addr netip.AddrPort, datapath string) []string {
	s, r, b := c.boundsOf(service, protocol, addr, datapath)
	switch {
	case c.services[service] == nil && service != "" && c.absences.proves(service):
		return []string{"there is no Service " + service}
	case c.services[service] == nil:
		return nil
	case s == nil:
		return []string{"the Service " + service + " does not ask for this VIP"}
	}
	head := fmt.Sprintf("%s of the Service %s", r, service)
	if s.Affinity {
		head += ", with session affinity"
	}
	if b.scope == ownNode {
		head += ", for endpoints on " + b.node.Name
	}
	var used, leftOut []string
	for _, e := range b.backends {
		if b.requires(e) {
			used = append(used, e.describe())
		} else if b.inFamily(e) {
			leftOut = append(leftOut, e.describe())
		}
	}
	slices.Sort(used)
	slices.Sort(leftOut)
	if why, _ := c.whyEmpty(service, protocol, addr, datapath); why != "" {
		leftOut = slices.Insert(leftOut, 0, why)
	}
	return slices.Concat([]string{head}, slices.Compact(leftOut), slices.Compact(used))
}

func (e backend) describe() string {
	text := e.String()
	if e.Node != "" {
		text += " on " + e.Node
	}
	switch {
	case e.Ready:
		return text + ", ready"
	case e.Terminating:
		return text + ", terminating"
	}
	return text + ", not ready"
}
