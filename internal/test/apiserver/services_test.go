package apiserver

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

const webVIP = "10.96.0.20:80"

var (
	web     = ovntest.Service{Name: "demo/web", VIPs: map[string]string{webVIP: "10.244.1.3:8080,10.244.1.4:8080"}}
	webPods = []Pod{
		{Name: "demo/web-a", App: "web", Node: "node1", IP: "10.244.1.3"},
		{Name: "demo/web-b", App: "web", Node: "node1", IP: "10.244.1.4"},
	}
)

// startHealthy has demo/web, and demo/batch with a Pending pod. Its config reads the node's own sockets.
func startHealthy(t *testing.T) (*Cluster, *ovntest.Node, ovnverify.Config) {
	t.Helper()
	c, n := Start(t), fixture.Node(t, ovntest.Config{})
	c.Join(n)
	c.AddPods(append(slices.Clone(webPods), Pod{Name: "demo/batch-a", App: "batch"})...)
	c.AddService("demo/web", "10.96.0.20")
	c.AddService("demo/batch", "10.96.0.21")
	n.AddServices(web, ovntest.Service{Name: "demo/batch", VIPs: map[string]string{"10.96.0.21:80": ""}})
	n.Sync()
	config := ovnverify.Config{
		NB: n.NB, SB: n.SB, OVS: n.OVS, Timeout: 2 * time.Minute, Settle: ovnverify.OneSample,
		Kubernetes: ovnverify.Kubernetes{Kubectl: c.Kubectl, Require: true},
	}
	c.Eventually(func(wait *assert.CollectT) { require.NoError(wait, ovnverify.ExpectConsistent(t.Context(), config)) })
	return c, n, config
}

func errorsOf(report *diff.Report) (found []string) {
	for _, f := range report.Findings {
		if f.Severity == diff.Error {
			found = append(found, fmt.Sprint(f.Kind, " ", f.Service))
		}
	}
	return slices.Compact(found)
}

func TestStaleRowsAreFoundFromAPodsName(t *testing.T) {
	c, _, _ := startHealthy(t)
	config := ovnverify.Config{Pod: "demo/web-a", Settle: time.Second, Timeout: 2 * time.Minute, Kubernetes: ovnverify.Kubernetes{Kubectl: c.Kubectl}}
	x, err := ovnverify.Explain(t.Context(), config, "demo/batch-a")
	require.NoError(t, err)
	assert.Contains(t, x.Paths[0].Kubernetes, "the pod demo/batch-a is Pending")

	c.Run("delete", "service", "-n", "demo", "batch")
	c.AddService("demo/new", "10.96.0.22")
	unready := webPods[1]
	unready.NotReady = true
	require.NoError(t, c.SetStatus(unready))
	c.Run("wait", "-n", "demo", "endpointslices", "-l", "kubernetes.io/service-name=web", "--timeout=2m",
		`--for=jsonpath={.endpoints[?(@.targetRef.name=="web-b")].conditions.ready}=false`)
	path := filepath.Join(t.TempDir(), "capture.tar.gz")
	report, err := ovnverify.CaptureFile(t.Context(), config, path, false)
	require.NoError(t, err)
	want := []string{"service-differs demo/web", "service-stale demo/batch", "service-missing demo/new"}
	assert.Equal(t, want, errorsOf(report))
	assert.Equal(t, "ovn-kubernetes/ovnkube-node-node1", report.Via)

	report, err = ovnverify.Check(t.Context(), ovnverify.Config{From: []string{path}, Node: "node1"})
	require.NoError(t, err)
	assert.Equal(t, want, errorsOf(report))
}

