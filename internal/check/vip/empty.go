package vip

import (
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// withoutBackends compares what the bridge does with an empty VIP with what its row asks for.
// It is an error if clients hang that should be refused, or if packets go on that should be dropped.
func (j *judge) withoutBackends(pr probe, empty judgement) judgement {
	asked := pr.WhenEmpty()
	// ovn-controller cannot parse a template's event, and a VIP without a port has one for one protocol.
	eventMayLack := asked == ovn.RaisesEvent && (pr.LB.Template || pr.protocol == 0)
	shadowed := empty.handling == ovn.RaisesEvent && pr.shadowedByEvent()
	if asked == "" || asked == empty.handling || eventMayLack || shadowed || pr.Intent.InheritsAll {
		return empty
	}
	flows, known := j.LogicalFlows(pr.Datapath, pr.ID)
	if slices.ContainsFunc(flows, func(l *ovn.LogicalFlow) bool { return l.Unknown != "" }) {
		return empty
	}
	if len(flows) > 0 && pr.Permits(pr.Datapath, flows[0]) {
		// Releases differ on the row, so the logical flow decides.
		// Some write another action before the drop, which ovn-controller then refuses.
		own := flows[0]
		refused := own.Handling == ovn.Drops && strings.HasSuffix(own.Actions, "; drop;")
		if own.Handling == empty.handling || own.Handling == ovn.PassesOn || refused {
			return empty
		}
		asked = own.Handling
	}
	r := found(report.FlowMissing, empty.flow, "it has no backends, and new connections should be %s; instead: %s",
		asked.Text(), empty.handling.Text())
	r.vip = pr.VIP
	if empty.handling == ovn.Drops {
		r.kind = report.Dropped
	}
	goesOn := j.walk.End == openflow.Left
	own := pr.Installed.Naming(pr.ID)
	if asked != ovn.RaisesEvent && goesOn && !j.walk.Packet.Tracked() && own != nil && own != empty.flow {
		r.kind = report.ConntrackMissing
		j.noteBypass(pr, &r)
	}
	if leaks := asked == ovn.Drops && goesOn; asked != ovn.Rejects && !leaks {
		r.severity = report.Warning
	}
	if !known || j.cause(pr.Datapath, r).undecided {
		empty.undecided = true
		return empty
	}
	return r
}
