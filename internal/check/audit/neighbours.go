package audit

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

func isMAC(text string) bool {
	mac, err := net.ParseMAC(text)
	return err == nil && len(mac) == 6 && text[2] == ':'
}

// compareNeighbours requires the flows of the addresses that routers and
// switches know: one to find the address, and one to see that it is known.
func (a *auditor) compareNeighbours() {
	for _, row := range slices.Concat(a.sb.Rows("MAC_Binding"), a.sb.Rows("Static_MAC_Binding")) {
		p := a.sb.ports[row.String("logical_port")]
		_, err := netip.ParseAddr(row.String("ip"))
		if p == nil || !p.datapath.local || err != nil || !isMAC(row.String("mac")) {
			continue
		}
		neighbour := fmt.Sprintf("neighbour %s at %s", row.String("ip"), row.String("mac"))
		if !a.hasFlow(row, outportRegister) {
			a.reportNeighbour(p, "has no flow for its "+neighbour, effect{"packets to that address are dropped", failsClosed})
		}
		if !a.hasFlow(row, inportRegister) {
			a.reportNeighbour(p, "has no lookup flow for its "+neighbour, effect{})
		}
	}

	byKey := map[[2]uint64]*port{}
	for _, p := range a.sb.ports {
		byKey[[2]uint64{p.datapath.key, uint64(p.key)}] = p
	}
	for _, row := range a.sb.Rows("FDB") {
		p := byKey[[2]uint64{uint64(row.Int("dp_key")), uint64(row.Int("port_key"))}]
		if p == nil || !p.datapath.local || !isMAC(row.String("mac")) {
			continue
		}
		if !a.hasFlow(row, openflow.EthDst) || !a.hasFlow(row, inportRegister) {
			a.reportNeighbour(p, "lacks a flow for its learnt MAC "+row.String("mac"), effect{})
		}
	}
}

// hasFlow reports whether a row has a flow that matches a field and does something.
func (a *auditor) hasFlow(row ovsdb.Row, field *openflow.Field) bool {
	return slices.ContainsFunc(a.physical[cookie(row.UUID)], func(f *openflow.Flow) bool {
		_, exact := f.Match.Exact(field.All())
		return exact && len(f.Actions) > 0
	})
}
