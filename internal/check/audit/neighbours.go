package audit

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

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
		} else if a.sendsElsewhere(row) {
			a.reportNeighbour(p, "has a flow with another MAC for its "+neighbour, effect{"packets to that address go astray", failsClosed})
		}
		if !a.hasFlow(row, inportRegister) {
			a.reportNeighbour(p, "has no lookup flow for its "+neighbour, effect{})
		}
	}

	for _, row := range a.sb.Rows("FDB") {
		dp := a.sb.byKey[uint64(row.Int("dp_key"))]
		if dp == nil || !dp.local {
			continue
		}
		p := dp.portByKey[uint32(row.Int("port_key"))]
		if p == nil || !isMAC(row.String("mac")) {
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

// sendsElsewhere reports whether a binding's flows give a MAC, and none its own.
func (a *auditor) sendsElsewhere(row ovsdb.Row) (elsewhere bool) {
	mac, _ := strconv.ParseUint(strings.ReplaceAll(row.String("mac"), ":", ""), 16, 48) // isMAC has passed it
	for _, f := range a.physical[cookie(row.UUID)] {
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
