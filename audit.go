package ovnverify

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/audit"
	"github.com/ovnverify/ovnverify/internal/evidence"
)

// Audit holds all of one node's bridge against the southbound database: the
// flows of every ACL, route, NAT rule and port. It settles, and is cut short,
// as [Check] is. The config's Service and VIP do not narrow it, and it can do
// without the northbound database, which only names what is lost.
func Audit(ctx context.Context, config Config) (*diff.Report, error) {
	n, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	report, _, err := n.settled(ctx, func() (*diff.Report, *evidence.Evidence, error) {
		report, e, err := n.auditSample(ctx)
		if err != nil {
			return nil, nil, err
		}
		return n.withOwners(ctx, report, e, diff.Audit)
	})
	return config.Baseline.apply(report, ""), err
}

func (n *node) auditSample(ctx context.Context) (*diff.Report, *evidence.Evidence, error) {
	e, err := n.read(ctx, evidence.Request{Needs: check.Needs(check.Audit), WithoutIntent: true})
	if err != nil {
		return nil, nil, err
	}
	report, err := diff.Audit(n.input(e))
	return report, e, err
}

// settleAudit records in a sample, which a capture is about to keep, which of
// its differences were only changes in flight. An audit of the capture could
// not tell. Without further samples, all are left unsettled.
func (n *node) settleAudit(ctx context.Context, e *evidence.Evidence, canSample bool) error {
	if n.live == nil || n.Audit || n.settle() == 0 {
		return nil
	}
	captured, err := diff.Audit(n.input(e))
	if err != nil || len(mismatches(captured)) == 0 {
		return err
	}
	var later *diff.Report
	if canSample {
		later, _, err = n.settled(ctx, func() (*diff.Report, *evidence.Evidence, error) { return n.auditSample(ctx) })
	}
	if later == nil || err != nil {
		e.Settling.Unsettled = append(e.Settling.Unsettled, mismatches(captured)...)
		return ctx.Err()
	}
	var history diff.History
	history.Add(time.Time{}, later)
	final, _ := history.Add(time.Time{}, captured)
	e.Settling.Converging = append(e.Settling.Converging, record(captured, final).Converging...)
	return nil
}

// ExpectAudited returns nil if the verdict of [Audit] is OK. It gives a
// difference time to settle, so other tests' changes do not fail it.
func ExpectAudited(ctx context.Context, config Config) error {
	report, err := Audit(ctx, config)
	if err == nil && report.Verdict != diff.OK {
		err = errors.New(strings.TrimSpace(report.String()))
	}
	return err
}

// hasOwner reports whether a northbound row may stand behind a finding.
func hasOwner(kind diff.Kind, stage, logicalFlow string) bool {
	return stage != "" && (logicalFlow != "" || kind == diff.PortFlowMissing || stage == audit.SecurityStage)
}

const noOwners = "the findings name no ACL, route or owner: "

// withOwners judges a sample again with the northbound rows that name what an
// audit found. They are many, and a healthy node needs none.
func (n *node) withOwners(
	ctx context.Context, report *diff.Report, e *evidence.Evidence, judge func(diff.Input) (*diff.Report, error),
) (*diff.Report, *evidence.Evidence, error) {
	hasRow := func(f diff.Finding) bool { return hasOwner(f.Kind, f.Stage, f.LogicalFlow) }
	if e.Collected.Has(evidence.Owners) || !slices.ContainsFunc(report.Findings, hasRow) {
		return report, e, nil
	}
	fuller, err := n.live.WithOwners(ctx, e)
	if err != nil {
		report.Notes = append(report.Notes, noOwners+reason(err))
		return report, e, ctx.Err()
	}
	report, err = judge(n.input(fuller))
	return report, fuller, err
}
