package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// works dials twice, since OVN may lose the packet that it learns from.
func (l lab) works(p ovntest.Packet) bool {
	l.t.Helper()
	if l.RoundTrip(p).Answered {
		return true
	}
	return l.RoundTrip(p).Answered
}

func (l lab) addACL(direction string, priority int, match, action string) {
	l.t.Helper()
	l.NBCtl("acl-add", "node1", direction, fmt.Sprint(priority), match, action)
	l.Sync()
}

// Each set-up stays for the next, and none may raise an error or a warning.
func TestUnusualWaysThatWorkRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	l := startWired(t)
	for _, decoy := range []struct {
		name  string
		setUp func()
		dial  ovntest.Packet
	}{
		{"ECMP", func() {
			l.nb("--ecmp lr-route-add GR_node1 198.51.100.0/24 172.18.0.1", "--ecmp lr-route-add GR_node1 198.51.100.0/24 172.18.0.50")
			l.add(service("ecmp", "172.30.1.1:80", "198.51.100.7:80"))
		}, ovntest.Packet{To: "172.30.0.4:80"}},
		{"session affinity", func() {
			l.add(ovntest.Service{Name: "demo/sticky", VIPs: map[string]string{"172.30.1.2:80": "10.244.1.6:80,10.244.1.7:80"}, Options: map[string]string{"affinity_timeout": "600"}})
		}, ovntest.Packet{To: "172.30.1.2:80"}},
		{"no port in the VIP", func() { l.add(service("any", "172.30.1.3", "10.244.2.3")) }, ovntest.Packet{To: "172.30.1.3:99", Protocol: "udp"}},
		{"SCTP", func() {
			l.add(ovntest.Service{Name: "demo/sctp", Protocol: "sctp", VIPs: map[string]string{"172.30.1.4:80": "10.244.1.6:80", "[fd02::14]:80": "[fd00:2::3]:80"}})
		}, ovntest.Packet{To: "172.30.0.1:80"}},
		{"no SNAT for a local backend", func() {
			l.add(ovntest.Service{Name: "demo/direct", VIPs: map[string]string{"172.18.0.2:30081": "10.244.1.6:80"}, Options: map[string]string{"skip_snat": "true"}})
		}, ovntest.Packet{To: "172.18.0.2:30081", FromOutside: true}},
		{"a backend that is one of the clients", func() { l.add(service("self", "172.30.1.5:80", "10.244.1.3:80")) }, ovntest.Packet{To: "172.30.1.5:80", Pod: 1}},
		{"a lost flow that ARP makes up for", func() { l.loseFlows("ovn_cluster_router", `lr_in_arp_resolve.*== 10.244.1.6\b`) }, ovntest.Packet{To: "172.30.0.1:80"}},
		{"an ACL that allows one client", func() {
			l.addACL("to-lport", 1000, `outport == "pod3" && ip`, "drop")
			l.addACL("to-lport", 1001, `outport == "pod3" && (ip4.src == 10.244.1.5 || ip6.src == fd00:1::5)`, "allow-related")
		}, ovntest.Packet{To: "172.30.0.1:80", Pod: 2}},
		{"an ACL that stops some clients", func() { l.addACL("from-lport", 1000, `inport == {"pod0", "pod1", "pod4"} && ip`, "reject") }, ovntest.Packet{To: "172.30.0.3:80", Pod: 2}},
		{"a router policy", func() { l.nb("lr-policy-add ovn_cluster_router 100 ip4.dst==10.244.2.4 drop") }, ovntest.Packet{To: "172.30.0.3:80", Pod: 2}},
		{"an old port with a backend's address", func() {
			l.NBCtl("lsp-add", "node1", "old", "--", "set", "Logical_Switch_Port", "old", "enabled=false", fmt.Sprintf("addresses=%q", pod3Addresses))
		}, ovntest.Packet{To: "172.30.0.1:80", Pod: 2}},
		{"a VLAN", func() { l.nb("set Logical_Switch_Port uplink tag_request=7") }, ovntest.Packet{To: "172.30.0.3:80", Pod: 2}},
	} {
		decoy.setUp()
		l.Sync()
		require.True(t, l.works(decoy.dial), decoy.name)
		report := l.requireOK()
		require.Empty(t, warningsOf(report), "%s\n%s", decoy.name, report)
		require.NotContains(t, strings.Join(report.Notes, " "), "not followed", decoy.name)
	}
	l.newAlbum("unusual").add("all at once")
}

// OVN answers neighbour discovery for a router's own address with several flows
// of one priority. No dump tells which of them Open vSwitch takes.
func TestTiedFlowsLeaveAVIPUnansweredOnlyIfAllDo(t *testing.T) {
	t.Parallel()
	l, nodePort := startWired(t), ovntest.Packet{To: "[fc00:18::2]:30080", FromOutside: true}
	answers := l.flows("priority=90,", l.metadata("GR_node1"), "nd_target=fc00:18::2,", "controller(")
	require.Greater(t, len(answers), 1)
	for _, f := range answers {
		l.put(f, "drop")
		l.requireOK()
		l.put(f, f.actions)
	}
	for _, f := range answers {
		l.put(f, "drop")
	}
	require.False(t, l.works(nodePort))
	assert.Contains(t, errorsOf(l.check()), "vip-unreachable [fc00:18::2]:30080 GR_node1")
}

