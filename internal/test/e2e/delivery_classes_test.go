package e2e

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A classLab has a gateway router with two subnets and a way outside. The
// pods shop/client and shop/server are on "lan", and shop/guest is on "annex".
type classLab struct {
	lab
	machines []ovntest.Machine
}

const (
	lanClient, annexClient = "10.0.0.10", "10.0.1.10"
	wanClient              = "192.0.2.100"
	lanServer              = "10.0.0.20:8080"
)

func startClassLab(t *testing.T) *classLab {
	t.Helper()
	l := &classLab{lab: start(t, ovntest.Config{Empty: true})}
	l.nb("lr-add router", "set Logical_Router router options:chassis=node1")
	for i, network := range [][2]string{{"lan", "10.0.0.1/24"}, {"annex", "10.0.1.1/24"}, {"wan", "192.0.2.1/24"}} {
		name := network[0]
		l.nb("ls-add "+name, fmt.Sprintf("lrp-add router to-%s 0a:00:00:00:0%d:01 %s", name, i, network[1]),
			"lsp-add "+name+" up-"+name,
			"set Logical_Switch_Port up-"+name+" type=router addresses=router options:router-port=to-"+name)
	}
	l.nb("lsp-add wan net", "set Logical_Switch_Port net type=localnet addresses=unknown options:network_name=wan")
	l.Run("ovs-vsctl", "add-br", "br-wan", "--", "add-port", "br-wan", "wire",
		"--", "set", "Open_vSwitch", ".", "external_ids:ovn-bridge-mappings=wan:br-wan")
	l.machines = []ovntest.Machine{
		l.addMachine("lan", "shop_client", "0a:00:00:00:00:10", lanClient+"/24"),
		l.addMachine("lan", "shop_server", "0a:00:00:00:00:20", "10.0.0.20/24"),
		l.addMachine("annex", "shop_guest", "0a:00:00:00:01:10", annexClient+"/24"),
		{Interface: "wire", MAC: "0a:00:00:00:02:64", Address: netip.MustParsePrefix(wanClient + "/24")},
		{Interface: "wire", MAC: "0a:00:00:00:02:32", Address: netip.MustParsePrefix("192.0.2.50/24")},
	}
	awaitPort(t, l.Node, "patch-br-int-to-net", true)
	return l
}

// connects reports whether a client that knows no neighbour yet completes a handshake.
func (l *classLab) connects(from, to string) bool {
	l.t.Helper()
	l.SetMachines(l.machines...)
	l.Sync()
	return l.Connect(ovntest.Packet{From: netip.MustParseAddr(from), To: to}).Answered
}

// requireTold holds check's warning and trace's answer against a connection that really fails.
func (l *classLab) requireTold(from, to string, kind diff.Kind, cause, remedy string) {
	l.t.Helper()
	require.False(l.t, l.connects(from, to))
	f := l.requireWarning(to, kind)
	assert.Contains(l.t, f.Message, cause)
	assert.Contains(l.t, f.Remedy, remedy)
	trace, err := ovnverify.Trace(l.t.Context(), l.config(), from, to)
	require.NoError(l.t, err)
	assert.NotEqual(l.t, diff.WayDelivered, trace.Outcome)
	assert.Contains(l.t, trace.Ways[0].Reason, cause)
}

// requireCured applies a change, after which the connection works and nothing is said.
func (l *classLab) requireCured(from, to string, commands ...string) {
	l.t.Helper()
	l.nb(commands...)
	require.True(l.t, l.connects(from, to))
	assert.Empty(l.t, warningsOf(l.requireOK()))
	require.NoError(l.t, ovnverify.ExpectReaches(l.t.Context(), l.config(), from, to))
}

func TestClassesOfClientThatAVIPFails(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)

	const elsewhere = "10.96.0.1:80"
	l.nb("lb-add web "+elsewhere+" "+lanServer+" tcp", "ls-lb-add lan web")
	require.True(t, l.connects(lanClient, elsewhere))
	l.requireTold(annexClient, elsewhere, diff.VIPUnreachable, "no switch or router on the way from switch annex", "ls-lb-add")
	l.requireCured(annexClient, elsewhere, "ls-lb-add annex web")

	const onlyOnRouter = "10.96.0.2:80"
	l.nb("lb-add edge "+onlyOnRouter+" "+lanServer+" tcp", "lr-lb-add router edge")
	require.True(t, l.connects(annexClient, onlyOnRouter))
	l.requireTold(lanClient, onlyOnRouter, diff.ReplyLost, "only router router balances the VIP for the clients on switch lan", "ls-lb-add")
	l.requireCured(lanClient, onlyOnRouter, "ls-lb-add lan edge")

	const onTheSubnet = "10.0.0.80:80"
	l.nb("lb-add near "+onTheSubnet+" "+lanServer+" tcp", "ls-lb-add lan near", "ls-lb-add annex near")
	l.requireTold(lanClient, onTheSubnet, diff.VIPUnreachable, "its clients ask for it by ARP", "lr-lb-add")
	l.requireCured(lanClient, onTheSubnet, "lr-lb-add router near")

	const toANeighbour = "192.0.2.80:80"
	l.nb("lb-del edge", "lb-add relay "+toANeighbour+" 192.0.2.50:8080 tcp", "lr-lb-add router relay")
	l.requireTold(wanClient, toANeighbour, diff.ReplyLost, "the backend answers its neighbour outside directly", "lb_force_snat_ip")
	l.requireCured(wanClient, toANeighbour, "set Logical_Router router options:lb_force_snat_ip=router_ip")
}

