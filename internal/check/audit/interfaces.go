package audit

import (
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A tunnel is a port of the bridge that leads to another chassis.
type tunnel struct {
	name, chassis string
	ofport        uint16
}

// everyChassis is the chassis of a tunnel whose flows choose the far end.
const everyChassis = "flow"

// plug gives each port its interfaces on the bridge, and returns the tunnels.
// Without the node's own database, it trusts the bindings.
func (sb *southbound) plug(local *ovsdb.Snapshot, bridge string) (tunnels []tunnel) {
	if local == nil {
		for _, p := range sb.ports {
			if p.kind == "" && p.boundHere && p.row.String("parent_port") == "" {
				p.ofports = []uint16{anyPort}
			}
		}
		return nil
	}
	ports, interfaces := local.ByUUID("Port"), local.ByUUID("Interface")
	for _, b := range local.Rows("Bridge") {
		if b.String("name") != bridge {
			continue
		}
		for _, uuid := range b.Strings("ports") {
			for _, member := range ports[uuid].Strings("interfaces") {
				iface := interfaces[member]
				if iface.Int("ofport") <= 0 {
					continue
				}
				sb.plugInterface(ports[uuid], iface)
				if id := ports[uuid].Get("external_ids", "ovn-chassis-id"); id != "" {
					chassis, _, _ := strings.Cut(id, "@")
					tunnels = append(tunnels, tunnel{iface.String("name"), chassis, uint16(iface.Int("ofport"))})
				}
			}
		}
	}
	for _, p := range sb.ports {
		if parent := sb.ports[p.row.String("parent_port")]; parent != nil && p.row.Int("tag") > 0 && p.boundHere && parent.boundHere {
			p.ofports = parent.ofports
		}
	}
	return tunnels
}

func (sb *southbound) plugInterface(ovsPort, iface ovsdb.Row) {
	ofport := uint16(iface.Int("ofport"))
	if p := sb.ports[ovsPort.Get("external_ids", "ovn-localnet-port")]; p != nil && p.kind == "localnet" {
		p.ofports = append(p.ofports, ofport)
	}
	p := sb.ports[iface.Get("external_ids", "iface-id")]
	if p == nil || p.kind != "" && p.kind != "localport" || p.row.String("parent_port") != "" || !sb.mayBindHere(p) {
		return
	}
	if version := p.option("iface-id-ver"); version == "" || version == iface.Get("external_ids", "iface-id-ver") {
		p.ofports = append(p.ofports, ofport)
		p.unclaimed = p.kind == "" && p.row.String("chassis") == ""
	}
}
