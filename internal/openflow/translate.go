package openflow

import "net/netip"

// Translate does to a new connection's packet what ct does besides tracking
// it: the destination NAT, and the marks and labels that it commits.
func (p *Packet) Translate(ct *CT) {
	if ct.NAT == DestinationNAT && ct.To.IsValid() {
		p.SetDestination(ct.To)
	}
	for _, action := range ct.Exec {
		switch a := action.(type) {
		case *SetField:
			p.value.set(a.Field.All(), a.Value, a.Mask)
			p.known.set(a.Field.All(), a.Mask, a.Mask)
		case *Move:
			p.move(a.From, a.To)
		}
	}
}

// Destination returns where p is addressed to. Its port is 0 if that is unknown.
func (p *Packet) Destination() netip.AddrPort {
	port := uint16(p.value.get(DstPort.All()).Lo)
	if p.value.get(EthType.All()).Lo == EthTypeIPv6 {
		return netip.AddrPortFrom(p.value.get(IPv6Dst.All()).IPv6(), port)
	}
	return netip.AddrPortFrom(p.value.get(IPv4Dst.All()).IPv4(), port)
}
