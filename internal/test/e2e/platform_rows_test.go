package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// These tests have rows that look odd, that platforms write on purpose, and that work.

func TestIncusForwardInTwoProtocols(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	for _, protocol := range []string{"tcp", "udp"} {
		l.nb(fmt.Sprintf(`--id=@lb create Load_Balancer name=forward-%s protocol=%[1]s vips:"192.0.2.81"="10.244.1.4"`, protocol),
			"add Logical_Switch node1 load_balancer @lb")
	}
	l.Sync()
	assert.Empty(t, l.requireOK().Findings)
	for _, protocol := range []string{"tcp", "udp"} {
		assert.True(t, l.Send(ovntest.Packet{To: "192.0.2.81:80", Protocol: protocol}).Established, protocol)
	}

	l.nb(`set Load_Balancer forward-udp vips:"192.0.2.81"="10.244.1.3"`)
	l.Sync()
	assert.Equal(t, []string{"duplicate-vip 192.0.2.81 node1"}, warningsOf(l.requireOK()))
}

func TestAnInheritingSwitchThatTracksLeavesItsVIPsToTheRouter(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	if l.release() < 2509 {
		t.Skip("earlier releases balance on such a switch, and lose the connection")
	}
	l.Stop(ovntest.Northd)
	l.nb("set NB_Global . options:install_ls_lb_from_router=true", "acl-add join from-lport 7 ip allow-related",
		"lb-add routed "+webVIP+" 10.244.1.4:80", "lr-lb-add GR_node1 routed")
	l.Restart(ovntest.Northd)
	l.Sync()
	assert.Empty(t, l.requireOK().Findings)
	assert.True(t, l.Send(ovntest.Packet{To: webVIP}).Established)
}

func TestOctaviasHashSpreadsIPv6(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	const vip = "[fd02::9]:80"
	s := service("web", vip, "[fd00:1::4]:80,[fd00:1::5]:80")
	s.SelectionFields = []string{"ip_dst", "ip_src", "tp_dst", "tp_src"}
	l.add(s)
	assert.Empty(t, l.requireOK().Findings)
	reached := map[string]bool{}
	for port := 40000; port < 40032 && len(reached) < 2; port++ {
		reached[l.Send(ovntest.Packet{To: vip, SourcePort: port}).Pod] = true
	}
	assert.Equal(t, map[string]bool{"pod1": true, "pod2": true}, reached)
}

func TestOctaviasRowOnARouterWithoutAGateway(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.nb("lr-add r", "lrp-add r r-p 0a:00:00:00:00:01 10.244.1.250/24", "lsp-add node1 to-r",
		"set Logical_Switch_Port to-r type=router addresses=router options:router-port=r-p",
		"lb-add x "+webVIP+" 10.244.1.4:80", "lr-lb-add r x")
	l.Sync()
	assert.Contains(t, l.requireOK().String(), "for clients on node1")
	assert.False(t, l.Send(ovntest.Packet{To: webVIP}).Established)

	l.nb("ls-lb-add node1 x")
	l.Sync()
	assert.Empty(t, l.requireOK().Findings)
	assert.True(t, l.Send(ovntest.Packet{To: webVIP}).Established)
}

func TestKubeOVNsHealthySettings(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.nb("lb-add cluster-tcp-loadbalancer "+webVIP+" 10.244.1.4:80", "lb-add cluster-udp-loadbalancer 172.30.0.2:53 10.244.1.4:53 udp")
	l.Sync()
	report := l.requireOK()
	assert.Empty(t, report.Findings)
	assert.Contains(t, report.String(), "enableLb: false")

	l.nb("ls-lb-add node1 cluster-tcp-loadbalancer")
	l.Sync()
	require.Equal(t, []string{"service-missing 172.30.0.2:53 node1"}, errorsOf(l.check()))

	l.nb("ls-lb-add node1 cluster-udp-loadbalancer", "set NB_Global . options:node_local_dns_ip=172.30.0.2")
	l.Sync()
	l.addLogicalFlow("node1", "ls_in_pre_lb", 105, "ip4 && ip4.dst == 172.30.0.2", "next;") // as Kube-OVN's northd does
	l.waitForFlows("priority=105,", "nw_dst=172.30.0.2,")
	assert.Zero(t, l.Send(ovntest.Packet{To: "172.30.0.2:53", Protocol: "udp"}).Backend)
	report = l.requireOK()
	assert.Empty(t, besideDaemons(report))
	assert.Equal(t, 1, report.Summary.VIPs)
	assert.Contains(t, report.String(), "node_local_dns_ip")
}

// saveWith returns a config for a capture of the node, and a file of objects beside it.
func (l lab) saveWith(name, objects string) ovnverify.Config {
	l.t.Helper()
	folder := l.t.TempDir()
	from := []string{filepath.Join(folder, "node.tar.gz"), filepath.Join(folder, name)}
	_, err := ovnverify.CaptureFile(l.t.Context(), l.config(), from[0], false)
	require.NoError(l.t, err)
	require.NoError(l.t, os.WriteFile(from[1], []byte(objects), 0o600))
	return ovnverify.Config{From: from}
}

