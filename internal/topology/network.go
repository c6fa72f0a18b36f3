// Package topology is the one model of the network that the checks share: the
// chassis, the logical switches and routers, their ports, the bridge's
// interfaces, and the tables of the logical stages. It says what the databases
// have, and judges nothing.
package topology

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A Network is what one sample says of the network, as one chassis sees it. It
// does not change, so goroutines may share it.
type Network struct {
	// Self is the sample's chassis. It has only a name if it is not registered.
	Self *Chassis
	// Datapaths are in the order of their keys.
	Datapaths []*Datapath
	ByKey     map[uint64]*Datapath
	// Chassis and Ports are by name.
	Chassis map[string]*Chassis
	Ports   map[string]*Port
	// Owners are the switch ports that take the packets for an address. Those that work
	// come first: a pod's address may be given out again while its old port lingers.
	Owners map[netip.Addr][]*Port
	// LacksPortKeys is set for evidence without the ports' tunnel keys, such as a capture of format 1.
	LacksPortKeys bool

	// Interfaces are the integration bridge's, by OpenFlow port. Tunnels are some of them.
	Interfaces map[uint16]Interface
	Tunnels    []Interface
	// OwnAddresses are those that the node itself gives its tunnels' near ends.
	OwnAddresses []netip.Addr
	// Mappings has the bridge that ovn-bridge-mappings gives each physical network.
	Mappings map[string]string
	// Gateways are those of them that exist, in the order of their names.
	Gateways []*GatewayBridge

	// Stages needs the bridge's flows. It names the stages that have a default flow or routes.
	Stages func() *Stages

	scopes      map[string][]*Datapath // by the UUID of a Datapath_Binding or a Logical_DP_Group
	portsByUUID map[string]*Port
	flowTunnels []uint16
	hostRoutes  func() hostRoutes
	routed      func() map[netip.Prefix]bool
}

// A Chassis is a node, as the southbound database lists it.
type Chassis struct {
	Name, Hostname string
	TransportZones []string
	// Addresses are where the database says that its tunnels end.
	Addresses []netip.Addr
	// Remote is set for a chassis of another interconnect zone, and Interconnects
	// for one that makes tunnels to those. VTEP is set for a hardware switch.
	Remote, Interconnects, VTEP bool

	tunnels []uint16
}

func (c *Chassis) String() string { return cmp.Or(c.Hostname, c.Name) }

// SharesZone reports whether transport zones allow a tunnel between two chassis.
func (c *Chassis) SharesZone(other *Chassis) bool {
	inBoth := func(zone string) bool { return slices.Contains(other.TransportZones, zone) }
	return len(c.TransportZones)+len(other.TransportZones) == 0 || slices.ContainsFunc(c.TransportZones, inBoth)
}

// A Datapath is a logical switch or router.
type Datapath struct {
	ovnsb.Datapath
	Intent *ovnnb.Datapath // empty if the northbound row is gone
	// EVPN is set if ovn-controller adds flows to it that no row stands for.
	EVPN bool
	// ZoneLimit is the ct-zone-limit that it sets for its conntrack zones, if any.
	ZoneLimit string

	// Ports are in the order of their names.
	Ports     []*Port
	PortByKey map[uint64]*Port
	// Links are the ports that have a Peer.
	Links, Localnets []*Port
	// Dangling is a switch's port for a router port that does not exist, if any.
	Dangling *Port
	// Unconnected are a router's ports that no switch or router is joined to.
	Unconnected []*Port
	// Gateway is the chassisredirect port by which a switch's router reaches it, if any.
	Gateway *Port
	// VIFs counts a switch's workloads, and LocalPorts and BoundPorts those of its
	// ports with addresses of their own that are bound here, and anywhere.
	VIFs, LocalPorts, BoundPorts int

	Segment   *Segment
	Component *Component
}

func (d *Datapath) String() string {
	if d.Router {
		return "router " + d.Name
	}
	return "switch " + d.Name
}

// CompareKeys orders datapaths.
func CompareKeys(a, b *Datapath) int { return cmp.Compare(a.Key, b.Key) }

