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
		Notes: clusterNotes(r),
	}
	d.Audited = slices.ContainsFunc(r.Nodes, func(n report.Member) bool { return n.Audit != nil })
	byState := map[string][]string{}
	for _, state := range []string{string(report.Broken), string(report.Unknown), notChecked, string(report.OK)} {
		for _, n := range r.Nodes {
			if stateOf(n) == state {
				byState[state] = append(byState[state], n.Name)
				d.Nodes = append(d.Nodes, Node{
					Name: n.Name, Tone: ToneOf(n.Verdict), State: state, Detail: detailOf(n), Platform: n.Platform, Access: n.Access,
				})
			}
		}
	}
	d.Headline = "cluster: " + clusterHeadline(r, byState)
	// Without flows, as in a must-gather, agreement is the main result.
	decided := slices.ContainsFunc(r.Nodes, func(n report.Member) bool { return n.Verdict != report.Unknown })
	switch a := r.Agreement; {
	case a == nil:
	case len(a.Odd) > 0 || !decided:
		d.Headline = "cluster: " + agreementHeadline(a) + "; " + clusterHeadline(r, byState)
	default:
		d.Notes = slices.Insert(d.Notes, 0, agreementHeadline(a))
	}
	d.Headline += daemonsDown(r.Findings)
	var information []report.Finding
	d.Entries, information = entriesOf(r.Findings, len(r.Nodes))
	d.Sections = append(clusterLogs(r, verbose), baselineSections(r.Known, r.Cleared)...)
	d.Sections = append(d.Sections, informationOf(information, true)...) // it has them only if they were asked for
	return d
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
		if section := logSection("ovn-controller's log on "+n.Name, n.Log); verbose || i < most {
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
		text += ", errors beyond them"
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
func clusterNotes(r *report.Cluster) (notes []string) {
	nodes, wording := map[string][]string{}, map[string]string{}
	for _, n := range r.Nodes {
		for _, note := range n.Notes {
			gist := withoutNode(note, n.Name)
			if first, seen := wording[gist]; seen && first != note {
				note = gist
			}
			nodes[gist], wording[gist] = append(nodes[gist], n.Name), note
		}
	}
	for _, gist := range slices.Sorted(maps.Keys(nodes)) {
		notes = append(notes, fmt.Sprintf("on %s, %s", plaintext.List(nodes[gist], 3), wording[gist]))
	}
	return notes
}
