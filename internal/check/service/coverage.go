package service

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/kube"
)

// Saved objects may be any part of a cluster's. This file decides when one
// that they lack does not exist.

// apiService is in every cluster, with endpoints, though it has no selector.
const apiService = "default/kubernetes"

// A gap is why the objects may lack some. The zero value is that they lack none.
type gap struct {
	cause string
	// damage is set if they show that they are not whole. Otherwise nobody may have meant to give more.
	damage bool
}

var (
	paged          = gap{"the list is one page of several", true}
	filtered       = gap{"the list is filtered: it lacks Services whose EndpointSlices are there", true}
	lacksAPI       = gap{"the list is filtered: it lacks " + apiService + ", which every cluster has", true}
	openEnded      = gap{cause: "nothing shows that the YAML file is not cut off at its end"}
	selected       = gap{cause: "the Services seem to be listed by name, or with a selector"}
	noSlices       = gap{cause: "without their EndpointSlices, a list of Services cannot be told from one made by name"}
	otherNamespace = gap{cause: "only some namespaces are listed"}
	fewListed      = gap{cause: "too few of the Services are listed, so the list seems filtered"}
	slicesLeftOut  = gap{cause: "the EndpointSlices are filtered or left out"}
	malformed      = gap{"an object cannot be read, which a note names", true}
	// This needs no finding: a live read asks only for what it needs.
	notAsked = gap{cause: "their namespaces were not read"}
)

func (c *cluster) extent() *listing.Extent { return listing.ExtentOf(c.Objects) }

// completeIn reports whether the objects' source vouches for a namespace.
func (c *cluster) completeIn(namespace string) bool {
	return c.Complete && cmp.Or(c.extent().OnlyNamespace, namespace) == namespace
}

// findWholeSlices goes by the Services with a selector, to each of which
// Kubernetes gives at least one slice for each family.
func (c *cluster) findWholeSlices(damaged map[string]bool) {
	namespaces := map[string]*coverage{}
	for _, s := range c.ordered {
		seen := valueAt(namespaces, s.Namespace)
		if len(s.slices) > 0 {
			seen.add(listing.Of(&s.slices[0].Meta))
		} else if s.lacksASlice() {
			seen.absent++
		}
	}
	// On any page, a Service's slices may begin on the one before.
	somePaged := false
	for i := range c.EndpointSlices {
		somePaged = somePaged || listing.Of(&c.EndpointSlices[i].Meta).Gap == listing.Paged
	}
	isLast := func(slice *kube.EndpointSlice) bool { return listing.Of(&slice.Meta).Gap == listing.OpenEnded }
	for _, s := range c.ordered {
		switch seen := namespaces[s.Namespace]; {
		case names(damaged, s.key):
			s.sliceGap = malformed
		case c.completeIn(s.Namespace):
		case somePaged:
			s.sliceGap = paged
		case !seen.whole(), s.lacksASlice(), len(s.slices) == 0 && seen.absent > 0:
			s.sliceGap = slicesLeftOut
		case slices.ContainsFunc(s.slices, isLast):
			s.sliceGap = openEnded
		}
	}
}

// lacksASlice reports whether Kubernetes has made more slices for s than are here.
func (s *service) lacksASlice() bool {
	if s.key == apiService {
		return len(s.slices) == 0
	}
	return len(s.Selector) > 0 && s.served() && len(s.slices) < len(s.ClusterIPs)
}

// allSlices reports whether s has no others, so that a backend can be too many.
func (s *service) allSlices() bool { return s.sliceGap == gap{} }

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
	// unselected is set if some came in a list that shows no sign of a selector.
	unselected bool
	// withSlices is set if EndpointSlices are listed too. Those of a Service that was left out would show.
	withSlices bool
}

func (s *coverage) add(object *listing.Item) {
	s.present++
	s.listed = s.listed || object.Listed
	s.unselected = s.unselected || object.Gap != listing.Selected
}

// whole reports whether the absent ones are gone, rather than left out. Nothing
// in a file says that "kubectl get" was given names, but it then lacks most;
// and objects that came one by one count only if nearly all did.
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
	all coverage
	// general is a gap that may hide any Service.
	general gap
	// cutAfter is the Service that a file ends with, if more may have followed. Lists are sorted.
	cutAfter string
}

// absences weighs the Services that are here against the owners of rows.
func (c *cluster) absences(owners map[string]bool) absences {
	a := absences{cluster: c, namespaces: map[string]*coverage{}}
	for _, s := range c.ordered {
		item := listing.Of(&s.Meta)
		valueAt(a.namespaces, s.Namespace).add(item)
		switch item.Gap {
		case listing.Paged:
			a.general = paged
		case listing.OpenEnded:
			a.cutAfter = min(cmp.Or(a.cutAfter, s.key), s.key)
		}
	}
	for i := range c.EndpointSlices {
		valueAt(a.namespaces, c.EndpointSlices[i].Namespace).withSlices = true
	}
	for owner := range owners {
		if c.services[owner] != nil {
			a.all.present++
			continue
		}
		valueAt(a.namespaces, namespaceOf(owner)).absent++
		a.all.absent++
		// Kubernetes deletes a Service's slices with it.
		if c.onlySlices[owner] {
			a.general = cmp.Or(a.general, filtered)
		}
	}
	api := c.services[apiService]
	a.all.listed = c.extent().AllNamespaces && api != nil && listing.Of(&api.Meta).Gap != listing.Selected
	if c.extent().AllNamespaces && api == nil && owners[apiService] {
		a.general = cmp.Or(a.general, lacksAPI)
	}
	return a
}

// hiding returns why the evidence may lack a Service that exists.
func (a absences) hiding(key string) gap {
	namespace := namespaceOf(key)
	seen := a.namespaces[namespace]
	switch {
	case names(a.unreadable, key):
		return malformed
	case a.completeIn(namespace):
		return gap{}
	case a.Complete:
		return notAsked
	case a.general != gap{}:
		return a.general
	case a.cutAfter != "" && key > a.cutAfter:
		return openEnded
	case a.all.listed && a.all.whole():
		return gap{}
	case seen == nil || seen.present == 0:
		return otherNamespace
	case !seen.unselected:
		return selected
	case !seen.whole(), key == apiService:
		return fewListed
	case !seen.withSlices:
		return noSlices
	}
	return gap{}
}

// hidingAny is hiding, for a Service of which not even the namespace is known.
// VIPs counts those that have a Service here, and those that have none.
func (a absences) hidingAny(vips coverage) gap {
	vips.listed = true
	switch {
	case len(a.unreadable) > 0:
		return malformed
	case a.extent().OnlyNamespace != "":
		return notAsked
	case a.Complete:
		return gap{}
	case a.general != gap{}:
		return a.general
	case len(a.onlySlices) > 0:
		return filtered
	case a.cutAfter != "":
		return openEnded
	case !a.extent().AllNamespaces:
		return otherNamespace
	case !a.all.listed || !vips.whole():
		return fewListed
	}
	return gap{}
}

// proves reports whether the evidence would hold the Service if it existed.
func (a absences) proves(key string) bool { return a.hiding(key) == gap{} }

// Covered returns a test for the Services that the objects are enough to
// judge, whether they exist or not. The owners are those of the nodes' rows.
func Covered(objects *kube.Objects, owners map[string]bool) func(service string) bool {
	c := newCluster(objects)
	absences := c.absences(owners)
	return func(key string) bool {
		if s := c.services[key]; s != nil {
			return s.allSlices()
		}
		return absences.proves(key)
	}
}
