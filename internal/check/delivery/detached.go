package delivery

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/report"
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

// isDetached reports whether a switch was meant to have a router, and has no way out.
func (d *datapath) isDetached() bool {
	return d.dangling != nil && len(d.segment.routerPorts) == 0 && !d.segment.open
}

// hasDisabledRouter reports whether a switch's router is not there because it is disabled.
func (n *network) hasDisabledRouter(d *datapath) bool {
	if d.dangling == nil {
		return false
	}
	_, disabled := n.disabledRouters[d.dangling.option("peer")]
	return disabled
}

// leadsNowhere explains a switch's port for a router that is not there.
func (n *network) leadsNowhere(p *port) outcome {
	peer := p.option("peer")
	if router, ok := n.disabledRouters[peer]; ok {
		return because(broken, "the router %s is disabled", router.String("name")).
			fix(report.Northbound, report.EnableRouter(router.UUID))
	}
	return because(broken, "%s has no router: its port %s names the router port %q, which does not exist", p.datapath, p.name, peer).
		fix(report.Northbound, report.NameRouterPort)
}

// detachedOwner returns the only port that has an address, if its switch is detached.
func (n *network) detachedOwner(addr netip.Addr) *port {
	if owners := n.owners[addr]; len(owners) == 1 && owners[0].datapath.isDetached() {
		return owners[0]
	}
	return nil
}

// withoutGateway returns the fault of a VIP of a detached switch, or nil.
// Only a router gives a pod a MAC to send to, unless a port has the VIP's address.
func (n *network) withoutGateway(d *datapath, vip netip.Addr) *outcome {
	if !d.isDetached() || d.localVIFs == 0 {
		return nil
	}
	if _, onSwitch := n.neighbor(d, vip); onSwitch {
		return nil
	}
	return new(n.leadsNowhere(d.dangling).as(report.VIPUnreachable))
}
