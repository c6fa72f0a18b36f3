package apiserver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// operatorKind stands in for a CRD of the Prometheus Operator, without its schema.
const operatorKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func TestManifestsAreAccepted(t *testing.T) {
	c := Start(t)
	deploy := filepath.Join(fixture.Root(), "deploy")
	for _, platform := range []string{"ovn-kubernetes", "openshift"} {
		assert.Contains(t, c.Run("apply", "--validate=strict", "-k", filepath.Join(deploy, platform)), "daemonset.apps/ovnverify")

		// Admission judges pods, which no controller makes here.
		spec := c.Run("get", "daemonset", "-n", "ovnverify", "ovnverify", "-o", "jsonpath={.spec.template.spec}")
		c.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q, "namespace": "ovnverify"}, "spec": %s}`, platform, spec))
	}
	assert.Contains(t, c.Run("get", "namespace", "ovnverify", "-o", "jsonpath={.metadata.annotations}"), `"openshift.io/node-selector":""`)

	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		c.Apply(fmt.Sprintf(operatorKind, kind, strings.ToLower(kind)+"s"))
	}
	c.Run("wait", "--for=condition=Established", "crd", "--all")
	overlay := t.TempDir()
	relative, err := filepath.Rel(overlay, deploy)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), fmt.Appendf(nil, `
resources: [%[1]s/ovn-kubernetes, %[1]s/rbac]
components: [%[1]s/monitoring]
images: [{name: localhost/ovnverify, newName: registry.example.com/ovnverify, newTag: v1}]`, relative), 0o600))
	c.Run("apply", "--validate=strict", "-k", overlay)
	assert.Equal(t, "podmonitor.monitoring.coreos.com/ovnverify\nprometheusrule.monitoring.coreos.com/ovnverify\n",
		c.Run("get", "-n", "ovnverify", "podmonitors,prometheusrules", "-o", "name"))
	assert.Equal(t, "configmap/ovnverify-dashboard\n", c.Run("get", "-n", "ovnverify", "configmaps", "-l", "grafana_dashboard=1", "-o", "name"))
	assert.Equal(t, "registry.example.com/ovnverify:v1",
		c.Run("get", "daemonset", "-n", "ovnverify", "ovnverify", "-o", "jsonpath={.spec.template.spec.containers[0].image}"))
}
