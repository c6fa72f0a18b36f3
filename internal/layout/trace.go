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

// Traced is what a trace adds to a document.
type Traced struct {
	// Client and Target are as the user wrote them.
	Client, Target string
	// Drawn are shown hop by hop, the worst first.
	Drawn []Drawing
	// Delivered stands for the working ways that are not drawn. Its List is empty if there are none.
	Delivered Line
}

// Trace lays out the answer, each way hop by hop, and then each node's faults.
// Unless verbose, ways that end alike are drawn once, and working ones only if all work.
func Trace(t *report.Trace, verbose bool) *Document {
	ways := slices.Clone(t.Ways)
	slices.SortStableFunc(ways, func(a, b report.Way) int { return b.Outcome.Compare(a.Outcome) })
	d := &Document{
		Tone: wayTones[t.Outcome], Verdict: strings.ToUpper(strings.ReplaceAll(string(t.Outcome), "-", " ")),
		Headline: fmt.Sprintf("%s to %s: %s", t.Client, t.Target, answer(t, ways)),
		Traced:   traced(t, ways, verbose), Notes: slices.Clone(t.Notes), Narrowed: true,
	}
	for _, n := range t.Nodes {
		d.addTraced(n)
	}
	slices.SortStableFunc(d.Entries, func(a, b Entry) int { return b.Tone.Harm() - a.Tone.Harm() })
	members := &report.Cluster{Nodes: t.Nodes}
	if len(t.Nodes) > 0 {
		d.Connections = connectionsText[t.Nodes[0].Connections]
		ovn, ovs := members.Releases()
		d.Versions = versions(t.Nodes[0].Versions.OVNVerify, strings.Join(ovn, " and "), strings.Join(ovs, " and "))
	}
	notes, asides := clusterNotes(members)
	d.Notes, d.Asides = append(d.Notes, notes...), asides
	if len(t.Nodes) > 0 { // Neutron has one database for all nodes
		return d.rename(t.Nodes[0].Hints.Names)
	}
	return d
}

// addTraced adds a node, with the faults that are its own.
func (d *Document) addTraced(n report.Member) {
	d.Nodes = append(d.Nodes, nodeOf(n.Name, n.Report))
	if n.Time.After(d.Time) {
		d.Time = n.Time
	}
	entries, _ := entriesOf(n.Findings, 0) // the ways say what is only information
	addAges(entries, n.FlowUse)
	for _, e := range entries {
		e.Fields = slices.DeleteFunc(e.Fields, d.Traced.says)
		repeatsTitle := func(f Field) bool {
			return len(f.Lines) == 1 && slices.Equal(f.Lines[0].List, []string{n.Name})
		}
		e.Fields = slices.DeleteFunc(e.Fields, repeatsTitle)
		e.Nodes = map[string]int{n.Name: 1}
		e.Title = strings.TrimSpace(e.Title + " on " + n.Name)
		d.Entries = append(d.Entries, e)
	}
	d.Sections = append(d.Sections, logSection("ovn-controller's log on "+n.Name, n.Log))
}

// says reports whether a drawing has already given a field's one line as its reason.
func (t *Traced) says(f Field) bool {
	return len(f.Lines) == 1 && slices.ContainsFunc(t.Drawn, func(d Drawing) bool {
		return d.reason != "" && d.reason == f.Lines[0].Text
	})
}

// answer words the outcome. The ways are sorted, the worst first.
func answer(t *report.Trace, ways []report.Way) string {
	if len(ways) == 0 {
		return "no packet could be followed"
	}
	worst := ways[0]
	alike := slices.DeleteFunc(slices.Clone(ways), func(w report.Way) bool { return w.Outcome != worst.Outcome })
	share := ""
	if len(alike) < len(ways) {
		share = fmt.Sprintf("for %d of %s, ", len(alike), plaintext.Count(len(ways), "backend"))
	}
	switch worst.Outcome {
	case report.WayDelivered:
		return deliveredAnswer(ways)
	case report.WayBroken:
		return share + stops(worst) + blame(t, worst)
	case report.WayDenied:
		return share + stops(worst) + byPolicies(worst.Policies)
	}
	return share + cmp.Or(worst.Reason, string(worst.Outcome))
}

func deliveredAnswer(ways []report.Way) string {
	// Only a way that was not seen to its end has a reason.
	if len(ways) == 1 {
		return cmp.Or(ways[0].Reason, "the request arrives, and the reply comes back")
	}
	if slices.ContainsFunc(ways, func(w report.Way) bool { return w.Reason != "" }) {
		return fmt.Sprintf("nothing stops the connection to any of %d backends, as far as it can be seen", len(ways))
	}
	return fmt.Sprintf("the request arrives at each of %d backends, and the reply comes back", len(ways))
}

func stops(w report.Way) string {
	text := fmt.Sprintf("the %s stops", cmp.Or(w.Leg, report.Request))
	if w.Node != "" {
		text += " on " + w.Node
	}
	return text
}

// blame names the nodes at fault, unless that is just the one where w stops.
func blame(t *report.Trace, w report.Way) string {
	atFault := map[string]bool{}
	for _, n := range t.Nodes {
		if slices.ContainsFunc(n.Findings, func(f report.Finding) bool { return f.IsError() }) {
			atFault[n.Name] = true
		}
	}
	if len(atFault) == 0 || atFault[w.Node] {
		return ""
	}
	return ", by a fault on " + plaintext.List(slices.Sorted(maps.Keys(atFault)), 2)
}

func byPolicies(policies []report.Policy) string {
	if len(policies) == 0 {
		return ", by a rule of the network"
	}
	return ", by " + plaintext.List(policyNames(policies), 2)
}

func policyNames(policies []report.Policy) []string {
	return distinct(policies, func(p report.Policy) []string { return []string{p.String()} })
}

func traced(t *report.Trace, ways []report.Way, verbose bool) *Traced {
	c := &Traced{Client: t.Client, Target: t.Target}
	targets := distinct(ways, func(w report.Way) []string { return []string{w.Protocol + w.Target} })
	name := func(w report.Way) string { return wayName(w, len(targets) > 1) }
	for _, alike := range GroupBy(ways, wayLikeness) {
		names := distinct(alike, func(w report.Way) []string { return []string{name(w)} })
		switch {
		case verbose:
			for _, w := range alike {
				c.Drawn = append(c.Drawn, draw(w, name(w), nil))
			}
		case alike[0].Outcome == report.WayDelivered && t.Outcome != report.WayDelivered:
			c.Delivered.List = append(c.Delivered.List, names...)
		case len(names) > 1:
			c.Drawn = append(c.Drawn, draw(alike[0], names[0], names[1:]))
		default:
			c.Drawn = append(c.Drawn, draw(alike[0], name(alike[0]), nil))
		}
	}
	return c
}

// wayName is w's backend. With several targets, such as a Service's ports, it says which one leads there.
func wayName(w report.Way, withTarget bool) string {
	name := Way{w}.Heading().Title
	if name == "" || withTarget {
		name = strings.TrimSuffix(strings.TrimSpace(w.Protocol+" "+w.Target)+" to "+name, " to ")
	}
	return name
}

// wayLikeness is equal for ways that end in one place for one reason, whichever backend that names.
func wayLikeness(w report.Way) string {
	reason := w.Reason
	for _, own := range []string{w.Backend, w.Pod} {
		if own != "" {
			reason = strings.ReplaceAll(reason, own, "")
		}
	}
	return fmt.Sprintf("%q %v", []string{string(w.Outcome), w.Node, string(w.Leg), reason}, w.Policies)
}
