package openflow

import (
	"cmp"
	"math/bits"
	"net/netip"
	"slices"
)

// A Recording of one connection tells whether another, to a different VIP and
// backend, is treated the same, without following it.
//
// A round trip is some 400 lookups, but few can tell one VIP or backend from
// another. Those are kept, with the bits that decided them: for a route, its
// prefix. Another connection repeats only the lookups whose deciding bits it
// changes, and is treated the same if each gives the same actions.
//
// The VIP and the backend are found in a packet by their values, so a constant
// that happens to equal one is taken for it. That costs a lookup, or at worst
// lets two different connections pass for one. Share only outcomes that raise no alarm.
type Recording struct {
	trip    *Trip
	backend netip.AddrPort
	values  variables
	slots   []Range // where a packet can have them
	lookups []keptLookup
	found   []occurrence
}

// Endpoints are what tells one client's connections apart.
type Endpoints struct {
	VIP, Backend netip.AddrPort
	// BackendMAC is 0 if it is not known.
	BackendMAC uint64
}

// variables are the addresses of the VIP and the backend, their ports, and the backend's MAC.
type variables [5]Bits

const (
	firstPortVariable = 2
	macVariable       = 4
)

func (e Endpoints) variables() variables {
	port := cmp.Or(e.Backend.Port(), e.VIP.Port())
	return variables{
		FromAddr(e.VIP.Addr()), FromAddr(e.Backend.Addr()),
		Uint(uint64(e.VIP.Port())), Uint(uint64(port)), Uint(e.BackendMAC),
	}
}

// find returns the variable that has this value and width, or -1.
func (v *variables) find(value Bits, width uint8) int {
	first, last := 0, 1
	switch width {
	case DstPort.Width:
		first, last = firstPortVariable, firstPortVariable+1
	case EthDst.Width:
		first, last = macVariable, macVariable
	}
	for i := first; i <= last; i++ {
		if v[i] == value && !value.IsZero() {
			return i
		}
	}
	return -1
}

// An occurrence is a variable in a packet.
type occurrence struct {
	at       Range
	variable int
}

// A keptLookup is one whose result can depend on the variables, with the bits of each that decided it.
type keptLookup struct {
	Step
	bridge   *Bridge
	packet   Packet
	found    []occurrence
	deciding variables
}

// Begin forgets what was recorded, for a connection that t is about to follow.
func (r *Recording) Begin(t *Trip, e Endpoints) {
	copies, addresses := t.IPv4Copies, []*Field{IPv4Src, IPv4Dst, ctIPv4Src, ctIPv4Dst}
	if e.VIP.Addr().Is6() {
		copies, addresses = t.IPv6Copies, []*Field{IPv6Src, IPv6Dst, ctIPv6Src, ctIPv6Dst}
	}
	slots := append(r.slots[:0], copies...)
	for _, f := range append(addresses, srcPort, DstPort, ctSrcPort, ctDstPort, EthSrc, EthDst) {
		slots = append(slots, f.All())
	}
	*r = Recording{
		trip: t, backend: e.Backend, values: e.variables(),
		slots: append(slots, t.PortCopies...), lookups: r.lookups[:0], found: r.found[:0],
	}
}

// Record adds a leg of the connection.
func (r *Recording) Record(leg *Leg) { r.RecordOn(r.trip.Bridge, leg) }

// RecordOn adds a leg of [Trip.SendThrough].
func (r *Recording) RecordOn(bridge *Bridge, leg *Leg) {
	for i := range leg.Lookups {
		r.record(bridge, leg.Lookups[i].Step, &leg.Lookups[i].Packet)
	}
}

func (r *Recording) record(bridge *Bridge, step Step, p *Packet) {
	var varying vector
	start := len(r.found)
	for _, slot := range r.slots {
		if i := r.values.find(p.value.get(slot), slot.Width); i >= 0 {
			r.found = append(r.found, occurrence{slot, i})
			varying.set(slot, Ones(slot.Width), Ones(slot.Width))
		}
	}
	kept := keptLookup{Step: step, bridge: bridge, found: r.found[start:]}
	for _, part := range bridge.index(step.Table).partitionsOf(p) {
		for _, subtables := range [...][]*subtable{part.plain, part.clauses} {
			for _, s := range subtables {
				kept.consider(s, p, &varying)
			}
		}
	}
	if step.Flow != nil && Has[ToGroup](step.Flow) {
		kept.deciding = variables{Ones(128), Ones(128), Ones(16), Ones(16)} // the bucket must be found again
	}
	if kept.deciding == (variables{}) {
		r.found = r.found[:start]
		return
	}
	kept.packet = *p
	r.lookups = append(r.lookups, kept)
}

// consider adds the bits that keep each flow of s matching, or not matching.
func (k *keptLookup) consider(s *subtable, p *Packet, varying *vector) {
	const scanned = 64
	mask := &s.shape.mask
	varies := slices.ContainsFunc(s.shape.words, func(word uint8) bool { return mask[word]&varying[word] != 0 })
	outranked := k.Flow != nil && s.maxPriority < k.Flow.Priority
	if !varies || outranked {
		return
	}
	if len(s.flows) > scanned {
		k.decideByAll(mask)
		return
	}
	for _, f := range s.flows {
		var difference vector
		possible := true
		for i, word := range s.shape.words {
			difference[word] = p.value[word]&mask[word] ^ f.Match.values[i]
			possible = possible && difference[word]&^varying[word] == 0
		}
		if possible && !k.decideByFirst(&difference) {
			k.decideByAll(mask)
		}
	}
}

