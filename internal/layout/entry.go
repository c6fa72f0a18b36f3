package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

func owner(f report.Finding) []string { return []string{report.OwnerOf(f.Subject)} }
func kind(f report.Finding) []string  { return []string{string(f.Kind)} }

// vips lists a cluster's finding's, or a node's one with its protocol.
func vips(f report.Finding) []string {
	if f.Nodes != nil || f.VIP == "" {
		return f.VIPs
	}
	return []string{report.Name(expect.Subject{Protocol: f.Protocol, VIP: f.VIP})}
}

func places(f report.Finding) []string {
	if f.Nodes != nil {
		return f.Nodes
	}
	return []string{f.Datapath}
}

// A cause is what the findings of one entry share. A daemon that has fallen out
// of step causes errors of many kinds, and one remedy heals them all.
type cause struct {
	tone                  Tone
	layer                 report.Layer
	kind                  report.Kind
	remedy, cause, detail string
}

func causeOf(f report.Finding) cause {
	c := cause{tone: ToneOf(f.Severity), layer: f.Layer, remedy: f.Remedy.String(), cause: f.Cause}
	if !f.IsError() || f.Remedy.Text == "" {
		c.kind = f.Kind
	}
	switch {
	case f.Remedy.Text == "" && f.Cause == "":
		c.detail = f.Message
	case f.Remedy.Text == "" || !f.IsError():
	case f.Layer == report.OpenFlow || f.Layer == report.Southbound:
		c.cause = "" // it says which flow the daemon got wrong
	}
	return c
}

func byCause(findings []report.Finding) [][]report.Finding {
	nodes := map[string]bool{}
	for _, f := range findings {
		for _, name := range f.Nodes {
			nodes[name] = true
		}
	}
	isNode := func(name string) bool { return nodes[name] }
	return GroupBy(findings, func(f report.Finding) cause {
		c := causeOf(f)
		if len(nodes) > 1 {
			c.cause, c.detail = withoutNodes(c.cause, isNode), withoutNodes(c.detail, isNode)
		}
		return c
	})
}

// entriesOf makes one entry of each cause of errors or warnings, the worst first.
// nodes is the size of the cluster, or 0 for one node's findings.
func entriesOf(findings []report.Finding, nodes int) (entries []Entry, information []report.Finding) {
	type ranked struct {
		Entry
		harm [3]int
	}
	var all []ranked
	for _, group := range byCause(findings) {
		if ToneOf(group[0].Severity) == Neutral {
			information = append(information, group...)
		} else {
			all = append(all, ranked{newEntry(group, nodes), harm(group)})
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return slices.Compare(b.harm[:], a.harm[:]) })
	for _, r := range all {
		entries = append(entries, r.Entry)
	}
	return entries, information
}

// harm ranks a cause: by its class, then by how much it touches, then by how much of that reaches no backend.
func harm(group []report.Finding) [3]int {
	var class, touched, dead int
	for _, f := range group {
		switch {
		case f.Kind == report.DatapathMissing, f.Kind == report.BridgeNotForwarding:
			class = max(class, 3)
		case f.IsError():
			class = max(class, 2)
		case f.Kind == report.Unverified, f.Kind == report.DaemonDown:
			class = max(class, 1)
		}
		touched += len(vips(f)) * max(len(f.Nodes), 1)
		if len(f.Want) > 0 && len(f.Have) == 0 {
			dead++
		}
	}
	return [3]int{class, touched, dead}
}

var layerText = map[report.Layer]string{
	report.Northbound: "northbound: the database's own rows are at fault",
	report.Southbound: "southbound: a logical flow or a row in that database is wrong or missing",
	report.OpenFlow:   "openflow: the bridge does not have what the databases ask for",
	report.NodeSetUp:  "node: its interfaces, tunnels or bridge mappings are not as the databases need them",
	report.Gateway:    "gateway: the bridge between OVN and the physical network does not carry it",
}

