package ovntest

import (
	"fmt"
	"net/netip"
)

// key writes f as netdev-dummy/receive takes it.
func (f frame) key(tcpFlags string) string {
	head := fmt.Sprintf("in_port(1),eth(src=%s,dst=%s),", f.srcMAC, f.dstMAC)
	if f.vlan != 0 {
		return head + fmt.Sprintf("eth_type(0x8100),vlan(vid=%d,pcp=0),encap(%s)", f.vlan, f.payloadKey(tcpFlags))
	}
	return head + f.payloadKey(tcpFlags)
}

func (f frame) payloadKey(tcpFlags string) (key string) {
	from, to := f.from.Addr(), f.to.Addr()
	const ipv6 = "eth_type(0x86dd),ipv6(src=%s,dst=%s,label=0,proto=%d,tclass=0,hlimit=%d,frag=no),"
	const none = "00:00:00:00:00:00"
	switch {
	case f.protocol == solicitation && to.Is4():
		return fmt.Sprintf("eth_type(0x0806),arp(sip=%s,tip=%s,op=1,sha=%s,tha=%s)", from, to, f.srcMAC, none)
	case f.protocol == advertisement && to.Is4():
		return fmt.Sprintf("eth_type(0x0806),arp(sip=%s,tip=%s,op=2,sha=%s,tha=%s)", from, to, f.srcMAC, f.dstMAC)
	case f.protocol == solicitation:
		return fmt.Sprintf(ipv6+"icmpv6(type=135,code=0),nd(target=%s,sll=%s,tll=%s)", from, solicitedNode(to), 58, 255, to, f.srcMAC, none)
	case f.protocol == advertisement:
		return fmt.Sprintf(ipv6+"icmpv6(type=136,code=0),nd(target=%s,sll=%s,tll=%s)", from, to, 58, 255, from, none, f.srcMAC)
	case to.Is4():
		key = fmt.Sprintf("eth_type(0x0800),ipv4(src=%s,dst=%s,proto=%d,tos=0,ttl=64,frag=no),", from, to, protocolNumber[f.protocol])
	default:
		key = fmt.Sprintf(ipv6, from, to, protocolNumber[f.protocol], 64)
	}
	key += fmt.Sprintf("%s(src=%d,dst=%d)", f.protocol, f.from.Port(), f.to.Port())
	if f.protocol == "tcp" {
		key += ",tcp_flags(" + tcpFlags + ")"
	}
	return key
}

func solicitedNode(addr netip.Addr) netip.Addr {
	b := addr.As16()
	return netip.AddrFrom16([16]byte{0: 0xff, 1: 2, 11: 1, 12: 0xff, 13: b[13], 14: b[14], 15: b[15]})
}

// multicastMAC is the MAC that a solicitation about addr is sent to.
func multicastMAC(addr netip.Addr) string {
	if b := addr.As16(); addr.Is6() {
		return fmt.Sprintf("33:33:ff:%02x:%02x:%02x", b[13], b[14], b[15])
	}
	return "ff:ff:ff:ff:ff:ff"
}

// inject has a port receive a frame, and returns once the node has forwarded it.
func (n *Node) inject(f frame, tcpFlags string) {
	n.t.Helper()
	n.Control(Switch, "netdev-dummy/receive", f.port, f.key(tcpFlags))
	n.Control(Switch, "version") // its main loop forwards the frame before it answers again
}

// forgetConnections empties the datapath.
func (n *Node) forgetConnections() {
	n.t.Helper()
	n.Control(Switch, "dpctl/ct-disable-tcp-seq-chk") // injected segments have no sequence numbers
	n.Control(Switch, "revalidator/purge")
	n.Control(Switch, "dpctl/flush-conntrack")
}
