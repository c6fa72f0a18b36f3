package openflow

import (
	"cmp"
	"iter"
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// An index finds the flows of one table that match a packet, by tuple space
// search: one hash table for each shape. Logical datapaths are kept apart so
// that one's many shapes cost the others nothing.
type index struct {
	byMetadata  map[uint64]*partition
	anyMetadata partition
	shared      sharedClauses
}

type partition struct {
	plain   []*subtable // highest priority first
	clauses []*subtable // of flows that only take part in conjunctions
}

type subtable struct {
	shape       *shape
	maxPriority uint16
	flows       []*Flow
	// first has the start of a chain for each value of a hash's low bits. It is
	// nil if a scan is quicker. Flows are counted from 1.
	first []int32
	links []link
}

// A link is a flow's place in its chain.
type link struct {
	next int32
	// tag is the top of its hash, which spares looking at the others' flows.
	tag uint32
}

const scanLimit = 4

func (b *Bridge) index(table uint8) *index {
	slot := &b.indexes[table]
	slot.once.Do(func() { slot.index = newIndex(b.Tables[table]) })
	return slot.index
}

// Index does ahead of time what the first lookup in each table would. The
// flows must be final, but groups may still be added meanwhile.
func (b *Bridge) Index() {
	for table, flows := range &b.Tables {
		if len(flows) > 0 {
			b.index(uint8(table))
		}
	}
}

func newIndex(flows []*Flow) *index {
	type key struct {
		*partition
		*shape
		clause bool
	}
	ix := &index{byMetadata: map[uint64]*partition{}}
	subtables := map[key]*subtable{}
	for _, f := range flows {
		// A port that is known only by name is as unknown as any in_port.
		if f.NamesPort() {
			continue
		}
		k := key{ix.partitionFor(f), f.Match.shape, Has[Conjunction](f)}
		s := subtables[k]
		if s == nil {
			s = &subtable{shape: k.shape}
			subtables[k] = s
			if k.clause {
				k.clauses = append(k.clauses, s)
			} else {
				k.plain = append(k.plain, s)
			}
		}
		if k.clause {
			ix.shared.add(f)
		}
		s.flows = append(s.flows, f)
		s.maxPriority = max(s.maxPriority, f.Priority)
	}
	for _, s := range subtables {
		if len(s.flows) > scanLimit {
			s.hashFlows()
		}
	}
	ix.anyMetadata.sort()
	for _, p := range ix.byMetadata {
		p.sort()
	}
	return ix
}

// NamesPort reports whether f matches an input port that is known only by name.
func (f *Flow) NamesPort() bool { return strings.Contains(f.Match.shape.opaque, ",in_port=") }

func (ix *index) partitionFor(f *Flow) *partition {
	metadata, ok := f.Match.Exact(Metadata.All())
	if !ok {
		return &ix.anyMetadata
	}
	p := ix.byMetadata[metadata.Lo]
	if p == nil {
		p = &partition{}
		ix.byMetadata[metadata.Lo] = p
	}
	return p
}

func (p *partition) sort() {
	slices.SortStableFunc(p.plain, func(a, b *subtable) int { return cmp.Compare(b.maxPriority, a.maxPriority) })
}

func (s *subtable) hashFlows() {
	s.first = make([]int32, 1<<bits.Len(uint(len(s.flows))))
	s.links = make([]link, len(s.flows))
	for i, f := range s.flows {
		hash := f.Match.hash()
		first := s.chain(hash)
		s.links[i], *first = link{*first, uint32(hash >> 32)}, int32(i+1)
	}
}

func (s *subtable) chain(hash uint64) *int32 { return &s.first[hash&uint64(len(s.first)-1)] }

func mix(hash, value uint64) uint64 {
	hi, lo := bits.Mul64(hash^value^0xa0761d6478bd642f, 0xe7037ed1a0b428db)
	return hi ^ lo
}

// each visits the flows that match p. A flow that needs an unknown bit does not.
func (s *subtable) each(p *Packet, visit func(*Flow)) {
	if !s.shape.readsOnly(&p.known) {
		return
	}
	if s.first == nil {
		for _, f := range s.flows {
			if f.Match.accepts(&p.value) {
				visit(f)
			}
		}
		return
	}
	var hash uint64
	for _, word := range s.shape.words {
		hash = mix(hash, p.value[word]&s.shape.mask[word])
	}
	for i := *s.chain(hash); i != 0; i = s.links[i-1].next {
		if s.links[i-1].tag == uint32(hash>>32) && s.flows[i-1].Match.accepts(&p.value) {
			visit(s.flows[i-1])
		}
	}
}

// readsOnly reports whether matches of this shape ask for no bit outside known.
func (s *shape) readsOnly(known *vector) bool {
	for _, word := range s.words {
		if s.mask[word]&^known[word] != 0 {
			return false
		}
	}
	return true
}

func (m Match) accepts(v *vector) bool {
	for i, word := range m.shape.words {
		if v[word]&m.shape.mask[word] != m.values[i] {
			return false
		}
	}
	return true
}

var noFlows partition

// partitionsOf returns those that may have a flow for p.
func (ix *index) partitionsOf(p *Packet) [2]*partition {
	return [2]*partition{cmp.Or(ix.byMetadata[p.Uint(Metadata)], &noFlows), &ix.anyMetadata}
}

// HasMetadata reports whether a flow in table is for this logical datapath.
func (b *Bridge) HasMetadata(table uint8, metadata uint64) bool {
	return b.index(table).byMetadata[metadata] != nil
}

// FlowsOf yields one logical datapath's flows in a table, but for the clauses
// of conjunctions.
func (b *Bridge) FlowsOf(table uint8, metadata uint64) iter.Seq[*Flow] {
	part := cmp.Or(b.index(table).byMetadata[metadata], &noFlows)
	return func(yield func(*Flow) bool) {
		for _, s := range part.plain {
			for _, f := range s.flows {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// lookup returns the flow that wins, if any. OpenFlow does not say which of
// several overlapping flows of equal priority does; rivals are the others.
func (b *Bridge) lookup(table uint8, p *Packet) (winner *Flow, rivals []*Flow) {
	ix := b.index(table)
	partitions := ix.partitionsOf(p)
	var best contest
	best.enterPlain(partitions, p)
	for _, key := range ix.satisfiedConjunctions(partitions, p, best.winner) {
		p.SetUint(conjID, uint64(key.id))
		best.enterPlain(partitions, p)
		p.SetUint(conjID, 0)
	}
	return best.winner, best.rivals
}

// pick returns the winner for 0, and its rivals from 1 up.
func pick(winner *Flow, rivals []*Flow, n int) *Flow {
	if n == 0 || len(rivals) == 0 {
		return winner
	}
	return rivals[min(n, len(rivals))-1]
}

// MaxTies bounds how many tied flows, or combinations of them, are worth trying.
const MaxTies = 64

// A contest keeps the flows of the highest priority, one for each list of actions.
type contest struct {
	winner *Flow
	rivals []*Flow
}

func (c *contest) enter(f *Flow) {
	alike := func(other *Flow) bool { return sameList(f.Actions, other.Actions) }
	switch {
	case c.winner == nil || f.Priority > c.winner.Priority:
		c.winner, c.rivals = f, nil
	case f.Priority < c.winner.Priority || len(c.rivals) == MaxTies:
	case !alike(c.winner) && !slices.ContainsFunc(c.rivals, alike):
		c.rivals = append(c.rivals, f)
	}
}

func (c *contest) enterPlain(partitions [2]*partition, p *Packet) {
	for _, part := range partitions {
		for _, s := range part.plain {
			if c.winner != nil && s.maxPriority < c.winner.Priority {
				break
			}
			s.each(p, c.enter)
		}
	}
}

// sameList is quick because a reader shares equal lists. Only the flows that a
// monitor has added have their own.
func sameList(a, b Actions) bool {
	if len(a) != len(b) {
		return false
	}
	return len(a) == 0 || &a[0] == &b[0] || reflect.DeepEqual(a, b)
}
