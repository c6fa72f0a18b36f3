package vip

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A cause is the first layer that is wrong. Its layer is empty if the evidence cannot tell.
type cause struct {
	layer  report.Layer
	remedy report.Remedy
	// because is added to the finding's message.
	because string
	flow    *ovn.LogicalFlow
	// undecided is set if logical flows that were not read could change it.
	undecided bool
}

// cause blames ovn-controller only where the bridge differs from the southbound database.
func (j *judge) cause(dp *expect.Datapath, r judgement) cause {
	v := r.vip
	flows, known := j.LogicalFlows(dp, v.ID)
	// Only the highest priority counts: an event flow outranks one that balances.
	right := slices.IndexFunc(flows, func(l *ovn.LogicalFlow) bool {
		return l.Priority == flows[0].Priority && v.Permits(dp, l)
	})
	var own *ovn.LogicalFlow
	if len(flows) > 0 {
		own = flows[max(0, right)]
	}
	needsFlow := len(v.Listed) > 0 || v.WhenEmpty() != ""
	bypass := j.bypassed(dp, r)
	switch {
	case r.remedy.ID != "":
		return cause{layer: report.Northbound, remedy: r.remedy, flow: own, undecided: !known}
	case bypass.layer == report.Northbound: // whether or not ovn-northd has caught up with the backends
		bypass.undecided = bypass.undecided || !known
		return bypass
	case own == nil && known && !dp.StandbyFor(v) && needsFlow:
		return cause{layer: report.Southbound, remedy: report.RecomputeNorthd}
	case own != nil && j.Bridge != nil && j.cannotParse(dp, own):
		return cause{layer: report.Southbound, remedy: report.MatchReleases, flow: own,
			because: fmt.Sprintf("ovn-controller installed nothing for its logical flow, "+
				"and seems unable to parse the action %.200q", own.Actions)}
	case own != nil && right < 0:
		// Another load balancer's flow may be the right one: equal flows are merged.
		return cause{layer: report.Southbound, remedy: report.RecomputeNorthd, flow: own,
			undecided: !j.Coverage.AllLogicalFlows}
	}
	bridge := cause{layer: report.OpenFlow, remedy: report.RestartController, flow: own, undecided: !known}
	if j.Bridge == nil {
		return bridge
	}
	for _, why := range []cause{bypass, j.lacksSupport(dp, r, own), j.wrongLogicalFlow(dp, r, own)} {
		if why.remedy.ID != "" {
			why.undecided = why.undecided || bridge.undecided
			return why
		}
		bridge.undecided, bridge.flow = bridge.undecided || why.undecided, cmp.Or(why.flow, bridge.flow)
	}
	return bridge
}

// cannotParse reports whether ovn-controller has refused a logical flow. Either its
// log says so, or the flow has an unknown action of which nothing was installed.
func (j *judge) cannotParse(dp *expect.Datapath, l *ovn.LogicalFlow) bool {
	logged := func(line string) bool {
		_, quoted, ok := strings.Cut(line, `error parsing actions "`)
		return ok && strings.HasPrefix(quoted, l.Actions[:min(len(l.Actions), 1000)])
	}
	tooNew := l.Unknown != "" && !slices.ContainsFunc(j.Logical().Unknown[l.Unknown], dp.Installed.Has)
	refused := tooNew || slices.ContainsFunc(j.Log, logged)
	return refused && !dp.Installed.Has(l)
}

// lacksSupport blames ovn-northd if a logical flow that the VIP's own depends on is missing:
// one for affinity, conntrack or hairpin.
func (j *judge) lacksSupport(dp *expect.Datapath, r judgement, own *ovn.LogicalFlow) cause {
	v, ix := r.vip, j.Logical()
	oneGateway := dp.Router && v.LB.StatelessNAT && own != nil && !own.Stateless
	stage, needed := dp.Names[dp.Balancer], []*ovn.LogicalFlow(nil)
	switch {
	case r.lostAffinity.IsValid():
		needed = ix.Affinity[r.lostAffinity.Addr()]
	case dp.Router && r.kind == report.ConntrackMissing, oneGateway:
		stage = tables.RouterDefrag
		elsewhere := func(l *ovn.LogicalFlow) bool { return l.Stage != stage }
		needed = slices.DeleteFunc(slices.Clone(ix.Naming[v.Addr.Addr()]), elsewhere)
	case r.bare != 0:
		stage = dp.Names[r.bare]
		needed = ix.General[stage]
	default:
		return cause{}
	}
	switch needed := dp.Applying(needed); {
	case len(needed) > 0:
		return cause{flow: needed[0]}
	case !j.Coverage.HasStage(stage):
		return cause{undecided: !j.Coverage.AllLogicalFlows}
	case oneGateway:
		return cause{layer: report.Northbound, flow: own,
			because: "use_stateless_nat takes it out of conntrack, " +
				"which a router with fewer than two gateway ports needs",
			remedy: report.LookAtStatelessNAT}
	}
	return cause{layer: report.Southbound, remedy: report.RecomputeNorthd}
}

