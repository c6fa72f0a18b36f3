package cli

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/cli/render"
)

// A latestReport serves a watch's last report, in the format that ?format= names.
type latestReport struct {
	run render.Run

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
	format := cmp.Or(r.URL.Query().Get("format"), render.Formats[0])
	if !slices.Contains(render.Formats, format) {
		http.Error(w, "format: choose one of "+strings.Join(render.Formats, ", "), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", render.MediaTypes[format])
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = render.Node(report).Write(w, render.Options{Format: format, Run: l.run}) // it fails only if the client has left
}
