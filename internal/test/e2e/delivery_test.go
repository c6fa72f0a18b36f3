package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

func nbStep(commands ...string) func(wiredLab) { return func(l wiredLab) { l.nb(commands...) } }

func losing(datapath, pattern string) func(wiredLab) {
	return func(l wiredLab) { l.loseFlows(datapath, pattern) }
}

const pod3Addresses = "0a:58:0a:f4:01:06 10.244.1.6 fd00:1::6"

// A deliveryFault has the remedy that its finding advises, in words and as a step.
type deliveryFault struct {
	name          string
	damage        func(wiredLab)
	kind          diff.Kind
	layer         diff.Layer
	cause, advice string
	// remedy restarts ovn-controller if it is nil.
	remedy func(wiredLab)
}

var deliveryFaults = []deliveryFault{
	{
		"unplugged", func(l wiredLab) { l.Unplug(l.Pod(3)) },
		diff.BackendUnreachable, diff.NodeSetUp, "the port pod3 is not plugged in", "Plug the port in", func(l wiredLab) { l.Plug(l.Pod(3)) },
	},
	{
		"port disabled", nbStep("lsp-set-enabled pod3 disabled"),
		diff.BackendUnreachable, diff.Northbound, "the port pod3 is disabled", "lsp-set-enabled", wiredLab.runCures,
	},
	{
		"port not claimed", func(l wiredLab) {
			l.nb("lsp-set-options pod3 iface-id-ver=2")
			l.nb("wait-until Logical_Switch_Port pod3 up=false")
		},
		diff.BackendUnreachable, diff.NodeSetUp, "the port pod3 is plugged in, but ovn-controller has not claimed it", "iface-id-ver", func(l wiredLab) {
			l.nb("lsp-set-options pod3")
			l.nb("wait-until Logical_Switch_Port pod3 up=true")
		},
	},
	{
		"port deleted", func(l wiredLab) {
			l.Unplug(l.Pod(3))
			l.nb("lsp-del pod3")
		},
		diff.BackendUnreachable, diff.Northbound, "no port of switch node1 has the address", "give it a port", func(l wiredLab) {
			l.NBCtl("lsp-add", "node1", "pod3", "--", "lsp-set-addresses", "pod3", pod3Addresses)
			l.Plug(l.Pod(3))
		},
	},
	{
		"port security", func(l wiredLab) { l.NBCtl("lsp-set-port-security", "pod3", "0a:58:0a:f4:01:06 10.244.1.66 fd00:1::66") },
		diff.BackendUnreachable, diff.Northbound, "the port security of pod3 does not admit the address",
		"add it to its port security", wiredLab.runCures,
	},
	{
		"output lost", func(l wiredLab) { l.OFCtl("del-flows", "br-int", "out_port="+l.ofport("pod3")) },
		diff.BackendUnreachable, diff.OpenFlow, "the bridge has lost a flow that outputs to the port pod3", "Restart ovn-controller", nil,
	},
	{
		"tunnel's input lost", func(l wiredLab) { l.OFCtl("del-flows", "br-int", "table=0,in_port="+l.ofport("ovn-remote-0")) },
		diff.ReplyLost, diff.OpenFlow, "no flow accepts what arrives by the tunnel from remote", "Restart ovn-controller", nil,
	},
	{
		"route lost", losing("ovn_cluster_router", `lr_in_ip_routing .*ip4.dst == 10.244.1.0/24`),
		diff.BackendUnreachable, diff.OpenFlow, "the bridge has lost the flow of router ovn_cluster_router's route to 10.244.1.0/24", "Restart ovn-controller", nil,
	},
	{
		"no route", nbStep("lr-route-del GR_node1 fd00::/16", "lr-route-del GR_node1 ::/0"),
		diff.ReplyLost, diff.Northbound, "router GR_node1 has no route to the address", "Give the router a route",
		nbStep("lr-route-add GR_node1 fd00::/16 fd98::100", "lr-route-add GR_node1 ::/0 fc00:18::1"),
	},
	{
		"dead next hop", nbStep("lr-route-add ovn_cluster_router 172.18.0.50/32 100.64.0.77"),
		diff.BackendUnreachable, diff.Northbound, "no port of switch join has the next hop's address, 100.64.0.77", "a next hop that exists",
		nbStep("--may-exist lr-route-add ovn_cluster_router 172.18.0.50/32 100.64.0.1"),
	},
	{
		"router port disabled", nbStep("lrp-set-enabled rtos-remote disabled"),
		diff.BackendUnreachable, diff.Northbound, "the router port rtos-remote is disabled",
		"lrp-set-enabled", wiredLab.runCures,
	},
	{
		"backend is a VIP", func(l wiredLab) {
			l.nb("lb-add inner 172.30.9.9:80 10.244.1.6:8080", "ls-lb-add node1 inner")
			l.SetBackends(wiredServices[0], "172.30.0.1:80", "172.30.9.9:80")
		},
		diff.BackendUnreachable, diff.Northbound, "the backend is itself a VIP, and nothing further on balances it", "own backends",
		func(l wiredLab) { l.SetBackends(wiredServices[0], "172.30.0.1:80", "10.244.1.6:8080") },
	},
	{
		"ARP unanswered", func(l wiredLab) { l.OFCtl("del-flows", "br-int", l.metadata("GR_node1")+"arp,arp_tpa=172.18.0.30") },
		diff.VIPUnreachable, diff.OpenFlow, "the bridge has lost a flow of lr_in_ip_input on router GR_node1", "Restart ovn-controller", nil,
	},
	{
		"neighbour discovery unanswered", func(l wiredLab) {
			l.OFCtl("del-flows", "br-int", l.metadata("GR_node1")+"icmp6,icmp_type=135,icmp_code=0,nd_target=fc00:18::30")
		},
		diff.VIPUnreachable, diff.OpenFlow, "the bridge has lost a flow of lr_in_ip_input on router GR_node1", "Restart ovn-controller", nil,
	},
	{
		"un-NAT lost", losing("node1", `ls_out_pre_stateful.*ct_lb`),
		diff.ReplyLost, diff.OpenFlow, "the bridge has lost a flow of ls_out_pre_stateful on switch node1", "Restart ovn-controller", nil,
	},
	{
		"forced SNAT lost", losing("GR_node1", `lr_out_snat.*force_snat_for_lb == 1.*rtoj-node1`),
		diff.ReplyLost, diff.OpenFlow, "the bridge has lost a flow of lr_out_snat on router GR_node1", "Restart ovn-controller", nil,
	},
	{
		"gateway unbound", func(l wiredLab) {
			l.nb("set Logical_Router GR_node1 options:chassis=gone")
			l.Run("ovn-sbctl", "wait-until", "Port_Binding", "rtoe", "chassis=[]")
		},
		diff.VIPUnreachable, diff.Northbound, "the gateway of router GR_node1 is bound nowhere: its chassis, gone, does not exist", "Assign the gateway", func(l wiredLab) {
			l.nb("set Logical_Router GR_node1 options:chassis=node1")
			awaitPort(l.t, l.Node, "patch-br-int-to-uplink", true)
		},
	},
	{
		"no bridge mapping", func(l wiredLab) { l.mapPhysnet("") },
		diff.BackendUnreachable, diff.NodeSetUp, "this node has no bridge mapping for physnet, the network of uplink", "Map the network", func(l wiredLab) { l.mapPhysnet("br-ex") },
	},
	{
		"mapped to no bridge", func(l wiredLab) { l.mapPhysnet("br-gone") },
		diff.VIPUnreachable, diff.NodeSetUp, "the network physnet is mapped to the bridge br-gone, but uplink has no patch port to it", "one that exists", func(l wiredLab) { l.mapPhysnet("br-ex") },
	},
	{
		"no tunnel", func(l wiredLab) {
			l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-transport-zones=near")
			l.remote.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-transport-zones=far")
			l.Run("ovn-sbctl", "wait-until", "Chassis", "node1", "transport_zones=near",
				"--", "wait-until", "Chassis", "remote", "transport_zones=far")
			awaitPort(l.t, l.Node, "ovn-remote-0", false)
		},
		diff.BackendUnreachable, diff.NodeSetUp, "there is no tunnel to chassis remote, which shares no transport zone with this one", "a transport zone in common", func(l wiredLab) {
			l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", `external_ids:ovn-transport-zones="near,far"`)
			awaitPort(l.t, l.Node, "ovn-remote-0", true)
			awaitPort(l.t, l.remote, "ovn-node1-0", true)
		},
	},
	{
		"stray drop", func(l wiredLab) { l.OFCtl("add-flow", "br-int", "priority=500,ip,nw_dst=172.30.0.1,actions=drop") },
		diff.VIPUnreachable, diff.OpenFlow, "the bridge has a drop flow of priority 500 in table 0 that no port asks for", "Restart ovn-controller", nil,
	},
	{
		"wrong MAC", func(l wiredLab) {
			for _, f := range l.flows(l.metadata("ovn_cluster_router"), "priority=100,", "0a:58:0a:f4:01:06->eth_dst") {
				l.put(f, strings.Replace(f.actions, "01:06->", "01:66->", 1))
			}
		},
		diff.BackendUnreachable, diff.OpenFlow, "router ovn_cluster_router gives the packet a MAC that the address does not have on switch node1", "Restart ovn-controller", nil,
	},
	{
		"wrong output", func(l wiredLab) {
			for _, f := range l.flows("actions=output:" + l.ofport("pod3")) {
				l.put(f, "output:"+l.ofport("pod2"))
			}
		},
		diff.BackendUnreachable, diff.OpenFlow, "switch node1 sends the packets for pod3 to OpenFlow port 3, which is not its own", "Restart ovn-controller", nil,
	},
	{
		"replies meet ACLs", func(l wiredLab) {
			l.addACL("from-lport", 1000, `inport == "pod3" && ip`, "drop")
			l.loseFlows("node1", `ls_in_acl(_eval)? .*ct.est && .* ct.rpl && ct_mark.blocked == 0`)
		},
		diff.ReplyLost, diff.OpenFlow, "the bridge has lost the flow that lets replies pass the ACLs of switch node1", "Restart ovn-controller", func(l wiredLab) {
			l.heal()
			l.requireAgreement(l.requireOK())
			l.nb("acl-del node1")
		},
	},
	{
		"route leads outside", nbStep("lr-route-del GR_node1 10.244.0.0/16"),
		diff.BackendUnreachable, diff.Northbound, "router GR_node1 routes the address to the physical network, though an OVN port has it", "Give the router a route",
		nbStep("lr-route-add GR_node1 10.244.0.0/16 100.64.0.100"),
	},
	{
		"routes loop", nbStep("lr-route-add ovn_cluster_router 10.244.1.6/32 100.64.0.1"),
		diff.BackendUnreachable, diff.Northbound, "the routes of GR_node1 and ovn_cluster_router send it round in a loop", "Give the router a route",
		nbStep("--may-exist lr-route-add ovn_cluster_router 10.244.1.6/32 10.244.1.6"),
	},
	{
		"localnet disabled", nbStep("lsp-set-enabled uplink disabled"),
		diff.VIPUnreachable, diff.Northbound, "the port uplink is disabled", "lsp-set-enabled", wiredLab.runCures,
	},
	{
		"localnet without an address", nbStep("lsp-set-addresses uplink"),
		diff.VIPUnreachable, diff.Northbound,
		`the localnet port uplink lacks the address "unknown", so nothing is sent to hosts outside`,
		"addresses unknown", wiredLab.runCures,
	},
	{
		"no such router port", nbStep("lsp-set-options to-rtos-node1 router-port=typo"),
		diff.VIPUnreachable, diff.Northbound, `switch node1 has no router: its port to-rtos-node1 names the router port "typo", which does not exist`, "options:router-port",
		nbStep("set Logical_Switch_Port to-rtos-node1 options:router-port=rtos-node1"),
	},
	{
		"router disabled", nbStep("set Logical_Router ovn_cluster_router enabled=false"),
		diff.VIPUnreachable, diff.Northbound, "the router ovn_cluster_router is disabled", "enabled=true", func(l wiredLab) {
			l.runCures()
			l.Sync()
			l.Run("ovn-sbctl", "wait-until", "Port_Binding", "cr-rtos-node1", "up=true", "--", "wait-until", "Port_Binding", "cr-rtos-remote", "up=true")
		},
	},
}

