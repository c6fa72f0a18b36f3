package match

import (
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
)

// A symbol is a field or a predicate.
type symbol struct {
	bits openflow.Range
	// nominal fields have no bits of their own to test, so only == works.
	nominal bool
	// port fields are compared with names.
	port         bool
	prerequisite *Expression

	// holds and fails are a predicate's meanings. It has no fails if it can
	// only be tested positively.
	holds, fails *Expression
}

var symbols = map[string]*symbol{}

// Each definition uses only those before it. Flags and marks that have moved
// between releases, such as flags.igmp_loopback, are left unknown.
func init() {
	symbols["inport"] = &symbol{bits: ovnflow.Inport.All(), nominal: true, port: true}
	symbols["outport"] = &symbol{bits: ovnflow.Outport.All(), nominal: true, port: true}
	for prefix, count := range map[string]int{"reg": 10, "xreg": 5, "xxreg": 2} {
		for i := range count {
			field(fmt.Sprint(prefix, i), fmt.Sprint(prefix, i), "")
		}
	}
	defineMetadata()
	defineHeaders()
	defineMulticast()
	defineActions()
}

func defineMetadata() {
	field("pkt.mark", "pkt_mark", "")
	field("flags", "reg10", "")
	for name, bit := range map[string]uint8{
		"loopback": 0, "force_snat_for_dnat": 2, "force_snat_for_lb": 3, "skip_snat_for_lb": 9,
		"use_snat_zone": 11, "localnet": 15, "tunnel_rx": 16, "icmp_snat": 17,
	} {
		subfield("flags."+name, "flags", bit, bit, "")
	}
	subfield("flags.network_id", "flags", 28, 31, "")

	field("ct_mark", "ct_mark", "")
	marks := map[string]uint8{"blocked": 0, "natted": 1, "skip_snat": 2, "force_snat": 3, "allow_established": 6}
	for name, bit := range marks {
		subfield("ct_mark."+name, "ct_mark", bit, bit, "")
	}
	subfield("ct_mark.ecmp_reply_port", "ct_mark", 16, 31, "")
	field("ct_label", "ct_label", "")
	subfield("ct_label.blocked", "ct_label", 0, 0, "")
	subfield("ct_label.natted", "ct_label", 1, 1, "")

	field("ct_state", "ct_state", "")
	subfield("ct.trk", "ct_state", 5, 5, "")
	for bit, name := range openflow.CTFlagList {
		if name != "trk" {
			subfield("ct."+name, "ct_state", uint8(bit), uint8(bit), "ct.trk")
		}
	}
}

func defineHeaders() {
	field("eth.src", "eth_src", "")
	field("eth.dst", "eth_dst", "")
	field("eth.type", "eth_type", "").nominal = true
	field("vlan.tci", "vlan_tci", "")
	predicate("vlan.present", "vlan.tci[12]")
	subfield("vlan.vid", "vlan.tci", 0, 11, "vlan.present")
	subfield("vlan.pcp", "vlan.tci", 13, 15, "vlan.present")

	for name, ethType := range map[string]string{"arp": "0x806", "rarp": "0x8035"} {
		predicate(name, "eth.type == "+ethType)
		field(name+".op", "arp_op", name).nominal = true
		for _, part := range []string{"spa", "tpa", "sha", "tha"} {
			field(name+"."+part, "arp_"+part, name)
		}
	}

	predicate("ip4", "eth.type == 0x800")
	predicate("ip6", "eth.type == 0x86dd")
	predicate("ip", "ip4 || ip6")
	field("ip.proto", "nw_proto", "ip").nominal = true
	field("ip.dscp", "ip_dscp", "ip").nominal = true
	field("ip.ecn", "nw_ecn", "ip").nominal = true
	field("ip.ttl", "nw_ttl", "ip").nominal = true
	field("ip.frag", "nw_frag", "ip")
	predicate("ip.is_frag", "ip.frag[0]")
	predicate("ip.later_frag", "ip.frag[1]")
	predicate("ip.first_frag", "ip.is_frag && !ip.later_frag")
	field("ip4.src", "ip_src", "ip4")
	field("ip4.dst", "ip_dst", "ip4")
	field("ip6.src", "ipv6_src", "ip6")
	field("ip6.dst", "ipv6_dst", "ip6")
	field("ip6.label", "ipv6_label", "ip6")

	for name, number := range map[string]string{"tcp": "6", "udp": "17", "sctp": "132"} {
		predicate(name, "ip.proto == "+number)
		field(name+".src", name+"_src", name)
		field(name+".dst", name+"_dst", name)
	}
	field("tcp.flags", "tcp_flags", "tcp")

	predicate("icmp4", "ip4 && ip.proto == 1")
	predicate("icmp6", "ip6 && ip.proto == 58")
	predicate("icmp", "icmp4 || icmp6")
	for _, name := range []string{"icmp4", "icmp6"} {
		field(name+".type", "icmp_type", name).nominal = true
		field(name+".code", "icmp_code", name).nominal = true
	}
	ndTypes := map[string]string{"nd": "{135, 136}", "nd_ns": "135", "nd_na": "136", "nd_rs": "133", "nd_ra": "134"}
	for name, types := range ndTypes {
		predicate(name, "icmp6.type == "+types+" && icmp6.code == 0 && ip.ttl == 255")
	}
	field("nd.target", "nd_target", "nd")
	field("nd.sll", "nd_sll", "nd_ns")
	field("nd.tll", "nd_tll", "nd_na")
}

