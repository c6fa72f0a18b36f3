package topology

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A GatewayBridge is one that ovn-bridge-mappings names. It joins localnet ports to a physical network and to the host.
type GatewayBridge struct {
	Name string
	// Flows is nil if they were not read.
	Flows *openflow.Bridge
	// Uplinks lead to the physical network. There are several for a bond, or if nothing says which it is.
	Uplinks []uint16
	// Host is the host's own port, or 0 if that is not known.
	Host uint16
	// Patches are in the order of their numbers.
	Patches []*PatchPort

	// ByOVNKube reports whether ovnkube-node writes its flows.
	ByOVNKube func() bool

	names map[uint16]string
	// sharesMAC reports whether the host and a router on it have one MAC.
	sharesMAC func() bool
	// owners has the port behind each MAC that is known to be on this node.
	owners func() map[uint64][]uint16
}

// A PatchPort is a localnet port's link from a gateway bridge to the integration bridge.
type PatchPort struct {
	Bridge *GatewayBridge
	// OFPort is its number on that bridge, and Peer the other end's on the integration bridge.
	OFPort, Peer uint16
	Localnet     *Port
}

// Patch returns the patch port with a number, or nil.
func (g *GatewayBridge) Patch(ofport uint16) *PatchPort {
	if i := slices.IndexFunc(g.Patches, func(p *PatchPort) bool { return p.OFPort == ofport }); i >= 0 {
		return g.Patches[i]
	}
	return nil
}

// PortName returns the name of the interface with a number, or "".
func (g *GatewayBridge) PortName(ofport uint16) string { return g.names[ofport] }

// HostHas reports whether the host's own port has a MAC. ovn-kubernetes gives its gateway routers the same one.
func (g *GatewayBridge) HostHas(mac uint64) bool { return slices.Contains(g.owners()[mac], g.Host) }

// Outside returns the ports by which the outside is reached. Without an uplink, the host may route for it.
func (g *GatewayBridge) Outside() []uint16 {
	if len(g.Uplinks) == 0 && !g.sharesMAC() {
		return []uint16{g.Host}
	}
	return g.Uplinks
}

// IsPlain reports whether the bridge only switches by MAC, and needs to do no more. It must have Flows.
func (g *GatewayBridge) IsPlain() bool { return g.onlySwitches() && !g.sharesMAC() }

// HasLostItsFlows reports whether it only switches by MAC, and needs to do more.
func (g *GatewayBridge) HasLostItsFlows() bool { return g.onlySwitches() && g.sharesMAC() }

// onlySwitches reports whether the flows are as ovs-vswitchd starts a bridge.
func (g *GatewayBridge) onlySwitches() bool {
	flows := g.Flows.Tables[0]
	return len(flows) == 1 && flows[0].Priority == 0 && slices.Equal(flows[0].Actions.Terms(), []string{"NORMAL"})
}

// Reaches returns the ports that get a packet which leaves the flows. That is the
// exit's own port if it exists, and for NORMAL what a learning switch comes to do.
func (g *GatewayBridge) Reaches(exit *openflow.Exit) []uint16 {
	const multicast = 1 << 40
	frame := exit.Packet.Frame()
	floods := exit.Port == openflow.PortFlood || exit.Port == openflow.PortAll
	var ports []uint16
	switch {
	case floods, exit.Port == openflow.PortNormal && frame.DstMAC&multicast != 0:
		ports = slices.Concat(g.patchesOn(frame.VLAN), []uint16{g.Host}, g.firstUplink(frame.Port))
	case exit.Port != openflow.PortNormal && g.names[exit.Port] != "":
		return []uint16{exit.Port}
	case exit.Port != openflow.PortNormal:
	case g.HostHas(frame.DstMAC): // a router that shares it needs flows to get its packets
		ports = []uint16{g.Host}
	case g.owners()[frame.DstMAC] != nil:
		ports = slices.Clone(g.owners()[frame.DstMAC])
	case slices.Contains(g.Uplinks, frame.Port):
		ports = g.patchesOn(frame.VLAN)
	case len(g.Uplinks) == 0:
		ports = []uint16{g.Host}
	default:
		ports = g.firstUplink(frame.Port)
	}
	return slices.DeleteFunc(ports, func(port uint16) bool { return port == frame.Port || port == 0 })
}

// firstUplink stands for them all. A packet that came by one leaves by none.
func (g *GatewayBridge) firstUplink(in uint16) []uint16 {
	if len(g.Uplinks) == 0 || slices.Contains(g.Uplinks, in) {
		return nil
	}
	return []uint16{g.Uplinks[0]}
}

func (g *GatewayBridge) patchesOn(vlan uint16) (ports []uint16) {
	for _, p := range g.Patches {
		if p.Localnet.Tag() == vlan {
			ports = append(ports, p.OFPort)
		}
	}
	return ports
}

