package audit

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// compareNeighbours requires the flows of the addresses that routers and
// switches know: one to find the address, and one to see that it is known.
func (a *auditor) compareNeighbours() {
	differs := func(p *topology.Port, problem string, loss effect) {
		a.add(a.aboutPort(p, "neighbours", problem, loss))
	}
	for _, row := range slices.Concat(a.sb.Rows("MAC_Binding"), a.sb.Rows("Static_MAC_Binding")) {
		p := a.sb.Ports[row.String("logical_port")]
		_, err := netip.ParseAddr(row.String("ip"))
		mac, isMAC := portaddr.ParseMAC(row.String("mac"))
		if p == nil || !a.sb.compared[p.Datapath] || err != nil || !isMAC {
			continue
		}
		neighbour := fmt.Sprintf("neighbour %s at %s", row.String("ip"), row.String("mac"))
		flows := a.physical[tables.Cookie(row.UUID)]
		if !actsOn(flows, ovnflow.Outport) {
			differs(p, "has no flow for its "+neighbour, effect{"packets to that address are dropped", failsClosed})
		} else if macs := written(openflow.EthDst, flows...); len(macs) > 0 && !slices.Contains(macs, mac) {
			differs(p, "has a flow with another MAC for its "+neighbour,
				effect{"packets to that address go astray", failsClosed})
		}
		if !actsOn(flows, ovnflow.Inport) {
			differs(p, "has no lookup flow for its "+neighbour, effect{})
		}
	}

	for _, row := range a.sb.Rows("FDB") {
		dp := a.sb.ByKey[uint64(row.Int("dp_key"))]
		if !a.sb.compared[dp] {
			continue
		}
		p := dp.PortByKey[uint64(row.Int("port_key"))]
		if _, isMAC := portaddr.ParseMAC(row.String("mac")); p == nil || !isMAC {
			continue
		}
		flows := a.physical[tables.Cookie(row.UUID)]
		if !actsOn(flows, openflow.EthDst) || !actsOn(flows, ovnflow.Inport) {
			differs(p, "lacks a flow for its learnt MAC "+row.String("mac"), effect{})
		}
	}
}

// actsOn reports whether one of the flows matches a field and does something.
func actsOn(flows []*openflow.Flow, field *openflow.Field) bool {
	return slices.ContainsFunc(flows, func(f *openflow.Flow) bool {
		_, exact := f.Match.Exact(field.All())
		return exact && len(f.Actions) > 0
	})
}
