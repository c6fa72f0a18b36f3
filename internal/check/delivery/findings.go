package delivery

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// mostNamed is how many backends, causes or datapaths a message names.
const mostNamed = 3

// kindOrder is the order in which a connection meets them.
var kindOrder = []report.Kind{
	report.ForeignFlow, report.VIPUnreachable, report.Denied, report.BackendUnreachable, report.ReplyLost,
}

// A fault is the outcome for one backend, from one class.
type fault struct {
	backend netip.AddrPort
	*outcome
	alarm alarm
	// from names the clients, unless they are the target's own and all fail.
	from string
	// isElsewhere is set if another node is at fault.
	isElsewhere bool
}

// describe says whom it befalls too.
func (f fault) describe() string {
	text := f.String()
	if f.isElsewhere {
		text = "on " + f.AtFault.Name() + ", " + text
	}
	if f.from != "" {
		text = "from " + f.from + ", " + text
	}
	return text
}

func (c *checker) newFault(t task) fault {
	f := fault{backend: t.to(), outcome: t.outcome, alarm: c.alarmFor(t.outcome, t.class, t.target)}
	f.isElsewhere = f.AtFault != nil && f.AtFault != c.Node
	switch k := t.class; {
	case f.alarm == none:
	case k.role == named:
		f.from = c.pass.Target.Client
	case f.onlySome:
		f.from = f.client.String()
	case t.target.isOwn(k):
	case k.uplink != nil:
		f.from = "outside, by " + k.uplink.Gateway.Name
	default:
		f.from = k.datapath.String()
	}
	return f
}

func (c *checker) reportFaults(targets []target, result *analysis.Result) {
	for i := range targets {
		t := &targets[i]
		for _, faults := range t.alarms() {
			result.Add(c.finding(t, faults))
		}
		for _, f := range t.faults {
			result.Wants.All = result.Wants.All || f.Unexplained
		}
	}
	if c.LeftScope.Load() {
		result.Add(report.Finding{
			Kind: report.Unverified, Remedy: report.CheckWholeNode,
			Message: "only this Service's flows were read, and its packets are translated to further addresses",
		})
	}
}

// ingress returns the fault that keeps clients from sending to t at all, if there is one.
func (t *target) ingress() []fault {
	switch {
	case t.ingressFault == nil:
		return nil
	case t.ingressFault.Status == follow.Broken:
		return []fault{{outcome: &outcome{Outcome: *t.ingressFault}, alarm: failure}}
	}
	return []fault{{outcome: &outcome{Outcome: *t.ingressFault}, alarm: warning}}
}

// alarms returns a target's errors as one group if it has any, or else its
// inconclusive connections, and otherwise its warnings, grouped by kind.
func (t *target) alarms() (groups [][]fault) {
	faults := append(t.ingress(), t.faults...)
	slices.SortStableFunc(faults, func(a, b fault) int {
		byKind := slices.Index(kindOrder, a.Kind) - slices.Index(kindOrder, b.Kind)
		return cmp.Or(cmp.Compare(b.alarm, a.alarm), byKind, cmp.Compare(a.from, b.from), a.backend.Compare(b.backend))
	})
	// What befalls one class, the next need not repeat.
	type told struct {
		backend netip.AddrPort
		cause   string
	}
	seen := map[told]bool{}
	for _, f := range faults {
		what := told{f.backend, cmp.Or(f.Cause, f.Symptom)}
		if seen[what] || f.alarm < faults[0].alarm {
			continue
		}
		seen[what] = true
		isOtherWarning := len(groups) > 0 && f.alarm == warning && f.Kind != groups[len(groups)-1][0].Kind
		if len(groups) == 0 || isOtherWarning {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], f)
	}
	return groups
}

// finding takes its kind, cause and remedy from the first fault.
func (c *checker) finding(t *target, faults []fault) report.Finding {
	first := faults[0]
	f := first.Finding()
	f.Severity, f.Subject = report.Error, t.subject()
	f.Message, f.Remedy = first.describe(), f.Remedy.For(t.LB)
	f.Want = endpoint.Strings(t.backends)
	if first.onlySome && first.client.Addr != first.backend.Addr() { // a hairpin's cause says whose it is
		f.Cause = "from " + first.from + ", " + f.Cause
	}
	if first.isElsewhere {
		f.Cause = "on " + first.AtFault.Name() + ", " + f.Cause
		f.Remedy = report.TraceToOtherNode // its cure must not be run on this one
	}
	// A pod that is going fails for a moment, and the next to go may fail alike.
	for _, fault := range faults {
		f.Parts = append(f.Parts, fmt.Sprint(fault.backend, fault.describe()))
	}
	switch first.alarm {
	case warning:
		f.Severity = report.Warning
	case doubt:
		f = inDoubt(f, &first.Outcome)
	}
	// A flow that is not OVN's, or is not understood, stays while the backends change.
	if first.Flow != nil && slices.Contains([]report.Kind{report.ForeignFlow, report.Unverified}, f.Kind) {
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
		cause := fault.describe()
		if backends[cause] == nil {
			causes = append(causes, cause)
		}
		backends[cause] = append(backends[cause], c.describeBackend(t, fault))
	}
	working := slices.DeleteFunc(slices.Clone(t.backends), func(b netip.AddrPort) bool { return failing[b] })
	f.Have = endpoint.Strings(working)
	if first.Kind == report.VIPUnreachable {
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
func inDoubt(f report.Finding, o *follow.Outcome) report.Finding {
	f = f.Doubted("", cmp.Or(o.Remedy, report.TraceByHand))
	f.Transient = true
	return f
}

func distinct(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}
