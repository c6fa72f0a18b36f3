package service

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A scene is node1 and the Service demo/web, which has a pod there and one on node2.
type scene struct {
	kube.Objects
	ovnnb.Intent
	placement *ovnsb.Placement
}

const (
	local, remote = "10.0.1.1:8080", "10.0.2.1:8080"
	both          = local + "," + remote
)

func addrs(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func ready(addr, node, pod string) kube.Endpoint {
	return kube.Endpoint{Addresses: addrs(addr), Node: node, Pod: pod, Ready: true, Serving: true}
}

func listed(namespace, name string) kube.Meta {
	m := kube.Meta{Namespace: namespace, Name: name}
	listing.Of(&m).Listed = true
	return m
}

func newScene() *scene {
	meta := listed("demo", "web")
	s := &scene{Objects: kube.Objects{
		Complete: true,
		Services: []kube.Service{{
			Meta: meta, ClusterIPs: addrs("10.96.0.1"), Ports: []kube.Port{{Protocol: "tcp", Port: 80}}, Selector: map[string]string{"app": "web"},
		}},
		EndpointSlices: []kube.EndpointSlice{{
			Meta: meta, Service: "web", Ports: []kube.Port{{Protocol: "tcp", Port: 8080}},
			Endpoints: []kube.Endpoint{ready("10.0.1.1", "node1", "a"), ready("10.0.2.1", "node2", "b")},
		}},
		Nodes: []kube.Node{{
			Meta: kube.Meta{Name: "node1"}, Chassis: "c1", GatewayIPs: addrs("172.18.0.2", "fc00::2"), HostIPs: addrs("172.18.0.2", "192.168.0.2", "fc00::2"),
			NodePorts: true, MasqueradeSubnets: []netip.Prefix{netip.MustParsePrefix("100.70.0.0/17")},
		}},
	}}
	s.Datapaths = []ovnnb.Datapath{{Name: "node1"}, {Name: "GR_node1", Router: true, Chassis: "c1"}, {Name: "node2"}, {Name: "GR_node2", Router: true, Chassis: "c2"}}
	return s
}

func (s *scene) web() *kube.Service         { return &s.Services[0] }
func (s *scene) slice() *kube.EndpointSlice { return &s.EndpointSlices[0] }

// row adds one of demo/web's to some datapaths, given VIPs and their backends in turn.
func (s *scene) row(datapaths string, vips ...string) *ovnnb.LoadBalancer {
	lb := &ovnnb.LoadBalancer{Name: "Service_demo/web_TCP_cluster", Service: "demo/web", Reject: true}
	for pair := range slices.Chunk(vips, 2) {
		lb.VIPs = append(lb.VIPs, ovnnb.ParseVIP(pair[0], pair[1]))
	}
	s.LoadBalancers = append(s.LoadBalancers, lb)
	for i, dp := range s.Datapaths {
		if slices.Contains(strings.Fields(datapaths), dp.Name) {
			s.Datapaths[i].LoadBalancers = append(dp.LoadBalancers, lb)
		}
	}
	return lb
}

// cluster adds the cluster IP's row.
func (s *scene) cluster(backends string) *ovnnb.LoadBalancer {
	return s.row("node1 GR_node1", "10.96.0.1:80", backends)
}

func (s *scene) nodePort() { s.web().Ports[0].NodePort = 30080 }

func (s *scene) secondSlice(port uint16, e kube.Endpoint) {
	s.EndpointSlices = append(s.EndpointSlices, kube.EndpointSlice{
		Meta: s.slice().Meta, Service: "web", Ports: []kube.Port{{Protocol: "tcp", Port: port}}, Endpoints: []kube.Endpoint{e},
	})
}

func (s *scene) node() *expect.Node {
	e := &evidence.Evidence{Kubernetes: &s.Objects, Intent: &s.Intent, Placement: s.placement, Chassis: "c1"}
	nameSharedRows(e)
	return expect.New(e)
}

func (s *scene) comparison() *comparison { return newComparison(s.node(), expect.Target{}) }

func (s *scene) result() analysis.Result { return run(&analysis.Pass{Node: s.node()}) }

// found gives "kind vip datapath" for each finding, with "?" where releases differ.
func (s *scene) found() string {
	var lines []string
	for _, f := range s.result().Findings {
		kind := strings.TrimPrefix(string(f.Kind), "service-")
		if f.Severity == report.Warning {
			kind += "?"
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprint(kind, " ", f.VIP, " ", f.Datapath)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func onBoth(fault, vip string) string {
	return fmt.Sprintf("%s %s GR_node1; %[1]s %[2]s node1", fault, vip)
}

type example struct {
	name, want string
	stage      func(*scene)
}

func try(t *testing.T, start func() *scene, examples []example) {
	t.Helper()
	for _, e := range examples {
		s := start()
		e.stage(s)
		assert.Equal(t, e.want, s.found(), e.name)
	}
}

func TestBackends(t *testing.T) {
	differs, perhaps := onBoth("differs", "10.96.0.1:80"), onBoth("differs?", "10.96.0.1:80")
	terminate := func(e *kube.Endpoint) { e.Ready, e.Terminating = false, true }
	try(t, newScene, []example{
		{"any order, with repeats", "", func(s *scene) { s.cluster(remote + "," + both) }},
		{"one too few", differs, func(s *scene) { s.cluster(local) }},
		{"one too many", differs, func(s *scene) { s.cluster(both + ",10.0.3.1:8080") }},
		{"emptied", differs, func(s *scene) { s.cluster("") }},
		{"an old target port", differs, func(s *scene) { s.cluster("10.0.1.1:80,10.0.2.1:80") }},
		{"a terminating pod left out", "", func(s *scene) { terminate(&s.slice().Endpoints[1]); s.cluster(local) }},
		{"a terminating pod kept", "", func(s *scene) { terminate(&s.slice().Endpoints[1]); s.cluster(both) }},
		{"a pod that is not ready", differs, func(s *scene) { s.slice().Endpoints[1] = kube.Endpoint{Addresses: addrs("10.0.2.1")}; s.cluster(both) }},
		{"one published all the same", "", func(s *scene) {
			s.web().PublishNotReady, s.slice().Endpoints[1] = true, kube.Endpoint{Addresses: addrs("10.0.2.1")}
			s.cluster(both)
		}},
		{"every target port", "", func(s *scene) { s.secondSlice(9090, ready("10.0.3.1", "", "")); s.cluster(both + ",10.0.3.1:9090") }},
		{"only the lowest target port", perhaps, func(s *scene) { s.secondSlice(9090, ready("10.0.3.1", "", "")); s.cluster(both) }},
		{"one target port for all", perhaps, func(s *scene) { s.secondSlice(9090, ready("10.0.3.1", "", "")); s.cluster(both + ",10.0.3.1:8080") }},
		{"a stranger among mixed ports", differs, func(s *scene) { s.secondSlice(9090, ready("10.0.3.1", "", "")); s.cluster(both + ",10.0.9.9:8080") }},
		{"each family apart", onBoth("differs", "[fd02::1]:80"), func(s *scene) {
			s.web().ClusterIPs = addrs("10.96.0.1", "fd02::1")
			s.secondSlice(8080, ready("fd00::1", "node1", "a"))
			s.row("node1 GR_node1", "10.96.0.1:80", both, "[fd02::1]:80", "")
		}},
		{"affinity lost", differs, func(s *scene) { s.web().Affinity = true; s.cluster(both) }},
		{"affinity left on", differs, func(s *scene) { s.cluster(both).Affinity = true }},
		{"affinity by hash", "", func(s *scene) { s.web().Affinity = true; s.cluster(both).SelectionFields = []string{"ip_src"} }},
	})
}

func TestVIPs(t *testing.T) {
	try(t, newScene, []example{
		{"no row", onBoth("missing", "10.96.0.1:80"), func(*scene) {}},
		{"not on the router", "missing 10.96.0.1:80 GR_node1", func(s *scene) { s.row("node1", "10.96.0.1:80", both) }},
		{"deleted", onBoth("stale", "10.96.0.1:80"), func(s *scene) { s.cluster(both); s.Services = nil }},
		{"headless", onBoth("stale", "10.96.0.1:80"), func(s *scene) { s.cluster(both); s.web().ClusterIPs = nil }},
		{"another proxy's", onBoth("stale", "10.96.0.1:80"), func(s *scene) { s.cluster(both); s.web().OtherProxy = true }},
		{"another proxy's, without a row", "", func(s *scene) { s.web().OtherProxy = true }},
		{"an old port", "stale 10.96.0.1:81 node1", func(s *scene) { s.cluster(both); s.row("node1", "10.96.0.1:81", both) }},
		{"an old address", "stale 198.51.100.1:80 node1", func(s *scene) { s.cluster(both); s.row("node1", "198.51.100.1:80", both) }},
		{"an ingress address", onBoth("missing", "203.0.113.1:80"), func(s *scene) { s.cluster(both); s.web().IngressIPs = addrs("203.0.113.1") }},
		{"proxied ones may be either way", "", func(s *scene) {
			s.web().ProxiedIPs = addrs("203.0.113.1", "203.0.113.2")
			s.row("node1 GR_node1", "10.96.0.1:80", both, "203.0.113.1:80", both)
		}},
		{"a family that it lacks", "", func(s *scene) { s.cluster(both); s.web().ExternalIPs = addrs("2001:db8::1") }},
		{"a NodePort", onBoth("missing", "172.18.0.2:30080"), func(s *scene) { s.cluster(both); s.nodePort() }},
		{"NodePorts off", "", func(s *scene) { s.cluster(both); s.nodePort(); s.Nodes[0].NodePorts = false }},
		{"a DPU's gateway", "", func(s *scene) { s.cluster(both); s.nodePort(); s.Nodes[0].HostIPs = addrs("192.168.0.2") }},
		{"a template", "", func(s *scene) {
			s.cluster(both)
			s.nodePort()
			s.Variables = map[string]map[string]string{"c1": {"IP": "172.18.0.2"}}
			lb := s.row("node1 GR_node1")
			lb.Template, lb.VIPs = true, []ovnnb.VIP{{Key: "^IP:30080", Value: both}, {Key: "^UNSET:30080", Value: both}}
		}},
		{"without the Node, others' NodePorts show the address", "missing 172.18.0.2:30081 node1", func(s *scene) {
			s.Nodes, s.web().Ports = nil, []kube.Port{{Protocol: "tcp", Port: 80, NodePort: 30080}, {Name: "b", Protocol: "tcp", Port: 81, NodePort: 30081}}
			s.row("node1 GR_node1", "10.96.0.1:80", both, "10.96.0.1:81", "")
			s.row("node1", "172.18.0.2:30080", both)
		}},
		{"no gateway", "differs 10.96.0.1:80 node1", func(s *scene) { s.Datapaths = s.Datapaths[:1]; s.cluster("") }},
	})
}

func TestPoliciesAndHostBackends(t *testing.T) {
	externalLocal := func(s *scene, masquerade, router string) {
		s.nodePort()
		s.web().ExternalLocal = true
		s.cluster(both)
		s.row("node1", "172.18.0.2:30080", both, "100.70.0.3:30080", masquerade, "[fc00::2]:30080", "")
		s.row("GR_node1", "172.18.0.2:30080", router)
	}
	onHost := func(s *scene, onSwitch, onRouter string) {
		s.slice().Endpoints[0].Addresses = addrs("172.18.0.2")
		s.row("node1", "10.96.0.1:80", onSwitch+","+remote)
		s.row("GR_node1", "10.96.0.1:80", onRouter+","+remote)
	}
	try(t, newScene, []example{
		{"internal", "", func(s *scene) {
			s.web().InternalLocal = true
			s.row("node1", "10.96.0.1:80", local)
			s.row("GR_node1", "10.96.0.1:80", both)
		}},
		{"internal, not applied", "differs 10.96.0.1:80 node1", func(s *scene) { s.web().InternalLocal = true; s.cluster(both) }},
		{"external", "", func(s *scene) { externalLocal(s, local, local) }},
		{"external, without the Node", "", func(s *scene) { externalLocal(s, local, local); s.Nodes = nil }},
		{"external, not applied", "differs 100.70.0.3:30080 node1; differs 172.18.0.2:30080 GR_node1", func(s *scene) { externalLocal(s, both, both) }},
		{"masqueraded", "", func(s *scene) { onHost(s, "172.18.0.2:8080", "100.70.0.2:8080") }},
		{"masqueraded, without the Node", "", func(s *scene) { onHost(s, "172.18.0.2:8080", "169.254.169.2:8080"); s.Nodes = nil }},
		{"masqueraded on the switch", "differs 10.96.0.1:80 node1", func(s *scene) { onHost(s, "100.70.0.2:8080", "100.70.0.2:8080") }},
		{"the host is no backend", "differs 10.96.0.1:80 GR_node1", func(s *scene) {
			s.row("node1", "10.96.0.1:80", both)
			s.row("GR_node1", "10.96.0.1:80", both+",100.70.0.2:8080")
		}},
	})
}

func TestUserDefinedNetworks(t *testing.T) {
	const ownSwitch, ownRouter = "demo_my.net_ovn_layer2_switch", "GR_demo_my.net_node1"
	start := func() *scene {
		s := newScene()
		s.Datapaths = append(s.Datapaths, ovnnb.Datapath{Name: ownSwitch}, ovnnb.Datapath{Name: ownRouter, Router: true, Chassis: "c1"})
		s.secondSlice(8080, ready("10.20.0.1", "node1", "a"))
		s.EndpointSlices[1].Network = "demo_my-net"
		return s
	}
	row := func(s *scene, backends string) {
		s.row(ownSwitch+" "+ownRouter, "10.96.0.1:80", backends).Name = "demo_my.net_Service_demo/web_TCP_cluster"
	}
	try(t, start, []example{
		{"mirrored backends", "", func(s *scene) { row(s, "10.20.0.1:8080") }},
		{"the default network's", "differs 10.96.0.1:80 " + ownRouter + "; differs 10.96.0.1:80 " + ownSwitch, func(s *scene) { row(s, both) }},
		{"no row", "missing 10.96.0.1:80 " + ownRouter + "; missing 10.96.0.1:80 " + ownSwitch, func(*scene) {}},
		{"a network that is not on the node", "", func(s *scene) { s.Datapaths = s.Datapaths[:4] }},
		{"one that does not exist yet", "", func(s *scene) {
			s.EndpointSlices, s.Namespaces = s.EndpointSlices[:1], []kube.Namespace{{Meta: kube.Meta{Name: "demo"}, OwnNetwork: true}}
		}},
		{"saved without the mirrors", "objects-partial?", func(s *scene) {
			row(s, "10.20.0.1:8080")
			s.Complete, s.EndpointSlices = false, s.EndpointSlices[:1]
		}},
		{"a row shared with a connected network", "", func(s *scene) {
			row(s, "10.20.0.1:8080")
			s.Datapaths[0].LoadBalancers = s.LoadBalancers
		}},
	})
}

func TestAnotherClustersObjectsAreNotCompared(t *testing.T) {
	s := newScene()
	s.cluster(both)
	s.web().Name = "other"
	assert.NotEmpty(t, s.found())
	s.Nodes[0].Name = "elsewhere"
	assert.Empty(t, s.found())
	assert.Contains(t, s.result().Notes[0], "neither the Node node1 nor most of its Services")
}

func TestAnEmptyDatabaseIsIdleOnlyWithoutServices(t *testing.T) {
	s := newScene()
	s.Datapaths, s.placement = nil, &ovnsb.Placement{}
	assert.Equal(t, "unverified", s.found())
	s.web().ClusterIPs = nil
	assert.Empty(t, s.found())
}

func TestKubeOVN(t *testing.T) {
	shared := func(s *scene, name string, vips ...string) {
		lb := s.row("ovn-default", vips...)
		lb.Name, lb.Service = name, ""
	}
	const tcp = "cluster-tcp-loadbalancer"
	start := func() *scene {
		s := newScene()
		s.Datapaths = []ovnnb.Datapath{{Name: "ovn-default"}, {Name: "join"}}
		return s
	}
	try(t, start, []example{
		{"only cluster IPs, with every node's endpoints", "", func(s *scene) {
			s.nodePort()
			s.web().InternalLocal, s.web().ExternalIPs = true, addrs("198.51.100.1")
			shared(s, tcp, "10.96.0.1:80", both)
		}},
		{"missing", "missing 10.96.0.1:80 ovn-default", func(s *scene) { shared(s, tcp) }},
		{"no VIP without endpoints", "no-backends 10.96.0.1:80 ovn-default", func(s *scene) { shared(s, tcp); s.slice().Endpoints = nil }},
		{"a terminating pod", "differs 10.96.0.1:80 ovn-default", func(s *scene) {
			s.slice().Endpoints[1].Ready, s.slice().Endpoints[1].Terminating = false, true
			shared(s, tcp, "10.96.0.1:80", both)
		}},
		{"too few", "differs 10.96.0.1:80 ovn-default", func(s *scene) { shared(s, tcp, "10.96.0.1:80", local) }},
		{"in the row without affinity", "differs 10.96.0.1:80 ovn-default", func(s *scene) { shared(s, tcp, "10.96.0.1:80", both); s.web().Affinity = true }},
		{"leftovers", "stale 10.96.0.1:81 ovn-default; stale 10.96.0.2:80 ovn-default", func(s *scene) {
			shared(s, tcp, "10.96.0.1:80", both, "10.96.0.1:81", both, "10.96.0.2:80", both)
		}},
		{"a rule in a VPC", "", func(s *scene) {
			s.web().ClusterIPs, s.web().RuleIPs, s.web().VPC = nil, addrs("10.1.0.1"), "red"
			shared(s, "vpc-red-tcp-load", "10.1.0.1:80", both)
			shared(s, "some-dnat-rule", "192.0.2.1:80", local)
		}},
		{"as a secondary CNI", "", func(s *scene) {
			s.placement = &ovnsb.Placement{Ports: []ovnsb.Port{{Name: "a.demo.net.demo.ovn", Addresses: []string{"0a:00:00:00:00:01 10.9.0.1"}}}}
			s.placement.Datapaths, s.placement.Ports[0].Chassis = []ovnsb.Datapath{{Name: "ovn-default"}}, []string{"c1"}
			shared(s, tcp, "10.96.0.1:80", "10.9.0.1:8080,"+remote)
		}},
	})

	s := start()
	shared(s, tcp, "10.96.0.1:80", both, "10.96.0.2:80", both)
	named := Name(&s.Intent, &s.Objects)
	assert.Equal(t, named.LoadBalancers, named.Datapaths[0].LoadBalancers)
	assert.Equal(t, []string{"demo/web", ""}, []string{named.LoadBalancers[0].Service, named.LoadBalancers[1].Service})
	assert.Len(t, s.LoadBalancers[0].VIPs, 2, "the intent itself is not changed")
}

func TestWhyEmpty(t *testing.T) {
	pod := func(s *scene, name, phase string) {
		s.Pods = append(s.Pods, kube.Pod{Meta: kube.Meta{Namespace: "demo", Name: name}, Labels: s.web().Selector, Phase: phase})
	}
	for want, stage := range map[string]func(*scene){
		"the Service has no ready endpoint":   func(*scene) {},
		"no pod matches its selector app=web": func(s *scene) { s.web().PodsKnown = true },
		"the Service is idled":                func(s *scene) { s.web().Idled = true },
		"the Service has no selector":         func(s *scene) { s.web().Selector = nil },
		"the pods demo/a, demo/b are Pending, and the pod demo/c is not ready": func(s *scene) {
			pod(s, "b", "Pending")
			pod(s, "a", "Pending")
			s.slice().Endpoints = []kube.Endpoint{{Addresses: addrs("10.0.1.1"), Pod: "c"}}
		},
		"its internalTrafficPolicy is Local, and no ready endpoint is on node1": func(s *scene) {
			s.web().InternalLocal, s.slice().Endpoints = true, []kube.Endpoint{ready("10.0.2.1", "node2", "b")}
		},
		"has mirrored no EndpointSlice": func(s *scene) {
			s.Namespaces, s.slice().Endpoints = []kube.Namespace{{Meta: kube.Meta{Name: "demo"}, OwnNetwork: true}}, []kube.Endpoint{{Ready: true}}
		},
		"no ready endpoint has this port": func(s *scene) {
			s.slice().Ports, s.slice().Endpoints = nil, []kube.Endpoint{ready("10.0.2.1", "node2", "b")}
		},
	} {
		s := newScene()
		s.slice().Endpoints = nil
		stage(s)
		why, _ := s.comparison().whyEmpty("demo/web", "tcp", netip.MustParseAddrPort("10.96.0.1:80"), "node1")
		assert.Contains(t, why, want)
	}
}

func TestDescribe(t *testing.T) {
	s, vip := newScene(), netip.MustParseAddrPort("10.96.0.1:80")
	s.web().InternalLocal = true
	assert.Equal(t, []string{
		"cluster IP of the Service demo/web, for endpoints on node1", "10.0.2.1:8080 (pod b) on node2, ready", "10.0.1.1:8080 (pod a) on node1, ready",
	}, s.comparison().describe("demo/web", "tcp", vip, "node1"))
	assert.Equal(t, []string{"the Service demo/web does not ask for this VIP"}, s.comparison().describe("demo/web", "udp", vip, "node1"))
	assert.Equal(t, []string{"there is no Service demo/gone"}, s.comparison().describe("demo/gone", "tcp", vip, "node1"))
}

func TestTheOddNodeIsNamed(t *testing.T) {
	zone := func(state string) *Zone {
		s := newScene()
		if backends, own := strings.CutPrefix(state, "own "); own {
			s.cluster(backends).Name = "Service_demo/web_TCP_node_switch_node1"
		} else if state != "gone" {
			s.cluster(state)
		}
		return NewZone(s.node().Evidence)
	}
	for want, states := range map[string][]string{
		"": {both, "own " + local, both},
		"n1: its backends (none) are not those on n0 and 1 other node (10.0.1.1:8080, 10.0.2.1:8080)": {both, "", remote + "," + local},
		"n0: it lacks this VIP, which is on n1 and 1 other node":                                      {"gone", both, both},
		"n2: it has this VIP, which is not on n0 and 1 other node":                                    {"gone", "gone", both},
		"n2: it lacks this Service, which is on n0 and 1 other node":                                  {"own " + local, "own " + remote, "gone"},
		"n1: it lacks this VIP, which is on n0; only Kubernetes can tell which is right" +
			"n0: it has this VIP, which is not on n1; only Kubernetes can tell which is right": {both, "gone"},
	} {
		var zones Zones
		for i, state := range states {
			zones.Add(fmt.Sprint("n", i), zone(state))
		}
		outliers, _, nodes := zones.Compare(func(Item) bool { return true })
		assert.Len(t, states, nodes)
		var found string
		for _, o := range outliers {
			found += o.Node + ": " + o.Message
			own, other := zone(states[o.Node[1]-'0']), zone(states[o.Peer[1]-'0'])
			assert.True(t, o.Lasts(own, other))
			assert.False(t, o.Lasts(other, other))
		}
		assert.Equal(t, want, found)
	}
}

func TestAServiceListedTwiceCountsOnce(t *testing.T) {
	again := func(s *scene) { s.Services = append(s.Services, *s.web()) }
	try(t, newScene, []example{
		{"a wrong row", onBoth("differs", "10.96.0.1:80"), func(s *scene) { again(s); s.cluster(local) }},
		{"no row", onBoth("missing", "10.96.0.1:80"), again},
		{"an earlier copy with another address", "", func(s *scene) { again(s); s.web().ClusterIPs = addrs("10.96.0.9"); s.cluster(both) }},
		{"an older copy that comes last", "", func(s *scene) {
			again(s)
			s.web().Version, s.Services[1].ClusterIPs = 2, addrs("10.96.0.9")
			s.cluster(both)
		}},
	})
}
