package diff_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

const backend = "10.1.0.1:8080"

var oldRouter, router, newRouter = shapes[1], shapes[3], shapes[6]

func compare(t *testing.T, in diff.Input) *diff.Report {
	t.Helper()
	report, err := diff.Compare(in)
	require.NoError(t, err)
	return report
}

func withLogical(in diff.Input, flows ...ovnsb.LogicalFlow) diff.Input {
	for _, flow := range flows {
		flow.Datapaths = []uint64{3}
		in.Placement.Flows = append(in.Placement.Flows, flow)
	}
	in.Placement.AllFlows = true
	return in
}

func deciding(actions string) ovnsb.LogicalFlow {
	return ovnsb.LogicalFlow{Cookie: 1, Stage: "lr_in_dnat", Priority: 120, Match: "ct.new && ip4.dst == 10.0.0.1 && tcp.dst == 80", Actions: actions}
}

func TestEveryTiedFlowCounts(t *testing.T) {
	const tie = "table=@dnat,priority=120," + tracked
	tied := []string{router.flows[0], tie + "ip,nw_dst=10.0.0.1 actions=drop", tie + "tcp actions=load:0->NXM_NX_REG5[],group:1", tie + "tcp,tp_dst=80 actions=load:1->NXM_NX_REG5[],group:1"}
	for i := range tied {
		flows := slices.Concat(tied[i:], tied[:i], router.flows[1:])
		assert.Equal(t, diff.Unknown, compare(t, router.input(t, flows, backend)).Verdict, "order %d", i)
	}
	assert.Equal(t, diff.OK, compare(t, router.input(t, slices.Concat(tied[2:], router.flows), backend)).Verdict)
}

func TestAStageInTheLastTable(t *testing.T) {
	for i := range strings.Fields(router.stages) {
		in := router.input(t, router.flows, backend)
		in.Placement.Stages[i].Table = 255
		assert.NotEqual(t, diff.Broken, compare(t, in).Verdict)
	}
}

func TestExpectedMarksFollowTheRelease(t *testing.T) {
	for actions, marks := range map[string]uint32{"": 0x2, "; force_snat": 0xa} {
		in := withLogical(oldRouter.input(t, oldRouter.flows, backend), deciding("flags.force_snat_for_lb = 1; ct_lb_mark(backends="+backend+actions+");"))
		in.Intent.Datapaths[0].ForceSNAT = true
		expected, err := diff.Expected(in)
		require.NoError(t, err)
		assert.Equal(t, marks, expected[0].Group.Marks)
	}
}

func TestDistributedOnAStandby(t *testing.T) {
	input := func(flows []string, actions string) diff.Input {
		in := withLogical(newRouter.input(t, flows, backend), deciding(actions))
		lb := in.Intent.LoadBalancers[0]
		lb.Distributed, lb.Mappings = true, map[string]string{"10.1.0.1": "near", "10.1.0.2": "far"}
		lb.VIPs[0] = ovnnb.ParseVIP("10.0.0.1:80", backend+",10.1.0.2:8080,10.1.0.3:8080")
		in.Chassis, in.Placement.Chassis = "here", []ovnsb.Chassis{{Name: "here"}, {Name: "there"}}
		in.Placement.Ports = []ovnsb.Port{
			{Name: "near", Chassis: []string{"here"}, Type: "virtual"}, {Name: "far", Chassis: []string{"there"}},
			{Name: "cr", Type: "chassisredirect", Datapath: 3, Chassis: []string{"there"}},
		}
		in.Placement.Datapaths = append(in.Placement.Datapaths, ovnsb.Datapath{Name: "pods"})
		return in
	}
	const local = `ct_lb_mark_local(backends="near":10.1.0.1:8080,"far":10.1.0.2:8080);`
	healthy := compare(t, input(newRouter.flows, local))
	assert.Equal(t, diff.OK, healthy.Verdict, "%s", healthy)
	assert.Contains(t, healthy.String(), "no port mapping for 10.1.0.3:8080")

	lost := compare(t, input(newRouter.flows[1:], local)).Findings[0]
	assert.Equal(t, []string{"flow-missing", "openflow", backend}, append([]string{string(lost.Kind), string(lost.Layer)}, lost.Want...))
	old := input(newRouter.flows[1:], "ct_lb_mark(backends=10.1.0.1:8080,10.1.0.2:8080,10.1.0.3:8080);")
	assert.Equal(t, diff.OK, compare(t, old).Verdict, "a release that ignores the option has standbys")
}

