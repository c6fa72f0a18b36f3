package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestForeignFlowIsAnErrorWhereItStopsPackets(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:8080"))
	input := l.flows("in_port=" + l.ofport("pod0") + ",")[0]
	output := l.flows("table=65,", "output:"+l.ofport("pod1"))[0]
	balancer := l.flows(l.metadata("node1"), "nw_dst=172.30.0.1,", "group:")[0]
	table, _, _ := strings.Cut(balancer.match, ",")
	for _, c := range []struct {
		flow    flow
		verdict diff.Verdict
		works   bool
	}{
		{flow{"table=0", "normal"}, diff.Broken, false},
		{flow{"table=0,idle_timeout=600", "normal"}, diff.Broken, false},
		{flow{"table=0,tcp", "drop"}, diff.Broken, false},
		{flow{"table=0,ip,nw_src=10.244.1.4", "resubmit(,200)"}, diff.Broken, false},
		{flow{"table=0,tcp,nw_dst=172.30.0.1,tp_dst=80", "drop"}, diff.Broken, false},
		{flow{"table=64", "resubmit(,200)"}, diff.Broken, false},
		{flow{table + ",ip,nw_dst=172.30.0.1", reject}, diff.Broken, false},
		{flow{output.withPriority(500).match, "output:" + l.ofport("pod0")}, diff.Broken, false},
		{flow{input.withPriority(500).match, "exit"}, diff.Unknown, false},

		{flow{"table=0,priority=1", "normal"}, diff.OK, true},
		{flow{"table=0,in_port=999", "drop"}, diff.OK, true},
		{flow{"table=0,ip,nw_src=192.0.2.77", "drop"}, diff.OK, true},
		{flow{"table=0,tcp,tp_dst=9999", "drop"}, diff.OK, true},
		{flow{"table=200,ip,nw_src=10.244.1.3", "drop"}, diff.OK, true},
		{flow{input.withPriority(500).match, "set_field:7->pkt_mark," + input.actions}, diff.OK, true},
		{balancer.withPriority(500), diff.OK, true},
		{output.withPriority(500), diff.OK, true},
	} {
		name := c.flow.match + " " + c.flow.actions
		l.put(c.flow, c.flow.actions)
		assert.Equal(t, c.works, l.RoundTrip(ovntest.Packet{To: "172.30.0.1:80"}).Answered, name)
		report := audit(t, l.config())
		assert.Equal(t, c.verdict, report.Verdict, "%s: %s", name, report)
		assert.Contains(t, messages(report), "was not installed by ovn-controller", name)
		l.remove(flow{match: strings.TrimSuffix(c.flow.match, ",idle_timeout=600")})
	}
	l.requireAudited()
}
