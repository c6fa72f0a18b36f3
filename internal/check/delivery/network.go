package delivery

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// The types of Port_Binding that matter here.
const (
	vifPort       = ""
	patchPort     = "patch"
	localnetPort  = "localnet"
	l3GatewayPort = "l3gateway"
	redirectPort  = "chassisredirect"
	remotePort    = "remote"
	externalPort  = "external"
	virtualPort   = "virtual"
)

// A network is the logical switches, routers and ports, and how this node's
// bridge is wired to them. It does not change once built.
type network struct {
	self      *chassis
	chassis   map[string]*chassis // by name
	datapaths map[uint64]*datapath
	routers   []*datapath
	// physical are the switches with a localnet on which a router is bound here, or nowhere.
	physical []*datapath
	// scopes are the datapaths of a Datapath_Binding or a Logical_DP_Group, by its UUID.
	scopes map[string][]*datapath
	ports  map[string]*port
	// owners are the ports that take the packets for an address.
	owners map[netip.Addr][]*port
	// ofPorts is what each OpenFlow port leads to.
	ofPorts map[uint16]ofPort
	// mappings are the networks that ovn-bridge-mappings gives a bridge.
	mappings map[string]string
	// anyTunnel is set if one tunnel port serves every chassis.
	anyTunnel bool
	// disabledRouters has the row of each router that is disabled, by the names of its ports.
	disabledRouters map[string]ovsdb.Row
	// statelessACLs is set if any ACL keeps packets out of conntrack.
	statelessACLs bool
}

type chassis struct {
	name, hostname string
	zones          []string
	hasTunnel      bool
}

func (c *chassis) String() string { return cmp.Or(c.hostname, c.name) }

type datapath struct {
	ovnsb.Datapath
	intent *ovnnb.Datapath  // empty if the northbound row is gone
	local  *expect.Datapath // nil unless it is on this node
	ports  []*port          // by name
	byKey  map[uint64]*port
	// links are the ports that lead to another datapath.
	links []*port
	// dangling is a switch's port for a router that is not there, if any.
	dangling  *port
	localnets []*port
	segment   *segment
	// gateway is the chassisredirect port by which a switch's router reaches it, if any.
	gateway *port
	// A switch's VIFs are counted: all, those that have a chassis, and this node's.
	vifs, boundVIFs, localVIFs int
	// component is equal for datapaths that are linked other than by a physical network.
	component *datapath
	// waysIn counts, for a component, its routers' ports on physical networks.
	waysIn int
	// lostRoutes are a router's routes that the bridge lacks.
	lostRoutes []route
}

func (d *datapath) String() string {
	if d.Router {
		return "router " + d.Name
	}
	return "switch " + d.Name
}

type port struct {
	row        ovsdb.Row
	name, kind string
	key        uint64
	datapath   *datapath
	// chassis is nil for a port that is bound nowhere.
	chassis   *chassis
	addresses []address
	// floating are the addresses of the virtual ports that it holds.
	floating []address
	peer     *port
	// redirect is a distributed gateway port's chassisredirect port, and
	// distributed the reverse.
	redirect, distributed *port
	// ofport is 0 unless the port is plugged into this node's bridge.
	ofport uint16
	// hasStaleInterface is set if an interface names it with another iface-id-ver.
	hasStaleInterface bool
	// wantsRouter is set for a switch's port of the northbound type "router".
	wantsRouter bool
	disabled    bool
}

func (p *port) option(name string) string { return p.row.Get("options", name) }

// tag is the VLAN of a localnet or of a container's port, or 0.
func (p *port) tag() uint16 { return uint16(p.row.Int("tag")) }

// chassisPort returns the port that is bound where a gateway port is.
func (p *port) chassisPort() *port { return cmp.Or(p.redirect, p) }

// serves reports whether a datapath of this node has a VIP for a destination.
func (d *datapath) serves(protocol uint8, to netip.AddrPort) bool {
	key := ovn.NewVIPKey(to, protocol)
	return d.local != nil && (d.local.Serves(key) || d.local.Serves(key.Portless()))
}

func newNetwork(node *expect.Node) *network {
	n := &network{
		chassis: map[string]*chassis{}, datapaths: map[uint64]*datapath{}, scopes: map[string][]*datapath{},
		ofPorts: map[uint16]ofPort{}, mappings: map[string]string{},
	}
	n.addDatapaths(node)
	n.addPorts(node)
	for _, dp := range node.Placement.Datapaths {
		d := n.datapaths[dp.Key]
		slices.SortFunc(d.ports, func(a, b *port) int { return cmp.Compare(a.name, b.name) })
		for _, p := range d.ports {
			n.connect(p)
		}
	}
	for _, dp := range node.Placement.Datapaths {
		d := n.datapaths[dp.Key]
		d.findSegment()
		d.findComponent()
		if i := slices.IndexFunc(d.links, func(link *port) bool { return link.peer.redirect != nil }); i >= 0 {
			d.gateway = d.links[i].peer.redirect
		}
		if len(d.localnets) > 0 && slices.ContainsFunc(d.links, func(link *port) bool { return n.boundHere(link.peer) || link.peer.chassisPort().chassis == nil }) {
			n.physical = append(n.physical, d)
		}
	}
	n.sortOwners()
	n.countWaysIn()
	n.statelessACLs = slices.ContainsFunc(node.Northbound.Rows("ACL"), func(row ovsdb.Row) bool { return row.String("action") == "allow-stateless" })
	n.disabledRouters = findDisabledRouters(node.Northbound)
	n.plugIn(node.Local.Snapshot, node.BridgeName)
	n.chooseInterfaces(node.Bridge)
	return n
}

