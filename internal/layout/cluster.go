package layout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Cluster lays out each cause with the Services and nodes that it touches, the
// worst first, then the nodes.
func Cluster(r *report.Cluster, verbose bool) *Document {
	ovn, ovs := r.Releases()
	d := &Document{
		Tone: ToneOf(r.Verdict), Verdict: strings.ToUpper(string(r.Verdict)), Cluster: true,
		Time: r.Time, Versions: versions(r.Versions.OVNVerify, strings.Join(ovn, " and "), strings.Join(ovs, " and ")),
		Narrowed: r.Narrowed,
	}
	d.Notes, d.Asides = clusterNotes(r)
	d.Audited = slices.ContainsFunc(r.Nodes, func(n report.Member) bool { return n.Audit != nil })
	byState := map[string][]string{}
	for _, state := range []string{string(report.Broken), string(report.Unknown), notChecked, string(report.OK)} {
		for _, n := range r.Nodes {
			if stateOf(n) == state {
				byState[state] = append(byState[state], n.Name)
				node := nodeOf(n.Name, n.Report)
				node.Tone, node.State = ToneOf(n.Verdict), state
				node.Detail = detailOf(n)
				d.Nodes = append(d.Nodes, node)
			}
		}
	}
	withoutFlows := slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.Hints.WithoutFlows })
	d.Headline = "cluster: " + clauses(d.clusterAnswer(r, byState, withoutFlows), daemonsDown(r.Findings))
	var information []report.Finding
	d.Entries, information = entriesOf(r.Findings, len(r.Nodes))
	uses := map[string][]report.FlowUse{}
	for _, n := range r.Nodes {
		uses[n.Name] = n.FlowUse
	}
	for i, e := range d.Entries {
		if len(e.Nodes) == 1 { // otherwise each has its own flows
			addAges(d.Entries[i:i+1], uses[e.Findings[0].Nodes[0]])
		}
	}
	d.addSections(withoutFlows, true, clusterLogs(r, verbose), baselineSections(r.Known, r.Cleared), information)
	return d
}

// clusterAnswer is the first line, after the verdict.
func (d *Document) clusterAnswer(r *report.Cluster, byState map[string][]string, withoutFlows bool) string {
	var odd, agreed, failed string
	// Without flows, as in a must-gather, agreement is a main result.
	decided := slices.ContainsFunc(r.Nodes, func(n report.Member) bool { return n.Verdict != report.Unknown })
	switch a := r.Agreement; {
	case a == nil:
	case len(a.Odd) > 0:
		odd = agreementHeadline(a)
	case !decided:
		agreed = agreementHeadline(a)
	default:
		d.Notes = slices.Insert(d.Notes, 0, agreementHeadline(a))
	}
	failing := distinct(d.Nodes, func(n Node) []string {
		if n.FailedUpdate {
			return []string{n.Name}
		}
		return nil
	})
	if failing != nil {
		failed = "ovn-controller logged a failed update on " + plaintext.List(failing, 3)
	}
	serves := func(n report.Member) bool { return n.Summary.NoBackends < n.Summary.VIPs }
	empty, counts := d.noteEmpty(r.Findings, !slices.ContainsFunc(r.Nodes, serves)), clusterHeadline(r, byState)
	if r.Verdict == report.Broken {
		return clauses(odd, counts, failed)
	}
	if withoutFlows {
		empty = cmp.Or(empty, emptyOwners(r.Findings))
	}
	if !slices.ContainsFunc(d.Nodes, func(n Node) bool { return !n.Hints.WithoutFlows }) {
		counts = "the evidence has no flows to check"
	}
	return clauses(failed, empty, agreed, counts)
}

