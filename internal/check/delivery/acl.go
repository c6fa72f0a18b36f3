package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An ACL's flows have its priority plus an offset. Those above are OVN's own,
// such as the one that lets health probes pass.
const (
	aclPriorityOffset  = 1000
	highestACLPriority = aclPriorityOffset + 32767
)

// An aclBypass overrules the run of ACL stages that stopped a packet.
type aclBypass struct {
	reply     bool
	datapath  *topology.Datapath
	afterACLs uint8
}

// stoppedByACL returns the bypass that lets the last packet go on, if an ACL ended it.
func (w *walker) stoppedByACL() (aclBypass, bool) {
	end := &w.trip.End
	d := w.at(end.Hop)
	st := w.stages.Of(d, end.Table)
	s := aclBypass{w.reply, d, st.AfterACLs}
	stopped := len(w.trip.Exits) == 0 && w.trip.Opaque == "" && !w.trip.Looped
	byRule := st.MayDeny() && end.Flow != nil && !w.isForeignDrop(end.Flow)
	return s, stopped && byRule && !w.droppedAsInvalid() && !w.knownReplyMetRules() && !slices.Contains(w.bypasses, s)
}

// knownReplyMetRules reports whether ACLs stopped a reply that conntrack knows.
// OVN has a flow above all rules that lets those pass, though older releases
// have none in the stages after the load balancer.
func (w *walker) knownReplyMetRules() bool {
	end := &w.trip.End
	if len(w.aclLookups) == 0 || len(w.bypasses) > 0 {
		return false
	}
	last := &w.aclLookups[len(w.aclLookups)-1]
	st := w.stages.Of(w.at(end.Hop), end.Table)
	return st.MayDeny() && !strings.Contains(st.Name, "_after_lb") &&
		last.packet.KnownReply() && last.Flow != nil && last.Flow.Priority >= aclPriorityOffset && last.Flow.Priority <= highestACLPriority
}

// droppedAsInvalid reports whether ACL stages dropped a reply for want of the
// request's conntrack entry. An ACL that was overruled, or a stateless one,
// makes no entry by design.
func (w *walker) droppedAsInvalid() bool {
	end := &w.trip.End
	d := w.at(end.Hop)
	return end.Packet.Invalid() && w.stages.Of(d, end.Table).AfterACLs != 0 && len(w.bypasses) == 0 && !w.statelessACLs
}

// aclAgainstAll returns the rule that just stopped a packet, if it would whoever the client is.
func (w *walker) aclAgainstAll(stopped aclBypass) (rule *openflow.Flow, searched bool) {
	for i := range slices.Backward(w.aclLookups) {
		l := &w.aclLookups[i]
		if l.packet.Uint(openflow.Metadata) != stopped.datapath.Key || w.stages.Of(stopped.datapath, l.Table).AfterACLs != stopped.afterACLs {
			break
		}
		w.forgetClient(&l.packet)
		if l.Flow == nil || w.reply && l.Flow.Priority > highestACLPriority || !l.Flow.Match.ReadsOnlyKnown(&l.packet) {
			return nil, searched
		}
		if !w.bridge.AlwaysWins(l.Flow, &l.packet, highestACLPriority) {
			return nil, true
		}
		rule, searched = cmp.Or(rule, l.Flow), true
	}
	return rule, searched
}

// forgetClient makes unknown all that the client chooses.
func (w *walker) forgetClient(p *openflow.Packet) {
	fields, port := openflow.SenderFields, inport
	if w.reply {
		fields, port = openflow.ReceiverFields, outport
	}
	p.Forget(fields...)
	p.Forget(port)
	if w.conn.portless() {
		p.ForgetService()
	}
}

func (w *walker) denied(d *topology.Datapath, rule *openflow.Flow) outcome {
	o := w.stoppedBy(d, rule, "every client").fix(report.Northbound, report.AllowInACL).as(report.Denied)
	o.status = suspect
	return o
}

// clientStopped names the rule that just stopped a packet, though it may let other clients pass.
func (w *walker) clientStopped(d *topology.Datapath) *outcome {
	if len(w.aclLookups) == 0 || w.aclLookups[len(w.aclLookups)-1].Flow == nil {
		return nil
	}
	o := w.stoppedBy(d, w.aclLookups[len(w.aclLookups)-1].Flow, "this client")
	o.stopsClient = true
	return new(o.showing("other clients may be allowed"))
}

func (w *walker) stoppedBy(d *topology.Datapath, rule *openflow.Flow, whom string) outcome {
	direction := "from-lport"
	if w.stages.Of(d, rule.Table).Egress {
		direction = "to-lport"
	}
	what := fmt.Sprintf("a %s ACL of priority %d", direction, int(rule.Priority)-aclPriorityOffset)
	if rule.Priority < aclPriorityOffset {
		what = "the default for packets that no ACL allows"
	}
	does := "stops"
	if rejects(w.trip.End.Flow) {
		does = "rejects"
	}
	if w.reply {
		whom = "the reply to " + whom
	}
	o := because(byDesign, "%s %s %s on %s in %s", what, does, whom, d, w.stages.Describe(d, rule.Table))
	o.flow, o.request, o.owner = rule, w.listHops(nil), w.owner(w.conn.backend.Addr(), w.trip.End.Hop)
	if w.reply {
		o.request, o.reply = w.requestHops, o.request
	}
	return o
}

// rejects tells a refused connection from one that times out.
func rejects(f *openflow.Flow) bool {
	return slices.ContainsFunc(f.Actions, func(action openflow.Action) bool {
		c, ok := action.(*openflow.Controller)
		return ok && ovn.DecodePunt(c).Handling == ovn.Rejects
	})
}
