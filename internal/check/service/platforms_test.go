package service

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

func dnsScene(onSwitch, onRouter string) *scene {
	s := newScene()
	s.web().Namespace, s.web().Name = "openshift-dns", "dns-default"
	s.slice().Namespace, s.slice().Service = "openshift-dns", "dns-default"
	s.row("node1", "10.96.0.1:80", onSwitch).Service = openShiftDNS
	s.row("GR_node1", "10.96.0.1:80", onRouter).Service = openShiftDNS
	return s
}

// The node's own pod is in one of these states.
var (
	ownReady       = ready("10.0.1.1", "node1", "a")
	ownElsewhere   = ready("10.0.1.1", "node3", "a")
	ownTerminating = kube.Endpoint{Addresses: addrs("10.0.1.1"), Node: "node1", Serving: true, Terminating: true}
)

func TestOpenShiftsDNS(t *testing.T) {
	const onSwitch = "differs 10.96.0.1:80 node1"
	for i, c := range []struct {
		own                      kube.Endpoint
		onSwitch, onRouter, want string
	}{
		{ownReady, local, both, ""},
		{ownReady, both, both, ""},
		{ownReady, remote, both, onSwitch},
		{ownReady, "", both, onSwitch},
		{ownReady, local, local, "differs 10.96.0.1:80 GR_node1"},
		{ownElsewhere, both, both, ""},
		{ownElsewhere, local, both, onSwitch},
		{ownElsewhere, "", both, onSwitch},
		{ownTerminating, local, remote, ""},
		{ownTerminating, remote, remote, ""},
		{ownTerminating, "", remote, onSwitch},
	} {
		s := dnsScene(c.onSwitch, c.onRouter)
		s.slice().Endpoints[0] = c.own
		assert.Equal(t, c.want, s.found(), i)
	}
}

func fallbackScene(backends string) *scene {
	s := newScene()
	s.nodePort()
	s.web().ExternalLocal, s.web().LocalWithFallback = true, true
	s.cluster(both)
	s.row("node1", "172.18.0.2:30080", both, "100.70.0.3:30080", backends).Name = "Service_demo/web_TCP_node_switch_node1"
	s.row("GR_node1", "172.18.0.2:30080", backends).Name = "Service_demo/web_TCP_node_router_node1"
	return s
}

func TestOpenShiftsLocalWithFallback(t *testing.T) {
	const differs = "differs 100.70.0.3:30080 node1; differs 172.18.0.2:30080 GR_node1"
	for i, c := range []struct {
		own            kube.Endpoint
		backends, want string
	}{
		{ownReady, local, ""},
		{ownReady, both, differs},
		{ownElsewhere, both, ""},
		{ownElsewhere, remote, differs},
		{ownElsewhere, "", differs},
		{ownTerminating, local, ""},
		{ownTerminating, remote, ""},
	} {
		s := fallbackScene(c.backends)
		s.slice().Endpoints[0] = c.own
		assert.Equal(t, c.want, s.found(), i)
	}

	s := fallbackScene(both)
	s.slice().Endpoints[0] = ownElsewhere
	s.secondSlice(8080, ready("fd00::1", "node1", "a"))
	assert.Empty(t, s.found(), "a local endpoint of the other family does not count")
	s.web().InternalLocal = true
	assert.Equal(t, "differs 10.96.0.1:80 node1", s.found(), "the internal policy has no fallback")
}

func TestOpenShiftsNodesMayDiffer(t *testing.T) {
	for _, stage := range []func(string) *scene{fallbackScene, func(own string) *scene { return dnsScene(own, both) }} {
		var zones Zones
		for i, backends := range []string{local, remote, both, both} {
			zones.Add(fmt.Sprint("n", i), NewZone(stage(backends).node().Evidence))
		}
		outliers, _, _ := zones.Compare(func(Item) bool { return true })
		assert.Empty(t, outliers)
	}
}

// vpcScene has a rule's VIP in the VPCs red and blue, and only red's Service.
func vpcScene() *scene {
	s := newScene()
	s.Datapaths = []ovnnb.Datapath{{Name: "red"}, {Name: "blue"}}
	s.web().ClusterIPs, s.web().RuleIPs = nil, addrs("10.9.0.1")
	s.web().VPC, s.slice().Headless = "red", true
	for _, row := range [][2]string{{"red", both}, {"blue", "10.0.9.9:8080"}} {
		lb := s.row(row[0], "10.9.0.1:80", row[1])
		lb.Name, lb.Service = "vpc-"+row[0]+"-tcp-load", ""
	}
	return s
}

