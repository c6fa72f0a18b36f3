// Package vip asks whether the bridge balances each VIP as its row says. It
// evaluates a connection's first packet up to its group, compares that with
// the expected group, and follows each backend through the hairpin and
// affinity stages. For a fault, it finds the first layer that is wrong.
package vip

import (
	"runtime"
	"slices"
	"sync"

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

// A task is some VIPs of one datapath.
type task struct {
	datapath *expect.Datapath
	vips     [][]*expect.VIP
	result   analysis.Result
}

func run(pass *analysis.Pass) (result analysis.Result) {
	const vipsPerTask = 512
	var tasks []*task
	for _, dp := range pass.Datapaths {
		served := dp.Served
		if pass.Target.Narrows() {
			served = slices.DeleteFunc(slices.Clone(served), func(claims []*expect.VIP) bool { return !slices.ContainsFunc(claims, pass.Target.Has) })
		}
		if len(served) == 0 || !verifiable(pass, dp, served, &result) {
			continue
		}
		for some := range slices.Chunk(served, vipsPerTask) {
			tasks = append(tasks, &task{datapath: dp, vips: some})
		}
	}
	judgeAll(pass, tasks)
	var findings, verified int
	for _, t := range tasks {
		findings, verified = findings+len(t.result.Findings), verified+len(t.result.Verified)
	}
	result.Findings, result.Verified = slices.Grow(result.Findings, findings), slices.Grow(result.Verified, verified)
	for _, t := range tasks {
		result.Findings = append(result.Findings, t.result.Findings...)
		result.Verified = append(result.Verified, t.result.Verified...)
		result.Counted = append(result.Counted, t.result.Counted...)
		result.Omitted = append(result.Omitted, t.result.Omitted...)
		result.Wants.Add(t.result.Wants)
		for _, note := range t.result.Notes {
			result.Note(note)
		}
	}
	findUnplacedGateways(pass, &result)
	return result
}

// verifiable counts a datapath's VIPs, and reports what keeps all of them from
// being judged one by one.
func verifiable(pass *analysis.Pass, dp *expect.Datapath, served [][]*expect.VIP, result *analysis.Result) bool {
	before := len(result.Counted)
	for _, claims := range served {
		for _, v := range claims {
			if !dp.StandbyFor(v) {
				result.Counted = append(result.Counted, v)
			}
		}
	}
	serves := len(result.Counted) > before
	if serves {
		result.Datapaths++
	}
	switch {
	case dp.Pipeline == nil:
		result.Add(report.Finding{Kind: report.Unverified, Subject: dp.Subject(), Remedy: report.RecomputeNorthd,
			Message: "the southbound database names no load balancing stage for this datapath"})
	case pass.Bridge == nil || dp.Installed.Any():
		return true
	case !serves:
	case pass.Coverage.MayLackAll(ovn.FirstStage, dp.Balancer):
		result.Add(report.Finding{Kind: report.Unverified, Subject: dp.Subject(), Remedy: report.CollectAgain,
			Message: "the dump has no flows of this datapath, but it may be cut"})
	default:
		result.Add(report.Finding{Kind: report.DatapathMissing, Subject: dp.Subject(), Layer: report.OpenFlow, Remedy: report.RestartController,
			Message: "the bridge has no flows of this datapath, which should serve " + plaintext.Count(len(served), "VIP")})
	}
	return false
}

// findUnplacedGateways reports this chassis's gateway routers that northd has
// not made a datapath of.
func findUnplacedGateways(pass *analysis.Pass, result *analysis.Result) {
	asked := func(lb *ovnnb.LoadBalancer) bool { return slices.ContainsFunc(pass.VIPs[lb], pass.Target.Has) }
	for i := range pass.Intent.Datapaths {
		dp := &pass.Intent.Datapaths[i]
		if dp.Chassis != "" && dp.Chassis == pass.Chassis && !pass.Placed[dp] && slices.ContainsFunc(dp.LoadBalancers, asked) {
			result.Add(report.Finding{Kind: report.DatapathMissing, Subject: expect.Subject{Datapath: dp.Name},
				Layer: report.Southbound, Remedy: report.RecomputeNorthd, Message: "this gateway router is not in the southbound database"})
		}
	}
}

func judgeAll(pass *analysis.Pass, tasks []*task) {
	const mostWorkers = 4 // the node's other cores have work of their own
	queue := make(chan *task, len(tasks))
	for _, t := range tasks {
		queue <- t
	}
	close(queue)
	var workers sync.WaitGroup
	for range min(len(tasks), runtime.GOMAXPROCS(0), mostWorkers) {
		workers.Go(func() {
			j := &judge{Pass: pass}
			for t := range queue {
				for _, claims := range t.vips {
					j.record(t.datapath, j.decide(t.datapath, claims), &t.result)
				}
			}
		})
	}
	workers.Wait()
}

// leaveOut keeps a VIP that OVN is not to balance from counting as verified. Whoever names it learns why.
func (j *judge) leaveOut(dp *expect.Datapath, r judgement, result *analysis.Result) {
	if j.Target.Service == "" && !j.Target.VIP.IsValid() {
		result.Note(r.message)
		result.Omitted = append(result.Omitted, r.vip)
		return
	}
	result.Add(report.Finding{
		Kind: report.Unverified, Subject: r.vip.Subject(dp), Message: r.message, Remedy: report.AskNodeDNS,
	})
}

// record turns a judgement into the check's result, and finds a fault's cause.
func (j *judge) record(dp *expect.Datapath, r judgement, result *analysis.Result) {
	if r.note != "" {
		result.Note(r.note)
	}
	switch {
	case r.exempt:
		j.leaveOut(dp, r, result)
	case r.balanced:
		result.Verified = append(result.Verified, analysis.Verified{Datapath: dp, VIP: r.vip, Backends: r.want, Won: r.won})
	case r.kind == report.NoBackends:
		result.Verified = append(result.Verified, analysis.Verified{Datapath: dp, VIP: r.vip, Won: r.won})
	}
	if r.kind == "" {
		return
	}
	f := report.Finding{
		Kind: r.kind, Severity: r.severity, Subject: r.vip.Subject(dp), Message: r.message,
		Want: endpoint.Strings(r.want), Have: endpoint.Strings(r.have), Flow: report.FlowText(r.flow),
		Handling: r.handling, Transient: r.transient,
	}
	switch {
	case r.isFault():
		why := j.cause(dp, r)
		f.Layer, f.Remedy, r.undecided = why.layer, why.remedy, why.undecided
		f.Transient, f.Explained = r.severity == report.Warning, why.because != ""
		if f.Explained {
			f.Message += ": " + why.because
		}
		if why.flow != nil {
			f.LogicalFlow = why.flow.String()
		}
	case r.uncertain || r.transient:
		f.Remedy = report.CollectAgain
	}
	if r.undecided {
		result.Wants.Add(j.FlowRequest(r.vip.LB))
	}
	result.Counted = append(result.Counted, r.vip)
	result.Add(f)
}