// requireWarning returns the first warning about a VIP, in a report without errors.
func (l lab) requireWarning(vip string, kind diff.Kind) diff.Finding {
	l.t.Helper()
	report := l.requireOK()
	i := slices.IndexFunc(report.Findings, func(f diff.Finding) bool { return f.Severity == diff.Warning && f.VIP == vip })
	require.GreaterOrEqual(l.t, i, 0, "%s", report)
	require.Equal(l.t, kind, report.Findings[i].Kind)
	return report.Findings[i]
}

func TestAnACLThatStopsEveryClientIsAWarning(t *testing.T) {
	t.Parallel()
	l, web := startWired(t), ovntest.Packet{To: "172.30.0.1:80"}
	l.addACL("to-lport", 1000, `outport == "pod3" && tcp.dst == 8080`, "drop")
	require.False(t, l.works(web))
	assert.Contains(t, l.requireWarning(web.To, diff.Denied).Cause, "a to-lport ACL of priority 1000 stops every client on switch node1")
	l.newAlbum("acl").add("every client is stopped")

	l.Unplug(l.Pod(3))
	assert.Contains(t, errorsOf(l.check()), "backend-unreachable 172.30.0.1:80 node1", "policy hides no fault")
	l.Plug(l.Pod(3))

	l.addACL("to-lport", 1001, `ip4.src == 10.244.1.0/24 || ip6.src == fd00:1::/64`, "allow-related")
	require.True(t, l.works(web))
	assert.Empty(t, warningsOf(l.requireOK()))
}

func TestAVIPThatAnACLRejectsSaysSo(t *testing.T) {
	t.Parallel()
	for direction, match := range map[string]string{"from-lport": "ip4.dst == {172.30.0.1, 10.244.1.6}", "to-lport": `outport == "pod3" && tcp`} {
		l, web := startWired(t), ovntest.Packet{To: "172.30.0.1:80"}
		l.addACL(direction, 1000, match, "reject")
		require.False(t, l.works(web))
		f := l.requireWarning(web.To, diff.Denied)
		assert.Contains(t, f.Cause, direction+" ACL of priority 1000 rejects every client")
		assert.Contains(t, f.Remedy, "NetworkPolicy")
		assert.Regexp(t, `^OK .*, but an ACL stops connections to \d VIP`, l.check().String())
	}
}

// ACLs keep no state on a switch without load balancers, so they judge replies too.
func TestAnACLThatStopsEveryReplyIsAWarning(t *testing.T) {
	t.Parallel()
	l, outside := startWired(t), ovntest.Packet{To: "172.30.0.4:80"}
	l.NBCtl("acl-add", "ext", "from-lport", "1000", "ip4.src == 172.18.0.50 && tcp.src == 8080", "drop")
	l.Sync()
	require.False(t, l.works(outside))
	assert.Contains(t, l.requireWarning(outside.To, diff.Denied).Cause, "stops the reply to every client on switch ext")

	l.nb("acl-del ext")
	l.Sync()
	require.True(t, l.works(outside))
	assert.Empty(t, warningsOf(l.requireOK()))
}

func TestAVIPThatNobodyAnswersARPForIsAWarning(t *testing.T) {
	t.Parallel()
	l, outside := startWired(t), ovntest.Packet{To: "172.18.0.40:80", FromOutside: true}
	managed := ovntest.Service{Name: "demo/managed", VIPs: map[string]string{"172.18.0.41:80": "10.244.1.6:80"}, Options: map[string]string{"neighbor_responder": "none"}}
	l.nb("lb-add plain 172.18.0.40:80 10.244.1.6:80", "lr-lb-add GR_node1 plain")
	l.nb("set Load_Balancer plain options:neighbor_responder=none")
	l.add(managed)
	require.False(t, l.works(outside))
	assert.Contains(t, l.requireWarning(outside.To, diff.VIPUnreachable).Remedy, "neighbor_responder to reachable")

	l.nb("set Load_Balancer plain options:neighbor_responder=reachable")
	l.Sync()
	require.True(t, l.works(outside))
	assert.Empty(t, warningsOf(l.requireOK()), "Kubernetes has its own ways to answer for the other")
}

func TestAPodThatReachesNoVIP(t *testing.T) {
	t.Parallel()
	l, fromPod1 := startWired(t), ovntest.Packet{To: "172.30.0.1:80", Pod: 1}
	l.OFCtl("del-flows", "br-int", "table=0,in_port="+l.ofport("pod1"))
	require.False(t, l.works(fromPod1))
	report := l.check()
	require.Equal(t, []string{"client-cut-off node1"}, errorsOf(report))
	assert.Equal(t, "no flow accepts what arrives by the port pod1", report.Findings[0].Cause)

	l.heal()
	require.True(t, l.works(fromPod1))
	l.requireOK()
}
