package topology

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// An Interface is a port of the integration bridge: a workload's, the patch
// port of a localnet port, or a tunnel.
type Interface struct {
	Name   string
	OFPort uint16
	// Port is nil unless it is a logical port's.
	Port *Port
	// LinkDown is set if it is known to carry no packets. Database files do not keep that.
	LinkDown bool
	// ChassisName is a tunnel's far end. To is nil if that chassis is gone, or if the flows choose it.
	ChassisName string
	To          *Chassis
	// Encap is a tunnel's type, and Remote and Local are its addresses. Those are not valid if
	// the flows or the routes choose them, or if the evidence lacks them.
	Encap         string
	Remote, Local netip.Addr
}

// chosenByFlows is the ChassisName of a tunnel that serves every chassis.
const chosenByFlows = "flow"

// IsTunnel reports whether i leads to another chassis.
func (i Interface) IsTunnel() bool { return i.ChassisName != "" }

// ServesAll reports whether i is a tunnel whose far end the flows choose.
func (i Interface) ServesAll() bool { return i.ChassisName == chosenByFlows }

// IsLocalnet reports whether i leads to a physical network.
func (i Interface) IsLocalnet() bool { return i.Port != nil && i.Port.Type == Localnet }

// OFPort returns the interface that p's flows use, or 0 if it is not plugged in here.
func (p *Port) OFPort() uint16 {
	if len(p.OFPorts) == 0 {
		return 0
	}
	return p.OFPorts[0]
}

// HasOwnTunnel reports whether a tunnel leads to c alone.
func (c *Chassis) HasOwnTunnel() bool { return len(c.tunnels) > 0 }

// TunnelsTo returns the OpenFlow ports that can lead to a chassis.
func (n *Network) TunnelsTo(c *Chassis) []uint16 { return slices.Concat(c.tunnels, n.flowTunnels) }

func (n *Network) addInterfaces(e *evidence.Evidence) {
	n.Interfaces, n.Mappings = map[uint16]Interface{}, e.Local.BridgeMappings(e.Chassis)
	n.OwnAddresses = e.Local.EncapAddresses(e.Chassis)
	var unlabelled []ovsdb.Row
	for ovsPort, row := range e.Local.InterfaceRows(e.BridgeName) {
		i := Interface{Name: row.String("name"), OFPort: uint16(row.Int("ofport")), Port: n.portOf(ovsPort, row)}
		// An internal port that was moved into a network namespace works, and shows as down.
		i.LinkDown = row.String("link_state") == "down" && row.String("type") != "internal"
		if i.Port != nil {
			i.Port.OFPorts = append(i.Port.OFPorts, i.OFPort)
		}
		if i.ChassisName, _, _ = strings.Cut(ovsPort.Get("external_ids", "ovn-chassis-id"), "@"); i.IsTunnel() {
			i.To, i.Encap = n.Chassis[i.ChassisName], row.String("type")
			i.Remote, _ = netip.ParseAddr(row.Get("options", "remote_ip"))
			i.Local, _ = netip.ParseAddr(row.Get("options", "local_ip"))
			n.Tunnels = append(n.Tunnels, i)
		}
		if i.Port == nil && !i.IsTunnel() && n.Ports[row.Get("external_ids", "iface-id")] == nil {
			unlabelled = append(unlabelled, row)
		}
		if i.To != nil {
			i.To.tunnels = append(i.To.tunnels, i.OFPort)
		} else if i.ChassisName == chosenByFlows {
			n.flowTunnels = append(n.flowTunnels, i.OFPort)
		}
		n.Interfaces[i.OFPort] = i
	}
	n.findMislabelled(unlabelled)
	if e.Bridge == nil {
		return
	}
	if e.Local.Snapshot == nil {
		n.inferInterfaces(e.Bridge)
	}
	// Several interfaces can fit one port. Its input flow shows which ovn-controller took.
	for _, f := range e.Bridge.Tables[0] {
		if in := n.InputOf(f); in.Port != nil && f.Cookie == in.Port.Cookie {
			ofports := in.Port.OFPorts
			i := slices.Index(ofports, in.OFPort)
			ofports[0], ofports[i] = ofports[i], ofports[0]
		}
	}
}

