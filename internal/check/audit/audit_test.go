package audit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

func load(t *testing.T, capture string) *evidence.Evidence {
	t.Helper()
	bundle, err := saved.Open(t.Context(), []string{capture})
	require.NoError(t, err)
	n, err := bundle.Choose(t.Context(), "")
	require.NoError(t, err)
	e, err := n.Load(t.Context(), "", evidence.Request{Needs: Check.Needs | Check.Uses, WithoutIntent: true})
	require.NoError(t, err)
	return e
}

// An edit returns the lines that take the place of one line of the dump.
type edit func(line string) []string

func has(line string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
}

func lose(parts ...string) edit {
	return func(line string) []string {
		if has(line, parts) {
			return nil
		}
		return []string{line}
	}
}

// copyAs adds a changed copy of each line that has old and the other parts.
func copyAs(old, replacement string, parts ...string) edit {
	return func(line string) []string {
		if has(line, append(parts, old)) {
			return []string{line, strings.Replace(line, old, replacement, 1)}
		}
		return []string{line}
	}
}

// replace changes the lines that have old and the other parts.
func replace(old, replacement string, parts ...string) edit {
	return func(line string) []string {
		lines := copyAs(old, replacement, parts...)(line)
		return lines[len(lines)-1:]
	}
}

func withActions(actions string, parts ...string) edit {
	return func(line string) []string {
		if match, _, _ := strings.Cut(line, "actions="); has(line, parts) {
			line = match + "actions=" + actions
		}
		return []string{line}
	}
}

func withCookie(cookie string, keep bool, parts ...string) edit {
	return func(line string) (lines []string) {
		if keep || !has(line, parts) {
			lines = append(lines, line)
		}
		if _, rest, _ := strings.Cut(line, ","); has(line, parts) {
			lines = append(lines, "cookie="+cookie+","+rest)
		}
		return lines
	}
}

func edited(t *testing.T, e *evidence.Evidence, change edit) *evidence.Evidence {
	t.Helper()
	var lines []string
	for f := range e.Bridge.Flows() {
		lines = append(lines, change(f.String())...)
	}
	changed := *e
	changed.Bridge = openflow.NewBridge()
	require.NoError(t, paste.Parse(strings.NewReader(strings.Join(lines, "\n")), changed.Bridge, paste.Options{}))
	changed.Bridge.Whole = true
	return &changed
}

func audit(e *evidence.Evidence) analysis.Result { return run(&analysis.Pass{Node: expect.New(e)}) }

func told(result analysis.Result) (lines string) {
	for _, f := range result.Findings {
		lines += fmt.Sprintf("%s %s on %s: %s\n", f.Severity, f.Kind, f.Datapath, f.Message)
	}
	return lines
}

func TestHealthyNodeIsMostlyCompared(t *testing.T) {
	result := audit(load(t, fixture.CaptureV2()))
	assert.Empty(t, told(result))
	c := result.Own.(*report.Audit)
	assert.Less(t, c.FlowsNotCompared, c.Flows/20)
	assert.Less(t, c.LogicalFlowsNotCompared, c.LogicalFlows/20)
	assert.Less(t, c.PortsNotCompared, c.Ports/3)
}

