package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func audit(t *testing.T, config ovnverify.Config) *diff.Report {
	t.Helper()
	report, err := ovnverify.Audit(t.Context(), config)
	require.NoError(t, err)
	return report
}

func messages(report *diff.Report) (text string) {
	for _, f := range report.Findings {
		text += f.Message + "\n"
	}
	return text
}

// requireAudited lets a difference settle: after any packet, a router may learn a MAC whose flows follow.
func (l lab) requireAudited() *diff.Report {
	l.t.Helper()
	config := l.config()
	config.Settle = ovnverify.DefaultSettle
	report := audit(l.t, config)
	require.Empty(l.t, report.Findings, "%s", report)
	require.Equal(l.t, diff.OK, report.Verdict)
	return report
}

// policed starts a node with a neighbour, port security, a network policy, a
// security group rule, a route and a NAT rule.
func policed(t *testing.T) lab {
	t.Helper()
	l, _ := policedPair(t)
	return l
}

func policedPair(t *testing.T) (lab, *ovntest.Node) {
	t.Helper()
	l := start(t, ovntest.Config{Pods: 3})
	remote := l.StartRemote()
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:8080"))
	for i := range 2 {
		pod := l.Pod(i)
		l.NBCtl("lsp-set-port-security", pod.Name, fmt.Sprintf("0a:58:0a:f4:01:%02x %s %s", i+3, pod.IPv4, pod.IPv6))
	}
	l.NBCtl("create", "Address_Set", "name=clients", "addresses=192.0.2.1,192.0.2.2,192.0.2.3", "--", "pg-add", "servers", "pod1", "pod2", "remote-pod0")
	l.NBCtl("--id=@allow", "create", "ACL", "name=allow-web", "direction=to-lport", "priority=1001", "action=allow-related",
		`match="outport == @servers && ip4.src == $clients && tcp.dst == {80, 443}"`,
		`external_ids={"k8s.ovn.org/owner-type"=NetworkPolicy, "k8s.ovn.org/name"="shop:web"}`,
		"--", "--id=@deny", "create", "ACL", "name=deny-dns", "direction=to-lport", "priority=1000", "action=drop",
		`match="outport == \"pod1\" && ip4.src == 10.244.1.3 && udp.dst == 5353"`, `external_ids={"neutron:security_group_rule_id"=rule-7}`,
		"--", "add", "Port_Group", "servers", "acls", "@allow", "@deny")
	l.nb("lr-route-add ovn_cluster_router 198.51.100.0/24 10.244.1.5", "lr-nat-add GR_node1 dnat 203.0.113.9 10.244.1.5",
		"static-mac-binding-add rtos-node1 10.244.1.99 0a:00:00:00:00:99", "set Logical_Switch_Port pod2 external_ids:namespace=shop external_ids:pod=true")
	l.NBCtl("wait-until", "Logical_Switch_Port", "remote-pod0", "up=true")
	l.Sync()
	eventually(t, func(ctx context.Context) error { return ovnverify.ExpectAudited(ctx, l.config()) })
	return l, remote
}

// paused changes the northbound database behind ovn-controller's back.
func (l lab) paused(commands ...string) {
	l.Pause(ovntest.Controller)
	l.nb(commands...)
	l.NBCtl("--wait=sb", "sync")
}

