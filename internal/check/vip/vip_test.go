package vip_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/daemon"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/test/sample"
)

// These are the lines of a healthy VIP on a switch.
const (
	lan      = "switch lan\n"
	row      = "lb web lan 10.0.0.1:80=10.1.0.1:8080\n"
	deciding = "logical lan lb 120 1 ct.new && ip4.dst == 10.0.0.1 && tcp.dst == 80 => "
	logical  = deciding + "ct_lb_mark(backends=10.1.0.1:8080);\n"
	track    = "flow lan pre_stateful 110 ip => ct(table=>,zone=NXM_NX_REG13[0..15],nat)\n"
	decide   = "flow lan lb 120 ct_state=+new+trk,tcp,nw_dst=10.0.0.1,tp_dst=80 => "
	balance  = decide + "group:1\n"
	group    = "group 1 lan 10.1.0.1:8080\n"
	hairpin  = "flow lan nat_hairpin 100 ip,nw_src=10.1.0.1,nw_dst=10.1.0.1 => ct(commit,zone=NXM_NX_REG12[0..15],nat(src=10.0.0.1))\n"
	healthy  = lan + row + logical + track + balance + group + hairpin

	reject = "controller(userdata=00.00.00.16.00.00.00.00)\n"
)

// but is healthy with some text replaced, given as old and new in turn.
func but(changes ...string) string { return strings.NewReplacer(changes...).Replace(healthy) }

// What a finding about the bridge, or about the southbound database, ends with.
var (
	bridge = " openflow " + report.RestartController.ID
	northd = " southbound " + report.RecomputeNorthd.ID
)

type example struct{ name, node, want string }

func try(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			assert.Equal(t, e.want, sample.Found(sample.Run(sample.Node(t, e.node), expect.Target{}, vip.Check)))
		})
	}
}

func TestFirstPacket(t *testing.T) {
	try(t, []example{
		{"healthy", healthy, ""},
		{"no flow", but(balance, ""), "flow-missing lan" + bridge},
		{"no logical flow either", but(balance, "", logical, ""), "flow-missing lan" + northd},
		{"a stale reject", but("group:1\n", reject), "punted lan" + bridge},
		{"a drop", but("group:1", "drop"), "dropped lan" + bridge},
		{"another backend", but(group, "group 1 lan 10.1.0.2:8080\n"), "backends-differ lan" + bridge},
		{"the logical flow is stale too", but("=10.1.0.1:8080\n", "=10.1.0.2:8080\n"), "backends-differ lan" + northd},
		{"another method", but("web lan", "web lan hash:ip_src"), "group-differs lan" + northd},
		{"no group", but(group, ""), "unverified? lan " + report.CollectAgain.ID},
		{"no hairpin", but(hairpin, ""), "hairpin-missing lan" + bridge},
		{"untracked", but(track, ""), "conntrack-missing lan" + northd},
		{
			"untracked, and so without its port in a register",
			but(track, "", "tcp,nw_dst=10.0.0.1,tp_dst=80", "ip,nw_dst=10.0.0.1,reg1=0x60050/0xffffff"),
			"conntrack-missing lan" + northd,
		},
		{"a tie", healthy + "flow lan lb 120 ct_state=+new+trk,tcp => drop", "unverified? lan"},
		{"an action too new", but(balance, "", "ct_lb_mark", "ct_lb_later"), "flow-missing lan southbound match-releases"},
		{
			"a logical flow drops it first",
			healthy + "logical lan pre_lb 200 7 ip4 => drop;\nflow lan pre_lb 200 cookie=0x7,ip => drop",
			"dropped lan" + northd,
		},
		{
			"a stateless ACL",
			but(track, "acl lan 5 tcp\nflow lan pre_acl 1005 tcp => resubmit(,>)\n"),
			"conntrack-missing lan northbound narrow-acl",
		},
		{"either of two rows may win", healthy + "lb old lan 10.0.0.1:80=10.1.0.2:8080", ""},
	})
}

