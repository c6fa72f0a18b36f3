package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// These tests write rows as Octavia's OVN provider does, on a node whose switch and router have Neutron's names.

const (
	octaviaID            = "0c7a71a0-0000-4000-8000-000000000001"
	tenantSwitch         = "neutron-5a1c4000-0000-4000-8000-000000000002"
	tenantRouter         = "neutron-40a7e400-0000-4000-8000-000000000003"
	octaviaVIP           = "10.9.0.100:80"
	member1, member2     = "10.244.1.4:8080", "10.244.1.5:8080"
	bothMembers          = member1 + "," + member2
	firstMemberOnlyEntry = "member_m1_" + member1 + "_s"
)

// startOpenStack has one load balancer, whose members are pod1 and pod2.
func startOpenStack(t *testing.T) lab {
	l := start(t, ovntest.Config{Pods: 3})
	l.nb("lrp-del-gateway-chassis rtos-node1 node1",
		"set Logical_Switch node1 external_ids:neutron\\:network_name=front name="+tenantSwitch,
		"set Logical_Router ovn_cluster_router external_ids:neutron\\:router_name=edge name="+tenantRouter)
	l.nb("lb-add "+octaviaID+" "+octaviaVIP+" "+bothMembers,
		"lsp-add "+tenantSwitch+" vip-port",
		`set Logical_Switch_Port vip-port external_ids:"neutron:port_name"=ovn-lb-vip-`+octaviaID)
	l.resetOctavia()
	return l
}

func (l lab) resetOctavia() {
	l.t.Helper()
	l.nb("clear Load_Balancer "+octaviaID+" external_ids vips ip_port_mappings health_check",
		`remove Logical_Switch_Port vip-port external_ids "neutron:port_fip"`,
		"--may-exist ls-lb-add "+tenantSwitch+" "+octaviaID, "--may-exist lr-lb-add "+tenantRouter+" "+octaviaID,
		setVIP(octaviaVIP, bothMembers), setID("enabled", "True"), setID("neutron:vip", "10.9.0.100"),
		setID("neutron:vip_port_id", "vip-port"), setID("listener_l1", "80:pool_p1"),
		setID("pool_p1", firstMemberOnlyEntry+",member_m2_"+member2+"_s"),
		setID("ls_refs", `{"`+tenantSwitch+`":3,"neutron-gone":1}`), setID("lr_ref", tenantRouter))
	l.Sync()
}

func setID(key, value string) string {
	return fmt.Sprintf("set Load_Balancer %s external_ids:%q=%q", octaviaID, key, value)
}

func removeID(key string) string {
	return fmt.Sprintf("remove Load_Balancer %s external_ids %q", octaviaID, key)
}

func setVIP(vip, backends string) string {
	return fmt.Sprintf("set Load_Balancer %s vips:%q=%q", octaviaID, vip, backends)
}

func setStatus(first, second string) string {
	return setID("neutron:member_status", fmt.Sprintf(`{"m1":%q,"m2":%q}`, first, second))
}

// podsBehind returns those that complete a connection to a VIP.
func (l lab) podsBehind(vip string) string {
	reached := map[string]bool{}
	for port := 40000; port < 40012 && len(reached) < 2; port++ {
		if fate := l.Send(ovntest.Packet{To: vip, SourcePort: port}); fate.Established {
			reached[fate.Pod] = true
		}
	}
	var pods []string
	for _, pod := range []string{"pod1", "pod2"} {
		if reached[pod] {
			pods = append(pods, pod)
		}
	}
	return strings.Join(pods, " ")
}

// rowFindings gives "kind vip" for those about the row on the switch, with "?" after a warning's kind.
func rowFindings(r *diff.Report) string {
	var found []string
	for _, f := range r.Findings {
		if kind, ok := strings.CutPrefix(string(f.Kind), "service-"); ok && f.Datapath == tenantSwitch {
			found = append(found, kind+map[diff.Severity]string{diff.Warning: "?"}[f.Severity]+" "+f.VIP)
		}
	}
	return strings.Join(found, "; ")
}

