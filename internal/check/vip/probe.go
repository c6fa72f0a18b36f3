package vip

import (
	"cmp"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A probe is one packet to evaluate, and the group that it should reach.
type probe struct {
	*expect.Datapath
	*expect.VIP
	group    expect.Group
	protocol uint8
	// overlaps is set if another load balancer has the same VIP.
	overlaps bool
}

// send walks a new connection's first packet along route.
func (j *judge) send(w *openflow.Walk, pr probe, route openflow.Route) {
	packet := ovnflow.NewPacket(pr.Datapath.Key, pr.protocol, pr.Addr)
	w.Run(j.Bridge, route, &packet)
}

// everyPacket judges each packet that the VIP must handle.
func (j *judge) everyPacket(dp *expect.Datapath, v *expect.VIP, want expect.Group, overlaps bool) judgement {
	pr := probe{Datapath: dp, VIP: v, group: want, protocol: v.ID.Protocol, overlaps: overlaps}
	first := func() judgement { return j.firstPacket(pr) }
	r := j.throughTies(pr, &j.walk, first)
	if v.ID.Protocol == 0 && r.verified() {
		// A VIP without a port takes every protocol, but its event flow, stale
		// or not, matches only the row's.
		pr.protocol = ovn.ProtocolNumber(v.Protocol())
		r = j.throughTies(pr, &j.walk, first)
	}
	return r
}

// throughTies calls ask, which runs w, once for each combination of the tied flows that w meets.
// Nothing says which of several overlapping flows Open vSwitch prefers.
func (j *judge) throughTies(pr probe, w *openflow.Walk, ask func() judgement) judgement {
	w.Ties.Reset()
	first := ask()
	if !w.Ties.Next() {
		return first
	}
	var right, wrong *judgement
	note := func(r judgement) {
		if r.failed() {
			wrong = cmp.Or(wrong, &r)
		} else if right == nil || r.kind == report.Unverified {
			right = &r
		}
	}
	note(first)
	for tried, more := 1, true; more; tried, more = tried+1, w.Ties.Next() {
		if tried == openflow.MaxTies {
			w.Ties.Reset()
			return found(report.Unverified, first.flow,
				"flows of equal priority overlap in over %d combinations, which are too many to try", openflow.MaxTies)
		}
		note(ask())
	}
	if right == nil || wrong == nil {
		return *cmp.Or(right, wrong)
	}
	// OVN itself ties the flows that save a VIP with a port and one without.
	// Only the first saves the port, which hairpin and affinity need.
	needsSavedPort := w != &j.walk || wrong.kind == report.HairpinMissing || wrong.lostAffinity.IsValid()
	if needsSavedPort && pr.Serves(pr.ID.Portless()) {
		return *right
	}
	return found(report.Unverified, wrong.flow,
		"flows of equal priority overlap, and Open vSwitch may take any; with one, %s", wrong.message)
}
