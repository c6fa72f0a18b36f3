package audit

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// compareMulticast requires each group to flood to its members on this chassis, and to the tunnels of the others.
func (a *auditor) compareMulticast() {
	for _, row := range a.sb.Rows("Multicast_Group") {
		if dp := a.sb.DatapathByUUID(row.String("datapath")); a.sb.compared[dp] {
			a.compareGroup(row, dp)
		}
	}
}

func (a *auditor) compareGroup(group ovsdb.Row, dp *topology.Datapath) {
	// A flow that needs a flag is only for the packets of a hardware switch.
	flows := slices.DeleteFunc(slices.Clone(a.physical[tables.Cookie(group.UUID)]),
		func(f *openflow.Flow) bool { return !f.Match.Overlaps(exactly(ovnflow.Flags, 0)) })
	reached := map[uint64]bool{}
	for _, key := range written(ovnflow.Outport, flows...) {
		reached[key] = true
	}
	name, ofports := "multicast group "+group.String("name"), exits(flows...)
	loss := effect{"what is flooded to the group misses it", failsClosed}
	usesTunnels, seen := a.usesTunnels(dp), map[*topology.Chassis]bool{}
	for _, uuid := range group.Strings("ports") {
		switch p := a.sb.PortByUUID(uuid); {
		case p == nil || p.Datapath != dp:
		case a.sb.isLocal(p):
			if p.Type != topology.Redirect && !reached[p.Key] {
				a.reportPort(p, "multicast", "is not in the flows of "+name, loss, flows)
			}
		case p.Type == topology.Remote && p.Chassis != nil && !p.Chassis.HasOwnTunnel():
			// OVN floods to another zone only by a tunnel of that chassis' own.
		case usesTunnels && a.isRemote(p) && !seen[p.Chassis]:
			seen[p.Chassis] = true
			if tunnels := a.tunnelsTo(p.Chassis); len(tunnels) > 0 && !mayShare(tunnels, ofports) {
				problem := fmt.Sprintf("is on chassis %s, and %s has no output to the tunnel", p.Chassis.Name, name)
				a.reportPort(p, "multicast", problem, loss, flows)
			}
		}
	}
}
