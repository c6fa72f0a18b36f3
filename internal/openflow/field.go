package openflow

import (
	"fmt"
	"slices"
	"strings"
)

// A Notation is how ovs-ofctl writes a field's value.
type Notation uint8

// The notations.
const (
	Hex Notation = iota
	Decimal
	MAC
	IPv4
	IPv6
	Port
	CTFlags
	TCPFlagNames
	Fragment
)

// A Field is a run of bits in a packet's headers or metadata. Fields may
// overlap, as reg0, xreg0 and xxreg0 do.
type Field struct {
	Name     string // as in set_field
	NXM      string // as in move and load
	Width    uint8
	Notation Notation

	matchName string
	offset    uint16
}

// OXM classes, shifted to be combined with a field's number.
const (
	nxm0    = 0x0000 << 7
	nxm1    = 0x0001 << 7
	oxm     = 0x8000 << 7
	oxmRegs = 0x8001 << 7
	// nxExperimenter stands for the experimenter class with Nicira's id. No header has it, since it is too wide.
	nxExperimenter = 0x10000 << 7
)

// words is the size of the vector that holds every field.
const words = 54

var (
	fieldByName = map[string]*Field{}
	fieldByCode [5 << 7]*Field    // by class and number; see codeIndex
	nextOffset  = uint16(32 * 32) // the registers come first
)

