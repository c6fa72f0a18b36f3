// Package layout is a report as a person reads it, before it has a format: what
// comes first, what belongs together and what may be folded away. It writes
// text; internal/cli/render adds commands, Markdown and HTML.
//
// A Document's strings come from databases as they are. Each format escapes them.
package layout

import (
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Tone says how a verdict, an entry or a layer stands.
type Tone string

// The tones.
const (
	Neutral  Tone = ""
	Good     Tone = "good"
	Doubtful Tone = "doubtful"
	Bad      Tone = "bad"
)

// ToneOf returns the tone of a verdict or a severity.
func ToneOf[Word ~string](word Word) Tone {
	return map[Word]Tone{"ok": Good, "unknown": Doubtful, "warning": Doubtful, "broken": Bad, "error": Bad}[word]
}

// Harm is greater for a worse tone.
func (t Tone) Harm() int { return map[Tone]int{Neutral: 1, Doubtful: 2, Bad: 3}[t] }

// versions names those that are known.
func versions(ours, ovn, ovs string) (known []string) {
	for _, v := range [][2]string{{"OVN ", ovn}, {"Open vSwitch ", ovs}, {"ovnverify ", ours}} {
		if v[1] != "" {
			known = append(known, v[0]+v[1])
		}
	}
	return known
}

// A Document is one report. Its fields are in the order of reading.
type Document struct {
	Tone              Tone
	Verdict, Headline string

	Time time.Time
	// Source says how the evidence was reached. Only the command knows it.
	Source string
	// WithoutKubernetes is set for a node of a cluster whose Services were not compared.
	WithoutKubernetes bool
	// Connections says which tracked connections were read.
	Connections string
	Versions    []string

	// Lead comes before all else.
	Lead  []Section
	Paths []Path
	// Traced is set for a trace.
	Traced  *Traced
	Entries []Entry
	// Nodes are a cluster's, or the one that was checked.
	Nodes    []Node
	Cluster  bool
	Sections []Section
	Notes    []string
	// Asides are notes that are shown only on request.
	Asides []string
	// Next is the command to run after this one, if there is a clear one. Its Purpose is a sentence.
	Next *Command

	// Audited is set if the whole bridge was compared, and Narrowed if only some VIPs were asked about.
	Audited, Narrowed bool
	// Empty is set if what was asked about has no backends, or no VIP.
	Empty *report.Finding
}

// Origin says when, from what and with which versions, as far as that is known.
func (d *Document) Origin() string {
	var parts []string
	if !d.Time.IsZero() {
		parts = append(parts, d.Time.UTC().Format("2006-01-02 15:04:05 UTC"))
	}
	if d.Source != "" {
		parts = append(parts, d.Source)
	}
	if d.WithoutKubernetes {
		parts = append(parts, "without Kubernetes")
	}
	if d.Connections != "" {
		parts = append(parts, d.Connections)
	}
	return strings.Join(append(parts, d.Versions...), ", ")
}

// AllNotes has the Asides too if verbose is set.
func (d *Document) AllNotes(verbose bool) []string {
	if verbose {
		return slices.Concat(d.Notes, d.Asides)
	}
	return d.Notes
}

var connectionsText = map[conntrack.Scope]string{
	conntrack.None: "without connections (--conntrack)", conntrack.Client: "with the client's connections",
	conntrack.Saved: "with saved connections", conntrack.All: "with all connections",
}

// A Heading is a label in a tone, such as a finding's kind, and what it is about.
type Heading struct {
	Tone         Tone
	Label, Title string

	counts bool // the title is a number of things, not a name
}

// Separator goes between the label and the title.
func (h Heading) Separator() string {
	switch {
	case h.Title == "":
		return ""
	case h.counts:
		return ": "
	}
	return " "
}

// An Entry is one cause, with all that it touches.
type Entry struct {
	Heading
	Fields   []Field
	Commands []Command

	// Findings are those that it stands for, the worst first.
	Findings []report.Finding
	// Nodes maps each node of a cluster that has it to how many Services it touches there.
	Nodes map[string]int
}

// A Command is one to copy. It is never folded or wrapped.
type Command struct {
	Purpose, Line string
	// Remark says where to run it, if that is not here.
	Remark string
}

// Introduction is the sentence that goes before c, if its Purpose is one.
func (c Command) Introduction() string {
	if c.Remark == "" {
		return c.Purpose + ":"
	}
	return c.Purpose + " (" + c.Remark + "):"
}

// A Field is one row of an entry, or one layer of a path.
type Field struct {
	Name  string
	Lines []Line
	// Broken marks the first layer that is wrong.
	Broken bool
	// Detail is shown only on request.
	Detail bool
}

// NewField returns a field with a line for each text that is not empty.
func NewField(name string, texts ...string) Field {
	f := Field{Name: name}
	for _, text := range texts {
		if text != "" {
			f.Lines = append(f.Lines, Line{Text: text})
		}
	}
	return f
}

// A Line reads "Text List on On", and has the lines of Under below it.
type Line struct {
	Text     string
	List, On []string
	Under    []Line
	// Code is a flow, a row or a line of a log, which may be shortened.
	Code bool
	// Verbatim is no prose either, but stays whole.
	Verbatim bool
}

// A Node is one row of a cluster.
type Node struct {
	Name          string
	Tone          Tone
	State, Detail string
	// Platform and Access say where its commands run.
	Platform string
	Access   evidence.Access
	Hints    report.Hints
	// FailedUpdate is set if its ovn-controller has logged one.
	FailedUpdate bool
}

// A Section is a list that changes no verdict.
type Section struct {
	Title string
	Lines []Line
	// Summary, if it has one, stands for the lines unless they are asked for.
	Summary []string
	// Whole is set if the summary leaves nothing out.
	Whole bool
}

// A Path is one VIP on a datapath, and on any that treat it alike.
type Path struct {
	Heading
	Datapaths []string
	Layers    []Field
	Ways      []Way
}

// Where names the datapaths, and says which of several the layers are from.
func (p Path) Where(verbose bool) string {
	switch len(p.Datapaths) {
	case 0:
		return ""
	case 1:
		return " on " + p.Datapaths[0]
	}
	return " on " + p.Datapaths[0] + ", and likewise on " + Inline(p.Datapaths[1:], verbose)
}

// A Way is a connection to one backend, and back.
type Way struct{ report.Way }

var wayTones = map[report.WayOutcome]Tone{
	report.WayDelivered: Good, report.WayBroken: Bad, report.WayDoubtful: Doubtful,
	report.WayDenied: Bad, report.WayUnknown: Doubtful, report.WayNoBackends: Doubtful,
}

// Heading names the outcome and the backend.
func (w Way) Heading() Heading {
	title := w.Backend
	if w.Pod != "" {
		title += " (pod " + w.Pod + ")"
	}
	return Heading{Tone: wayTones[w.Outcome], Label: string(w.Outcome), Title: title}
}