func TestAuditNamesWhatIsLost(t *testing.T) {
	t.Parallel()
	l := policed(t)
	for _, c := range []struct {
		name   string
		damage func(l lab)
		kind   diff.Kind
		says   []string
	}{
		{"a dropping ACL", func(l lab) { l.remove(l.flows("tp_dst=5353")...) },
			diff.LogicalFlowMissing, []string{"ACL deny-dns", "Neutron security group rule rule-7", "fails open"}},
		{"a member of an address set", func(l lab) { l.remove(l.flows("nw_src=192.0.2.2")...) },
			diff.LogicalFlowMissing, []string{"ACL allow-web", "NetworkPolicy shop/web", "192.0.2.2 (in address set clients)", "fails closed"}},
		{"a clause", func(l lab) { l.remove(l.flows("tp_dst=", "conjunction(")...) },
			diff.LogicalFlowMissing, []string{"tcp.dst == 80", "tcp.dst == 443"}},
		{"a new member of a port group", func(l lab) { l.paused("pg-set-ports servers pod0 pod1 pod2 remote-pod0") },
			diff.LogicalFlowMissing, []string{`outport == "pod0" (in port group servers)`}},
		{"a former member of an address set", func(l lab) { l.paused("remove Address_Set clients addresses 192.0.2.3") },
			diff.StaleFlow, []string{"ACL allow-web", "nw_src=192.0.2.3", "fails open"}},
		{"a route", func(l lab) { l.remove(l.flows("nw_dst=198.51.100.0/24")...) },
			diff.LogicalFlowMissing, []string{"route 198.51.100.0/24 via 10.244.1.5", "lr_in_ip_routing"}},
		{"a NAT rule", func(l lab) { l.remove(l.flows("nw_dst=203.0.113.9", "nat(dst=")...) },
			diff.LogicalFlowMissing, []string{"NAT rule dnat between 10.244.1.5 and 203.0.113.9"}},
		{"a deleted route", func(l lab) { l.paused("lr-route-del ovn_cluster_router 198.51.100.0/24") },
			diff.StaleFlow, []string{"nw_dst=198.51.100.0/24", "lr_in_ip_routing"}},
		{"an input", func(l lab) { l.OFCtl("del-flows", "br-int", "table=0,in_port="+l.ofport("pod2")) },
			diff.PortFlowMissing, []string{"port pod2", "Pod shop/pod2", "no input flow"}},
		{"an output", func(l lab) { l.OFCtl("del-flows", "br-int", "out_port="+l.ofport("pod2")) },
			diff.PortFlowMissing, []string{"port pod2", "no output flow"}},
		{"a tunnel's input", func(l lab) { l.OFCtl("del-flows", "br-int", "table=0,in_port="+l.ofport("ovn-remote-0")) },
			diff.PortFlowMissing, []string{"tunnel ovn-remote-0 to chassis remote"}},
		{"a tunnel's output", func(l lab) { l.OFCtl("del-flows", "br-int", "out_port="+l.ofport("ovn-remote-0")) },
			diff.PortFlowMissing, []string{"is on chassis remote"}},
		{"a patch", func(l lab) { l.remove(l.flows(l.metadata("node1"), "clone(ct_clear")...) },
			diff.PortFlowMissing, []string{"into its peer rtos-node1"}},
		{"port security", func(l lab) { l.remove(l.flows("priority=80,reg14=", l.metadata("node1"))...) },
			diff.PortFlowMissing, []string{"port security", "fails open"}},
		{"a former address of port security", func(l lab) {
			l.NBCtl("--wait=hv", "add", "Logical_Switch_Port", "pod0", "port_security", `"0a:00:00:00:00:77"`)
			l.paused(`remove Logical_Switch_Port pod0 port_security "0a:00:00:00:00:77"`)
		}, diff.StaleFlow, []string{"port pod0", "former port security", "0a:00:00:00:00:77", "fails open"}},
		{"former port security", func(l lab) { l.paused("lsp-set-port-security pod1") },
			diff.StaleFlow, []string{"port pod1", "former port security", "fails closed"}},
		{"an ACL's verdict", func(l lab) {
			for _, f := range l.flows("tp_dst=5353") {
				l.OFCtl("--strict", "mod-flows", "br-int", f.match+",actions=resubmit(,64)")
			}
		},
			diff.LogicalFlowMissing, []string{"ACL deny-dns", "other actions", "fails open"}},
		{"a neighbour's new MAC", func(l lab) { l.paused("--may-exist static-mac-binding-add rtos-node1 10.244.1.99 0a:00:00:00:00:98") },
			diff.PortFlowMissing, []string{"another MAC", "neighbour 10.244.1.99"}},
		{"a neighbour", func(l lab) { l.remove(l.flows("set_field:0a:00:00:00:00:9", "->eth_dst")...) },
			diff.PortFlowMissing, []string{"neighbour 10.244.1.99"}},
		{"a default flow", func(l lab) { l.remove(l.flows("table=64, priority=0")...) },
			diff.PortFlowMissing, []string{"table 64", "default flow"}},
		{"somebody's flow", func(l lab) { l.OFCtl("add-flow", "br-int", "priority=500,ip,nw_src=10.244.1.3,actions=drop") },
			diff.ForeignFlow, []string{"nw_src=10.244.1.3", "not installed by ovn-controller", "from port pod0"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := lab{l.Node, t}
			c.damage(l)
			report := audit(t, l.config())
			require.NotEmpty(t, besideDaemons(report))
			for _, f := range besideDaemons(report) {
				assert.Equal(t, c.kind, f.Kind, "%s", f)
				assert.Contains(t, f.Remedy, "estart ovn-controller")
			}
			text := messages(report)
			for _, words := range c.says {
				assert.Contains(t, text, words)
			}
			assert.Equal(t, diff.Broken, report.Verdict)
			l.heal()
			l.requireAudited()
		})
	}
}

