package e2e

import (
	"context"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// inBothModes runs a test with central databases, and with a zone for each node.
func inBothModes(t *testing.T, test func(*testing.T, twoNodes)) {
	t.Helper()
	for name, interconnected := range map[string]bool{"central": false, "interconnect": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startTwoNodes(t, interconnected))
		})
	}
}

// bothStores is what [ends] says if the ways to both of storeVIP's backends end alike.
func bothStores(outcome, where string, atFault ...string) []string {
	return append([]string{outcome + " 10.1.2.10:5432: " + where, outcome + " 10.1.2.11:5432: " + where}, atFault...)
}

func TestTraceFindsALostFlowOnEitherNode(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, n twoNodes) {
		healthy := n.requireTrace(nearPod, mixedVIP)
		assert.Len(t, healthy.Ways, 2)
		assert.Equal(t, "node1", healthy.Ways[1].Request[0].Node)
		assert.Equal(t, "remote", healthy.Ways[1].Reply[0].Node)
		n.requireTrace(farPod, "10.1.1.11:22")

		n.near.loseOutput(nearPod)
		n.requireTrace(nearPod, "10.1.2.10:22", "broken 10.1.2.10:22: reply on node1", "openflow of node1")
		n.near.OFCtl("del-flows", "br-int", "table=0,in_port="+n.near.ofport(nearPod))
		cutOff := n.requireTrace(nearPod, storeVIP, "broken : request on node1", "openflow of node1")
		assert.Equal(t, diff.ClientCutOff, cutOff.Findings[0].Kind)
		n.near.heal()

		n.far.loseOutput("shop_store-1")
		n.requireTrace(nearPod, storeVIP, "broken 10.1.2.11:5432: request on remote", "openflow of remote")
		n.far.OFCtl("del-flows", "br-int", "table=0,in_port="+n.far.tunnelPort())
		n.requireTrace(nearPod, storeVIP, bothStores("broken", "request on remote", "openflow of remote")...)
		n.requireTrace(farPod, "10.1.1.11:22", "broken 10.1.1.11:22: reply on remote", "openflow of remote")
		n.far.heal()
		n.requireTrace(nearPod, storeVIP)
	})
}

func TestTraceFindsAWrongRow(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, n twoNodes) {
		n.requireTrace(outsider, edgeVIP)
		n.near.nb("remove Logical_Router edge options lb_force_snat_ip")
		n.sync()
		lost := trace(t, n.config(), outsider, edgeVIP) // its layer and node are not fixed: a route would do too
		n.requireTrace(outsider, edgeVIP, ends(lost)...)
		assert.Equal(t, "broken 10.1.2.10:8080: reply on remote", ends(lost)[0])

		n.far.NBCtl("lsp-set-port-security", farPod, macOf(tracedHosts[farPod])+" 10.1.2.99")
		n.requireTrace(nearPod, storeVIP, "broken 10.1.2.10:5432: request on remote", "northbound of remote")

		n.far.nb("set Logical_Switch_Port shop_store-1 options:requested-chassis=node1", "lsp-set-port-security "+farPod)
		n.far.Run("ovn-sbctl", "wait-until", "Port_Binding", "shop_store-1", "chassis=[]")
		n.sync()
		misplaced := ends(trace(t, n.config(), nearPod, storeVIP))
		n.requireTrace(nearPod, storeVIP, misplaced...)
		assert.Contains(t, misplaced[0], "broken 10.1.2.11:5432: request on ")
	})
}

func TestTraceTellsPolicyFromAFault(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, n twoNodes) {
		expect := func(check func(context.Context, ovnverify.Config, string, string) error, client, target string) error {
			return check(t.Context(), n.config(), client, target)
		}
		n.far.nb("pg-add stores shop_store-0 shop_store-1",
			"--name=closed acl-add stores to-lport 1000 outport==@stores&&ip4 drop",
			"acl-add stores to-lport 1001 outport==@stores&&ip4.src==10.1.1.11&&tcp.dst==5432 allow-related")
		denied := n.requireTrace(nearPod, storeVIP, bothStores("denied", "request on remote")...)
		assert.Equal(t, []diff.Policy{{Kind: "ACL", Name: "closed"}}, denied.Ways[0].Policies)
		require.NoError(t, expect(ovnverify.ExpectDenied, nearPod, "shop/store"))
		require.NoError(t, expect(ovnverify.ExpectReaches, "shop_cache", "shop/store"))
		require.ErrorContains(t, expect(ovnverify.ExpectReaches, nearPod, "shop/store"), "ACL closed")
		require.ErrorContains(t, expect(ovnverify.ExpectDenied, nearPod, "shop/mixed"), "for 1 of 2 backends")

		n.far.loseFlows("lan-remote", `ls_out_acl.*tcp.dst==5432`)
		n.requireTrace("shop_cache", storeVIP, bothStores("broken", "request on remote", "openflow of remote")...)
		require.Error(t, expect(ovnverify.ExpectDenied, "shop_cache", "shop/store"))

		// The databases still deny it.
		n.far.loseFlows("lan-remote", `ls_out_acl.*priority=2000 .*outport==@stores`)
		n.requireTrace(nearPod, storeVIP)
	})
}

