package audit

import (
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// compareMulticast requires each group to flood to its members on this node.
func (a *auditor) compareMulticast() {
	for _, row := range a.sb.Rows("Multicast_Group") {
		dp := a.sb.DatapathByUUID(row.String("datapath"))
		if !a.sb.compared[dp] {
			continue
		}
		reached := map[uint64]bool{}
		for _, f := range a.physical[tables.Cookie(row.UUID)] {
			for _, action := range f.Actions {
				if set, ok := action.(*openflow.SetField); ok && set.Field == outportRegister {
					reached[set.Value.Lo] = true
				}
			}
		}
		for _, uuid := range row.Strings("ports") {
			p := a.sb.PortByUUID(uuid)
			if p != nil && p.Datapath == dp && a.sb.here(p) && p.Type != topology.Redirect && !reached[p.Key] {
				a.reportPort(p, "multicast", "is not in the flows of multicast group "+row.String("name"), effect{"what is flooded to the group misses it", failsClosed})
			}
		}
	}
}
