package trace_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/test/sample"
	"github.com/ovnverify/ovnverify/internal/trace"
	"github.com/ovnverify/ovnverify/kube"
)

// network has one switch on two nodes, behind a router. shop_web and shop_db-1 are on node1, and shop_db-2 on node2.
const network = `
	chassis node2
	switch lan
	router r
	link r lan "0:0:0:0:1:1 10.0.1.1/24"
	port lan shop_web mac="0:0:0:0:1:2 10.0.1.2" chassis=node1
	port lan shop_db-1 mac="0:0:0:0:1:3 10.0.1.3" chassis=node1
	port lan shop_db-2 mac="0:0:0:0:1:4 10.0.1.4" chassis=node2
	flow lan ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:01 => to:lan-r output
	flow lan ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:02 => to:shop_web output
	flow lan ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:03 => to:shop_db-1 output
	flow lan ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:04 => to:shop_db-2 output
	flow lan ls_in_l2_lkup 70 arp,arp_tpa=10.0.1.2 => to:shop_web output
	flow lan ls_in_l2_lkup 70 arp,arp_tpa=10.0.1.3 => to:shop_db-1 output
	flow lan ls_in_l2_lkup 70 arp,arp_tpa=10.0.1.4 => to:shop_db-2 output
	flow lan ls_out_acl 1 ip,reg15=3 => conntrack
	flow r lr_in_ip_routing 24 ip,nw_dst=10.0.1.0/24 => to:r-lan set_field:00:00:00:00:01:01->eth_src ` +
	`move:NXM_OF_IP_DST[]->NXM_NX_REG0[] set_field:00:00:00:00:00:00->eth_dst next
	flow r lr_in_arp_request 100 dl_dst=00:00:00:00:00:00 => arp
	lb lan 10.96.0.1:80 10.0.1.3:5432,10.0.1.4:5432
`

const (
	node1 = network + `self node1 192.0.2.1
		interface web 1 iface-id=shop_web
		interface db 2 iface-id=shop_db-1
		tunnel node2 9 192.0.2.2
	`
	node2 = network + `self node2 192.0.2.2
		interface db 1 iface-id=shop_db-2
		tunnel node1 8 192.0.2.1
	`
	absent = "absent"
)

var objects = &kube.Objects{
	Services: []kube.Service{
		{
			Meta: kube.Meta{Namespace: "shop", Name: "db"}, ClusterIPs: addresses("fd00::1", "10.96.0.1"),
			Ports: []kube.Port{{Name: "sql", Protocol: "tcp", Port: 80}, {Name: "stats", Protocol: "udp", Port: 81}},
		},
		{Meta: kube.Meta{Namespace: "shop", Name: "peers"}},
		{Meta: kube.Meta{Namespace: "shop", Name: "nobody"}},
		{Meta: kube.Meta{Namespace: "shop", Name: "alias"}, ExternalName: "db.example.com"},
		{Meta: kube.Meta{Namespace: "shop", Name: "meshed"}, ClusterIPs: addresses("10.96.0.7"), OtherProxy: true},
		{
			Meta: kube.Meta{Namespace: "shop", Name: "rule"}, RuleIPs: addresses("198.51.100.2"),
			Ports: []kube.Port{{Protocol: "tcp", Port: 80}},
		},
	},
	EndpointSlices: []kube.EndpointSlice{{
		Meta: kube.Meta{Namespace: "shop", Name: "peers-a"}, Service: "peers", Ports: []kube.Port{{Protocol: "tcp", Port: 7}},
		Endpoints: []kube.Endpoint{{Addresses: addresses("10.0.1.3"), Ready: true}, {Addresses: addresses("10.0.1.4")}},
	}},
	Pods: []kube.Pod{
		{Meta: kube.Meta{Namespace: "shop", Name: "far"}, Node: "node3", IPs: addresses("10.0.3.3")},
		{Meta: kube.Meta{Namespace: "shop", Name: "lost"}, Node: "node1", IPs: addresses("10.0.1.8"), Phase: "Running"},
		{Meta: kube.Meta{Namespace: "shop", Name: "agent"}, Node: "node1", HostNetwork: true},
	},
}