func TestOctaviasRowsAgainstTheirExternalIDs(t *testing.T) {
	t.Parallel()
	l := startOpenStack(t)
	type steps = []string
	const (
		floating   = "203.0.113.9:80"
		unasked    = "-" // no packet can show it
		clearVIPs  = "clear Load_Balancer " + octaviaID + " vips"
		detach     = "ls-lb-del " + tenantSwitch + " " + octaviaID
		portHasFIP = `set Logical_Switch_Port vip-port external_ids:"neutron:port_fip"=203.0.113.9`
	)
	rowHasFIP := setID("neutron:vip_fip", "203.0.113.9")
	for _, c := range []struct {
		name  string
		steps steps
		// want are the findings, and pods those that real connections to the VIP reach.
		want, pods string
	}{
		{"healthy", nil, "", "pod1 pod2"},
		{"as the first releases wrote members", steps{
			setID("pool_p1", "member_m1_"+member1+",member_m2_"+member2),
		}, "", unasked},
		{"a member is lost", steps{setVIP(octaviaVIP, member1)}, "differs " + octaviaVIP, "pod1"},
		{"a deleted member is left", steps{setID("pool_p1", firstMemberOnlyEntry)}, "differs " + octaviaVIP, "pod1 pod2"},
		{"an offline member is left out", steps{setStatus("ONLINE", "OFFLINE"), setVIP(octaviaVIP, member1)}, "", "pod1"},
		{"an offline member is kept", steps{setStatus("ONLINE", "OFFLINE")}, "differs? " + octaviaVIP, unasked},
		{"a member in error is kept", steps{setStatus("ONLINE", "ERROR")}, "", unasked},
		{"a member in error is left out", steps{setStatus("ONLINE", "ERROR"), setVIP(octaviaVIP, member1)}, "", unasked},
		{"the VIP is lost", steps{clearVIPs}, "missing " + octaviaVIP, ""},
		{"disabled", steps{setID("enabled", "False"), clearVIPs}, "", unasked},
		{"disabled, and still served", steps{setID("enabled", "False")}, "stale? " + octaviaVIP, "pod1 pod2"},
		{"a disabled listener", steps{setID("listener_l2:D", "81:pool_p1")}, "", unasked},
		{"a disabled pool", steps{setID("listener_l2", "81:pool_p2"), setID("pool_p2:D", firstMemberOnlyEntry)}, "", unasked},
		{"a listener without a pool", steps{setID("listener_l2", "81:")}, "", unasked},
		{"a deleted listener is left", steps{removeID("listener_l1")}, "stale " + octaviaVIP, unasked},
		{"an additional VIP of each family", steps{
			setID("neutron:additional_vips", "10.9.0.101,fd09::1"),
		}, "missing 10.9.0.101:80", unasked},
		{"an IPv6 member", steps{
			setID("neutron:additional_vips", "fd09::1"), setVIP("[fd09::1]:80", "[fd00:1::4]:8080"),
			setID("pool_p1", firstMemberOnlyEntry+",member_m3_fd00:1::4:8080_s"), setVIP(octaviaVIP, member1),
		}, "", unasked},
		{"a floating IP", steps{portHasFIP, rowHasFIP, setVIP(floating, bothMembers)}, "", unasked},
		{"its VIP is lost", steps{portHasFIP, rowHasFIP}, "missing " + floating, unasked},
		{"the provider missed its arrival", steps{portHasFIP}, "missing " + floating, unasked},
		{"the provider missed its removal", steps{rowHasFIP, setVIP(floating, bothMembers)}, "stale " + floating, unasked},
		{"off a switch of ls_refs", steps{detach}, "missing " + octaviaVIP, ""},
		{"off a switch behind its router", steps{detach, removeID("ls_refs")}, "missing " + octaviaVIP, unasked},
		{"off a switch that nothing names", steps{detach, removeID("ls_refs"), removeID("lr_ref")}, "", unasked},
	} {
		l.resetOctavia()
		if c.steps != nil {
			l.nb(c.steps...)
			l.Sync()
		}
		report := l.check()
		assert.Equal(t, c.want, rowFindings(report), "%s: %s", c.name, report)
		isError := c.want != "" && !strings.Contains(c.want, "?")
		assert.Equal(t, isError, report.Verdict == diff.Broken, "%s: %s", c.name, report)
		if c.pods != unasked {
			assert.Equal(t, c.pods, l.podsBehind(octaviaVIP), c.name)
		}
	}

	l.resetOctavia()
	l.nb("lr-lb-del " + tenantRouter + " " + octaviaID)
	l.Sync()
	broken := l.check()
	require.Equal(t, []string{"service-missing " + octaviaVIP + " " + tenantRouter}, errorsOf(broken))
	assert.Contains(t, broken.Findings[0].Remedy, "octavia-ovn-db-sync-util")
	l.resetOctavia()
	assert.Len(t, l.requireOK().Since(broken.Findings).Cleared, 1)

	l.nb(setID("pool_p1", "members-of-a-later-release"))
	assert.Equal(t, diff.Unknown, l.check().Verdict)
}

