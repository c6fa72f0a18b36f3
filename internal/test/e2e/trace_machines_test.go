package e2e

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// These tests are wrong traces that random networks found, each on a small network.

// twoLANs is a router with the switches lan1 and lan2, and a machine on each:
// vm1 at 10.0.1.10, and vm2 at 10.0.2.10.
func twoLANs(t *testing.T) (l lab, machines []ovntest.Machine) {
	t.Helper()
	l = start(t, ovntest.Config{Empty: true})
	l.nb("lr-add router")
	for _, n := range []string{"1", "2"} {
		l.nb(strings.ReplaceAll("ls-add lan# -- lrp-add router down# 0a:00:00:00:0#:01 10.0.#.1/24 -- lsp-add lan# up# -- "+
			"set Logical_Switch_Port up# type=router addresses=router options:router-port=down#", "#", n))
		machines = append(machines, l.addMachine("lan"+n, "vm"+n, "0a:00:00:00:0"+n+":10", "10.0."+n+".10/24"))
	}
	return l, machines
}

// traceAgrees requires that a machine's real connection works just if its one way is delivered.
func (l lab) traceAgrees(client string, from ovntest.Machine, target string) diff.Way {
	l.t.Helper()
	l.Sync()
	works := l.Connect(ovntest.Packet{From: from.Address.Addr(), To: target}).Answered
	trace, err := ovnverify.Trace(l.t.Context(), l.config(), client, target)
	require.NoError(l.t, err)
	require.Len(l.t, trace.Ways, 1)
	require.Equal(l.t, works, trace.Ways[0].Outcome == "delivered", "%s", trace)
	return trace.Ways[0]
}

func TestTraceFromAVirtualPort(t *testing.T) {
	t.Parallel()
	l, machines := twoLANs(t)
	floating := machines[0]
	floating.Address = netip.MustParsePrefix("10.0.1.50/24")
	l.NBCtl("lsp-add", "lan1", "floating", "--", "lsp-set-addresses", "floating", "0a:00:00:00:01:50 10.0.1.50")
	l.nb("set Logical_Switch_Port floating type=virtual options:virtual-ip=10.0.1.50 options:virtual-parents=vm1",
		"lb-add far 172.30.0.1:80 10.0.2.10:8080 tcp", "ls-lb-add lan1 far",
		"lb-add own 172.30.0.2:80 10.0.1.10:8080 tcp", "ls-lb-add lan1 own")
	l.SetMachines(append(machines, floating)...)

	assert.EqualValues(t, "delivered", l.traceAgrees("floating", floating, "172.30.0.1:80").Outcome)
	toItself := l.traceAgrees("floating", floating, "172.30.0.2:80")
	assert.Contains(t, toItself.Reason, "another address of the client's own port")
	assert.Contains(t, l.requireWarning("172.30.0.2:80", diff.ReplyLost).Message, "another address of the client's own port")
	l.NBCtl("lsp-set-port-security", "vm1", machines[0].MAC+" 10.0.1.10")
	assert.Contains(t, l.traceAgrees("floating", floating, "172.30.0.1:80").Reason, "the port security of vm1")
	assert.Contains(t, l.requireWarning("", diff.ClientCutOff).Message, "floating reaches no Service: the port security of vm1")
	l.Run("ovn-sbctl", "clear", "Port_Binding", "floating", "chassis", "virtual_parent")
	way := l.traceAgrees("vm2", machines[1], "10.0.1.50:80")
	assert.EqualValues(t, "broken", way.Outcome, "no parent can claim it")
	assert.Contains(t, way.Reason, "the port security of vm1")
}

func TestTraceOfAHairpinThroughARouter(t *testing.T) {
	t.Parallel()
	l, machines := twoLANs(t)
	l.nb("set Logical_Router router options:chassis=node1",
		"lb-add own 172.30.0.2:80 10.0.1.10:8080 tcp", "lr-lb-add router own")
	l.SetMachines(machines...)
	assert.Contains(t, l.traceAgrees("vm1", machines[0], "172.30.0.2:80").Reason, "a router translates no hairpin")
	l.nb("ls-lb-add lan1 own") // the remedy
	assert.EqualValues(t, "delivered", l.traceAgrees("vm1", machines[0], "172.30.0.2:80").Outcome)
}