func defineMulticast() {
	predicate("eth.bcast", "eth.dst == ff:ff:ff:ff:ff:ff")
	subfield("eth.mcast", "eth.dst", 40, 40, "")
	predicate("eth.mcastv6", "eth.dst[32..47] == 0x3333")
	predicate("ip4.src_mcast", "ip4.src[28..31] == 0xe")
	predicate("ip6.mcast", "eth.mcastv6 && ip6.dst[120..127] == 0xff")

	varyingPredicate("nd_ns_mcast", "ip6.mcast && nd_ns")
	varyingPredicate("ip4.mcast", "eth.mcast && ip4.dst[28..31] == 0xe")
	varyingPredicate("igmp", "ip4.mcast && ip.proto == 2")
	varyingPredicate("mldv1", "eth.mcastv6 && ip6.src == fe80::/10 && icmp6.type == {130, 131, 132}")
	varyingPredicate("mldv2", "eth.mcastv6 && ip6.dst == ff02::16 && icmp6.type == 143")
	var reserved []string
	for scope := range 16 {
		reserved = append(reserved, fmt.Sprintf("ff0%x::", scope))
	}
	varyingPredicate("ip6.mcast_rsvd", "ip6.dst == {"+strings.Join(reserved, ", ")+"}")
	varyingPredicate("ip6.mcast_flood", "eth.mcastv6 && "+
		"(ip6.mcast_rsvd || ip6.dst == {ff01::1, ff02::1, ff01::2, ff02::2, ff05::2, ff02::1:ff00:0/104})")
}

func mustParse(text string) *Expression {
	if text == "" {
		return nil
	}
	e, err := Parse(text)
	if err != nil || e.unknown {
		panic(fmt.Sprintf("the definition %q: %v", text, err))
	}
	if e.terms == nil {
		e.terms, _ = NewExpander(nil).Expand(e, nil) // it names no set and no port
	}
	return e
}

func field(name, openFlowName, prerequisite string) *symbol {
	symbols[name] = &symbol{bits: openflow.FieldNamed(openFlowName).All(), prerequisite: mustParse(prerequisite)}
	return symbols[name]
}

func subfield(name, of string, first, last uint8, prerequisite string) {
	bits := openflow.Range{Field: symbols[of].bits.Field, Offset: first, Width: last - first + 1}
	symbols[name] = &symbol{bits: bits, prerequisite: mustParse(prerequisite)}
}

// A predicate's negation is inexact: ovn-controller negates its prerequisites too.
func predicate(name, meaning string) {
	s := &symbol{holds: mustParse(meaning)}
	if fails, err := Parse("!(" + meaning + ")"); err == nil {
		fails.inexact = true
		s.fails = fails
	}
	symbols[name] = s
}

// varyingPredicate defines one that releases disagree on, by the packets that
// all of them accept.
func varyingPredicate(name, meaning string) {
	predicate(name, meaning)
	s := symbols[name]
	s.holds.inexact = true
	if s.fails != nil {
		s.fails = unknownExpression
	}
}
