package follow

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// judgeRequest says what became of the request.
func (l *leg) judgeRequest() Outcome {
	toBalance := l.conn.IsVIP && !l.conn.Client.balances
	switch {
	case l.Opaque != "":
		return l.uninterpreted()
	case toBalance && l.balancedOn == nil && l.stopped == nil && !l.stoppedByACL():
		return l.notBalanced().as(report.VIPUnreachable)
	}
	return l.judgeTowardsBackend()
}

func (l *leg) judgeTowardsBackend() (o Outcome) {
	switch {
	case l.stopped != nil:
		return *l.stopped
	case l.stoppedByACL():
		return l.denial()
	case l.exit == nil:
		return l.unlessMACIsShared(l.requestEnded())
	case l.exit.Hop < 0:
		return because(Inconclusive, "a flow sends the packet out before it reaches a switch")
	}
	owner := l.ownerAt(l.exit)
	o = l.unlessMACIsShared(l.judgeExit(l.exit, owner))
	o.Owner = owner
	return o
}

// judgeThird holds the handshake's last packet against the request, which arrived on a node as a frame.
func (l *leg) judgeThird(on *Node, arrived openflow.Frame) Outcome {
	if l.Opaque != "" {
		return l.uninterpreted()
	}
	o := l.judgeTowardsBackend()
	switch {
	case o.Status == Denied:
		return o.showing("the first packet passes, but this one has its backend's address by then")
	case o.Status != Delivered:
		return o
	case l.Node == on && l.exit.Packet.Tuple() != arrived.Tuple:
		d := l.at(l.exit.Hop)
		return unexplained("the %s leaves %s with other addresses than the first", l.noun(), d).at(d)
	}
	return o
}

// notBalanced explains a request that is still addressed to its VIP.
func (l *leg) notBalanced() (o Outcome) {
	var via topology.Interface
	if l.exit != nil {
		via = l.Interfaces[l.exit.Port]
	}
	met := l.metBalancer
	metHere := met.node == l.Node && met.datapath == l.at(l.End.Hop) && l.lastStage().Role == topology.Balances
	switch {
	case l.lastPacket().Tuple().Dst != l.conn.To.Addr:
		const cause = "on %s, the client's packet is not translated by conntrack to the backend"
		return because(NotFollowed, cause, cmp.Or(met.datapath, l.at(l.End.Hop))) // as by a stateless load balancer
	case l.exit == nil && metHere:
		return l.endedInBalancer()
	case via.IsTunnel(), l.wantsNode != "":
		return because(Unseen, "the packet goes on to %s, still addressed to the VIP", cmp.Or(l.wantsNode, via.Name))
	case l.exit == nil:
		o = l.unlessMACIsShared(l.whyEnded())
		hasNowhereToGo := o.Status == Unrouted || l.unanswered != nil || o.Remedy.Is(report.LookAtAddress)
		if !hasNowhereToGo || o.Layer == report.OpenFlow {
			return o
		}
		o.Symptom, o.Flow = l.whereEnded(), nil
	case l.exit.Hop < 0:
		return because(Inconclusive, "a flow sends the packet out before it reaches a switch")
	default:
		if lost := l.lostRoute(l.exit.Hop); lost != nil && l.leadsInward(lost) {
			return routeLost(lost).showing("the packet leaves by %s instead", via.Name)
		}
		o = l.unlessMACIsShared(because(Lost, "").showing("the packet leaves by %s, still addressed to the VIP",
			l.interfaceHop(via).Name))
		if o.Cause != "" {
			return o
		}
	}
	cause := because(Lost, "no switch or router on the way from %s has the VIP", l.conn.Client.Port.Datapath).
		fix(report.Northbound, report.AttachToClients)
	if met.node != nil {
		cause = because(Lost, "%s has the VIP, but does not balance this client's packet", met.datapath).
			fix(report.Northbound, report.LookAtBypass).at(met.datapath).on(met.node)
	}
	if l.exit != nil && !via.IsLocalnet() && l.sample.Platform() != "" {
		cause.Status = Unseen // the host behind that port may balance it, as kube-proxy does
	}
	cause.Symptom, cause.Unbalanced = o.Symptom, true
	return cause
}

// endedInBalancer leaves it to the check of the VIP to say why, unless that is rightly so.
func (l *leg) endedInBalancer() Outcome {
	hasBackends := func(v *expect.VIP) bool { return len(v.Usable) > 0 }
	d, handling := l.metBalancer.datapath, ovn.Drops
	if l.End.Flow != nil && slices.ContainsFunc(l.End.Flow.Actions, rejects) {
		handling = ovn.Rejects
	}
	if !slices.ContainsFunc(l.claims(d, l.conn.To), hasBackends) {
		return because(NoBackends, "the VIP has no backends on %s, so new connections are %s", d, handling.Text())
	}
	o := unexplained("the VIP has backends on %s, but new connections are %s", d, handling.Text())
	o.Flow, o.Symptom, o.Unbalanced = l.End.Flow, l.whereEnded(), true
	return o
}

