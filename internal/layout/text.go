package layout

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// TextOptions are diff.TextOptions, and the terminal's width. At 0, no line is wrapped.
type TextOptions struct {
	Color, Verbose bool
	Width          int
}

var styles = map[Tone]plaintext.Style{
	Good: plaintext.Green, Doubtful: plaintext.Yellow, Bad: plaintext.Red, Neutral: plaintext.Bold,
}

type printer struct {
	*bufio.Writer
	TextOptions
}

// String returns the text, without colour.
func (d *Document) String() string {
	var text strings.Builder
	_ = d.WriteText(&text, TextOptions{}) // a Builder takes every write
	return text.String()
}

// WriteText writes d for a terminal or a test's log.
func (d *Document) WriteText(w io.Writer, options TextOptions) error {
	p := printer{bufio.NewWriter(w), options}
	p.heading(Heading{Tone: d.Tone, Label: d.Verdict, Title: d.Headline})
	if origin := d.Origin(); origin != "" {
		p.wrapped("", 0, origin)
	}
	for _, s := range d.Lead {
		p.section(s, MostLines)
	}
	blocks(p, d.Paths, MostPaths, p.path)
	p.traced(d.Traced)
	blocks(p, d.Entries, MostEntries, p.entry)
	if d.Cluster {
		p.nodes(d.Nodes)
	}
	p.closing(d)
	p.next(d.Next)
	return p.Flush()
}

func blocks[T any](p printer, items []T, most int, write func(T)) {
	shown, rest := Fold(items, most, p.Verbose)
	for _, item := range shown {
		fmt.Fprintln(p)
		write(item)
	}
	if rest != nil {
		fmt.Fprintf(p, "\n%s\n", More(len(rest)))
	}
}

func (p printer) heading(h Heading) {
	fmt.Fprint(p, styles[h.Tone].Paint(p.Color, h.Label))
	if h.Title != "" {
		fmt.Fprint(p, h.Separator(), plaintext.Bold.Paint(p.Color, h.Title))
	}
	fmt.Fprintln(p)
}

// wrapped writes text after a margin that is indent columns wide.
func (p printer) wrapped(margin string, indent int, text string) {
	const narrowest = 30
	lines := []string{plaintext.Line(text)}
	if p.Width > 0 {
		lines = wrap(lines[0], max(p.Width-indent-2, narrowest))
	}
	for _, line := range lines {
		fmt.Fprintln(p, margin+line)
		margin = strings.Repeat(" ", indent+2)
	}
}

func (p printer) lines(margin string, indent, most int, lines []Line) {
	shown, rest := Fold(lines, most, p.Verbose)
	for _, l := range shown {
		p.wrapped(margin, indent, l.Format(p.Verbose))
		margin = strings.Repeat(" ", indent)
		p.lines(margin+"  ", indent+2, MostUnder, l.Under)
	}
	if rest != nil {
		fmt.Fprintln(p, margin+More(len(rest)))
	}
}

func (p printer) entry(e Entry) {
	const indent = len("  found  ")
	p.heading(e.Heading)
	for _, f := range e.Fields {
		if !f.Detail || p.Verbose {
			p.lines(fmt.Sprintf("  %-6s ", f.Name), indent, MostLines, f.Lines)
		}
	}
	for _, c := range e.Commands {
		fmt.Fprintf(p, "  %-6s %s\n", c.Purpose, plaintext.Line(c.Line))
		if c.Remark != "" {
			p.wrapped(strings.Repeat(" ", indent), indent, "("+c.Remark+")")
		}
	}
}

func (p printer) path(path Path) {
	const indent = len(">> northbound  ")
	path.Title += path.Where(p.Verbose)
	p.heading(path.Heading)
	margin := func(name string, broken bool) string {
		if broken {
			return fmt.Sprintf("%s %-10s  ", plaintext.Red.Paint(p.Color, ">>"), name)
		}
		return fmt.Sprintf("   %-10s  ", name)
	}
	for _, f := range path.Layers {
		if !f.Detail || p.Verbose {
			p.lines(margin(f.Name, f.Broken), indent, MostUnder, f.Lines)
		}
	}
	ways, rest := Fold(path.Ways, MostWays, p.Verbose)
	for _, w := range ways {
		p.lines(margin("way", w.Outcome == report.WayBroken), indent, 1, []Line{w.Line()})
	}
	if rest != nil {
		fmt.Fprintln(p, margin("", false)+More(len(rest)))
	}
}

// Line draws w with arrows.
func (w Way) Line() Line {
	line := Line{Text: strings.TrimPrefix(w.Heading().Title+": "+string(w.Outcome), ": ")}
	if w.Reason != "" {
		line.Text += ": " + w.Reason
	}
	for i, hops := range [][]report.Hop{w.Request, w.Reply} {
		var names []string
		for _, h := range hops {
			names = append(names, h.String())
		}
		if names != nil {
			direction := []string{"out   ", "back  "}[i]
			line.Under = append(line.Under, Line{Text: direction + strings.Join(names, " -> "), Verbatim: true})
		}
	}
	return line
}

func (p printer) nodes(nodes []Node) {
	rows, rest := FoldNodes(nodes, p.Verbose)
	width := 0
	for _, n := range rows {
		width = max(width, len(plaintext.Line(n.Name)))
	}
	fmt.Fprintln(p)
	for _, n := range rows {
		state := fmt.Sprintf("%-11s", n.State)
		margin := fmt.Sprintf("%-*s  %s  ", width, plaintext.Line(n.Name), styles[n.Tone].Paint(p.Color, state))
		p.wrapped(margin, width+len(state)+4, n.Detail)
	}
	p.lines("", 0, MostLines, rest)
}

// closing writes the sections and the notes. Those of one line form one paragraph.
func (p printer) closing(d *Document) {
	var brief []string
	for _, s := range d.Sections {
		switch {
		case len(s.Lines) == 0:
		case s.Summary != nil && !p.Verbose:
			brief = append(brief, s.Brief())
		default:
			p.section(s, len(s.Lines))
		}
	}
	for _, note := range d.AllNotes(p.Verbose) {
		brief = append(brief, "Note: "+note+".")
	}
	if brief != nil {
		fmt.Fprintln(p)
	}
	for _, line := range brief {
		p.wrapped("", 0, line)
	}
}

func (p printer) section(s Section, most int) {
	switch {
	case len(s.Lines) == 0:
	case s.Summary != nil && !p.Verbose:
		fmt.Fprintln(p)
		p.wrapped("", 0, s.Brief())
	default:
		fmt.Fprintln(p)
		p.heading(Heading{Label: s.Title})
		p.lines("  ", 2, most, s.Lines)
	}
}

func (p printer) next(c *Command) {
	if c != nil {
		fmt.Fprintln(p)
		p.wrapped("", 0, c.Introduction())
		fmt.Fprintln(p, " ", plaintext.Line(c.Line))
	}
}

// Brief is s in one line.
func (s Section) Brief() string {
	if s.Whole {
		return s.Title + ": " + strings.Join(s.Summary, "; ") + "."
	}
	return fmt.Sprintf("%s: %s (--verbose says more).", s.Title, Inline(s.Summary, false))
}
