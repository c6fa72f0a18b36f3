package layout

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

func text(t *testing.T, d *Document, options TextOptions) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, d.WriteText(&out, options))
	return out.String()
}

func entries(findings []report.Finding, nodes int) []Entry {
	all, _ := entriesOf(findings, nodes)
	return all
}

func punted(service int, datapath string) report.Finding {
	return report.Finding{
		Severity: report.Error, Kind: "punted", Layer: "openflow", Subject: expect.Subject{
			Service: fmt.Sprint("demo/svc", service), Protocol: "tcp", VIP: fmt.Sprintf("10.96.0.%d:80", service), Datapath: datapath,
		},
		Message: "rejected", Remedy: report.Remedy{Text: "Restart it."}, Want: []string{"10.244.1.4:80"},
	}
}

func TestOneCauseIsOneEntry(t *testing.T) {
	var findings []report.Finding
	for i := range 20 {
		findings = append(findings, punted(i, "node1"), punted(i, "GR_node1"))
	}
	dropped := punted(20, "node1")
	dropped.Kind, dropped.Message = "dropped", "a flow drops it"
	d := &Document{Verdict: "BROKEN", Headline: "node1", Entries: entries(append([]report.Finding{dropped}, findings...), 0)}

	assert.Equal(t, `BROKEN node1

punted, dropped: 21 VIPs of 21 Services
  found  punted: rejected
           demo/svc0 tcp 10.96.0.0:80 on node1, GR_node1
           demo/svc1 tcp 10.96.0.1:80 on node1, GR_node1
           demo/svc2 tcp 10.96.0.2:80 on node1, GR_node1
           demo/svc3 tcp 10.96.0.3:80 on node1, GR_node1
           demo/svc4 tcp 10.96.0.4:80 on node1, GR_node1
           demo/svc5 tcp 10.96.0.5:80 on node1, GR_node1
           demo/svc6 tcp 10.96.0.6:80 on node1, GR_node1
           demo/svc7 tcp 10.96.0.7:80 on node1, GR_node1
           ... and 12 more (--verbose lists all)
         dropped: a flow drops it
           demo/svc20 tcp 10.96.0.20:80 on node1
  layer  openflow: the bridge does not have what the databases ask for
  fix    Restart it.
`, text(t, d, TextOptions{}))
	assert.Contains(t, text(t, d, TextOptions{Verbose: true}), "demo/svc19 ")
}

func TestCausesStayApartAndTheWorstIsFirst(t *testing.T) {
	with := func(f report.Finding, change func(*report.Finding)) report.Finding {
		change(&f)
		return f
	}
	unplugged := func(f *report.Finding) {
		f.Kind, f.Layer, f.Cause, f.Have = "backend-unreachable", "", "unplugged", f.Want
	}
	var headings []string
	for _, e := range entries([]report.Finding{
		with(punted(1, "node1"), func(f *report.Finding) { f.Severity, f.Kind = report.Warning, "orphan-group" }),
		with(punted(2, "node1"), func(f *report.Finding) { f.Severity, f.Kind = report.Warning, "unverified" }),
		with(punted(3, "node1"), func(f *report.Finding) { f.Kind, f.Remedy.Text, f.Have = "backends-differ", "Recompute.", f.Want }),
		punted(4, "node1"),
		with(punted(5, "node1"), unplugged),
		with(punted(6, "node1"), unplugged),
		{Severity: report.Error, Kind: "datapath-missing", Subject: expect.Subject{Datapath: "join"}, Remedy: report.Remedy{Text: "Look."}},
	}, 0) {
		headings = append(headings, e.Label+" "+e.Title)
	}
	assert.Equal(t, []string{
		"datapath-missing ", "backend-unreachable 2 VIPs of 2 Services", "punted demo/svc4 tcp 10.96.0.4:80",
		"backends-differ demo/svc3 tcp 10.96.0.3:80", "unverified demo/svc2 tcp 10.96.0.2:80", "orphan-group (warning) demo/svc1 tcp 10.96.0.1:80",
	}, headings)
}

