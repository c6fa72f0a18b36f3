package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A differenceID is the same in every sample that shows a difference.
type differenceID struct {
	kind     report.Kind
	datapath uint64
	identity string
}

func (d difference) id() differenceID { return differenceID{d.kind, d.datapathKey(), d.identity} }

// A lostClause is a flow that conjunctions at one level share, and the dump lacks. It is zero for other differences.
type lostClause struct {
	level levelKey
	match string
}

const tooLarge = "thousands of rules share one flow, which Open vSwitch installs but finds too large to dump"

// separateDoubts returns the differences that the evidence proves, and a finding for each flaw of the evidence
// that could explain some of the others.
func separateDoubts(pass *analysis.Pass, differences []difference) (proved []difference, unproved []report.Finding) {
	filtered := pass.Coverage.Flows != evidence.Whole && !hasDefaults(pass.Bridge)
	sharing := map[lostClause]int{} // how many conjunctions lack each
	for _, d := range differences {
		sharing[d.clause]++
	}
	delete(sharing, lostClause{})
	atDumpTime := map[differenceID]bool{} // for a dump that is older than the databases
	if early := pass.EarlyDump; early != nil && len(differences) > 0 && !early.SouthboundCompacted {
		earlier, _ := compare(early.Then, topology.New(early.Then))
		for _, d := range earlier {
			atDumpTime[d.id()] = true
		}
	}

	byFlaw := map[string][]difference{}
	for _, d := range differences {
		var flaw string
		switch {
		case pass.Southbound.Torn():
			flaw = "the southbound database's file is cut off"
		case d.lacksFlow() && filtered:
			flaw = "the flow dump has none of the default flows that every bridge has, and so is filtered or cut off"
		case d.lacksFlow() && pass.Coverage.MayLack(d.table):
			flaw = "the flow dump may be cut off where they are"
		case openflow.TooLargeToDump(sharing[d.clause]):
			flaw = tooLarge
		case pass.EarlyDump != nil && d.dependsOnMoment() && !atDumpTime[d.id()]:
			flaw = pass.EarlyDump.Cause()
		}
		byFlaw[flaw] = append(byFlaw[flaw], d)
	}
	proved = byFlaw[""]
	delete(byFlaw, "")
	for _, flaw := range slices.Sorted(maps.Keys(byFlaw)) {
		f := unverified(report.CollectAgain, fmt.Sprintf("%s cannot be judged, since %s; as far as the evidence goes, %s",
			plaintext.Count(len(byFlaw[flaw]), "difference"), flaw, sentence(byFlaw[flaw][:1])))
		if flaw == tooLarge {
			f.Remedy = report.LookForExcludedFlow
		}
		unproved = append(unproved, f)
	}
	return proved, unproved
}

// dependsOnMoment reports whether a change to the databases can make a bridge that was right differ so.
func (d difference) dependsOnMoment() bool {
	return d.kind != report.ForeignFlow && !d.present && !d.byDesign
}
