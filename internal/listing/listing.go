// Package listing says how Kubernetes objects were listed, and so where one that
// is absent does not exist. Package kube keeps these values in unexported
// fields, since they serve only our own readers and checks.
package listing

import "github.com/ovnverify/ovnverify/internal/hook"

// An Item is how one object came.
type Item struct {
	// Listed is set if it came in a list, and thus with others of its kind.
	Listed bool
	// Gap is set on a Service or an EndpointSlice if others may have been left out.
	Gap Gap
	// Changed is the last change that a Service or an EndpointSlice shows, in seconds since 1970, or 0.
	Changed int64
}

// Of returns the Item within a kube.Meta.
func Of[Meta any](meta *Meta) *Item { return hook.Convert[*Item](meta) }

// An Extent is what some objects cover. Captures keep its keys.
type Extent struct {
	// OnlyNamespace, if set, is the one namespace in which the objects are Complete.
	OnlyNamespace string `json:"onlyNamespace,omitzero"`
	// AllNamespaces says that one list held Services of several namespaces, as
	// that of "kubectl get -A" does and none in a must-gather.
	AllNamespaces bool `json:"allNamespaces"`
}

// ExtentOf returns the Extent within a kube.Objects.
func ExtentOf[Objects any](objects *Objects) *Extent { return hook.Convert[*Extent](objects) }

// A Gap is why objects may have been left out beside the one that has it.
type Gap string

// The gaps that a file can show.
const (
	// Paged is for the items of a list that says that more pages follow.
	Paged Gap = "paged"
	// Selected is for Services that all have one label, as those that kubectl
	// lists with a selector do.
	Selected Gap = "selected"
	// OpenEnded is for the last of several objects in YAML, if nothing after it
	// shows that the file ends where it should.
	OpenEnded Gap = "open-ended"
)

// WholeFile is the Kind of a kube.Malformed that stands for a file that cannot be read.
const WholeFile = "file"
