package audit

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/match"
)

// A gap is packets that a logical flow accepts and no flow does.
type gap struct {
	packets openflow.Pattern
	// member is the value that is missing, if the gap is due to one.
	member match.Member
	loose  bool // as in match.Term
	// base is what all of the term's packets have in common.
	base openflow.Pattern
}

// firstRequired picks a member of each clause that must have a flow here.
func firstRequired(term match.Term) (chosen []match.Member, ok bool) {
	for _, clause := range term.Clauses {
		i := slices.IndexFunc(clause.Members, func(m match.Member) bool { return !m.Optional })
		if i < 0 {
			return nil, false
		}
		chosen = append(chosen, clause.Members[i])
	}
	return chosen, !term.Optional
}

// none is the index of no clause.
const none = -1

// without returns the packets of a term that are in every chosen member but one.
func (in *instance) without(term match.Term, chosen []match.Member, leftOut int) openflow.Pattern {
	p := in.metadata.And(term.Base)
	for i, m := range chosen {
		if i != leftOut {
			p = p.And(m.Pattern)
		}
	}
	return p
}

// gaps tries each member of each clause beside one working choice from the
// others. A conjunction has a flow for each member, so that finds what the
// product of the clauses would, at the cost of their sum.
func (in *instance) gaps(term match.Term, chosen []match.Member) (gaps []gap) {
	if len(chosen) != 1 && !in.covers(in.without(term, chosen, none), term.Loose) {
		if found := in.chooseInstalled(term, chosen); found != nil {
			return found
		}
	}
	for i, clause := range term.Clauses {
		rest := in.without(term, chosen, i)
		for _, m := range clause.Members {
			if p := rest.And(m.Pattern); !m.Optional && !in.covers(p, term.Loose) {
				gaps = append(gaps, gap{p, m, term.Loose, term.Base})
			}
		}
	}
	return gaps
}

// chooseInstalled changes chosen to members that have flows. If there are none, it
// returns what is lost: a whole clause, or the whole term.
func (in *instance) chooseInstalled(term match.Term, chosen []match.Member) (gaps []gap) {
	lost := 0
	for i, clause := range term.Clauses {
		rest := in.without(term, chosen, i)
		installed := func(m match.Member) bool { return !m.Optional && in.hasClauseFlow(rest, m) }
		if found := slices.IndexFunc(clause.Members, installed); found >= 0 {
			chosen[i] = clause.Members[found]
			continue
		}
		lost++
		for _, m := range clause.Members {
			if !m.Optional {
				gaps = append(gaps, gap{rest.And(m.Pattern), m, term.Loose, term.Base})
			}
		}
	}
	switch p := in.without(term, chosen, none); {
	case in.covers(p, term.Loose):
		return nil
	case lost == 0 || lost == len(chosen):
		return []gap{{packets: p, loose: term.Loose}}
	}
	// Another logical flow's plain flow can stand in for a member.
	return slices.DeleteFunc(gaps, func(g gap) bool { return in.covers(g.packets, term.Loose) })
}

func (in *instance) hasClauseFlow(rest openflow.Pattern, m match.Member) bool {
	p := rest.And(m.Pattern)
	own := m.Pattern.Without(rest)
	found := func(s *flowSet) bool {
		if f := s.containing(p); f != nil {
			return len(own) == 0 || f.Match.Fixes(own)
		}
		return false
	}
	for _, clauses := range in.conjunctions {
		for i := range clauses {
			if found(&clauses[i]) {
				return true
			}
		}
	}
	return found(&in.own)
}

// covers reports whether the bridge accepts all of p in this logical flow's level.
func (in *instance) covers(p openflow.Pattern, loose bool) bool {
	if in.ownFlows(p, func(s *flowSet) *openflow.Flow { return s.containing(p) }) || in.shared.plain.containing(p) != nil {
		return true
	}
	if loose {
		return in.ownFlows(nil, func(s *flowSet) *openflow.Flow { return s.overlapping(p) }) ||
			in.shared.plain.within(p) != nil
	}
	free := prerequisiteFields.And(roundedFields)
	if in.ownFlows(nil, func(s *flowSet) *openflow.Flow { return s.nearlyContaining(p, free) }) {
		return true
	}
	return p.Fixes(roundedFields) && in.shared.plain.nearlyContaining(p, roundedFields) != nil
}

// ownFlows reports whether search finds a plain flow, or one in every clause of
// a conjunction. It marks those as expected, if p is given.
func (in *instance) ownFlows(p openflow.Pattern, search func(*flowSet) *openflow.Flow) bool {
	note := func(f *openflow.Flow, clause bool) {
		if p != nil && !in.expected[f] && !isWider(f.Match.Pattern(), p, clause) {
			in.expected[f] = true
		}
	}
	if f := search(&in.own); f != nil {
		note(f, false)
		return true
	}
	for _, clauses := range in.conjunctions {
		found := 0
		for ; found < len(clauses); found++ {
			f := search(&clauses[found])
			if f == nil {
				break
			}
			note(f, true)
		}
		if found == len(clauses) {
			return true
		}
	}
	return false
}
