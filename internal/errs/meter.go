package errs

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A Meter counts what a source sends, so that a timeout can tell a slow source
// from a stuck one. It is safe for concurrent use.
type Meter struct {
	start time.Time

	mu    sync.Mutex
	bytes int64
	last  time.Time
}

// NewMeter starts the clock.
func NewMeter() *Meter { return &Meter{start: time.Now()} }

// Write counts p, and never fails.
func (m *Meter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes, m.last = m.bytes+int64(len(p)), time.Now()
	return len(p), nil
}

// Timeout returns the error for a source that has not finished by ctx's deadline.
func (m *Meter) Timeout(ctx context.Context, source string) error {
	const longestPause = 5 * time.Second // of a source that is still sending
	end := time.Now()
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(end) {
		end = deadline
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	took, silence := rounded(end.Sub(m.start)), rounded(end.Sub(m.last))
	switch {
	case end.Before(m.start):
		return Newf(ErrUnavailable, "the time was up before %s was asked (%w); raise the timeout",
			source, context.DeadlineExceeded)
	case m.bytes == 0:
		return Newf(ErrUnavailable, "no answer within %s (%w); check that %s is not stalled, or raise the timeout",
			took, context.DeadlineExceeded, source)
	case silence <= min(took/3, longestPause):
		return Newf(ErrUnavailable, "%s came in %s, and %s was still sending (%w); raise the timeout",
			size(m.bytes), took, source, context.DeadlineExceeded)
	}
	return Newf(ErrUnavailable,
		"%s came, and then nothing for %s (%w); check that %s is not stalled, or raise the timeout",
		size(m.bytes), silence, context.DeadlineExceeded, source)
}

func rounded(d time.Duration) time.Duration {
	switch {
	case d < 500*time.Millisecond:
		return d.Round(time.Millisecond)
	case d < 5*time.Second:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}

func size(bytes int64) string {
	switch {
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%d B", bytes)
}
