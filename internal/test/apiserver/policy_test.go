package apiserver

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

func TestAStaleAddressSetIsFoundThroughKubectl(t *testing.T) {
	c, n, config := startHealthy(t)
	c.Apply(`{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"namespace":"demo","name":"web-in"},
		"spec":{"ingress":[{"from":[{"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":"demo"}}}]}]}}`)
	for i, port := range []string{"demo_web-a", "demo_web-b"} {
		n.NBCtl("set", "Logical_Switch_Port", n.Pod(i).Name, "name="+port)
		n.Run("ovs-vsctl", "set", "Interface", n.Pod(i).Name, "external_ids:iface-id="+port)
		n.NBCtl("wait-until", "Logical_Switch_Port", port, "up=true")
	}
	// The default deny is there, and the policy's allow is not.
	n.NBCtl("pg-add", "isolated", "demo_web-b", "--", "--id=@acl", "create", "ACL", "direction=to-lport", "priority=1000",
		"action=drop", `match="outport == @isolated && ip"`, `external_ids:"k8s.ovn.org/owner-type"=NetpolNamespace`,
		"external_ids:type=defaultDeny", "--", "add", "Port_Group", "isolated", "acls", "@acl")
	n.Sync()
	trace := func(config ovnverify.Config) *diff.Trace {
		trace, err := ovnverify.Trace(t.Context(), config, "demo/web-a", "10.244.1.4:8080")
		require.NoError(t, err)
		return trace
	}
	const fault = "NetworkPolicy demo/web-in allows"

	all := documentedPermissions(t, c)
	config.Kubernetes.Context = grant(c, "all", all)
	assert.Contains(t, trace(config).Ways[0].Reason, fault)

	path := filepath.Join(t.TempDir(), "capture.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), config, path, false)
	require.NoError(t, err)
	assert.Contains(t, trace(ovnverify.Config{From: []string{path}}).Ways[0].Reason, fault)

	config.Kubernetes.Context = grant(c, "fewer",
		slices.DeleteFunc(all, func(p permission) bool { return p.resource == "networkpolicies" }))
	assert.Regexp(t, `(?s)not ruled out.*forbidden to list networkpolicies`, trace(config).String())
}
