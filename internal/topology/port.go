package topology

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// The types of Port_Binding.
const (
	VIF       = "" // a pod's or a VM's
	Patch     = "patch"
	Localnet  = "localnet"
	Localport = "localport"
	L2Gateway = "l2gateway"
	L3Gateway = "l3gateway"
	Redirect  = "chassisredirect"
	Remote    = "remote"
	External  = "external"
	Virtual   = "virtual"
	Mirror    = "mirror"
	vtep      = "vtep"
)

// A Port is a logical port.
type Port struct {
	UUID, Name, Type string
	// Key is its number on its datapath, and Cookie marks the flows that are made for it.
	Key, Cookie uint64
	Datapath    *Datapath
	// Chassis is nil for a port that is bound nowhere.
	Chassis *Chassis
	// Home is where such a port should be bound, if anything says so.
	Home *Chassis

	Addresses []Address
	Security  []portaddr.Entry

	// Peer is the port that a patch or l3gateway port leads to.
	Peer *Port
	// Redirect is a distributed gateway port's chassisredirect port, and Distributed the reverse.
	Redirect, Distributed *Port
	// Parent is the VM's port that carries a container's.
	Parent *Port

	// OFPorts are its interfaces on this chassis' bridge, beginning with the one that the flows use.
	OFPorts []uint16
	// Patch is a localnet port's link to its gateway bridge, if it has one here.
	Patch *PatchPort
	// HasStaleInterface is set if an interface names it with another iface-id-ver.
	HasStaleInterface bool
	// Mislabelled is an interface that is made for it, and whose iface-id is lost or names no port.
	Mislabelled string
	// Standby is set if this chassis may take it over, or shares it during a migration.
	Standby  bool
	Disabled bool

	row ovsdb.Row
	// entries is the mac column. floating are the addresses of the virtual ports that it holds.
	entries     []portaddr.Entry
	floating    []Address
	wantsRouter bool
	// priorities has the chassis that may take a gateway port. They are all 0 in older captures.
	priorities map[*Chassis]int
	// alias is what Neutron's users call it, if that was read.
	alias string
}

// Option returns one of the binding's options.
func (p *Port) Option(name string) string { return p.row.Get("options", name) }

// IsCalled reports whether p is that of the pod "namespace/name", or has a name or an id of that text.
func (p *Port) IsCalled(name string) bool {
	isPod := strings.Contains(name, "/") && evidence.IsPortOf(p.Name, name)
	return isPod || slices.Contains([]string{p.Name, p.UUID, p.alias}, name)
}

// Tag is the VLAN of a localnet port or of a container's port, or 0.
func (p *Port) Tag() uint16 { return uint16(p.row.Int("tag")) }

// IsContainer reports whether p names a parent, which need not exist.
func (p *Port) IsContainer() bool { return p.row.String("parent_port") != "" }

// IsDown reports whether ovn-controller has yet to install p's flows.
func (p *Port) IsDown() bool { return p.row.String("up") == "false" }

// IsGateway reports whether p pins a router, or one of its ports, to a chassis.
func (p *Port) IsGateway() bool { return p.Type == L3Gateway || p.Type == Redirect }

// PassesOver reports whether a bound gateway port would stay where it is, even while another chassis is alive.
func (p *Port) PassesOver(other *Chassis) bool {
	own, known := p.priorities[p.Chassis]
	priority, isCandidate := p.priorities[other]
	if !isCandidate {
		return known
	}
	return priority < own
}

// Works reports whether p is bound and enabled.
func (p *Port) Works() bool { return p.Chassis != nil && !p.Disabled }

// Carrier is the port whose interface p's packets use.
func (p *Port) Carrier() *Port { return cmp.Or(p.Parent, p) }

// ChassisPort is the port whose binding says where a gateway port is.
func (p *Port) ChassisPort() *Port { return cmp.Or(p.Redirect, p) }

// Router returns the router that p is on, or leads to.
func (p *Port) Router() *Datapath {
	p = cmp.Or(p.Distributed, p)
	if !p.Datapath.Router && p.Peer != nil {
		return p.Peer.Datapath
	}
	return p.Datapath
}

// EndsHere reports whether every other chassis sends the packets for p to this one.
func (n *Network) EndsHere(p *Port) bool {
	if p.Datapath.Router {
		p = p.ChassisPort()
	}
	return p.Chassis == n.Self
}

// BelongsHere reports whether a VIF that is bound nowhere is meant for this chassis.
func (n *Network) BelongsHere(p *Port) bool {
	d := p.Datapath
	switch requested := p.Option("requested-chassis"); {
	case requested != "":
		return slices.ContainsFunc(strings.Split(requested, ","), n.namesSelf)
	case p.Home != nil:
		return p.Home == n.Self
	case p.Carrier().Mislabelled != "":
		return true
	case d.Gateway != nil:
		return d.Gateway.Chassis == n.Self
	case len(n.Chassis) == 1:
		return true
	}
	return d.LocalPorts > 0 && d.LocalPorts == d.BoundPorts
}

