package delivery

import (
	"cmp"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// answer makes the backend's reply as it would reach this bridge, and reports
// false where that depends on what only another node knows.
func (w *walker) answer(exit *openflow.Exit, reply *openflow.Packet) bool {
	frame, last := exit.Frame().Reply(), w.hops[exit.Hop]
	switch via := w.ofPorts[exit.Port]; {
	case via.tunnel:
		return w.answerByTunnel(exit, reply)
	case via.port == nil:
		return false
	case frame.DstMAC != last.frame.SrcMAC || last.datapath.hasRouterMAC(frame.SrcMAC):
		return false // the physical network carries it to where another node routes it
	}
	// Older protocols print the setting of a tag as an action that is not evaluated.
	if out := last.datapath.byKey[exit.Packet.Uint(outport)]; frame.VLAN == 0 {
		frame.VLAN = cmp.Or(out, w.ofPorts[exit.Port].port).tag()
	}
	// A host answers a neighbour directly, though the request came by a router.
	if to := frame.Dst.Addr(); last.datapath.onLink(to) {
		if mac, ok := w.neighbor(last.datapath, to); ok {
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
	out := at.datapath.byKey[exit.Packet.Uint(outport)]
	if out == nil {
		return false
	}
	if owner := w.owner(left.Dst.Addr(), exit.Hop); owner != nil && owner.chassis == w.self {
		return false // a detour, which the reply need not take
	}
	frame := left.Reply()
	if client := w.conn.client; at.datapath == client.port.datapath && left.Src.Addr() == client.addr {
		at.in, frame.DstMAC = client.port, client.frame.SrcMAC
	} else {
		for out.kind != remotePort && (at.in == nil || !w.boundHere(at.in)) {
			if at.from < 0 || at.in == nil || at.in.peer == nil || at.frame.Tuple != left.Tuple {
				return false
			}
			out, at = at.in.peer, w.hops[at.from]
		}
		frame.SrcMAC, frame.DstMAC = at.frame.DstMAC, at.frame.SrcMAC
	}
	from, to := cmp.Or(out.distributed, out), at.in
	if to == nil || from == to {
		return false
	}
	if to.datapath.Router {
		to = to.chassisPort()
	}

	*reply = frame.Answering()
	const vxlanKeyBits = 12
	switch id, option := exit.Packet.Tunnel(); {
	case option != 0:
		reply.SetTunnel(at.datapath.Key, from.key<<16|to.key)
	case id == exit.Packet.Uint(outport)<<vxlanKeyBits|exit.Packet.Uint(openflow.Metadata):
		reply.SetTunnel(to.key<<vxlanKeyBits|at.datapath.Key, 0)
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
	via := w.ofPorts[exit.Port]
	if exit.Hop >= 0 {
		if o, wrong := w.wrongOutput(exit); wrong {
			return o
		}
	}
	if lost, router := w.lostRoute(exit.Hop); lost != nil && !via.tunnel {
		return routeLost(lost, router).showing("the reply leaves by %s instead", via.name)
	}
	if w.leavesForGood(exit) {
		return w.routedOutside(exit)
	}
	return because(byDesign, "the reply leaves by %s, and not towards the client", via.name)
}
