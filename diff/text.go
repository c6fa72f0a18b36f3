package diff

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// TextOptions change how a report or an explanation is written.
type TextOptions struct {
	// Color uses a terminal's colours.
	Color bool
	// Verbose folds no list, and makes an explanation show every table.
	Verbose bool
}

// A printer escapes all that it writes, since names come from databases.
type printer struct {
	*bufio.Writer
	TextOptions
	lastRemedy string
}

func (p *printer) limit(usual int) int {
	if p.Verbose {
		return math.MaxInt - 1
	}
	return usual
}

func (p *printer) list(items []string) string {
	return cmp.Or(plaintext.List(items, p.limit(6)), "none")
}

func (p *printer) linef(format string, args ...any) {
	fmt.Fprintln(p, plaintext.Line(fmt.Sprintf(format, args...)))
}

func (p *printer) heading(style plaintext.Style, label, rest string) {
	fmt.Fprintln(p, strings.TrimSpace(style.Paint(p.Color, label)+" "+plaintext.Bold.Paint(p.Color, rest)))
}

// String returns the text report, without colour.
func (r *Report) String() string {
	var text strings.Builder
	_ = r.WriteText(&text, TextOptions{}) // a Builder takes every write
	return text.String()
}

// WriteText writes the report for a person: the verdict, then each VIP with
// what was wanted, what was found and what to do. The wording may change from
// release to release; programs should read the fields or the JSON.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	p := &printer{Writer: bufio.NewWriter(w), TextOptions: options}
	p.verdict(r)
	var faults, warnings, empty []Finding
	for _, f := range r.Findings {
		switch {
		case f.Severity == Error, f.Kind == Unverified && f.VIP == "":
			faults = append(faults, f)
		case f.Kind == NoBackends:
			empty = append(empty, f)
		default:
			warnings = append(warnings, f)
		}
	}
	p.faults(fold(faults))
	p.section("Warnings", fold(warnings), p.warning)
	p.section("Without backends, by intent", fold(empty), p.empty)
	p.healthy(r.Healthy)
	p.notes(r.Notes)
	return p.Flush()
}

func (p *printer) verdict(r *Report) {
	s := r.Summary
	vips := plaintext.Count(s.VIPs, "VIP")
	style, text := plaintext.Green, fmt.Sprintf("%s verified on %s", vips, plaintext.Count(s.Datapaths, "datapath"))
	switch {
	case r.Verdict == Broken && s.Broken > 0:
		style, text = plaintext.Red, fmt.Sprintf("%d of %s broken", s.Broken, vips)
	case r.Verdict == Broken:
		style, text = plaintext.Red, "whole datapaths are missing"
	case r.Verdict == Unknown && s.Unverified > 0:
		style, text = plaintext.Yellow, fmt.Sprintf("no fault found, but %d of %s could not be verified", s.Unverified, vips)
	case r.Verdict == Unknown:
		style, text = plaintext.Yellow, "no fault found, but not everything could be verified"
	}
	if r.Chassis != "" {
		text = r.Chassis + ": " + text
	}
	p.heading(style, strings.ToUpper(string(r.Verdict)), text)
}

// A folded is one VIP's findings, in which those that differ only in their
// datapath are one case.
type folded struct {
	Subject
	cases []foldedCase
}

type foldedCase struct {
	Finding
	datapaths []string
}

func fold(findings []Finding) (entries []folded) {
	for _, f := range findings {
		if n := len(entries); n == 0 || entries[n-1].Subject != f.vip() || f.VIP == "" && entries[n-1].cases[0].Message != f.Message {
			entries = append(entries, folded{Subject: f.vip()})
		}
		entry := &entries[len(entries)-1]
		i := slices.IndexFunc(entry.cases, func(c foldedCase) bool {
			return c.Kind == f.Kind && c.Message == f.Message && c.Layer == f.Layer && slices.Equal(c.Have, f.Have) && slices.Equal(c.Want, f.Want)
		})
		if i < 0 {
			i, entry.cases = len(entry.cases), append(entry.cases, foldedCase{Finding: f})
		}
		if f.Datapath != "" {
			entry.cases[i].datapaths = append(entry.cases[i].datapaths, f.Datapath)
		}
	}
	return entries
}

