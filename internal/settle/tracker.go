// Package settle has the one rule for whether a finding has lasted.
//
// The databases, the flows and the groups are separate reads, so one mismatch
// may be a change in flight. It counts once some part of it has been in every
// sample that could show it, for the settling time. A [Tracker] applies that
// rule to samples that never end, as a watch's. [Once] is a Tracker that stops
// when nothing is waiting.
package settle

import (
	"iter"
	"reflect"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Sample is what one comparison found.
type Sample struct {
	// At is when it began.
	At       time.Time
	Findings []report.Finding
	// Covers reports whether it would have shown a finding. Nil means any.
	Covers func(*report.Finding) bool
	// MidChange is set if it may lie between two transactions, when even a warning proves nothing.
	MidChange bool
}

func (s Sample) mustSettle(f *report.Finding) bool {
	if s.MidChange {
		return f.Severity != report.Info
	}
	return f.IsMismatch()
}

// A Tracker times each finding by itself. Set Settle, and it is ready.
type Tracker struct {
	Settle time.Duration
	// GatewaySettle takes its place for a gateway bridge's findings, if it is longer.
	GatewaySettle time.Duration

	entries map[key]*entry
	// hidden is where the last sample could not show whether a fault on the way to a backend is still there.
	hidden map[place]bool
}

// settleOf returns how long f must last.
func (t *Tracker) settleOf(f *report.Finding) time.Duration {
	if f.Layer == report.Gateway {
		return max(t.Settle, t.GatewaySettle)
	}
	return t.Settle
}

// WaitsForGateway reports whether a finding of a gateway bridge has yet to last.
func (t *Tracker) WaitsForGateway() bool {
	for _, e := range t.entries {
		if e.latest.Layer == report.Gateway && !e.waiting.IsZero() {
			return true
		}
	}
	return false
}

type place struct{ vip, datapath string }

// A key has no kind for a mismatch, which lasts even if that changes.
type key struct {
	evidence.FindingID
	check string
	kind  report.Kind
}

func keyOf(f *report.Finding) key {
	k := key{FindingID: f.ID(), check: f.Check}
	if !f.IsMismatch() {
		k.kind = f.Kind
	}
	return k
}

// A part is one thing that must stay the same. It has no Key, since a finding
// may tell it by itself in one sample, and together with others in the next.
type part struct {
	key
	text string
}

func partsOf(f *report.Finding) []part {
	k := keyOf(f)
	switch {
	case !f.IsMismatch():
		return []part{{key: k}}
	case f.Parts == nil:
		return []part{{k, f.Flow + " " + strings.Join(f.Have, ",")}}
	}
	k.Key = ""
	parts := make([]part, len(f.Parts))
	for i, text := range f.Parts {
		parts[i] = part{k, text}
	}
	return parts
}

// An entry is one finding's history.
type entry struct {
	// latest is the finding as it was last seen.
	latest *report.Finding
	// shown is what reports have. While a change is settling, it is from before that.
	shown []report.Finding
	// obscured is set while a doubt is shown in place of the error that shown has.
	obscured bool
	// firstSeen has when each of its parts was, and since the earliest of those.
	firstSeen map[part]time.Time
	since     time.Time
	// waiting is when it began to settle, and zero once that is over.
	waiting time.Time

	logicalFlow string
	// northdWorks is set if its logical flow has changed. When that flow then
	// disagrees with the intent, it was only read at another moment.
	northdWorks bool
	// recheck is set while northd is blamed, since no monitor says when it catches up.
	recheck time.Time
}

// Add takes a sample, and reports whether that changed what is shown.
func (t *Tracker) Add(s Sample) (changed bool) {
	if t.entries == nil {
		t.entries = map[key]*entry{}
	}
	seen := map[key][]report.Finding{}
	for i := range s.Findings {
		k := keyOf(&s.Findings[i])
		if seen[k] == nil {
			seen[k] = s.Findings[i : i+1 : i+1] // most have a key to themselves, and need no copy
		} else {
			seen[k] = append(seen[k], s.Findings[i])
		}
	}
	firstSeen, gone := map[part]time.Time{}, map[key]bool{}
	for k, e := range t.entries {
		if seen[k] == nil && s.Covers != nil && !s.Covers(e.latest) {
			continue
		}
		gone[k] = seen[k] == nil
		for p, at := range e.firstSeen {
			firstSeen[p] = at
		}
	}
	for k, findings := range seen {
		if t.entries[k] == nil {
			t.entries[k] = &entry{}
		}
		e := t.entries[k]
		before := e.visible()
		e.obscured = false
		e.time(s, &findings[0], firstSeen, t.settleOf(&findings[0]))
		e.show(s.At, findings, t.settleOf(&findings[0]))
		changed = changed || !reflect.DeepEqual(before, e.shown)
	}
	return t.forget(gone) || changed
}

// time works out since when the oldest part of f has been there.
func (e *entry) time(s Sample, f *report.Finding, firstSeen map[part]time.Time, settle time.Duration) {
	e.latest, e.since = f, s.At
	parts := partsOf(f)
	e.firstSeen = make(map[part]time.Time, len(parts))
	for _, p := range parts {
		at, known := firstSeen[p]
		switch {
		case !s.mustSettle(f):
			at = s.At.Add(-settle)
		case !known:
			at = s.At
		}
		e.firstSeen[p] = at
		if at.Before(e.since) {
			e.since = at
		}
	}
	if f.LogicalFlow != "" {
		if e.logicalFlow != "" && e.logicalFlow != f.LogicalFlow {
			e.northdWorks = true
		}
		e.logicalFlow = f.LogicalFlow
	}
}

// show shows findings once they have lasted, or as Converging once they have
// kept changing for twice as long.
func (e *entry) show(at time.Time, findings []report.Finding, settle time.Duration) {
	e.recheck = time.Time{}
	switch {
	case at.Sub(e.since) >= settle:
		e.shown, e.waiting = findings, time.Time{}
		if e.northdIsInnocent(settle) {
			e.shown = []report.Finding{blameBridge(findings[0])}
		} else if mayBeLateNorthd(e.latest) && e.latest.VIP != "" {
			e.recheck = at.Add(max(at.Sub(e.since), 100*time.Millisecond)) // ever more rarely
		}
	case e.waiting.IsZero():
		e.waiting = at
	case at.Sub(e.waiting) >= 2*settle && !e.converging():
		e.shown = []report.Finding{converging(findings[0])}
	}
}

func mayBeLateNorthd(f *report.Finding) bool { return f.Layer == report.Southbound && !f.Explained }

func (e *entry) northdIsInnocent(settle time.Duration) bool {
	return settle > 0 && e.northdWorks && mayBeLateNorthd(e.latest)
}

func (e *entry) converging() bool { return len(e.shown) > 0 && e.shown[0].Kind == report.Converging }

// forget drops the findings that are gone, and reports whether any was shown.
// gone has an element for each entry that the sample covers.
// An error stays while a mismatch or a doubt that took its place is settling. Behind
// a doubt that is shown it is kept too, so that it need not settle anew when that ends.
func (t *Tracker) forget(gone map[key]bool) (changed bool) {
	settling, doubted := map[place]bool{}, map[place]bool{}
	t.hidden = map[place]bool{}
	for k, e := range t.entries {
		if gone[k] || !canTakePlace(e.latest) {
			continue
		}
		if !e.waiting.IsZero() {
			settling[place{k.VIP, k.Datapath}] = true
		} else if e.latest.Kind == report.Unverified {
			doubted[place{k.VIP, k.Datapath}] = true
		}
	}
	for k, isGone := range gone {
		e := t.entries[k]
		// A place without a VIP is all of its datapath, and an empty one all of the node.
		isIn := func(places map[place]bool) bool {
			return places[place{k.VIP, k.Datapath}] || places[place{datapath: k.Datapath}] || places[place{}]
		}
		replaced := isIn(settling) || isIn(doubted)
		switch {
		case !isGone:
		// In a rollout, some samples find the group a step behind, and so follow no packet past it.
		case settling[place{k.VIP, k.Datapath}] && e.latest.Kind.Row().FoundBy == "delivery":
			e.waiting, e.recheck = time.Time{}, time.Time{}
			t.hidden[place{k.VIP, k.Datapath}] = true
		case replaced && len(e.shown) > 0 && e.shown[0].IsError():
			changed = changed || e.obscured != isIn(doubted)
			*e = entry{latest: e.latest, shown: e.shown, obscured: isIn(doubted)}
		default:
			changed = changed || len(e.visible()) > 0
			delete(t.entries, k)
		}
	}
	return changed
}

func (e *entry) visible() []report.Finding {
	if e.obscured {
		return nil
	}
	return e.shown
}

// canTakePlace reports whether f can keep a check from seeing another fault on
// the same packet's way. An audit's finding, a wrong row and a daemon's state are found beside those.
func canTakePlace(f *report.Finding) bool {
	if f.Stage != "" || f.Kind.Row().WrongRow || f.Kind == report.DaemonDown {
		return false
	}
	return f.IsMismatch() || f.Kind == report.Unverified
}

// Shown returns the findings that have lasted, or have changed for too long, in no order.
func (t *Tracker) Shown() (findings []report.Finding) {
	for _, e := range t.entries {
		findings = append(findings, e.visible()...)
	}
	return findings
}

// A State is how far one finding has come.
type State struct {
	// Finding is as it was last seen.
	Finding *report.Finding
	// Waiting is when it began to settle, and zero once that is over.
	Waiting time.Time
	// Converging is set once it has kept changing for too long to wait for.
	Converging bool
	// Due is when another sample can decide it, and zero if none is needed.
	Due time.Time
}

// States yields one for each finding that is tracked.
func (t *Tracker) States() iter.Seq[State] {
	return func(yield func(State) bool) {
		for _, e := range t.entries {
			if !yield(e.state(t.settleOf(e.latest))) {
				return
			}
		}
	}
}

// StateOf returns that of a finding, if it is tracked.
func (t *Tracker) StateOf(f *report.Finding) (_ State, tracked bool) {
	if e := t.entries[keyOf(f)]; e != nil {
		return e.state(t.settleOf(e.latest)), true
	}
	return State{}, false
}

func (e *entry) state(settle time.Duration) State {
	s := State{Finding: e.latest, Waiting: e.waiting, Converging: e.converging()}
	switch {
	case e.waiting.IsZero():
		s.Due = e.recheck
	case s.Converging || e.since.Sub(e.waiting) < settle:
		s.Due = e.since.Add(settle)
	default:
		s.Due = e.waiting.Add(2 * settle)
	}
	return s
}
