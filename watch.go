package ovnverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
)

// A WatchConfig says how to keep checking a node. The zero value works.
type WatchConfig struct {
	Config
	// Interval is the pause between full comparisons. Zero means a minute.
	Interval time.Duration
	// CaptureDir, if set, gets a capture of the next sample whenever an error
	// first appears, but no more than one between two full comparisons.
	CaptureDir string
	// KeepCaptures is how many of those are kept. Zero means 5.
	KeepCaptures int
}

// An Update is the outcome of one check.
type Update struct {
	// Report is nil if the check could not run, and Err then says why.
	Report *diff.Report
	Err    error
	// Started and Duration include any settling.
	Started  time.Time
	Duration time.Duration
	// Open are the latest report's findings, and the earlier ones that
	// cannot be judged now: those have not cleared.
	Open []diff.Finding
	// Appeared and Cleared are the changes to Open.
	Appeared, Cleared []diff.Finding
	// Capture is the file that was saved for this update, if any, and
	// CaptureErr says why one that was due was not.
	Capture    string
	CaptureErr error

	// Partial is set between full comparisons. Only what a change can touch was
	// judged again, but the report is still of the whole node.
	Partial bool
	// Latencies has, for each VIP whose change has reached the bridge since the
	// last update, how long after the northbound database that was.
	Latencies []time.Duration
	// Polling, if not nil, says why changes cannot be followed. Only full
	// comparisons are made then, and Latencies stays empty.
	Polling error
}

// Watch checks a node again and again, until ctx ends or the loop is left.
// Between full comparisons it follows the databases and the bridge, and yields
// an Update whenever a change has left something new to say. It outlives
// restarts of any daemon. Only a config that can never work ends it early,
// after one Update with the Err.
func Watch(ctx context.Context, config WatchConfig) iter.Seq[Update] {
	return func(yield func(Update) bool) {
		if err := config.prepare(); err != nil {
			yield(Update{Err: err, Started: time.Now()})
			return
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		w := &watcher{WatchConfig: config, yield: yield, stop: stop}
		w.Interval = cmp.Or(max(config.Interval, 0), time.Minute)
		w.Baseline = nil
		w.run(ctx)
	}
}

// A watcher is what outlasts the connections to a node.
type watcher struct {
	WatchConfig
	yield func(Update) bool
	stop  context.CancelFunc

	open []diff.Finding
	// withServices is set if the last full comparison had Kubernetes' objects.
	withServices bool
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
		// Only a daemon that is away is worth trying again before the next poll.
		soon := errors.Is(err, ErrUnavailable) && !errors.Is(err, wire.ErrNoMonitor)
		if err == nil {
			err = f.follow(ctx)
			w.logger().DebugContext(ctx, "stopped following", "error", err)
		}
		if f != nil && f.fullCost > 0 {
			// However soon its connections fail, the node is not read again and again.
			_ = sleep(ctx, min(time.Until(began.Add(restFactor*(cost+f.fullCost))), time.Until(w.fullDue)))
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
		if soon {
			pause, retry = min(pause, max(retry, min(restFactor*cost, w.timeout()))), min(2*retry, lastRetry)
		}
		_ = sleep(ctx, pause) // the loop sees that ctx has ended
	}
}

// poll makes one check, for want of monitors.
func (w *watcher) poll(ctx context.Context, why error) {
	u := Update{Started: time.Now(), Polling: why}
	n, err := open(ctx, w.Config)
	if err == nil {
		u.Report, err = n.check(ctx)
		w.withServices = n.compared
	}
	u.Err = err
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
		if !w.withServices {
			w.open, u.Cleared = keepServiceFindings(w.open, u.Cleared)
		}
	} else {
		u.Report = nil
	}
	u.Open = slices.Clone(w.open)

	w.captureDue = w.captureDue || w.CaptureDir != "" && slices.ContainsFunc(u.Appeared, isError)
	w.captured = w.captured && u.Partial
	if w.captureDue && !w.captured && u.Err == nil {
		u.Capture, u.CaptureErr = w.capture(ctx)
		w.captureDue, w.captured = false, u.Partial
	}
	if !u.Partial {
		w.fullDue = time.Now().Add(w.Interval)
	}
	if !w.yield(u) {
		w.stop()
	}
}

// prepare fails now, rather than when the first fault is to be saved.
func (c WatchConfig) prepare() error {
	if err := c.validate(); err != nil || c.CaptureDir == "" {
		return err
	}
	if err := os.MkdirAll(c.CaptureDir, 0o700); err != nil {
		return fmt.Errorf("make the folder for captures: %w", err)
	}
	return nil
}

func isError(f diff.Finding) bool { return f.Severity == diff.Error }

// watchCapture matches only the names that capture gives, so that no other file is ever removed.
var watchCapture = regexp.MustCompile(`^ovnverify-watch-\d{8}T\d{6}\.\d{6}Z\.tar\.gz$`)

func (c WatchConfig) capture(ctx context.Context) (string, error) {
	c.Settle = OneSample // the fault has settled, and the update should not wait for that again
	path, err := captureInto(ctx, c.Config, c.CaptureDir, "ovnverify-watch")
	if err != nil {
		return "", err
	}
	files, err := os.ReadDir(c.CaptureDir)
	files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return !watchCapture.MatchString(f.Name()) })
	for _, old := range files[:max(0, len(files)-cmp.Or(max(c.KeepCaptures, 0), 5))] {
		err = errors.Join(err, os.Remove(filepath.Join(c.CaptureDir, old.Name())))
	}
	return path, err
}
