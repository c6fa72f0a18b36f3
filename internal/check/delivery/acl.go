package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An ACL's flows have its priority plus an offset. Those above are OVN's own,
// such as the one that lets health probes pass.
const (
	aclPriorityOffset  = 1000
	highestACLPriority = aclPriorityOffset + 32767
)

// An aclRun is some consecutive ACL stages, as the request or the reply meets them.
type aclRun struct {
	isReply   bool
	datapath  *topology.Datapath
	nextTable uint8
}

func (l *leg) aclRunAt(hop int, table uint8) aclRun {
	return aclRun{l.isReply, l.at(hop), l.stages.Of(l.at(hop), table).AfterACLs}
}

// stoppedByACL reports whether policy ended the packet, and no fault of the ACL stages.
func (l *leg) stoppedByACL() bool {
	if !l.dropped() || !l.lastStage().MayDeny() || l.End.Flow == nil {
		return false
	}
	isFault := l.isForeign(&l.End) || l.endedInForeignDrop() || l.droppedAsInvalid() || l.knownReplyMetRules()
	return !isFault && !slices.Contains(l.skipped, l.aclRunAt(l.End.Hop, l.End.Table))
}

// knownReplyMetRules reports whether ACLs stopped a reply that conntrack knows.
// OVN has a flow above all rules that lets those pass, though older releases
// have none in the stages after the load balancer.
func (l *leg) knownReplyMetRules() bool {
	last, stage := l.lastACL, l.lastStage()
	if last == nil || last.Flow == nil || len(l.skipped) > 0 {
		return false
	}
	isRule := last.Flow.Priority >= aclPriorityOffset && last.Flow.Priority <= highestACLPriority
	return isRule && last.Packet.KnownReply() && stage.MayDeny() && !strings.Contains(stage.Name, "_after_lb")
}

// droppedAsInvalid reports whether ACL stages dropped a reply because conntrack has no
// entry of the request. An ACL that was skipped, or a stateless one, makes none by design.
func (l *leg) droppedAsInvalid() bool {
	return l.End.Packet.Invalid() && l.lastStage().AfterACLs != 0 && len(l.skipped) == 0 && !l.statelessACLs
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
		case flow == nil, l.isReply && flow.Priority > highestACLPriority, !flow.Match.ReadsOnlyKnown(&packet):
			return nil, searched
		case !l.bridge.AlwaysWins(flow, &packet, highestACLPriority):
			return nil, true
		}
		rule, searched = cmp.Or(rule, flow), true
	}
	return rule, searched
}

// withoutClient makes unknown all that the client chooses.
func (l *leg) withoutClient(p openflow.Packet) openflow.Packet {
	fields, port := openflow.SenderFields, ovnflow.Inport
	if l.isReply {
		fields, port = openflow.ReceiverFields, ovnflow.Outport
	}
	p.Forget(fields...)
	p.Forget(port)
	if l.conn.portless() {
		p.ForgetService()
	}
	return p
}

// deniedToAll is a warning, since such a rule makes the VIP useless.
func (l *leg) deniedToAll(rule *openflow.Flow) outcome {
	return l.stoppedBy(rule, "every client").fix(report.Northbound, report.AllowInACL).as(report.Denied).doubted()
}

// deniedToClient names the rule that stopped the packet, though it may let other clients pass.
func (l *leg) deniedToClient() outcome {
	o := l.stoppedBy(l.lastACL.Flow, "this client").showing("other clients may be allowed")
	o.stopsClient = true
	return o
}

func (l *leg) stoppedBy(rule *openflow.Flow, whom string) outcome {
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
	if l.isReply {
		whom = "the reply to " + whom
	}
	o := because(byDesign, "%s %s %s on %s in %s", what, does, whom, d, l.stages.Describe(d, rule.Table))
	o.flow, o.owner = rule, l.owner(l.conn.backend.Addr(), l.End.Hop)
	return o
}

// rejects tells a refused connection from one that times out.
func rejects(action openflow.Action) bool {
	c, ok := action.(*openflow.Controller)
	return ok && ovn.DecodePunt(c).Handling == ovn.Rejects
}
