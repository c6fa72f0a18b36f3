package diff_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
)

// mismatch is an error about a VIP for which the bridge has these backends.
func mismatch(vip string, have ...string) diff.Finding {
	return diff.Finding{
		Kind: diff.BackendsDiffer, Severity: diff.Error, Layer: diff.OpenFlow, Have: have, Flow: "group:1",
		Subject: diff.Subject{Protocol: "tcp", VIP: vip, Datapath: "node1", DatapathKey: 1},
	}
}

// A timeline feeds a History that settles in ten seconds.
type timeline struct {
	t       *testing.T
	history diff.History
}

func newTimeline(t *testing.T) *timeline {
	return &timeline{t, diff.History{Settle: 10 * time.Second}}
}

func (l *timeline) waits(second int64, pending int, findings ...diff.Finding) {
	l.t.Helper()
	final, got := l.history.Add(time.Unix(second, 0), &diff.Report{Findings: findings})
	require.Nil(l.t, final)
	assert.Equal(l.t, pending, got)
}

func (l *timeline) ends(second int64, verdict diff.Verdict, findings ...diff.Finding) []diff.Finding {
	l.t.Helper()
	final, pending := l.history.Add(time.Unix(second, 0), &diff.Report{Findings: findings})
	require.Zero(l.t, pending)
	assert.Equal(l.t, verdict, final.Verdict)
	return final.Findings
}

const firstVIP, secondVIP = "10.0.0.1:80", "10.0.0.2:80"

func TestHistoryNeedsOneSampleOfWhatCannotBeInFlight(t *testing.T) {
	newTimeline(t).ends(0, diff.OK)
	newTimeline(t).ends(0, diff.OK, diff.Finding{Kind: diff.DuplicateVIP, Severity: diff.Warning})
	newTimeline(t).ends(0, diff.Broken, diff.Finding{Kind: diff.InvalidVIP, Severity: diff.Error})
	(&timeline{t: t}).ends(0, diff.Broken, mismatch(firstVIP))
}

func TestHistoryForgetsAMismatchThatClears(t *testing.T) {
	l := newTimeline(t)
	l.waits(0, 1, mismatch(firstVIP))
	assert.Empty(t, l.ends(1, diff.OK))
}

func TestHistoryConfirmsAMismatchWhateverTheIntentDoes(t *testing.T) {
	l, f := newTimeline(t), mismatch(firstVIP, "a")
	l.waits(0, 1, f)
	f.Want, f.LoadBalancerUUID = []string{"b"}, "replaced"
	l.waits(9, 1, f)
	assert.Equal(t, []diff.Finding{f}, l.ends(10, diff.Broken, f))
}

func TestHistoryStartsAgainWhenTheBridgeChanges(t *testing.T) {
	l := newTimeline(t)
	l.waits(0, 1, mismatch(firstVIP, "a"))
	l.waits(5, 1, mismatch(firstVIP, "b"))
	l.waits(14, 1, mismatch(firstVIP, "b"))
	l.ends(15, diff.Broken, mismatch(firstVIP, "b"))
}

func TestHistoryTimesEachMismatchByItself(t *testing.T) {
	l := newTimeline(t)
	l.waits(0, 1, mismatch(firstVIP))
	l.waits(5, 2, mismatch(firstVIP), mismatch(secondVIP))
	l.waits(10, 1, mismatch(firstVIP), mismatch(secondVIP))
	assert.Len(t, l.ends(15, diff.Broken, mismatch(firstVIP), mismatch(secondVIP)), 2)
}

func TestHistoryCallsALateChangeConverging(t *testing.T) {
	for _, late := range []diff.Finding{mismatch(firstVIP, "b"), mismatch(secondVIP, "a")} {
		l := newTimeline(t)
		l.waits(0, 1, mismatch(firstVIP, "a"))
		sample := []diff.Finding{late}
		final := l.ends(10, diff.OK, sample...)
		assert.Equal(t, diff.Converging, final[0].Kind)
		assert.Equal(t, diff.Warning, final[0].Severity)
		assert.Equal(t, late, sample[0], "the caller's report is left as it was")
	}
}

func TestHistoryCannotVouchForADatapathThatWentLate(t *testing.T) {
	l := newTimeline(t)
	l.waits(0, 1, mismatch(firstVIP))
	l.ends(10, diff.Unknown, diff.Finding{Kind: diff.DatapathMissing, Severity: diff.Error, Subject: diff.Subject{Datapath: "node1"}})
}

func TestHistoryDoesNotBlameANorthdThatIsWorking(t *testing.T) {
	for later, layer := range map[string]diff.Layer{"ct_lb(a)": diff.Southbound, "ct_lb(b)": diff.OpenFlow} {
		l, f := newTimeline(t), mismatch(firstVIP)
		f.Layer, f.LogicalFlow = diff.Southbound, "ct_lb(a)"
		l.waits(0, 1, f)
		f.LogicalFlow = later
		assert.Equal(t, layer, l.ends(10, diff.Broken, f)[0].Layer)
	}
}
