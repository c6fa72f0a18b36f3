package diff_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
	"github.com/ovnverify/ovnverify/ovsflow"
)

// A shape is how a release encodes the VIP 10.0.0.1:80, cut down to the flows
// that matter. In flows, @NAME is the table of a stage, and >NAME the next one.
type shape struct {
	release, stages string
	router          bool
	flows           []string // the first decides the VIP, and the second tracks it
}

const (
	tracked       = "ct_state=+new+trk,"
	headers       = "tcp,nw_dst=10.0.0.1,tp_dst=80"
	switchTrack   = "ct(table=>pre_stateful,zone=NXM_NX_REG13[0..15],nat)"
	routerTrack   = "table=@defrag,priority=100,ip,nw_dst=10.0.0.1 actions=ct(table=>defrag,zone=NXM_NX_REG11[0..15],nat)"
	extracted     = "ip,nw_dst=10.0.0.1,reg1=0x60050/0xffffff"
	extract       = "table=@ct_extract,priority=100," + tracked + "ip actions=push:NXM_NX_XXREG1[0..15],resubmit(,83),move:NXM_NX_XXREG1[0..15]->NXM_NX_XXREG0[64..79],pop:NXM_NX_XXREG1[0..15],move:NXM_NX_CT_NW_PROTO[]->NXM_NX_XXREG0[80..87],resubmit(,>ct_extract)"
	originalPort  = "table=83,priority=100," + tracked + " actions=move:NXM_NX_CT_TP_DST[]->NXM_NX_XXREG1[0..15]"
	hairpinCheck  = "table=@pre_hairpin,priority=100,ct_state=+trk,ip actions=resubmit(,68),move:NXM_NX_REG10[7]->NXM_NX_XXREG0[102],resubmit(,>pre_hairpin)"
	hairpinNAT    = "table=@nat_hairpin,priority=100,ip,reg0=0x40/0x40 actions=resubmit(,70),resubmit(,>nat_hairpin)"
	sourceNAT     = " actions=ct(commit,zone=NXM_NX_REG12[0..15],nat(src=10.0.0.1))"
	hairpinOfVIP  = "table=68,priority=100,ct_mark=0x2/0x2,tcp,%s=0xa000001,nw_src=10.1.0.1,nw_dst=10.1.0.1 actions=load:0x1->NXM_NX_REG10[7]"
	switchesFirst = "check_port_sec apply_port_sec lookup_fdb put_fdb pre_acl pre_lb pre_stateful acl_hint "
)

