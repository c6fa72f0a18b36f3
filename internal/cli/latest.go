package cli

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

// A latestReport serves a watch's last report, in the format that ?format= names.
type latestReport struct {
	mu     sync.Mutex
	report *diff.Report
	err    error
}

func (l *latestReport) observe(u ovnverify.Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.report, l.err = cmp.Or(u.Report, l.report), u.Err
}

// current returns nil before the first report. One that a failed check has
// outdated is still worth reading, but no longer vouches for the node.
func (l *latestReport) current() *diff.Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.report == nil || l.err == nil {
		return l.report
	}
	outdated := *l.report
	outdated.Notes = append(slices.Clone(outdated.Notes), "this report is old, since the latest check could not run: "+l.err.Error())
	if outdated.Verdict == diff.OK {
		outdated.Verdict = diff.Unknown
	}
	return &outdated
}

func (l *latestReport) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	report := l.current()
	if report == nil {
		http.Error(w, "no check has succeeded yet; /healthz says why", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// A write fails only if the client has left.
	switch r.URL.Query().Get("format") {
	case "", "text":
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_ = report.WriteText(w, diff.TextOptions{})
	case "json":
		w.Header().Set("Content-Type", "application/json")
		_ = writeJSON(w, report)
	default:
		http.Error(w, "format: choose one of text, json", http.StatusBadRequest)
	}
}
