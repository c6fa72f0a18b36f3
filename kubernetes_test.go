package ovnverify_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/kube"
)

// capturedObjects are those that the capture's rows were made from. The pods of
// a Service NAME are NAME-0, NAME-1 and so on, and that of demo/batch is Pending.
func capturedObjects(t *testing.T) *kube.Objects {
	t.Helper()
	in, err := ovnverify.Collect(t.Context(), captured())
	require.NoError(t, err)
	objects := &kube.Objects{Complete: true, Nodes: []kube.Node{{Meta: kube.Meta{Name: "node1"}}}}
	for _, lb := range in.Intent.LoadBalancers {
		namespace, name, _ := strings.Cut(lb.Service, "/")
		meta, vip := kube.Meta{Namespace: namespace, Name: name}, lb.VIPs[0]
		objects.Services = append(objects.Services, kube.Service{
			Meta: meta, ClusterIPs: []netip.Addr{vip.Addr.Addr()}, Selector: map[string]string{"app": name},
			Ports: []kube.Port{{Name: "main", Protocol: string(lb.Protocol), Port: vip.Addr.Port()}},
		})
		slice := kube.EndpointSlice{Meta: meta, Service: name}
		for i, backend := range vip.Backends {
			slice.Ports = []kube.Port{{Name: "main", Protocol: string(lb.Protocol), Port: backend.Port()}}
			slice.Endpoints = append(slice.Endpoints, kube.Endpoint{Addresses: []netip.Addr{backend.Addr()}, Node: "node1", Pod: fmt.Sprint(name, "-", i), Ready: true})
		}
		objects.EndpointSlices = append(objects.EndpointSlices, slice)
	}
	objects.Pods = []kube.Pod{
		{Meta: kube.Meta{Namespace: "demo", Name: "batch-0"}, Labels: map[string]string{"app": "batch"}, Phase: "Pending"},
		{Meta: kube.Meta{Namespace: "demo", Name: "client"}, Phase: "Running", Node: "node1"},
	}
	return objects
}

func sliceOf(objects *kube.Objects, name string) *kube.EndpointSlice {
	return &objects.EndpointSlices[slices.IndexFunc(objects.EndpointSlices, func(s kube.EndpointSlice) bool { return s.Service == name })]
}

func withObjects(t *testing.T, config ovnverify.Config, objects *kube.Objects) ovnverify.Config {
	t.Helper()
	var text strings.Builder
	require.NoError(t, objects.WriteJSON(&text))
	config.From = append(slices.Clone(config.From), fixture.Files{"objects": text.String()}.Folder(t))
	return config
}