func TestHostsOutsideAreClientsOfTheirSwitchsVIP(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip = "192.0.2.80:80"
	l.nb("lb-add web "+vip+" "+lanServer+" tcp", "ls-lb-add wan web")
	l.requireTold(wanClient, vip, diff.VIPUnreachable, "its clients ask for it by ARP", "lr-lb-add")
	l.requireCured(wanClient, vip, "lr-lb-add router web", "ls-lb-add lan web")
}

func TestForcedSNATToAnotherSubnetsAddress(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip = "192.0.2.80:80"
	l.nb(`add Logical_Router_Port to-wan networks "100.70.0.2/29"`, "set Logical_Router router options:lb_force_snat_ip=100.70.0.2",
		"lb-add relay "+vip+" 192.0.2.50:8080 tcp", "lr-lb-add router relay")
	l.requireTold(wanClient, vip, diff.ReplyLost, "gives the packet the source 100.70.0.2", "lb_force_snat_ip")
	l.requireCured(wanClient, vip, "set Logical_Router router options:lb_force_snat_ip=192.0.2.1")
}

func TestTwoPortsWithOneMAC(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip = "10.96.0.1:80"
	l.nb("lb-add web "+vip+" "+lanServer+",10.0.0.10:8080 tcp", "ls-lb-add annex web")
	// Whichever of the two gets the packets, those for the other backend are lost.
	l.machines[0].MAC = l.machines[1].MAC
	l.NBCtl("lsp-set-addresses", "shop_client", l.machines[1].MAC+" "+lanClient)
	require.False(t, l.connects(annexClient, lanServer) && l.connects(annexClient, lanClient+":8080"))
	report := l.check()
	i := slices.IndexFunc(report.Findings, func(f diff.Finding) bool { return f.VIP == vip && f.Severity == diff.Error })
	require.GreaterOrEqual(t, i, 0, "%s", report)
	assert.Regexp(t, `the ports shop_\w+ and shop_\w+ of switch lan have the same MAC`, report.Findings[i].Cause)
	assert.Equal(t, diff.Northbound, report.Findings[i].Layer)

	l.machines[0].MAC = "0a:00:00:00:00:10"
	l.NBCtl("lsp-set-addresses", "shop_client", l.machines[0].MAC+" "+lanClient)
	l.requireCured(annexClient, vip, "ls-lb-add lan web")
}

func TestCheckFollowsTheNamedPod(t *testing.T) {
	t.Parallel()
	l := startClassLab(t)
	const vip = "10.96.0.1:80"
	l.nb("lb-add web "+vip+" "+lanServer+" tcp", "ls-lb-add lan web", "ls-lb-add annex web")
	l.NBCtl("--name=quiet", "acl-add", "lan", "from-lport", "1000", `inport == "shop_client" && ip`, "drop")
	l.addMachine("lan", "shop_other", "0a:00:00:00:00:11", "10.0.0.11/24")
	require.False(t, l.connects(lanClient, vip))
	saved := filepath.Join(t.TempDir(), "node.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), l.config(), saved, false)
	require.NoError(t, err)

	assert.Empty(t, warningsOf(check(t, ovnverify.Config{From: []string{saved}})), "other pods get through")
	assert.Empty(t, warningsOf(check(t, ovnverify.Config{From: []string{saved}, Pod: "shop/guest"})))
	report := check(t, ovnverify.Config{From: []string{saved}, Pod: "shop/client"})
	assert.Equal(t, []string{"denied " + vip + " lan"}, warningsOf(report))
	assert.Contains(t, report.Findings[0].Message, "quiet")
	report = check(t, ovnverify.Config{From: []string{saved}, Pod: "shop/client", VIP: vip})
	assert.Equal(t, []string{"denied " + vip + " lan"}, errorsOf(report))
}
