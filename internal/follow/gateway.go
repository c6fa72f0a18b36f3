package follow

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// This file carries packets over a gateway bridge, which lies between a localnet port and
// the physical network or the host. One that only switches by MAC is part of that network.

// gatewayOf returns the bridge behind a localnet port, or nil if it has no flows to follow.
func (f *Follower) gatewayOf(n *Node, localnet *topology.Port) *topology.GatewayBridge {
	if localnet.Patch == nil {
		return nil
	}
	g := localnet.Patch.Bridge
	if g.Flows == nil {
		f.assume(func() string {
			const assumed = "the gateway bridge %s of %s was not read, and is assumed to pass the packets"
			return fmt.Sprintf(assumed, g.Name, n.Name())
		})
	}
	if g.Flows == nil || g.IsPlain() {
		return nil
	}
	return g
}

// pass sends a packet through a gateway bridge.
func (f *Follower) pass(n *Node, g *topology.GatewayBridge, p *openflow.Packet) *Passage {
	f.passage.Bridge, f.trip.Host = g, slices.Index(f.nodes, n)
	f.passage.Send(&f.trip, p)
	if f.isRecording {
		f.recording.RecordOn(g.Flows, &f.passage.leg)
	}
	f.leg.metHost = f.leg.metHost || f.passage.At(g.Host) != nil
	return &f.passage
}

// carryFromClient is carry for a packet of the client, which may be on a gateway bridge.
// It returns the frame as the integration bridge got it.
func (f *Follower) carryFromClient(
	frame openflow.Frame, as func(openflow.Frame) openflow.Packet, kind packetKind,
) openflow.Frame {
	client := f.leg.conn.Client
	if client.entry == 0 || f.gatewayOf(client.Node, client.Port) == nil {
		packet := as(frame)
		f.carry(client.Node, &packet, kind)
		return frame
	}
	if frame.Port = client.entry; client.isNode {
		frame.VLAN, frame.DstMAC = 0, topology.Masquerade{}.NextHopMAC()
	}
	f.leg.dialled = frame
	return f.carryIn(client.Node, client.Port, ptr.To(as(frame)), kind)
}

// carryIn is carry for a packet that is at a port of the gateway bridge behind a localnet port.
func (f *Follower) carryIn(n *Node, localnet *topology.Port, p *openflow.Packet, kind packetKind) openflow.Frame {
	f.leg.journey = journey{packet: kind}
	arriving, ok := f.passIn(n, localnet, p)
	if ok {
		f.carryOn(n, &arriving)
	}
	return arriving.Frame()
}

// passIn returns a packet from outside or from the host as the integration bridge gets it.
// If that gets none, it reports false, and the leg says why.
func (f *Follower) passIn(n *Node, localnet *topology.Port, p *openflow.Packet) (_ openflow.Packet, ok bool) {
	l, sent := &f.leg, p.Frame()
	g := localnet.Patch.Bridge
	passage := f.pass(n, g, p)
	wanted := []uint16{localnet.Patch.OFPort}
	if serving := n.patchesServing(g, sent.Tuple); l.packet != reply && serving != nil {
		wanted = serving
	}
	arrival, atHost := passage.At(wanted...), passage.At(g.Host)
	if l.listsHops {
		l.listed = append(slices.Clip(l.listed), n.gatewayPortHop(g, sent.Port))
		l.listed = append(l.listed, n.gatewayHops(passage, sent, arrival)...)
	}
	if arrival != nil {
		return arrival.ByPatch(g.Patch(arrival.Port).Peer), true
	}

	l.Node, l.Leg = n, &openflow.Leg{End: openflow.Lookup{Packet: *p, Hop: -1}}
	l.hops, l.events = l.hops[:0], events{}
	l.exit, l.endsInGateway = nil, true
	var o Outcome
	needsRouter := g.HasLostItsFlows() && l.conn.IsVIP && !n.InLocalGatewayMode()
	switch {
	case atHost == nil || l.packet != request || needsRouter:
		o = passage.Astray()
	case atHost.Packet.Tuple().Dst != sent.Dst, !l.conn.IsVIP && n.isOwnAddress(localnet, sent.Dst.Addr()):
		l.beyond, l.dialledHost = ptr.To(*atHost), sent
	default:
		o = n.leftToHost(g)
	}
	if o.Status != Delivered && l.packet == request && l.balancedOn == nil {
		o.Kind = report.VIPUnreachable
	}
	l.stopped = &o
	return *p, false
}

