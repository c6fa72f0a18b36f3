package delivery_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/test/sample"
)

// network is healthy. The client on "front" reaches the server on "back" through the router "r".
const network = `
	switch front
	switch back
	router r
	pod front client 1 "0:0:0:0:1:2 10.0.1.2"
	pod back server 2 "0:0:0:0:2:2 10.0.2.2"
	link r front "0:0:0:0:1:1 10.0.1.1/24"
	link r back "0:0:0:0:2:1 10.0.2.1/24"

	flow front ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:01 => to:front-r output
	flow front ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:02 => to:client output
	flow back ls_in_l2_lkup 50 dl_dst=00:00:00:00:02:01 => to:back-r output
	flow back ls_in_l2_lkup 50 dl_dst=00:00:00:00:02:02 => to:server output
	flow r lr_in_ip_routing 24 ip,nw_dst=10.0.1.0/24 => to:r-front set_field:00:00:00:00:01:01->eth_src ` + direct + `
	flow r lr_in_ip_routing 24 ip,nw_dst=10.0.2.0/24 => to:r-back set_field:00:00:00:00:02:01->eth_src ` + direct + `
	flow r lr_in_arp_request 100 dl_dst=00:00:00:00:00:00 => arp
`

const (
	// direct ends a route whose next hop is the destination itself.
	direct = "move:NXM_OF_IP_DST[]->NXM_NX_REG0[] set_field:00:00:00:00:00:00->eth_dst next"
	web    = "\nlb front 10.96.0.1:80 10.0.2.2:8080\n"
	remote = web + "chassis node2\n set server chassis=node2\n interface server 0\n"
)

// gateway makes "r" a gateway router with a VIP for clients outside. Its backend is starting, and so is no client.
const gateway = `
	switch outside
	port outside uplink type=localnet mac=unknown options:network_name=physnet
	interface patch 9 ovn-localnet-port=uplink
	link r outside "0:0:0:0:9:1 192.0.2.1/24"
	set r-outside type=l3gateway chassis=node1
	flow outside ls_in_l2_lkup 50 dl_dst=00:00:00:00:09:01 => to:outside-r output
	flow outside ls_in_l2_unknown 50 ip => to:uplink output
	flow r lr_in_ip_routing 1 ip => to:r-outside set_field:00:00:00:00:09:01->eth_src ` + direct + `
	lb r 203.0.113.1:80 10.0.2.2:8080
	set server up=false
`

// both gives the two switches a VIP with one backend.
func both(backend string) string {
	return "lb front 10.96.0.1:80 " + backend + "\nlb back 10.96.0.1:80 " + backend + "\n"
}

// follow runs the check as if every VIP were rightly balanced.
func follow(t *testing.T, changes string) (*analysis.Pass, analysis.Result) {
	t.Helper()
	pass := &analysis.Pass{Node: expect.New(sample.Network(t, network+changes))}
	var verified []vip.Verified
	for _, dp := range pass.Datapaths {
		for _, claims := range dp.Served {
			verified = append(verified, vip.Verified{Datapath: dp, VIP: claims[0], Backends: claims[0].Usable})
		}
	}
	pass.Results = map[string]analysis.Result{vip.Check.Name: {Own: verified}}
	pass.Results[delivery.Check.Name] = delivery.Check.Run(pass)
	return pass, pass.Results[delivery.Check.Name]
}

