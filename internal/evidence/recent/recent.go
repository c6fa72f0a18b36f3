// Package recent lets the nodes of a cluster share a read for a short time.
package recent

import (
	"context"
	"sync"
	"time"
)

// Lifetime keeps the last nodes of a large cluster from being compared with what was read minutes ago.
const Lifetime = 15 * time.Second

// A Value keeps only the latest read. The zero value has none.
type Value[T any] struct {
	mu     sync.Mutex
	latest *result[T]
}

// Terms say which read a caller will share.
type Terms struct {
	// Server is what must have been read.
	Server string
	// After is when it may have begun at the earliest: a node that samples again needs newer rows.
	After time.Time
	// Patience, if set, bounds the wait for another caller, whose node may hang.
	Patience time.Duration
}

type result[T any] struct {
	server string
	began  time.Time
	// The rest is set once done is closed.
	done  chan struct{}
	ended time.Time
	value T
	err   error
}

// Get returns what another caller has read on these terms, or is reading. Otherwise it calls read.
// An error is not shared, since one node's trouble need not be the next one's.
func (v *Value[T]) Get(ctx context.Context, terms Terms, read func() (T, error)) (none T, _ error) {
	var impatient <-chan time.Time
	if terms.Patience > 0 {
		impatient = time.After(terms.Patience)
	}
	for {
		r, own := v.join(terms)
		if own {
			defer close(r.done)
			r.value, r.err = read()
			r.ended = time.Now()
			return r.value, r.err
		}
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-impatient:
			return read()
		case <-r.done:
		}
		if r.err == nil && time.Since(r.ended) < Lifetime {
			return r.value, nil
		}
		terms.After = r.began
	}
}

// join returns the latest read if it meets the terms, or else a new one that is the caller's own to make.
func (v *Value[T]) join(terms Terms) (_ *result[T], own bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if r := v.latest; r != nil && r.server == terms.Server && r.began.After(terms.After) {
		return r, false
	}
	v.latest = &result[T]{server: terms.Server, began: time.Now(), done: make(chan struct{})}
	return v.latest, true
}
