package openflow

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
)

// A FlowID is what tells a flow from all others on its bridge: its table,
// priority and match.
type FlowID string

// ID returns the same for a flow and its replacement, whoever read them.
func (f *Flow) ID() FlowID { return FlowID(f.appendID(nil)) }

func (f *Flow) appendID(id []byte) []byte {
	shape := f.Match.shape
	id = binary.LittleEndian.AppendUint16(append(id, f.Table, uint8(len(shape.words))), f.Priority)
	for i, word := range shape.words {
		id = binary.LittleEndian.AppendUint64(append(id, word), shape.mask[word])
		id = binary.LittleEndian.AppendUint64(id, f.Match.values[i])
	}
	return append(id, shape.opaque...)
}

// An Update adds or replaces a flow, or removes it.
type Update struct {
	Flow    *Flow
	Removed bool
}

// With returns a bridge that has the updates, and the flows of b that they
// replace or remove. It leaves b as it is, and shares the tables that stay the
// same. No lookup in b may be under way.
func (b *Bridge) With(updates map[FlowID]Update) (next *Bridge, gone []*Flow) {
	next = &Bridge{Tables: b.Tables, Groups: maps.Clone(b.Groups), Whole: b.Whole}
	var changed [len(b.Tables)]bool
	for _, u := range updates {
		changed[u.Flow.Table] = true
	}
	var id []byte
	for table, flows := range &b.Tables {
		if !changed[table] {
			if built := b.indexes[table].index; built != nil {
				next.indexes[table].once.Do(func() { next.indexes[table].index = built })
			}
			continue
		}
		next.Tables[table] = slices.DeleteFunc(slices.Clone(flows), func(f *Flow) bool {
			id = f.appendID(id[:0])
			_, updated := updates[FlowID(id)]
			if updated {
				gone = append(gone, f)
			}
			return updated
		})
	}
	for _, u := range updates {
		if !u.Removed {
			next.Add(u.Flow)
		}
	}
	return next, gone
}

// addressFields are where OVN keeps the addresses of a VIP and its backends.
// Which registers those are differs between releases.
var addressFields = slices.Concat([]*Field{IPv4Src, IPv4Dst, ctIPv4Dst, arpTPA, IPv6Src, IPv6Dst, ctIPv6Dst, ndTarget}, Regs[:10], XXRegs[:2])

// nextHopFields are where a router keeps the address of its next hop.
var nextHopFields = []*Field{Regs[0], XXRegs[0], XXRegs[1]}

// Addresses returns every value that m requires exactly and that may be an IP address.
func (m Match) Addresses() []netip.Addr { return m.addressesIn(addressFields) }

// MayBeNextHop reports whether m may be for all packets that are routed by way of addr.
func (m Match) MayBeNextHop(addr netip.Addr) bool {
	return slices.Contains(m.addressesIn(nextHopFields), addr)
}

func (m Match) addressesIn(fields []*Field) (addresses []netip.Addr) {
	for _, field := range fields {
		switch value, exact := m.Exact(field.All()); {
		case !exact:
		case field.Width == 32:
			addresses = append(addresses, value.IPv4())
		default:
			addresses = append(addresses, value.IPv6())
		}
	}
	return addresses
}