// Faults take turns on a few nodes, since each remedy leaves its node healthy.
func TestDeliveryFaultsAndTheirRemedies(t *testing.T) {
	t.Parallel()
	const faultsPerNode = 10
	for i, faults := range slices.Collect(slices.Chunk(deliveryFaults, faultsPerNode)) {
		name := fmt.Sprint("faults-", i+1)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startWired(t)
			captures, w := l.newAlbum(name), keepWatching(t, ovnverify.WatchConfig{Config: l.config()})
			for _, fault := range faults {
				t.Log(fault.name)
				fault.damage(l)
				l.Sync()
				report := l.check()
				l.requireEveryPathAgrees(report, w, fault.requireIn(t, report), captures.add(fault.name))
				l.requireAgreement(report)

				if fault.remedy == nil {
					l.heal()
				} else {
					fault.remedy(l)
				}
				l.Sync()
				l.requireAgreement(l.requireOK())
			}
		})
	}
}

func (fault deliveryFault) requireIn(t *testing.T, report *diff.Report) diff.Finding {
	t.Helper()
	i := slices.IndexFunc(report.Findings, func(f diff.Finding) bool { return f.Severity == diff.Error && f.Kind == fault.kind })
	require.GreaterOrEqual(t, i, 0, "%s", report)
	f := report.Findings[i]
	assert.Equal(t, fault.cause, f.Cause)
	assert.Equal(t, fault.layer, f.Layer)
	assert.Contains(t, f.Remedy, fault.advice)
	return f
}

