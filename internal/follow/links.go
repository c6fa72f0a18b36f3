package follow

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// cross says where the leg's exit leads: to a node, which gets the packet that it returns, or to none.
// In that case the leg says if the link itself stops the packet, or if a node is wanted.
func (f *Follower) cross() (*Node, openflow.Packet) {
	l := &f.leg
	switch via := l.Interfaces[l.exit.Port]; {
	case l.exit.Hop < 0:
	case via.IsTunnel():
		return f.crossTunnel(via)
	case via.IsLocalnet():
		return f.crossGateway(via.Port)
	}
	return nil, openflow.Packet{}
}

// nodeOf returns the node at hand that is a chassis, or nil.
func (f *Follower) nodeOf(c *topology.Chassis) *Node {
	return f.findNode(func(n *Node) bool { return c != nil && n.Self.Name == c.Name })
}

func (f *Follower) findNode(fits func(*Node) bool) *Node {
	if i := slices.IndexFunc(f.nodes, fits); i >= 0 {
		return f.nodes[i]
	}
	return nil
}

// crossTunnel goes by addresses, as the underlay does. The name on a tunnel only says who was meant.
func (f *Follower) crossTunnel(via topology.Interface) (*Node, openflow.Packet) {
	l := &f.leg
	addr, meant := via.Remote, via.To
	if via.ServesAll() {
		addr = l.exit.Packet.TunnelDestination()
		meant = l.chassisAt(addr)
	}
	if out := outportOf(l.at(l.exit.Hop), &l.exit.Packet); meant == nil && out != nil {
		meant = out.Chassis
	}
	far := f.findNode(func(n *Node) bool { return n != l.Node && slices.Contains(n.OwnAddresses, addr) })
	switch named := f.nodeOf(meant); {
	case far != nil:
	case named == nil || named == l.Node:
		if meant != nil && named == nil {
			l.wantsNode = meant.String()
		}
		return nil, openflow.Packet{}
	case len(named.OwnAddresses) > 0 && isKnown(addr):
		l.stopped = ptr.To(l.wrongAddress(named, addr).showing("the %s is sent to no known node", l.noun()))
		return nil, openflow.Packet{}
	default:
		far = named // the evidence lacks the addresses
	}
	in, fault := far.tunnelFrom(l.Node, via)
	if fault != nil {
		l.stopped = ptr.To(fault.showing("%s does not take in the %s", far.Name(), l.noun()))
		l.stopped.StopsOn = far
		return nil, openflow.Packet{}
	}
	return far, l.exit.ByTunnel(in)
}

func isKnown(addr netip.Addr) bool { return addr.IsValid() && !addr.IsUnspecified() }

func (n *Node) chassisAt(addr netip.Addr) *topology.Chassis {
	for _, c := range n.Chassis {
		if slices.Contains(c.Addresses, addr) {
			return c
		}
	}
	return nil
}

// tunnelFrom returns the port on which a sender's packets come in, or why there is none.
func (n *Node) tunnelFrom(sender *Node, sentBy topology.Interface) (uint16, *Outcome) {
	sources := sender.OwnAddresses
	if sentBy.Local.IsValid() {
		sources = []netip.Addr{sentBy.Local}
	}
	var forAll uint16
	var misaddressed netip.Addr
	for _, in := range n.Interfaces {
		knowsTypes := in.Encap != "" && sentBy.Encap != ""
		lacksAddresses := !in.Remote.IsValid() || len(sources) == 0
		isMeant := in.ChassisName == sender.Self.Name
		switch {
		case !in.IsTunnel(), knowsTypes && in.Encap != sentBy.Encap:
		case in.ServesAll():
			forAll = max(forAll, in.OFPort)
		case slices.Contains(sources, in.Remote), isMeant && lacksAddresses:
			if !in.Local.IsValid() || !sentBy.Remote.IsValid() || in.Local == sentBy.Remote {
				return in.OFPort, nil
			}
		case isMeant:
			misaddressed = in.Remote
		}
	}
	switch there := n.Chassis[sender.Self.Name]; {
	case forAll != 0:
		return forAll, nil
	case misaddressed.IsValid():
		return 0, ptr.To(n.wrongAddress(sender, misaddressed))
	case there == nil:
		const cause = "the southbound database of %s lacks the chassis of %s, so there is no tunnel between them"
		return 0, ptr.To(because(Broken, cause, n.Name(), sender.Name()).
			fix(report.Southbound, report.LookAtTunnel).on(n))
	default:
		return 0, ptr.To(n.lacksTunnel(there).on(n))
	}
}