// errorKinds gives "kind service" once for each.
func errorKinds(findings []diff.Finding) (kinds []string) {
	for _, f := range findings {
		if f.Severity == diff.Error {
			kinds = append(kinds, fmt.Sprint(f.Kind, " ", f.Service))
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func TestServicesAreComparedAndCaptured(t *testing.T) {
	objects := capturedObjects(t)
	report, err := ovnverify.Check(t.Context(), withObjects(t, captured(), objects))
	require.NoError(t, err)
	assert.Equal(t, []string{"punted demo/postgres"}, errorKinds(report.Findings))
	assert.Contains(t, report.String(), "demo/batch (the pod demo/batch-0 is Pending)")
	assert.NotContains(t, report.String(), "Kubernetes")

	sliceOf(objects, "postgres").Endpoints = nil
	objects.Services = slices.DeleteFunc(objects.Services, func(s kube.Service) bool { return s.Name == "web" })
	config := withObjects(t, captured(), objects)
	config.From = append(config.From, fixture.Files{"more": fixture.List(
		fixture.Service("demo/new", "172.30.0.99"), fixture.Pod("demo/new-0", "new", "", "Pending"), `{"kind":"Service","metadata":{"name":"odd","namespace":"demo"}}`,
	)}.Folder(t))
	path := filepath.Join(t.TempDir(), "capture.tar.gz")
	report, err = ovnverify.CaptureFile(t.Context(), config, path, false)
	require.NoError(t, err)
	assert.Equal(t, []string{"service-differs demo/postgres", "service-missing demo/new", "service-stale demo/web"}, errorKinds(report.Findings))
	assert.Contains(t, report.String(), "below the row, it is also punted")
	assert.Contains(t, report.String(), "the Service demo/odd cannot be read")
	assert.NotContains(t, string(fixture.Members(t, path)["kubernetes.json"]), "secret")

	replayed, err := ovnverify.Check(t.Context(), ovnverify.Config{From: []string{path}})
	require.NoError(t, err)
	assert.Equal(t, report.String(), replayed.String())
	replayed, err = ovnverify.Check(t.Context(), ovnverify.Config{From: []string{path}, Kubernetes: ovnverify.Kubernetes{Skip: true}})
	require.NoError(t, err)
	assert.Equal(t, []string{"punted demo/postgres"}, errorKinds(replayed.Findings))
}

func TestWithoutKubernetesTheVerdictStandsUnlessItIsRequired(t *testing.T) {
	forbidden := func(context.Context) (*kube.Objects, error) { return nil, errors.New("forbidden") }
	for _, c := range []struct {
		options ovnverify.Kubernetes
		verdict diff.Verdict
		says    string
	}{
		{ovnverify.Kubernetes{}, diff.OK, "none were given"},
		{ovnverify.Kubernetes{Objects: forbidden}, diff.OK, "forbidden"},
		{ovnverify.Kubernetes{Require: true}, diff.Unknown, "the evidence has none"},
		{ovnverify.Kubernetes{Require: true, Objects: forbidden}, diff.Unknown, "forbidden"},
	} {
		config := captured()
		config.Service, config.Kubernetes = "demo/web", c.options
		report, err := ovnverify.Check(t.Context(), config)
		require.NoError(t, err)
		assert.Equal(t, c.verdict, report.Verdict, c.says)
		assert.Contains(t, report.String(), "Services were not compared with Kubernetes: "+c.says)
	}
}

func TestExplainTakesPortsPodsAndBackends(t *testing.T) {
	objects := capturedObjects(t)
	web := sliceOf(objects, "web")
	web.Endpoints = append(web.Endpoints, kube.Endpoint{Addresses: []netip.Addr{netip.MustParseAddr("10.244.9.9")}, Pod: "late", Ready: true})
	config := withObjects(t, captured(), objects)
	for target, want := range map[string]string{
		"demo/web:80": "demo/web", "demo/web:main": "demo/web", "demo/late": "demo/web", "10.244.9.9": "demo/web",
		"demo/batch-0": "demo/batch", "10.244.1.4:5432": "demo/postgres", "10.244.1.3": "kube-system/dns demo/web",
	} {
		x, err := ovnverify.Explain(t.Context(), config, target)
		require.NoError(t, err, target)
		var services []string
		for _, path := range x.Paths {
			services = append(services, path.Service)
			assert.Equal(t, "cluster IP of the Service "+path.Service, path.Kubernetes[0])
		}
		assert.Equal(t, want, strings.Join(slices.Compact(services), " "), target)
	}
	for target, want := range map[string]string{"demo/web:81": "leave out the port", "demo/client": "check --pod", "10.244.1.4:1": "no load balancer"} {
		_, err := ovnverify.Explain(t.Context(), config, target)
		require.ErrorIs(t, err, ovnverify.ErrNoMatch)
		require.ErrorContains(t, err, want)
	}
}

const failedBundle = "2026-01-02T03:04:05.678Z|00036|ofctrl|INFO|OpenFlow error: OFPT_ERROR (OF1.5) (xid=0x50b): OFPBFC_MSG_FAILED"

// mustGather has the databases of node1 to node3, and node2's log. edit changes node3's databases.
func mustGather(t *testing.T, edit func([]byte) []byte) ovnverify.Config {
	t.Helper()
	members := fixture.Members(t, fixture.Capture())
	files := fixture.Files{
		"namespaces/openshift-ovn-kubernetes/pods/ovnkube-node-b/ovn-controller/ovn-controller/logs/current.log": "2026-01-02T03:04:05.678901234Z " + failedBundle + "\n",
	}
	for i, pod := range []string{"a", "b", "c"} {
		for member, suffix := range map[string]string{"ovnnb_db.db": "_nbdb", "ovnsb_db.db": "_sbdb"} {
			data := fixture.Renamed(members[member], "node1", fmt.Sprint("node", i+1))
			if pod == "c" {
				data = edit(data)
			}
			files["network_logs/ovnk_database_store/ovnkube-node-"+pod+suffix] = string(data)
		}
	}
	return ovnverify.Config{From: []string{files.Folder(t)}}
}

func checkCluster(t *testing.T, config ovnverify.ClusterConfig) (*ovnverify.ClusterReport, string) {
	t.Helper()
	report, err := ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	var text bytes.Buffer
	require.NoError(t, report.WriteText(&text, diff.TextOptions{}))
	return report, text.String()
}

func TestAMustGathersNodesAreHeldAgainstEachOther(t *testing.T) {
	report, text := checkCluster(t, ovnverify.ClusterConfig{Config: mustGather(t, func(data []byte) []byte { return data })})
	assert.Equal(t, &ovnverify.Agreement{Nodes: 3, VIPs: 5, Odd: []string{}}, report.Agreement)
	assert.Regexp(t, `^UNKNOWN cluster: ovn-controller logged a failed update on node2; .* the databases of 3 nodes agree on 5 cluster-wide VIPs`, text)
	assert.Regexp(t, `ovn-controller's log on node2\n.*03:04:05.*OFPBFC_MSG_FAILED`, text)
	assert.Equal(t, 1, strings.Count(text, "OFPBFC_MSG_FAILED"))

	config := ovnverify.ClusterConfig{KeepReports: true, Config: mustGather(t, func(data []byte) []byte { return fixture.Renamed(data, "10.244.2.4:8080", "10.244.2.9:8080") })}
	report, text = checkCluster(t, config)
	assert.Regexp(t, `^BROKEN cluster: the database of node3 differs from the others`, text)
	assert.Equal(t, []string{"node3"}, report.Findings[0].Nodes)
	assert.Equal(t, []string{"nodes-differ demo/web"}, errorKinds(report.Nodes[2].Report.Findings))

	objects := capturedObjects(t)
	objects.Nodes = append(objects.Nodes, kube.Node{Meta: kube.Meta{Name: "dpu-host"}})
	config.Config = withObjects(t, config.Config, objects)
	report, text = checkCluster(t, config)
	assert.Nil(t, report.Agreement, "Kubernetes has the last word")
	assert.Equal(t, []string{"service-differs demo/web"}, errorKinds(report.Nodes[3].Report.Findings))
	assert.Regexp(t, `dpu-host +not checked`, text)
}

func TestAServiceThatOneNodeLacksIsAFinding(t *testing.T) {
	config := ovnverify.ClusterConfig{Config: mustGather(t, func(data []byte) []byte { return fixture.Renamed(data, "demo/web", "demo/bew") })}
	config.Service = "demo/web"
	report, _ := checkCluster(t, config)
	assert.Equal(t, diff.Broken, report.Nodes[2].Verdict)
	assert.Equal(t, "it lacks this VIP, which is on node1 and 1 other node", report.Findings[0].Message)
}

func TestNodeAndPodPickFromSavedEvidence(t *testing.T) {
	objects := capturedObjects(t)
	objects.Pods[1].Node = "node2"
	config := withObjects(t, mustGather(t, func(data []byte) []byte { return data }), objects)
	for _, c := range []struct{ node, pod, want string }{
		{"node3", "", "node3"},
		{"", "demo/client", "node2"},
		{"", "demo/web-0", "node1"},
		{"node9", "", `has no node "node9"`},
		{"", "demo/batch-0", "is Pending and on no node"},
		{"", "demo/nobody", "has no pod"},
		{"", "client", "NAMESPACE/NAME"},
		{"node1", "demo/client", "not both"},
	} {
		config.Node, config.Pod = c.node, c.pod
		report, err := ovnverify.Check(t.Context(), config)
		if err != nil {
			assert.ErrorContains(t, err, c.want)
			continue
		}
		assert.Equal(t, c.want, report.Chassis)
	}
}

func TestCheckQuotesTheFailedBundle(t *testing.T) {
	config := captured()
	config.ControllerLog = filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.WriteFile(config.ControllerLog, []byte(failedBundle), 0o600))
	report, err := ovnverify.Check(t.Context(), config)
	require.NoError(t, err)
	assert.Contains(t, report.String(), failedBundle)

	config.Service = "demo/web"
	report, err = ovnverify.Check(t.Context(), config)
	require.NoError(t, err)
	assert.Empty(t, report.Log, "the bridge is right")
}