// A symptom is what the findings of one line share. The message of a fault on
// the way names its backend, and its cause does not.
func symptom(f report.Finding) [2]string { return [2]string{string(f.Kind), gist(f)} }

// says words findings that have one symptom.
func says(alike []report.Finding) string {
	first := alike[0]
	switch {
	case !slices.ContainsFunc(alike, func(f report.Finding) bool { return f.Message != first.Message }):
	case first.Cause != "" && !slices.ContainsFunc(alike, func(f report.Finding) bool { return f.Cause != first.Cause }):
		return first.Cause
	default:
		return gist(first)
	}
	if len(first.Differences) > 1 {
		if lead, _, ok := strings.Cut(first.Message, ": "+first.Differences[0]); ok {
			return lead + ", such as: " + first.Differences[0]
		}
	}
	return first.Message
}

// urgency puts first the traffic that passes, which nobody else will notice.
func urgency(alike []report.Finding) []int {
	if alike[0].Fails == "open" {
		return []int{1, len(alike)}
	}
	return []int{0, len(alike)}
}

func newEntry(group []report.Finding, nodes int) Entry {
	symptoms := GroupBy(group, symptom)
	slices.SortStableFunc(symptoms, func(a, b []report.Finding) int { return slices.Compare(urgency(b), urgency(a)) })
	group = slices.Concat(symptoms...)
	first, kinds := group[0], distinct(group, kind)
	tone := ToneOf(first.Severity)
	e := Entry{Heading: Heading{Tone: tone, Label: label(tone, kinds)}, Findings: group}
	e.Title, e.counts = title(group)
	if nodes > 0 {
		e.Nodes = ownersByNode(group)
		e.Title = strings.TrimSpace(fmt.Sprintf("%s on %d of %s", e.Title, len(e.Nodes), plaintext.Count(nodes, "node")))
	}

	if about := subjects(group); len(symptoms) == 1 && len(about) <= 1 {
		e.Fields = append(details(group, about), NewField("found", says(group)))
	} else {
		found := Field{Name: "found"}
		for _, alike := range symptoms {
			line := Line{Text: says(alike), Under: subjects(alike)}
			if len(kinds) > 1 {
				line.Text = string(alike[0].Kind) + ": " + line.Text
			}
			found.Lines = append(found.Lines, line)
		}
		e.Fields = []Field{found}
	}
	e.Fields = slices.Concat(e.Fields, []Field{particulars(symptoms)}, e.Advice())
	e.Fields = slices.DeleteFunc(e.Fields, func(f Field) bool { return len(f.Lines) == 0 })
	return e
}

// Gist says in a few words what e's worst symptom is.
func (e Entry) Gist() string { return cmp.Or(e.Findings[0].Cause, e.Findings[0].Message) }

// Advice returns the fields that say which layer is wrong, and what to do.
func (e Entry) Advice() (fields []Field) {
	first := e.Findings[0]
	if first.IsError() && first.Layer != "" {
		fields = append(fields, NewField("layer", layerText[first.Layer]))
	}
	return append(fields, NewField("fix", first.Remedy.String()))
}

// particulars has what the lines of an entry leave out. Where there is a VIP,
// it is for "explain" to show the flows.
func particulars(symptoms [][]report.Finding) Field {
	field := Field{Name: "detail", Detail: true}
	for _, alike := range symptoms {
		said := says(alike)
		for _, same := range GroupBy(alike, func(f report.Finding) string { return f.Message }) {
			f := same[0]
			line := Line{Text: f.Message}
			if !endpoint.Parse(f.VIP).IsValid() {
				for _, text := range distinct(same, func(f report.Finding) []string { return []string{f.LogicalFlow, f.Flow} }) {
					line.Under = append(line.Under, Line{Text: text, Code: true})
				}
			}
			if len(f.Differences) > 1 {
				line.Text, _, _ = strings.Cut(line.Text, ": "+f.Differences[0])
				line.Under = append(NewField("", f.Differences...).Lines, line.Under...)
			}
			if line.Text != said || line.Under != nil {
				field.Lines = append(field.Lines, line)
			}
		}
	}
	return field
}

