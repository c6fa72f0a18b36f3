package match

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A Presence says whether a node has flows for something.
type Presence uint8

// The presences.
const (
	Absent Presence = iota
	Possible
	Present
)

// A Scope resolves the names in an expression, for one pipeline of one datapath.
type Scope interface {
	// Port returns the key of a logical port or multicast group that a symbol,
	// "inport" or "outport", is compared with: directly, or as a group's member.
	Port(symbol, name string, grouped bool) (key uint32, presence Presence)
	PortGroup(name string) (ports []string, ok bool)
	// Resident answers is_chassis_resident.
	Resident(port string) Presence
}

// A Term is one alternative of an expression: the packets of Base that are
// also in some member of every clause. Base and the clauses never contradict
// each other, whichever members are chosen.
type Term struct {
	Base    openflow.Pattern
	Clauses []Clause
	// Optional terms may have no flows on this node.
	Optional bool
	// Loose terms also test something unknown.
	Loose bool
}

// A Clause is a set of values for one field.
type Clause struct {
	Members []Member
	field   openflow.Pattern
}

// A Member is one value of a clause.
type Member struct {
	Pattern openflow.Pattern
	// Symbol is the field. Value is as it was written, and empty for a part of
	// a range or of a negation.
	Symbol, Value string
	// Set is the address set, as "$name", or the port group, as "@name".
	Set      string
	Optional bool
}

// An Expander expands expressions that share address sets.
type Expander struct {
	addressSets map[string][]string
	members     map[setUse][]Member

	scope Scope
	steps int
	err   error
}

type setUse struct {
	set, symbol string
	bits        openflow.Range
}

// NewExpander takes the addresses of each set, by its name.
func NewExpander(addressSets map[string][]string) *Expander {
	return &Expander{addressSets: addressSets, members: map[setUse][]Member{}}
}

// Expand returns the terms of e, which are none if no packet can match. Its
// errors are ErrInvalid, ErrTooLarge and ErrUnknownSet.
func (x *Expander) Expand(e *Expression, scope Scope) ([]Term, error) {
	x.scope = scope
	x.steps, x.err = 0, nil
	terms := x.expand(e)
	if x.err != nil {
		return nil, x.err
	}
	return terms, nil
}

// spend reports whether the expansion may go on.
func (x *Expander) spend(steps, terms int) bool {
	x.steps += steps
	tooMany := x.steps > maxSteps || terms > maxTerms
	if tooMany && x.err == nil {
		x.err = fmt.Errorf("%w: it has too many alternatives", ErrTooLarge)
	}
	return x.err == nil
}

var always = []Term{{}}

func (x *Expander) expand(e *Expression) (terms []Term) {
	if e.terms != nil {
		return e.terms
	}
	switch e.operation {
	case allOf:
		terms = always
		for _, operand := range e.operands {
			terms = x.product(terms, x.expand(operand))
		}
	case anyOf:
		for _, operand := range e.operands {
			if x.spend(1, len(terms)) {
				terms = append(terms, x.expand(operand)...)
			}
		}
	case comparison:
		terms = x.comparison(e)
	case residence:
		presence := x.scope.Resident(e.constants[0].text)
		if presence == Possible || (presence == Present) == (e.relation == "==") {
			terms = []Term{{Optional: presence == Possible}}
		}
	case unknownTest:
		terms = []Term{{Loose: true}}
	}
	return terms
}

func (x *Expander) product(left, right []Term) (terms []Term) {
	if len(left) == 1 && &left[0] == &always[0] {
		return right
	}
	for _, a := range left {
		for _, b := range right {
			if !x.spend(1, len(terms)) {
				return nil
			}
			if both, ok := x.intersect(a, b); ok {
				terms = append(terms, both)
			}
		}
	}
	return terms
}

func (x *Expander) intersect(a, b Term) (Term, bool) {
	switch {
	case !a.Base.Overlaps(b.Base):
		return Term{}, false
	case b.Clauses == nil && !b.Optional && !b.Loose && b.Base.Contains(a.Base):
		return a, true // a prerequisite that is met already
	}
	t := Term{Base: a.Base.And(b.Base), Optional: a.Optional || b.Optional, Loose: a.Loose || b.Loose}
	for _, clause := range slices.Concat(a.Clauses, b.Clauses) {
		if t.Base.Fixes(clause.field) {
			clause = x.merge(clause, Clause{Members: []Member{{Pattern: t.Base}}})
		}
		// Clauses on the same bits are not independent, so they become one.
		var others []Clause
		for _, earlier := range t.Clauses {
			if earlier.field.Fixes(clause.field) {
				clause = x.merge(earlier, clause)
			} else {
				others = append(others, earlier)
			}
		}
		if len(clause.Members) == 0 || !x.spend(len(t.Clauses), 0) {
			return Term{}, false
		}
		t.Clauses = append(others, clause)
	}
	return t, true
}

// merge returns the values that are in both clauses.
func (x *Expander) merge(a, b Clause) Clause {
	merged := Clause{field: a.field.And(b.field)}
	if !x.spend(len(a.Members)*len(b.Members), 0) {
		return merged
	}
	for _, m := range a.Members {
		for _, other := range b.Members {
			if !m.Pattern.Overlaps(other.Pattern) {
				continue
			}
			both := m
			if m.Value == "" && other.Value != "" {
				both = other
			}
			both.Pattern, both.Optional = m.Pattern.And(other.Pattern), m.Optional || other.Optional
			merged.Members = append(merged.Members, both)
		}
	}
	return merged
}

func (x *Expander) comparison(e *Expression) []Term {
	var members []Member
	switch {
	case x.err != nil:
	case e.symbol.port:
		members = x.ports(e)
	case e.relation == "==":
		members = x.listed(e)
	case e.relation == "!=":
		members = x.unlisted(e)
	default:
		members = ordered(e)
	}
	switch {
	case len(members) == 0:
		return nil
	case len(members) == 1 && members[0].Set == "", e.symbol.nominal && !e.symbol.port:
		// Other fields depend on a protocol, so each is an alternative of its own.
		terms := make([]Term, len(members))
		for i, m := range members {
			terms[i] = Term{Base: m.Pattern, Optional: m.Optional}
		}
		return terms
	}
	field := openflow.NewPattern(e.bits, openflow.Bits{}, openflow.Ones(e.bits.Width))
	return []Term{{Clauses: []Clause{{members, field}}}}
}
