package run

import (
	"context"
	"errors"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Check is ovnverify.Check, without the baseline.
func (n *Node) Check(ctx context.Context) (*report.Report, error) { return n.check(ctx, n.Question()) }

// CheckBalancing is Check up to the choice of a backend.
func (n *Node) CheckBalancing(ctx context.Context) (*report.Report, error) {
	q := n.Question()
	q.Request.Needs &^= evidence.Wiring | evidence.Connections
	return n.check(ctx, q)
}

func (n *Node) check(ctx context.Context, q Question) (*report.Report, error) {
	q.Request.Withhold = !n.Audit
	a, err := n.askNarrowFirst(ctx, q)
	return a.Report, err
}

// askNarrowFirst is ask, but spares the rest of the node if the question is about one Service that is right.
// Its own rows and flows are enough to show that. That it is wrong takes the others too, which may overlap with it.
func (n *Node) askNarrowFirst(ctx context.Context, q Question) (answer, error) {
	var first answer
	if n.Live != nil && n.Key() != "" && !n.Audit {
		narrow := q
		narrow.Request.Service = n.Key()
		s, err := n.sample(ctx, narrow)
		if err == nil {
			if r := s.Report(n.All); r.Verdict == report.OK {
				return answer{Report: r, paths: s.Paths, evidence: s.Evidence}, nil
			}
		}
		if s != nil {
			first = n.unconfirmed(ctx, s)
			first.evidence = nil
		}
		if err != nil && !errors.Is(err, errs.ErrNoMatch) {
			return first.cutShort(ctx, err)
		}
	}
	a, err := n.ask(ctx, q, false)
	if a.Report == nil {
		return first.cutShort(ctx, err)
	}
	return a, err
}

func auditQuestion() Question {
	return Question{Checks: check.Audit, Request: evidence.Request{Needs: check.Needs(check.Audit), WithoutIntent: true}}
}

// RunAudit is ovnverify.Audit, without the baseline.
func (n *Node) RunAudit(ctx context.Context) (*report.Report, error) {
	a, err := n.ask(ctx, auditQuestion(), false)
	if a.Report != nil && a.Audit == nil {
		a.Audit = &report.Audit{} // it was asked for, and compared nothing
	}
	return a.Report, err
}

// Collect takes one sample with all that the checks may ask for later.
func (n *Node) Collect(ctx context.Context) (*evidence.Evidence, error) {
	if n.Objects != nil {
		n.Objects.Service = "" // the caller may widen the question
	}
	request := n.Question().Request
	request.Needs |= evidence.LogicalFlows | evidence.Policy
	e, err := n.Read(ctx, request)
	if err == nil {
		n.source().AskController(ctx, e)
	}
	return e, err
}
