package ovnverify

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// WriteText writes each cause with the Services and nodes that it touches, the
// worst first, then the nodes.
func (r *ClusterReport) WriteText(w io.Writer, options diff.TextOptions) error {
	ovn, ovs := r.releases()
	d := &layout.Document{
		Tone: layout.ToneOf(r.Verdict), Verdict: strings.ToUpper(string(r.Verdict)), Cluster: true,
		Time: r.Time, Versions: layout.Versions(r.Versions.OVNVerify, strings.Join(ovn, " and "), strings.Join(ovs, " and ")), Notes: r.notes(),
	}
	d.Audited = slices.ContainsFunc(r.Nodes, func(n NodeResult) bool { return n.Audit != nil })
	byState := map[string][]string{}
	for _, state := range []string{string(diff.Broken), string(diff.Unknown), notChecked, string(diff.OK)} {
		for _, n := range r.Nodes {
			if n.state() == state {
				byState[state] = append(byState[state], n.Name)
				d.Nodes = append(d.Nodes, layout.Node{
					Name: n.Name, Tone: layout.ToneOf(n.Verdict), State: state, Detail: n.detail(), Platform: n.Platform, Pod: n.Via,
				})
			}
		}
	}
	d.Headline = "cluster: " + r.headline(byState)
	// Without flows, as in a must-gather, agreement is the main result.
	decided := slices.ContainsFunc(r.Nodes, func(n NodeResult) bool { return n.Verdict != diff.Unknown })
	if a := r.Agreement; a != nil && (len(a.Odd) > 0 || !decided) {
		d.Headline = "cluster: " + a.headline() + "; " + r.headline(byState)
	} else if a != nil {
		d.Notes = slices.Insert(d.Notes, 0, a.headline())
	}
	var information []layout.Finding
	d.Entries, information = layout.Entries(laidOut(r.Findings), len(r.Nodes))
	d.Sections = append(r.logs(options.Verbose), layout.Baseline(laidOut(r.Known), laidOut(r.Cleared))...)
	d.Sections = append(d.Sections, layout.Information(information, true)...) // it has them only if they were asked for
	return d.WriteText(w, layout.TextOptions{Color: options.Color, Verbose: options.Verbose})
}

func (r *ClusterReport) headline(byState map[string][]string) string {
	nodes, broken := plaintext.Count(len(r.Nodes), "node"), byState[string(diff.Broken)]
	text := fmt.Sprintf("%d of %s verified", len(byState[string(diff.OK)]), nodes)
	if len(broken) > 0 {
		text = fmt.Sprintf("%d of %s broken", len(broken), nodes)
	}
	if names := strings.Join(broken, ", "); len(broken) == 1 || len(broken) > 1 && len(names) <= 40 {
		text += " (" + names + ")"
	}
	for _, state := range []string{string(diff.Unknown), notChecked} {
		if names := byState[state]; len(names) > 0 {
			text += fmt.Sprintf(", %d %s", len(names), state)
		}
	}
	if len(r.Known) > 0 {
		text += ", apart from known errors"
	}
	return text
}

func (a *Agreement) headline() string {
	vips := plaintext.Count(a.VIPs, "cluster-wide VIP")
	switch len(a.Odd) {
	case 0:
		return fmt.Sprintf("the databases of %d nodes agree on %s", a.Nodes, vips)
	case 1:
		return fmt.Sprintf("the database of %s differs from the others", a.Odd[0])
	}
	return fmt.Sprintf("the databases of %s differ", plaintext.List(a.Odd, 3))
}

// logs quotes the broken nodes' logs first, and unless verbose only a few.
func (r *ClusterReport) logs(verbose bool) (sections []layout.Section) {
	const most = 3
	nodes := slices.DeleteFunc(slices.Clone(r.Nodes), func(n NodeResult) bool { return len(n.Log) == 0 })
	slices.SortStableFunc(nodes, func(a, b NodeResult) int { return layout.ToneOf(b.Verdict).Harm() - layout.ToneOf(a.Verdict).Harm() })
	more := layout.Section{Title: "Other nodes whose logs tell of failures"}
	for i, n := range nodes {
		if section := layout.Log("ovn-controller's log on "+n.Name, n.Log); verbose || i < most {
			sections = append(sections, section)
		} else {
			more.Summary, more.Lines = append(more.Summary, n.Name), append(more.Lines, layout.Line{Text: n.Name, Under: section.Lines})
		}
	}
	return append(sections, more)
}

func laidOut(findings []ClusterFinding) []layout.Finding {
	all := make([]layout.Finding, len(findings))
	for i, f := range findings {
		all[i] = layout.Finding{
			Tone: layout.ToneOf(f.Severity), Kind: string(f.Kind), Layer: string(f.Layer),
			Owner: cmp.Or(f.Service, f.OctaviaID, f.LoadBalancer), IsService: f.Service != "", VIPs: f.VIPs, Nodes: f.Nodes,
			Message: f.Message, Cause: f.Cause, Remedy: f.Remedy, Want: f.Want, Have: f.Have,
			Flow: f.Flow, LogicalFlow: f.LogicalFlow, Audited: f.Stage != "", FailsOpen: f.Fails == diff.FailsOpen, Differences: f.Differences,
		}
		if endpoint.Parse(f.VIP).IsValid() {
			all[i].Address = f.VIP
		}
	}
	return all
}

const notChecked = "not checked"

func (n NodeResult) state() string {
	if n.Error != "" {
		return notChecked
	}
	return string(n.Verdict)
}

func (n NodeResult) detail() string {
	text := plaintext.Count(n.Summary.VIPs, "VIP")
	if n.Summary.Broken > 0 {
		text += fmt.Sprintf(", %d broken", n.Summary.Broken)
	} else if n.Verdict == diff.Broken {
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

// notes says each of the nodes' notes once, also where each names its own switch or router.
func (r *ClusterReport) notes() (notes []string) {
	nodes, wording := map[string][]string{}, map[string]string{}
	for _, n := range r.Nodes {
		for _, note := range n.Notes {
			gist := layout.WithoutNode(note, n.Name)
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
