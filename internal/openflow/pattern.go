package openflow

import (
	"iter"
	"slices"
	"strings"
)

// A Pattern is a set of packets: those in which some bits have given values.
// The zero value is every packet. Patterns are shared and never changed.
type Pattern []patternWord // in the order of the words, without any whose mask is zero

type patternWord struct {
	value, mask uint64
	word        uint8
}

// NewPattern requires the bits of r that are set in mask to equal value.
func NewPattern(r Range, value, mask Bits) Pattern {
	start := r.start()
	cell, shift := uint8(start/128*2), uint8(start%128)
	mask = mask.And(Ones(r.Width)).Shl(shift)
	value = value.Shl(shift).And(mask)
	var p Pattern
	if mask.Lo != 0 {
		p = append(p, patternWord{value.Lo, mask.Lo, cell})
	}
	if mask.Hi != 0 {
		p = append(p, patternWord{value.Hi, mask.Hi, cell + 1})
	}
	return p
}

// Fields returns a pattern that fixes all bits of these fields, for use as a mask.
func Fields(names ...string) (p Pattern) {
	for _, name := range names {
		f := FieldNamed(name)
		p = p.And(NewPattern(f.All(), Bits{}, Ones(f.Width)))
	}
	return p
}

// Pattern returns the packets that m accepts, if its opaque terms do.
func (m Match) Pattern() Pattern {
	p := make(Pattern, len(m.shape.words))
	for i, word := range m.shape.words {
		p[i] = patternWord{m.values[i], m.shape.mask[word], word}
	}
	return p
}

// Contains is m.Pattern().Contains(p), without allocating.
func (m Match) Contains(p Pattern) bool {
	for i, word := range m.shape.words {
		for p.firstWord() < word {
			p = p[1:]
		}
		mask := m.shape.mask[word]
		if p.firstWord() != word || mask&^p[0].mask != 0 || p[0].value&mask != m.values[i] {
			return false
		}
	}
	return true
}

// Overlaps is m.Pattern().Overlaps(p), without allocating.
func (m Match) Overlaps(p Pattern) bool {
	for i, word := range m.shape.words {
		for p.firstWord() < word {
			p = p[1:]
		}
		if p.firstWord() == word && (p[0].value^m.values[i])&p[0].mask&m.shape.mask[word] != 0 {
			return false
		}
	}
	return true
}

// Fixes reports whether m asks for any bit that mask fixes.
func (m Match) Fixes(mask Pattern) bool {
	for _, w := range mask {
		if m.shape.mask[w.word]&w.mask != 0 {
			return true
		}
	}
	return false
}

// pairs yields each word that p or q fixes, as each of them has it.
func (p Pattern) pairs(q Pattern) iter.Seq2[patternWord, patternWord] {
	return func(yield func(a, b patternWord) bool) {
		p, q := p, q
		for len(p) > 0 || len(q) > 0 {
			word := min(p.firstWord(), q.firstWord())
			a, b := patternWord{word: word}, patternWord{word: word}
			if p.firstWord() == word {
				a, p = p[0], p[1:]
			}
			if q.firstWord() == word {
				b, q = q[0], q[1:]
			}
			if !yield(a, b) {
				return
			}
		}
	}
}

// firstWord is past the last word for an empty pattern.
func (p Pattern) firstWord() uint8 {
	if len(p) == 0 {
		return words
	}
	return p[0].word
}

// Overlaps reports whether some packet is in both p and q.
func (p Pattern) Overlaps(q Pattern) bool {
	for a, b := range p.pairs(q) {
		if (a.value^b.value)&a.mask&b.mask != 0 {
			return false
		}
	}
	return true
}

// Contains reports whether every packet of q is in p.
func (p Pattern) Contains(q Pattern) bool {
	for a, b := range p.pairs(q) {
		if a.mask&^b.mask != 0 || (a.value^b.value)&a.mask != 0 {
			return false
		}
	}
	return true
}

// Equal reports whether p and q are the same packets.
func (p Pattern) Equal(q Pattern) bool { return slices.Equal(p, q) }

// And fixes the bits that either fixes. Where p and q overlap, the result is
// the packets that are in both.
func (p Pattern) And(q Pattern) Pattern {
	if len(p) == 0 {
		return q
	}
	if len(q) == 0 {
		return p
	}
	both := make(Pattern, 0, len(p)+len(q))
	for a, b := range p.pairs(q) {
		both = append(both, patternWord{a.value | b.value, a.mask | b.mask, a.word})
	}
	return both
}

// Fixes reports whether p fixes any bit that mask does.
func (p Pattern) Fixes(mask Pattern) bool {
	for a, b := range p.pairs(mask) {
		if a.mask&b.mask != 0 {
			return true
		}
	}
	return false
}

// Without frees the bits that mask fixes.
func (p Pattern) Without(mask Pattern) Pattern {
	rest := make(Pattern, 0, len(p))
	for a, b := range p.pairs(mask) {
		if a.mask&^b.mask != 0 {
			rest = append(rest, patternWord{a.value &^ b.mask, a.mask &^ b.mask, a.word})
		}
	}
	return rest
}

// String prints p as ovs-ofctl prints a match.
func (p Pattern) String() string {
	m := Match{shape: &shape{}, values: &vector{}}
	for i, w := range p {
		m.shape.mask[w.word] = w.mask
		m.shape.words, m.values[i] = append(m.shape.words, w.word), w.value
	}
	return strings.Join(m.Terms(), ",")
}
