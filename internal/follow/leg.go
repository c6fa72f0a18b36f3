package follow

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A leg is the record of one packet on one bridge, from the port that it arrived by until it
// left or ended. Its methods name causes from that, and send nothing.
type leg struct {
	*Node
	*openflow.Leg
	conn Connection
	// skipped are the ACL stages that the connection's packets pass over.
	skipped []aclRun
	// balancedOn is where the connection's request was translated, if it was.
	balancedOn *place
	// dialled is the request as a client sent it into a gateway bridge.
	dialled openflow.Frame
	// These are the follower's options.
	listsHops, assumesFarHalf bool

	journey
	arrivedBy topology.Interface
	// hops form a tree, since flows can copy a packet. Lookups and exits have their indexes.
	hops []hop
	// exit is the copy that matters of those that left, or nil.
	exit *openflow.Exit
	events
}

// A place is a switch or a router on one node.
type place struct {
	node     *Node
	datapath *topology.Datapath
}

// A journey is what a packet brings along from the bridges that it has crossed.
type journey struct {
	packet    packetKind
	crossings int
	listed    []report.Hop
	// earlier is what was already wrong when it left one of them, or nil.
	earlier *Outcome
	// metBalancer is the last place with the VIP in whose balancing stage it was.
	metBalancer place
	// tookBackend is set if the request took the bucket of the connection's backend.
	tookBackend bool
	// passedBalancer is set if it came by where the request was translated.
	passedBalancer bool

	// stopped is set if the link that it left by stops it. wantsNode is where that leads, if that is not at hand.
	stopped           *Outcome
	wantsNode         string
	wantsLogicalFlows bool

	// metHost is set once a gateway bridge gave it to the host, whose answer no recording has.
	metHost bool
	// endsInGateway is set if it came into a gateway bridge, and no integration bridge got it from there.
	endsInGateway bool
	// beyond is the packet as it left the gateway bridge after this leg, if it did, and after has the hops there.
	beyond *openflow.Exit
	after  []report.Hop
	// atGateway is what ends its way there.
	atGateway *Outcome
	// dialledHost is a request as it came into the gateway bridge that gave it straight to the host.
	dialledHost openflow.Frame
}

// A hop is a packet's visit to a switch or a router.
type hop struct {
	from     int // the hop before, or -1
	datapath *topology.Datapath
	// in is nil if the packet's input port is not one of the datapath's.
	in    *topology.Port
	frame openflow.Frame
	// lostRoute is what should have routed the packet here, if it is not installed.
	lostRoute *route
	// metPolicy is set if one of a router's policies matched.
	metPolicy bool
	// nextHop is a router's, if hops are listed.
	nextHop netip.Addr
	// knewNeighbor is set if a router had a flow for the next hop's port, and asked if it had no MAC binding either.
	knewNeighbor, asked bool
}

// events are what befell a packet on one bridge, at whichever hop.
type events struct {
	// lastACL is its last lookup among the flows of ACLs, or nil.
	lastACL *openflow.Lookup
	// foreign is its first lookup of a flow that is not OVN's, or nil.
	foreign     *openflow.Lookup
	unanswered  *unanswered
	routingLoop bool
}

// An unanswered is a next hop that no port answers for.
type unanswered struct {
	addr netip.Addr // not valid if it could not be told
	on   *topology.Datapath
}

// knownNeighborPriority is that of a router's flow for an address of a port.
const knownNeighborPriority = 100

