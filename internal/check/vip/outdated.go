package vip

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/daemon"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// OnOutdatedBridge stands in for Check when the bridge is from before an upgrade,
// so that its stages are not known. One thing holds in every release: a VIP
// with backends does not work on a datapath where no flow leads it to a group.
var OnOutdatedBridge = analysis.Check{
	Name: "vip-on-outdated-bridge", Needs: evidence.Intent | evidence.Flows,
	After: []string{daemon.Upgrade.Name}, Run: findUnbalanced,
}

type vipOnDatapath struct {
	datapath uint64
	vip      ovn.VIPKey
}

func findUnbalanced(pass *analysis.Pass) (result analysis.Result) {
	if pass.Results[daemon.Upgrade.Name].Distrusts == 0 {
		return result
	}
	balanced, punting := map[vipOnDatapath]bool{}, map[vipOnDatapath]*openflow.Flow{}
	for f := range pass.Bridge.Flows() {
		key, named := ovn.VIPOf(f)
		metadata, placed := f.Match.Exact(openflow.Metadata.All())
		if !named || !placed {
			continue
		}
		f.Actions.Groups(func(uint32) { balanced[vipOnDatapath{metadata.Lo, key}] = true })
		if _, punts := balancerPunt(f); punts {
			punting[vipOnDatapath{metadata.Lo, key}] = f
		}
	}
	for _, dp := range pass.Datapaths {
		for _, claims := range dp.Served {
			i := slices.IndexFunc(claims, pass.Target.Has)
			if i < 0 || dp.StandbyFor(claims[i]) {
				continue
			}
			v, at := claims[i], vipOnDatapath{dp.Key, claims[i].ID}
			mayLackGroup := func(v *expect.VIP) bool { return !needsGroup(dp, v) }
			if balanced[at] || pass.Coverage.Damaged() || slices.ContainsFunc(claims, mayLackGroup) {
				result.Record(dp, v, analysis.NotJudged, "the bridge is from before an upgrade")
				continue
			}
			result.Record(dp, v, analysis.Failed, "")
			f := report.Finding{
				Kind: report.FlowMissing, Layer: report.OpenFlow, Subject: v.Subject(dp),
				Want: endpoint.Strings(v.Usable), Remedy: report.FinishUpgrade,
				Message: "no flow balances it, and ovn-controller installs none before its upgrade",
			}
			if flow := punting[at]; flow != nil {
				f.Kind, f.Flow = report.Punted, flow.String()
				f.Message = "new connections are still sent to the controller, " +
					"which changes no flow before its upgrade"
			}
			result.Add(f)
		}
	}
	return result
}

// needsGroup reports whether every release gives v a flow with a group on dp.
func needsGroup(dp *expect.Datapath, v *expect.VIP) bool {
	plainVIP := len(v.Usable) > 0 && v.Problem == "" && !v.LB.Distributed && !v.LB.StatelessNAT
	if dp.Router {
		isGateway := dp.Intent.Chassis != "" || len(dp.Active) > 0
		return plainVIP && isGateway && !dp.PartlyActive()
	}
	return plainVIP && !dp.Intent.InheritsAll
}
