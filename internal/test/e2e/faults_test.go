package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestStaleReject(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("idle", "172.30.0.2:80", ""))
	l.StageStaleReject(service("postgres", "172.30.0.1:5432", "10.244.1.4:5432"))

	report := l.check()
	assert.Equal(t, diff.Broken, report.Verdict)
	require.Equal(t, []string{"punted 172.30.0.1:5432 GR_node1", "punted 172.30.0.1:5432 node1"}, errorsOf(report))
	assert.Equal(t, diff.Summary{VIPs: 2, Broken: 1, NoBackends: 1, Datapaths: 2}, report.Summary)
	f := report.Findings[0]
	assert.Equal(t, diff.OpenFlow, f.Layer)
	assert.Equal(t, "demo/postgres", f.Service)
	assert.Equal(t, []string{"10.244.1.4:5432"}, f.Want)
	assert.Contains(t, f.Message, "sent to the controller, which rejects")
	assert.Contains(t, f.LogicalFlow, "10.244.1.4:5432")
	assert.True(t, l.Send(ovntest.Packet{To: "172.30.0.1:5432"}).Punted)

	l.Resume(ovntest.Controller)
	l.Sync()
	report = l.requireOK()
	assert.Equal(t, []string{"no-backends 172.30.0.2:80 GR_node1", "no-backends 172.30.0.2:80 node1"}, listed(report, func(diff.Finding) bool { return true }))
	assert.Equal(t, diff.Rejects, report.Findings[0].Handling)
	assert.Equal(t, "pod1", l.Send(ovntest.Packet{To: "172.30.0.1:5432"}).Pod)
}

// Each fault must change what real packets do, be reported as its kind and
// nothing else, and be healed by the remedy that the report gives.
func TestEachFault(t *testing.T) {
	t.Parallel()
	const onSwitch, onRouter, onBoth = 1, 2, 3
	type target struct {
		lab
		datapath, vip string
		flow          flow
	}
	faults := []struct {
		name   string
		kind   diff.Kind
		where  int
		damage func(target)
	}{
		{"reject", diff.Punted, onBoth, func(x target) { x.put(x.flow, reject) }},
		{"reject above", diff.Punted, onBoth, func(x target) { x.put(x.flow.withPriority(200), reject) }},
		{"drop", diff.Dropped, onBoth, func(x target) { x.put(x.flow, "drop") }},
		{"flow deleted", diff.FlowMissing, onBoth, func(x target) { x.remove(x.flow) }},
		{"group deleted", diff.FlowMissing, onBoth, func(x target) { x.OFCtl("del-groups", "br-int", "group_id="+x.flow.group()) }},
		{"conntrack flow deleted", diff.ConntrackMissing, onRouter, func(x target) { x.remove(x.conntrackFlows(x.datapath, x.vip)...) }},
		{"conntrack without NAT", diff.ConntrackMissing, onBoth, func(x target) {
			f := x.conntrackFlows(x.datapath, x.vip)[0]
			x.put(f, strings.Replace(f.actions, ",nat)", ")", 1))
		}},
		{"bucket lost", diff.BackendsDiffer, onBoth, func(x target) { x.removeBucket(x.flow) }},
		{"wrong port", diff.BackendsDiffer, onBoth, func(x target) { x.editGroup(x.flow, ":8080)", ":9090)") }},
		{"wrong zone", diff.GroupDiffers, onBoth, func(x target) { x.editGroup(x.flow, "[0..15],nat", "[16..31],nat") }},
		{"hairpin flow deleted", diff.HairpinMissing, onSwitch, func(x target) {
			x.remove(x.flows("ct_mark=0x2/0x2", "_src="+map[bool]string{true: "10.244.1.4,", false: "fd00:1::4,"}[parseVIP(x.vip).Addr().Is4()], "tp_dst=8080")...)
		}},
	}

	node := fixture.Node(t, ovntest.Config{Pods: 3})
	for _, family := range []struct{ vip, backends, bystander, its string }{
		{"172.30.0.1:80", "10.244.1.4:8080,10.244.1.5:8080", "172.30.0.2:80", "10.244.1.5:81"},
		{"[fd02::1]:80", "[fd00:1::4]:8080,[fd00:1::5]:8080", "[fd02::2]:80", "[fd00:1::5]:81"},
	} {
		for where, datapath := range map[int]string{onSwitch: "node1", onRouter: "GR_node1"} {
			s := ovntest.Service{Name: "demo/web", VIPs: map[string]string{family.vip: family.backends, family.bystander: family.its}}
			if where == onRouter {
				s.Router = datapath // and not the switch, so that a pod's packets get there
			}
			lab{node, t}.add(s)
			for _, fault := range faults {
				if fault.where&where == 0 {
					continue
				}
				t.Run(fmt.Sprint(fault.name, " ", family.vip, " ", datapath), func(t *testing.T) {
					l := lab{node, t}
					l.requireOK()
					before := l.fates(family.vip, "tcp")
					fault.damage(target{l, datapath, family.vip, l.vipFlow(datapath, family.vip)})
					defer l.heal()
					assert.NotEqual(t, before, l.fates(family.vip, "tcp"))
					report := l.check()
					require.Equal(t, []string{fmt.Sprint(fault.kind, " ", family.vip, " ", datapath)}, errorsOf(report), "%s", report)
					assert.Equal(t, diff.OpenFlow, report.Findings[0].Layer)
				})
			}
			lab{node, t}.requireOK()
			node.NBCtl("--wait=hv", "lb-del", s.LoadBalancer())
		}
	}
}

