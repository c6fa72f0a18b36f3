package render

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

type markdown struct {
	*bufio.Writer
	verbose bool
}

func writeMarkdown(w io.Writer, d *layout.Document, verbose bool) error {
	m := markdown{bufio.NewWriter(w), verbose}
	fmt.Fprintf(m, "## %s\n", prose(d.Verdict+" "+d.Headline))
	if origin := d.Origin(); origin != "" {
		fmt.Fprintf(m, "\n%s\n", prose(origin))
	}
	m.sections(d.Lead)
	blocks(m, d.Paths, layout.MostPaths, m.path)
	m.traced(d.Traced)
	blocks(m, d.Entries, layout.MostEntries, m.entry)
	if d.Cluster {
		m.nodes(d.Nodes)
	}
	m.sections(d.Sections)
	for _, note := range d.AllNotes(verbose) {
		fmt.Fprintf(m, "\nNote: %s\n", prose(note+"."))
	}
	if d.Next != nil {
		m.command(*d.Next)
	}
	return m.Flush()
}

func (m markdown) sections(all []layout.Section) {
	for _, s := range all {
		switch {
		case len(s.Lines) == 0:
		case s.Summary != nil && !m.verbose:
			fmt.Fprintf(m, "\n%s\n", prose(s.Brief()))
		default:
			fmt.Fprintf(m, "\n### %s\n\n", prose(s.Title))
			m.list("", len(s.Lines), s.Lines)
		}
	}
}

func blocks[T any](m markdown, items []T, most int, write func(T)) {
	shown, rest := layout.Fold(items, most, m.verbose)
	for _, item := range shown {
		write(item)
	}
	if rest != nil {
		fmt.Fprintf(m, "\n%s\n", layout.More(len(rest)))
	}
}

// purposes spells out the labels of commands.
var purposes = map[string]string{
	"look": "Look closer", "audit": "Find what else was lost", "again": "Check again",
	"save": "Save the evidence first", "cure": "The cure",
}

func (m markdown) entry(e layout.Entry) {
	fmt.Fprintf(m, "\n### %s\n\n", prose(e.Label+e.Separator()+e.Title))
	for _, f := range e.Fields {
		m.field(f)
	}
	for _, c := range e.Commands {
		c.Purpose = purposes[c.Purpose]
		m.command(c)
	}
}

func (m markdown) command(c layout.Command) {
	line := plaintext.Line(c.Line)
	fence := fenceFor(line, 3)
	fmt.Fprintf(m, "\n%s\n\n%ssh\n%s\n%[2]s\n", prose(c.Introduction()), fence, line)
}

func (m markdown) path(p layout.Path) {
	fmt.Fprintf(m, "\n### %s\n\n", prose(p.Label+" "+p.Title+p.Where(m.verbose)))
	for _, f := range p.Layers {
		m.field(f)
	}
	ways := layout.Field{Name: "ways"}
	for _, w := range p.Ways {
		ways.Lines = append(ways.Lines, w.Line())
	}
	m.field(ways)
}

func (m markdown) field(f layout.Field) {
	hidden := f.Detail && !m.verbose
	if len(f.Lines) == 0 || hidden {
		return
	}
	name := f.Name
	if f.Broken {
		name += " (the first layer that is wrong)"
	}
	if len(f.Lines) == 1 {
		fmt.Fprintf(m, "- **%s:** %s\n", name, m.line(f.Lines[0]))
		m.list("  ", layout.MostUnder, f.Lines[0].Under)
		return
	}
	fmt.Fprintf(m, "- **%s:**\n", name)
	m.list("  ", layout.MostLines, f.Lines)
}

func (m markdown) list(indent string, most int, lines []layout.Line) {
	shown, rest := layout.Fold(lines, most, m.verbose)
	for _, l := range shown {
		fmt.Fprintf(m, "%s- %s\n", indent, m.line(l))
		m.list(indent+"  ", layout.MostUnder, l.Under)
	}
	if rest != nil {
		fmt.Fprintf(m, "%s- %s\n", indent, layout.More(len(rest)))
	}
}

func (m markdown) line(l layout.Line) string {
	if l.Code || l.Verbatim {
		return code(plaintext.Line(l.Format(m.verbose)))
	}
	return prose(l.Format(m.verbose))
}

func (m markdown) nodes(nodes []layout.Node) {
	rows, rest := layout.FoldNodes(nodes, m.verbose)
	cell := func(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }
	fmt.Fprint(m, "\n### Nodes\n")
	if len(rows) > 0 {
		fmt.Fprint(m, "\n| Node | State | Detail |\n|---|---|---|\n")
	}
	for _, n := range rows {
		fmt.Fprintf(m, "| %s | %s | %s |\n", cell(n.Name), n.State, cell(n.Detail))
	}
	if rest != nil {
		fmt.Fprintln(m)
		m.list("", len(rest), rest)
	}
}

var (
	// A word's punctuation stays outside its code span.
	wordParts = regexp.MustCompile(`^(\(?)(.+?)(\)*[.,;:]?)$`)
	plainWord = regexp.MustCompile(`^"?\pL[\pL\d'-]*"?$|^\d[\d-]*$|^\d\d:\d\d:\d\d$|^->$`)
	// listNumber would start a numbered list at the beginning of a line.
	listNumber = regexp.MustCompile(`^(\d+)([.)])`)
	backticks  = regexp.MustCompile("`+")
)

// prose keeps text from being read as markup. All but plain words go into code
// spans, since backslashes do not stop a tracker from making links, mentions
// and emoji of "@name", "#12" or the middle of "fd00:100::1".
func prose(text string) string {
	var out, span []string
	opening := ""
	flush := func(closing string) {
		if span != nil {
			out, span = append(out, opening+code(strings.Join(span, " "))+closing), nil
		}
	}
	for word := range strings.FieldsSeq(plaintext.Line(text)) {
		parts := wordParts.FindStringSubmatch(word)
		plain := plainWord.MatchString(parts[2])
		if plain || parts[1] != "" {
			flush("")
		}
		if plain {
			out = append(out, word)
			continue
		}
		if span == nil {
			opening = parts[1]
		}
		span = append(span, parts[2])
		if parts[3] != "" {
			flush(parts[3])
		}
	}
	flush("")
	return listNumber.ReplaceAllString(strings.Join(out, " "), `$1\$2`)
}

func code(text string) string {
	fence := fenceFor(text, 1)
	if strings.HasPrefix(text, "`") || strings.HasSuffix(text, "`") {
		text = " " + text + " "
	}
	return fence + text + fence
}

// fenceFor returns more backticks than text has in a row.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
