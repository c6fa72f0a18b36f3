package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// These tests are of backends that do not simply answer by a port of their own.

// waysOf returns what explain says of a VIP on a datapath.
func (l lab) waysOf(vip, datapath string) []diff.Way {
	l.t.Helper()
	in, err := ovnverify.Collect(l.t.Context(), l.config())
	require.NoError(l.t, err)
	x, err := diff.Explain(in, vip)
	require.NoError(l.t, err)
	for _, path := range x.Paths {
		if path.Datapath == datapath {
			require.NotEmpty(l.t, path.Ways)
			return path.Ways
		}
	}
	require.FailNow(l.t, "explain lacks the VIP", "%s on %s", vip, datapath)
	return nil
}

// requireDelivered requires no alarm, and a request that leaves by a port or a tunnel.
func (l lab) requireDelivered(vip, datapath, exit string) {
	l.t.Helper()
	report := l.requireOK()
	require.Empty(l.t, warningsOf(report), "%s", report)
	way := l.waysOf(vip, datapath)[0]
	require.Equal(l.t, diff.WayDelivered, way.Outcome, way.Reason)
	require.Equal(l.t, exit, way.Request[len(way.Request)-1].Name)
}

// requireCause returns the error about a VIP on a datapath, which must have this cause.
func (l lab) requireCause(vip, datapath, cause string) diff.Finding {
	l.t.Helper()
	report := l.check()
	for _, f := range report.Findings {
		if f.Severity == diff.Error && f.VIP == vip && f.Datapath == datapath {
			require.Equal(l.t, cause, f.Cause, "%s", report)
			return f
		}
	}
	require.FailNow(l.t, "no error", "%s on %s\n%s", vip, datapath, report)
	return diff.Finding{}
}

func (l lab) forgetMACBindings() {
	l.t.Helper()
	l.Run("ovn-sbctl", "--all", "destroy", "MAC_Binding")
	l.Sync()
}

func (l lab) loseOutput(iface string) {
	l.t.Helper()
	l.OFCtl("del-flows", "br-int", "out_port="+l.ofport(iface))
}

func TestABackendBehindAVirtualPort(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	floating, web := netip.MustParseAddr("10.244.1.50"), ovntest.Packet{To: "172.30.0.1:80"}
	l.NBCtl("lsp-add", "node1", "floating",
		"--", "lsp-set-addresses", "floating", "02:00:00:00:00:50 10.244.1.50 10.244.1.51")
	l.nb("lsp-set-type floating virtual", "lsp-set-options floating virtual-ip=10.244.1.50 virtual-parents=pod1,pod2")
	l.add(service("web", web.To, "10.244.1.50:8080"))

	require.False(t, l.works(web))
	unclaimed := wiredLab{lab: l}.requireWarning(web.To, diff.BackendUnreachable)
	assert.Equal(t, "no parent has claimed the virtual port floating", unclaimed.Cause)

	for _, holder := range []ovntest.Pod{l.Pod(1), l.Pod(2)} {
		eventually(t, func(context.Context) error { // new releases pass over a claim that follows another closely
			l.Announce(holder, floating)
			have := l.Run("ovn-sbctl", "get", "Port_Binding", "floating", "virtual_parent")
			if !strings.Contains(have, holder.Name) {
				return fmt.Errorf("the parent is %s", have)
			}
			return nil
		})
		l.forgetMACBindings()
		l.requireDelivered(web.To, "node1", holder.Name)
		require.True(t, l.works(web))
		l.Sync()
		l.requireDelivered(web.To, "node1", holder.Name)
	}
	captures := l.newAlbum("virtual")

	l.loseOutput("pod2")
	require.False(t, l.works(web))
	l.requireCause(web.To, "node1", "the bridge has lost a flow that outputs to the port pod2")
	captures.add("the parent's output is lost")
	l.heal()

	second := ovntest.Packet{To: "172.30.0.2:80"}
	l.Announce(l.Pod(2), floating.Next())
	l.add(service("second", second.To, "10.244.1.51:8080"))
	require.True(t, l.works(second), "an address of the port that is not its virtual-ip")
	l.forgetMACBindings()
	assert.Empty(t, warningsOf(l.requireOK()))
}

