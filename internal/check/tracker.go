package check

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Tracker keeps a watched node's findings. A full comparison replaces all of
// them, and a partial one those that it judged. Unlike a Settler's, its
// samples never end, so each finding settles by itself.
type Tracker struct {
	Settle time.Duration
	// FullOnly names the checks that partial comparisons leave out.
	FullOnly map[string]bool

	findings map[trackedID]*tracked
	// vips counts those that have a row, by address.
	vips      map[netip.Addr]int
	datapaths int
	notes     []string
	audited   *analysis.Compared
	unrouted  []analysis.Unrouted
	// hide takes out what lies below a wrong row, as the last full comparison did.
	hide func([]report.Finding) []report.Finding
}

// A trackedID has no kind for a mismatch, which lasts even if that changes.
type trackedID struct {
	evidence.FindingID
	check string
	kind  report.Kind
}

// A reach is the least that must be judged to see a finding again.
type reach uint8

const (
	oneAddress reach = iota
	wholeNode
	fullComparison
)

type tracked struct {
	addr  netip.Addr
	reach reach
	// shown is what reports have. While something else is waiting to settle, it is from before.
	shown []report.Finding
	// waiting is when that began, and zero once it is over.
	waiting time.Time
	// installed describes what the bridge has had since then.
	installed string
	since     time.Time
	// parts has when each of a finding's Parts was first seen.
	parts map[string]time.Time

	logicalFlow string
	northdWorks bool // see State
	// recheck is set while northd is blamed. No monitor says when it catches up.
	recheck time.Time
}

func isMismatch(f report.Finding) bool {
	return f.Transient || f.Severity == report.Error && f.Kind != report.InvalidVIP
}

func idOf(f report.Finding) trackedID {
	id := trackedID{check: f.Check, FindingID: evidence.FindingID{Protocol: f.Protocol, VIP: f.VIP, Datapath: f.Datapath, DatapathKey: f.DatapathKey, Key: f.Key}}
	if !isMismatch(f) {
		id.kind = f.Kind
	}
	return id
}

func (t *Tracker) reachOf(f report.Finding) reach {
	switch {
	case t.FullOnly[f.Check], f.Kind == report.OrphanGroup: // nothing reports a group that no flow names
		return fullComparison
	case f.VIP == "":
		return wholeNode
	}
	return oneAddress
}

// Add takes a comparison that began at the given time, and reports whether
// that changed the findings or the counts.
func (t *Tracker) Add(at time.Time, o *Outcome, full bool) (changed bool) {
	only, judged := o.Pass.Target.Addresses, wholeNode
	if full {
		judged, t.notes, t.audited = fullComparison, o.Notes, o.Audited
		t.hide = o.Pass.Results[service.Check.Name].Revise
	} else if only != nil {
		judged = oneAddress
	}
	if t.findings == nil {
		t.findings, t.vips = map[trackedID]*tracked{}, map[netip.Addr]int{}
	}
	seen := map[trackedID][]report.Finding{}
	for _, f := range o.Findings {
		if t.reachOf(f) <= judged && !sumsUpUnrouted(f) {
			seen[idOf(f)] = append(seen[idOf(f)], f)
		}
		if f.Hides != nil { // it has a life of its own, and Outcome hides it again
			seen[idOf(*f.Hides)] = append(seen[idOf(*f.Hides)], *f.Hides)
		}
	}
	for id, findings := range seen {
		first, state := findings[0], t.findings[id]
		if state == nil {
			state = &tracked{addr: endpoint.Parse(first.VIP).Addr(), reach: t.reachOf(first)}
			t.findings[id] = state
		}
		before := state.shown
		// Between two transactions, even a warning may be a change in flight.
		state.see(at, findings, t.Settle, isMismatch(first) || !full && first.Severity != report.Info, o.ControllerRemedy())
		changed = changed || !reflect.DeepEqual(before, state.shown)
	}
	cleared := t.clear(func(id trackedID, state *tracked) bool {
		return seen[id] == nil && state.reach <= judged && (judged > oneAddress || only[state.addr])
	})
	rerouted := t.renewUnrouted(o)
	return t.count(o) || changed || cleared || rerouted
}

func sumsUpUnrouted(f report.Finding) bool {
	return f.Kind == report.BackendUnreachable && f.Severity == report.Info
}

