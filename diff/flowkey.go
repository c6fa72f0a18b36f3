package diff

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// This file is the one place that knows where releases keep a VIP in a flow.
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

func savedAddress(ipv6 bool) openflow.Range {
	if ipv6 {
		return openflow.XXRegs[0].All()
	}
	return openflow.Regs[0].All()
}

// saveVIPInRegisters does what an old router's lost conntrack flow would have.
func saveVIPInRegisters(p *openflow.Packet, vip netip.AddrPort) {
	p.Set(savedAddress(vip.Addr().Is6()), openflow.FromAddr(vip.Addr()))
	p.Set(savedPort, openflow.Uint(uint64(vip.Port())))
}

// flowKey returns the VIP that f is for, if it names exactly one.
func flowKey(f *openflow.Flow) (vipKey, bool) {
	m := f.Match
	if _, affinity := m.Exact(returningClient); affinity {
		return vipKey{}, false
	}
	protocol, hasProtocol := m.Exact(openflow.IPProto.All())
	port, hasPort := m.Exact(openflow.DstPort.All())
	addr, ok := m.Destination()
	switch {
	case !ok:
		ethType, _ := m.Exact(openflow.EthType.All())
		saved, ok := m.Exact(savedAddress(ethType.Lo == openflow.EthTypeIPv6))
		if !ok {
			return vipKey{}, false
		}
		if addr = saved.IPv4(); ethType.Lo == openflow.EthTypeIPv6 {
			addr = saved.IPv6()
		}
		port, hasPort = m.Exact(savedPort)
	case !hasProtocol:
		protocol, hasProtocol = m.Exact(extractedProtocol)
		port, hasPort = m.Exact(extractedPort)
	}
	return newKey(netip.AddrPortFrom(addr, uint16(port.Lo)), uint8(protocol.Lo)), hasProtocol == hasPort
}

// requiresNew reports whether f matches only a connection's first packet.
func requiresNew(f *openflow.Flow) bool {
	state, _ := f.Match.Get(openflow.CTState.All())
	return state.Lo&openflow.CTNew != 0
}

// ownFlow returns the flow of the balancing stage that names a VIP, if any.
func (c *comparison) ownFlow(s *site, key vipKey) *openflow.Flow {
	s.namedOnce.Do(func() {
		s.named = map[vipKey]*openflow.Flow{}
		for f := range c.bridge.FlowsOf(s.balancer, s.Key) {
			if key, ok := flowKey(f); ok && requiresNew(f) {
				s.named[key] = f
			}
		}
	})
	return s.named[key]
}
