package ovnverify

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// brokenSample has one VIP that two datapaths punt.
func brokenSample(t *testing.T) (*diff.Report, *evidence.Evidence) {
	t.Helper()
	n, err := open(t.Context(), Config{From: []string{fixture.Capture()}})
	require.NoError(t, err)
	report, e, err := n.compare(t.Context(), n.request(0))
	require.NoError(t, err)
	return report, e
}

// settleThenFail settles a node that gives so many samples, and then the failure.
func settleThenFail(ctx context.Context, t *testing.T, config Config, samples int, failure error) (*diff.Report, error) {
	t.Helper()
	n := &node{Config: config, live: &live.Live{}}
	report, _, err := n.settled(ctx, func() (*diff.Report, *evidence.Evidence, error) {
		if samples == 0 {
			return nil, nil, failure
		}
		samples--
		report, e := brokenSample(t)
		return report, e, nil
	})
	return report, err
}

func TestFailedLaterSampleKeepsWhatWasFound(t *testing.T) {
	report, err := settleThenFail(t.Context(), t, Config{Settle: time.Millisecond}, 1, ErrUnavailable)
	require.ErrorIs(t, err, ErrUnavailable)
	require.ErrorContains(t, err, "demo/postgres tcp 172.30.240.216:5432 on GR_node1: punted")
	assert.Equal(t, diff.Unknown, report.Verdict)
	assert.Equal(t, diff.Summary{VIPs: 5, Unverified: 1, NoBackends: 1, Datapaths: 2}, report.Summary)
	assert.Equal(t, diff.Unverified, report.Findings[0].Kind)
	assert.Contains(t, report.Findings[0].Message, "the last sample showed punted")
	assert.NotEmpty(t, report.Findings[0].Flow)
	assert.Equal(t, "settling was cut short: source unavailable", report.Notes[0])
}

func TestInterruptedSettlingKeepsWhatWasFound(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := settleThenFail(ctx, t, Config{Settle: time.Hour, Settling: func(int, time.Duration) { cancel() }}, 1, nil)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 1, report.Summary.Unverified)
	assert.Equal(t, "settling was cut short: interrupted", report.Notes[0])
}

func TestFailureWithNothingToKeepGivesNoReport(t *testing.T) {
	for samples, failure := range []error{ErrUnavailable, ErrNoMatch} {
		report, err := settleThenFail(t.Context(), t, Config{Settle: time.Millisecond}, samples, failure)
		assert.Equal(t, failure, err)
		assert.Nil(t, report)
	}
}

func TestMismatchThatLastsIsAFault(t *testing.T) {
	report, err := settleThenFail(t.Context(), t, Config{Settle: time.Millisecond}, 2, errors.New("a third sample"))
	require.NoError(t, err)
	assert.Equal(t, diff.Broken, report.Verdict)
}

func TestFaultThatHadLastedSurvivesAnotherBeingCutShort(t *testing.T) {
	both, e := brokenSample(t)
	first := *both
	first.Findings = slices.Delete(slices.Clone(both.Findings), 1, 2)
	history, start := diff.History{Settle: time.Minute}, time.Now()
	history.Add(start, &first)
	history.Add(start.Add(30*time.Second), both)
	history.Add(start.Add(time.Minute), both)

	report, _, err := decideEach(history, start.Add(time.Minute), both, e).cutShort(t.Context(), ErrUnavailable)
	require.ErrorIs(t, err, ErrUnavailable)
	assert.Equal(t, diff.Broken, report.Verdict)
	kinds := map[string]diff.Kind{}
	for _, f := range report.Findings {
		if f.Service == "demo/postgres" {
			kinds[f.Datapath] = f.Kind
		}
	}
	assert.Equal(t, map[string]diff.Kind{"GR_node1": diff.Punted, "node1": diff.Unverified}, kinds)
}

func TestReplayKeepsWhatWasConverging(t *testing.T) {
	report, _ := brokenSample(t)
	replayed := replay(report, evidence.Settling{Converging: mismatches(report)})
	assert.Equal(t, diff.OK, replayed.Verdict)
	assert.Equal(t, diff.Converging, replayed.Findings[0].Kind)
}

func TestReplayKeepsTheLayerThatSettlingChose(t *testing.T) {
	report, _ := brokenSample(t)
	report.Findings[0].Layer = diff.Southbound
	earlier := *report
	earlier.Findings = slices.Clone(report.Findings)
	earlier.Findings[0].LogicalFlow = "the one before"
	var history diff.History
	history.Add(time.Time{}, &earlier)
	settled, _ := history.Add(time.Time{}, report)
	require.Equal(t, diff.OpenFlow, settled.Findings[0].Layer)
	assert.Equal(t, settled, replay(report, record(report, settled)))
}
