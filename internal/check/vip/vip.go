// Package vip asks whether the bridge balances each VIP as its row says. It
// evaluates a connection's first packet up to its group, compares that with
// the expected group, and follows each backend through the hairpin and
// affinity stages. For a fault, it finds the first layer that is wrong.
package vip

import (
	"fmt"
	"net/netip"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Check judges each VIP on each local datapath. Without a dump, it holds the
// two databases against each other.
var Check = analysis.Check{Name: "vip", Needs: evidence.Intent | evidence.Placement, Uses: evidence.Flows, Run: run}

// A Verified is a VIP that is right on one datapath. A list of them is the check's Own result.
type Verified struct {
	Datapath *expect.Datapath
	VIP      *expect.VIP
	// Backends is empty if it is rightly not balanced.
	Backends []netip.AddrPort
	// Won is set if another load balancer has the VIP too, and the bridge follows this one.
	Won bool
}

// A task is some VIPs of one datapath.
type task struct {
	datapath *expect.Datapath
	vips     [][]*expect.VIP
	result   analysis.Result
	verified []Verified
}

func run(pass *analysis.Pass) (result analysis.Result) {
	const vipsPerTask = 512
	var tasks []*task
	for _, dp := range pass.Datapaths {
		served := dp.Served
		if pass.Target.Narrows() {
			unasked := func(claims []*expect.VIP) bool { return !slices.ContainsFunc(claims, pass.Target.Has) }
			served = slices.DeleteFunc(slices.Clone(served), unasked)
		}
		if len(served) == 0 || !verifiable(pass, dp, served, &result) {
			continue
		}
		for some := range slices.Chunk(served, vipsPerTask) {
			tasks = append(tasks, &task{datapath: dp, vips: some})
		}
	}
	judgeAll(pass, tasks)
	var findings, passed int
	for _, t := range tasks {
		findings, passed = findings+len(t.result.Findings), passed+len(t.verified)
	}
	result.Findings = slices.Grow(result.Findings, findings)
	verified := make([]Verified, 0, passed)
	for _, t := range tasks {
		verified = append(verified, t.verified...)
		result.Findings = append(result.Findings, t.result.Findings...)
		result.Judged = append(result.Judged, t.result.Judged...)
		result.Wants.Add(t.result.Wants)
		for _, note := range t.result.Notes {
			result.Note(note)
		}
	}
	result.Own = verified
	findUnplacedGateways(pass, &result)
	return result
}

// verifiable reports whether a datapath's VIPs can be judged one by one. If not, it adds why.
func verifiable(pass *analysis.Pass, dp *expect.Datapath, served [][]*expect.VIP, result *analysis.Result) bool {
	f := report.Finding{Kind: report.Unverified, Subject: dp.Subject()}
	switch {
	case dp.Pipeline == nil:
		f.Message = "the southbound database names no load balancing stage for this datapath"
		f.Remedy = report.RecomputeNorthd
	case pass.Bridge == nil || dp.Installed.Any():
		return true
	case pass.Coverage.MayLackAll(ovn.FirstStage, dp.Balancer):
		f.Message, f.Remedy = "the dump has no flows of this datapath, but it may be cut", report.CollectAgain
	default:
		f.Kind, f.Layer = report.DatapathMissing, report.OpenFlow
		f.Message = "the bridge has no flows of this datapath, which should serve " +
			plaintext.Count(len(served), "VIP")
		f.Remedy = report.RestartController
	}
	active := slices.DeleteFunc(slices.Concat(served...), dp.StandbyFor)
	for _, v := range active {
		result.Record(dp, v, analysis.NotJudged, f.Message)
	}
	if len(active) > 0 || dp.Pipeline == nil {
		result.Add(f)
	}
	return false
}

// findUnplacedGateways reports this chassis's gateway routers that northd has
// not made a datapath of.
func findUnplacedGateways(pass *analysis.Pass, result *analysis.Result) {
	asked := func(lb *ovnnb.LoadBalancer) bool { return slices.ContainsFunc(pass.VIPs[lb], pass.Target.Has) }
	for i := range pass.Intent.Datapaths {
		dp := &pass.Intent.Datapaths[i]
		isOurs := dp.Chassis != "" && dp.Chassis == pass.Chassis
		if isOurs && !pass.Placed[dp] && slices.ContainsFunc(dp.LoadBalancers, asked) {
			result.Add(report.Finding{Kind: report.DatapathMissing, Subject: expect.Subject{Datapath: dp.Name},
				Layer: report.Southbound, Remedy: report.RecomputeNorthd,
				Message: "this gateway router is not in the southbound database"})
		}
	}
}

func judgeAll(pass *analysis.Pass, tasks []*task) {
	const mostWorkers = 4 // the node's other cores have work of their own
	var workers errgroup.Group
	workers.SetLimit(min(runtime.GOMAXPROCS(0), mostWorkers))
	for _, t := range tasks {
		workers.Go(func() error {
			j := &judge{Pass: pass}
			for _, claims := range t.vips {
				j.record(t, claims, j.decide(t.datapath, claims))
			}
			return nil
		})
	}
	_ = workers.Wait() // none fails
}

// record turns a judgement of the rows that claim one VIP into the task's result.
func (j *judge) record(t *task, claims []*expect.VIP, r judgement) {
	dp, result := t.datapath, &t.result
	if r.note != "" {
		result.Note(r.note)
	}
	status, why := analysis.Passed, ""
	switch named := j.Target.Service != "" || j.Target.VIP.IsValid(); {
	// A VIP that OVN is not to balance does not count as verified. Whoever names it learns why.
	case r.exempt && named:
		status, why = analysis.NotJudged, r.message
		result.Add(report.Finding{Kind: report.Unverified, Subject: r.vip.Subject(dp),
			Message: why, Remedy: r.remedy})
	case r.exempt:
		status = analysis.Irrelevant
		result.Note(r.message)
	case r.balanced:
		t.verified = append(t.verified, Verified{Datapath: dp, VIP: r.vip, Backends: r.want, Won: r.won})
	case r.kind == report.NoBackends:
		t.verified = append(t.verified, Verified{Datapath: dp, VIP: r.vip, Won: r.won})
	case r.kind == report.Unverified:
		status, why = analysis.NotJudged, r.message
	case r.failed():
		status = analysis.Failed
	}
	for _, v := range claims {
		hasFinding := v == r.vip && r.kind != ""
		if hasFinding || !dp.StandbyFor(v) {
			result.Record(dp, v, status, why)
		}
	}
	if r.kind != "" {
		j.report(dp, r, result)
	}
}

// report adds a judgement's finding, with a fault's cause.
func (j *judge) report(dp *expect.Datapath, r judgement, result *analysis.Result) {
	f := report.Finding{
		Kind: r.kind, Severity: r.severity, Subject: r.vip.Subject(dp), Message: r.message,
		Want: endpoint.Strings(r.want), Have: endpoint.Strings(r.have), Flow: report.FlowText(r.flow),
		Handling: r.handling, Transient: r.transient, Cause: r.cause,
	}
	switch {
	case r.isFault():
		why := j.cause(dp, r)
		f.Layer, f.Remedy = why.layer, why.remedy
		f.Transient, f.Explained = r.severity == report.Warning, why.because != ""
		if f.Explained {
			f.Message += ": " + why.because
		}
		if why.flow != nil {
			f.LogicalFlow = why.flow.String()
		}
		f.Parts, r.undecided = lastingParts(r, why), why.undecided
	case r.uncertain || r.transient:
		f.Remedy = report.CollectAgain
	}
	if r.undecided {
		result.Wants.Add(j.FlowRequest(r.vip.LB))
	}
	result.Add(f)
}

// lastingParts says what of a fault stays the same while the VIP's backends, and
// with them its flow, keep changing. Otherwise a rollout could hide it for ever.
// It returns nil if that is only the flow and its buckets.
func lastingParts(r judgement, why cause) (parts []string) {
	switch {
	case r.kind == report.ConntrackMissing:
		return []string{string(r.kind)} // the flow that it lacks names no backend
	case why.layer == report.Northbound:
		return []string{string(r.kind) + " " + why.remedy.String()}
	case r.kind != report.BackendsDiffer:
		return nil
	}
	have := endpoint.Sorted(r.have)
	for _, backend := range endpoint.Without(r.want, have) {
		parts = append(parts, "lacks "+backend.String())
	}
	for _, backend := range endpoint.Without(have, r.want) {
		parts = append(parts, "has "+backend.String())
	}
	// A bridge that stands still is wrong, whatever is asked of it meanwhile.
	return append(parts, fmt.Sprint(r.flow, r.have))
}