// churn makes demo/web's pods come and go, and plays a controller that follows its slices late.
func churn(ctx context.Context, c *Cluster, n *ovntest.Node) error {
	for round := 0; ctx.Err() == nil; round++ {
		pods := slices.Clone(webPods)
		pods[0].NotReady, pods[1].NotReady = round%4 >= 2, (round+1)%4 >= 2
		if err := c.SetStatus(pods...); err != nil {
			return err
		}
		// It rests for as long as it lags, so that half the samples find the row behind.
		for range 2 {
			time.Sleep(500 * time.Millisecond)
			ready, err := c.Try("", "get", "endpointslices", "-n", "demo", "-l", "kubernetes.io/service-name=web",
				"-o", `jsonpath={range .items[*].endpoints[?(@.conditions.ready==true)]}{.addresses[0]}:8080,{end}`)
			if err != nil {
				return err
			}
			ready = strings.TrimSuffix(strings.TrimPrefix(ready, ":8080"), ",") // kubectl runs an empty range once
			set := n.Command(context.WithoutCancel(ctx), "ovn-nbctl", "set", "Load_Balancer", web.LoadBalancer(), fmt.Sprintf("vips:%q=%q", webVIP, ready))
			if err := set.Run(); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestChurnGivesNoFalseError(t *testing.T) {
	c, n, config := startHealthy(t)
	ctx, stop := context.WithCancel(t.Context())
	var churning errgroup.Group
	churning.Go(func() error { return churn(ctx, c, n) })
	inFlight := 0
	for range 100 {
		settled := false
		config.Settle, config.Settling = ovnverify.DefaultSettle, func(int, time.Duration) { settled = true }
		report, err := ovnverify.Check(t.Context(), config)
		if assert.NoError(t, err) {
			assert.Equal(t, diff.OK, report.Verdict, "%s", report)
		}
		if settled {
			inFlight++
		}
	}
	stop()
	require.NoError(t, churning.Wait())
	t.Logf("%d of 100 checks met a change in flight", inFlight)
	assert.Positive(t, inFlight)
}

// A permission is one verb on one resource, in one of the documented roles.
type permission struct{ role, group, resource, verb string }

func documentedPermissions(t *testing.T, c *Cluster) (all []permission) {
	t.Helper()
	c.Run("apply", "-k", filepath.Join(fixture.Root(), "deploy", "rbac"))
	for _, role := range []string{"ovnverify-read", "ovnverify-exec"} {
		var rules []struct {
			APIGroups []string `json:"apiGroups"`
			Resources []string `json:"resources"`
			Verbs     []string `json:"verbs"`
		}
		require.NoError(t, json.Unmarshal([]byte(c.Run("get", "clusterrole", role, "-o", "jsonpath={.rules}")), &rules))
		for _, rule := range rules {
			require.Len(t, rule.APIGroups, 1)
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, permission{role, rule.APIGroups[0], resource, verb})
				}
			}
		}
	}
	return all
}

// grant returns the context of a new account, bound as the manual says.
func grant(c *Cluster, name string, permissions []permission) string {
	objects := fmt.Sprintf(`{"apiVersion":"v1","kind":"ServiceAccount","metadata":{"namespace":"demo","name":%q}}`, name)
	for role, binding := range map[string]string{"ovnverify-read": "ClusterRoleBinding", "ovnverify-exec": "RoleBinding"} {
		var rules []string
		for _, p := range permissions {
			if p.role == role {
				rules = append(rules, fmt.Sprintf(`{"apiGroups":[%q],"resources":[%q],"verbs":[%q]}`, p.group, p.resource, p.verb))
			}
		}
		objects += fmt.Sprintf(`{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","metadata":{"name":%[1]q},"rules":[%[2]s]}
			{"apiVersion":"rbac.authorization.k8s.io/v1","kind":%[3]q,"metadata":{"namespace":"ovn-kubernetes","name":%[1]q},
			"roleRef":{"apiGroup":"rbac.authorization.k8s.io","kind":"ClusterRole","name":%[1]q},
			"subjects":[{"kind":"ServiceAccount","namespace":"demo","name":%[4]q}]}`, name+"-"+role, strings.Join(rules, ","), binding, name)
	}
	c.Apply(objects)
	return c.Account("demo", name)
}

func TestTheDocumentedPermissionsAreExactlyEnough(t *testing.T) {
	c, n, _ := startHealthy(t)
	n.Pause(ovntest.Controller)
	n.OFCtl("del-flows", "br-int", "tcp,nw_dst=10.96.0.20") // a fault, so that the log is wanted
	run := func(account string) string {
		config := ovnverify.ClusterConfig{}
		config.Kubernetes = ovnverify.Kubernetes{Kubectl: c.Kubectl, Context: account}
		config.Settle, config.Timeout = ovnverify.OneSample, 2*time.Minute
		report, err := ovnverify.CheckCluster(t.Context(), config)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(report.Verdict, " ", report.Nodes[0].Notes)
	}
	all := documentedPermissions(t, c)
	asAdministrator := run("admin")
	require.Regexp(t, `^broken`, asAdministrator)
	require.NotRegexp(t, `(?i)forbidden|Kubernetes|log`, asAdministrator)
	assert.Equal(t, asAdministrator, run(grant(c, "all", all)))

	for i, lacking := range all {
		if lacking.resource == "networkpolicies" {
			continue // only a denied connection needs them, as in TestAStaleAddressSetIsFoundThroughKubectl
		}
		if lacking.group == "kubeovn.io" {
			continue // only a node of Kube-OVN needs these, and this one is ovn-kubernetes'
		}
		// Which verb of pods/exec is used depends on the releases of kubectl and of the server.
		isLacking := func(p permission) bool {
			if lacking.resource == "pods/exec" {
				return p.resource == lacking.resource
			}
			return p == lacking
		}
		said := run(grant(c, fmt.Sprint("without-", i), slices.DeleteFunc(slices.Clone(all), isLacking)))
		assert.Regexp(t, `(?i)forbidden`, said, lacking)
		assert.Contains(t, said, lacking.resource, lacking)
		if lacking.resource == "services" {
			assert.Regexp(t, `^broken .*forbidden to list services in all namespaces`, said, "the verdict stands")
		}
	}
}
