package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// These tests write rows as Kube-OVN does.

const tcpRow, udpRow = "cluster-tcp-loadbalancer", "cluster-udp-loadbalancer"

// startKubeOVN has the Service demo/web, whose backends are pod1 and pod2.
func startKubeOVN(t *testing.T) lab {
	l := start(t, ovntest.Config{Pods: 3})
	l.nb("lb-add "+tcpRow+" "+webVIP+" "+bothMembers, "create Load_Balancer protocol=udp name="+udpRow)
	l.nb("ls-lb-add node1 "+tcpRow, "ls-lb-add node1 "+udpRow)
	l.Sync()
	return l
}

func (l lab) withObjects(items ...string) ovnverify.Config {
	config := l.config()
	config.Kubernetes.Objects = fixture.Cluster(items...)
	return config
}

func subnet(name string, enableLB bool) string {
	return fmt.Sprintf(`{"apiVersion":"kubeovn.io/v1","kind":"Subnet","metadata":{"name":%q},`+
		`"spec":{"vpc":"ovn-cluster","enableLb":%t}}`, name, enableLB)
}

func TestAVPCsRowsBelongOnEachOfItsSubnets(t *testing.T) {
	t.Parallel()
	l := startKubeOVN(t)
	web, slice := fixture.Service("demo/web", "172.30.0.1"), fixture.Slice("demo/web", bothMembers)
	enabled := l.withObjects(web, slice, subnet("node1", true), subnet("join", false))
	assert.Empty(t, check(t, enabled).Findings)

	missing := []string{"service-missing " + webVIP + " node1"}
	l.nb("ls-lb-del node1 " + tcpRow)
	l.Sync()
	assert.Empty(t, l.podsBehind(webVIP))
	report := l.check()
	assert.Equal(t, missing, listed(report, func(diff.Finding) bool { return true }), "the other row shows it")
	assert.Contains(t, report.String(), "lose the client's address")
	enabled.Service = "demo/web"
	assert.Equal(t, missing, errorsOf(check(t, enabled)))

	l.nb("ls-lb-del node1 " + udpRow)
	l.Sync()
	report = check(t, enabled)
	assert.Equal(t, missing, errorsOf(report), "only the Subnet shows it")
	assert.NotContains(t, report.String(), "enableLb: false")
	assert.Empty(t, l.requireOK().Findings)
	assert.Empty(t, check(t, l.withObjects(web, slice, subnet("node1", false))).Findings)
}

func TestARouterLBRuleNeedsTheRowsOnItsRouter(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.nb("set Logical_Router GR_node1 name=red", "lb-add vpc-red-tcp-load 192.0.2.9:80 "+bothMembers)
	l.nb("ls-lb-add node1 vpc-red-tcp-load")
	l.Sync()
	rule := strings.Replace(fixture.Service("demo/rule", "None"), `"metadata":{`,
		`"metadata":{"annotations":{"ovn.kubernetes.io/vpc":"red","ovn.kubernetes.io/router_lb_vip":"192.0.2.9"},`, 1)
	config := l.withObjects(rule, fixture.Slice("demo/rule", bothMembers))
	assert.Equal(t, []string{"service-missing 192.0.2.9:80 red"}, errorsOf(check(t, config)))

	l.nb("lr-lb-add red vpc-red-tcp-load")
	l.Sync()
	assert.Empty(t, errorsOf(check(t, config)))
}

