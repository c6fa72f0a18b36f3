package diff

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A result is the judgement of one VIP on one site. Without a kind, there is
// nothing to report.
type result struct {
	kind      Kind
	message   string
	balanced  bool // verified, and healthy
	handling  Handling
	fleeting  bool
	undecided bool
	note      string

	entry      *entry
	want, have []netip.AddrPort
	flow       *openflow.Flow
	// remedy is set where the northbound database is to blame.
	remedy string
	// lostAffinity is the backend whose session affinity fails.
	lostAffinity netip.AddrPort
	// uncertain is set if a flow that a cut took from the dump could explain it.
	uncertain bool
	// severity, if set, replaces the kind's.
	severity Severity
	// bypass are the flows that may have kept the packet out of conntrack.
	bypass []*openflow.Flow
	// bare is a stage in which the packet met no flow but the default.
	bare uint8
	// winner is the one of several load balancers that the bridge follows.
	winner *entry
}

func (r result) failed() bool { return r.kind != "" && cmp.Or(r.severity, r.kind.severity()) == Error }

func found(kind Kind, flow *openflow.Flow, format string, args ...any) result {
	return result{kind: kind, flow: flow, message: fmt.Sprintf(format, args...)}
}

// A judge evaluates VIPs. Each goroutine has its own.
type judge struct {
	*comparison
	// walk is the first packet's. aside is for every further question.
	walk, aside openflow.Walk
	backends    []netip.AddrPort
}

// decide judges one VIP. When load balancers overlap, ovn-controller may have
// installed any of them, so the VIP is right if it is right for one. Only a
// question about the owner of another gets an error.
func (j *judge) decide(s *site, entries []*entry) result {
	if len(entries) == 1 {
		return j.decideEntry(s, entries[0], false)
	}
	var passed, failed []result
	for _, e := range entries {
		switch r := j.decideEntry(s, e, true); {
		case e.refused():
		case r.failed():
			failed = append(failed, r)
		default:
			passed = append(passed, r)
		}
	}
	asked := func(r result) bool { return j.in.wants(r.entry) }
	if len(passed) == 0 {
		if len(failed) == 0 {
			return result{}
		}
		return failed[max(0, slices.IndexFunc(failed, asked))]
	}
	right, lost := slices.IndexFunc(passed, asked), slices.IndexFunc(failed, asked)
	r := passed[max(0, right)]
	if len(failed) == 0 || !r.balanced && r.kind != NoBackends {
		return r
	}
	r.winner = r.entry
	if right >= 0 || lost < 0 {
		return r
	}
	taken := found(DuplicateVIP, failed[lost].flow, "its VIP is taken by %s, which has it too", r.winner.owner())
	taken.severity, taken.remedy = Error, remedyDuplicate
	taken.entry, taken.winner, taken.want, taken.have = failed[lost].entry, r.winner, failed[lost].want, r.want
	return taken
}

func (j *judge) decideEntry(s *site, e *entry, overlaps bool) (r result) {
	switch {
	case e.refused(): // lint reports it
	case j.bridge == nil:
		r = j.betweenDatabases(s, e)
	default:
		r = j.excuse(s, e, j.onBridge(s, e, overlaps))
	}
	r.entry = e
	return r
}

func (j *judge) onBridge(s *site, e *entry, overlaps bool) result {
	want := e.usable
	r := j.allWays(s, e, want, overlaps)
	if r.failed() && len(e.unmonitored) > 0 {
		// Releases differ on unmonitored backends; the logical flow tells.
		switch flows, known := j.logicalFlows(s, e.key); {
		case slices.ContainsFunc(flows, func(l *logical) bool { return slices.Equal(l.backends, e.withUnmonitored()) }):
			want = e.withUnmonitored()
			r = j.allWays(s, e, want, overlaps)
		case !known && slices.Equal(r.have, e.withUnmonitored()):
			r = needsLogicalFlow("backends that have no health monitor")
		}
	}
	if r.want == nil {
		r.want = want
	}
	return r
}

