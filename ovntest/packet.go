package ovntest

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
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
	// Backend is where its destination was translated to, if it was. The port
	// is 0 if only the address was.
	Backend netip.AddrPort
	// SourceNAT is set if its source was translated, as for a hairpin.
	SourceNAT bool
	// Pod received the packet, and NextPod the connection's second one. They
	// are empty if no pod of this node did.
	Pod, NextPod string
}

var (
	destinationNAT = regexp.MustCompile(`nat\(dst=([^)]+)\)`)
	deliveredToPod = regexp.MustCompile(`(?m)actions:(?:.*,)?([\w-]*pod\d+)(?:,|$)`)
	protocolNumber = map[string]int{"tcp": 6, "udp": 17, "sctp": 132}
)

// Send injects two real packets of a new connection and reads their fate off
// the datapath. It first forgets all connections, so nothing else may send
// meanwhile. ofproto/trace would be no oracle: on new releases it leaves
// conntrack's original tuple empty, and calls a healthy VIP unbalanced.
func (n *Node) Send(p Packet) Fate {
	n.t.Helper()
	frame := n.frame(p)
	n.Control(Switch, "dpctl/flush-conntrack")
	first := n.inject(p.Pod, frame)
	fate := Fate{SourceNAT: strings.Contains(first, "nat(src=")}
	if found := destinationNAT.FindStringSubmatch(first); found != nil {
		var err error
		if fate.Backend, err = netip.ParseAddrPort(found[1]); err != nil {
			fate.Backend = netip.AddrPortFrom(netip.MustParseAddr(found[1]), 0)
		}
	} else {
		fate.Punted = strings.Contains(first, "controller(")
	}
	if found := deliveredToPod.FindStringSubmatch(first); found != nil {
		fate.Pod = found[1]
		if found = deliveredToPod.FindStringSubmatch(n.inject(p.Pod, frame)); found != nil {
			fate.NextPod = found[1]
		}
	}
	return fate
}

// inject returns the datapath flows that one frame causes.
func (n *Node) inject(pod int, frame string) string {
	n.t.Helper()
	n.Control(Switch, "revalidator/purge")
	n.Control(Switch, "netdev-dummy/receive", n.podName(pod), frame)
	return n.Control(Switch, "dpctl/dump-flows", "--names")
}

func (n *Node) frame(p Packet) string {
	n.t.Helper()
	protocol := cmp.Or(p.Protocol, "tcp")
	to, err := netip.ParseAddrPort(p.To)
	if err != nil || protocolNumber[protocol] == 0 || p.Pod < 0 || p.Pod >= n.pods {
		n.t.Fatalf("ovntest: cannot send %+v: it needs an address with a port, a known protocol and one of %d pods", p, n.pods)
	}
	ip := fmt.Sprintf("eth_type(0x0800),ipv4(src=%s,dst=%s,proto=%d,tos=0,ttl=64,frag=no)",
		n.Pod(p.Pod).IPv4, to.Addr(), protocolNumber[protocol])
	if to.Addr().Is6() {
		ip = fmt.Sprintf("eth_type(0x86dd),ipv6(src=%s,dst=%s,label=0,proto=%d,tclass=0,hlimit=64,frag=no)",
			n.Pod(p.Pod).IPv6, to.Addr(), protocolNumber[protocol])
	}
	frame := fmt.Sprintf("in_port(%d),eth(src=%s,dst=%s),%s,%s(src=%d,dst=%d)",
		p.Pod+1, mac(n.subnet, firstPodHost+p.Pod), mac(n.subnet, 1), ip, protocol, cmp.Or(p.SourcePort, 40000), to.Port())
	if protocol == "tcp" {
		frame += ",tcp_flags(syn)"
	}
	return frame
}