func TestCauses(t *testing.T) {
	const (
		bridgeFault = "backend-unreachable front openflow restart-controller"
		foreign     = "foreign-flow front openflow find-flow-writer"
		unverified  = "unverified? front trace-by-hand"
		noPods      = "unverified front look-at-pods"
		second      = `pod front other 3 "0:0:0:0:1:3 10.0.1.3"
			flow front ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:03 => to:other output` + "\n"
		bystander = `pod back bystander 4 "0:0:0:0:2:4 10.0.2.4"
			flow back ls_in_l2_lkup 50 dl_dst=00:00:00:00:02:04 => to:bystander output
			flow back ls_in_l2_lkup 70 arp,arp_tpa=10.0.2.4 => to:bystander output` + "\n"
		management = `set client chassis=node2
			chassis node2
			pod front k8s-node1 3 "0:0:0:0:1:3 10.0.1.3"
			flow front ls_in_l2_lkup 50 dl_dst=00:00:00:00:01:03 => to:k8s-node1 output` + "\n"
	)
	// found is as sample.Found gives it, and says is a part of the finding's message or of a note.
	for name, c := range map[string]struct{ changes, found, says string }{
		"healthy":                    {web, "", ""},
		"healthy, from outside":      {gateway, "", ""},
		"a tunnel counts as arrival": {remote + "interface tun 5 ovn-chassis-id=node2", "", ""},

		// The backend's port.
		"no port has the address": {"lb front 10.96.0.1:80 10.0.2.9:8080",
			"backend-unreachable front northbound remove-backend", "no port of switch back has the address"},
		"a port without addresses may have it": {both("10.0.2.9:8080") + "port back vm chassis=node1", "", ""},
		"disabled": {web + "northbound Logical_Switch_Port name=server enabled=false",
			"backend-unreachable front northbound enable-backend-port; client-cut-off? back northbound enable-backend-port",
			"the port server is disabled"},
		"unplugged": {web + "interface server 0",
			"backend-unreachable front node plug-in-port", "the port server is not plugged in"},
		"its link is down": {web + "interface server 2 iface-id=server link_state=down",
			"backend-unreachable front node look-at-link; client-cut-off? back node look-at-link",
			"the link of the port server is down"},
		"an internal port only seems so": {web + "interface server 2 iface-id=server link_state=down type=internal",
			"", ""},
		"its pod is starting": {web + "interface server 2 iface-id=server link_state=down\n set server up=false",
			"", ""},
		"plugged in, with an old version": {web + "set server chassis= options:iface-id-ver=2",
			"backend-unreachable front node look-at-claim", "ovn-controller has not claimed it"},
		"a leftover interface beside the right one": {web + `set server options:iface-id-ver=2
			interface successor 3 iface-id=server iface-id-ver=2`, "", ""},
		"another node's, and bound nowhere": {remote + "set server chassis= options:requested-chassis=node2",
			"backend-unreachable? front node look-at-other-node", "the port server is bound to no chassis"},
		"port security lacks the address": {web + `set server port_security="0:0:0:0:2:2 10.0.2.7"
			flow back ls_out_apply_port_sec 50 ip,nw_dst=10.0.2.2 => drop`,
			"backend-unreachable front northbound admit-address",
			"the port security of server does not admit the address"},
		"port security is stricter on the bridge": {web + "flow back ls_out_apply_port_sec 50 ip => drop",
			bridgeFault, "refuses an address that the database admits"},
		"an unclaimed virtual port": {`lb front 10.96.0.1:80 10.0.2.9:8080
			set server chassis=
			interface server 0
			port back floating type=virtual options:virtual-ip=10.0.2.9`,
			"backend-unreachable? front southbound look-at-parents", "no parent has claimed the virtual port floating"},

		// Tunnels.
		"no tunnel": {remote,
			"backend-unreachable front node look-at-tunnel", "there is no tunnel to chassis node2"},
		"no shared transport zone": {remote + "set node1 transport_zones=a\n set node2 transport_zones=b",
			"backend-unreachable front node share-transport-zone", "shares no transport zone"},

		// Routers.
		"no route to a backend that has a port": {"lb front 10.96.0.1:80 10.0.3.2:80\n" +
			`port back far mac="0:0:0:0:3:2 10.0.3.2" chassis=node1` + "\n interface far 3 iface-id=far",
			"backend-unreachable front northbound add-route", "router r has no route to the address"},
		"no route to an unknown address is no fault": {both("10.0.3.2:80"),
			"backend-unreachable", "knows no port and no route for the backends at 10.0.3.2"},
		"a route's flow is lost": {web + `lose nw_dst=10.0.2.0/24
			logical r lr_in_ip_routing 24 ip4.dst == 10.0.2.0/24 => next;`,
			bridgeFault, "has lost the flow of router r's route to 10.0.2.0/24"},
		"a policy sends the client outside": {web + gateway + "flow r lr_in_policy 10 ip,nw_src=10.0.1.2 => to:r-outside next",
			"backend-unreachable? front northbound look-at-router-rules; backend-unreachable? r northbound look-at-router-rules",
			"a policy of router r sends it to the physical network"},
		"a policy is no fault": {web + "flow r lr_in_policy 10 ip => drop", "", ""},
		"a disabled router port": {web + `northbound Logical_Router_Port name=r-back enabled=false
			lose nw_dst=10.0.2.0/24`,
			"backend-unreachable front northbound enable-router-port", "the router port r-back is disabled"},
		"the backend is a VIP": {web + "lb front 10.96.0.2:80 10.96.0.1:80",
			"backend-unreachable front northbound " + report.UnchainVIPs.ID, "the backend is itself a VIP"},

		// The bridge.
		"no input flow": {web + "lose in_port=1 ",
			"client-cut-off front openflow restart-controller; vip-unreachable front openflow restart-controller",
			"no flow accepts what arrives by the port client"},
		"no output flow": {web + "lose actions=output:2",
			bridgeFault + "; client-cut-off back openflow restart-controller", "has lost a flow that outputs to the port server"},
		"output to another port": {web + "flow back 65 200 ip => output:7",
			bridgeFault, "to OpenFlow port 7, which is not its own"},
		"a port's key is stale": {web + "flow back ls_in_l2_lkup 60 ip,nw_dst=10.0.2.2 => set_field:99->reg15 output",
			bridgeFault, "to the tunnel key 99, which none of its ports has"},
		"a drop without a cookie": {web + "flow back ls_in_lb 9 cookie=0,ip => drop",
			bridgeFault, "has a drop flow in ls_in_lb (table 11) that no logical flow asks for"},
		"a logical flow without a flow": {web + `lose dl_dst=00:00:00:00:02:02
			logical back ls_in_l2_lkup 50 eth.dst == 00:00:00:00:02:02 => output;`,
			bridgeFault, "has lost a flow of ls_in_l2_lkup on switch back"},
		"the reply is not translated back": {web + "flow front ls_in_pre_stateful 9 tcp,tp_src=8080 => next",
			"reply-lost front southbound look-at-flows", "without the VIP as its source"},

		// Flows that are not OVN's, or are not understood.
		"NORMAL takes every packet": {web + "flow - 0 32768 cookie=0 => NORMAL", foreign, "in table 0 that"},
		"it has a cookie":           {web + "flow - 0 32768 ip => NORMAL", foreign, "takes the packet"},
		"it takes the reply":        {web + "flow - 0 32768 in_port=2 => NORMAL", foreign, "takes the reply"},
		"a router's packets are sent out": {web + "flow r lr_in_policy 9 cookie=0,ip => controller",
			foreign, "in lr_in_policy (table 12) that ovn-controller did not install"},
		"it is no ACL": {web + "flow back ls_out_acl 2000 cookie=0,ip => controller", foreign, "in ls_out_acl"},
		"it takes one of two pods' packets": {web + second + "flow front ls_in_acl 9 ip,nw_src=10.0.1.3 => NORMAL",
			foreign, "for connections from other, a flow in ls_in_acl"},
		"it drops them": {web + second + "flow front ls_in_acl 9 cookie=0,ip,nw_src=10.0.1.3 => drop",
			foreign, "for connections from other"},
		"it ties with OVN's": {web + "flow - 0 100 cookie=0,ip => NORMAL",
			"unverified? front find-flow-writer", "flows tie"},
		"it lets them pass": {web + "flow front ls_in_acl 9 cookie=0,ip => next", "", ""},
		"it skips the load balancer": {web + "flow front ls_in_acl 9 cookie=0,ip => to:server resubmit(,65)\n" +
			"flow front 65 9 ip => output:2", "unverified? front find-flow-writer", "may divert the packet"},
		"NORMAL may reach the backend": {web + "flow back ls_in_lb 9 ip => NORMAL", unverified, "does not interpret"},
		"NORMAL may be only a copy":    {web + "flow front ls_in_acl 9 ip => NORMAL next", unverified, "meets NORMAL"},
		"one pod meets an unknown action": {web + second + "flow r lr_in_policy 9 ip,nw_src=10.0.1.3 => FLOOD",
			unverified, "for connections from other, the packet meets FLOOD"},

		// Policy.
		"an ACL against all": {web + "flow back ls_out_acl 2000 tcp,tp_dst=8080 => drop",
			"denied? front northbound allow-in-acl",
			"a to-lport ACL of priority 1000 denies tcp from 10.0.1.2 to 10.0.2.2:8080 on switch back"},
		"an ACL against one client is no fault": {web + "flow back ls_out_acl 2000 ip,nw_src=10.0.1.2 => drop", "", ""},
		"an ACL hides no fault": {web + "flow front ls_in_acl 2000 ip,nw_src=10.0.1.2 => drop\n interface server 0",
			"backend-unreachable front node plug-in-port", "the port server is not plugged in"},

		// One port of several.
		"its output is lost": {web + second + "lose actions=output:3",
			"client-cut-off front openflow restart-controller", "other reaches no Service: the bridge has lost a flow"},
		"the first one's is, and hides no other fault": {web + second + "lose actions=output:1\n interface server 0",
			"backend-unreachable front node plug-in-port; client-cut-off front openflow restart-controller",
			"client reaches no Service"},
		"its own link is down": {web + second + "interface other 3 iface-id=other link_state=down",
			"client-cut-off? front node look-at-link", "the link of the port other is down"},
		"its port security is stale": {web + second + `set other port_security="0:0:0:0:1:3 10.0.1.9"
			flow front ls_in_apply_port_sec 50 ip,nw_src=10.0.1.3 => drop`,
			"client-cut-off front northbound admit-address", "the port security of other does not admit"},
		"it asks for a chassis that is gone": {web + second + "set other chassis= options:requested-chassis=old",
			"client-cut-off front node look-at-claim", "has not claimed it"},
		"its pod has moved, and left an interface": {
			web + second + "chassis node2\n set other chassis= options:requested-chassis=node2", "", ""},
		"it waits to be claimed": {web + second + "set other chassis=", "", ""},
		"it is disabled": {web + second + "northbound Logical_Switch_Port name=other enabled=false",
			"client-cut-off? front northbound enable-backend-port", "the port other is disabled"},
		"it has the router's MAC": {web + `pod front twin 3 "0:0:0:0:1:1"
			flow front ls_in_l2_lkup 60 dl_dst=00:00:00:00:01:01 => to:twin output
			set twin mac="0:0:0:0:1:1 10.0.1.9" up=false`,
			"backend-unreachable front northbound give-own-mac", "the ports twin and r-front of switch front have the same MAC"},

		// Other classes of client.
		"a switch that reaches the backend lacks the VIP": {web + bystander,
			"vip-unreachable? front northbound attach-to-clients", "from switch back, no switch or router on the way"},
		"ovn-kubernetes' NodePort is for its own node": {gateway + bystander + "router ovn_cluster_router", "", ""},
		"only the router has the VIP": {"lb r 10.96.0.1:80 10.0.2.2:8080",
			"reply-lost? r northbound attach-to-clients", "a router translates no hairpin"},
		"and the backend's neighbour is answered directly": {"lb r 10.96.0.1:80 10.0.2.2:8080\n" + bystander,
			"reply-lost? r northbound attach-to-clients", "only router r balances the VIP for the clients on switch back"},
		"the VIP is on the clients' subnet": {"lb front 10.0.1.80:80 10.0.2.2:8080",
			"vip-unreachable? front northbound attach-to-router", "ask for it by ARP"},
		"the gateway's address goes unanswered": {web + "lose arp_tpa=10.0.1.1",
			"vip-unreachable front southbound look-at-flows", "router r does not answer ARP for its address on r-front"},
		"only the handshake's last packet is denied": {
			web + "flow front ls_in_acl 2000 ip,nw_src=10.0.1.2,nw_dst=10.0.2.2 => drop",
			"denied? front northbound allow-in-acl", "the first packet passes"},

		// Clients.
		"no client is a note":  {web + "chassis node2\n set client chassis=node2", "", "to send them from on front"},
		"no pod is up":         {web + "set client up=false", noPods, "is plugged in, claimed and up: client"},
		"no pod is plugged in": {web + "set client chassis=\n interface client 0", noPods, "up: client"},
		"ovn-northd has not made the pod's port": {web + `chassis node2
			set client chassis=node2
			northbound Logical_Switch_Port name=new
			interface new 3 iface-id=new`, noPods, "up: new"},
		"ARP meets an unknown action": {gateway + "lb r 192.0.2.80:80 10.0.2.2:8080\n" +
			"flow outside ls_in_lb 9 arp,arp_tpa=192.0.2.80 => FLOOD",
			"unverified? r trace-by-hand", "meets FLOOD"},
		"one of two is starting": {web + second + "set other up=false", "", ""},
		"the management port shows a backend that is gone": {web + management + "interface server 0",
			"backend-unreachable front node plug-in-port", "the port server is not plugged in"},
		"no bridge mapping": {gateway + "interface patch 0",
			"vip-unreachable? r node map-network", "no bridge mapping for physnet"},
		"a mapping to no bridge": {gateway + "interface patch 0\n mappings physnet:br-ex",
			"vip-unreachable r node create-bridge", "is mapped to the bridge br-ex"},
		"no answer to ARP": {gateway + "lb r 192.0.2.80:80 10.0.2.2:8080",
			"vip-unreachable r southbound recompute-northd", "router r does not answer ARP for the VIP on r-outside"},
	} {
		t.Run(name, func(t *testing.T) {
			_, result := follow(t, c.changes)
			told := result.Notes
			for _, f := range result.Findings {
				told = append(told, f.Message)
			}
			assert.Equal(t, c.found, sample.Found(result), "%q", told)
			assert.Contains(t, strings.Join(told, "\n"), c.says)
			assert.Equal(t, c.says == "", len(told) == 0, "%q", told)
		})
	}
}

