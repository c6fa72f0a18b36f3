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

var (
	inport  = ovnflow.Inport
	outport = ovnflow.Outport
)

// firstMulticastKey is above every port's key.
const firstMulticastKey = 1 << 15

// knownNeighborPriority is that of a router's flow for an address of a port.
const knownNeighborPriority = 100

// A hop is a packet's visit to a switch or a router.
type hop struct {
	from     int // the hop before, or -1
	datapath *topology.Datapath
	// in is nil if the packet's input port is not one of the datapath's.
	in    *topology.Port
	frame openflow.Frame
	// lostRoute is what should have routed the packet here, if it is not installed.
	lostRoute *route
	// knewNeighbor is set if a router had a flow for the next hop's port, and
	// so needed no MAC binding.
	knewNeighbor bool
}

// A lookup is a step with the packet as it was.
type lookup struct {
	openflow.Step
	packet openflow.Packet
}

// An unanswered is a next hop that no port answers for.
type unanswered struct {
	addr netip.Addr // not valid if it could not be told
	on   *topology.Datapath
}

// A walker sends packets, and is the hooks of their trips. Each goroutine has its own.
type walker struct {
	*checker
	trip        openflow.Trip
	recording   openflow.Recording
	isRecording bool
	// lookups has every lookup of a connection, if keepLookups is set.
	lookups     []lookup
	keepLookups bool
	// wantHops gives each outcome its hops.
	wantHops    bool
	requestHops []Hop

	conn     connection
	bypasses []aclBypass
	// Of the request and its reply.
	hops  []hop
	reply bool
	// balancedOn is where the backend was chosen, and metBalancer is set once
	// the request was in the VIP's balancing stage.
	balancedOn  *topology.Datapath
	metBalancer bool

	// Of the packet that was sent last.
	aclLookups  []lookup
	unanswered  *unanswered
	resolved    int // the hop whose next hop was answered for
	advertised  bool
	routingLoop bool
	sentFrom    uint16
}

func (c *checker) newWalker() *walker {
	w := &walker{checker: c}
	w.trip = ovnflow.NewTrip(c.bridge)
	w.trip.Enter, w.trip.Punted = w.Enter, w.Punted
	return w
}

// send follows a packet that arrives on a port.
func (w *walker) send(p *openflow.Packet) {
	w.aclLookups, w.unanswered, w.resolved, w.advertised = w.aclLookups[:0], nil, -1, false
	w.routingLoop, w.sentFrom = false, uint16(p.Uint(openflow.InPort))
	leg := w.trip.Send(p)
	if w.isRecording {
		w.recording.Record(leg)
	}
	for i := range leg.Lookups {
		w.note(&leg.Lookups[i])
	}
}

// probe sends a packet that belongs to no connection under test, and reports
// whether it gets through. As in follow, any one of several tied flows may do.
func (w *walker) probe(p *openflow.Packet, gotThrough func() bool) bool {
	for rival, rivals := 0, 0; rival <= rivals; rival++ {
		w.conn, w.bypasses, w.hops, w.reply, w.isRecording = connection{}, w.bypasses[:0], w.hops[:0], false, false
		w.trip.Backend, w.trip.Rival, w.trip.Hop = netip.AddrPort{}, rival, -1
		w.trip.Start()
		w.send(p)
		if gotThrough() {
			return true
		}
		rivals = max(rivals, w.trip.Rivals)
	}
	return false
}

// at returns the datapath of a hop, or nil before the first.
func (w *walker) at(hop int) *topology.Datapath {
	if hop < 0 {
		return nil
	}
	return w.hops[hop].datapath
}

// Enter notes each new hop, and passes over the ACLs that are overruled.
func (w *walker) Enter(table uint8, p *openflow.Packet) (uint8, bool) {
	if table == ovn.FirstStage {
		return table, w.arrive(p)
	}
	if len(w.bypasses) > 0 {
		d := w.at(w.trip.Hop)
		if after := w.stages.Of(d, table).AfterACLs; slices.Contains(w.bypasses, aclBypass{w.reply, d, after}) {
			return after, true
		}
	}
	return table, true
}

// arrive reports false for a packet that goes round in a loop. A router may
// send a packet through itself once more, so the third visit counts.
func (w *walker) arrive(p *openflow.Packet) bool {
	d := w.ByKey[p.Uint(openflow.Metadata)]
	if d == nil {
		w.trip.Opaque = "a datapath that the southbound database lacks"
		return true
	}
	h := hop{from: w.trip.Hop, datapath: d, in: d.PortByKey[p.Uint(inport)], frame: p.Frame()}
	visits := 1
	for i := h.from; i >= 0; i = w.hops[i].from {
		if before := &w.hops[i]; before.datapath == d && before.in == h.in && before.frame.Tuple == h.frame.Tuple {
			visits++
		}
	}
	if visits == 3 {
		w.routingLoop = true
		return false
	}
	w.trip.Hop, w.hops = len(w.hops), append(w.hops, h)
	return true
}

