package match

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A Miss is a comparison that a packet fails, such as tcp.dst == {80, 443}.
// The zero Miss stands for a test whose result is not known.
type Miss struct {
	Symbol, Relation string
	// Values are as they were written. A set's name begins with "$" or "@".
	Values []string
}

// Certain reports whether a packet surely fails one of the tests.
func Certain(misses []Miss) bool {
	return slices.ContainsFunc(misses, func(m Miss) bool { return m.Symbol != "" })
}

// Misses returns the fewest tests that keep a packet from matching e, and so
// none if it matches. Its errors are Expand's.
func (x *Expander) Misses(e *Expression, scope Scope, p *openflow.Packet) ([]Miss, error) {
	x.scope = scope
	x.steps, x.err = 0, nil
	misses := x.misses(e, p)
	if x.err != nil {
		return nil, x.err
	}
	return misses, nil
}

// misses visits every operand, since an unknown set anywhere spoils the whole match.
func (x *Expander) misses(e *Expression, p *openflow.Packet) (misses []Miss) {
	presence := Possible
	switch e.operation {
	case allOf:
		for _, operand := range e.operands {
			misses = append(misses, x.misses(operand, p)...)
		}
		return misses
	case anyOf:
		misses = []Miss{{Symbol: "0"}}
		for i, operand := range e.operands {
			if other := x.misses(operand, p); i == 0 || distance(other) < distance(misses) {
				misses = other
			}
		}
		return misses
	case comparison:
		presence = x.compare(e, p)
	case residence:
		presence = x.scope.Resident(e.constants[0].text)
		if e.relation != "==" {
			presence = Present - presence
		}
	}
	switch presence {
	case Present:
		return nil
	case Possible:
		return []Miss{{}}
	}
	return []Miss{e.miss()}
}

// distance is least for a match, and next for what may be one.
func distance(misses []Miss) int {
	if Certain(misses) {
		return 1 + len(misses)
	}
	return min(1, len(misses))
}

func (e *Expression) miss() Miss {
	m := Miss{Symbol: e.name, Relation: e.relation}
	if e.operation == residence {
		m.Symbol = "is_chassis_resident"
	}
	sigils := map[tokenKind]string{addressSetToken: "$", portGroupToken: "@"}
	for _, c := range e.constants {
		m.Values = append(m.Values, sigils[c.kind]+c.text)
	}
	return m
}

func (x *Expander) compare(e *Expression, p *openflow.Packet) Presence {
	if e.symbol.port {
		return x.comparePort(e, uint32(p.Uint(e.bits.Field)))
	}
	accepts := func(m Member) bool { return m.Pattern.Accepts(p) }
	found := false
	if e.relation == "==" || e.relation == "!=" {
		for _, c := range e.constants {
			found = slices.ContainsFunc(x.membersOf(e, c), accepts) || found
		}
	} else {
		found = slices.ContainsFunc(ordered(e), accepts)
	}
	if found == (e.relation == "!=") {
		return Absent
	}
	return Present
}

func (x *Expander) comparePort(e *Expression, want uint32) (best Presence) {
	for _, c := range e.constants {
		names, grouped := []string{c.text}, c.kind != stringToken
		if grouped {
			var ok bool
			if names, ok = x.scope.PortGroup(c.text); !ok {
				x.err = fmt.Errorf("%w: @%s", ErrUnknownSet, c.text)
			}
		}
		for _, name := range names {
			if key, presence := x.scope.Port(e.name, name, grouped); key == want {
				best = max(best, presence)
			}
		}
	}
	return best
}
