package ovnverify

import (
	"context"
	"errors"
	"slices"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
)

// Check verifies one node. If a later sample fails or ctx ends while a mismatch
// settles, it returns what it had found beside the error. That report is never
// OK, and a mismatch that had not yet lasted is [diff.Unverified] in it.
func Check(ctx context.Context, config Config) (*diff.Report, error) {
	n, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	report, err := n.check(ctx)
	return config.Baseline.apply(report, ""), err
}

// Collect takes one sample, with the logical flows of every VIP, for
// [diff.Compare] or [diff.Explain].
func Collect(ctx context.Context, config Config) (diff.Input, error) {
	n, err := open(ctx, config)
	if err != nil {
		return diff.Input{}, err
	}
	if n.objects != nil {
		n.objects.Service = "" // the caller may widen the question
	}
	e, err := n.read(ctx, n.request(evidence.LogicalFlows))
	if err != nil {
		return diff.Input{}, err
	}
	return n.input(e), nil
}

func (n *node) check(ctx context.Context) (*diff.Report, error) {
	// One Service's rows and flows are enough to show that it is right. That
	// it is wrong takes the others too, which may overlap with it.
	var narrow judged
	if n.live != nil && n.Service != "" && !n.Audit {
		request := n.request(0)
		request.Service = n.Service
		report, e, err := n.compare(ctx, request)
		if report != nil {
			report.Notes = append(e.AllNotes(), report.Notes...)
			narrow = judged{report, e, mismatches(report)}
		}
		if err == nil && report.Verdict == diff.OK {
			return report, nil
		} else if err != nil && !errors.Is(err, ErrNoMatch) {
			report, _, err = narrow.cutShort(ctx, err)
			return report, err
		}
	}
	report, _, err := n.settled(ctx, func() (*diff.Report, *evidence.Evidence, error) { return n.compare(ctx, n.request(0)) })
	if report == nil {
		report, _, err = narrow.cutShort(ctx, err)
	}
	return report, err
}

// compare judges one sample, and fetches logical flows only if it needs them.
func (n *node) compare(ctx context.Context, request evidence.Request) (*diff.Report, *evidence.Evidence, error) {
	request.Withhold = !n.Audit
	e, err := n.read(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	return n.judge(ctx, e, diff.Compare)
}

// judge returns the report so far beside a failure to read logical flows.
func (n *node) judge(ctx context.Context, e *evidence.Evidence, compare func(diff.Input) (*diff.Report, error)) (*diff.Report, *evidence.Evidence, error) {
	report, err := compare(n.input(e))
	for again := false; err == nil && e.Placement != nil && !e.Placement.AllFlows; again = true {
		balancers := report.NeedsLogicalFlows()
		// Withheld flows cost no server anything, so any doubt is reason enough.
		if len(balancers) == 0 && (e.Withheld == nil || !slices.ContainsFunc(report.Findings, func(f diff.Finding) bool { return f.Severity != diff.Info })) {
			break
		}
		// With every VIP broken, the report is as large as the sample, so it is not kept meanwhile.
		fuller, failure := n.withLogicalFlows(ctx, e, evidence.FlowRequest{All: again || slices.Contains(balancers, ""), Balancers: balancers})
		if failure != nil {
			report, _ = compare(n.input(e)) // it has not failed before
			return report, e, failure
		}
		e = fuller
		report, err = compare(n.input(e))
	}
	if err != nil {
		return report, e, err
	}
	return n.withOwners(ctx, report, e, compare)
}

func (n *node) withLogicalFlows(ctx context.Context, e *evidence.Evidence, request evidence.FlowRequest) (*evidence.Evidence, error) {
	if e.Withheld != nil {
		return e.WithWithheld(ctx)
	}
	return n.live.WithLogicalFlows(ctx, e, request)
}
