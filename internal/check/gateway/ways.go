package gateway

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// This file says where each kind of connection starts, and where it must arrive.

const (
	// outsideMAC is made up, for a host beyond the uplink.
	outsideMAC = 0x02_00_00_0f_f1_ce
	// No Service is likely to have these ports.
	clientPort, anyPort = 49150, 49151
	genevePort          = 6081
)

// Clients that come through a router. These addresses are kept for documentation.
var farIPv4, farIPv6 = netip.MustParseAddr("203.0.113.254"), netip.MustParseAddr("2001:db8:ffff::fe")

func dial(from netip.Addr, to ovn.VIPKey) openflow.Tuple {
	if to.Addr.Port() == 0 {
		to = ovn.VIPKey{Addr: netip.AddrPortFrom(to.Addr.Addr(), anyPort), Protocol: ovn.ProtocolNumber("tcp")}
	}
	return openflow.Tuple{Src: netip.AddrPortFrom(from, clientPort), Dst: to.Addr, Protocol: to.Protocol}
}

// outsiders returns a far client, and one on the router's subnet.
func (e *entrance) outsiders() []netip.Addr {
	far, top := farIPv4, openflow.FromAddr(e.address.Addr())
	top = top.Or(openflow.Ones(uint8(e.address.Addr().BitLen() - e.address.Bits())))
	near := top.IPv4().Prev()
	if e.address.Addr().Is6() {
		far, near = farIPv6, top.IPv6().Prev()
	}
	if near == e.address.Addr() {
		near = near.Prev()
	}
	return []netip.Addr{far, near}
}

// anyOutsider returns the first fault that try finds, if it finds one for every client at every port.
func (e *entrance) anyOutsider(try func(from netip.Addr, frame openflow.Frame) *fault) (first *fault) {
	for _, port := range e.Bridge.Outside() {
		frame := openflow.Frame{Port: port, VLAN: e.Localnet.Tag(), SrcMAC: outsideMAC, DstMAC: e.address.MAC}
		for _, from := range e.outsiders() {
			found := try(from, frame)
			if found == nil {
				return nil
			}
			first = cmp.Or(first, found)
		}
	}
	return first
}

func (e *entrance) fromOutside(v vip.Verified) *fault {
	found := e.anyOutsider(func(from netip.Addr, frame openflow.Frame) *fault {
		frame.Tuple = dial(from, v.VIP.ID)
		return e.crossing.connect(frame, func(a openflow.Frame) string { return e.objectionFromOutside(v, frame, a) })
	})
	return found.on("from outside")
}

// objectionFromOutside says what is wrong with where a request arrived, or returns "".
func (e *entrance) objectionFromOutside(v vip.Verified, sent openflow.Frame, a openflow.Frame) string {
	// The router knows a backend of the host's own network by the masquerade address.
	isHost := func(backend netip.AddrPort) bool {
		return backend.Addr() == e.masquerade.Host || backend.Addr() == e.address.Addr()
	}
	isThatBackend := func(backend netip.AddrPort) bool { return isHost(backend) && backend.Port() == a.Dst.Port() }
	unchanged := a.Tuple == sent.Tuple
	switch {
	case a.Port == e.OFPort && unchanged && a.DstMAC == sent.DstMAC && a.VLAN == sent.VLAN:
		return ""
	case a.Port == e.OFPort:
		return "changes its headers on the way to the router"
	case a.Port != e.Bridge.Host:
		return e.crossing.SendsTo(a.Port)
	case unchanged && e.viaHost:
		return ""
	case unchanged:
		return "gives it to the host and not to the router, so it works only if the host's own rules have the Service"
	case a.Src == sent.Src && slices.ContainsFunc(v.Backends, isThatBackend):
		return ""
	}
	return "sends it to an address and port of the host's that are no backend"
}

// hasWorkingTwin reports whether the Service has a VIP's address and port in another protocol too, which takes its way.
func (e *entrance) hasWorkingTwin(v vip.Verified, r role) bool {
	const firstNodePort = 30000
	if isNodePort := r == nodeAddress && v.VIP.Addr.Port() >= firstNodePort; isNodePort || !e.Bridge.ByOVNKube() {
		return false
	}
	for _, protocol := range []string{"tcp", "udp", "sctp"} {
		for _, twin := range v.Datapath.Claims(ovn.NewVIPKey(v.VIP.Addr, ovn.ProtocolNumber(protocol))) {
			other := vip.Verified{Datapath: v.Datapath, VIP: twin, Backends: twin.Usable}
			if twin.ID != v.VIP.ID && twin.LB.Service == v.VIP.LB.Service && e.fromOutside(other) == nil {
				return true
			}
		}
	}
	return false
}

