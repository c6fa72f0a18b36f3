package ovnverify

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/diff"
)

func TestNodesAreMergedOnlyIfTheSameCureApplies(t *testing.T) {
	nodes := newTally(false)
	add := func(name string, layer diff.Layer, remedy string) {
		nodes.add(name, &diff.Report{Verdict: diff.Broken, Findings: []diff.Finding{{
			Kind: diff.Punted, Severity: diff.Error, Subject: diff.Subject{Service: "demo/web", VIP: "10.0.0.1:80"}, Layer: layer, Remedy: remedy,
		}}})
	}
	add("d", diff.OpenFlow, "restart")
	add("c", diff.Southbound, "restart")
	add("b", diff.OpenFlow, "upgrade")
	add("a", diff.OpenFlow, "restart")
	var groups [][]string
	for _, f := range nodes.report().Findings {
		groups = append(groups, append([]string{string(f.Layer), f.Remedy}, f.Nodes...))
	}
	assert.Equal(t, [][]string{{"openflow", "restart", "a", "d"}, {"openflow", "upgrade", "b"}, {"southbound", "restart", "c"}}, groups)
}

func TestNotesThatNameEachNodesRouterAreSaidOnce(t *testing.T) {
	r := ClusterReport{Nodes: []NodeResult{
		{Name: "w1", Notes: []string{"no client on GR_w1", "no log on w1"}},
		{Name: "w2", Notes: []string{"no client on GR_w2"}},
		{Name: "w3", Notes: []string{"no client on GR_w3"}},
	}}
	assert.Equal(t, []string{"on w1, w2, w3, no client on GR_NODE", "on w1, no log on w1"}, r.notes())
}
