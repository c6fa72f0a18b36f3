package delivery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// judgeRequest says what became of the request, and by which exit it left.
func (w *walker) judgeRequest() (exit *openflow.Exit, o outcome) {
	t := &w.trip
	toBalance := !w.conn.client.byHost
	switch {
	case t.Opaque != "":
		return nil, w.uninterpreted()
	case toBalance && !t.Balanced && !w.metBalancer && len(t.Exits) == 0:
		return nil, w.whyEnded().as(report.VIPUnreachable)
	case toBalance && w.balancedOn != w.conn.datapath:
		return nil, w.notBalanced()
	case len(t.Exits) == 0:
		o = w.requestEnded()
	default:
		exit = w.mainExit()
		o = w.requestLeft(exit)
	}
	return exit, o.as(cmp.Or(o.kind, report.BackendUnreachable))
}

func (w *walker) uninterpreted() outcome {
	return because(notFollowed, "a flow on the way has %.80s, which ovnverify does not interpret", w.trip.Opaque)
}

// notBalanced is for a packet that came by the VIP's flows and did not take
// the backend's bucket. A stateless load balancer, or a rule about this
// client, may mean it so.
func (w *walker) notBalanced() outcome {
	return because(notFollowed, "on %s, the client's packet is not translated by conntrack to the backend", w.conn.datapath)
}

// mainExit picks the copy that matters from those of a flood or a mirror.
func (w *walker) mainExit() *openflow.Exit {
	rank := func(e *openflow.Exit) int {
		via := w.Interfaces[e.Port]
		switch owner := w.ownerAt(e); {
		case e.Hop < 0:
			return 0
		case owner != nil && via.Port == owner.Carrier():
			return 4
		case via.IsLocalnet():
			return 3
		case via.IsTunnel():
			return 2
		}
		return 1
	}
	best := &w.trip.Exits[0]
	for i := 1; i < len(w.trip.Exits); i++ {
		if e := &w.trip.Exits[i]; rank(e) > rank(best) {
			best = e
		}
	}
	return best
}

func (w *walker) requestEnded() outcome {
	end := &w.trip.End
	owner := w.owner(end.Packet.Tuple().Dst.Addr(), end.Hop)
	o, unusable := w.unusablePort(owner)
	if owner != nil && owner.Type == topology.Virtual {
		o, unusable = portUnclaimed(owner), true
	}
	if unusable {
		o.symptom = w.whereEnded()
	} else {
		o = w.whyEnded()
	}
	if detached := w.detachedOwner(end.Packet.Tuple().Dst.Addr()); owner == nil && detached != nil && (o.status == unrouted || o.unexplained) {
		o, owner = w.leadsNowhere(detached.Datapath.Dangling), detached
		o.symptom = w.whereEnded()
	}
	if o.status == unrouted && owner == nil {
		owner = w.distantOwner(end.Packet.Tuple().Dst.Addr(), end.Hop)
	}
	switch {
	case o.status != unrouted:
	case owner != nil:
		o = w.routeNeeded(o)
	case w.isOwnVIP(end.Packet.Tuple()):
		o = w.backendIsVIP()
	}
	o.owner = owner
	return o
}

func (w *walker) requestLeft(exit *openflow.Exit) outcome {
	if exit.Hop < 0 {
		return because(notFollowed, "a flow sends the packet out before it reaches a switch")
	}
	owner := w.ownerAt(exit)
	o := w.judgeExit(exit, owner)
	o.owner = owner
	return o
}

// ownerAt returns the port that has the address of a packet that left. Of
// several that have it, that is the one that the flows chose.
func (w *walker) ownerAt(exit *openflow.Exit) *topology.Port {
	to := exit.Packet.Tuple().Dst.Addr()
	owner := w.owner(to, exit.Hop)
	if owner == nil {
		return nil
	}
	chosen := w.at(exit.Hop).PortByKey[exit.Packet.Uint(outport)]
	for _, p := range []*topology.Port{chosen, w.Interfaces[exit.Port].Port} {
		if slices.Contains(w.Owners[to], p) && p.Datapath.Segment == owner.Datapath.Segment {
			return p
		}
	}
	return owner
}