// checkTwice checks saved evidence, and requires that a capture of it has the same findings.
func checkTwice(t *testing.T, config ovnverify.Config) *diff.Report {
	t.Helper()
	path := filepath.Join(t.TempDir(), "again.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), config, path, false)
	require.NoError(t, err)
	report := check(t, config)
	require.Equal(t, report.Findings, check(t, ovnverify.Config{From: []string{path}}).Findings)
	return report
}

func TestOpenShiftsServices(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	const own, other, ingress = "10.244.1.4:8080", "10.244.2.4:8080", "203.0.113.1:80"
	const dns, router = "openshift-dns/dns-default", "openshift-ingress/router-default"
	l.add(ovntest.Service{Name: dns, VIPs: map[string]string{sampleVIP: own}, Switch: "node1"},
		ovntest.Service{Name: router, VIPs: map[string]string{webVIP: other, ingress: other}})
	l.nb(`--id=@lb create Load_Balancer name=Service_dns_TCP_node_router_node1 external_ids:"k8s.ovn.org/owner"=`+dns+
		` vips:"`+sampleVIP+`"="`+own+","+other+`"`, "add Logical_Router GR_node1 load_balancer @lb")
	l.Sync()
	firstIsRemote := func(slice string) string { return strings.Replace(slice, `"node1"`, `"remote"`, 1) }
	objects := fixture.List(
		fixture.Service(dns, "172.30.0.10"), firstIsRemote(fixture.Slice(dns, other+","+own)), firstIsRemote(fixture.Slice(router, other)),
		strings.NewReplacer(
			`"metadata":{`, `"metadata":{"annotations":{"traffic-policy.network.alpha.openshift.io/local-with-fallback":""},`,
			`"type":"ClusterIP"`, `"type":"LoadBalancer","externalTrafficPolicy":"Local"`,
			`"loadBalancer":{}`, `"loadBalancer":{"ingress":[{"ip":"203.0.113.1"}]}`,
		).Replace(fixture.Service(router, "172.30.0.1")))
	assert.Empty(t, errorsOf(checkTwice(t, l.saveWith("objects.json", objects))))

	l.put(l.vipFlow("node1", sampleVIP), reject)
	l.put(l.vipFlow("GR_node1", ingress), reject)
	report := check(t, l.saveWith("objects.json", objects))
	require.ElementsMatch(t, []string{"punted " + sampleVIP + " node1", "punted " + ingress + " GR_node1"}, errorsOf(report))
	assert.Equal(t, diff.OpenFlow, report.Findings[0].Layer)
	l.heal()
	assert.Empty(t, errorsOf(check(t, l.saveWith("objects.json", objects))))
}

func TestAPartialListOfServicesIsNoFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	var services, endpoints []string
	for i := range 5 {
		key, address := fmt.Sprint("demo/s", i), fmt.Sprint("172.30.0.", i+1)
		l.AddServices(service(fmt.Sprint("s", i), address+":80", "10.244.1.4:8080"))
		services, endpoints = append(services, fixture.Service(key, address)), append(endpoints, fixture.Slice(key, "10.244.1.4:8080"))
	}
	l.Sync()
	asYAML := func(text string) string {
		var value any
		require.NoError(t, json.Unmarshal([]byte(text), &value))
		out, err := yaml.Marshal(value)
		require.NoError(t, err)
		return string(out)
	}
	three := fixture.List(slices.Concat(services[:3], endpoints[:3])...)
	assert.Len(t, errorsOf(checkTwice(t, l.saveWith("objects", three))), 4, "nothing says that the two others exist")

	whole := asYAML(fixture.List(slices.Concat(services, endpoints)...))
	for _, c := range []struct {
		objects, says string
		verdict       diff.Verdict
	}{
		{fixture.List(slices.Concat(services[:3], endpoints)...), "is filtered", diff.Unknown},
		{strings.Replace(three, `"resourceVersion":""`, `"continue":"token"`, 1), "one page", diff.Unknown},
		{whole[:strings.Index(whole, "name: s3")], "cut off", diff.Unknown},
		{strings.ReplaceAll(three, `"creationTimestamp"`, `"labels":{"tier":"web"},"creationTimestamp"`), "listed by name, or with a selector", diff.OK},
		{fixture.List(slices.Concat(services, endpoints[:3])...), "EndpointSlices are filtered", diff.OK},
		{fixture.List(fixture.Service("shop/db", "None")), "only some namespaces", diff.OK},
	} {
		report := checkTwice(t, l.saveWith("objects", c.objects))
		assert.Equal(t, c.verdict, report.Verdict, "%s", report)
		assert.Contains(t, report.String(), c.says)
	}

	// Wherever YAML is cut, no row is to blame.
	var documents []string
	for _, object := range slices.Concat(services, endpoints) {
		documents = append(documents, asYAML(object))
	}
	config := l.saveWith("objects", "")
	for _, text := range []string{"kind: List\n" + strings.Replace(whole[:strings.LastIndex(whole, "kind: List")], "apiVersion: v1\n", "", 1), strings.Join(documents, "---\n")} {
		for end := strings.Index(text, "ports:"); end < len(text); end += effort(331, 3) {
			require.NoError(t, os.WriteFile(config.From[1], []byte(text[:end]), 0o600))
			require.Empty(t, errorsOf(check(t, config)), text[max(0, end-300):end])
		}
	}
}