func TestStatelessNAT(t *testing.T) {
	const rewrite = "table=@dnat,priority=120," + headers + " actions=set_field:10.1.0.1->ip_dst,set_field:8080->tcp_dst,resubmit(,>dnat)"
	rewrites := deciding("ip4.dst = 10.1.0.1; tcp.dst = 8080; next;")
	rewrites.Match = strings.TrimPrefix(rewrites.Match, "ct.new && ")
	for name, c := range map[string]struct {
		flows   []string
		logical ovnsb.LogicalFlow
		layer   diff.Layer
	}{
		"healthy":          {[]string{rewrite}, rewrites, ""},
		"lost":             {nil, rewrites, diff.OpenFlow},
		"another port":     {[]string{strings.Replace(rewrite, "8080", "9090", 1)}, rewrites, diff.OpenFlow},
		"one gateway port": {newRouter.flows[:1], deciding("ct_lb_mark(backends=" + backend + ");"), diff.Northbound},
	} {
		in := withLogical(newRouter.input(t, c.flows, backend), c.logical)
		in.Intent.LoadBalancers[0].StatelessNAT = true
		report := compare(t, in)
		if c.layer == "" {
			assert.Equal(t, diff.OK, report.Verdict, "%s: %s", name, report)
		} else if assert.Equal(t, diff.Broken, report.Verdict, name) {
			assert.Equal(t, c.layer, report.Findings[0].Layer, name)
		}
	}
}

func TestWhoseDropItIs(t *testing.T) {
	flows := append([]string{"cookie=0x7,table=@ip_input,priority=60,ip,nw_dst=10.0.0.1 actions=drop"}, router.flows...)
	own := deciding("ct_lb_mark(backends=" + backend + ");")
	drop := ovnsb.LogicalFlow{Cookie: 7, Stage: "lr_in_ip_input", Priority: 60, Match: "ip4.dst == {10.0.0.1}", Actions: "drop;"}
	pass, other := drop, drop
	pass.Actions, other.Cookie = "next;", 8
	for want, logical := range map[diff.Layer][][]ovnsb.LogicalFlow{
		diff.Southbound: {{own, drop}},
		diff.OpenFlow:   {{own, pass}, {own, other}},
		"":              {{own}}, // as in a version 1 capture
	} {
		for _, logical := range logical {
			f := compare(t, withLogical(router.input(t, flows, backend), logical...)).Findings[0]
			assert.Equal(t, []string{"dropped", string(want)}, []string{string(f.Kind), string(f.Layer)})
		}
	}
}

func TestWhoseFaultItIsThatAnEmptyVIPDoesNotReject(t *testing.T) {
	for actions, want := range map[string]diff.Layer{
		"reg0 = 0; reject { outport <-> inport; };": diff.OpenFlow, "drop;": diff.Southbound,
	} {
		in := withLogical(router.input(t, router.flows[1:], backend), deciding(actions))
		lb := in.Intent.LoadBalancers[0]
		lb.Reject, lb.VIPs[0] = true, ovnnb.ParseVIP("10.0.0.1:80", "")
		report := compare(t, in)
		assert.Equal(t, diff.Broken, report.Verdict, actions)
		assert.Equal(t, want, report.Findings[0].Layer, actions)
	}
}