func (e *entrance) hostFrame(to ovn.VIPKey) openflow.Frame {
	return openflow.Frame{
		Tuple: dial(e.masquerade.Host, to), Port: e.Bridge.Host,
		SrcMAC: e.address.MAC, DstMAC: e.masquerade.NextHopMAC(),
	}
}

// fromHost leaves out user-defined networks. The host's own rules mark their packets.
func (e *entrance) fromHost(v *expect.VIP) *fault {
	if !e.masquerades() || !e.isDefaultNetwork() || e.Bridge.Host == 0 {
		return nil
	}
	frame := e.hostFrame(v.ID)
	return e.crossing.connect(frame, func(a openflow.Frame) string {
		switch {
		case a.Port != e.OFPort:
			return e.crossing.SendsTo(a.Port)
		case a.Dst != frame.Dst || a.DstMAC != e.address.MAC || a.VLAN != e.Localnet.Tag():
			return "does not address it to the router"
		}
		return ""
	}).on("from the host")
}

// takesFromHost reports whether the host's packets for an address reach any network's router.
func (e *entrance) takesFromHost(addr netip.Addr) bool {
	packet := e.hostFrame(ovn.VIPKey{Addr: netip.AddrPortFrom(addr, 0)}).Opening()
	atPatch := func(a openflow.Exit) bool { return e.Bridge.Patch(a.Port) != nil }
	return e.Bridge.Flows != nil && slices.ContainsFunc(e.crossing.sendAlone(packet).Arrivals, atPatch)
}

// solicit follows ARP or neighbour discovery for an address to whoever is to answer: the router or, for
// ovn-kubernetes, the host. It asks for no answer, since the host's does not come from flows.
func (e *entrance) solicit(addr netip.Addr, r role) *fault {
	found, asked := e.solicited[addr]
	if asked {
		return found
	}
	question := "ARP"
	if addr.Is6() {
		question = "neighbour discovery"
	}
	found = e.anyOutsider(func(from netip.Addr, frame openflow.Frame) *fault {
		frame.Tuple = dial(from, ovn.VIPKey{Addr: netip.AddrPortFrom(addr, 0)})
		passage := e.crossing.sendAlone(frame.Solicitation())
		reaches := func(port uint16) bool { return passage.At(port) != nil }
		atHost := e.sharedWithHost && reaches(e.Bridge.Host)
		switch {
		case e.address.Contains(addr) && !atHost && !reaches(e.OFPort):
			return newFault(report.VIPUnreachable, passage.Fault(fmt.Sprintf("does not pass on %s for it", question)))
		// This is the only flow that such a Service has in local gateway mode.
		case e.viaHost && e.masquerades() && r == externalAddress && reaches(e.OFPort):
			const cause = "has no flow for the address, so ovnkube-node may have left it out of the host's rules too"
			return newFault(report.VIPUnreachable, passage.Fault(cause)).doubted()
		}
		return nil
	}).on("from outside")
	e.solicited[addr] = found
	return found
}

// carriesTunnels sends Geneve both ways between the host and the uplink.
func (e *entrance) carriesTunnels() *fault {
	geneve := func(to netip.Addr) ovn.VIPKey {
		return ovn.VIPKey{Addr: netip.AddrPortFrom(to, genevePort), Protocol: ovn.ProtocolNumber("udp")}
	}
	passes := func(frame openflow.Frame, to ...uint16) *fault {
		if passage := e.crossing.sendAlone(frame.Opening()); passage.At(to...) == nil {
			return newFault(report.BackendUnreachable, passage.Astray())
		}
		return nil
	}
	return e.anyOutsider(func(peer netip.Addr, in openflow.Frame) *fault {
		in.Tuple = dial(peer, geneve(e.address.Addr()))
		out := openflow.Frame{Port: openflow.PortLocal, SrcMAC: in.DstMAC, DstMAC: in.SrcMAC}
		out.Tuple = dial(e.address.Addr(), geneve(peer))
		return cmp.Or(passes(in, openflow.PortLocal).on("by a tunnel from another node"),
			passes(out, e.Bridge.Uplinks...).on("by a tunnel to another node"))
	})
}