func TestAuditRemediesWhereARestartIsNone(t *testing.T) {
	t.Parallel()
	l := policed(t)
	for _, c := range []struct {
		name, says, remedy string
		damage, heal       func(l lab)
	}{
		{"a match that OVN refuses", "has no effect here", "Correct the match",
			func(l lab) { l.nb("acl-add node1 to-lport 7 tcp&&ip4||udp drop"); l.Sync() },
			func(l lab) { l.nb("acl-del node1", "acl-add node1 to-lport 7 (tcp&&ip4)||udp drop") }},
		{"a port that is not claimed", "has not claimed it", "whether ovn-controller is running",
			func(l lab) {
				l.paused("lsp-add node1 late")
				l.script("ovs-vsctl", "add-port br-int late -- set Interface late external_ids:iface-id=late")
			},
			func(l lab) { l.Resume(ovntest.Controller) }},
		{"transport zones", "transport zones differ", "transport zones of the two chassis",
			func(l lab) { l.script("ovs-vsctl", "set Open_vSwitch . external_ids:ovn-transport-zones=apart") },
			func(l lab) { l.script("ovs-vsctl", "remove Open_vSwitch . external_ids ovn-transport-zones") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := lab{l.Node, t}
			until := func(done func([]diff.Finding) bool) {
				eventually(t, func(context.Context) error {
					if report := audit(t, l.config()); !done(report.Findings) {
						return errors.New(report.String())
					}
					return nil
				})
			}
			c.damage(l)
			until(func(all []diff.Finding) bool {
				return slices.ContainsFunc(all, func(f diff.Finding) bool {
					return strings.Contains(f.Message, c.says) && strings.Contains(f.Remedy, c.remedy)
				})
			})
			c.heal(l)
			l.Sync()
			until(func(all []diff.Finding) bool { return len(all) == 0 })
		})
	}
}

func TestAuditOfAnEmptiedBridge(t *testing.T) {
	t.Parallel()
	l := policed(t)
	l.OFCtl("del-flows", "br-int")
	report := audit(t, l.config())
	assert.Equal(t, diff.Broken, report.Verdict)
	assert.Contains(t, errorsOf(report), "logical-flow-missing node1")
	assert.Less(t, len(report.Findings), 10, "%s", report)
	l.heal()
	l.requireAudited()
}

func TestAuditIsTheSameByEveryPath(t *testing.T) {
	t.Parallel()
	l := policed(t)
	l.remove(l.flows("tp_dst=5353")...)
	want := audit(t, l.config())
	require.Equal(t, diff.Broken, want.Verdict)
	require.ErrorContains(t, ovnverify.ExpectAudited(t.Context(), l.config()), "deny-dns")

	remote := l.config()
	remote.Exec = l.exec(nil)
	capture := filepath.Join(t.TempDir(), "node.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), l.config(), capture, false)
	require.NoError(t, err)
	for _, config := range []ovnverify.Config{remote, {From: []string{capture}}} {
		report := audit(t, config)
		assert.Equal(t, want.Findings, report.Findings)
		assert.Equal(t, want.Audit, report.Audit)
	}

	l.requireOK()
	both := l.config()
	both.Audit = true
	report := check(t, both)
	assert.Equal(t, want.Findings, report.Findings)
	assert.Equal(t, 1, report.Summary.VIPs)
}

func TestAuditOfACluster(t *testing.T) {
	l, remote := policedPair(t)
	l.remove(l.flows("tp_dst=5353")...)
	config, _ := fakePods{l.Name: l.enter(), remote.Name: lab{remote, t}.enter()}.cluster(t)
	config.Timeout = time.Minute
	report, err := ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	require.Equal(t, diff.OK, report.Verdict, "without an audit")

	config.Audit = true
	report, err = ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, report.WriteText(&text, diff.TextOptions{}))
	assert.Equal(t, diff.Broken, report.Verdict)
	for _, line := range []string{`node1 +broken .*compared \d+ of`, `remote +ok .*compared \d+ of`, `ACL deny-dns .*fails open`} {
		assert.Regexp(t, line, text.String())
	}
}

