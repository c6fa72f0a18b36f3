package audit

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// reportForeign makes a foreign flow an error if it keeps the packets of a port or for a VIP from OVN's flow for them.
func (a *auditor) reportForeign() {
	if len(a.foreign) == 0 {
		return
	}
	senders, receivers := a.senders(), a.receivers()
	for _, flows := range &a.bridge.Tables {
		table := &flowSet{flows: flows}
		for _, f := range flows {
			if !a.foreign[f] {
				continue
			}
			key, _ := f.Match.Exact(openflow.Metadata.All())
			dp := a.sb.ByKey[key.Lo]
			d := a.aboutFlow(f, dp, report.ForeignFlow, "was not installed by ovn-controller")
			d.remedy = report.FindFlowWriter
			packets, whose := trafficOf(f, dp, senders, receivers)
			if d.warning = whose == "" || !a.diverts(f, packets, table); !d.warning {
				d.problem, d.item = d.problem+", and takes away from OVN's flows the packets", whose
				d.effect = cmp.Or(d.effect, effect{"they do not go where OVN sends them", failsClosed})
				d.uninterpreted = a.unknownPart(f)
			}
			a.add(d)
		}
	}
}

// trafficOf returns some real packets that f may match, and says whose they are, or "" if nobody sends any.
func trafficOf(f *openflow.Flow, dp *topology.Datapath, senders, receivers []party) (openflow.Pattern, string) {
	var packets openflow.Pattern
	narrow := func(parties []party) (name string) {
		for _, p := range parties {
			if !f.Match.Overlaps(p.headers) {
				continue
			}
			if own, getThere := p.packets(f.Table, dp); getThere && f.Match.Overlaps(own) && packets.Overlaps(own) {
				packets = packets.And(own)
				return p.name
			}
		}
		return ""
	}
	var to string
	if f.Match.Fixes(destinationFields) {
		to = narrow(receivers)
	}
	from := narrow(senders)
	switch {
	case from == "":
		return nil, ""
	case to == "":
		return packets, "from " + from
	}
	return packets, "to " + to
}

var destinationFields = openflow.Fields("eth_dst", "ip_dst", "ipv6_dst", "tcp_dst", "reg15")

// diverts reports whether f takes all that one of OVN's flows would get of some packets, and sends them elsewhere.
func (a *auditor) diverts(f *openflow.Flow, packets openflow.Pattern, table *flowSet) bool {
	for _, own := range table.flows {
		if own.Priority >= f.Priority || a.foreign[own] || !own.Match.Overlaps(packets) {
			continue
		}
		taken := packets.And(own.Match.Pattern())
		if f.Match.Contains(taken) && forwards(own) && !a.handsOn(f, own) && !a.isHidden(own, f, taken, table) {
			return true
		}
	}
	return false
}

// isHidden reports whether a third flow gets the packets, either before f or, in its absence, before own.
func (a *auditor) isHidden(own, f *openflow.Flow, packets openflow.Pattern, table *flowSet) bool {
	for other := range table.index().Containing(packets) {
		precedesOwn := other.Priority > own.Priority && !a.foreign[other]
		decides := other.Match.Opaque() == "" && !openflow.Has[openflow.Conjunction](other)
		precedes := precedesOwn || other.Priority > f.Priority
		if precedes && decides {
			return true
		}
	}
	return false
}

// handsOn reports whether f sends packets on as own does: with the same datapath and ports, to the same interfaces
// and groups, and on through OVN's tables.
func (a *auditor) handsOn(f, own *openflow.Flow) bool {
	for _, field := range []*openflow.Field{openflow.Metadata, ovnflow.Inport, ovnflow.Outport} {
		if !includes(written(field, f), written(field, own)) {
			return false
		}
	}
	if !includes(exits(f), exits(own)) || !includes(groupsOf(f), groupsOf(own)) {
		return false
	}
	if _, continues := nextTable(own); !continues {
		return true
	}
	next, continues := nextTable(f)
	return continues && a.isOVNTable(next)
}

func (a *auditor) isOVNTable(table uint8) bool {
	return slices.ContainsFunc(a.bridge.Tables[table], func(f *openflow.Flow) bool { return !a.foreign[f] })
}

// unknownPart returns what keeps the audit from telling where f sends which packets, or "".
func (a *auditor) unknownPart(f *openflow.Flow) string {
	// Groups are not read, and the flows of a table that is not OVN's may bring the packets back.
	next, continues := nextTable(f)
	toOtherTable := continues && len(a.bridge.Tables[next]) > 0 && !a.isOVNTable(next)
	if toOtherTable || openflow.Has[openflow.ToGroup](f) {
		return f.Actions.String()
	}
	return cmp.Or(uninterpreted(f), f.Match.Opaque())
}

func groupsOf(f *openflow.Flow) (ids []uint32) {
	f.Actions.Groups(func(id uint32) { ids = append(ids, id) })
	return ids
}

func includes[T comparable](all, some []T) bool {
	return !slices.ContainsFunc(some, func(value T) bool { return !slices.Contains(all, value) })
}
