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

	differences, compared := compare(nodeOf(pass.Evidence))
	doubts := newDoubts(pass, differences)
	var proved []difference
	unproved := map[string][]difference{}
	for _, d := range differences {
		if why := doubts.about(d); why != "" {
			unproved[why] = append(unproved[why], d)
		} else {
			proved = append(proved, d)
		}
	}
	result.Findings, result.Own = findings(proved), &compared
	for _, why := range slices.Sorted(maps.Keys(unproved)) {
		remedy := report.CollectAgain
		if why == tooLargeToDump {
			remedy = report.LookForExcludedFlow
		}
		cannotVerify(remedy, "%s cannot be judged, since %s; as far as the evidence goes, %s",
			plaintext.Count(len(unproved[why]), "difference"), why, sentence(unproved[why][:1]))
	}
	return result
}

func nodeOf(e *evidence.Evidence) node {
	return node{
		southbound: e.Southbound.With(e.DatapathRows), northbound: e.OwnerRows.With(e.Northbound),
		local: e.Local.Snapshot, bridge: e.Bridge, bridgeName: e.BridgeName,
		chassis: e.Chassis, datapaths: e.Placement.Local(e.Chassis, e.Interfaces),
	}
}
