package topology_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/test/sample"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/kube"
)

var ip = netip.MustParseAddr

func build(t *testing.T, text string) *topology.Network {
	t.Helper()
	return topology.New(sample.Network(t, "chassis node2\n switch sw\n"+text))
}

func names(ports []*topology.Port) (names []string) {
	for _, p := range ports {
		names = append(names, p.Name)
	}
	return names
}

func TestWhichInterfacesAreAPorts(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		want  []uint16
		stale bool
	}{
		"one that names it":        {"port sw p\n interface a 1 iface-id=p", []uint16{1}, false},
		"not one without a number": {"port sw p\n interface a -1 iface-id=p", nil, false},
		"any version, if the port asks for none": {
			"port sw p\n interface a 1 iface-id=p iface-id-ver=1", []uint16{1}, false},
		"not one that an earlier pod left behind": {`port sw p options:iface-id-ver=2
			interface a 1 iface-id=p iface-id-ver=1
			interface b 2 iface-id=p iface-id-ver=2`, []uint16{2}, true},
		"of two, first the one that has the input flow": {`port sw p
			interface a 1 iface-id=p
			interface b 2 iface-id=p
			lose in_port=1`, []uint16{2, 1}, false},
		"a localnet port's patch": {
			"port sw p type=localnet\n interface a 1 ovn-localnet-port=p", []uint16{1}, false},
		"a virtual port has none":   {"port sw p type=virtual\n interface a 1 iface-id=p", nil, false},
		"a container uses its VM's": {"port sw vm\n port sw p parent_port=vm\n interface a 1 iface-id=p", nil, false},
	} {
		p := build(t, c.text).Ports["p"]
		assert.Equal(t, c.want, p.OFPorts, name)
		assert.Equal(t, c.stale, p.HasStaleInterface, name)
	}
}

func TestAnInterfaceThatLostItsLabel(t *testing.T) {
	const port = "port sw p chassis= mac=0a:00:00:00:00:01\n"
	for text, want := range map[string]string{
		"interface p 1":                                                "p",
		"interface p 1 iface-id=another":                               "p",
		"interface tap 1 attached-mac=0a:00:00:00:00:01":               "tap",
		"interface tap 1 attached_mac=0a:00:00:00:00:01":               "tap",
		"interface tap 1 attached_mac=0a:00:00:00:00:01 iface-id=gone": "",
		"interface tap 1 attached-mac=0a:00:00:00:00:02":               "",
		"interface p 1\n interface tap 2 iface-id=p":                   "",
	} {
		assert.Equal(t, want, build(t, port+text).Ports["p"].Mislabelled, text)
	}
}

func TestTunnels(t *testing.T) {
	for text, want := range map[string][]uint16{
		"interface a 5 ovn-chassis-id=node2@192.0.2.2": {5},
		"interface a 5 ovn-chassis-id=flow":            {5},
		"interface a 5 ovn-chassis-id=gone":            nil,
	} {
		n := build(t, text)
		assert.Equal(t, want, n.TunnelsTo(n.Chassis["node2"]), text)
		assert.True(t, n.Interfaces[5].IsTunnel(), text)
	}
	shared := map[[2]string]bool{{"", ""}: true, {"a|b", "b"}: true, {"a", "b"}: false, {"a", ""}: false}
	for zones, want := range shared {
		n := build(t, "set node1 transport_zones="+zones[0]+"\n set node2 transport_zones="+zones[1])
		assert.Equal(t, want, n.Self.SharesZone(n.Chassis["node2"]), zones)
	}
}

