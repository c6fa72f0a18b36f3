package delivery

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// reportUnfollowed says once, for all VIPs, what was not followed to its end.
func reportUnfollowed(targets []target, tasks []task, result *analysis.Result) {
	clientless, reasons, unfollowed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i := range targets {
		if t := &targets[i]; len(t.clients) == 0 && t.ingressFault == nil && t.unused == "" {
			clientless[t.datapath.Name] = true
		}
	}
	for _, t := range tasks {
		switch t.outcome.status {
		case notFollowed:
			reasons[t.outcome.cause], unfollowed[t.target.datapath.Name] = true, true
		case noClient:
			clientless[t.target.datapath.Name] = true
		}
	}
	if len(clientless) > 0 {
		result.Note("some packets were not followed to the backends, for want of a client on " + plaintext.List(slices.Sorted(maps.Keys(clientless)), mostNamed))
	}
	for _, reason := range slices.Sorted(maps.Keys(reasons))[:min(mostNamed, len(reasons))] {
		result.Note("some packets were not followed to the backends: " + reason)
	}
	maps.Copy(unfollowed, clientless)
	result.GaveUpOn = slices.Sorted(maps.Keys(unfollowed))
	result.Unrouted = listUnrouted(tasks)
	result.Findings = append(result.Findings, SumUpUnrouted(result.Unrouted)...)
}

// listUnrouted sizes its list first, since all backends may be in it.
func listUnrouted(tasks []task) []analysis.Unrouted {
	tasks = slices.DeleteFunc(tasks, func(t task) bool { return t.outcome.status != unrouted })
	all := make([]analysis.Unrouted, len(tasks))
	for i, t := range tasks {
		all[i] = analysis.Unrouted{VIP: t.target.Addr.Addr(), Backend: t.to().Addr()}
	}
	return all
}

// SumUpUnrouted returns one finding for all of them, or none. It reorders them.
func SumUpUnrouted(all []analysis.Unrouted) []report.Finding {
	slices.SortFunc(all, func(a, b analysis.Unrouted) int { return a.Backend.Compare(b.Backend) })
	var named []string
	count := 0
	for i, u := range all {
		if i > 0 && u.Backend == all[i-1].Backend {
			continue
		}
		count++
		if len(named) <= mostNamed {
			named = append(named, u.Backend.String())
		}
	}
	list := strings.Join(named, ", ")
	switch {
	case count == 0:
		return nil
	case count > len(named):
		list = fmt.Sprintf("%s and %d more", strings.Join(named[:mostNamed], ", "), count-mostNamed)
	}
	return []report.Finding{{
		Kind: report.BackendUnreachable, Severity: report.Info, Message: "this node knows no port and no route for the backends at " + list,
	}}
}
