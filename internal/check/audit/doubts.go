package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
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
		for _, d := range compare(early.Then, topology.New(early.Then)).differences {
			atDumpTime[d.id()] = true
		}
	}

	byFlaw, remedies := map[string][]difference{}, map[string]report.Remedy{}
	for _, d := range differences {
		flaw, remedy := "", report.CollectAgain
		switch {
		case pass.Southbound.Torn():
			flaw = "the southbound database's file is cut off"
		case d.lacksFlow() && filtered:
			flaw = "the flow dump has none of the default flows that every bridge has, and so is filtered or cut off"
		case d.lacksFlow() && pass.Coverage.MayLack(d.table):
			flaw = "the flow dump may be cut off where they are"
		case d.lacksFlow() && d.logicalFlow != nil && pass.Coverage.MayLackPriority(d.logicalFlow.priority):
			flaw = "the flow dump is sorted, and may be cut off where they are"
		case openflow.TooLargeToDump(sharing[d.clause]):
			flaw, remedy = tooLarge, report.LookForExcludedFlow
		case d.uninterpreted != "":
			flaw = fmt.Sprintf("a flow has %.80s, which ovnverify does not interpret", d.uninterpreted)
			remedy = report.Remedy{}
		case pass.EarlyDump != nil && d.dependsOnMoment() && !atDumpTime[d.id()]:
			flaw = pass.EarlyDump.Cause()
		}
		byFlaw[flaw], remedies[flaw] = append(byFlaw[flaw], d), remedy
	}
	proved = byFlaw[""]
	delete(byFlaw, "")
	for _, flaw := range slices.Sorted(maps.Keys(byFlaw)) {
		f := unverified(remedies[flaw], fmt.Sprintf("%s cannot be judged, since %s; at face value, %s",
			plaintext.Count(len(byFlaw[flaw]), "difference"), flaw, sentence(byFlaw[flaw][:1])))
		unproved = append(unproved, f)
	}
	return proved, unproved
}

// dependsOnMoment reports whether a change to the databases can make a bridge that was right differ so.
func (d difference) dependsOnMoment() bool {
	return d.kind != report.ForeignFlow && !d.present && !d.byDesign
}

// judgedNothing says why finding no difference would mean nothing, or returns "". An idle node needs no flows.
// Whether the database has ports for the node's interfaces is package trust's question.
func (a *auditor) judgedNothing() (why string, remedy report.Remedy) {
	idle := !slices.ContainsFunc(a.sb.Datapaths, func(dp *topology.Datapath) bool { return a.sb.compared[dp] })
	// A datapath's flows can outlast its last local port, but a port's input flow does not.
	isInput := func(f *openflow.Flow) bool { return f.Cookie != 0 && len(written(ovnflow.Inport, f)) > 0 }
	switch {
	case idle && !a.sb.knowsInterfaces && slices.ContainsFunc(a.bridge.Tables[0], isInput):
		return "the southbound database binds no port to this chassis, though the bridge has flows for some",
			report.LookAtChassis
	case idle:
	case a.counts.LogicalFlows == a.counts.LogicalFlowsNotCompared:
		why = "the southbound database has no logical flow that could be compared for this node's datapaths"
	case !a.sawPort:
		why = "none of this node's ports is of a kind that the audit compares"
	}
	return why, remedy
}

func hasLogicalDatapath(bridge *openflow.Bridge) bool {
	for f := range bridge.Flows() {
		if _, exact := f.Match.Exact(openflow.Metadata.All()); exact && f.Cookie != 0 {
			return true
		}
	}
	return false
}
