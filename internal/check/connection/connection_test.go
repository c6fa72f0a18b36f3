package connection

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/test/sample"
)

// The client's zone is 18, and the router's 15.
const network = `
	switch s
	router r
	pod s client 1 "0a:00:00:00:00:03 10.0.0.3"
	pod s old 2 "0a:00:00:00:00:04 10.0.0.4"
	pod s new 3 "0a:00:00:00:00:05 10.0.0.5"
	link r s "0a:00:00:00:00:01 10.0.0.1/24"
	lb s 10.96.0.1:53 10.0.0.5:53
	lb r 10.96.0.1:53 10.0.0.5:53
	flow s 40 100 reg15=1 => set_field:18->reg13
	flow s 40 100 reg15=0x8000 => set_field:18->reg13,set_field:2->reg15
	flow r 40 100 reg15=4 => set_field:15->reg11
`

// entry is a line of "conntrack -L" for the client's connection to the VIP, which goes to an address.
func entry(start, to, end string) string {
	return fmt.Sprintf("%s src=10.0.0.3 dst=10.96.0.1 sport=4000 dport=53 src=%s dst=10.0.0.3 sport=53 dport=4000 %s\n",
		start, to, end)
}

func judged(t *testing.T, c analysis.Check, more, dump string, target expect.Target) analysis.Result {
	t.Helper()
	e := sample.Network(t, network+more)
	if strings.HasPrefix(dump, "udp") {
		for _, lb := range e.Intent.LoadBalancers {
			lb.Protocol = "udp"
		}
	}
	e.Connections, e.Collected = &conntrack.Table{Scope: conntrack.None}, e.Collected|evidence.Connections
	sieve := conntrack.Sieve{Table: e.Connections, Classify: func(*conntrack.Entry) (bool, bool) { return true, false }}
	require.NoError(t, sieve.Read("dump", strings.NewReader(dump)))
	return sample.Run(e, target, c)
}

func TestStale(t *testing.T) {
	const (
		fault, warning     = "connection-stale s flush-connections", "connection-stale? s flush-connections"
		stream, unanswered = "[ASSURED] mark=2 zone=18", "[UNREPLIED] mark=2 zone=18"
		gone, old, vip     = "10.0.0.9", "10.0.0.4", "10.96.0.1"
		busyUDP, busyTCP   = "udp 17 119", "tcp 6 431999 ESTABLISHED"
	)
	early := entry("udp 17 29", vip, unanswered)
	untold := entry("udp", vip, "mark=2 zone=18")
	for name, c := range map[string]struct{ more, dump, want string }{
		"to a backend":                       {dump: entry(busyUDP, "10.0.0.5", stream)},
		"UDP to a pod that is gone":          {dump: entry(busyUDP, gone, stream), want: fault},
		"the same, with a client that ended": {dump: entry("udp 17 100", gone, stream), want: warning},
		"a single query":                     {dump: entry("udp 17 29", gone, "mark=2 zone=18")},
		"UDP to a pod that is still there":   {dump: entry(busyUDP, old, stream), want: warning},
		"UDP to a pod that is bound nowhere": {"set old chassis=", entry(busyUDP, old, stream), fault},
		"UDP to another zone's pod":          {dump: entry(busyUDP, "10.0.1.4", stream), want: warning},
		"UDP to a host that no row lists":    {"port s out type=localnet", entry(busyUDP, gone, stream), warning},
		"TCP that drains":                    {dump: entry(busyTCP, old, stream)},
		"TCP to another zone's pod":          {dump: entry(busyTCP, "10.0.1.4", stream)},
		"TCP to a pod that is gone":          {dump: entry(busyTCP, gone, stream), want: fault},
		"TCP that both ends left long ago":   {dump: entry("tcp 6 400000 ESTABLISHED", gone, stream), want: warning},
		"TCP that is closed":                 {dump: entry("tcp 6 119 TIME_WAIT", gone, stream)},
		"the gateway bridge's own mark":      {dump: entry("udp 17 29", vip, "[UNREPLIED] mark=2 zone=64000")},
		"the host's own translation":         {dump: entry(busyUDP, gone, "[ASSURED] mark=0 zone=15")},

		"older than the VIP":           {dump: early, want: fault},
		"and silent since":             {dump: entry("udp 17 29", vip, "[UNREPLIED] mark=0 zone=18"), want: warning},
		"and in the router's zone too": {dump: early + entry("udp 17 29", vip, "[UNREPLIED] mark=10 zone=15"), want: fault},
		"but answered":                 {dump: entry(busyUDP, vip, stream)},
		"but balanced further on":      {dump: early + entry("udp 17 29", "10.0.0.5", "[UNREPLIED] mark=10 zone=15")},
		"by a dump that does not tell": {dump: untold},
		"but shows the router's zone":  {dump: untold + entry("udp", vip, "zone=15"), want: warning},
	} {
		assert.Equal(t, c.want, sample.Found(judged(t, Stale, c.more, c.dump, expect.Target{})), name)
	}
	assert.NotEmpty(t, judged(t, Stale, "", untold, expect.Target{}).Notes)
	assert.Empty(t, judged(t, Stale, "", early, expect.Target{VIP: endpoint.Parse("10.96.0.2")}).Findings)
}

func TestOneFlushFreesAllThatOneBackendHolds(t *testing.T) {
	one := entry("udp 17 119", "10.0.0.9", "[ASSURED] mark=2 zone=18")
	findings := judged(t, Stale, "", one+strings.ReplaceAll(one, "4000", "4001"), expect.Target{}).Findings
	require.Len(t, findings, 1)
	assert.Equal(t, "conntrack ties 2 connections of the port client (10.0.0.3) to the old backend 10.0.0.9:53, "+
		"which is gone", findings[0].Message)
	assert.Equal(t, "ovs-appctl dpctl/flush-conntrack zone=18 ct_nw_proto=17,ct_nw_dst=10.96.0.1,ct_tp_dst=53 "+
		"ct_nw_src=10.0.0.9,ct_tp_src=53", findings[0].Remedy.Command.Line)
	assert.False(t, takesPartialTuples("2.17.9"))
}

func TestFull(t *testing.T) {
	table := func(count int) string { return fmt.Sprintf("nf_conntrack_count:%d\nnf_conntrack_max:1000\n", count) }
	for _, c := range []struct{ more, dump, want string }{
		{dump: "zone=18,limit=8,count=7\nzone=15,limit=0,count=9\n" + table(899)},
		{dump: "zone=18,limit=8,count=8\n", want: "conntrack-full raise-zone-limit"},
		{"set client options:ct-zone-limit=8", "zone=18,limit=8,count=9\n", "conntrack-full raise-port-zone-limit"},
		{"set r external_ids:ct-zone-limit=8", "zone=15,limit=8,count=8\n", "conntrack-full raise-datapath-zone-limit"},
		{dump: table(950), want: "conntrack-full? raise-kernel-limit"},
		{dump: table(999), want: "conntrack-full raise-kernel-limit"},
		{dump: `# ovnverify connections {"required":true}` + "\n", want: "unverified? dump-connections"},
	} {
		assert.Equal(t, c.want, sample.Found(judged(t, Full, c.more, c.dump, expect.Target{})), c.dump)
	}
}
