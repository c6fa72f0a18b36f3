package project

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// layers is the diagram in docs/architecture.md, from the bottom. A name that
// ends in "/" stands for the packages under it. The first match counts.
var layers = [][]string{
	{"internal/dnsname", "internal/errs", "internal/hook", "internal/plaintext", "internal/ptr", "internal/savedtext",
		"internal/unixsocket", "internal/version"},
	{"internal/openflow", "internal/openflow/", "internal/ovsdb", "internal/ovsdb/", "internal/ovn/",
		"internal/paste", "internal/conntrack", "internal/listing", "internal/netpol"},
	inputs,
	{"internal/endpoint", "internal/evidence", "internal/evidence/"},
	{"internal/ovn"},
	{"internal/topology"},
	{"internal/expect"},
	{"internal/report"},
	{"internal/policy"},
	{"internal/follow"},
	{"internal/check/analysis"},
	{"internal/check/"},
	{"internal/check"},
	{"internal/settle", "internal/trace", "internal/explain", "internal/layout"},
	{"diff"},
	{"internal/run"},
	{"internal/watch", "internal/cluster"},
	{""},
	{"internal/cli", "internal/cli/", "cmd/"},
	{"ovntest", "internal/test/"},
}

var inputs = []string{"ovnnb", "ovnsb", "ovsflow", "kube"}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return pkg == name || strings.HasSuffix(name, "/") && strings.HasPrefix(pkg, name)
		})
	})
}

func TestImportsPointDown(t *testing.T) {
	local := func(path string) (string, bool) {
		rest, ok := strings.CutPrefix(path, module)
		return strings.TrimPrefix(rest, "/"), ok
	}
	for line := range strings.Lines(run(t, fixture.Root(), `go list -f '{{.ImportPath}} {{join .Imports " "}}' ./...`)) {
		paths := strings.Fields(line)
		pkg, _ := local(paths[0])
		layer := layerOf(pkg)
		assert.NotEqual(t, -1, layer, "%s is in no layer", pkg)
		decides := layer >= layerOf("internal/ovn") && layer <= layerOf("diff")
		for _, path := range paths[1:] {
			imported, ours := local(path)
			if !ours {
				assert.False(t, decides && slices.Contains([]string{"os", "os/exec", "context"}, path), "%s decides, so does no I/O, but imports %s", pkg, path)
				continue
			}
			assert.LessOrEqual(t, layerOf(imported), layer, "%s imports %s, which is above it", pkg, imported)
			assert.False(t, decides && strings.HasPrefix(imported, "internal/evidence/"), "%s decides, but imports the source %s", pkg, imported)
			assert.False(t, slices.Contains(inputs, pkg) && slices.Contains(inputs, imported), "the input %s imports the input %s", pkg, imported)
		}
	}
}
