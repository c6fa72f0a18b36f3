package delivery

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A leg is the record of one packet, from the port that it arrived by until it left
// the bridge or ended. Its methods name causes from that, and send nothing.
type leg struct {
	*checker
	*openflow.Leg
	// conn is zero for a probe.
	conn    connection
	isReply bool
	// skipped are the ACL stages that the connection's packets pass over.
	skipped []aclRun

	arrivedBy topology.Interface
	// hops form a tree, since flows can copy a packet. Lookups and exits have their indexes.
	hops []hop
	events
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
	// knewNeighbor is set if a router had a flow for the next hop's port, and so needed no MAC binding.
	knewNeighbor bool
}

// events are what befell a packet, at whichever hop.
type events struct {
	// metBalancer is set if it was in the balancing stage of the VIP's datapath, and
	// balanced if it took the backend's bucket anywhere. That was on balancedOn.
	metBalancer, balanced bool
	balancedOn            *topology.Datapath
	// lastACL is its last lookup among the flows of ACLs, or nil.
	lastACL *openflow.Lookup
	// foreign is its first lookup of a flow that is not OVN's, or nil.
	foreign    *openflow.Lookup
	unanswered *unanswered
	// advertised is set if ovn-controller was asked to answer it with a neighbour advertisement.
	advertised  bool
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
	if l.bridge.Destinations != nil && l.conn.target != nil {
		// An outside client's address is made up, and has no flows that could be left unread.
		if to := destination(&lookup.Packet); !l.bridge.Destinations[to] && to != l.conn.client.addr {
			l.leftScope.Store(true)
		}
	}
	if l.foreign == nil && l.isForeign(lookup) {
		l.foreign = lookup
	}
	if lookup.Hop < 0 {
		return
	}
	h := &l.hops[lookup.Hop]
	if l.balancedOn == nil && lookup.Balanced {
		l.balancedOn = h.datapath
	}
	switch l.stages.Of(h.datapath, lookup.Table).Role {
	case topology.Balances:
		if l.conn.target != nil && h.datapath == l.conn.datapath {
			l.metBalancer = true
		}
	case topology.MatchesACLs:
		l.lastACL = lookup
	case topology.ResolvesMAC:
		h.knewNeighbor = lookup.Flow != nil && lookup.Flow.Priority == knownNeighborPriority
	case topology.Routes:
		h.lostRoute = outranking(l.lostRoutes[h.datapath], lookup)
	}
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
	dump := &l.pass.Coverage
	if dump.Flows == evidence.Whole {
		return false
	}
	return l.End.Table >= dump.LastTable || strings.HasSuffix(l.lastStage().Name, "_port_sec") || dump.Damaged()
}
