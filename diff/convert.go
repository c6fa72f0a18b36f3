package diff

import (
	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// This file converts between the types of package report and their public views.

func init() {
	hook.Register(newInput)
	hook.Register(newFinding)
	hook.Register(Finding.internal)
	hook.Register(newReport)
	hook.Register((*Report).internal)
	hook.Register(newExplanation)
	hook.Register((*Explanation).internal)
}

// orEmpty is for a list that JSON never shows as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// findingState is what only this module needs of a finding. See report.Finding.
type findingState struct {
	check                string
	remedy               report.Remedy
	parts                []string
	transient, explained bool
	standsFor            []report.Finding
	emptiness            report.Emptiness
}

func newFinding(f report.Finding) Finding {
	return Finding{
		Kind: Kind(f.Kind), Severity: Severity(f.Severity), Layer: Layer(f.Layer), Subject: Subject(f.Subject), Key: f.Key,
		Want: orEmpty(f.Want), Have: orEmpty(f.Have), Message: f.Message, Remedy: f.Remedy.String(),
		Flow: f.Flow, LogicalFlow: f.LogicalFlow, Cause: f.Cause, Handling: Handling(f.Handling),
		Stage: f.Stage, Owner: f.Owner, Fails: Failure(f.Fails), Differences: f.Differences,
		state: findingState{f.Check, f.Remedy, f.Parts, f.Transient, f.Explained, f.StandsFor, f.Emptiness},
	}
}

func (f Finding) internal() report.Finding {
	s := f.state
	if s.remedy.String() != f.Remedy { // as read from JSON, or as a caller has changed it
		s.remedy = report.Remedy{Text: f.Remedy}
	}
	return report.Finding{
		Kind: report.Kind(f.Kind), Severity: report.Severity(f.Severity), Layer: report.Layer(f.Layer),
		Subject: expect.Subject(f.Subject), Key: f.Key, Want: f.Want, Have: f.Have, Message: f.Message, Remedy: s.remedy,
		Flow: f.Flow, LogicalFlow: f.LogicalFlow, Cause: f.Cause, Handling: ovn.Handling(f.Handling),
		Stage: f.Stage, Owner: f.Owner, Fails: string(f.Fails), Differences: f.Differences,
		Check: s.check, Parts: s.parts, Transient: s.transient, Explained: s.explained,
		StandsFor: s.standsFor, Emptiness: s.emptiness,
	}
}

func newReport(r *report.Report) *Report {
	if r == nil {
		return nil
	}
	return &Report{
		Version: reportVersion, Verdict: Verdict(r.Verdict), Chassis: r.Chassis, Host: r.Host, Time: r.Time,
		Versions: Versions(r.Versions), Platform: r.Platform, Via: r.Access.Pod, Connections: string(r.Connections),
		Summary: Summary(r.Summary), Audit: (*AuditSummary)(r.Audit), Judged: newJudged(r.Judged),
		Findings: orEmpty(hook.Each(r.Findings, newFinding)),
		Known:    hook.Each(r.Known, newFinding), Cleared: hook.Each(r.Cleared, newFinding),
		Healthy: hook.Each(r.Healthy, func(h report.Healthy) Healthy { return Healthy{Subject(h.Subject), h.Backends} }),
		Log:     r.Log, Notes: r.Notes, access: r.Access, controller: r.Controller, hints: r.Hints,
		FlowUse: hook.Each(r.FlowUse, func(use report.FlowUse) FlowUse { return FlowUse(use) }),
	}
}

func (r *Report) internal() *report.Report {
	access := r.access
	access.Pod = r.Via
	healthy := func(h Healthy) report.Healthy {
		return report.Healthy{Subject: expect.Subject(h.Subject), Backends: h.Backends}
	}
	return &report.Report{
		Verdict: report.Verdict(r.Verdict), Chassis: r.Chassis, Host: r.Host, Time: r.Time,
		Versions: report.Versions(r.Versions), Platform: r.Platform, Access: access,
		Connections: conntrack.Scope(r.Connections),
		Summary:     report.Summary(r.Summary), Audit: (*report.Audit)(r.Audit), Judged: r.Judged.internal(),
		Findings: hook.Each(r.Findings, Finding.internal), Known: hook.Each(r.Known, Finding.internal),
		Cleared: hook.Each(r.Cleared, Finding.internal), Healthy: hook.Each(r.Healthy, healthy),
		Log: r.Log, Notes: r.Notes, Controller: r.controller, Hints: r.hints,
		FlowUse: hook.Each(r.FlowUse, func(use FlowUse) report.FlowUse { return report.FlowUse(use) }),
	}
}

func newJudged(j report.Judged) Judged {
	public := Judged{
		Narrowed: j.Narrowed, Service: j.Service, LoadBalancer: j.Balancer, Checks: j.Checks,
		Gaps: hook.Each(j.Gaps, func(g report.Gap) Gap { return Gap(g) }),
	}
	if j.VIP.IsValid() {
		public.VIP = endpoint.Format(j.VIP)
	}
	return public
}

func (j Judged) internal() report.Judged {
	return report.Judged{
		Narrowed: j.Narrowed, Service: j.Service, Balancer: j.LoadBalancer, VIP: endpoint.Parse(j.VIP), Checks: j.Checks,
		Gaps: hook.Each(j.Gaps, func(g Gap) report.Gap { return report.Gap(g) }),
	}
}

func newExplanation(x *report.Explanation) *Explanation {
	if x == nil {
		return nil
	}
	return &Explanation{Report: newReport(x.Report), Target: x.Target, Paths: hook.Each(x.Paths, newPath), Log: x.Log}
}

func (x *Explanation) internal() *report.Explanation {
	r := x.Report.internal()
	r.Log = x.Log
	return &report.Explanation{Report: r, Target: x.Target, Paths: hook.Each(x.Paths, Path.internal)}
}

func newPath(p report.Path) Path {
	return Path{
		Subject: Subject(p.Subject), Kubernetes: p.Kubernetes, Northbound: p.Northbound,
		LogicalFlows: orEmpty(p.LogicalFlows), Flow: p.Flow, Cookie: p.Cookie, Punt: p.Punt,
		WantGroup: p.WantGroup, HaveGroup: p.HaveGroup, Group: p.Group,
		Backends:          orEmpty(hook.Each(p.Backends, func(b report.Backend) Backend { return Backend(b) })),
		Steps:             orEmpty(hook.Each(p.Steps, func(s report.Step) Step { return Step(s) })),
		UsesOriginalTuple: p.UsesOriginalTuple, Trace: p.Trace, Ways: hook.Each(p.Ways, newWay), MissingOn: p.MissingOn,
		router: p.Router, unplaced: p.Unplaced,
	}
}

func (p Path) internal() report.Path {
	return report.Path{
		Subject: expect.Subject(p.Subject), Kubernetes: p.Kubernetes, Northbound: p.Northbound, LogicalFlows: p.LogicalFlows,
		Flow: p.Flow, Cookie: p.Cookie, Punt: p.Punt, WantGroup: p.WantGroup, HaveGroup: p.HaveGroup, Group: p.Group,
		Backends:          hook.Each(p.Backends, func(b Backend) report.Backend { return report.Backend(b) }),
		Steps:             hook.Each(p.Steps, func(s Step) report.Step { return report.Step(s) }),
		UsesOriginalTuple: p.UsesOriginalTuple, Trace: p.Trace, Ways: hook.Each(p.Ways, Way.internal), MissingOn: p.MissingOn,
		Router: p.router, Unplaced: p.unplaced,
	}
}

func newWay(w report.Way) Way {
	return Way{
		Backend: w.Backend, Pod: w.Pod, Outcome: WayOutcome(w.Outcome), Reason: w.Reason,
		Request: hook.Each(w.Request, newHop), Reply: hook.Each(w.Reply, newHop),
		Client: w.Client, Source: w.Source, Protocol: w.Protocol, Target: w.Target, Node: w.Node, Leg: Leg(w.Leg),
		Policies: hook.Each(w.Policies, func(p report.Policy) Policy { return Policy(p) }),
	}
}

func (w Way) internal() report.Way {
	return report.Way{
		Backend: w.Backend, Pod: w.Pod, Outcome: report.WayOutcome(w.Outcome), Reason: w.Reason,
		Request: hook.Each(w.Request, Hop.internal), Reply: hook.Each(w.Reply, Hop.internal),
		Client: w.Client, Source: w.Source, Protocol: w.Protocol, Target: w.Target,
		Node: w.Node, Leg: report.Leg(w.Leg),
		Policies: hook.Each(w.Policies, func(p Policy) report.Policy { return report.Policy(p) }),
	}
}

func newHop(h report.Hop) Hop {
	return Hop{
		Kind: HopKind(h.Kind), Name: h.Name, Node: h.Node, Source: h.Source, Destination: h.Destination,
		EndsIn: h.EndsIn, LeavesNode: h.LeavesNode, atFault: h.AtFault,
	}
}

func (h Hop) internal() report.Hop {
	return report.Hop{
		Kind: string(h.Kind), Name: h.Name, Node: h.Node, Source: h.Source, Destination: h.Destination,
		EndsIn: h.EndsIn, LeavesNode: h.LeavesNode, AtFault: h.atFault,
	}
}
