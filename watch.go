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
)

// A WatchConfig says how to keep checking a node. The zero value works.
type WatchConfig struct {
	Config
	// Interval is the pause between checks. Zero means a minute.
	Interval time.Duration
	// CaptureDir, if set, gets a capture of the next sample whenever an error first appears.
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
}

// Watch checks a node again and again, until ctx ends or the loop is left.
// Each check connects anew, so it outlives restarts of any daemon. Only a
// config that can never work ends it early, after one Update with the Err.
func Watch(ctx context.Context, config WatchConfig) iter.Seq[Update] {
	return func(yield func(Update) bool) {
		if err := config.prepare(); err != nil {
			yield(Update{Err: err, Started: time.Now()})
			return
		}
		var open []diff.Finding
		for {
			u := Update{Started: time.Now()}
			report, err := Check(ctx, config.Config)
			if ctx.Err() != nil {
				return
			}
			u.Duration, u.Err = time.Since(u.Started), err
			if err == nil {
				u.Report = report
				open, u.Appeared, u.Cleared = changes(open, report)
			}
			u.Open = slices.Clone(open)
			if config.CaptureDir != "" && slices.ContainsFunc(u.Appeared, isError) {
				u.Capture, u.CaptureErr = config.capture(ctx)
			}
			if !yield(u) || sleep(ctx, cmp.Or(max(config.Interval, 0), time.Minute)) != nil {
				return
			}
		}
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
