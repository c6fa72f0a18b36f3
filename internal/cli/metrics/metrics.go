// Package metrics serves a watch's latest outcome to Prometheus. The names
// are part of the compatibility promise; docs/monitoring.md lists them.
package metrics

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// mostVIPSeries keeps a node with every VIP broken from flooding Prometheus.
const mostVIPSeries = 50

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("ovnverify_"+name, help, labels, nil)
}

var (
	findings = describe("findings",
		"Findings of the last complete check, and errors that it could not judge again.", "kind", "severity")
	vips   = describe("vips", "VIPs in the last complete check, by state.", "state")
	broken = describe("broken_vip_info", fmt.Sprintf("A VIP with an error; at most %d are listed.", mostVIPSeries),
		"kind", "service", "protocol", "vip", "datapath")
	brokenVIPs = describe("broken_vips",
		"VIPs with an error, each counted once however many datapaths have it.", "node", "service", "kind")
	success   = describe("check_success", "1 if the latest check ran, and 0 if it could not or none has yet.")
	failures  = describe("check_failures_total", "Checks that could not run.")
	timestamp = describe("last_check_timestamp_seconds", "When the last complete check ended, or 0.")
	duration  = describe("last_check_duration_seconds", "How long the last complete check took, with any settling.")
)

type series struct {
	kind     diff.Kind
	severity diff.Severity
}

// An Exporter is safe for concurrent use.
type Exporter struct {
	mu       sync.Mutex
	complete ovnverify.Update
	// ended and took are of the last full comparison, which was observed after any capture that it led to.
	ended, observed time.Time
	took            time.Duration
	latencies       prometheus.Histogram
	err             error
	failures        int
	// patience is how long after a full comparison the next one is overdue, apart from the time that it takes.
	patience time.Duration
}

// New returns an Exporter that has seen no check.
func New(config ovnverify.WatchConfig) *Exporter {
	patience := 2*(config.Interval+cmp.Or(config.Settle, ovnverify.DefaultGatewaySettle)) + config.Timeout
	return &Exporter{patience: patience, latencies: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "ovnverify_propagation_seconds",
		Help: "Time from a VIP's change in the northbound database to the bridge having it.",
		// From a small node's milliseconds to a stuck ovn-controller's minutes.
		Buckets: []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300},
	})}
}

// Observe takes a check's outcome.
func (e *Exporter) Observe(u ovnverify.Update) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.err = u.Err
	if u.Err != nil {
		e.failures++
		return
	}
	e.complete = u
	if !u.Partial {
		e.ended, e.took = u.Started.Add(u.Duration), u.Duration
		e.observed = time.Now()
	}
	for _, took := range u.Latencies {
		e.latencies.Observe(took.Seconds())
	}
}

// Handler serves /metrics and /healthz.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e, e.latencies, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", e.health)
	return mux
}

// health is about the watcher and not the node: a broken VIP is no reason to
// take the one pod that reports it out of service.
func (e *Exporter) health(w http.ResponseWriter, _ *http.Request) {
	e.mu.Lock()
	err, report := e.err, e.complete.Report
	age, overdue := time.Since(e.observed), e.patience+2*e.took
	e.mu.Unlock()
	switch {
	case err != nil:
		http.Error(w, "the latest check could not run: "+plaintext.Line(err.Error()), http.StatusServiceUnavailable)
	case report == nil:
		http.Error(w, "no check has ended yet", http.StatusServiceUnavailable)
	case age > overdue:
		http.Error(w, fmt.Sprintf("no full check has ended for %s", age.Round(time.Second)), http.StatusServiceUnavailable)
	default:
		fmt.Fprintf(w, "checking; the latest verdict is %s\n", report.Verdict)
	}
}

// Describe implements prometheus.Collector.
func (e *Exporter) Describe(out chan<- *prometheus.Desc) {
	all := []*prometheus.Desc{findings, vips, broken, brokenVIPs, success, failures, timestamp, duration}
	for _, desc := range all {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	e.mu.Lock()
	last, failed := e.complete, e.failures
	ended, took := e.ended, e.took
	ran := e.err == nil && last.Report != nil
	e.mu.Unlock()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	out <- prometheus.MustNewConstMetric(failures, prometheus.CounterValue, float64(failed))
	gauge(success, map[bool]float64{true: 1}[ran])

	counts := map[series]int{}
	if !ran {
		// Known errors stay, so that their alerts do. The zeros go: they would claim health.
		counts[series{diff.Unverified, diff.Warning}] = 1
	}
	// Every kind is exported even at zero, so that a rule can tell none from no data.
	for _, row := range report.Kinds {
		for _, severity := range row.Severities {
			if ran {
				counts[series{diff.Kind(row.Kind), diff.Severity(severity)}] = 0
			}
		}
	}
	if last.Report == nil {
		gauge(timestamp, 0)
	} else {
		gauge(timestamp, float64(ended.UnixMilli())/1000)
		gauge(duration, took.Seconds())
		collectReport(last.Report, last.Open, ran, counts, gauge)
		for o, count := range countBroken(last.Open) {
			node := cmp.Or(last.Report.Host, last.Report.Chassis) // a chassis is often a UUID
			gauge(brokenVIPs, float64(count), plaintext.Line(node), o.service, string(o.kind))
		}
	}
	for s, count := range counts {
		gauge(findings, float64(count), string(s.kind), string(s.severity))
	}
}

func collectReport(
	r *diff.Report, open []diff.Finding, current bool, counts map[series]int,
	gauge func(*prometheus.Desc, float64, ...string),
) {
	listed := map[[5]string]bool{}
	for _, f := range open {
		counts[series{f.Kind, f.Severity}]++
		labels := [5]string{string(f.Kind), f.Service, f.Protocol, f.VIP, f.Datapath}
		for i, label := range labels {
			labels[i] = plaintext.Line(label)
		}
		if f.Severity == diff.Error && f.VIP != "" && len(listed) < mostVIPSeries && !listed[labels] {
			listed[labels] = true
			gauge(broken, 1, labels[:]...)
		}
	}
	s := r.Summary
	healthy := max(0, s.VIPs-s.Broken-s.Unverified-s.NoBackends)
	if !current || unjudged(r) {
		healthy, s.Unverified = 0, s.Unverified+healthy
	}
	gauge(vips, float64(healthy), "healthy")
	gauge(vips, float64(s.Broken), "broken")
	gauge(vips, float64(s.Unverified), "unverified")
	gauge(vips, float64(s.NoBackends), "no-backends")
}

// unjudged reports whether some finding stands for VIPs that it does not name.
func unjudged(r *diff.Report) bool {
	return r.Verdict != diff.OK && slices.ContainsFunc(r.Findings, func(f diff.Finding) bool {
		return f.VIP == "" && slices.Contains([]diff.Kind{diff.Unverified, diff.DatapathMissing}, f.Kind)
	})
}
