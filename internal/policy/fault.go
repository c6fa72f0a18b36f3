package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// fault finds the first layer that is wrong, for a packet that the northbound ACLs allow.
// end is the flow that ended it.
func (j *Judge) fault(v *visit, intended decision, end *openflow.Flow) Answer {
	answer := Answer{Outcome: Broken, Layer: report.Southbound, Remedy: report.RecomputeNorthd}
	allowed := "no ACL denies the packet"
	needed := intended.passed
	if intended.deciding != nil {
		needed = append(needed, intended.deciding)
		allowed = intended.deciding.String() + " allows the packet"
	}
	if len(needed) > 0 {
		answer.Policies = []report.Policy{needed[len(needed)-1].policy}
	}
	cause, logical := j.southboundFault(v, needed, end)
	if cause == "" {
		answer.Layer, answer.Remedy = report.OpenFlow, report.RestartController
		cause, logical = j.bridgeFault(v, needed)
	}
	answer.Reason = allowed + ", but " + cause
	if logical.UUID != "" {
		answer.LogicalFlow = fmt.Sprintf("uuid=0x%s, %s, priority=%d, match=(%s), action=(%s)",
			tables.Hint(logical.UUID), topology.StageName(logical), logical.Int("priority"),
			logical.String("match"), logical.String("actions"))
	}

	var doubt string
	switch coverage := j.coverage(); {
	case answer.Layer == report.OpenFlow && coverage.MayLack(v.table):
		doubt = "the dump may lack flows of the ACLs"
	case answer.Layer == report.Southbound && coverage.Skewed:
		doubt = "one database's file is cut off before the other's last change"
	default:
		return answer
	}
	answer.Outcome, answer.Reason = Unknown, doubt+"; at face value, "+answer.Reason
	answer.Layer, answer.Remedy = "", report.CollectAgain
	return answer
}

// southboundFault returns "" if ovn-northd has done its part. needed are the rules that let the packet through.
func (j *Judge) southboundFault(v *visit, needed []*rule, end *openflow.Flow) (cause string, logical ovsdb.Row) {
	rows := j.rows()
	for _, acl := range needed {
		if _, ok := rows.flowOf(acl, v); !ok {
			return "ovn-northd has made no logical flow of " + itOr(acl, needed), logical
		}
	}
	taken := rows.ruleOf(v)
	if given := rows.decide(v, rows.south, taken); given.denies() {
		return rows.setBehind(v, needed, given.deciding) + " is behind the northbound one", logical
	}
	logical, exists := rows.flows[uint32(v.flow.Cookie)]
	actions := rows.flows[uint32(end.Cookie)].String("actions")
	meantToEnd := strings.Contains(actions, "drop") || strings.Contains(actions, "reject")
	if !exists || !meantToEnd || v.flow.Priority < priorityOffset || !rows.appliesTo(logical, v) {
		return "", logical
	}
	if slices.ContainsFunc(rows.on(v.datapath), func(acl *rule) bool { return acl.denies() && acl.made(logical, v) }) {
		return "", logical
	}
	return "the logical flow of an ACL that is gone or changed still denies it", logical
}

func itOr(acl *rule, needed []*rule) string {
	if acl == needed[len(needed)-1] && !acl.passes() {
		return "it"
	}
	return acl.String()
}

func (j *Judge) bridgeFault(v *visit, needed []*rule) (cause string, logical ovsdb.Row) {
	rows, where := j.rows(), j.network.Stages().Describe(v.datapath, v.table)
	_, exists := rows.flows[uint32(v.flow.Cookie)]
	taken := rows.ruleOf(v)
	// The bridge has taken a rule that should not match, rather than missed one above it.
	if isSurplus := taken != nil && !rows.matches(taken, v, rows.south); !exists || isSurplus || len(needed) == 0 {
		return fmt.Sprintf("a flow in %s that the southbound database does not ask for denies it", where), logical
	}
	lost := needed[0]
	for _, acl := range needed {
		if taken == nil || acl.tier <= taken.tier {
			lost = acl
		}
	}
	logical, _ = rows.flowOf(lost, v)
	return fmt.Sprintf("the bridge lacks the flow for %s in %s", itOr(lost, needed), where), logical
}

func (r *rows) matches(acl *rule, v *visit, with *sets) bool {
	misses, usable := r.misses(acl, v, with)
	return usable && !match.Certain(misses)
}

// setBehind names the southbound set that keeps the packet from one of the needed rules, or gives it to deny.
func (r *rows) setBehind(v *visit, needed []*rule, deny *rule) string {
	var differing []match.Miss
	for _, acl := range needed {
		misses, _ := r.misses(acl, v, r.south)
		differing = append(differing, misses...)
	}
	if deny != nil {
		misses, _ := r.misses(deny, v, r.north)
		differing = append(differing, misses...)
	}
	for _, miss := range differing {
		for _, value := range miss.Values {
			if name, ok := strings.CutPrefix(value, "@"); ok {
				return "the southbound port group " + name
			}
			name, ok := strings.CutPrefix(value, "$")
			if ok && !slices.Equal(r.north.addresses[name], r.south.addresses[name]) {
				return "the southbound address set " + name
			}
		}
	}
	return "a southbound address set or port group"
}

// flowOf returns a logical flow of a rule on the visit's switch. Equal ACLs share one, so its hint may name another.
func (r *rows) flowOf(acl *rule, v *visit) (first ovsdb.Row, ok bool) {
	for _, flow := range r.flows {
		if !acl.made(flow, v) || !r.appliesTo(flow, v) {
			continue
		}
		if !ok || flow.UUID < first.UUID {
			first, ok = flow, true
		}
	}
	return first, ok
}

func (r *rows) appliesTo(flow ovsdb.Row, v *visit) bool {
	return r.network.Stages().TableOf(flow) == v.table && slices.Contains(r.network.DatapathsOf(flow), v.datapath)
}

// tierTest begins the match of an ACL's logical flow, on a switch that has tiers.
var tierTest = regexp.MustCompile(`^reg\d+\[\d+\.\.\d+\] == (\d+) && `)

// made reports whether a logical flow of the visit's stage has the rule's tier, priority and match.
func (r *rule) made(flow ovsdb.Row, v *visit) bool {
	if r.place != v.place || flow.Int("priority") != r.priority+priorityOffset {
		return false
	}
	have, want := flow.String("match"), r.Row.String("match")
	if have == want {
		return true
	}
	tier := "0"
	if test := tierTest.FindStringSubmatch(have); test != nil {
		tier = test[1]
	}
	return tier == strconv.Itoa(r.tier) && strings.HasSuffix(have, "("+want+")")
}