func TestABackendOnAPeerSwitch(t *testing.T) {
	t.Parallel()
	l, web := start(t, ovntest.Config{Pods: 3}), ovntest.Packet{To: "172.30.0.1:80"}
	if !strings.Contains(l.NBCtl("list", "Logical_Switch_Port", "pod0"), "\npeer ") {
		t.Skip("switches can be joined from OVN 25.03 on")
	}
	join := func(a, b string) {
		for from, to := range map[string]string{a: b, b: a} {
			l.nb(fmt.Sprintf("lsp-add %s %[1]s-%s", from, to),
				fmt.Sprintf("set Logical_Switch_Port %s-%s type=switch peer=%[2]s-%[1]s", from, to))
		}
	}
	l.nb("ls-add spine", "ls-add leaf", "lsp-del pod2")
	join("node1", "spine")
	join("spine", "leaf")
	l.NBCtl("lsp-add", "leaf", "pod2", "--", "lsp-set-addresses", "pod2", "0a:58:0a:f4:01:05 10.244.1.5 fd00:1::5")
	l.nb("wait-until Logical_Switch_Port pod2 up=true")
	web6 := ovntest.Packet{To: "[fd02::1]:80"}
	l.add(service("web", web.To, "10.244.1.5:8080"), service("web6", web6.To, "[fd00:1::5]:8080"))

	for _, dial := range []ovntest.Packet{web, web6} {
		l.requireDelivered(dial.To, "node1", "pod2")
		require.True(t, l.works(dial))
		l.Sync()
		l.requireDelivered(dial.To, "node1", "pod2")
	}
	l.forgetMACBindings()
	captures := l.newAlbum("peers")

	l.add(service("gone", "172.30.0.2:80", "10.244.1.99:8080"))
	require.False(t, l.works(ovntest.Packet{To: "172.30.0.2:80"}))
	l.requireCause("172.30.0.2:80", "node1", "no port of switch node1 has the address")

	l.loseOutput("pod2")
	captures.add("the output on the far switch is lost")
	l.requireCause(web.To, "node1", "the bridge has lost a flow that outputs to the port pod2")
	require.False(t, l.works(web))
}

func TestALeftoverInterface(t *testing.T) {
	t.Parallel()
	l, web := start(t, ovntest.Config{Pods: 2}), ovntest.Packet{To: "172.30.0.1:80"}
	l.add(service("web", web.To, "10.244.1.4:8080"))

	// Which of the two is met first depends on their UUIDs, in ovn-controller too.
	// Some releases then give the port up, which is a real fault.
	const wanted, mostRounds = 3, 40
	for worked, round := 0, 0; worked < wanted; round++ {
		require.Less(t, round, mostRounds, "ovn-controller never takes the current interface")
		l.Run("ovs-vsctl", "--if-exists", "del-port", "old", "--", "del-port", "pod1")
		l.nb("lsp-set-options pod1")
		l.Plug(l.Pod(1))
		l.Run("ovs-vsctl", "set", "Interface", "pod1", "external_ids:iface-id-ver=new",
			"--", "add-port", "br-int", "old",
			"--", "set", "Interface", "old", "external_ids:iface-id=pod1", "external_ids:iface-id-ver=old")
		l.nb("lsp-set-options pod1 iface-id-ver=new")
		l.heal()
		if l.works(web) {
			l.requireDelivered(web.To, "node1", "pod1")
			worked++
		} else {
			require.Equal(t, diff.Broken, l.check().Verdict)
		}
	}

	for _, f := range l.flows("actions=output:" + l.ofport("pod1")) {
		l.put(f, "output:"+l.ofport("old"))
	}
	require.False(t, l.works(web))
	l.requireCause(web.To, "node1",
		"switch node1 sends the packets for pod1 to OpenFlow port "+l.ofport("old")+", which is not its own")

	// The pod is starting on another node.
	l.Run("ovs-vsctl", "del-port", "pod1")
	l.nb("set Logical_Switch_Port pod1 options:requested-chassis=remote")
	l.heal()
	l.Run("ovn-sbctl", "wait-until", "Port_Binding", "pod1", "chassis=[]")
	unbound := wiredLab{lab: l}.requireWarning(web.To, diff.BackendUnreachable)
	assert.Equal(t, "the port pod1 is bound to no chassis", unbound.Cause)
}

