package delivery

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// mostNamed is how many backends, causes or datapaths a message names.
const mostNamed = 3

// kindOrder is the order in which a connection meets them.
var kindOrder = []report.Kind{
	report.ForeignFlow, report.VIPUnreachable, report.Denied, report.BackendUnreachable, report.ReplyLost,
}

func (c *checker) reportFaults(targets []target, result *analysis.Result) {
	reported := map[*topology.Port]bool{}
	for i := range targets {
		t := &targets[i]
		for _, faults := range t.alarms() {
			reported[faults[0].cutOff] = true
			result.Add(c.finding(t, faults))
			result.Wants.All = result.Wants.All || faults[0].unexplained
		}
	}
	if c.leftScope.Load() {
		result.Add(report.Finding{
			Kind: report.Unverified, Remedy: report.CheckWholeNode,
			Message: "only this Service's flows were read, and its packets are translated to further addresses",
		})
	}
	c.reportCutOffPods(reported, result)
}

// alarms returns a target's errors as one group if it has any, or else its
// inconclusive connections, and otherwise its warnings, grouped by kind.
func (t *target) alarms() (groups [][]fault) {
	var faults []fault
	if t.ingressFault != nil {
		faults = append(faults, fault{outcome: t.ingressFault})
	}
	faults = append(faults, t.faults...)
	slices.SortStableFunc(faults, func(a, b fault) int {
		byKind := slices.Index(kindOrder, a.kind) - slices.Index(kindOrder, b.kind)
		return cmp.Or(cmp.Compare(b.status, a.status), byKind, a.backend.Compare(b.backend))
	})
	if len(faults) > 0 && faults[0].status > suspect {
		worst := faults[0].status
		return [][]fault{slices.DeleteFunc(faults, func(f fault) bool { return f.status != worst })}
	}
	for i, f := range faults {
		if i == 0 || f.kind != faults[i-1].kind {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], f)
	}
	return groups
}

// finding takes its kind, cause and remedy from the first fault.
func (c *checker) finding(t *target, faults []fault) report.Finding {
	first := faults[0]
	f := report.Finding{
		Kind: first.kind, Severity: report.Error, Layer: first.layer, Subject: t.subject(),
		Remedy: first.remedy.For(t.LB), Cause: cmp.Or(first.cause, first.symptom), Message: first.String(),
		Flow: report.FlowText(first.flow), LogicalFlow: first.logicalFlow, Want: endpoint.Strings(t.backends),
	}
	// A pod that is going fails for a moment, and the next to go may fail alike.
	for _, fault := range faults {
		f.Parts = append(f.Parts, fmt.Sprint(fault.backend, fault.outcome))
	}
	switch first.status {
	case suspect:
		f.Severity = report.Warning
	case inconclusive:
		f = inDoubt(f, first.outcome)
	}
	// A flow that is not OVN's, or is not understood, stays while the backends change.
	if first.flow != nil && slices.Contains([]report.Kind{report.ForeignFlow, report.Unverified}, f.Kind) {
		f.Parts = append(f.Parts, f.Flow)
	}
	if !first.backend.IsValid() {
		return f
	}
	failing := make(map[netip.AddrPort]bool, len(faults))
	var causes []string
	backends := map[string][]string{}
	for _, fault := range faults {
		failing[fault.backend] = true
		cause := fault.String()
		if backends[cause] == nil {
			causes = append(causes, cause)
		}
		backends[cause] = append(backends[cause], c.describeBackend(t, fault))
	}
	working := slices.DeleteFunc(slices.Clone(t.backends), func(b netip.AddrPort) bool { return failing[b] })
	f.Have = endpoint.Strings(working)
	if first.kind == report.VIPUnreachable {
		return f
	}
	var parts []string
	for _, cause := range causes[:min(mostNamed, len(causes))] {
		parts = append(parts, fmt.Sprintf("backend %s: %s", plaintext.List(backends[cause], mostNamed), cause))
	}
	f.Message = strings.Join(parts, ". Also ")
	if len(causes) > mostNamed {
		f.Message += ". There are " + plaintext.Count(len(causes)-mostNamed, "more cause")
	}
	return f
}

// inDoubt makes f the finding of an inconclusive outcome. Parts of one sample that were read
// at different moments can contradict each other too, so it settles as an error does.
func inDoubt(f report.Finding, o *outcome) report.Finding {
	f = f.Doubted("", cmp.Or(o.remedy, report.TraceByHand))
	f.Transient = true
	return f
}

// reportCutOffPods reports the pods whose packets the bridge does not take,
// unless that is already the cause of a VIP's error.
func (c *checker) reportCutOffPods(reported map[*topology.Port]bool, result *analysis.Result) {
	for on, pods := range c.pods {
		for _, p := range pods.cutOff {
			o := noInput(c.Interfaces[p.OFPort()])
			if len(c.local[on.datapath].Served) > 0 && !reported[p] {
				reported[p] = true
				result.Add(report.Finding{
					Kind: report.VIPUnreachable, Layer: o.layer, Subject: c.local[on.datapath].Subject(), Key: p.Name,
					Cause: o.cause, Message: o.cause + ", so it reaches no VIP", Remedy: o.remedy,
				})
			}
		}
	}
}

func distinct(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}
