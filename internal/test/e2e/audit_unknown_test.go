package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestAuditOfFlowsWithOtherActions(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:8080"))
	for _, f := range []flow{
		l.flows("in_port=" + l.ofport("pod0") + ",")[0],
		l.flows("table=9,", "priority=0,", l.metadata("node1"))[0],
		l.flows("table=64,", "priority=0,")[0],
		l.flows("table=65,", "output:"+l.ofport("pod1"))[0],
	} {
		for actions, want := range map[string]diff.Verdict{"exit": diff.Unknown, "set_field:1->reg3": diff.Broken} {
			l.OFCtl("--strict", "mod-flows", "br-int", f.match+",actions="+actions)
			assert.False(t, l.RoundTrip(ovntest.Packet{To: "172.30.0.1:80"}).Answered, f.match)
			report := audit(t, l.config())
			assert.Equal(t, want, report.Verdict, "%s %s: %s", f.match, actions, report)
		}
		l.OFCtl("--strict", "mod-flows", "br-int", f.match+",actions="+f.actions)
	}
	l.requireAudited()
}

func TestAuditOfAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	assert.Contains(t, audit(t, l.withoutConfDB()).String(), "OK node1: no difference found; without conf.db")

	l.paused("ls-del node1", "ls-del remote", "ls-del join", "lr-del ovn_cluster_router", "lr-del GR_node1", "lr-del GR_remote")
	for _, config := range []ovnverify.Config{l.config(), l.withoutConfDB()} {
		report := audit(t, config)
		assert.Equal(t, diff.Unknown, report.Verdict, "flows are installed: %s", report)
		assert.NotContains(t, (&diff.Report{Findings: besideDaemons(report)}).String(), "Restart")
	}

	l.Resume(ovntest.Controller)
	l.heal()
	assert.Equal(t, diff.Unknown, audit(t, l.config()).Verdict, "pods are plugged in")

	l.script("ovs-vsctl", "del-port pod0 -- del-port pod1")
	l.Sync()
	l.requireAudited()
}

func TestAuditThatSkipsEveryPortIsUnknown(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.script("ovn-nbctl", `
		ls-del node1 -- ls-del remote -- ls-del join -- lr-del ovn_cluster_router -- lr-del GR_node1 -- lr-del GR_remote
		ls-add bare -- lsp-add bare metal -- lsp-set-type metal external -- ha-chassis-group-add metal
		ha-chassis-group-add-chassis metal node1 1
		--id=@g get HA_Chassis_Group metal -- set Logical_Switch_Port metal ha_chassis_group=@g`)
	l.script("ovs-vsctl", "del-port pod0 -- del-port pod1")
	l.NBCtl("wait-until", "Logical_Switch_Port", "metal", "up=true")
	l.heal()
	report := audit(t, l.config())
	assert.Equal(t, diff.Unknown, report.Verdict, "%s", report)
	assert.Contains(t, messages(report), "none of this node's ports")
}
