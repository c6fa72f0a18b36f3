package evidence

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// firstStage is the table in which the logical pipelines begin, in every release.
const firstStage = 8

// noteFilter finds that a saved dump may lack flows in any table, though its text has no sign of that.
func (c *Coverage) noteFilter(e *Evidence) {
	b := e.Bridge
	if c.Flows != OpenEnded || e.Placement == nil || !HasLogicalFlows(b) {
		return
	}
	if b.Sorted {
		c.highest = highestPriority(b)
	}
	var lacks string
	switch {
	case c.lacksCommonFlows(b, e.Placement.Stages):
		lacks = "flows that every bridge has"
	case c.lacksHighestFlows(e):
		lacks = "flows of the highest priority, which sorting puts at its end"
	default:
		lacks = c.lacksAKind(e)
	}
	if lacks != "" {
		c.Flows, c.Damage = Gaps, append(slices.Clone(c.Damage), "the flow dump is filtered or cut: it lacks "+lacks)
	}
}

func highestPriority(b *openflow.Bridge) (highest uint16) {
	for f := range b.Flows() {
		highest = max(highest, f.Priority)
	}
	return highest
}

// MayLackPriority reports whether the cut of a sorted dump may have taken flows of a priority.
func (c *BridgeCoverage) MayLackPriority(priority uint16) bool {
	return c.highest != 0 && priority >= c.highest
}

// dueFlows yields the logical flows that should have a flow on a datapath of the bridge, with that datapath's key.
// It leaves out those that name a port, which may be another node's.
func dueFlows(e *Evidence) iter.Seq2[ovsdb.Row, uint64] {
	return func(yield func(ovsdb.Row, uint64) bool) {
		rows := cmp.Or(e.DeliveryFlows, e.DatapathRows)
		if rows == nil {
			return
		}
		onBridge := map[uint64]bool{}
		for _, f := range e.Bridge.Tables[firstStage] {
			key, _ := f.Match.Exact(openflow.Metadata.All())
			onBridge[key.Lo] = true
		}
		bindings, groups := e.Southbound.ByUUID("Datapath_Binding"), e.Southbound.ByUUID("Logical_DP_Group")
		for _, row := range rows.Rows("Logical_Flow") {
			if strings.ContainsAny(row.String("match"), `"@$`) {
				continue
			}
			owners := groups[row.String("logical_dp_group")].Strings("datapaths")
			if owners == nil {
				owners = row.Strings("logical_datapath")
			}
			for _, owner := range owners {
				if key := uint64(bindings[owner].Int("tunnel_key")); onBridge[key] && !yield(row, key) {
					return
				}
			}
		}
	}
}

// lacksHighestFlows looks for a logical flow at a sorted dump's end that has no flow on one of its datapaths.
func (c *Coverage) lacksHighestFlows(e *Evidence) bool {
	if c.highest == 0 {
		return false
	}
	installed := map[[2]uint64]bool{}
	for f := range e.Bridge.Flows() {
		if key, exact := f.Match.Exact(openflow.Metadata.All()); exact && f.Priority == c.highest {
			installed[[2]uint64{f.Cookie, key.Lo}] = true
		}
	}
	for row, key := range dueFlows(e) {
		cookie := uint64(tables.Cookie(row.UUID))
		if c.MayLackPriority(uint16(row.Int("priority"))) && !installed[[2]uint64{cookie, key}] {
			return true
		}
	}
	return false
}

// lacksCommonFlows tells what a grep or a cut leaves from a failed update, which loses a few flows of any kind.
func (c *Coverage) lacksCommonFlows(b *openflow.Bridge, stages []ovnsb.Stage) bool {
	// Routers use the same tables, and a node may have none. Old releases give the first stage no flow of priority 0.
	stages = slices.DeleteFunc(slices.Clone(stages), func(s ovnsb.Stage) bool {
		return !strings.HasPrefix(s.Name, "ls_") || len(s.Cookies) == 0 || s.Table == firstStage
	})
	if len(stages) == 0 {
		return false
	}
	lacksDefault := func(s ovnsb.Stage) bool {
		return !c.MayLack(s.Table) && !slices.ContainsFunc(b.Tables[s.Table], isDefault)
	}
	highest := highestPriority(b)
	// Sorting by priority puts the first defaults, the last ones or the highest priorities at an end of the dump.
	const aclPriority = 65532 // which each switch has, or exceeds
	lacksHighest := highest < aclPriority && !c.MayLack(stages[len(stages)-1].Table)
	if lacksDefault(stages[0]) || defaultsEndEarly(b, c.LastTable) || lacksHighest || highest == 0 {
		return true
	}
	hasDefault := func(s ovnsb.Stage) bool { return !lacksDefault(s) }
	lacking := len(slices.DeleteFunc(slices.Clone(stages), hasDefault))
	if b.Sorted {
		return lacking > 0 // a cut takes from any table
	}
	return lacking > len(stages)/3
}

func isDefault(f *openflow.Flow) bool { return f.Priority == 0 }

// defaultsEndEarly reports whether the default flows end well before the dump does. They come in four
// runs of tables: the ingress stages, the tunnels, the egress stages and the output.
// Only those of stages name a datapath.
func defaultsEndEarly(b *openflow.Bridge, lastTable uint8) bool {
	const allRuns, widestGap = 4, 4
	runs, end, inStages := 0, 0, false
	for table := firstStage; table <= int(lastTable); table++ {
		if i := slices.IndexFunc(b.Tables[table], isDefault); i >= 0 {
			isStage := len(b.Tables[table][i].Match.Terms()) > 0
			if runs == 0 || isStage != inStages {
				runs++
			}
			end, inStages = table, isStage
		}
	}
	return runs < allRuns && int(lastTable) > end+widestGap
}

// HasLogicalFlows reports whether a bridge has flows of any logical datapath.
func HasLogicalFlows(b *openflow.Bridge) bool {
	for f := range b.Flows() {
		if _, logical := f.Match.Exact(openflow.Metadata.All()); logical {
			return true
		}
	}
	return false
}
