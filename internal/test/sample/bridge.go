package sample

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A pipeline has the stages that bear on a VIP, from table 8 on.
type pipeline struct {
	prefix, balancer string
	stages           []string
	// zone is the register that holds the conntrack zone.
	zone int
}

const firstTable = 8

var (
	switches = pipeline{"ls_in_", "lb", strings.Fields(
		"check_port_sec pre_acl pre_lb pre_stateful acl lb_aff_check lb lb_aff_learn pre_hairpin nat_hairpin hairpin"), 13}
	routers = pipeline{"lr_in_", "dnat", strings.Fields(
		"admission ip_input unsnat defrag lb_aff_check dnat lb_aff_learn"), 11}
)

func pipelineOf(dp *ovnnb.Datapath) pipeline {
	if dp.Router {
		return routers
	}
	return switches
}

func allStages() (stages []ovnsb.Stage) {
	for _, p := range []pipeline{switches, routers} {
		for i, name := range p.stages {
			stages = append(stages, ovnsb.Stage{Name: p.prefix + name, Table: uint8(firstTable + i)})
		}
	}
	return stages
}

func (b *builder) table(p pipeline, stage string) int {
	if i := slices.Index(p.stages, stage); i >= 0 {
		return firstTable + i
	}
	return b.number(stage)
}

func (b *builder) addFlow(words []string) {
	dp, key := b.datapath(words[0])
	table := b.table(pipelineOf(dp), words[1])
	match, actions, _ := strings.Cut(strings.Join(words[3:], " "), " => ")
	next := fmt.Sprint(table + 1)
	actions = strings.NewReplacer("=>", "="+next, ",>", ","+next).Replace(actions)
	b.dump = append(b.dump,
		fmt.Sprintf("table=%d,priority=%s,%s,metadata=%#x actions=%s", table, words[2], match, key, actions))
}

func (b *builder) addGroup(words []string) {
	dp, _ := b.datapath(words[1])
	p := pipelineOf(dp)
	group := "group_id=" + words[0] + ",type=select,selection_method=dp_hash"
	for i, backend := range strings.Split(words[2], ",") {
		group += fmt.Sprintf(",bucket=bucket_id:%d,weight:100,actions="+
			"ct(commit,table=%d,zone=NXM_NX_REG%d[0..15],nat(dst=%s),exec(set_field:0x2/0x2->ct_mark))",
			i, b.table(p, p.balancer)+1, p.zone, backend)
	}
	b.dump = append(b.dump, group)
}

func (b *builder) bridge() *openflow.Bridge {
	var lines []string
	for i := range b.Intent.Datapaths {
		for stage := range pipelineOf(&b.Intent.Datapaths[i]).stages {
			table := firstTable + stage
			lines = append(lines, fmt.Sprintf("table=%d,priority=0,metadata=%#x actions=resubmit(,%d)", table, i+1, table+1))
		}
	}
	return parseBridge(b.tb, append(lines, b.dump...))
}

func parseBridge(tb testing.TB, lines []string) *openflow.Bridge {
	bridge, dump := openflow.NewBridge(), strings.Join(lines, "\n")+"\n"
	require.NoError(tb, paste.Parse(strings.NewReader(dump), bridge, paste.Options{}))
	require.Empty(tb, bridge.Damage)
	bridge.Whole = true
	return bridge
}
