package evidence

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

func TestWhereAnAbsentFlowIsAFact(t *testing.T) {
	for name, c := range map[string]struct {
		tables         []uint8
		whole, garbled bool
		doubted        []uint8
		headless       bool
	}{
		"read from the bridge": {tables: []uint8{0, 20}, whole: true},
		"text":                 {tables: []uint8{0, 20}, doubted: []uint8{0, 20, 21}},
		"text without a head":  {tables: []uint8{19, 21}, doubted: []uint8{0, 19, 21}, headless: true},
		"text with a gap":      {tables: []uint8{0, 21}, garbled: true, doubted: []uint8{0, 19, 20, 21}},
		"empty text":           {doubted: []uint8{0, 19, 20, 21}, headless: true},
	} {
		bridge := openflow.NewBridge()
		bridge.Whole, bridge.Garbled = c.whole, c.garbled
		for _, table := range c.tables {
			bridge.Add(&openflow.Flow{Table: table})
		}
		coverage := (&Evidence{Bridge: bridge}).Coverage()
		var doubted []uint8
		for _, table := range []uint8{0, 19, 20, 21} {
			if coverage.MayLack(table) {
				doubted = append(doubted, table)
			}
		}
		assert.Equal(t, c.doubted, doubted, name)
		assert.Equal(t, c.headless, coverage.Headless(), name)
	}
}

func TestWhereAnAbsentLogicalFlowIsAFact(t *testing.T) {
	const other = "lr_in_ip_input"
	whole := func(all bool, read ...string) (stages []string) {
		p := &ovnsb.Placement{AllFlows: all}
		for _, stage := range read {
			p.Flows = append(p.Flows, ovnsb.LogicalFlow{Stage: stage, Match: "ip4"})
		}
		coverage := (&Evidence{Placement: p}).Coverage()
		for _, stage := range []string{tables.SwitchBalancer, other, tables.BulkStages[0]} {
			if coverage.HasStage(stage) {
				stages = append(stages, stage)
			}
		}
		return stages
	}
	assert.Empty(t, whole(false, tables.SwitchBalancer, other))
	assert.Equal(t, []string{tables.SwitchBalancer}, whole(true, tables.SwitchBalancer), "a version 1 capture")
	assert.Equal(t, []string{tables.SwitchBalancer, other}, whole(true, other))
}

func TestAPartThatWasAskedForAndIsAbsentIsNotCovered(t *testing.T) {
	assert.Equal(t, Intent, (&Evidence{Collected: Intent | Placement | Flows | LogicalFlows}).Coverage().Parts)
}

func TestATableEndsWithTheFlowThatMatchesAll(t *testing.T) {
	bridge := openflow.NewBridge()
	all := new(openflow.MatchBuilder).Build()
	bridge.Add(&openflow.Flow{Priority: 10, Match: all})
	mayLack := func(table uint8) bool {
		coverage := CoverageOf(bridge)
		return coverage.MayLack(table)
	}
	bridge.Headed = true
	assert.True(t, mayLack(0))
	bridge.Add(&openflow.Flow{Match: all})
	assert.False(t, mayLack(0))
	assert.True(t, mayLack(1))
	bridge.Headed = false
	assert.True(t, mayLack(0), "it may be the last line of many")
}
