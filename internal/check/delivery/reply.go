package delivery

import (
	"cmp"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// answer makes the backend's reply as it would reach this bridge, and reports
// false where that depends on what only another node knows.
func (w *walker) answer(exit *openflow.Exit, reply *openflow.Packet) bool {
	frame, last := exit.Frame().Reply(), w.hops[exit.Hop]
	switch via := w.Interfaces[exit.Port]; {
	case via.IsTunnel():
		return w.answerByTunnel(exit, reply)
	case via.Port == nil:
		return false
	case frame.DstMAC != last.frame.SrcMAC || last.datapath.Segment.HasRouterMAC(frame.SrcMAC):
		return false // the physical network carries it to where another node routes it
	}
	// Older protocols print the setting of a tag as an action that is not evaluated.
	if out := last.datapath.PortByKey[exit.Packet.Uint(outport)]; frame.VLAN == 0 {
		frame.VLAN = cmp.Or(out, w.Interfaces[exit.Port].Port).Tag()
	}
	// A host answers a neighbour directly, though the request came by a router.
	if to := frame.Dst.Addr(); last.datapath.Segment.OnLink(to) {
		if mac, ok := w.Neighbor(last.datapath.Segment, to); ok {
			frame.DstMAC = mac
		}
	}
	w.trip.Hop, *reply = -1, frame.Answering()
	return true
}

// answerByTunnel retraces the request. The other node carries the reply back
// as far as the first port that is pinned to this one, so this node's flows
// for the part before must not be judged.
func (w *walker) answerByTunnel(exit *openflow.Exit, reply *openflow.Packet) bool {
	left := exit.Frame()
	at := w.hops[exit.Hop]
	out := at.datapath.PortByKey[exit.Packet.Uint(outport)]
	if out == nil {
		return false
	}
	if owner := w.owner(left.Dst.Addr(), exit.Hop); owner != nil && owner.Chassis == w.Self {
		return false // a detour, which the reply need not take
	}
	frame := left.Reply()
	if client := w.conn.client; at.datapath == client.port.Datapath && left.Src.Addr() == client.addr {
		at.in, frame.DstMAC = client.port, client.frame.SrcMAC
	} else {
		for out.Type != topology.Remote && (at.in == nil || !w.EndsHere(at.in)) {
			if at.from < 0 || at.in == nil || at.in.Peer == nil || at.frame.Tuple != left.Tuple {
				return false
			}
			out, at = at.in.Peer, w.hops[at.from]
		}
		frame.SrcMAC, frame.DstMAC = at.frame.DstMAC, at.frame.SrcMAC
	}
	from, to := cmp.Or(out.Distributed, out), at.in
	if to == nil || from == to {
		return false
	}
	if to.Datapath.Router {
		to = to.ChassisPort()
	}

	*reply = frame.Answering()
	const vxlanKeyBits = 12
	switch id, option := exit.Packet.Tunnel(); {
	case option != 0:
		reply.SetTunnel(at.datapath.Key, from.Key<<16|to.Key)
	case id == exit.Packet.Uint(outport)<<vxlanKeyBits|exit.Packet.Uint(openflow.Metadata):
		reply.SetTunnel(to.Key<<vxlanKeyBits|at.datapath.Key, 0)
	default:
		return false
	}
	w.trip.Hop, w.hops = len(w.hops), append(w.hops, hop{from: -1, datapath: at.datapath, in: from, frame: frame})
	return true
}

// judgeReply says what became of the reply to a request, and by which exit it left.
func (w *walker) judgeReply(request openflow.Frame) (*openflow.Exit, outcome) {
	t := &w.trip
	switch {
	case t.Opaque != "":
		return nil, w.uninterpreted()
	case len(t.Exits) == 0:
		o := w.whyEnded()
		if o.status == unrouted {
			o = w.routeNeeded(o)
		}
		return nil, o
	}
	var wrong *openflow.Exit
	for i := range t.Exits {
		switch e := &t.Exits[i]; {
		case e.Port != request.Port:
		case e.Packet.Tuple() == request.Reverse(), w.conn.client.byHost:
			return e, outcome{}
		default:
			wrong = e
		}
	}
	switch {
	case wrong == nil:
		return &t.Exits[0], w.replyLeftElsewhere(&t.Exits[0])
	case wrong.Packet.Tuple().Src == request.Dst:
		return wrong, unexplained("the reply leaves %s without the client's address", w.at(wrong.Hop))
	}
	return wrong, unexplained("the reply leaves %s without the VIP as its source, so the client refuses it", w.at(wrong.Hop))
}

// replyLeftElsewhere is no fault as such: in ovn-kubernetes' local gateway
// mode, replies leave by the management port, and the host sends them on.
func (w *walker) replyLeftElsewhere(exit *openflow.Exit) outcome {
	via := w.Interfaces[exit.Port]
	if exit.Hop >= 0 {
		if o, wrong := w.wrongOutput(exit); wrong {
			return o
		}
	}
	if lost, router := w.lostRoute(exit.Hop); lost != nil && !via.IsTunnel() {
		return routeLost(lost, router).showing("the reply leaves by %s instead", via.Name)
	}
	if w.leavesForGood(exit) {
		return w.routedOutside(exit)
	}
	return because(byDesign, "the reply leaves by %s, and not towards the client", via.Name)
}
