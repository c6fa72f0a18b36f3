package e2e

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/ovntest"
)

var churnJudgements = flag.Int64("churn.judgements", int64(effort(1000, 100_000)), "judgements of TestWatchUnderChurn")

// A counter counts the partial comparisons in a watch's debug log, and their VIPs.
type counter struct {
	slog.Handler
	judgements, vips atomic.Int64
}

func (*counter) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelDebug }

func (c *counter) Handle(_ context.Context, r slog.Record) error {
	if r.Message != "judged changes" {
		return nil
	}
	c.judgements.Add(1)
	for attr := range r.Attrs {
		if attr.Key == "vips" {
			c.vips.Add(attr.Value.Int64())
		}
	}
	return nil
}

// reach reports whether the count got to n within the time.
func (c *counter) reach(n int64, within time.Duration) bool {
	for deadline := time.Now().Add(within); c.judgements.Load() < n; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// noise returns a function that rewrites a flow for 172.30.0.host, in a table
// that no packet meets. Running ovs-ofctl would cost more than judging the change.
func (l lab) noise() func(host byte) error {
	l.t.Helper()
	conn, err := new(net.Dialer).DialContext(l.t.Context(), "unix", filepath.Join(l.Dir, "br-int.mgmt"))
	require.NoError(l.t, err)
	l.t.Cleanup(func() { conn.Close() })
	const version, flowMod, table = 6, 14, 200
	_, err = conn.Write([]byte{version, 0, 0, 8, 7: 0})
	require.NoError(l.t, err)
	var cookie byte
	return func(host byte) error {
		cookie++
		// No buffer, output port or group; then eth_type and ipv4_dst.
		head := []byte{version, flowMod, 0, 72, 15: cookie, 24: table, 32: 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 47: 0}
		match := []byte{0, 1, 0, 18, 0x80, 0, 10, 2, 8, 0, 0x80, 0, 24, 4, 172, 30, 0, host, 23: 0}
		_, err := conn.Write(slices.Concat(head, match))
		return err
	}
}

func TestWatchUnderChurn(t *testing.T) {
	const services, watchers, judgementsPerChange = 20, 8, 50
	l := start(t, ovntest.Config{})
	l.add(manyServices(services, 3)...)
	config := ovnverify.WatchConfig{Config: l.config()}
	log := &counter{Handler: slog.DiscardHandler}
	config.Settle, config.Logger = ovnverify.DefaultSettle, slog.New(log)
	var watches []*running
	for range watchers {
		watches = append(watches, keepWatching(t, config))
	}

	var changes atomic.Int64
	touch := l.noise()
	churn := func(until int64) {
		going := func() bool { return log.judgements.Load() < until && !t.Failed() }
		var noisy sync.WaitGroup
		defer noisy.Wait()
		// A flow that names the VIP has it judged again while its change is under way.
		noisy.Go(func() {
			for going() {
				before := log.judgements.Load()
				assert.NoError(t, touch(byte(changes.Load()%services+1)))
				log.reach(before+watchers/2, time.Second)
			}
		})
		for going() {
			before, n := log.judgements.Load(), int(changes.Add(1))
			i := n % services
			l.SetBackends(service(fmt.Sprint("svc", i), "", ""), fmt.Sprintf("172.30.0.%d:80", i+1), backendList(3*n, n%7%4))
			if n%10 == 0 { // a Service comes, and the one before it goes
				l.nb("--if-exists lb-del passing", fmt.Sprintf("lb-add passing 172.31.%d.%d:80 10.244.1.4:80", n/2500%250, n/10%250+1), "ls-lb-add node1 passing")
			}
			require.True(t, log.reach(min(before+judgementsPerChange, until), time.Minute), "the watchers have stopped")
		}
		l.Sync()
		for _, w := range watches {
			assert.Empty(t, w.now().appeared)
			assert.Equal(t, 1, w.now().full+w.now().failures)
			w.forgetLatencies()
		}
	}
	warmUp := *churnJudgements / 10
	churn(warmUp)
	startBytes, startDescriptors := held()
	churn(warmUp + *churnJudgements)
	bytes := requireHeldAtRest(t, startBytes+watchers*256<<10, startDescriptors+closing)
	t.Logf("over %d judgements, of %d VIPs and %d changes in all, the heap went from %d to %d KiB",
		log.judgements.Load(), log.vips.Load(), changes.Load(), startBytes>>10, bytes>>10)
}
