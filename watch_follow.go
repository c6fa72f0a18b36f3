package ovnverify

import (
	"context"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/mirror"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A follower judges a node as it changes, for as long as one set of connections lasts.
type follower struct {
	*watcher
	node    *node
	mirror  *mirror.Mirror
	tracker check.Tracker
	// partialChecks are those whose evidence the mirror follows.
	partialChecks []analysis.Check
	latencies     latencies
	pace

	// fullBegan is when the full comparison began whose update waits for its
	// findings to settle.
	fullBegan time.Time
	published bool
}

func (w *watcher) connect(ctx context.Context) (*follower, error) {
	if len(w.From) > 0 {
		return nil, errNoSockets
	}
	n, err := open(ctx, w.Config)
	if err != nil {
		return nil, err
	} else if n.live.Remote != nil {
		return nil, errNoSockets
	}
	f := w.newFollower(n)
	f.mirror, err = mirror.Open(ctx, n.live)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (w *watcher) newFollower(n *node) *follower {
	f := &follower{watcher: w, node: n, tracker: check.Tracker{Settle: n.settle(), FullOnly: map[string]bool{}}}
	for _, c := range n.checks() {
		if mirror.Follows.Has(c.Needs | c.Uses) {
			f.partialChecks = append(f.partialChecks, c)
		} else {
			f.tracker.FullOnly[c.Name] = true
		}
	}
	return f
}

// follow returns when a connection fails or ctx ends.
func (f *follower) follow(ctx context.Context) error {
	defer f.mirror.Close()
	err := f.compareFully(ctx)
	for err == nil {
		now, full, partial := time.Now(), f.nextFull(), f.nextPartial(f.tracker.Next(false))
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case isDue(full, now):
			err = f.compareFully(ctx)
		case isDue(partial, now):
			err = f.comparePartly(ctx)
		default:
			select {
			case <-ctx.Done():
			case <-time.After(earliest(full, partial).Sub(now)):
			case <-f.mirror.FlowsChanged:
				f.flowsChanged()
			case <-f.mirror.RowsChanged:
				f.rowsChanged()
			}
		}
	}
	return err
}

func (f *follower) nextFull() time.Time {
	if f.fullBegan.IsZero() {
		return f.fullDue
	}
	return f.tracker.Next(true)
}

// compareFully takes a sample as Check does, so that it owes nothing to the monitors.
func (f *follower) compareFully(ctx context.Context) error {
	began := time.Now()
	e, err := f.mirror.Resample(func() (*evidence.Evidence, error) { return f.node.read(ctx, f.node.request(0)) })
	if err != nil {
		return err
	}
	return f.judgeSample(ctx, began, e)
}

func (f *follower) judgeSample(ctx context.Context, began time.Time, e *evidence.Evidence) error {
	outcome, err := f.judge(ctx, f.node.checks(), e, f.target(), func(*check.Outcome) bool { return false })
	if err != nil {
		return err
	}
	f.withServices = e.Kubernetes != nil
	if f.Audit {
		outcome = f.withOwners(ctx, outcome)
	}
	outcome.Notes = append(e.AllNotes(), outcome.Notes...)
	changed := f.tracker.Add(began, outcome, true)
	if f.fullBegan.IsZero() {
		f.fullBegan = began
	}
	f.comparedFully(began)
	return f.report(ctx, began, outcome, changed)
}

func (f *follower) comparePartly(ctx context.Context) error {
	began := time.Now()
	e, changes, err := f.mirror.Update(ctx)
	if err != nil {
		return err
	}
	return f.judgeChanges(ctx, began, e, changes)
}

// judgeChanges judges what they can touch, and the findings that may have settled.
func (f *follower) judgeChanges(ctx context.Context, began time.Time, e *evidence.Evidence, changes mirror.Changes) error {
	f.latencies.add(changes)
	settled, wholeNode := f.tracker.Due(began)
	for _, addr := range settled {
		changes.Addresses[addr] = true
	}
	target := f.target()
	// A list of the healthy VIPs, and whether a target exists, cannot be put together from parts.
	indivisible := f.All || target.Narrows()
	f.sharedChanged = f.sharedChanged || changes.Shared || len(changes.Addresses) > 0 && (indivisible || f.tracker.HasNodeFindings())
	wholeNode = wholeNode || f.mayJudgeNode(began) || indivisible && len(settled) > 0
	if !wholeNode {
		target.Addresses = changes.Addresses
		if indivisible || len(target.Addresses) == 0 {
			f.comparedPartly(began, false)
			return nil
		}
	}

	early := func(o *check.Outcome) bool { return f.tracker.IsEarly(began, o) }
	outcome, err := f.judge(ctx, f.partialChecks, e, target, early)
	if err == nil && !wholeNode && !f.tracker.Suffices(outcome) {
		wholeNode = true
		outcome, err = f.judge(ctx, f.partialChecks, e, f.target(), early)
	}
	if err != nil {
		return err
	}
	changed := f.tracker.Add(began, outcome, false)
	f.latencies.judged(outcome)
	f.comparedPartly(began, wholeNode)
	if outcome.Pass.Coverage.AllLogicalFlows {
		f.readAllLogicalFlows(began)
	}
	f.logger().DebugContext(ctx, "judged changes", "took", time.Since(began), "vips", outcome.VIPs, "whole_node", wholeNode)
	return f.report(ctx, began, outcome, changed || len(f.latencies.measured) > 0)
}

func (f *follower) target() expect.Target {
	return expect.Target{Service: f.Service, VIP: endpoint.Parse(f.VIP)}
}

// judge reads the logical flows that could change the outcome, unless it is early for that.
func (f *follower) judge(ctx context.Context, checks []analysis.Check, e *evidence.Evidence, target expect.Target,
	early func(*check.Outcome) bool,
) (*check.Outcome, error) {
	for again := false; ; again = true {
		outcome, err := check.Run(checks, e, target)
		if err != nil || outcome.Wants.Empty() || e.Placement == nil || e.Placement.AllFlows || early(outcome) {
			return outcome, err
		}
		wanted := slices.Compact(slices.Sorted(slices.Values(outcome.Wants.Balancers)))
		e, err = f.mirror.WithLogicalFlows(ctx, e, evidence.FlowRequest{All: again || outcome.Wants.All, Balancers: wanted})
		if err != nil {
			return nil, err
		}
	}
}

// withOwners judges a sample again with the northbound rows that name what an audit found.
func (f *follower) withOwners(ctx context.Context, outcome *check.Outcome) *check.Outcome {
	if !slices.ContainsFunc(outcome.Findings, func(found report.Finding) bool {
		return hasOwner(diff.Kind(found.Kind), found.Stage, found.LogicalFlow)
	}) {
		return outcome
	}
	var named *check.Outcome
	fuller, err := f.node.live.WithOwners(ctx, outcome.Pass.Evidence)
	if err == nil {
		named, err = check.Run(f.node.checks(), fuller, f.target())
	}
	if err != nil {
		outcome.Notes = append(outcome.Notes, noOwners+reason(err))
		return outcome
	}
	return named
}

// report publishes a full comparison once its findings have settled, and a
// partial one that has news. None comes before the first full one.
func (f *follower) report(ctx context.Context, began time.Time, latest *check.Outcome, news bool) error {
	u := Update{Started: began, Partial: true}
	if !f.fullBegan.IsZero() {
		if undecided := f.tracker.Undecided(f.fullBegan); undecided == 0 {
			u, f.fullBegan, f.published = Update{Started: f.fullBegan}, time.Time{}, true
		} else if f.Settling != nil {
			f.Settling(undecided, time.Since(f.fullBegan))
		}
	}
	if u.Partial && (!news || !f.published) {
		return nil
	}
	var err error
	u.Report, err = diff.Compare(diff.Input{Evidence: (*diff.Evidence)(f.tracker.Outcome(latest).Seal()), All: f.All})
	if err == nil {
		u.Latencies, f.latencies.measured = f.latencies.measured, nil
		f.publish(ctx, u)
	}
	return err
}
