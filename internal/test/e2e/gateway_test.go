package e2e

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func onGateway(kind string, vips ...string) (list []string) {
	for _, vip := range vips {
		list = append(list, kind+" "+vip+" GR_node1")
	}
	return list
}

func TestFaultsOfTheGatewayBridge(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	fromOutside := []string{webNodePort, webNodePort6, webExternalIP}
	requireHealthy := func() {
		for _, vip := range fromOutside {
			require.True(t, g.worksFromOutside(vip), vip)
		}
		require.True(t, g.reachesFromHost())
		require.Empty(t, warningsOf(g.requireOK()))
	}
	requireHealthy()

	for _, c := range []struct {
		change, flow, cause string
		want                []string
	}{
		{"del-flows", "tcp,in_port=1,tp_dst=30080", "gives it to the host", onGateway("vip-unreachable", webNodePort)},
		{"del-flows", "tcp6,in_port=1,tp_dst=30080", "gives it to the host", onGateway("vip-unreachable", webNodePort6)},
		{"mod-flows", "tcp,nw_dst=192.0.2.10 actions=output:9", "port 9, which does not exist",
			onGateway("vip-unreachable", webExternalIP)},
		{"add-flow", "priority=900,tcp,nw_dst=192.0.2.10 actions=set_field:81->tcp_dst,output:2", "changes its headers",
			onGateway("vip-unreachable", webExternalIP)},
		{"add-flow", "priority=900,tcp,in_port=2,tp_src=30080 actions=drop", "drops it", onGateway("reply-lost", webNodePort)},
		{"del-flows", "table=2", "no flow for it in table 2", onGateway("vip-unreachable", webClusterIP, apiClusterIP)},
	} {
		g.OFCtl(c.change, "br-ex", c.flow)
		report := g.check()
		assert.Equal(t, c.want, errorsOf(report), c.flow)
		for _, vip := range append(slices.Clone(fromOutside), webClusterIP) {
			works := g.reachesFromHost
			if vip != webClusterIP {
				works = func() bool { return g.worksFromOutside(vip) }
			}
			isNamed := slices.ContainsFunc(report.Findings, func(f diff.Finding) bool { return f.VIP == vip })
			assert.Equal(t, !isNamed, works(), "%s: packets to %s", c.flow, vip)
		}
		for _, f := range report.Findings {
			assert.Equal(t, diff.Gateway, f.Layer)
			assert.NotEmpty(t, f.Service)
			assert.Contains(t, f.Message, c.cause)
			assert.Contains(t, f.Remedy, "Restart ovnkube-node")
			assert.NotContains(t, f.Remedy, "ovn-controller")
		}
		g.rewrite()
	}

	g.empty()
	assert.False(t, g.worksFromOutside(webNodePort))
	assert.False(t, g.reachesFromHost())
	report := g.check()
	assert.Subset(t, errorsOf(report), onGateway("vip-unreachable", append(fromOutside, webClusterIP)...))
	assert.Equal(t, 1, strings.Count(report.String(), "  layer  "), "they fold into one entry: %s", report)

	g.heal()
	assert.False(t, g.worksFromOutside(webNodePort), "restarting ovn-controller is no cure")
	g.rewrite()
	requireHealthy()
}

// Connections that the flows treat alike are followed once, and the gateway bridge's flows count for that.
func TestGatewayBridgeStopsOneBackendOfMany(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	g.add(manyServices(8, 1)[3:]...)
	g.OFCtl("add-flow", "br-ex", "priority=900,tcp,in_port=2,nw_dst=10.128.0.9 actions=drop")
	assert.Equal(t, []string{"backend-unreachable 172.30.0.7:80 GR_node1", "backend-unreachable 172.30.0.7:80 node1"},
		errorsOf(g.check()))
}

// The bridge itself sends a Service with a Local policy to the backends in the host's network.
func TestGatewayBridgeBalancesOverTheHost(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	const vip = "172.18.0.2:30090"
	g.add(ovntest.Service{
		Name: "demo/ingress", Router: "GR_node1", Options: map[string]string{"skip_snat": "true"},
		VIPs: map[string]string{vip: "169.254.0.2:8081,169.254.0.2:8082"},
	})
	const bucket = ",bucket=actions=ct(commit,zone=902,nat(dst=172.18.0.2:PORT),table=6)"
	g.OFCtl("add-group", "br-ex", "group_id=7,type=select"+
		strings.Replace(bucket, "PORT", "8081", 1)+strings.Replace(bucket, "PORT", "8082", 1))
	for _, flow := range []string{
		"priority=200,tcp,in_port=1,tp_dst=30090 actions=group:7", "table=6 actions=LOCAL", "table=7 actions=output:1",
		"priority=200,tcp,in_port=LOCAL,tp_src=8081 actions=ct(zone=902,nat,table=7)",
	} {
		g.OFCtl("add-flow", "br-ex", flow)
	}
	want := onGateway("reply-lost", vip)
	assert.Equal(t, want, errorsOf(g.check()), "the second bucket has no way back")
	assert.Equal(t, want, errorsOf(check(t, recaptured(t, g.config()))))
	byExec := ovnverify.Config{Exec: g.exec(nil), Settle: ovnverify.OneSample}
	assert.Equal(t, want, errorsOf(check(t, byExec)))

	g.OFCtl("add-flow", "br-ex", "priority=200,tcp,in_port=LOCAL,tp_src=8082 actions=ct(zone=902,nat,table=7)")
	g.requireOK()
}