func addresses(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func read(t *testing.T, text string) *evidence.Evidence {
	t.Helper()
	e := sample.Network(t, text)
	e.Kubernetes = objects
	return e
}

func follow(t *testing.T, q trace.Query, texts ...string) ([]trace.Way, error) {
	t.Helper()
	var nodes []*trace.Node
	for _, text := range texts {
		if !strings.HasSuffix(text, absent) {
			outcome, err := check.Run(nil, read(t, text), expect.Target{})
			require.NoError(t, err)
			nodes = append(nodes, trace.NewNode(outcome))
		}
	}
	plan, err := trace.Resolve(nodes[0].Pass.Node, q, nil)
	if err != nil {
		return nil, err
	}
	return trace.Follow(plan, nodes, nil), nil
}

func TestTheWayToABackendOnAnotherNode(t *testing.T) {
	// want has the outcome, where it stops and on which leg, and the node and layer at fault.
	for name, c := range map[string]struct{ on1, on2, want, says string }{
		"healthy":                {"", "", "delivered", ""},
		"no evidence of node2":   {"", absent, "unknown node1 request", "goes on to node2, of which there is no evidence"},
		"its output is lost":     {"", "lose actions=output:1", "broken node2 request node2 openflow", "outputs to the port shop_db-2"},
		"its tunnel has no flow": {"", "lose in_port=8 ", "broken node2 request node2 openflow", "the tunnel from node1"},
		"nor has the way back":   {"lose in_port=9 ", "", "broken node1 reply node1 openflow", "the tunnel from node2"},
		"it has no tunnel":       {"", "interface to-node1 0", "broken node2 request node2 node", "no tunnel to chassis node1"},
		"it has moved": {"", "self node2 192.0.2.22", "broken node1 request node1 southbound",
			"gives node2 the Encap address 192.0.2.2, but its own ovn-encap-ip is 192.0.2.22"},
		"it knows node1 by an old address": {"", "tunnel node1 8 192.0.2.11", "broken node2 request node2 southbound",
			"gives node1 the Encap address 192.0.2.11"},
		"it numbers the port otherwise": {"", "set shop_db-2 tunnel_key=77", "broken node2 request node1 northbound",
			"the port shop_db-2 has the tunnel key 5 on node1, and 77 on node2"},
		"its ACL denies":           {"", "flow lan ls_out_acl 2000 tcp,tp_dst=5432 => drop", "denied node2 request", "denies tcp"},
		"it has an unknown action": {"", "flow lan ls_out_acl 9 ip => FLOOD", "unknown node2 request", "meets FLOOD"},
		"its group is not in the dump": {"", "flow lan ls_out_acl 9 ip => group:77", "unknown node2 request",
			"goes to group:77, which the evidence lacks"},
		"its dump is of no use":     {"", "lose table=3", "unknown node1 request", "where it cannot be followed"},
		"the client gets no answer": {"lose actions=output:1", "", "broken node1 reply node1 openflow", "outputs to the port shop_web"},
	} {
		t.Run(name, func(t *testing.T) {
			ways, err := follow(t, trace.Query{Client: "shop/web", Target: "10.96.0.1:80"}, node1+c.on1, node2+c.on2)
			require.NoError(t, err)
			require.Len(t, ways, 2)
			w := ways[1]
			assert.Equal(t, "10.0.1.4:5432", w.Backend)
			have := fmt.Sprintln(w.Outcome, w.Node, w.Leg, w.AtFault)
			for _, f := range w.Findings {
				have += string(f.Layer)
			}
			assert.Equal(t, c.want, strings.Join(strings.Fields(have), " "), w.Reason)
			assert.Contains(t, w.Reason, c.says)
			assert.Equal(t, c.on2 == absent, w.WantsNode == "node2")
		})
	}
}

func TestEachHopNamesItsNode(t *testing.T) {
	ways, err := follow(t, trace.Query{Client: "10.0.1.2", Target: "shop/db-2:22"}, node1, node2)
	require.NoError(t, err)
	require.Len(t, ways, 1)
	list := func(hops []report.Hop) (text string) {
		for _, h := range hops {
			text += fmt.Sprintf("%s %s@%s, ", h.Kind, h.Name, h.Node)
		}
		return text
	}
	assert.Equal(t, "port shop_web@node1, switch lan@node1, tunnel node2@node1, "+
		"tunnel node1@node2, switch lan@node2, port shop_db-2@node2, ", list(ways[0].Request))
	assert.Equal(t, "port shop_db-2@node2, switch lan@node2, tunnel node1@node2, "+
		"tunnel node2@node1, switch lan@node1, port shop_web@node1, ", list(ways[0].Reply))
}

func TestNames(t *testing.T) {
	const both = "tcp 10.96.0.1:80 delivered, tcp 10.96.0.1:80 delivered, "
	for q, want := range map[trace.Query]string{
		{Client: "shop_web", Target: "shop/db:sql"}:                  both,
		{Client: "shop/web", Target: "db.shop.svc.cluster.local:80"}: both,
		{Client: "shop/web", Target: "shop/db", Protocol: "tcp"}:     both,
		{Client: "shop/web", Target: "10.96.0.1"}:                    both,
		{Client: "shop/web", Target: "shop/db"}:                      both + "udp 10.96.0.1:81 broken, ",
		{Client: "shop/web", Target: "10.0.1.3:53", Protocol: "udp"}: "udp 10.0.1.3:53 delivered, ",
		{Client: "shop/web", Target: "10.0.1.9:80"}:                  "tcp 10.0.1.9:80 broken, ",
		{Client: "shop/web", Target: "shop/peers"}:                   "tcp 10.0.1.3:7 delivered, ",
		{Client: "shop/web", Target: "shop/far:80"}:                  "tcp 10.0.3.3:80 broken, ",
		{Client: "shop/web", Target: "shop/nobody"}:                  "  no-backends, ",
		{Client: "shop/web", Target: "shop/peers:sql"}:               "shop/peers has no such port",
		{Client: "shop/web", Target: "shop/alias"}:                   "only another name for db.example.com",
		{Client: "shop/web", Target: "shop/db:90"}:                   "shop/db has no such port; it has 80/tcp, 81/udp",
		{Client: "shop/web", Target: "shop/db-1"}:                    "give the port to connect to, as in shop/db-1:8080",
		{Client: "shop/web", Target: "10.0.1.3"}:                     "give the port to connect to",
		{Client: "shop/web", Target: "shop/cart"}:                    `no Service, pod or load balancer matches "shop/cart"`,
		{Client: "shop/web", Target: "[fd00::9]:80"}:                 "shop/web has no address of the family of fd00::9",
		{Client: "shop/wbe", Target: "shop/db"}:                      `no pod or logical port is called "shop/wbe"`,
		{Client: "shop/agent", Target: "shop/db"}:                    "name that as node/node1",
		{Client: "shop/db-1", Target: "shop/peers"}:                  "tcp 10.0.1.3:7 delivered, ",
		{Client: "shop/web", Target: "10.0.1.3:54321"}:               "tcp 10.0.1.3:54321 delivered, ",
		{Client: "shop/web", Target: "127.0.0.1:80"}:                 "is no address of another host",
		{Client: "0.0.0.0", Target: "shop/db"}:                       "is no address that a client can send from",
		{Client: "shop/far", Target: "shop/db"}:                      "the pod shop/far is on node3",
		{Client: "10.0.1.8", Target: "shop/db"}:                      "the pod shop/lost has no logical port",
		{Client: "r-lan", Target: "shop/db"}:                         "is no pod's or machine's",
		{Client: "203.0.113.5", Target: "10.96.0.1:80"}:              "there is no physical network",
	} {
		ways, err := follow(t, q, node1, node2)
		if err != nil {
			assert.ErrorContains(t, err, want, q)
			continue
		}
		var have string
		for _, w := range ways {
			have += fmt.Sprintf("%s %s %s, ", w.Protocol, w.Target, w.Outcome)
		}
		assert.Equal(t, want, have, q)
	}
}

// A trace holds a few nodes at a time, and would never end if a way came back that it has done with.
func TestOnlySomeWaysAreFollowedAgain(t *testing.T) {
	e := read(t, node1)
	all := *objects
	all.EndpointSlices = []kube.EndpointSlice{objects.EndpointSlices[0]}
	all.EndpointSlices[0].Endpoints = []kube.Endpoint{
		{Addresses: addresses("10.0.1.3"), Ready: true}, {Addresses: addresses("10.0.1.4"), Ready: true},
	}
	e.Kubernetes = &all
	outcome, err := check.Run(nil, e, expect.Target{})
	require.NoError(t, err)
	nodes := []*trace.Node{trace.NewNode(outcome)}
	for _, target := range []string{"shop/peers", "shop/db"} {
		plan, err := trace.Resolve(outcome.Pass.Node, trace.Query{Client: "shop/web", Target: target}, nil)
		require.NoError(t, err)
		far := trace.Follow(plan, nodes, nil)[1:2]
		require.Equal(t, "node2", far[0].WantsNode)
		assert.Equal(t, far, trace.Follow(plan, nodes, far), target)
	}
}

func TestAddressesThatLeadNowhere(t *testing.T) {
	// The router gives what it has no other route for to the host, as in local gateway mode.
	const toHost = `
		switch other
		port other stranger mac="0:0:0:0:7:7 10.7.7.7" chassis=node1
		switch vlan
		port vlan uplink type=localnet mac=unknown options:network_name=physnet
		port vlan camera mac="0:0:0:0:8:8 10.8.8.8" chassis=node1
		pod lan k8s-node1 3 "0:0:0:0:1:9 10.0.1.9"
		flow lan ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:09 => to:k8s-node1 output
		flow r lr_in_ip_routing 1 ip => to:r-lan set_field:00:00:00:00:01:01->eth_src ` +
		`set_field:00:00:00:00:01:09->eth_dst set_field:1/1->reg10 next
	`
	for target, want := range map[string]string{
		"198.51.100.1:80": "delivered: it was followed as far as the port k8s-node1",
		"shop/far:80":     "unknown: it was followed as far as the port k8s-node1 of node1, which is not the backend's",
		"camera:80":       "delivered: it was followed as far as the port k8s-node1",
		"stranger:80":     "unknown: it was followed as far as the port k8s-node1",
		"10.96.0.1:81":    "shop/db has no such port; it has 80/tcp, 81/udp",
		"10.96.0.7:80":    "unknown: shop/meshed belongs to another proxy",
		"198.51.100.2:80": "still addressed to the VIP",
		"198.51.100.2:22": "delivered: it was followed as far as the port k8s-node1",
	} {
		ways, err := follow(t, trace.Query{Client: "shop/web", Target: target}, node1+toHost)
		require.NoError(t, err)
		require.Len(t, ways, 1)
		assert.Contains(t, fmt.Sprintf("%s: %s", ways[0].Outcome, ways[0].Reason), want)
	}
}

func TestLocate(t *testing.T) {
	here := expect.New(read(t, node1+"port lan shop_new options:requested-chassis=node2"))
	for client, want := range map[string]trace.Place{
		"shop/web": {Here: true}, "10.0.1.3": {Here: true},
		"shop/db-2": {Node: "node2"}, "shop/new": {Node: "node2"}, "10.0.3.3": {Node: "node3"},
		"shop/gone": {}, "203.0.113.5": {},
	} {
		assert.Equal(t, want, trace.Locate(here, client), client)
	}
}
