package openflow

import "iter"

// A Cover finds the flows that accept the whole of a pattern, with one hash
// lookup for each shape of match. The zero value is empty.
type Cover struct {
	shapes []coverShape
	places map[*shape]int // in shapes
}

type coverShape struct {
	*shape
	flows []*Flow
	// first and next chain the flows that have one hash. They count from 1.
	first map[uint64]int32
	next  []int32
}

// Add includes f.
func (c *Cover) Add(f *Flow) {
	at, ok := c.places[f.Match.shape]
	if !ok {
		if c.places == nil {
			c.places = map[*shape]int{}
		}
		at = len(c.shapes)
		c.places[f.Match.shape] = at
		c.shapes = append(c.shapes, coverShape{shape: f.Match.shape, first: map[uint64]int32{}})
	}
	s, hash := &c.shapes[at], f.Match.hash()
	s.flows, s.next = append(s.flows, f), append(s.next, s.first[hash])
	s.first[hash] = int32(len(s.flows))
}

// Containing yields the flows that accept every packet of p.
func (c *Cover) Containing(p Pattern) iter.Seq[*Flow] {
	return func(yield func(*Flow) bool) {
		var value, mask vector
		for _, w := range p {
			value[w.word], mask[w.word] = w.value, w.mask
		}
		for i := range c.shapes {
			s := &c.shapes[i]
			if !s.readsOnly(&mask) {
				continue
			}
			for at := s.first[s.hash(&value)]; at > 0; at = s.next[at-1] {
				if f := s.flows[at-1]; f.Match.accepts(&value) && !yield(f) {
					return
				}
			}
		}
	}
}
