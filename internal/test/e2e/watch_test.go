package e2e

import (
	"context"
	"fmt"
	"iter"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestWatchOutlivesRestarts(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	config := ovnverify.WatchConfig{Config: l.config(), Interval: time.Millisecond, CaptureDir: files{"mine.tar.gz": "kept"}.folder(t), KeepCaptures: 2}
	config.SB = ""
	pull, stop := iter.Pull(ovnverify.Watch(t.Context(), config))
	defer stop()
	next := func(appeared, cleared int) ovnverify.Update {
		t.Helper()
		u, _ := pull()
		// ovn-controller may or may not have noticed yet that a database went, or came back.
		u.Appeared, u.Cleared = besideDaemons(&diff.Report{Findings: u.Appeared}), besideDaemons(&diff.Report{Findings: u.Cleared})
		require.Len(t, u.Appeared, appeared)
		require.Len(t, u.Cleared, cleared)
		require.NoError(t, u.CaptureErr)
		return u
	}
	assert.Equal(t, diff.OK, next(0, 0).Report.Verdict)

	for _, daemon := range []ovntest.Daemon{ovntest.NorthboundDB, ovntest.Switch, ovntest.LocalDB} {
		l.put(l.vipFlow("node1", "172.30.0.1:80"), "drop")
		u := next(1, 0)
		assert.Equal(t, errorsOf(u.Report), errorsOf(check(t, ovnverify.Config{From: []string{u.Capture}})))
		assert.Empty(t, next(0, 0).Capture)

		l.Stop(daemon)
		require.ErrorIs(t, next(0, 0).Err, ovnverify.ErrUnavailable)
		l.Restart(daemon)
		l.heal()
		assert.Equal(t, diff.Dropped, next(0, 1).Cleared[0].Kind)
	}
	kept, err := os.ReadDir(config.CaptureDir)
	require.NoError(t, err)
	assert.Len(t, kept, 3, "two captures, and a file that is not the watch's")

	// A fault that can no longer be seen has not cleared.
	l.put(l.vipFlow("node1", "172.30.0.1:80"), "drop")
	next(1, 0)
	l.Stop(ovntest.SouthboundDB)
	blind := next(1, 0)
	assert.Equal(t, diff.Unverified, blind.Appeared[0].Kind)
	assert.Equal(t, []string{"dropped 172.30.0.1:80 node1"}, errorsOf(&diff.Report{Findings: blind.Open}))
	l.Restart(ovntest.SouthboundDB)
	assert.Equal(t, diff.Unverified, next(0, 1).Cleared[0].Kind)
}

func TestWatchEndsOnAConfigThatCanNeverWork(t *testing.T) {
	t.Parallel()
	for says, config := range map[string]ovnverify.WatchConfig{
		"bad VIP":         {Config: ovnverify.Config{VIP: "web"}},
		"bad address":     {Config: ovnverify.Config{NB: "http://nb"}},
		"not a directory": {CaptureDir: files{"file": "x"}.folder(t) + "/file/captures"},
	} {
		updates := slices.Collect(ovnverify.Watch(t.Context(), config))
		require.Len(t, updates, 1)
		assert.ErrorContains(t, updates[0].Err, says)
	}
}

// held measures this process.
func held() (bytes uint64, descriptors int) {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	open, _ := os.ReadDir("/proc/self/fd") // none where there is no /proc
	return stats.HeapAlloc, len(open)
}

// requireHeldAtRest waits for what is held to be within bounds: a judgement under way holds more, and a leak stays.
func requireHeldAtRest(t *testing.T, mostBytes uint64, mostDescriptors int) (bytes uint64) {
	t.Helper()
	eventually(t, func(context.Context) error {
		var descriptors int
		if bytes, descriptors = held(); bytes > mostBytes || descriptors > mostDescriptors {
			return fmt.Errorf("%d bytes and %d descriptors are held, over %d or %d", bytes, descriptors, mostBytes, mostDescriptors)
		}
		return nil
	})
	return bytes
}

// closing allows for connections that are still being closed.
const closing = 12

func TestWatchStaysFlat(t *testing.T) {
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	const warmUp = 10
	var startBytes uint64
	var startDescriptors int
	checks, total := 0, effort(60, 1000)
	for u := range ovnverify.Watch(t.Context(), ovnverify.WatchConfig{Config: l.config(), Interval: time.Nanosecond}) {
		require.NoError(t, u.Err)
		checks++
		switch checks {
		case warmUp:
			startBytes, startDescriptors = held()
		case warmUp + total:
			bytes, descriptors := held()
			t.Logf("over %d checks the heap went from %d to %d KiB", total, startBytes>>10, bytes>>10)
			assert.Less(t, bytes, startBytes+256<<10)
			assert.LessOrEqual(t, descriptors, startDescriptors+closing)
			return
		}
	}
}

func TestWatchCountsAPuntOnceThroughASouthboundOutage(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	config := ovnverify.WatchConfig{Config: l.config(), Interval: time.Millisecond}
	config.SB = ""
	next, stop := iter.Pull(ovnverify.Watch(t.Context(), config))
	defer stop()
	next()
	for _, change := range []func(ovntest.Daemon){l.Stop, l.Restart} {
		change(ovntest.SouthboundDB)
		u, _ := next()
		require.NoError(t, u.Err)
		assert.Equal(t, []string{"punted 172.30.0.1:80 GR_node1", "punted 172.30.0.1:80 node1"}, errorsOf(&diff.Report{Findings: u.Open}))
		assert.Empty(t, errorsOf(&diff.Report{Findings: slices.Concat(u.Appeared, u.Cleared)}))
	}
}
