package render

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

func caseNames(s testSuite) (names []string) {
	for _, c := range s.Cases {
		names = append(names, c.Name)
	}
	return names
}

func TestCaseNamesAreUnique(t *testing.T) {
	web := diff.Subject{Service: "demo/web", Protocol: "tcp", VIP: "10.0.0.1:80", Datapath: "node1"}
	suite := reportSuite(&diff.Report{
		Verdict: diff.Broken,
		Findings: []diff.Finding{
			{Kind: diff.Punted, Severity: diff.Error, Subject: web},
			{Kind: diff.DuplicateVIP, Severity: diff.Warning, Subject: web},
			{Kind: diff.Unverified, Severity: diff.Warning},
			{Kind: diff.OrphanGroup, Severity: diff.Warning},
		},
		Healthy: []diff.Healthy{{Subject: web}},
	})
	const name = "demo/web tcp 10.0.0.1:80 on node1"
	assert.Equal(t, []string{name, name + " (2)", "node", "node (2)", name + " (3)"}, caseNames(suite))
	assert.NotNil(t, suite.Cases[0].Failure)
	assert.Equal(t, [3]int{5, 1, 1}, [3]int{suite.Tests, suite.Failures, suite.Errors})

	suite = clusterSuite(&ovnverify.ClusterReport{Nodes: []ovnverify.NodeResult{{Name: "a"}, {Name: "a (2)"}, {Name: "a"}}})
	assert.Equal(t, []string{"a", "a (2)", "a (2) (2)"}, caseNames(suite))
}
