package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func with(s ovntest.Service, options ...string) ovntest.Service {
	s.Options = map[string]string{}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		s.Options[name] = value
	}
	return s
}

// addEverything gives a node one of each thing that OVN can express.
func (l lab) addEverything() {
	const two = "10.244.1.4:80,10.244.2.4:80"
	udp, sctp, hashed := service("dns", "172.30.0.1:53", two), service("sctp", "172.30.0.1:99", two), service("hashed", "172.30.0.2:80", two)
	udp.Protocol, sctp.Protocol, hashed.SelectionFields = "udp", "sctp", []string{"ip_src", "tp_src", "eth_dst"}
	l.nb(`create Chassis_Template_Var chassis=node1 variables:IP=192.0.2.1 variables:PORT=30080 variables:LIST="`+two+`" variables:NONE=""`,
		`create Chassis_Template_Var chassis=remote variables:IP=192.0.2.2 variables:PORT=30080 variables:ELSEWHERE=192.0.2.3 variables:LIST="10.244.2.3:80" variables:NONE=""`,
		"meter-add log drop 10 pktps", "--log --meter=log acl-add node1 from-lport 1000 ip4.dst==172.30.0.2 reject",
		"acl-add node1 from-lport 900 ip drop", "acl-add node1 from-lport 950 ip4.src==10.244.1.0/24 allow-related",
		"acl-add node1 from-lport 960 ip4.dst=={172.30.0.1,172.30.0.3}&&tcp.dst=={80,443} allow-related",
		"qos-add node1 from-lport 100 ip dscp=12", "lr-nat-add GR_node1 snat 100.64.0.1 10.244.0.0/16",
		"set Logical_Router_Port rtoj-node1 options:gateway_mtu=1400", "lsp-set-port-security pod0 0a:58:0a:f4:01:03")
	l.add(udp, sctp, hashed,
		ovntest.Service{Name: "demo/dual", VIPs: map[string]string{"172.30.0.3:443": two, "[FD02:0::3]:443": "[fd00:1::4]:80,[fd00:1::4]:80"}},
		ovntest.Service{Name: "demo/portless", VIPs: map[string]string{"172.30.0.4": "10.244.1.4", "172.30.0.4:80": two, "fd02::4": "fd00:1::4"}},
		service("reject", "172.30.0.5:80", ""), with(service("drop", "172.30.0.6:80", ""), "reject=false"),
		with(service("event", "172.30.0.7:80", ""), "reject=false", "event=true"),
		with(service("skip", "172.30.0.8:80", two), "skip_snat=true"),
		with(service("sticky", "172.30.0.9:80", two), "affinity_timeout=60"),
		with(service("sticky6", "[fd02::9]:80", "[fd00:1::4]:80"), "affinity_timeout=60"),
		with(service("hairpin", "172.30.0.10:80", two), "hairpin_snat_ip=169.254.169.5 fd69::5"),
		service("comma", "172.30.0.11:80", two+","), service("nodeport", "100.64.0.1:30001", two),
		with(service("template", "^IP:^PORT", "^LIST"), "template=true"),
		with(service("emptied", "^IP:30081", "^NONE"), "template=true"),
		with(service("undefined", "^IP:30082", "^UNSET"), "template=true"),
		with(service("elsewhere", "^ELSEWHERE:30083", "^LIST"), "template=true"),
	)
}

func TestEverythingHealthy(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StartRemote()
	l.addEverything()
	config := l.config()
	config.All = true
	report := check(t, config)
	require.Equal(t, diff.OK, report.Verdict, "%s", report)
	assert.Equal(t, []string{
		"suspect-config ^ELSEWHERE:30083", "denied 172.30.0.2:80 node1", "suspect-config 192.0.2.1:30082",
		"denied [fd02::3]:443 node1", "denied fd02::4 node1", "denied [fd02::9]:80 node1",
	}, warningsOf(report), "the templates without values, the VIP that an ACL rejects, and IPv6, which no ACL allows")
	assert.False(t, l.RoundTrip(ovntest.Packet{To: "[fd02::3]:443"}).Answered)
	assert.Equal(t, diff.Summary{VIPs: 20, NoBackends: 5, Datapaths: 2}, report.Summary)
	assert.Len(t, report.Healthy, 30)

	handling := map[string]diff.Handling{}
	for _, f := range report.Findings {
		if f.Datapath == "node1" && f.Kind == diff.NoBackends {
			handling[f.Service] = f.Handling
		}
	}
	assert.Equal(t, map[string]diff.Handling{
		"demo/reject": diff.Rejects, "demo/drop": diff.Drops, "demo/event": diff.RaisesEvent,
		"demo/emptied": diff.PassesOn, "demo/undefined": diff.HasNoFlow,
	}, handling)
}

func TestPolicyDoesNotHideAFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.addEverything()
	l.put(l.vipFlow("node1", "172.30.0.8:80"), reject)
	assert.Equal(t, []string{"punted 172.30.0.8:80 node1"}, errorsOf(l.check()))
	assert.True(t, l.Send(ovntest.Packet{To: "172.30.0.8:80"}).Punted)
}

func TestStatelessACLIsTheNorthboundsFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	s := service("web", "172.30.0.1:80", "10.244.1.4:80")
	s.Switch = "node1"
	l.nb("acl-add node1 from-lport 500 tcp.dst==80 allow-stateless")
	l.add(s)
	report := l.check()
	require.Equal(t, []string{"conntrack-missing 172.30.0.1:80 node1"}, errorsOf(report))
	assert.Equal(t, diff.Northbound, report.Findings[0].Layer)
	assert.Zero(t, l.Send(ovntest.Packet{To: "172.30.0.1:80"}))

	l.nb("acl-del node1", "acl-add node1 from-lport 500 tcp.dst==80 allow-related")
	l.Sync()
	l.requireOK()
}

func TestEventWithoutAPortShadowsItsAddress(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	s := with(ovntest.Service{Name: "demo/web", VIPs: map[string]string{"172.30.0.1": "", "172.30.0.1:80": "10.244.1.4:80"}}, "reject=false", "event=true")
	l.add(s)
	report := l.check()
	require.Equal(t, []string{"punted 172.30.0.1:80 GR_node1", "punted 172.30.0.1:80 node1"}, errorsOf(report))
	assert.Equal(t, diff.Northbound, report.Findings[0].Layer)
	assert.True(t, l.Send(ovntest.Packet{To: "172.30.0.1:80"}).Punted)
	l.SetBackends(s, "172.30.0.1", "10.244.1.4")
	l.Sync()
	l.requireOK()
}

func TestHealthChecks(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	const vip = "172.30.0.1:80"
	s := service("web", vip, "10.244.1.3:80,10.244.1.4:80,10.244.1.5:80,10.244.1.8:80,10.244.1.9:80")
	l.AddServices(s)
	l.nb(`--id=@check create Load_Balancer_Health_Check vip="`+vip+`" options:interval=3600 options:timeout=3600`,
		"set Load_Balancer "+s.LoadBalancer()+" health_check=@check ip_port_mappings:10.244.1.3=pod0:10.244.1.2 "+
			"ip_port_mappings:10.244.1.4=pod1:10.244.1.2 ip_port_mappings:10.244.1.5=pod2:10.244.1.2 ip_port_mappings:10.244.1.8=nowhere:10.244.1.2",
		"lsp-set-enabled pod2 disabled")
	l.Sync()
	assert.Equal(t, []string{"client-cut-off node1", "suspect-config " + vip}, warningsOf(l.requireOK()))

	setStatus := func(port, status string) {
		monitor := strings.TrimSpace(l.Run("ovn-sbctl", "--bare", "--columns=_uuid", "find", "Service_Monitor", "logical_port="+port))
		l.Run("ovn-sbctl", "set", "Service_Monitor", monitor, "status="+status)
		l.NBCtl("--wait=sb", "sync")
	}
	setStatus("pod0", "offline")
	l.Sync()
	in, err := ovnverify.Collect(t.Context(), l.config())
	require.NoError(t, err)
	expected, err := diff.Expected(in)
	require.NoError(t, err)
	assert.Equal(t, []netip.AddrPort{parseVIP("10.244.1.4:80")}, expected[0].Group.Backends)
	assert.Equal(t, "[{10.244.1.3:80 offline} {10.244.1.5:80 port disabled} {10.244.1.8:80 port unknown} {10.244.1.9:80 unmapped}]", fmt.Sprint(expected[0].LeftOut))
	l.requireOK()
	assert.Equal(t, "pod1", l.Send(ovntest.Packet{To: vip}).Pod)

	l.Pause(ovntest.Controller)
	setStatus("pod1", "offline")
	assert.Equal(t, []string{"backends-differ " + vip + " GR_node1", "backends-differ " + vip + " node1"}, errorsOf(l.check()))
	l.Resume(ovntest.Controller)
	l.Sync()
	assert.Equal(t, 1, l.requireOK().Summary.NoBackends)
	assert.True(t, l.Send(ovntest.Packet{To: vip}).Punted)
}