// renewUnrouted replaces those of the VIPs that were judged, and reports whether there were any.
func (t *Tracker) renewUnrouted(o *Outcome) bool {
	before, only := len(t.unrouted), o.Pass.Target.Addresses
	kept := slices.DeleteFunc(t.unrouted, func(u analysis.Unrouted) bool { return only == nil || only[u.VIP] })
	t.unrouted = append(kept, o.Pass.Results[delivery.Check.Name].Unrouted...)
	return len(kept) != before || len(kept) != len(t.unrouted)
}

// clear forgets the findings that are gone, and reports whether any was shown.
// An error stays while a mismatch or a doubt that took its place is settling.
func (t *Tracker) clear(gone func(trackedID, *tracked) bool) (changed bool) {
	type place struct{ vip, datapath string }
	settling := map[place]bool{}
	for id, state := range t.findings {
		if !state.waiting.IsZero() && state.reach < fullComparison && (id.kind == "" || id.kind == report.Unverified) && !gone(id, state) {
			settling[place{id.VIP, id.Datapath}] = true
		}
	}
	for id, state := range t.findings {
		if !gone(id, state) {
			continue
		}
		replaced := settling[place{id.VIP, id.Datapath}] || settling[place{datapath: id.Datapath}] || settling[place{}]
		if replaced && len(state.shown) > 0 && state.shown[0].Severity == report.Error {
			*state = tracked{addr: state.addr, reach: state.reach, shown: state.shown}
			continue
		}
		changed = changed || len(state.shown) > 0
		delete(t.findings, id)
	}
	return changed
}

// see shows findings once they have been the same for the settling time, if
// they must settle, or as Converging if they have kept changing for twice that.
func (s *tracked) see(at time.Time, findings []report.Finding, settle time.Duration, mustSettle bool, controllerRemedy report.Remedy) {
	first, installed := findings[0], ""
	if isMismatch(first) {
		installed = cmp.Or(first.Observed, fmt.Sprint(first.Have, first.Flow))
	}
	if s.since.IsZero() || installed != s.installed {
		s.installed, s.since = installed, at
	}
	if first.Parts != nil {
		s.since = s.seeParts(at, first.Parts)
	}
	if !mustSettle {
		s.since = at.Add(-settle)
	}
	if first.LogicalFlow != "" {
		s.northdWorks = s.northdWorks || s.logicalFlow != "" && s.logicalFlow != first.LogicalFlow
		s.logicalFlow = first.LogicalFlow
	}
	s.recheck = time.Time{}
	switch {
	case at.Sub(s.since) >= settle:
		s.shown, s.waiting = findings, time.Time{}
		for i, f := range findings {
			switch {
			case f.Layer != report.Southbound || f.Explained:
			case s.northdWorks && settle > 0:
				findings[i].Layer, findings[i].Remedy = report.OpenFlow, controllerRemedy
			case s.reach == oneAddress:
				s.recheck = at.Add(max(at.Sub(s.since), 100*time.Millisecond)) // ever more rarely
			}
		}
	case s.waiting.IsZero():
		s.waiting = at
	case at.Sub(s.waiting) >= 2*settle && !s.converging():
		first.Kind, first.Severity, first.Layer, first.Transient = report.Converging, report.Warning, "", false
		first.Message, first.Remedy = report.MessageConverging+first.Message, report.CheckWhenQuiet
		s.shown = []report.Finding{first}
	}
}

// seeParts returns since when the oldest of them has been there.
func (s *tracked) seeParts(at time.Time, parts []string) (oldest time.Time) {
	before := s.parts
	s.parts, oldest = make(map[string]time.Time, len(parts)), at
	for _, part := range parts {
		s.parts[part] = cmp.Or(before[part], at)
		if s.parts[part].Before(oldest) {
			oldest = s.parts[part]
		}
	}
	return oldest
}