// note keeps what a lookup says of its hop.
func (l *leg) note(lookup *openflow.Lookup) {
	if l.bridge.Destinations != nil && l.packet != solicitation {
		// An outside client's address is made up, and has no flows that could be left unread.
		if to := destination(&lookup.Packet); !l.bridge.Destinations[to] && to != l.conn.Client.Addr {
			l.LeftScope.Store(true)
		}
	}
	if l.foreign == nil && l.isForeign(lookup) {
		l.foreign = lookup
	}
	if lookup.Hop < 0 {
		return
	}
	h := &l.hops[lookup.Hop]
	here := place{l.Node, h.datapath}
	if l.packet == request && l.balancedOn == nil && l.conn.IsVIP && l.isTranslated(lookup) {
		l.balancedOn = &place{l.Node, h.datapath}
	}
	if l.balancedOn != nil && *l.balancedOn == here {
		l.passedBalancer = true
	}
	stage := l.stages.Of(h.datapath, lookup.Table)
	if stage.Name == "lr_in_policy" && lookup.Flow != nil && lookup.Flow.Priority > 0 {
		h.metPolicy = true
	}
	switch stage.Role {
	case topology.Balances:
		if l.packet == request && l.Serves(h.datapath, l.conn.To) {
			l.metBalancer = here
		}
	case topology.MatchesACLs:
		l.lastACL = lookup
	case topology.ResolvesMAC:
		h.knewNeighbor = lookup.Flow != nil && lookup.Flow.Priority == knownNeighborPriority
		if out := linkOut(h.datapath, &lookup.Packet); l.listsHops && out != nil {
			h.nextHop = nextHop(&lookup.Packet, out)
		}
	case topology.Routes:
		h.lostRoute = outranking(l.lostRoutes[h.datapath], lookup)
	}
}

// isTranslated reports whether the request has been given a backend by the time of a lookup.
func (l *leg) isTranslated(lookup *openflow.Lookup) bool {
	if l.conn.Backend.IsValid() {
		return lookup.Balanced
	}
	return lookup.Packet.Tuple().Dst != l.conn.To.Addr
}

// lastPacket is the packet as it left, or else as it ended.
func (l *leg) lastPacket() *openflow.Packet {
	if l.exit != nil {
		return &l.exit.Packet
	}
	return &l.End.Packet
}

func destination(p *openflow.Packet) netip.Addr { return p.Tuple().Dst.Addr() }

// outportOf returns the port of d that a packet is bound for, or nil.
func outportOf(d *topology.Datapath, p *openflow.Packet) *topology.Port {
	return d.PortByKey[p.Uint(ovnflow.Outport)]
}

// at returns the datapath of a hop, or nil before the first.
func (l *leg) at(hop int) *topology.Datapath {
	if hop < 0 {
		return nil
	}
	return l.hops[hop].datapath
}

// lastStage is the one in which the packet ended.
func (l *leg) lastStage() *topology.Stage { return l.stages.Of(l.at(l.End.Hop), l.End.Table) }

// dropped reports whether the flows surely ended the packet.
func (l *leg) dropped() bool { return len(l.Exits) == 0 && l.Opaque == "" && !l.Looped }

// path returns the hops that led to one, first to last.
func (l *leg) path(last int) (path []*hop) {
	for i := last; i >= 0; i = l.hops[i].from {
		path = append(path, &l.hops[i])
	}
	slices.Reverse(path)
	return path
}

// owner returns the port that has an address, on a segment that the packet
// visited or beside a router that it did. Looking further would confuse tenants.
func (l *leg) owner(addr netip.Addr, last int) *topology.Port {
	for i := last; i >= 0; i = l.hops[i].from {
		d := l.hops[i].datapath
		for _, p := range l.Owners[addr] {
			if s := p.Datapath.Segment; s == d.Segment || s.HasRouter(d) {
				return p
			}
		}
	}
	return nil
}

// distantOwner returns the port that has an address anywhere in the component of a hop's datapath.
func (l *leg) distantOwner(addr netip.Addr, hop int) *topology.Port {
	for _, p := range l.Owners[addr] {
		if hop >= 0 && p.Datapath.Component == l.at(hop).Component {
			return p
		}
	}
	return nil
}

// lostRoute returns the first that the packet missed before a hop, or nil.
func (l *leg) lostRoute(last int) (lost *route) {
	for i := last; i >= 0; i = l.hops[i].from {
		lost = cmp.Or(l.hops[i].lostRoute, lost)
	}
	return lost
}

// cutCouldExplain reports whether the packet's fate may lie in a saved dump alone.
// A cut between lines leaves no trace, and takes the last tables. Those are
// subroutines, of which only port security can stop a packet.
func (l *leg) cutCouldExplain() bool {
	dump := &l.sample.Coverage
	if dump.Flows == evidence.Whole {
		return false
	}
	return l.End.Table >= dump.LastTable || strings.HasSuffix(l.lastStage().Name, "_apply_port_sec") || dump.Damaged()
}
