package part

import (
	"regexp"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/paste"
)

var (
	yamlStart = regexp.MustCompile(`\A(?:\s*(?:#.*|---)\r?\n)*\s*(?:apiVersion|kind|items|addressType):`)
	// A kind that is indented further is one that an object refers to, as an Event does.
	yamlKind = regexp.MustCompile(
		`(?m)^(?:- |  )?kind: "?(?:Service|EndpointSlice|Node|Pod|Namespace|NetworkPolicy|Subnet)(?:List)?"?\s*$|` +
			`^[- ]*(?:addressType|clusterIP): `)
	// listStart is how kubectl begins a list, in either notation.
	listStart = regexp.MustCompile(`\A\{?\s*"?apiVersion"?: ?"?v1"?,?\s*"?items`)
	// jsonStart tells objects from a log of JSON lines, such as the API server's audit log.
	jsonStart = regexp.MustCompile(`\A[\[\s]*\{\s*"(?:apiVersion|items|addressType|metadata|` +
		`kind": ?"(?:Service|EndpointSlice|Node|Pod|Namespace|NetworkPolicy|Subnet)?(?:List)?)"`)
	jsonKind = regexp.MustCompile(`"kind": ?"(?:Service|EndpointSlice|Node|Pod|Namespace|NetworkPolicy|Subnet)(?:List)?"|` +
		`"(?:addressType|clusterIPs?|nodeInfo|allNamespaces)":`)
)

// isKubernetes reports whether a file starts as the objects that kube reads do.
func isKubernetes(file Signs) bool {
	const roomForPrompts = 1024
	start := paste.AroundKubectl.ReplaceAll(file.Head[:min(len(file.Head), roomForPrompts)], nil)
	if len(file.Head) < roomForPrompts && listStart.Match(start) {
		return true // it may be cut before its first kind
	}
	if jsonStart.Match(start) {
		return jsonKind.Match(file.Head)
	}
	return yamlStart.Match(start) && yamlKind.Match(file.Head)
}

func writeKubernetes(e *evidence.Evidence) Writer {
	if e.Kubernetes == nil {
		return nil
	}
	return e.Kubernetes.WriteJSON
}
