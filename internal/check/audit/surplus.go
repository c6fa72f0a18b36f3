package audit

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/match"
)

// mostSurplus ends a search in which each flow found is tried with every member of a set.
const mostSurplus = 200

// findSurplus reports flows of a current logical flow that it no longer asks
// for, such as that of an address which has left its set.
func (a *auditor) findSurplus(in *instance) {
	var surplus []*openflow.Flow
	judge := func(s *flowSet, clause bool) {
		for _, f := range s.flows {
			if in.expected[f] {
				continue
			}
			flow := f.Match.Pattern()
			if len(surplus) == mostSurplus {
				a.counts.FlowsNotCompared++
			} else if !slices.ContainsFunc(in.terms, func(t match.Term) bool { return agrees(flow, t, clause) }) {
				surplus = append(surplus, f)
			}
		}
	}
	judge(&in.own, false)
	for _, clauses := range in.conjunctions {
		for i := range clauses {
			judge(&clauses[i], true)
		}
	}
	a.reportSurplus(in, surplus)
}

func agrees(flow openflow.Pattern, term match.Term, clause bool) bool {
	fits := func(p openflow.Pattern) bool { return flow.Overlaps(p) && !isWider(flow, p, clause) }
	for _, c := range term.Clauses {
		if !slices.ContainsFunc(c.Members, func(m match.Member) bool { return fits(m.Pattern) }) {
			return false
		}
	}
	return fits(term.Base)
}

var addressFields = []openflow.Pattern{
	openflow.Fields("ip_src"), openflow.Fields("ip_dst"), openflow.Fields("ipv6_src"), openflow.Fields("ipv6_dst"),
}

// isWider reports whether a flow accepts more addresses than p does. A clause
// leaves the fields of the other clauses open.
func isWider(flow, p openflow.Pattern, clause bool) bool {
	open := p.Without(flow)
	return slices.ContainsFunc(addressFields, func(field openflow.Pattern) bool {
		inFlow := !clause || flow.Fixes(field)
		return inFlow && open.Fixes(field)
	})
}
