package delivery

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An Unrouted is a VIP's backend for which the node has no port and no route. A list
// of them is the check's Own result, so that a watch can renew a part of their one finding.
type Unrouted struct{ VIP, Backend netip.Addr }

// reportUnfollowed records what came of each VIP, and says once for all what was not followed to its end.
func (c *checker) reportUnfollowed(targets []target, tasks []task, result *analysis.Result) {
	whyNot := map[*target]string{}
	clientless, reasons := map[string]bool{}, map[string]bool{}
	leaveOut := func(t *target, why string) { whyNot[t] = max(why, whyNot[t]) } // the same, in whatever order
	for _, t := range tasks {
		switch {
		case t.outcome.Status != follow.NotFollowed || !t.target.isOwn(t.class):
		case t.outcome.client == nil:
			clientless[t.target.datapath.Name] = true
			leaveOut(t.target, withoutClient)
		default:
			reasons[t.outcome.Cause] = true
			leaveOut(t.target, t.outcome.Cause)
		}
	}
	hasClients := func(k *class) bool { return len(k.clients) > 0 }
	for i := range targets {
		t := &targets[i]
		why := whyNot[t]
		meant := t.classes
		if !t.datapath.Router {
			meant = meant[:t.own]
		}
		if !slices.ContainsFunc(meant, hasClients) && t.ingressFault == nil && t.unused == "" {
			clientless[t.datapath.Name], why = true, withoutClient
		}
		switch alarms := t.alarms(); {
		case len(alarms) > 0 && alarms[0][0].alarm == failure:
			result.Record(c.Local[t.datapath], t.VIP, analysis.Failed, "")
		case len(alarms) > 0 && alarms[0][0].alarm == doubt:
			result.Record(c.Local[t.datapath], t.VIP, analysis.NotJudged, alarms[0][0].Cause)
		case why != "":
			result.Record(c.Local[t.datapath], t.VIP, analysis.NotJudged, why)
		default:
			result.Record(c.Local[t.datapath], t.VIP, analysis.Passed, "")
		}
	}
	c.reportAbsentPods(targets, result)
	if len(clientless) > 0 {
		result.Note("some packets were not followed to the backends: " + withoutClient + " on " +
			plaintext.List(slices.Sorted(maps.Keys(clientless)), mostNamed))
	}
	for _, reason := range slices.Sorted(maps.Keys(reasons))[:min(mostNamed, len(reasons))] {
		result.Note("some packets were not followed to the backends: " + reason)
	}
	unrouted := listUnrouted(tasks)
	result.Findings, result.Own = append(result.Findings, SumUpUnrouted(unrouted)...), unrouted
}

// reportAbsentPods tells a switch whose pods are all out of order from one that has none on this node.
func (c *checker) reportAbsentPods(targets []target, result *analysis.Result) {
	absent, seen := map[*topology.Datapath][]string{}, map[*topology.Datapath][2]bool{}
	withoutBinding := sync.OnceValue(c.portsWithoutBinding)
	for i := range targets {
		t := &targets[i]
		families, family := seen[t.datapath], t.Addr.Addr().BitLen()/128
		if t.datapath.Router || families[family] {
			continue
		}
		families[family] = true
		seen[t.datapath] = families
		own := t.classes[:t.own]
		if slices.ContainsFunc(own, func(k *class) bool { return len(k.hosts) > 0 }) {
			continue
		}
		names := slices.Clone(withoutBinding())
		for _, k := range own {
			names = append(names, k.absent...)
		}
		if len(names) > 0 {
			absent[t.datapath] = append(absent[t.datapath], names...)
		}
	}
	for d, names := range absent {
		result.Add(report.Finding{
			Kind: report.Unverified, Subject: c.Local[d].Subject(), Transient: true, Remedy: report.LookAtPods,
			Message: "no packet was followed, since none of these ports is plugged in, claimed and up: " +
				plaintext.List(distinct(names), mostNamed),
		})
	}
}

// portsWithoutBinding names those that are plugged in here, and that only the northbound database has.
func (c *checker) portsWithoutBinding() (names []string) {
	plugged := map[string]bool{}
	for _, iface := range c.pass.Interfaces {
		plugged[iface.LogicalPort] = true
	}
	for _, row := range c.pass.Northbound.Rows("Logical_Switch_Port") {
		if name := row.String("name"); plugged[name] && c.Ports[name] == nil {
			names = append(names, name)
		}
	}
	return names
}

// listUnrouted sizes its list first, since all backends may be in it.
func listUnrouted(tasks []task) []Unrouted {
	tasks = slices.DeleteFunc(tasks, func(t task) bool { return t.outcome.Status != follow.Unrouted || t.outcome.Port != nil })
	all := make([]Unrouted, len(tasks))
	for i, t := range tasks {
		all[i] = Unrouted{VIP: t.target.Addr.Addr(), Backend: t.to().Addr()}
	}
	return all
}

// SumUpUnrouted returns one finding for all of them, or none. It reorders them.
func SumUpUnrouted(all []Unrouted) []report.Finding {
	slices.SortFunc(all, func(a, b Unrouted) int { return a.Backend.Compare(b.Backend) })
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
		Kind: report.BackendUnreachable, Severity: report.Info,
		Message: "this node knows no port and no route for the backends at " + list,
	}}
}