// Each pod is a backend before it is plugged in, and still one after its port
// is gone. Their names sort first, so that they are taken for clients too.
func TestPodsThatComeAndGoRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	l := startWired(t)
	rolling := service("rolling", "172.30.2.1:80", "10.244.1.6:80")
	l.add(rolling)
	ctx, stop := context.WithCancel(t.Context())
	run := func(program string, args ...string) {
		if out, err := l.Command(ctx, program, args...).CombinedOutput(); ctx.Err() == nil {
			assert.NoError(t, err, string(out))
		}
	}
	setBackends := func(backends string) {
		run("ovn-nbctl", "set", "Load_Balancer", rolling.LoadBalancer(), fmt.Sprintf(`vips:"172.30.2.1:80"=%q`, backends))
	}
	var churn sync.WaitGroup
	pods := 0
	churn.Go(func() {
		for ; ctx.Err() == nil; pods++ {
			name, host := fmt.Sprint("a", pods), 100+pods%100
			addresses := fmt.Sprintf("0a:58:0a:f4:01:%02x 10.244.1.%d", host, host)
			setBackends(fmt.Sprintf("10.244.1.6:80,10.244.1.%d:80", host))
			run("ovn-nbctl", "lsp-add", "node1", name, "--", "lsp-set-addresses", name, addresses, "--", "lsp-set-port-security", name, addresses)
			run("ovs-vsctl", "add-port", "br-int", name, "--", "set", "Interface", name, "external_ids:iface-id="+name)
			run("ovn-nbctl", "wait-until", "Logical_Switch_Port", name, "up=true")
			run("ovs-vsctl", "del-port", name)
			run("ovn-nbctl", "lsp-del", name)
			setBackends("10.244.1.6:80")
		}
	})
	defer churn.Wait()
	defer stop()

	config, unsettled := l.config(), 0
	config.Settle, config.Settling = 5*time.Second, func(int, time.Duration) { unsettled++ }
	for range effort(3, 100) {
		report := check(t, config)
		require.Empty(t, errorsOf(report), "%s", report)
	}
	stop()
	churn.Wait()
	t.Logf("%d pods came and went, and %d samples had to settle", pods, unsettled)
}
