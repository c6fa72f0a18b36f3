package topology

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// This file has how ovn-kubernetes joins the host to OVN, as its routes show that.

// IsManagement tells ovn-kubernetes' port for the node itself.
func (p *Port) IsManagement() bool { return strings.HasPrefix(p.Name, "k8s-") }

// A Masquerade has the addresses by which the host and a gateway router, which share theirs, tell each other apart.
type Masquerade struct {
	Subnet       netip.Prefix
	Router, Host netip.Addr
	// NextHop is nobody's. Both send to it, so that their packets enter the gateway bridge.
	NextHop netip.Addr
}

// NextHopMAC is the MAC that the host knows the next hop by. Nobody has it either.
func (Masquerade) NextHopMAC() uint64 { return 0x0a_58_a9_fe_00_04 }

// IsDefaultNetwork tells a router's outer port from a user-defined network's, which has an address in the subnet.
func (m Masquerade) IsDefaultNetwork(outer *Port) bool {
	return !slices.ContainsFunc(outer.Addresses, func(a Address) bool { return m.Subnet.Contains(a.Addr()) })
}

// Masquerade returns those of a gateway router's outer port, in one family. Only ovn-kubernetes has them.
func (n *Network) Masquerade(outer *Port, ipv6 bool) (Masquerade, bool) {
	m, ok := n.hostRoutes().masquerades[portFamily{outer, ipv6}]
	return m, ok
}

// LocalGateway returns a network's management port if the network is in local gateway mode on this node, or nil.
// In that mode the source route of the node's pods leads to that port, and not to the gateway router.
func (n *Network) LocalGateway(c *Component) *Port { return n.hostRoutes().localGateways[c] }

// InLocalGatewayMode reports whether the host takes the connections from outside. The mode is the whole node's.
func (n *Network) InLocalGatewayMode() bool { return len(n.hostRoutes().localGateways) > 0 }

type portFamily struct {
	port *Port
	ipv6 bool
}

type hostRoutes struct {
	localGateways map[*Component]*Port
	masquerades   map[portFamily]Masquerade
}

func (n *Network) findHostRoutes(e *evidence.Evidence) hostRoutes {
	found := hostRoutes{map[*Component]*Port{}, map[portFamily]Masquerade{}}
	for _, row := range e.Southbound.Rows("Logical_Flow") {
		if StageName(row) != tables.Routing {
			continue
		}
		r, ok := ParseRoute(row)
		subnet, next := r.Prefix, r.NextHop
		out := n.Ports[r.Outport]
		if !ok || !next.IsValid() || out == nil {
			continue
		}
		if r.BySource {
			for _, p := range n.Owners[next] {
				if p.IsManagement() && p.Datapath.Segment.HasRouter(out.Datapath) && n.isThisNodes(p) {
					found.localGateways[out.Datapath.Component] = p
				}
			}
		} else if m := masqueradeOf(subnet); m.NextHop == next && subnet.Contains(next) && !out.Faces(next) {
			found.masquerades[portFamily{out, next.Is6()}] = m
		}
	}
	return found
}

// masqueradeOf numbers the addresses as ovn-kubernetes does, in whichever subnet it was given.
func masqueradeOf(subnet netip.Prefix) Masquerade {
	router := subnet.Addr().Next()
	return Masquerade{Subnet: subnet, Router: router, Host: router.Next(), NextHop: router.Next().Next().Next()}
}

func (n *Network) isThisNodes(p *Port) bool {
	if p.Chassis != nil {
		return p.Chassis == n.Self
	}
	return n.BelongsHere(p)
}
