// Package ovnflow has OVN's conventions for OpenFlow: what it keeps in which register, and how it does
// session affinity. It is apart from package ovn so that the readers of a bridge can use it too.
package ovnflow

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// The registers that mean the same in every stage.
var (
	Flags   = openflow.Regs[10]
	Inport  = openflow.Regs[14]
	Outport = openflow.Regs[15]
)

// Logical flows keep addresses and ports in these. Which is where differs between releases.
var (
	logicalRegs   = openflow.Regs[:10]
	logicalXXRegs = openflow.XXRegs[:2]
)

// entering has what is zero when a packet enters a logical pipeline. The
// registers above the flags hold zones and ports, which depend on the client.
var entering = func() openflow.Packet {
	p := openflow.NewPacket()
	for _, f := range logicalRegs {
		p.SetUint(f, 0)
	}
	p.SetUint(Flags, 0)
	return p
}()

// NewPacket returns an untracked IP packet to dst on a logical datapath, from
// a client of which nothing is known. A zero protocol or port is unknown too.
func NewPacket(datapath uint64, protocol uint8, dst netip.AddrPort) openflow.Packet {
	p := entering
	p.SetUint(openflow.Metadata, datapath)
	p.SetDestination(dst)
	if protocol != 0 {
		p.SetUint(openflow.IPProto, uint64(protocol))
	}
	return p
}

// NewTrip returns a trip through a bridge that ovn-controller programs.
func NewTrip(bridge *openflow.Bridge) openflow.Trip {
	return openflow.Trip{Bridge: bridge, Conventions: openflow.Conventions{
		Ignores: learnedByAffinity, FallsThrough: learnsAffinity,
		IPv4Copies: split(logicalRegs, 32), IPv6Copies: split(logicalXXRegs, 128), PortCopies: split(logicalRegs, 16),
	}}
}

// split cuts registers into ranges of one width.
func split(registers []*openflow.Field, width uint8) (ranges []openflow.Range) {
	for _, f := range registers {
		for i := range f.Width / width {
			ranges = append(ranges, openflow.Range{Field: f, Offset: i * width, Width: width})
		}
	}
	return ranges
}

// learnedByAffinity tells a flow that a client's real connection left behind: it expires, and only sets
// registers. Following it would hide every backend but one.
func learnedByAffinity(f *openflow.Flow) bool {
	return f.IdleTimeout != 0 && len(f.Actions) > 0 && !slices.ContainsFunc(f.Actions, func(a openflow.Action) bool {
		_, sets := a.(*openflow.SetField)
		return !sets
	})
}

// learnsAffinity tells a flow that ends the packet that it learns from. The client's next packet goes on.
func learnsAffinity(f *openflow.Flow) bool {
	if len(f.Actions) == 0 {
		return false
	}
	learn, ok := f.Actions[len(f.Actions)-1].(*openflow.Learn)
	return ok && learn.IdleTimeout != 0
}

var (
	addressFields = slices.Concat([]*openflow.Field{
		openflow.IPv4Src, openflow.IPv4Dst, openflow.FieldNamed("ct_nw_dst"), openflow.FieldNamed("arp_tpa"),
		openflow.IPv6Src, openflow.IPv6Dst, openflow.FieldNamed("ct_ipv6_dst"), openflow.FieldNamed("nd_target"),
	}, logicalRegs, logicalXXRegs)
	nextHopFields = []*openflow.Field{openflow.Regs[0], openflow.XXRegs[0], openflow.XXRegs[1]}
)

// Addresses returns every value that m requires exactly and that may be the address of a VIP or a backend.
func Addresses(m openflow.Match) []netip.Addr { return addressesIn(m, addressFields) }

// MayBeNextHop reports whether m may be for all packets whose next hop is addr.
func MayBeNextHop(m openflow.Match, addr netip.Addr) bool {
	return slices.Contains(addressesIn(m, nextHopFields), addr)
}

func addressesIn(m openflow.Match, fields []*openflow.Field) (addresses []netip.Addr) {
	for _, field := range fields {
		if addr, ok := m.Address(field); ok {
			addresses = append(addresses, addr)
		}
	}
	return addresses
}
