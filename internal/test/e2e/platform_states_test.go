package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

// These tests read clusters that Kube-OVN's controller, and Neutron with Octavia's provider, set up.

// eachPlatformState calls test with each state's folder, and the right verdict of each of its nodes.
func eachPlatformState(t *testing.T, test func(t *testing.T, folder string, verdicts map[string]string)) {
	for _, archive := range []string{"kube-ovn.tar.xz", "openstack.tar.xz"} {
		summaries, err := filepath.Glob(filepath.Join(unpackReference(t, archive), "*", "summary.tsv"))
		require.NoError(t, err)
		require.NotEmpty(t, summaries)
		for _, summary := range summaries {
			text, err := os.ReadFile(summary)
			require.NoError(t, err)
			states := map[string]map[string]string{}
			for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
				fields := strings.Split(line, "\t")
				if states[fields[0]] == nil {
					states[fields[0]] = map[string]string{}
				}
				states[fields[0]][fields[1]] = fields[2]
			}
			cluster := filepath.Dir(summary)
			for state, verdicts := range states {
				t.Run(filepath.Base(cluster)+"/"+state, func(t *testing.T) { test(t, filepath.Join(cluster, state), verdicts) })
			}
		}
	}
}

func TestNodesOfKubeOVNAndOpenStack(t *testing.T) {
	t.Parallel()
	eachPlatformState(t, func(t *testing.T, folder string, verdicts map[string]string) {
		objects, _ := filepath.Glob(filepath.Join(folder, "kubernetes.json"))
		for node, want := range verdicts {
			report := check(t, ovnverify.Config{From: append([]string{filepath.Join(folder, node)}, objects...)})
			verdict, remark, _ := strings.Cut(want, ", ")
			if verdict == "either" || verdict == "ok or broken" {
				assert.NotEqual(t, diff.Unknown, report.Verdict, "%s: %s", node, report)
			} else {
				assert.EqualValues(t, verdict, report.Verdict, "%s: %s", node, report)
			}
			if other, ok := strings.CutPrefix(remark, "pointing at "); ok {
				assert.Contains(t, report.String(), other)
			}
			if remark == "with a warning" {
				assert.NotEmpty(t, warningsOf(report), node)
			}
			if strings.HasPrefix(filepath.Base(folder), "healthy") {
				assert.Empty(t, warningsOf(report), "%s: %s", node, report)
			}
			if report.Platform == "openstack" {
				assert.NotRegexp(t, `\b(pods?|Services?|NetworkPolic|Kubernetes|neutron-[0-9a-f]{8})`, report.String())
			}
		}
	})
}
