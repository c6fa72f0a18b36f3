package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovnsb"
	"github.com/ovnverify/ovnverify/ovntest"
)

const webVIP = "172.30.0.1:80"

var web = service("web", webVIP, "10.244.1.4:80")

// A cause is a way to break a VIP, what a check must say of it, and the cure that it advises.
type cause struct {
	// releases, if set, tells which have the fault.
	releases func(release int) bool
	stage    func(lab)
	errors   []string
	layer    diff.Layer
	// message and remedy are parts of the first error's.
	message, remedy string
	cure            func(lab)
}

func onBoth(kind diff.Kind, vip string) []string {
	return []string{fmt.Sprint(kind, " ", vip, " GR_node1"), fmt.Sprint(kind, " ", vip, " node1")}
}

// forge stands in for a northd that writes other actions for a VIP.
func (l lab) forge(vip, actions string) {
	l.Pause(ovntest.Northd)
	for line := range strings.Lines(l.Run("ovn-sbctl", "--format=csv", "--no-headings", "--columns=_uuid,match,actions", "list", "Logical_Flow")) {
		if strings.Contains(line, parseVIP(vip).Addr().String()+" ") && strings.Contains(line, "backends=") {
			l.Run("ovn-sbctl", "set", "Logical_Flow", line[:36], fmt.Sprintf("actions=%q", actions))
		}
	}
}

// addLogicalFlow stands in for a northd that writes one more flow in a stage of a datapath.
func (l lab) addLogicalFlow(datapath, stage string, priority int, match, actions string) {
	l.Pause(ovntest.Northd)
	find := func(column, table, condition string) string {
		return strings.Fields(l.Run("ovn-sbctl", "--bare", "--columns="+column, "find", table, condition))[0]
	}
	l.Run("ovn-sbctl", "create", "Logical_Flow", "pipeline=ingress", "external_ids:stage-name="+stage,
		"table_id="+find("table_id", "Logical_Flow", "external_ids:stage-name="+stage),
		"logical_datapath="+find("_uuid", "Datapath_Binding", "external_ids:name="+datapath),
		fmt.Sprint("priority=", priority), fmt.Sprintf("match=%q", match), fmt.Sprintf("actions=%q", actions))
}

// restartOnALostFlow gives ovn-controller the chance to mend web's flow on the switch.
func (l lab) restartOnALostFlow() {
	l.Stop(ovntest.Controller)
	l.remove(l.vipFlow("node1", webVIP))
	l.Restart(ovntest.Controller)
}

func (l lab) recomputeNorthd() {
	l.Resume(ovntest.Northd)
	l.Control(ovntest.Northd, "inc-engine/recompute")
}