func TestFaultsOnTheWayAreToldByTheirCause(t *testing.T) {
	var findings []report.Finding
	for i, cause := range []string{"a route is lost", "a route is lost", "an output is lost"} {
		f := punted(i, "node1")
		f.Kind, f.Cause, f.Message = "backend-unreachable", cause, fmt.Sprintf("backend %d: %s", i, cause)
		findings = append(findings, f)
	}
	d := &Document{Entries: entries(findings, 0)}
	assert.Contains(t, text(t, d, TextOptions{}), `
backend-unreachable: 3 VIPs of 3 Services
  found  a route is lost
           demo/svc0 tcp 10.96.0.0:80 on node1
           demo/svc1 tcp 10.96.0.1:80 on node1
         backend 2: an output is lost
           demo/svc2 tcp 10.96.0.2:80 on node1
  layer `)
	assert.Contains(t, text(t, d, TextOptions{Verbose: true}), "  detail backend 0: a route is lost\n         backend 1: a route is lost\n  layer")
}

func TestAnAuditPutsWhatFailsOpenFirst(t *testing.T) {
	closed := report.Finding{Severity: report.Error, Kind: "stale-flow", Layer: "openflow", Remedy: report.Remedy{Text: "Restart it."}, Message: "3 are stale: a; b; c", Differences: []string{"a", "b", "c"}}
	open := closed
	open.Message, open.Differences, open.Fails, open.Flow = "one lets all pass", nil, "open", "actions=next"
	d := &Document{Entries: entries([]report.Finding{closed, open}, 0)}
	assert.Contains(t, text(t, d, TextOptions{}), "stale-flow: 2 findings\n  found  one lets all pass\n         3 are stale, such as: a\n  layer")
	assert.Regexp(t, `detail one lets all pass\s+actions=next\s+3 are stale\s+a\s+b\s+c\n`, text(t, d, TextOptions{Verbose: true}))
}

func TestInformationAboutTheNodeIsItsMessage(t *testing.T) {
	d := &Document{Sections: informationOf([]report.Finding{{Kind: "backend-unreachable", Message: "no route is known"}}, false)}
	assert.Contains(t, text(t, d, TextOptions{}), "\nFor information: no route is known.\n")
}

func TestBackendsAreShownOnlyWhereAllShareThem(t *testing.T) {
	other := punted(1, "GR_node1")
	assert.Contains(t, text(t, &Document{Entries: entries([]report.Finding{punted(1, "node1"), other}, 0)}, TextOptions{}), "want   10.244.1.4:80")
	other.Want = []string{"10.244.9.9:80"}
	assert.NotContains(t, text(t, &Document{Entries: entries([]report.Finding{punted(1, "node1"), other}, 0)}, TextOptions{}), "want")
}

func TestOneCauseAcrossNodes(t *testing.T) {
	a, b := punted(1, ""), punted(2, "")
	a.Nodes, b.Nodes = []string{"n1", "n2"}, []string{"n2"}
	a.VIPs, b.VIPs = []string{a.VIP}, []string{b.VIP}
	all := entries([]report.Finding{a, b}, 200)
	require.Len(t, all, 1)
	assert.Equal(t, "2 VIPs of 2 Services on 2 of 200 nodes", all[0].Title)
	assert.Equal(t, map[string]int{"n1": 1, "n2": 2}, all[0].Nodes)
}

func TestOneCauseIsOneEntryWhateverTheNodesAreCalled(t *testing.T) {
	var findings []report.Finding
	for _, node := range []string{"w-1", "w-10", "ip-10-0-0-1.ec2.internal"} {
		f := punted(1, "")
		f.Severity, f.Kind, f.Nodes = report.Warning, "denied", []string{node}
		f.Cause = fmt.Sprintf("an ACL stops it on switch %s, before rtos-%[1]s and GR_%[1]s", node)
		f.Message = "backend 1: " + f.Cause
		findings = append(findings, f)
	}
	all := entries(findings, 3)
	require.Len(t, all, 1)
	assert.Contains(t, text(t, &Document{Entries: all}, TextOptions{}), "found  an ACL stops it on switch NODE, before rtos-NODE and GR_NODE\n")
	assert.Contains(t, text(t, &Document{Entries: entries(findings[:1], 3)}, TextOptions{}), "on switch w-1, ")
}

