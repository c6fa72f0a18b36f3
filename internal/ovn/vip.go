// Package ovn says what OVN's flows mean: its stages, registers, marks and
// punts, and its logical flows. It knows no node and makes no finding.
package ovn

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A VIPKey is what a flow can tell of a VIP. One without a port has no protocol.
type VIPKey struct {
	Addr     netip.AddrPort
	Protocol uint8
}

// NewVIPKey drops the protocol of a VIP without a port.
func NewVIPKey(addr netip.AddrPort, protocol uint8) VIPKey {
	if addr.Port() == 0 {
		protocol = 0
	}
	return VIPKey{addr, protocol}
}

// Portless is the VIP with the same address and no port.
func (k VIPKey) Portless() VIPKey { return VIPKey{Addr: netip.AddrPortFrom(k.Addr.Addr(), 0)} }

// ProtocolNumber returns the IP protocol of "tcp", "udp" or "sctp".
func ProtocolNumber(name string) uint8 { return openflow.Protocols[name].IPProto }

// ProtocolName is its inverse, and empty for any other number.
func ProtocolName(number uint8) string {
	for _, name := range []ovnnb.Protocol{ovnnb.TCP, ovnnb.UDP, ovnnb.SCTP} {
		if ProtocolNumber(string(name)) == number {
			return string(name)
		}
	}
	return ""
}

// What follows is the one place that knows where releases keep a VIP in a flow.
// It only proposes: evaluation decides what a flow does.

var (
	// Routers up to 23.03.0 match the VIP in reg0 or xxreg0, and this port.
	savedPort = openflow.Range{Field: openflow.Regs[9], Offset: 16, Width: 16}
	// From 25.09, the protocol and port are conntrack's, copied to reg1.
	extractedProtocol = openflow.Range{Field: openflow.Regs[1], Offset: 16, Width: 8}
	extractedPort     = openflow.Range{Field: openflow.Regs[1], Width: 16}
	// returningClient is required by session affinity's flows.
	returningClient = openflow.Range{Field: openflow.Regs[9], Offset: 6, Width: 1}
)

func savedAddress(ipv6 bool) *openflow.Field {
	if ipv6 {
		return openflow.XXRegs[0]
	}
	return openflow.Regs[0]
}

// SaveVIPInRegisters does what an old router's lost conntrack flow would have.
func SaveVIPInRegisters(p *openflow.Packet, vip netip.AddrPort) {
	p.Set(savedAddress(vip.Addr().Is6()).All(), openflow.FromAddr(vip.Addr()))
	p.Set(savedPort, openflow.Uint(uint64(vip.Port())))
}

// ExtractVIP does what the ct_extract stage would have. A switch that has only its routers' VIPs lacks that flow.
func ExtractVIP(p *openflow.Packet, protocol uint8, port uint16) {
	p.Set(extractedProtocol, openflow.Uint(uint64(protocol)))
	p.Set(extractedPort, openflow.Uint(uint64(port)))
}

// VIPOf returns the VIP that f is for, if it names exactly one.
func VIPOf(f *openflow.Flow) (VIPKey, bool) {
	m := f.Match
	if _, affinity := m.Exact(returningClient); affinity {
		return VIPKey{}, false
	}
	protocol, hasProtocol := m.Exact(openflow.IPProto.All())
	port, hasPort := m.Exact(openflow.DstPort.All())
	addr, ok := m.Destination()
	switch {
	case !ok:
		ethType, _ := m.Exact(openflow.EthType.All())
		addr, ok = m.Address(savedAddress(ethType.Lo == openflow.EthTypeIPv6))
		if !ok {
			return VIPKey{}, false
		}
		port, hasPort = m.Exact(savedPort)
	case !hasProtocol:
		protocol, hasProtocol = m.Exact(extractedProtocol)
		port, hasPort = m.Exact(extractedPort)
	}
	return NewVIPKey(netip.AddrPortFrom(addr, uint16(port.Lo)), uint8(protocol.Lo)), hasProtocol == hasPort
}

// RequiresNew reports whether f matches only a connection's first packet.
func RequiresNew(f *openflow.Flow) bool {
	state, _ := f.Match.Get(openflow.CTState.All())
	return state.Lo&openflow.CTNew != 0
}
