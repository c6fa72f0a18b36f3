package delivery

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// An address is one of a port's. Only a router's port has a subnet.
type address struct {
	netip.Prefix
	mac uint64
}

// parseAddresses reads entries such as "0a:58:0a:f4:01:03 10.244.1.3 fd00::3".
func parseAddresses(entries []string) (addresses []address) {
	for _, entry := range entries {
		first, rest, _ := strings.Cut(entry, " ")
		mac, ok := parseMAC(first)
		for word := range strings.FieldsSeq(rest) {
			if prefix, isPrefix := parsePrefix(word); ok && isPrefix {
				addresses = append(addresses, address{prefix, mac})
			}
		}
	}
	return addresses
}

func parseMAC(s string) (uint64, bool) {
	mac, err := net.ParseMAC(s)
	if err != nil || len(mac) != 6 {
		return 0, false
	}
	return openflow.FromBytes(mac).Lo, true
}

func parsePrefix(s string) (netip.Prefix, bool) {
	if strings.Contains(s, "/") {
		prefix, err := netip.ParsePrefix(s)
		return prefix, err == nil
	}
	addr, err := netip.ParseAddr(s)
	return hostPrefix(addr), err == nil
}

func hostPrefix(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

// subnetOf returns the address of p whose subnet holds addr.
func (p *port) subnetOf(addr netip.Addr) (address, bool) {
	i := slices.IndexFunc(p.addresses, func(a address) bool { return a.Contains(addr) })
	if i < 0 {
		return address{}, false
	}
	return p.addresses[i], true
}

// faces reports whether addr is on one of a router port's subnets.
func (p *port) faces(addr netip.Addr) bool {
	_, ok := p.subnetOf(addr)
	return ok
}

// macOf returns the MAC with which p has addr.
func (p *port) macOf(addr netip.Addr) (uint64, bool) {
	i := slices.IndexFunc(p.addresses, func(a address) bool { return a.Addr() == addr })
	if i < 0 {
		return 0, false
	}
	return p.addresses[i].mac, true
}

// hasRouterMAC reports whether a router has this MAC on the switch.
func (d *datapath) hasRouterMAC(mac uint64) bool {
	return slices.ContainsFunc(d.links, func(link *port) bool { return link.peer.hasMAC(mac) })
}

// hasMAC reports whether a port of the switch, or a router on it, has this MAC.
func (d *datapath) hasMAC(mac uint64) bool {
	return d.hasRouterMAC(mac) || slices.ContainsFunc(d.ports, func(p *port) bool { return p.hasMAC(mac) })
}

// takesUnknown reports whether p gets the packets for MACs that no port has.
func (p *port) takesUnknown() bool {
	return !p.disabled && slices.Contains(p.row.Strings("mac"), "unknown")
}

func (p *port) hasMAC(mac uint64) bool {
	return slices.ContainsFunc(p.addresses, func(a address) bool { return a.mac == mac })
}

// onLink reports whether addr is on a subnet that a router has on this switch.
func (d *datapath) onLink(addr netip.Addr) bool {
	return slices.ContainsFunc(d.links, func(link *port) bool { return link.peer.faces(addr) })
}

// neighbor returns the MAC that answers for addr on a switch.
func (n *network) neighbor(d *datapath, addr netip.Addr) (uint64, bool) {
	for _, p := range n.owners[addr] {
		if p.datapath == d {
			return p.macOf(addr)
		}
	}
	for _, link := range d.links {
		if mac, ok := link.peer.macOf(addr); ok {
			return mac, true
		}
	}
	return 0, false
}

// mayClaim reports whether a port of the switch could answer for an address
// that the database gives to none.
func (d *datapath) mayClaim(addr netip.Addr) bool {
	return slices.ContainsFunc(d.ports, func(p *port) bool {
		switch p.kind {
		case "virtual":
			return p.option("virtual-ip") == addr.String()
		case vifPort, remotePort:
			return len(p.addresses) == 0 || slices.ContainsFunc(parseAddresses(p.row.Strings("port_security")), func(a address) bool {
				return a.Addr() == addr || a.Masked() == a.Prefix && a.Contains(addr)
			})
		}
		return false
	})
}

// admits reports whether p's port security lets it use an address.
func (p *port) admits(a address) bool {
	rules := p.row.Strings("port_security")
	return len(rules) == 0 || slices.ContainsFunc(rules, func(rule string) bool {
		first, _, _ := strings.Cut(rule, " ")
		mac, _ := parseMAC(first)
		allowed := parseAddresses([]string{rule})
		return mac == a.mac && (len(allowed) == 0 || slices.ContainsFunc(allowed, func(b address) bool {
			return b.Addr() == a.Addr() || b.Masked() == b.Prefix && b.Contains(a.Addr())
		}))
	})
}
