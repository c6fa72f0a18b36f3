package e2e

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

var deliveryKinds = []diff.Kind{diff.VIPUnreachable, diff.BackendUnreachable, diff.ReplyLost}

// wiredServices have a backend of each kind. Those at the edge are dialled from outside too.
var wiredServices = []ovntest.Service{
	{Name: "demo/local", VIPs: map[string]string{"172.30.0.1:80": "10.244.1.6:8080", "[fd02::1]:80": "[fd00:1::6]:8080"}},
	{Name: "demo/dns", Protocol: "udp", VIPs: map[string]string{"172.30.0.2:53": "10.244.1.7:5353", "[fd02::2]:53": "[fd00:2::3]:5353"}},
	{Name: "demo/remote", VIPs: map[string]string{"172.30.0.3:80": "10.244.2.3:8080"}},
	{Name: "demo/outside", VIPs: map[string]string{"172.30.0.4:80": "172.18.0.50:8080", "[fd02::4]:80": "[fc00:18::32]:8080"}},
	{Name: "demo/edge-port", VIPs: map[string]string{"172.18.0.2:30080": "10.244.1.7:8080", "[fc00:18::2]:30080": "[fd00:2::4]:8080"}},
	{Name: "demo/edge-floating", VIPs: map[string]string{"172.18.0.30:80": "10.244.2.4:8080", "[fc00:18::30]:80": "[fd00:1::7]:8080"}},
}

// A wiredLab has both nodes and the outside. pod0 to pod2 are clients, and
// pod3 and pod4, which have port security, are backends.
type wiredLab struct {
	lab
	remote *ovntest.Node
}

func startWired(t *testing.T) wiredLab {
	t.Helper()
	l := start(t, ovntest.Config{Pods: 3})
	remote := l.StartRemote()
	l.AddOutside()
	l.AddPod()
	l.AddPod()
	l.add(wiredServices...)
	return wiredLab{l, remote}
}

// A connection is a real one, with the datapath that balances it.
type connection struct {
	ovntest.Packet
	datapath string
}

func wiredConnections() (all []connection) {
	for _, s := range wiredServices {
		for _, vip := range slices.Sorted(maps.Keys(s.VIPs)) {
			all = append(all, connection{ovntest.Packet{To: vip, Protocol: s.Protocol}, "node1"})
			if strings.Contains(s.Name, "edge") {
				all = append(all, connection{ovntest.Packet{To: vip, Protocol: s.Protocol, FromOutside: true}, "GR_node1"})
			}
		}
	}
	return all
}

// hasError reports whether r calls a connection broken, by one of the kinds if any are given.
func hasError(r *diff.Report, c connection, kinds ...diff.Kind) bool {
	return slices.ContainsFunc(r.Findings, func(f diff.Finding) bool {
		return f.Severity == diff.Error && (f.VIP == c.To || f.VIP == "") && f.Datapath == c.datapath && (kinds == nil || slices.Contains(kinds, f.Kind))
	})
}

// requireAgreement requires an error for just the connections that really
// fail. A router that has no way in from outside gets only a warning.
func (l wiredLab) requireAgreement(report *diff.Report) {
	l.t.Helper()
	for _, c := range wiredConnections() {
		warned := slices.Contains(warningsOf(report), fmt.Sprint(diff.VIPUnreachable, " ", c.To, " ", c.datapath))
		require.Equal(l.t, !l.RoundTrip(c.Packet).Answered, warned || hasError(report, c), "%+v\n%s", c, report)
	}
}

// loseFlows deletes the flows of the logical flows whose line in lflow-list fits a pattern.
func (l lab) loseFlows(datapath, pattern string) {
	l.t.Helper()
	found := regexp.MustCompile(`uuid=(\w+).*`+pattern).FindAllStringSubmatch(l.Run("ovn-sbctl", "--uuid", "lflow-list", datapath), -1)
	require.NotEmpty(l.t, found, pattern)
	for _, parts := range found {
		l.OFCtl("del-flows", "br-int", fmt.Sprintf("%scookie=%s/-1", l.metadata(datapath), parts[1]))
	}
}

func (l lab) ofport(name string) string {
	l.t.Helper()
	return strings.TrimSpace(l.Run("ovs-vsctl", "get", "Interface", name, "ofport"))
}

// awaitPort waits until a port of the node's bridges exists, or does not.
func awaitPort(t *testing.T, node *ovntest.Node, name string, exists bool) {
	t.Helper()
	eventually(t, func(context.Context) error {
		if ports := node.Run("ovs-vsctl", "list-ports", "br-int"); strings.Contains(ports, name) != exists {
			return fmt.Errorf("waiting for %s, among %s", name, ports)
		}
		return nil
	})
	node.Sync()
}

func (l wiredLab) mapPhysnet(bridge string) {
	l.t.Helper()
	mapping := map[bool]string{true: "physnet:" + bridge, false: "other:br-ex"}[bridge != ""]
	l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-bridge-mappings="+mapping)
	awaitPort(l.t, l.Node, "patch-br-int-to-uplink", bridge == "br-ex")
}

