package watch

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/mirror"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
)

// A rehearsal hands a follower a capture's evidence, at moments of its choosing.
type rehearsal struct {
	*follower
	t       *testing.T
	began   time.Time
	updates []Update
}

func newRehearsal(t *testing.T, config run.Config) *rehearsal {
	t.Helper()
	r := &rehearsal{t: t, began: time.Now()}
	w := &watcher{Config: Config{Config: config, Interval: time.Hour}, yield: func(u Update) bool {
		r.updates = append(r.updates, u)
		return true
	}}
	r.follower = w.newFollower(&run.Node{Config: config})
	return r
}

func (r *rehearsal) change(after time.Duration, e *evidence.Evidence, shared bool, vips ...string) {
	r.t.Helper()
	changes := mirror.Changes{Addresses: map[netip.Addr]bool{}, Shared: shared}
	for _, vip := range vips {
		changes.Addresses[endpoint.Parse(vip).Addr()] = true
	}
	require.NoError(r.t, r.judgeChanges(r.t.Context(), r.began.Add(after), e, changes))
}

func TestFullComparisonIsPublishedOnceItHasSettled(t *testing.T) {
	want, e := brokenSample(t)
	r := newRehearsal(t, run.Config{Settle: time.Minute})
	require.NoError(t, r.judgeSample(t.Context(), r.began, e))
	r.change(time.Second, e, false, want.Findings[0].VIP)
	assert.Empty(t, r.updates)
	assert.Zero(t, r.nextFull(), "a partial comparison can decide these")

	r.change(time.Minute, e, false)
	require.Len(t, r.updates, 1)
	assert.False(t, r.updates[0].Partial)
	assert.Equal(t, r.began, r.updates[0].Started)
	assert.Equal(t, want.Findings, r.updates[0].Appeared)
	assert.Equal(t, want.Summary, r.updates[0].Report.Summary)
	assert.Equal(t, r.fullDue, r.nextFull())
}

func TestWipedBridgeIsSeenThroughAnyChange(t *testing.T) {
	want, e := brokenSample(t)
	wiped := *e
	wiped.Bridge = openflow.NewBridge()
	wiped.Bridge.Whole = true
	for name, vips := range map[string][]string{"shared": nil, "one VIP": {want.Findings[0].VIP}} {
		r := newRehearsal(t, run.Config{})
		require.NoError(t, r.judgeSample(t.Context(), r.began, e))
		r.change(time.Hour, e, true)
		r.change(time.Hour, &wiped, false)
		require.Len(t, r.updates, 1, "%s: nothing new was found, and then nothing was said to have changed", name)

		r.change(time.Hour, &wiped, vips == nil, vips...)
		require.Len(t, r.updates, 2, name)
		assert.True(t, r.updates[1].Partial, name)
		assert.Contains(t, kindsOf(r.updates[1].Appeared), report.DatapathMissing, name)
		assert.Contains(t, kindsOf(r.updates[1].Open), report.Punted, name)
	}
}

func TestOnlyFullComparisonsAudit(t *testing.T) {
	assert.Equal(t, map[string]bool{"audit": true, "connection": true, "conntrack": true, "service": true}, newRehearsal(t, run.Config{Audit: true}).tally.fullOnly)
}

func TestNodeRestsAfterAFailureWhileAFindingSettles(t *testing.T) {
	_, e := brokenSample(t)
	r := newRehearsal(t, run.Config{Settle: time.Minute})
	require.NoError(t, r.judgeSample(t.Context(), r.began, e))
	require.Empty(t, r.updates)
	assert.Equal(t, time.Minute, r.restAfterFailure(r.began, time.Hour))
}
