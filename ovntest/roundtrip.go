package ovntest

import (
	"net/netip"
	"slices"
	"strings"
	"time"
)

// A Trip is what became of a connection's first packet and its answer.
type Trip struct {
	// Backend is the address and port at which a pod of either node, or the
	// outside server, received the packet. It is not valid if none did.
	Backend netip.AddrPort
	// Answered is set if the answer reached the client from the address that it dialled.
	Answered bool
}

// A host is a pod or an outside machine, in one address family.
type host struct {
	node       *Node
	port       string
	mac        string
	addr       netip.Addr
	subnet     netip.Prefix
	gatewayMAC string
}

func (h host) frame(dstMAC, protocol string, from, to netip.AddrPort) frame {
	return frame{port: h.port, srcMAC: h.mac, dstMAC: dstMAC, protocol: protocol, from: from, to: to}
}

// hosts returns those of all nodes.
func (n *Node) hosts(ipv6 bool) (all []host) {
	add := func(node *Node, port string, h Host, subnet, number, gateway int) {
		addr, bits := h.IPv4, 24
		if ipv6 {
			addr, bits = h.IPv6, 64
		}
		all = append(all, host{
			node: node, port: port, mac: mac(subnet, number),
			addr: addr, subnet: netip.PrefixFrom(addr, bits), gatewayMAC: mac(subnet, gateway),
		})
	}
	for _, node := range n.nodes() {
		for i := range node.pods {
			pod := node.Pod(i)
			add(node, pod.Name, Host{pod.IPv4, pod.IPv6}, node.subnet, firstPodHost+i, 1)
		}
	}
	if n.central.hasOutside() {
		for _, number := range []int{upstreamHost, serverHost, clientHost} {
			add(n.central, outsidePort, outsideHost(byte(number)), outsideSubnet, number, routerHost)
		}
	}
	for _, h := range n.central.floating {
		if h.addr.Is6() == ipv6 {
			all = append(all, h)
		}
	}
	return all
}

func (n *Node) nodes() []*Node {
	if n.central.remote != nil {
		return []*Node{n.central, n.central.remote}
	}
	return []*Node{n.central}
}

// RoundTrip opens a connection with a real packet, lets whoever receives it
// answer as a host does, and reports whether the answer came back. It sees
// what [Node.Send] does not: the remote node, the outside network, ARP and
// neighbour discovery. It first forgets all connections, so nothing else may
// send meanwhile.
//
// OVN drops the packet that session affinity learns from, so dial such a VIP twice.
func (n *Node) RoundTrip(p Packet) Trip {
	n.t.Helper()
	request := n.opening(p)
	x := &exchange{Node: n, hosts: n.hosts(request.to.Addr().Is6())}
	// A router may lose the packet that it had to ask a MAC for. A client sends it again.
	const mostTries = 4
	for try := 1; ; try++ {
		x.asked = false
		if trip := x.dial(request); trip.Answered || !x.asked || try == mostTries {
			return trip
		}
	}
}

func (x *exchange) dial(request frame) Trip {
	x.t.Helper()
	for _, node := range x.nodes() {
		node.forgetConnections()
		node.received()
	}
	client, _ := x.hostAt(request.port, request.from.Addr())
	got, backend, ok := x.carry(client, request, syn)
	if !ok {
		return Trip{}
	}
	back, receiver, ok := x.carry(backend, frame{protocol: got.protocol, from: got.to, to: got.from}, syn|ack)
	return Trip{got.to, ok && receiver == client && back.from == request.to && back.to == request.from}
}

// An exchange plays every host's part.
type exchange struct {
	*Node
	hosts []host
	// asked is set once a host has answered a solicitation.
	asked bool
}

func (x *exchange) hostAt(port string, addr netip.Addr) (host, bool) {
	i := slices.IndexFunc(x.hosts, func(h host) bool { return h.port == port && h.addr == addr })
	if i < 0 {
		return host{}, false
	}
	return x.hosts[i], true
}

// carry sends a segment from a host, and returns it as another accepted it.
func (x *exchange) carry(from host, f frame, flags byte) (got frame, by host, ok bool) {
	x.t.Helper()
	nextHop, ok := x.nextHop(from, f.to.Addr())
	if !ok {
		return got, by, false
	}
	sent := from.frame(nextHop, f.protocol, f.from, f.to)
	sent.flags = flags
	from.node.inject(sent)
	got, ok = x.await(func(seen frame) bool {
		receiver, exists := x.hostAt(seen.port, seen.to.Addr())
		return exists && seen.protocol == f.protocol && seen.dstMAC == receiver.mac && seen.vlan == 0
	})
	by, _ = x.hostAt(got.port, got.to.Addr())
	return got, by, ok
}

// nextHop finds the MAC that a host sends to. The topology's own hosts know
// each other's and their gateway's, and ask for any other.
func (x *exchange) nextHop(from host, addr netip.Addr) (string, bool) {
	x.t.Helper()
	if !from.subnet.Contains(addr) {
		return from.gatewayMAC, true
	}
	if i := slices.IndexFunc(x.hosts, func(h host) bool { return h.addr == addr }); i >= 0 {
		return x.hosts[i].mac, true
	}
	return x.solicit(from, addr)
}

// solicit asks for a neighbour's MAC, by ARP or neighbour discovery.
func (x *exchange) solicit(from host, addr netip.Addr) (string, bool) {
	x.t.Helper()
	asker, target := netip.AddrPortFrom(from.addr, 0), netip.AddrPortFrom(addr, 0)
	from.node.inject(from.frame(multicastMAC(addr), solicitation, asker, target))
	told, ok := x.await(func(seen frame) bool {
		return seen.port == from.port && seen.vlan == 0 && seen.protocol == advertisement && seen.to.Addr() == addr
	})
	return told.srcMAC, ok
}

// await returns the first frame that is wanted, while hosts answer the
// solicitations for their addresses. The datapaths forward at once, so it waits
// only while a packet is with ovn-controller, which gives no sign of dropping it.
func (x *exchange) await(wanted func(frame) bool) (frame, bool) {
	x.t.Helper()
	const controllerPatience = time.Second
	crossings := 2 * len(x.nodes())
	deadline := time.Now().Add(controllerPatience)
	poll := time.NewTicker(time.Millisecond)
	defer poll.Stop()
	for round := 0; ; round++ {
		for _, node := range x.nodes() {
			node.Control(Switch, "version") // a turn of its main loop takes what the tunnel brought
			for _, seen := range node.received() {
				if wanted(seen) {
					return seen, true
				}
				h, ok := x.hostAt(seen.port, seen.to.Addr())
				if ok && seen.protocol == solicitation && seen.vlan == 0 {
					node.inject(h.frame(seen.srcMAC, advertisement, seen.to, seen.from))
					x.asked = true
				}
			}
		}
		if round < crossings {
			continue
		}
		if !slices.ContainsFunc(x.nodes(), (*Node).punted) || (<-poll.C).After(deadline) {
			return frame{}, false
		}
	}
}

// punted reports whether a packet has gone to ovn-controller since the datapath was emptied.
func (n *Node) punted() bool {
	n.t.Helper()
	return strings.Contains(n.Control(Switch, "dpctl/dump-flows"), "controller(")
}
