package apiserver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestClusterFindsAndEntersThePods(t *testing.T) {
	c := Start(t)
	c.Join(fixture.Node(t, ovntest.Config{}))
	c.AddPods(Pod{Name: "ovn-kubernetes/starting", App: "ovnkube-node", Node: "node2"})
	c.AddNode("node3")
	assert.Contains(t, c.Run("logs", "-n", "ovn-kubernetes", "ovnkube-node-node1", "-c", "ovn-controller"), "|INFO|")

	report, err := ovnverify.CheckCluster(t.Context(), ovnverify.ClusterConfig{Config: ovnverify.Config{Kubernetes: ovnverify.Kubernetes{Kubectl: c.Kubectl}}})
	require.NoError(t, err)
	require.Len(t, report.Nodes, 3)
	assert.Equal(t, diff.OK, report.Nodes[0].Verdict)
	assert.Equal(t, "its pod starting is Pending", report.Nodes[1].Error)
	assert.Contains(t, report.Nodes[2].Error, "no pod on it matches app=ovnkube-node in ovn-kubernetes")
}
