package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
)

// TraceFormats are the values of -o for a trace, which has no test cases.
var TraceFormats = slices.DeleteFunc(slices.Clone(Formats), func(format string) bool { return format == "junit" })

// Trace takes the report of trace. Write it in one of the TraceFormats.
func Trace(t *diff.Trace) Report {
	verdict := diff.Broken
	switch t.Outcome {
	case diff.WayDelivered:
		verdict = diff.OK
	case diff.WayUnknown:
		verdict = diff.Unknown
	}
	return Report{
		Verdict: verdict,
		json:    func(w io.Writer) error { return writeJSON(w, t) },
		layOut:  func(verbose bool) *layout.Document { return layout.Trace(hook.Convert[*report.Trace](t), verbose) },
	}
}

// completeTrace ends each entry with the commands for the node at fault. It suggests no
// look at that node alone, which may show nothing of a fault between two nodes.
func (r Run) completeTrace(d *layout.Document) {
	if len(d.Nodes) == 0 {
		return
	}
	d.Source = r.source(d)
	if pod := d.Nodes[0].Access.Pod; pod != "" && !r.saved() && len(d.Nodes) > 1 {
		d.Source = "live through " + r.kubectl()[0]
	}
	for i := range d.Entries {
		e := &d.Entries[i]
		node, remedy := nodeFor(d, *e), e.Findings[0].Remedy
		there := r
		if node.Name != d.Nodes[0].Name || node.Access.Pod != "" {
			there = r.withoutLocalFlags()
		}
		steps := there.steps(remedy, node)
		if e.Tone == layout.Bad && !r.saved() {
			e.Commands = append(e.Commands, r.saveTrace(d.Traced))
		}
		e.Commands = append(e.Commands, steps...)
		if i := slices.IndexFunc(e.Fields, func(f layout.Field) bool { return f.Name == "fix" }); i >= 0 {
			e.Fields[i] = layout.NewField("fix", remedy.Text) // its command stands by itself
		}
	}
	dropRepeats(d.Entries)
}

// withoutLocalFlags leaves out the way into the client's node, which leads to no other.
func (r Run) withoutLocalFlags() Run {
	r.Exec, r.elsewhere = nil, true
	r.Flags = slices.DeleteFunc(slices.Clone(r.Flags), func(f Flag) bool { return f.Name == "exec" || f.Name == "nb" })
	return r
}

func (r Run) saveTrace(c *layout.Traced) layout.Command {
	return r.own("save", "capture", "trace.tar.gz", c.Client, c.Target)
}

func (m markdown) traced(c *layout.Traced) {
	if c == nil {
		return
	}
	blocks(m, c.Drawn, layout.MostWays, m.drawing)
	if len(c.Delivered.List) > 0 {
		fmt.Fprintf(m, "\n**Delivered:** %s\n", m.line(c.Delivered))
	}
}

func (m markdown) drawing(d layout.Drawing) {
	cell := func(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }
	fmt.Fprintf(m, "\n### %s\n", prose(d.Label+d.Separator()+d.Title))
	if len(d.Legs) > 0 {
		fmt.Fprint(m, "\n| Packet | Node | Hop | There |\n|---|---|---|---|\n")
	}
	for _, leg := range d.Legs {
		packet := strings.TrimSpace(leg.Name + " " + leg.Packet)
		for _, stretch := range leg.Stretches {
			node := stretch.Node
			for _, h := range stretch.Hops {
				there := cell(strings.Join(h.Remarks(), ", "))
				if h.AtFault {
					there = strings.TrimSpace("**It stops here.** " + there)
				}
				fmt.Fprintf(m, "| %s | %s | %s | %s |\n", cell(packet), cell(node), cell(h.Kind+" "+h.Name), there)
				packet, node = "", ""
			}
		}
	}
	if len(d.Fields) > 0 {
		fmt.Fprintln(m)
	}
	for _, f := range d.Fields {
		m.field(f)
	}
}