func needsLogicalFlow(subject string) result {
	r := found(Unverified, nil, "OVN's releases differ on %s, and the logical flow that would tell was not read", subject)
	r.undecided = true
	return r
}

// allWays sends each packet that the VIP must handle.
func (j *judge) allWays(s *site, e *entry, want []netip.AddrPort, overlaps bool) result {
	q := question{site: s, entry: e, want: want, protocol: e.key.protocol, overlaps: overlaps}
	r := j.throughTies(q, j.firstPacket, &j.walk)
	if e.key.protocol == 0 && (r.balanced || r.kind == NoBackends) {
		// A VIP without a port takes every protocol, but its event flow, stale
		// or not, matches only the row's.
		q.protocol = protocolNumber(e.protocol())
		r = j.throughTies(q, j.firstPacket, &j.walk)
	}
	return r
}

// throughTies asks once for each way through the ties that w meets, since
// nothing says which of several overlapping flows Open vSwitch prefers.
func (j *judge) throughTies(q question, ask func(question) result, w *openflow.Walk) result {
	q.way = nil
	first := ask(q)
	var right, wrong *result
	r := first
	for ways := 1; ; ways++ {
		next, more := w.NextWay()
		if !more && ways == 1 {
			return first
		}
		if r.failed() {
			wrong = cmp.Or(wrong, new(r))
		} else if right == nil || r.kind == Unverified {
			right = new(r)
		}
		if !more {
			break
		} else if ways == openflow.MaxWays {
			return found(Unverified, first.flow, "so many flows of equal priority overlap that the packet has over %d ways", openflow.MaxWays)
		}
		q.way = next
		r = ask(q)
	}
	switch {
	case wrong == nil:
		return *right
	case right == nil:
		return *wrong
	case (w != &j.walk || wrong.kind == HairpinMissing || wrong.lostAffinity.IsValid()) && q.sharesAddressWithPortless():
		// OVN itself ties the flows that save a VIP with a port and one
		// without, and only the first saves the port that these need.
		return *right
	}
	return found(Unverified, wrong.flow, "flows of equal priority overlap, and Open vSwitch may take any; with one, %s", wrong.message)
}

func (q question) sharesAddressWithPortless() bool { return q.has(q.key.portless()) }

// A question is one packet to evaluate, and the backends that it should reach.
type question struct {
	*site
	*entry
	want     []netip.AddrPort
	protocol uint8
	overlaps bool
	way      openflow.Way
}

func (q question) packet() openflow.Packet { return openflow.NewPacket(q.site.Key, q.protocol, q.Addr) }

func (j *judge) send(q question) {
	route, packet := q.route, q.packet()
	route.Way = q.way
	j.walk.Run(j.bridge, route, &packet)
}

func (j *judge) firstPacket(q question) result {
	j.send(q)
	var r result
	switch w := &j.walk; {
	case w.End == openflow.Uninterpreted || w.End == openflow.Looped:
		return unreadable(w)
	case j.borrowsPortless(q):
		r = unserved(q, HasNoFlow, found(FlowMissing, nil, "no flow balances it, so the VIP without a port takes its connections"))
	case j.rewritesStatelessly(q):
		r = j.statelessNAT(q)
	case w.End == openflow.Grouped:
		r = j.balanced(q)
	case w.End == openflow.Punted:
		p := decodePunt(w.Controller)
		r = found(Punted, w.Last.Flow, "new connections are sent to the controller, %s", p.effect)
		if p.handling == RaisesEvent && q.shadowedByEvent() {
			r.remedy = "The same address without a port has no backends, and its event outranks this VIP. Give it backends, or remove it."
		}
		r = unserved(q, p.handling, r)
	case w.End == openflow.Dropped:
		r = unserved(q, Drops, found(Dropped, w.Last.Flow, "a flow drops new connections"))
	case w.End == openflow.Missed:
		r = found(FlowMissing, nil, "no flow of table %d (%s) matches, so new connections are dropped", w.Last.Table, q.names[w.Last.Table])
		r = unserved(q, HasNoFlow, r)
	default:
		r = j.unbalanced(q)
	}
	if r.kind == NoBackends {
		r = j.refusal(q, r)
	}
	if r.kind != "" && r.kind != Unverified && r.handling != Rejects && r.handling != RaisesEvent {
		r.uncertain = r.uncertain || j.cutCouldExplain(q, r)
	}
	return r
}

