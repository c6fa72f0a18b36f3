package openflow

import (
	"net"
	"strconv"
)

// Names of flags, from the lowest bit up.
var (
	CTFlagList  = []string{"new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat"}
	TCPFlagList = []string{"fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr", "ns"}
)

// A Masked is a value of which only some bits count.
type Masked struct{ Value, Mask uint64 }

// FragmentNames are the values of nw_frag.
var FragmentNames = map[string]Masked{
	"no": {0, 3}, "yes": {1, 1}, "first": {1, 3}, "later": {3, 3}, "not_later": {0, 2},
}

// The reserved ports that actions treat specially. Every port from PortIn up is reserved.
const (
	PortIn         = 0xfff8
	PortNormal     = 0xfffa
	PortFlood      = 0xfffb
	PortAll        = 0xfffc
	PortController = 0xfffd
	PortLocal      = 0xfffe
)

// PortNames are OpenFlow's reserved ports.
var PortNames = map[string]uint16{
	"IN_PORT": PortIn, "TABLE": 0xfff9, "NORMAL": PortNormal, "FLOOD": PortFlood,
	"ALL": PortAll, "CONTROLLER": PortController, "LOCAL": PortLocal, "ANY": 0xffff,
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

// masked prints a value of f, with its mask unless that is complete.
func (p *printer) masked(f *Field, value, mask Bits) {
	exact := mask == Ones(f.Width)
	switch f.Notation {
	case CTFlags:
		if p.flags(CTFlagList, value.Lo, mask.Lo) {
			return
		}
	case TCPFlagNames:
		if p.flags(TCPFlagList, value.Lo, mask.Lo) {
			return
		}
	case Fragment:
		if name, ok := fragmentName[Masked{value.Lo, mask.Lo}]; ok {
			p.text(name)
			return
		}
	case IPv4, IPv6:
		if n := mask.count(); !exact && mask == Ones(n).Shl(f.Width-n) {
			p.plain(f, value)
			p.decimal("/", uint64(n))
			return
		}
	case Decimal, Port:
		if !exact {
			p.text(value.String(), "/", mask.String())
			return
		}
	case Hex, MAC:
	}
	p.plain(f, value)
	if !exact {
		p.text("/")
		p.plain(f, mask)
	}
}

func (p *printer) plain(f *Field, value Bits) {
	switch f.Notation {
	case Decimal:
		p.decimal("", value.Lo)
	case Port:
		p.text(FormatPort(uint16(value.Lo)))
	case MAC:
		wide := value.bytes()
		p.text(net.HardwareAddr(wide[10:]).String())
	case IPv4:
		p.out = value.IPv4().AppendTo(p.out)
	case IPv6:
		p.out = value.IPv6().AppendTo(p.out)
	default:
		p.bits(value)
	}
}

// flags prints nothing, and reports false, unless every bit of mask has a name.
func (p *printer) flags(names []string, value, mask uint64) bool {
	if mask == 0 || mask>>len(names) != 0 {
		return false
	}
	for bit, name := range names {
		switch {
		case mask>>bit&1 == 0:
		case value>>bit&1 == 1:
			p.text("+", name)
		default:
			p.text("-", name)
		}
	}
	return true
}
