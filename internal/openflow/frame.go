package openflow

import "net/netip"

// A Tuple names one direction of a connection.
type Tuple struct {
	Protocol uint8
	Src, Dst netip.AddrPort
}

// Reverse returns the other direction.
func (t Tuple) Reverse() Tuple { return Tuple{t.Protocol, t.Dst, t.Src} }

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
	protocolTCP    = 6
	protocolICMPv6 = 58
	vlanPresent    = 0x1000
	tcpSYN         = 0x02
	tcpACK         = 0x10
)

// Reply returns the frame that the receiver of f sends back.
func (f Frame) Reply() Frame {
	f.Tuple, f.SrcMAC, f.DstMAC = f.Reverse(), f.DstMAC, f.SrcMAC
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
	p, sender, target := f.arriving(), FromAddr(f.Src.Addr()), FromAddr(f.Dst.Addr())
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

// AnswersARP reports whether p is an ARP reply that gives addr's MAC.
func (p *Packet) AnswersARP(addr netip.Addr) bool {
	const reply = 2
	return p.Uint(EthType) == ethTypeARP && p.Uint(arpOp) == reply && p.value.get(arpSPA.All()).IPv4() == addr
}

// Uint returns a field of at most 64 bits. An unknown bit reads as 0.
func (p *Packet) Uint(f *Field) uint64 {
	return p.value[f.offset/64] >> (f.offset % 64) & (^uint64(0) >> (64 - f.Width))
}

// SetUint makes a field of at most 64 bits known.
func (p *Packet) SetUint(f *Field, value uint64) {
	word, shift := f.offset/64, f.offset%64
	mask := ^uint64(0) >> (64 - f.Width) << shift
	p.value[word] = p.value[word]&^mask | value<<shift&mask
	p.known[word] |= mask
}

// Forget makes some fields unknown.
func (p *Packet) Forget(fields ...*Field) {
	for _, f := range fields {
		p.put(f.All(), Bits{}, Bits{})
	}
}

// SenderFields are the headers that tell one client from another.
var SenderFields = []*Field{EthSrc, InPort, IPv4Src, IPv6Src, srcPort, ctIPv4Src, ctIPv6Src, ctSrcPort, DSCP, pktMark}

// ReceiverFields are those of a reply that tell one client from another.
var ReceiverFields = []*Field{EthDst, IPv4Dst, IPv6Dst, DstPort, ctIPv4Src, ctIPv6Src, ctSrcPort, DSCP, pktMark}

// ForgetService makes the protocol and both ports unknown.
func (p *Packet) ForgetService() { p.Forget(IPProto, srcPort, DstPort) }

// Frame returns p's headers, with the port that it came in by.
func (p *Packet) Frame() Frame {
	return Frame{p.Tuple(), p.Uint(EthSrc), p.Uint(EthDst), uint16(p.Uint(InPort)), uint16(p.Uint(VLANTCI) & (vlanPresent - 1))}
}

// Tuple returns p's addresses and ports.
func (p *Packet) Tuple() Tuple {
	src, dst := p.value.get(IPv4Src.All()).IPv4(), p.value.get(IPv4Dst.All()).IPv4()
	if p.Uint(EthType) == EthTypeIPv6 {
		src, dst = p.value.get(IPv6Src.All()).IPv6(), p.value.get(IPv6Dst.All()).IPv6()
	}
	return Tuple{uint8(p.Uint(IPProto)), netip.AddrPortFrom(src, uint16(p.Uint(srcPort))), netip.AddrPortFrom(dst, uint16(p.Uint(DstPort)))}
}

// tupleFields are where a packet keeps a Tuple.
type tupleFields struct{ protocol, src4, dst4, src6, dst6, srcPort, dstPort *Field }

var (
	headerTuple    = tupleFields{IPProto, IPv4Src, IPv4Dst, IPv6Src, IPv6Dst, srcPort, DstPort}
	conntrackTuple = tupleFields{ctProto, ctIPv4Src, ctIPv4Dst, ctIPv6Src, ctIPv6Dst, ctSrcPort, ctDstPort}
)

func (fields *tupleFields) set(p *Packet, t Tuple) {
	src, dst := fields.src4, fields.dst4
	if t.Dst.Addr().Is6() {
		src, dst = fields.src6, fields.dst6
	}
	p.value.set(src.All(), FromAddr(t.Src.Addr()), Ones(src.Width))
	p.value.set(dst.All(), FromAddr(t.Dst.Addr()), Ones(dst.Width))
	p.SetUint(fields.protocol, uint64(t.Protocol))
	p.SetUint(fields.srcPort, uint64(t.Src.Port()))
	p.SetUint(fields.dstPort, uint64(t.Dst.Port()))
}

func (p *Packet) setTuple(t Tuple) {
	p.SetUint(EthType, EthTypeIPv4)
	if t.Dst.Addr().Is6() {
		p.SetUint(EthType, EthTypeIPv6)
	}
	headerTuple.set(p, t)
}

// Tunnel returns the tunnel's id and its first Geneve option.
func (p *Packet) Tunnel() (id, option uint64) { return p.Uint(tunID), p.Uint(tunOption) }

// SetTunnel makes p a packet that came out of a tunnel.
func (p *Packet) SetTunnel(id, option uint64) {
	p.SetUint(tunID, id)
	p.SetUint(tunOption, option)
}