// findMislabelled tells a workload's interface that binds no port from a leftover one: a port without an
// interface has its name or its MAC. A leftover keeps its iface-id, and its MAC may since be another's.
func (n *Network) findMislabelled(interfaces []ovsdb.Row) {
	names, byMAC := map[string]bool{}, map[uint64]string{}
	for _, row := range interfaces {
		names[row.String("name")] = true
		attached := cmp.Or(row.Get("external_ids", "attached-mac"), row.Get("external_ids", "attached_mac"))
		if entries := portaddr.Parse([]string{attached}); len(entries) > 0 && row.Get("external_ids", "iface-id") == "" {
			byMAC[entries[0].MAC] = row.String("name")
		}
	}
	for _, p := range n.Ports {
		if p.Type != VIF || p.IsContainer() || p.Chassis != nil || p.OFPort() != 0 || !n.MayClaim(p) {
			continue
		}
		if names[p.Name] {
			p.Mislabelled = p.Name
		}
		for _, e := range p.entries {
			if e.HasMAC {
				p.Mislabelled = cmp.Or(p.Mislabelled, byMAC[e.MAC])
			}
		}
	}
}

// inferInterfaces does without the node's database. A port's flows for input
// and for output have its cookie, and either one gives its interface's number.
func (n *Network) inferInterfaces(bridge *openflow.Bridge) {
	local := map[uint64]*Port{}
	for _, p := range n.Ports {
		isPlugged := p.Type == VIF && p.Chassis == n.Self && !p.IsContainer()
		if isPlugged || p.Type == Localnet || p.Type == Localport {
			local[p.Cookie] = p
		}
	}
	for f := range bridge.Flows() {
		if len(f.Actions) == 0 {
			continue
		}
		in, isInput := f.Match.Exact(openflow.InPort.All())
		out, _ := f.Actions[len(f.Actions)-1].(openflow.Output)
		ofport := uint16(out)
		if isInput = isInput && f.Table == 0; isInput {
			ofport = uint16(in.Lo)
		}
		_, readsTunnelKey := f.Actions[0].(*openflow.Move)
		switch p := local[f.Cookie]; {
		case ofport == 0 || n.Interfaces[ofport].OFPort != 0:
		case p != nil && len(p.OFPorts) == 0:
			p.OFPorts, n.Interfaces[ofport] = []uint16{ofport}, Interface{Name: p.Name, OFPort: ofport, Port: p}
		case isInput && readsTunnelKey:
			n.flowTunnels = append(n.flowTunnels, ofport)
			name := fmt.Sprint("OpenFlow port ", ofport)
			n.Interfaces[ofport] = Interface{Name: name, OFPort: ofport, ChassisName: chosenByFlows}
		}
	}
}

// InputOf returns the interface whose packets a flow matches, or the zero value.
func (n *Network) InputOf(f *openflow.Flow) Interface {
	in, _ := f.Match.Exact(openflow.InPort.All())
	return n.Interfaces[uint16(in.Lo)]
}

// portOf returns the logical port that ovn-controller gives an interface to, or nil.
func (n *Network) portOf(ovsPort, iface ovsdb.Row) *Port {
	for _, kind := range []string{Localnet, L2Gateway} {
		if p := n.Ports[ovsPort.Get("external_ids", "ovn-"+kind+"-port")]; p != nil && p.Type == kind {
			return p
		}
	}
	p := n.Ports[iface.Get("external_ids", "iface-id")]
	if p == nil || p.IsContainer() || !slices.Contains([]string{VIF, Localport}, p.Type) {
		return nil
	}
	// An earlier pod of the same name may have left its interface behind.
	if version := p.Option("iface-id-ver"); version != "" && version != iface.Get("external_ids", "iface-id-ver") {
		p.HasStaleInterface = true
		return nil
	}
	return p
}