var shapes = []shape{
	{"22.06", switchesFirst + "acl qos_mark qos_meter lb acl_after_lb stateful pre_hairpin nat_hairpin hairpin", false, []string{
		"table=@lb,priority=120," + tracked + headers + " actions=group:1",
		"table=@pre_stateful,priority=120,tcp actions=move:NXM_OF_IP_DST[]->NXM_NX_XXREG0[64..95]," + switchTrack,
		hairpinCheck, hairpinNAT, fmt.Sprintf(hairpinOfVIP, "reg1"),
		"table=70,priority=200,tcp,reg1=0xa000001 actions=conjunction(5,2/2)", "table=70,priority=200 actions=conjunction(5,1/2)",
		"table=70,priority=200,conj_id=5,ip" + sourceNAT,
	}},
	{"22.06", "admission lookup_neighbor learn_neighbor ip_input unsnat defrag dnat ecmp_stateful", true, []string{
		"table=@dnat,priority=120," + tracked + "tcp,reg0=0xa000001,reg9=0x500000/0xffff0000 actions=group:1",
		"table=@defrag,priority=110,tcp,nw_dst=10.0.0.1 actions=load:0xa000001->NXM_NX_XXREG0[96..127],move:NXM_OF_TCP_DST[]->OXM_OF_PKT_REG4[16..31],ct(table=>defrag,zone=NXM_NX_REG11[0..15],nat)",
	}},
	{"23.03", switchesFirst + "acl qos_mark qos_meter lb_aff_check lb lb_aff_learn pre_hairpin nat_hairpin hairpin", false, []string{
		"table=@lb,priority=120," + tracked + headers + " actions=group:1",
		"table=@pre_stateful,priority=120," + headers + " actions=load:0xa000001->NXM_NX_XXREG0[64..95]," + switchTrack,
		"table=@acl,priority=2000,ip actions=drop",
		hairpinCheck, hairpinNAT, fmt.Sprintf(hairpinOfVIP, "reg1"), "table=70,priority=100,tcp,reg1=0xa000001" + sourceNAT,
	}},
	{"23.03 to 25.03", "admission lookup_neighbor learn_neighbor ip_input unsnat defrag lb_aff_check dnat lb_aff_learn", true, []string{
		"table=@dnat,priority=120,ct_state=+new-rel+trk," + headers + " actions=group:1", routerTrack,
	}},
	{"24.03 and 25.03", switchesFirst + "acl_eval acl_action qos_mark qos_meter lb_aff_check lb lb_aff_learn pre_hairpin nat_hairpin hairpin", false, []string{
		"table=@lb,priority=120," + tracked + headers + " actions=set_field:0xa000001->reg4,group:1",
		"table=@pre_stateful,priority=110,ip actions=" + switchTrack,
		"table=@acl_eval,priority=2000,ip actions=set_field:0x2000000000000/0x2000000000000->xreg4,resubmit(,>acl_eval)",
		"table=@acl_action,priority=1000,reg8=0x20000/0x20000 actions=set_field:0/0x2000000000000->xreg4",
		hairpinCheck, hairpinNAT, fmt.Sprintf(hairpinOfVIP, "reg4"), "table=70,priority=100,tcp,reg4=0xa000001" + sourceNAT,
	}},
	{"26.03", switchesFirst + "acl_eval acl_sample acl_action qos mirror ct_extract lb_aff_check lb lb_aff_learn pre_hairpin nat_hairpin hairpin", false, []string{
		"table=@lb,priority=120," + tracked + extracted + " actions=set_field:0xa000001->reg4,group:1",
		"table=@pre_stateful,priority=110,ip actions=" + switchTrack, extract, originalPort,
		hairpinCheck, hairpinNAT, fmt.Sprintf(hairpinOfVIP, "reg4"), "table=70,priority=100,tcp,reg4=0xa000001" + sourceNAT,
	}},
	{"26.03", "admission lookup_neighbor learn_neighbor ip_input dhcp_relay_req unsnat post_unsnat defrag ct_extract lb_aff_check dnat lb_aff_learn", true, []string{
		"table=@dnat,priority=120,ct_state=+new-rel+trk," + extracted + " actions=group:1", routerTrack, extract, originalPort,
	}},
}

func (s shape) input(tb testing.TB, flows []string, backend string) diff.Input {
	tb.Helper()
	prefix, zone, balancer := "ls_in_", 13, "lb"
	if s.router {
		prefix, zone, balancer = "lr_in_", 11, "dnat"
	}
	lb := &ovnnb.LoadBalancer{Name: "web", VIPs: []ovnnb.VIP{ovnnb.ParseVIP("10.0.0.1:80", "10.1.0.1:8080")}}
	in := diff.Input{
		Intent:    &ovnnb.Intent{LoadBalancers: []*ovnnb.LoadBalancer{lb}, Datapaths: []ovnnb.Datapath{{Name: "dp", Router: s.router, LoadBalancers: []*ovnnb.LoadBalancer{lb}}}},
		Placement: &ovnsb.Placement{Datapaths: []ovnsb.Datapath{{Key: 3, Name: "dp", Router: s.router}}},
	}
	text := "table=0,priority=0 actions=drop\ntable=100,priority=0 actions=drop\n" + strings.ReplaceAll(strings.Join(flows, "\n"), " actions", ",metadata=0x3 actions") +
		fmt.Sprintf("\ngroup_id=1,type=select,selection_method=dp_hash,bucket=bucket_id:0,weight:100,"+
			"actions=ct(commit,table=>%s,zone=NXM_NX_REG%d[0..15],nat(dst=%s),exec(set_field:0x2/0x2->ct_mark))\n", balancer, zone, backend)
	for i, stage := range strings.Fields(s.stages) {
		in.Placement.Stages = append(in.Placement.Stages, ovnsb.Stage{Name: prefix + stage, Table: uint8(8 + i)})
		text += fmt.Sprintf("table=%d,priority=0,metadata=0x3 actions=resubmit(,%d)\n", 8+i, 9+i)
		text = strings.NewReplacer("@"+stage+",", fmt.Sprint(8+i, ","), "=>"+stage+",", fmt.Sprint("=", 9+i, ","), ",>"+stage+")", fmt.Sprint(",", 9+i, ")")).Replace(text)
	}
	var err error
	in.Dump, err = ovsflow.Parse(strings.NewReader(text))
	require.NoError(tb, err)
	return in
}

