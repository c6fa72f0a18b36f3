package openflow

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Names of flags, from the lowest bit up.
var (
	CTFlagList  = []string{"new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat"}
	TCPFlagList = []string{"fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr", "ns"}
)

// Bits of ct_state.
const (
	CTNew     = 1 << 0
	CTTracked = 1 << 5
)

// A Masked is a value of which only some bits count.
type Masked struct{ Value, Mask uint64 }

// FragmentNames are the values of nw_frag.
var FragmentNames = map[string]Masked{
	"no": {0, 3}, "yes": {1, 1}, "first": {1, 3}, "later": {3, 3}, "not_later": {0, 2},
}

// PortNames are OpenFlow's reserved ports.
var PortNames = map[string]uint16{
	"IN_PORT": 0xfff8, "TABLE": 0xfff9, "NORMAL": 0xfffa, "FLOOD": 0xfffb,
	"ALL": 0xfffc, "CONTROLLER": 0xfffd, "LOCAL": 0xfffe, "ANY": 0xffff,
}

// A Protocol is a shorthand such as "tcp6". A zero IPProto means any.
type Protocol struct {
	EthType uint16
	IPProto uint8
}

// Ethernet types.
const (
	EthTypeIPv4 = 0x0800
	EthTypeIPv6 = 0x86dd
)

// Protocols are the shorthands that ovs-ofctl prints.
var Protocols = map[string]Protocol{
	"ip": {EthTypeIPv4, 0}, "icmp": {EthTypeIPv4, 1}, "igmp": {EthTypeIPv4, 2},
	"tcp": {EthTypeIPv4, 6}, "udp": {EthTypeIPv4, 17}, "sctp": {EthTypeIPv4, 132},
	"ipv6": {EthTypeIPv6, 0}, "icmp6": {EthTypeIPv6, 58},
	"tcp6": {EthTypeIPv6, 6}, "udp6": {EthTypeIPv6, 17}, "sctp6": {EthTypeIPv6, 132},
	"arp": {0x0806, 0}, "rarp": {0x8035, 0}, "mpls": {0x8847, 0}, "mplsm": {0x8848, 0},
}

var (
	protocolName = invert(Protocols)
	portName     = invert(PortNames)
	fragmentName = invert(FragmentNames)
)

func invert[V comparable](byName map[string]V) map[V]string {
	names := make(map[V]string, len(byName))
	for name, value := range byName {
		names[value] = name
	}
	return names
}

// FormatPort writes a port's number, or its name if it is reserved.
func FormatPort(port uint16) string {
	if name, ok := portName[port]; ok {
		return name
	}
	return strconv.Itoa(int(port))
}

// format writes a value of f, with its mask unless that is complete.
func (f *Field) format(value, mask Bits) string {
	exact := mask == Ones(f.Width)
	switch f.Notation {
	case CTFlags:
		if text, ok := formatFlags(CTFlagList, value.Lo, mask.Lo); ok {
			return text
		}
	case TCPFlagNames:
		if text, ok := formatFlags(TCPFlagList, value.Lo, mask.Lo); ok {
			return text
		}
	case Fragment:
		if name, ok := fragmentName[Masked{value.Lo, mask.Lo}]; ok {
			return name
		}
	case IPv4, IPv6:
		if n := mask.count(); !exact && mask == Ones(n).Shl(f.Width-n) {
			return fmt.Sprintf("%s/%d", f.formatPlain(value), n)
		}
	case Decimal, Port:
		if !exact {
			return value.String() + "/" + mask.String()
		}
	case Hex, MAC:
	}
	if exact {
		return f.formatPlain(value)
	}
	return f.formatPlain(value) + "/" + f.formatPlain(mask)
}

func (f *Field) formatPlain(value Bits) string {
	switch f.Notation {
	case Decimal:
		return strconv.FormatUint(value.Lo, 10)
	case Port:
		return FormatPort(uint16(value.Lo))
	case MAC:
		wide := value.bytes()
		return net.HardwareAddr(wide[10:]).String()
	case IPv4:
		return value.IPv4().String()
	case IPv6:
		return value.IPv6().String()
	default:
		return value.String()
	}
}

func formatFlags(names []string, value, mask uint64) (string, bool) {
	if mask == 0 || mask>>len(names) != 0 {
		return "", false
	}
	var text strings.Builder
	for bit, name := range names {
		switch {
		case mask>>bit&1 == 0:
		case value>>bit&1 == 1:
			text.WriteString("+" + name)
		default:
			text.WriteString("-" + name)
		}
	}
	return text.String(), true
}
