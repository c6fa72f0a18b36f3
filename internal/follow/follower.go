package follow

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// Options say how far a Follower goes. The zero value tells what real packets do.
type Options struct {
	// AssumesFarHalf takes it that a node which is not at hand does its part, and judges the rest.
	AssumesFarHalf bool
	// SeesPastACLs looks for a fault behind a denial too, so that policy hides none.
	SeesPastACLs bool
	// Explains gives each outcome its hops, and says what was assumed.
	Explains bool
}

// A Follower sends packets through the bridges of some nodes. It stands in for
// the hosts and for ovn-controller. Each goroutine needs its own.
type Follower struct {
	Options
	nodes []*Node
	trip  openflow.Trip
	// leg is the last of the packet that was sent last.
	leg leg
	// passage is the last on a gateway bridge.
	passage Passage
	// resolvedHop is where a router has had its answer for a MAC, or -1.
	resolvedHop int
	assumed     []string

	// asker sends the questions for MACs, which are no part of the connection. It has none itself.
	asker   *Follower
	answers map[question]answer

	recording   openflow.Recording
	isRecording bool
	// kept has the lookups of all packets, if keepsLookups is set.
	kept         []lookupOn
	keepsLookups bool
}

type lookupOn struct {
	node *Node
	openflow.Lookup
}

// New returns a Follower of packets between some nodes.
func New(options Options, nodes ...*Node) *Follower {
	f := newFollower(options, nodes)
	f.asker, f.answers = newFollower(options, nodes), map[question]answer{}
	return f
}

func newFollower(options Options, nodes []*Node) *Follower {
	f := &Follower{Options: options, nodes: nodes, trip: ovnflow.NewTrip(nil)}
	f.trip.Enter, f.trip.Punted = f.enter, f.punted
	f.leg.listsHops, f.leg.assumesFarHalf = options.Explains, options.AssumesFarHalf
	return f
}

// send follows a packet through one bridge.
func (f *Follower) send(n *Node, p *openflow.Packet) *leg {
	l := &f.leg
	l.Node, l.arrivedBy = n, n.Interfaces[uint16(p.Uint(openflow.InPort))]
	l.hops, l.events = l.hops[:0], events{}
	l.after, l.beyond = nil, nil
	f.trip.Bridge, f.trip.Host = n.bridge, slices.Index(f.nodes, n)
	f.trip.Hop, f.resolvedHop = -1, -1

	l.Leg = f.trip.Send(p)
	l.tookBackend = f.trip.Balanced
	for i := range l.Lookups {
		l.note(&l.Lookups[i])
		if f.keepsLookups {
			f.kept = append(f.kept, lookupOn{n, l.Lookups[i]})
		}
	}
	if f.isRecording {
		f.recording.Record(l.Leg)
	}
	l.exit = l.mainExit()
	l.failOver()
	return l
}

// assume notes what the evidence does not show.
func (f *Follower) assume(what func() string) {
	if !f.Explains {
		return
	}
	if text := what(); !slices.Contains(f.assumed, text) {
		f.assumed = append(f.assumed, text)
	}
}

// enter notes each new hop, and passes over the ACL stages that are to be skipped.
func (f *Follower) enter(table uint8, p *openflow.Packet) (uint8, bool) {
	l := &f.leg
	// A packet that comes by a tunnel joins a datapath after its ingress stages.
	joins := len(l.hops) == 0 && table != 0 && l.arrivedBy.IsTunnel()
	if table == ovn.FirstStage || joins {
		return table, f.arrive(p, joins)
	}
	if len(l.skipped) > 0 {
		if run := l.aclRunAt(f.trip.Hop, table); slices.Contains(l.skipped, run) {
			return run.nextTable, true
		}
	}
	return table, true
}

const unknownDatapath = "a datapath that the southbound database lacks"

// arrive reports false for a packet that goes round in a loop. A router may
// send a packet through itself once more, so the third visit counts.
func (f *Follower) arrive(p *openflow.Packet, byTunnel bool) bool {
	l := &f.leg
	d := l.ByKey[p.Uint(openflow.Metadata)]
	if d == nil {
		if !byTunnel { // whose key is another node's word
			f.trip.Opaque = unknownDatapath
		}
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
func (f *Follower) punted(c *openflow.Controller, p *openflow.Packet) openflow.AfterPunt {
	switch code, ok := ovn.Opcode(c); {
	case !ok:
	case code == ovn.OpcodeNDNA, code == ovn.OpcodeNDRouter:
		f.advertise(c, p)
	case code == ovn.OpcodeARP, code == ovn.OpcodeNDNS:
		return f.resolve(p)
	}
	return openflow.GoOn
}

// advertise answers a neighbour solicitation. The flow itself says what to do with the answer.
func (f *Follower) advertise(c *openflow.Controller, solicitation *openflow.Packet) {
	const opcodeSize = 8
	actions, err := wire.Actions(c.Userdata[min(opcodeSize, len(c.Userdata)):])
	if err != nil {
		f.trip.Opaque = c.String()
		return
	}
	answer := solicitation.Advertisement()
	f.trip.PacketOut(&answer, actions)
}

// resolve answers a router that asks for its next hop's MAC, as the neighbour would.
func (f *Follower) resolve(p *openflow.Packet) openflow.AfterPunt {
	l := &f.leg
	router := l.at(f.trip.Hop)
	if router == nil || f.resolvedHop == f.trip.Hop {
		return openflow.Stop
	}
	out := linkOut(router, p)
	if out == nil {
		return openflow.Stop
	}
	beyond, next := out.Peer.Datapath, nextHop(p, out)
	mac, known := l.Neighbor(beyond.Segment, next)
	if !known && beyond.Router {
		mac, known = out.Peer.MACOf(next)
	}
	mayBeOutside := beyond.Segment.Open && !l.sample.IsReserved(beyond, next)
	if isClient := l.conn.Client.isGuessed && next == l.conn.Client.Addr; !known && !mayBeOutside && !isClient {
		l.unanswered = &unanswered{next, beyond}
		return openflow.Stop
	}
	if !known {
		mac = f.askOutside(l.Node, beyond, out, next)
	}
	f.resolvedHop, l.hops[f.trip.Hop].asked = f.trip.Hop, true
	p.SetUint(openflow.EthDst, mac)
	return openflow.LookAgain
}

// linkOut returns the link by which a router sends a packet on, or nil.
func linkOut(router *topology.Datapath, p *openflow.Packet) *topology.Port {
	out := outportOf(router, p)
	if out == nil {
		return nil
	}
	if out = cmp.Or(out.Distributed, out); out.Peer == nil {
		return nil
	}
	return out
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
