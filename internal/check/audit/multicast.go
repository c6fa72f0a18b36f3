package audit

import "github.com/ovnverify/ovnverify/internal/openflow"

// compareMulticast requires each group to flood to its members on this node.
func (a *auditor) compareMulticast() {
	bindings := a.sb.ByUUID("Port_Binding")
	for _, row := range a.sb.Rows("Multicast_Group") {
		dp := a.sb.byUUID[row.String("datapath")]
		if dp == nil || !dp.local {
			continue
		}
		reached := map[uint32]bool{}
		for _, f := range a.physical[cookie(row.UUID)] {
			for _, action := range f.Actions {
				if set, ok := action.(*openflow.SetField); ok && set.Field == outportRegister {
					reached[uint32(set.Value.Lo)] = true
				}
			}
		}
		for _, uuid := range row.Strings("ports") {
			p := a.sb.ports[bindings[uuid].String("logical_port")]
			if p != nil && p.datapath == dp && p.here() && p.kind != "chassisredirect" && !reached[p.key] {
				a.reportPort(p, "multicast", "is not in the flows of multicast group "+row.String("name"), effect{"what is flooded to the group misses it", failsClosed})
			}
		}
	}
}
