package project

import (
	"cmp"
	goversion "go/version"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// oldestGo is the oldest that importers build with.
const oldestGo = "go1.25.0"

// Go selects the newest version that any module asks for, so one of ours that is newer changes an importer's build.
func TestImportersKeepTheirVersions(t *testing.T) {
	assert.Empty(t, raised(t, readPins(t, "testdata/ceilings.txt"), true))

	if captures := os.Getenv("OVNVERIFY_CAPTURES"); captures != "" {
		path := filepath.Join(captures, "..", "importer-pins.tsv")
		if _, err := os.Stat(path); err == nil {
			assert.Empty(t, raised(t, readPins(t, path), false))
		}
	}
}

// raised lists the requirements in the module graph that are above their pins.
// With strict, a module that has no pin is listed too.
func raised(t *testing.T, pins map[string]string, strict bool) (complaints []string) {
	t.Helper()
	graph := run(t, fixture.Root(), "go mod graph 2>/dev/null")
	require.Contains(t, graph, "libovsdb")
	for line := range strings.Lines(graph) {
		by, required, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, version, _ := strings.Cut(required, "@")
		pin, pinned := pins[name]
		switch {
		case name == "toolchain", pin == "any":
		case name == "go":
			if goversion.Compare("go"+version, oldestGo) > 0 {
				complaints = append(complaints, by+" needs Go "+version)
			}
		case !pinned && strict:
			complaints = append(complaints, by+" needs "+name+", which has no line")
		case pinned && compareVersions(version, pin) > 0:
			complaints = append(complaints, by+" needs "+required+", above "+pin)
		}
	}
	return complaints
}

func readPins(t *testing.T, path string) map[string]string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	pins := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			pins[fields[0]] = fields[1]
		}
	}
	return pins
}

// compareVersions orders releases and pseudo-versions, whose suffixes begin with their time.
func compareVersions(a, b string) int {
	parse := func(version string) (numbers []int, suffix string) {
		version = strings.TrimSuffix(strings.TrimPrefix(version, "v"), "+incompatible")
		release, suffix, _ := strings.Cut(version, "-")
		for field := range strings.SplitSeq(release, ".") {
			n, _ := strconv.Atoi(field)
			numbers = append(numbers, n)
		}
		return numbers, cmp.Or(suffix, "~") // a release follows all that lead up to it
	}
	numbersA, suffixA := parse(a)
	numbersB, suffixB := parse(b)
	return cmp.Or(slices.Compare(numbersA, numbersB), strings.Compare(suffixA, suffixB))
}

func TestANewerRequirementIsNoticed(t *testing.T) {
	for _, pin := range []string{"v0.6.10", "v0.7.0-0.20240101000000-0123456789ab"} {
		assert.Contains(t, raised(t, map[string]string{"github.com/ovn-org/libovsdb": pin}, false),
			module+" needs github.com/ovn-org/libovsdb@v0.7.0, above "+pin)
	}
	assert.Empty(t, raised(t, map[string]string{"github.com/ovn-org/libovsdb": "v0.10.0"}, false))
}
