package openflow

import (
	"cmp"
	"net/netip"
)

// Further bits of ct_state.
const (
	ctEstablished = 1 << 1
	ctReply       = 1 << 3
	ctInvalid     = 1 << 4
	ctSourceNAT   = 1 << 6
	ctDestNAT     = 1 << 7
)

// A connection is an entry of conntrack.
type connection struct {
	// original is the request as it came, and translated as it went on.
	original, translated Tuple
	label                Bits
	mark                 uint64
	zone                 uint16
}

// A conntrack models the entries that one request and its reply make.
type conntrack []connection

// find prefers an entry that the packet has yet to be translated by. A packet
// that passes through a zone twice is also known there by its new tuple.
func (table conntrack) find(zone uint16, t Tuple) (c *connection, reply, again bool) {
	reverse := t.Reverse()
	for i := range table {
		switch entry := &table[i]; {
		case entry.zone != zone:
		case t == entry.original:
			return entry, false, false
		case reverse == entry.translated:
			return entry, true, false
		case t == entry.translated:
			c, reply, again = entry, false, true
		case reverse == entry.original:
			c, reply, again = entry, true, true
		}
	}
	return c, reply, again
}

// pass sends p through conntrack, and leaves it tracked.
func (table *conntrack) pass(ct *CT, p *Packet) {
	zone, tuple := ct.FixedZone, p.Tuple()
	if ct.Zone.Field != nil {
		zone = uint16(p.value.get(ct.Zone).Lo)
	}
	c, reply, again := table.find(zone, tuple)
	if c == nil && p.Uint(tcpFlags) == tcpSYN|tcpACK { // which cannot open a connection
		p.untrack()
		p.SetUint(CTState, CTTracked|ctInvalid)
		return
	}
	translates := ct.Commit && ct.To.IsValid() && !reply
	if c == nil || again && translates {
		c = &connection{original: tuple, translated: tuple, zone: zone}
		if ct.Commit {
			*table = append(*table, *c)
			c = &(*table)[len(*table)-1]
		}
	}
	if translates && c.translated == c.original {
		c.translate(ct)
	}

	state := uint64(CTTracked | CTNew)
	from, to := c.original, c.translated
	if reply {
		state = CTTracked | ctEstablished | ctReply
		from, to = to.Reverse(), from.Reverse()
	}
	if ct.NAT != NoNAT && from != to {
		p.setTuple(to)
		if from.Src != to.Src {
			state |= ctSourceNAT
		}
		if from.Dst != to.Dst {
			state |= ctDestNAT
		}
	}
	p.SetUint(CTState, state)
	p.SetUint(ctZone, uint64(zone))
	p.SetUint(CTMark, c.mark)
	p.Set(CTLabel.All(), c.label)
	conntrackTuple.set(p, c.original)
	for _, action := range ct.Exec {
		p.edit(action)
	}
	c.mark, c.label = p.Uint(CTMark), p.value.get(CTLabel.All())
}

// Invalid reports whether conntrack refused p.
func (p *Packet) Invalid() bool { return p.Uint(CTState)&ctInvalid != 0 }

// KnownReply reports whether conntrack took p for a connection's reply.
func (p *Packet) KnownReply() bool { return p.Uint(CTState)&ctReply != 0 }

func (c *connection) translate(ct *CT) {
	end := &c.translated.Dst
	if ct.NAT == SourceNAT {
		end = &c.translated.Src
	}
	if ct.To.Addr().Is4() == end.Addr().Is4() {
		*end = netip.AddrPortFrom(ct.To.Addr(), cmp.Or(ct.To.Port(), end.Port()))
	}
}

// edit performs the actions that only change a packet of which all is known.
func (p *Packet) edit(action Action) (done bool) {
	switch a := action.(type) {
	case *SetField:
		if f := a.Field; f.Width <= 64 { // as most are, and those lie in one word
			word, shift := &p.value[f.offset/64], f.offset%64
			*word = *word&^(a.Mask.Lo<<shift) | (a.Value.Lo&a.Mask.Lo)<<shift
		} else {
			p.value.set(f.All(), a.Value, a.Mask)
		}
	case *Move:
		p.value.set(a.To, p.value.get(a.From), Ones(a.To.Width))
	case CTClear:
		p.untrack()
	case PopVLAN:
		p.SetUint(VLANTCI, 0)
	case CheckLarger:
		p.Set(a.To, Bits{}) // a connection's first packets are small
	default:
		return false
	}
	return true
}