// comeIn takes a packet that has crossed a physical network through the gateway bridge of the node that it is for.
// It reports whether the integration bridge gets it.
func (f *Follower) comeIn(n *Node, p *openflow.Packet) (ok bool) {
	via := n.Interfaces[p.Frame().Port]
	if !via.IsLocalnet() || n == f.leg.Node {
		return true
	}
	g := f.gatewayOf(n, via.Port)
	if g == nil || len(g.Outside()) == 0 {
		return true
	}
	p.SetUint(openflow.InPort, uint64(g.Outside()[0]))
	*p, ok = f.passIn(n, via.Port, p)
	return ok
}

func (n *Node) leftToHost(g *topology.GatewayBridge) Outcome {
	const cause = "the gateway bridge %s gives the packet to the host %s, whose own rules are not checked"
	return because(Unseen, cause, g.Name, n.Name())
}

// patchesServing returns the ports of a gateway bridge behind which a router has a packet's destination as a VIP.
func (n *Node) patchesServing(g *topology.GatewayBridge, t openflow.Tuple) (ports []uint16) {
	serves := func(p *topology.Port) bool { return n.EndsHere(p) && n.Serves(p.Datapath, keyOf(t)) }
	for _, patch := range g.Patches {
		if slices.ContainsFunc(patch.Localnet.Datapath.Segment.RouterPorts, serves) {
			ports = append(ports, patch.OFPort)
		}
	}
	return ports
}

// isOwnAddress reports whether this node's router behind a localnet port has an address, which its host then shares.
func (n *Node) isOwnAddress(localnet *topology.Port, addr netip.Addr) bool {
	return slices.ContainsFunc(localnet.Datapath.Segment.RouterPorts, func(p *topology.Port) bool {
		_, has := p.MACOf(addr)
		return has && n.EndsHere(p)
	})
}

// answerFromHost ends a conversation that a gateway bridge gave to the host, and that OVN had no part in.
func (f *Follower) answerFromHost(o Outcome) Outcome {
	l := &f.leg
	arrived, g := l.beyond.Frame(), f.passage.Bridge
	answer := arrived.Reply()
	passage := f.pass(l.Node, g, ptr.To(answer.Answering()))
	back, fault := passage.Answers(l.dialledHost)
	if fault != nil {
		o = f.concludeOutside(o, *fault)
	} else if f.Explains {
		o.Cause = "it was followed as far as the host " + l.Name()
	}
	if l.listsHops {
		o.Reply = append([]report.Hop{l.gatewayPortHop(g, g.Host)}, l.gatewayHops(passage, answer, back)...)
	}
	o.Reached, o.unshared = arrived.Dst, true
	return o
}

// crossGateway is cross for a packet that leaves by a localnet port. What the gateway bridge
// does wrong counts only if the packet was right so far: it rightly drops what OVN lets stray.
func (f *Follower) crossGateway(from *topology.Port) (*Node, openflow.Packet) {
	l, client := &f.leg, f.leg.conn.Client
	// A client that starts at the localnet port has not come through the bridge, which thus knows nothing of it.
	skipsBridge := client.IsOutside() && client.entry == 0
	isClients := l.packet == reply || l.exit.Packet.Tuple().Src.Addr() == client.Addr
	if skipsBridge && isClients {
		return f.crossNetwork(from, l.exit)
	}
	g := f.gatewayOf(l.Node, from)
	if g == nil {
		return f.crossNetwork(from, l.exit)
	}

	packet := l.exit.ByPatch(from.Patch.OFPort)
	passage := f.pass(l.Node, g, &packet)
	toClient := l.packet == reply && client.entry != 0 && l.Node == client.Node && client.Port.Patch.Bridge == g
	var arrival *openflow.Exit
	if toClient {
		arrival, l.atGateway = passage.Answers(l.dialled)
	} else {
		arrival, l.atGateway = l.judgeLeaving(passage, from)
	}
	if l.listsHops {
		l.after = l.gatewayHops(passage, packet.Frame(), arrival)
	}
	if arrival == nil || l.atGateway != nil || toClient {
		return nil, openflow.Packet{}
	}
	switch l.beyond = ptr.To(*arrival); {
	case g.Patch(arrival.Port) != nil:
		return l.Node, arrival.ByPatch(g.Patch(arrival.Port).Peer)
	case slices.Contains(g.Outside(), arrival.Port):
		return f.crossNetwork(from, l.beyond)
	}
	return nil, openflow.Packet{}
}

