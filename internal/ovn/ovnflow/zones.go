package ovnflow

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// The low halves of these registers hold the conntrack zones of a datapath's NAT, and of a port.
var (
	datapathZones = []*openflow.Field{openflow.Regs[11], openflow.Regs[12]}
	portZone      = openflow.Regs[13]
)

// A ZoneOwner is what a conntrack zone is for, by tunnel keys. The Port is 0 for a datapath's own zones.
type ZoneOwner struct{ Datapath, Port uint64 }

// Zones reads the owners of OVN's zones from the flows that deliver to each local port, since those load them.
// A capture has these flows, even one that lacks ovn-controller's own list.
func Zones(bridge *openflow.Bridge) map[uint16]ZoneOwner {
	const zoneBits = 0xffff
	owners := map[uint16]ZoneOwner{}
	for f := range bridge.Flows() {
		port, toPort := f.Match.Exact(Outport.All())
		if !toPort || slices.ContainsFunc(f.Actions, setsOutport) { // as for the members of a multicast group
			continue
		}
		datapath, _ := f.Match.Exact(openflow.Metadata.All())
		for _, action := range f.Actions {
			set, ok := action.(*openflow.SetField)
			if !ok || set.Value.Lo&zoneBits == 0 {
				continue
			}
			if zone := uint16(set.Value.Lo); set.Field == portZone {
				owners[zone] = ZoneOwner{datapath.Lo, port.Lo}
			} else if slices.Contains(datapathZones, set.Field) {
				owners[zone] = ZoneOwner{Datapath: datapath.Lo}
			}
		}
	}
	return owners
}

func setsOutport(action openflow.Action) bool {
	set, ok := action.(*openflow.SetField)
	return ok && set.Field == Outport
}
