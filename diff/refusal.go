package diff

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// refusal holds what the bridge does with an empty VIP against its logical
// flow. Releases differ too much on the row alone. Clients of a VIP that fails
// to reject hang, which is an error; a lost event is a warning.
func (j *judge) refusal(q question, empty result) result {
	asked := empty.handling
	switch {
	case q.undefined != "", q.lb.Template && q.Value != "", len(q.listed) > 0:
		// northd sees backends, and ovn-controller finds none.
	case q.lb.Reject:
		asked = Rejects
	case q.lb.Event && q.Value == "" && !q.lb.Template && q.protocol != 0:
		asked = RaisesEvent
	}
	if asked == empty.handling || q.intent.InheritsAll {
		return empty
	}
	flows, known := j.logicalFlows(q.site, q.key)
	if len(flows) == 0 || flows[0].handling != asked {
		empty.undecided = !known
		return empty
	}
	r := found(FlowMissing, empty.flow, "it has no backends, and new connections should be %s; instead: %s", handlingText[asked], handlingText[empty.handling])
	if empty.handling == Drops {
		r.kind = Dropped
	}
	if own := j.ownFlow(q.site, q.key); asked == Rejects && j.walk.End == openflow.Left && !j.walk.Packet.Tracked() && own != nil && own != empty.flow {
		r.kind = ConntrackMissing
		j.noteBypass(q, &r)
	}
	if asked != Rejects {
		r.severity = Warning
	}
	r.entry = q.entry
	if cause := j.cause(q.site, r); cause.layer != OpenFlow || cause.undecided || slices.ContainsFunc(flows, func(l *logical) bool { return l.unknown != "" }) {
		empty.undecided = cause.undecided
		return empty // the bridge is true to the database
	}
	return r
}
