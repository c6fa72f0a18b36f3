package e2e

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A running watch has an hour between full comparisons by default, so that what
// it learns in a test, it learns from its monitors.
type running struct {
	t  *testing.T
	mu sync.Mutex
	seen
}

type seen struct {
	latest          ovnverify.Update
	full, failures  int
	appeared, saved []string
	latencies       []time.Duration
}

func keepWatching(t *testing.T, config ovnverify.WatchConfig) *running {
	t.Helper()
	config.Interval = cmp.Or(config.Interval, time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	r := &running{t: t}
	var watching sync.WaitGroup
	watching.Go(func() {
		for u := range ovnverify.Watch(ctx, config) {
			r.add(u)
		}
	})
	t.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	r.until(func(s seen) bool { return s.full > 0 })
	require.NoError(t, r.now().latest.Polling)
	return r
}

func (r *running) add(u ovnverify.Update) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest, r.latencies = u, append(r.latencies, u.Latencies...)
	r.appeared = append(r.appeared, listed(&diff.Report{Findings: u.Appeared}, func(f diff.Finding) bool { return f.Severity != diff.Info })...)
	if u.Capture != "" {
		r.saved = append(r.saved, u.Capture)
	}
	if u.Err != nil {
		r.failures++
	} else if !u.Partial {
		r.full++
	}
}

func (r *running) now() seen {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen
}

func (r *running) forgetLatencies() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latencies = nil
}

func (r *running) until(holds func(seen) bool) {
	r.t.Helper()
	if !assert.Eventually(r.t, func() bool { return holds(r.now()) }, time.Minute, time.Millisecond) {
		r.t.Fatalf("the latest update is %+v", r.now().latest)
	}
}

func (r *running) untilErrors(want ...string) {
	r.t.Helper()
	r.until(func(s seen) bool { return s.latest.Err == nil && slices.Equal(want, errorsOf(s.latest.Report)) })
}

func TestWatchSeesFaultsAsTheyHappen(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	web := service("web", "172.30.0.1:80", "10.244.1.4:80")
	l.add(web, service("api", "172.30.0.2:80", "10.244.1.5:80"))
	w := keepWatching(t, ovnverify.WatchConfig{Config: l.config(), CaptureDir: t.TempDir()})

	l.put(l.vipFlow("node1", "172.30.0.2:80"), "drop")
	w.untilErrors("dropped 172.30.0.2:80 node1")
	assert.True(t, w.now().latest.Partial)
	assert.Equal(t, l.check().Summary, w.now().latest.Report.Summary)

	l.Pause(ovntest.Controller)
	before := time.Now()
	l.SetBackends(web, "172.30.0.1:80", "10.244.1.5:80")
	after := time.Now()
	w.untilErrors("backends-differ 172.30.0.1:80 GR_node1", "backends-differ 172.30.0.1:80 node1", "dropped 172.30.0.2:80 node1")
	assert.Empty(t, w.now().latencies)
	stuck := time.Since(after)
	l.Resume(ovntest.Controller)
	w.untilErrors("dropped 172.30.0.2:80 node1")
	require.Len(t, w.now().latencies, 1)
	assert.Less(t, w.now().latencies[0], time.Since(before))
	assert.Greater(t, w.now().latencies[0], stuck/2)

	assert.Equal(t, 1, w.now().full)
	assert.Len(t, w.now().saved, 1, "one capture between two full comparisons")
}

func TestWatchFindsWhatItMissedWhileADaemonWasAway(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	w := keepWatching(t, ovnverify.WatchConfig{Config: l.config()})
	for _, daemon := range []ovntest.Daemon{ovntest.NorthboundDB, ovntest.SouthboundDB, ovntest.LocalDB} {
		victim := l.vipFlow("node1", "172.30.0.1:80")
		l.Stop(daemon)
		w.until(func(s seen) bool { return s.latest.Err != nil })
		if daemon == ovntest.LocalDB {
			l.Restart(daemon) // ovs-vswitchd does not answer without it
			l.put(victim, "drop")
		} else {
			l.put(victim, "drop")
			l.Restart(daemon)
		}
		w.untilErrors("dropped 172.30.0.1:80 node1")
		l.heal()
		w.untilErrors()
	}
	assert.Equal(t, 3, w.now().failures, "each outage is one check that could not run")
}

func TestWatchRaisesNoAlarmOverRestartsAndBursts(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(effort(200, 2500), 3)...)
	config := ovnverify.WatchConfig{Config: l.config()}
	config.Settle = time.Minute // on a busy machine, OVN may take long to come back
	w := keepWatching(t, config)
	// A change whose time has been measured has been judged, with all before it.
	changes := 0
	catchUp := func() {
		t.Helper()
		require.Eventually(t, func() bool {
			measured := len(w.now().latencies)
			changes++
			l.SetBackends(service("svc0", "", ""), "172.30.0.1:80", fmt.Sprint("10.244.1.4:", changes))
			l.Sync()
			return assert.Eventually(new(assert.CollectT), func() bool { return len(w.now().latencies) > measured }, time.Second, time.Millisecond)
		}, 2*time.Minute, time.Millisecond)
		assert.Equal(t, diff.OK, w.now().latest.Report.Verdict)
	}
	for _, daemon := range []ovntest.Daemon{ovntest.Controller, ovntest.Northd, ovntest.Switch, ovntest.NorthboundDB, ovntest.SouthboundDB, ovntest.LocalDB} {
		l.Restart(daemon)
		catchUp()
	}

	var burst strings.Builder
	for i := range 60000 {
		fmt.Fprintf(&burst, "table=200,reg0=%d,actions=drop\n", i)
	}
	l.OFCtl("--bundle", "add-flows", "br-int", files{"flows": burst.String()}.folder(t)+"/flows")
	catchUp()
	l.OFCtl("del-flows", "br-int", "table=200")
	catchUp()
	assert.NotEqual(t, "0", strings.TrimSpace(l.Control(ovntest.Switch, "coverage/read-counter", "ofmonitor_pause")))
	assert.Empty(t, w.now().appeared)
}