// wrongAddress explains a tunnel of this node that leads to an address which the far node does not have.
func (n *Node) wrongAddress(far *Node, addr netip.Addr) Outcome {
	listed := n.Chassis[far.Self.Name]
	if listed != nil && len(listed.Addresses) > 0 && !slices.Contains(listed.Addresses, addr) {
		const cause = "the tunnel of %s to %s leads to %s, though the southbound database has %s"
		return because(Broken, cause, n.Name(), far.Name(), addr, listed.Addresses[0]).
			fix(report.NodeSetUp, report.LookAtTunnel).on(n)
	}
	const cause = "the southbound database of %s gives %s the Encap address %s, but its own ovn-encap-ip is %s"
	return because(Broken, cause, n.Name(), far.Name(), addr, far.OwnAddresses[0]).
		fix(report.Southbound, report.LookAtEncap).on(n)
}

// faultOnLeaving returns what is already wrong with a packet that goes on to a node, or nil.
// It is the cause if the packet then fails there.
func (l *leg) faultOnLeaving(far *Node) *Outcome {
	o, wrong := l.wrongOutput(l.exit)
	if lost := l.lostRoute(l.exit.Hop); !wrong && lost != nil {
		o, wrong = routeLost(lost), true
	}
	if !wrong && l.Interfaces[l.exit.Port].IsTunnel() {
		o, wrong = l.keysDiffer(far)
	}
	if !wrong {
		return nil
	}
	return ptr.To(o.on(cmp.Or(o.AtFault, l.Node)))
}

// transitSwitchKey is what ovn-kubernetes gives the default network's transit switch in every zone.
const transitSwitchKey = 16711683

// keysDiffer compares by name what a tunnel carries by number. Each interconnect zone picks its own keys.
func (l *leg) keysDiffer(far *Node) (o Outcome, ok bool) {
	const cause = "%s has the tunnel key %d on %s, and %d on %s"
	d := l.at(l.exit.Hop)
	out := outportOf(d, &l.exit.Packet)
	var there *topology.Port
	if out != nil {
		there = far.Ports[out.Name]
	}
	switch {
	case out == nil:
		return o, false
	case there == nil:
		o = because(Broken, "the databases of %s lack the port %s of %s", far.Name(), out.Name, d).on(far)
	case there.Datapath.Key != d.Key:
		o = because(Broken, cause, d, d.Key, l.Name(), there.Datapath.Key, far.Name()).on(far)
		if there.Datapath.Key == transitSwitchKey {
			o = o.on(l.Node)
		}
	case there.Key != out.Key: // which is the far node's own to number
		o = because(Broken, cause, "the port "+out.Name, out.Key, l.Name(), there.Key, far.Name()).on(l.Node)
	default:
		return o, false
	}
	return o.fix(report.Northbound, report.LookAtTunnelKeys), true
}

// crossNetwork lets the MAC decide, as the physical network does. A MAC that OVN does not have is of a host outside.
func (f *Follower) crossNetwork(from *topology.Port, exit *openflow.Exit) (*Node, openflow.Packet) {
	l := &f.leg
	frame := exit.Frame()
	if frame.DstMAC == outsideRouterMAC {
		return f.routeBack(from, exit)
	}
	if frame.DstMAC == outsideMAC || frame.DstMAC == frame.SrcMAC {
		return nil, openflow.Packet{}
	}
	if n, in := f.takerOf(from, frame, l.packet); n != nil {
		return n, exit.ByNetwork(in.OFPort(), in.Tag())
	}
	l.wantsNode = l.nodeWith(from, frame)
	if far := f.findNode(func(n *Node) bool { return n.Name() == l.wantsNode }); far != nil {
		l.wantsNode, l.stopped = "", cmp.Or(l.stopped, far.unlessOnNetwork(from))
	}
	return nil, openflow.Packet{}
}

