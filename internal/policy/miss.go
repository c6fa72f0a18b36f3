package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/match"
)

// A nearMiss is how a packet differs from those that a rule allows.
type nearMiss struct {
	rule *rule
	// protocol is set if the rule is for another.
	protocol         string
	ports, addresses []match.Miss
}

// distance puts a wrong port first: the rule is then surely meant for this client.
func (m *nearMiss) distance() (distance int) {
	if len(m.ports) > 0 {
		distance++
	}
	if m.protocol != "" {
		distance += 2
	}
	if len(m.addresses) > 0 {
		distance += 4
	}
	return distance
}

// nearestMiss describes the rule that comes closest to allowing a packet ahead of
// deny, which is nil for the default. It returns "" if none is for this port, and
// for a deny that a policy spells out.
func (r *rows) nearestMiss(v *visit, deny *rule) string {
	isExplicit := deny != nil && !deny.isolates && deny.policy.Kind != plainACL
	if isExplicit || !r.evaluable || v.protocol() == "" {
		return ""
	}
	var nearest []*nearMiss
	for _, acl := range r.on(v.datapath) {
		if deny != nil && compareRules(acl, deny) >= 0 {
			break
		}
		if acl.place != v.place || acl.denies() || acl.passes() {
			continue
		}
		if deny != nil && acl.policy.Kind != deny.policy.Kind {
			continue // such as the platform's own allow for the node's probes
		}
		switch m := r.nearMiss(acl, v); {
		case m == nil:
		case len(nearest) == 0 || m.distance() < nearest[0].distance():
			nearest = []*nearMiss{m}
		case m.distance() == nearest[0].distance():
			nearest = append(nearest, m)
		}
	}
	if len(nearest) == 0 {
		return ""
	}
	// Rows have no order of their own, and the answer should not depend on their UUIDs.
	var texts []string
	for _, m := range nearest {
		texts = append(texts, r.describe(m, v))
	}
	return slices.Min(texts)
}

// nearMiss returns nil if a rule fails on more than the protocol, the destination's port and the addresses.
func (r *rows) nearMiss(acl *rule, v *visit) *nearMiss {
	misses, usable := r.misses(acl, v, r.north)
	// Kube-OVN gives a policy without rules an allow for an empty set.
	if !usable || len(misses) == 0 || strings.HasSuffix(acl.part, " all") {
		return nil
	}
	m := &nearMiss{rule: acl}
	for _, miss := range misses {
		switch miss.Symbol {
		case "tcp.dst", "udp.dst", "sctp.dst":
			m.ports = append(m.ports, miss)
		case "ip4.src", "ip6.src", "ip4.dst", "ip6.dst":
			m.addresses = append(m.addresses, miss)
		case "ip.proto":
			number, _ := strconv.ParseUint(miss.Values[0], 0, 8) // anything else is no protocol with ports
			if m.protocol = protocols[uint8(number)]; m.protocol == "" {
				return nil
			}
		default:
			return nil
		}
	}
	return m
}

// namesPort is false for a range of another protocol's ports, of which a miss has only one end.
func (m *nearMiss) namesPort() bool {
	if len(m.ports) == 0 {
		return false
	}
	return m.protocol == "" || m.ports[0].Relation == "=="
}

var portRelations = map[string]string{
	"==": "port ", "!=": "any port but ",
	"<": "only ports below ", "<=": "no port above ", ">": "only ports above ", ">=": "no port below ",
}

func (r *rows) describe(m *nearMiss, v *visit) string {
	tuple := v.packet.Tuple()
	var allows, has []string
	if m.protocol != "" {
		allows, has = append(allows, m.protocol), append(has, v.protocol())
	}
	if m.namesPort() {
		allows = append(allows, portRelations[m.ports[0].Relation]+list(m.ports[0].Values))
		has = append(has, fmt.Sprint(tuple.Dst.Port()))
	}
	var packet []string
	if len(has) > 0 {
		packet = append(packet, "has "+strings.Join(has, " "))
	}
	if len(m.addresses) > 0 {
		miss, word, addr := m.addresses[0], "from", tuple.Src.Addr()
		if strings.HasSuffix(miss.Symbol, ".dst") {
			word, addr = "to", tuple.Dst.Addr()
		}
		if len(allows) == 0 {
			allows = append(allows, "packets")
		}
		allows = append(allows, word, r.addresses(miss))
		packet = append(packet, fmt.Sprintf("is %s %s", word, addr))
	}
	return fmt.Sprintf("%s allows %s; the packet %s", m.rule, strings.Join(allows, " "), strings.Join(packet, " and "))
}

// addresses lists those that a comparison accepts.
func (r *rows) addresses(miss match.Miss) string {
	var all []string
	for _, value := range miss.Values {
		if name, isSet := strings.CutPrefix(value, "$"); isSet {
			all = append(all, r.north.addresses[name]...)
		} else {
			all = append(all, value)
		}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	switch {
	case miss.Relation != "==":
		return "addresses other than " + list(all)
	case len(all) == 0:
		return "an address set that is empty"
	}
	return list(all)
}
