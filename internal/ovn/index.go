package ovn

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovn/template"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A LogicalIndex finds logical flows by what they are for.
type LogicalIndex struct {
	// Deciding has the flows that balance or refuse a VIP.
	Deciding map[VIPKey][]*LogicalFlow
	// Naming has the other flows that match little but one destination.
	Naming map[netip.Addr][]*LogicalFlow
	// Affinity has the flows for returning clients, by backend address.
	Affinity map[netip.Addr][]*LogicalFlow
	// General has the flows that take all of a switch's packets to conntrack or
	// to the hairpin check, by stage.
	General  map[string][]*LogicalFlow
	ByCookie map[uint32][]*LogicalFlow
	// Unknown has the deciding flows that have an action which no known release has, by that action.
	Unknown map[string][]*LogicalFlow
	// Hints has the stage hint, the start of a northbound row's UUID, of every flow that was read.
	Hints map[string]bool
}

// IndexLogicalFlows reads flows as the chassis with these template variables does.
func IndexLogicalFlows(flows []ovnsb.LogicalFlow, variables map[string]string) *LogicalIndex {
	ix := &LogicalIndex{
		Deciding: map[VIPKey][]*LogicalFlow{}, ByCookie: map[uint32][]*LogicalFlow{},
		Naming: map[netip.Addr][]*LogicalFlow{}, Affinity: map[netip.Addr][]*LogicalFlow{},
		General: map[string][]*LogicalFlow{}, Unknown: map[string][]*LogicalFlow{}, Hints: map[string]bool{},
	}
	for i := range flows {
		ix.add(&flows[i], variables)
	}
	return ix
}

func (ix *LogicalIndex) add(flow *ovnsb.LogicalFlow, variables map[string]string) {
	ix.Hints[flow.Hint] = true
	match, undefined := template.Substitute(flow.Match, variables)
	actions, undefinedInActions := template.Substitute(flow.Actions, variables)
	if undefined != "" || undefinedInActions != "" {
		return
	}
	l := &LogicalFlow{LogicalFlow: flow, logicalMatch: parseLogicalMatch(match)}
	if !l.parseActions(actions) {
		return
	}
	ix.ByCookie[flow.Cookie] = append(ix.ByCookie[flow.Cookie], l)
	inBalancer := flow.Stage == tables.SwitchBalancer || flow.Stage == tables.RouterBalancer
	key := NewVIPKey(netip.AddrPortFrom(l.addr, l.port), l.protocol)
	switch {
	case l.Returning && inBalancer:
		ix.Affinity[l.backend] = append(ix.Affinity[l.backend], l)
	case !l.addr.IsValid():
		if match == "ip" || match == "ip && ct.trk" {
			ix.General[flow.Stage] = append(ix.General[flow.Stage], l)
		}
	case l.Stateless && inBalancer:
		ix.addRewrite(key, l)
	case l.isNew && inBalancer, l.Handling == RaisesEvent:
		ix.Deciding[key] = append(ix.Deciding[key], l)
		if l.Unknown != "" {
			ix.Unknown[l.Unknown] = append(ix.Unknown[l.Unknown], l)
		}
	case !l.narrower:
		ix.Naming[l.addr] = append(ix.Naming[l.addr], l)
	}
}

// addRewrite joins the flows of stateless NAT, one for each backend, into one.
func (ix *LogicalIndex) addRewrite(key VIPKey, l *LogicalFlow) {
	for _, joined := range ix.Deciding[key] {
		if joined.Stateless && joined.Resident == l.Resident && slices.Equal(joined.Datapaths, l.Datapaths) {
			at, _ := slices.BinarySearchFunc(joined.Backends, l.Backends[0], netip.AddrPort.Compare)
			joined.Backends = slices.Insert(joined.Backends, at, l.Backends[0])
			return
		}
	}
	joined := *l
	joined.Backends = slices.Clone(l.Backends)
	ix.Deciding[key] = append(ix.Deciding[key], &joined)
}