func TestAGroupsSettings(t *testing.T) {
	const right = "weight:100,actions=ct(commit,table=20,zone=NXM_NX_REG13[0..15]," +
		"nat(dst=10.1.0.1:8080),exec(set_field:0x2/0x2->ct_mark))"
	for _, c := range []struct{ old, replacement, want string }{
		{"", "", ""},
		{"weight:100", "weight:5", "the weight 5, not 100"},
		{"commit,", "", "does not commit"},
		{"REG13", "REG12", "the conntrack zone NXM_NX_REG12[0..15]"},
		{"table=20", "table=99", "continues in table 99"},
		{"table=20,", "", "does not continue"},
		{"0x2/0x2", "0x6/0x6", "the conntrack marks 0x6, not 0x2"},
		{"ct(commit", "later(commit", "does not interpret"},
	} {
		e := sample.Node(t, healthy)
		ct, _ := e.Bridge.Groups[1].Buckets[0].DNAT()
		bucket := strings.Replace(right, c.old, c.replacement, 1)
		bucket = strings.Replace(bucket, "table=20", fmt.Sprint("table=", ct.Table), 1)
		delete(e.Bridge.Groups, 1)
		dump := "group_id=1,type=select,selection_method=dp_hash,bucket=bucket_id:0," + bucket + "\n"
		require.NoError(t, paste.Parse(strings.NewReader(dump), e.Bridge, paste.Options{}))
		findings := sample.Run(e, expect.Target{}, vip.Check).Findings
		if c.want == "" {
			assert.Empty(t, findings)
		} else if assert.Len(t, findings, 1, c.want) {
			assert.Contains(t, findings[0].Message, c.want)
		}
	}
}

func TestWhatCannotBeEvaluatedIsUnverified(t *testing.T) {
	try(t, []example{
		{"an unknown action", but("group:1", "later(1)"), "unverified? lan"},
		{"a loop", healthy + "flow lan pre_lb 200 ip => resubmit(,8)", "unverified? lan"},
	})
}

func TestEmptyVIPs(t *testing.T) {
	const (
		rejecting = lan + "lb web lan reject 10.0.0.1:80=\n" + track
		dropping  = lan + "lb web lan 10.0.0.1:80=\n" + track
		idled     = lan + "lb web lan event 10.0.0.1:80=\n" + track

		toReject = deciding + "reg0 = 0; reject { next; };\n"
		toDrop   = deciding + "drop;\n"
		toPass   = deciding + "ct_lb_mark(backends=);\n"
		toRaise  = "logical lan pre_lb 130 2 ip4.dst == 10.0.0.1 && tcp && tcp.dst == 80 => trigger_event();\n"

		rejects = decide + reject
		drops   = decide + "drop\n"
		passes  = decide + "ct(table=>,zone=NXM_NX_REG13[0..15],nat)\n"
		raises  = "flow lan pre_lb 130 tcp,nw_dst=10.0.0.1,tp_dst=80 => controller(userdata=00.00.00.0f.00.00.00.00)\n"

		right = "no-backends lan"
	)
	try(t, []example{
		{"it rejects", rejecting + toReject + rejects, right},
		{"clients hang", rejecting + toReject, "flow-missing lan" + bridge},
		{"it is still balanced", rejecting + toReject + balance + group, "backends-differ lan" + bridge},
		{"a stale event", rejecting + toReject + rejects + raises, "flow-missing lan" + bridge},
		{"northd still raises it", rejecting + toRaise + toDrop + raises + drops, "flow-missing lan" + northd},
		{"northd still drops", rejecting + toDrop + drops, "dropped lan" + northd},
		{"northd still drops, without a dump", strings.Replace(rejecting, track, toDrop, 1), "dropped lan" + northd},
		{"northd still lets it continue", rejecting + toPass + passes, "flow-missing lan" + northd},
		{"northd has not seen it", rejecting, "flow-missing lan" + northd},

		{"it drops", dropping + toDrop + drops, right},
		{"an old release lets it continue", dropping + toPass + passes, right},
		{"a drop that cannot be parsed", dropping + deciding + "reg0[2] = 0; drop;\n", right},
		{"the drop is lost", dropping + toDrop, "flow-missing lan" + bridge},
		{"northd has made none", dropping, "flow-missing lan" + northd},
		{"a stale reject", dropping + toDrop + rejects, "flow-missing? lan" + bridge},

		{"it raises its event", idled + toRaise + toDrop + raises + drops, right},
		{"the event is lost", idled + toRaise + toDrop + drops, "dropped? lan" + bridge},
	})
}

