package watch

import (
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// An identity is what makes two reports' findings the same one, so that it appears and clears once.
type identity struct {
	expect.Subject
	kind         report.Kind
	key, message string
}

func identify(f report.Finding) identity {
	id := identity{Subject: f.Subject, kind: f.Kind, key: f.Key}
	switch {
	case isFault(f) && f.DatapathKey != 0:
		id.Subject = onBridge(f.Subject)
	case f.Key != "", f.Severity == report.Info: // a summary is the same finding, whatever it lists
	case f.Subject == (expect.Subject{}) || f.Kind == report.SuspectConfig:
		id.message = f.Message // nothing else tells these apart
	}
	return id
}

func isFault(f report.Finding) bool { return f.IsError() && f.IsMismatch() }

// onBridge is as much of s as the bridge alone can tell. The datapath's name,
// and which of the rows with a VIP applies there, take the southbound database.
func onBridge(s expect.Subject) expect.Subject {
	return expect.Subject{Protocol: s.Protocol, VIP: s.VIP, DatapathKey: s.DatapathKey}
}

// changes compares a report with the findings that were open before it.
func changes(before []report.Finding, r *report.Report) (open, appeared, cleared []report.Finding) {
	was, wasBroken := map[identity]bool{}, map[expect.Subject]bool{}
	for _, f := range before {
		was[identify(f)] = true
		if isFault(f) {
			wasBroken[onBridge(f.Subject)] = true
		}
	}
	noDatapaths := !r.Judged.Ran(vip.Check.Name) // as when the southbound database is down
	is := map[identity]bool{}
	for _, f := range r.Findings {
		if noDatapaths && isFault(f) && wasBroken[onBridge(f.Subject)] {
			continue // the earlier finding stays, and knows more
		}
		open = append(open, f)
		is[identify(f)] = true
		if !was[identify(f)] {
			appeared = append(appeared, f)
		}
	}
	// A watch's question stays the same, so all that it ever found lies within that.
	ofAnything := report.Report{Findings: r.Findings, Judged: report.Judged{Checks: r.Judged.Checks, Gaps: r.Judged.Gaps}}
	wouldShow := ofAnything.WouldShow()
	isGone := func(f report.Finding) bool {
		switch {
		case f.IsError():
			return wouldShow(&f)
		case f.Kind.Row().Doubt:
			return true
		case noDatapaths && f.DatapathKey != 0:
			return false
		}
		return r.Judged.Ran(f.FoundBy())
	}
	for _, f := range before {
		switch {
		case is[identify(f)]:
		case isGone(f):
			cleared = append(cleared, f)
		default:
			open = append(open, f)
		}
	}
	return open, appeared, cleared
}
