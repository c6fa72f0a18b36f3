package openflow

// A Leg is the record of one packet on one bridge, from table 0 until it leaves or ends.
type Leg struct {
	// Lookups are in order, each with the packet as it was before the flow's actions.
	Lookups []Lookup
	Exits   []Exit
	// End is the last lookup that led to no other, with the packet as its flow left it.
	// That is where a packet without an exit ended.
	End Lookup
	// Opaque is what could not be interpreted, if anything.
	Opaque string
	// Looped is set if the packet ran past the bounds, or Enter ended it.
	Looped bool
}

// Spins reports whether the packet keeps coming back to one table unchanged, until Open vSwitch drops it.
// A flood may pass as many tables, but each of its copies is for another port.
func (l *Leg) Spins() bool {
	const mostDepth = 64 // Open vSwitch's
	if !l.Looped || len(l.Lookups) == 0 {
		return false
	}
	visits := 0
	for i := range l.Lookups {
		if l.Lookups[i] == l.Lookups[len(l.Lookups)-1] {
			visits++
		}
	}
	return visits > mostDepth
}

// A Lookup is a step of a trip.
type Lookup struct {
	Step
	Packet Packet
	// Hop and Balanced are the trip's, as they were then.
	Hop      int
	Balanced bool
}

// An Exit is a packet that left the bridge.
type Exit struct {
	Packet Packet
	Port   uint16
	// Spares are the ports that would be used if Port were down.
	Spares []uint16
	// Hop is the trip's, as the packet left.
	Hop int
}

// Frame returns the headers that the packet left with.
func (e *Exit) Frame() Frame {
	f := e.Packet.Frame()
	f.Port = e.Port
	return f
}

// ByPatch returns the packet as another bridge of the same host gets it on a patch port.
// Only the frame and pkt_mark cross.
func (e *Exit) ByPatch(port uint16) Packet {
	return e.arriving(port, tunID, tunSrc, tunDst, tunIPv6Src, tunIPv6Dst, tunOption)
}

// ByTunnel returns the packet as another host's bridge gets it on a tunnel port.
// Only the frame and the tunnel's header cross.
func (e *Exit) ByTunnel(port uint16) Packet { return e.arriving(port, pktMark) }

// ByNetwork returns the packet as a bridge gets it from a physical network, on a VLAN or on none. Only the frame crosses.
func (e *Exit) ByNetwork(port, vlan uint16) Packet {
	p := e.ByPatch(port)
	p.SetUint(pktMark, 0)
	if vlan != 0 {
		p.SetUint(VLANTCI, uint64(vlanPresent|vlan))
	}
	return p
}

// arriving clears all that no link carries, and the fields that this one loses.
func (e *Exit) arriving(port uint16, lost ...*Field) Packet {
	p := e.Packet
	for _, fields := range [][]*Field{lost, XXRegs, originalTuple[:], {Metadata}} {
		for _, f := range fields {
			p.Set(f.All(), Bits{})
		}
	}
	p.untrack()
	p.SetUint(InPort, uint64(port))
	return p
}
