package openflow

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"
)

// A clause that many ACLs have, such as "tcp.dst == 80", is one flow with an
// action for each of them. Going through those for every packet would cost
// VIPs times ACLs. So such a flow's actions are indexed, and what a combination
// of such flows completes by itself is worked out once.

// manyConjunctions is how many actions make a clause's flow worth an index.
const manyConjunctions = 16

// A conjunctionKey names a conjunction: its clauses count only within one priority.
type conjunctionKey struct {
	id       uint32
	priority uint16
}

// A sharedClause is a flow that is in many conjunctions.
type sharedClause struct {
	flow   *Flow
	number uint32
	// clauses has a bit for each clause that the flow is, by conjunction.
	clauses map[uint32]uint64
}

// sharedClauses are those of one table.
type sharedClauses struct {
	byFlow map[*Flow]*sharedClause

	mu sync.Mutex
	// completed is by the numbers of some flows that matched together.
	completed map[string][]conjunctionKey
}

func (s *sharedClauses) add(f *Flow) {
	if len(f.Actions) < manyConjunctions {
		return
	}
	if s.byFlow == nil {
		s.byFlow, s.completed = map[*Flow]*sharedClause{}, map[string][]conjunctionKey{}
	}
	shared := &sharedClause{f, uint32(len(s.byFlow)), make(map[uint32]uint64, len(f.Actions))}
	for _, action := range f.Actions {
		if c, ok := action.(Conjunction); ok {
			shared.clauses[c.ID] |= 1 << (c.Clause - 1)
		}
	}
	s.byFlow[f] = shared
}

// completedBy returns the conjunctions that need no flow but these.
func (s *sharedClauses) completedBy(shared []*sharedClause) []conjunctionKey {
	var name []byte
	for _, clause := range shared {
		name = binary.LittleEndian.AppendUint32(name, clause.number)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	complete, known := s.completed[string(name)]
	if !known {
		var flows []*Flow
		for _, clause := range shared {
			flows = append(flows, clause.flow)
		}
		complete = slices.Clone(highest(completed(flows, nil)))
		s.completed[string(name)] = complete
	}
	return complete
}

// completed returns the conjunctions that flows complete, together with shared
// ones that do not complete them alone.
func completed(flows []*Flow, shared []*sharedClause) (complete []conjunctionKey) {
	met := map[conjunctionKey]uint64{}
	for _, f := range flows {
		for _, action := range f.Actions {
			c, ok := action.(Conjunction)
			if !ok {
				continue
			}
			key := conjunctionKey{c.ID, f.Priority}
			before := met[key]
			for _, other := range shared {
				if other.flow.Priority == f.Priority {
					before |= other.clauses[c.ID]
				}
			}
			met[key] = before | 1<<(c.Clause-1)
			if met[key] != before && bits.OnesCount64(met[key]) == int(c.Clauses) {
				complete = append(complete, key)
			}
		}
	}
	return complete
}

// highest sorts conjunctions by priority, and keeps as many as could be told apart in a tie.
func highest(keys []conjunctionKey) []conjunctionKey {
	slices.SortStableFunc(keys, func(a, b conjunctionKey) int { return cmp.Compare(b.priority, a.priority) })
	return keys[:min(len(keys), MaxTies)]
}

// satisfiedConjunctions returns the conjunctions that p meets at a priority
// above the plain winner's, highest first.
func (ix *index) satisfiedConjunctions(partitions [2]*partition, p *Packet, winner *Flow) []conjunctionKey {
	var flows []*Flow
	var shared []*sharedClause
	visit := func(f *Flow) {
		switch clause := ix.shared.byFlow[f]; {
		case winner != nil && f.Priority <= winner.Priority:
		case clause != nil:
			shared = append(shared, clause)
		default:
			flows = append(flows, f)
		}
	}
	for _, part := range partitions {
		for _, s := range part.clauses {
			s.each(p, visit)
		}
	}
	var complete []conjunctionKey
	if len(flows) > 0 {
		complete = completed(flows, shared)
	}
	if len(shared) > 0 {
		complete = append(complete, ix.shared.completedBy(shared)...)
	}
	return highest(complete)
}
