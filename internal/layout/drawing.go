package layout

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Drawing is one way of a trace, hop by hop.
type Drawing struct {
	Heading
	// Nodes are in the order in which the packets first reach them.
	Nodes []string
	Legs  []Leg
	// Fields say why it ends as it does, and which other backends fare alike.
	Fields []Field

	reason string
}

// A Leg is a request or a reply.
type Leg struct {
	Name string
	// Packet is what the client sends. It is empty for a reply.
	Packet    string
	Stretches []Stretch
}

// A Stretch is the hops that a packet takes on one node. The one where it stops is AtFault.
type Stretch struct {
	Node string
	Hops []report.Hop
}

func draw(w report.Way, title string, likewise []string) Drawing {
	d := Drawing{Heading: Way{w}.Heading(), reason: w.Reason}
	d.Title = title
	request := Leg{Name: string(report.Request), Stretches: stretches(w.Request, w.Leg == report.Request)}
	if w.Source != "" && w.Target != "" {
		request.Packet = fmt.Sprintf("%s from %s to %s", w.Protocol, w.Source, w.Target)
	}
	reply := Leg{Name: string(report.Reply), Stretches: stretches(w.Reply, w.Leg == report.Reply)}
	d.Legs = slices.DeleteFunc([]Leg{request, reply}, func(l Leg) bool { return l.Stretches == nil })
	for _, h := range slices.Concat(w.Request, w.Reply) {
		if !slices.Contains(d.Nodes, h.Node) {
			d.Nodes = append(d.Nodes, h.Node)
		}
	}
	d.Fields = []Field{NewField("why", w.Reason), NewField("policy", policyNames(w.Policies)...)}
	if w.Outcome == report.WayDenied {
		d.Fields = append(d.Fields, NewField("fix", "If that is not meant, allow the connection there. "+
			"A policy sees the backend's own address and port, and not the VIP's."))
	}
	if likewise != nil {
		d.Fields = append(d.Fields, Field{Name: "also", Lines: []Line{{List: likewise}}})
	}
	d.Fields = slices.DeleteFunc(d.Fields, func(f Field) bool { return len(f.Lines) == 0 })
	return d
}

// stretches splits hops by node. If the packet stops and no hop says where, that is at the last.
func stretches(hops []report.Hop, stops bool) (all []Stretch) {
	ends := func(h report.Hop) bool { return h.AtFault || h.EndsIn != "" }
	stopsAtLast := stops && !slices.ContainsFunc(hops, ends)
	for i, h := range hops {
		if i == 0 || h.Node != hops[i-1].Node {
			all = append(all, Stretch{Node: h.Node})
		}
		isLast := i == len(hops)-1
		if ends(h) {
			h.AtFault = true
		} else if isLast && stopsAtLast {
			h.AtFault = true
		}
		h.LeavesNode = h.LeavesNode && isLast // the next stretch shows that
		all[len(all)-1].Hops = append(all[len(all)-1].Hops, h)
	}
	return all
}

func (p printer) traced(c *Traced) {
	if c == nil {
		return
	}
	blocks(p, c.Drawn, MostWays, p.drawing)
	if len(c.Delivered.List) > 0 {
		const label = string(report.WayDelivered)
		fmt.Fprintln(p)
		p.wrapped(styles[Good].Paint(p.Color, label)+" ", len(label)+1, c.Delivered.Format(p.Verbose))
	}
}

func (p printer) drawing(d Drawing) {
	const indent = len("  found  ")
	p.heading(d.Heading)
	nodeWidth := 0
	for _, node := range d.Nodes {
		nodeWidth = max(nodeWidth, utf8.RuneCountInString(plaintext.Line(node)))
	}
	for _, leg := range d.Legs {
		fmt.Fprintln(p, "  "+plaintext.Line(strings.TrimSuffix(leg.Name+": "+leg.Packet, ": ")))
		for _, stretch := range leg.Stretches {
			node := plaintext.Line(stretch.Node)
			for _, h := range stretch.Hops {
				mark := "  "
				if h.AtFault {
					mark = styles[d.Tone].Paint(p.Color, ">>")
				}
				place := fmt.Sprintf("%-*s  %-8s ", nodeWidth, node, h.Kind)
				p.wrapped(mark+"  "+place, len("    ")+len(place), strings.TrimPrefix(h.String(), h.Kind+" "))
				node = ""
			}
		}
	}
	for _, f := range d.Fields {
		p.lines(fmt.Sprintf("  %-6s ", f.Name), indent, MostLines, f.Lines)
	}
}
