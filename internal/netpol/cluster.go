// Package netpol has Kubernetes' NetworkPolicies, the labels that they select
// by, and their rules for one connection. Package kube reads them, and keeps
// them in an unexported field, since they serve only our own checks.
package netpol

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/hook"
)

// A Cluster is what is known of one. Captures keep its keys.
type Cluster struct {
	// These are in the order of their namespaces and names, after [Cluster.Normalize].
	Policies   []Policy    `json:"policies,omitempty"`
	Pods       []Pod       `json:"pods,omitempty"`
	Namespaces []Namespace `json:"namespaces,omitempty"`
	// Listed are the namespaces that have no other policies. It may hold AllNamespaces.
	Listed []string `json:"listed,omitempty"`
}

// AllNamespaces stands for every namespace in Cluster.Listed.
const AllNamespaces = "*"

// Of returns the Cluster within a kube.Objects.
func Of[Objects any](objects *Objects) *Cluster { return hook.Convert[*Cluster](objects) }

// Meta identifies an object.
type Meta struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Version   uint64 `json:"version,omitzero"`
}

// Key returns "namespace/name".
func (m Meta) Key() string { return m.Namespace + "/" + m.Name }

func (m Meta) meta() Meta { return m }

func (m Meta) compare(other Meta) int {
	return cmp.Or(cmp.Compare(m.Namespace, other.Namespace), cmp.Compare(m.Name, other.Name))
}

// A Pod is one that policies apply to: it runs, and not on its host's network.
type Pod struct {
	Meta
	Labels map[string]string `json:"labels,omitempty"`
	// IPs are those on the cluster's default network.
	IPs []netip.Addr `json:"ips,omitempty"`
	// Ports are its containers' that have a name.
	Ports []ContainerPort `json:"ports,omitempty"`
}

// A ContainerPort is as the API has it.
type ContainerPort struct {
	Name     string `json:"name,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	Number   uint16 `json:"containerPort"`
}

// A Namespace has labels that policies select its pods by.
type Namespace struct {
	Meta
	Labels map[string]string `json:"labels,omitempty"`
}

// Add takes in another's objects, and leaves them to be normalized.
func (c *Cluster) Add(more *Cluster) {
	c.Policies = append(c.Policies, more.Policies...)
	c.Pods = append(c.Pods, more.Pods...)
	c.Namespaces = append(c.Namespaces, more.Namespaces...)
	c.Listed = append(c.Listed, more.Listed...)
}

// Normalize sorts the objects, and keeps the newest version of each.
func (c *Cluster) Normalize() {
	c.Policies = newest(c.Policies)
	c.Pods = newest(c.Pods)
	c.Namespaces = newest(c.Namespaces)
	slices.Sort(c.Listed)
	c.Listed = slices.Compact(c.Listed)
}

type object interface{ meta() Meta }

func newest[T object](objects []T) []T {
	slices.SortStableFunc(objects, func(a, b T) int {
		return cmp.Or(a.meta().compare(b.meta()), cmp.Compare(b.meta().Version, a.meta().Version))
	})
	return slices.CompactFunc(objects, func(a, b T) bool { return a.meta().compare(b.meta()) == 0 })
}

// search returns where an object is, or would be.
func search[T object](objects []T, namespace, name string) (int, bool) {
	return slices.BinarySearchFunc(objects, Meta{Namespace: namespace, Name: name},
		func(o T, m Meta) int { return o.meta().compare(m) })
}

// Pod returns nil for one that is not known.
func (c *Cluster) Pod(namespace, name string) *Pod {
	if i, ok := search(c.Pods, namespace, name); ok {
		return &c.Pods[i]
	}
	return nil
}

// PoliciesIn returns those of a namespace, and whether they are all that it has.
func (c *Cluster) PoliciesIn(namespace string) (policies []Policy, all bool) {
	first, _ := search(c.Policies, namespace, "")
	end := first
	for end < len(c.Policies) && c.Policies[end].Namespace == namespace {
		end++
	}
	return c.Policies[first:end], slices.Contains(c.Listed, namespace) || slices.Contains(c.Listed, AllNamespaces)
}

// ForCapture returns a copy with only the labels that a policy selects by.
// Without policies, it has no pods and no namespaces.
func (c *Cluster) ForCapture() Cluster {
	kept := Cluster{Policies: c.Policies, Listed: c.Listed}
	if len(c.Policies)+len(c.Listed) == 0 {
		return kept
	}
	used := map[string]bool{}
	for i := range c.Policies {
		for _, s := range c.Policies[i].selectors() {
			for _, r := range s.requirements() {
				used[r.Key] = true
			}
		}
	}
	onlyUsed := func(labels map[string]string) map[string]string {
		labels = maps.Clone(labels)
		maps.DeleteFunc(labels, func(key, _ string) bool { return !used[key] })
		return labels
	}
	for _, pod := range c.Pods {
		pod.Labels = onlyUsed(pod.Labels)
		kept.Pods = append(kept.Pods, pod)
	}
	for _, namespace := range c.Namespaces {
		namespace.Labels = onlyUsed(namespace.Labels)
		kept.Namespaces = append(kept.Namespaces, namespace)
	}
	return kept
}
