package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/netpol"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

func list(items []string) string {
	const most = 4
	return plaintext.List(items, most)
}

// denial names what denies a packet.
func (j *Judge) denial(v *visit, d decision) Answer {
	answer, acl := Answer{Outcome: Denied}, d.deciding
	switch {
	case acl == nil:
		answer.Reason = fmt.Sprintf("%s denies %s on %s", defaultDrop, v, v.datapath)
	case acl.isolates:
		answer.Policies = j.isolating(v, acl)
		subject := "the port"
		if port := v.subject(acl.direction()); port != nil {
			subject = j.pods().name(port)
		}
		by := "a " + acl.policy.Kind
		if len(answer.Policies) > 0 {
			by = names(answer.Policies)
		}
		answer.Reason = fmt.Sprintf("%s is isolated for %s by %s, and nothing allows %s",
			subject, strings.ToLower(string(acl.direction())), by, v)
	default:
		verb := "denies"
		if acl.action() == "reject" {
			verb = "rejects"
		}
		answer.Policies = []report.Policy{acl.policy}
		answer.Reason = fmt.Sprintf("%s %s %s", acl, verb, v)
	}
	if d.tied {
		answer.Reason += "; an ACL of the same priority allows it, and OVN may take either"
	} else if miss := j.rows().nearestMiss(v, acl); miss != "" {
		answer.Reason += "; " + miss
	}
	return answer
}

// subject is the port whose policies judge a connection of that direction, or nil.
func (v *visit) subject(d netpol.Direction) *topology.Port {
	if d == netpol.Ingress {
		return v.outport()
	}
	return v.inport()
}

// isolating returns the policies on whose account a default deny holds the port.
func (j *Judge) isolating(v *visit, deny *rule) []report.Policy {
	rows, direction := j.rows(), deny.direction()
	port := v.subject(direction)
	var sure, likely, possible []report.Policy
	for _, g := range rows.groups {
		if !g.has(port) {
			continue
		}
		policy, rules := rows.policyOf(g), rows.rulesOf(g.Row, g)
		i := slices.IndexFunc(rules, func(r *rule) bool { return r.policy.Name != "" })
		if policy.Kind == "" && i >= 0 {
			policy = rules[i].policy // older releases and captures mark only the ACLs
		}
		if policy.Kind != deny.policy.Kind {
			continue
		}
		hasRule := slices.ContainsFunc(rules, func(r *rule) bool { return r.direction() == direction })
		switch spec := j.pods().policy(policy.Name); {
		case policy.Kind == securityGroup, hasRule:
			sure = append(sure, policy)
		case deny.kubeOVN: // each policy has its own drop for each of its directions
		case spec != nil:
			if spec.Governs(direction) {
				sure = append(sure, policy)
			}
		case len(rules) == 0: // a group does not record its policy's directions
			likely = append(likely, policy)
		case rows.evaluable: // in an older capture, a likelier one would have no name
			possible = append(possible, policy)
		}
	}
	switch {
	case len(sure) > 0:
		return distinct(sure)
	case len(likely) > 0:
		return distinct(likely)
	}
	return distinct(possible)
}
