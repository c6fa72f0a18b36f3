// Package watch keeps checking a node. It follows the databases and the bridge
// where it can, judges what each change can touch, and polls where it cannot.
package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
)

// A Config is an ovnverify.WatchConfig, which describes its fields, with the defaults filled in.
type Config struct {
	run.Config
	Interval     time.Duration
	CaptureDir   string
	KeepCaptures int
}

// An Update becomes an ovnverify.Update, which describes its fields.
type Update struct {
	Report                  *report.Report
	Err                     error
	Started                 time.Time
	Duration                time.Duration
	Open, Appeared, Cleared []report.Finding
	Capture                 string
	CaptureErr              error
	Partial                 bool
	Latencies               []time.Duration
	Polling                 error
}

// Run hands each update to yield, until that returns false or ctx ends.
func Run(ctx context.Context, config Config, yield func(Update) bool) {
	if err := config.prepare(); err != nil {
		yield(Update{Err: err, Started: time.Now()})
		return
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w := &watcher{Config: config, yield: yield, stop: stop}
	w.run(ctx)
}

// A watcher is what outlasts the connections to a node.
type watcher struct {
	Config
	yield func(Update) bool
	stop  context.CancelFunc

	open []report.Finding
	// tally has the findings' clocks, which must go on however often a connection drops.
	tally tally
	// fullBegan is when the full comparison began whose update waits for its
	// findings to settle. published is set once one has come.
	fullBegan time.Time
	published bool
	// waitsForGateway is set while a gateway bridge's finding is settling, so that this is said once.
	waitsForGateway bool
	// fullDue is when the next full comparison is.
	fullDue time.Time
	// captureDue is set while an error has appeared that no capture has, and
	// captured if one was made since the last full comparison.
	captureDue, captured bool
}

var errNoSockets = errors.New("monitors need the node's own sockets")

// run follows the node whenever it can, and polls it meanwhile.
func (w *watcher) run(ctx context.Context) {
	const firstRetry, lastRetry = 50 * time.Millisecond, 5 * time.Second
	for retry := firstRetry; ctx.Err() == nil; {
		began := time.Now()
		f, err := w.connect(ctx)
		cost := time.Since(began)
		rest := min(restFactor*cost, w.Timeout)
		if err == nil {
			err = f.follow(ctx)
			rest = restFactor * time.Since(began) // without a limit, since it may have read the whole node
			w.Log().DebugContext(ctx, "stopped following", "error", err)
		}
		if f != nil && f.fullCost > 0 {
			_ = run.Sleep(ctx, w.restAfterFailure(began, cost+f.fullCost))
			retry, w.fullDue = firstRetry, time.Time{}
			if errors.Is(err, context.DeadlineExceeded) { // say so without waiting twice more
				w.publish(ctx, Update{Started: time.Now(), Err: err})
			}
			continue
		}
		if !time.Now().Before(w.fullDue) {
			w.poll(ctx, err)
		}
		pause := time.Until(w.fullDue)
		// Only a daemon that is away is worth trying again before the next poll.
		if errors.Is(err, errs.ErrUnavailable) && !errors.Is(err, wire.ErrNoMonitor) {
			pause, retry = min(pause, max(retry, rest)), min(2*retry, lastRetry)
		}
		_ = run.Sleep(ctx, pause) // the loop sees that ctx has ended
	}
}

// restAfterFailure keeps a node whose connections fail at once from being read again and again.
// The rest ends early only when another sample is needed.
func (w *watcher) restAfterFailure(began time.Time, cost time.Duration) time.Duration {
	longest := time.Until(w.fullDue)
	if isSettling := !w.fullBegan.IsZero(); isSettling {
		longest = w.Settle // fullDue is not set until that ends
	}
	return min(time.Until(began.Add(restFactor*cost)), longest)
}

// poll makes one check, where there are no monitors.
func (w *watcher) poll(ctx context.Context, why error) {
	u := Update{Started: time.Now(), Polling: why}
	n, err := run.Open(ctx, w.Config.Config)
	if err == nil {
		u.Report, err = n.Check(ctx)
	}
	u.Err = err
	if err == nil { // its report takes the place of what was being followed
		w.tally, w.fullBegan = tally{}, time.Time{}
		w.published = false
	}
	w.publish(ctx, u)
}

// publish completes an update and hands it to the caller.
func (w *watcher) publish(ctx context.Context, u Update) {
	if ctx.Err() != nil {
		return
	}
	u.Duration = time.Since(u.Started)
	if u.Err == nil {
		w.open, u.Appeared, u.Cleared = changes(w.open, u.Report)
		if u.Report.Verdict == report.OK && hasError(w.open) {
			u.Report.Verdict = report.Unknown
			u.Report.Notes = append(u.Report.Notes, "earlier errors cannot be judged now, and so have not cleared")
		}
	} else {
		u.Report = nil
	}
	u.Open = slices.Clone(w.open)

	if w.CaptureDir != "" && hasError(u.Appeared) {
		w.captureDue = true
	}
	w.captureDue = w.captureDue && hasError(w.open) // it may have healed while its capture had to wait
	w.captured = w.captured && u.Partial
	if w.captureDue && !w.captured && u.Err == nil {
		u.Capture, u.CaptureErr = w.capture(ctx)
		w.captureDue, w.captured = false, u.Partial && u.Capture != ""
	}
	if !u.Partial {
		w.fullDue = time.Now().Add(w.Interval)
	}
	if !w.yield(u) {
		w.stop()
	}
}

func hasError(findings []report.Finding) bool {
	return slices.ContainsFunc(findings, func(f report.Finding) bool { return f.IsError() })
}

// prepare fails now, rather than when the first fault is to be saved.
func (c Config) prepare() error {
	if c.Named != "" {
		return errs.Newf(errs.ErrMistake, "a watch takes a Service or a VIP, not a target")
	}
	if err := c.Validate(); err != nil || c.CaptureDir == "" {
		return err
	}
	if err := os.MkdirAll(c.CaptureDir, 0o700); err != nil {
		return fmt.Errorf("make the folder for captures: %w", err)
	}
	return nil
}

// watchCapture matches only the names that capture gives, so that no other file is ever removed.
var watchCapture = regexp.MustCompile(`^ovnverify-watch-\d{8}T\d{6}\.\d{6}Z\.tar\.gz$`)

func (w *watcher) capture(ctx context.Context) (string, error) {
	capture := run.Capture{Config: w.Config.Config, Lasted: append([]report.Finding{}, w.open...)}
	path, r, err := capture.ToFolder(ctx, w.CaptureDir, "ovnverify-watch")
	if err != nil {
		return "", err
	}
	if r.Verdict != report.Broken { // it healed just now, and would only push out a capture that shows a fault
		return "", os.Remove(path)
	}
	files, err := os.ReadDir(w.CaptureDir)
	files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return !watchCapture.MatchString(f.Name()) })
	for _, old := range files[:max(0, len(files)-w.KeepCaptures)] {
		err = errors.Join(err, os.Remove(filepath.Join(w.CaptureDir, old.Name())))
	}
	return path, err
}
