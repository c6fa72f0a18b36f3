package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func hopKinds(hops []diff.Hop) (kinds []diff.HopKind) {
	for _, h := range hops {
		kinds = append(kinds, h.Kind)
	}
	return kinds
}

func TestTraceCrossesTheGatewayBridge(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	const outsider, host = "172.18.0.100", "node/node1"
	pod := g.Pod(0).Name
	trace := func(client, target string, want diff.WayOutcome) *diff.Trace {
		t.Helper()
		found, err := ovnverify.Trace(t.Context(), g.config(), client, target)
		require.NoError(t, err)
		require.Equal(t, want, found.Outcome, "%+v", found.Ways)
		require.Len(t, found.Ways, 1)
		return found
	}
	blamesGateway := func(found *diff.Trace, kind diff.Kind) {
		t.Helper()
		require.Len(t, found.Findings, 1)
		assert.Equal(t, kind, found.Findings[0].Kind)
		assert.Equal(t, diff.Gateway, found.Findings[0].Layer)
		assert.Contains(t, found.Findings[0].Remedy, "Restart ovnkube-node")
	}
	podReachesOutside := func() bool { return g.RoundTrip(ovntest.Packet{To: apiClusterIP}).Answered }

	way := trace(outsider, webNodePort, diff.WayDelivered).Ways[0]
	assert.Equal(t, []diff.HopKind{diff.PortHop, diff.BridgeHop, diff.LocalnetHop}, hopKinds(way.Request[:3]))
	assert.Equal(t, "wan", way.Reply[len(way.Reply)-1].Name)
	way = trace(host, webClusterIP, diff.WayDelivered).Ways[0]
	assert.Equal(t, diff.HostHop, way.Request[0].Kind)
	assert.Equal(t, diff.HostHop, way.Reply[len(way.Reply)-1].Kind)
	assert.Contains(t, trace(host, webNodePort, diff.WayUnknown).Ways[0].Reason, "the host's own rules")
	assert.Contains(t, hopKinds(trace(pod, apiClusterIP, diff.WayDelivered).Ways[0].Request), diff.BridgeHop)
	require.True(t, podReachesOutside())

	g.OFCtl("del-flows", "br-ex", "table=1,ct_mark=1")
	assert.False(t, podReachesOutside(), "the reply goes to the host")
	blamesGateway(trace(pod, apiClusterIP, diff.WayBroken), diff.ReplyLost)
	assert.Contains(t, errorsOf(g.check()), "reply-lost "+apiClusterIP+" node1")

	g.OFCtl("del-flows", "br-ex", "tcp,tp_dst=30080")
	assert.Contains(t, trace(outsider, webNodePort, diff.WayUnknown).Ways[0].Reason, "whose own rules are not checked")

	g.empty()
	blamesGateway(trace(outsider, webNodePort, diff.WayBroken), diff.VIPUnreachable)
	blamesGateway(trace(host, webClusterIP, diff.WayBroken), diff.VIPUnreachable)

	g.rewrite()
	assert.True(t, podReachesOutside())
	trace(pod, apiClusterIP, diff.WayDelivered)
}

func TestACaptureOfFormat3KeepsItsAnswers(t *testing.T) {
	t.Parallel()
	config := ovnverify.Config{From: []string{fixture.CaptureV3()}}
	report := check(t, config)
	require.Equal(t, onGateway("vip-unreachable", webExternalIP), errorsOf(report))
	assert.Equal(t, diff.Gateway, report.Findings[0].Layer)
	assert.Subset(t, report.Judged.Checks, []string{"delivery", "gateway", "conntrack"})

	audit, err := ovnverify.Audit(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, diff.OK, audit.Verdict)
	require.NoError(t, ovnverify.ExpectReaches(t.Context(), config, "node/node1", webClusterIP))
	require.NoError(t, ovnverify.ExpectDenied(t.Context(), config, "10.244.1.3", "10.244.1.4:22"))
}