func TestOctaviasHealthMonitorNeedsEachMembersPort(t *testing.T) {
	t.Parallel()
	l := startOpenStack(t)
	mapTo := func(member, port string) string {
		return fmt.Sprintf(`set Load_Balancer %s ip_port_mappings:%q="%s:10.244.1.250"`, octaviaID, member, port)
	}
	// With so long an interval, no probe fails while the test runs.
	l.nb(fmt.Sprintf("--id=@check create Load_Balancer_Health_Check vip=%q options:interval=3600 options:timeout=3600", octaviaVIP),
		"add Load_Balancer "+octaviaID+" health_check @check", mapTo("10.244.1.4", "pod1"), mapTo("10.244.1.5", "pod2"))
	l.Sync()
	assert.Empty(t, rowFindings(l.check()))

	l.nb(mapTo("10.244.1.5", "former-port"))
	l.Sync()
	report := l.check()
	assert.Equal(t, "differs "+octaviaVIP, rowFindings(report))
	assert.Contains(t, report.String(), "the port former-port, which does not exist")
	assert.Equal(t, "pod1", l.podsBehind(octaviaVIP))

	l.nb(mapTo("10.244.1.5", "pod0"))
	l.Sync()
	assert.Equal(t, "differs "+octaviaVIP, rowFindings(l.check()))

	l.nb(mapTo("10.244.1.5", "pod2"), "lsp-del pod2")
	l.Sync()
	assert.Equal(t, "differs? "+octaviaVIP, rowFindings(l.requireOK()), "the member itself is gone")
}

func TestOctaviaSaysWhyALoadBalancerHasNoVIP(t *testing.T) {
	t.Parallel()
	l := startOpenStack(t)
	config := l.config()
	config.Service = octaviaID
	for says, step := range map[string]string{
		"all members of the pool p1 are offline": setStatus("OFFLINE", "OFFLINE"),
		"the load balancer is disabled":          setID("enabled", "False"),
		"the load balancer has no listener":      removeID("listener_l1"),
		"the pool p1 has no members":             setID("pool_p1", ""),
	} {
		l.resetOctavia()
		l.nb(step, "clear Load_Balancer "+octaviaID+" vips")
		l.Sync()
		report := check(t, config)
		assert.Equal(t, diff.OK, report.Verdict, "%s", report)
		assert.Zero(t, report.Summary.VIPs)
		assert.Contains(t, report.String(), says)
	}
}

// connectsByARP reports whether pod0 completes a connection as a real host would.
func (l lab) connectsByARP(vip string) bool {
	var machines []ovntest.Machine
	for i := range 3 {
		pod := l.Pod(i)
		machines = append(machines, ovntest.Machine{
			Interface: pod.Name, MAC: fmt.Sprintf("0a:58:0a:f4:01:%02x", i+3),
			Address: netip.PrefixFrom(pod.IPv4, 24), Gateway: netip.MustParseAddr("10.244.1.1"),
		})
	}
	l.SetMachines(machines...)
	return l.Connect(ovntest.Packet{To: vip, From: l.Pod(0).IPv4}).Answered
}

func TestOctaviasVIPPortNeverAnswers(t *testing.T) {
	t.Parallel()
	l := startOpenStack(t)
	const vip = "10.244.1.200:80"
	l.nb("clear Load_Balancer "+octaviaID+" vips", setVIP(vip, bothMembers), setID("neutron:vip", "10.244.1.200"),
		"add Logical_Switch_Port pod2 addresses unknown")
	l.Sync()
	assert.True(t, l.connectsByARP(vip), "the router answers")
	assert.Empty(t, l.requireOK().Findings)

	l.nb("lr-lb-del "+tenantRouter+" "+octaviaID, removeID("lr_ref"))
	l.Sync()
	assert.False(t, l.connectsByARP(vip))
	assert.Equal(t, []string{"vip-unreachable " + vip + " " + tenantSwitch}, errorsOf(l.check()))

	// Nor does it have the address of a member that is gone.
	l.resetOctavia()
	l.nb("remove Logical_Switch_Port pod2 addresses unknown", "lsp-del pod1")
	l.Sync()
	assert.Contains(t, errorsOf(l.check()), "backend-unreachable "+octaviaVIP+" "+tenantSwitch)
}