func (t *Tracker) count(o *Outcome) (changed bool) {
	counted := map[netip.Addr]int{}
	for v := range o.counted {
		counted[v.Addr.Addr()]++
	}
	only := o.Pass.Target.Addresses
	if only == nil {
		changed = !maps.Equal(t.vips, counted) || t.datapaths != o.Datapaths
		t.vips, t.datapaths = counted, o.Datapaths
		return changed
	}
	for addr := range only {
		changed = changed || t.vips[addr] != counted[addr]
		t.vips[addr] = counted[addr]
		if counted[addr] == 0 {
			delete(t.vips, addr)
		}
	}
	t.datapaths = max(t.datapaths, o.Datapaths)
	return changed
}

// Outcome returns the findings of the whole node. The rest is the latest comparison's.
func (t *Tracker) Outcome(latest *Outcome) *Outcome {
	o, pass := *latest, *latest.Pass
	pass.Target.Addresses = nil
	o.Pass, o.Findings, o.Notes, o.Wants = &pass, delivery.SumUpUnrouted(t.unrouted), slices.Clone(t.notes), evidence.FlowRequest{}
	o.VIPs, o.Datapaths, o.Audited = 0, t.datapaths, t.audited
	withoutRow := map[evidence.FindingID]bool{}
	for id, state := range t.findings {
		o.Findings = append(o.Findings, state.shown...)
		if len(state.shown) > 0 && id.VIP != "" && state.shown[0].LoadBalancerUUID == "" {
			withoutRow[evidence.FindingID{Protocol: id.Protocol, VIP: id.VIP}] = true
		}
	}
	if t.hide != nil {
		o.Findings = t.hide(o.Findings)
	}
	for _, count := range t.vips {
		o.VIPs += count
	}
	o.VIPs += len(withoutRow)
	return &o
}

// Suffices reports whether a comparison of some addresses can be added. It
// cannot if it met something new about a whole datapath or the node.
func (t *Tracker) Suffices(o *Outcome) bool {
	return !slices.ContainsFunc(o.Findings, func(f report.Finding) bool {
		return t.reachOf(f) == wholeNode && !sumsUpUnrouted(f) && t.findings[idOf(f)] == nil
	})
}

// HasNodeFindings reports whether any is about a whole datapath or the node.
// Such a one may count VIPs, or go with the last of them.
func (t *Tracker) HasNodeFindings() bool {
	for _, state := range t.findings {
		if state.reach == wholeNode {
			return true
		}
	}
	return false
}

// IsEarly reports whether a partial comparison's mismatches and doubts are all
// too new to be shown. Most of those pass, so their logical flows can wait.
func (t *Tracker) IsEarly(at time.Time, o *Outcome) bool {
	return t.Settle > 0 && !slices.ContainsFunc(o.Findings, func(f report.Finding) bool {
		state := t.findings[idOf(f)]
		return (isMismatch(f) || f.Kind == report.Unverified) && state != nil && at.Sub(state.waiting) >= t.Settle/2
	})
}

// due returns when another look can decide the finding, or zero if none is needed.
func (s *tracked) due(settle time.Duration) time.Time {
	switch {
	case s.waiting.IsZero():
		return s.recheck
	case s.converging() || s.since.Sub(s.waiting) < settle:
		return s.since.Add(settle)
	}
	return s.waiting.Add(2 * settle)
}

func (s *tracked) converging() bool {
	return len(s.shown) > 0 && s.shown[0].Kind == report.Converging
}

// Next returns when a partial comparison, or a full one, can next decide a
// finding. It is zero if none is waiting for that.
func (t *Tracker) Next(full bool) (next time.Time) {
	for _, state := range t.findings {
		due := state.due(t.Settle)
		if !due.IsZero() && (state.reach == fullComparison) == full && (next.IsZero() || due.Before(next)) {
			next = due
		}
	}
	return next
}

// Due returns what a partial comparison must judge to decide the findings whose time has come.
func (t *Tracker) Due(now time.Time) (addresses []netip.Addr, node bool) {
	for _, state := range t.findings {
		if due := state.due(t.Settle); due.IsZero() || due.After(now) {
			continue
		}
		if state.reach == oneAddress {
			addresses = append(addresses, state.addr)
		}
		node = node || state.reach == wholeNode
	}
	return addresses, node
}

// Undecided counts the findings that were waiting at the given time and still are.
func (t *Tracker) Undecided(at time.Time) (count int) {
	for _, state := range t.findings {
		if !state.waiting.IsZero() && !state.waiting.After(at) && !state.converging() {
			count++
		}
	}
	return count
}