// judgeExit asks whether an exit can lead to the backend, whose port may be nil.
func (w *walker) judgeExit(exit *openflow.Exit, owner *topology.Port) outcome {
	left, via, d := exit.Packet.Tuple(), w.Interfaces[exit.Port], w.at(exit.Hop)
	if o, unusable := w.unusablePort(owner); unusable && (o.status == broken || via.IsTunnel()) {
		return o
	}
	if o, wrong := w.wrongOutput(exit); wrong {
		return o
	}

	if out := d.PortByKey[exit.Packet.Uint(outport)]; out != nil && out.Distributed != nil && out.Distributed.Disabled {
		return routerPortDisabled(out.Distributed)
	}

	reached := owner != nil && via.Port == owner.Carrier()
	isHere := owner != nil && owner.Type != topology.Virtual && owner.Chassis == w.Self
	astray := isHere && !reached && !via.IsTunnel() && !d.Segment.HasRouterMAC(exit.Packet.Uint(openflow.EthDst))
	lost, router := w.lostRoute(exit.Hop)
	switch {
	case lost != nil && (astray || via.IsLocalnet() && (owner != nil && owner.Datapath != d || !lost.bySource && w.leadsInward(lost))):
		return routeLost(lost, router).showing("the packet leaves %s by %s instead", d, via.Name)
	case lost != nil && via.IsLocalnet() && !lost.bySource:
		o := routeLost(lost, router).showing("the packet leaves %s by %s, which may not lead there", d, via.Name)
		o.status = suspect
		return o
	case via.IsLocalnet() && owner == nil && !d.Segment.OnLink(left.Dst.Addr()) && w.isOwnVIP(left):
		return w.backendIsVIP().showing("the packet leaves %s by %s", d, via.Port.Name)
	case w.leavesForGood(exit):
		return w.routedOutside(exit)
	case via.IsLocalnet() && owner == nil && w.isLocalAddress(left.Dst.Addr(), w.hops[exit.Hop].from):
		return because(suspect, "the packet leaves %s by %s, though the backend's port is on this node", d, via.Port.Name).fix("", report.LookAtRouterRules)
	case astray:
		return because(suspect, "the packet leaves %s by %s, which is not the backend's port", d, via.Name).fix("", report.LookAtRouterRules)
	case via.IsTunnel() && owner != nil && hasUnknownMAC(d, exit, owner):
		return unexplained("%s gives the packet a MAC that no port of %s has", d, owner.Datapath)
	case via.IsTunnel() && w.conn.datapath.Intent.ForceSNAT && !w.conn.LB.SkipSNAT && left.Src.Addr() == w.conn.client.addr:
		return unexplained("%s does not replace the client's address with its own, so a backend on another node answers past it", w.conn.datapath).as(report.ReplyLost)
	}
	return outcome{}
}

// leavesForGood reports whether a router sends outside a packet for a port
// further in, when no other router could take it in again.
func (w *walker) leavesForGood(exit *openflow.Exit) bool {
	if exit.Hop < 0 || !w.Interfaces[exit.Port].IsLocalnet() {
		return false
	}
	to, last := exit.Packet.Tuple().Dst.Addr(), &w.hops[exit.Hop]
	if last.from < 0 || last.datapath.Segment.OnLink(to) || w.at(last.from).Component.Uplinks != 1 {
		return false
	}
	owner := w.distantOwner(to, last.from)
	return owner != nil && owner.Type == topology.VIF && owner.Works()
}

func (w *walker) routedOutside(exit *openflow.Exit) outcome {
	last := &w.hops[exit.Hop]
	return because(broken, "%s routes the address outside, though its port is further in", w.at(last.from)).
		showing("the %s leaves %s by %s", w.sent(), last.datapath, w.Interfaces[exit.Port].Port.Name).fix(report.Northbound, report.AddRoute)
}

// isLocalAddress reports whether a port of this node has an address that the
// router of a hop could have been given a route to.
func (w *walker) isLocalAddress(addr netip.Addr, hop int) bool {
	if hop < 0 {
		return false
	}
	owner := w.distantOwner(addr, hop)
	return owner != nil && owner.Chassis == w.Self && owner.Type == topology.VIF
}

// hasUnknownMAC reports whether a router sends a packet on to the backend's
// switch, on another node, with a MAC that no port there has.
func hasUnknownMAC(router *topology.Datapath, exit *openflow.Exit, owner *topology.Port) bool {
	out, mac := router.PortByKey[exit.Packet.Uint(outport)], exit.Packet.Uint(openflow.EthDst)
	if out == nil || out.Distributed == nil || out.Distributed.Peer == nil || out.Distributed.Peer.Datapath != owner.Datapath {
		return false
	}
	has := func(p *topology.Port) bool { return p.HasMAC(mac) || p.Type == topology.VIF && len(p.Addresses) == 0 }
	segment := owner.Datapath.Segment
	return !has(owner) && !segment.Open && !segment.AnyPort(has) &&
		!slices.ContainsFunc(segment.RouterPorts, func(p *topology.Port) bool { return p != out.Distributed && has(p) })
}

// isOwnVIP reports whether a balanced packet is addressed to another VIP of
// the datapath that balanced it.
func (w *walker) isOwnVIP(t openflow.Tuple) bool {
	return t.Dst.Addr() != w.conn.Addr.Addr() && w.serves(w.conn.datapath, t.Protocol, t.Dst)
}

func (w *walker) backendIsVIP() outcome {
	return because(broken, "the backend is itself a VIP, and nothing further on the way balances it").fix(report.Northbound, report.UnchainVIPs)
}

// wrongOutput reports an output flow that does not lead to its logical port.
func (w *walker) wrongOutput(exit *openflow.Exit) (o outcome, ok bool) {
	d := w.at(exit.Hop)
	via, exists := w.Interfaces[exit.Port]
	out := d.PortByKey[exit.Packet.Uint(outport)]
	switch {
	case out == nil || len(exit.Spares) > 0:
	case !exists && out.Chassis != nil && out.Chassis != w.Self:
		return w.noTunnel(out)
	case !exists && out.Type == topology.Localnet && out.OFPort() == 0:
		return w.unmapped(out), true
	case out.Type == topology.VIF && out.Chassis == w.Self && via.Port != out.Carrier() && !via.IsTunnel(), out.Type == topology.Localnet && via.Port != out:
		return bridgeFault("%s sends the packets for %s to OpenFlow port %d, which is not its own", d, out.Name, exit.Port), true
	case via.To != nil && out.Chassis != nil && via.To != out.Chassis && len(w.trip.Exits) == 1 && out.Type != topology.Redirect && out.Chassis.HasOwnTunnel():
		return bridgeFault("%s sends the packets for %s to %s, though it is bound to %s", d, out.Name, via.To, out.Chassis), true
	}
	return o, false
}
