package topology

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
)

// An Address is an IP address with its MAC. Only a router port's has a subnet.
type Address struct {
	netip.Prefix
	MAC uint64
}

// HostAddress returns an Address without a subnet.
func HostAddress(ip netip.Addr, mac uint64) Address {
	return Address{netip.PrefixFrom(ip, ip.BitLen()), mac}
}

func addressesOf(entries []portaddr.Entry) (addresses []Address) {
	for _, e := range entries {
		for _, ip := range e.IPs {
			if e.HasMAC {
				addresses = append(addresses, Address{ip, e.MAC})
			}
		}
	}
	return addresses
}

// SubnetOf returns the address of p whose subnet holds ip.
func (p *Port) SubnetOf(ip netip.Addr) (Address, bool) {
	i := slices.IndexFunc(p.Addresses, func(a Address) bool { return a.Contains(ip) })
	if i < 0 {
		return Address{}, false
	}
	return p.Addresses[i], true
}

// Faces reports whether ip is on one of a router port's subnets.
func (p *Port) Faces(ip netip.Addr) bool {
	_, ok := p.SubnetOf(ip)
	return ok
}

// MACOf returns the MAC with which p has ip.
func (p *Port) MACOf(ip netip.Addr) (uint64, bool) {
	for _, list := range [][]Address{p.Addresses, p.floating} {
		if i := slices.IndexFunc(list, func(a Address) bool { return a.Addr() == ip }); i >= 0 {
			return list[i].MAC, true
		}
	}
	return 0, false
}

// HasMAC reports whether one of p's addresses has this MAC.
func (p *Port) HasMAC(mac uint64) bool {
	has := func(a Address) bool { return a.MAC == mac }
	return slices.ContainsFunc(p.Addresses, has) || slices.ContainsFunc(p.floating, has)
}

func (p *Port) listsUnknown() bool { return slices.Contains(p.row.Strings("mac"), "unknown") }

// ListsNoIP reports whether p gets packets, by a MAC or as "unknown", and leaves its addresses to its machine.
func (p *Port) ListsNoIP() bool {
	return len(p.Addresses) == 0 && (p.listsUnknown() || p.FirstMAC() != 0)
}

// FirstMAC returns the first of p's addresses, or else of its port security. It is 0 if there is none.
func (p *Port) FirstMAC() uint64 {
	for _, e := range slices.Concat(p.entries, p.Security) {
		if e.HasMAC {
			return e.MAC
		}
	}
	return 0
}

// TakesUnknown reports whether p gets the packets for MACs that no port has.
func (p *Port) TakesUnknown() bool { return !p.Disabled && p.listsUnknown() }

// NATAddresses returns those of the NAT rules of the router that a switch's port leads to.
func (p *Port) NATAddresses() []netip.Prefix { return portaddr.IPs(p.row.Strings("nat_addresses")) }

// DistributedNAT returns a router's NAT addresses that a workload's own chassis translates, by that workload's
// address. It leaves out a workload that has several of the family, since the rows do not say which is meant.
func (n *Network) DistributedNAT(router *Datapath) map[netip.Addr]netip.Addr {
	addresses := map[netip.Addr]netip.Addr{}
	for _, link := range router.Links {
		for _, entry := range link.Peer.row.Strings("nat_addresses") {
			_, resident, _ := strings.Cut(entry, `is_chassis_resident("`)
			p, ips := n.Ports[strings.TrimSuffix(resident, `")`)], portaddr.IPs([]string{entry})
			if p == nil || p.IsGateway() || len(ips) == 0 {
				continue
			}
			otherFamily := func(a Address) bool { return a.Addr().Is4() != ips[0].Addr().Is4() }
			if own := slices.DeleteFunc(slices.Clone(p.Addresses), otherFamily); len(own) == 1 {
				addresses[own[0].Addr()] = ips[0].Addr()
			}
		}
	}
	return addresses
}

// Allowed returns what an IP of port security stands for: its subnet if it has no host bits, or else itself.
func Allowed(ip netip.Prefix) netip.Prefix {
	if ip == ip.Masked() {
		return ip
	}
	return netip.PrefixFrom(ip.Addr(), ip.Addr().BitLen())
}

func lists(security portaddr.Entry, ip netip.Addr) bool {
	return slices.ContainsFunc(security.IPs, func(listed netip.Prefix) bool { return Allowed(listed).Contains(ip) })
}

// Admits reports whether p's port security lets it use an address.
func (p *Port) Admits(a Address) bool {
	return len(p.Security) == 0 || slices.ContainsFunc(p.Security, func(e portaddr.Entry) bool {
		ipFits := len(e.IPs) == 0 || lists(e, a.Addr())
		return e.HasMAC && e.MAC == a.MAC && ipFits
	})
}

// SecuresOnlyMAC reports whether p has port security, and that lists no IP address.
func (p *Port) SecuresOnlyMAC() bool {
	return len(p.Security) > 0 && !slices.ContainsFunc(p.Security, func(e portaddr.Entry) bool { return len(e.IPs) > 0 })
}

// EntryAdmitting returns an entry for p's port security that admits an address.
// It extends the entry of that MAC, so that both families stay as restricted as they are.
func (p *Port) EntryAdmitting(a Address) string {
	for i, e := range p.Security {
		if e.HasMAC && e.MAC == a.MAC {
			return p.row.Strings("port_security")[i] + " " + a.Addr().String()
		}
	}
	return portaddr.HardwareAddr(a.MAC).String() + " " + a.Addr().String()
}
