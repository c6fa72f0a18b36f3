package openflow

import (
	"cmp"
	"net/netip"
	"slices"
)

// Bits of ct_state.
const (
	CTNew         = 1 << 0
	ctEstablished = 1 << 1
	ctReply       = 1 << 3
	ctInvalid     = 1 << 4
	ctTracked     = 1 << 5
	ctSourceNAT   = 1 << 6
	ctDestNAT     = 1 << 7
)

// Tracked reports whether p has been through conntrack.
func (p *Packet) Tracked() bool { return p.Uint(CTState)&ctTracked != 0 }

// Invalid reports whether conntrack refused p.
func (p *Packet) Invalid() bool { return p.Uint(CTState)&ctInvalid != 0 }

// KnownReply reports whether conntrack took p for a connection's reply.
func (p *Packet) KnownReply() bool { return p.Uint(CTState)&ctReply != 0 }

// originalTuple has conntrack's copy of each of the headers in headerTuple.
var (
	headerTuple   = [...]*Field{IPProto, srcPort, DstPort, IPv4Src, IPv4Dst, IPv6Src, IPv6Dst}
	originalTuple = [...]*Field{ctProto, ctSrcPort, ctDstPort, ctIPv4Src, ctIPv4Dst, ctIPv6Src, ctIPv6Dst}
)

// Track makes p what conntrack returns for a new connection, in an unknown zone.
func (p *Packet) Track() {
	p.untrack()
	p.SetUint(CTState, CTNew|ctTracked)
	p.Forget(ctZone)
	for i, header := range headerTuple {
		p.move(header.All(), originalTuple[i].All())
	}
}

// Translate does to a new connection's packet what ct does besides tracking
// it: the destination NAT, and the marks and labels that it commits.
func (p *Packet) Translate(ct *CT) {
	if ct.NAT == DestinationNAT && ct.To.IsValid() {
		p.SetDestination(ct.To)
	}
	for _, action := range ct.Exec {
		p.edit(action)
	}
}

func (p *Packet) untrack() {
	p.SetUint(CTState, 0)
	p.SetUint(CTMark, 0)
	p.SetUint(ctZone, 0)
	p.Set(CTLabel.All(), Bits{})
}

// A connection is an entry of conntrack.
type connection struct {
	// original is the request as it came, and translated as it went on.
	original, translated Tuple
	label                Bits
	mark                 uint64
	zone                 zone
	established          bool
}

// A zone is one of a host's.
type zone struct {
	host   int
	number uint16
}

// A conntrack models the entries that one connection makes.
type conntrack struct {
	entries []connection
	last    lastPass
}

// A lastPass is what a packet carries in the datapath from one ct action to the next, until ct_clear.
type lastPass struct {
	// entry is the original tuple of the entry that it belongs to, in zone.
	entry      Tuple
	zone       zone
	translated bool
}

// find returns the entry for a packet's tuple, and whether the packet is its reply. A packet that has just
// passed that entry, or has just been translated, is known by its new tuple too; again is then set.
func (table *conntrack) find(zone zone, t Tuple) (c *connection, reply, again bool) {
	reverse := t.Reverse()
	remembers := func(c *connection) bool {
		return table.last.translated || table.last.zone == zone && table.last.entry == c.original
	}
	for i := range table.entries {
		switch entry := &table.entries[i]; {
		case entry.zone != zone:
		case t == entry.original, reverse == entry.translated:
			return entry, t != entry.original, false
		case (t == entry.translated || reverse == entry.original) && remembers(entry):
			c, reply = entry, t != entry.translated
		}
	}
	return c, reply, c != nil
}

// expects reports whether a tuple is taken by one direction of an entry.
func (table *conntrack) expects(zone zone, t Tuple) bool {
	return slices.ContainsFunc(table.entries, func(c connection) bool {
		return c.zone == zone && (t == c.original || t == c.translated.Reverse())
	})
}

// pass sends p through conntrack, and leaves it tracked.
func (table *conntrack) pass(host int, ct *CT, p *Packet) {
	zone, tuple := zone{host, ct.FixedZone}, p.Tuple()
	if ct.Zone.Field != nil {
		zone.number = uint16(p.value.get(ct.Zone).Lo)
	}
	c, reply, again := table.find(zone, tuple)
	table.last = lastPass{}
	if c == nil && p.Uint(tcpFlags) == tcpSYN|tcpACK { // which cannot open a connection
		p.untrack()
		p.SetUint(CTState, ctTracked|ctInvalid)
		return
	}
	translates := ct.Commit && ct.To.IsValid() && !reply
	translatesAgain := again && translates // which takes an entry of its own
	if c == nil || translatesAgain {
		c = &connection{original: tuple, translated: tuple, zone: zone}
		if ct.Commit {
			if ct.NAT == SourceNAT && !translates && table.expects(zone, tuple.Reverse()) {
				c.translated.Src = netip.AddrPortFrom(tuple.Src.Addr(), tuple.Src.Port()+1) // any that is free
			}
			table.entries = append(table.entries, *c)
			c = &table.entries[len(table.entries)-1]
		}
	}
	if translates && c.translated == c.original && !c.established {
		c.translate(ct)
	}

	table.last.zone, table.last.entry = zone, c.original

	state := uint64(ctTracked | CTNew)
	from, to := c.original, c.translated
	if reply {
		state = ctTracked | ctEstablished | ctReply
		from, to = to.Reverse(), from.Reverse()
	} else if c.established {
		state = ctTracked | ctEstablished
	}
	if ct.NAT != NoNAT && from != to {
		p.setTuple(to)
		table.last.translated = true
		if from.Src != to.Src {
			state |= ctSourceNAT
		}
		if from.Dst != to.Dst {
			state |= ctDestNAT
		}
	}
	p.SetUint(CTState, state)
	p.SetUint(ctZone, uint64(zone.number))
	p.SetUint(CTMark, c.mark)
	p.Set(CTLabel.All(), c.label)
	p.SetUint(ctProto, uint64(c.original.Protocol))
	p.SetUint(ctSrcPort, uint64(c.original.Src.Port()))
	p.SetUint(ctDstPort, uint64(c.original.Dst.Port()))
	p.setAddress(ctIPv4Src, ctIPv6Src, c.original.Src.Addr())
	p.setAddress(ctIPv4Dst, ctIPv6Dst, c.original.Dst.Addr())
	for _, action := range ct.Exec {
		p.edit(action)
	}
	c.mark, c.label = p.Uint(CTMark), p.value.get(CTLabel.All())
}

func (c *connection) translate(ct *CT) {
	end := &c.translated.Dst
	if ct.NAT == SourceNAT {
		end = &c.translated.Src
	}
	if ct.To.Addr().Is4() == end.Addr().Is4() {
		*end = netip.AddrPortFrom(ct.To.Addr(), cmp.Or(ct.To.Port(), end.Port()))
	}
}
