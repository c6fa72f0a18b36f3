package follow

import (
	"cmp"
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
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
	byGateway := !client.OnLink(next) || client.balances
	if byGateway && len(client.gateways) > 0 {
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
	case packets.Unexplained && unanswered.Status == Lost && unanswered.Kind == report.ReplyLost:
		// That reply is never sent, so a flow that it would lack is not the cause.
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
	if o.Status == Unrouted && o.loops {
		o = o.with(Lost).fix(report.Northbound, report.AddRoute)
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
