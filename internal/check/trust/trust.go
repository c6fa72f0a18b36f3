// Package trust asks whether the evidence is whole, and whether its parts are
// of one node and one deployment.
package trust

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// Check reports what is wrong with the evidence. The checks that compare the
// bridge with the databases follow it.
var Check = analysis.Check{
	Name: "trust", Needs: evidence.Intent, Uses: evidence.Placement | evidence.Flows, Run: run,
}

// WithoutIntent is Check for a question that leaves the load balancers and their groups out.
var WithoutIntent = analysis.Check{
	Name: Check.Name, Uses: Check.Uses,
	Run: func(pass *analysis.Pass) analysis.Result {
		return (&inspection{Pass: pass, withoutIntent: true}).inspect()
	},
}

type inspection struct {
	*analysis.Pass
	withoutIntent bool
	result        analysis.Result
}

func run(pass *analysis.Pass) analysis.Result { return (&inspection{Pass: pass}).inspect() }

func (t *inspection) inspect() analysis.Result {
	switch {
	case t.Placement == nil && t.withoutIntent:
		t.cannotVerify(report.GiveSouthbound,
			"without the southbound database, nothing says which flows the bridge should have")
	case t.Placement == nil:
		t.cannotVerify(report.GiveSouthbound,
			"without the southbound database, flows cannot be tied to datapaths; only stale punts were looked for")
		if t.Bridge != nil {
			t.reportDamage()
		}
	case !t.evidenceFits():
		t.result.Distrusts = evidence.Placement
	}
	return t.result
}

func (t *inspection) cannotVerify(remedy report.Remedy, format string, args ...any) {
	t.result.Add(report.Finding{Kind: report.Unverified, Message: fmt.Sprintf(format, args...), Remedy: remedy})
}

// evidenceFits reports what is wrong with the evidence, and whether its parts
// belong together well enough to be compared.
func (t *inspection) evidenceFits() bool {
	p := t.Placement
	takesInterface := func(port ovnsb.Port) bool { return port.Type == "" || port.Type == "localport" }
	switch {
	case len(p.Datapaths) > 0 && len(t.Placed) == 0 && !t.withoutIntent:
		t.cannotVerify(report.UseOneDeployment,
			"the northbound and southbound databases have no switch or router in common")
		return false
	case len(p.Datapaths) == 0 && len(t.Intent.Datapaths) > 0:
		t.cannotVerify(report.RecomputeNorthd,
			"the southbound database has no datapaths: it is another deployment's, or ovn-northd has not run")
		return false
	// An idle node may have interfaces left over, but then other nodes have ports.
	case len(t.Interfaces) > 0 && !slices.ContainsFunc(p.Ports, takesInterface):
		t.cannotVerify(report.RefillNorthbound, "the bridge has interfaces for logical ports, such as %q, "+
			"and the southbound database has none of them", t.Interfaces[0].LogicalPort)
	case t.Chassis == "" && t.Bridge != nil && len(t.Datapaths) == 0:
		t.cannotVerify(report.NameChassis,
			"the bridge has no datapath, and without a chassis nothing says which it should have")
	case t.Chassis != "" && !t.Registered && len(p.Ports) > 0:
		t.cannotVerify(report.LookAtChassis,
			"the southbound database does not list the chassis %q, so some of its datapaths may be left out", t.Chassis)
	}
	if t.Bridge == nil && t.withoutIntent {
		t.cannotVerify(report.CaptureFlows, "the evidence has no flows of the bridge")
		return true
	} else if t.Bridge == nil {
		t.cannotVerify(report.CaptureFlows,
			"the evidence has no flows of the bridge, so only the two databases were compared; "+
				"any difference between them has its own finding")
		return true
	}
	t.reportDamage()
	if why := t.foreignDump(); why != "" {
		t.cannotVerify(report.UseOwnBridge, "%s", why)
		return false
	}
	return true
}

func (t *inspection) reportDamage() {
	for _, damage := range t.Coverage.Damage {
		t.cannotVerify(report.CollectAgain, "%s", damage)
	}
	plainText := t.Coverage.Flows != evidence.Whole && len(t.Coverage.Damage) == 0
	if b := t.Bridge; plainText && !t.withoutIntent && len(b.Groups) == 0 && len(b.UsedGroups()) > 0 {
		t.cannotVerify(report.CollectAgain, "the evidence has flows but no dump of their groups")
	}
	if t.Coverage.Headless() && t.Coverage.NoFlows {
		t.cannotVerify(report.CollectAgain, "the flow dump has no flows: it is cut, or the bridge was empty")
	} else if t.Coverage.Headless() {
		t.cannotVerify(report.CollectUncut, "the flow dump begins in table %d: its head is cut off, "+
			"as sos does to output over 25 MiB", t.Coverage.FirstTable)
	}
}