func unreadable(w *openflow.Walk) result {
	if w.End == openflow.Looped {
		return found(Unverified, w.Last.Flow, "the flows loop: the packet's way is longer than %d tables", openflow.MaxSteps)
	}
	return found(Unverified, w.Last.Flow, "a flow on the packet's way, in table %d, has %.80s, which ovnverify does not interpret", w.Last.Table, w.Opaque)
}

var handlingText = map[Handling]string{
	Rejects:     "rejected by the controller",
	RaisesEvent: "sent to the controller, which raises an event",
	Drops:       "dropped",
	PassesOn:    "passed on untranslated",
	HasNoFlow:   "no flow handles it",
}

// unserved returns fault, unless the VIP is meant to have no backends.
func unserved(q question, handling Handling, fault result) result {
	if len(q.want) > 0 {
		return fault
	}
	why := "no backends"
	if q.undefined != "" {
		why = fmt.Sprintf("the template variable %s has no value here", q.undefined)
	} else if len(q.listed) > 0 {
		why = "no backend is on this node"
	} else if q.distributed && !q.HealthChecked && len(q.leftOut) > 0 {
		why = "no backend has a port mapping"
	} else if len(q.leftOut) > 0 {
		why = "no backend passes its health check"
	}
	r := found(NoBackends, fault.flow, "%s: %s", why, handlingText[handling])
	r.handling = handling
	return r
}

// borrowsPortless reports whether the packet fell through to the flow of a VIP
// that has the same address and no port.
func (j *judge) borrowsPortless(q question) bool {
	last := j.walk.Last.Flow
	if q.key.protocol == 0 || last == nil || last.Table != q.balancer || !q.has(q.key.portless()) {
		return false
	}
	key, ok := flowKey(last)
	return ok && key == q.key.portless() && j.ownFlow(q.site, q.key) == nil
}

// shadowedByEvent reports whether OVN is meant to raise an event for the VIP's whole address.
func (q question) shadowedByEvent() bool {
	i, ok := q.byKey[q.key.portless()]
	return ok && slices.ContainsFunc(q.served[i], func(e *entry) bool {
		return e.Value == "" && e.lb.Event && !e.lb.Reject && e.protocol() == q.entry.protocol()
	})
}

// unbalanced explains a packet that left the balancing stage as it came.
func (j *judge) unbalanced(q question) result {
	missing := found(FlowMissing, nil, "no flow balances it, so new connections go on addressed to the VIP")
	if last := j.walk.Last.Flow; last != nil && last.Priority > 0 {
		missing.flow = last
		return unserved(q, PassesOn, missing)
	}
	if len(q.want) == 0 || j.walk.Packet.Tracked() || q.tracker == 0 {
		return unserved(q, HasNoFlow, missing)
	}
	j.sendTracked(q)
	if q.intent.InheritsAll {
		return j.inherited(q, missing)
	}
	if j.aside.End != openflow.Grouped {
		return missing
	}
	r := found(ConntrackMissing, j.aside.Last.Flow, "its flow is installed, but packets reach it untracked and pass it by")
	j.noteBypass(q, &r)
	return r
}

