package report

// A Policy is the object that an ACL was made for, or else the ACL itself.
type Policy struct {
	// Kind is as its platform spells it, such as "NetworkPolicy", or "ACL".
	Kind string
	// Name is "namespace/name" if it has a namespace.
	Name string
}

func (p Policy) String() string { return p.Kind + " " + p.Name }

// Remedies for ACLs that deny what the NetworkPolicies allow. An edit to their rows would not last.
var (
	LookAtOVNKubernetesPolicy = advice("look-at-ovn-kubernetes-policy",
		"ovn-kubernetes writes this node's ACLs and their sets: check that its ovnkube-controller is running, and "+
			"search that log for the NetworkPolicy and the pods"+whereCentral)
	LookAtKubeOVNPolicy = advice("look-at-kube-ovn-policy",
		"Kube-OVN writes these ACLs and their sets: check that kube-ovn-controller is running, and search its "+
			"leader's log for the NetworkPolicy.")
)