func TestWatchFindsAnEditedBucketInTheNextFullComparison(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80,10.244.1.5:80"))
	config := ovnverify.WatchConfig{Config: l.config(), Interval: 50 * time.Millisecond}
	config.Settle = 100 * time.Millisecond
	edited := false
	for u := range ovnverify.Watch(t.Context(), config) {
		require.NoError(t, u.Err)
		if edited {
			assert.Contains(t, errorsOf(u.Report), "backends-differ 172.30.0.1:80 node1")
			assert.False(t, u.Partial)
			assert.GreaterOrEqual(t, u.Duration, config.Settle)
			return
		}
		l.removeBucket(l.vipFlow("node1", "172.30.0.1:80"))
		edited = true
	}
}

func TestWatchOfOneService(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"), service("api", "172.30.0.2:80", "10.244.1.5:80"))
	config := ovnverify.WatchConfig{Config: l.config()}
	config.Service, config.All = "demo/web", true
	w := keepWatching(t, config)
	l.put(l.vipFlow("node1", "172.30.0.2:80"), "drop")
	l.put(l.vipFlow("node1", "172.30.0.1:80"), "drop")
	w.untilErrors("dropped 172.30.0.1:80 node1")
	assert.Len(t, w.now().latest.Report.Healthy, 1)

	l.nb("lb-del " + service("web", "", "").LoadBalancer())
	w.until(func(s seen) bool { return s.latest.Err != nil })
	assert.ErrorIs(t, w.now().latest.Err, ovnverify.ErrNoMatch)
}

func TestWatchPollsThroughExec(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	config := ovnverify.WatchConfig{Config: l.config()}
	config.Exec = ovnverify.Command(append([]string{"env"}, l.Env()...)...)
	for u := range ovnverify.Watch(t.Context(), config) {
		require.NoError(t, u.Err)
		assert.ErrorContains(t, u.Polling, "sockets")
		return
	}
}

func TestWatchAuditsAtEachFullComparison(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	config := ovnverify.WatchConfig{Config: l.config(), Interval: 200 * time.Millisecond}
	config.Audit = true
	w := keepWatching(t, config)
	assert.Equal(t, diff.OK, w.now().latest.Report.Verdict)

	// Two findings of one kind on one datapath appear one by one.
	for i, port := range []string{"22", "23"} {
		l.nb(fmt.Sprintf("--name=no-%s acl-add node1 from-lport 100 ip4&&tcp.dst==%[1]s drop", port))
		l.Sync()
		l.loseFlows("node1", "tcp.dst=="+port)
		w.until(func(s seen) bool {
			return s.latest.Err == nil && slices.ContainsFunc(s.latest.Open, func(f diff.Finding) bool { return strings.Contains(f.Message, "ACL no-"+port) })
		})
		assert.Len(t, w.now().latest.Open, i+1)
		assert.GreaterOrEqual(t, len(w.now().appeared), i+1)
	}
	l.heal()
	w.untilErrors()
}

func TestWatchKeepsAnAuditsFindingsBetweenFullComparisons(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.nb("acl-add node1 from-lport 100 ip4&&tcp.dst==22 drop")
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	l.loseFlows("node1", "tcp.dst==22")
	config := ovnverify.WatchConfig{Config: l.config()}
	config.Audit = true
	w := keepWatching(t, config)
	l.put(l.vipFlow("node1", "172.30.0.1:80"), "drop")
	w.until(func(s seen) bool { return s.latest.Partial })
	assert.ElementsMatch(t, []string{"logical-flow-missing node1", "dropped 172.30.0.1:80 node1"}, w.now().appeared)
	assert.Len(t, w.now().latest.Report.Findings, 2)
}

func TestWatchSleepsThroughLearnedFlows(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	web := service("web", "172.30.0.1:80", "10.244.1.5:80")
	l.add(web, service("api", "172.30.0.2:80", "10.244.1.5:80"))
	l.nb("set Load_Balancer " + web.LoadBalancer() + " options:affinity_timeout=600")
	l.Sync()
	config := ovnverify.WatchConfig{Config: l.config()}
	log := &counter{Handler: slog.DiscardHandler}
	config.Logger = slog.New(log)
	w := keepWatching(t, config)
	// The first change that it judges also ends its monitors on the tables that are learned.
	l.put(l.vipFlow("node1", "172.30.0.2:80"), "drop")
	w.untilErrors("dropped 172.30.0.2:80 node1")

	flows, judgements := len(l.flows()), log.judgements.Load()
	l.Send(ovntest.Packet{To: "172.30.0.1:80"})
	require.Greater(t, len(l.flows()), flows, "a flow must have been learned")
	l.put(l.vipFlow("GR_node1", "172.30.0.2:80"), "drop")
	w.untilErrors("dropped 172.30.0.2:80 GR_node1", "dropped 172.30.0.2:80 node1")
	assert.Equal(t, judgements+1, log.judgements.Load())
}
