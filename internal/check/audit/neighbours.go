package audit

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// compareNeighbours requires the flows of the addresses that routers and
// switches know: one to find the address, and one to see that it is known.
func (a *auditor) compareNeighbours() {
	for _, row := range slices.Concat(a.sb.Rows("MAC_Binding"), a.sb.Rows("Static_MAC_Binding")) {
		p := a.sb.Ports[row.String("logical_port")]
		_, err := netip.ParseAddr(row.String("ip"))
		mac, isMAC := portaddr.ParseMAC(row.String("mac"))
		if p == nil || !a.sb.compared[p.Datapath] || err != nil || !isMAC {
			continue
		}
		neighbour := fmt.Sprintf("neighbour %s at %s", row.String("ip"), row.String("mac"))
		if !a.hasFlow(row, outportRegister) {
			a.reportNeighbour(p, "has no flow for its "+neighbour, effect{"packets to that address are dropped", failsClosed})
		} else if a.sendsElsewhere(row, mac) {
			a.reportNeighbour(p, "has a flow with another MAC for its "+neighbour, effect{"packets to that address go astray", failsClosed})
		}
		if !a.hasFlow(row, inportRegister) {
			a.reportNeighbour(p, "has no lookup flow for its "+neighbour, effect{})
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
		if !a.hasFlow(row, openflow.EthDst) || !a.hasFlow(row, inportRegister) {
			a.reportNeighbour(p, "lacks a flow for its learnt MAC "+row.String("mac"), effect{})
		}
	}
}

// hasFlow reports whether a row has a flow that matches a field and does something.
func (a *auditor) hasFlow(row ovsdb.Row, field *openflow.Field) bool {
	return slices.ContainsFunc(a.physical[tables.Cookie(row.UUID)], func(f *openflow.Flow) bool {
		_, exact := f.Match.Exact(field.All())
		return exact && len(f.Actions) > 0
	})
}

// sendsElsewhere reports whether a binding's flows give a MAC, and none its own.
func (a *auditor) sendsElsewhere(row ovsdb.Row, mac uint64) (elsewhere bool) {
	for _, f := range a.physical[tables.Cookie(row.UUID)] {
		for _, action := range f.Actions {
			if set, ok := action.(*openflow.SetField); ok && set.Field == openflow.EthDst {
				if set.Value == openflow.Uint(mac) {
					return false
				}
				elsewhere = true
			}
		}
	}
	return elsewhere
}
