package e2e

import (
	"os"
	"path/filepath"
	"regexp"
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

const (
	sampleVIP = "172.30.0.10:80"
	lastUUID  = "ffffffff-ffff-4fff-bfff-ffffffffffff"
	// sampleRelease printed the samples. Others name their stages differently.
	sampleRelease = 2303
)

var sampleService = service("web", sampleVIP, "10.244.1.4:8080,10.244.1.5:8080")

func (l lab) sampleFlow() flow { return l.vipFlow("node1", sampleVIP) }

func checkAfter(damage func(lab)) func(lab) *diff.Report {
	return func(l lab) *diff.Report {
		damage(l)
		return l.check()
	}
}

func checkAfterNB(commands ...string) func(lab) *diff.Report {
	return checkAfter(func(l lab) {
		l.nb(commands...)
		l.Sync()
	})
}

func checkAgainst(objects ...string) func(lab) *diff.Report {
	return func(l lab) *diff.Report {
		config := l.config()
		config.Kubernetes.Objects = fixture.Cluster(objects...)
		return check(l.t, config)
	}
}

func auditAfter(damage func(lab)) func(lab) *diff.Report {
	return func(l lab) *diff.Report {
		l.nb("--name=deny-dns acl-add node1 to-lport 1000 udp.dst==5353 drop")
		l.Sync()
		damage(l)
		return audit(l.t, l.config())
	}
}

// lost makes a change that the bridge does not get.
func (l lab) lost(command string) {
	l.paused(command)
	fixture.LoseUpdate(l.t, l.Node)
}

// samples stage each kind on a node that has sampleService.
var samples = map[diff.Kind]func(lab) *diff.Report{
	diff.Punted: checkAfter(func(l lab) {
		l.StageStaleReject(service("postgres", "172.30.0.20:5432", "10.244.1.4:5432"))
		fixture.LoseUpdate(l.t, l.Node)
	}),
	diff.DaemonDown: checkAfter(func(l lab) { l.Pause(ovntest.Northd) }),
	diff.BridgeNotForwarding: checkAfter(func(l lab) {
		l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "other_config:flow-restore-wait=true")
		l.Restart(ovntest.Switch)
		l.heal()
	}),
	diff.ConnectionStale: func(l lab) *diff.Report {
		l.moveDNS(4000)
		return l.checkConnections()
	},
	diff.ConntrackFull:    checkAfter(lab.limitPod0),
	diff.Dropped:          checkAfter(func(l lab) { l.put(l.sampleFlow(), "drop") }),
	diff.FlowMissing:      checkAfter(func(l lab) { l.remove(l.sampleFlow()) }),
	diff.ConntrackMissing: checkAfter(func(l lab) { l.remove(l.conntrackFlows("GR_node1", sampleVIP)...) }),
	diff.BackendsDiffer:   checkAfter(func(l lab) { l.removeBucket(l.sampleFlow()) }),
	diff.GroupDiffers:     checkAfter(func(l lab) { l.editGroup(l.sampleFlow(), "bucket_id:0,weight:100", "bucket_id:0,weight:5") }),
	diff.HairpinMissing:   checkAfter(func(l lab) { l.remove(l.flows("ct_mark=0x2/0x2", "_src=10.244.1.4,", "tp_dst=8080")...) }),
	diff.VIPUnreachable: checkAfter(func(l lab) {
		l.AddOutside()
		l.add(service("ingress", "172.18.0.30:443", "10.244.1.4:8443"))
		l.OFCtl("del-flows", "br-int", l.metadata("GR_node1")+"arp,arp_tpa=172.18.0.30")
	}),
	diff.BackendUnreachable: checkAfter(func(l lab) { l.Unplug(l.Pod(2)) }),
	diff.ReplyLost:          checkAfter(func(l lab) { l.loseFlows("node1", `ls_out_pre_stateful.*ct_lb`) }),
	diff.Denied:             checkAfterNB("--name=deny-web acl-add node1 to-lport 1000 tcp.dst==8080 drop"),
	diff.ClientCutOff:       checkAfter(func(l lab) { l.OFCtl("del-flows", "br-int", "out_port=1") }),
	diff.StaleVIP:           checkAfter(func(l lab) { l.lost("lb-del " + sampleService.LoadBalancer()) }),
	diff.DatapathMissing:    checkAfter(func(l lab) { l.OFCtl("del-flows", "br-int", l.metadata("GR_node1")) }),
	diff.InvalidVIP:         checkAfterNB("set Load_Balancer " + sampleService.LoadBalancer() + ` vips:"172.30.0.10:443"="web.demo.svc:8443"`),
	diff.ServiceMissing: checkAgainst(fixture.Service("demo/web", "172.30.0.10"), fixture.Slice("demo/web", sampleService.VIPs[sampleVIP]),
		fixture.Service("demo/shop", "172.30.0.11"), fixture.Slice("demo/shop", "10.244.1.3:8080")),
	diff.ServiceDiffers: checkAgainst(fixture.Service("demo/web", "172.30.0.10"), fixture.Slice("demo/web", "10.244.1.3:8080,10.244.1.4:8080,10.244.1.5:8080")),
	diff.ServiceStale:   checkAgainst(),
	diff.ObjectsPartial: func(l lab) *diff.Report {
		config := l.config()
		config.Kubernetes.Objects = listOf(fixture.Service("shop/db", "172.30.0.11"))
		config.Service = "demo/web"
		return check(l.t, config)
	},
	// Rows are met in the order of their UUIDs.
	diff.DuplicateVIP: checkAfterNB("--id="+lastUUID+` create Load_Balancer name=web-old vips:"172.30.0.10:80"="10.244.1.4:8080,10.244.1.5:8080"`,
		"add Logical_Switch node1 load_balancer "+lastUUID),
	diff.Unattached:    checkAfterNB("lb-add forgotten 172.30.0.11:80 10.244.1.4:8080"),
	diff.SuspectConfig: checkAfterNB("--template lb-add nodeport ^NODEIP:30080 10.244.1.4:8080 tcp ipv4", "ls-lb-add node1 nodeport"),
	diff.OrphanGroup: checkAfter(func(l lab) {
		l.OFCtl("add-group", "br-int", "group_id=999,type=select,bucket=ct(commit,nat(dst=10.244.1.9:8080))")
	}),
	diff.NoBackends: checkAfter(func(l lab) { l.add(service("batch", "172.30.0.12:80", "")) }),
	diff.NoVIP: func(l lab) *diff.Report {
		config := l.config()
		config.Kubernetes.Objects = fixture.Cluster(fixture.Service("demo/db", "None"), fixture.Slice("demo/db", "10.244.1.3:5432"))
		config.Target = "db.demo.svc"
		return check(l.t, config)
	},
	diff.Unverified: func(l lab) *diff.Report {
		return check(l.t, ovnverify.Config{From: []string{filepath.Join(l.Dir, "ovnnb_db.db"), filepath.Join(l.Dir, "ovnsb_db.db")}})
	},
	diff.LogicalFlowMissing: auditAfter(func(l lab) { l.remove(l.flows("tp_dst=5353")...) }),
	diff.PortFlowMissing:    auditAfter(func(l lab) { l.OFCtl("del-flows", "br-int", "out_port="+l.ofport("pod2")) }),
	diff.StaleFlow:          auditAfter(func(l lab) { l.lost("lr-route-del GR_node1 10.244.0.0/16") }),
	diff.ForeignFlow:        auditAfter(func(l lab) { l.OFCtl("add-flow", "br-int", "priority=500,ip,nw_src=10.244.1.3,actions=drop") }),
	diff.Converging: func(l lab) *diff.Report {
		history := diff.History{Settle: time.Minute}
		f := l.sampleFlow()
		l.put(f, "drop")
		history.Add(time.Unix(0, 0), l.check())
		l.put(f, f.actions)
		l.removeBucket(f)
		final, _ := history.Add(time.Unix(60, 0), l.check())
		return final
	},
}

