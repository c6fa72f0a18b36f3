package run

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/settle"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// brokenSample has one VIP that two datapaths punt.
func brokenSample(t *testing.T) *Sample {
	t.Helper()
	n, err := Open(t.Context(), Config{From: []string{fixture.Capture()}})
	require.NoError(t, err)
	s, err := n.sample(t.Context(), n.Question())
	require.NoError(t, err)
	return s
}

// settleThenFail settles a node that gives so many samples, and then the failure.
func settleThenFail(ctx context.Context, t *testing.T, config Config, samples int, failure error) (*report.Report, error) {
	t.Helper()
	t.Setenv("OVN_RUNDIR", t.TempDir())
	t.Setenv("OVS_RUNDIR", t.TempDir())
	n := &Node{Config: config, Live: &live.Live{}}
	a, err := n.settled(ctx, func() (*Sample, error) {
		if samples == 0 {
			return nil, failure
		}
		samples--
		return brokenSample(t), nil
	}, false)
	return a.Report, err
}

func TestFailedLaterSampleKeepsWhatWasFound(t *testing.T) {
	r, err := settleThenFail(t.Context(), t, Config{Settle: time.Millisecond}, 1, errs.ErrUnavailable)
	require.ErrorIs(t, err, errs.ErrUnavailable)
	require.ErrorContains(t, err, "demo/postgres tcp 172.30.240.216:5432 on GR_node1: punted")
	assert.Equal(t, report.Unknown, r.Verdict)
	assert.Equal(t, report.Summary{VIPs: 5, Unverified: 1, NoBackends: 1, Datapaths: 2}, r.Summary)
	assert.Equal(t, report.Unverified, r.Findings[0].Kind)
	assert.Contains(t, r.Findings[0].Message, "the last sample showed punted")
	assert.NotEmpty(t, r.Findings[0].Flow)
	assert.Equal(t, "settling was cut short: source unavailable", r.Notes[0])
}

func TestInterruptedSettlingKeepsWhatWasFound(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, err := settleThenFail(ctx, t, Config{Settle: time.Hour, Settling: func(int, time.Duration) { cancel() }}, 1, nil)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 1, r.Summary.Unverified)
	assert.Equal(t, "settling was cut short: interrupted", r.Notes[0])
}

func TestFailureWithNothingToKeepGivesNoReport(t *testing.T) {
	for samples, failure := range []error{errs.ErrUnavailable, errs.ErrNoMatch} {
		r, err := settleThenFail(t.Context(), t, Config{Settle: time.Millisecond}, samples, failure)
		assert.Equal(t, failure, err)
		assert.Nil(t, r)
	}
}

func TestMismatchThatLastsIsAFault(t *testing.T) {
	r, err := settleThenFail(t.Context(), t, Config{Settle: time.Millisecond}, 2, errors.New("a third sample"))
	require.NoError(t, err)
	assert.Equal(t, report.Broken, r.Verdict)
}

func TestFaultThatHadLastedSurvivesAnotherBeingCutShort(t *testing.T) {
	s := brokenSample(t)
	onRouter := slices.DeleteFunc(slices.Clone(s.Findings), func(f report.Finding) bool { return f.Datapath == "node1" })
	clock, start := settle.Once{Settle: time.Minute}, time.Now()
	clock.Add(start, onRouter)
	clock.Add(start.Add(30*time.Second), s.Findings)
	settling := clock.Add(start.Add(time.Minute), s.Findings)

	a, err := new(Node).conclude(t.Context(), s, settling).cutShort(t.Context(), errs.ErrUnavailable)
	require.ErrorIs(t, err, errs.ErrUnavailable)
	assert.Equal(t, report.Broken, a.Verdict)
	kinds := map[string]report.Kind{}
	for _, f := range a.Findings {
		if f.Service == "demo/postgres" {
			kinds[f.Datapath] = f.Kind
		}
	}
	assert.Equal(t, map[string]report.Kind{"GR_node1": report.Punted, "node1": report.Unverified}, kinds)
}

func TestReplayKeepsWhatWasConverging(t *testing.T) {
	s := brokenSample(t)
	replayed := new(Node).conclude(t.Context(), s, evidence.Settling{Converging: settle.Mismatches(s.Findings)})
	assert.Equal(t, report.OK, replayed.Verdict)
	assert.Equal(t, report.Converging, replayed.Findings[0].Kind)
}