// sendTracked takes an untracked packet on, aside, as if it had been through conntrack.
func (j *judge) sendTracked(q question) {
	packet := j.walk.Packet
	packet.Track()
	if q.Router {
		saveVIPInRegisters(&packet, q.Addr)
	}
	j.aside.Run(j.bridge, q.between(q.tracker+1, q.balancer), &packet)
}

// noteBypass records the flows that chose whether the packet was tracked.
func (j *judge) noteBypass(q question, r *result) {
	if q.Router {
		return
	}
	for _, table := range []uint8{q.preACL, q.preLB} {
		if f := j.walk.Winner(table); f != nil && f.Priority > 0 {
			r.bypass = append(r.bypass, f)
		} else if table == q.preLB {
			r.bare = table
		}
	}
}

// inherited judges a switch whose packets northd does not track, because it
// has only its routers' VIPs. The router serves them, but the bridge must
// still have the flow that northd made for the switch.
func (j *judge) inherited(q question, r result) result {
	switch w := &j.aside; w.End {
	case openflow.Grouped:
		var group *openflow.Group
		group, r = j.installedGroup(w)
		if group != nil {
			r = j.compareGroup(q, w, group)
			r.balanced, r.have = r.kind == "", backendsOf(nil, group)
		}
	case openflow.Punted:
		r = found(Punted, nil, "its flow sends new connections to the controller, %s", decodePunt(w.Controller).effect)
	case openflow.Dropped:
		r = found(Dropped, nil, "its flow drops new connections")
	case openflow.Uninterpreted, openflow.Looped:
		return unreadable(w)
	}
	if !r.failed() {
		return r
	}
	if f := j.aside.Last.Flow; f != nil && f.Priority > 0 {
		r.flow = f
	}
	flows, known := j.logicalFlows(q.site, q.key)
	if known && !slices.ContainsFunc(flows, func(l *logical) bool { return l.agrees(q.site, q.entry) }) {
		return result{} // no packet minds that northd lost a flow which it never uses
	} else if !known {
		return needsLogicalFlow("which flows a switch inherits")
	}
	return r
}

// balanced checks a packet that reached a group, in the order of its way.
func (j *judge) balanced(q question) result {
	group, r := j.installedGroup(&j.walk)
	if group == nil {
		return r
	}
	if ct := j.walk.LastCT; len(q.want) > 0 && (ct == nil || ct.NAT == openflow.NoNAT || !ct.Zone.SameBits(q.zone)) {
		r = found(ConntrackMissing, nil, "a connection's first packet is balanced, but the rest are lost: no conntrack lookup with NAT in its zone comes first")
		j.noteBypass(q, &r)
		if q.intent.InheritsAll {
			r.remedy = remedyInherited
		}
	} else {
		r = j.compareGroup(q, &j.walk, group)
	}
	if r.kind == "" {
		r = j.further(q, group, r)
	}
	r.balanced = r.kind == ""
	if r.flow == nil {
		r.flow = j.walk.Last.Flow
	}
	if !r.balanced && r.have == nil {
		r.have = backendsOf(nil, group)
	}
	return r
}

// further checks what else a rightly balanced VIP needs.
func (j *judge) further(q question, g *openflow.Group, healthy result) result {
	if q.lb.Affinity && !q.overlaps {
		if r := j.affinity(q, g); r.kind != "" {
			return r
		}
	}
	// Releases that tolerate a malformed list make no hairpin flows for it.
	if !q.Router && q.Problem == "" {
		if r := j.hairpin(q, g); r.kind != "" {
			return r
		}
	}
	return healthy
}

func (j *judge) installedGroup(w *openflow.Walk) (*openflow.Group, result) {
	if group := j.bridge.Groups[w.Group]; group != nil {
		return group, result{}
	}
	// Open vSwitch never holds a flow whose group is absent.
	r := found(Unverified, w.Last.Flow, "its flow uses a group that the evidence lacks: the group dump is missing, cut or from another moment, or the group is too large for ovs-ofctl")
	r.fleeting = true
	return nil, r
}
