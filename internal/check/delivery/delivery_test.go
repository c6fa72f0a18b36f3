package delivery_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

var update = flag.Bool("update", false, "replace the known answers")

// The end-to-end tests made these captures, and held each verdict against real packets.
func TestCapturedNodes(t *testing.T) {
	albums, err := filepath.Glob("testdata/*.tar.xz")
	require.NoError(t, err)
	require.NotEmpty(t, albums)
	for _, album := range albums {
		t.Run(filepath.Base(album), func(t *testing.T) {
			t.Parallel()
			captures, err := filepath.Glob(filepath.Join(fixture.OpenAlbum(t, album).Folder(t), "*"))
			require.NoError(t, err)
			var have strings.Builder
			for _, capture := range captures {
				fmt.Fprintf(&have, "== %s\n%s\n", filepath.Base(capture), describe(t, capture))
			}
			answers := strings.TrimSuffix(album, ".tar.xz") + ".txt"
			if *update {
				require.NoError(t, os.WriteFile(answers, []byte(have.String()), 0o600))
			}
			want, err := os.ReadFile(answers)
			require.NoError(t, err)
			assert.Equal(t, string(want), have.String())
		})
	}
}

// describe gives each cause its first finding and the count of all, and then
// the ways of the first finding's VIP.
func describe(t *testing.T, capture string) string {
	t.Helper()
	in, err := ovnverify.Collect(t.Context(), ovnverify.Config{From: []string{capture}})
	require.NoError(t, err)
	report, err := diff.Compare(in)
	require.NoError(t, err)

	var text strings.Builder
	fmt.Fprintln(&text, report.Verdict)
	for i, f := range report.Findings {
		alike := func(other diff.Finding) bool { return other.Kind == f.Kind && other.Cause == f.Cause }
		if slices.IndexFunc(report.Findings, alike) == i {
			count := len(report.Findings) - len(slices.DeleteFunc(slices.Clone(report.Findings), alike))
			fmt.Fprintf(&text, "%d x %s, layer %q, first %s on %q: %s\n",
				count, f.Severity, f.Layer, f.Kind, f.Datapath, f.Message)
		}
	}
	vip := "172.18.0.2:30080"
	if i := slices.IndexFunc(report.Findings, func(f diff.Finding) bool { return f.VIP != "" }); i >= 0 {
		vip = report.Findings[i].VIP
	}
	x, err := diff.Explain(in, vip)
	require.NoError(t, err)
	for _, path := range x.Paths {
		for _, way := range path.Ways {
			fmt.Fprintf(&text, "%s on %s: %s\n", path.VIP, path.Datapath, way.Outcome)
			for _, hops := range [][]diff.Hop{way.Request, way.Reply} {
				if len(hops) > 0 {
					fmt.Fprintf(&text, "  %q\n", hops)
				}
			}
		}
	}
	return text.String()
}