func TestDifferences(t *testing.T) {
	healthy := load(t, fixture.CaptureV2())
	for name, c := range map[string]struct {
		edit
		says, fails string
	}{
		"a dropping ACL": {lose("tp_dst=5353"), "error logical-flow-missing on node1: in ls_out_acl_eval, ACL deny-dns (to-lport 1000 drop: " +
			`outport == "pod1" && ip4.src == 10.244.1.3 && udp.dst == 5353), made for Neutron security group rule rule-7, is not installed`, "open"},
		"an address":       {lose("nw_src=192.0.2.2 ", "conjunction("), "NetworkPolicy shop/web, has no flow for ip4.src == 192.0.2.2 (in address set clients)", "closed"},
		"a clause":         {lose("tp_dst=", "conjunction("), "has no flow for tcp.dst == 443, tcp.dst == 80", "closed"},
		"a conjunction":    {lose("priority=2001,conj_id="), "allow-web", "closed"},
		"every clause":     {lose("priority=2001,", "conjunction("), "allow-web", "closed"},
		"a former address": {copyAs("nw_src=192.0.2.2 ", "nw_src=192.0.2.9 ", "conjunction("), "no longer asks for its flow for", "open"},
		"many former addresses": {func(line string) (lines []string) {
			for host := range 250 {
				lines = append(lines, copyAs("nw_src=192.0.2.2 ", fmt.Sprintf("nw_src=192.0.3.%d ", host), "conjunction(")(line)[1:]...)
			}
			return append(lines, line)
		}, "no longer asks for at least 200 of its flows", "open"},
		"a route":          {lose("nw_dst=198.51.100.0/24"), "route 198.51.100.0/24 via 10.244.1.5 is not installed", "closed"},
		"a NAT rule":       {lose("nat(dst=10.244.1.5)"), "NAT rule dnat between 10.244.1.5 and 203.0.113.9", ""},
		"a load balancer":  {lose("nw_dst=172.30.0.1,", "group:"), "made for Service demo/web", ""},
		"a stale drop":     {withCookie("0x1", true, "tp_dst=5353"), `outport="pod1",nw_src=10.244.1.3,tp_dst=5353 has cookie 0x1`, "closed"},
		"a stale allow":    {withCookie("0x1", true, "priority=2001,conj_id="), "has cookie 0x1, and no southbound row", "open"},
		"a replaced flow":  {withCookie("0x1", false, "tp_dst=5353"), "a stale flow is in its place", ""},
		"a moved flow":     {copyAs("priority=2000", "priority=2222", "tp_dst=5353"), "belongs in another table, priority or datapath", "closed"},
		"a foreign flow":   {withCookie("0x0", true, "tp_dst=5353"), "warning foreign-flow", "closed"},
		"a foreign drop":   {copyAs("priority=0 actions=drop", "priority=9 actions=drop", "table=65,"), "warning foreign-flow", "closed"},
		"a foreign output": {withCookie("0x0", true, "table=65,", "output:3"), `for outport="pod2" was not installed by ovn-controller`, ""},
		"a stray NORMAL": {copyAs("priority=0 actions=drop", "priority=900 actions=NORMAL", "table=0,"), "error foreign-flow on : in table 0, " +
			"the flow at priority 900 for any packet was not installed by ovn-controller, and takes away from OVN's flows the packets from port", "closed"},
		"a blocked VIP":      {copyAs("priority=0 actions=drop", "priority=900,tcp,nw_dst=172.30.0.1 actions=drop", "table=0,"), "the packets to VIP 172.30.0.1:80", "closed"},
		"a blocked stranger": {copyAs("priority=0 actions=drop", "priority=900,tcp,nw_dst=192.0.2.77 actions=drop", "table=0,"), "warning foreign-flow", "closed"},
		"a foreign copy": {func(line string) []string {
			if has(line, []string{"table=0,", "->reg13"}) {
				return append(withCookie("0x0", false)(strings.Replace(line, "priority=100", "priority=900", 1)), line)
			}
			return []string{line}
		}, "warning foreign-flow", ""},
		"a dead end":        {withActions("set_field:0x1->reg3", "nw_dst=198.51.100.0/24"), "its flow does not pass on", "closed"},
		"an unknown action": {withActions("exit", "nw_dst=198.51.100.0/24"), "unverified on : 1 difference cannot be judged, since a flow has exit", ""},
		"a disarmed ACL":    {withActions("resubmit(,50)", "tp_dst=5353"), "is installed with other actions: its flow passes on", "open"},
		"a disarmed drop":   {withActions("resubmit(,9)", "table=8,", "vlan_tci=0x1000/0x1000", "drop"), "its flow passes on", "open"},
		"a dropping route":  {withActions("drop", "nw_dst=198.51.100.0/24"), "via 10.244.1.5 is installed with other actions: its flow drops", "closed"},
		"a former MAC":      {replace(":99->eth_dst", ":98->eth_dst"), "has a flow with another MAC for its neighbour 10.244.1.99", "closed"},
		"a former source":   {copyAs("nw_src=10.244.1.3 ", "nw_src=10.244.1.9 ", "priority=90,"), "port pod0 keeps a flow of its former port security", "open"},
		"a stage's default": {lose("table=10, priority=0,metadata=0x1 "), "the logical flow for any packet at priority 0 is not installed", "closed"},
		"a datapath":        {lose(",metadata=0x1"), "none of its logical flows is installed", "closed"},
		"inputs":            {lose("table=0,", "->reg13"), "port pod2, made for Pod shop/pod2, has no input flow", "closed"},
		"outputs":           {lose("table=65,", "output:"), "port pod2, made for Pod shop/pod2, has no output flow", "closed"},
		"patches":           {lose("table=65,", "clone("), "has no flow into its peer", "closed"},
		"a tunnel's input":  {lose("table=0,", "TUN_ID"), "tunnel ovn-remote-0 to chassis remote has no input flow", "closed"},
		"a tunnel's output": {lose("->tun_id"), "is on chassis remote, and has no output flow to the tunnel", "closed"},
		"port security":     {lose("priority=80,reg14=", "0x1000->reg10"), "port pod0 lacks the flow of port security that refuses", "open"},
		"flooding":          {lose("reg15=0x8000,"), "is not in the flows of multicast group _MC_flood", "closed"},
		"a neighbour":       {lose("0a:00:00:00:00:99->eth_dst"), "has no flow for its neighbour 10.244.1.99", "closed"},
		"a default":         {lose("table=64, priority=0"), "table 64 lacks the default flow", "closed"},
	} {
		result := audit(edited(t, healthy, c.edit))
		assert.Contains(t, told(result), c.says, name)
		assert.True(t, slices.ContainsFunc(result.Findings, func(f report.Finding) bool { return f.Fails == c.fails }), "%s: %s", name, told(result))
	}
}