// judgeLeaving picks the arrival of a packet that OVN sends to a physical network, and says what ends its way there.
func (l *leg) judgeLeaving(passage *Passage, from *topology.Port) (*openflow.Exit, *Outcome) {
	g := passage.Bridge
	if outside := passage.At(g.Outside()...); outside != nil {
		return outside, nil
	}
	for _, patch := range g.Patches {
		arrival := passage.At(patch.OFPort)
		if arrival != nil && l.portWithMAC(patch.Localnet.Datapath, arrival.Frame().DstMAC) != nil {
			return arrival, nil
		}
	}
	atHost := passage.At(g.Host)
	switch {
	case atHost == nil && l.packet == request && l.balancedOn == nil:
		o := passage.Astray() // nothing says that the bridge should pass it
		if o.Status == Broken && !g.HasLostItsFlows() {
			o = o.with(Lost).fix(report.Gateway, report.ForGateway(g.Name, false))
		}
		return nil, &o
	case atHost == nil, l.packet == reply:
		return nil, ptr.To(passage.Astray())
	case l.isOwnAddress(from, atHost.Packet.Tuple().Src.Addr()) && g.HostHas(l.exit.Frame().SrcMAC):
		return atHost, ptr.To(passage.Fault("gives it to the host from the host's own address, which the host refuses"))
	case !l.isOwnAddress(from, destination(&atHost.Packet)):
		return atHost, ptr.To(l.leftToHost(g))
	}
	return atHost, nil
}

// reachedHost reports whether the packet went on from its localnet port to the node's own host.
func (l *leg) reachedHost(via topology.Interface) bool {
	return l.beyond != nil && !slices.Contains(via.Port.Patch.Bridge.Outside(), l.beyond.Port)
}

// gatewayHops lists a passage up to the arrival that matters, which may be nil. A patch port is left to the next leg.
func (n *Node) gatewayHops(p *Passage, sent openflow.Frame, arrival *openflow.Exit) []report.Hop {
	bridge := report.Hop{Kind: "bridge", Name: p.Bridge.Name, Node: n.Name()}
	if arrival == nil && len(p.Arrivals) == 0 {
		bridge.EndsIn = fmt.Sprint("table ", p.leg.End.Table)
		return []report.Hop{bridge}
	}
	goesOn := arrival != nil && p.Bridge.Patch(arrival.Port) != nil
	if arrival == nil {
		arrival = &p.Arrivals[0]
	}
	left := arrival.Packet.Tuple()
	bridge.Source, bridge.Destination = translation(sent.Src, left.Src), translation(sent.Dst, left.Dst)
	if goesOn {
		return []report.Hop{bridge}
	}
	out := n.gatewayPortHop(p.Bridge, arrival.Port)
	out.LeavesNode = slices.Contains(p.Bridge.Uplinks, arrival.Port)
	return []report.Hop{bridge, out}
}

func (n *Node) gatewayPortHop(g *topology.GatewayBridge, port uint16) report.Hop {
	if port == g.Host {
		return report.Hop{Kind: "host", Name: n.Name(), Node: n.Name()}
	}
	return report.Hop{Kind: "port", Name: g.PortName(port), Node: n.Name()}
}

// OwnHost returns the node's host as it sends to a cluster IP, or nil if ovn-kubernetes has given it no such way.
func (n *Node) OwnHost(ipv6 bool) *Host {
	for _, localnet := range n.localnets {
		for _, p := range localnet.Datapath.Segment.RouterPorts {
			m, ok := n.Masquerade(p, ipv6)
			if !ok || !n.EndsHere(p) || !m.IsDefaultNetwork(p) {
				continue
			}
			h := n.HostOutside(localnet, m.Host)
			h.isNode, h.link.SrcMAC = true, p.Addresses[0].MAC
			if localnet.Patch != nil {
				h.entry = localnet.Patch.Bridge.Host
			}
			return h
		}
	}
	return nil
}

// atUplink returns a host outside whose packets come in by the gateway bridge.
func (h *Host) atUplink() *Host {
	if patch := h.Port.Patch; patch != nil && len(patch.Bridge.Outside()) > 0 {
		h.entry = patch.Bridge.Outside()[0]
	}
	return h
}
