package diff

import (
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
}

func (r result) failed() bool { return r.kind != "" && r.kind.severity() == Error }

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
// installed any of them, so the VIP is right if it is right for one.
func (j *judge) decide(s *site, entries []*entry) result {
	var first result
	for _, e := range entries {
		if e.refused() {
			continue // lint reports it
		}
		var r result
		if j.bridge == nil {
			r = j.betweenDatabases(s, e)
		} else {
			r = j.excuse(s, e, j.onBridge(s, e, len(entries) > 1))
		}
		if r.entry = e; !r.failed() {
			return r
		} else if first.entry == nil {
			first = r
		}
	}
	return first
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
	r.want = want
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
	r := j.bothRivals(q)
	if e.key.protocol == 0 && (r.balanced || r.kind == NoBackends) {
		// A VIP without a port takes every protocol, but its event flow, stale
		// or not, matches only the row's.
		q.protocol = protocolNumber(e.protocol())
		r = j.bothRivals(q)
	}
	return r
}

// bothRivals does not guess which of two overlapping flows Open vSwitch prefers.
func (j *judge) bothRivals(q question) result {
	r := j.firstPacket(q)
	if j.walk.Rival == nil {
		return r
	}
	q.preferRivals = true
	other := j.firstPacket(q)
	if !r.failed() {
		r, other = other, r
	}
	switch {
	case !r.failed() || other.failed():
		return r
	case r.kind == HairpinMissing || r.lostAffinity.IsValid():
		// OVN itself ties the flows that save a VIP with a port and one
		// without, and only the first saves the port that these need.
		return other
	}
	return found(Unverified, r.flow, "two flows of equal priority overlap, and Open vSwitch may take either; with one, %s", r.message)
}

// A question is one packet to evaluate, and the backends that it should reach.
type question struct {
	*site
	*entry
	want         []netip.AddrPort
	protocol     uint8
	overlaps     bool
	preferRivals bool
}

func (q question) packet() openflow.Packet { return openflow.NewPacket(q.site.Key, q.protocol, q.Addr) }

func (j *judge) send(q question) {
	route, packet := q.route, q.packet()
	route.PreferRivals = q.preferRivals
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
	if r.failed() {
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
	if q.intent.InheritsAll && !j.walk.Packet.Tracked() {
		return result{}
	}
	if len(q.want) == 0 || j.walk.Packet.Tracked() || q.tracker == 0 {
		return unserved(q, HasNoFlow, missing)
	}

	packet := j.walk.Packet
	packet.Track()
	if q.Router {
		saveVIPInRegisters(&packet, q.Addr)
	}
	j.aside.Run(j.bridge, q.between(q.tracker+1, q.balancer), &packet)
	if j.aside.End != openflow.Grouped {
		return missing
	}
	r := found(ConntrackMissing, j.aside.Last.Flow, "its flow is installed, but packets reach it untracked and pass it by")
	if acl, ok := j.statelessACL(q); ok {
		r.message = fmt.Sprintf("the allow-stateless ACL %q keeps its packets out of conntrack, so they pass its flow by", acl)
		r.remedy = remedyStatelessACL(q.site)
	}
	return r
}

// statelessACL returns the rule that the packet matched before the ACL stages.
func (j *judge) statelessACL(q question) (match string, ok bool) {
	const aclPriorityOffset = 1000
	if flow := j.walk.Winner(q.preACL); flow != nil {
		for _, acl := range q.intent.StatelessACLs {
			if acl.Priority+aclPriorityOffset == int(flow.Priority) {
				return acl.Match, true
			}
		}
	}
	return "", false
}

// balanced checks a packet that reached a group, in the order of its way.
func (j *judge) balanced(q question) result {
	group, r := j.installedGroup(&j.walk)
	if group == nil {
		return r
	}
	if ct := j.walk.LastCT; len(q.want) > 0 && (ct == nil || ct.NAT == openflow.NoNAT || !ct.Zone.SameBits(q.zone)) {
		r = found(ConntrackMissing, nil, "a connection's first packet is balanced, but the rest are lost: no conntrack lookup with NAT in its zone comes first")
		if q.intent.InheritsAll {
			r.remedy = "Attach a load balancer to the switch itself: ovn-northd does not set up NAT for inherited ones alone."
		}
	} else {
		r = j.compareGroup(q, group)
	}
	if r.kind == "" {
		r = j.further(q, r)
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
func (j *judge) further(q question, healthy result) result {
	if q.lb.Affinity && !q.overlaps {
		if r := j.affinity(q); r.kind != "" {
			return r
		}
	}
	// Releases that tolerate a malformed list make no hairpin flows for it.
	if !q.Router && q.Problem == "" {
		if r := j.hairpin(q); r.kind != "" {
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