var layerText = map[Layer]string{
	Northbound: "northbound: the database's own rows are at fault",
	Southbound: "southbound: ovn-northd has not turned the row into the right logical flow",
	OpenFlow:   "openflow: the bridge does not have what the databases ask for",
}

func (p *printer) faults(entries []folded) {
	for i, entry := range entries {
		fmt.Fprintln(p)
		if i == p.limit(10) {
			p.more(entries[i:])
			return
		}
		var kinds []string
		for _, c := range entry.cases {
			kinds = append(kinds, string(c.Kind))
		}
		style := plaintext.Red
		if entry.cases[0].Severity != Error {
			style = plaintext.Yellow
		}
		p.heading(style, strings.Join(slices.Compact(kinds), ", "), entry.String())
		for _, c := range entry.cases {
			p.fault(c)
		}
	}
}

func (p *printer) fault(c foldedCase) {
	field := func(name, value string) {
		if value != "" {
			p.linef("  %-6s %s", name, value)
		}
	}
	if len(c.datapaths) > 0 {
		field("on", p.list(c.datapaths))
	}
	if len(c.Want)+len(c.Have) > 0 {
		field("want", p.list(c.Want))
	}
	if len(c.Have) > 0 {
		field("have", p.list(c.Have))
	}
	field("found", c.Message)
	field("layer", layerText[c.Layer])
	field("fix", p.remedy(c.Remedy))
}

func (p *printer) remedy(text string) string {
	if text != "" && text == p.lastRemedy {
		return "as above"
	}
	p.lastRemedy = text
	return text
}

func (p *printer) more(rest []folded) {
	var names []string
	for _, entry := range rest {
		names = append(names, cmp.Or(entry.Service, entry.VIP, entry.cases[0].Datapath, string(entry.cases[0].Kind)))
	}
	p.linef("... and %d more: %s (--verbose or -o json lists all)", len(rest), plaintext.List(slices.Compact(names), 5))
}

func (p *printer) section(title string, entries []folded, write func(folded)) {
	if len(entries) == 0 {
		return
	}
	fmt.Fprintln(p)
	p.heading(plaintext.Plain, "", fmt.Sprintf("%s (%d)", title, len(entries)))
	for i, entry := range entries {
		if i == p.limit(5) {
			fmt.Fprint(p, "  ")
			p.more(entries[i:])
			return
		}
		write(entry)
	}
}

func (p *printer) warning(entry folded) {
	for _, c := range entry.cases {
		f := c.Finding
		f.Datapath = plaintext.List(c.datapaths, p.limit(3))
		p.linef("  %s", f)
		if remedy := p.remedy(c.Remedy); remedy != "" {
			p.linef("    fix: %s", remedy)
		}
	}
}

func (p *printer) empty(entry folded) {
	var parts []string
	for _, c := range entry.cases {
		part := strings.TrimPrefix(c.Message, "no backends: ")
		if len(entry.cases) > 1 {
			part += " on " + plaintext.List(c.datapaths, p.limit(3))
		}
		parts = append(parts, part)
	}
	p.linef("  %s: %s", entry.Subject, strings.Join(parts, "; "))
}

func (p *printer) healthy(all []Healthy) {
	if len(all) > 0 {
		fmt.Fprintln(p)
		p.heading(plaintext.Plain, "", "Healthy")
	}
	for len(all) > 0 {
		first := all[0]
		var datapaths []string
		for len(all) > 0 && all[0].vip() == first.vip() && slices.Equal(all[0].Backends, first.Backends) {
			datapaths, all = append(datapaths, all[0].Datapath), all[1:]
		}
		p.linef("  %s on %s -> %s", first.Subject, p.list(datapaths), p.list(first.Backends))
	}
}

func (p *printer) notes(notes []string) {
	for i, note := range notes {
		if i == 0 {
			fmt.Fprintln(p)
		}
		p.linef("Note: %s.", note)
	}
}