func (n *network) addDatapaths(node *expect.Node) {
	intents := map[string]*ovnnb.Datapath{}
	for i := range node.Intent.Datapaths {
		intents[node.Intent.Datapaths[i].UUID] = &node.Intent.Datapaths[i]
	}
	for _, dp := range node.Placement.Datapaths {
		d := &datapath{Datapath: dp, byKey: map[uint64]*port{}, intent: cmp.Or(intents[dp.NorthboundUUID], &ovnnb.Datapath{})}
		n.datapaths[dp.Key] = d
		if d.Router {
			n.routers = append(n.routers, d)
		}
	}
	for _, dp := range node.Datapaths {
		n.datapaths[dp.Key].local = dp
	}
	for _, row := range node.Southbound.Rows("Datapath_Binding") {
		if d := n.datapaths[uint64(row.Int("tunnel_key"))]; d != nil {
			n.scopes[row.UUID] = []*datapath{d}
		}
	}
	for _, row := range node.Southbound.Rows("Logical_DP_Group") {
		for _, uuid := range row.Strings("datapaths") {
			n.scopes[row.UUID] = append(n.scopes[row.UUID], n.scopes[uuid]...)
		}
	}
}

func (n *network) addPorts(node *expect.Node) {
	byUUID := map[string]*chassis{}
	for _, row := range node.Southbound.Rows("Chassis") {
		c := &chassis{name: row.String("name"), hostname: row.String("hostname"), zones: row.Strings("transport_zones")}
		n.chassis[c.name], byUUID[row.UUID] = c, c
	}
	n.self = cmp.Or(n.chassis[node.Chassis], &chassis{name: node.Chassis})

	rows := node.Southbound.Rows("Port_Binding")
	n.ports, n.owners = make(map[string]*port, len(rows)), make(map[netip.Addr][]*port, len(rows))
	for _, row := range rows {
		on := n.scopes[row.String("datapath")]
		if len(on) == 0 {
			continue
		}
		p := &port{
			row: row, name: row.String("logical_port"), kind: row.String("type"), key: uint64(row.Int("tunnel_key")),
			datapath: on[0], chassis: byUUID[row.String("chassis")], addresses: parseAddresses(row.Strings("mac")),
		}
		n.ports[p.name], p.datapath.byKey[p.key], p.datapath.ports = p, p, append(p.datapath.ports, p)
	}
	for _, row := range slices.Concat(node.Northbound.Rows("Logical_Switch_Port"), node.Northbound.Rows("Logical_Router_Port")) {
		if p := n.ports[row.String("name")]; p != nil {
			p.disabled = row.String("enabled") == "false"
			p.wantsRouter = row.String("type") == "router"
		}
	}
}

func (d *datapath) findComponent() {
	if d.component != nil {
		return
	}
	d.component = d
	for pending := []*datapath{d}; len(pending) > 0 && len(d.localnets) == 0; pending = pending[1:] {
		for _, link := range pending[0].links {
			if next := link.peer.datapath; next.component == nil && len(next.localnets) == 0 {
				next.component, pending = d, append(pending, next)
			}
		}
	}
}

func (n *network) countWaysIn() {
	for _, router := range n.routers {
		for _, link := range router.links {
			if len(link.peer.datapath.localnets) > 0 {
				router.component.waysIn++
			}
		}
	}
}

func (n *network) connect(p *port) {
	d := p.datapath
	switch p.kind {
	case patchPort, l3GatewayPort:
		p.peer = n.ports[p.option("peer")]
		if p.peer != nil {
			d.links = append(d.links, p)
		} else if p.wantsRouter {
			d.dangling = p
		}
	case redirectPort:
		p.distributed = n.ports[p.option("distributed-port")]
		if p.distributed != nil {
			p.distributed.redirect = p
		}
	case localnetPort:
		d.localnets = append(d.localnets, p)
	case virtualPort:
		n.addVirtual(p)
	case "l2gateway", "vtep":
	default:
		if p.kind == vifPort {
			d.vifs++
		}
		if p.chassis != nil {
			d.boundVIFs++
		}
		if p.chassis == n.self {
			d.localVIFs++
		}
		for _, a := range p.addresses {
			if !d.Router {
				n.owners[a.Addr()] = append(n.owners[a.Addr()], p)
			}
		}
	}
}

// sortOwners puts working ports first: a pod's address may be given out again
// while its old port lingers.
func (n *network) sortOwners() {
	rank := map[bool]int{false: 1}
	for _, owners := range n.owners {
		slices.SortStableFunc(owners, func(a, b *port) int { return rank[a.works()] - rank[b.works()] })
	}
}

func (p *port) works() bool { return p.chassis != nil && !p.disabled }

// carrier is the port whose interface p's packets use: its parent, if it is a container's.
func (n *network) carrier(p *port) *port { return cmp.Or(n.ports[p.row.String("parent_port")], p) }

// boundHere reports whether packets for p come to this node from every other.
func (n *network) boundHere(p *port) bool {
	if p.redirect != nil && p.datapath.Router {
		p = p.redirect
	}
	return p.chassis == n.self
}

// belongsHere reports whether an unbound VIF is meant for this node.
func (n *network) belongsHere(p *port) bool {
	if requested := p.option("requested-chassis"); requested != "" {
		return slices.ContainsFunc(strings.Split(requested, ","), func(name string) bool {
			return name != "" && (name == n.self.name || name == n.self.hostname)
		})
	}
	d := p.datapath
	if d.gateway != nil {
		return d.gateway.chassis == n.self
	}
	return d.localVIFs > 0 && d.localVIFs == d.boundVIFs || len(n.chassis) == 1
}

// routerOf returns the router that a port is on, or leads to.
func routerOf(p *port) *datapath {
	p = cmp.Or(p.distributed, p)
	if !p.datapath.Router && p.peer != nil {
		return p.peer.datapath
	}
	return p.datapath
}