func nbStep(commands ...string) func(wiredLab) { return func(l wiredLab) { l.nb(commands...) } }

func losing(datapath, pattern string) func(wiredLab) {
	return func(l wiredLab) { l.loseFlows(datapath, pattern) }
}

const pod3Addresses = "0a:58:0a:f4:01:06 10.244.1.6 fd00:1::6"

// deliveryFaults each have the remedy that their finding advises, in words and as a step.
var deliveryFaults = []struct {
	name          string
	damage        func(wiredLab)
	kind          diff.Kind
	layer         diff.Layer
	cause, advice string
	// remedy restarts ovn-controller if it is nil.
	remedy func(wiredLab)
}{
	{
		"unplugged", func(l wiredLab) { l.Unplug(l.Pod(3)) },
		diff.BackendUnreachable, "", "the port pod3 is not plugged in", "Plug the port in", func(l wiredLab) { l.Plug(l.Pod(3)) },
	},
	{
		"port disabled", nbStep("lsp-set-enabled pod3 disabled"),
		diff.BackendUnreachable, diff.Northbound, "the port pod3 is disabled", "lsp-set-enabled", nbStep("lsp-set-enabled pod3 enabled"),
	},
	{
		"port not claimed", func(l wiredLab) {
			l.nb("lsp-set-options pod3 iface-id-ver=2")
			l.nb("wait-until Logical_Switch_Port pod3 up=false")
		},
		diff.BackendUnreachable, "", "the port pod3 is plugged in, but ovn-controller has not claimed it", "iface-id-ver", func(l wiredLab) {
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
		diff.BackendUnreachable, diff.Northbound, "the port security of pod3 does not admit the address", "lsp-set-port-security",
		func(l wiredLab) { l.NBCtl("lsp-set-port-security", "pod3", pod3Addresses) },
	},
	{
		"output lost", func(l wiredLab) { l.OFCtl("del-flows", "br-int", "out_port="+l.ofport("pod3")) },
		diff.BackendUnreachable, diff.OpenFlow, "the bridge has lost a flow that outputs to the port pod3", "Restart ovn-controller", nil,
	},
	{
		"tunnel's input lost", func(l wiredLab) { l.OFCtl("del-flows", "br-int", "table=0,in_port="+l.ofport("ovn-remote-0")) },
		diff.ReplyLost, diff.OpenFlow, "no flow takes what comes in by the tunnel from remote", "Restart ovn-controller", nil,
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
		diff.BackendUnreachable, diff.Northbound, "the router port rtos-remote is disabled", "lrp-set-enabled", nbStep("lrp-set-enabled rtos-remote enabled"),
	},
	{
		"backend is a VIP", func(l wiredLab) {
			l.nb("lb-add inner 172.30.9.9:80 10.244.1.6:8080", "ls-lb-add node1 inner")
			l.SetBackends(wiredServices[0], "172.30.0.1:80", "172.30.9.9:80")
		},
		diff.BackendUnreachable, diff.Northbound, "the backend is itself a VIP, and nothing further on the way balances it", "own backends",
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
		diff.BackendUnreachable, "", "this node has no bridge mapping for physnet, the network of uplink", "Map the network", func(l wiredLab) { l.mapPhysnet("br-ex") },
	},
	{
		"mapped to no bridge", func(l wiredLab) { l.mapPhysnet("br-gone") },
		diff.VIPUnreachable, "", "the network physnet is mapped to the bridge br-gone, but uplink has no patch port to it", "one that exists", func(l wiredLab) { l.mapPhysnet("br-ex") },
	},
	{
		"no tunnel", func(l wiredLab) {
			l.remote.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-transport-zones=far")
			awaitPort(l.t, l.Node, "ovn-remote-0", false)
		},
		diff.BackendUnreachable, "", "there is no tunnel to chassis remote, which shares no transport zone with this one", "a transport zone in common", func(l wiredLab) {
			l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-transport-zones=far")
			awaitPort(l.t, l.Node, "ovn-remote-0", true)
			awaitPort(l.t, l.remote, "ovn-node1-0", true)
		},
	},
}

func TestDeliveryFaultsAndTheirRemedies(t *testing.T) {
	for _, fault := range deliveryFaults {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			l := startWired(t)
			fault.damage(l)
			l.Sync()
			report := l.check()
			i := slices.IndexFunc(report.Findings, func(f diff.Finding) bool { return f.Severity == diff.Error && f.Kind == fault.kind })
			require.GreaterOrEqual(t, i, 0, "%s", report)
			f := report.Findings[i]
			assert.Equal(t, fault.cause, f.Cause)
			assert.Equal(t, fault.layer, f.Layer)
			assert.Contains(t, f.Remedy, fault.advice)
			l.requireAgreement(report)

			if fault.remedy == nil {
				l.heal()
			} else {
				fault.remedy(l)
			}
			l.Sync()
			l.requireAgreement(l.requireOK())
		})
	}
}