func TestCaptureKnowsWhichDifferencesWereInFlight(t *testing.T) {
	t.Parallel()
	l := policed(t)
	l.remove(l.flows("tp_dst=5353")...)
	route := l.flows("nw_dst=198.51.100.0/24")[0]
	installed := l.OFCtl("--no-stats", "dump-flows", "br-int", "ip,nw_dst=198.51.100.0/24")
	l.remove(route)
	config := l.config()
	config.Settle = time.Second
	config.Settling = func(int, time.Duration) { l.OFCtl("add-flow", "br-int", strings.TrimSpace(installed)) }
	capture := filepath.Join(t.TempDir(), "node.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), config, capture, false)
	require.NoError(t, err)

	report := audit(t, ovnverify.Config{From: []string{capture}})
	assert.Equal(t, []string{"logical-flow-missing node1"}, errorsOf(report))
	assert.Equal(t, []string{"converging ovn_cluster_router"}, warningsOf(report))
}

func TestAuditFoldsManyLosses(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	var commands []string
	for port := range 200 {
		commands = append(commands, fmt.Sprintf("acl-add node1 to-lport 1000 udp.dst==%d drop", 7000+port))
	}
	l.nb(commands...)
	l.Sync()
	l.OFCtl("del-flows", "br-int", "udp,"+l.metadata("node1"))
	report := audit(t, l.config())
	stages := map[string]int{}
	for _, f := range report.Findings {
		stages[f.Stage]++
	}
	assert.Equal(t, 1, stages["ls_out_acl"]+stages["ls_out_acl_eval"], "%s", report)
	assert.Contains(t, messages(report), "197 more")
}

func TestAuditUnderChurn(t *testing.T) {
	t.Parallel()
	l := policed(t)
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		run := func(program, format string, i int) {
			if err == nil {
				err = l.Command(context.Background(), program, strings.Fields(strings.ReplaceAll(format, "#", fmt.Sprint(i)))...).Run()
			}
		}
		for i := 0; err == nil; i++ {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
			}
			run("ovn-nbctl", "lsp-add node1 new# -- lsp-set-addresses new# dynamic -- pg-set-ports servers pod1 new# -- "+
				"add Address_Set clients addresses 10.9.0.# -- acl-add node1 to-lport 900 ip4.src==$clients&&tcp.dst==# drop", i%200)
			run("ovs-vsctl", "add-port br-int new# -- set Interface new# external_ids:iface-id=new#", i%200)
			if i >= 3 {
				run("ovs-vsctl", "del-port new#", (i-3)%200)
				run("ovn-nbctl", "lsp-del new# -- remove Address_Set clients addresses 10.9.0.# -- acl-del node1 to-lport 900 ip4.src==$clients&&tcp.dst==#", (i-3)%200)
			}
		}
		<-stop
		stopped <- err
	}()
	defer func() {
		close(stop)
		assert.NoError(t, <-stopped)
	}()
	config, unsettled := l.config(), 0
	config.Settle = 10 * time.Second
	config.Settling = func(int, time.Duration) { unsettled++ }
	for range effort(3, 100) {
		report := audit(t, config)
		require.Empty(t, errorsOf(report), "%s", report)
	}
	t.Logf("%d samples had to settle", unsettled)
}

func TestAuditOfAVersion1CaptureIsUnknown(t *testing.T) {
	t.Parallel()
	report := audit(t, ovnverify.Config{From: []string{fixture.Capture()}})
	assert.Equal(t, diff.Unknown, report.Verdict)
	assert.Contains(t, messages(report), "version 1")
}
