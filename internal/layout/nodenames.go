package layout

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/report"
)

// anyNode stands for a node's name in what is said of several.
const anyNode = "NODE"

var hostName = regexp.MustCompile(`[a-zA-Z0-9][a-zA-Z0-9.-]*[a-zA-Z0-9]`)

// withoutNodes takes nodes' names out of text. Switches, routers and ports are
// named after their node, as in GR_node1 and rtos-node1, so one cause reads
// differently on each.
func withoutNodes(text string, isNode func(string) bool) string {
	return hostName.ReplaceAllStringFunc(text, func(word string) string {
		for rest, more := word, true; more; _, rest, more = strings.Cut(rest, "-") {
			if isNode(rest) {
				return strings.TrimSuffix(word, rest) + anyNode
			}
		}
		return word
	})
}

// withoutNode returns what is said of one node in words that fit any.
func withoutNode(text, node string) string {
	return withoutNodes(text, func(name string) bool { return name == node })
}

// gist is f's cause or else its message, in words that fit any node that has it.
func gist(f report.Finding) string {
	text := cmp.Or(f.Cause, f.Message)
	if len(f.Nodes) != 1 {
		return text
	}
	return withoutNode(text, f.Nodes[0])
}
