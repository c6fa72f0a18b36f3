package audit

import (
	"fmt"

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

	differences, compared := compare(node{
		southbound: pass.Southbound.With(pass.DatapathRows), northbound: pass.OwnerRows.With(pass.Northbound), local: pass.Local.Snapshot,
		bridge: pass.Bridge, bridgeName: pass.BridgeName, chassis: pass.Chassis, datapaths: pass.Placement.Local(pass.Chassis, pass.Interfaces),
	})
	var proved, unproved []difference
	filtered := pass.Coverage.Flows != evidence.Whole && !hasDefaults(pass.Bridge)
	for _, d := range differences {
		if pass.Southbound.Torn() || d.lacksFlow() && (filtered || pass.Coverage.MayLack(d.table)) {
			unproved = append(unproved, d)
		} else {
			proved = append(proved, d)
		}
	}
	result.Findings, result.Compared = findings(proved), &compared
	if len(unproved) > 0 {
		why := "the flow dump may be cut off where they are"
		if pass.Southbound.Torn() {
			why = "the southbound database's file is cut off"
		} else if filtered {
			why = "the flow dump has none of the default flows that every bridge has, and so is filtered or cut off"
		}
		cannotVerify(report.CollectAgain, "%s cannot be judged, since %s; as far as the evidence goes, %s",
			plaintext.Count(len(unproved), "difference"), why, sentence(unproved[:1]))
	}
	return result
}
