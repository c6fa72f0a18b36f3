package audit

import (
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// compareMulticast requires each group to flood to its members on this chassis.
func (a *auditor) compareMulticast() {
	for _, row := range a.sb.Rows("Multicast_Group") {
		dp := a.sb.DatapathByUUID(row.String("datapath"))
		if !a.sb.compared[dp] {
			continue
		}
		reached := map[uint64]bool{}
		for _, key := range written(ovnflow.Outport, a.physical[tables.Cookie(row.UUID)]...) {
			reached[key] = true
		}
		for _, uuid := range row.Strings("ports") {
			p := a.sb.PortByUUID(uuid)
			if p != nil && p.Datapath == dp && a.sb.isLocal(p) && p.Type != topology.Redirect && !reached[p.Key] {
				a.reportPort(p, "multicast", "is not in the flows of multicast group "+row.String("name"),
					effect{"what is flooded to the group misses it", failsClosed})
			}
		}
	}
}
