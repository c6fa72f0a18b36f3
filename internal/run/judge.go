package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/explain"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Question is what to read of a node, and what to ask of each sample.
type Question struct {
	Checks  []analysis.Check
	Request evidence.Request
	Target  expect.Target
	// Named, if set, is the target in a user's words. Explain asks for its paths.
	Named   string
	Explain bool

	// Source, if set, reads what the checks ask for in place of the node's own source.
	Source evidence.Source
	// TooEarly, if set, reports whether an outcome can do without them for now.
	TooEarly func(*check.Outcome) bool

	peers []*analysis.Pass
}

// Question returns the one that the config asks.
func (c Config) Question() Question {
	q := Question{Checks: check.Default, Target: c.Target(), Named: c.Named}
	if c.Audit {
		q.Checks = check.DefaultAndAudit
	}
	q.Request.Needs, q.Request.AllConnections = check.Needs(q.Checks), c.Conntrack
	if c.Kubernetes.Skip {
		q.Request.Needs &^= evidence.Kubernetes
	}
	return q
}

// A Sample is evidence, and what the checks made of it.
type Sample struct {
	// Evidence is as it was read. The Outcome has a copy that checks have prepared.
	Evidence *evidence.Evidence
	*check.Outcome
	// Paths are set if the question asked to explain.
	Paths []report.Path
}

func (q Question) judge(e *evidence.Evidence) (*Sample, error) {
	if q.Named != "" {
		client := q.Target.Client
		q.Target = check.ParseTarget(e, q.Named)
		q.Target.Client = client
	}
	outcome, err := check.Run(q.Checks, e, q.Target, q.peers...)
	if err != nil {
		return nil, err
	}
	s := &Sample{Evidence: e, Outcome: outcome}
	s.Notes = append(e.AllNotes(), s.Notes...)
	if q.Explain {
		s.Paths = explain.Paths(outcome.Pass, outcome.Report(false).Findings)
		s.Wants.Add(explain.Wants(outcome.Pass, s.Paths))
	}
	return s, nil
}

// Judge runs the checks on e, reads the logical flows, policy, owners and nodes that they
// ask for, and runs them again. Those rows are many, and a healthy node needs
// none. If the flows cannot be read, the sample without them comes beside the error.
func (n *Node) Judge(ctx context.Context, q Question, e *evidence.Evidence) (*Sample, error) {
	s, err := n.judgeFully(ctx, q, e)
	if err != nil || len(s.WantsNodes) == 0 {
		return s, err
	}
	return n.withPeers(ctx, q, s)
}

func (n *Node) judgeFully(ctx context.Context, q Question, e *evidence.Evidence) (*Sample, error) {
	source := cmp.Or(q.Source, n.source())
	s, err := q.judge(e)
	for again := false; err == nil && q.wantsFlows(s); again = true {
		// With every VIP broken, s is as large as the evidence, so it is not kept meanwhile.
		request := evidence.FlowRequest{
			All: again || s.Wants.All, Balancers: slices.Compact(slices.Sorted(slices.Values(s.Wants.Balancers))),
		}
		fuller, failure := source.WithLogicalFlows(ctx, e, request)
		if failure != nil {
			s, _ = q.judge(e) // it has not failed before
			return s, failure
		}
		e = fuller
		s, err = q.judge(e)
	}
	if err == nil && !s.WantsPolicy.Empty() && !q.isTooEarly(s) {
		fuller, failure := n.withPolicy(ctx, source, e, s.WantsPolicy)
		if failure != nil {
			return s, failure
		}
		if fuller != e {
			e = fuller
			s, err = q.judge(e)
		}
	}
	if err != nil || !s.WantsOwners {
		return s, err
	}
	fuller, err := source.WithOwners(ctx, e)
	if err != nil {
		s.Notes = append(s.Notes, "the findings name no ACL, route or owner: "+Reason(err))
		return s, ctx.Err()
	}
	if fuller == e {
		return s, nil
	}
	return q.judge(fuller)
}

func (q Question) isTooEarly(s *Sample) bool { return q.TooEarly != nil && q.TooEarly(s.Outcome) }

func (q Question) wantsFlows(s *Sample) bool {
	isDoubt := func(f report.Finding) bool { return f.Severity != report.Info }
	switch e := s.Evidence; {
	case e.Placement == nil || e.Placement.AllFlows:
		return false
	case q.isTooEarly(s):
		return false
	case e.FlowsAtHand && slices.ContainsFunc(s.Findings, isDoubt):
		return true // they cost no server anything, so any doubt is reason enough
	}
	return !s.Wants.Empty()
}

// sample reads one and judges it.
func (n *Node) sample(ctx context.Context, q Question) (*Sample, error) {
	e, err := n.Read(ctx, q.Request)
	if err != nil {
		return nil, err
	}
	if q.Explain && q.Request.Service != "" {
		e = n.withOwnLogicalFlows(ctx, e)
	}
	s, err := n.Judge(ctx, q, e)
	if err == nil && n.Judged != nil {
		n.Judged(s)
	}
	return s, err
}

// blamesController reports whether ovn-controller's state or log may explain a finding.
func blamesController(f report.Finding) bool {
	onBridge := f.IsError() && f.Layer == report.OpenFlow
	return onBridge || f.Remedy.Is(report.RestartController)
}

// AskController adds to a sample what ovn-controller is doing, if a finding
// blames it. A log may be large, so ask for that only once a fault has lasted.
func (n *Node) AskController(ctx context.Context, s *Sample, withLog bool) {
	if !slices.ContainsFunc(s.Findings, blamesController) {
		return
	}
	e := s.Evidence
	addLog := func(ctx context.Context) {
		switch {
		case !withLog || n.ControllerLog != "":
		case n.Through == nil:
			n.source().AddLog(ctx, e)
		default:
			defer exec.StepAside(ctx)() // kubectl has the log
			var err error
			if e.Log, err = n.Through.Log(ctx); err != nil {
				note := "ovn-controller's log was not searched for the cause: " + Reason(err)
				e.Notes, s.Notes = append(e.Notes, note), append(s.Notes, note)
			}
		}
	}
	exec.Together(ctx, func(ctx context.Context) { n.source().AskController(ctx, e) }, addLog)
	s.Pass.Daemons, s.Pass.Log = e.Daemons, e.Log
}
