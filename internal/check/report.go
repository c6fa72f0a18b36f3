package check

import (
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/daemon"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/version"
)

// Report concludes an outcome, whose Findings may since have been settled.
func (o *Outcome) Report(listHealthy bool) *report.Report {
	r := o.Draft(listHealthy)
	r.Conclude()
	return r
}

// Draft is Report for a caller that has more to add before it concludes.
func (o *Outcome) Draft(listHealthy bool) *report.Report {
	e := o.Pass.Evidence
	r := &report.Report{
		Chassis: e.Chassis, Host: e.Host(), Time: reportTime(e.Time), Platform: e.Platform(), Access: e.Access,
		Versions: report.Versions{OVNVerify: version.String(), OVN: e.OVNVersion(), OVS: e.OVSVersion()},
		Summary:  report.Summary{VIPs: len(o.VIPs) + o.CountWithoutRow(o.Findings), Datapaths: o.Datapaths},
		Audit:    o.Audit, Judged: o.Judged, Findings: o.Findings, Notes: slices.Clone(o.Notes),
		Controller: daemon.Advise(e), Hints: o.hints(), FlowUse: o.flowUse(o.Findings),
	}
	// A capture lacks this address, so it is kept only where a command needs it. The two reports are otherwise equal.
	needsAddress := func(f report.Finding) bool { return f.Remedy.Command.Place == report.AtNorthbound }
	if !slices.ContainsFunc(r.Findings, needsAddress) {
		r.Access.Northbound = ""
	}
	r.Connections = o.Connections()
	if listHealthy {
		r.Healthy = o.healthy()
	}
	return r
}

// Connections says which of them were read. It is empty if the evidence says nothing of them.
func (o *Outcome) Connections() conntrack.Scope {
	if !o.Pass.Coverage.Parts.Has(evidence.Connections) {
		return ""
	}
	return o.Pass.Connections.Scope
}

// CountWithoutRow counts the findings' VIPs that only the bridge or only Kubernetes has.
// One that rightly has no row is left out, since OVN has nothing of it to verify.
func (o *Outcome) CountWithoutRow(findings []report.Finding) int {
	vips := map[expect.Subject]bool{}
	for _, f := range findings {
		if f.VIP != "" && f.LoadBalancer == "" && f.LoadBalancerUUID == "" && !f.Emptiness.NoVIP {
			vips[f.Anywhere()] = true
		}
	}
	for v := range o.VIPs {
		if v.LB.Name == "" && v.LB.UUID == "" { // as an importer may build one
			delete(vips, v.Subject(nil))
		}
	}
	return len(vips)
}

func (o *Outcome) healthy() (list []report.Healthy) {
	broken := map[expect.Subject]bool{}
	for _, f := range o.Findings {
		if f.IsError() {
			broken[f.Subject] = true
		}
	}
	for _, v := range analysis.Own[[]vip.Verified](o.Pass) {
		if subject := v.VIP.Subject(v.Datapath); len(v.Backends) > 0 && !broken[subject] {
			list = append(list, report.Healthy{Subject: subject, Backends: endpoint.Strings(v.Backends)})
		}
	}
	return list
}

// reportTime drops a date that JSON cannot hold, which only a damaged file has.
func reportTime(t time.Time) time.Time {
	if t.UTC().Year() > 9999 {
		return time.Time{}
	}
	return t.UTC().Truncate(time.Second)
}
