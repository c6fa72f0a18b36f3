package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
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
		switch alike[0].Kind {
		case report.NoBackends:
			title = "Without backends"
		case report.NoVIP:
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

// addSections leads with the logs and with what has no backends if there are no flows, since then nothing else
// can show why a Service fails.
func (d *Document) addSections(withoutFlows, askedFor bool, logs, baseline []Section, information []report.Finding) {
	if d.Empty != nil && d.Empty.Kind == report.NoVIP && d.Tone == Good {
		information = nil // the first line has said it
	}
	if !withoutFlows {
		d.Sections = slices.Concat(logs, baseline, informationOf(information, askedFor))
		return
	}
	d.Lead = append(logs, emptyServices(information))
	information = slices.DeleteFunc(information, func(f report.Finding) bool {
		return f.Kind == report.NoBackends && !f.Emptiness.Partly
	})
	d.Sections = slices.Concat(baseline, informationOf(information, askedFor))
}

// emptyServices has a line for each Service that has no backends at all, with the reason if that is known.
func emptyServices(findings []report.Finding) Section {
	s := Section{Title: "Without backends"}
	for _, alike := range GroupBy(whollyEmpty(findings), func(f report.Finding) string { return owner(f)[0] }) {
		why := alike[0].Message
		if alike[0].Service != "" {
			why = "its Kubernetes objects would say why"
		}
		line := Line{Text: owner(alike[0])[0] + ": " + cmp.Or(reasons(alike), why)}
		if alike[0].Emptiness.ForPods {
			s.Lines = slices.Insert(s.Lines, 0, line)
		} else {
			s.Lines = append(s.Lines, line)
		}
	}
	return s
}

// SetWarningsAside sums up in one line the warnings about Services that the reader is not after: those that have
// no error in a report that has errors or, if forPod is set, all that do not stop the pod.
func (d *Document) SetWarningsAside(forPod bool) {
	broken := map[string]bool{}
	for _, e := range d.Entries {
		for _, f := range e.Findings {
			broken[owner(f)[0]] = broken[owner(f)[0]] || f.IsError()
		}
	}
	matters := func(f report.Finding) bool {
		aboutNode := owner(f)[0] == "" || f.Kind.Row().Doubt
		return aboutNode || broken[owner(f)[0]] || f.Kind == report.Denied
	}
	if wanted := forPod || d.Tone == Bad; !wanted || d.Narrowed {
		return
	}
	s := Section{Title: "Warnings about other Services"}
	d.Entries = slices.DeleteFunc(d.Entries, func(e Entry) bool {
		if slices.ContainsFunc(e.Findings, matters) {
			return false
		}
		s.Lines = append(s.Lines, Line{Text: e.Label + e.Separator() + e.Title})
		owners := plaintext.List(distinct(e.Findings, owner), 1)
		s.Summary = append(s.Summary, fmt.Sprintf("%s (%s)", owners, e.Findings[0].Kind))
		return true
	})
	d.Sections = append(d.Sections, s)
}

// withPods puts first the Services that are empty for their pods' state, and
// names those pods. The other reasons are how a Service was set up.
func withPods(summary []string, findings []report.Finding) (named []string) {
	causes := map[string]string{}
	for _, f := range findings {
		if f.Emptiness.ForPods {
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