func TestWhoOwnsAnAddress(t *testing.T) {
	const parents = `
		port sw a mac="0:0:0:0:0:a 10.0.0.2" chassis=node1
		port sw b mac="0:0:0:0:0:b 10.0.0.3" chassis=node1
		port sw v type=virtual mac="0:0:0:0:0:f 10.0.0.9" options:virtual-ip=10.0.0.9 options:virtual-parents=a,b
	`
	// mac answers ARP for 10.0.0.9, or is 0.
	for name, c := range map[string]struct {
		text   string
		owners []string
		mac    uint64
	}{
		"a working port comes before one that lingers": {`port sw old mac="0:0:0:0:0:1 10.0.0.9"
			port sw young mac="0:0:0:0:0:2 10.0.0.9" chassis=node2`, []string{"young", "old"}, 2},
		"a router answers, and is no owner":       {"router r\n link r sw \"0:0:0:0:0:1 10.0.0.9/24\"", nil, 1},
		"nobody answers for an unclaimed virtual": {parents, []string{"v"}, 0},
		"the parent that has claimed it does": {
			parents + "set v chassis=node1 virtual_parent=b", []string{"b"}, 0xb},
		"or else each that port security lets": {parents + `set v chassis=node1
			set a port_security="0:0:0:0:0:a 10.0.0.2"`, []string{"b"}, 0xb},
		"a port on a joined switch answers": {"switch far\n link sw far\n port far p mac=\"0:0:0:0:0:3 10.0.0.9\"",
			[]string{"p"}, 3},
		"one on another switch does not": {"switch far\n port far p mac=\"0:0:0:0:0:3 10.0.0.9\"", []string{"p"}, 0},
	} {
		n := build(t, c.text)
		mac, _ := n.Neighbor(n.Datapaths[0].Segment, ip("10.0.0.9"))
		assert.Equal(t, c.owners, names(n.Owners[ip("10.0.0.9")]), name)
		assert.Equal(t, c.mac, mac, name)
	}
}

func TestWhoMayHaveAnAddressThatNoRowLists(t *testing.T) {
	const pod = `port sw p mac="0:0:0:0:0:1 10.0.0.2"`
	for text, want := range map[string]struct{ open, mayAnswer bool }{
		pod:                       {},
		"port sw p chassis=node1": {mayAnswer: true},
		`port sw p port_security="0:0:0:0:0:1 10.0.0.9"`:     {},
		"port sw p type=localnet":                            {open: true},
		`port sw p mac="0:0:0:0:0:1 10.0.0.2|unknown"`:       {open: true},
		pod + ` port_security="0:0:0:0:0:1 10.0.0.0/24"`:     {mayAnswer: true},
		"port sw p type=virtual options:virtual-ip=10.0.0.9": {mayAnswer: true},
	} {
		s := build(t, text).Datapaths[0].Segment
		assert.Equal(t, want.open, s.Open, text)
		assert.Equal(t, want.mayAnswer, s.MayAnswerFor(ip("10.0.0.9")), text)
	}
}

func TestAnUnboundPortsHome(t *testing.T) {
	e := sample.Network(t, `chassis c2 hostname=worker2
		switch sw
		port sw node-worker2
		port sw web.demo
		port sw job.demo
		port sw db.demo
		port sw asked options:requested-chassis=c2`)
	e.Kubernetes = &kube.Objects{
		Pods: []kube.Pod{
			{Meta: kube.Meta{Namespace: "demo", Name: "web"}, Node: "node1", Phase: "Running"},
			{Meta: kube.Meta{Namespace: "demo", Name: "job"}, Node: "node1", Phase: "Succeeded"},
		},
		EndpointSlices: []kube.EndpointSlice{{
			Meta: kube.Meta{Namespace: "demo"}, Endpoints: []kube.Endpoint{{Pod: "db", Node: "worker2", Ready: true}},
		}},
	}
	n := topology.New(e)
	for port, want := range map[string]string{
		"node-worker2": "c2", "web.demo": "node1", "job.demo": "", "db.demo": "c2", "asked": "c2",
	} {
		assert.Same(t, n.Chassis[want], n.Ports[port].Home, port)
		assert.Equal(t, want == "node1", n.BelongsHere(n.Ports[port]), port)
	}
}

func TestPortSecurity(t *testing.T) {
	address := topology.HostAddress(ip("10.0.0.9"), 1)
	// The value is the entry that would admit the address, if none does.
	for security, cure := range map[string]string{
		"":                                    "",
		"0:0:0:0:0:1":                         "",
		"0:0:0:0:0:1 10.0.0.0/24":             "",
		"0:0:0:0:0:2|0:0:0:0:0:1 10.0.0.9/24": "",
		"0:0:0:0:0:1 10.0.0.2/24":             "0:0:0:0:0:1 10.0.0.2/24 10.0.0.9",
		"0:0:0:0:0:1 fd00::9":                 "0:0:0:0:0:1 fd00::9 10.0.0.9",
		"0:0:0:0:0:2 10.0.0.9":                "00:00:00:00:00:01 10.0.0.9",
	} {
		p := build(t, fmt.Sprintf("port sw p port_security=%q", security)).Ports["p"]
		if assert.Equal(t, cure == "", p.Admits(address), security) && cure != "" {
			assert.Equal(t, cure, p.EntryAdmitting(address))
		}
	}
}

