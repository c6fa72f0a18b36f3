package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"net/netip"
	"slices"
	"strings"
)

// A packet crosses between nodes by numbers that each node has its own copy of: a tunnel's address, the
// keys of a shared switch, a route. No node alone shows that its copy is wrong. So each says what it has
// and what it takes the others to have, and where those differ, a trace between the two decides.

// A topic is one thing of one node that the others must know.
type topic struct {
	kind topicKind
	// name is the chassis, the port or the subnet. Only a subnet's needs its network to be unique.
	network, name string
}

type topicKind string

const (
	tunnelAddress topicKind = "tunnel address"
	tunnelKeys    topicKind = "tunnel keys"
	route         topicKind = "route"
)

// A claim is what a node has, or takes another to have.
type claim struct {
	topic
	value string
}

// An ownClaim is a node's word on itself.
type ownClaim struct {
	topic
	// values are all right.
	values []string
	// end is a host whose connections depend on it.
	end end
	// required is set if every node with a host on that network must know it.
	required bool
}

// An end is a host that can stand for its node.
type end struct {
	segment
	port string
	addr netip.Addr
}

// A segment is the hosts of one address family that should reach each other, on whichever node.
type segment struct {
	network string
	ipv6    bool
}

// A summary is what one node says.
type summary struct {
	own     []ownClaim
	beliefs []claim
	ends    map[segment]end
}

// links gathers the summaries. It keeps each belief once, and a bit for each node that holds it.
// The zero value has none.
type links struct {
	own     map[int][]ownClaim
	ends    map[int]map[segment]end
	beliefs map[topic]map[string]*nodeSet
	// on has the nodes with a host on each segment.
	on map[segment]*nodeSet
}

// A nodeSet has nodes by their number.
type nodeSet struct{ bits big.Int }

func (s *nodeSet) add(node int) { s.bits.SetBit(&s.bits, node, 1) }

func (s *nodeSet) list() (nodes []int) {
	for node := range s.bits.BitLen() {
		if s.bits.Bit(node) == 1 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (l *links) add(node int, s summary) {
	if l.own == nil {
		l.own, l.ends = map[int][]ownClaim{}, map[int]map[segment]end{}
		l.beliefs, l.on = map[topic]map[string]*nodeSet{}, map[segment]*nodeSet{}
	}
	l.own[node], l.ends[node] = s.own, s.ends
	for segment := range s.ends {
		if l.on[segment] == nil {
			l.on[segment] = &nodeSet{}
		}
		l.on[segment].add(node)
	}
	// The copies let go of the rows that the strings are part of.
	for _, c := range s.beliefs {
		values := l.beliefs[c.topic]
		if values == nil {
			values = map[string]*nodeSet{}
			l.beliefs[topic{c.kind, strings.Clone(c.network), strings.Clone(c.name)}] = values
		}
		if values[c.value] == nil {
			values[strings.Clone(c.value)] = &nodeSet{}
		}
		values[c.value].add(node)
	}
}

// A dispute is one node's own word, against some others that all take it to be otherwise.
type dispute struct {
	ownClaim
	owner int
	// believed is empty if they know nothing of it.
	believed  string
	believers []int
}

// describe takes the names of the owner and of a believer.
func (d dispute) describe(owner, believer string) string {
	return fmt.Sprintf("for the %s of %s, %s has %s, and %s has %s",
		d.kind, d.name, owner, strings.Join(d.values, " and "), believer, cmp.Or(d.believed, "none"))
}

// disputes lists those between nodes that have hosts on one segment, the widest first.
func (l *links) disputes() (all []dispute) {
	for _, owner := range slices.Sorted(maps.Keys(l.own)) {
		for _, own := range l.own[owner] {
			var concerned, unaware nodeSet
			concerned.bits.SetBit(&l.on[own.end.segment].bits, owner, 0)
			unaware.bits.Set(&concerned.bits)
			beliefs := l.beliefs[own.topic]
			for _, value := range slices.Sorted(maps.Keys(beliefs)) {
				var holders nodeSet
				holders.bits.And(&beliefs[value].bits, &concerned.bits)
				unaware.bits.AndNot(&unaware.bits, &holders.bits)
				if !slices.Contains(own.values, value) && holders.bits.Sign() != 0 {
					all = append(all, dispute{own, owner, value, holders.list()})
				}
			}
			if own.required && unaware.bits.Sign() != 0 {
				all = append(all, dispute{own, owner, "", unaware.list()})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b dispute) int { return len(b.believers) - len(a.believers) })
	return all
}
