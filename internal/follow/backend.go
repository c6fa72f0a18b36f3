package follow

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// This file has what a backend does with the request that reaches it.

// sendReply answers the request that has just left the bridge, as its receiver would. It reports false if
// no reply is followed, and then says why in o. It returns the fault that the receiver itself meets, if any.
func (f *Follower) sendReply(o *Outcome) (fault *Outcome, sent bool) {
	l := &f.leg
	exit, via := *l.exit, l.Interfaces[l.exit.Port]
	f.sayHowFar(o, via)
	switch {
	case via.IsTunnel():
		return nil, f.assumeReplyByTunnel(&exit)
	case via.Port == nil:
		return nil, false
	case l.reachedHost(via):
		f.carryIn(l.Node, via.Port, ptr.To(l.beyond.Frame().Reply().Answering()), reply)
		return nil, true
	case via.IsLocalnet() && l.isRoutedOutside():
		return nil, false
	}
	backend, frame := l.receiver(o.Owner)
	if l.conn.Client.isItself(backend, frame.Dst.Addr()) {
		if l.balancedOn != nil {
			*o = f.concludeOutside(*o, l.answersItself(backend.Addr))
		}
		return nil, false
	}
	fault, sent = f.addressReply(backend, &frame, o)
	switch {
	case !sent:
	case l.beyond != nil:
		frame.Port = l.beyond.Port
		f.carryIn(l.Node, via.Port, ptr.To(frame.Answering()), reply)
	default:
		entry := f.entryOf(backend, &frame)
		f.carry(entry, ptr.To(frame.Answering()), reply)
	}
	return fault, sent
}

// isRoutedOutside reports whether the physical network carries the request to where something else routes it.
func (l *leg) isRoutedOutside() bool {
	left, last := l.exit.Frame(), &l.hops[l.exit.Hop]
	hasChassisMAC := left.SrcMAC != last.frame.SrcMAC && left.SrcMAC != last.frame.DstMAC // which a hairpin swaps
	return hasChassisMAC || left.DstMAC == outsideRouterMAC || last.datapath.Segment.HasRouterMAC(left.DstMAC)
}

// receiver returns the host that the request has left for, and its reply with the MACs swapped. owner may be nil.
func (l *leg) receiver(owner *topology.Port) (*Host, openflow.Frame) {
	frame, port := l.exit.Frame().Reply(), l.Interfaces[l.exit.Port].Port
	d := l.at(l.exit.Hop)
	if l.beyond != nil {
		frame.Tuple = l.beyond.Frame().Reverse()
	}
	// Older protocols print the setting of a tag as an action that is not evaluated.
	if frame.VLAN == 0 {
		frame.VLAN = cmp.Or(outportOf(d, &l.exit.Packet), port).Tag()
	}
	if owner != nil && owner.Parent == port {
		port = owner
	}
	addr := frame.Src.Addr()
	return &Host{
		Node: l.Node, Port: port, Addr: addr, linkAddr: addr, gateways: l.gatewaysOn(d, addr),
		link: openflow.Frame{Port: frame.Port, VLAN: frame.VLAN, SrcMAC: frame.SrcMAC},
	}, frame
}

// isItself reports whether h is the backend too, and would send the reply to an address of its own.
func (h *Host) isItself(backend *Host, peer netip.Addr) bool {
	return peer == h.Addr && backend.Port == h.Port && !h.IsOutside() && !h.balances
}

// addressReply gives a reply the MAC of the backend's next hop. A host answers a neighbour directly, though
// the request came by a router. It reports false if the reply then meets no bridge.
func (f *Follower) addressReply(backend *Host, frame *openflow.Frame, request *Outcome) (_ *Outcome, ok bool) {
	l := &f.leg
	last, peer := &l.hops[l.exit.Hop], frame.Dst.Addr()
	last.viaGateway(frame)
	// Without a router of OVN's, the subnet is not known, but its ports are on it.
	isNeighbor := l.ownerOn(last.datapath.Segment, peer) != nil
	if len(backend.gateways) > 0 {
		isNeighbor = backend.OnLink(peer)
	}
	if !isNeighbor || l.isOwnHost(last, frame.SrcMAC) {
		if doubt, isOff := l.sourceOffSubnet(backend, last, peer); isOff {
			return ptr.To(f.concludeOutside(*request, doubt)), true
		}
		return f.askForGateway(backend, frame.DstMAC), true
	}
	client := l.conn.Client
	isClient := peer == client.linkAddr && client.isOn(last.datapath)
	if isClient && client.IsOutside() && backend.IsOutside() {
		if l.balancedOn == nil {
			return nil, false
		}
		// The reply to a client further away does come back, so that is followed all the same.
		return ptr.To(f.concludeOutside(*request, l.answeredPast())), true
	}
	answer := f.ask(backend, peer)
	known, _ := l.Neighbor(last.datapath.Segment, peer)
	frame.DstMAC = cmp.Or(answer.mac, known, frame.DstMAC)
	if isClient {
		frame.DstMAC = client.link.SrcMAC
	}
	if fault, isUnanswered := f.unanswered(backend, peer, answer); isUnanswered {
		return ptr.To(fault.as(report.ReplyLost)), true
	}
	return nil, true
}

// askForGateway has a backend ask for the router that it sends its reply to. It returns nil unless that goes wrong.
func (f *Follower) askForGateway(backend *Host, mac uint64) *Outcome {
	i := slices.IndexFunc(backend.gateways, func(gateway topology.Address) bool { return gateway.MAC == mac })
	if i < 0 {
		return nil
	}
	gateway := backend.gateways[i].Addr()
	if fault, ok := f.unanswered(backend, gateway, f.ask(backend, gateway)); ok {
		return ptr.To(fault.as(report.ReplyLost))
	}
	return nil
}

// entryOf returns the node that a backend's frame comes in at, and gives the frame that node's port.
// One from outside goes to whichever node has its MAC.
func (f *Follower) entryOf(backend *Host, frame *openflow.Frame) *Node {
	own := backend.Node.portWithMAC(backend.Port.Datapath, frame.DstMAC)
	if backend.IsOutside() && own != nil && !backend.Node.EndsHere(own) {
		if n, in := f.takerOf(backend.Port, *frame, reply); n != nil {
			frame.Port = in.OFPort()
			return n
		}
	}
	return backend.Node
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