var causes = map[string]cause{
	"a switch behind a gateway elsewhere": {
		stage: func(l lab) {
			l.Run("ovn-sbctl", "chassis-add", "far", "geneve", "127.0.0.2")
			l.nb("lr-add gw", "ls-add tenant", "lrp-add gw to-tenant 0a:00:00:00:00:01 10.9.0.1/24", "lrp-set-gateway-chassis to-tenant far 1",
				"lsp-add tenant to-gw", "set Logical_Switch_Port to-gw type=router addresses=router options:router-port=to-tenant",
				"lsp-add tenant vm", "lb-add tenant 10.9.0.100:80 10.9.0.2:80", "ls-lb-add tenant tenant")
			l.Run("ovs-vsctl", "add-port", "br-int", "vm", "--", "set", "Interface", "vm", "external_ids:iface-id=vm")
			l.NBCtl("wait-until", "Logical_Switch_Port", "vm", "up=true")
			l.Run("ovn-sbctl", "chassis-del", "far") // or nothing could wait for all chassis
			l.Sync()
			l.remove(l.vipFlow("tenant", "10.9.0.100:80"))
		},
		errors: []string{"flow-missing 10.9.0.100:80 tenant"}, layer: diff.OpenFlow, remedy: "Restart ovn-controller", cure: lab.heal,
	},
	"ovn-controller has the northd that it insists on": {
		stage: func(l lab) {
			l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-match-northd-version=true")
			l.remove(l.vipFlow("node1", webVIP))
		},
		errors: []string{"flow-missing " + webVIP + " node1"}, layer: diff.OpenFlow, remedy: "Restart ovn-controller", cure: lab.heal,
	},
	"ovn-controller has no encapsulation": {
		stage: func(l lab) {
			l.Run("ovs-vsctl", "remove", "Open_vSwitch", ".", "external_ids", "ovn-encap-type")
			l.restartOnALostFlow()
		},
		errors: []string{"flow-missing " + webVIP + " node1"}, layer: diff.OpenFlow, message: "lack ovn-encap-type", remedy: "external_ids:ovn-encap-type=VALUE",
		cure: func(l lab) { l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-encap-type=geneve") },
	},
	"an empty VIP that does not reject": {
		stage: func(l lab) {
			l.add(service("idle", "172.30.0.2:80", ""))
			l.remove(l.vipFlow("node1", "172.30.0.2:80"), l.vipFlow("GR_node1", "172.30.0.2:80"))
			assert.False(l.t, l.Send(ovntest.Packet{To: "172.30.0.2:80"}).Punted)
		},
		errors: onBoth(diff.FlowMissing, "172.30.0.2:80"), layer: diff.OpenFlow, message: "should be rejected", remedy: "Restart ovn-controller", cure: lab.heal,
	},
	"a port group's stateless ACL": {
		stage:  func(l lab) { l.nb("pg-add pods pod0", "acl-add pods from-lport 7 1 allow-stateless") },
		errors: []string{"conntrack-missing " + webVIP + " node1"}, layer: diff.Northbound, message: `port group "pods"`, remedy: "allow-related",
		cure: func(l lab) { l.nb("acl-del pods", "acl-add pods from-lport 7 1 allow-related") },
	},
	"a stale ACL beside a current one": {
		stage: func(l lab) {
			l.nb("acl-add node1 from-lport 7 tcp allow-stateless", "acl-add node1 from-lport 7 udp allow-stateless")
			l.Sync()
			l.Pause(ovntest.Controller)
			l.NBCtl("--wait=sb", "acl-del", "node1", "from-lport", "7", "tcp")
		},
		errors: []string{"conntrack-missing " + webVIP + " node1"}, layer: diff.OpenFlow, remedy: "Restart ovn-controller", cure: lab.heal,
	},
	"Kube-OVN skips conntrack": {
		stage: func(l lab) {
			l.NBCtl("--wait=hv", "set", "NB_Global", ".", `options:skip_conntrack_dst_cidrs="10.0.0.0/8, 172.30.0.0/16"`)
			l.addLogicalFlow("node1", "ls_in_pre_lb", 105, "ip4 && ip4.dst == 172.30.0.0/16", "next;")
		},
		errors: []string{"conntrack-missing " + webVIP + " node1"}, layer: diff.Northbound, message: "skip_conntrack_dst_cidrs", remedy: "Look at",
		cure: lab.recomputeNorthd,
	},
	"a logical flow that drops it first": {
		stage:  func(l lab) { l.addLogicalFlow("GR_node1", "lr_in_unsnat", 200, "ip4.dst == {172.30.0.1}", "drop;") },
		errors: []string{"dropped " + webVIP + " GR_node1"}, layer: diff.Southbound, message: "in lr_in_unsnat", remedy: "inc-engine/recompute",
		cure: lab.recomputeNorthd,
	},
	"a lost flow that lets it past a logical drop": {
		stage: func(l lab) {
			l.addLogicalFlow("GR_node1", "lr_in_ip_input", 101, "ip4.dst == 172.30.0.1", "next;")
			l.addLogicalFlow("GR_node1", "lr_in_ip_input", 61, "ip4.dst == {172.30.0.1}", "drop;")
			l.waitForFlows("priority=61,")
			l.remove(l.flows("priority=101,", "nw_dst=172.30.0.1,")...)
		},
		errors: []string{"dropped " + webVIP + " GR_node1"}, layer: diff.OpenFlow, remedy: "Restart ovn-controller",
		cure: func(l lab) { l.Restart(ovntest.Controller) },
	},
	"northd forgets a shared address": {
		releases: func(release int) bool { return release >= 2503 },
		stage: func(l lab) {
			l.nb("lb-add a 100.64.0.1:30080 10.244.1.3:80", "lr-lb-add GR_node1 a")
			l.nb("lb-add b 100.64.0.1:30081 10.244.1.3:80", "lr-lb-add GR_node1 b", "lb-add b 192.0.2.9:80 10.244.1.3:80",
				"remove Logical_Router GR_node1 options lb_force_snat_ip")
			l.Sync()
			l.nb("lb-del b 100.64.0.1:30081")
		},
		errors: []string{"dropped 100.64.0.1:30080 GR_node1"}, layer: diff.Southbound, message: "the router port", remedy: "inc-engine/recompute",
		cure: func(l lab) { l.Control(ovntest.Northd, "inc-engine/recompute") },
	},
	"a template on the router's own address": {
		stage: func(l lab) {
			l.nb("create Chassis_Template_Var chassis=node1 variables:IP=100.64.0.1", "remove Logical_Router GR_node1 options lb_force_snat_ip",
				"--template lb-add nodeport ^IP:30080 10.244.1.4:80 tcp ipv4", "lr-lb-add GR_node1 nodeport")
		},
		errors: []string{"dropped 100.64.0.1:30080 GR_node1"}, layer: diff.Southbound, message: "in lr_in_ip_input", remedy: "without a template",
		cure: func(l lab) {
			l.nb("lb-del nodeport", "lb-add literal 100.64.0.1:30080 10.244.1.4:80", "lr-lb-add GR_node1 literal")
		},
	},
	"an action that is too new": {
		stage:  func(l lab) { l.forge(webVIP, "ct_lb_later(backends=10.244.1.4:80);") },
		errors: onBoth(diff.FlowMissing, webVIP), layer: diff.Southbound, message: "ct_lb_later", remedy: "same release",
		cure: func(l lab) { l.Restart(ovntest.Northd) },
	},
	"an option that is too new": {
		stage:  func(l lab) { l.forge(webVIP, "ct_lb_mark(backends=10.244.1.4:80; later);") },
		errors: onBoth(diff.FlowMissing, webVIP), layer: diff.Southbound, message: "; later)", remedy: "same release",
		cure: func(l lab) { l.Restart(ovntest.Northd) },
	},
	"affinity with the wrong SNAT flag": {
		releases: func(release int) bool { return release < 2503 },
		stage: func(l lab) {
			l.add(with(service("local", "172.30.0.2:80", "10.244.1.4:80"), "affinity_timeout=60", "skip_snat=true"))
		},
		errors: []string{"group-differs 172.30.0.2:80 GR_node1"}, layer: diff.Southbound, message: "forces SNAT, but should skip it", remedy: "sessionAffinity",
		cure: func(l lab) { l.nb("remove Load_Balancer Service_demo/local_TCP_cluster options affinity_timeout") },
	},
	"stateful ACLs on a switch that only inherits": {
		releases: func(release int) bool { return release < 2509 },
		stage: func(l lab) {
			l.nb("set NB_Global . options:install_ls_lb_from_router=true", "acl-add join from-lport 7 ip allow-related",
				"lb-add routed 172.30.0.2:80 10.244.1.4:80", "lr-lb-add GR_node1 routed", "lb-del "+web.LoadBalancer())
			l.Restart(ovntest.Northd)
		},
		errors: []string{"conntrack-missing 172.30.0.2:80 join"}, layer: diff.Northbound, remedy: "Attach a load balancer to the switch itself",
		cure: func(l lab) {
			l.nb("ls-lb-add join routed")
			l.Restart(ovntest.Northd)
		},
	},
}

func (l lab) waitForFlows(parts ...string) {
	l.t.Helper()
	eventually(l.t, func(context.Context) error {
		if len(l.flows(parts...)) == 0 {
			return fmt.Errorf("no flow has %q", parts)
		}
		return nil
	})
}

// Each cause gets the same layer and remedy on every path, and its remedy heals it.
func TestCauses(t *testing.T) {
	t.Parallel()
	for name, c := range causes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, ovntest.Config{})
			if c.releases != nil && !c.releases(l.release()) {
				t.Skip("this release does not have the fault")
			}
			l.add(web)
			c.stage(l)
			var report *diff.Report
			eventually(t, func(context.Context) error {
				report = l.check()
				if !assert.ObjectsAreEqual(c.errors, errorsOf(report)) || report.Findings[0].Layer != c.layer || !strings.Contains(report.Findings[0].Remedy, c.remedy) {
					return fmt.Errorf("want %q in %s, have %s", c.errors, c.layer, report)
				}
				return nil
			})
			assert.Contains(t, report.Findings[0].Message, c.message)
			for path, other := range l.otherPaths() {
				assert.Equal(t, blames(report), blames(other), path)
			}
			if *update {
				_, err := ovnverify.CaptureFile(t.Context(), l.config(), captureOf(name), true)
				require.NoError(t, err)
			}

			c.cure(l)
			l.await("the cure", func() bool { return l.check().Verdict == diff.OK })
		})
	}
}

