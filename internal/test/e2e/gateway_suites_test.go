package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

// These states are of the real ovnkube-node, and their truth is that of real connections.
func TestGatewayBridgesOfOVNKubeNode(t *testing.T) {
	t.Parallel()
	shared := filepath.Join(unpackReference(t, "ovnkube-node-shared.tar.xz"), "shared-1")
	local := filepath.Join(unpackReference(t, "ovnkube-node-local.tar.xz"), "local-1")
	for state, faulty := range map[string]string{
		shared + "/healthy": "", local + "/healthy": "",
		shared + "/gateway-emptied": "worker2", shared + "/gateway-flows-lost": "worker1", shared + "/node-stopped": "worker1",
	} {
		var truth struct {
			Failing []struct {
				Service, Node, Client, Protocol, VIP string
				ByDesign                             bool `json:"by_design"`
			}
		}
		text, err := os.ReadFile(filepath.Join(state, "truth.json"))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &truth))
		for _, node := range []string{"worker1", "worker2"} {
			folder := filepath.Join(state, node)
			for _, from := range [][]string{{folder}, {folder, filepath.Join(state, "kubernetes.json")}} {
				report := check(t, ovnverify.Config{From: from})
				assert.Equal(t, node != faulty, report.Verdict == diff.OK, "%s: %s", strings.Join(from, " "), report)
				for _, way := range truth.Failing {
					isIt := func(f diff.Finding) bool {
						return f.Layer == diff.Gateway && f.Severity == diff.Error && f.Service == way.Service
					}
					if way.Node == node && way.Client == "outside" && !way.ByDesign {
						assert.True(t, slices.ContainsFunc(report.Findings, isIt), "%s: %+v", folder, way)
					}
				}
			}
		}
	}

	node := filepath.Join(shared, "healthy", "worker1")
	edit(t, filepath.Join(node, "gateway", "breth0.flows"), func(flows string) string {
		return strings.ReplaceAll(flows, "tp_dst=30082 actions=output:2", "tp_dst=30082 actions=output:3")
	})
	report := check(t, ovnverify.Config{From: []string{node}})
	require.Len(t, errorsOf(report), 2, "one in each family")
	assert.Contains(t, report.Findings[0].Message, "wrong network, by the patch port of breth0_blue_net_worker1")
}
