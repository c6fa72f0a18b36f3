package follow

import (
	"cmp"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// assumeReplyByTunnel stands in for a node that is not at hand, and reports whether it could.
// It retraces the request. The other node carries the reply back
// as far as the first port that is pinned to this one, so this node's flows
// for the part before must not be judged.
func (f *Follower) assumeReplyByTunnel(exit *openflow.Exit) bool {
	l, left := &f.leg, exit.Frame()
	at := l.hops[exit.Hop]
	out := outportOf(at.datapath, &exit.Packet)
	if out == nil {
		return false
	}
	if owner := l.owner(left.Dst.Addr(), exit.Hop); owner != nil && owner.Chassis == l.Self {
		return false // a detour, which the reply need not take
	}
	frame := left.Reply()
	client := l.conn.Client
	home := client.Port.Datapath
	if l.Node == client.Node && at.datapath.Segment == home.Segment && left.Src.Addr() == client.Addr {
		// The reply needs no router. The other node takes it to the client's own switch.
		if link := home.LinkTowards(at.datapath); link != nil {
			at.datapath, out = home, link
		}
		at.in, frame.DstMAC = client.Port, client.link.SrcMAC
	} else {
		for at.in != nil && out.Type != topology.Remote && !l.EndsHere(at.in) {
			if at.from < 0 || at.in.Peer == nil || at.frame.Tuple != left.Tuple {
				return false
			}
			out, at = at.in.Peer, l.hops[at.from]
		}
		frame.SrcMAC, frame.DstMAC = at.frame.DstMAC, at.frame.SrcMAC
		at.viaGateway(&frame)
	}
	from, to := cmp.Or(out.Distributed, out), at.in
	if to == nil || from == to {
		return false
	}
	if to.Datapath.Router {
		to = to.ChassisPort()
	}

	answer := frame.Answering()
	const vxlanKeyBits = 12
	switch id, geneveOption := exit.Packet.Tunnel(); {
	case geneveOption != 0:
		answer.SetTunnel(at.datapath.Key, from.Key<<16|to.Key)
	case id == exit.Packet.Uint(ovnflow.Outport)<<vxlanKeyBits|exit.Packet.Uint(openflow.Metadata):
		answer.SetTunnel(to.Key<<vxlanKeyBits|at.datapath.Key, 0)
	default:
		return false
	}
	f.carry(l.Node, &answer, reply)
	return true
}