func TestASwitchThatOnlyInherits(t *testing.T) {
	inheriting := func(changes ...string) string { return but(append(changes, lan, "switch lan inherits\n")...) }
	// From 25.09 the flow matches a register, which such a switch never fills.
	const headers, extracted = "tcp,nw_dst=10.0.0.1,tp_dst=80", "ip,nw_dst=10.0.0.1,reg1=0x60050/0xffffff"
	const statefulACL = "flow lan pre_stateful 100 ip => ct(table=>,zone=NXM_NX_REG13[0..15])\n"
	try(t, []example{
		{"by headers", inheriting(track, ""), ""},
		{"by a register", inheriting(track, "", headers, extracted), ""},
		{"by a register, with a stateful ACL", inheriting(track, statefulACL, headers, extracted), ""},
		{"by headers, with one", inheriting(track, statefulACL), "conntrack-missing lan northbound attach-to-switch"},
		{"its flow is lost", inheriting(track, "", balance, ""), "flow-missing lan" + bridge},
		{
			"its group is stale", inheriting(track, "", headers, extracted, group, "group 1 lan 10.1.0.2:8080\n"),
			"backends-differ lan" + bridge,
		},
	})
}

func TestKubeOVNsExemptions(t *testing.T) {
	const bypass = "logical lan pre_lb 105 7 ip4 && ip4.dst == 10.0.0.1 => next;\n" +
		"flow lan pre_lb 105 cookie=0x7,ip,nw_dst=10.0.0.1 => resubmit(,>)\n"
	exempt := but(track, bypass+"option node_local_dns_ip 10.0.0.9,10.0.0.1\n")
	try(t, []example{
		{"the node's DNS", exempt, ""},
		{"another address", but(track, bypass+"option node_local_dns_ip 10.0.0.9\n"), "conntrack-missing lan" + northd},
		{"no flow carries it out", but(track, "option node_local_dns_ip 10.0.0.1\n"), "conntrack-missing lan" + northd},
		{
			"a whole network", but(track, bypass+"option skip_conntrack_dst_cidrs 10.0.0.0/8\n"),
			"conntrack-missing lan northbound look-at-skip-conntrack",
		},
	})

	result := sample.Run(sample.Node(t, exempt), expect.Target{}, vip.Check)
	assert.Empty(t, result.Own)
	assert.Equal(t, analysis.Irrelevant, result.Judged[0].Status)
	assert.Contains(t, result.Notes[0], "node_local_dns_ip")
	named := expect.Target{VIP: netip.MustParseAddrPort("10.0.0.1:80")}
	assert.Equal(t, "unverified? lan ask-node-dns", sample.Found(sample.Run(sample.Node(t, exempt), named, vip.Check)))
}

func TestAffinity(t *testing.T) {
	const (
		learn = "flow lan lb_aff_learn 100 ip => learn(table=78,eth_type=0x800,load:0x1->NXM_NX_REG9[6]),resubmit(,>)\n"
		check = "flow lan lb_aff_check 100 ip => resubmit(,78),resubmit(,>)\n"
		again = "flow lan lb 150 ip,reg9=0x40/0x40 => group:2\n"
	)
	sticky := but("web lan", "web lan affinity")
	two := strings.NewReplacer(
		"=10.1.0.1:8080", "=10.1.0.1:8080,10.1.0.2:8080", "1 lan 10.1.0.1:8080", "1 lan 10.1.0.1:8080,10.1.0.2:8080",
	).Replace(sticky)
	try(t, []example{
		{"healthy", sticky + learn + check + again + "group 2 lan 10.1.0.1:8080", ""},
		{"nothing learns", two, "flow-missing lan" + northd},
		{"nothing handles the client", two + learn + check, "flow-missing lan" + northd},
		{"one backend needs no learning", sticky, "flow-missing? lan" + northd},
		{"nor a flow for its clients", sticky + learn + check, "flow-missing? lan" + northd},
		{"it returns to another", sticky + learn + check + again + "group 2 lan 10.1.0.2:8080", "backends-differ lan" + northd},
	})
}

