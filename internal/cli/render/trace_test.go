package render

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/report"
)

// workingWay leads from node1 to a backend on node2, and back.
func workingWay(host int) report.Way {
	backend := fmt.Sprintf("10.244.2.%d:5432", host)
	return report.Way{
		Outcome: report.WayDelivered, Backend: backend, Pod: fmt.Sprint("shop/db-", host),
		Protocol: "tcp", Source: "10.244.1.3", Target: "10.96.0.5:5432",
		Request: []report.Hop{
			{Node: "node1", Kind: "port", Name: "web"},
			{Node: "node1", Kind: "switch", Name: "node1", Destination: backend},
			{Node: "node1", Kind: "tunnel", Name: "node2", LeavesNode: true},
			{Node: "node2", Kind: "port", Name: "db"},
		},
		Reply: []report.Hop{
			{Node: "node2", Kind: "tunnel", Name: "node1", LeavesNode: true},
			{Node: "node1", Kind: "port", Name: "web"},
		},
	}
}

// stoppedWay loses its reply on node1.
func stoppedWay(host int) report.Way {
	w := workingWay(host)
	w.Outcome, w.Reason = report.WayBroken, "the reply of "+w.Backend+" is dropped"
	w.Node, w.Leg = "node1", report.Reply
	w.Reply[1] = report.Hop{Node: "node1", Kind: "switch", Name: "transit", EndsIn: "table 0"}
	return w
}

func tracedNodes(findings ...report.Finding) []report.Member {
	return []report.Member{
		{Name: "node1", Report: &report.Report{}},
		{Name: "node2", Report: &report.Report{Findings: findings, Platform: evidence.OVNKubernetes}},
	}
}

var lostFlow = report.Finding{
	Kind: report.ReplyLost, Severity: report.Error, Layer: report.OpenFlow,
	Message: "a flow is lost", Remedy: report.RestartController,
}

func writeTrace(t *testing.T, nodes []report.Member, o Options, ways ...report.Way) string {
	t.Helper()
	trace := &report.Trace{Client: "shop/web", Target: "shop/db", Ways: ways, Nodes: nodes}
	trace.Conclude()
	o.Run.Program = []string{"ovnverify"}
	var text strings.Builder
	require.NoError(t, Trace(hook.Convert[*diff.Trace](trace)).Write(&text, o))
	return text.String()
}

func TestATraceMarksWhereItStopsAndFoldsTheRest(t *testing.T) {
	ways := []report.Way{workingWay(3), stoppedWay(4), stoppedWay(5), workingWay(6)}
	text := writeTrace(t, tracedNodes(lostFlow), Options{Format: "text"}, ways...)
	before, after, _ := strings.Cut(text, "  layer ")
	assert.Equal(t, `BROKEN shop/web to shop/db: for 2 of 4 backends, the reply stops on node1, by a fault on node2
live

broken 10.244.2.4:5432 (pod shop/db-4)
  request: tcp from 10.244.1.3 to 10.96.0.5:5432
    node1  port     web
           switch   node1 (to 10.244.2.4:5432)
           tunnel   node2
    node2  port     db
  reply
    node2  tunnel   node1
>>  node1  switch   transit (ENDS in table 0)
  why    the reply of 10.244.2.4:5432 is dropped
  also   10.244.2.5:5432 (pod shop/db-5)

delivered 10.244.2.3:5432 (pod shop/db-3), 10.244.2.6:5432 (pod shop/db-6)

reply-lost on node2
  found  a flow is lost
`, before)
	assert.Contains(t, after, "save   ovnverify capture trace.tar.gz shop/web shop/db\n")

	verbose := Options{Format: "text"}
	verbose.Verbose = true
	assert.Equal(t, 4, strings.Count(writeTrace(t, tracedNodes(lostFlow), verbose, ways...), "  request: "))
}

func TestATracesFirstLineIsTheAnswer(t *testing.T) {
	denied := workingWay(4)
	denied.Outcome, denied.Reply = report.WayDenied, nil
	denied.Node, denied.Leg = "node2", report.Request
	denied.Policies = []report.Policy{{Kind: "NetworkPolicy", Name: "shop/closed"}}
	unknown := report.Way{Outcome: report.WayUnknown, Reason: "add a capture of node2"}
	empty := report.Way{Outcome: report.WayNoBackends, Reason: "no pod is ready"}
	for want, ways := range map[string][]report.Way{
		"DELIVERED : the request arrives, and the reply comes back":                       {workingWay(3)},
		"DELIVERED : the request arrives at each of 2 backends, and the reply comes back": {workingWay(3), workingWay(4)},
		"DENIED : the request stops on node2, by NetworkPolicy shop/closed":               {denied},
		"UNKNOWN : for 1 of 2 backends, add a capture of node2":                           {workingWay(3), unknown},
		"NO BACKENDS : no pod is ready":                                                   {empty},
	} {
		first, _, _ := strings.Cut(writeTrace(t, tracedNodes(), Options{Format: "text"}, ways...), "\n")
		assert.Equal(t, want, strings.Replace(first, "shop/web to shop/db", "", 1))
	}
	assert.Contains(t, writeTrace(t, nil, Options{Format: "text"}, denied), ">>  node2  port     db\n")
}

func TestATracesCureReachesTheNodeAtFault(t *testing.T) {
	const restart = "ovn-appctl -t ovn-controller exit --restart"
	bySSH := Options{Format: "text", Run: Run{Exec: []string{"ssh", "node1"}}}
	text := writeTrace(t, tracedNodes(lostFlow), bySSH, stoppedWay(3))
	assert.Contains(t, text, "cure   "+restart+"\n")
	assert.Contains(t, text, "ovnkube-node pod on node2")

	nodes := tracedNodes(lostFlow)
	for _, n := range nodes {
		n.Access = evidence.Access{Pod: "ovn/on-" + n.Name, Containers: []string{"ovn-controller"}}
	}
	text = writeTrace(t, nodes, Options{Format: "text"}, stoppedWay(3))
	assert.Contains(t, text, "cure   kubectl exec -n ovn on-node2 -c ovn-controller -- "+restart)
}

func TestATraceInEachFormat(t *testing.T) {
	way := stoppedWay(3)
	way.Policies = []report.Policy{{Kind: "NetworkPolicy", Name: "shop/open"}}
	way.Request[0].Name = "<script>|\x1b"
	write := func(format string) string { return writeTrace(t, tracedNodes(lostFlow), Options{Format: format}, way) }
	for _, format := range TraceFormats {
		assert.NotContains(t, write(format), "\x1b", format)
	}
	assert.Contains(t, write("markdown"), "| node1 | switch transit | **It stops here.** ENDS in table 0 |\n")
	assert.Contains(t, write("markdown"), "`<script>\\|\\x1b`")
	assert.Contains(t, write("html"), `<th scope="col">node1</th><th scope="col">node2</th>`)
	assert.NotContains(t, write("html"), "<script>")

	var keys struct {
		Outcome string
		Ways    []struct {
			Node, Leg string
			Policies  []struct{ Kind, Name string }
			Reply     []struct{ Node string }
		}
		Findings []struct{ Node, Kind, Layer string }
	}
	require.NoError(t, json.Unmarshal([]byte(write("json")), &keys))
	assert.Equal(t, "{broken [{node1 reply [{NetworkPolicy shop/open}] [{node2} {node1}]}] [{node2 reply-lost openflow}]}",
		fmt.Sprint(keys))
}
