package diff

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// String returns the explanation as text, without colour.
func (x *Explanation) String() string {
	var text strings.Builder
	_ = x.WriteText(&text, TextOptions{}) // a Builder takes every write
	return text.String()
}

// WriteText writes each path layer by layer, with ">>" at the first layer
// that diverges, then the log's lines and the remedy.
func (x *Explanation) WriteText(w io.Writer, options TextOptions) error {
	p := &printer{Writer: bufio.NewWriter(w), TextOptions: options}
	p.verdict(x.Report)
	bySubject := map[Subject]Finding{}
	for _, f := range slices.Backward(x.Findings) {
		if f.Severity == Error || f.Kind != DuplicateVIP && f.Kind != SuspectConfig {
			bySubject[f.Subject] = f // the most severe is first, and wins
		}
	}
	healthy := map[Subject]bool{}
	for _, h := range x.Healthy {
		healthy[h.Subject] = true
	}
	findingOf := func(path Path) Finding {
		if f, ok := bySubject[path.Subject]; ok || path.Datapath == "" {
			return f
		}
		return bySubject[Subject{Datapath: path.Datapath, DatapathKey: path.DatapathKey}]
	}
	// Broken paths come first, so that folding hides the healthy ones.
	paths := slices.Clone(x.Paths)
	slices.SortStableFunc(paths, func(a, b Path) int {
		rank := func(path Path) int { return severityOrder[cmp.Or(findingOf(path).Severity, Info)] }
		return rank(a) - rank(b)
	})
	shown := map[Subject]Kind{}
	for i, path := range paths {
		f := findingOf(path)
		if f.Kind != "" {
			shown[f.Subject] = f.Kind
		}
		if most := p.limit(6); i < most {
			fmt.Fprintln(p)
			p.path(path, f, healthy[path.Subject])
		} else if i == most {
			fmt.Fprintln(p)
			p.linef("... and %d more (--verbose or -o json lists all)", len(paths)-i)
		}
	}
	rest := slices.DeleteFunc(slices.Clone(x.Findings), func(f Finding) bool { return shown[f.Subject] == f.Kind })
	p.section("Other findings", fold(rest), p.warning)
	p.logAndRemedies(x, shown)
	p.notes(x.Notes)
	return p.Flush()
}

func (p *printer) logAndRemedies(x *Explanation, shown map[Subject]Kind) {
	if len(x.Log) > 0 {
		fmt.Fprintln(p)
		p.heading(plaintext.Plain, "", "ovn-controller's log")
		for _, line := range x.Log {
			p.linef("  %s", p.shorten(line))
		}
	}
	var remedies []string
	for _, f := range x.Findings {
		if shown[f.Subject] == f.Kind && f.Remedy != "" && !slices.Contains(remedies, f.Remedy) {
			remedies = append(remedies, f.Remedy)
			fmt.Fprintln(p)
			p.linef("Fix: %s", f.Remedy)
		}
	}
}

// Register loads and the reply inside a reject are long, and tell nothing.
var (
	longUserdata = regexp.MustCompile(`(userdata=(?:[0-9a-f]{2}\.){4})[0-9a-f.]{12,}`)
	loads        = regexp.MustCompile(`(set_field:[^,]*->x*reg\d+,)+`)
)

func (p *printer) shorten(text string) string {
	const longest = 240
	if p.Verbose {
		return text
	}
	text = loads.ReplaceAllString(longUserdata.ReplaceAllString(text, "$1.."), "...,")
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return text
}

func (p *printer) path(path Path, f Finding, healthy bool) {
	style := map[Severity]plaintext.Style{Error: plaintext.Red, Warning: plaintext.Yellow}[f.Severity]
	label := cmp.Or(string(f.Kind), "ok")
	if f.Kind == "" && !healthy {
		style, label = plaintext.Yellow, "not verified"
	}
	p.heading(cmp.Or(style, plaintext.Green), label, strings.TrimSuffix(path.String()+" on "+path.Datapath, " on "))

	layer := func(name Layer, lines ...string) {
		mark := "  "
		if f.Severity == Error && f.Layer == name {
			mark = plaintext.Red.Paint(p.Color, ">>")
		}
		for _, line := range lines {
			fmt.Fprint(p, mark)
			p.linef(" %-10s  %s", name, line)
			mark, name = "  ", ""
		}
	}
	layer(Northbound, p.shorten(strings.TrimSpace(path.LoadBalancer+" "+path.Northbound)))
	var logical []string
	for _, flow := range path.LogicalFlows {
		match, action, _ := strings.Cut(flow, " action=")
		logical = append(logical, p.shorten(match), "  action="+p.shorten(action))
	}
	if logical == nil && !path.unplaced {
		logical = []string{"no logical flow"}
	}
	layer(Southbound, logical...)
	if len(path.Steps) > 0 || path.Flow != "" {
		layer(OpenFlow, p.installed(path)...)
	}
	if len(path.Steps) > 0 {
		layer("group", "want  "+cmp.Or(path.WantGroup, "none"), "have  "+cmp.Or(path.HaveGroup, "no group"))
		layer("backends", p.backends(path.Backends)...)
	}
	if f.Message != "" {
		layer("found", f.Message)
	}
	if path.Trace != "" {
		layer("trace", path.Trace)
	}
	if p.Verbose {
		layer("tables", steps(path.Steps)...)
	}
}

var cookieText = map[string]string{
	"current": "its cookie belongs to a current logical flow",
	"stale":   "its cookie belongs to no logical flow: the flow is stale",
}

func (p *printer) installed(path Path) []string {
	if path.Flow == "" {
		last := path.Steps[len(path.Steps)-1]
		return []string{fmt.Sprintf("no flow matches in table %d (%s)", last.Table, last.Stage)}
	}
	match, actions, _ := strings.Cut(path.Flow, " actions=")
	lines := []string{match, "  actions=" + p.shorten(actions)}
	if path.Cookie != "" {
		lines = append(lines, cookieText[path.Cookie])
	}
	if path.Punt != "" {
		lines = append(lines, "punts with "+path.Punt)
	}
	return lines
}

// backends lists those that differ first.
func (p *printer) backends(backends []Backend) []string {
	var differing, equal []string
	for _, b := range backends {
		line := fmt.Sprintf("%-24s want %d, have %d", b.Backend, b.Want, b.Have)
		if b.LeftOut != "" {
			line += " (left out: " + b.LeftOut + ")"
		}
		switch {
		case b.Have < b.Want:
			differing = append(differing, line+"  missing")
		case b.Have > b.Want:
			differing = append(differing, line+"  extra")
		case b.LeftOut != "":
			differing = append(differing, line)
		default:
			equal = append(equal, line)
		}
	}
	lines := slices.Concat(differing, equal)
	if most := p.limit(6); len(lines) > most+1 {
		lines = append(lines[:most], fmt.Sprintf("... and %d more", len(lines)-most))
	}
	return lines
}

func steps(all []Step) (lines []string) {
	for _, step := range all {
		_, flow, _ := strings.Cut(step.Flow, "priority=")
		if flow == "" {
			flow = "no match"
		} else {
			flow = "priority=" + flow
		}
		lines = append(lines, fmt.Sprintf("%3d %-24s %s", step.Table, cmp.Or(step.Stage, "(subroutine)"), flow))
	}
	return lines
}
