package report

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/expect"
)

// Conclude derives all that follows from the findings: which of them stand,
// their order, the verdict, the counts and the log's lines. It leaves the slice
// that they were in as it was, and calling it again changes nothing.
func (r *Report) Conclude() {
	r.Findings = firstLayerOnly(append([]Finding{}, r.Findings...))
	for i := range r.Findings {
		r.Controller.replaceCure(&r.Findings[i])
	}
	slices.SortFunc(r.Findings, CompareFindings)
	slices.SortFunc(r.Healthy, func(a, b Healthy) int { return CompareSubjects(a.Subject, b.Subject) })
	if r.Controller.Log != nil { // a report that was read back has only the lines that it quotes
		r.Log = r.Controller.quote(r.Findings)
	}

	r.Verdict = OK
	r.Summary = Summary{VIPs: r.Summary.VIPs, Datapaths: r.Summary.Datapaths}
	counted := map[expect.Subject]bool{}
	count := func(f *Finding, counter *int) {
		if f.VIP != "" && !counted[f.Anywhere()] {
			counted[f.Anywhere()] = true
			*counter++
		}
	}
	for i := range r.Findings {
		switch f := &r.Findings[i]; {
		case f.IsError():
			r.Verdict = Broken
			count(f, &r.Summary.Broken)
		case r.leavesUnknown(f):
			if r.Verdict == OK {
				r.Verdict = Unknown
			}
			count(f, &r.Summary.Unverified)
		case f.Kind == NoBackends:
			count(f, &r.Summary.NoBackends)
		}
	}
	for i := range r.Known {
		count(&r.Known[i], &r.Summary.Known)
	}
}

// CompareFindings is their order in a report.
func CompareFindings(a, b Finding) int {
	if a.Severity != b.Severity {
		return a.Severity.Compare(b.Severity)
	}
	return cmp.Or(CompareSubjects(a.Subject, b.Subject),
		cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Key, b.Key))
}

// leavesUnknown reports whether f keeps the verdict from being OK.
func (r *Report) leavesUnknown(f *Finding) bool {
	if f.Kind != Converging {
		return f.Kind == Unverified
	}
	// On a busy node, some VIP or other is always changing.
	wholeDatapath := f.VIP == "" && f.Stage == ""
	return r.Judged.Narrowed || wholeDatapath
}

// firstLayerOnly leaves a VIP with a wrong row no other error. To make the
// bridge follow that row would not help, and may break what still works.
func firstLayerOnly(all []Finding) []Finding {
	wrongRows := map[place]int{}
	for i := range slices.Backward(all) {
		if f := &all[i]; f.IsError() && f.VIP != "" && f.Kind.Row().WrongRow {
			wrongRows[f.place()] = i
		}
	}
	if len(wrongRows) == 0 {
		return all
	}
	hidden := make([]bool, len(all))
	for i, f := range all {
		at, below := wrongRows[f.place()]
		if !below || f.Kind.Row().WrongRow || f.Severity == Warning {
			continue
		}
		row := &all[at]
		if f.Service != "" && f.Service != row.Service {
			continue // another Service may claim the address too, and its faults are its own
		}
		hidden[i] = true
		if f.IsError() && row.StandsFor == nil {
			row.StandsFor = []Finding{*row, f}
			row.Message += "; below the row, it is also " + string(f.Kind)
		}
	}
	kept := all[:0]
	for i, f := range all {
		if !hidden[i] {
			kept = append(kept, f)
		}
	}
	return kept
}

// AllLayers undoes the hiding that Conclude does, so that each error can settle by itself.
func AllLayers(findings []Finding) []Finding {
	all := make([]Finding, 0, len(findings))
	for _, f := range findings {
		if f.StandsFor != nil {
			all = append(all, f.StandsFor...)
		} else {
			all = append(all, f)
		}
	}
	return all
}