func TestFaultsThatNoNodeShowsAlone(t *testing.T) {
	t.Parallel()
	n := startTwoNodes(t, true)
	require.Empty(t, n.clusterErrors(ovnverify.Config{}))

	n.far.nb("lr-route-del core 10.1.1.0/24")
	n.requireTrace(nearPod, storeVIP, bothStores("broken", "reply on remote", "northbound of remote")...)
	assert.Contains(t, n.clusterErrors(ovnverify.Config{}), "northbound of remote")
	assert.Contains(t, n.clusterErrors(ovnverify.Config{Service: "shop/store"}), "northbound of remote")
	assert.Empty(t, n.clusterErrors(ovnverify.Config{Service: "shop/edge"}), "its replies have a route of their own")
	n.far.nb("lr-route-add core 10.1.1.0/24 100.88.0.1")

	n.far.nb("set Logical_Switch transit other_config:requested-tnl-key=16711690")
	n.far.heal() // a running ovn-controller may keep the old key's flows
	n.requireTrace(farPod, "10.1.1.11:22", "broken 10.1.1.11:22: request on node1", "northbound of remote")
	assert.Equal(t, []string{"northbound of remote"}, n.clusterErrors(ovnverify.Config{}))
	n.far.nb("set Logical_Switch transit " + transitKey)
	n.far.heal()

	n.near.nb("set Logical_Switch_Port transit-remote options:requested-tnl-key=9")
	n.near.heal()
	n.requireTrace(nearPod, storeVIP, bothStores("broken", "request on remote", "northbound of node1")...)
	assert.Equal(t, []string{"northbound of node1"}, n.clusterErrors(ovnverify.Config{}))
	n.near.nb("set Logical_Switch_Port transit-remote options:requested-tnl-key=2")
	n.near.heal()

	encap := strings.TrimSpace(n.near.Run("ovn-sbctl", "--bare", "--columns=_uuid", "find", "Encap", "chassis_name=remote"))
	n.near.Run("ovn-sbctl", "set", "Encap", encap, "ip=198.18.0.99")
	n.near.awaitTunnel(`remote_ip="198.18.0.99"`)
	n.requireTrace(nearPod, storeVIP, bothStores("broken", "request on node1", "southbound of node1")...)
	assert.Equal(t, []string{"southbound of node1"}, n.clusterErrors(ovnverify.Config{}))
	n.near.Run("ovn-sbctl", "set", "Encap", encap, "ip=198.18.0.2")
	n.near.awaitTunnel(`remote_ip="198.18.0.2"`)

	n.requireTrace(nearPod, storeVIP)
	require.Empty(t, n.clusterErrors(ovnverify.Config{}))
}

func TestClusterFollowsClientsIntoTheOtherNode(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, n twoNodes) {
		n.far.OFCtl("del-flows", "br-int", "table=0,in_port="+n.far.tunnelPort())
		n.far.nb("ls-lb-del lan-remote") // or its own clients would show it
		n.requireTrace(nearPod, storeVIP, bothStores("broken", "request on remote", "openflow of remote")...)
		n.near.requireOK()
		n.far.requireOK()
		assert.Contains(t, n.clusterErrors(ovnverify.Config{}), "openflow of remote")
	})
}

func TestAFaultBetweenNodesMustLast(t *testing.T) {
	t.Parallel()
	n := startTwoNodes(t, true)
	// Other goroutines call it too.
	change := func(command string) {
		assert.NoError(t, n.far.Command(t.Context(), "ovn-nbctl", strings.Fields("--wait=hv "+command)...).Run())
	}
	const loseRoute, addRoute = "lr-route-del core 10.1.1.0/24", "--may-exist lr-route-add core 10.1.1.0/24 100.88.0.1"
	change(loseRoute)
	config, waits := n.config(), 0
	config.Settle, config.Settling = time.Minute, func(int, time.Duration) {
		waits++
		change(addRoute)
	}
	settled := trace(t, config, nearPod, storeVIP)
	assert.Equal(t, diff.WayDelivered, settled.Outcome, "%s", settled)
	assert.Equal(t, 1, waits)

	change(loseRoute)
	cluster := ovnverify.ClusterConfig{Config: ovnverify.Config{Settle: time.Minute}, Nodes: n.peers()}
	cluster.Service = "shop/store" // with which each node alone is content
	cluster.Progress = func(done, total int) {
		if done == total {
			change(addRoute)
		}
	}
	report, err := ovnverify.CheckCluster(t.Context(), cluster)
	require.NoError(t, err)
	assert.Equal(t, diff.OK, report.Verdict, "%v", report.Findings)
}

