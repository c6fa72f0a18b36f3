package ovnverify

import (
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/report"
)

type findingID struct {
	diff.Subject
	kind         diff.Kind
	key, message string
}

func identify(f diff.Finding) findingID {
	id := findingID{Subject: f.Subject, kind: f.Kind, key: f.Key}
	switch {
	case isMismatch(f) && f.DatapathKey != 0:
		id.Subject = onBridge(f.Subject)
	case f.Key != "", f.Severity == diff.Info: // a summary is the same finding, whatever it lists
	case f.Subject == (diff.Subject{}) || f.Kind == diff.SuspectConfig:
		id.message = f.Message // nothing else tells these apart
	}
	return id
}

// onBridge is as much of s as the bridge alone can tell. The datapath's name,
// and which of the rows with a VIP applies there, take the southbound database.
func onBridge(s diff.Subject) diff.Subject {
	return diff.Subject{Protocol: s.Protocol, VIP: s.VIP, DatapathKey: s.DatapathKey}
}

// unjudged holds the VIPs, datapaths or whole node that a report has no answer for.
type unjudged map[diff.Subject]bool

func (u unjudged) node() bool { return u[diff.Subject{}] }

func (u unjudged) hides(s diff.Subject) bool {
	return u.node() || u[diff.Subject{Datapath: s.Datapath, DatapathKey: s.DatapathKey}] || u[s]
}

func isDoubt(f diff.Finding) bool { return f.Kind == diff.Unverified || f.Kind == diff.Converging }

// needsSouthbound reports whether only a check with that database can find f.
func needsSouthbound(f diff.Finding) bool {
	return f.DatapathKey != 0 && !isDoubt(f) || slices.Contains([]diff.Kind{diff.OrphanGroup, diff.BackendUnreachable, diff.ForeignFlow}, f.Kind)
}

func needsKubernetes(f diff.Finding) bool {
	return report.Kind(f.Kind).Row().FoundBy == service.Check.Name
}

// changes compares a report with the findings that were open before it.
func changes(before []diff.Finding, report *diff.Report) (open, appeared, cleared []diff.Finding) {
	was, wasBroken := map[findingID]bool{}, map[diff.Subject]bool{}
	for _, f := range before {
		was[identify(f)] = true
		if isMismatch(f) {
			wasBroken[onBridge(f.Subject)] = true
		}
	}
	doubts := unjudged{}
	for _, f := range report.Findings {
		if isDoubt(f) || f.Kind == diff.DatapathMissing {
			doubts[f.Subject] = true
		}
	}
	// As when the southbound database is down.
	noDatapaths := doubts.node() && report.Summary.Datapaths == 0
	noServices := slices.ContainsFunc(report.Notes, func(note string) bool { return strings.HasPrefix(note, service.NotCompared) })

	is := map[findingID]bool{}
	for _, f := range report.Findings {
		if noDatapaths && isMismatch(f) && wasBroken[onBridge(f.Subject)] {
			continue // the earlier finding stays, and knows more
		}
		open = append(open, f)
		is[identify(f)] = true
		if !was[identify(f)] {
			appeared = append(appeared, f)
		}
	}
	for _, f := range before {
		switch {
		case is[identify(f)]:
		case isError(f) && doubts.hides(f.Subject), noDatapaths && needsSouthbound(f), noServices && needsKubernetes(f):
			open = append(open, f)
		default:
			cleared = append(cleared, f)
		}
	}
	return open, appeared, cleared
}

// keepServiceFindings takes back the clearing of those that only Kubernetes can clear.
func keepServiceFindings(open, gone []diff.Finding) (stillOpen, cleared []diff.Finding) {
	for _, f := range gone {
		if needsKubernetes(f) {
			open = append(open, f)
		} else {
			cleared = append(cleared, f)
		}
	}
	return open, cleared
}