func TestOnlyANamedPodAsksForTheNodeBeyondATunnel(t *testing.T) {
	pass, result := follow(t, remote+"tunnel node2 5 192.0.2.2")
	assert.Empty(t, result.WantsNodes)

	pass.Target.Client = "client"
	assert.Equal(t, []string{"node2"}, delivery.Check.Run(pass).WantsNodes)
}

func TestWaysShowWhereTheyGoWrong(t *testing.T) {
	const there = "port client, switch front (to 10.0.2.2:8080), router r, "
	for name, c := range map[string]struct{ changes, want string }{
		"delivered": {web,
			"delivered: " + there + "switch back, port server; " +
				"port server, switch back, router r, switch front (from 10.96.0.1:80), port client"},
		"a packet that ends shows where by itself": {web + "lose actions=output:2",
			"broken: " + there + "switch back (ENDS in table 65); "},
		"one that leaves has the fault marked": {web + "flow back 65 200 ip => output:7\n interface tap 7",
			"broken: " + there + "switch back AT FAULT, port tap; "},
		"a reply's fault is marked in the reply": {web + "flow front ls_in_pre_stateful 9 tcp,tp_src=8080 => next",
			"broken: " + there + "switch back, port server; " +
				"port server, switch back, router r, switch front AT FAULT, port client"},
		"with no datapath at fault, the exit is": {web + "northbound Logical_Switch_Port name=server enabled=false",
			"broken: " + there + "switch back, port server AT FAULT; "},
		"policy is not marked": {web + "flow back ls_out_acl 2000 ip,nw_src=10.0.1.2 => drop",
			"denied: " + there + "switch back (ENDS in ls_out_acl (table 30)); "},
	} {
		pass, _ := follow(t, c.changes)
		var have []string
		for _, x := range delivery.Explain(pass) {
			for _, way := range x.Ways {
				have = append(have, fmt.Sprintf("%s: %s; %s", way.Outcome, listHops(way.Request), listHops(way.Reply)))
			}
		}
		assert.Equal(t, []string{c.want}, have, name)
	}
}

func listHops(hops []report.Hop) string {
	texts := make([]string, len(hops))
	for i, hop := range hops {
		if texts[i] = hop.String(); hop.AtFault {
			texts[i] += " AT FAULT"
		}
	}
	return strings.Join(texts, ", ")
}