func TestARulesVIPIsItsOwnVPCs(t *testing.T) {
	const blueIsStale = "stale 10.9.0.1:80 blue"
	readLive := func(s *scene) { listing.ExtentOf(&s.Objects).OnlyNamespace = "demo" }
	try(t, vpcScene, []example{
		{"the whole cluster", blueIsStale, func(*scene) {}},
		{"one namespace, live", "", readLive},
		{"one namespace, saved", "objects-partial?", func(s *scene) { s.Complete = false }},
		{"another namespace's port on the address", "", func(s *scene) {
			readLive(s)
			s.LoadBalancers[0].VIPs = append(s.LoadBalancers[0].VIPs, ovnnb.ParseVIP("10.9.0.1:53", local))
		}},
		{"the default VPC has it too", "", func(s *scene) { readLive(s); s.LoadBalancers[1].Name = "cluster-tcp-loadbalancer" }},
		{"its own VPC has lost it", "missing 10.9.0.1:80 red", func(s *scene) { readLive(s); s.LoadBalancers[0].VIPs = nil }},
	})
	lines := vpcScene().comparison().describe("demo/web", "tcp", netip.MustParseAddrPort("10.9.0.1:80"), "red")
	assert.Equal(t, []string{
		"rule's address of the Service demo/web", "10.0.1.1:8080 (pod a) on node1, ready", "10.0.2.1:8080 (pod b) on node2, ready",
	}, lines)
}

func TestARulesFaults(t *testing.T) {
	start := func() *scene {
		s := vpcScene()
		s.LoadBalancers[1].VIPs = nil
		return s
	}
	has := func(backends string) func(*scene) {
		return func(s *scene) { s.LoadBalancers[0].VIPs[0] = ovnnb.ParseVIP("10.9.0.1:80", backends) }
	}
	lose := func(s *scene) { s.LoadBalancers[0].VIPs = nil }
	try(t, start, []example{
		{"none", "", has(both)},
		{"a backend too few", "differs 10.9.0.1:80 red", has(local)},
		{"one too many", "differs 10.9.0.1:80 red", has(both + ",10.0.3.1:8080")},
		{"no backend", "differs 10.9.0.1:80 red", has("")},
		{"no VIP", "missing 10.9.0.1:80 red", lose},
		{"no VIP on a RouterLBRule's router", "missing 10.9.0.1:80 red", func(s *scene) {
			s.Datapaths[0].Router = true
			lose(s)
		}},
		{"a former address", "missing 10.9.0.2:80 red; stale 10.9.0.1:80 red", func(s *scene) {
			s.web().RuleIPs = addrs("10.9.0.2")
		}},
		{"one of two families", "missing [fd09::1]:80 red", func(s *scene) {
			s.web().RuleIPs = addrs("10.9.0.1", "fd09::1")
			s.secondSlice(8080, ready("fd00::1", "node1", "a"))
		}},
		{"a family without endpoints", "no-backends [fd09::1]:80 red", func(s *scene) {
			s.web().RuleIPs = addrs("10.9.0.1", "fd09::1")
		}},
	})
}

func TestAnEmptyVIPRejectsUnlessItIsIdled(t *testing.T) {
	start := func() *scene {
		s := newScene()
		s.slice().Endpoints = nil
		lb := s.cluster("")
		lb.Reject, lb.Event = false, true
		return s
	}
	differs := onBoth("differs", "10.96.0.1:80")
	try(t, start, []example{
		{"idled", "", func(s *scene) { s.web().Idled = true }},
		{"woken", "", func(s *scene) { s.web().Unidled = true }},
		{"never idled", differs, func(*scene) {}},
		{"reject outranks the event", "", func(s *scene) { s.LoadBalancers[0].Reject = true }},
		{"neither option", differs, func(s *scene) { s.LoadBalancers[0].Event = false }},
	})
}

func TestKubeOVNWithoutLoadBalancers(t *testing.T) {
	s := newScene()
	s.Datapaths = []ovnnb.Datapath{{Name: "ovn-default"}}
	s.placement = &ovnsb.Placement{Datapaths: []ovnsb.Datapath{{Name: "ovn-cluster", Router: true}}}
	result := s.result()
	assert.Empty(t, result.Findings)
	assert.Empty(t, result.Judged)
	assert.Equal(t, []string{allTurnedOff}, result.Notes)
	assert.Equal(t, allTurnedOff, s.comparison().whyNoVIP("demo/web"))

	s = vpcScene()
	assert.Empty(t, whereTurnedOff(&s.Intent, nil))
	s.Datapaths[0].LoadBalancers = nil
	assert.Contains(t, s.comparison().whyNoVIP("demo/web"), "no subnet of red has")
}
