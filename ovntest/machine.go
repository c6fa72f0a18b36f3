package ovntest

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"slices"
)

// A Machine is a host on a network that the test has built itself. It answers
// on every port. A dual-stack host is two machines with one interface and MAC.
type Machine struct {
	// Interface is on any of the node's bridges. No other node has its name.
	Interface string
	// VLAN, if not zero, tags its frames, as a container in a VM does.
	VLAN int
	MAC  string
	// Address is its own, with the length of its subnet.
	Address netip.Prefix
	// Gateway takes what is not for the subnet. It may be left out.
	Gateway netip.Addr
}

// A Handshake is what became of a machine's connection.
type Handshake struct {
	// Its Answered is set only if the third packet arrived too.
	Trip
	// Source is the client's address as the backend saw it.
	Source netip.Addr
}

// A neighbour is an address as one machine sees it.
type neighbour struct{ of, addr netip.Addr }

// SetMachines replaces the node's machines by ones that know no neighbour yet.
// Their interfaces must exist.
func (n *Node) SetMachines(machines ...Machine) {
	n.t.Helper()
	var s script
	n.tap(&s, echoPort)
	n.machines, n.neighbours = nil, map[neighbour]string{}
	for _, m := range machines {
		n.tap(&s, m.Interface)
		n.machines = append(n.machines, host{
			node: n, port: m.Interface, vlan: m.VLAN, mac: m.MAC,
			addr: m.Address.Addr(), subnet: m.Address, gateway: m.Gateway,
		})
	}
	n.Run("ovs-vsctl", s...)
}

// Connect is [Node.RoundTrip] for the machine, on either node, that has the
// address p.From. Machines ask for every MAC, their gateway's too. A client tries
// again where a first packet may be lost. All daemons must be at work.
func (n *Node) Connect(p Packet) Handshake {
	n.t.Helper()
	x := &exchange{Node: n, live: true}
	for _, node := range n.nodes() {
		x.hosts = append(x.hosts, node.machines...)
	}
	protocol := cmp.Or(p.Protocol, "tcp")
	to, err := netip.ParseAddrPort(p.To)
	client := slices.IndexFunc(x.hosts, func(h host) bool { return h.addr == p.From })
	if err != nil || protocolNumber[protocol] == 0 || client < 0 {
		n.t.Fatalf("ovntest: cannot send %+v: it needs an address with a port, a known protocol and a machine", p)
	}
	from := netip.AddrPortFrom(p.From, uint16(cmp.Or(p.SourcePort, 40000)))

	// Affinity loses the packet that it learns from, and a router the one that it asks a MAC for.
	const fewestTries, mostTries = 2, 5
	for try := 1; ; try++ {
		x.asked = false
		trip := x.handshake(x.hosts[client], frame{protocol: protocol, from: from, to: to})
		switch {
		case trip.Answered, try == mostTries:
			return trip
		case x.asked:
			n.central.Sync() // the answer becomes a row, and then a flow
			if n.central.zoned && n.central.remote != nil {
				n.central.remote.Sync()
			}
		case try >= fewestTries:
			return trip
		}
	}
}

func (x *exchange) handshake(client host, request frame) Handshake {
	x.t.Helper()
	for _, node := range x.nodes() {
		node.forgetConnections()
		node.received()
	}
	got, backend, ok := x.carry(client, request, "syn")
	if !ok || got.to == request.from { // the latter is a reset
		return Handshake{}
	}
	h := Handshake{Trip: Trip{Backend: got.to}, Source: got.from.Addr()}
	back, receiver, ok := x.carry(backend, got.reversed(), "syn|ack")
	if !ok || receiver != client || back.from != request.to || back.to != request.from {
		return h
	}
	third, _, ok := x.carry(client, request, "ack")
	h.Answered = ok && third.from == got.from && third.to == got.to
	return h
}

func (x *exchange) machinesNextHop(from host, addr netip.Addr) (string, bool) {
	x.t.Helper()
	if !from.subnet.Contains(addr) {
		addr = from.gateway
	}
	if !addr.IsValid() {
		return "", false
	}
	mac, ok := from.node.neighbours[neighbour{from.addr, addr}]
	if !ok {
		mac, ok = x.solicit(from, addr)
	}
	if ok {
		from.node.neighbours[neighbour{from.addr, addr}] = mac
	}
	return mac, ok
}

// echoPort is the integration bridge's own port, which OVN does not use.
const echoPort = "br-int"

// awaitController returns once ovn-controller has dealt with every packet that
// was punted so far. It takes them in order, so one more is sent after them, and
// asks for a TCP reset out of the bridge's own port. That needs none of the flows.
func (n *Node) awaitController() {
	n.t.Helper()
	const (
		segment = "020000000002020000000001" + "0800" +
			"450000280000000040060000c0000201c0000202" + "0001000100000000000000005002000000000000"
		resetOpcode = "00.00.00.0b.00.00.00.00"
		outputLocal = "00.00.00.10.ff.ff.ff.fe.00.00.00.00.00.00.00.00"
	)
	size := func() int64 {
		info, err := os.Stat(n.pcap(echoPort))
		if err != nil {
			n.t.Fatalf("ovntest: every node needs SetMachines before Connect: %v", err)
		}
		return info.Size()
	}
	before := size()
	n.OFCtl("--no-names", "packet-out", "br-int",
		"in_port=controller packet="+segment+" actions=controller(userdata="+resetOpcode+"."+outputLocal+")")
	n.waitFor("ovn-controller to answer a packet", func() error {
		if size() == before {
			return errors.New("it has not")
		}
		return nil
	})
}
