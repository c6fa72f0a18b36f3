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
func (l *leg) judgeRequest() (exit *openflow.Exit, o outcome) {
	toBalance := !l.conn.client.byHost
	switch {
	case l.Opaque != "":
		return nil, l.uninterpreted()
	case toBalance && !l.balanced && !l.metBalancer && len(l.Exits) == 0:
		return nil, l.whyEnded().as(report.VIPUnreachable)
	case toBalance && l.balancedOn != l.conn.datapath:
		// A stateless load balancer, or a rule about this client, may mean it so.
		const cause = "on %s, the client's packet is not translated by conntrack to the backend"
		return nil, because(notFollowed, cause, l.conn.datapath)
	case len(l.Exits) == 0:
		o = l.requestEnded()
	default:
		if exit = l.mainExit(); exit.Hop < 0 {
			return exit, because(inconclusive, "a flow sends the packet out before it reaches a switch")
		}
		owner := l.ownerAt(exit)
		o = l.judgeExit(exit, owner)
		o.owner = owner
	}
	return exit, o.as(cmp.Or(o.kind, report.BackendUnreachable))
}

// mainExit picks the copy that matters from those of a flood or a mirror.
func (l *leg) mainExit() *openflow.Exit {
	rank := func(e *openflow.Exit) int {
		via := l.Interfaces[e.Port]
		switch owner := l.ownerAt(e); {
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
	best := &l.Exits[0]
	for i := 1; i < len(l.Exits); i++ {
		if e := &l.Exits[i]; rank(e) > rank(best) {
			best = e
		}
	}
	return best
}

func (l *leg) requestEnded() outcome {
	to := destination(&l.End.Packet)
	owner := l.owner(to, l.End.Hop)
	o, unusable := l.unusablePort(owner)
	if owner != nil && owner.Type == topology.Virtual {
		o, unusable = portUnclaimed(owner), true
	}
	if unusable {
		o.symptom = l.whereEnded()
	} else {
		o = l.whyEnded()
	}
	isUnclear := o.status == unrouted || o.unexplained
	if detached := l.detachedOwner(to); owner == nil && detached != nil && isUnclear {
		o, owner = l.leadsNowhere(detached.Datapath.Dangling), detached
		o.symptom = l.whereEnded()
	}
	if o.status == unrouted && owner == nil {
		owner = l.distantOwner(to, l.End.Hop)
	}
	switch {
	case o.status != unrouted:
	case owner != nil:
		o = l.routeNeeded(o)
	case l.isOwnVIP(l.End.Packet.Tuple()):
		o = backendIsVIP()
	}
	o.owner = owner
	return o
}

// ownerAt returns the port that has the address of a packet that left. Of
// several that have it, that is the one that the flows chose.
func (l *leg) ownerAt(exit *openflow.Exit) *topology.Port {
	to := destination(&exit.Packet)
	owner := l.owner(to, exit.Hop)
	if owner == nil {
		return nil
	}
	chosen := outportOf(l.at(exit.Hop), &exit.Packet)
	for _, p := range []*topology.Port{chosen, l.Interfaces[exit.Port].Port} {
		if slices.Contains(l.Owners[to], p) && p.Datapath.Segment == owner.Datapath.Segment {
			return p
		}
	}
	return owner
}

// judgeExit asks whether an exit can lead to the backend, whose port may be nil.
func (l *leg) judgeExit(exit *openflow.Exit, owner *topology.Port) outcome {
	left, via := exit.Packet.Tuple(), l.Interfaces[exit.Port]
	d, to := l.at(exit.Hop), left.Dst.Addr()
	if o, unusable := l.unusablePort(owner); unusable {
		if o.status == broken || via.IsTunnel() {
			return o
		}
	}
	if o, wrong := l.wrongOutput(exit); wrong {
		return o
	}
	if out := outportOf(d, &exit.Packet); out != nil && out.Distributed != nil && out.Distributed.Disabled {
		return routerPortDisabled(out.Distributed)
	}

	// A packet for a port of this node goes astray if it leaves by another, and no router will bring it back.
	isHere := owner != nil && owner.Type != topology.Virtual && owner.Chassis == l.Self
	astray := isHere && via.Port != owner.Carrier() && !via.IsTunnel() &&
		!d.Segment.HasRouterMAC(exit.Packet.Uint(openflow.EthDst))
	if lost := l.lostRoute(exit.Hop); lost != nil {
		belongsInside := owner != nil && owner.Datapath != d
		belongsInside = belongsInside || l.leadsInward(lost)
		switch {
		case astray, via.IsLocalnet() && belongsInside:
			return routeLost(lost).showing("the packet leaves %s by %s instead", d, via.Name)
		case via.IsLocalnet() && !lost.bySource:
			return routeLost(lost).showing("the packet leaves %s by %s, which may not lead there", d, via.Name).
				doubted()
		}
	}
	toNobodyOutside := via.IsLocalnet() && owner == nil
	forcesSNAT := l.conn.datapath.Intent.ForceSNAT && !l.conn.LB.SkipSNAT
	switch {
	case toNobodyOutside && !d.Segment.OnLink(to) && l.isOwnVIP(left):
		return backendIsVIP().showing("the packet leaves %s by %s", d, via.Port.Name).at(d)
	case l.leavesForGood(exit):
		return l.routedOutside(exit)
	case toNobodyOutside && l.isLocalAddress(to, l.hops[exit.Hop].from):
		const cause = "the packet leaves %s by %s, though the backend's port is on this node"
		return because(suspect, cause, d, via.Port.Name).fix("", report.LookAtRouterRules).at(d)
	case astray:
		const cause = "the packet leaves %s by %s, which is not the backend's port"
		return because(suspect, cause, d, via.Name).fix("", report.LookAtRouterRules).at(d)
	case via.IsTunnel() && owner != nil && hasUnknownMAC(d, exit, owner):
		return unexplained("%s gives the packet a MAC that no port of %s has", d, owner.Datapath).at(d)
	case via.IsTunnel() && forcesSNAT && left.Src.Addr() == l.conn.client.addr:
		const cause = "%s does not replace the client's address with its own, " +
			"so a backend on another node answers past it"
		return unexplained(cause, l.conn.datapath).as(report.ReplyLost).at(l.conn.datapath)
	case via.OFPort == 0 && len(exit.Spares) == 0:
		return because(inconclusive, "the packet leaves %s by the unknown OpenFlow port %d", d, exit.Port)
	}
	return outcome{}
}

// leavesForGood reports whether a router sends outside a packet for a port
// further in, when no other router could take it in again.
func (l *leg) leavesForGood(exit *openflow.Exit) bool {
	if exit.Hop < 0 || !l.Interfaces[exit.Port].IsLocalnet() {
		return false
	}
	to, last := destination(&exit.Packet), &l.hops[exit.Hop]
	if last.from < 0 || last.datapath.Segment.OnLink(to) || l.at(last.from).Component.Uplinks != 1 {
		return false
	}
	owner := l.distantOwner(to, last.from)
	return owner != nil && owner.Type == topology.VIF && owner.Works()
}

func (l *leg) routedOutside(exit *openflow.Exit) outcome {
	router := l.at(l.hops[exit.Hop].from)
	return because(broken, "%s routes the address outside, though its port is further in", router).
		showing("the %s leaves %s by %s", l.noun(), l.at(exit.Hop), l.Interfaces[exit.Port].Port.Name).
		fix(report.Northbound, report.AddRoute).at(router)
}

// isLocalAddress reports whether a port of this node has an address that the
// router of a hop could have been given a route to.
func (l *leg) isLocalAddress(addr netip.Addr, hop int) bool {
	owner := l.distantOwner(addr, hop)
	return owner != nil && owner.Chassis == l.Self && owner.Type == topology.VIF
}

// hasUnknownMAC reports whether a router sends a packet on to the backend's
// switch, on another node, with a MAC that no port there has.
func hasUnknownMAC(router *topology.Datapath, exit *openflow.Exit, owner *topology.Port) bool {
	out, mac := outportOf(router, &exit.Packet), exit.Packet.Uint(openflow.EthDst)
	if out == nil || out.Distributed == nil {
		return false
	}
	gateway, segment := out.Distributed, owner.Datapath.Segment
	if gateway.Peer == nil || gateway.Peer.Datapath != owner.Datapath || segment.Open {
		return false
	}
	mayHave := func(p *topology.Port) bool {
		listsNone := p.Type == topology.VIF && len(p.Addresses) == 0
		return listsNone || p.HasMAC(mac)
	}
	isOtherRouters := func(p *topology.Port) bool { return p != gateway && mayHave(p) }
	return !mayHave(owner) && !segment.AnyPort(mayHave) && !slices.ContainsFunc(segment.RouterPorts, isOtherRouters)
}

// isOwnVIP reports whether a balanced packet is addressed to another VIP of
// the datapath that balanced it.
func (l *leg) isOwnVIP(t openflow.Tuple) bool {
	return t.Dst.Addr() != l.conn.Addr.Addr() && l.serves(l.conn.datapath, t.Protocol, t.Dst)
}

func backendIsVIP() outcome {
	return because(broken, "the backend is itself a VIP, and nothing further on balances it").
		fix(report.Northbound, report.UnchainVIPs)
}

// wrongOutput reports an output flow that does not lead to its logical port.
func (l *leg) wrongOutput(exit *openflow.Exit) (o outcome, ok bool) {
	d := l.at(exit.Hop)
	via, exists := l.Interfaces[exit.Port]
	out := outportOf(d, &exit.Packet)
	if out == nil || len(exit.Spares) > 0 {
		return o, false
	}
	isLocalVIF := out.Type == topology.VIF && out.Chassis == l.Self
	hasOwnTunnel := out.Type != topology.Redirect && out.Chassis != nil && out.Chassis.HasOwnTunnel()
	switch {
	case !exists && l.isElsewhere(out):
		return l.noTunnel(out)
	case !exists && out.Type == topology.Localnet && out.OFPort() == 0:
		return l.unmapped(out), true
	case isLocalVIF && via.Port != out.Carrier() && !via.IsTunnel(), out.Type == topology.Localnet && via.Port != out:
		const cause = "%s sends the packets for %s to OpenFlow port %d, which is not its own"
		return bridgeFault(cause, d, out.Name, exit.Port).at(d), true
	case hasOwnTunnel && via.To != nil && via.To != out.Chassis && len(l.Exits) == 1:
		const cause = "%s sends the packets for %s to %s, though it is bound to %s"
		return bridgeFault(cause, d, out.Name, via.To, out.Chassis).at(d), true
	}
	return o, false
}