func TestRouters(t *testing.T) {
	const (
		rows = "lb web gw stateless 10.0.0.1:80=10.1.0.1:8080\n"
		nat  = "flow gw dnat 120 tcp,nw_dst=10.0.0.1,tp_dst=80 => set_field:10.1.0.1->ip_dst,set_field:8080->tcp_dst,resubmit(,>)\n"
		idle = "flow gw unsnat 1 udp => drop\n"
	)
	try(t, []example{
		{"stateless NAT", "router gw gateway\n" + rows + nat, ""},
		{"to another backend", "router gw gateway\n" + rows + strings.Replace(nat, "8080", "8081", 1), "backends-differ gw" + northd},
		{"a standby needs no flow", "router gw standby\nlb web gw 10.0.0.1:80=10.1.0.1:8080\n" + idle, ""},
		{"an active one does", "router gw gateway\nlb web gw 10.0.0.1:80=10.1.0.1:8080\n" + idle, "flow-missing gw" + northd},
	})
}

func TestWithoutADump(t *testing.T) {
	try(t, []example{
		{"healthy", lan + row + logical, ""},
		{"no logical flow", lan + row, "flow-missing lan" + northd},
		{"a drop", lan + row + deciding + "drop;", "dropped lan" + northd},
		{"another backend", lan + row + deciding + "ct_lb_mark(backends=10.1.0.2:8080);", "backends-differ lan" + northd},
	})
}

func TestWithoutTheSouthboundDatabase(t *testing.T) {
	for node, want := range map[string]string{
		healthy:                  "",
		but("group:1\n", reject): "punted metadata=0x1 check-with-southbound",
		but("group:1\n", reject, "web lan", "web lan checked"): "",
	} {
		e := sample.Node(t, node)
		e.Placement = nil
		assert.Equal(t, want, sample.Found(sample.Run(e, expect.Target{}, vip.WithoutSouthbound)))
	}
}

func TestTheLoserOfAVIPIsTold(t *testing.T) {
	e := sample.Node(t, healthy+"lb old lan 10.0.0.1:80=10.1.0.2:8080")
	result := sample.Run(e, expect.Target{Balancer: "old"}, vip.Check)
	assert.Equal(t, "duplicate-vip lan northbound remove-duplicate", sample.Found(result))
}

func TestADatapathWithoutFlows(t *testing.T) {
	e := sample.Node(t, healthy)
	e.Bridge = openflow.NewBridge()
	e.Bridge.Whole = true
	assert.Equal(t, "datapath-missing lan"+bridge, sample.Found(sample.Run(e, expect.Target{}, vip.Check)))
}

func TestAnOutdatedBridge(t *testing.T) {
	outdated := analysis.Check{Name: daemon.Upgrade.Name, Run: func(*analysis.Pass) analysis.Result {
		return analysis.Result{Distrusts: evidence.Flows}
	}}
	upgrade := " lan openflow " + report.FinishUpgrade.ID
	for node, want := range map[string]string{
		healthy:                  "",
		but(balance, ""):         "flow-missing" + upgrade,
		but("group:1\n", reject): "punted" + upgrade,
	} {
		result := sample.Run(sample.Node(t, node), expect.Target{}, outdated, vip.OnOutdatedBridge)
		assert.Equal(t, want, sample.Found(result))
	}
}