// routeBack stands in for a subnet's router outside, which sends a packet for that same subnet back to it.
func (f *Follower) routeBack(from *topology.Port, exit *openflow.Exit) (*Node, openflow.Packet) {
	l, to := &f.leg, destination(&exit.Packet)
	owner := l.ownerOn(from.Datapath.Segment, to)
	if owner == nil || owner.Type != topology.VIF || owner.Chassis == nil || l.crossings > 0 {
		return nil, openflow.Packet{}
	}
	far := f.nodeOf(owner.Chassis)
	if far == nil {
		l.wantsNode = owner.Chassis.String()
		return nil, openflow.Packet{}
	}
	i := slices.IndexFunc(far.localnets, func(in *topology.Port) bool { return in.Name == from.Name })
	if i < 0 {
		l.stopped = far.unlessOnNetwork(from)
		return nil, openflow.Packet{}
	}
	// Its own address is not known, and does not matter to the neighbour that it asks.
	if a := f.ask(far.HostOutside(far.localnets[i], linkLocalFor(to)), to); a.stopped != nil && a.stopped.Status == Broken {
		l.stopped = ptr.To(a.stopped.on(far))
		return nil, openflow.Packet{}
	}
	f.assume(func() string { return "the client's router outside is taken to send the packet back to its subnet" })
	p := exit.ByNetwork(far.localnets[i].OFPort(), from.Tag())
	mac, _ := owner.MACOf(to)
	p.SetUint(openflow.EthSrc, outsideRouterMAC)
	p.SetUint(openflow.EthDst, mac)
	return far, p
}

func linkLocalFor(peer netip.Addr) netip.Addr {
	if peer.Is6() {
		return netip.MustParseAddr("fe80::1")
	}
	return netip.MustParseAddr("169.254.0.1")
}

// unlessOnNetwork returns why a node gets no frame from another's localnet port, or nil if it has that network.
func (n *Node) unlessOnNetwork(from *topology.Port) *Outcome {
	own := n.Ports[from.Name]
	isPlugged := slices.ContainsFunc(n.localnets, func(in *topology.Port) bool { return isOneNetwork(in, from) })
	if own == nil || isPlugged || n.Mappings[own.Option("network_name")] != "" {
		return nil
	}
	return ptr.To(n.unmapped(own).on(n))
}

// takerOf returns the other localnet port of a physical network that takes a frame in, and its node, or nil.
func (f *Follower) takerOf(from *topology.Port, frame openflow.Frame, kind packetKind) (*Node, *topology.Port) {
	for _, n := range f.nodes {
		for _, in := range n.localnets {
			if in == from || !isOneNetwork(in, from) {
				continue
			}
			if p := n.portWithMAC(in.Datapath, frame.DstMAC); p != nil && n.takesFromNetwork(p, frame, kind) {
				return n, in
			}
		}
	}
	return nil, nil
}

// portWithMAC returns the port of a switch's segment, or of a router on it, that has a MAC, or nil.
func (n *Node) portWithMAC(d *topology.Datapath, mac uint64) (found *topology.Port) {
	if p := d.Segment.RouterPortWith(mac); p != nil {
		return p
	}
	d.Segment.AnyPort(func(p *topology.Port) bool {
		if p.Type == topology.VIF && p.HasMAC(mac) {
			found = p
		}
		return found != nil
	})
	return found
}

// takesFromNetwork reports whether a frame for a port's MAC comes in on this node. A request for
// a router's own address that is no VIP does not: on ovn-kubernetes the host has both, and answers it.
func (n *Node) takesFromNetwork(p *topology.Port, frame openflow.Frame, kind packetKind) bool {
	if _, isOwn := p.MACOf(frame.Dst.Addr()); isOwn && p.Datapath.Router && kind != reply {
		return n.EndsHere(p) && n.Serves(p.Datapath, keyOf(frame.Tuple))
	}
	return n.EndsHere(p)
}

// nodeWith names the other node that a frame on a physical network is for, if this one knows of any.
func (l *leg) nodeWith(from *topology.Port, frame openflow.Frame) string {
	for _, d := range l.physical {
		if !isOneNetwork(d.Localnets[0], from) {
			continue
		}
		p := l.portWithMAC(d, frame.DstMAC)
		if p == nil || !l.isElsewhere(p.ChassisPort()) {
			continue
		}
		if _, isOwn := p.MACOf(frame.Dst.Addr()); !isOwn || !p.Datapath.Router || !l.tookBackend {
			return p.ChassisPort().Chassis.String()
		}
	}
	return ""
}
