package vip

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// withoutBackends compares what the bridge does with an empty VIP with its
// logical flow. Releases differ too much on the row alone. Clients of a VIP that fails
// to reject hang, which is an error; a lost event is a warning.
func (j *judge) withoutBackends(pr probe, empty judgement) judgement {
	asked := empty.handling
	switch {
	case pr.Undefined != "", pr.LB.Template && pr.Value != "", len(pr.Listed) > 0:
		// northd sees backends, and ovn-controller finds none.
	case pr.LB.Reject:
		asked = ovn.Rejects
	case pr.LB.Event && pr.Value == "" && !pr.LB.Template && pr.protocol != 0:
		asked = ovn.RaisesEvent
	}
	if asked == empty.handling || pr.Intent.InheritsAll {
		return empty
	}
	flows, known := j.LogicalFlows(pr.Datapath, pr.ID)
	if len(flows) == 0 || flows[0].Handling != asked {
		empty.undecided = !known
		return empty
	}
	r := found(report.FlowMissing, empty.flow, "it has no backends, and new connections should be %s; instead: %s",
		asked.Text(), empty.handling.Text())
	if empty.handling == ovn.Drops {
		r.kind = report.Dropped
	}
	leftUntracked := j.walk.End == openflow.Left && !j.walk.Packet.Tracked()
	if own := pr.Installed.Naming(pr.ID); asked == ovn.Rejects && leftUntracked && own != nil && own != empty.flow {
		r.kind = report.ConntrackMissing
		j.noteBypass(pr, &r)
	}
	if asked != ovn.Rejects {
		r.severity = report.Warning
	}
	r.vip = pr.VIP
	tooNew := slices.ContainsFunc(flows, func(l *ovn.LogicalFlow) bool { return l.Unknown != "" })
	if cause := j.cause(pr.Datapath, r); cause.layer != report.OpenFlow || cause.undecided || tooNew {
		empty.undecided = cause.undecided
		return empty // the bridge may be doing what the southbound database asks
	}
	return r
}
