package follow

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// findDisabledRouters reads the northbound rows, since ovn-northd leaves such a
// router out of the southbound database altogether.
func findDisabledRouters(northbound *ovsdb.Snapshot) map[string]ovsdb.Row {
	byUUID, byName := map[string]ovsdb.Row{}, map[string]ovsdb.Row{}
	for _, router := range northbound.Rows("Logical_Router") {
		if router.String("enabled") == "false" {
			for _, uuid := range router.Strings("ports") {
				byUUID[uuid] = router
			}
		}
	}
	for _, row := range northbound.Rows("Logical_Router_Port") {
		if router, ok := byUUID[row.UUID]; ok {
			byName[row.String("name")] = router
		}
	}
	return byName
}

// isDetached reports whether a switch was meant to have a router, and is linked to nothing.
func isDetached(d *topology.Datapath) bool {
	return d.Dangling != nil && len(d.Segment.RouterPorts) == 0 && !d.Segment.Open
}

// hasDisabledRouter reports whether a switch's router is not there because it is disabled.
func (n *Node) hasDisabledRouter(d *topology.Datapath) bool {
	if d.Dangling == nil {
		return false
	}
	_, disabled := n.disabledRouters[d.Dangling.Option("peer")]
	return disabled
}

// leadsNowhere explains a switch's port for a router that is not there.
func (n *Node) leadsNowhere(p *topology.Port) Outcome {
	peer := p.Option("peer")
	if router, ok := n.disabledRouters[peer]; ok {
		return because(Broken, "the router %s is disabled", router.String("name")).
			fix(report.Northbound, report.EnableRouter(router.UUID))
	}
	const cause = "%s has no router: its port %s names the router port %q, which does not exist"
	return because(Broken, cause, p.Datapath, p.Name, peer).fix(report.Northbound, report.NameRouterPort)
}

// detachedOwner returns the only port that has an address, if its switch is detached.
func (n *Node) detachedOwner(addr netip.Addr) *topology.Port {
	if owners := n.Owners[addr]; len(owners) == 1 && isDetached(owners[0].Datapath) {
		return owners[0]
	}
	return nil
}
