package openflow

import "net/netip"

// A Frame is the headers of a TCP, UDP or SCTP packet at a port of the bridge.
type Frame struct {
	Tuple
	SrcMAC, DstMAC uint64
	Port           uint16
	// VLAN is 0 for a frame without a tag.
	VLAN uint16
}

const (
	ethTypeARP     = 0x0806
	arpReply       = 2
	protocolTCP    = 6
	protocolICMPv6 = 58
	vlanPresent    = 0x1000
	tcpSYN         = 0x02
	tcpACK         = 0x10
)

// Reply returns the frame that the receiver of f sends back.
func (f Frame) Reply() Frame {
	f.Tuple = f.Reverse()
	f.SrcMAC, f.DstMAC = f.DstMAC, f.SrcMAC
	return f
}

// arriving returns a packet of which every bit is known, with f's link layer.
func (f Frame) arriving() (p Packet) {
	for word := range p.known {
		p.known[word] = ^uint64(0)
	}
	p.SetUint(InPort, uint64(f.Port))
	p.SetUint(EthSrc, f.SrcMAC)
	p.SetUint(EthDst, f.DstMAC)
	if f.VLAN != 0 {
		p.SetUint(VLANTCI, uint64(vlanPresent|f.VLAN))
	}
	return p
}

// Opening returns f as the first packet of a connection.
func (f Frame) Opening() Packet { return f.packet(tcpSYN) }

// Answering returns f as the answer to a connection's first packet.
func (f Frame) Answering() Packet { return f.packet(tcpSYN | tcpACK) }

// Acknowledging returns f as the packet that completes a handshake.
func (f Frame) Acknowledging() Packet { return f.packet(tcpACK) }

func (f Frame) packet(flags uint64) Packet {
	p := f.arriving()
	p.setTuple(f.Tuple)
	p.SetUint(nwTTL, 64)
	if f.Protocol == protocolTCP {
		p.SetUint(tcpFlags, flags)
	}
	return p
}

// Solicitation returns the ARP request or neighbour solicitation by which f's
// sender asks for the MAC of f's destination.
func (f Frame) Solicitation() Packet {
	const request, neighborSolicitation = 1, 135
	p := f.arriving()
	sender, target := FromAddr(f.Src.Addr()), FromAddr(f.Dst.Addr())
	if f.Dst.Addr().Is4() {
		p.SetUint(EthDst, 0xffffffffffff)
		p.SetUint(EthType, ethTypeARP)
		p.SetUint(arpOp, request)
		p.SetUint(arpSHA, f.SrcMAC)
		p.Set(arpSPA.All(), sender)
		p.Set(arpTPA.All(), target)
		return p
	}
	suffix := target.Lo & 0xffffff
	p.SetUint(EthDst, 0x3333ff000000|suffix)
	p.SetUint(EthType, EthTypeIPv6)
	p.SetUint(IPProto, protocolICMPv6)
	p.SetUint(nwTTL, 255)
	p.SetUint(icmpType, neighborSolicitation)
	p.SetUint(ndSLL, f.SrcMAC)
	p.Set(IPv6Src.All(), sender)
	p.Set(IPv6Dst.All(), Bits{Hi: 0xff02 << 48, Lo: 0x1ff<<24 | suffix})
	p.Set(ndTarget.All(), target)
	return p
}

const neighborAdvertisement = 136

// Sender returns p's source address, which for ARP is the sender's.
func (p *Packet) Sender() netip.Addr {
	if p.Uint(EthType) == ethTypeARP {
		return p.value.get(arpSPA.All()).IPv4()
	}
	return p.Tuple().Src.Addr()
}

// Advertising returns the ARP reply or neighbour advertisement by which f's sender gives its MAC to f's destination.
func (f Frame) Advertising() Packet {
	p := f.Solicitation()
	p.SetUint(EthDst, f.DstMAC)
	if f.Dst.Addr().Is4() {
		p.SetUint(arpOp, arpReply)
		p.SetUint(arpTHA, f.DstMAC)
		return p
	}
	p.SetUint(icmpType, neighborAdvertisement)
	p.SetUint(ndSLL, 0)
	p.SetUint(ndTLL, f.SrcMAC)
	p.Set(IPv6Dst.All(), FromAddr(f.Dst.Addr()))
	p.Set(ndTarget.All(), FromAddr(f.Src.Addr()))
	return p
}

// Advertisement returns the controller's answer to the neighbour solicitation p. It keeps p's registers.
func (p *Packet) Advertisement() Packet {
	a := *p
	a.untrack()
	a.SetUint(InPort, uint64(PortController))
	a.SetUint(EthSrc, p.Uint(EthDst))
	a.SetUint(EthDst, p.Uint(EthSrc))
	a.SetUint(VLANTCI, 0)
	a.Set(IPv6Src.All(), p.value.get(ndTarget.All()))
	a.Set(IPv6Dst.All(), p.value.get(IPv6Src.All()))
	a.SetUint(icmpType, neighborAdvertisement)
	a.SetUint(ndSLL, 0)
	a.SetUint(ndTLL, p.Uint(EthDst))
	return a
}

// GivesMACOf reports whether p is an ARP reply or a neighbour advertisement about addr.
func (p *Packet) GivesMACOf(addr netip.Addr) bool {
	if addr.Is4() {
		return p.Uint(EthType) == ethTypeARP && p.Uint(arpOp) == arpReply && p.value.get(arpSPA.All()).IPv4() == addr
	}
	isAdvertisement := p.Uint(IPProto) == protocolICMPv6 && p.Uint(icmpType) == neighborAdvertisement
	return isAdvertisement && p.value.get(ndTarget.All()).IPv6() == addr
}

// Frame returns p's headers, with the port that it came in by.
func (p *Packet) Frame() Frame {
	vlan := uint16(p.Uint(VLANTCI) & (vlanPresent - 1))
	return Frame{p.Tuple(), p.Uint(EthSrc), p.Uint(EthDst), uint16(p.Uint(InPort)), vlan}
}
