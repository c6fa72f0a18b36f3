package vip

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// WithoutSouthbound stands in for Check when flows cannot be tied to datapaths
// and no backend's health is known. One thing holds all the same: if every row
// with a VIP has backends and no health check, no flow may punt its new connections.
var WithoutSouthbound = analysis.Check{
	Name: "vip-without-southbound", Needs: evidence.Intent | evidence.Flows, Run: findPunts,
}

func findPunts(pass *analysis.Pass) (result analysis.Result) {
	if pass.Placement != nil {
		return result
	}
	rows := map[ovn.VIPKey][]*expect.VIP{}
	for _, lb := range pass.Intent.LoadBalancers {
		for _, v := range pass.VIPs[lb] {
			rows[v.ID] = append(rows[v.ID], v)
		}
	}
	mayBeEmpty := func(v *expect.VIP) bool {
		return len(v.Usable) == 0 || v.HealthChecked || v.LB.Distributed || v.Problem != ""
	}
	seen := map[expect.Subject]bool{}
	for f := range pass.Bridge.Flows() {
		punt, ok := balancerPunt(f)
		if !ok {
			continue
		}
		key, named := ovn.VIPOf(f)
		metadata, placed := f.Match.Exact(openflow.Metadata.All())
		i := slices.IndexFunc(rows[key], pass.Target.Has)
		if !named || !placed || i < 0 || slices.ContainsFunc(rows[key], mayBeEmpty) {
			continue
		}
		v := rows[key][i]
		subject := v.Subject(nil)
		subject.Datapath, subject.DatapathKey = fmt.Sprintf("metadata=%#x", metadata.Lo), metadata.Lo
		if seen[subject] {
			continue
		}
		seen[subject] = true
		result.Record(nil, v, analysis.Failed, "")
		result.Add(report.Finding{
			Kind: report.Punted, Subject: subject, Want: endpoint.Strings(v.Usable), Flow: f.String(),
			Message: "new connections are sent to the controller, " + punt.Effect,
			Remedy:  report.CheckWithSouthbound,
		})
	}
	return result
}

// balancerPunt reports whether f rejects as an empty VIP's flow does. An ACL
// can do the same, but at a priority of 1000 or more.
func balancerPunt(f *openflow.Flow) (ovn.Punt, bool) {
	for _, action := range f.Actions {
		if c, ok := action.(*openflow.Controller); ok && f.Priority < aclPriorityOffset && ovn.RequiresNew(f) {
			p := ovn.DecodePunt(c)
			return p, p.Handling != ovn.Drops
		}
	}
	return ovn.Punt{}, false
}
