package layout

import (
	"cmp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/report"
)

// newSection lists findings by what they say. It is empty if there are none.
func newSection(title string, findings []report.Finding, says func(report.Finding) string) Section {
	s := Section{Title: title, Summary: distinct(findings, func(f report.Finding) []string {
		return []string{cmp.Or(report.OwnerOf(f.Subject), strings.Join(vips(f), ", "), f.Datapath)}
	})}
	for _, alike := range GroupBy(findings, says) {
		s.Lines = append(s.Lines, Line{Text: says(alike[0]), Under: subjects(alike)})
	}
	return s
}

// informationOf returns a section for each kind of finding that is no fault.
func informationOf(findings []report.Finding, askedFor bool) (sections []Section) {
	for _, alike := range GroupBy(findings, func(f report.Finding) report.Kind { return f.Kind }) {
		title := "For information, " + string(alike[0].Kind)
		if alike[0].Kind == report.NoBackends {
			title = "Without backends"
		} else if alike[0].Kind == report.NoVIP {
			title = "Without a VIP"
		}
		s := newSection(title, alike, func(f report.Finding) string { return strings.TrimPrefix(f.Message, "no backends: ") })
		s.Summary = withPods(s.Summary, alike)
		if askedFor {
			s.Summary = nil
		} else if s.Summary == nil { // they are about the whole node
			s.Title, s.Whole = "For information", true
			s.Summary = distinct(alike, func(f report.Finding) []string { return []string{f.Message} })
		}
		sections = append(sections, s)
	}
	return sections
}

// withPods puts first the Services that are empty for their pods' state, and
// names those pods. The other reasons are how a Service was set up.
func withPods(summary []string, findings []report.Finding) (named []string) {
	causes := map[string]string{}
	for _, f := range findings {
		if strings.HasPrefix(f.Cause, "the pod") {
			causes[report.OwnerOf(f.Subject)] = f.Cause
		}
	}
	var rest []string
	for _, owner := range summary {
		if cause := causes[owner]; cause != "" {
			named = append(named, owner+" ("+cause+")")
		} else {
			rest = append(rest, owner)
		}
	}
	return append(named, rest...)
}

// logSection quotes the lines of a log.
func logSection(title string, lines []string) Section {
	s := Section{Title: title}
	for _, line := range lines {
		s.Lines = append(s.Lines, Line{Text: line, Code: true})
	}
	return s
}

// baselineSections returns the sections for the errors that an earlier report had.
func baselineSections(known, cleared []report.Finding) []Section {
	says := func(f report.Finding) string { return string(f.Kind) + ": " + cmp.Or(f.Cause, f.Message) }
	sections := []Section{
		newSection("Known from the baseline", known, says), newSection("Cleared since the baseline", cleared, says),
	}
	for i := range sections {
		sections[i].Summary = nil // whoever gives a baseline asks for these
	}
	return sections
}
