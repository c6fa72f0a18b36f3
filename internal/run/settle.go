package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/settle"
)

// An answer is a sample's report, as far as settling has come. Its Report is nil if there is none.
type answer struct {
	*report.Report
	paths []report.Path
	// evidence is nil if it was not kept.
	evidence *evidence.Evidence
	// worst words the sample's first finding, as it was before settling.
	worst string
}

// conclude applies what further samples have shown of s, and notes that in its evidence for a capture.
func (n *Node) conclude(ctx context.Context, s *Sample, settling evidence.Settling) answer {
	a := answer{paths: s.Paths, evidence: s.Evidence}
	if len(s.Findings) > 0 {
		a.worst = slices.MinFunc(s.Findings, report.CompareFindings).String()
	}
	waiting := settling.Unsettled
	decided := evidence.Settling{Converging: settling.Converging, NorthdWorked: settling.NorthdWorked}
	s.Findings = settle.Apply(s.Findings, decided)
	// ovn-controller is asked while the unsettled findings still blame it, and
	// in each sample, since one that was busy a moment ago is still catching up.
	n.AskController(ctx, s, len(waiting) == 0)
	s.Findings = settle.Apply(s.Findings, evidence.Settling{Unsettled: waiting})
	s.Evidence.Settling = settling
	a.Report = s.Report(n.All)
	isFault := func(f report.Finding) bool { return f.Severity != report.Info }
	if mayNamePorts := s.Paths != nil || slices.ContainsFunc(s.Findings, isFault); mayNamePorts && len(waiting) == 0 {
		a.Hints.Names = n.withPortNames(ctx, s.Evidence).Names()
	}
	return a
}

// settled takes samples until every mismatch has cleared or lasted. If that
// fails with a mismatch in hand, it returns that answer beside the error. Only
// with keepEvidence does it have its evidence, since two at once double the memory.
func (n *Node) settled(ctx context.Context, take func() (*Sample, error), keepEvidence bool) (answer, error) {
	clock := settle.Once{Settle: n.Settle, GatewaySettle: n.GatewaySettle}
	sayGatewayWait := sync.OnceFunc(n.SayGatewayWait)
	var last answer
	for start := time.Now(); ; {
		began := time.Now()
		s, err := take()
		switch {
		case err != nil && s != nil && last.Report == nil: // only its logical flows could not be read
			return n.unconfirmed(ctx, s).cutShort(ctx, err)
		case err != nil:
			return last.cutShort(ctx, err)
		case n.Live == nil:
			return n.conclude(ctx, s, s.Evidence.Settling), nil
		}
		settling := clock.Add(began, s.Findings)
		waiting := len(settling.Unsettled)
		var glance *live.Glance
		if waiting > 0 {
			glance = n.glanceAt(s)
		}
		last = n.conclude(ctx, s, settling)
		n.Log().DebugContext(ctx, "sampled", "took", time.Since(began), "verdict", last.Verdict, "unsettled", waiting)
		if waiting == 0 {
			return last, nil
		}
		if !keepEvidence {
			last.evidence = nil
		}
		if clock.WaitsForGateway() {
			sayGatewayWait()
		}
		progress := func() {
			if n.Settling != nil {
				n.Settling(waiting, time.Since(start))
			}
		}
		if err := awaitSample(ctx, clock.Pause(time.Since(began)), glance, clock.Due(), progress); err != nil {
			return last.cutShort(ctx, err)
		}
	}
}

// unconfirmed concludes a sample that no other follows.
func (n *Node) unconfirmed(ctx context.Context, s *Sample) answer {
	return n.conclude(ctx, s, evidence.Settling{Unsettled: settle.Mismatches(s.Findings)})
}

// cutShort returns what is known when no further sample can be had.
func (a answer) cutShort(ctx context.Context, cause error) (answer, error) {
	// What no longer exists is no longer wrong.
	if a.Report == nil || a.Verdict == report.OK || errors.Is(cause, errs.ErrNoMatch) {
		return answer{}, cause
	}
	if ctx.Err() != nil {
		cause = ctx.Err()
	}
	note := "settling was cut short: " + Reason(cause)
	a.Notes = slices.Insert(a.Notes, 0, note)
	if a.evidence != nil {
		a.evidence.Notes = slices.Insert(a.evidence.Notes, 0, note)
	}
	return a, fmt.Errorf("%w; that cut settling short, and the last sample had %s", cause, a.worst)
}

func (n *Node) ask(ctx context.Context, q Question, keepEvidence bool) (answer, error) {
	return n.settled(ctx, func() (*Sample, error) { return n.sample(ctx, q) }, keepEvidence)
}
