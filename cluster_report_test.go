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