func TestAReplyThatAStatelessACLMakesInvalidIsNotDenied(t *testing.T) {
	t.Parallel()
	l, machines := twoLANs(t)
	l.nb("acl-add lan2 to-lport 1 tcp allow-stateless", "acl-add lan2 to-lport 2 udp allow-related")
	l.SetMachines(machines...)
	way := l.traceAgrees("vm1", machines[0], "10.0.2.10:8080")
	assert.EqualValues(t, "broken", way.Outcome)
	assert.Contains(t, way.Reason, "allow-stateless")
}

func TestTraceHasTheBackendAskForItsGateway(t *testing.T) {
	t.Parallel()
	l, machines := twoLANs(t)
	l.SetMachines(machines...)
	l.Sync()
	l.remove(l.flows("arp_tpa=10.0.2.1,", "arp_op=1")...)
	way := l.traceAgrees("vm1", machines[0], "10.0.2.10:8080")
	assert.EqualValues(t, "broken", way.Outcome)
	assert.EqualValues(t, "reply", way.Leg)
}

func TestTraceFollowsANeighbourAdvertisement(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Empty: true})
	l.nb("ls-add lan")
	client := l.addMachine("lan", "client", "0a:00:00:00:00:10", "fd00::10/64")
	server := l.addMachine("lan", "server", "0a:00:00:00:00:20", "fd00::20/64")
	l.SetMachines(client, server)
	assert.EqualValues(t, "delivered", l.traceAgrees("client", client, "[fd00::20]:80").Outcome)

	for _, f := range l.flows("icmp_type=136", "priority=110") {
		l.put(f, "drop")
	}
	l.SetMachines(client, server) // which forget their neighbours
	assert.EqualValues(t, "broken", l.traceAgrees("client", client, "[fd00::20]:80").Outcome)
}

func TestAHairpinIsNeededOnlyOnTheBackendsSwitch(t *testing.T) {
	t.Parallel()
	l, machines := twoLANs(t)
	l.nb("lb-add own 172.30.0.2:80 10.0.1.10:8080 tcp", "ls-lb-add lan1 own", "ls-lb-add lan2 own")
	l.SetMachines(machines...)
	l.Sync()
	l.remove(l.flows(l.metadata("lan2"), "resubmit(,68)")...)
	assert.EqualValues(t, "delivered", l.traceAgrees("vm1", machines[0], "172.30.0.2:80").Outcome)
	assert.EqualValues(t, "delivered", l.traceAgrees("vm2", machines[1], "172.30.0.2:80").Outcome)
	l.requireOK()
	l.remove(l.flows(l.metadata("lan1"), "resubmit(,68)")...)
	assert.EqualValues(t, "broken", l.traceAgrees("vm1", machines[0], "172.30.0.2:80").Outcome)
	assert.Contains(t, errorsOf(l.check()), "hairpin-missing 172.30.0.2:80 lan1")
}

func TestAHairpinIsNeededOnlyOnTheBackendsNode(t *testing.T) {
	t.Parallel()
	n := startTwoNodes(t, false)
	const vip = "172.30.0.9:80"
	server := n.far.addMachine("lan-node1", "visitor", macOf("10.1.1.20"), "10.1.1.20/24")
	n.far.SetMachines(server)
	n.near.nb("ls-lb-del lan-node1", "lb-add own "+vip+" 10.1.1.20:8080 tcp", "ls-lb-add lan-node1 own")
	n.sync()
	n.near.remove(n.near.flows(n.near.metadata("lan-node1"), "resubmit(,68)")...)
	for _, from := range []string{tracedHosts[nearPod], "10.1.1.20"} {
		require.True(t, n.near.Connect(ovntest.Packet{From: netip.MustParseAddr(from), To: vip}).Answered)
	}
	n.near.requireOK()
}

func TestAHairpinIsNotNeededForAnotherZonesBackend(t *testing.T) {
	t.Parallel()
	n := startTwoNodes(t, true)
	n.near.remove(n.near.flows("ct_mark=0x2/0x2", "_src="+tracedHosts[farPod]+",")...)
	n.requireTrace(farPod, storeVIP)
	n.near.requireOK()
}
