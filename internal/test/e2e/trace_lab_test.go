package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// The ends of the connections in a twoNodes.
const (
	nearPod, farPod = "shop_front", "shop_store-0"
	outsider        = "192.0.2.100"
	// storeVIP leads to two pods of the far node, and mixedVIP to one of each. So does edgeVIP, from outside.
	storeVIP, mixedVIP, edgeVIP = "172.30.0.1:5432", "172.30.0.2:80", "192.0.2.2:30080"
)

var tracedHosts = map[string]string{
	nearPod: "10.1.1.10", "shop_cache": "10.1.1.11", farPod: "10.1.2.10", "shop_store-1": "10.1.2.11", outsider: outsider,
}

// twoNodes has a subnet on each node, a real tunnel between them, and a gateway on the near one.
type twoNodes struct {
	t              *testing.T
	near, far      lab
	interconnected bool
}

func startTwoNodes(t *testing.T, interconnected bool) twoNodes {
	t.Helper()
	near := start(t, ovntest.Config{Empty: true, Interconnect: interconnected})
	n := twoNodes{t, near, lab{near.StartRemote(), t}, interconnected}
	for i, l := range []lab{n.near, n.far} {
		subnet, lan := i+1, "lan-"+l.Name
		l.nb("--may-exist lr-add core", "ls-add "+lan)
		l.link("core", lan, fmt.Sprintf("10.1.%d.1/24", subnet))
		if interconnected {
			n.joinTransit(l, subnet)
		}
		l.AddServices(
			ovntest.Service{Name: "shop/store", Switch: lan, VIPs: map[string]string{storeVIP: "10.1.2.10:5432,10.1.2.11:5432"}},
			ovntest.Service{Name: "shop/mixed", Switch: lan, VIPs: map[string]string{mixedVIP: "10.1.1.11:8080,10.1.2.10:8080"}})
	}
	outside := n.addGateway()
	n.near.SetMachines(n.addPod(n.near, nearPod), n.addPod(n.near, "shop_cache"), outside)
	n.far.SetMachines(n.addPod(n.far, farPod), n.addPod(n.far, "shop_store-1"))
	n.sync()
	return n
}

