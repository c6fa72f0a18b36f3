package watch

import (
	"context"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/mirror"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/run"
)

// A follower judges a node as it changes, for as long as one set of connections lasts.
type follower struct {
	*watcher
	node   *run.Node
	mirror *mirror.Mirror
	// partialChecks are those whose evidence the mirror follows.
	partialChecks []analysis.Check
	latencies     latencies
	preview       preview
	pace
	// fetched is not nil while Kubernetes' objects for the next full comparison are on their way.
	fetched <-chan struct{}
}

func (w *watcher) connect(ctx context.Context) (*follower, error) {
	if len(w.From) > 0 {
		return nil, errNoSockets
	}
	n, err := run.Open(ctx, w.Config.Config)
	if err != nil {
		return nil, err
	} else if n.Live.Remote != nil {
		return nil, errNoSockets
	}
	f := w.newFollower(n)
	f.mirror, err = mirror.Open(ctx, n.Live)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (w *watcher) newFollower(n *run.Node) *follower {
	f := &follower{watcher: w, node: n}
	f.tally.Settle, f.tally.GatewaySettle = n.Settle, n.GatewaySettle
	f.tally.fullOnly = map[string]bool{}
	for _, c := range n.Question().Checks {
		if part.Followed().Has(c.Needs | c.Uses) {
			f.partialChecks = append(f.partialChecks, c)
		} else {
			f.tally.fullOnly[c.Name] = true
		}
	}
	return f
}

// follow returns when a connection fails or ctx ends.
func (f *follower) follow(ctx context.Context) error {
	defer f.mirror.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		if f.fetched != nil {
			<-f.fetched
		}
	}()
	err := f.compareFully(ctx)
	for err == nil {
		now := time.Now()
		full, partial := f.nextFull(), f.nextComparison()
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case isDue(full, now) && f.node.Objects != nil:
			f.fetched = f.node.FetchObjects(ctx) // the bridge is followed meanwhile, however long that takes
		case isDue(full, now):
			err = f.compareFully(ctx)
		case isDue(partial, now):
			err = f.comparePartly(ctx)
		default:
			var due <-chan time.Time
			if next := earliest(full, partial); !next.IsZero() {
				due = time.After(next.Sub(now))
			}
			select {
			case <-ctx.Done():
			case <-due:
			case <-f.fetched:
				f.fetched = nil
				err = f.compareFully(ctx)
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
	switch {
	case f.fetched != nil:
		return time.Time{}
	case f.fullBegan.IsZero():
		return f.fullDue
	}
	return f.tally.next(true)
}

// compareFully takes a sample as Check does, so that it owes nothing to the monitors.
func (f *follower) compareFully(ctx context.Context) error {
	began := time.Now()
	e, err := f.mirror.Resample(ctx, func() (*evidence.Evidence, error) {
		return f.node.Read(ctx, f.Question().Request)
	})
	if err != nil {
		return err
	}
	return f.judgeSample(ctx, began, e)
}

func (f *follower) judgeSample(ctx context.Context, began time.Time, e *evidence.Evidence) error {
	q := f.Question()
	q.Source = f.mirror
	s, err := f.node.Judge(ctx, q, e)
	if err != nil {
		return err
	}
	f.preview = preview{}
	changed := f.tally.add(began, s.Outcome, true)
	if f.fullBegan.IsZero() {
		f.fullBegan = began
	}
	f.comparedFully(began)
	f.report(ctx, began, s, changed)
	return nil
}

func (f *follower) comparePartly(ctx context.Context) error {
	began := time.Now()
	// A fault that is about to be told may be a daemon's, and a daemon that was down may be back.
	if settled, _ := f.tally.due(began); len(settled) > 0 || f.tally.hasNodeFindings() {
		f.mirror.RenewDaemons(ctx)
	}
	e, changes, err := f.mirror.Update(ctx)
	if err != nil {
		return err
	}
	return f.judgeChanges(ctx, began, e, changes)
}

// judgeChanges judges what they can touch, and the findings that may have settled.
func (f *follower) judgeChanges(
	ctx context.Context, began time.Time, e *evidence.Evidence, changes mirror.Changes,
) error {
	f.latencies.add(changes)
	settled, allOfNode := f.tally.due(began)
	f.preview.outdate(changes)
	previewed := f.planPreview(began)
	for _, addr := range slices.Concat(settled, previewed) {
		changes.Addresses[addr] = true
	}
	q := run.Question{
		Checks: f.partialChecks, Target: f.Target(), Source: f.mirror,
		TooEarly: func(o *check.Outcome) bool { return f.tally.isEarly(began, o) },
	}
	// A list of the healthy VIPs, and whether a target exists, cannot be put together from parts.
	indivisible := f.All || q.Target.Narrows()
	if indivisible || f.tally.hasNodeFindings() {
		changes.Shared = changes.Shared || len(changes.Addresses) > 0
	}
	f.sharedChanged = f.sharedChanged || changes.Shared
	if indivisible && len(settled) > 0 {
		allOfNode = true
	}
	allOfNode = allOfNode || f.mayJudgeNode(began)
	if !allOfNode {
		q.Target.Addresses = changes.Addresses
		if indivisible || len(changes.Addresses) == 0 {
			f.comparedPartly(began, false)
			return nil
		}
	}

	var s *run.Sample
	var err error
	switch {
	case allOfNode, len(previewed) > 0:
	case len(settled) > 0:
		s = f.preview.take(changes.Addresses, e.Daemons)
	default:
		s = f.judgeAlone(q, e)
	}
	if s == nil {
		s, err = f.node.Judge(ctx, q, e)
	}
	if err == nil && !allOfNode && !f.tally.suffices(s.Outcome) {
		allOfNode, q.Target = true, f.Target()
		s, err = f.node.Judge(ctx, q, e)
	}
	if err != nil {
		return err
	}
	if len(previewed) > 0 && !allOfNode {
		f.preview.keep(s)
	}
	changed := f.tally.add(began, s.Outcome, false)
	f.latencies.judged(s.Outcome)
	f.comparedPartly(began, allOfNode)
	if s.Pass.Coverage.AllLogicalFlows {
		f.readAllLogicalFlows(began)
	}
	f.Log().DebugContext(ctx, "judged changes", "took", time.Since(began), "vips", len(s.VIPs), "whole_node", allOfNode)
	f.report(ctx, began, s, changed || len(f.latencies.measured) > 0)
	return nil
}

// report publishes a full comparison once its findings have settled, and a
// partial one that has news. None comes before the first full one.
func (f *follower) report(ctx context.Context, began time.Time, latest *run.Sample, news bool) {
	waits := f.tally.WaitsForGateway()
	if waits && !f.waitsForGateway {
		f.SayGatewayWait()
	}
	f.waitsForGateway = waits
	u := Update{Started: began, Partial: true}
	if !f.fullBegan.IsZero() {
		if undecided := f.tally.undecided(f.fullBegan); undecided == 0 {
			u = Update{Started: f.fullBegan}
			f.fullBegan, f.published = time.Time{}, true
		} else if f.Settling != nil {
			f.Settling(undecided, time.Since(f.fullBegan))
		}
	}
	if worthTelling := news && f.published; u.Partial && !worthTelling {
		return
	}
	latest.Findings = f.tally.findings()
	if f.node.Live != nil {
		f.node.Live.ForgetController() // its last report may have been long ago, and of other faults
	}
	f.node.AskController(ctx, latest, true)
	u.Report = f.tally.report(latest.Outcome, f.All)
	u.Latencies, f.latencies.measured = f.latencies.measured, nil
	f.publish(ctx, u)
}