func TestLargeClusterGivesRowsOnlyToTrouble(t *testing.T) {
	d := &Document{Cluster: true}
	for i := range 200 {
		n := Node{Name: fmt.Sprint("n", i), Tone: Good, State: "ok"}
		if i < 14 {
			n.Tone, n.State = Bad, "broken"
		} else if i == 199 {
			n.Tone, n.State, n.Detail = Doubtful, "not checked", "its pod is Pending"
		}
		d.Nodes = append(d.Nodes, n)
	}
	out := text(t, d, TextOptions{})
	assert.Contains(t, out, "its pod is Pending\n2 more broken: n12, n13\n185 ok: n14, n15, n16, n17, n18, n19 and 179 more\n")
	assert.Less(t, strings.Count(out, "\n"), 20)
	assert.Greater(t, strings.Count(text(t, d, TextOptions{Verbose: true}), "\n"), 200)
}

func TestNoAddressIsEverSplit(t *testing.T) {
	var backends []string
	for i := range 40 {
		backends = append(backends, fmt.Sprintf("[fd00:10:244:1::%x]:8080", i*37))
	}
	d := &Document{Paths: []Path{{Layers: []Field{{Name: "northbound", Lines: []Line{{Text: strings.Join(backends, ","), Code: true}}}}}}}
	for width := range 130 {
		for _, verbose := range []bool{false, true} {
			out := text(t, d, TextOptions{Width: width, Verbose: verbose})
			words := strings.FieldsFunc(out, func(r rune) bool { return strings.ContainsRune(", \n", r) })[1:]
			if !verbose {
				require.Equal(t, "...", words[len(words)-1])
				words = words[:len(words)-1]
			}
			require.Equal(t, backends[:len(words)], words)
			for line := range strings.Lines(out) {
				require.True(t, width < 50 || len(line) <= width+1, "wider than %d: %s", width, line)
			}
		}
	}
}

func TestWayMarksWhereItEnds(t *testing.T) {
	way := Way{report.Way{Outcome: report.WayBroken, Backend: "10.244.1.4:80", Reason: "no tunnel", Request: []report.Hop{
		{Kind: "port", Name: "client"}, {Kind: "tunnel", Name: "node2", EndsIn: "table 37"},
	}}}
	assert.Contains(t, text(t, &Document{Paths: []Path{{Ways: []Way{way}}}}, TextOptions{}), `
>> way         10.244.1.4:80: broken: no tunnel
                 out   port client -> tunnel node2 (ENDS in table 37)
`)
}

func TestInformationIsOneLineUnlessAskedFor(t *testing.T) {
	section := newSection("Empty", []report.Finding{punted(1, "node1"), punted(2, "node1")}, func(f report.Finding) string { return f.Message })
	d := &Document{Verdict: "OK", Sections: []Section{section, {Title: "Nothing"}}}
	assert.Equal(t, "OK\n\nEmpty: demo/svc1, demo/svc2 (--verbose says more).\n", text(t, d, TextOptions{}))
	assert.Contains(t, text(t, d, TextOptions{Verbose: true}), "Empty\n  rejected\n    demo/svc1 tcp 10.96.0.1:80 on node1\n")
}

func TestNotesThatNameEachNodesRouterAreSaidOnce(t *testing.T) {
	node := func(name string, notes ...string) report.Member {
		return report.Member{Name: name, Report: &report.Report{Notes: notes}}
	}
	r := &report.Cluster{Nodes: []report.Member{
		node("w1", "no client on GR_w1", "no log on w1"), node("w2", "no client on GR_w2"), node("w3", "no client on GR_w3"),
	}}
	notes, _ := clusterNotes(r)
	assert.Equal(t, []string{"on w1, w2, w3, no client on GR_NODE", "on w1, no log on w1"}, notes)
}