// macOf gives each IPv4 address, with or without a prefix length, a MAC of its own.
func macOf(address string) string {
	text, _, _ := strings.Cut(address, "/")
	b := netip.MustParseAddr(text).As4()
	return fmt.Sprintf("0a:58:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3])
}

// link joins a router to a switch by the ports ROUTER-SWITCH and SWITCH-ROUTER.
func (l lab) link(router, toSwitch, address string) {
	l.t.Helper()
	down, up := router+"-"+toSwitch, toSwitch+"-"+router
	l.nb(fmt.Sprintf("lrp-add %s %s %s %s", router, down, macOf(address), address), "lsp-add "+toSwitch+" "+up,
		"set Logical_Switch_Port "+up+" type=router addresses=router options:router-port="+down)
}

const transitKey = "other_config:requested-tnl-key=16711683"

// joinTransit gives a zone its half of the transit switch, and its routes to the other zone.
func (n twoNodes) joinTransit(l lab, subnet int) {
	n.t.Helper()
	other := 3 - subnet
	otherName := []string{n.near.Name, n.far.Name}[other-1]
	own, hop := fmt.Sprint("100.88.0.", subnet), fmt.Sprint("100.88.0.", other)
	l.nb("ls-add transit", "set Logical_Switch transit other_config:interconn-ts=transit "+transitKey,
		fmt.Sprintf("lrp-add core core-%s %s %s/24", l.Name, macOf(own), own), "lsp-add transit transit-"+l.Name,
		fmt.Sprintf("set Logical_Switch_Port transit-%s type=router addresses=router "+
			"options:router-port=core-%[1]s options:requested-tnl-key=%d", l.Name, subnet),
		"lsp-add transit transit-"+otherName,
		fmt.Sprintf("set Logical_Switch_Port transit-%s type=remote "+
			"options:requested-chassis=%[1]s options:requested-tnl-key=%d", otherName, other),
		fmt.Sprintf("lr-route-add core 10.1.%d.0/24 %s", other, hop))
	l.NBCtl("--wait=sb", "lsp-set-addresses", "transit-"+otherName, macOf(hop)+" "+hop+"/24")
	l.Run("ovn-sbctl", "--may-exist", "lsp-bind", "transit-"+otherName, otherName) // newer releases do that themselves
}

func (n twoNodes) addGateway() ovntest.Machine {
	n.t.Helper()
	l := n.near
	l.nb("lr-add edge", "set Logical_Router edge options:chassis=node1 options:lb_force_snat_ip=router_ip",
		"ls-add join", "ls-add outer", "lsp-add outer uplink",
		"set Logical_Switch_Port uplink type=localnet addresses=unknown options:network_name=physnet")
	l.link("core", "join", "100.64.0.1/24")
	l.link("edge", "join", "100.64.0.2/24")
	l.link("edge", "outer", "192.0.2.2/24")
	l.nb("lr-route-add edge 10.1.0.0/16 100.64.0.1", "--policy=src-ip lr-route-add core 10.1.1.0/24 100.64.0.2")
	if n.interconnected {
		n.far.nb("lr-route-add core 100.64.0.2/32 100.88.0.1")
	}
	l.AddServices(ovntest.Service{
		Name: "shop/edge", Router: "edge", VIPs: map[string]string{edgeVIP: "10.1.1.11:8080,10.1.2.10:8080"},
		SelectionFields: []string{"ip_src", "tp_src"}, // which spares the dummy datapath one of its few passes
	})
	l.Run("ovs-vsctl", "add-br", "br-ex", "--", "add-port", "br-ex", "wan",
		"--", "set", "Open_vSwitch", ".", "external_ids:ovn-bridge-mappings=physnet:br-ex")
	awaitPort(n.t, l.Node, "patch-br-int-to-uplink", true)
	return ovntest.Machine{Interface: "wan", MAC: macOf(outsider), Address: netip.MustParsePrefix(outsider + "/24")}
}

func (n twoNodes) addPod(l lab, name string) ovntest.Machine {
	n.t.Helper()
	return l.addMachine("lan-"+l.Name, name, macOf(tracedHosts[name]), tracedHosts[name]+"/24")
}

func (n twoNodes) sync() {
	n.t.Helper()
	n.near.Sync()
	n.far.Sync()
}

// awaitTunnel waits until a node's tunnels have some text in their description.
func (l lab) awaitTunnel(text string) {
	l.t.Helper()
	eventually(l.t, func(context.Context) error {
		if tunnels := l.Run("ovs-vsctl", "find", "Interface", "ofport>0"); !regexp.MustCompile(text).MatchString(tunnels) {
			return fmt.Errorf("no tunnel has %s", text)
		}
		return nil
	})
	l.Sync()
}

func (l lab) tunnelPort() string {
	l.t.Helper()
	return strings.TrimSpace(l.Run("ovs-vsctl", "--bare", "--columns=ofport", "find", "Interface", "type=geneve"))
}

func (n twoNodes) peers() map[string]ovnverify.ExecFunc {
	return map[string]ovnverify.ExecFunc{n.near.Name: n.near.exec(nil), n.far.Name: n.far.exec(nil)}
}

// config reads the near node directly, and the far one through its tools.
func (n twoNodes) config() ovnverify.Config {
	config := n.near.config()
	config.Peers = map[string]ovnverify.ExecFunc{n.far.Name: n.far.exec(nil)}
	return config
}

func trace(t *testing.T, config ovnverify.Config, client, target string) *diff.Trace {
	t.Helper()
	result, err := ovnverify.Trace(t.Context(), config, client, target)
	require.NoError(t, err)
	return result
}

// ends says where each way that fails stops, and then which node and layer are at fault.
func ends(result *diff.Trace) (lines []string) {
	for _, w := range result.Ways {
		if w.Outcome != diff.WayDelivered {
			lines = append(lines, fmt.Sprintf("%s %s: %s on %s", w.Outcome, w.Backend, w.Leg, w.Node))
		}
	}
	for _, f := range result.Findings {
		if line := fmt.Sprintf("%s of %s", f.Layer, f.Node); f.Severity == diff.Error && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// requireTrace holds a live trace against real packets to each backend, against what is
// wanted of [ends], and against the trace of its own capture.
func (n twoNodes) requireTrace(client, target string, want ...string) *diff.Trace {
	n.t.Helper()
	n.sync()
	const tries = 12 // for two backends
	packets := make([]ovntest.Packet, tries)
	for i := range packets {
		packets[i] = ovntest.Packet{From: netip.MustParseAddr(tracedHosts[client]), To: target, SourcePort: 40000 + i}
	}
	handshakes := n.near.ConnectAll(packets...)

	saved := filepath.Join(n.t.TempDir(), "way.tar.gz")
	live, err := ovnverify.CaptureTraceFile(n.t.Context(), n.config(), client, target, saved, false)
	require.NoError(n.t, err)
	for _, h := range handshakes {
		way := live.Ways[0]
		for _, w := range live.Ways {
			if w.Backend == h.Chosen.String() {
				way = w
			}
		}
		require.Equal(n.t, h.Answered, way.Outcome == diff.WayDelivered, "%+v\n%s", h, live)
		require.Equal(n.t, h.Backend.IsValid(), way.Leg != diff.RequestLeg, "%+v\n%s", h, live)
	}
	require.Equal(n.t, want, ends(live), "%s", live)

	replayed := trace(n.t, ovnverify.Config{From: []string{saved}}, client, target)
	assert.Equal(n.t, live.Ways, replayed.Ways)
	assert.Equal(n.t, want, ends(replayed))
	return live
}

// clusterErrors lists the nodes and layers of the errors that a check of both nodes finds.
func (n twoNodes) clusterErrors(config ovnverify.Config) (lines []string) {
	n.t.Helper()
	config.Settle = ovnverify.OneSample
	report, err := ovnverify.CheckCluster(n.t.Context(), ovnverify.ClusterConfig{Config: config, Nodes: n.peers()})
	require.NoError(n.t, err)
	for _, f := range report.Findings {
		assert.NotEqual(n.t, diff.Unverified, f.Kind, f.Message)
		if f.Severity == diff.Error {
			lines = append(lines, fmt.Sprintf("%s of %s", f.Layer, strings.Join(f.Nodes, " and ")))
		}
	}
	return slices.Compact(lines)
}