func clusterHeadline(r *report.Cluster, byState map[string][]string) string {
	nodes, broken := plaintext.Count(len(r.Nodes), "node"), byState[string(report.Broken)]
	text := fmt.Sprintf("%d of %s verified", len(byState[string(report.OK)]), nodes)
	if len(broken) > 0 {
		text = fmt.Sprintf("%d of %s broken", len(broken), nodes)
	}
	names := strings.Join(broken, ", ")
	short := names != "" && len(names) <= 40
	if short || len(broken) == 1 {
		text += " (" + names + ")"
	}
	for _, state := range []string{string(report.Unknown), notChecked} {
		if names := byState[state]; len(names) > 0 {
			text += fmt.Sprintf(", %d %s", len(names), state)
		}
	}
	if len(r.Known) > 0 {
		text += ", apart from known errors"
	}
	return text
}

func agreementHeadline(a *report.Agreement) string {
	vips := plaintext.Count(a.VIPs, "cluster-wide VIP")
	switch len(a.Odd) {
	case 0:
		return fmt.Sprintf("the databases of %d nodes agree on %s", a.Nodes, vips)
	case 1:
		return fmt.Sprintf("the database of %s differs from the others", a.Odd[0])
	}
	return fmt.Sprintf("the databases of %s differ", plaintext.List(a.Odd, 3))
}

// clusterLogs quotes the broken nodes' logs first, and unless verbose only a few.
func clusterLogs(r *report.Cluster, verbose bool) (sections []Section) {
	const most = 3
	nodes := slices.DeleteFunc(slices.Clone(r.Nodes), func(n report.Member) bool { return len(n.Log) == 0 })
	slices.SortStableFunc(nodes, func(a, b report.Member) int {
		return ToneOf(b.Verdict).Harm() - ToneOf(a.Verdict).Harm()
	})
	more := Section{Title: "Other nodes whose logs tell of failures"}
	for i, n := range nodes {
		section := logSection("ovn-controller's log on "+n.Name, n.Log)
		if n.Verdict == report.Unknown && len(n.Log) > 0 {
			section.Lines = append(section.Lines, Line{Text: "A failed update can leave old flows in place, such as one " +
				"that refuses a Service's connections. Get the node's flows before a restart, which heals that and leaves no trace."})
		}
		if verbose || i < most {
			sections = append(sections, section)
		} else {
			more.Summary, more.Lines = append(more.Summary, n.Name), append(more.Lines, Line{Text: n.Name, Under: section.Lines})
		}
	}
	return append(sections, more)
}

const notChecked = "not checked"

func stateOf(n report.Member) string {
	if n.Error != "" {
		return notChecked
	}
	return string(n.Verdict)
}

func detailOf(n report.Member) string {
	text := plaintext.Count(n.Summary.VIPs, "VIP")
	if n.Summary.Broken > 0 {
		text += fmt.Sprintf(", %d broken", n.Summary.Broken)
	} else if n.Verdict == report.Broken {
		text += ", and a node-wide error"
	}
	if n.Summary.Known > 0 {
		text += fmt.Sprintf(", %d known to be broken", n.Summary.Known)
	}
	if n.Summary.Unverified > 0 {
		text += fmt.Sprintf(", %d unverified", n.Summary.Unverified)
	}
	if n.Summary.NoBackends > 0 {
		text += fmt.Sprintf(", %d without backends", n.Summary.NoBackends)
	}
	if n.Audit != nil {
		text += "; " + n.Audit.String()
	}
	return cmp.Or(n.Error, text)
}

// clusterNotes says each of the nodes' notes once, also where each names its own switch or router.
func clusterNotes(r *report.Cluster) (notes, asides []string) {
	nodes, wording := map[string][]string{}, map[string]string{}
	isAside := map[string]bool{}
	for _, n := range r.Nodes {
		for _, note := range n.Notes {
			gist := withoutNode(note, n.Name)
			isAside[gist] = slices.Contains(n.Hints.Asides, note)
			if first, seen := wording[gist]; seen && first != note {
				note = gist
			}
			nodes[gist], wording[gist] = append(nodes[gist], n.Name), note
		}
	}
	for _, gist := range slices.Sorted(maps.Keys(nodes)) {
		note := fmt.Sprintf("on %s, %s", plaintext.List(nodes[gist], 3), wording[gist])
		if isAside[gist] {
			asides = append(asides, note)
		} else {
			notes = append(notes, note)
		}
	}
	return notes, asides
}