func TestNorthboundMistakes(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	onSwitch := func(s ovntest.Service, name string) ovntest.Service { s.Switch = name; return s }
	hashed := service("hashed", "[fd02::1]:80", "[fd00:1::4]:80")
	hashed.SelectionFields = []string{"ip_src"}
	plain := service("plain", "172.30.1.3:80", "10.244.1.4:80")
	plain.Router = "plain"
	l.nb("lb-add unattached 172.30.1.1:80 10.244.1.4:80", "lr-add plain", "lrp-add plain plain-p 0a:00:00:00:00:01 10.244.1.250/24",
		"lsp-add node1 to-plain", "set Logical_Switch_Port to-plain type=router addresses=router options:router-port=plain-p")
	l.add(hashed, plain, service("brackets", "fd02::1:80", "fd00:9::4:8080"),
		onSwitch(service("a", "172.30.1.2:80", "10.244.1.3:80"), "node1"), onSwitch(service("b", "172.30.1.2:80", "10.244.1.4:80"), "node1"),
		onSwitch(service("c", "172.30.1.2:80", ""), "node1"), onSwitch(service("far", "172.30.1.4:80", "nonsense"), "join"))
	l.nb("ls-add island", "ls-lb-del join Service_demo/far_TCP_cluster", "ls-lb-add island Service_demo/far_TCP_cluster")
	l.Sync()
	assert.Equal(t, []string{
		"unattached 172.30.1.1:80", "duplicate-vip 172.30.1.2:80 node1", "suspect-config 172.30.1.3:80 plain", "invalid-vip 172.30.1.4:80",
		"suspect-config [fd02::1]:80", "suspect-config fd02::1:80",
		"backend-unreachable fd02::1:80 node1", // no node has that subnet, so its packets loop
	}, warningsOf(l.requireOK()))

	refused := map[string]string{
		"172.30.0.1:80": "10.244.1.3:80, 10.244.1.4:80", "172.30.0.2:80": "10.244.1.4", "172.30.0.3": "10.244.1.4:80",
		"172.30.0.4:80": "[fd00:1::4]:80", "172.30.0.5:80": "db.example:80", "172.30.0.6:80": "10.244.1.3:80,,10.244.1.4:80",
		"172.30.0.7:99999": "10.244.1.4:80", "web.example:80": "10.244.1.4:80",
	}
	bad := onSwitch(ovntest.Service{Name: "demo/bad", VIPs: map[string]string{"172.30.0.9:80": "10.244.1.4:80"}}, "node1")
	var want []string
	for vip, backends := range refused {
		bad.VIPs[vip], want = backends, append(want, "invalid-vip "+vip+" node1")
	}
	l.add(bad)
	report := l.check()
	assert.ElementsMatch(t, want, errorsOf(report))
	for i := 1; i <= 6; i++ {
		assert.Zero(t, l.Send(ovntest.Packet{To: fmt.Sprintf("172.30.0.%d:80", i)}), i)
	}
	assert.Equal(t, "pod1", l.Send(ovntest.Packet{To: "172.30.0.9:80"}).Pod)

	// The command in the remedy heals what only needs tidying, unless ovn-kubernetes would undo it.
	assert.Contains(t, report.Findings[0].Remedy, "Do not edit the row")
	l.nb("clear Load_Balancer "+bad.LoadBalancer()+" external_ids", "set Load_Balancer "+bad.LoadBalancer()+" name=bad")
	for _, f := range l.check().Findings[:len(want)] {
		assert.Equal(t, diff.Northbound, f.Layer)
		if _, command, ok := strings.Cut(f.Remedy, "To do that: ovn-nbctl "); ok {
			words, err := shellquote.Split(command)
			require.NoError(t, err)
			l.NBCtl(words...)
		}
	}
	l.Sync()
	assert.Len(t, errorsOf(l.check()), len(want)-2)
	assert.NotZero(t, l.Send(ovntest.Packet{To: "172.30.0.1:80"}).Backend)
}

func TestOneVIPOnIsolatedNetworks(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	for i, name := range []string{"red", "blue"} {
		l.nb("ls-add "+name, "lsp-add "+name+" "+name+"0")
		l.Run("ovs-vsctl", "add-port", "br-int", name+"0", "--", "set", "Interface", name+"0", "external_ids:iface-id="+name+"0")
		l.NBCtl("wait-until", "Logical_Switch_Port", name+"0", "up=true")
		s := service(name, "172.30.0.1:80", fmt.Sprintf("10.0.0.%d:80", i+1))
		s.Switch = name
		l.add(s)
	}
	assert.Empty(t, l.requireOK().Findings)
	l.put(l.vipFlow("blue", "172.30.0.1:80"), l.vipFlow("red", "172.30.0.1:80").actions)
	assert.Equal(t, []string{"backends-differ 172.30.0.1:80 blue"}, errorsOf(l.check()))
}

