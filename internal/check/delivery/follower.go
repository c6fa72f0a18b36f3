package delivery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A follower sends packets through the bridge, and records each as a leg. It stands in for
// the neighbours and for ovn-controller, and names no causes. Each goroutine has its own.
type follower struct {
	*checker
	trip openflow.Trip
	// leg is that of the packet that was sent last.
	leg leg
	// resolvedHop is where a router has had its answer for a MAC, or -1.
	resolvedHop int

	recording   openflow.Recording
	isRecording bool
	// lookups has those of a request and its reply, if keepLookups is set.
	lookups     []openflow.Lookup
	keepLookups bool
}

func (c *checker) newFollower() *follower {
	f := &follower{checker: c, trip: ovnflow.NewTrip(c.bridge), leg: leg{checker: c}}
	f.trip.Enter, f.trip.Punted = f.enter, f.punted
	return f
}

// send follows a packet that arrives on a port. One that comes by a tunnel joins
// a datapath after its ingress stages, so the caller gives that hop.
func (f *follower) send(p *openflow.Packet, isReply bool, firstHop ...hop) *leg {
	l := &f.leg
	l.isReply, l.arrivedBy = isReply, f.Interfaces[uint16(p.Uint(openflow.InPort))]
	l.hops, l.events = append(l.hops[:0], firstHop...), events{}
	f.trip.Hop, f.resolvedHop = len(l.hops)-1, -1

	l.Leg = f.trip.Send(p)
	l.balanced = f.trip.Balanced
	for i := range l.Lookups {
		l.note(&l.Lookups[i])
	}
	if f.isRecording {
		f.recording.Record(l.Leg)
	}
	if f.keepLookups {
		f.lookups = append(f.lookups, l.Lookups...)
	}
	return l
}

// probe sends a packet that belongs to no connection under test, and reports
// whether it gets through. As in follow, any one of several tied flows may do.
func (f *follower) probe(p openflow.Packet, gotThrough func(*leg) bool) bool {
	f.leg.conn, f.leg.skipped = connection{}, nil
	f.trip.Backend, f.isRecording = netip.AddrPort{}, false
	for rival, rivals := 0, 0; rival <= rivals; rival++ {
		f.trip.Rival = rival
		f.trip.Start()
		if gotThrough(f.send(&p, false)) {
			return true
		}
		rivals = max(rivals, f.trip.Rivals)
	}
	return false
}

// enter notes each new hop, and passes over the ACL stages that are to be skipped.
func (f *follower) enter(table uint8, p *openflow.Packet) (uint8, bool) {
	if table == ovn.FirstStage {
		return table, f.arrive(p)
	}
	if l := &f.leg; len(l.skipped) > 0 {
		if run := l.aclRunAt(f.trip.Hop, table); slices.Contains(l.skipped, run) {
			return run.nextTable, true
		}
	}
	return table, true
}

// arrive reports false for a packet that goes round in a loop. A router may
// send a packet through itself once more, so the third visit counts.
func (f *follower) arrive(p *openflow.Packet) bool {
	l, d := &f.leg, f.ByKey[p.Uint(openflow.Metadata)]
	if d == nil {
		f.trip.Opaque = "a datapath that the southbound database lacks"
		return true
	}
	h := hop{from: f.trip.Hop, datapath: d, in: d.PortByKey[p.Uint(ovnflow.Inport)], frame: p.Frame()}
	visits := 1
	for i := h.from; i >= 0; i = l.hops[i].from {
		if before := &l.hops[i]; before.datapath == d && before.in == h.in && before.frame.Tuple == h.frame.Tuple {
			visits++
		}
	}
	if l.routingLoop = visits == 3; l.routingLoop {
		return false
	}
	f.trip.Hop, l.hops = len(l.hops), append(l.hops, h)
	return true
}

// punted stands in for ovn-controller.
func (f *follower) punted(c *openflow.Controller, p *openflow.Packet) openflow.AfterPunt {
	switch code, ok := ovn.Opcode(c); {
	case !ok:
	case code == ovn.OpcodeNDNA, code == ovn.OpcodeNDRouter:
		f.leg.advertised = true
	case code == ovn.OpcodeARP, code == ovn.OpcodeNDNS:
		return f.resolve(p)
	}
	return openflow.GoOn
}

// resolve answers a router that asks for its next hop's MAC, as the neighbour would.
func (f *follower) resolve(p *openflow.Packet) openflow.AfterPunt {
	router := f.leg.at(f.trip.Hop)
	if router == nil || f.resolvedHop == f.trip.Hop {
		return openflow.Stop
	}
	out := outportOf(router, p)
	if out != nil {
		out = cmp.Or(out.Distributed, out)
	}
	if out == nil || out.Peer == nil {
		return openflow.Stop
	}
	beyond, next := out.Peer.Datapath, nextHop(p, out)
	mac, known := f.Neighbor(beyond.Segment, next)
	if !known && beyond.Router {
		mac, known = out.Peer.MACOf(next)
	}
	if !known && !beyond.Segment.Open {
		f.leg.unanswered = &unanswered{next, beyond}
		return openflow.Stop
	}
	f.resolvedHop = f.trip.Hop
	p.SetUint(openflow.EthDst, cmp.Or(mac, outsideMAC))
	return openflow.LookAgain
}

// nextHop finds the address that a router is asking for: the one in its
// registers that is on a subnet of its output port.
func nextHop(p *openflow.Packet, out *topology.Port) netip.Addr {
	ipv6 := func(f *openflow.Field) netip.Addr {
		value, _ := p.Get(f.All())
		return value.IPv6()
	}
	ipv4 := openflow.Uint(p.Uint(openflow.Regs[0])).IPv4()
	for _, addr := range []netip.Addr{ipv6(openflow.XXRegs[0]), ipv6(openflow.XXRegs[1]), ipv4} {
		if out.Faces(addr) {
			return addr
		}
	}
	return netip.Addr{}
}
