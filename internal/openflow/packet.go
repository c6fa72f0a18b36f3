package openflow

import "net/netip"

// A Packet is a value for each field, of which only some bits are known. An unknown bit reads as 0.
type Packet struct {
	value, known vector
}

// NewPacket returns a packet that has not been through conntrack, and of which nothing else is known.
func NewPacket() (p Packet) {
	p.SetUint(conjID, 0)
	p.untrack()
	return p
}

// Get returns the value of r, and which of its bits are known.
func (p *Packet) Get(r Range) (value, known Bits) { return p.value.get(r), p.known.get(r) }

// Uint returns a field of at most 64 bits.
func (p *Packet) Uint(f *Field) uint64 {
	return p.value[f.offset/64] >> (f.offset % 64) & lowBits(f.Width)
}

// Set makes r known.
func (p *Packet) Set(r Range, value Bits) { p.put(r, value, Ones(r.Width)) }

// SetUint makes a field of at most 64 bits known.
func (p *Packet) SetUint(f *Field, value uint64) {
	word, shift := f.offset/64, f.offset%64
	mask := lowBits(f.Width) << shift
	p.value[word] = p.value[word]&^mask | value<<shift&mask
	p.known[word] |= mask
}

// Forget makes some fields unknown.
func (p *Packet) Forget(fields ...*Field) {
	for _, f := range fields {
		p.put(f.All(), Bits{}, Bits{})
	}
}

// ForgetService makes the protocol and both ports unknown.
func (p *Packet) ForgetService() { p.Forget(IPProto, srcPort, DstPort) }

// The fields that tell one client from another, in a request and in its reply.
var (
	SenderFields   = []*Field{EthSrc, InPort, IPv4Src, IPv6Src, srcPort, ctIPv4Src, ctIPv6Src, ctSrcPort, DSCP, pktMark}
	ReceiverFields = []*Field{EthDst, IPv4Dst, IPv6Dst, DstPort, ctIPv4Src, ctIPv6Src, ctSrcPort, DSCP, pktMark}
)

func (p *Packet) put(r Range, value, known Bits) {
	all := Ones(r.Width)
	p.value.set(r, value.And(known), all)
	p.known.set(r, known, all)
}

func (p *Packet) move(from, to Range) {
	value, known := p.Get(from)
	p.put(to, value, known)
}

// SetSource sets the source address.
func (p *Packet) SetSource(src netip.Addr) { p.setAddress(IPv4Src, IPv6Src, src) }

// SetDestination sets the address, its Ethernet type, and the port unless it is 0.
func (p *Packet) SetDestination(dst netip.AddrPort) {
	p.SetUint(EthType, EthTypeIPv4)
	if dst.Addr().Is6() {
		p.SetUint(EthType, EthTypeIPv6)
	}
	p.setAddress(IPv4Dst, IPv6Dst, dst.Addr())
	if dst.Port() != 0 {
		p.SetUint(DstPort, uint64(dst.Port()))
	}
}

// setAddress sets the field of addr's family.
func (p *Packet) setAddress(ipv4, ipv6 *Field, addr netip.Addr) {
	if addr.Is6() {
		p.Set(ipv6.All(), FromAddr(addr))
	} else {
		p.Set(ipv4.All(), FromAddr(addr))
	}
}

// A Tuple names one direction of a connection.
type Tuple struct {
	Protocol uint8
	Src, Dst netip.AddrPort
}

// Reverse returns the other direction.
func (t Tuple) Reverse() Tuple { return Tuple{t.Protocol, t.Dst, t.Src} }

// Tuple returns p's protocol, addresses and ports.
func (p *Packet) Tuple() Tuple {
	src, dst := Uint(p.Uint(IPv4Src)).IPv4(), Uint(p.Uint(IPv4Dst)).IPv4()
	if p.Uint(EthType) == EthTypeIPv6 {
		src, dst = p.value.get(IPv6Src.All()).IPv6(), p.value.get(IPv6Dst.All()).IPv6()
	}
	return Tuple{
		Protocol: uint8(p.Uint(IPProto)),
		Src:      netip.AddrPortFrom(src, uint16(p.Uint(srcPort))),
		Dst:      netip.AddrPortFrom(dst, uint16(p.Uint(DstPort))),
	}
}

func (p *Packet) setTuple(t Tuple) {
	p.SetSource(t.Src.Addr())
	p.SetDestination(t.Dst)
	p.SetUint(IPProto, uint64(t.Protocol))
	p.SetUint(srcPort, uint64(t.Src.Port()))
	p.SetUint(DstPort, uint64(t.Dst.Port()))
}

// Tunnel returns the tunnel's id and its first Geneve option.
func (p *Packet) Tunnel() (id, option uint64) { return p.Uint(tunID), p.Uint(tunOption) }

// TunnelDestination returns the far address that flows chose for a tunnel whose remote_ip is "flow".
// It is not valid if they chose none. As in Open vSwitch, an IPv4 address wins over an IPv6 one.
func (p *Packet) TunnelDestination() netip.Addr {
	if ipv4 := p.value.get(tunDst.All()); !ipv4.IsZero() {
		return ipv4.IPv4()
	}
	if ipv6 := p.value.get(tunIPv6Dst.All()); !ipv6.IsZero() {
		return ipv6.IPv6()
	}
	return netip.Addr{}
}

// SetTunnel makes p a packet that came out of a tunnel.
func (p *Packet) SetTunnel(id, option uint64) {
	p.SetUint(tunID, id)
	p.SetUint(tunOption, option)
}
