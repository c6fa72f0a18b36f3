package watch

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/settle"
)

// A tally puts a report of the whole node together from comparisons. A full
// one replaces all of it, and a partial one what it judged.
type tally struct {
	settle.Tracker
	// fullOnly names the checks that partial comparisons leave out.
	fullOnly map[string]bool

	// vips counts those that have a row, by address.
	vips        map[netip.Addr]int
	datapaths   int
	judged      report.Judged
	notes       []string
	audit       *report.Audit
	connections conntrack.Scope
	unrouted    []delivery.Unrouted
}

// A scope is how much a comparison judges, from the least.
type scope uint8

const (
	someAddresses scope = iota
	wholeNode
	fullComparison
)

// scopeOf is the least that must be judged to see a finding again.
func (t *tally) scopeOf(f *report.Finding) scope {
	switch {
	case t.fullOnly[f.Check], f.Kind == report.OrphanGroup: // nothing reports a group that no flow names
		return fullComparison
	case f.VIP == "":
		return wholeNode
	}
	return someAddresses
}

func addressOf(vip string) netip.Addr { return endpoint.Parse(vip).Addr() }

// add takes a comparison that began at the given time, and reports whether
// that changed the findings or the counts.
func (t *tally) add(at time.Time, o *check.Outcome, full bool) (changed bool) {
	only, judged := o.Pass.Target.Addresses, wholeNode
	if full {
		judged = fullComparison
		t.notes, t.audit = o.Notes, o.Audit
		t.connections = o.Connections()
	} else if only != nil {
		judged = someAddresses
	}
	covers := func(f *report.Finding) bool {
		if judged == someAddresses && !only[addressOf(f.VIP)] {
			return false
		}
		return t.scopeOf(f) <= judged
	}
	findings := slices.DeleteFunc(slices.Clone(o.Findings), func(f report.Finding) bool {
		return t.scopeOf(&f) > judged || sumsUpUnrouted(&f)
	})
	changed = t.Add(settle.Sample{At: at, Findings: findings, Covers: covers, MidChange: !full})
	t.renewJudged(o, judged)
	rerouted := t.renewUnrouted(o)
	return t.count(o) || changed || rerouted
}

func (t *tally) renewJudged(o *check.Outcome, judged scope) {
	before := t.judged
	switch judged {
	case fullComparison:
		t.judged = o.Judged
	case wholeNode:
		t.judged = o.Judged
		leftOut := slices.DeleteFunc(slices.Clone(before.Checks), func(name string) bool { return !t.fullOnly[name] })
		t.judged.Checks = slices.Concat(o.Judged.Checks, leftOut)
	default:
		kept := slices.DeleteFunc(slices.Clone(before.Gaps), func(gap report.Gap) bool {
			return o.Pass.Target.Addresses[addressOf(gap.VIP)]
		})
		t.judged.Gaps = append(kept, o.Judged.Gaps...)
	}
}

func sumsUpUnrouted(f *report.Finding) bool {
	return f.Kind == report.BackendUnreachable && f.Severity == report.Info
}

// renewUnrouted replaces those of the VIPs that were judged, and reports whether there were any.
func (t *tally) renewUnrouted(o *check.Outcome) bool {
	before, only := len(t.unrouted), o.Pass.Target.Addresses
	kept := slices.DeleteFunc(t.unrouted, func(u delivery.Unrouted) bool { return only == nil || only[u.VIP] })
	t.unrouted = mergeUnrouted(kept, analysis.Own[[]delivery.Unrouted](o.Pass))
	return len(kept) != before || len(kept) != len(t.unrouted)
}

// mergeUnrouted keeps the list in the order in which it is summed up, so that a change does not cost a sort of all.
func mergeUnrouted(sorted, more []delivery.Unrouted) []delivery.Unrouted {
	byBackend := func(a, b delivery.Unrouted) int { return a.Backend.Compare(b.Backend) }
	more = slices.SortedFunc(slices.Values(more), byBackend)
	merged := append(sorted, more...)
	for end := len(sorted); len(more) > 0; more = more[:len(more)-1] {
		last := more[len(more)-1]
		place, _ := slices.BinarySearchFunc(merged[:end], last, byBackend)
		copy(merged[place+len(more):], merged[place:end])
		merged[place+len(more)-1], end = last, place
	}
	return merged
}

func (t *tally) count(o *check.Outcome) (changed bool) {
	counted := map[netip.Addr]int{}
	for v := range o.VIPs {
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
		delete(t.vips, addr)
	}
	maps.Copy(t.vips, counted)
	t.datapaths = max(t.datapaths, o.Datapaths)
	return changed
}

// findings returns those of the whole node.
func (t *tally) findings() []report.Finding {
	return append(t.Shown(), delivery.SumUpUnrouted(t.unrouted)...)
}

// report is of the whole node. It takes what is not added up from latest, which must have the tally's findings.
func (t *tally) report(latest *check.Outcome, listHealthy bool) *report.Report {
	r := latest.Draft(listHealthy)
	r.Judged, r.Audit = t.judged, t.audit
	r.Notes, r.Connections = slices.Clone(t.notes), t.connections
	r.Summary = report.Summary{VIPs: latest.CountWithoutRow(r.Findings), Datapaths: t.datapaths}
	for _, count := range t.vips {
		r.Summary.VIPs += count
	}
	r.Conclude()
	return r
}

// suffices reports whether a comparison of some addresses can be added. It
// cannot if it met something new about a whole datapath or the node.
func (t *tally) suffices(o *check.Outcome) bool {
	return !slices.ContainsFunc(o.Findings, func(f report.Finding) bool {
		_, tracked := t.StateOf(&f)
		return t.scopeOf(&f) == wholeNode && !sumsUpUnrouted(&f) && !tracked
	})
}

// hasNodeFindings reports whether any is about a whole datapath or the node.
// Such a one may count VIPs, or go with the last of them.
func (t *tally) hasNodeFindings() bool {
	for state := range t.States() {
		if t.scopeOf(state.Finding) == wholeNode {
			return true
		}
	}
	return false
}

// isEarly reports whether a partial comparison's mismatches and doubts are all
// too new to be shown. Most of those pass, so their logical flows can wait.
func (t *tally) isEarly(at time.Time, o *check.Outcome) bool {
	return t.Settle > 0 && !slices.ContainsFunc(o.Findings, func(f report.Finding) bool {
		state, tracked := t.StateOf(&f)
		settles := f.IsMismatch() || f.Kind == report.Unverified
		return settles && tracked && at.Sub(state.Waiting) >= t.Settle/2
	})
}

// next returns when a partial comparison, or a full one, can next decide a
// finding. It is zero if none is waiting for that.
func (t *tally) next(full bool) (next time.Time) {
	for state := range t.States() {
		if (t.scopeOf(state.Finding) == fullComparison) == full {
			next = earliest(next, state.Due)
		}
	}
	return next
}

// due returns what a partial comparison must judge to decide the findings whose time has come.
func (t *tally) due(now time.Time) (addresses []netip.Addr, node bool) {
	for state := range t.States() {
		if !isDue(state.Due, now) {
			continue
		}
		switch t.scopeOf(state.Finding) {
		case someAddresses:
			addresses = append(addresses, addressOf(state.Finding.VIP))
		case wholeNode:
			node = true
		}
	}
	return addresses, node
}

// undecided counts the findings that were waiting at the given time and still are.
func (t *tally) undecided(at time.Time) (count int) {
	for state := range t.States() {
		if isDue(state.Waiting, at) && !state.Converging {
			count++
		}
	}
	return count
}