// New builds the model. The evidence must have the southbound rows.
func New(e *evidence.Evidence) *Network {
	n := &Network{Stages: sync.OnceValue(func() *Stages { return defaultStages(e) })}
	chassisByUUID := n.addChassis(e)
	n.addDatapaths(e)
	n.addPorts(e, chassisByUUID)
	for _, d := range n.Datapaths {
		slices.SortFunc(d.Ports, func(a, b *Port) int { return cmp.Compare(a.Name, b.Name) })
		for _, p := range d.Ports {
			n.connect(p)
		}
	}
	for _, d := range n.Datapaths {
		d.findSegment()
		d.findComponent()
		if i := slices.IndexFunc(d.Links, func(link *Port) bool { return link.Peer.Redirect != nil }); i >= 0 {
			d.Gateway = d.Links[i].Peer.Redirect
		}
	}
	rank := map[bool]int{false: 1}
	for _, owners := range n.Owners {
		slices.SortStableFunc(owners, func(a, b *Port) int { return rank[a.Works()] - rank[b.Works()] })
	}
	n.addInterfaces(e)
	n.addHomes(e.Kubernetes)
	n.hostRoutes = sync.OnceValue(func() hostRoutes { return n.findHostRoutes(e) })
	n.routed = sync.OnceValue(func() map[netip.Prefix]bool { return n.findRouted(e) })
	n.addGateways(e)
	return n
}

func (n *Network) addChassis(e *evidence.Evidence) (byUUID map[string]*Chassis) {
	n.Chassis, byUUID = map[string]*Chassis{}, map[string]*Chassis{}
	for _, row := range e.Southbound.Rows("Chassis") {
		is := func(key string) bool { return row.Get("other_config", key) == "true" }
		c := &Chassis{
			Name: row.String("name"), Hostname: row.String("hostname"), TransportZones: row.Strings("transport_zones"),
			Remote: is("is-remote"), Interconnects: is("is-interconn"), VTEP: is("is-vtep"),
		}
		n.Chassis[c.Name], byUUID[row.UUID] = c, c
	}
	for _, row := range e.Southbound.Rows("Encap") {
		addr, err := netip.ParseAddr(row.String("ip"))
		if c := n.Chassis[row.String("chassis_name")]; c != nil && err == nil {
			c.Addresses = append(c.Addresses, addr)
		}
	}
	n.Self = cmp.Or(n.Chassis[e.Chassis], &Chassis{Name: e.Chassis})
	return byUUID
}

func (n *Network) addDatapaths(e *evidence.Evidence) {
	intents := map[string]*ovnnb.Datapath{}
	for i := range e.Intent.Datapaths {
		intents[e.Intent.Datapaths[i].UUID] = &e.Intent.Datapaths[i]
	}
	n.ByKey, n.scopes = map[uint64]*Datapath{}, map[string][]*Datapath{}
	for _, dp := range e.Placement.Datapaths {
		intent := cmp.Or(intents[dp.NorthboundUUID], &ovnnb.Datapath{})
		d := &Datapath{Datapath: dp, Intent: intent, PortByKey: map[uint64]*Port{}}
		n.Datapaths, n.ByKey[d.Key] = append(n.Datapaths, d), d
	}
	slices.SortFunc(n.Datapaths, CompareKeys)
	for _, row := range e.Southbound.Rows("Datapath_Binding") {
		if d := n.ByKey[uint64(row.Int("tunnel_key"))]; d != nil {
			d.ZoneLimit = row.Get("external_ids", "ct-zone-limit")
			d.EVPN = row.Get("external_ids", "dynamic-routing-vni") != ""
			n.scopes[row.UUID] = []*Datapath{d}
		}
	}
	for _, row := range e.Southbound.Rows("Logical_DP_Group") {
		for _, uuid := range row.Strings("datapaths") {
			n.scopes[row.UUID] = append(n.scopes[row.UUID], n.scopes[uuid]...)
		}
		slices.SortFunc(n.scopes[row.UUID], CompareKeys)
	}
}

// DatapathsOf returns those that a row of Logical_Flow applies to, in the order of their keys.
// Flows of one datapath or group get the same slice.
func (n *Network) DatapathsOf(flow ovsdb.Row) []*Datapath {
	return n.scopes[cmp.Or(flow.String("logical_datapath"), flow.String("logical_dp_group"))]
}

// DatapathByUUID resolves a reference to Datapath_Binding. It returns nil for one that dangles.
func (n *Network) DatapathByUUID(uuid string) *Datapath {
	if scope := n.scopes[uuid]; len(scope) > 0 {
		return scope[0]
	}
	return nil
}

// PortByUUID does the same for Port_Binding.
func (n *Network) PortByUUID(uuid string) *Port { return n.portsByUUID[uuid] }
