package audit

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Check is the audit. It names northbound rows only if the evidence has their Owners.
var Check = analysis.Check{
	Name: "audit", Needs: evidence.Placement | evidence.Flows, Uses: evidence.AuditRows, Run: run,
}

func run(pass *analysis.Pass) (result analysis.Result) {
	switch {
	case !pass.Coverage.Parts.Has(evidence.AuditRows):
		result.Add(unverified(report.CollectAgain, "the evidence has only the southbound rows that bear on load "+
			"balancers, as a version 1 capture does, so the bridge was not audited"))
	case pass.Chassis == "":
		result.Add(unverified(report.NameChassis, "without a chassis, nothing says which flows the bridge should have"))
	case pass.Coverage.Flows == evidence.Gaps:
		result.Add(unverified(report.CollectAgain,
			"the flow dump is damaged or filtered, so the bridge was not audited"))
	case len(pass.Placement.Datapaths) == 0 && hasLogicalDatapath(pass.Bridge):
		// To call these flows stale would advise a restart, which removes all that still works.
		result.Add(unverified(report.RefillNorthbound,
			"the southbound database has no datapaths, though the bridge has flows for some, so it was not audited"))
	default:
		return judge(pass)
	}
	return result
}

func judge(pass *analysis.Pass) (result analysis.Result) {
	a := compare(pass.Evidence, pass.Topology())
	proved, unproved := separateDoubts(pass, a.differences)
	result.Findings, result.Own = append(findings(proved), unproved...), ptr.To(a.counts)
	result.WantsOwners = !pass.Collected.Has(evidence.Owners) && slices.ContainsFunc(proved, difference.mayHaveOrigin)
	explained := len(unproved) > 0 || slices.ContainsFunc(proved, func(d difference) bool { return !d.warning })
	if why, remedy := a.judgedNothing(); why != "" && !explained {
		result.Add(unverified(remedy, why))
	}
	return result
}

func unverified(remedy report.Remedy, message string) report.Finding {
	return report.Finding{Kind: report.Unverified, Key: "audit", Message: message, Remedy: remedy}
}
