package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/netpol"
	"github.com/ovnverify/ovnverify/internal/report"
)

// againstKubernetes revises a denial that a NetworkPolicy should have prevented. Only
// the NetworkPolicies' own default deny and the baseline rank below their allows.
func (j *Judge) againstKubernetes(v *visit, d decision, denial Answer) Answer {
	deny := d.deciding
	if deny == nil || v.protocol() == "" {
		return denial
	}
	isolates := deny.isolates && deny.policy.Kind == networkPolicy
	if !isolates && deny.policy.Kind != baselinePolicy {
		return denial
	}
	pods := j.pods()
	unchecked := func(why string) Answer {
		denial.Reason += notRuledOut("a stale address set or port group", why)
		denial.Wants.Pods = pods.wanted(v)
		return denial
	}
	conn := pods.connection(v, deny.direction())
	if conn.Pod == nil {
		return unchecked("the pods' labels and NetworkPolicies were not read")
	}
	verdict := pods.Judge(conn)
	allowing := slices.DeleteFunc(verdict.Allowing, func(p *netpol.Policy) bool { return !j.servesNetwork(p, deny) })
	switch {
	case len(allowing) > 0:
		policy := report.Policy{Kind: networkPolicy, Name: allowing[0].Key()}
		return northboundFault(deny, []report.Policy{policy},
			fmt.Sprintf("%s allows the packet, but %s", policy, j.lackOf(policy, v, conn)))
	case verdict.Partial:
		return unchecked("not all NetworkPolicies and namespaces were read")
	case !onDefaultNetwork(deny) && len(verdict.Isolating) == 0:
		return unchecked("the ACLs may be those of a secondary network's policies")
	case isolates && len(verdict.Isolating) == 0:
		return northboundFault(deny, denial.Policies, fmt.Sprintf(
			"no NetworkPolicy isolates the pod %s for %s, but the northbound database still has it in a default deny",
			conn.Pod.Key(), strings.ToLower(string(conn.Direction))))
	case verdict.NeedsPeer && pods.mayBePod(v, conn):
		return unchecked(fmt.Sprintf("the pod at %s was not read", conn.PeerAddr))
	}
	return denial
}

func northboundFault(deny *rule, policies []report.Policy, reason string) Answer {
	answer := Answer{
		Outcome: Broken, Reason: reason, Policies: policies,
		Layer: report.Northbound, Remedy: report.LookAtOVNKubernetesPolicy,
	}
	if deny.kubeOVN {
		answer.Remedy = report.LookAtKubeOVNPolicy
	}
	return answer
}

// connection has no Pod if the one whose policies apply is not known.
func (p *pods) connection(v *visit, direction netpol.Direction) netpol.Connection {
	tuple := v.packet.Tuple()
	own, peer := tuple.Dst.Addr(), tuple.Src.Addr()
	if direction == netpol.Egress {
		own, peer = peer, own
	}
	conn := netpol.Connection{
		Direction: direction, PeerAddr: peer,
		Protocol: strings.ToUpper(v.protocol()), Port: tuple.Dst.Port(),
	}
	if port := v.subject(direction); port != nil {
		conn.Pod = p.byKey(podOf(port))
	}
	if conn.Pod != nil {
		conn.Peer = p.at(v, peer, slices.Contains(conn.Pod.IPs, own))
	}
	return conn
}

// mayBePod reports whether there is a sign that the peer is a pod, though it is not among the objects.
func (p *pods) mayBePod(v *visit, conn netpol.Connection) bool {
	if port := p.portAt(v, conn.PeerAddr); port != nil {
		return podOf(port) != ""
	}
	return p.byAddress[conn.PeerAddr] != ""
}

func onDefaultNetwork(acl *rule) bool {
	controller := acl.Get("external_ids", keyController)
	return controller == "" || controller == defaultController
}

// servesNetwork reports whether a policy is for the network of an ACL. ovn-kubernetes
// gives the ACLs of a secondary network's own policies the same external_ids.
func (j *Judge) servesNetwork(p *netpol.Policy, acl *rule) bool {
	rows, policy := j.rows(), report.Policy{Kind: networkPolicy, Name: p.Key()}
	return onDefaultNetwork(acl) || slices.ContainsFunc(rows.groups, func(g *group) bool {
		sameNetwork := g.Get("external_ids", keyController) == acl.Get("external_ids", keyController)
		return sameNetwork && rows.policyOf(g) == policy
	})
}

// lackOf says what the northbound rows of a policy lack, for a connection that it allows.
func (j *Judge) lackOf(policy report.Policy, v *visit, conn netpol.Connection) string {
	rows := j.rows()
	var own []*group
	for _, g := range rows.groups {
		if rows.policyOf(g) == policy {
			own = append(own, g)
		}
	}
	if len(own) > 0 && !slices.ContainsFunc(own, func(g *group) bool { return g.has(v.subject(conn.Direction)) }) {
		return fmt.Sprintf("its northbound port group %s lacks the pod %s", own[0].String("name"), conn.Pod.Key())
	}
	var sets []string
	for _, acl := range rows.on(v.datapath) {
		if acl.policy != policy || acl.place != v.place {
			continue
		}
		m := rows.nearMiss(acl, v)
		if m == nil || m.protocol != "" || len(m.ports) > 0 || m.addresses[0].Relation != "==" {
			continue
		}
		for _, value := range m.addresses[0].Values {
			if name, isSet := strings.CutPrefix(value, "$"); isSet {
				sets = append(sets, name)
			}
		}
	}
	if len(sets) == 0 || conn.Peer == nil {
		return "no northbound ACL of it does"
	}
	slices.Sort(sets)
	return fmt.Sprintf("its northbound address set %s lacks %s, the address of the pod %s",
		strings.Join(slices.Compact(sets), " or "), conn.PeerAddr, conn.Peer.Key())
}
