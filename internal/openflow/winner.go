package openflow

import "math/bits"

// AlwaysWins reports whether a flow that matched a packet wins in its table
// whatever the bits that p now lacks: it reads none of them, and no flow that
// does could outrank it or tie with it, but for those that are left out.
func (b *Bridge) AlwaysWins(winner *Flow, p *Packet, leftOut func(*Flow) bool) bool {
	if !winner.Match.ReadsOnlyKnown(p) {
		return false
	}
	// The flow of a conjunction stands for its clauses.
	own, conjunctive := winner.Match.Exact(conjID.All())
	possible, certain := map[uint32]uint64{}, uint64(0)
	var ownClauses uint8
	for _, f := range b.Tables[winner.Table] {
		if f == winner || f.Priority < winner.Priority || !f.Match.mayAccept(p) || leftOut(f) {
			continue
		}
		if !Has[Conjunction](f) {
			_, isConjunction := f.Match.Exact(conjID.All())
			if !isConjunction && !sameList(f.Actions, winner.Actions) {
				return false
			}
			continue
		}
		for _, action := range f.Actions {
			c, ok := action.(Conjunction)
			switch {
			case !ok:
			case conjunctive && uint64(c.ID) == own.Lo:
				ownClauses = c.Clauses
				if f.Match.ReadsOnlyKnown(p) {
					certain |= 1 << (c.Clause - 1)
				}
			default:
				possible[c.ID] |= 1 << (c.Clause - 1)
				if bits.OnesCount64(possible[c.ID]) == int(c.Clauses) {
					return false
				}
			}
		}
	}
	return bits.OnesCount64(certain) == int(ownClauses)
}

// ReadsOnlyKnown reports whether p has every bit that m asks for.
func (m Match) ReadsOnlyKnown(p *Packet) bool { return m.shape.readsOnly(&p.known) }

// mayAccept reports whether no known bit of p contradicts m.
func (m Match) mayAccept(p *Packet) bool {
	for i, word := range m.shape.words {
		if (p.value[word]^m.values[i])&m.shape.mask[word]&p.known[word] != 0 {
			return false
		}
	}
	return true
}

// Winner returns a flow that wins for p in a table, or nil.
func (b *Bridge) Winner(table uint8, p *Packet) *Flow {
	flow, _ := b.lookup(table, p)
	return flow
}

// Accepts reports whether p, of which every bit is known, is one of the pattern's packets.
func (pattern Pattern) Accepts(p *Packet) bool {
	for _, w := range pattern {
		if p.value[w.word]&w.mask != w.value {
			return false
		}
	}
	return true
}