func TestTraceBlamesTheDatapathThatThePacketCrosses(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("web", sampleVIP, "10.244.1.4:8080")) // on the gateway router too
	require.True(t, l.Send(ovntest.Packet{To: sampleVIP}).Punted)
	f := trace(t, l.config(), "pod0", "demo/web").Findings[0]
	assert.Equal(t, "punted on node1", string(f.Kind)+" on "+f.Datapath)
}

func TestTraceGoesByTheTunnelsThatThereAre(t *testing.T) {
	t.Parallel()
	n := startTwoNodes(t, false)
	set := func(setting, tunnel string) {
		for _, l := range []lab{n.near, n.far} {
			l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:"+setting)
		}
		n.near.awaitTunnel(tunnel)
		n.far.awaitTunnel(tunnel)
	}
	set("ovn-encap-type=vxlan", `type +: vxlan`)
	n.requireTrace(nearPod, mixedVIP)
	if n.near.release() >= 2603 {
		set("ovn-enable-flow-based-tunnels=true", `remote_ip=flow`)
		n.requireTrace(nearPod, mixedVIP)
		set("ovn-enable-flow-based-tunnels=false", `remote_ip="198`)
	}

	// A tunnel is also the way in. Packets need no daemon, since the machines know their gateways by now.
	n.far.Pause(ovntest.Controller)
	n.far.Run("ovs-vsctl", "del-port", strings.TrimSpace(n.far.Run("ovs-vsctl", "--bare", "--columns=name",
		"find", "Interface", "type=vxlan")))
	lost := n.near.Connect(ovntest.Packet{From: netip.MustParseAddr(tracedHosts[nearPod]), To: "10.1.2.10:22"})
	require.False(t, lost.Backend.IsValid())
	assert.Equal(t, []string{"broken 10.1.2.10:22: request on remote", "node of remote"},
		ends(trace(t, n.config(), nearPod, "10.1.2.10:22")))
}

func TestTraceReadsOnlyTheNodesOnTheWay(t *testing.T) {
	n := startTwoNodes(t, true)
	n.far.loseOutput(farPod)

	alone := trace(t, n.near.config(), nearPod, storeVIP)
	assert.Equal(t, diff.WayUnknown, alone.Outcome)
	assert.Contains(t, alone.Ways[0].Reason, "remote")
	require.Error(t, ovnverify.ExpectReaches(t.Context(), n.near.config(), nearPod, storeVIP))
	require.Error(t, ovnverify.ExpectDenied(t.Context(), n.near.config(), nearPod, storeVIP))

	cluster, _ := fakePods{"node1": n.near.enter(), "remote": n.far.enter(), "other": {"false"}}.cluster(t)
	config := cluster.Config
	config.Kubernetes.Skip = true
	config.Kubernetes.Exec = func(ctx context.Context, argv []string, stdout io.Writer) error {
		assert.NotContains(t, argv, "pod-other")
		if slices.Contains(argv, "shop") {
			_, err := io.WriteString(stdout, fixture.List(fixture.Pod("shop/front", "front", "node1", "Running")))
			return err
		}
		return ovnverify.Command()(ctx, argv, stdout)
	}
	result := trace(t, config, "shop/front", "shop/store")
	assert.Equal(t, []string{"broken 10.1.2.10:5432: request on remote", "openflow of remote"}, ends(result))
	require.Len(t, result.Nodes, 2)
	assert.Equal(t, "ovn-kubernetes/pod-remote", result.Nodes[1].Via)
}

func TestZonesThatShareTwoTransitSwitches(t *testing.T) {
	t.Parallel()
	n := startTwoNodes(t, true)
	n.far.nb("ls-add transit2", "set Logical_Switch transit2 other_config:requested-tnl-key=16711699")
	n.far.link("core", "transit2", "100.89.0.2/24")
	for _, l := range []lab{n.near, n.far} {
		l.nb("--all destroy Load_Balancer") // those of ovn-kubernetes, whose zones all have the same switches
	}
	// A difference between the zones would be traced to this port, which no Service has.
	n.near.nb("lr-policy-add core 10 tcp.dst==49151 reroute 100.88.0.77")
	n.sync()
	assert.Empty(t, n.clusterErrors(ovnverify.Config{}))
}

func TestClusterKnowsABackendThatOneZoneHasNoRouteTo(t *testing.T) {
	t.Parallel()
	n := startTwoNodes(t, true)
	n.near.nb("lr-route-del core", "lsp-del transit-node1")
	n.sync()
	require.False(t, n.near.Connect(ovntest.Packet{From: netip.MustParseAddr(tracedHosts[nearPod]), To: storeVIP}).Answered)
	assert.Empty(t, warningsOf(n.near.requireOK()))
	config := ovnverify.ClusterConfig{Config: ovnverify.Config{Settle: ovnverify.OneSample}, Nodes: n.peers()}
	report, err := ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	var messages string
	for _, f := range report.Findings {
		messages += f.Message + "\n"
	}
	assert.Regexp(t, `from shop_\w+ on node1, backend 10.1.2.1[01]:5432: router core has no route`, messages)
}
