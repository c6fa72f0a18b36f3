package e2e

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestWatchSettlesThoughItsConnectionKeepsDropping(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	config := ovnverify.WatchConfig{Config: l.config()}
	config.Settle = 3 * time.Second
	w := keepWatching(t, config)
	l.put(l.vipFlow("node1", webVIP), "drop")
	drops := time.Tick(config.Settle / 3)
	l.await("the error", func() bool {
		<-drops
		l.Control(ovntest.NorthboundDB, "ovsdb-server/reconnect")
		return len(w.now().appeared) > 0
	})
	assert.Equal(t, []string{"dropped " + webVIP + " node1"}, w.now().appeared)
}

// ovsdb-server listens before it lists its databases, so every restart has such a moment.
func TestWatchWaitsForAServerThatHasNoDatabaseYet(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	w := keepWatching(t, ovnverify.WatchConfig{Config: l.config()})
	l.Control(ovntest.NorthboundDB, "ovsdb-server/remove-db", "OVN_Northbound")
	l.Control(ovntest.NorthboundDB, "ovsdb-server/reconnect")
	w.until(func(s seen) bool { return s.latest.Err != nil })
	for _, config := range []ovnverify.Config{l.config(), {Exec: l.exec(nil)}} {
		_, err := ovnverify.Check(t.Context(), config)
		require.ErrorIs(t, err, ovnverify.ErrUnavailable)
		assert.ErrorContains(t, err, "no database yet")
	}

	l.put(l.vipFlow("node1", webVIP), "drop")
	l.Control(ovntest.NorthboundDB, "ovsdb-server/add-db", filepath.Join(l.Dir, "ovnnb_db.db"))
	w.untilErrors("dropped " + webVIP + " node1")
}

func TestWatchTriesAgainWhenItsFirstComparisonIsCut(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	config := ovnverify.WatchConfig{Config: l.config(), Interval: time.Hour}
	config.Bridge, _ = l.faultyPeer("cutting", "br-int.mgmt", 10_000, false) // a monitor needs less, and a dump more
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	next, stop := iter.Pull(ovnverify.Watch(ctx, config))
	defer stop()
	u, _ := next()
	require.ErrorIs(t, u.Err, ovnverify.ErrUnavailable)
	require.ErrorContains(t, u.Polling, "read flows")

	require.NoError(t, os.Remove(config.Bridge))
	require.NoError(t, os.Symlink(filepath.Join(l.Dir, "br-int.mgmt"), config.Bridge))
	u, ok := next()
	require.True(t, ok, "it waits for the next interval")
	require.NoError(t, u.Err)
	require.NoError(t, u.Polling)
	assert.Equal(t, diff.OK, u.Report.Verdict)
}

func TestWatchFollowsTheBridgeWhileKubernetesStalls(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	var requests atomic.Int32
	config := ovnverify.WatchConfig{Config: l.config(), Interval: 10 * time.Millisecond}
	config.Kubernetes.Objects = func(ctx context.Context) (*kube.Objects, error) {
		if requests.Add(1) > 1 {
			<-ctx.Done() // which is later than this test waits
		}
		return &kube.Objects{}, ctx.Err()
	}
	w := keepWatching(t, config)
	l.await("the second request", func() bool { return requests.Load() > 1 })
	l.put(l.vipFlow("node1", webVIP), "drop")
	w.untilErrors("dropped " + webVIP + " node1")
}

func TestWatchKeepsOnlyCapturesThatShowAFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	w := keepWatching(t, ovnverify.WatchConfig{Config: l.config(), CaptureDir: t.TempDir(), KeepCaptures: 1})
	f := l.vipFlow("node1", webVIP)
	for range 2 { // the second fault's capture has to wait for a full comparison
		l.put(f, "drop")
		w.untilErrors("dropped " + webVIP + " node1")
		l.put(f, f.actions)
		w.untilErrors()
	}
	l.Control(ovntest.NorthboundDB, "ovsdb-server/reconnect")
	w.until(func(s seen) bool { return s.full > 1 })
	assert.Len(t, w.now().saved, 1)
	assert.Equal(t, diff.Broken, check(t, ovnverify.Config{From: w.now().saved}).Verdict)
}

func TestWatchNamesTheDaemonBehindAFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	config := ovnverify.WatchConfig{Config: l.config()}
	config.Settle = 100 * time.Millisecond
	w := keepWatching(t, config)
	l.Pause(ovntest.Northd)
	l.AddServices(service("new", newVIP, "10.244.1.4:80"))
	w.until(func(s seen) bool { return slices.Contains(s.appeared, "daemon-down") })
	l.Resume(ovntest.Northd)
	w.until(func(s seen) bool { return len(s.latest.Open) == 0 })
	assert.Equal(t, 1, w.now().full)
}