func TestManyLossesAreOneFindingForEachDatapathAndStage(t *testing.T) {
	result := audit(edited(t, load(t, fixture.CaptureV2()), lose("table=11,")))
	var folded report.Finding
	for _, f := range result.Findings {
		if f.Datapath == "edge" {
			require.Empty(t, folded.Kind, "a second finding")
			folded = f
		}
	}
	assert.Equal(t, "lr_in_ip_input", folded.Stage)
	assert.Greater(t, len(folded.Differences), mostSubjects)
	assert.Contains(t, folded.Message, fmt.Sprintf("; and %d more", len(folded.Differences)-mostNamed))
}

func TestWhatEvidenceLacksIsNeitherHealthyNorBroken(t *testing.T) {
	healthy := load(t, fixture.CaptureV2())
	tailless := edited(t, healthy, func(line string) []string {
		if _, rest, _ := strings.Cut(line, "table="); rest >= "30," && rest[2] == ',' {
			return nil
		}
		return []string{line}
	})
	tailless.Bridge.Whole = false
	headless := edited(t, healthy, lose("table=0,", "->reg13"))
	headless.Bridge.Whole = false
	garbled := edited(t, healthy, lose("tp_dst=5353"))
	garbled.Bridge.Garbled = true
	filtered := edited(t, healthy, func(line string) []string {
		return slices.DeleteFunc([]string{line}, func(line string) bool { return !strings.Contains(line, "metadata=0x1") })
	})
	filtered.Bridge.Whole = false
	nameless := *healthy
	nameless.Chassis = ""

	for why, e := range map[string]*evidence.Evidence{
		"version 1": load(t, fixture.Capture()), "may be cut off": tailless, "has no input flow": headless, "damaged": garbled,
		"filtered": filtered, "without a chassis": &nameless,
	} {
		result := audit(e)
		require.Len(t, result.Findings, 1, told(result))
		assert.Equal(t, report.Unverified, result.Findings[0].Kind)
		assert.Contains(t, result.Findings[0].Message, why)
	}

	headless.Bridge.Headed = true
	assert.Contains(t, told(audit(headless)), "error port-flow-missing")
}

func TestOtherFormsOfAHealthyDump(t *testing.T) {
	healthy := load(t, fixture.CaptureV2())
	for name, form := range map[string]edit{
		"ports by name": func(line string) []string {
			return []string{regexp.MustCompile(`(in_port=|output:)(\d+)`).ReplaceAllString(line, `$1"port$2"`)}
		},
		"hidden flows": copyAs("table=65, priority=0", "table=254, priority=2,recirc_id=0"),
	} {
		assert.Empty(t, told(audit(edited(t, healthy, form))), name)
	}
}

func TestOtherDatabasesAreOptional(t *testing.T) {
	e := edited(t, load(t, fixture.CaptureV2()), lose("tp_dst=5353"))
	e.OwnerRows, e.Local.Snapshot, e.Interfaces = nil, nil, nil
	result := audit(e)
	require.Len(t, result.Findings, 2, told(result))
	assert.Contains(t, result.Findings[0].Message, `outport == "pod1" && ip4.src == 10.244.1.3`)
	assert.Equal(t, "open", result.Findings[0].Fails)
}