func TestEachReleasesShape(t *testing.T) {
	for _, s := range shapes {
		match, _, _ := strings.Cut(s.flows[0], " actions")
		gone := s.input(t, s.flows, "10.1.0.1:8080")
		gone.Intent.LoadBalancers[0].VIPs = nil
		cases := map[diff.Kind]diff.Input{
			"":                    s.input(t, s.flows, "10.1.0.1:8080"),
			diff.BackendsDiffer:   s.input(t, s.flows, "10.1.0.2:8080"),
			diff.FlowMissing:      s.input(t, s.flows[1:], "10.1.0.1:8080"),
			diff.Punted:           s.input(t, append([]string{match + " actions=controller(userdata=00.00.00.16.00.00.00.00)"}, s.flows[1:]...), "10.1.0.1:8080"),
			diff.ConntrackMissing: s.input(t, append([]string{s.flows[0]}, s.flows[2:]...), "10.1.0.1:8080"),
			diff.StaleVIP:         gone,
		}
		if !s.router {
			cases[diff.HairpinMissing] = s.input(t, s.flows[:len(s.flows)-1], "10.1.0.1:8080")
		}
		for want, in := range cases {
			report, err := diff.Compare(in)
			require.NoError(t, err)
			if want == "" {
				assert.Equal(t, diff.OK, report.Verdict, "%s: %s", s.release, report)
			} else if assert.Equal(t, diff.Broken, report.Verdict, "%s %s: %s", s.release, want, report) {
				assert.Equal(t, want, report.Findings[0].Kind, s.release)
				assert.Equal(t, "10.0.0.1:80", report.Findings[0].VIP, s.release)
			}
		}
	}
}

// Releases differ on these rows, so the logical flow says which outcome is right.
func TestLogicalFlowPicksAmongPermittedOutcomes(t *testing.T) {
	old := shapes[1]
	for name, c := range map[string]struct {
		change  func(*ovnnb.LoadBalancer)
		actions string
		want    diff.Verdict
	}{
		"unmapped, kept":     {func(lb *ovnnb.LoadBalancer) { lb.VIPs[0].HealthChecked = true }, "ct_lb_mark(backends=10.1.0.1:8080);", diff.OK},
		"unmapped, left out": {func(lb *ovnnb.LoadBalancer) { lb.VIPs[0].HealthChecked = true }, "drop;", diff.Broken},
		"unmapped, not read": {func(lb *ovnnb.LoadBalancer) { lb.VIPs[0].HealthChecked = true }, "", diff.Unknown},
		"space":              {func(lb *ovnnb.LoadBalancer) { lb.VIPs[0] = ovnnb.ParseVIP("10.0.0.1:80", " 10.1.0.1:8080") }, "ct_lb_mark(backends= 10.1.0.1:8080);", diff.OK},
	} {
		in := old.input(t, old.flows, "10.1.0.1:8080")
		if c.change(in.Intent.LoadBalancers[0]); c.actions != "" {
			in.Placement.Flows = []ovnsb.LogicalFlow{{
				Stage: "lr_in_dnat", Match: "ct.new && ip4 && reg0 == 10.0.0.1 && tcp && reg9[16..31] == 80", Actions: c.actions, Datapaths: []uint64{3},
			}}
		}
		report, err := diff.Compare(in)
		require.NoError(t, err)
		assert.Equal(t, c.want, report.Verdict, "%s: %s", name, report)
	}
}

func TestNamesStayText(t *testing.T) {
	in := shapes[0].input(t, shapes[0].flows, "10.1.0.2:8080")
	lb := in.Intent.LoadBalancers[0]
	lb.Name, lb.UUID = "\x1b[2J\u009b\u202e\nOK", "$(x)"
	lb.VIPs = append(lb.VIPs, ovnnb.ParseVIP("\x1b';reboot", ""))
	report, err := diff.Compare(in)
	require.NoError(t, err)
	x, err := diff.Explain(in, netip.MustParseAddr("10.0.0.1").String())
	require.NoError(t, err)
	assert.NotRegexp(t, "[\x1b\u009b\u202e]|\nOK", report.String()+x.String())
	assert.Contains(t, report.String(), `Load_Balancer \$\(x\)`)
}

func BenchmarkCompare(b *testing.B) {
	s := shapes[len(shapes)-2]
	in := s.input(b, s.flows, "10.1.0.1:8080")
	for b.Loop() {
		_, err := diff.Compare(in)
		require.NoError(b, err)
	}
}
