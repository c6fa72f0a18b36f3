package follow

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/policy"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An ACL's flows have its priority plus an offset. Those above are OVN's own,
// such as the one that lets health probes pass.
const (
	aclPriorityOffset  = 1000
	highestACLPriority = aclPriorityOffset + 32767
)

// isRule reports whether a flow of an ACL stage is an ACL's.
func isRule(f *openflow.Flow) bool {
	return f.Priority >= aclPriorityOffset && f.Priority <= highestACLPriority
}

// An aclRun is some consecutive ACL stages, as one packet of a connection meets them.
type aclRun struct {
	packet    packetKind
	node      *Node
	datapath  *topology.Datapath
	nextTable uint8
}

func (l *leg) aclRunAt(hop int, table uint8) aclRun {
	return aclRun{l.packet, l.Node, l.at(hop), l.stages.Of(l.at(hop), table).AfterACLs}
}

// stoppedByACL reports whether policy ended the packet, and no fault of the ACL stages.
func (l *leg) stoppedByACL() bool {
	switch {
	case !l.dropped() || !l.lastStage().MayDeny() || l.End.Flow == nil:
		return false
	case l.isForeign(&l.End) || l.endedInForeignDrop():
		return false
	case len(l.skipped) > 0: // conntrack then lacks the connection, and OVN's own flows may stop it too
		return !slices.Contains(l.skipped, l.aclRunAt(l.End.Hop, l.End.Table))
	}
	return l.policy.IsVerdict(l.Leg)
}

// noteUnenforced tells of a policy that should have stopped the request, if the ACLs' rows are at hand.
func (f *Follower) noteUnenforced() {
	if l := &f.leg; f.Explains && l.packet == request && len(l.skipped) == 0 {
		if reason := l.policy.Unenforced(l.Leg); reason != "" {
			f.assume(func() string { return "on " + l.Name() + ", " + reason })
		}
	}
}

// knownReplyMetRules reports whether ACLs stopped a reply that conntrack knows.
// OVN has a flow above all rules that lets those pass, though older releases
// have none in the stages after the load balancer.
func (l *leg) knownReplyMetRules() bool {
	last, stage := l.lastACL, l.lastStage()
	if last == nil || last.Flow == nil || len(l.skipped) > 0 {
		return false
	}
	return isRule(last.Flow) && last.Packet.KnownReply() && stage.MayDeny() && !strings.Contains(stage.Name, "_after_lb")
}

// questionDenied explains ARP or neighbour discovery that ACLs stop. On a switch with a VIP, OVN has
// flows above all rules that let the latter pass, though older releases have none after the load balancer.
func (l *leg) questionDenied(addr netip.Addr) Outcome {
	d := l.at(l.End.Hop)
	hasVIP := l.Local[d] != nil && len(l.Local[d].Served) > 0
	if addr.Is4() || !hasVIP || strings.Contains(l.lastStage().Name, "_after_lb") {
		return l.denial()
	}
	lost := bridgeFault("the bridge has lost the flow that lets neighbour discovery pass the ACLs of %s", d)
	return l.unlessEvidenceLacks(lost.at(d).on(l.Node))
}

// droppedAsInvalid reports whether ACL stages dropped a reply because conntrack has no
// entry of the request. An ACL that was skipped makes none by design.
func (l *leg) droppedAsInvalid() bool {
	return l.End.Packet.Invalid() && l.lastStage().AfterACLs != 0 && len(l.skipped) == 0
}

// aclAgainstAll returns the rule that stopped the packet, if it would whoever the client is.
// searched is set if the answer rests on flows that the packet did not meet.
func (l *leg) aclAgainstAll() (rule *openflow.Flow, searched bool) {
	stopped := l.aclRunAt(l.End.Hop, l.End.Table)
	for i := range slices.Backward(l.Lookups) {
		lookup := &l.Lookups[i]
		if l.stages.Of(l.at(lookup.Hop), lookup.Table).Role != topology.MatchesACLs {
			continue
		}
		if l.aclRunAt(lookup.Hop, lookup.Table) != stopped {
			break
		}
		flow, packet := lookup.Flow, l.withoutClient(lookup.Packet)
		switch {
		case flow == nil, l.packet == reply && flow.Priority > highestACLPriority, !flow.Match.ReadsOnlyKnown(&packet):
			return nil, searched
		case !l.bridge.AlwaysWins(flow, &packet, l.isStanding):
			return nil, true
		}
		rule, searched = cmp.Or(rule, flow), true
	}
	return rule, searched
}

