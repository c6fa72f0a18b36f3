package kube

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// This file looks at objects that may not decode: malformed or cut ones, and those without a kind.

// A tree is any JSON, for what does not fit an object's types.
type tree struct{ value any }

func parseTree(text []byte) (t tree) {
	_ = json.Unmarshal(text, &t.value, lenient) // text is valid
	return t
}

// find follows a path of names between dots.
func (t tree) find(path string) (_ tree, found bool) {
	for name := range strings.SplitSeq(path, ".") {
		members, _ := t.value.(map[string]any)
		t.value, found = members[name]
	}
	return t, found
}

func (t tree) has(path string) bool {
	_, found := t.find(path)
	return found
}

// at returns the zero value if the path has none of that type.
func at[T any](t tree, path string) T {
	t, _ = t.find(path)
	value, _ := t.value.(T)
	return value
}

// identify reads what names an object that does not decode.
func identify(text []byte) object {
	doc := parseTree(text)
	raw := object{APIVersion: at[string](doc, "apiVersion"), Kind: at[string](doc, "kind"), Metadata: metadata{
		Namespace: at[string](doc, "metadata.namespace"), Name: at[string](doc, "metadata.name"),
		Labels: map[string]string{},
	}}
	for key, value := range at[map[string]any](doc, "metadata.labels") {
		raw.Metadata.Labels[key], _ = value.(string)
	}
	return raw
}

// kindByShape knows the items of the API's own lists, which name no kind.
func kindByShape(text []byte) string {
	var shape struct {
		AddressType jsontext.Value            `json:"addressType"`
		Spec        map[string]jsontext.Value `json:"spec"`
		Status      map[string]jsontext.Value `json:"status"`
	}
	_ = json.Unmarshal(text, &shape, lenient) // what was read before an error may be enough
	switch spec := shape.Spec; {
	case shape.AddressType != nil:
		return kindSlice
	case spec["clusterIP"] != nil, spec["clusterIPs"] != nil, spec["externalName"] != nil:
		return kindService
	case spec["containers"] != nil:
		return kindPod
	case shape.Status["nodeInfo"] != nil:
		return kindNode
	case spec["podSelector"] != nil && spec["policyTypes"] != nil:
		return kindPolicy
	case spec["finalizers"] != nil:
		return kindNamespace
	}
	return ""
}

// lacksItsEnd reports whether an object lacks the fields that an API server
// always gives, and that YAML has last.
func lacksItsEnd(text []byte) bool {
	doc := parseTree(text)
	kind := at[string](doc, "kind")
	if at[string](doc, "metadata.name") == "" && !strings.HasSuffix(kind, "List") {
		return true
	}
	if !doc.has("metadata.creationTimestamp") && !doc.has("metadata.resourceVersion") {
		return false // it was written by hand
	}
	switch cmp.Or(kindByShape(text), kind) {
	case kindService:
		needsNoStatus := slices.Contains([]string{"ClusterIP", "NodePort", "ExternalName"},
			at[string](doc, "spec.type"))
		return !needsNoStatus && at[map[string]any](doc, "status.loadBalancer") == nil
	case kindSlice:
		if ports := at[[]any](doc, "ports"); len(ports) > 0 {
			return !tree{ports[len(ports)-1]}.has("protocol")
		}
		return !doc.has("ports")
	}
	return false
}
