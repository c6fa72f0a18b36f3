package trust

import (
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// markFiltered notes that a saved dump may lack flows in any table, though its text has no sign of that.
func markFiltered(e *evidence.Evidence) {
	b := e.Bridge
	if e.Placement == nil || b == nil || !lacksCommonFlows(b, e.Placement.Stages) {
		return
	}
	const why = "the flow dump is filtered or cut: it lacks flows that every bridge has"
	e.AddBridge(e.BridgeName, &openflow.Bridge{
		Tables: b.Tables, Groups: b.Groups, Headed: b.Headed, Garbled: true, Damage: append(slices.Clone(b.Damage), why),
	})
}

// lacksCommonFlows tells what a grep or a cut leaves from a failed update, which loses a few flows of any kind.
func lacksCommonFlows(b *openflow.Bridge, stages []ovnsb.Stage) bool {
	coverage := evidence.CoverageOf(b)
	// Routers use the same tables, and a node may have none. Old releases give the first stage no flow of priority 0.
	stages = slices.DeleteFunc(slices.Clone(stages), func(s ovnsb.Stage) bool {
		return !strings.HasPrefix(s.Name, "ls_") || len(s.Cookies) == 0 || s.Table == ovn.FirstStage
	})
	if coverage.Flows != evidence.OpenEnded || len(stages) == 0 || !hasLogicalFlows(b) {
		return false
	}
	lacksDefault := func(s ovnsb.Stage) bool {
		return !coverage.MayLack(s.Table) && !slices.ContainsFunc(b.Tables[s.Table], isDefault)
	}
	var highest uint16
	for f := range b.Flows() {
		highest = max(highest, f.Priority)
	}
	// Sorting by priority puts the first defaults, the last ones or the highest priorities at an end of the dump.
	const aclPriority = 65532 // which each switch has, or exceeds
	lacksHighest := highest < aclPriority && !coverage.MayLack(stages[len(stages)-1].Table)
	if lacksDefault(stages[0]) || defaultsEndEarly(b, coverage.LastTable) || lacksHighest || highest == 0 {
		return true
	}
	hasDefault := func(s ovnsb.Stage) bool { return !lacksDefault(s) }
	return len(slices.DeleteFunc(slices.Clone(stages), hasDefault)) > len(stages)/3
}

func isDefault(f *openflow.Flow) bool { return f.Priority == 0 }

// defaultsEndEarly reports whether the default flows end well before the dump does. They come in four
// runs of tables: the ingress stages, the tunnels, the egress stages and the output. Only those of stages name a datapath.
func defaultsEndEarly(b *openflow.Bridge, lastTable uint8) bool {
	const allRuns, widestGap = 4, 4
	runs, end, inStages := 0, 0, false
	for table := int(ovn.FirstStage); table <= int(lastTable); table++ {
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

func hasLogicalFlows(b *openflow.Bridge) bool {
	for f := range b.Flows() {
		if _, logical := f.Match.Exact(openflow.Metadata.All()); logical {
			return true
		}
	}
	return false
}
