package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/netpol"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// The kinds of policy that more than one platform has, or that code tells apart.
const (
	networkPolicy  = "NetworkPolicy"
	adminPolicy    = "AdminNetworkPolicy"
	baselinePolicy = "BaselineAdminNetworkPolicy"
	egressFirewall = "EgressFirewall"
	securityGroup  = "SecurityGroup"
	plainACL       = "ACL"
)

// ovn-kubernetes' external_ids.
const (
	keyOwnerType      = "k8s.ovn.org/owner-type"
	keyOwnerName      = "k8s.ovn.org/name"
	keyController     = "k8s.ovn.org/owner-controller"
	defaultController = "default-network-controller"
)

const keyNeutronRule = "neutron:security_group_rule_id"

// securityGroupDrops are the port groups whose drop all security groups share, in Neutron and in Kube-OVN.
var securityGroupDrops = []string{"neutron_pg_drop", "ovn.sg.kubeovn_deny_all"}

// An owner is what an ACL was made for.
type owner struct {
	// policy has only a Kind for a default deny that several policies share.
	policy report.Policy
	// part is the rule within the policy, such as "ingress rule 0", if that is known.
	part string
	// isolates is set for a default deny: it drops what no policy of that kind allows.
	isolates bool
	// kubeOVN is set for that platform's.
	kubeOVN bool
}

func owned(kind, name string) owner { return owner{policy: report.Policy{Kind: kind, Name: name}} }

func defaultDeny(kind string) owner { return owner{policy: report.Policy{Kind: kind}, isolates: true} }

// String names a rule for a message.
func (r *rule) String() string {
	switch {
	case r.policy.Kind == plainACL:
		name := r.Row.String("name")
		if name != "" {
			name += ", "
		}
		return fmt.Sprintf("the ACL %s%s (%s, priority %d: %s)",
			name, r.UUID, r.Row.String("direction"), r.priority, plaintext.Brief(r.Row.String("match")))
	case r.isolates:
		return "the default deny of " + strings.TrimSpace(r.policy.String())
	case r.part != "":
		return r.part + " of " + r.policy.String()
	}
	return r.policy.String()
}

// ownerOf goes by external_ids, since an ACL's name is cut to 63 characters. g is nil for a switch's own ACL.
func (r *rows) ownerOf(acl ovsdb.Row, g *group) owner {
	id := func(key string) string { return acl.Get("external_ids", key) }
	switch {
	case id(keyOwnerType) != "":
		return ovnKubernetesOwner(acl)
	case id("default-deny-policy-type") != "": // this and the next two are of releases before the owner types
		return defaultDeny(networkPolicy)
	case id("namespace") != "" && id("policy") != "":
		return owned(networkPolicy, id("namespace")+"/"+id("policy"))
	case id("egressFirewall") != "":
		return owned(egressFirewall, id("egressFirewall")+"/default")
	case g == nil && id("parent") != "":
		return owned("Subnet", id("parent"))
	case g == nil:
	case slices.Contains(securityGroupDrops, g.String("name")) && acl.String("action") == "drop":
		return defaultDeny(securityGroup)
	case id("parent") == "" && id(keyNeutronRule) == "": // someone else has added it to the group
	case r.policyOf(g).Kind != "":
		return groupsOwner(acl, r.policyOf(g))
	}
	return owned(plainACL, cmp.Or(acl.String("name"), acl.UUID))
}

// ovnKubernetesOwner takes the row of an ACL or of a port group.
func ovnKubernetesOwner(row ovsdb.Row) owner {
	id := func(key string) string { return row.Get("external_ids", key) }
	o := owned(id(keyOwnerType), id(keyOwnerName))
	switch o.policy.Kind {
	case "NetpolNamespace":
		if id("type") == "defaultDeny" {
			return defaultDeny(networkPolicy)
		}
	case networkPolicy:
		o.policy.Name = strings.Replace(o.policy.Name, ":", "/", 1)
	case egressFirewall:
		o.policy.Name += "/default" // a namespace has only one
		o.part = "rule " + id("rule-index")
	}
	if index := id("gress-index"); index != "" {
		o.part = strings.ToLower(id("direction")) + " rule " + index
	}
	return o
}

// groupsOwner is for an ACL of Kube-OVN or of Neutron, whose port group names the policy.
func groupsOwner(acl ovsdb.Row, policy report.Policy) owner {
	o := owner{policy: policy, kubeOVN: acl.Get("external_ids", "parent") != ""}
	o.isolates = policy.Kind == networkPolicy && acl.String("action") == "drop"
	// Kube-OVN names the others KIND/NAME/DIRECTION/FAMILY/INDEX.
	if words := strings.Split(acl.String("name"), "/"); len(words) == 5 {
		o.part = words[2] + " rule " + words[4]
		if policy.Kind == "ClusterNetworkPolicy" {
			o.policy.Name = words[1] // the group's has dots for dashes
		}
	}
	if id := acl.Get("external_ids", keyNeutronRule); id != "" {
		o.part = "rule " + id
	}
	return o
}

// policyOf returns the policy whose pods or machines a group holds. Its Kind is empty if there is none.
func (r *rows) policyOf(g *group) report.Policy {
	id := func(key string) string { return g.Get("external_ids", key) }
	switch {
	case id(keyOwnerType) == networkPolicy:
		return ovnKubernetesOwner(g.Row).policy
	case id("np") != "" && id("node") == "": // Kube-OVN's groups of a node's pods have np too
		return report.Policy{Kind: networkPolicy, Name: r.withoutPrefix(id("np"), g)}
	case id("sg") == "kubeovn_deny_all":
		return report.Policy{}
	}
	for _, by := range [][2]string{
		{"anp", adminPolicy}, {"banp", baselinePolicy}, {"cnp", "ClusterNetworkPolicy"},
		{"sg", securityGroup}, {"neutron:security_group_id", securityGroup},
	} {
		if name := id(by[0]); name != "" {
			return report.Policy{Kind: by[1], Name: name}
		}
	}
	return report.Policy{}
}

// withoutPrefix undoes the "np" that Kube-OVN puts before a name that begins
// with a digit. Only the name of the group's drop tells that from a policy named so.
func (r *rows) withoutPrefix(key string, g *group) string {
	namespace, name, _ := strings.Cut(key, "/")
	if len(name) < 3 || !strings.HasPrefix(name, "np") || name[2] < '0' || name[2] > '9' {
		return key
	}
	for _, uuid := range g.Strings("acls") {
		if strings.HasPrefix(r.acls[uuid].String("name"), namespace+"/"+name[2:3]) {
			return namespace + "/" + name[2:]
		}
	}
	return key
}

// direction is that of the connections that a rule is for, as its pods see them.
// Older releases of ovn-kubernetes wrote egress rules as to-lport.
func (r *rule) direction() netpol.Direction {
	for _, key := range []string{"direction", "default-deny-policy-type", "policy_type"} {
		if d := netpol.Direction(r.Get("external_ids", key)); d == netpol.Ingress || d == netpol.Egress {
			return d
		}
	}
	if r.place == toPort {
		return netpol.Ingress
	}
	return netpol.Egress
}
