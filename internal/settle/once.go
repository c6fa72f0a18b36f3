package settle

import (
	"fmt"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Once settles the samples of one check. It does not wait for a mismatch that
// first shows, or changes, once Settle has passed since the first sample, so no
// answer takes longer than Settle and the longer of the two times together. Set those, and it is ready.
type Once struct {
	Settle, GatewaySettle time.Duration

	tracker Tracker
	start   time.Time
	// waitsLonger is set once nothing waits but a gateway bridge's findings.
	waitsLonger bool
}

// Add takes the findings of a sample that began at the given time, and returns
// what is known of them. The check is over when nothing is left Unsettled.
func (o *Once) Add(at time.Time, findings []report.Finding) (s evidence.Settling) {
	if o.tracker.entries == nil {
		o.start = at
	}
	o.tracker.Settle, o.tracker.GatewaySettle = o.Settle, o.GatewaySettle
	o.waitsLonger = true
	o.tracker.Add(Sample{At: at, Findings: findings})
	for i := range findings {
		f := &findings[i]
		hidesFault := o.tracker.hidden[place{f.VIP, f.Datapath}] && at.Sub(o.start) < 2*o.Settle
		switch e := o.tracker.entries[keyOf(f)]; {
		case e.waiting.IsZero() && e.northdIsInnocent(o.Settle):
			s.NorthdWorked = append(s.NorthdWorked, f.ID())
		case e.waiting.IsZero():
		case e.since.Sub(o.start) >= o.Settle && !hidesFault:
			s.Converging = append(s.Converging, f.ID())
		default:
			s.Unsettled = append(s.Unsettled, f.ID())
			o.waitsLonger = o.waitsLonger && f.Layer == report.Gateway
		}
	}
	return s
}

// Due returns when the first sample's mismatches will have lasted.
func (o *Once) Due() time.Time { return o.start.Add(o.Settle) }

// Pause returns how long to wait before the next sample. The node is left alone
// for at least as long as reading it took.
func (o *Once) Pause(took time.Duration) time.Duration {
	usual := min(o.Settle/10, time.Second)
	if o.waitsLonger { // the node is read no more often than in a wait of Settle
		usual = max(usual, o.GatewaySettle/10)
	}
	return max(usual, min(took, o.Settle))
}

// WaitsForGateway reports whether a finding of a gateway bridge has yet to last.
func (o *Once) WaitsForGateway() bool { return o.tracker.WaitsForGateway() }

// Apply returns one sample's findings as further samples have shown them to
// be. A live check and the replay of its capture both end here.
func Apply(findings []report.Finding, s evidence.Settling) []report.Finding {
	if len(s.NorthdWorked)+len(s.Converging)+len(s.Unsettled) == 0 {
		return findings
	}
	northdWorked, changing := setOf(s.NorthdWorked), setOf(s.Converging)
	unsettled := setOf(s.Unsettled)
	findings = slices.Clone(findings)
	for i, f := range findings {
		switch id := f.ID(); {
		case !f.IsMismatch():
		case changing[id]:
			findings[i] = converging(f)
		case unsettled[id] && f.IsError():
			why := fmt.Sprintf("the last sample showed %s, which may have been a change in flight: ", f.Kind)
			findings[i] = f.Doubted(why, report.CheckOneSample)
		case northdWorked[id] && mayBeLateNorthd(&f):
			findings[i] = blameBridge(f)
		}
	}
	return findings
}

// Mismatches lists the findings that one sample cannot decide.
func Mismatches(findings []report.Finding) (ids []evidence.FindingID) {
	for i := range findings {
		if f := &findings[i]; f.IsMismatch() {
			ids = append(ids, f.ID())
		}
	}
	return ids
}

// Changed lists the mismatches among findings of which no part is among those that have lasted.
func Changed(findings, lasted []report.Finding) (ids []evidence.FindingID) {
	known := map[part]bool{}
	for _, f := range report.AllLayers(lasted) {
		for _, p := range partsOf(&f) {
			known[p] = true
		}
	}
	for i := range findings {
		if f := &findings[i]; f.IsMismatch() && !slices.ContainsFunc(partsOf(f), func(p part) bool { return known[p] }) {
			ids = append(ids, f.ID())
		}
	}
	return ids
}

func converging(f report.Finding) report.Finding {
	f = f.Doubted("it was changing while it was checked; in the last sample, ", report.CheckWhenQuiet)
	f.Kind = report.Converging
	return f
}

func blameBridge(f report.Finding) report.Finding {
	f.Layer, f.Remedy = report.OpenFlow, report.RestartController
	return f
}

func setOf(ids []evidence.FindingID) map[evidence.FindingID]bool {
	set := make(map[evidence.FindingID]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}
