package audit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Check is the audit. It names northbound rows only if the evidence has their Owners.
var Check = analysis.Check{Name: "audit", Needs: evidence.Placement | evidence.Flows, Uses: evidence.AuditRows, Run: run}

func run(pass *analysis.Pass) (result analysis.Result) {
	cannotVerify := func(remedy report.Remedy, format string, args ...any) {
		result.Add(report.Finding{Kind: report.Unverified, Key: "audit", Message: fmt.Sprintf(format, args...), Remedy: remedy})
	}
	switch {
	case !pass.Coverage.Parts.Has(evidence.AuditRows):
		cannotVerify(report.CollectAgain,
			"the evidence has only the southbound rows that bear on load balancers, as a version 1 capture does, so the bridge was not audited")
		return result
	case pass.Chassis == "":
		cannotVerify(report.NameChassis, "without a chassis, nothing says which flows the bridge should have")
		return result
	case pass.Coverage.Flows == evidence.Gaps:
		cannotVerify(report.CollectAgain, "the flow dump is damaged, so the bridge was not audited")
		return result
	}

	differences, compared := compare(pass.Evidence, pass.Topology())
	doubts := newDoubts(pass, differences)
	var proved []difference
	unproved, remedies := map[string][]difference{}, map[string]report.Remedy{}
	for _, d := range differences {
		if why, remedy := doubts.about(d); why != "" {
			unproved[why], remedies[why] = append(unproved[why], d), remedy
		} else {
			proved = append(proved, d)
		}
	}
	result.Findings, result.Own = findings(proved), &compared
	for _, why := range slices.Sorted(maps.Keys(unproved)) {
		cannotVerify(remedies[why], "%s cannot be judged, since %s; as far as the evidence goes, %s",
			plaintext.Count(len(unproved[why]), "difference"), why, sentence(unproved[why][:1]))
	}
	return result
}
