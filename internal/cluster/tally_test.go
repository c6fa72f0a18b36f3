package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

func TestNodesAreMergedOnlyIfTheSameCureApplies(t *testing.T) {
	var members []*member
	add := func(name string, layer report.Layer, remedy string) {
		members = append(members, &member{name: name, report: &report.Report{Verdict: report.Broken, Findings: []report.Finding{{
			Kind: report.Punted, Severity: report.Error, Layer: layer, Remedy: report.Remedy{Text: remedy},
			Subject: expect.Subject{Service: "demo/web", VIP: "10.0.0.1:80"},
		}}}})
	}
	add("d", report.OpenFlow, "restart")
	add("c", report.Southbound, "restart")
	add("b", report.OpenFlow, "upgrade")
	add("a", report.OpenFlow, "restart")
	var groups [][]string
	for _, f := range (Config{}).sumUp(members).Findings {
		groups = append(groups, append([]string{string(f.Layer), f.Remedy.Text}, f.Nodes...))
	}
	assert.Equal(t, [][]string{{"openflow", "restart", "a", "d"}, {"openflow", "upgrade", "b"}, {"southbound", "restart", "c"}}, groups)
}
