package follow

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// Made-up MACs: of a host beyond a localnet port, and of the router that it sends to if OVN has none.
const (
	outsideMAC       = 0x02_00_00_0f_f1_ce
	outsideRouterMAC = 0x02_00_00_0f_f1_cf
)

// An Uplink is a subnet on which a router faces a physical network.
type Uplink struct {
	// Address is that of Gateway, the router's port.
	Address  topology.Address
	Gateway  *topology.Port
	Localnet *topology.Port
	// Hosts have a few addresses of the subnet that nothing else has.
	Hosts []*Host
}

// Uplinks returns a router's, wherever they are bound.
func (n *Node) Uplinks(router *topology.Datapath) (all []*Uplink) {
	for _, link := range router.Links {
		outside := link.Peer.Datapath
		isPinned := link.Type == topology.L3Gateway || link.Redirect != nil
		if !isPinned || len(outside.Localnets) == 0 {
			continue
		}
		for _, a := range link.Addresses {
			u := &Uplink{Address: a, Gateway: link, Localnet: pluggedLocalnet(outside)}
			for _, addr := range n.unusedAddresses(outside, a.Prefix) {
				h := n.HostOutside(u.Localnet, addr)
				h.gateways = []topology.Address{a}
				u.Hosts = append(u.Hosts, h)
			}
			if len(u.Hosts) > 0 && !a.Addr().IsLinkLocalUnicast() {
				all = append(all, u)
			}
		}
	}
	return all
}

// HostOutside returns a host behind a localnet port.
func (n *Node) HostOutside(localnet *topology.Port, addr netip.Addr) *Host {
	return &Host{
		Node: n, Port: localnet, Addr: addr, linkAddr: addr, gateways: n.gatewaysOn(localnet.Datapath, addr),
		link: openflow.Frame{Port: localnet.OFPort(), VLAN: localnet.Tag(), SrcMAC: outsideMAC},
	}
}

// HostOutsideFor returns a host outside, on the physical network by which it is likeliest to reach a destination.
// If it is of another subnet, a router outside passes its packets on. The node must have a localnet port.
func (n *Node) HostOutsideFor(addr netip.Addr, to ovn.VIPKey) *Host {
	best, highest := n.HostOutside(pluggedLocalnet(n.physical[0]), addr), -1
	consider := func(h *Host, router *topology.Datapath, isHere bool) {
		hasVIP := router != nil && n.balancerOf(router, to.Addr.Addr()) != nil
		segment, score := h.Port.Datapath.Segment, 0
		for _, preferred := range []bool{
			h.Subnet().Contains(addr), hasVIP || n.ownerOn(segment, to.Addr.Addr()) != nil,
			h.Subnet().Contains(to.Addr.Addr()), isHere, h.link.Port != 0,
		} {
			if score *= 2; preferred {
				score++
			}
		}
		if score > highest {
			best, highest = h, score
		}
	}
	for _, d := range n.physical {
		consider(n.HostOutside(pluggedLocalnet(d), addr), nil, false)
	}
	for _, router := range n.Datapaths {
		for _, u := range n.Uplinks(router) {
			h := *u.Hosts[0]
			if h.Addr = addr; u.Address.Contains(addr) {
				h.linkAddr = addr
			}
			if u.Address.Addr().Is6() == addr.Is6() {
				consider(&h, router, n.EndsHere(u.Gateway))
			}
		}
	}
	return best.atUplink()
}

// pluggedLocalnet returns the one of a switch's localnet ports that this node has, or else the first.
func pluggedLocalnet(d *topology.Datapath) *topology.Port {
	return d.Localnets[max(0, slices.IndexFunc(d.Localnets, func(p *topology.Port) bool { return p.OFPort() != 0 }))]
}

// unusedAddresses returns a few of a subnet that no port, NAT rule, VIP or backend has.
func (n *Node) unusedAddresses(d *topology.Datapath, subnet netip.Prefix) (unused []netip.Addr) {
	const mostTries, wanted = 256, 3
	hostBits := subnet.Addr().BitLen() - subnet.Bits()
	if hostBits < 2 {
		return nil
	}
	// Addresses are given out from the bottom, so begin below the top.
	top := openflow.FromAddr(subnet.Addr()).Or(openflow.Ones(uint8(hostBits)))
	addr := top.IPv6()
	if subnet.Addr().Is4() {
		addr = top.IPv4()
	}
	for range mostTries {
		addr = addr.Prev()
		if addr == subnet.Masked().Addr() || len(unused) == wanted {
			break
		}
		if _, taken := n.Neighbor(d.Segment, addr); !taken && !n.inUse()[addr] && !translates(d, addr) {
			unused = append(unused, addr)
		}
	}
	return unused
}

// findAddressesInUse keeps only those on a physical network of this node, or of no node.
func (n *Node) findAddressesInUse() map[netip.Addr]bool {
	mayBeHere := func(link *topology.Port) bool {
		return n.EndsHere(link.Peer) || link.Peer.ChassisPort().Chassis == nil
	}
	physical := slices.DeleteFunc(slices.Clone(n.physical), func(d *topology.Datapath) bool {
		return !slices.ContainsFunc(d.Links, mayBeHere)
	})
	inUse := map[netip.Addr]bool{}
	note := func(addr netip.Addr) {
		if slices.ContainsFunc(physical, func(d *topology.Datapath) bool { return d.Segment.OnLink(addr) }) {
			inUse[addr] = true
		}
	}
	for _, vips := range n.sample.VIPs {
		for _, v := range vips {
			note(v.Addr.Addr())
			for _, backend := range v.Backends {
				note(backend.Addr())
			}
		}
	}
	return inUse
}

// translates reports whether a router on the switch has a NAT rule for addr.
func translates(d *topology.Datapath, addr netip.Addr) bool {
	return slices.ContainsFunc(d.Links, func(link *topology.Port) bool {
		return slices.ContainsFunc(link.NATAddresses(), func(a netip.Prefix) bool { return a.Addr() == addr })
	})
}

// isOneNetwork reports whether two localnet ports, of any nodes, are on one wire.
func isOneNetwork(a, b *topology.Port) bool {
	return a.Option("network_name") == b.Option("network_name") && a.Tag() == b.Tag()
}