func TestWhatKubeOVNLeavesToKubeProxy(t *testing.T) {
	t.Parallel()
	l := startKubeOVN(t)
	config := l.withObjects(
		strings.NewReplacer(`"type":"ClusterIP"`, `"type":"LoadBalancer"`, `"port":80`, `"port":80,"nodePort":30080`,
			`"loadBalancer":{}`, `"loadBalancer":{"ingress":[{"ip":"203.0.113.1"}]}`,
		).Replace(fixture.Service("demo/web", "172.30.0.1")),
		fixture.Slice("demo/web", bothMembers),
		fixture.Service("demo/old", "172.30.0.2"),
		strings.NewReplacer(`"ready":true`, `"ready":false`, `"terminating":false`, `"terminating":true`).
			Replace(fixture.Slice("demo/old", member1)),
		fixture.Service("demo/none", "172.30.0.3"), fixture.Slice("demo/none", ""))

	report := check(t, config)
	require.Equal(t, diff.OK, report.Verdict, "%s", report)
	assert.Equal(t, 1, report.Summary.VIPs, "only what OVN has is verified")
	assert.Equal(t, 1, report.Summary.NoBackends)
	assert.Contains(t, report.Notes, "not checked, since Kube-OVN leaves it to kube-proxy: NodePort (demo/web); "+
		"LoadBalancer address (demo/web); Service whose endpoints all terminate (demo/old)")

	for target, want := range map[string]diff.Verdict{
		"demo/web": diff.OK, "demo/none": diff.OK, "demo/old": diff.Unknown, "172.30.0.2:80": diff.Unknown,
		"203.0.113.1": diff.Unknown, "198.51.100.7:30080": diff.Unknown, "30080": diff.Unknown,
	} {
		config.Target = target
		report := check(t, config)
		assert.Equal(t, want, report.Verdict, "%s: %s", target, report)
		assert.Equal(t, target != "demo/none", strings.Contains(report.String(), "kube-proxy"), "%s: %s", target, report)
	}

	config.Target = ""
	for target, want := range map[string]diff.WayOutcome{"demo/none": diff.WayNoBackends, "10.244.1.4:30080": diff.WayDelivered} {
		trace, err := ovnverify.Trace(t.Context(), config, "pod0", target)
		require.NoError(t, err)
		assert.Equal(t, want, trace.Outcome, "%s", trace)
	}
}

func TestPreferLocalIsJudgedByItsLogicalFlows(t *testing.T) {
	t.Parallel()
	l := startKubeOVN(t)
	l.nb("set Load_Balancer " + tcpRow + ` options:prefer_local_backend=true ip_port_mappings:"10.244.1.4"="pod1:0.0.0.0"`)
	l.Sync()
	assert.Empty(t, l.requireOK().Findings, "this ovn-northd does not know the option")
	assert.Equal(t, "pod1 pod2", l.podsBehind(webVIP))

	// As Kube-OVN's ovn-northd does, for this chassis and for another.
	prefer := func(port, backend string) {
		match := `ct.new && ip4.dst == 172.30.0.1 && tcp.dst == 80 && is_chassis_resident("` + port + `")`
		l.addLogicalFlow("node1", "ls_in_lb", 140, match, "ct_lb_mark(backends="+backend+");")
	}
	prefer("elsewhere", member2)
	prefer("pod1", member1)
	l.waitForFlows("priority=140,", "nw_dst=172.30.0.1,")
	assert.Equal(t, "pod1", l.podsBehind(webVIP))
	assert.Empty(t, besideDaemons(l.requireOK()))

	preferring := l.flows("priority=140,", "nw_dst=172.30.0.1,")[0]
	l.editGroup(preferring, member1, "10.244.1.99:8080")
	assert.Empty(t, l.podsBehind(webVIP))
	report := l.check()
	require.Equal(t, []string{"backends-differ " + webVIP + " node1"}, errorsOf(report))
	assert.Equal(t, diff.OpenFlow, report.Findings[0].Layer)

	l.editGroup(preferring, "10.244.1.99:8080", member1)
	l.nb(fmt.Sprintf("set Load_Balancer %s vips:%q=%q", tcpRow, webVIP, member2))
	report = l.check()
	require.Equal(t, []string{"backends-differ " + webVIP + " node1"}, errorsOf(report))
	assert.Equal(t, diff.Southbound, report.Findings[0].Layer, "ovn-northd is paused")
}