func (n *Network) addGateways(e *evidence.Evidence) {
	for _, name := range e.GatewayNames() {
		g := &GatewayBridge{Name: name, Flows: e.Bridges[name], Host: openflow.PortLocal, names: map[uint16]string{}}
		bridge := e.Local.BridgeRow(name)
		hostMACs := []string{bridge.Get("other_config", "hwaddr")}
		var others []otherPort
		for ovsPort, iface := range e.Local.InterfaceRows(name) {
			ofport := uint16(iface.Int("ofport"))
			g.names[ofport] = iface.String("name")
			switch localnet := ovsPort.Get("external_ids", "ovn-localnet-port"); {
			case ofport == openflow.PortLocal:
				hostMACs = slices.Insert(hostMACs, 0, iface.String("mac_in_use"), iface.String("mac"))
			case localnet != "":
				g.addPatch(ofport, n.Ports[localnet])
			case ovsPort.Get("external_ids", "ovn-l2gateway-port") == "":
				others = append(others, otherPort{ofport, ovsPort.String("name"), iface})
			}
		}
		g.names[openflow.PortLocal] = name
		slices.SortFunc(g.Patches, func(a, b *PatchPort) int { return cmp.Compare(a.OFPort, b.OFPort) })
		slices.SortFunc(others, func(a, b otherPort) int { return cmp.Compare(a.ofport, b.ofport) })
		g.Uplinks = findUplinks(others, bridge)
		if e.Local.OnDPU() {
			g.Host = findRepresentor(others, g.Uplinks)
		}
		g.owners = sync.OnceValue(func() map[uint64][]uint16 { return n.macOwners(g, cmp.Or(hostMACs...)) })
		g.sharesMAC = sync.OnceValue(func() bool {
			return g.anyRouterPort(func(p *Port) bool { return len(p.Addresses) > 0 && g.HostHas(p.Addresses[0].MAC) })
		})
		g.ByOVNKube = sync.OnceValue(func() bool {
			return e.Platform() == evidence.OVNKubernetes || len(n.hostRoutes().masquerades) > 0
		})
		n.Gateways = append(n.Gateways, g)
	}
}

func (g *GatewayBridge) anyRouterPort(fits func(*Port) bool) bool {
	return slices.ContainsFunc(g.Patches, func(p *PatchPort) bool {
		return slices.ContainsFunc(p.Localnet.Datapath.Segment.RouterPorts, fits)
	})
}

func (g *GatewayBridge) addPatch(ofport uint16, localnet *Port) {
	if localnet != nil && localnet.Type == Localnet && localnet.OFPort() != 0 {
		localnet.Patch = &PatchPort{Bridge: g, OFPort: ofport, Peer: localnet.OFPort(), Localnet: localnet}
		g.Patches = append(g.Patches, localnet.Patch)
	}
}

// An otherPort is an interface of a gateway bridge that is neither OVN's nor the bridge's own.
type otherPort struct {
	ofport uint16
	// portName is the same for the members of a bond.
	portName string
	iface    ovsdb.Row
}

func (p otherPort) isDevice() bool {
	return slices.Contains([]string{"", "system", "dpdk", "afxdp", "dummy"}, p.iface.String("type"))
}

func numbersOf(ports []otherPort, fits func(otherPort) bool) (numbers []uint16) {
	for _, p := range ports {
		if fits(p) {
			numbers = append(numbers, p.ofport)
		}
	}
	return numbers
}

// findUplinks tries the signs in the order of their strength.
func findUplinks(ports []otherPort, bridge ovsdb.Row) []uint16 {
	named := func(name string) func(otherPort) bool {
		return func(p otherPort) bool {
			return name != "" && slices.Contains([]string{p.portName, p.iface.String("name")}, name)
		}
	}
	for _, fits := range []func(otherPort) bool{
		named(bridge.Get("external_ids", "bridge-uplink")),
		named(strings.TrimPrefix(bridge.String("name"), "br")),
		otherPort.isDevice,
		func(p otherPort) bool { return p.iface.String("type") != "internal" },
	} {
		if found := numbersOf(ports, fits); found != nil {
			return found
		}
	}
	return nil
}

// findRepresentor returns the port by which a DPU reaches its host: the only device that is no uplink.
func findRepresentor(ports []otherPort, uplinks []uint16) uint16 {
	found := numbersOf(ports, func(p otherPort) bool { return p.isDevice() && !slices.Contains(uplinks, p.ofport) })
	if len(found) != 1 {
		return 0
	}
	return found[0]
}

func (n *Network) macOwners(g *GatewayBridge, hostMAC string) map[uint64][]uint16 {
	owners := map[uint64][]uint16{}
	add := func(mac uint64, ofport uint16) {
		if !slices.Contains(owners[mac], ofport) {
			owners[mac] = append(owners[mac], ofport)
		}
	}
	for _, entry := range portaddr.Parse([]string{hostMAC}) {
		if entry.HasMAC {
			add(entry.MAC, g.Host)
		}
	}
	for _, patch := range g.Patches {
		segment := patch.Localnet.Datapath.Segment
		ports := slices.Clone(segment.RouterPorts)
		for _, d := range segment.members {
			ports = append(ports, d.Ports...)
		}
		for _, p := range slices.DeleteFunc(ports, func(p *Port) bool { return !n.EndsHere(p) }) {
			for _, a := range p.Addresses {
				add(a.MAC, patch.OFPort)
				if _, masquerades := n.Masquerade(p, a.Addr().Is6()); masquerades {
					add(a.MAC, g.Host)
				}
			}
		}
	}
	return owners
}