func TestUnclaimedPortMakesItsSwitchLocal(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	s := service("web", "172.30.0.1:80", "10.0.0.1:80")
	s.Switch = "late"
	l.nb("ls-add late", "lsp-add late late0")
	l.add(s)
	assert.Zero(t, l.requireOK().Summary.VIPs)
	l.Stop(ovntest.Controller)
	l.Run("ovs-vsctl", "add-port", "br-int", "late0", "--", "set", "Interface", "late0", "external_ids:iface-id=late0")
	assert.Equal(t, []string{"datapath-missing late"}, errorsOf(l.check()))
}

func TestSwitchesInheritFromRouters(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	s := service("web", "172.30.0.1:80", "10.244.1.4:80")
	s.Router = "GR_node1"
	// With this option, 25.03's northd is right only when it starts, and a change may crash it.
	withoutNorthd := func(change func()) {
		l.Stop(ovntest.Northd)
		change()
		l.Restart(ovntest.Northd)
		l.Sync()
	}
	withoutNorthd(func() {
		l.NBCtl("set", "NB_Global", ".", "options:install_ls_lb_from_router=true")
		l.AddServices(s)
	})
	assert.Equal(t, 2, l.requireOK().Summary.Datapaths)
	assert.True(t, l.Send(ovntest.Packet{To: "172.30.0.1:80"}).Established)
	assert.Empty(t, warningsOf(l.requireOK()))
	l.editGroup(l.vipFlow("join", "172.30.0.1:80"), "10.244.1.4", "10.244.1.9")
	assert.Equal(t, []string{"backends-differ 172.30.0.1:80 join"}, errorsOf(l.check()))
	l.editGroup(l.vipFlow("join", "172.30.0.1:80"), "10.244.1.9", "10.244.1.4")

	own := service("own", "172.30.0.2:80", "10.244.1.4:81")
	own.Switch = "join"
	withoutNorthd(func() {
		l.AddServices(own)
		findings := besideDaemons(l.check())
		assert.NotEmpty(t, findings)
		for _, f := range findings {
			assert.Equal(t, diff.Southbound, f.Layer, "%s", f)
		}
	})
	assert.Empty(t, warningsOf(l.requireOK()))
	l.remove(l.vipFlow("join", "172.30.0.1:80"))
	assert.Equal(t, []string{"flow-missing 172.30.0.1:80 join"}, errorsOf(l.check()))
}

func TestTwoChassis(t *testing.T) {
	t.Parallel()
	active := start(t, ovntest.Config{})
	standby := lab{active.StartRemote(), t}
	active.addEverything()
	active.nb("lr-add edge", "lrp-add edge edge-out 0a:00:00:00:00:01 203.0.113.1/24", "ls-add outside", "lsp-add outside to-edge",
		"set Logical_Switch_Port to-edge type=router addresses=router options:router-port=edge-out",
		"lrp-set-gateway-chassis edge-out node1 20", "lrp-set-gateway-chassis edge-out remote 10")
	web, idle := service("edge", "203.0.113.10:80", "10.244.1.4:80"), service("edge-idle", "203.0.113.11:80", "")
	web.Router, idle.Router = "edge", "edge"
	active.add(web, idle)
	for _, l := range []lab{active, standby} {
		l.Run("ovs-vsctl", "--timeout=60", "wait-until", "Interface", "ovn-"+map[string]string{"node1": "remote", "remote": "node1"}[l.Name]+"-0", "bfd_status:state=up")
	}
	active.Run("ovn-sbctl", "--timeout=60", "wait-until", "Port_Binding", "cr-edge-out", "chassis="+strings.TrimSpace(active.Run("ovn-sbctl", "get", "Chassis", "node1", "_uuid")))
	for _, l := range []lab{active, standby} {
		eventually(t, func(ctx context.Context) error { return ovnverify.ExpectConsistent(ctx, l.config()) })
	}
	datapaths := func(l lab) map[string]bool {
		config := l.config()
		config.All = true
		names := map[string]bool{}
		for _, h := range check(t, config).Healthy {
			names[h.Datapath] = true
		}
		return names
	}
	assert.Equal(t, map[string]bool{"node1": true, "GR_node1": true, "edge": true}, datapaths(active))
	assert.Equal(t, map[string]bool{"remote": true, "GR_remote": true}, datapaths(standby))
	assert.Equal(t, "remote-pod0", standby.Send(ovntest.Packet{To: "192.0.2.2:30080", Pod: 1}).Pod, "the template has the node's own values")

	// One node's fault is no finding on the other. A standby needs no VIP flow,
	// but the reject flow of an empty VIP is there too, and can go stale.
	standby.Pause(ovntest.Controller)
	active.SetBackends(idle, "203.0.113.11:80", "10.244.1.4:80")
	active.NBCtl("--wait=sb", "sync")
	eventually(t, func(ctx context.Context) error { return ovnverify.ExpectConsistent(ctx, active.config()) })
	assert.Equal(t, []string{"punted 203.0.113.11:80 edge"}, errorsOf(standby.check()))

	config := active.config()
	config.Chassis = "remote"
	report := check(t, config)
	assert.Equal(t, diff.Unknown, report.Verdict)
	assert.Contains(t, report.Findings[0].Message, `the ports of the chassis "node1"`)
}

