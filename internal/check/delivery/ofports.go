package delivery

import (
	"cmp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// An ofPort is a port of the bridge: a VIF, the patch port of a localnet, or a tunnel.
type ofPort struct {
	name   string
	port   *port
	tunnel bool
	// to is nil if the tunnel serves every chassis, or one that is gone.
	to *chassis
}

func (p ofPort) isLocalnet() bool { return p.port != nil && p.port.kind == localnetPort }

// plugIn learns the bridge's ports from the Open_vSwitch database.
func (n *network) plugIn(local *ovsdb.Snapshot, bridge string) {
	for _, row := range local.Rows("Open_vSwitch") {
		mappings := cmp.Or(row.Get("external_ids", "ovn-bridge-mappings-"+n.self.name), row.Get("external_ids", "ovn-bridge-mappings"))
		for mapping := range strings.SplitSeq(mappings, ",") {
			name, to, _ := strings.Cut(mapping, ":")
			n.mappings[name] = to
		}
	}
	ports, interfaces := local.ByUUID("Port"), local.ByUUID("Interface")
	for _, b := range local.Rows("Bridge") {
		if b.String("name") != bridge {
			continue
		}
		for _, uuid := range b.Strings("ports") {
			for _, member := range ports[uuid].Strings("interfaces") {
				n.addOFPort(ports[uuid], interfaces[member])
			}
		}
	}
}

func (n *network) addOFPort(portRow, iface ovsdb.Row) {
	ofport := iface.Int("ofport")
	if ofport <= 0 {
		return
	}
	w := ofPort{name: iface.String("name")}
	w.port = n.ports[cmp.Or(iface.Get("external_ids", "iface-id"),
		portRow.Get("external_ids", "ovn-localnet-port"), portRow.Get("external_ids", "ovn-l2gateway-port"))]
	if w.port != nil {
		w.port.ofport = uint16(ofport)
	}
	if id := portRow.Get("external_ids", "ovn-chassis-id"); id != "" {
		name, _, _ := strings.Cut(id, "@")
		w.tunnel, w.to = true, n.chassis[name]
		n.anyTunnel = n.anyTunnel || name == "flow"
		if w.to != nil {
			w.to.hasTunnel = true
		}
	}
	n.ofPorts[uint16(ofport)] = w
}
