package audit

import (
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// doubts say which differences may be the evidence's, and not the node's.
type doubts struct {
	*analysis.Pass
	filtered bool
	// earlier has the differences from the databases as they were when an early dump was saved.
	earlier map[sameDifference]bool
	// sharing counts the conjunctions that lack one flow.
	sharing map[lostClause]int
}

type sameDifference struct {
	kind     report.Kind
	datapath uint64
	identity string
}

func (d difference) same() sameDifference { return sameDifference{d.kind, d.datapathKey(), d.identity} }

// A lostClause is a flow that conjunctions at one level share, and the dump lacks. It is zero for other differences.
type lostClause struct {
	level levelKey
	match string
}

func newDoubts(pass *analysis.Pass, differences []difference) *doubts {
	all := &doubts{Pass: pass, earlier: map[sameDifference]bool{}, sharing: map[lostClause]int{}}
	all.filtered = pass.Coverage.Flows != evidence.Whole && !hasDefaults(pass.Bridge)
	for _, d := range differences {
		if d.clause != (lostClause{}) {
			all.sharing[d.clause]++
		}
	}
	if early := pass.EarlyDump; early != nil && len(differences) > 0 && !early.SouthboundCompacted {
		earlier, _ := compare(early.Then, topology.New(early.Then))
		for _, d := range earlier {
			all.earlier[d.same()] = true
		}
	}
	return all
}

// about says why d proves nothing, and what to do about that. Otherwise why is empty.
func (all *doubts) about(d difference) (why string, remedy report.Remedy) {
	switch {
	case all.Southbound.Torn():
		return "the southbound database's file is cut off", report.CollectAgain
	case d.lacksFlow() && all.filtered:
		return "the flow dump has none of the default flows that every bridge has, and so is filtered or cut off", report.CollectAgain
	case d.lacksFlow() && all.Coverage.MayLack(d.table):
		return "the flow dump may be cut off where they are", report.CollectAgain
	case openflow.TooLargeToDump(all.sharing[d.clause]):
		return "thousands of rules share one flow, which Open vSwitch installs but finds too large to dump",
			report.LookForExcludedFlow
	case all.EarlyDump != nil && d.dependsOnMoment() && !all.earlier[d.same()]:
		return all.EarlyDump.Cause(), report.CollectAgain
	}
	return "", remedy
}

// dependsOnMoment reports whether a change to the databases can make a bridge that was right differ so.
func (d difference) dependsOnMoment() bool {
	return d.kind != report.ForeignFlow && !d.present && !d.inherent
}
