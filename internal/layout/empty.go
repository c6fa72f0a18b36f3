package layout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// This file words what a first line says of Services that have no backends, or no VIP.

var fates = map[ovn.Handling]string{
	ovn.Rejects:     "every connection is refused",
	ovn.Drops:       "every connection is dropped",
	ovn.RaisesEvent: "a connection only raises an event",
}

func ofKind(findings []report.Finding, kind report.Kind) (alike []report.Finding) {
	for _, f := range findings {
		if f.Kind == kind {
			alike = append(alike, f)
		}
	}
	return alike
}

// whollyEmpty returns the findings of the owners that have no backend on any VIP.
func whollyEmpty(findings []report.Finding) []report.Finding {
	return slices.DeleteFunc(ofKind(findings, report.NoBackends), func(f report.Finding) bool {
		return f.Emptiness.Partly
	})
}

// emptyAnswer is the answer for one Service or VIP that leads nowhere. It is "" for any other.
// allEmpty says that no VIP that was asked about has backends, though others of its owner may.
func emptyAnswer(findings []report.Finding, allEmpty, withoutKubernetes bool) string {
	if noVIP := ofKind(findings, report.NoVIP); noVIP != nil {
		return fmt.Sprintf("%s has no VIP to check: %s", noVIP[0].Service, noVIP[0].Cause)
	}
	empty := ofKind(findings, report.NoBackends)
	owners := distinct(empty, owner)
	if len(owners) != 1 {
		return ""
	}
	text := owners[0] + " has no backends"
	if partly := len(whollyEmpty(empty)) == 0; partly && !allEmpty {
		return ""
	} else if partly {
		text += " for " + plaintext.List(distinct(empty, vips), 1)
	}
	text += ", so " + cmp.Or(fates[empty[0].Handling], "no connection works")
	if why := reasons(empty); why != "" {
		return text + ": " + why
	}
	if withoutKubernetes {
		return text + "; Kubernetes knows why"
	}
	return text
}

func reasons(empty []report.Finding) string {
	return cmp.Or(distinct(empty, func(f report.Finding) []string { return []string{f.Cause} })...)
}

// emptyOwners names those that have no backends, and says why if there is only one. It is "" if there is none.
func emptyOwners(findings []report.Finding) string {
	empty := whollyEmpty(findings)
	switch owners := distinct(empty, owner); {
	case len(owners) == 0:
		return ""
	case len(owners) > 1:
		return plaintext.List(owners, 2) + " have no backends"
	case reasons(empty) != "":
		return fmt.Sprintf("%s has no backends (%s)", owners[0], reasons(empty))
	default:
		return owners[0] + " has no backends"
	}
}

// emptyVIPs counts them for the first line of a node that is OK.
func emptyVIPs(r *report.Report) string {
	var text, more string
	if slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Emptiness.NoVIP }) {
		more = " more" // they are not among the verified
	}
	switch r.Summary.NoBackends {
	case 0:
		return ""
	case 1:
		text = "1" + more + " has no backends"
	default:
		text = fmt.Sprintf("%d%s have no backends", r.Summary.NoBackends, more)
	}
	if why := reasons(ofKind(r.Findings, report.NoBackends)); why != "" && r.Judged.Narrowed {
		return text + ": " + why
	}
	return text
}
