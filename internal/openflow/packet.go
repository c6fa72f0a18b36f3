package openflow

import "net/netip"

// A Packet is a value for each field, of which only some bits are known.
type Packet struct {
	value, known vector
}

// NewPacket returns an untracked IP packet to dst on a logical datapath, from
// a client of which nothing is known. A zero protocol or port is unknown too.
func NewPacket(metadata uint64, protocol uint8, dst netip.AddrPort) Packet {
	p := blankPacket
	p.Set(Metadata.All(), Uint(metadata))
	p.SetDestination(dst)
	if protocol != 0 {
		p.Set(IPProto.All(), Uint(uint64(protocol)))
	}
	return p
}

// blankPacket has what is zero when a packet enters a logical pipeline. The
// registers above reg10 hold zones and ports, which depend on the client.
var blankPacket = func() (p Packet) {
	for _, f := range Regs[:11] {
		p.Set(f.All(), Bits{})
	}
	p.Set(conjID.All(), Bits{})
	p.untrack()
	return p
}()

// Set makes r known.
func (p *Packet) Set(r Range, value Bits) { p.put(r, value, Ones(r.Width)) }

// Get returns the value of r, and which of its bits are known.
func (p *Packet) Get(r Range) (value, known Bits) { return p.value.get(r), p.known.get(r) }

func (p *Packet) put(r Range, value, known Bits) {
	all := Ones(r.Width)
	p.value.set(r, value.And(known), all)
	p.known.set(r, known, all)
}

func (p *Packet) move(from, to Range) {
	value, known := p.Get(from)
	p.put(to, value, known)
}

// SetDestination sets the address, and the port unless it is 0.
func (p *Packet) SetDestination(dst netip.AddrPort) {
	ethType, field := EthTypeIPv4, IPv4Dst
	if dst.Addr().Is6() {
		ethType, field = EthTypeIPv6, IPv6Dst
	}
	p.Set(EthType.All(), Uint(uint64(ethType)))
	p.Set(field.All(), FromAddr(dst.Addr()))
	if dst.Port() != 0 {
		p.Set(DstPort.All(), Uint(uint64(dst.Port())))
	}
}

// SetSource sets the source address.
func (p *Packet) SetSource(src netip.Addr) {
	field := IPv4Src
	if src.Is6() {
		field = IPv6Src
	}
	p.Set(field.All(), FromAddr(src))
}

// originalTuple pairs each header with conntrack's copy of it.
var originalTuple = [][2]*Field{
	{IPProto, ctProto}, {DstPort, ctDstPort}, {srcPort, ctSrcPort},
	{IPv4Dst, ctIPv4Dst}, {IPv4Src, ctIPv4Src}, {IPv6Dst, ctIPv6Dst}, {IPv6Src, ctIPv6Src},
}

// Track makes p what conntrack returns for a new connection.
func (p *Packet) Track() {
	p.untrack()
	p.Set(CTState.All(), Uint(CTNew|CTTracked))
	p.put(ctZone.All(), Bits{}, Bits{})
	for _, pair := range originalTuple {
		p.move(pair[0].All(), pair[1].All())
	}
}

// Tracked reports whether p has been through conntrack.
func (p *Packet) Tracked() bool { return p.value.get(CTState.All()).Lo&CTTracked != 0 }

func (p *Packet) untrack() {
	for _, f := range [...]*Field{CTState, CTMark, CTLabel, ctZone} {
		p.Set(f.All(), Bits{})
	}
}
