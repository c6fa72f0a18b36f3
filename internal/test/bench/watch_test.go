//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/ovntest"
)

// A watcher is a running "ovnverify watch".
type watcher struct {
	rig
	pid     int
	address string
	// dropped gets the time when the log says that such an error appeared.
	dropped chan time.Time
}

func (r rig) watch() watcher {
	cmd := r.Command(r.b.Context(), r.binary, "watch", "--interval=1h", "--timeout=5m", "--listen=127.0.0.1:0")
	log, err := cmd.StderrPipe()
	require.NoError(r.b, err)
	require.NoError(r.b, cmd.Start())
	r.b.Cleanup(func() { _ = cmd.Wait() }) // the context has ended it
	lines := bufio.NewReader(log)
	first, err := lines.ReadString('\n')
	require.NoError(r.b, err)
	w := watcher{r, cmd.Process.Pid, regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(first)[1], make(chan time.Time, faults)}
	go func() {
		for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
			if strings.Contains(line, `msg="finding appeared" kind=dropped`) {
				w.dropped <- time.Now()
			}
		}
	}()
	w.await("ovnverify_check_success", 1)
	return w
}

func (w watcher) metric(name string) float64 {
	request, err := http.NewRequestWithContext(w.b.Context(), http.MethodGet, "http://"+w.address+"/metrics", nil)
	require.NoError(w.b, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.b, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(w.b, err)
	_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(text, 64) // a series that is absent counts as 0
	return value
}

func (w watcher) await(name string, value float64) {
	for deadline := time.Now().Add(5 * time.Minute); w.metric(name) != value; time.Sleep(100 * time.Millisecond) {
		require.True(w.b, time.Now().Before(deadline), "%s is not %v", name, value)
	}
}

func (w watcher) peakMebibytes() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.pid))
	require.NoError(w.b, err)
	kibibytes, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1], 64)
	require.NoError(w.b, err)
	return kibibytes / 1024
}

// measureWatch has the default settling. checkCPU is the processor time of one check.
func (r rig) measureWatch(t *table, size int, all []ovntest.Service, checkCPU float64) {
	w := r.watch()
	t.set("`watch`: processor time to start", size, "%.1f s", w.metric("process_cpu_seconds_total"))
	cpu := w.measureChanges(all[:20])
	t.set("`watch`: processor time for 20 changes, and for one `check`", size, "%.1f s, %.1f s", cpu, checkCPU)
	delays := w.measureFaults()
	t.set("`watch`: from a fault's settling until it is shown (median, slowest)", size, "%.0f ms, %.0f ms%s",
		median(delays), slices.Max(delays), missed(median(delays), 200))
	t.set("`watch`: memory", size, "%.0f MiB", w.peakMebibytes())
}

// BenchmarkWatchsCostToTheSwitch measures ovs-vswitchd under a watcher.
func BenchmarkWatchsCostToTheSwitch(b *testing.B) {
	r := start(b, 245, services(2500))
	r.Stop(ovntest.Controller) // which has a flow monitor of its own in some releases
	alone := r.measureFlowChanges()
	r.watch().measureIdling()
	b.ReportMetric(alone, "alone-µs/change")
	b.ReportMetric(r.measureFlowChanges(), "watched-µs/change")
}

// measureFlowChanges returns the microseconds that ovs-vswitchd's main thread takes to add or remove one flow.
func (r rig) measureFlowChanges() float64 {
	const flows, rounds = 20000, 5
	var text strings.Builder
	for i := range flows {
		fmt.Fprintf(&text, "table=200,ip,nw_dst=192.168.%d.%d,actions=resubmit(,201)\n", i/250, i%250)
	}
	file := filepath.Join(r.b.TempDir(), "flows")
	require.NoError(r.b, os.WriteFile(file, []byte(text.String()), 0o600))
	pid, err := os.ReadFile(filepath.Join(r.Dir, "ovs-vswitchd.pid"))
	require.NoError(r.b, err)
	used := func() (nanoseconds float64) {
		statistics, err := os.ReadFile(fmt.Sprintf("/proc/%s/schedstat", bytes.TrimSpace(pid)))
		require.NoError(r.b, err)
		_, err = fmt.Sscan(string(statistics), &nanoseconds)
		require.NoError(r.b, err)
		return nanoseconds
	}
	var costs []float64
	for range rounds {
		before := used()
		r.OFCtl("--bundle", "add-flows", "br-int", file)
		r.OFCtl("del-flows", "br-int", "table=200")
		costs = append(costs, (used()-before)/1000/(2*flows))
	}
	return median(costs)
}

// measureChanges gives each Service new backends, and waits until the watcher has seen them installed.
// It returns the watcher's processor time, which includes that of the scrapes.
func (w watcher) measureChanges(changed []ovntest.Service) float64 {
	before := w.metric("process_cpu_seconds_total")
	for i, s := range changed {
		for vip := range s.VIPs {
			w.SetBackends(s, vip, "10.127.0.1:8080", fmt.Sprintf("10.127.1.%d:8080", i+1))
		}
		w.Sync()
		w.await("ovnverify_propagation_seconds_count", float64(i+1))
	}
	return w.metric("process_cpu_seconds_total") - before
}

const (
	faults = 5
	// settle is watch's default.
	settle = 10 * time.Second
)

// measureFaults returns the milliseconds from the start of ovs-ofctl until the log has the error, less the settling.
func (w watcher) measureFaults() (delays []float64) {
	pattern := regexp.MustCompile(`(table=\d+, priority=120,ct_state=\+new\S+) actions=\S*group:`)
	var flows []string
	for i := range faults {
		dump := w.OFCtl("--no-stats", "dump-flows", "br-int", fmt.Sprintf("tcp,nw_dst=172.30.1.%d", i+1))
		require.Regexp(w.b, pattern, dump)
		flows = append(flows, pattern.FindStringSubmatch(dump)[1])
	}
	var began []time.Time
	for _, flow := range flows {
		time.Sleep(settle / (faults + 1)) // each comes out of the blue, and all before the first has settled
		began = append(began, time.Now())
		w.OFCtl("--no-names", "add-flow", "br-int", flow+",actions=drop")
	}
	for _, began := range began {
		select {
		case shown := <-w.dropped:
			delays = append(delays, float64((shown.Sub(began) - settle).Milliseconds()))
		case <-time.After(5 * time.Minute):
			require.Fail(w.b, "a fault was not shown")
		}
	}
	require.EqualValues(w.b, faults, w.metric(`ovnverify_findings{kind="dropped",severity="error"}`))
	return delays
}

// measureIdling counts all OpenFlow messages to ovs-vswitchd, which has no other client by then.
func (w watcher) measureIdling() {
	received := func() float64 {
		count, err := strconv.ParseFloat(strings.TrimSpace(w.Control(ovntest.Switch, "coverage/read-counter", "ofproto_recv_openflow")), 64)
		require.NoError(w.b, err)
		return count
	}
	time.Sleep(5 * time.Second)
	messages, cpu := received(), w.metric("process_cpu_seconds_total")
	time.Sleep(20 * time.Second)
	w.b.ReportMetric(received()-messages, "idle-requests")
	w.b.ReportMetric(w.metric("process_cpu_seconds_total")-cpu, "idle-cpu-s")
}
