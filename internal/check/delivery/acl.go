package delivery

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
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
	datapath  *datapath
	afterACLs uint8
}

// stoppedByACL returns the bypass that lets the last packet go on, if an ACL ended it.
func (w *walker) stoppedByACL() (aclBypass, bool) {
	end := &w.trip.End
	d := w.at(end.Hop)
	s := aclBypass{w.reply, d, w.stages.of(d, end.Table).afterACLs}
	stopped := len(w.trip.Exits) == 0 && w.trip.Opaque == "" && !w.trip.Looped
	return s, stopped && s.afterACLs != 0 && end.Flow != nil && !w.isForeignDrop(end.Flow) && !w.droppedAsInvalid() && !slices.Contains(w.bypasses, s)
}

// droppedAsInvalid reports whether ACL stages dropped a reply for want of the
// request's conntrack entry. An ACL that was overruled, or a stateless one,
// makes no entry by design.
func (w *walker) droppedAsInvalid() bool {
	end := &w.trip.End
	d := w.at(end.Hop)
	return end.Packet.Invalid() && w.stages.of(d, end.Table).afterACLs != 0 && len(w.bypasses) == 0 && !w.statelessACLs
}

// aclAgainstAll returns the rule that just stopped the request, if it would stop any client's.
func (w *walker) aclAgainstAll(stopped aclBypass) (rule *openflow.Flow, searched bool) {
	for i := range slices.Backward(w.aclLookups) {
		l := &w.aclLookups[i]
		if l.packet.Uint(openflow.Metadata) != stopped.datapath.Key || w.stages.of(stopped.datapath, l.Table).afterACLs != stopped.afterACLs {
			break
		}
		l.packet.Forget(openflow.SenderFields...)
		l.packet.Forget(inport)
		if w.conn.portless() {
			l.packet.Forget(openflow.IPProto, openflow.DstPort)
		}
		if l.Flow == nil || !l.Flow.Match.ReadsOnlyKnown(&l.packet) {
			return nil, searched
		}
		if !w.bridge.AlwaysWins(l.Flow, &l.packet, highestACLPriority) {
			return nil, true
		}
		rule, searched = cmp.Or(rule, l.Flow), true
	}
	return rule, searched
}

func (w *walker) denied(d *datapath, rule *openflow.Flow) outcome {
	direction := "from-lport"
	if w.stages.of(d, rule.Table).egress {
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
	o := because(suspect, "%s %s every client on %s in %s", what, does, d, w.stages.describe(d, rule.Table)).fix(analysis.Northbound, remedyACL).as(Denied)
	o.flow, o.request, o.owner = rule, w.listHops(nil), w.owner(w.conn.backend.Addr(), w.trip.End.Hop)
	return o
}

// rejects tells a refused connection from one that times out.
func rejects(f *openflow.Flow) bool {
	return slices.ContainsFunc(f.Actions, func(action openflow.Action) bool {
		c, ok := action.(*openflow.Controller)
		return ok && ovn.DecodePunt(c).Handling == ovn.Rejects
	})
}