// The fields that evaluation knows. A match on any other is kept as opaque.
var (
	// Open vSwitch 3.7 doubled the registers, and gave most of the new ones another class.
	Regs = slices.Concat(
		defineRegisters(0, 16, 32, "reg%d NXM_NX_REG%[1]d", nxm1),
		defineRegisters(16, 16, 32, "reg%d NXOXM_ET_REG%[1]d", nxExperimenter|17))
	_      = defineRegisters(0, 16, 64, "xreg%d OXM_OF_PKT_REG%[1]d", oxmRegs)
	XXRegs = slices.Concat(
		defineRegisters(0, 4, 128, "xxreg%d NXM_NX_XXREG%[1]d", nxm1|111),
		defineRegisters(4, 4, 128, "xxreg%d NXOXM_ET_XXREG%[1]d", nxExperimenter|33))

	Metadata = define("metadata OXM_OF_METADATA", 64, Hex, oxm|2)

	// These share a word, so that most lookups hash few.
	EthType = define("eth_type dl_type NXM_OF_ETH_TYPE", 16, Hex, nxm0|3, oxm|5)
	IPProto = define("nw_proto nw_proto ip_proto NXM_OF_IP_PROTO", 8, Decimal, nxm0|6, oxm|10)
	DstPort = define("tcp_dst tp_dst NXM_OF_TCP_DST", 16, Decimal, nxm0|10, oxm|14)
	srcPort = define("tcp_src tp_src NXM_OF_TCP_SRC", 16, Decimal, nxm0|9, oxm|13)
	nwTTL   = define("nw_ttl NXM_NX_IP_TTL", 8, Decimal, nxm1|29)

	IPv4Src = define("ip_src nw_src NXM_OF_IP_SRC", 32, IPv4, nxm0|7, oxm|11)
	IPv4Dst = define("ip_dst nw_dst NXM_OF_IP_DST", 32, IPv4, nxm0|8, oxm|12)
	CTState = define("ct_state NXM_NX_CT_STATE", 32, CTFlags, nxm1|105)
	CTMark  = define("ct_mark NXM_NX_CT_MARK", 32, Hex, nxm1|107)

	IPv6Src   = define("ipv6_src NXM_NX_IPV6_SRC", 128, IPv6, nxm1|19, oxm|26)
	IPv6Dst   = define("ipv6_dst NXM_NX_IPV6_DST", 128, IPv6, nxm1|20, oxm|27)
	CTLabel   = define("ct_label NXM_NX_CT_LABEL", 128, Hex, nxm1|108)
	ctIPv6Src = define("ct_ipv6_src NXM_NX_CT_IPV6_SRC", 128, IPv6, nxm1|122)
	ctIPv6Dst = define("ct_ipv6_dst NXM_NX_CT_IPV6_DST", 128, IPv6, nxm1|123)
	ndTarget  = define("nd_target NXM_NX_ND_TARGET", 128, IPv6, nxm1|23, oxm|31)

	tunIPv6Src = define("tun_ipv6_src NXM_NX_TUN_IPV6_SRC", 128, IPv6, nxm1|109)
	tunIPv6Dst = define("tun_ipv6_dst NXM_NX_TUN_IPV6_DST", 128, IPv6, nxm1|110)

	ctIPv4Src = define("ct_nw_src NXM_NX_CT_NW_SRC", 32, IPv4, nxm1|120)
	ctIPv4Dst = define("ct_nw_dst NXM_NX_CT_NW_DST", 32, IPv4, nxm1|121)
	ctSrcPort = define("ct_tp_src NXM_NX_CT_TP_SRC", 16, Decimal, nxm1|124)
	ctDstPort = define("ct_tp_dst NXM_NX_CT_TP_DST", 16, Decimal, nxm1|125)
	ctZone    = define("ct_zone NXM_NX_CT_ZONE", 16, Decimal, nxm1|106)
	ctProto   = define("ct_nw_proto NXM_NX_CT_NW_PROTO", 8, Decimal, nxm1|119)
	nwFrag    = define("nw_frag nw_frag ip_frag NXM_NX_IP_FRAG", 2, Fragment, nxm1|26)

	conjID    = define("conj_id NXM_NX_CONJ_ID", 32, Decimal, nxm1|37)
	pktMark   = define("pkt_mark NXM_NX_PKT_MARK", 32, Hex, nxm1|33)
	EthSrc    = define("eth_src dl_src NXM_OF_ETH_SRC", 48, MAC, nxm0|2, oxm|4)
	InPort    = define("in_port in_port in_port_oxm OXM_OF_IN_PORT NXM_OF_IN_PORT", 16, Port, nxm0, oxm)
	EthDst    = define("eth_dst dl_dst NXM_OF_ETH_DST", 48, MAC, nxm0|1, oxm|3)
	VLANTCI   = define("vlan_tci NXM_OF_VLAN_TCI", 16, Hex, nxm0|4)
	arpSHA    = define("arp_sha NXM_NX_ARP_SHA", 48, MAC, nxm1|17, oxm|24)
	arpOp     = define("arp_op NXM_OF_ARP_OP", 16, Decimal, nxm0|15, oxm|21)
	arpTHA    = define("arp_tha NXM_NX_ARP_THA", 48, MAC, nxm1|18, oxm|25)
	icmpType  = define("icmp_type NXM_OF_ICMP_TYPE", 8, Decimal, nxm0|13, oxm|19)
	icmpCode  = define("icmp_code NXM_OF_ICMP_CODE", 8, Decimal, nxm0|14, oxm|20)
	arpSPA    = define("arp_spa NXM_OF_ARP_SPA", 32, IPv4, nxm0|16, oxm|22)
	arpTPA    = define("arp_tpa NXM_OF_ARP_TPA", 32, IPv4, nxm0|17, oxm|23)
	ndSLL     = define("nd_sll NXM_NX_ND_SLL", 48, MAC, nxm1|24, oxm|32)
	tcpFlags  = define("tcp_flags NXM_NX_TCP_FLAGS", 12, TCPFlagNames, nxm1|34, oxm|42)
	ndTLL     = define("nd_tll NXM_NX_ND_TLL", 48, MAC, nxm1|25, oxm|33)
	DSCP      = define("ip_dscp OXM_OF_IP_DSCP", 6, Decimal, oxm|8)
	nwECN     = define("nw_ecn nw_ecn ip_ecn NXM_NX_IP_ECN", 2, Decimal, nxm1|28, oxm|9)
	tunID     = define("tun_id tun_id tunnel_id NXM_NX_TUN_ID", 64, Hex, nxm1|16, oxm|38)
	tunSrc    = define("tun_src NXM_NX_TUN_IPV4_SRC", 32, IPv4, nxm1|31)
	tunDst    = define("tun_dst NXM_NX_TUN_IPV4_DST", 32, IPv4, nxm1|32)
	tunOption = define("tun_metadata0 NXM_NX_TUN_METADATA0", 32, Hex, nxm1|40)
	ipv6Label = define("ipv6_label NXM_NX_IPV6_LABEL", 20, Hex, nxm1|27, oxm|28)

	// Other names for bits above.
	_      = alias(srcPort, 0, "udp_src NXM_OF_UDP_SRC", 16, nxm0|11, oxm|15)
	_      = alias(DstPort, 0, "udp_dst NXM_OF_UDP_DST", 16, nxm0|12, oxm|16)
	_      = alias(srcPort, 0, "sctp_src OXM_OF_SCTP_SRC", 16, oxm|17)
	_      = alias(DstPort, 0, "sctp_dst OXM_OF_SCTP_DST", 16, oxm|18)
	_      = alias(icmpType, 0, "icmpv6_type NXM_NX_ICMPV6_TYPE", 8, nxm1|21, oxm|29)
	_      = alias(icmpCode, 0, "icmpv6_code NXM_NX_ICMPV6_CODE", 8, nxm1|22, oxm|30)
	VLANID = alias(VLANTCI, 0, "vlan_vid OXM_OF_VLAN_VID", 13, oxm|6)
	_      = alias(VLANTCI, 13, "vlan_pcp vlan_pcp dl_vlan_pcp OXM_OF_VLAN_PCP", 3, oxm|7)
)