// fates sends several connections from pod0, and from pod1, which is a backend.
func (l lab) fates(vip, protocol string) (fates []ovntest.Fate) {
	to := vip
	if addr := parseVIP(vip); addr.Port() == 0 {
		to = strings.TrimSuffix(addr.String(), "0") + "7"
	}
	for i := range 8 {
		fates = append(fates, l.Send(ovntest.Packet{To: to, Protocol: protocol, Pod: i % 2, SourcePort: 40000 + 37*i}))
	}
	return fates
}

func TestGroupSettings(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	hashed := service("web", "172.30.0.1:80", "10.244.1.3:80,10.244.1.4:80")
	hashed.SelectionFields = []string{"ip_src", "tp_dst"}
	l.add(hashed)
	for message, damage := range map[string]func(flow){
		"weight 5,":                 func(f flow) { l.editGroup(f, "bucket_id:0,weight:100", "bucket_id:0,weight:5") },
		"selects by dp_hash":        func(f flow) { l.editGroup(f, "hash,fields(ip_src,tcp_dst)", "dp_hash") },
		"hash(ip_dst,tcp_dst), not": func(f flow) { l.editGroup(f, "ip_src", "ip_dst") },
		"continues in table 1":      func(f flow) { l.editGroup(f, "table=1", "table=10") },
		"marks 0x2, not 0xa":        func(f flow) { l.editGroup(f, ",set_field:0x8/0x8->ct_mark", "") },
		"marks 0x8, not 0xa":        func(f flow) { l.editGroup(f, "set_field:0x2/0x2->ct_mark,", "") },
		"but should force it":       func(f flow) { l.put(f, "group:"+f.group()) },
	} {
		damage(l.vipFlow("GR_node1", "172.30.0.1:80"))
		report := l.check()
		require.Equal(t, []string{"group-differs 172.30.0.1:80 GR_node1"}, errorsOf(report), message)
		assert.Contains(t, report.Findings[0].Message, message)
		l.heal()
	}
}

func TestAffinityFaults(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	sticky := service("sticky", "172.30.0.1:80", "10.244.1.4:80,10.244.1.5:80")
	sticky.Options = map[string]string{"affinity_timeout": "600"}
	l.add(sticky)
	for _, datapath := range []string{"node1", "GR_node1"} {
		returning := func() flow { return l.flows(l.metadata(datapath), "priority=150", "reg4=0xaf40104")[0] }
		for _, fault := range []struct {
			kind   diff.Kind
			damage func()
		}{
			{diff.FlowMissing, func() { l.remove(returning()) }},
			{diff.FlowMissing, func() { l.remove(l.flows(l.metadata(datapath), "learn(", "nw_dst=10.244.1.4,")...) }},
			{diff.Punted, func() { l.put(returning(), reject) }},
			{diff.BackendsDiffer, func() { l.editGroup(returning(), "10.244.1.4", "10.244.1.9") }},
		} {
			l.requireOK()
			fault.damage()
			report := l.check()
			require.Equal(t, []string{fmt.Sprint(fault.kind, " 172.30.0.1:80 ", datapath)}, errorsOf(report))
			assert.Equal(t, diff.OpenFlow, report.Findings[0].Layer)
			l.heal()
		}
	}
}

