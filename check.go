package ovnverify

import (
	"context"
	"errors"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// Check verifies one node. If a later sample fails or ctx ends while a mismatch
// settles, it returns what it had found beside the error. That report is never
// OK, and a mismatch that had not yet lasted is [diff.Unverified] in it.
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
	var narrow judged
	if n.live != nil && n.Service != "" {
		report, s, err := n.compare(ctx, live.Request{Service: n.Service})
		if report != nil {
			report.Notes = append(s.AllNotes(), report.Notes...)
			narrow = judged{report, s, mismatches(report)}
		}
		if err == nil && report.Verdict == diff.OK {
			return report, nil
		} else if err != nil && !errors.Is(err, ErrNoMatch) {
			report, _, err = narrow.cutShort(ctx, err)
			return report, err
		}
	}
	report, _, err := n.settled(ctx, func() (*diff.Report, *sample, error) { return n.compare(ctx, live.Request{}) })
	if report == nil {
		report, _, err = narrow.cutShort(ctx, err)
	}
	return report, err
}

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
		if hinted || balancers[0] == "" {
			balancers = nil
		}
		if err = n.addLogicalFlows(ctx, s, balancers); err == nil {
			report, err = diff.Compare(s.input)
		}
	}
	return report, s, err
}

func (n *node) addLogicalFlows(ctx context.Context, s *sample, balancers []string) error {
	var rows *ovsdb.Snapshot
	var err error
	all := len(balancers) == 0
	if all {
		rows, err = n.live.LogicalFlows(ctx).All()
	} else {
		rows, all, err = n.live.LogicalFlows(ctx).Of(balancers)
	}
	if err != nil {
		return err
	}
	more, err := ovnsb.Parse(rows.File())
	if err == nil {
		s.input.Placement.Flows, s.input.Placement.AllFlows = more.Flows, all
	}
	return err
}