// define gives a field its own bits, never across a word unless it needs two.
func define(names string, width uint8, notation Notation, codes ...uint32) *Field {
	unit := uint16(64)
	if width > 64 {
		unit = 128
	}
	if nextOffset%unit+uint16(width) > unit {
		nextOffset += unit - nextOffset%unit
	}
	f := register(names, nextOffset, width, notation, codes)
	nextOffset += uint16(width)
	return f
}

func alias(of *Field, shift uint16, names string, width uint8, codes ...uint32) *Field {
	return register(names, of.offset+shift, width, of.Notation, codes)
}

// register takes the names as "set_field [match [others...]] NXM".
func register(names string, offset uint16, width uint8, notation Notation, codes []uint32) *Field {
	all := strings.Fields(names)
	f := &Field{Name: all[0], NXM: all[len(all)-1], Width: width, Notation: notation, offset: offset}
	f.matchName = f.Name
	if len(all) > 2 {
		f.matchName = all[1]
	}
	for _, name := range all {
		fieldByName[name] = f
	}
	for _, code := range codes {
		fieldByCode[codeIndex(code)] = f
	}
	return f
}

// defineRegisters lays the registers out so that reg0 is the top of xreg0,
// which is the top of xxreg0.
func defineRegisters(first, count, width uint16, names string, firstCode uint32) (registers []*Field) {
	for i := range count {
		start := (first + i) * width
		offset := start/128*128 + 128 - width - start%128
		codes := []uint32{firstCode + uint32(i)}
		registers = append(registers, register(fmt.Sprintf(names, first+i), offset, uint8(width), Hex, codes))
	}
	return registers
}

// FieldNamed returns the field that ovs-ofctl calls name, or nil.
func FieldNamed(name string) *Field { return fieldByName[name] }

// FieldForHeader returns the field that an OXM header names, or nil.
func FieldForHeader(header uint32) *Field {
	if code := header >> 9; code&^(oxmRegs|0x7f) == 0 {
		return fieldByCode[codeIndex(code)]
	}
	return nil
}

// NiciraField returns the field that an OXM header of the experimenter class names
// when Nicira's id follows it, or nil.
func NiciraField(header uint32) *Field { return fieldByCode[codeIndex(nxExperimenter|header>>9&0x7f)] }

// codeIndex keeps the number, and the three bits in which the five classes differ.
func codeIndex(code uint32) uint32 { return code&0xff | code>>14&0x300 }

// All returns the whole of f.
func (f *Field) All() Range { return Range{f, 0, f.Width} }

// A Range is some adjacent bits of a field.
type Range struct {
	Field  *Field
	Offset uint8
	Width  uint8
}

// NewRange reports false unless f is known and has these bits.
func NewRange(f *Field, offset, width int) (Range, bool) {
	if f == nil || offset < 0 || width < 1 || offset+width > int(f.Width) {
		return Range{}, false
	}
	return Range{f, uint8(offset), uint8(width)}, true
}

// SameBits reports whether r and o are the same bits under any names.
func (r Range) SameBits(o Range) bool {
	if r.Field == nil || o.Field == nil {
		return r == o
	}
	return r.Width == o.Width && r.start() == o.start()
}

func (r Range) start() uint16 { return r.Field.offset + uint16(r.Offset) }

func (r Range) String() string { return printed(func(p *printer) { p.bitRange(r) }) }

// A vector holds one value for every field.
type vector [words]uint64

// get relies on the layout: a field of up to 64 bits lies in one word, and a wider one in an aligned pair.
func (v *vector) get(r Range) Bits {
	start := r.start()
	if r.Field.Width <= 64 {
		return Bits{Lo: v[start/64] >> (start % 64) & lowBits(r.Width)}
	}
	cell := start / 128 * 2
	return Bits{v[cell+1], v[cell]}.Shr(uint8(start % 128)).And(Ones(r.Width))
}

// set changes the bits of r that are set in mask.
func (v *vector) set(r Range, value, mask Bits) {
	start := r.start()
	if r.Field.Width <= 64 {
		changed := mask.Lo & lowBits(r.Width) << (start % 64)
		v[start/64] = v[start/64]&^changed | value.Lo<<(start%64)&changed
		return
	}
	cell, shift := start/128*2, uint8(start%128)
	mask = mask.And(Ones(r.Width)).Shl(shift)
	result := Bits{v[cell+1], v[cell]}.AndNot(mask).Or(value.Shl(shift).And(mask))
	v[cell+1], v[cell] = result.Hi, result.Lo
}

func lowBits(n uint8) uint64 { return ^uint64(0) >> (64 - n) }
