package follow

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A packetKind is one of the packets of a conversation.
type packetKind uint8

const (
	request packetKind = iota
	reply
	third        // which completes the handshake
	solicitation // by ARP or neighbour discovery
)

var nouns = [...]string{"packet", "reply", "handshake's last packet", "ARP or neighbour solicitation"}

// noun names the packet in a message.
func (l *leg) noun() string { return nouns[l.packet] }

// notSent is the leg of a connection that has sent nothing yet.
var notSent = openflow.Leg{Opaque: "nothing"}

// converse follows one way of the connection, from the client's question for its next hop.
func (f *Follower) converse() Outcome {
	conn := &f.leg.conn
	client, to := conn.Client, conn.To.Addr
	f.assumed, f.leg.balancedOn = nil, nil
	f.leg.packet, f.leg.Leg = request, &notSent
	if o, cutOff := client.cannotSend(); cutOff {
		o.StopsOn, o.AtFault, o.Leg = client.Node, client.Node, report.Request
		return o.as(report.VIPUnreachable)
	}
	if client.balances {
		to = netip.AddrPortFrom(conn.Backend.Addr(), cmp.Or(conn.Backend.Port(), to.Port()))
	}
	next := to.Addr()
	if !client.OnLink(next) || client.balances && len(client.gateways) > 0 {
		next = client.gateways[conn.gateway].Addr()
	}
	asked := answer{mac: client.link.SrcMAC}
	if !client.isNode {
		asked = f.ask(client, next)
	}
	frame := client.link
	frame.Tuple = openflow.Tuple{Protocol: conn.To.Protocol, Src: netip.AddrPortFrom(client.Addr, clientPort), Dst: to}
	frame.DstMAC = cmp.Or(asked.mac, client.likelyMAC(next, conn.gateway))

	o := because(Unseen, "the client's router is not OVN's, and what it does with the packet is not known")
	o.StopsOn, o.Leg = client.Node, report.Request
	if frame.DstMAC != outsideRouterMAC || len(client.Port.Datapath.Localnets) > 0 {
		o = f.handshake(frame)
	}
	if fault, ok := f.unanswered(client, next, asked); ok {
		o = firstCause(fault.as(cmp.Or(fault.Kind, report.VIPUnreachable)), o, next == conn.To.Addr.Addr())
	}
	o.Assumed = f.assumed
	return o
}

// firstCause weighs an unanswered question for a MAC against what befell the packets that were sent all the same.
// A host may still know its gateway's MAC, and where the packets then stop says more.
func firstCause(unanswered, packets Outcome, forVIP bool) Outcome {
	switch {
	case packets.Status == Broken && unanswered.Status < Broken && packets.Layer == report.OpenFlow:
		return packets
	case !forVIP && packets.Status >= min(unanswered.Status, Denied):
		return packets
	case packets.Status > unanswered.Status && packets.Kind != report.VIPUnreachable && !packets.Unbalanced:
		return packets
	}
	unanswered.Owner, unanswered.WantsNode = packets.Owner, packets.WantsNode
	return unanswered
}

// handshake sends the request, the reply and, but for UDP, the third packet.
func (f *Follower) handshake(frame openflow.Frame) Outcome {
	l := &f.leg
	entered := f.carryFromClient(frame, openflow.Frame.Opening, request)
	o := f.conclude(l.judgeRequest(), report.BackendUnreachable)
	o.Request = l.listHops()
	if o.Status != Delivered {
		return o
	}
	if l.endsInGateway {
		return f.answerFromHost(o)
	}
	arrived, arrivedOn := l.exit.Frame(), l.Node

	asked, sent := f.sendReply(&o)
	if !sent {
		return o
	}
	back := f.conclude(l.judgeReply(entered), report.ReplyLost)
	back.Request, back.Reply = o.Request, l.listHops()
	back.Owner = o.Owner
	back.WantsNode = cmp.Or(o.WantsNode, back.WantsNode)
	if asked != nil {
		back = firstCause(*asked, back, false)
		back.Request, back.Leg = o.Request, report.Reply
	}
	if back.Status != Delivered {
		return back
	}
	o.Reply, o.unshared = back.Reply, o.unshared || back.unshared
	// A connection that was let past an ACL is not in conntrack as a real one is.
	if frame.Protocol == ovn.ProtocolNumber("udp") || len(l.skipped) > 0 {
		return o
	}

	f.trip.Establish()
	f.carryFromClient(frame, openflow.Frame.Acknowledging, third)
	again := f.conclude(l.judgeThird(arrivedOn, arrived), report.BackendUnreachable)
	if again.Status == Delivered {
		return o
	}
	again.Request, again.Owner = l.listHops(), o.Owner
	return again
}

// carry sends a packet, and follows it from bridge to bridge.
func (f *Follower) carry(n *Node, p *openflow.Packet, kind packetKind) {
	f.leg.journey = journey{packet: kind}
	f.carryOn(n, p)
}

