package match

import (
	"slices"
	"strings"
)

// actionNeeds has the prerequisites of actions, by name.
var actionNeeds = map[string]*Expression{}

func defineActions() {
	for prerequisite, actions := range map[string]string{
		"ip": "arp nd_ns ct_next ct_commit ct_commit_nat ct_commit_to_zone ct_lb ct_lb_mark ct_lb_mark_local " +
			"ct_dnat ct_snat ct_dnat_in_czone ct_snat_in_czone",
		"ip4":   "icmp4 icmp4_error",
		"ip6":   "icmp6 icmp6_error put_nd_ra_opts",
		"tcp":   "tcp_reset",
		"udp":   "dns_lookup",
		"sctp":  "sctp_abort",
		"nd_ns": "nd_na nd_na_router",
	} {
		for action := range strings.FieldsSeq(actions) {
			actionNeeds[action] = symbols[prerequisite].holds
		}
	}
}

// ForActions narrows e to the packets that a logical flow's actions can be
// applied to, as ovn-controller does: "ip.ttl--" needs an IP packet.
func (e *Expression) ForActions(actions string) *Expression {
	all := []*Expression{e}
	skipped := 0 // the depth inside an action whose block works on another packet
	var previous *Expression
	for t, rest := nextToken(actions); t.kind != endToken; t, rest = nextToken(rest) {
		var need *Expression
		switch {
		case t.text == "{" && skipped > 0, t.text == "{" && previous != nil:
			skipped++
		case t.text == "}" && skipped > 0:
			skipped--
		case t.kind == nameToken && skipped == 0:
			need = actionNeeds[t.text]
			if s := symbols[t.text]; need == nil && s != nil {
				need = s.prerequisite
			}
		}
		if need != nil && !slices.Contains(all, need) {
			all = append(all, need)
		}
		previous = need
	}
	return combine(allOf, all)
}
