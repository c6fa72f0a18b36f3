package delivery

import (
	"cmp"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// sendReply sends the backend's reply to the last packet, as it would reach this
// bridge. It returns nil where that depends on what only another node knows.
func (f *follower) sendReply(exit *openflow.Exit) *leg {
	frame, last := exit.Frame().Reply(), f.leg.hops[exit.Hop]
	via, segment := f.Interfaces[exit.Port], last.datapath.Segment
	switch {
	case via.IsTunnel():
		return f.sendReplyByTunnel(exit)
	case via.Port == nil:
		return nil
	case frame.DstMAC != last.frame.SrcMAC || segment.HasRouterMAC(frame.SrcMAC):
		return nil // the physical network carries it to where another node routes it
	}
	// Older protocols print the setting of a tag as an action that is not evaluated.
	if frame.VLAN == 0 {
		frame.VLAN = cmp.Or(outportOf(last.datapath, &exit.Packet), via.Port).Tag()
	}
	// A host answers a neighbour directly, though the request came by a router.
	if mac, ok := f.Neighbor(segment, frame.Dst.Addr()); ok && segment.OnLink(frame.Dst.Addr()) {
		frame.DstMAC = mac
	}
	last.viaGateway(&frame)
	reply := frame.Answering()
	return f.send(&reply, true)
}

// viaGateway addresses a reply for another subnet to the router port that the request came by.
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

// sendReplyByTunnel retraces the request. The other node carries the reply back
// as far as the first port that is pinned to this one, so this node's flows
// for the part before must not be judged.
func (f *follower) sendReplyByTunnel(exit *openflow.Exit) *leg {
	l, left := &f.leg, exit.Frame()
	at := l.hops[exit.Hop]
	out := outportOf(at.datapath, &exit.Packet)
	if out == nil {
		return nil
	}
	if owner := l.owner(left.Dst.Addr(), exit.Hop); owner != nil && owner.Chassis == f.Self {
		return nil // a detour, which the reply need not take
	}
	frame := left.Reply()
	client := l.conn.client
	if home := client.port.Datapath; at.datapath.Segment == home.Segment && left.Src.Addr() == client.addr {
		// The reply needs no router. The other node takes it to the client's own switch.
		if link := home.LinkTowards(at.datapath); link != nil {
			at.datapath, out = home, link
		}
		at.in, frame.DstMAC = client.port, client.frame.SrcMAC
	} else {
		for at.in != nil && out.Type != topology.Remote && !f.EndsHere(at.in) {
			if at.from < 0 || at.in.Peer == nil || at.frame.Tuple != left.Tuple {
				return nil
			}
			out, at = at.in.Peer, l.hops[at.from]
		}
		frame.SrcMAC, frame.DstMAC = at.frame.DstMAC, at.frame.SrcMAC
		at.viaGateway(&frame)
	}
	from, to := cmp.Or(out.Distributed, out), at.in
	if to == nil || from == to {
		return nil
	}
	if to.Datapath.Router {
		to = to.ChassisPort()
	}

	reply := frame.Answering()
	const vxlanKeyBits = 12
	switch id, geneveOption := exit.Packet.Tunnel(); {
	case geneveOption != 0:
		reply.SetTunnel(at.datapath.Key, from.Key<<16|to.Key)
	case id == exit.Packet.Uint(ovnflow.Outport)<<vxlanKeyBits|exit.Packet.Uint(openflow.Metadata):
		reply.SetTunnel(to.Key<<vxlanKeyBits|at.datapath.Key, 0)
	default:
		return nil
	}
	return f.send(&reply, true, hop{from: -1, datapath: at.datapath, in: from, frame: frame})
}

// judgeReply says what became of the reply to a request, and by which exit it left.
func (l *leg) judgeReply(request openflow.Frame) (*openflow.Exit, outcome) {
	switch {
	case l.Opaque != "":
		return nil, l.uninterpreted()
	case len(l.Exits) == 0:
		o := l.whyEnded()
		if o.status == unrouted {
			o = l.routeNeeded(o)
		}
		return nil, o
	}
	var wrong *openflow.Exit
	for i := range l.Exits {
		switch e := &l.Exits[i]; {
		case e.Port != request.Port:
		case e.Packet.Tuple() == request.Reverse(), l.conn.client.byHost:
			return e, outcome{}
		default:
			wrong = e
		}
	}
	if wrong == nil {
		return &l.Exits[0], l.replyLeftElsewhere(&l.Exits[0])
	}
	d := l.at(wrong.Hop)
	if wrong.Packet.Tuple().Src == request.Dst {
		return wrong, unexplained("the reply leaves %s without the client's address", d).at(d)
	}
	return wrong, unexplained("the reply leaves %s without the VIP as its source, so the client refuses it", d).at(d)
}

// replyLeftElsewhere is no fault as such: in ovn-kubernetes' local gateway
// mode, replies leave by the management port, and the host sends them on.
func (l *leg) replyLeftElsewhere(exit *openflow.Exit) outcome {
	via := l.Interfaces[exit.Port]
	if exit.Hop >= 0 {
		if o, wrong := l.wrongOutput(exit); wrong {
			return o
		}
	}
	if lost := l.lostRoute(exit.Hop); lost != nil && !via.IsTunnel() {
		return routeLost(lost).showing("the reply leaves by %s instead", via.Name)
	}
	if l.leavesForGood(exit) {
		return l.routedOutside(exit)
	}
	return because(byDesign, "the reply leaves by %s, and not towards the client", via.Name)
}
