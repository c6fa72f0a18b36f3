package openflow

import (
	"math"
	"net/netip"
)

// A Flow is one entry of a flow table.
type Flow struct {
	Match                    Match
	Actions                  Actions
	Cookie                   uint64
	Priority                 uint16
	IdleTimeout, HardTimeout uint16
	Table                    uint8
	// Age, in seconds, and Packets are known if Counted is set. Packets stops at its highest value.
	Counted      bool
	Age, Packets uint32
}

// String prints f as ovs-ofctl does, without statistics.
func (f *Flow) String() string { return printed(func(p *printer) { p.flow(f) }) }

// SetPackets records how many f has matched.
func (f *Flow) SetPackets(count uint64) { f.Packets = uint32(min(count, math.MaxUint32)) }

// Address returns the IP address that m requires in a field of 32 or 128 bits, if it requires one.
func (m Match) Address(f *Field) (netip.Addr, bool) {
	value, exact := m.Exact(f.All())
	switch {
	case !exact:
		return netip.Addr{}, false
	case f.Width == 32:
		return value.IPv4(), true
	}
	return value.IPv6(), true
}

// Destination returns the one IP destination that m accepts, if it has one.
func (m Match) Destination() (netip.Addr, bool) {
	if addr, ok := m.Address(IPv4Dst); ok {
		return addr, true
	}
	return m.Address(IPv6Dst)
}

// A Group is one entry of the group table.
type Group struct {
	ID          uint32
	Type        string
	Method      string   // empty for the default
	MethodParam uint64   // the hash basis
	Fields      []string // hashed by the method "hash"
	Buckets     []Bucket

	// MethodUnknown is set when the dump's protocol, OpenFlow 1.1 to 1.4,
	// does not carry Method and Fields.
	MethodUnknown bool
	// MaybeCut is set when the group ends a text in the middle of a line, and
	// so may have had more buckets.
	MaybeCut bool
}

// A Bucket is one choice of a group.
type Bucket struct {
	Actions Actions
	Watch   string // watch_port and watch_group, as printed
	ID      uint32
	Weight  uint16
}

// DNAT returns the bucket's action if all it does is translate the destination.
func (b Bucket) DNAT() (*CT, bool) {
	if len(b.Actions) != 1 {
		return nil, false
	}
	ct, ok := b.Actions[0].(*CT)
	return ct, ok && ct.NAT == DestinationNAT && ct.To.IsValid()
}

// String prints g as ovs-ofctl does.
func (g *Group) String() string { return printed(func(p *printer) { p.group(g) }) }

// DefaultWeight is the weight that ovs-ofctl leaves unsaid.
func DefaultWeight(groupType string) uint16 {
	if groupType == "select" {
		return 1
	}
	return 0
}

// HashField prints one of a group's Fields.
func HashField(f *Field, mask Bits) string {
	if mask.And(Ones(f.Width)) == Ones(f.Width) {
		return f.Name
	}
	return f.Name + "=" + printed(func(p *printer) { p.plain(f, mask) })
}
