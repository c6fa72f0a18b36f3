package delivery_test

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// verdictOn checks some files. It returns no verdict if they are refused.
func verdictOn(t *testing.T, files fixture.Files) diff.Verdict {
	t.Helper()
	folder := files.Folder(t)
	defer os.RemoveAll(folder)
	report, err := ovnverify.Check(t.Context(), ovnverify.Config{From: []string{folder}, Chassis: "node1"})
	if err != nil {
		return ""
	}
	return report.Verdict
}

// savedNodes returns an album's.
func savedNodes(t *testing.T, album string) map[string]fixture.Files {
	t.Helper()
	nodes := map[string]fixture.Files{}
	for name, content := range fixture.OpenAlbum(t, album) {
		node, file := path.Split(name)
		if nodes[node] == nil {
			nodes[node] = fixture.Files{}
		}
		nodes[node][file] = content
	}
	return nodes
}

// damages yields the files with each one absent, each one cut at several places,
// and with an action that is not interpreted in each table.
func damages(t *testing.T, files fixture.Files, yield func(what string, damaged fixture.Files)) {
	t.Helper()
	with := func(name, content string) fixture.Files {
		damaged := maps.Clone(files)
		damaged[name] = content
		return damaged
	}
	yield("as it is", files)
	for name, content := range files {
		without := maps.Clone(files)
		delete(without, name)
		yield("without "+name, without)
		for _, percent := range []int{0, 30, 60, 80, 90, 99} {
			cut := content[:len(content)*percent/100]
			yield(fmt.Sprintf("%s cut at %d%%", name, percent), with(name, cut))
			// A cut between lines leaves no trace in a dump.
			cut = cut[:strings.LastIndex(cut, "\n")+1]
			yield(fmt.Sprintf("%s cut before the line at %d%%", name, percent), with(name, cut))
		}
	}
	dump, tables := files["flows.txt"], map[string]bool{}
	for _, table := range regexp.MustCompile(`table=\d+,`).FindAllString(dump, -1) {
		tables[table] = true
	}
	require.Greater(t, len(tables), 40)
	for table := range tables {
		flow := fmt.Sprintf(" cookie=0xfeed, %s priority=65535 actions=unheard_of(1)\n", table)
		yield("with"+flow, with("flows.txt", dump+flow))
	}
}

// Damage to the evidence may hide a fault, but must not pass for health.
func TestDamagedEvidenceOfAFaultIsNeverOK(t *testing.T) {
	albums, err := filepath.Glob("testdata/*.tar.xz")
	require.NoError(t, err)
	tried := 0
	for _, album := range albums {
		nodes := savedNodes(t, album)
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			isQuick := name == "output lost/" || name == "ARP unanswered/"
			if !isQuick && os.Getenv("OVNVERIFY_SOAK") == "" {
				continue
			}
			if verdictOn(t, nodes[name]) != diff.Broken {
				continue
			}
			tried++
			delete(nodes[name], "manifest.json") // its checksums would give any damage away
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				damages(t, nodes[name], func(what string, damaged fixture.Files) {
					assert.NotEqual(t, diff.OK, verdictOn(t, damaged), what)
				})
			})
		}
	}
	assert.Positive(t, tried)
}
