package openflow

import "iter"

// A Cover finds the flows that accept the whole of a pattern, with one hash lookup for each shape of match.
type Cover struct{ subtables []*subtable }

// NewCover indexes flows.
func NewCover(flows []*Flow) *Cover {
	c, byShape := &Cover{}, map[*shape]*subtable{}
	for _, f := range flows {
		s := byShape[f.Match.shape]
		if s == nil {
			s = &subtable{shape: f.Match.shape}
			byShape[s.shape], c.subtables = s, append(c.subtables, s)
		}
		s.flows = append(s.flows, f)
	}
	for _, s := range c.subtables {
		s.hashFlows()
	}
	return c
}

// Containing yields the flows that accept every packet of p.
func (c *Cover) Containing(p Pattern) iter.Seq[*Flow] {
	return func(yield func(*Flow) bool) {
		var packet Packet // those are the flows that match a packet of which only p's bits are known
		for _, w := range p {
			packet.value[w.word], packet.known[w.word] = w.value, w.mask
		}
		more := true
		for i := 0; more && i < len(c.subtables); i++ {
			c.subtables[i].each(&packet, func(f *Flow) { more = more && yield(f) })
		}
	}
}