func TestOneBackendNeedsNoAffinity(t *testing.T) {
	t.Parallel()
	l, web := start(t, ovntest.Config{Pods: 3}), ovntest.Packet{To: "172.30.0.1:80"}
	l.add(with(service("sticky", web.To, "10.244.1.4:80"), "affinity_timeout=600"))
	learning := l.flows(l.metadata("node1"), "learn(")
	l.remove(l.flows(l.metadata("node1"), "priority=150", "reg4=0xaf40104")...)
	l.requireOK()
	l.RoundTrip(web) // OVN drops the packet that it learns from
	require.True(t, l.RoundTrip(web).Answered)

	l.remove(learning...)
	l.requireOK()
	require.True(t, l.RoundTrip(web).Answered)

	l.put(learning[0], "drop")
	web.Pod = 2 // a new client
	require.False(t, l.RoundTrip(web).Answered)
	assert.Equal(t, []string{"flow-missing 172.30.0.1:80 node1"}, errorsOf(l.check()))
}

func TestWhatCannotBeInterpretedIsUnverified(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	for message, damage := range map[string]func(flow){
		"does not interpret": func(f flow) { l.put(f, "multipath(eth_src,50,modulo_n,1,0,NXM_NX_REG5[]),"+f.actions) },
		"oxm_":               func(f flow) { f.match += ",tun_gbp_id=5"; l.put(f.withPriority(200), "drop") },
		"flows loop":         func(f flow) { l.put(f, "resubmit(,8)") },
		"equal priority":     func(f flow) { f.match = strings.Replace(f.match, ",tp_dst=80", "", 1); l.put(f, reject) },
	} {
		damage(l.vipFlow("node1", "172.30.0.1:80"))
		report := l.check()
		assert.Equal(t, diff.Unknown, report.Verdict)
		require.Equal(t, []string{"unverified 172.30.0.1:80 node1"}, listed(report, func(f diff.Finding) bool { return f.Kind != diff.OrphanGroup }))
		assert.Contains(t, report.Findings[0].Message, message)
		l.heal()
	}
}

// A description of all groups would abort ovs-vswitchd here: two exceed 64 KiB.
func TestWideGroups(t *testing.T) {
	t.Parallel()
	// The first two lie on either side of a message's limit; with the last, the statistics wrap too.
	for _, backends := range []int{818, 819, 1700, 4200} {
		t.Run(fmt.Sprint(backends), func(t *testing.T) {
			l := start(t, ovntest.Config{})
			l.add(service("wide", "172.30.0.1:80", backendList(0, backends)), service("small", "172.30.0.2:80", "10.244.1.4:80"))
			assert.Equal(t, 2, l.requireOK().Summary.VIPs)

			l.removeBucket(l.vipFlow("node1", "172.30.0.1:80"))
			report := l.check()
			require.Equal(t, []string{"backends-differ 172.30.0.1:80 node1"}, errorsOf(report))
			assert.Len(t, report.Findings[0].Have, backends-1)
			assert.Contains(t, report.Findings[0].Message, "lacks "+backendList(backends-1, 1))
			assert.Equal(t, "pod1", l.Send(ovntest.Packet{To: "172.30.0.2:80"}).Pod, "ovs-vswitchd is alive")
		})
	}
}

func TestLeftovers(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	event := service("event", "172.30.0.3:80", "")
	event.Options = map[string]string{"reject": "false", "event": "true"}
	detached := service("detached", "172.30.0.4", "10.244.1.4")
	detached.Switch = "node1"
	l.add(service("gone", "[fd02::1]:80", "[fd00:1::4]:80"), service("empty", "172.30.0.2:80", ""), event, detached)
	l.OFCtl("add-group", "br-int", "group_id=900,type=select,bucket=actions=ct(commit,table=21,nat(dst=10.9.9.9:80))")
	l.nb("--ecmp lr-route-add ovn_cluster_router 198.51.100.0/24 100.64.0.1", "--ecmp lr-route-add ovn_cluster_router 198.51.100.0/24 100.64.0.2")
	l.Sync()
	assert.Equal(t, []string{"orphan-group"}, warningsOf(l.requireOK()))

	l.Pause(ovntest.Controller)
	l.nb("lb-del Service_demo/gone_TCP_cluster", "lb-del Service_demo/empty_TCP_cluster", "lb-del "+event.LoadBalancer(), "ls-lb-del node1 "+detached.LoadBalancer())
	l.NBCtl("--wait=sb", "sync")
	report := l.check()
	assert.Equal(t, []string{
		"stale-vip 172.30.0.2:80 GR_node1", "stale-vip 172.30.0.2:80 node1", "stale-vip 172.30.0.3:80 GR_node1", "stale-vip 172.30.0.3:80 node1",
		"stale-vip 172.30.0.4 node1", "stale-vip [fd02::1]:80 GR_node1", "stale-vip [fd02::1]:80 node1",
	}, errorsOf(report))
	assert.Equal(t, diff.OpenFlow, report.Findings[0].Layer)
	assert.Equal(t, "pod1", l.Send(ovntest.Packet{To: "[fd02::1]:80"}).Pod)

	l.heal()
	assert.Equal(t, []string{"unattached 172.30.0.4"}, warningsOf(l.requireOK()))
}

