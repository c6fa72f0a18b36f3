package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

func TestReferenceCaptures(t *testing.T) {
	t.Parallel()
	folder := fixture.Reference(t)
	answers, err := filepath.Glob(filepath.Join(folder, "expected", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, answers)
	for _, path := range answers {
		var want struct {
			Verdict diff.Verdict   `json:"verdict"`
			Errors  []diff.Finding `json:"errors"`
		}
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &want))

		name := strings.TrimSuffix(filepath.Base(path), ".json")
		sources := map[string][]string{"text": {filepath.Join(folder, name)}}
		for form, pattern := range map[string]string{"wire": "wire/%s.*.bin", "1.0": "protocols/%s.*.of10.txt", "1.3": "protocols/%s.*.of13.txt"} {
			dumps, _ := filepath.Glob(filepath.Join(folder, fmt.Sprintf(pattern, name)))
			databases, _ := filepath.Glob(filepath.Join(folder, name, "*.db"))
			if len(dumps) > 0 {
				sources[form] = append(dumps, databases...)
			}
		}
		for form, from := range sources {
			t.Run(name+" "+form, func(t *testing.T) {
				report := check(t, ovnverify.Config{From: from})
				assert.Equal(t, want.Verdict, report.Verdict)
				assert.ElementsMatch(t, listed(&diff.Report{Findings: want.Errors}, func(diff.Finding) bool { return true }), errorsOf(report))
				assert.True(t, form == "1.3" || report.Summary.Unverified == 0, "%s", report)
			})
		}
	}
}

func TestReferenceDumpsCut(t *testing.T) {
	t.Parallel()
	folder := fixture.Reference(t)
	for _, release := range []string{"22.06", "23.03", "24.03", "25.03", "26.03"} {
		t.Run(release, func(t *testing.T) {
			healthy := files{}
			for name, file := range map[string]string{"nb": "ovnnb_db.db", "sb": "ovnsb_db.db", "conf": "conf.db", "flows": "flows.txt", "groups": "groups.txt"} {
				data, err := os.ReadFile(filepath.Join(folder, release+"-healthy", file))
				require.NoError(t, err)
				healthy[name] = string(data)
			}
			cutEverywhere(t, healthy, effort(6, 200))
		})
	}
}

func TestExplainTheOriginalBug(t *testing.T) {
	t.Parallel()
	x, err := ovnverify.Explain(t.Context(), ovnverify.Config{From: []string{filepath.Join(fixture.Reference(t), "22.06-group-exists")}}, "demo/postgres")
	require.NoError(t, err)
	for _, shown := range []string{
		`"172.30.240.216:5432"="10.130.11.209:5432"`, "ls_in_lb", "backends=10.130.11.209:5432", ">> openflow", "table=19", "REJECT",
		"belongs to no logical flow", "have  no group", "OFPGMFC_GROUP_EXISTS", "Restart ovn-controller",
	} {
		assert.Contains(t, x.String(), shown)
	}
}

func TestVersion1CaptureOpens(t *testing.T) {
	t.Parallel()
	report := check(t, ovnverify.Config{From: []string{fixture.Capture()}})
	assert.Equal(t, []string{"punted 172.30.240.216:5432 GR_node1", "punted 172.30.240.216:5432 node1"}, errorsOf(report))
	assert.Equal(t, diff.Summary{VIPs: 5, Broken: 1, NoBackends: 1, Datapaths: 2}, report.Summary)
	assert.Equal(t, []string{
		"packets were not followed to the backends: the capture is from a release that did not save the ports' keys",
		"Services were not compared with Kubernetes: none were given; add --kubernetes on a live node, or saved Services with --from",
	}, report.Notes)
}