// MayClaim reports whether nothing asks for another chassis to be p's main one.
func (n *Network) MayClaim(p *Port) bool {
	main, _, _ := strings.Cut(p.Option("requested-chassis"), ",")
	return main == "" || n.namesSelf(main)
}

// Requested returns the chassis that p asks to be bound to, or nil if it asks for none that exists.
func (n *Network) Requested(p *Port) *Chassis {
	main, _, _ := strings.Cut(p.Option("requested-chassis"), ",")
	for _, c := range n.Chassis {
		if main != "" && slices.Contains([]string{c.Name, c.Hostname}, main) {
			return c
		}
	}
	return nil
}

func (n *Network) namesSelf(name string) bool {
	return name != "" && slices.Contains([]string{n.Self.Name, n.Self.Hostname}, name)
}

func (n *Network) addPorts(e *evidence.Evidence, chassis map[string]*Chassis) {
	isSelf := func(uuid string) bool { return chassis[uuid] == n.Self }
	members, groups := e.Southbound.ByUUID("HA_Chassis"), map[string]map[*Chassis]int{}
	for _, group := range e.Southbound.Rows("HA_Chassis_Group") {
		groups[group.UUID] = map[*Chassis]int{}
		for _, uuid := range group.Strings("ha_chassis") {
			groups[group.UUID][chassis[members[uuid].String("chassis")]] = members[uuid].Int("priority")
		}
	}

	rows := e.Southbound.Rows("Port_Binding")
	n.Ports, n.portsByUUID = make(map[string]*Port, len(rows)), make(map[string]*Port, len(rows))
	n.Owners = make(map[netip.Addr][]*Port, len(rows))
	n.LacksPortKeys = len(rows) > 0 && rows[0].Int("tunnel_key") == 0
	for _, row := range rows {
		d := n.DatapathByUUID(row.String("datapath"))
		if d == nil {
			continue
		}
		migratesHere := slices.ContainsFunc(row.Strings("additional_chassis"), isSelf)
		priorities := groups[row.String("ha_chassis_group")]
		_, isCandidate := priorities[n.Self]
		p := &Port{
			row: row, UUID: row.UUID, Name: row.String("logical_port"), Type: row.String("type"),
			Key: uint64(row.Int("tunnel_key")), Cookie: uint64(tables.Cookie(row.UUID)), Datapath: d,
			Chassis: chassis[row.String("chassis")], Standby: migratesHere || isCandidate, priorities: priorities,
			entries: portaddr.Parse(row.Strings("mac")), Security: portaddr.Parse(row.Strings("port_security")),
		}
		p.Addresses = addressesOf(p.entries)
		n.Ports[p.Name], n.portsByUUID[p.UUID] = p, p
		d.Ports, d.PortByKey[p.Key] = append(d.Ports, p), p
	}
	if e.Northbound != nil {
		n.addIntent(e.Northbound)
	}
	for port, alias := range e.PortNames() {
		if p := n.Ports[port]; p != nil {
			p.alias = alias
		}
	}
}

// addIntent notes what the southbound database does not say of the ports.
func (n *Network) addIntent(northbound *ovsdb.Snapshot) {
	for _, row := range slices.Concat(northbound.Rows("Logical_Switch_Port"), northbound.Rows("Logical_Router_Port")) {
		if p := n.Ports[row.String("name")]; p != nil {
			p.Disabled, p.wantsRouter = row.String("enabled") == "false", row.String("type") == "router"
		}
	}
}

// connect ties p to the ports that it names, and lists it where its type belongs.
func (n *Network) connect(p *Port) {
	d := p.Datapath
	p.Parent = n.Ports[p.row.String("parent_port")]
	switch p.Type {
	case Patch, L3Gateway:
		p.Peer = n.Ports[p.Option("peer")]
		if p.Peer != nil {
			d.Links = append(d.Links, p)
		} else if p.wantsRouter {
			d.Dangling = p
		} else if d.Router {
			d.Unconnected = append(d.Unconnected, p)
		}
	case Redirect:
		p.Distributed = n.Ports[p.Option("distributed-port")]
		if p.Distributed != nil {
			p.Distributed.Redirect = p
		}
	case Localnet:
		d.Localnets = append(d.Localnets, p)
	case Virtual:
		n.addVirtual(p)
	case L2Gateway, vtep:
	default:
		if p.Type == VIF {
			d.VIFs++
		}
		if p.Chassis != nil {
			d.BoundPorts++
		}
		if p.Chassis == n.Self {
			d.LocalPorts++
		}
		for _, a := range p.Addresses {
			if !d.Router {
				n.Owners[a.Addr()] = append(n.Owners[a.Addr()], p)
			}
		}
	}
}