func TestAnUnpluggedPodIsItsOwnNodesFault(t *testing.T) {
	t.Parallel()
	l := startKubeOVN(t)
	l.StartRemote()
	l.nb("lrp-del-gateway-chassis rtos-node1 node1", "lsp-add node1 web-1.demo", "lsp-add node1 far-away")
	l.NBCtl("lsp-set-addresses", "web-1.demo", "0a:00:00:00:00:09 10.244.1.9")
	l.Run("ovn-sbctl", "--timeout=60", "wait-until", "Port_Binding", "far-away")
	l.Run("ovn-sbctl", "lsp-bind", "far-away", "remote") // the switch spans nodes
	backends := member1 + ",10.244.1.9:8080"
	l.nb(fmt.Sprintf("set Load_Balancer %s vips:%q=%q", tcpRow, webVIP, backends))
	l.Sync()
	web, slice := fixture.Service("demo/web", "172.30.0.1"), fixture.Slice("demo/web", backends)
	assert.Equal(t, diff.Broken, check(t, l.withObjects(web, slice)).Verdict)

	report := check(t, l.withObjects(web, strings.ReplaceAll(slice, `"node1"`, `"remote"`)))
	assert.Equal(t, diff.OK, report.Verdict, "%s", report)
	assert.Contains(t, warningsOf(report), "backend-unreachable "+webVIP+" node1")
	assert.Contains(t, report.String(), "belongs on remote")
}

func TestARulesVIPOnItsClientsSubnet(t *testing.T) {
	t.Parallel()
	l := startKubeOVN(t)
	const vip = "10.244.1.200:80"
	l.nb("lb-add " + tcpRow + " " + vip + " " + bothMembers)
	l.Sync()
	assert.False(t, l.connectsByARP(vip))
	report := l.check()
	assert.Equal(t, []string{"vip-unreachable " + vip + " node1"}, errorsOf(report))
	assert.Contains(t, report.String(), "a VIP outside its VPC's subnets")
	assert.True(t, l.connectsByARP(webVIP), "which is one")
}

func TestAnUnderlayPodAndABackendOnTheOverlay(t *testing.T) {
	t.Parallel()
	l := startKubeOVN(t)
	l.nb("ls-add vlan", "lsp-add vlan up", "set Logical_Switch_Port up type=localnet addresses=unknown options:network_name=net",
		"lsp-add vlan cam.demo", "ls-lb-add vlan "+tcpRow, "ls-lb-add vlan "+udpRow)
	l.NBCtl("lsp-set-addresses", "cam.demo", "0a:00:00:00:00:09 192.0.2.9")
	l.Run("ovs-vsctl", "add-br", "br-net", "--", "set", "Open_vSwitch", ".", "external_ids:ovn-bridge-mappings=net:br-net")
	l.Plug(ovntest.Pod{Name: "cam.demo"})
	l.Run("ovs-vsctl", "--timeout=60", "wait-until", "Interface", "patch-br-int-to-up", "ofport>0")
	l.Sync()

	web, slice := fixture.Service("demo/web", "172.30.0.1"), fixture.Slice("demo/web", bothMembers)
	masqueraded := strings.Replace(subnet("node1", true), `"vpc"`, `"natOutgoing":true,"vpc"`, 1)
	for overlay, want := range map[string]diff.WayOutcome{subnet("node1", true): diff.WayUnknown, masqueraded: diff.WayBroken} {
		config := l.withObjects(web, slice, subnet("vlan", true), overlay)
		trace, err := ovnverify.Trace(t.Context(), config, "cam.demo", webVIP)
		require.NoError(t, err)
		assert.Equal(t, want, trace.Outcome, "%s", trace)
		assert.Contains(t, trace.Ways[0].Reason, "a router outside")
		assert.Empty(t, check(t, config).Findings, "nothing says that they are meant to connect")
	}
}
