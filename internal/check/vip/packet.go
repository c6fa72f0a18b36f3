package vip

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// firstPacket judges where a new connection's first packet ends.
func (j *judge) firstPacket(pr probe) judgement {
	j.send(&j.walk, pr, pr.Route)
	var r judgement
	switch w := &j.walk; {
	case w.Inconclusive():
		return unreadable(w)
	case j.borrowsPortless(pr):
		r = found(report.FlowMissing, nil, "no flow balances it, so the VIP without a port takes its connections")
		r = unserved(pr, ovn.HasNoFlow, r)
	case j.rewritesStatelessly(pr):
		r = j.statelessNAT(pr)
	case w.End == openflow.Grouped:
		r = j.balanced(pr)
	case w.End == openflow.Punted:
		punt := ovn.DecodePunt(w.Controller)
		r = punted(w, "new connections are")
		if punt.Handling == ovn.RaisesEvent && pr.shadowedByEvent() {
			r.remedy = report.FillPortlessVIP
		}
		r = unserved(pr, punt.Handling, r)
	case w.End == openflow.Dropped:
		r = unserved(pr, ovn.Drops, found(report.Dropped, w.Last.Flow, "a flow drops new connections"))
	case w.End == openflow.Missed:
		r = found(report.FlowMissing, nil, "no flow of table %d (%s) matches, so new connections are dropped",
			w.Last.Table, pr.Names[w.Last.Table])
		r = unserved(pr, ovn.HasNoFlow, r)
	default:
		r = j.unbalanced(pr)
	}
	if r.kind == report.NoBackends {
		r = j.withoutBackends(pr, r)
	}
	if r.kind != "" && r.kind != report.Unverified && r.handling != ovn.Rejects && r.handling != ovn.RaisesEvent {
		r.uncertain = r.uncertain || j.cutCouldExplain(pr, r)
	}
	return r
}

func unreadable(w *openflow.Walk) judgement {
	return judgement{kind: report.Unverified, flow: w.Last.Flow, message: analysis.Unreadable(w)}
}

// punted describes a walk that ended at the controller. Subject includes its verb.
func punted(w *openflow.Walk, subject string) judgement {
	effect := ovn.DecodePunt(w.Controller).Effect
	return found(report.Punted, w.Last.Flow, "%s sent to the controller, %s", subject, effect)
}

// unserved returns fault, unless the VIP is meant to have no backends.
func unserved(pr probe, handling ovn.Handling, fault judgement) judgement {
	if len(pr.group.Backends) > 0 {
		return fault
	}
	return emptyByIntent(pr.VIP, handling, fault.flow)
}

func emptyByIntent(v *expect.VIP, handling ovn.Handling, flow *openflow.Flow) judgement {
	why, cause := "no backends", ""
	switch {
	case v.Undefined != "":
		why = fmt.Sprintf("the template variable %s has no value here", v.Undefined)
	case v.Prefers && len(v.Listed) > 0:
		why = "it keeps to this node's backends, and none of those passes its health check"
	case len(v.Listed) > 0:
		why = "no backend is on this node"
	case v.Distributed && !v.HealthChecked && len(v.LeftOut) > 0:
		why = "no backend has a port mapping"
	case len(v.LeftOut) > 0 && v.LB.OctaviaID != "":
		why = "all of its members are offline, by their health monitor"
		cause = why
	case len(v.LeftOut) > 0:
		why = "no backend passes its health check"
		cause = why
	}
	r := found(report.NoBackends, flow, "%s: %s", why, handling.Text())
	r.handling, r.cause = handling, cause
	return r
}

// borrowsPortless reports whether the packet fell through to the flow of a VIP
// that has the same address and no port.
func (j *judge) borrowsPortless(pr probe) bool {
	last := j.walk.Last.Flow
	if pr.ID.Protocol == 0 || last == nil || last.Table != pr.Balancer || !pr.Serves(pr.ID.Portless()) {
		return false
	}
	key, ok := ovn.VIPOf(last)
	return ok && key == pr.ID.Portless() && pr.Installed.Naming(pr.ID) == nil
}

// shadowedByEvent reports whether OVN is meant to raise an event for the VIP's whole address.
func (pr probe) shadowedByEvent() bool {
	return slices.ContainsFunc(pr.Claims(pr.ID.Portless()), func(v *expect.VIP) bool {
		return v.Value == "" && v.LB.Event && !v.LB.Reject && v.Protocol() == pr.Protocol()
	})
}

// unbalanced explains a packet that left the balancing stage as it came.
func (j *judge) unbalanced(pr probe) judgement {
	missing := found(report.FlowMissing, nil, "no flow balances it, so new connections go on addressed to the VIP")
	if last := j.walk.Last.Flow; last != nil && last.Priority > 0 {
		missing.flow = last
		return unserved(pr, ovn.PassesOn, missing)
	}
	switch {
	case len(pr.group.Backends) == 0 || pr.Tracker == 0:
		return unserved(pr, ovn.HasNoFlow, missing)
	case j.leftToNodeDNS(pr):
		return judgement{exempt: true, remedy: report.AskNodeDNS, message: fmt.Sprintf(noteNodeDNS, pr.Addr.Addr())}
	case pr.Intent.InheritsAll:
		return j.inherited(pr, missing)
	case j.walk.Packet.Tracked():
		return missing
	}
	// Would the packet have been balanced if it had been through conntrack?
	packet := j.walk.Packet
	packet.Track()
	if pr.Router {
		ovn.SaveVIPInRegisters(&packet, pr.Addr)
	}
	extracted := packet
	j.aside.Run(j.Bridge, pr.Between(pr.Tracker+1, pr.Balancer), &packet)
	if j.aside.End != openflow.Grouped && !pr.Router { // a switch that does not track does not extract the port either
		ovn.ExtractVIP(&extracted, pr.protocol, pr.Addr.Port())
		j.aside.Run(j.Bridge, pr.Between(pr.Tracker+1, pr.Balancer), &extracted)
	}
	if j.aside.End != openflow.Grouped {
		return missing
	}
	r := found(report.ConntrackMissing, j.aside.Last.Flow,
		"its flow is installed, but packets skip conntrack and so never match it")
	j.noteBypass(pr, &r)
	return r
}

