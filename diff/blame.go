package diff

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// Each remedy is tested against the real daemons.
const (
	remedyController = "Restart ovn-controller on this node. A recompute is not enough: it compares with its own memory, not with the bridge."
	remedyNorthd     = "Check that ovn-northd is running and active (ovn-appctl -t ovn-northd status), and restart it. Nothing on this node will help."
	remedyCollect    = "Collect it again with \"ovnverify capture\" on the node."
)

// finding completes a result with the first layer that is wrong.
func (c *comparison) finding(s *site, r result) Finding {
	f := newFinding(r.kind, r.entry.subject(s), r.message)
	f.Want, f.Have, f.Handling = endpoints(r.want), endpoints(r.have), r.handling
	f.fleeting, f.undecided = r.fleeting, r.undecided
	if r.flow != nil {
		f.Flow = r.flow.String()
	}
	switch {
	case r.uncertain || r.fleeting:
		f.Remedy = remedyCollect
	case r.remedy != "":
		f = f.fix(Northbound, r.remedy)
	}
	if !r.failed() {
		return f
	}
	flow, wrong := c.relevantLogicalFlow(s, r)
	if flow != nil {
		f.LogicalFlow = flow.String()
	}
	f.undecided = flow == nil && !c.in.Placement.AllFlows
	switch {
	case f.Layer != "":
		return f
	case wrong:
		return f.fix(Southbound, remedyNorthd)
	}
	return f.fix(OpenFlow, remedyController)
}

// relevantLogicalFlow returns the flow that bears on a fault, and whether the
// southbound database is known to be wrong too.
func (c *comparison) relevantLogicalFlow(s *site, r result) (flow *logical, wrong bool) {
	e, ix := r.entry, c.logicalIndex()
	flows, known := c.logicalFlows(s, e.key)
	if len(flows) == 0 {
		return nil, known && !s.standby() && (len(e.usable) > 0 || e.lb.Reject && e.undefined == "")
	}
	// An event flow outranks whatever is beside it.
	right := slices.IndexFunc(flows, func(l *logical) bool { return l.Priority == flows[0].Priority && l.agrees(s, e) })
	if right < 0 {
		return flows[0], true
	}

	var helpers []*logical
	switch {
	case r.lostAffinity.IsValid():
		helpers = onSite(s, ix.affinity[r.lostAffinity.Addr()])
	case r.kind == ConntrackMissing && s.Router:
		helpers = onSite(s, ix.tracking[e.Addr.Addr()])
	default:
		return flows[right], false
	}
	if len(helpers) == 0 {
		return nil, c.in.Placement.AllFlows
	}
	return helpers[0], false
}

// command quotes a command line, since its words come from a database.
func command(words ...string) string {
	for i, word := range words {
		words[i] = plaintext.Line(word)
	}
	return shellquote.Join(words...)
}

// ovsdbString quotes s as ovn-nbctl reads a key or a value.
func ovsdbString(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted)
}

func remedyEntry(e *entry) string {
	const advice = "Correct it where the load balancer is managed"
	if e.lb.UUID == "" {
		return advice + "."
	}
	if tidy := strings.Join(endpoints(e.Backends), ","); e.Tolerated && !e.lb.Template && validList(e.Key, tidy) {
		return advice + ", or: " + command("ovn-nbctl", "set", "Load_Balancer", e.lb.UUID, "vips:"+ovsdbString(e.Key)+"="+ovsdbString(tidy))
	}
	return advice + "; IPv6 with a port needs brackets. To see the row: " + command("ovn-nbctl", "list", "Load_Balancer", e.lb.UUID)
}

func remedyStatelessACL(s *site) string {
	return "Narrow the ACL so that it does not match the VIP, or make it allow-related. To see it: " +
		command("ovn-nbctl", "acl-list", s.intent.UUID)
}
