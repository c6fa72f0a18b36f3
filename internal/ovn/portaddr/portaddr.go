// Package portaddr parses the addresses of a logical port, as in the columns
// mac, port_security and nat_addresses of Port_Binding.
package portaddr

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// An Entry is one value of such a column: "0a:58:0a:f4:01:03 10.244.1.3 fd00::3".
type Entry struct {
	MAC    uint64
	HasMAC bool
	// IPs keep their host bits. One without a prefix length has the longest.
	IPs []netip.Prefix
	// HasOtherWords is set if a word is no address, such as "unknown" or "dynamic".
	HasOtherWords bool
}

// Parse reads each value of a column.
func Parse(column []string) []Entry {
	entries := make([]Entry, len(column))
	for i, text := range column {
		e := &entries[i]
		for position, word := range strings.Fields(text) {
			if position == 0 {
				if e.MAC, e.HasMAC = ParseMAC(word); e.HasMAC {
					continue
				}
			}
			if ip, ok := ParseIP(word); ok {
				e.IPs = append(e.IPs, ip)
			} else {
				e.HasOtherWords = true
			}
		}
	}
	return entries
}

// IPs returns those of all values of a column.
func IPs(column []string) (ips []netip.Prefix) {
	for _, e := range Parse(column) {
		ips = append(ips, e.IPs...)
	}
	return ips
}

// ParseMAC reads a MAC as OVN does, which lets an octet have one digit.
func ParseMAC(s string) (mac uint64, ok bool) {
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

// HardwareAddr returns a MAC's six octets, which print in the usual form.
func HardwareAddr(mac uint64) net.HardwareAddr { return binary.BigEndian.AppendUint64(nil, mac)[2:] }

// ParseIP reads an address, which may have a prefix length or a netmask.
func ParseIP(s string) (netip.Prefix, bool) {
	text, suffix, masked := strings.Cut(s, "/")
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" {
		return netip.Prefix{}, false
	}
	if !masked {
		return netip.PrefixFrom(addr, addr.BitLen()), true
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