// wrongLogicalFlow blames ovn-northd if the winning flow correctly implements a wrong logical flow.
// Own is the VIP's logical flow, or nil.
func (j *judge) wrongLogicalFlow(dp *expect.Datapath, r judgement, own *ovn.LogicalFlow) cause {
	f, v := r.flow, r.vip
	if f == nil || f.Cookie == 0 || f.Priority == 0 || !dp.IsStage(f.Table) {
		return cause{}
	}
	stage, l := dp.Names[f.Table], j.Origin(dp, f)
	key, named := ovn.VIPOf(f)
	switch {
	case l == nil && own != nil && own.Stage == stage && own.Priority == int(f.Priority) && named && key == v.ID:
		return cause{} // a logical flow with the same match would have been read with its own
	case l == nil && !j.Coverage.AllLogicalFlows:
		return cause{undecided: true}
	case l == nil && !j.Coverage.HasStage(stage) && !slices.Contains(tables.BulkStages, stage):
		return cause{flow: own, remedy: report.LookForCookie(stage, f.Cookie)}
	case l == nil || l == own || !j.implements(f, l):
		return cause{}
	case own != nil && own.Stateless && l.Hint == own.Hint:
		return cause{} // stateless NAT's flow that picks a backend's number
	case r.lostAffinity.IsValid():
		if l.Returning && l.SNAT != v.SNATMark(dp) && r.kind == report.GroupDiffers {
			why := blameLogicalFlow(dp, l)
			why.remedy = report.ClearAffinity.For(v.LB)
			return why
		}
		return cause{}
	case f.Table == dp.Balancer && own != nil:
		if l.Priority < own.Priority || v.Permits(dp, l) || l.Stateless {
			return cause{}
		}
	}
	// The flow that should have taken the packet first may be what is lost.
	for _, above := range dp.Applying(j.Logical().Naming[v.Addr.Addr()]) {
		if above.Stage == stage && above.Priority >= l.Priority && above.Fits(v.ID) && !dp.Installed.Has(above) {
			return cause{flow: above}
		}
	}
	why := blameLogicalFlow(dp, l)
	why.undecided = !j.Coverage.AllLogicalFlows
	if v.LB.Template && l.Handling == ovn.Drops && stage == "lr_in_ip_input" {
		why.remedy = report.DropRouterTemplate.For(v.LB)
	}
	return why
}

// implements reports whether f does with a packet what l asks for.
func (j *judge) implements(f *openflow.Flow, l *ovn.LogicalFlow) bool {
	does := ovn.Drops
	for _, action := range f.Actions {
		switch a := action.(type) {
		case openflow.ToGroup:
			g := j.Bridge.Groups[uint32(a)]
			if _, choices, ok := strings.Cut(l.Actions, "select("); ok && g != nil {
				choices, _, _ = strings.Cut(choices, ")")
				return len(g.Buckets) == strings.Count(choices, ",")+1
			}
			return g != nil && l.Balances() && slices.Equal(ovn.BackendsOf(nil, g), l.Backends)
		case *openflow.Controller:
			if handling := ovn.DecodePunt(a).Handling; handling != ovn.Drops {
				return handling == l.Handling
			}
			return l.Handling == ovn.PassesOn && l.Actions != "next;" // a punt that no load balancer makes
		case openflow.Resubmit, openflow.GotoTable, *openflow.CT:
			does = ovn.PassesOn
		}
	}
	return does == l.Handling
}

// blameLogicalFlow blames a logical flow that the VIP's row does not ask for.
func blameLogicalFlow(dp *expect.Datapath, l *ovn.LogicalFlow) cause {
	because := fmt.Sprintf("the bridge is right, but follows a wrong logical flow: %08x in %s, (%.120s) => (%.120s)",
		l.Cookie, l.Stage, l.Match, l.Actions)
	if row := rowBehind(dp, l.Hint); row != "" {
		because += ", which ovn-northd made for " + row
	}
	return cause{layer: report.Southbound, remedy: report.RecomputeNorthd, because: because, flow: l}
}

// rowBehind names the northbound row that a logical flow's hint points to.
func rowBehind(dp *expect.Datapath, hint string) string {
	if hint == "" {
		return ""
	}
	for uuid, name := range dp.Intent.RouterPorts {
		if tables.Hint(uuid) == hint {
			return fmt.Sprintf("the router port %q", name)
		}
	}
	for _, lb := range dp.Intent.LoadBalancers {
		if tables.Hint(lb.UUID) == hint {
			return fmt.Sprintf("the load balancer %q", lb.Name)
		}
	}
	if tables.Hint(dp.Intent.UUID) == hint {
		return strconv.Quote(dp.Name) + " itself"
	}
	return fmt.Sprintf("the northbound row %s", hint)
}