// noteBypass records the flows that chose whether the packet was tracked.
func (j *judge) noteBypass(pr probe, r *judgement) {
	if pr.Router {
		return
	}
	for _, table := range []uint8{pr.PreACL, pr.PreLB} {
		if f := j.walk.Winner(table); f != nil && f.Priority > 0 {
			r.bypass = append(r.bypass, f)
		} else if table == pr.PreLB {
			r.bare = table
		}
	}
}

// inherited judges a switch whose packets northd does not prepare for balancing, because it
// has only its routers' VIPs. The router serves them, but the bridge must
// still have the flow that northd made for the switch.
func (j *judge) inherited(pr probe, r judgement) judgement {
	packet := j.walk.Packet
	packet.Track()
	ovn.ExtractVIP(&packet, pr.protocol, pr.Addr.Port())
	j.aside.Run(j.Bridge, pr.Between(pr.Balancer, pr.Balancer), &packet)
	switch w := &j.aside; w.End {
	case openflow.Grouped:
		var group *openflow.Group
		group, r = j.installedGroup(w)
		if group != nil {
			r = j.compareGroup(pr, w, group)
			r.balanced, r.have = r.kind == "", ovn.BackendsOf(nil, group)
		}
	case openflow.Punted:
		effect := ovn.DecodePunt(w.Controller).Effect
		r = found(report.Punted, nil, "its flow sends new connections to the controller, %s", effect)
	case openflow.Dropped:
		r = found(report.Dropped, nil, "its flow drops new connections")
	case openflow.Uninterpreted, openflow.Looped:
		return unreadable(w)
	}
	if !r.failed() {
		return r
	}
	if f := j.aside.Last.Flow; f != nil && f.Priority > 0 {
		r.flow = f
	}
	flows, known := j.LogicalFlows(pr.Datapath, pr.ID)
	if known && !anyPermitted(pr.Datapath, pr.VIP, flows) {
		return judgement{} // ovn-northd lost a flow that no packet uses, which is harmless
	} else if !known {
		return needsLogicalFlow("which flows a switch inherits")
	}
	return r
}

// balanced checks a packet that reached a group: conntrack first, then the group, then what follows it.
func (j *judge) balanced(pr probe) judgement {
	group, r := j.installedGroup(&j.walk)
	if group == nil {
		return r
	}
	ct := j.walk.LastCT
	translatesRest := ct != nil && ct.NAT != openflow.NoNAT && ct.Zone.SameBits(pr.Zone)
	if len(pr.group.Backends) > 0 && !translatesRest {
		r = found(report.ConntrackMissing, nil, "a connection's first packet is balanced, but the rest are lost: "+
			"no conntrack lookup with NAT in its zone comes first")
		j.noteBypass(pr, &r)
		if pr.Intent.InheritsAll {
			r.remedy = report.AttachToSwitch
		}
	} else {
		r = j.compareGroup(pr, &j.walk, group)
	}
	if r.kind == "" {
		r = j.affinityAndHairpin(pr, group, r)
	}
	r.balanced = r.kind == ""
	if r.flow == nil {
		r.flow = j.walk.Last.Flow
	}
	if !r.balanced && r.have == nil {
		r.have = ovn.BackendsOf(nil, group)
	}
	return r
}

// affinityAndHairpin checks what else a VIP with the right group needs. It returns healthy if that is there.
func (j *judge) affinityAndHairpin(pr probe, g *openflow.Group, healthy judgement) judgement {
	if pr.LB.Affinity && !pr.overlaps {
		if r := j.affinity(pr, g); r.kind != "" {
			return r
		}
	}
	// Releases that tolerate a malformed list make no hairpin flows for it.
	if !pr.Router && pr.Problem == "" {
		if r := j.hairpin(pr, g); r.kind != "" {
			return r
		}
	}
	return healthy
}

func (j *judge) installedGroup(w *openflow.Walk) (*openflow.Group, judgement) {
	if group := j.Bridge.Groups[w.Group]; group != nil {
		return group, judgement{}
	}
	// Open vSwitch never holds a flow whose group is absent.
	r := found(report.Unverified, w.Last.Flow, "its flow uses a group that the evidence lacks: "+
		"the group dump is missing, cut or from another moment, or the group is too large for ovs-ofctl")
	r.transient = true
	return nil, r
}

// cutCouldExplain reports whether a fault of the first packet may lie in the
// dump alone. Most subroutines lie beyond a whole dump's last table, because
// they are empty, so their absence counts only where it would show: when the
// VIP's own flow is there, and the packet lacks what that flow matches on.
func (j *judge) cutCouldExplain(pr probe, r judgement) bool {
	inSubroutine := false
	for _, step := range j.walk.Steps {
		if j.Coverage.MayLack(step.Table) {
			if pr.IsStage(step.Table) {
				return true
			}
			inSubroutine = true
		}
	}
	if !inSubroutine || r.kind == report.ConntrackMissing {
		return false
	}
	own, winner := pr.Installed.Naming(pr.ID), j.walk.Winner(pr.Balancer)
	return own != nil && winner != nil && winner.Priority < own.Priority
}
