package delivery

import (
	"cmp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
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
	if w.port != nil && isStale(iface, w.port) {
		w.port.hasStaleInterface = true
		w.port = nil
	}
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

// isStale reports whether ovn-controller passes over an interface that names p,
// as it does one that an earlier pod of the same name left behind.
func isStale(iface ovsdb.Row, p *port) bool {
	version := p.option("iface-id-ver")
	if version == "" || iface.Get("external_ids", "iface-id") == "" {
		return false
	}
	return version != iface.Get("external_ids", "iface-id-ver")
}

// chooseInterfaces lets the flows say which of several interfaces that fit a
// port ovn-controller has taken.
func (n *network) chooseInterfaces(bridge *openflow.Bridge) {
	for _, f := range bridge.Tables[0] {
		in, _ := f.Match.Exact(openflow.InPort.All())
		if p := n.ofPorts[uint16(in.Lo)].port; p != nil && f.Cookie == cookieOf(p.row) {
			p.ofport = uint16(in.Lo)
		}
	}
}