func (f *Follower) carryOn(n *Node, p *openflow.Packet) {
	const mostCrossings = 8
	l := &f.leg
	for f.send(n, p); l.exit != nil && l.Opaque == ""; l.crossings++ {
		f.noteLearntMAC()
		f.noteUnenforced()
		far, arriving := f.cross()
		if far == nil {
			return
		}
		if l.crossings == mostCrossings {
			l.stopped = ptr.To(routesLoop(l.routersPassed(l.exit.Hop)))
			return
		}
		l.listed = l.listHops()
		l.earlier = cmp.Or(l.earlier, l.faultOnLeaving(far))
		if !f.comeIn(far, &arriving) {
			return
		}
		f.send(far, &arriving)
	}
}

// conclude completes what the last leg's methods made of a packet.
func (f *Follower) conclude(o Outcome, kind report.Kind) Outcome {
	l := &f.leg
	o = l.withForeignFlow(o)
	if o.Status == Delivered && l.atGateway != nil {
		o = *l.atGateway
	}
	o.unshared = o.unshared || l.metHost
	if o.Status != Delivered && l.earlier != nil {
		if o.Symptom != "" {
			o.Cause = "" // which only follows from that
		}
		o = o.tracedTo(*l.earlier)
	}
	o.WantsNode, o.WantsLogicalFlows = l.wantsNode, l.wantsLogicalFlows
	if o.Status == Delivered {
		return o
	}
	o.StopsOn, o.Leg = cmp.Or(o.StopsOn, l.Node), report.Request
	if l.packet == reply {
		o.Leg = report.Reply
	}
	o.AtFault, o.Kind = cmp.Or(o.AtFault, o.StopsOn), cmp.Or(o.Kind, kind)
	return l.unlessEvidenceLacks(o)
}

// unlessEvidenceLacks withdraws a fault that the evidence alone may have.
func (l *leg) unlessEvidenceLacks(o Outcome) Outcome {
	rowsSaySo := o.Port != nil && o.Layer == report.Northbound
	switch {
	case o.Status < Unrouted || o.Status == Inconclusive || o.Layer == report.Gateway:
	case l.cutCouldExplain() && !rowsSaySo:
		return o.unproven("the flow dump may lack flows that the packet needs", report.CollectAgain)
	case o.Status == Broken && o.Layer == report.NodeSetUp && o.AtFault.sample.Local.Snapshot == nil:
		return o.unproven("the evidence lacks the node's Open_vSwitch database (conf.db)", report.CollectAgain)
	case o.Fails() && o.AtFault.isTorn():
		return o.unproven("a database file is cut off, and may lack ports", report.CollectAgain)
	}
	return o
}

// sendReply answers the request that has just left the bridge, as its receiver would. It reports false
// if no reply is followed, and then says why in o. It returns the fault if the receiver's own question for a MAC has one.
func (f *Follower) sendReply(o *Outcome) (asked *Outcome, sent bool) {
	l := &f.leg
	exit, via := *l.exit, l.Interfaces[l.exit.Port]
	f.sayHowFar(o, via)
	switch {
	case via.IsTunnel():
		return nil, f.assumeReplyByTunnel(&exit)
	case via.Port == nil:
		return nil, false
	}
	if l.reachedHost(via) {
		f.carryIn(l.Node, via.Port, ptr.To(l.beyond.Frame().Reply().Answering()), reply)
		return nil, true
	}
	frame, last := exit.Frame().Reply(), l.hops[exit.Hop]
	if l.beyond != nil {
		frame.Tuple = l.beyond.Frame().Reverse()
	}
	segment := last.datapath.Segment
	isElsewhere := frame.DstMAC != last.frame.SrcMAC || segment.HasRouterMAC(frame.SrcMAC)
	if via.IsLocalnet() && isElsewhere || frame.SrcMAC == outsideRouterMAC {
		return nil, false // the physical network carries it to where something else routes it
	}
	// Older protocols print the setting of a tag as an action that is not evaluated.
	if frame.VLAN == 0 {
		frame.VLAN = cmp.Or(outportOf(last.datapath, &exit.Packet), via.Port).Tag()
	}
	backend := &Host{
		Node: l.Node, Port: via.Port, Addr: frame.Src.Addr(), linkAddr: frame.Src.Addr(),
		link:     openflow.Frame{Port: frame.Port, VLAN: frame.VLAN, SrcMAC: frame.SrcMAC},
		gateways: l.gatewaysOn(last.datapath, frame.Src.Addr()),
	}
	if o.Owner != nil && o.Owner.Parent == via.Port {
		backend.Port = o.Owner
	}
	peer, client := frame.Dst.Addr(), l.conn.Client
	if peer == client.Addr && backend.Port == client.Port && !client.IsOutside() && !client.balances {
		if l.balancedOn != nil {
			*o = f.concludeOutside(*o, l.answersItself(backend.Addr))
		}
		return nil, false // one host has both addresses
	}
	last.viaGateway(&frame)
	// A host answers a neighbour directly, though the request came by a router.
	if len(backend.gateways) > 0 && backend.OnLink(peer) && !l.isOwnHost(&last, frame.SrcMAC) {
		answer := f.ask(backend, peer)
		if fault, ok := f.unanswered(backend, peer, answer); ok {
			asked = ptr.To(fault.as(report.ReplyLost))
		}
		isClient := peer == client.linkAddr && client.isOn(last.datapath)
		switch known, isKnown := l.Neighbor(segment, peer); {
		case isClient && client.IsOutside() && backend.IsOutside():
			if l.balancedOn == nil {
				return nil, false
			}
			// The reply to a client further away does come back, so that is followed all the same.
			asked = ptr.To(f.concludeOutside(*o, l.answeredPast()))
		case isClient:
			frame.DstMAC = client.link.SrcMAC
		case isKnown || answer.mac != 0:
			frame.DstMAC = cmp.Or(answer.mac, known)
		}
	} else if fault, ok := l.sourceOffSubnet(backend, &last, peer); ok {
		asked = ptr.To(f.concludeOutside(*o, fault))
	}
	if l.beyond != nil {
		frame.Port = l.beyond.Port
		f.carryIn(l.Node, via.Port, ptr.To(frame.Answering()), reply)
	} else {
		f.carry(backend.Node, ptr.To(frame.Answering()), reply)
	}
	return asked, true
}

