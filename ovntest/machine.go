package ovntest

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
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
	// Forwards makes it a router, which sends on what it is given for others on its subnet.
	Forwards bool
	// Unhealthy makes it refuse the TCP probes of health checks, and nothing else.
	Unhealthy bool
}

// A Handshake is what became of a machine's connection.
type Handshake struct {
	// Its Answered is set only if the third packet arrived too, which UDP has only with Packet.Twice.
	Trip
	// Source is the client's address as the backend saw it.
	Source netip.Addr
	// Chosen is what a load balancer or a NAT rule turned the destination into, whether or not it arrived there.
	Chosen netip.AddrPort
	// Misdelivered is a machine that was sent the first packet, though it has another address.
	Misdelivered netip.Addr
}

// A machine is a Machine at work.
type machine struct {
	Machine
	node *Node
	// neighbours are the MACs that it has asked for and been told.
	neighbours map[netip.Addr]string
	// waiting are its frames that lack a MAC, by the neighbour that it has asked for.
	waiting map[netip.Addr][]frame
}

// A socket is an interface of one node.
type socket struct {
	node *Node
	port string
}

// SetMachines replaces the node's machines by ones that know no neighbour yet, and
// takes its cables away. Their interfaces must exist.
func (n *Node) SetMachines(machines ...Machine) {
	n.t.Helper()
	var s script
	n.tap(&s, echoPort)
	n.machines, n.cables = nil, map[string]socket{}
	for _, m := range machines {
		n.tap(&s, m.Interface)
		n.machines = append(n.machines, &machine{Machine: m, node: n, neighbours: map[netip.Addr]string{}})
	}
	n.Run("ovs-vsctl", s...)
	for _, m := range machines {
		n.left(m.Interface) // what was sent to their predecessors
	}
}

// AddCable joins an interface of this node to one of a peer's, as a physical network that
// reaches both does. Call it after both nodes' SetMachines. It carries frames only while machines talk.
func (n *Node) AddCable(iface string, peer *Node, peerIface string) {
	n.t.Helper()
	ends := []socket{{n, iface}, {peer, peerIface}}
	for i, end := range ends {
		var s script
		end.node.tap(&s, end.port)
		end.node.Run("ovs-vsctl", s...)
		end.node.left(end.port)
		end.node.cables[end.port] = ends[1-i]
	}
}

// Connect is [Node.RoundTrip] for the machine, on either node, that has the
// address p.From. Machines ask for every MAC, their gateway's too. A client tries
// again where a first packet may be lost. All daemons must be at work.
func (n *Node) Connect(p Packet) Handshake {
	n.t.Helper()
	return n.ConnectAll(p)[0]
}

// learningDelay is above the 50 ms for which ovn-controller may keep a MAC from the database, at random.
// Nothing shows that it is doing so.
const learningDelay = 60 * time.Millisecond

// ConnectAll is Connect for many connections at once, which is much quicker. Those
// to one destination need different source ports. It returns once the MACs that
// OVN has learnt from them are in its flows.
//
// The machines also answer what they were sent meanwhile, such as the probes of
// health checks. Without packets they do only that.
func (n *Node) ConnectAll(packets ...Packet) []Handshake {
	n.t.Helper()
	w := n.openWires()
	defer w.close()
	var all []*attempt
	for _, p := range packets {
		all = append(all, n.newAttempt(p))
	}

	// Affinity loses the packet that it learns from, and each router the one that it asks a MAC for.
	// Where nothing was learnt, another try would go the same way.
	const mostTries = 8
	pending := slices.Clone(all)
	for range mostTries {
		flows := w.countFlows()
		asked := converse(w, pending)
		learnt := n.installLearnt()
		pending = slices.DeleteFunc(pending, func(a *attempt) bool { return a.Answered })
		if len(pending) == 0 {
			break
		}
		if !learnt && asked {
			time.Sleep(learningDelay)
			learnt = n.installLearnt()
		}
		if !learnt && flows == w.countFlows() {
			break
		}
	}
	handshakes := make([]Handshake, len(all))
	for i, a := range all {
		handshakes[i] = a.Handshake
	}
	return handshakes
}

func (n *Node) newAttempt(p Packet) *attempt {
	n.t.Helper()
	protocol := cmp.Or(p.Protocol, "tcp")
	to, err := netip.ParseAddrPort(p.To)
	machines := n.allMachines()
	client := slices.IndexFunc(machines, func(m *machine) bool { return m.Address.Addr() == p.From })
	if err != nil || protocolNumber[protocol] == 0 || client < 0 {
		n.t.Fatalf("ovntest: cannot send %+v: it needs an address with a port, a known protocol and a machine", p)
	}
	from := netip.AddrPortFrom(p.From, uint16(cmp.Or(p.SourcePort, 40000)))
	request := frame{protocol: protocol, from: from, to: to}
	return &attempt{client: machines[client], request: request, hasThird: protocol != "udp" || p.Twice}
}

func (n *Node) allMachines() (all []*machine) {
	for _, node := range n.nodes() {
		all = append(all, node.machines...)
	}
	return all
}