func label(tone Tone, kinds []string) string {
	switch {
	case tone == Doubtful && kinds[0] != string(report.Unverified):
		return kinds[0] + " (warning)"
	case len(kinds) > 3:
		return fmt.Sprintf("%s and %d other kinds", kinds[0], len(kinds)-1)
	}
	return strings.Join(kinds, ", ")
}

func title(group []report.Finding) (text string, counts bool) {
	owners, addresses := distinct(group, owner), distinct(group, vips)
	ownerless := func(f report.Finding) bool { return report.OwnerOf(f.Subject) == "" }
	noun := "Service"
	if slices.ContainsFunc(group, func(f report.Finding) bool { return !ownerless(f) && f.Service == "" }) {
		noun = "load balancer"
	}
	switch {
	case len(addresses) == 0 && len(group) > 1 && slices.ContainsFunc(group, ownerless):
		return plaintext.Count(len(group), "finding"), true
	case len(owners) <= 1 && len(addresses) <= 1:
		return strings.Join(slices.Concat(owners, addresses), " "), false
	case len(owners) == 0:
		return plaintext.Count(len(addresses), "VIP"), true
	case len(addresses) == 0:
		return plaintext.Count(len(owners), noun), true
	case len(owners) == 1:
		return fmt.Sprintf("%s of %s", plaintext.Count(len(addresses), "VIP"), owners[0]), true
	}
	return fmt.Sprintf("%s of %s", plaintext.Count(len(addresses), "VIP"), plaintext.Count(len(owners), noun)), true
}

func ownersByNode(group []report.Finding) map[string]int {
	counts := map[string]int{}
	for _, alike := range GroupBy(group, func(f report.Finding) string { return report.OwnerOf(f.Subject) }) {
		for _, node := range distinct(alike, places) {
			counts[node]++
		}
	}
	return counts
}

// details are the rows of an entry that has one symptom, and one owner.
func details(group []report.Finding, about []Line) (fields []Field) {
	list := func(name string, items []string) {
		if len(items) > 0 {
			fields = append(fields, Field{Name: name, Lines: []Line{{List: items}}})
		}
	}
	for _, subject := range about {
		if len(subject.List) > 1 {
			list("vips", subject.List)
		}
		list("on", subject.On)
	}
	first := group[0]
	differs := func(f report.Finding) bool {
		return !slices.Equal(f.Want, first.Want) || !slices.Equal(f.Have, first.Have)
	}
	// A cluster keeps one node's backends of one VIP, which need not be the others'.
	if slices.ContainsFunc(group, differs) || len(first.Nodes) > 1 || len(first.VIPs) > 1 {
		return fields
	}
	if len(first.Want) == 0 && len(first.Have) > 0 {
		list("want", []string{"none"})
	}
	list("want", first.Want)
	list("have", first.Have)
	return fields
}

// subjects says what findings are about: a line for each owner's VIPs that are in the same places.
func subjects(findings []report.Finding) (lines []Line) {
	var perVIP []Line
	for _, alike := range GroupBy(findings, func(f report.Finding) [2]string {
		return [2]string{report.OwnerOf(f.Subject), strings.Join(vips(f), " ")}
	}) {
		f := alike[0]
		perVIP = append(perVIP, Line{Text: report.OwnerOf(f.Subject), List: vips(f), On: distinct(alike, places)})
	}
	ownerAndPlaces := func(l Line) [2]string { return [2]string{l.Text, strings.Join(l.On, "\x00")} }
	for _, alike := range GroupBy(perVIP, ownerAndPlaces) {
		line := alike[0]
		line.List = distinct(alike, func(l Line) []string { return l.List })
		lines = append(lines, line)
	}
	return slices.DeleteFunc(lines, func(l Line) bool { return l.Format(false) == "" })
}