// mainExit picks the copy that matters from those of a flood or a mirror. It returns nil if none left.
func (l *leg) mainExit() (best *openflow.Exit) {
	rank := func(e *openflow.Exit) int {
		via := l.Interfaces[e.Port]
		switch owner := l.ownerAt(e); {
		case e.Hop < 0:
			return 0
		case l.packet == reply && l.reachesClient(e):
			return 6
		case owner != nil && via.Port == owner.Carrier():
			return 5
		case owner != nil && via.To != nil && via.To == owner.Chassis:
			return 4
		case via.IsLocalnet():
			return 3
		case via.IsTunnel():
			return 2
		}
		return 1
	}
	for i := range l.Exits {
		if e := &l.Exits[i]; best == nil || rank(e) > rank(best) {
			best = e
		}
	}
	return best
}

func (l *leg) requestEnded() Outcome {
	to := destination(&l.End.Packet)
	owner := l.owner(to, l.End.Hop)
	o, unusable := l.UnusablePort(owner)
	if owner != nil && owner.Type == topology.Virtual {
		o, unusable = l.portUnclaimed(owner), true
	}
	if unusable {
		o.Symptom = l.whereEnded()
	} else {
		o = l.whyEnded()
	}
	isUnclear := o.Status == Unrouted || o.Unexplained
	if detached := l.detachedOwner(to); owner == nil && detached != nil && isUnclear {
		o, owner = l.leadsNowhere(detached.Datapath.Dangling), detached
		o.Symptom = l.whereEnded()
	}
	if o.Status == Unrouted && owner == nil {
		owner = l.distantOwner(to, l.End.Hop)
	}
	switch {
	case o.Status != Unrouted:
	case owner != nil:
		o = l.routeNeeded(o)
	case l.isOwnVIP(l.End.Packet.Tuple()):
		o = backendIsVIP()
	case l.at(l.End.Hop) != nil && l.at(l.End.Hop).Component.Faces(to):
		o = o.with(Lost).fix(report.Northbound, report.AddRoute)
	}
	o.Owner = owner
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
func (l *leg) judgeExit(exit *openflow.Exit, owner *topology.Port) Outcome {
	left, via := exit.Packet.Tuple(), l.Interfaces[exit.Port]
	d, to := l.at(exit.Hop), left.Dst.Addr()
	if o, unusable := l.UnusablePort(owner); unusable {
		if o.Status == Broken || via.IsTunnel() {
			return o
		}
	}
	if o, wrong := l.wrongOutput(exit); wrong {
		return o
	}
	if owner != nil && owner.Type == topology.Virtual && owner.Datapath.Segment == d.Segment && via.Port != nil &&
		!slices.Contains(l.BoundParents(owner), via.Port) {
		return l.portUnclaimed(owner) // the packet is only flooded
	}
	if out := outportOf(d, &exit.Packet); out != nil && out.Distributed != nil && out.Distributed.Disabled {
		return routerPortDisabled(out.Distributed)
	}

	// A packet for a port of this node goes astray if it leaves by another, and no router will bring it back.
	isHere := owner != nil && owner.Chassis == l.Self && owner.Type != topology.Virtual && owner.Type != topology.External
	astray := isHere && via.Port != owner.Carrier() && !via.IsTunnel() &&
		!d.Segment.HasRouterMAC(exit.Packet.Uint(openflow.EthDst))
	if lost := l.lostRoute(exit.Hop); lost != nil {
		belongsInside := owner != nil && owner.Datapath != d
		belongsInside = belongsInside || l.leadsInward(lost)
		switch {
		case astray, via.IsLocalnet() && belongsInside:
			return routeLost(lost).showing("the packet leaves %s by %s instead", d, via.Name)
		case via.IsLocalnet() && !lost.BySource:
			return routeLost(lost).showing("the packet leaves %s by %s, which may not lead there", d, via.Name).
				with(Doubtful)
		}
	}
	toNobodyOutside := via.IsLocalnet() && owner == nil
	toOutsideRouter := via.IsLocalnet() && exit.Packet.Uint(openflow.EthDst) == outsideRouterMAC
	balancer := l.balancedOn
	forcesSNAT := balancer != nil && balancer.datapath.Intent.ForceSNAT && l.conn.VIP != nil && !l.conn.VIP.LB.SkipSNAT
	switch {
	case toOutsideRouter && l.wantsNode != "":
		return l.goesOnUnseen()
	case toOutsideRouter && owner != nil:
		const cause = "the packet goes to the client's router outside, which must send it back to %s"
		return because(Unseen, cause, owner.Datapath)
	case toOutsideRouter:
		return l.leftToOutsideRouter(d, to)
	case toNobodyOutside && !d.Segment.OnLink(to) && l.isOwnVIP(left):
		return backendIsVIP().showing("the packet leaves %s by %s", d, via.Port.Name).at(d)
	case l.leavesForGood(exit):
		return l.routedOutside(exit)
	case toNobodyOutside && l.isLocalAddress(to, l.hops[exit.Hop].from):
		const cause = "the packet leaves %s by %s, though the backend's port is on this node"
		return because(Doubtful, cause, d, via.Port.Name).fix(report.Northbound, report.LookAtRouterRules).at(d)
	case astray:
		const cause = "the packet leaves %s by %s, which is not the backend's port"
		return because(Doubtful, cause, d, via.Name).fix(report.Northbound, report.LookAtRouterRules).at(d)
	case via.IsTunnel() && owner != nil && hasUnknownMAC(d, exit, owner):
		return unexplained("%s gives the packet a MAC that no port of %s has", d, owner.Datapath).at(d)
	case via.IsTunnel() && forcesSNAT && left.Src.Addr() == l.conn.Client.Addr:
		const cause = "%s does not replace the client's address with its own, " +
			"so the reply of a backend on another node bypasses it"
		return unexplained(cause, balancer.datapath).as(report.ReplyLost).at(balancer.datapath)
	case via.OFPort == 0 && len(exit.Spares) == 0:
		return because(Inconclusive, "the packet leaves %s by the unknown OpenFlow port %d", d, exit.Port)
	case l.leavesEvidence() && !l.assumesFarHalf:
		return l.goesOnUnseen()
	case isHere && via.Port == owner.Carrier() && l.listsHops:
		return l.unlessPodIsElsewhere(owner)
	}
	return Outcome{}
}

// leftToOutsideRouter takes a client's own router to do its part, unless the destination is back inside.
func (l *leg) leftToOutsideRouter(from *topology.Datapath, to netip.Addr) (o Outcome) {
	p, isRouteless := l.sample.OverlayPod(from, to)
	switch {
	case p == nil:
		return o
	case isRouteless:
		const cause = "%s sends the packet to a router outside, but NAT hides the backend's %s from there"
		o = because(Unrouted, cause, from, p.Datapath).fix(report.Northbound, report.ConnectUnderlay).by(p)
	default:
		o = because(Unseen, "%s sends the packet to a router outside, which needs a route back to %s", from, p.Datapath)
	}
	o.unshared = true
	return o
}

// leavesEvidence reports whether the packet goes on to a node that is not at hand.
func (l *leg) leavesEvidence() bool { return l.wantsNode != "" || l.Interfaces[l.exit.Port].IsTunnel() }

func (l *leg) goesOnUnseen() Outcome {
	if l.wantsNode == "" {
		return because(Unseen, "the %s enters a tunnel, and the evidence does not say to which node", l.noun())
	}
	return because(Unseen, "the %s goes on to %s, of which there is no evidence", l.noun(), l.wantsNode)
}

// unlessPodIsElsewhere finds an interface that a pod of another node has left behind, and that has taken its port.
func (n *Node) unlessPodIsElsewhere(p *topology.Port) Outcome {
	if n.sample.Kubernetes == nil {
		return Outcome{}
	}
	for _, pod := range n.sample.Kubernetes.Pods {
		isOther := func(c *topology.Chassis) bool { return c != p.Chassis && c.Hostname == pod.Node }
		if evidence.IsPortOf(p.Name, pod.Key()) && slices.ContainsFunc(slices.Collect(maps.Values(n.Chassis)), isOther) {
			const cause = "the port %s is bound to %s, but Kubernetes has its pod on %s"
			return because(Broken, cause, p.Name, p.Chassis, pod.Node).fix(report.NodeSetUp, report.LookAtClaim).by(p)
		}
	}
	return Outcome{}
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

func (l *leg) routedOutside(exit *openflow.Exit) Outcome {
	at := &l.hops[l.hops[exit.Hop].from]
	router := at.datapath
	o := because(Broken, "%s routes the address to the physical network, though an OVN port has it", router).
		fix(report.Northbound, report.AddRoute)
	if at.metPolicy { // whose next hop, such as a firewall, may be meant to send it back
		const cause = "a policy of %s sends it to the physical network, though an OVN port has the address"
		o = because(Doubtful, cause, router).
			fix(report.Northbound, report.LookAtRouterRules)
	}
	return o.showing("the %s leaves %s by %s", l.noun(), l.at(exit.Hop), l.Interfaces[exit.Port].Port.Name).at(router)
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
	at := l.balancedOn
	return at != nil && t.Dst.Addr() != l.conn.To.Addr.Addr() && at.node.Serves(at.datapath, keyOf(t))
}

func backendIsVIP() Outcome {
	return because(Broken, "the backend is itself a VIP, and nothing further on balances it").
		fix(report.Northbound, report.UnchainVIPs)
}

// wrongOutput reports an output flow that does not lead to its logical port.
func (l *leg) wrongOutput(exit *openflow.Exit) (o Outcome, ok bool) {
	d := l.at(exit.Hop)
	via, exists := l.Interfaces[exit.Port]
	out := outportOf(d, &exit.Packet)
	if out != nil && out.Type == topology.Redirect && via.To != nil {
		return l.wrongGateway(out, exit)
	}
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
		return bridgeFault(cause, d, out.Name, exit.Port).at(d).by(out), true
	case hasOwnTunnel && via.To != nil && via.To != out.Chassis && len(l.Exits) == 1:
		const cause = "%s sends the packets for %s to %s, though it is bound to %s"
		return bridgeFault(cause, d, out.Name, via.To, out.Chassis).at(d), true
	}
	return o, false
}