func TestAMACWithOneDigitOctets(t *testing.T) {
	t.Parallel()
	l, web := start(t, ovntest.Config{}), ovntest.Packet{To: "172.30.0.1:80"}
	short := map[string]string{"pod0": "a:58:a:f4:1:3 10.244.1.3", "pod1": "A:58:A:F4:1:4 10.244.1.4"}
	for pod, addresses := range short {
		l.NBCtl("lsp-set-addresses", pod, addresses, "--", "lsp-set-port-security", pod, addresses)
	}
	l.add(service("web", web.To, "10.244.1.4:8080"))
	require.True(t, l.works(web))
	l.requireDelivered(web.To, "node1", "pod1")
}

// On a switch with a localnet, a gateway port on another node is reached over the physical network.
func TestAGatewayBeyondAClosedLocalnet(t *testing.T) {
	t.Parallel()
	l, web := start(t, ovntest.Config{}), ovntest.Packet{To: "172.30.0.1:80"}
	remote := l.StartRemote()
	l.add(service("web", web.To, "10.244.1.4:8080"))
	l.nb("lsp-add node1 provider", "set Logical_Switch_Port provider type=localnet options:network_name=phys",
		"lrp-del-gateway-chassis rtos-node1 node1", "lrp-set-gateway-chassis rtos-node1 remote 1")
	for _, node := range []*ovntest.Node{l.Node, remote} {
		node.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-bridge-mappings=phys:br-phys")
		awaitPort(t, node, "patch-br-int-to-provider", true)
	}
	chassis := strings.TrimSpace(l.Run("ovn-sbctl", "get", "Chassis", "remote", "_uuid"))
	l.Run("ovn-sbctl", "wait-until", "Port_Binding", "cr-rtos-node1", "chassis="+chassis)
	l.Sync()

	require.False(t, l.works(web))
	f := l.requireCause(web.To, "node1",
		`the localnet port provider lacks the address "unknown", so nothing is sent to hosts outside`)
	assert.Equal(t, diff.Northbound, f.Layer)

	l.runCures()
	require.True(t, l.works(web))
	assert.Empty(t, warningsOf(l.requireOK()))
}

func TestExplainNamesAnACLThatStopsTheClientsItTried(t *testing.T) {
	t.Parallel()
	l, web := start(t, ovntest.Config{Pods: 3}), ovntest.Packet{To: "172.30.0.1:80"}
	l.add(service("web", web.To, "10.244.1.5:8080"))
	l.addACL("to-lport", 1001, `outport == "pod2" && ip4.src == 10.244.1.3`, "drop")
	require.False(t, l.works(web))
	l.requireDelivered(web.To, "node1", "pod2")
	assert.Equal(t, "pod1", l.waysOf(web.To, "node1")[0].Request[0].Name, "the client that gets through")

	l.addACL("to-lport", 1002, `outport == "pod2" && ip4.src == 10.244.1.4`, "drop")
	require.False(t, l.works(ovntest.Packet{To: web.To, Pod: 1}))
	assert.Empty(t, warningsOf(l.requireOK()))
	way := l.waysOf(web.To, "node1")[0]
	assert.Equal(t, diff.WayDenied, way.Outcome)
	assert.Contains(t, way.Reason, `(to-lport, priority 1001: outport == "pod2" && ip4.src == 10.244.1.3) denies tcp`)
}