func TestWipedBridge(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(5, 1)...)
	l.OFCtl("del-flows", "br-int", l.metadata("GR_node1"))
	assert.Equal(t, []string{"datapath-missing GR_node1"}, listed(l.check(), func(diff.Finding) bool { return true }))
	l.OFCtl("del-flows", "br-int")
	assert.Equal(t, []string{"datapath-missing GR_node1", "datapath-missing node1"}, errorsOf(l.check()))
	l.heal()
	l.requireOK()
}

func TestLayers(t *testing.T) {
	t.Parallel()
	for daemon, layer := range map[ovntest.Daemon]diff.Layer{ovntest.Northd: diff.Southbound, ovntest.Controller: diff.OpenFlow} {
		t.Run(string(daemon), func(t *testing.T) {
			l := start(t, ovntest.Config{})
			changed, filled, emptied := service("changed", "172.30.0.1:80", "10.244.1.3:80"), service("filled", "172.30.0.2:80", ""), service("emptied", "172.30.0.3:80", "10.244.1.3:81")
			l.add(changed, filled, emptied, service("gone", "172.30.0.4:80", "10.244.1.3:82"), service("sticky", "172.30.0.6:80", "10.244.1.3:83"))
			l.Stop(daemon)
			l.SetBackends(changed, "172.30.0.1:80", "10.244.1.4:80")
			l.SetBackends(filled, "172.30.0.2:80", "10.244.1.4:80")
			l.SetBackends(emptied, "172.30.0.3:80")
			l.nb("lb-del Service_demo/gone_TCP_cluster", "set Load_Balancer Service_demo/sticky_TCP_cluster options:affinity_timeout=60")
			l.AddServices(service("new", "172.30.0.5:80", "10.244.1.4:80"))
			if daemon != ovntest.Northd {
				l.NBCtl("--wait=sb", "sync")
			}

			report := l.check()
			var kinds []diff.Kind
			for _, f := range besideDaemons(report) {
				assert.Equal(t, layer, f.Layer, "%s", f)
				assert.Contains(t, f.Remedy, string(daemon))
				if f.Datapath == "node1" {
					kinds = append(kinds, f.Kind)
				}
			}
			assert.Equal(t, []diff.Kind{diff.BackendsDiffer, diff.Punted, diff.BackendsDiffer, diff.StaleVIP, diff.FlowMissing, diff.FlowMissing}, kinds)
			l.Restart(daemon)
			l.Sync()
			l.requireOK()
		})
	}
}

func TestRecomputeIsNoRemedy(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	l.put(l.vipFlow("node1", "172.30.0.1:80"), reject)
	l.Control(ovntest.Controller, "recompute")
	l.Sync()
	assert.Equal(t, []string{"punted 172.30.0.1:80 node1"}, errorsOf(l.check()))
}

func TestStalePortOfAServiceIsItsFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	const backend = "10.244.1.4:80"
	l.add(ovntest.Service{Name: "demo/web", VIPs: map[string]string{"172.30.0.1:80": backend, "172.30.0.1:81": backend, "172.30.0.9:80": backend}},
		ovntest.Service{Name: "demo/other", VIPs: map[string]string{"172.30.0.2:80": backend, "172.30.0.9:81": backend, "172.30.0.9:82": backend}})
	l.Pause(ovntest.Controller)
	l.NBCtl("--wait=sb", "lb-del", "Service_demo/web_TCP_cluster", "172.30.0.1:81", "--", "lb-del", "Service_demo/other_TCP_cluster", "172.30.0.9:82")
	config := l.config()
	config.Service = "demo/web"
	assert.Equal(t, []string{"stale-vip 172.30.0.1:81 GR_node1", "stale-vip 172.30.0.1:81 node1"}, errorsOf(check(t, config)))
	config.Service = "demo/other"
	assert.Equal(t, diff.OK, check(t, config).Verdict, "nothing says whose the port on the shared address was")
}