// concludeOutside makes the outcome of a reply that goes wrong where no bridge sees it.
func (f *Follower) concludeOutside(request, o Outcome) Outcome {
	o.Request, o.Owner = request.Request, request.Owner
	o.StopsOn, o.Leg = f.leg.Node, report.Reply
	o.AtFault = cmp.Or(o.AtFault, f.leg.Node)
	return o.as(report.ReplyLost)
}

// sayHowFar gives a request that was not seen to reach its backend's own port the reason why not.
func (f *Follower) sayHowFar(o *Outcome, via topology.Interface) {
	isOwn := o.Owner != nil && o.Owner.Carrier() == via.Port
	if !f.Explains || isOwn {
		return
	}
	const seen = "it was followed as far as the "
	l := &f.leg
	switch hop := l.interfaceHop(via); {
	case l.reachedHost(via):
		o.Cause = seen + "host " + l.Name()
	case l.beyond != nil:
		o.Cause = fmt.Sprintf(seen+"uplink %s of %s", via.Port.Patch.Bridge.PortName(l.beyond.Port), l.Name())
	case via.IsTunnel():
		o.Cause = fmt.Sprintf(seen+"tunnel to %s, which is assumed to work", hop.Name)
	default:
		o.Cause = fmt.Sprintf(seen+"%s %s of %s", hop.Kind, hop.Name, l.Name())
	}
}

// isOn reports whether h is on a switch's segment, or on the physical network of that.
func (h *Host) isOn(d *topology.Datapath) bool {
	if h.IsOutside() && len(d.Localnets) > 0 {
		return isOneNetwork(h.Port, pluggedLocalnet(d))
	}
	return h.Port.Datapath.Segment == d.Segment || h.Port.Datapath.Key == d.Key
}

// isOwnHost reports whether a router sent a packet to its own MAC outside, which ovn-kubernetes' host shares.
func (l *leg) isOwnHost(last *hop, mac uint64) bool { return last.frame.SrcMAC == mac }

// viaGateway addresses a reply to the router port that the request came by.
// A host asks for that MAC itself, whichever source the request's frame had.
func (h *hop) viaGateway(reply *openflow.Frame) {
	segment := h.datapath.Segment
	if h.in == nil || h.in.Peer == nil || segment.OnLink(reply.Dst.Addr()) || segment.HasRouterMAC(reply.DstMAC) {
		return
	}
	if gateway, ok := h.in.Peer.SubnetOf(reply.Src.Addr()); ok && h.in.Peer.Datapath.Router {
		reply.DstMAC = gateway.MAC
	}
}

// cannotSend reports a client whose packets never reach the bridge.
func (h *Host) cannotSend() (Outcome, bool) {
	n := h.Node
	switch {
	case h.IsOutside() && h.link.Port == 0 && n.Mappings[h.Port.Option("network_name")] == "":
		return n.unmapped(h.Port).with(Lost), true // the node may be meant to take nothing from outside
	case h.IsOutside() && h.link.Port == 0:
		return n.unmapped(h.Port), true
	case h.Port.Type == topology.Virtual:
		return portUnclaimed(h.Port).with(Lost), true // and none of its parents is bound
	}
	return n.UnusablePort(h.Port)
}
