package ovnverify

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/watch"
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
	internal := watch.Config{
		Config: config.internal(), Interval: cmp.Or(max(config.Interval, 0), time.Minute),
		CaptureDir: config.CaptureDir, KeepCaptures: cmp.Or(max(config.KeepCaptures, 0), 5),
	}
	return func(yield func(Update) bool) {
		watch.Run(ctx, internal, func(u watch.Update) bool {
			return yield(Update{
				Report: publicReport(u.Report), Err: u.Err, Started: u.Started, Duration: u.Duration,
				Open: publicFindings(u.Open), Appeared: publicFindings(u.Appeared), Cleared: publicFindings(u.Cleared),
				Capture: u.Capture, CaptureErr: u.CaptureErr,
				Partial: u.Partial, Latencies: u.Latencies, Polling: u.Polling,
			})
		})
	}
}
