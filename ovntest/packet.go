package ovntest

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Packet opens a connection from one of the node's pods.
type Packet struct {
	// To is the destination, such as "172.30.0.1:80" or "[fd02::1]:80".
	To string
	// Protocol is tcp, udp or sctp. The default is tcp.
	Protocol string
	// Pod is the number of the sender.
	Pod int
	// SourcePort takes part in the choice of a backend. The default is 40000.
	SourcePort int
}

// A Fate is what the datapath really did with a connection.
type Fate struct {
	// Punted is set if the packet went to the controller and was not balanced.
	Punted bool
	// Backend is where its destination was translated to, if it was.
	Backend netip.AddrPort
	// Pod is the pod of this node that received it, if any did.
	Pod string
	// SourceNAT is set if it arrived there from another address, as a hairpin does.
	SourceNAT bool
	// Established is set if that pod's answer came back from the address that
	// was dialled, and the client's next packet reached the same pod.
	Established bool
}

var protocolNumber = map[string]uint8{"tcp": 6, "udp": 17, "sctp": 132}

// Send injects the real packets of a handshake and reports their fate. It
// first forgets all connections, so nothing else may send meanwhile.
//
// The dummy datapath drops a packet after a few passes through conntrack, so
// one that crosses load balancers on both the switch and the gateway router
// has a Backend and reaches no Pod.
//
// ofproto/trace would be no oracle: on new releases it leaves conntrack's
// original tuple empty, and calls a healthy VIP unbalanced.
func (n *Node) Send(p Packet) Fate {
	n.t.Helper()
	protocol := cmp.Or(p.Protocol, "tcp")
	to, err := netip.ParseAddrPort(p.To)
	if err != nil || protocolNumber[protocol] == 0 || p.Pod < 0 || p.Pod >= n.pods {
		n.t.Fatalf("ovntest: cannot send %+v: it needs an address with a port, a known protocol and one of %d pods", p, n.pods)
	}
	client := n.Pod(p.Pod).IPv4
	if to.Addr().Is6() {
		client = n.Pod(p.Pod).IPv6
	}
	request := segment{p.Pod, netip.AddrPortFrom(client, uint16(cmp.Or(p.SourcePort, 40000))), to}

	n.Control(Switch, "dpctl/ct-disable-tcp-seq-chk") // injected segments have no sequence numbers
	n.Control(Switch, "revalidator/purge")
	n.Control(Switch, "dpctl/flush-conntrack")
	arrived := n.inject(request, protocol, "syn")
	fate := Fate{Backend: n.translation(to)}
	if !fate.Backend.IsValid() {
		fate.Punted = strings.Contains(n.Control(Switch, "dpctl/dump-flows"), "controller(")
	}
	i := slices.IndexFunc(arrived, func(s segment) bool { return s.to == cmp.Or(fate.Backend, to) })
	if i < 0 {
		return fate
	}
	got := arrived[i]
	fate.Pod, fate.SourceNAT = n.podName(got.pod), got.from.Addr() != client
	fate.Established = slices.Contains(n.inject(segment{got.pod, got.to, got.from}, protocol, "syn|ack"), segment{p.Pod, to, request.from}) &&
		slices.Contains(n.inject(request, protocol, "ack"), got)
	return fate
}

var connection = regexp.MustCompile(`orig=\(src=[^,]+,dst=([^,]+),sport=\d+,dport=(\d+)\),reply=\(src=([^,]+),dst=[^,]+,sport=(\d+)`)

// translation returns what conntrack has turned a destination into.
func (n *Node) translation(to netip.AddrPort) netip.AddrPort {
	n.t.Helper()
	endpoint := func(addr, port string) netip.AddrPort {
		number, _ := strconv.ParseUint(port, 10, 16) // the pattern allows only digits
		return netip.AddrPortFrom(netip.MustParseAddr(addr), uint16(number))
	}
	for _, found := range connection.FindAllStringSubmatch(n.Control(Switch, "dpctl/dump-conntrack"), -1) {
		if backend := endpoint(found[3], found[4]); endpoint(found[1], found[2]) == to && backend != to {
			return backend
		}
	}
	return netip.AddrPort{}
}

// inject sends a segment from its pod, and returns what the pods then received.
func (n *Node) inject(s segment, protocol, tcpFlags string) []segment {
	n.t.Helper()
	ip := "eth_type(0x0800),ipv4(src=%s,dst=%s,proto=%d,tos=0,ttl=64,frag=no)"
	if s.to.Addr().Is6() {
		ip = "eth_type(0x86dd),ipv6(src=%s,dst=%s,label=0,proto=%d,tclass=0,hlimit=64,frag=no)"
	}
	frame := fmt.Sprintf("in_port(%d),eth(src=%s,dst=%s),"+ip+",%s(src=%d,dst=%d)",
		s.pod+1, mac(n.subnet, firstPodHost+s.pod), mac(n.subnet, 1),
		s.from.Addr(), s.to.Addr(), protocolNumber[protocol], protocol, s.from.Port(), s.to.Port())
	if protocol == "tcp" {
		frame += ",tcp_flags(" + tcpFlags + ")"
	}
	n.received(protocol)
	n.Control(Switch, "netdev-dummy/receive", n.podName(s.pod), frame)
	n.Control(Switch, "version") // its main loop forwards the frame before it answers again
	return n.received(protocol)
}
