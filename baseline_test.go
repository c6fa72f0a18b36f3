package ovnverify_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

func asJSON[Report *diff.Report | *ovnverify.ClusterReport](t *testing.T, report Report) string {
	t.Helper()
	text, err := json.MarshalIndent(report, "", "  ")
	require.NoError(t, err)
	return string(text) + "\n"
}

func TestAnyReportIsABaselineForANodeAndForACluster(t *testing.T) {
	node, err := ovnverify.Check(t.Context(), captured())
	require.NoError(t, err)
	cluster, err := ovnverify.CheckCluster(t.Context(), ovnverify.ClusterConfig{Config: captured()})
	require.NoError(t, err)
	other := *node
	other.Host, other.Chassis = "node2", "node2"

	texts := []string{
		asJSON(t, node), asJSON(t, cluster), asJSON(t, &other) + asJSON(t, node), "\ufeff" + strings.ReplaceAll(asJSON(t, node), "\n", "\r\n"),
		strings.Replace(asJSON(t, node), `"host"`, `"unknown"`, 1), // as the last release wrote it
	}
	for i := 0; i < len(texts); i++ {
		config := captured()
		config.Baseline, err = ovnverify.ReadBaseline(strings.NewReader(texts[i]))
		require.NoError(t, err, i)
		again, err := ovnverify.Check(t.Context(), config)
		require.NoError(t, err)
		assert.Equal(t, diff.OK, again.Verdict, i)
		assert.Equal(t, node.Findings[:2], again.Known, i)
		assert.Equal(t, [2]int{0, 1}, [2]int{again.Summary.Broken, again.Summary.Known}, i)
		assert.Empty(t, again.Cleared, i)

		all, err := ovnverify.CheckCluster(t.Context(), ovnverify.ClusterConfig{Config: config})
		require.NoError(t, err)
		assert.Equal(t, diff.OK, all.Verdict, i)
		assert.Equal(t, cluster.Findings, all.Known, i)
		if i == 0 {
			texts = append(texts, asJSON(t, again), asJSON(t, all)) // what was known stays known
		}
	}

	config := captured()
	config.Baseline = ovnverify.NewBaseline(node)
	assert.NoError(t, ovnverify.ExpectConsistent(t.Context(), config))
	config.Baseline = ovnverify.NewBaseline(&other)
	assert.ErrorContains(t, ovnverify.ExpectConsistent(t.Context(), config), "the baseline has no report of this node")
}

func TestBadBaselineNamesTheCause(t *testing.T) {
	for text, says := range map[string]string{
		"":                                   "is empty",
		"BROKEN node1: 1 of 5 VIPs broken\n": "not a report in JSON",
		`{"version": 1, "verdict": "bro`:     "cut off",
		`{"kind": "List", "items": []}`:      "not a report of ovnverify's",
		`[1]`:                                "not a report in JSON",
		`{"version": 2, "verdict": "ok", "findings": []}`: "version 2",
	} {
		_, err := ovnverify.ReadBaseline(strings.NewReader(text))
		assert.ErrorContains(t, err, says)
	}
}
