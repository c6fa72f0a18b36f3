package ovntest

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
)

// A Packet opens a connection from one of the node's pods, or from outside.
type Packet struct {
	// To is the destination, such as "172.30.0.1:80" or "[fd02::1]:80".
	To string
	// Protocol is tcp, udp or sctp. The default is tcp.
	Protocol string
	// Pod is the number of the sender.
	Pod int
	// From is an address that the sender has from [Node.Announce]. The default is its own.
	From netip.Addr
	// SourcePort takes part in the choice of a backend. The default is 40000.
	SourcePort int
	// FromOutside makes the outside network's client the sender, for [Node.RoundTrip].
	FromOutside bool
	// Twice has a UDP client of [Node.Connect] send again once it is answered, as the third packet.
	Twice bool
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
	request := n.opening(p)
	if p.FromOutside {
		n.t.Fatalf("ovntest: Send is for pods; use RoundTrip for a connection from outside")
	}
	n.forgetConnections()
	arrived := n.viaRouter(request, syn)
	var fate Fate
	for _, t := range n.translations() {
		if t.to == request.to {
			fate.Backend = cmp.Or(fate.Backend, t.backend)
		}
	}
	if !fate.Backend.IsValid() {
		fate.Punted = n.punted()
	}
	i := slices.IndexFunc(arrived, func(f frame) bool { return f.to == cmp.Or(fate.Backend, request.to) })
	if i < 0 {
		return fate
	}
	got := arrived[i]
	fate.Pod, fate.SourceNAT = got.port, got.from.Addr() != request.from.Addr()
	fate.Established = slices.Contains(n.viaRouter(got.reversed(), syn|ack), request.reversed()) &&
		slices.Contains(n.viaRouter(request, ack), got)
	return fate
}

// opening returns p's first segment, without MACs.
func (n *Node) opening(p Packet) frame {
	n.t.Helper()
	protocol := cmp.Or(p.Protocol, "tcp")
	to, err := netip.ParseAddrPort(p.To)
	if err != nil || protocolNumber[protocol] == 0 || p.Pod < 0 || p.Pod >= n.pods {
		n.t.Fatalf("ovntest: cannot send %+v: it needs an address with a port, a known protocol and one of %d pods", p, n.pods)
	}
	pod := n.Pod(p.Pod)
	port, client := pod.Name, Host{pod.IPv4, pod.IPv6}
	if p.FromOutside {
		if !n.central.hasOutside() {
			n.t.Fatalf("ovntest: cannot send %+v before AddOutside", p)
		}
		port, client = outsidePort, outsideHost(clientHost)
	}
	from := client.IPv4
	if to.Addr().Is6() {
		from = client.IPv6
	}
	from = cmp.Or(p.From, from)
	return frame{port: port, protocol: protocol, from: netip.AddrPortFrom(from, uint16(cmp.Or(p.SourcePort, 40000))), to: to}
}

// viaRouter sends a segment from a pod to its router, and returns, without
// their MACs and flags, those that pods then received.
func (n *Node) viaRouter(f frame, flags byte) (arrived []frame) {
	n.t.Helper()
	for i := range n.pods {
		if n.podName(i) == f.port {
			f.srcMAC, f.dstMAC = mac(n.subnet, firstPodHost+i), mac(n.subnet, 1)
		}
	}
	n.received()
	f.flags = flags
	n.inject(f)
	for _, got := range n.received() {
		if got.protocol == f.protocol && got.port != outsidePort {
			got.srcMAC, got.dstMAC = "", ""
			got.segment = segment{}
			arrived = append(arrived, got)
		}
	}
	return arrived
}

var connection = regexp.MustCompile(
	`orig=\(src=[^,]+,dst=([^,]+),sport=(\d+),dport=(\d+)\),reply=\(src=([^,]+),dst=[^,]+,sport=(\d+)`)

// A translation is a tracked connection whose destination was changed.
type translation struct {
	sourcePort  uint16
	to, backend netip.AddrPort
}

func (n *Node) translations() (all []translation) {
	n.t.Helper()
	port := func(digits string) uint16 {
		number, _ := strconv.ParseUint(digits, 10, 16) // the pattern allows only digits
		return uint16(number)
	}
	for _, found := range connection.FindAllStringSubmatch(n.Control(Switch, "dpctl/dump-conntrack"), -1) {
		to := netip.AddrPortFrom(netip.MustParseAddr(found[1]), port(found[3]))
		backend := netip.AddrPortFrom(netip.MustParseAddr(found[4]), port(found[5]))
		if backend != to {
			all = append(all, translation{port(found[2]), to, backend})
		}
	}
	return all
}