// withoutClient makes unknown all that the client chooses.
func (l *leg) withoutClient(p openflow.Packet) openflow.Packet {
	fields, port := openflow.SenderFields, ovnflow.Inport
	if l.packet == reply {
		fields, port = openflow.ReceiverFields, ovnflow.Outport
	}
	p.Forget(fields...)
	p.Forget(port)
	if l.conn.To.Addr.Port() == anyPort {
		p.ForgetService()
	}
	return p
}

// isStanding tells the flows above an ACL that let no real client in: OVN's own, and those that
// ovn-kubernetes always has for the node's probes and for a pod that reaches itself.
func (l *leg) isStanding(f *openflow.Flow) bool {
	if f.Priority > highestACLPriority {
		return true
	}
	for _, field := range []*openflow.Field{openflow.IPv4Src, openflow.IPv6Src} {
		source, ok := f.Match.Address(field)
		if ok && l.packet != reply {
			return l.isHairpinSource(source) || slices.ContainsFunc(l.Owners[source], (*topology.Port).IsManagement)
		}
	}
	return false
}

func (l *leg) isHairpinSource(addr netip.Addr) bool {
	return l.conn.VIP != nil &&
		slices.Contains(strings.Fields(l.balancerOption(l.conn.VIP.LB, "hairpin_snat_ip")), addr.String())
}

// denial names the rule that stopped the packet, and says whether it would any client's.
func (l *leg) denial() Outcome {
	rule, searched := l.aclAgainstAll()
	whom, toAll := "every client", rule != nil && l.packet != solicitation
	if !toAll {
		whom, rule = "this client", l.End.Flow
		if l.lastACL != nil && l.lastACL.Flow != nil {
			rule = l.lastACL.Flow
		}
	}
	o := l.stoppedBy(rule, whom).fix(report.Northbound, report.AllowInACL).as(report.Denied)
	o.Unmeant, o.unshared = toAll || l.packet == third, searched
	if wantsName := o.Unmeant || l.conn.NamesPolicy; !wantsName || len(l.skipped) > 0 {
		return o
	}
	answer := l.policy.Explain(policy.Stop{Leg: l.Leg, Ends: []*topology.Port{l.conn.Client.Port, o.Owner}})
	o.Policies, o.WantsPolicy = answer.Policies, answer.Wants
	o.unshared = true
	switch answer.Outcome {
	case policy.Denied:
		if len(o.Policies) > 0 {
			o.Cause += fmt.Sprint(", for ", o.Policies[0])
		}
		if o.wording = answer.Reason; toAll {
			o.Symptom = "that holds for every client"
		}
		return o
	case policy.Broken:
		o.Status, o.Kind = Broken, ""
	case policy.Unknown:
		o.Status, o.Kind = Inconclusive, ""
	}
	o.Cause, o.Symptom = answer.Reason, l.whereEnded()
	o.Unmeant, o.LogicalFlow = false, answer.LogicalFlow
	return o.fix(answer.Layer, answer.Remedy)
}

func (l *leg) stoppedBy(rule *openflow.Flow, whom string) Outcome {
	d, direction := l.at(l.End.Hop), "from-lport"
	if l.stages.Of(d, rule.Table).Egress {
		direction = "to-lport"
	}
	what := fmt.Sprintf("a %s ACL of priority %d", direction, int(rule.Priority)-aclPriorityOffset)
	if rule.Priority < aclPriorityOffset {
		what = "the default for packets that no ACL allows"
	}
	does := "stops"
	if slices.ContainsFunc(l.End.Flow.Actions, rejects) {
		does = "rejects"
	}
	switch l.packet {
	case request:
	case reply:
		whom = "the reply to " + whom
	case third, solicitation:
		whom = "the " + l.noun() + " of " + whom
	}
	o := because(Denied, "%s %s %s on %s in %s", what, does, whom, d, l.stages.Describe(d, rule.Table))
	o.Flow, o.Owner = rule, l.owner(destination(&l.End.Packet), l.End.Hop)
	return o
}

// rejects tells a refused connection from one that times out.
func rejects(action openflow.Action) bool {
	c, ok := action.(*openflow.Controller)
	return ok && ovn.DecodePunt(c).Handling == ovn.Rejects
}
