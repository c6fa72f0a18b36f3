package match

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// This file lists the values that one comparison accepts. Ranges and
// negations are cut as finely as any release cuts them, so that each member
// lies within a single flow.

func (e *Expression) member(value, mask openflow.Bits) Member {
	return Member{Pattern: openflow.NewPattern(e.bits, value, mask), Symbol: e.name}
}

func (x *Expander) ports(e *Expression) (members []Member) {
	add := func(name, set string) {
		key, presence := x.scope.Port(e.name, name, set != "")
		if presence != Absent {
			m := e.member(openflow.Uint(uint64(key)), openflow.Ones(32))
			m.Value, m.Set = strconv.Quote(name), set
			m.Optional = presence == Possible
			members = append(members, m)
		}
	}
	for _, c := range e.constants {
		if c.kind == stringToken {
			add(c.text, "")
			continue
		}
		names, ok := x.scope.PortGroup(c.text)
		if !ok {
			x.err = fmt.Errorf("%w: @%s", ErrUnknownSet, c.text)
		}
		if !x.spend(len(names), 0) {
			return nil
		}
		for _, name := range names {
			add(name, "@"+c.text)
		}
	}
	return members
}

// numbers calls visit with each number of a constant. As in ovn-controller, an
// entry of an address set that is no number is passed over, and one that is
// too wide spoils the whole match.
func (x *Expander) numbers(e *Expression, c constant, visit func(n number, text string)) {
	if c.kind == numberToken {
		visit(c.number, c.text)
		return
	}
	addresses, ok := x.addressSets[c.text]
	if !ok {
		x.err = fmt.Errorf("%w: $%s", ErrUnknownSet, c.text)
	}
	for _, address := range addresses {
		t, _ := nextToken(address)
		n, ok := parseNumber(t.text)
		switch {
		case !ok:
		case !e.accepts(n):
			x.err = fmt.Errorf("%w: %s cannot be compared with %.50q of $%s", ErrInvalid, e.name, address, c.text)
			return
		default:
			visit(n, t.text)
		}
	}
}

func (x *Expander) listed(e *Expression) (members []Member) {
	if len(e.constants) == 1 {
		return x.membersOf(e, e.constants[0])
	}
	for _, c := range e.constants {
		more := x.membersOf(e, c)
		if !x.spend(len(more), 0) {
			return nil
		}
		members = append(members, more...)
	}
	return members
}

func (x *Expander) membersOf(e *Expression, c constant) (members []Member) {
	use := setUse{symbol: e.name, bits: e.bits}
	if c.kind == addressSetToken {
		use.set = "$" + c.text
		if known, ok := x.members[use]; ok {
			return known
		}
	}
	x.numbers(e, c, func(n number, text string) {
		m := e.member(n.value, n.mask)
		m.Value, m.Set = text, use.set
		members = append(members, m)
	})
	if use.set != "" && x.err == nil {
		x.members[use] = members
	}
	return members
}

func (x *Expander) unlisted(e *Expression) (members []Member) {
	var excluded []number
	for _, c := range e.constants {
		x.numbers(e, c, func(n number, _ string) { excluded = append(excluded, n) })
		if !x.spend(len(excluded), 0) {
			return nil
		}
	}
	// split fixes the highest of the bits that are left, until no excluded
	// number remains, or one is wholly matched.
	var split func(value, mask openflow.Bits, left uint8, excluded []number)
	split = func(value, mask openflow.Bits, left uint8, excluded []number) {
		if len(excluded) == 0 {
			members = append(members, e.member(value, mask))
			return
		}
		if left == 0 || !x.spend(len(excluded), 0) {
			return
		}
		bit := openflow.Uint(1).Shl(left - 1)
		var low, high []number
		tested := false
		for _, n := range excluded {
			if n.mask.And(openflow.Ones(left)).IsZero() {
				return
			}
			free := n.mask.And(bit).IsZero()
			tested = tested || !free
			if free || n.value.And(bit).IsZero() {
				low = append(low, n)
			}
			if free || !n.value.And(bit).IsZero() {
				high = append(high, n)
			}
		}
		if !tested {
			split(value, mask, left-1, excluded)
			return
		}
		split(value, mask.Or(bit), left-1, low)
		split(value.Or(bit), mask.Or(bit), left-1, high)
	}
	split(openflow.Bits{}, openflow.Bits{}, e.bits.Width, excluded)
	return members
}

// ordered lists the values below or above a bound: for each bit that can be
// the first to differ from it, those in which it is.
func ordered(e *Expression) (members []Member) {
	bound, all := e.constants[0].number.value, openflow.Ones(e.bits.Width)
	if strings.HasSuffix(e.relation, "=") {
		members = append(members, e.member(bound, all))
	}
	for i := range e.bits.Width {
		bit := openflow.Uint(1).Shl(i)
		mask, isSet := all.AndNot(openflow.Ones(i)), !bound.And(bit).IsZero()
		switch below := e.relation[0] == '<'; {
		case below && isSet:
			members = append(members, e.member(bound.AndNot(bit), mask))
		case !below && !isSet:
			members = append(members, e.member(bound.Or(bit), mask))
		}
	}
	return members
}
