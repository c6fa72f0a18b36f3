package ovnverify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// Check verifies one node.
func Check(ctx context.Context, config Config) (*diff.Report, error) {
	n, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	return n.check(ctx)
}

// Collect takes one sample, with the logical flows of every VIP, for
// [diff.Compare] or [diff.Explain].
func Collect(ctx context.Context, config Config) (diff.Input, error) {
	n, err := open(ctx, config)
	if err != nil {
		return diff.Input{}, err
	}
	s, err := n.read(ctx, live.Request{LogicalFlows: true})
	if err != nil {
		return diff.Input{}, err
	}
	return s.input, nil
}

func (n *node) check(ctx context.Context) (*diff.Report, error) {
	// One Service's rows and flows are enough to show that it is right. That
	// it is wrong takes the others too, which may overlap with it.
	if n.live != nil && n.Service != "" {
		report, s, err := n.compare(ctx, live.Request{Service: n.Service})
		if err == nil && report.Verdict == diff.OK {
			report.Notes = append(s.AllNotes(), report.Notes...)
			return report, nil
		} else if err != nil && !errors.Is(err, ErrNoMatch) {
			return nil, err
		}
	}
	report, _, err := n.settled(ctx, func() (*diff.Report, *sample, error) { return n.compare(ctx, live.Request{}) })
	return report, err
}

// mostHints is how many load balancers' logical flows are asked for one by
// one. Each costs the server a scan, so beyond that, asking for all is kinder.
const mostHints = 8

// compare judges one sample, and fetches logical flows only if it needs them.
func (n *node) compare(ctx context.Context, request live.Request) (*diff.Report, *sample, error) {
	s, err := n.read(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	report, err := diff.Compare(s.input)
	for hinted := false; err == nil && s.input.Placement != nil && !s.input.Placement.AllFlows; hinted = true {
		balancers := report.NeedsLogicalFlows()
		if len(balancers) == 0 {
			break
		}
		// northd's hint names one load balancer, and a flow may serve several.
		if hinted || len(balancers) > mostHints || balancers[0] == "" {
			balancers = nil
		}
		if err = n.addLogicalFlows(ctx, s, balancers); err == nil {
			report, err = diff.Compare(s.input)
		}
	}
	return report, s, err
}

func (n *node) addLogicalFlows(ctx context.Context, s *sample, balancers []string) error {
	rows, err := n.live.ReadLogicalFlows(ctx, balancers)
	if err != nil {
		return err
	}
	more, err := ovnsb.Parse(rows.File())
	if err == nil {
		s.input.Placement.Flows, s.input.Placement.AllFlows = more.Flows, len(balancers) == 0
	}
	return err
}

// settled repeats judge until every mismatch has cleared or lasted.
func (n *node) settled(ctx context.Context, judge func() (*diff.Report, *sample, error)) (*diff.Report, *sample, error) {
	history := diff.History{Settle: n.settle()}
	var previous *diff.Report
	for start := time.Now(); ; {
		began := time.Now()
		report, s, err := judge()
		if err != nil {
			return nil, nil, interrupted(ctx, err, previous)
		}
		report.Notes = append(s.AllNotes(), report.Notes...)
		if n.live == nil {
			return replay(report, s.Converging), s, nil
		}
		final, pending := history.Add(began, report)
		n.logger().DebugContext(ctx, "sampled", "took", time.Since(began), "verdict", report.Verdict, "unsettled", pending)
		if final != nil {
			return final, s, nil
		}
		if previous = report; n.Settling != nil {
			n.Settling(pending, time.Since(start))
		}
		// Leave the node alone for at least as long as reading it took.
		pause := max(min(history.Settle/10, time.Second), min(time.Since(began), history.Settle))
		if err := sleep(ctx, pause); err != nil {
			return nil, nil, interrupted(ctx, err, previous)
		}
	}
}

// interrupted adds what was still wrong to the end of a context.
func interrupted(ctx context.Context, err error, last *diff.Report) error {
	if ctx.Err() == nil || last == nil {
		return err
	}
	return fmt.Errorf("%w while %s settled, such as %s", ctx.Err(), plaintext.Count(len(last.Findings), "finding"), last.Findings[0])
}

// replay gives a capture the verdict that settling gave when it was made.
func replay(report *diff.Report, converging []diff.Subject) *diff.Report {
	if len(converging) == 0 {
		return report
	}
	lasting := *report
	lasting.Findings = slices.DeleteFunc(slices.Clone(report.Findings), func(f diff.Finding) bool { return slices.Contains(converging, f.Subject) })
	var history diff.History
	history.Add(time.Time{}, &lasting)
	final, _ := history.Add(time.Time{}, report)
	return final
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
