package audit

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

const (
	// Beyond either of these, the differences in one stage are one finding.
	mostSubjects, mostDifferences = 5, 99
	// A message names a few of its differences, and a finding lists more.
	mostNamed, mostListed = 3, 100
)

// findings reports the differences of each kind, datapath and stage: subject by
// subject if they are few, and else together.
func findings(differences []difference) (all []report.Finding) {
	byStage := func(a, b difference) int {
		return cmp.Or(cmp.Compare(a.datapathKey(), b.datapathKey()), cmp.Compare(a.stage, b.stage),
			cmp.Compare(a.kind, b.kind), cmp.Compare(a.severity(), b.severity()))
	}
	bySubject := func(a, b difference) int {
		return cmp.Or(cmp.Compare(a.subject, b.subject), cmp.Compare(a.problem, b.problem))
	}
	slices.SortFunc(differences, func(a, b difference) int {
		return cmp.Or(byStage(a, b), bySubject(a, b), cmp.Compare(a.item, b.item), cmp.Compare(a.identity, b.identity))
	})
	for _, stage := range runs(differences, byStage) {
		subjects := runs(stage, bySubject)
		crowded := len(subjects) > mostSubjects || len(stage) > mostDifferences
		if crowded && len(subjects) > 1 {
			all = append(all, aboutStage(stage, subjects))
			continue
		}
		for _, subject := range subjects {
			all = append(all, aboutSubject(subject))
		}
	}
	return all
}

// runs cuts sorted differences into those that compare equal.
func runs(sorted []difference, compare func(a, b difference) int) (all [][]difference) {
	for start, end := 0, 1; start < len(sorted); end++ {
		if end == len(sorted) || compare(sorted[start], sorted[end]) != 0 {
			all, start = append(all, sorted[start:end]), end
		}
	}
	return all
}

// newFinding fills in what some differences of one stage have in common.
func newFinding(differences []difference) report.Finding {
	first := differences[0]
	f := report.Finding{
		Kind: first.kind, Severity: first.severity(), Layer: report.OpenFlow, Stage: first.stage,
		Remedy: cmp.Or(first.remedy, report.RestartController), Flow: report.FlowText(first.flow),
		Owner: first.origin.owner(), Fails: first.effect.fails,
	}
	f.Service = first.origin.service()
	if first.datapath != nil {
		f.Datapath, f.DatapathKey = first.datapath.Name, first.datapath.Key
	}
	if first.logicalFlow != nil {
		f.LogicalFlow = first.logicalFlow.String()
	}
	for _, d := range differences {
		f.Parts = append(f.Parts, d.identity)
		if d.origin.UUID != first.origin.UUID && d.origin.owner() != f.Owner {
			f.Owner, f.Service = "", ""
		}
		// Of the two, traffic that passes is the one that nobody else will notice.
		if d.effect.fails == failsOpen {
			f.Fails = failsOpen
		}
	}
	return f
}

func aboutSubject(differences []difference) report.Finding {
	first, f := differences[0], newFinding(differences)
	f.Key = fmt.Sprintf("%s/%08x", first.stage, crc32.ChecksumIEEE([]byte(first.subject+first.problem)))
	f.Message = inStage(first.stage, sentence(differences))
	listed := items(differences)
	f.Differences = listed[:min(len(listed), mostListed)]
	return f
}

var stageProblems = map[report.Kind]string{
	report.LogicalFlowMissing: "%d logical flows or rules are not wholly installed",
	report.PortFlowMissing:    "ports lack flows in %d cases",
	report.StaleFlow:          "flows are stale in %d cases",
	report.ForeignFlow:        "%d flows were not installed by ovn-controller",
}

func aboutStage(differences []difference, subjects [][]difference) report.Finding {
	first, f := differences[0], newFinding(differences)
	f.Key = fmt.Sprintf("%s/%s/%s", first.stage, first.kind, first.severity())
	rank := map[string]int{failsOpen: -1} // those come first
	slices.SortStableFunc(subjects, func(a, b []difference) int {
		return rank[a[0].effect.fails] - rank[b[0].effect.fails]
	})
	for _, subject := range subjects[:min(len(subjects), mostListed)] {
		f.Differences = append(f.Differences, sentence(subject))
	}
	named := f.Differences[:min(len(subjects), mostNamed)]
	f.Message = inStage(first.stage, fmt.Sprintf(stageProblems[first.kind], len(subjects))+": "+strings.Join(named, "; "))
	if more := len(subjects) - len(named); more > 0 {
		f.Message += fmt.Sprintf("; and %d more", more)
	}
	return f
}

// inStage adds a logical stage or a table. A port's problem says its own.
func inStage(stage, text string) string {
	if strings.ContainsAny(stage, "_0123456789") {
		return "in " + stage + ", " + text
	}
	return text
}

// sentence describes differences that have the same subject and problem.
func sentence(differences []difference) string {
	d := differences[0]
	text := d.subject
	if owner := d.origin.owner(); owner != "" {
		text += ", made for " + owner + ","
	}
	text += " " + d.problem
	if listed := items(differences); len(listed) > 0 {
		text += " " + plaintext.List(listed, mostNamed)
	}
	if d.effect.text != "" {
		text += ", so " + d.effect.String()
	}
	return text
}

func items(differences []difference) (listed []string) {
	for _, d := range differences {
		if d.item != "" {
			listed = append(listed, d.item)
		}
	}
	return slices.Compact(listed)
}