func (k *keptLookup) decideByAll(mask *vector) {
	for _, v := range k.found {
		k.deciding[v.variable] = k.deciding[v.variable].Or(mask.get(v.at))
	}
}

// decideByFirst adds the highest bit of a difference, which neighbours share.
func (k *keptLookup) decideByFirst(difference *vector) bool {
	for _, v := range k.found {
		d := difference.get(v.at)
		if d.IsZero() {
			continue
		}
		length := bits.Len64(d.Lo)
		if d.Hi != 0 {
			length = 64 + bits.Len64(d.Hi)
		}
		k.deciding[v.variable] = k.deciding[v.variable].Or(Uint(1).Shl(uint8(length - 1)))
		return true
	}
	return false
}

// AppliesTo reports whether the same client's connection to another VIP and
// backend, of the same family and protocol, is treated as the recorded one was.
func (r *Recording) AppliesTo(e Endpoints) bool {
	now := e.variables()
	var changed variables
	for i := range now {
		sibling := i ^ 1 // the backend's address for the VIP's, and so on
		if i != macVariable && (now[i] == now[sibling]) != (r.values[i] == r.values[sibling]) {
			return false // equal values cannot be told apart in a packet
		}
		changed[i] = Bits{now[i].Hi ^ r.values[i].Hi, now[i].Lo ^ r.values[i].Lo}
	}
	for i := range r.lookups {
		k := &r.lookups[i]
		if !k.deciding.overlaps(&changed) {
			continue
		}
		for _, v := range k.found {
			k.packet.value.set(v.at, now[v.variable], Ones(v.at.Width))
		}
		r.trip.Bridge = k.bridge // whose groups are compared
		flow, _ := k.bridge.lookup(k.Table, &k.packet)
		if !r.sameEffect(k.Flow, r.trip.unlessIgnored(flow), &now, e.Backend) {
			return false
		}
	}
	return true
}

func (v *variables) overlaps(o *variables) bool {
	for i := range v {
		if !v[i].And(o[i]).IsZero() {
			return true
		}
	}
	return false
}

// sameEffect reports whether two flows do the same, each for its own VIP and backend.
func (r *Recording) sameEffect(then, now *Flow, values *variables, backend netip.AddrPort) bool {
	if then == nil || now == nil {
		return then == now
	}
	if now.Match.shape.opaque != "" || r.trip.fallsThrough(then) != r.trip.fallsThrough(now) {
		return false
	}
	return slices.EqualFunc(then.Actions, now.Actions, func(a, b Action) bool {
		switch a := a.(type) {
		case *SetField:
			b, ok := b.(*SetField)
			return ok && r.sameLoad(a, b, values)
		case *Move:
			b, ok := b.(*Move)
			return ok && *a == *b
		case *CT:
			b, ok := b.(*CT)
			return ok && a.To == b.To && sameButForTarget(a, b)
		case ToGroup:
			b, ok := b.(ToGroup)
			return ok && r.sameBucket(a, b, backend)
		case *Learn:
			_, ok := b.(*Learn)
			return ok // what is learned fits the connection that it is learned from
		case Clone:
			return sameList(then.Actions, now.Actions)
		}
		return a == b
	})
}

func (r *Recording) sameLoad(a, b *SetField, values *variables) bool {
	if a.Field != b.Field || a.Mask != b.Mask || a.Value == b.Value {
		return *a == *b
	}
	shift := uint8(bits.TrailingZeros64(a.Mask.Lo))
	if a.Mask.Lo == 0 {
		shift += uint8(bits.TrailingZeros64(a.Mask.Hi))
	}
	i := r.values.find(a.Value.Shr(shift), a.Mask.count())
	return i >= 0 && a.Mask.count() >= DstPort.Width && b.Value.Shr(shift) == values[i]
}

func sameButForTarget(a, b *CT) bool {
	return a.Zone == b.Zone && a.FixedZone == b.FixedZone && a.Table == b.Table &&
		a.NAT == b.NAT && a.Commit == b.Commit && sameList(a.Exec, b.Exec)
}

func (r *Recording) sameBucket(then, now ToGroup, backend netip.AddrPort) bool {
	a, balanced := r.translation(then, r.backend)
	b, balances := r.translation(now, backend)
	if !balanced || !balances {
		return then == now && balanced == balances
	}
	return sameButForTarget(a, b)
}

func (r *Recording) translation(id ToGroup, backend netip.AddrPort) (*CT, bool) {
	g := r.trip.Bridge.Groups[uint32(id)]
	if g == nil {
		return nil, false
	}
	i, ok := r.trip.bucketFor(g, backend)
	if !ok {
		return nil, false
	}
	return g.Buckets[i].DNAT()
}