func TestGatewayBridgeFromEverySource(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	g.OFCtl("del-flows", "br-ex", "tcp,in_port=1,tp_dst=30080")
	want := onGateway("vip-unreachable", webNodePort)
	assert.Equal(t, g.check(), check(t, recaptured(t, g.config())))

	node := g.saved()
	dump := func(options ...string) string { return g.Run("ovs-ofctl", append(options, "dump-flows", "br-ex")...) }
	for name, text := range map[string]string{
		"gateway/br-ex.flows": dump("-O", "OpenFlow15"),
		"br-ex/flows.txt":     dump("-O", "OpenFlow13"),
		"sos_commands/openvswitch/ovs-ofctl_dump-flows_br-ex": dump(),
		"br-ex-named.txt": "NXST_FLOW reply (xid=0x4):\n" + dump("--names"),
	} {
		report := node.but(files{name: text}).check(t)
		assert.Equal(t, want, errorsOf(report), name)
		assert.NotContains(t, strings.Join(report.Notes, " "), "passed over", name)
	}

	report := node.check(t)
	assert.Equal(t, diff.OK, report.Verdict)
	assert.Contains(t, report.String(), "but not through the gateway bridge")
	assert.Contains(t, report.Notes,
		"connections were not followed through the gateway bridge br-ex: the evidence has no dump of it")
	assert.Equal(t, diff.OK, node.but(files{"other.txt": dump()}).check(t).Verdict, "nothing says whose flows these are")

	g.rewrite()
	lines := strings.SplitAfter(dump("-O", "OpenFlow15"), "\n")
	for cut := 1; cut < len(lines); cut += 3 {
		for _, kept := range [][]string{lines[:cut], lines[cut:]} {
			assert.Empty(t, errorsOf(node.but(files{"br-ex.flows": strings.Join(kept, "")}).check(t)), "cut at line %d", cut)
		}
	}

	g.Run("ovs-vsctl", "set", "Bridge", "br-ex", "protocols=OpenFlow10")
	report = g.requireOK()
	assert.Contains(t, strings.Join(report.Notes, " "), "gateway bridge br-ex: read flows")
	assert.Equal(t, report, check(t, recaptured(t, g.config())))
}

func TestGatewayFlowsThatComeBackRaiseNoError(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	g.empty()
	config, reason := g.config(), ""
	config.Settle = 0
	config.Waiting = func(why string) {
		reason = why
		g.rewrite()
	}
	assert.Equal(t, diff.OK, check(t, config).Verdict)
	assert.Contains(t, reason, "must last 35s")

	g.empty()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var said atomic.Bool
	config.Waiting = func(string) {
		said.Store(true)
		cancel()
	}
	for u := range ovnverify.Watch(ctx, ovnverify.WatchConfig{Config: config}) {
		t.Errorf("an update came while the fault was settling: %+v", u)
	}
	assert.True(t, said.Load())
}

func TestWatchFollowsTheGatewayBridge(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	w := keepWatching(t, ovnverify.WatchConfig{Config: g.config()})
	for flow, vip := range map[string]string{"tcp,tp_dst=30080": webNodePort, "tcp,nw_dst=192.0.2.10": webExternalIP} {
		g.OFCtl("del-flows", "br-ex", flow)
		w.untilErrors(onGateway("vip-unreachable", vip)...)
		g.rewrite()
		w.until(func(s seen) bool { return s.latest.Report.Verdict == diff.OK && len(s.latest.Open) == 0 })
	}
	assert.Equal(t, 1, w.now().full, "the monitor told of each change")
}

func TestGatewayBridgeAndTheHostsOwnRules(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	notes := func() string { return strings.Join(g.requireOK().Notes, " ") }

	// ovnkube-node gives an address and port the flows of one protocol.
	g.add(ovntest.Service{Name: "demo/web", Protocol: "udp", VIPs: map[string]string{webExternalIP: "10.244.1.4:8080"}})
	assert.Contains(t, notes(), "demo/web udp 192.0.2.10:80 goes on by the host's own rules")
	g.OFCtl("del-flows", "br-ex", "tcp,in_port=1")
	assert.Len(t, errorsOf(g.check()), 3, "the NodePort, and the external IP in both protocols")

	g.nb("lsp-add node1 k8s-node1", "set Logical_Switch_Port k8s-node1 options:requested-chassis=node1",
		"--policy=src-ip lr-route-add ovn_cluster_router 10.244.1.0/24 10.244.1.2")
	g.NBCtl("lsp-set-addresses", "k8s-node1", "0a:58:0a:f4:01:02 10.244.1.2")
	g.Run("ovs-vsctl", strings.Fields("add-port br-int mp0 -- set Interface mp0 external_ids:iface-id=k8s-node1")...)
	g.Run("ovn-nbctl", "wait-until", "Logical_Switch_Port", "k8s-node1", "up=true")
	g.OFCtl("add-flow", "br-ex", "priority=200,arp,in_port=1,arp_tpa=192.0.2.10 actions=LOCAL")
	g.Sync()
	assert.Contains(t, notes(), "in local gateway mode, connections from outside go on by the host's own rules")
	assert.Empty(t, warningsOf(g.check()))

	g.OFCtl("del-flows", "br-ex", "table=3")
	assert.Subset(t, errorsOf(g.check()), onGateway("reply-lost", webClusterIP), "the host sends them to the cluster IP")
}
