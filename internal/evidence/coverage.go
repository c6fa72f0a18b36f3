package evidence

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// An Extent is how much of the bridge's flows a dump has.
type Extent uint8

// The extents, from the least.
const (
	NoDump Extent = iota
	// Gaps may be in any table.
	Gaps
	// OpenEnded is text with no sign of damage. ovs-ofctl prints table by table,
	// and a cut between two lines leaves no trace, so a flow that is absent from
	// the first or the last table, or beyond them, may only have been cut off.
	OpenEnded
	Whole
)

// Coverage is how complete the evidence is, and so where an absence is a fact.
// Readers only note what they meet; checks ask here.
type Coverage struct {
	// Parts are those that were read at all.
	Parts Needs
	// AllLogicalFlows is set if none that bears on a VIP is absent; see also HasStage.
	AllLogicalFlows bool
	// Skewed says that a disagreement between the two databases proves nothing.
	Skewed bool

	// BridgeCoverage is the integration bridge's.
	BridgeCoverage

	// onlyVIPStages is set for the logical flows of a version 1 capture.
	onlyVIPStages bool
}

// BridgeCoverage is how complete the dump of one bridge is.
type BridgeCoverage struct {
	Flows Extent
	// FirstTable and LastTable are the ends of the dump, unless it has NoFlows.
	FirstTable, LastTable uint8
	NoFlows               bool
	// headed is set if no flow was cut off before FirstTable's.
	headed bool
	// closed is set if no flow was cut off from LastTable.
	closed bool
	// highest is the highest priority of a sorted dump, or 0.
	highest uint16
	// Damage says what is known to be wrong with the dump.
	Damage []string
}

// Coverage sums up what the readers noted.
func (e *Evidence) Coverage() Coverage {
	c := Coverage{Parts: e.Collected&^(Placement|Flows|LogicalFlows) | Intent, Skewed: e.Skewed}
	if p := e.Placement; p != nil {
		c.Parts, c.AllLogicalFlows = c.Parts|Placement, p.AllFlows
		c.onlyVIPStages = !slices.ContainsFunc(p.Flows, func(l ovnsb.LogicalFlow) bool {
			return l.Match != "1" && !slices.Contains(tables.VIPStages, l.Stage)
		})
	}
	if e.Kubernetes == nil {
		c.Parts &^= Kubernetes
	}
	if e.Connections == nil {
		c.Parts &^= Connections
	}
	if c.AllLogicalFlows {
		c.Parts |= LogicalFlows
	}
	if e.Bridge != nil {
		c.Parts, c.BridgeCoverage = c.Parts|Flows, CoverageOf(e.Bridge)
		c.noteFilter(e)
	}
	return c
}

// CoverageOf sums up what the readers noted of a bridge.
func CoverageOf(b *openflow.Bridge) BridgeCoverage {
	first, last, ok := b.Span()
	c := BridgeCoverage{
		Flows: OpenEnded, Damage: b.Damage,
		FirstTable: first, LastTable: last, NoFlows: !ok, headed: b.Headed && first == 0,
	}
	// A reply lists a table's flows by their masks, and those by falling priority.
	if flows := b.Tables[last]; b.Headed && len(flows) > 0 {
		end := flows[len(flows)-1]
		c.closed = end.Priority == 0 && len(end.Match.Terms()) == 0
	}
	if b.Garbled {
		c.Flows = Gaps
	} else if b.Whole {
		c.Flows = Whole
	}
	return c
}

// MayLack reports whether the dump may lack flows that the bridge has in a table.
func (c *BridgeCoverage) MayLack(table uint8) bool {
	if c.Flows != OpenEnded {
		return c.Flows != Whole
	}
	beforeStart := table <= c.FirstTable && !c.headed
	atEnd := table == c.LastTable && !c.closed
	return c.NoFlows || beforeStart || atEnd || table > c.LastTable
}

// MayLackAny is MayLack for any table that a packet passes.
func (c *BridgeCoverage) MayLackAny(steps []openflow.Step) bool {
	return slices.ContainsFunc(steps, func(s openflow.Step) bool { return c.MayLack(s.Table) })
}

// MayLackAll is MayLack for each of these tables.
func (c *BridgeCoverage) MayLackAll(first, last uint8) bool {
	for table := first; table <= last; table++ {
		if !c.MayLack(table) {
			return false
		}
	}
	return true
}

// MayLackBuckets reports whether a group's text may have been cut.
func (*BridgeCoverage) MayLackBuckets(g *openflow.Group) bool { return g != nil && g.MaybeCut }

// LacksMethod reports whether the dump's protocol leaves out how a group selects.
func (*BridgeCoverage) LacksMethod(g *openflow.Group) bool { return g.MethodUnknown }

// Headless reports whether the dump starts late: OVN always has flows in table 0.
func (c *BridgeCoverage) Headless() bool {
	startsLate := c.NoFlows || c.FirstTable > 0
	return startsLate && c.Flows != Whole
}

// Damaged reports whether the dump is known to lack something.
func (c *BridgeCoverage) Damaged() bool { return c.Headless() || len(c.Damage) > 0 }

// HasStage reports whether a logical flow that the evidence lacks in a stage does not exist.
func (c *Coverage) HasStage(stage string) bool {
	if c.onlyVIPStages && !slices.Contains(tables.VIPStages, stage) {
		return false
	}
	return c.AllLogicalFlows && !slices.Contains(tables.BulkStages, stage)
}
