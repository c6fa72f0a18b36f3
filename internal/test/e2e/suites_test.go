package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// These tests read nodes that OVN's own tests and ovn-kubernetes set up.

func unpackReference(t *testing.T, archive string) string {
	t.Helper()
	path, folder := filepath.Join(fixture.Reference(t), archive), t.TempDir()
	out, err := exec.CommandContext(t.Context(), "tar", "--no-same-permissions", "-xf", path, "-C", folder).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return folder
}

// edit rewrites a saved file for the rest of a subtest.
func edit(t *testing.T, path string, change func(string) string) {
	t.Helper()
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotEqual(t, string(before), change(string(before)))
	require.NoError(t, os.WriteFile(path, []byte(change(string(before))), 0o600))
	t.Cleanup(func() { require.NoError(t, os.WriteFile(path, before, 0o600)) })
}

func TestNodesOfOVNsOwnTests(t *testing.T) {
	t.Parallel()
	folder := unpackReference(t, "ovn-suite.tar.xz")
	verdicts, err := os.ReadFile(filepath.Join(folder, "verdicts.tsv"))
	require.NoError(t, err)
	for line := range strings.Lines(string(verdicts)) {
		fields := strings.Fields(line)
		report := check(t, ovnverify.Config{From: []string{filepath.Join(folder, fields[0])}})
		assert.Equal(t, diff.Verdict(fields[1]), report.Verdict, "%s: %s", fields[0], report)
		for _, f := range report.Findings {
			assert.True(t, f.Severity != diff.Error || f.Layer == diff.Northbound, "%s: %s", fields[0], f)
		}
	}

	features := filepath.Join(folder, "node121")
	for name, c := range map[string]struct{ file, old, replacement, want string }{
		"a stateless backend's flow is lost": {"flows.txt", `.*nw_dst=172\.31\.1\.2,.*10\.5\.0\.4->.*\n`, "", "flow-missing 172.31.1.2:80 edge"},
		"it has another backend":             {"flows.txt", `(nw_dst=172\.31\.1\.1,.*)10\.5\.0\.3->`, "${1}10.5.0.9->", "backends-differ 172.31.1.1:80 edge"},
		"a remote backend is balanced over":  {"groups.txt", `10\.5\.0\.3:8084`, "10.244.2.3:8084", "backends-differ 172.31.1.4:80 edge"},
	} {
		t.Run(name, func(t *testing.T) {
			edit(t, filepath.Join(features, c.file), func(text string) string { return regexp.MustCompile(c.old).ReplaceAllString(text, c.replacement) })
			report := check(t, ovnverify.Config{From: []string{features}})
			require.Equal(t, []string{c.want}, errorsOf(report))
			assert.Equal(t, diff.OpenFlow, report.Findings[0].Layer)
		})
	}
}

func TestNodesOfOVNKubernetes(t *testing.T) {
	t.Parallel()
	folder := unpackReference(t, "ovn-kubernetes.tar.xz")
	from := func(set string) ovnverify.Config { return ovnverify.Config{From: []string{filepath.Join(folder, set)}} }
	for _, set := range []string{"shared-healthy", "shared-healthy-node2", "udn-healthy", "v1.1-healthy"} {
		report := check(t, from(set))
		assert.Equal(t, diff.OK, report.Verdict, "%s: %s", set, report)
	}

	assert.Contains(t, check(t, from("shared-healthy")).String(), "the pod demo/pending is Pending")

	var truth []diff.Finding
	text, err := os.ReadFile(filepath.Join(folder, "shared-stale", "truth.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &truth))
	services := func(findings []diff.Finding) map[string]bool {
		wrong := map[string]bool{}
		for _, f := range findings {
			if f.Severity != diff.Warning && f.Severity != diff.Info {
				wrong[f.Service] = true
			}
		}
		return wrong
	}
	assert.Equal(t, services(truth), services(check(t, from("shared-stale")).Findings))

	var want struct {
		Errors []diff.Finding `json:"errors"`
	}
	data, err := os.ReadFile(filepath.Join(folder, "udn-stale-drop", "expected.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &want))
	describe := func(findings []diff.Finding) (list []string) {
		for _, f := range findings {
			if f.Severity != diff.Warning && f.Severity != diff.Info {
				list = append(list, fmt.Sprint(f.Kind, f.Layer, f.Service, f.VIP, f.Datapath))
			}
		}
		return list
	}
	report := check(t, from("udn-stale-drop"))
	assert.ElementsMatch(t, describe(want.Errors), describe(report.Findings))
	assert.Contains(t, report.Findings[0].LogicalFlow, "7fc5b03a")

	odd := from("shared-odd")
	assert.NotContains(t, strings.Join(errorsOf(check(t, odd)), " "), "duplicate-vip")
	odd.Service = "demo/dup-a"
	assert.Equal(t, onBoth(diff.DuplicateVIP, "198.51.100.60:80"), errorsOf(check(t, odd)))
}
