package follow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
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
	case f.Table == 0 && len(l.hops) == 0 && len(f.Actions) > 0 && !l.arrivedBy.IsTunnel():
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
func (l *leg) withForeignFlow(o Outcome) Outcome {
	if l.foreign == nil {
		return o
	}
	flow := l.foreign.Flow
	where := l.stages.Describe(l.at(l.foreign.Hop), flow.Table)
	tookIt := flow == l.End.Flow
	hasCause := flow.Table > 0 && !o.Unexplained
	switch {
	case o.Status == Broken && hasCause, o.Status == Broken && len(flow.Actions) == 0:
		o.Foreign = tookIt
	case tookIt && l.surelyLost(o):
		o = because(Broken, "a flow in %s that ovn-controller did not install takes the %s", where, l.noun()).
			fix(report.OpenFlow, report.FindFlowWriter).as(report.ForeignFlow)
		o.Flow, o.Foreign = flow, true
	case o.Status >= Inconclusive:
	case tookIt, o.Unbalanced, !slices.Contains([]Status{Delivered, Unseen, Denied}, o.Status):
		o = because(Inconclusive, "a flow in %s that ovn-controller did not install may divert the %s", where, l.noun())
		o.Flow, o.Remedy = flow, report.FindFlowWriter
	}
	return o
}

// surelyLost reports whether a packet whose last flow is foreign cannot arrive.
func (l *leg) surelyLost(o Outcome) bool {
	if l.Opaque == "" {
		return o.Status != Delivered
	}
	// NORMAL forwards by MAC. That does not route, balance or undo NAT, which
	// are still to come until the packet has passed its first switch's ingress.
	onlyNormal := l.Opaque == openflow.Normal{}.String() && len(l.End.Flow.Actions) == 1
	isEarly := l.End.Hop <= 0 && !l.lastStage().Egress && !l.arrivedBy.IsTunnel()
	return onlyNormal && isEarly
}

// lacksItsGroup reports whether the evaluator stopped at a group that is not in the dump.
func (l *leg) lacksItsGroup() bool {
	var id uint32
	_, err := fmt.Sscanf(l.Opaque, "group:%d", &id)
	return err == nil && l.bridge.Groups[id] == nil
}

// uninterpreted quotes the flow that has what the evaluator stopped at.
func (l *leg) uninterpreted() Outcome {
	if o, isStale := l.staleKey(); isStale {
		return o
	}
	o := because(Inconclusive, "the %s meets %.80s, which ovnverify does not interpret", l.noun(), l.Opaque)
	if l.lacksItsGroup() {
		o = because(Inconclusive, "the %s goes to %s, which the evidence lacks", l.noun(), l.Opaque).
			fix("", report.CollectAgain)
	}
	o.Flow = l.End.Flow
	for i := range slices.Backward(l.Lookups) {
		if f := l.Lookups[i].Flow; f != nil && strings.Contains(f.String(), l.Opaque) {
			o.Flow = f
			break
		}
	}
	return o
}
