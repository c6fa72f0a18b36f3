package trust_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/check/trust"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/test/sample"
	"github.com/ovnverify/ovnverify/ovnsb"
)

const (
	portCookie = 0x77
	portFlow   = "cookie=0x77,table=0,priority=100,in_port=1 actions=resubmit(,8)\n"
	stageFlow  = "cookie=0x5,table=8,priority=0,metadata=0x1 actions=resubmit(,9)\n"
)

// node has a switch with a VIP for each of backends, 10.96.0.N, which should go to 10.0.0.N by group N.
// In the dump, group N has 10.0.0.backends[N-1], or is absent if that is 0.
func node(t *testing.T, backends ...int) *evidence.Evidence {
	t.Helper()
	text := "switch sw\nflow sw 0 100 in_port=1 => resubmit(,8)\n"
	for i, backend := range backends {
		text += fmt.Sprintf(`
			lb lb%[1]d sw 10.96.0.%[1]d:80=10.0.0.%[1]d:80
			logical sw lb 120 0 ct.new && ip4.dst == 10.96.0.%[1]d => ct_lb_mark(backends=10.0.0.%[1]d:80);
			flow sw lb 120 ct_state=+new+trk,tcp,nw_dst=10.96.0.%[1]d,tp_dst=80 => group:%[1]d
		`, i+1)
		if backend != 0 {
			text += fmt.Sprintf("group %d sw 10.0.0.%d:80\n", i+1, backend)
		}
	}
	return sample.Node(t, text)
}

// assertFinds wants one finding with these words, or none if there are none.
func assertFinds(t *testing.T, e *evidence.Evidence, words string, distrusted bool) {
	t.Helper()
	result := sample.Run(e, expect.Target{}, trust.Check)
	assert.Equal(t, distrusted, result.Distrusts == evidence.Placement)
	if words == "" {
		assert.Empty(t, result.Findings)
		return
	}
	require.Len(t, result.Findings, 1)
	assert.Contains(t, result.Findings[0].Message, words)
}

func TestEvidenceThatIsAbsentOrDoesNotFit(t *testing.T) {
	type node1 = *evidence.Evidence
	for _, c := range []struct {
		name, words string
		distrusted  bool
		change      func(node1)
	}{
		{"all is there", "", false, func(node1) {}},
		{"no southbound", "only stale punts", false, func(e node1) { e.Placement = nil }},
		{"no bridge", "only the two databases", false, func(e node1) { e.Bridge = nil }},
		{"two deployments", "in common", true, func(e node1) { e.Placement.Datapaths[0].Name = "other" }},
		{"ovn-northd has not run", "has no datapaths", true, func(e node1) { e.Placement.Datapaths = nil }},
		{"an unknown chassis", "does not list the chassis", false, func(e node1) { e.Placement.Chassis = nil }},
		{"flows, and an empty database", "the databases have none", true, func(e node1) {
			e.Intent.Datapaths, e.Placement.Datapaths, e.Placement.Ports = nil, nil, nil
		}},
		{"pods, and an empty database", `such as "a"`, false, func(e node1) {
			e.Bridge.Tables = openflow.NewBridge().Tables
			e.Intent.Datapaths, e.Placement.Datapaths, e.Placement.Ports = nil, nil, nil
			e.Interfaces = []ovnsb.Interface{{LogicalPort: "a"}}
		}},
		{"leftover interfaces", "", false, func(e node1) {
			e.Interfaces = []ovnsb.Interface{{LogicalPort: "a"}, {LogicalPort: "b"}}
		}},
		{"a reader's note", "line 7 is cut", false, func(e node1) { e.Bridge.Damage = []string{"line 7 is cut"} }},
		{"no groups were saved", "no dump of their groups", false, func(e node1) {
			e.Bridge.Whole, e.Bridge.Groups = false, nil
		}},
		{"the groups are really gone", "", false, func(e node1) { e.Bridge.Groups = nil }},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := node(t, 1)
			c.change(e)
			assertFinds(t, e, c.words, c.distrusted)
		})
	}
}

// The southbound database has one port, with the cookie 0x77, and a first stage whose default flow has 0x5.
func TestWhoseFlowsTheyAre(t *testing.T) {
	for _, c := range []struct {
		name, dump, portOn, words string
		distrusted                bool
	}{
		{"this node's", portFlow + stageFlow, sample.Chassis, "", false},
		{"only its port so far", portFlow, sample.Chassis, "", false},
		{"another node's", portFlow + stageFlow, "node2", `ports of the chassis "node2"`, true},
		{
			"another deployment's", portFlow + strings.Replace(stageFlow, "0x5", "0x6", 1), sample.Chassis,
			"not made from this southbound database", true,
		},
		{"another bridge's", "table=0,priority=0 actions=NORMAL\n", sample.Chassis, "another bridge's", true},
		{"OpenFlow 1.0", portFlow + "table=8,priority=0 actions=drop\n", sample.Chassis, "match no metadata", true},
		{"its head is cut", stageFlow, sample.Chassis, "begins in table 8", false},
		{"empty", "", sample.Chassis, "has no flows", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := node(t)
			e.Placement.Stages[0].Cookies = []uint32{0x5}
			e.Placement.Ports = append(e.Placement.Ports,
				ovnsb.Port{Name: "pod", Datapath: 1, Chassis: []string{c.portOn}, Cookie: portCookie})
			e.Bridge = openflow.NewBridge()
			require.NoError(t, paste.Parse(strings.NewReader(c.dump), e.Bridge, paste.Options{}))
			assertFinds(t, e, c.words, c.distrusted)
		})
	}
}

// Where this check finds nothing, a wrong group is left for the check of its VIP to report.
func TestWhoseGroupsTheyAre(t *testing.T) {
	for _, c := range []struct {
		name, words  string
		backends     []int
		readTogether bool
	}{
		{name: "this node's", backends: []int{1, 2, 3}},
		{name: "one was edited", backends: []int{1, 9, 3}},
		{name: "two have swapped", backends: []int{2, 1, 3}},
		{name: "most are renumbered", backends: []int{2, 3, 1}, words: "most flows lead to groups"},
		{name: "three of many are", backends: []int{2, 3, 1, 4, 5, 6, 7}, words: "at least 3 groups"},
		{name: "one has moved and one is absent", backends: []int{2, 0, 3}, words: "at least 1 group"},
		{name: "the bridge really has them so", backends: []int{2, 3, 1}, readTogether: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := node(t, c.backends...)
			e.Bridge.Whole = c.readTogether
			assertFinds(t, e, c.words, c.words != "")
		})
	}
}

func TestAnAuditNeedsNoGroupsButBothOtherParts(t *testing.T) {
	run := func(e *evidence.Evidence) string {
		return sample.Found(sample.Run(e, expect.Target{}, trust.WithoutIntent))
	}
	e := node(t, 0)
	e.Bridge.Whole = false
	assert.Empty(t, run(e))
	e.Bridge = nil
	assert.Contains(t, run(e), "capture-flows")
	e.Placement = nil
	assert.Contains(t, run(e), "give-southbound")
}