// note keeps what the verdict needs to know of a lookup.
func (w *walker) note(l *openflow.Lookup) {
	step, p := l.Step, &l.Packet
	if w.keepLookups {
		w.lookups = append(w.lookups, lookup{step, *p})
	}
	if w.bridge.Destinations != nil {
		w.checkScope(p)
	}
	d := w.at(l.Hop)
	if w.balancedOn == nil && l.Balanced {
		w.balancedOn = d
	}
	switch st := w.stages.Of(d, step.Table); {
	case d == nil:
	case st.Role == topology.Balances:
		w.metBalancer = w.metBalancer || w.conn.target != nil && d == w.conn.datapath
	case st.Role == topology.MatchesACLs:
		w.aclLookups = append(w.aclLookups, lookup{step, *p})
	case st.Role == topology.ResolvesMAC:
		w.hops[l.Hop].knewNeighbor = step.Flow != nil && step.Flow.Priority == knownNeighborPriority
	case st.Role == topology.Routes && len(w.lostRoutes) > 0:
		w.hops[l.Hop].lostRoute = outranking(w.lostRoutes[d], step.Flow, p.Tuple())
	}
}

// checkScope notes a connection's packet whose destination's flows were not read.
// An outside client's address is made up, and has none.
func (w *walker) checkScope(p *openflow.Packet) {
	if to := p.Tuple().Dst.Addr(); w.conn.target != nil && !w.bridge.Destinations[to] && to != w.conn.client.addr {
		w.leftScope.Store(true)
	}
}

// Punted answers a router that asks for its next hop's MAC, as the neighbour would.
func (w *walker) Punted(c *openflow.Controller, p *openflow.Packet) openflow.AfterPunt {
	code, ok := ovn.Opcode(c)
	if !ok {
		return openflow.GoOn
	}
	switch code {
	case ovn.OpcodeNDNA, ovn.OpcodeNDRouter:
		w.advertised = true
	case ovn.OpcodeARP, ovn.OpcodeNDNS:
		return w.resolve(p)
	}
	return openflow.GoOn
}

func (w *walker) resolve(p *openflow.Packet) openflow.AfterPunt {
	router := w.at(w.trip.Hop)
	if router == nil || w.resolved == w.trip.Hop {
		return openflow.Stop
	}
	out := router.PortByKey[p.Uint(outport)]
	if out != nil {
		out = cmp.Or(out.Distributed, out)
	}
	if out == nil || out.Peer == nil {
		return openflow.Stop
	}
	beyond, next := out.Peer.Datapath, nextHop(p, out)
	mac, known := w.Neighbor(beyond.Segment, next)
	if !known && beyond.Router {
		mac, known = out.Peer.MACOf(next)
	}
	if !known && !beyond.Segment.Open {
		w.unanswered = &unanswered{next, beyond}
		return openflow.Stop
	}
	w.resolved = w.trip.Hop
	p.SetUint(openflow.EthDst, cmp.Or(mac, outsideMAC))
	return openflow.LookAgain
}

// nextHop finds the address that a router is asking for: the one in its
// registers that is on a subnet of its output port.
func nextHop(p *openflow.Packet, out *topology.Port) netip.Addr {
	wide := func(f *openflow.Field) netip.Addr {
		value, _ := p.Get(f.All())
		return value.IPv6()
	}
	candidates := []netip.Addr{wide(openflow.XXRegs[0]), wide(openflow.XXRegs[1]), openflow.Uint(p.Uint(openflow.Regs[0])).IPv4()}
	for _, addr := range candidates {
		if out.Faces(addr) {
			return addr
		}
	}
	return netip.Addr{}
}

// path returns the hops that led to one, first to last.
func (w *walker) path(last int) (path []*hop) {
	for i := last; i >= 0; i = w.hops[i].from {
		path = append(path, &w.hops[i])
	}
	slices.Reverse(path)
	return path
}

// owner returns the port that has an address, on a segment that the packet
// visited or beside a router that it did. Looking further would confuse tenants.
func (w *walker) owner(addr netip.Addr, last int) *topology.Port {
	for i := last; i >= 0; i = w.hops[i].from {
		d := w.hops[i].datapath
		for _, p := range w.Owners[addr] {
			if s := p.Datapath.Segment; s == d.Segment || s.HasRouter(d) {
				return p
			}
		}
	}
	return nil
}

// distantOwner returns the port that has an address anywhere that a hop's
// datapath leads to. It does not look across a physical network, which
// tenants with overlapping addresses share.
func (w *walker) distantOwner(addr netip.Addr, hop int) *topology.Port {
	for _, p := range w.Owners[addr] {
		if p.Datapath.Component == w.hops[hop].datapath.Component {
			return p
		}
	}
	return nil
}

// lostRoute returns the first on the way to a hop, and its router.
func (w *walker) lostRoute(last int) (lost *route, router *topology.Datapath) {
	for i := last; i >= 0; i = w.hops[i].from {
		if h := &w.hops[i]; h.lostRoute != nil {
			lost, router = h.lostRoute, h.datapath
		}
	}
	return lost, router
}