func TestWhereAnUnboundPortBelongs(t *testing.T) {
	const gateway = "router r\n link r sw\n port r cr type=chassisredirect options:distributed-port=r-sw chassis="
	for text, want := range map[string]struct{ belongs, mayClaim bool }{
		"set p options:requested-chassis=node1":             {true, true},
		"set p options:requested-chassis=node2":             {false, false},
		"set p options:requested-chassis=node2,node1":       {true, false},
		gateway + "node1":                                   {true, true},
		gateway + "node2":                                   {false, true},
		"port sw a chassis=node1":                           {true, true},
		"port sw a chassis=node1\n port sw b chassis=node2": {false, true},
	} {
		n := build(t, "port sw p\n"+text)
		assert.Equal(t, want.belongs, n.BelongsHere(n.Ports["p"]), text)
		assert.Equal(t, want.mayClaim, n.MayClaim(n.Ports["p"]), text)
	}
}

func TestAPhysicalNetworkKeepsTenantsApart(t *testing.T) {
	n := build(t, `
		switch public
		port public uplink type=localnet
		router red
		router blue
		link red sw "0:0:0:0:0:1 10.0.0.1/24"
		link red public
		link blue public
		port red cr type=chassisredirect options:distributed-port=red-public chassis=node1`)
	sw, red := n.Ports["sw-red"].Datapath, n.Ports["sw-red"].Router()
	assert.Same(t, red.Component, sw.Component)
	assert.NotSame(t, red.Component, n.Ports["blue-public"].Datapath.Component)
	assert.Equal(t, 1, red.Component.Uplinks)
	assert.True(t, n.EndsHere(n.Ports["red-public"]))
	assert.False(t, n.EndsHere(n.Ports["red-sw"]))
	assert.True(t, sw.Segment.HasRouter(red) && sw.Segment.HasMAC(1) && sw.Segment.OnLink(ip("10.0.0.9")))
	assert.False(t, sw.Segment.OnLink(ip("10.0.1.9")))
}

func TestStagesAreFoundByTheirDefaultFlows(t *testing.T) {
	n := build(t, "router r")
	stages := n.Stages()
	sw, router := n.Datapaths[0], n.Datapaths[1]
	assert.Equal(t, topology.Pipeline{First: 30, Length: 2}, stages.Egress)
	assert.Equal(t, topology.Stage{Name: "ls_in_lb", Logical: true, Role: topology.Balances}, *stages.Of(sw, 11))
	assert.Equal(t, topology.Routes, stages.Of(router, 11).Role)
	assert.Equal(t,
		topology.Stage{Name: "ls_out_acl", Logical: true, Egress: true, Role: topology.MatchesACLs, AfterACLs: 31},
		*stages.Of(sw, 30))
	assert.Equal(t, "lr_out_snat (table 30)", stages.Describe(router, 30))
	assert.Equal(t, "table 65", stages.Describe(router, 65))

	cut := build(t, "lose table=30,\n lose table=31,").Stages()
	assert.Equal(t, topology.NoTable, cut.Egress.First)
	assert.False(t, cut.Egress.Has(30))
}

func TestLinkTowards(t *testing.T) {
	n := build(t, `switch spine
		switch leaf
		switch side
		switch routed
		router r
		link sw side
		link sw spine
		link spine leaf
		link r sw
		link r routed`)
	sw, leaf := n.Ports["sw-spine"].Datapath, n.Ports["leaf-spine"].Datapath
	assert.Equal(t, "sw-spine", sw.LinkTowards(leaf).Name)
	assert.Equal(t, "leaf-spine", leaf.LinkTowards(sw).Name)
	assert.Nil(t, sw.LinkTowards(sw))
	assert.Nil(t, sw.LinkTowards(n.Ports["routed-r"].Datapath), "a router is no such link")
}
