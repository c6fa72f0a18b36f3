package service

import (
	"strings"

	"github.com/ovnverify/ovnverify/kube"
)

// Saved objects may be any part of a cluster's. This file decides when one
// that they lack does not exist.

// findWholeSlices goes by the Services with a selector, to each of which
// Kubernetes gives at least one slice.
func (c *cluster) findWholeSlices(damaged map[string]bool) {
	namespaces := map[string]*coverage{}
	for _, s := range c.ordered {
		seen := valueAt(namespaces, s.Namespace)
		if len(s.slices) > 0 {
			seen.present, seen.listed = seen.present+1, seen.listed || s.slices[0].Listed
		} else if len(s.Selector) > 0 && s.served() {
			seen.absent++
		}
	}
	for _, s := range c.ordered {
		s.allSlices = (c.Complete || namespaces[s.Namespace].whole()) && !names(damaged, s.key)
	}
}

// names reports whether a set like cluster.unreadable may hold a Service.
func names(set map[string]bool, key string) bool {
	if len(set) == 0 {
		return false
	}
	namespace, name, _ := strings.Cut(key, "/")
	return set[key] || set[namespace+"/"] || set["/"+name] || set["/"]
}

// A coverage counts the objects that saved evidence has, and those that
// something refers to and it lacks.
type coverage struct {
	present, absent int
	listed          bool
}

// whole reports whether the absent ones are gone, rather than left out. Nothing
// in a file says that "kubectl get" was given names or a selector, but it then
// lacks most; and objects that came one by one count only if nearly all did.
func (s *coverage) whole() bool {
	switch {
	case s == nil:
		return false
	case s.listed:
		return s.absent <= max(s.present, 2)
	}
	return s.present >= 10 && s.absent*10 <= s.present
}

func valueAt[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}

// absences says for which namespaces a Service that is not here does not exist.
type absences struct {
	*cluster
	namespaces map[string]*coverage
	// all counts the owners of rows, in every namespace.
	all        coverage
	everywhere bool
}

// absences weighs the Services that are here against the owners of rows.
func (c *cluster) absences(owners map[string]bool) absences {
	a := absences{cluster: c, namespaces: map[string]*coverage{}}
	for _, s := range c.ordered {
		seen := valueAt(a.namespaces, s.Namespace)
		seen.present, seen.listed = seen.present+1, seen.listed || s.Listed
	}
	for owner := range owners {
		if c.services[owner] == nil {
			valueAt(a.namespaces, namespaceOf(owner)).absent++
			a.all.absent++
		} else {
			a.all.present++
		}
	}
	// Every cluster has this Service, so a list without it was filtered.
	a.all.listed = c.AllNamespaces && c.services["default/kubernetes"] != nil
	a.everywhere = c.Complete || a.all.listed && a.all.whole()
	return a
}

// proves reports whether the evidence would hold the Service if it existed.
func (a absences) proves(key string) bool {
	return (a.everywhere || a.namespaces[namespaceOf(key)].whole()) && !names(a.unreadable, key)
}

// Covered returns a test for the Services that the objects are enough to
// judge, whether they exist or not. The owners are those of the nodes' rows.
func Covered(objects *kube.Objects, owners map[string]bool) func(service string) bool {
	c := newCluster(objects)
	absences := c.absences(owners)
	return func(key string) bool {
		if s := c.services[key]; s != nil {
			return s.allSlices
		}
		return absences.proves(key)
	}
}