// startComputeNode has a router whose gateway is on the first of two other chassis, which run no daemon.
func startComputeNode(t *testing.T) lab {
	l := startOpenStack(t)
	l.nb("ls-add public", "lsp-add public provnet",
		"set Logical_Switch_Port provnet type=localnet addresses=unknown options:network_name=public",
		"lrp-add "+tenantRouter+" gw 0a:00:00:00:00:01 203.0.113.1/24", "lsp-add public to-gw",
		"set Logical_Switch_Port to-gw type=router addresses=router options:router-port=gw options:nat-addresses=router",
		"lrp-del-gateway-chassis rtos-remote remote", "lrp-set-gateway-chassis gw net1 2", "lrp-set-gateway-chassis gw net2 1",
		`set Logical_Switch_Port vip-port external_ids:"neutron:port_fip"=203.0.113.9`,
		setID("neutron:vip_fip", "203.0.113.9"), setVIP("203.0.113.9:80", bothMembers))
	l.Sync()
	l.Run("ovn-sbctl", "chassis-add", "net1", "geneve", "198.18.0.11", "--", "chassis-add", "net2", "geneve", "198.18.0.12")
	l.Run("ovn-sbctl", "lsp-bind", "cr-gw", "net1")
	l.waitForBundleOf("ovn-net1-0", "ovn-net2-0")
	return l
}

func (l lab) waitForBundleOf(tunnels ...string) {
	var ports []string
	for _, name := range tunnels {
		l.Run("ovs-vsctl", "--timeout=60", "wait-until", "Interface", name, "ofport>0")
		ports = append(ports, strings.TrimSpace(l.Run("ovs-vsctl", "get", "Interface", name, "ofport")))
	}
	l.waitForFlows("members:" + strings.Join(ports, ",") + ")")
}

func TestAComputeNodeListsItsGatewaysByPriority(t *testing.T) {
	t.Parallel()
	l := startComputeNode(t)
	moveTo := func(chassis string) {
		l.Run("ovn-sbctl", "lsp-unbind", "cr-gw", "--", "lsp-bind", "cr-gw", chassis)
	}
	assert.Empty(t, errorsOf(l.check()))
	moveTo("net2")
	assert.Empty(t, errorsOf(l.check()), "after a failover, the list stays")

	l.Pause(ovntest.Controller)
	l.NBCtl("--wait=sb", "lrp-set-gateway-chassis", "gw", "net2", "3")
	report := l.check()
	require.Equal(t, []string{"reply-lost 203.0.113.9:80 " + tenantRouter}, errorsOf(report))
	assert.Contains(t, report.String(), "to net1, though that is on net2")

	l.Restart(ovntest.Controller)
	l.waitForBundleOf("ovn-net2-0", "ovn-net1-0")
	assert.Empty(t, errorsOf(l.check()))
}

func TestAMembersDistributedFloatingIP(t *testing.T) {
	t.Parallel()
	l := startComputeNode(t)
	l.NBCtl("--wait=sb", "lr-nat-add", tenantRouter, "dnat_and_snat", "203.0.113.20", "10.244.1.4")
	assert.Empty(t, warningsOf(l.check()), "it is centralized")
	l.NBCtl("--wait=sb", "--may-exist", "lr-nat-add", tenantRouter, "dnat_and_snat", "203.0.113.20", "10.244.1.4", "pod1", "0a:00:00:00:00:20")
	assert.Contains(t, l.check().String(), "fails on the member's port: 203.0.113.20:8080")
}

func TestANodeThatFollowsNothingSaysSo(t *testing.T) {
	t.Parallel()
	l := startComputeNode(t)
	l.Run("ovs-vsctl", "del-port", "pod0", "--", "del-port", "pod1", "--", "del-port", "pod2")
	l.nb("lsp-del pod0", "lrp-set-gateway-chassis gw node1 0",
		"set Logical_Switch_Port pod1 options:requested-chassis=net2", "set Logical_Switch_Port pod2 options:requested-chassis=net2")
	l.NBCtl("--wait=sb", "sync")
	l.Run("ovn-sbctl", "--timeout=60", "wait-until", "Port_Binding", "pod2", "chassis=[]")
	assert.Regexp(t, `^OK node1: 2 VIPs installed on .*, but no connection could be followed`, l.check().String())
}
