//go:build linux

package bench

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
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
	// dropped gets a value when the log says that such an error appeared.
	dropped chan struct{}
}

func (r rig) watch() watcher {
	cmd := r.Command(r.b.Context(), r.binary, "watch", "--settle=0s", "--interval=1h", "--timeout=5m", "--listen=127.0.0.1:0")
	log, err := cmd.StderrPipe()
	require.NoError(r.b, err)
	require.NoError(r.b, cmd.Start())
	r.b.Cleanup(func() { _ = cmd.Wait() }) // the context has ended it
	lines := bufio.NewReader(log)
	first, err := lines.ReadString('\n')
	require.NoError(r.b, err)
	w := watcher{r, cmd.Process.Pid, regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(first)[1], make(chan struct{}, faults)}
	go func() {
		for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
			if strings.Contains(line, `msg="finding appeared" kind=dropped`) {
				w.dropped <- struct{}{}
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

func BenchmarkWatch(b *testing.B) {
	for _, count := range []int{2500, 25000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			all := services(count)
			r := start(b, 245, all)
			var checks float64
			for range 3 {
				cmd := r.Command(b.Context(), r.binary, "check")
				require.NoError(b, cmd.Run())
				checks += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			}
			b.ReportMetric(checks, "3-checks-cpu-s")
			w := r.watch()
			b.ReportMetric(w.metric("process_cpu_seconds_total"), "start-cpu-s")
			w.measureChanges(all[:20])
			w.measureFaults()
			w.measureIdling()
			b.ReportMetric(w.peakMebibytes(), "watch-MiB")
		})
	}
}

// measureChanges gives each Service new backends, and waits until the watcher has seen them installed.
func (w watcher) measureChanges(changed []ovntest.Service) {
	before := w.metric("process_cpu_seconds_total")
	for i, s := range changed {
		for vip := range s.VIPs {
			w.SetBackends(s, vip, "10.127.0.1:8080", fmt.Sprintf("10.127.1.%d:8080", i+1))
		}
		w.Sync()
		w.await("ovnverify_propagation_seconds_count", float64(i+1))
	}
	w.b.ReportMetric(w.metric("process_cpu_seconds_total")-before, fmt.Sprint(len(changed), "-changes-cpu-s"))
	w.b.ReportMetric(w.metric("ovnverify_propagation_seconds_sum")/float64(len(changed)), "propagation-s")
}

const faults = 11

// measureFaults times from the start of ovs-ofctl until /metrics has shown the
// error. The log says when to ask, since constant scraping would slow the watcher.
func (w watcher) measureFaults() {
	flows := regexp.MustCompile(`(table=\d+, priority=120,ct_state=\+new\S+) actions=\S*group:`)
	var times []float64
	for i := range faults {
		flow := flows.FindStringSubmatch(w.OFCtl("--no-stats", "dump-flows", "br-int", fmt.Sprintf("tcp,nw_dst=172.30.1.%d", i+1)))
		require.NotNil(w.b, flow)
		time.Sleep(time.Second) // each fault comes out of the blue
		began := time.Now()
		w.OFCtl("--no-names", "add-flow", "br-int", flow[1]+",actions=drop")
		select {
		case <-w.dropped:
		case <-time.After(5 * time.Minute):
		}
		require.EqualValues(w.b, i+1, w.metric(`ovnverify_findings{kind="dropped",severity="error"}`))
		times = append(times, float64(time.Since(began).Milliseconds()))
	}
	w.b.ReportMetric(median(times), "fault-ms")
	w.b.ReportMetric(slices.Max(times), "slowest-fault-ms")
}

// measureIdling counts all OpenFlow messages to ovs-vswitchd, which has no other client by then.
func (w watcher) measureIdling() {
	received := func() float64 {
		count, err := strconv.ParseFloat(strings.TrimSpace(w.Control(ovntest.Switch, "coverage/read-counter", "ofproto_recv_openflow")), 64)
		require.NoError(w.b, err)
		return count
	}
	w.Stop(ovntest.Controller)
	time.Sleep(5 * time.Second)
	messages, cpu := received(), w.metric("process_cpu_seconds_total")
	time.Sleep(20 * time.Second)
	w.b.ReportMetric(received()-messages, "idle-requests")
	w.b.ReportMetric(w.metric("process_cpu_seconds_total")-cpu, "idle-cpu-s")
}
