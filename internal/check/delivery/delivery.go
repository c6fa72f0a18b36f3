// Package delivery asks whether a balanced connection reaches its backend, and
// whether the reply comes back from the VIP.
//
// Past the group, the path depends on the client: routes, SNAT and port security
// all read its address. So real ports of the node stand in as clients, and their
// packets are evaluated from table 0 until they leave the bridge. A failure
// counts only if it befalls every client that is tried.
//
// A follower sends each packet and records it as a leg. The leg's methods then
// name the cause: request.go and reply.go for a packet that left the bridge,
// causes.go for one that did not, and acl.go where policy stopped it.
// foreign.go revises the cause if the packet met a flow that is not OVN's.
package delivery

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/evidence"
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
	if o := obstacle(pass); o.cause != "" {
		result.JudgedNothing(o.cause)
		message := "packets were not followed to the backends: " + o.cause
		switch {
		case !slices.ContainsFunc(verified, func(v vip.Verified) bool { return len(v.Backends) > 0 }):
		case o.status == inconclusive:
			result.Add(report.Finding{Kind: report.Unverified, Message: message, Remedy: report.CollectAgain})
		default:
			result.Note(message)
		}
		return result
	}
	c := newChecker(pass)
	f := c.newFollower()
	targets := f.targets(verified)
	c.noteChainsOutOfScope(targets)
	targets = append(targets, f.unboundGatewayVIPs()...)
	tasks := c.followAll(targets)
	c.reportFaults(targets, &result)
	f.reportDivertedPods(targets, &result)
	c.reportUnfollowed(targets, tasks, &result)
	local := cmp.Or(pass.Local.Snapshot, pass.Southbound)
	if local.TornBefore(pass.Southbound) || pass.Southbound.TornBefore(local) {
		for i, f := range result.Findings {
			if f.Severity != report.Info && f.Kind != report.Denied {
				const why = "a database file is cut off, and may lack ports; as far as it goes, "
				result.Findings[i] = f.Doubted(why, report.CollectAgain)
			}
		}
	}
	return result
}