func TestSeveralGatewayPorts(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	plain, stateless := service("plain", "172.30.0.1:80", "10.244.1.4:80"), with(service("stateless", "172.30.0.2:80", "10.244.1.3:80,10.244.1.4:80"), "use_stateless_nat=true")
	plain.Router, stateless.Router = "ovn_cluster_router", "ovn_cluster_router"
	l.add(plain, stateless)
	assert.Empty(t, errorsOf(l.check()))
	// Before 25.03, northd ties the VIP to one port of its choice.
	installed := l.vipFlows("ovn_cluster_router", "172.30.0.1:80")
	require.True(t, len(installed) == 1 || l.release() < 2503)
	if len(installed) == 1 {
		l.remove(installed...)
		assert.Equal(t, []string{"flow-missing 172.30.0.1:80 ovn_cluster_router"}, errorsOf(l.check()))
	}
}

func TestQuestions(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.nb("lb-add 0f1e-octavia 172.30.0.3:80 10.244.1.4:80", "set Load_Balancer 0f1e-octavia external_ids:neutron\\:vip=172.30.0.3", "ls-lb-add node1 0f1e-octavia",
		"lb-add far 172.30.0.4:80 10.244.1.4:80", "lr-lb-add GR_remote far")
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	l.StageStaleReject(service("postgres", "172.30.0.2:5432", "10.244.1.4:5432"))
	ask := func(name, vip string) (*diff.Report, error) {
		config := l.config()
		config.Service, config.VIP = name, vip
		return ovnverify.Check(t.Context(), config)
	}
	for question, want := range map[[2]string]diff.Verdict{
		{"demo/web", ""}: diff.OK, {"demo/postgres", ""}: diff.Broken, {"0f1e-octavia", ""}: diff.OK,
		{"", "172.30.0.1"}: diff.OK, {"", "172.30.0.2:5432"}: diff.Broken, {"demo/web", "172.30.0.1:80"}: diff.OK, {"", "172.30.0.4"}: diff.Unknown,
	} {
		report, err := ask(question[0], question[1])
		require.NoError(t, err, question)
		assert.Equal(t, want, report.Verdict, question)
	}
	for _, question := range [][2]string{{"demo/postgress", ""}, {"", "172.30.0.1:81"}, {"demo/web", "172.30.0.2"}} {
		_, err := ask(question[0], question[1])
		require.ErrorIs(t, err, ovnverify.ErrNoMatch, question)
	}
	_, err := ask("demo/postgress", "")
	assert.ErrorContains(t, err, `did you mean "demo/postgres"?`)
}

func TestWithoutSouthbound(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.nb("acl-add node1 from-lport 1000 ct.new&&ip4.dst==172.30.0.1&&tcp.dst==80 reject")
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"), service("idle", "172.30.0.2:80", ""))
	config := l.config()
	config.SB = ""
	l.Stop(ovntest.SouthboundDB)
	report := check(t, config)
	assert.Equal(t, diff.Unknown, report.Verdict)
	assert.Contains(t, report.Notes[0], "OVN_Southbound")

	l.Restart(ovntest.SouthboundDB)
	l.StageStaleReject(service("postgres", "172.30.0.3:5432", "10.244.1.4:5432"))
	l.Stop(ovntest.SouthboundDB)
	report = check(t, config)
	assert.Equal(t, diff.Broken, report.Verdict)
	require.Len(t, errorsOf(report), 2)
	assert.Equal(t, "demo/postgres", report.Findings[1].Service)
}