// entryOf returns the text report's first entry of a kind, as far as its layer.
func entryOf(report *diff.Report, kind diff.Kind) string {
	only := diff.Report{Findings: slices.DeleteFunc(slices.Clone(report.Findings), func(f diff.Finding) bool { return f.Kind != kind })}
	var text strings.Builder
	_ = only.WriteText(&text, diff.TextOptions{Verbose: kind == diff.NoBackends || kind == diff.NoVIP})
	return firstEntry(text.String())
}

func firstEntry(report string) string {
	_, entry, _ := strings.Cut(report, "\n\n")
	return regexp.MustCompile(`(?s)\n(\n|  layer |  fix |$).*`).ReplaceAllString(entry, "") + "\n"
}

// clusterSample saves the databases under three nodes' names, the last after a change.
func clusterSample(l lab) string {
	saved := files{}
	for _, name := range []string{"node1", "node2", "node3"} {
		if name == "node3" {
			l.SetBackends(sampleService, sampleVIP, "10.244.1.4:8080")
			l.Sync()
		}
		for suffix, address := range map[string]string{"_nbdb": l.NB, "_sbdb": l.SB} {
			saved[name+suffix] = string(fixture.Renamed([]byte(l.Run("ovsdb-client", "backup", address)), l.Name, name))
		}
	}
	report, err := ovnverify.CheckCluster(l.t.Context(), ovnverify.ClusterConfig{Config: ovnverify.Config{From: []string{saved.folder(l.t)}}})
	require.NoError(l.t, err)
	var text strings.Builder
	require.NoError(l.t, report.WriteText(&text, diff.TextOptions{}))
	return firstEntry(text.String())
}

// Each kind's section in the manual begins with what the product prints for it.
func TestTheManualsSamplesAreReal(t *testing.T) {
	t.Parallel()
	path := filepath.Join(fixture.Root(), "docs", "findings.md")
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	manual := string(saved)
	// Cookies and port numbers differ from run to run.
	numbers := regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(0x)?[0-9a-f]*\d[0-9a-f]*\b`)
	for _, section := range regexp.MustCompile("(?s)\n### ([a-z-]+)\n\n```text\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		kind, shown := diff.Kind(section[1]), section[2]
		t.Run(string(kind), func(t *testing.T) {
			l := start(t, ovntest.Config{Pods: 3})
			l.add(sampleService)
			var printed string
			if kind == diff.NodesDiffer {
				printed = clusterSample(l)
			} else {
				require.Contains(t, samples, kind)
				printed = entryOf(samples[kind](l), kind)
			}
			if l.release() != sampleRelease {
				assert.Equal(t, strings.Fields(shown)[0], strings.Fields(printed)[0])
				return
			}
			if *update {
				manual = strings.Replace(manual, section[0], strings.TrimSuffix(section[0], shown+"```")+printed+"```", 1)
				require.NoError(t, os.WriteFile(path, []byte(manual), 0o600))
				return
			}
			assert.Equal(t, numbers.ReplaceAllString(shown, "N"), numbers.ReplaceAllString(printed, "N"))
		})
	}
}
