package delivery

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// isForeign reports whether ovn-controller surely did not install the flow that won a lookup.
// It gives a cookie to each flow of a stage or of a pod's input, and none of those outputs a packet.
func (l *leg) isForeign(lookup *openflow.Lookup) bool {
	f, in := lookup.Flow, l.arrivedBy.Port
	fromPod := in != nil && in.Type == topology.VIF
	switch {
	case f == nil, f.Priority == 0 && len(f.Actions) == 0:
		return false
	case f.Table == 0 && len(l.hops) == 0 && len(f.Actions) > 0:
		return true // OVN's input flows all lead to a datapath
	case f.Table == 0 && !fromPod:
		return false
	case f.Table > 0 && !l.stages.Of(l.at(lookup.Hop), f.Table).Logical:
		return false
	}
	return f.Cookie == 0 || slices.ContainsFunc(f.Actions, outputs)
}

func outputs(action openflow.Action) bool {
	switch action.(type) {
	case openflow.Output, openflow.Normal:
		return true
	}
	return false
}

// withForeignFlow revises an outcome, which takes every flow for OVN's own, if the packet met one that is not.
func (l *leg) withForeignFlow(o outcome) outcome {
	if l.foreign == nil {
		return o
	}
	flow := l.foreign.Flow
	where := l.stages.Describe(l.at(l.foreign.Hop), flow.Table)
	tookIt := flow == l.End.Flow
	hasCause := flow.Table > 0 && !o.unexplained
	switch {
	case o.status == broken && hasCause, o.status == broken && len(flow.Actions) == 0:
		o.foreign = tookIt
	case tookIt && l.surelyLost(o):
		o = because(broken, "a flow in %s that ovn-controller did not install takes the %s", where, l.noun()).
			fix(report.OpenFlow, report.FindFlowWriter).as(report.ForeignFlow)
		o.flow, o.foreign = flow, true
	case o.status >= inconclusive:
	case tookIt, o.status != delivered && o.status != byDesign:
		o = because(inconclusive, "a flow in %s that ovn-controller did not install may divert the %s", where, l.noun())
		o.flow, o.remedy = flow, report.FindFlowWriter
	}
	return o
}

// surelyLost reports whether a packet whose last flow is foreign cannot arrive.
func (l *leg) surelyLost(o outcome) bool {
	if l.Opaque == "" {
		return o.status != delivered
	}
	// NORMAL forwards by MAC. That does not route, balance or undo NAT, which
	// are still to come until the packet has passed its first switch's ingress.
	onlyNormal := l.Opaque == openflow.Normal{}.String() && len(l.End.Flow.Actions) == 1
	isEarly := l.End.Hop <= 0 && !l.lastStage().Egress && !l.arrivedBy.IsTunnel()
	return onlyNormal && isEarly
}

// uninterpreted quotes the flow that has what the evaluator stopped at.
func (l *leg) uninterpreted() outcome {
	o := because(inconclusive, "the %s meets %.80s, which ovnverify does not interpret", l.noun(), l.Opaque)
	o.flow = l.End.Flow
	for i := range slices.Backward(l.Lookups) {
		if f := l.Lookups[i].Flow; f != nil && strings.Contains(f.String(), l.Opaque) {
			o.flow = f
			break
		}
	}
	return o
}

// followEachTie is like follow, but doubts a connection that only one of several tied flows diverts.
func (f *follower) followEachTie(conn connection) outcome {
	best := f.follow(conn)
	for rival, rivals := 0, f.trip.Rivals; best.status < inconclusive && rivals > 0 && rival <= rivals; rival++ {
		if o := f.worstChoice(rival); o.foreign || o.status == inconclusive {
			return o.unproven("flows tie, and Open vSwitch may take either", report.FindFlowWriter)
		}
	}
	return best
}

// reportDivertedPods finds the flows that take the packets of only some pods, which the few
// clients of each VIP would miss. Each pod tries one connection that works for those.
func (f *follower) reportDivertedPods(targets []target, result *analysis.Result) {
	tried := map[podsOn]bool{}
	for i := range targets {
		t := &targets[i]
		on := podsOn{t.datapath, t.Addr.Addr().Is6()}
		if tried[on] || t.datapath.Router || len(t.alarms()) > 0 {
			continue
		}
		tried[on] = true
		outcomes, ports := map[string]outcome{}, map[string][]string{}
		for _, from := range f.podsOf(on.datapath, on.ipv6).all {
			isOther := func(b netip.AddrPort) bool { return !slices.Contains(f.Owners[b.Addr()], from.port) }
			backend := slices.IndexFunc(t.backends, isOther)
			if backend < 0 {
				continue
			}
			if o := f.followEachTie(connection{t, t.backends[backend], from}); o.foreign || o.status == inconclusive {
				flow := report.FlowText(o.flow)
				outcomes[flow], ports[flow] = o, append(ports[flow], from.port.Name)
			}
		}
		for _, flow := range slices.Sorted(maps.Keys(outcomes)) {
			o, names := outcomes[flow], distinct(ports[flow])
			finding := report.Finding{
				Kind: report.ForeignFlow, Severity: report.Error, Layer: report.OpenFlow, Remedy: report.FindFlowWriter,
				Subject: f.local[t.datapath].Subject(), Key: flow, Flow: flow, Cause: o.String(),
				Message: "for connections from " + plaintext.List(names, mostNamed) + ", " + o.String(),
			}
			if !o.foreign {
				finding = inDoubt(finding, &o)
			}
			// The other address family may have met it too.
			if !slices.ContainsFunc(result.Findings, func(other report.Finding) bool {
				return other.Key == flow && other.Subject == finding.Subject
			}) {
				result.Add(finding)
			}
		}
	}
}