var update = flag.Bool("update", false, "replace the captures of the causes, and the samples in the manual")

func captureOf(cause string) string {
	return filepath.Join("testdata", "causes", strings.NewReplacer(" ", "-", "'", "").Replace(cause)+".tar.gz")
}

// This needs no daemon, and keeps each cause tested whichever release is installed.
func TestCapturedCauses(t *testing.T) {
	t.Parallel()
	for name, c := range causes {
		report := check(t, ovnverify.Config{From: []string{captureOf(name)}})
		require.Equal(t, c.errors, errorsOf(report), name)
		assert.Equal(t, c.layer, report.Findings[0].Layer, name)
		assert.Contains(t, report.Findings[0].Message, c.message, name)
		assert.Contains(t, report.Findings[0].Remedy, c.remedy, name)
	}
}

func blames(r *diff.Report) (list []string) {
	for _, f := range r.Findings {
		if strings.Contains(f.Remedy, "inc-engine/recompute") {
			f.Remedy = "recompute" // after a resume, on the paths that can see the pause
		}
		if f.Severity == diff.Error {
			list = append(list, fmt.Sprint(f, " ", f.Layer, " ", f.Remedy))
		}
	}
	return list
}

// otherPaths checks the node through its tools, through a capture, and as an importer of the readers does.
func (l lab) otherPaths() map[string]*diff.Report {
	ctx := l.t.Context()
	through := ovnverify.Config{Settle: ovnverify.OneSample, Exec: func(ctx context.Context, argv []string, stdout io.Writer) error {
		var stderr bytes.Buffer
		cmd := l.Command(ctx, argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr = stdout, &stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
		return nil
	}}
	path := filepath.Join(l.t.TempDir(), "node.tar.gz")
	_, err := ovnverify.CaptureFile(ctx, l.config(), path, false)
	require.NoError(l.t, err)

	in, err := ovnverify.Collect(ctx, l.config())
	require.NoError(l.t, err)
	in.Placement, err = ovnsb.Read(ctx, ovnsb.Config{Address: l.SB})
	require.NoError(l.t, err)
	in.Placement, err = in.Placement.ReadFlows(ctx, ovnsb.Config{Address: l.SB}, "")
	require.NoError(l.t, err)
	compared, err := diff.Compare(in)
	require.NoError(l.t, err)
	return map[string]*diff.Report{
		"exec": check(l.t, through), "capture": check(l.t, ovnverify.Config{From: []string{path}}), "readers": compared,
	}
}

func TestOddButHealthyNodes(t *testing.T) {
	t.Parallel()
	for name, stage := range map[string]func(lab){
		"an old chassis in the cluster": func(l lab) {
			l.Run("ovn-sbctl", "chassis-add", "old", "geneve", "127.0.0.2")
			if l.release() < 2503 {
				l.waitForFlows("ct_label=0x2/0x2", "nw_src=10.244.1.4")
			}
		},
		"an idle node": func(l lab) {
			l.Run("ovs-vsctl", "del-port", "pod0", "--", "del-port", "pod1")
			l.nb("lr-del GR_node1", "lrp-del-gateway-chassis rtos-node1 node1")
			l.Sync()
			l.heal()
			require.Empty(l.t, l.flows("metadata="))
		},
		"a release that ignores the option distributed": func(l lab) { l.add(with(service("far", "172.30.0.2:80", "10.244.1.4:80"), "distributed=true")) },
	} {
		t.Run(name, func(t *testing.T) {
			l := start(t, ovntest.Config{})
			l.add(web)
			stage(l)
			l.await("the cure", func() bool { return l.check().Verdict == diff.OK })
		})
	}
}

// Each warning about a row goes when its advice is taken.
func TestWarningsAndTheirCures(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.nb("create Chassis_Template_Var chassis=node1 variables:IP=192.0.2.1")
	const backend, checked = " 10.244.1.4:80", `--id=@h create Load_Balancer_Health_Check vip="172.30.0.9:80" options:interval=3600 options:timeout=3600`
	const plain, template, attach = "lb-add x 172.30.0.9:80" + backend, "--template lb-add x ^IP:80" + backend + " tcp ipv4", "ls-lb-add node1 x"
	const literal = `set Load_Balancer x options:template=false vips={"192.0.2.1:80"=`
	for _, c := range []struct {
		message     string
		stage, cure []string
	}{
		{`refuses "pod1:10.244.1.2/24"`, []string{plain, attach, checked + ` -- set Load_Balancer x health_check=@h ip_port_mappings:10.244.1.4="pod1:10.244.1.2/24"`},
			[]string{`set Load_Balancer x ip_port_mappings:10.244.1.4="pod1:10.244.1.2"`}},
		{"UNSET has no value", []string{"--template lb-add x ^UNSET:80" + backend + " tcp ipv4", attach}, []string{"set Chassis_Template_Var node1 variables:UNSET=192.0.2.2"}},
		{"affinity does not work", []string{template, attach, "set Load_Balancer x options:affinity_timeout=60"}, []string{literal + `"10.244.1.4:80"}`}},
		{"event never fires", []string{template, attach, `set Load_Balancer x options:event=true vips={"^IP:80"=""}`}, []string{literal + `""}`}},
		{"on no switch", []string{plain}, []string{attach}},
		{`here "`, []string{plain, attach, "lb-add y 172.30.0.9:80 10.244.1.3:80", "ls-lb-add node1 y"}, []string{"lb-del y"}},
		{"hashes IPv4", []string{"lb-add x [fd02::9]:80 [fd00:1::4]:80", attach, "set Load_Balancer x selection_fields=ip_src"}, []string{"add Load_Balancer x selection_fields tp_src"}},
		{"without a port", []string{"lb-add x fd02::1:80 fd00:9::4:80", attach}, []string{`set Load_Balancer x vips={"[fd02::1]:80"="[fd00:1::4]:80"}`}},
		{"replies are not translated", []string{plain, "lr-add r", "lrp-add r r-p 0a:00:00:00:00:01 10.244.1.250/24", "lsp-add node1 to-r",
			"set Logical_Switch_Port to-r type=router addresses=router options:router-port=r-p", "lr-lb-add r x"}, []string{"lr-lb-del r x", attach}},
	} {
		for _, command := range c.stage {
			l.nb(command)
		}
		l.Sync()
		assert.Contains(t, l.requireOK().String(), c.message)
		l.nb(c.cure...)
		l.Sync()
		assert.Empty(t, warningsOf(l.requireOK()), c.message)
		l.nb("lb-del x")
	}
}

func TestAServiceWhoseVIPIsTaken(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	owners := map[string]ovntest.Service{"pod0": service("a", webVIP, "10.244.1.3:80"), "pod1": service("b", webVIP, "10.244.1.4:80")}
	for pod, s := range owners {
		s.Switch = "node1"
		owners[pod] = s
		l.add(s)
	}
	won := l.Send(ovntest.Packet{To: webVIP, Pod: 0}).Pod
	assert.Contains(t, l.requireOK().Findings[0].Message, "here "+owners[won].Name)
	for pod, s := range owners {
		config := l.config()
		config.Service = s.Name
		if report := check(t, config); pod == won {
			assert.Equal(t, diff.OK, report.Verdict)
		} else {
			require.Equal(t, []string{"duplicate-vip " + webVIP + " node1"}, errorsOf(report))
			assert.Contains(t, report.Findings[0].Message, "taken by "+owners[won].Name)
			assert.Equal(t, diff.Northbound, report.Findings[0].Layer)
		}
	}
}
