package delivery

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// An address is one of a port's. Only a router's port has a subnet.
type address struct {
	netip.Prefix
	mac uint64
}

// parseAddresses reads entries such as "0a:58:0a:f4:01:03 10.244.1.3 fd00::3".
func parseAddresses(entries []string) (addresses []address) {
	for _, entry := range entries {
		mac, ok := leadingMAC(entry)
		if !ok {
			continue
		}
		for _, word := range strings.Fields(entry)[1:] {
			if prefix, isPrefix := parsePrefix(word); isPrefix {
				addresses = append(addresses, address{prefix, mac})
			}
		}
	}
	return addresses
}

// leadingMAC returns the MAC with which an entry of addresses or port security begins.
func leadingMAC(entry string) (uint64, bool) {
	for word := range strings.FieldsSeq(entry) {
		return parseMAC(word)
	}
	return 0, false
}

// parseMAC reads a MAC as OVN does, which lets an octet have one digit.
func parseMAC(s string) (mac uint64, ok bool) {
	if strings.Count(s, ":") != 5 {
		return 0, false
	}
	for digits := range strings.SplitSeq(s, ":") {
		octet, err := strconv.ParseUint(digits, 16, 8)
		if err != nil {
			return 0, false
		}
		mac = mac<<8 | octet
	}
	return mac, true
}

func formatMAC(mac uint64) string {
	return net.HardwareAddr(binary.BigEndian.AppendUint64(nil, mac)[2:]).String()
}

// parsePrefix reads an address, which may have a prefix length or a netmask.
func parsePrefix(s string) (netip.Prefix, bool) {
	text, suffix, masked := strings.Cut(s, "/")
	addr, err := netip.ParseAddr(text)
	if err != nil || !masked {
		return hostPrefix(addr), err == nil
	}
	length, err := strconv.Atoi(suffix)
	if err != nil {
		mask, _ := netip.ParseAddr(suffix) // what is no address has no bits
		ones, bits := net.IPMask(mask.AsSlice()).Size()
		if bits != addr.BitLen() {
			return netip.Prefix{}, false
		}
		length = ones
	}
	prefix := netip.PrefixFrom(addr, length)
	return prefix, prefix.IsValid()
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
	for _, list := range [][]address{p.addresses, p.floating} {
		if i := slices.IndexFunc(list, func(a address) bool { return a.Addr() == addr }); i >= 0 {
			return list[i].mac, true
		}
	}
	return 0, false
}

// hasRouterMAC reports whether a router has this MAC on the switch's segment.
func (d *datapath) hasRouterMAC(mac uint64) bool { return d.routerPortWith(mac) != nil }

func (d *datapath) routerPortWith(mac uint64) *port {
	for _, p := range d.segment.routerPorts {
		if p.hasMAC(mac) {
			return p
		}
	}
	return nil
}

// hasMAC reports whether a port of the switch's segment, or a router on it, has this MAC.
func (d *datapath) hasMAC(mac uint64) bool {
	return d.hasRouterMAC(mac) || d.segment.anyPort(func(p *port) bool { return p.hasMAC(mac) })
}

// takesUnknown reports whether p gets the packets for MACs that no port has.
func (p *port) takesUnknown() bool {
	return !p.disabled && slices.Contains(p.row.Strings("mac"), "unknown")
}

func (p *port) hasMAC(mac uint64) bool {
	has := func(a address) bool { return a.mac == mac }
	return slices.ContainsFunc(p.addresses, has) || slices.ContainsFunc(p.floating, has)
}

// onLink reports whether addr is on a subnet that a router has on the switch's segment.
func (d *datapath) onLink(addr netip.Addr) bool {
	return slices.ContainsFunc(d.segment.routerPorts, func(p *port) bool { return p.faces(addr) })
}

// neighbor returns the MAC that answers for addr on a switch's segment.
func (n *network) neighbor(d *datapath, addr netip.Addr) (uint64, bool) {
	for _, p := range n.owners[addr] {
		// Only a parent answers for a virtual port.
		if p.datapath.segment == d.segment && p.kind != virtualPort {
			return p.macOf(addr)
		}
	}
	for _, p := range d.segment.routerPorts {
		if mac, ok := p.macOf(addr); ok {
			return mac, true
		}
	}
	return 0, false
}

// isNeighbor reports whether a port on p's segment has addr.
func (n *network) isNeighbor(p *port, addr netip.Addr) bool {
	return slices.ContainsFunc(n.owners[addr], func(owner *port) bool {
		return owner.datapath.segment == p.datapath.segment
	})
}

// mayClaim reports whether a port of the switch's segment could answer for an
// address that the database gives to none.
func (d *datapath) mayClaim(addr netip.Addr) bool {
	return d.segment.anyPort(func(p *port) bool {
		switch p.kind {
		case virtualPort:
			_, listed := p.macOf(addr) // only one of its addresses can be its virtual-ip
			return listed || p.virtualIP() == addr
		case vifPort, remotePort:
			return len(p.addresses) == 0 || anyCovers(parseAddresses(p.row.Strings("port_security")), addr)
		}
		return false
	})
}

// anyCovers reports whether addresses of port security have addr, or its whole subnet.
func anyCovers(allowed []address, addr netip.Addr) bool {
	return slices.ContainsFunc(allowed, func(a address) bool {
		if a.Masked() == a.Prefix {
			return a.Contains(addr)
		}
		return a.Addr() == addr
	})
}

// admits reports whether p's port security lets it use an address.
func (p *port) admits(a address) bool {
	rules := p.row.Strings("port_security")
	return len(rules) == 0 || slices.ContainsFunc(rules, func(rule string) bool {
		if mac, _ := leadingMAC(rule); mac != a.mac {
			return false
		}
		allowed := parseAddresses([]string{rule})
		return len(allowed) == 0 || anyCovers(allowed, a.Addr())
	})
}

// ruleAdmitting returns an entry for p's port security that admits an address.
// It extends the entry of that MAC, so that both families stay as restricted as they are.
func (p *port) ruleAdmitting(a address) string {
	for _, rule := range p.row.Strings("port_security") {
		if mac, ok := leadingMAC(rule); ok && mac == a.mac {
			return rule + " " + a.Addr().String()
		}
	}
	return formatMAC(a.mac) + " " + a.Addr().String()
}
