// Package delivery asks whether each class of client reaches each backend of a
// balanced VIP, and gets the reply from the VIP. Package follow evaluates the
// connections. This one chooses them, and says which outcomes are findings.
//
// Clients that the network treats alike form a class: the pods of one subnet, or the
// hosts beyond one gateway port. Each pod tries one connection (ports.go), and each
// VIP is followed from one client of each class that can use it (targets.go). So the
// cost is the clients plus the VIPs, and not their product.
package delivery

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Check follows each VIP that is rightly balanced to each of its backends, and back.
var Check = analysis.Check{
	Name:  "delivery",
	Needs: evidence.Intent | evidence.Placement | evidence.Flows | evidence.Wiring,
	After: []string{vip.Check.Name},
	Run:   run,
}

func run(pass *analysis.Pass) (result analysis.Result) {
	verified := analysis.Own[[]vip.Verified](pass)
	if o := follow.Obstacle(pass.Node); o.Status != follow.Delivered {
		result.JudgedNothing(o.Cause)
		message := "packets were not followed to the backends: " + o.Cause
		switch {
		case !slices.ContainsFunc(verified, func(v vip.Verified) bool { return len(v.Backends) > 0 }):
		case o.Status == follow.Inconclusive:
			result.Add(report.Finding{Kind: report.Unverified, Message: message, Remedy: report.CollectAgain})
		default:
			result.Note(message)
		}
		return result
	}
	c := newChecker(pass, false)
	targets := c.plan(verified, &result)
	c.noteChainsOutOfScope(targets)
	tasks := c.followAll(targets)
	c.reportFaults(targets, &result)
	c.askForMore(tasks, &result)
	c.reportUnfollowed(targets, tasks, &result)
	return result
}
