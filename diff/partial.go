package diff

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// This file proves what can be proved when one of the three sources is missing.

// betweenDatabases compares a VIP with its logical flow, for want of a dump.
func (j *judge) betweenDatabases(s *site, e *entry) result {
	flows, known := j.logicalFlows(s, e.key)
	if !known || s.standbyFor(e) || e.lb.PreferLocal || len(flows) == 0 && s.partlyActive() {
		return result{}
	}
	if len(flows) > 0 && slices.ContainsFunc(flows, func(l *logical) bool {
		return l.Priority == flows[0].Priority && (l.agrees(s, e) || l.unknown != "")
	}) {
		return result{}
	}
	var r result
	switch {
	case e.Tolerated:
		return invalid(e)
	case len(flows) == 0 && len(e.listed) == 0:
		return r
	case len(flows) == 0, flows[0].handling == PassesOn:
		r = found(FlowMissing, nil, "no logical flow balances it")
	case flows[0].handling == Drops:
		r = found(Dropped, nil, "its logical flow drops new connections")
	case flows[0].handling != "":
		r = found(Punted, nil, "by its logical flow, new connections are %s", handlingText[flows[0].handling])
	case !slices.Equal(flows[0].backends, e.listed):
		r = found(BackendsDiffer, nil, "its logical flow has other backends")
	default:
		r = found(GroupDiffers, nil, "its logical flow has other hash fields or SNAT flags")
	}
	r.want = e.listed
	if len(flows) > 0 {
		r.have = flows[0].backends
	}
	return r
}

func (c *comparison) staleInSouthbound(s *site) map[vipKey]result {
	results := map[vipKey]result{}
	if slices.ContainsFunc(s.unkeyed, (*entry).absent) && c.in.Chassis == "" {
		return results
	}
	for key, all := range c.logicalIndex().deciding {
		if s.has(key) || !c.wantsStale(key) {
			continue
		}
		for _, l := range onSite(s, all) {
			if l.handling == "" || l.handling == Rejects || l.handling == RaisesEvent {
				results[key] = result{message: "a logical flow still handles it", have: l.backends}
			}
		}
	}
	return results
}

// withoutSouthbound cannot tie flows to datapaths or know any backend's
// health. One thing holds all the same: if every row with a VIP has backends
// and no health check, no flow may punt that VIP's new connections.
func (c *comparison) withoutSouthbound() {
	c.cannotVerify("Give the southbound database's address or file.",
		"without the southbound database, flows cannot be tied to datapaths; only stale punts were looked for")
	if c.bridge == nil {
		return
	}
	c.reportDamage()
	rows := map[vipKey][]*entry{}
	for _, lb := range c.in.Intent.LoadBalancers {
		for _, e := range c.entries[lb] {
			rows[e.key] = append(rows[e.key], e)
		}
	}
	mayBeEmpty := func(e *entry) bool {
		return len(e.usable) == 0 || e.HealthChecked || e.lb.Distributed || e.Problem != ""
	}
	seen := map[Subject]bool{}
	for f := range c.bridge.Flows() {
		p, ok := balancerPunt(f)
		if !ok {
			continue
		}
		key, named := flowKey(f)
		metadata, placed := f.Match.Exact(openflow.Metadata.All())
		i := slices.IndexFunc(rows[key], c.in.wants)
		if !named || !placed || i < 0 || slices.ContainsFunc(rows[key], mayBeEmpty) {
			continue
		}
		e := rows[key][i]
		subject := e.subject(nil)
		subject.Datapath, subject.DatapathKey = fmt.Sprintf("metadata=%#x", metadata.Lo), metadata.Lo
		if seen[subject] {
			continue
		}
		seen[subject] = true
		c.count(e)
		finding := newFinding(Punted, subject, "new connections are sent to the controller, "+p.effect).
			fix("", "Either ovn-northd or ovn-controller is behind. Check again with the southbound database, which tells them apart.")
		finding.Want, finding.Flow = endpoints(e.usable), f.String()
		c.add(finding)
	}
}

// balancerPunt reports whether f rejects as an empty VIP's flow does. An ACL
// can do the same, but at a priority of 1000 or more.
func balancerPunt(f *openflow.Flow) (punt, bool) {
	const lowestACLPriority = 1000
	for _, action := range f.Actions {
		if c, ok := action.(*openflow.Controller); ok && f.Priority < lowestACLPriority && requiresNew(f) {
			p := decodePunt(c)
			return p, p.handling != Drops
		}
	}
	return punt{}, false
}
