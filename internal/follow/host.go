package follow

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// clientPort is above the range of NodePorts.
const clientPort = 54321

// anyPort is one that another VIP of an address is unlikely to have.
const anyPort = 49151

// AnyPortOf returns a destination that stands for all ports of an address.
func AnyPortOf(addr netip.Addr) ovn.VIPKey {
	return ovn.VIPKey{Addr: netip.AddrPortFrom(addr, anyPort), Protocol: ovn.ProtocolNumber("tcp")}
}

// mostGateways is how many routers of one subnet are tried as a host's default gateway.
const mostGateways = 3

// A Host is one end of a connection: a pod, a VM, or a machine outside.
type Host struct {
	Node *Node
	// Port is its own, or the localnet port that it is behind.
	Port *topology.Port
	Addr netip.Addr

	// link has its MAC, its interface and its VLAN.
	link openflow.Frame
	// linkAddr is the address that it asks for neighbours with: another than Addr if it forwards for others.
	linkAddr netip.Addr
	// gateways are the routers' addresses on its subnet. Nothing says which is its default gateway.
	gateways []topology.Address
	// balances is set if it has balanced the connection before the bridge sees it.
	// It also undoes whatever was translated in the reply.
	balances bool
	// entry is its port on the gateway bridge. If that is 0, it starts at the localnet port.
	entry uint16
	// isNode is set for the node's own host, which knows its next hop without asking.
	isNode bool
	// isGuessed is set if no row has its address.
	isGuessed bool
}

// HostOn returns the pod or VM of a port, or nil if that has no address of the family.
// Of several addresses it takes one that port security admits, and that has a router.
func (n *Node) HostOn(p *topology.Port, ipv6 bool) (best *Host) {
	rank := func(h *Host) (rank int) {
		if p.Admits(topology.HostAddress(h.Addr, h.link.SrcMAC)) {
			rank += 2
		}
		return rank + min(1, len(h.gateways))
	}
	for _, a := range p.Addresses {
		if a.Addr().Is6() != ipv6 || a.Addr().IsLinkLocalUnicast() {
			continue
		}
		if h := n.HostAt(p, a.Addr()); best == nil || rank(h) > rank(best) {
			best = h
		}
	}
	return best
}

// GuessHostOn gives the machine of a port that lists no IP address one that it may have. It
// returns nil unless its switch has a subnet of the family, with an address that port security admits.
func (n *Node) GuessHostOn(p *topology.Port, ipv6 bool) *Host {
	if !p.ListsNoIP() {
		return nil
	}
	mac := cmp.Or(p.FirstMAC(), outsideMAC)
	var choices []netip.Addr
	for _, entry := range p.Security {
		for _, ip := range entry.IPs {
			choices = append(choices, ip.Addr())
		}
	}
	for _, routerPort := range p.Datapath.Segment.RouterPorts {
		for _, subnet := range routerPort.Addresses {
			choices = append(choices, n.unusedAddresses(p.Datapath, subnet.Prefix)...)
		}
	}
	for _, addr := range choices {
		isUsable := addr.Is6() == ipv6 && !addr.IsLinkLocalUnicast() && p.Datapath.Segment.OnLink(addr)
		if isUsable && p.Admits(topology.HostAddress(addr, mac)) {
			h := n.HostAt(p, addr)
			h.link.SrcMAC, h.isGuessed = mac, true
			return h
		}
	}
	return nil
}

// IsGuessed reports whether h's address is only one that it may have.
func (h *Host) IsGuessed() bool { return h.isGuessed }

// HostAt returns the host that has an address on a port.
func (n *Node) HostAt(p *topology.Port, addr netip.Addr) *Host {
	p, mac := n.Sender(p, addr)
	h := &Host{Node: n, Port: p, Addr: addr, linkAddr: addr, gateways: n.gatewaysOn(p.Datapath, addr)}
	h.link.SrcMAC = mac
	switch {
	case p.Type == topology.External && len(p.Datapath.Localnets) > 0:
		h.Port = pluggedLocalnet(p.Datapath)
		h.link.Port, h.link.VLAN = h.Port.OFPort(), h.Port.Tag()
	case p.IsContainer():
		h.link.Port, h.link.VLAN = p.Carrier().OFPort(), p.Tag()
	default:
		h.link.Port = p.OFPort()
	}
	return h
}

// gatewaysOn takes another node's gateway router only if the subnet has no other, since each node may have its own.
func (n *Node) gatewaysOn(d *topology.Datapath, addr netip.Addr) []topology.Address {
	var near, far []topology.Address
	for _, routerPort := range d.Segment.RouterPorts {
		switch gateway, ok := routerPort.SubnetOf(addr); {
		case !ok:
		case routerPort.Type == topology.L3Gateway && n.isElsewhere(routerPort):
			far = append(far, gateway)
		default:
			near = append(near, gateway)
		}
	}
	if near == nil {
		near = far
	}
	return near[:min(len(near), mostGateways)]
}

// Forwarding returns h as it passes on connections from an address outside, which it has balanced itself.
func (h *Host) Forwarding(from netip.Addr) *Host {
	forwarder := *h
	forwarder.Addr, forwarder.balances = from, true
	return &forwarder
}

// Forwards reports whether h passes on the connections of others.
func (h *Host) Forwards() bool { return h.balances }

// IsOutside reports whether h is on a physical network.
func (h *Host) IsOutside() bool { return h.Port.Type == topology.Localnet }

// Subnet is that of h's gateway. It is not valid if h has none.
func (h *Host) Subnet() netip.Prefix {
	if len(h.gateways) == 0 {
		return netip.Prefix{}
	}
	return h.gateways[0].Masked()
}

// OnLink reports whether h sends to an address directly. Without a router, it may try any.
func (h *Host) OnLink(addr netip.Addr) bool {
	return len(h.gateways) == 0 ||
		slices.ContainsFunc(h.gateways, func(gateway topology.Address) bool { return gateway.Contains(addr) })
}

// String names h's port or, outside, its address.
func (h *Host) String() string {
	if h.isNode {
		return "node/" + h.Node.Name()
	}
	if h.IsOutside() || h.balances {
		return h.Addr.String()
	}
	return h.Port.Name
}

// IsSettled reports whether the flows are those of h's interface. If table 0 knows its port under another
// number, or has another port's flow for its interface, the two were saved at different moments.
func (h *Host) IsSettled() bool {
	n, frame := h.Node, h.link
	frame.Tuple = openflow.Tuple{Src: netip.AddrPortFrom(h.Addr, clientPort), Dst: netip.AddrPortFrom(h.Addr, anyPort)}
	packet := frame.Opening()
	moved, hasInput := n.movedInputs()[h.Port.Cookie]
	input := n.bridge.Winner(0, &packet)
	if input == nil || len(input.Actions) == 0 {
		return !moved
	}
	isOwn := slices.Contains([]uint64{h.Port.Cookie, h.Port.Carrier().Cookie, 0}, input.Cookie)
	isOutranked := hasInput && !moved
	return isOwn || isOutranked
}

func (n *Node) findMovedInputs() map[uint64]bool {
	moved := map[uint64]bool{}
	for _, f := range n.bridge.Tables[0] {
		plugged := n.InputOf(f).Port
		moved[f.Cookie] = moved[f.Cookie] || plugged == nil || f.Cookie != plugged.Cookie
	}
	for _, p := range n.Ports {
		if p.Parent != nil {
			delete(moved, p.Cookie) // its flow is for its parent's interface
		}
	}
	return moved
}

// PortsOf returns those that a user may mean by a pod's "namespace/name", a port's name or id, or an
// address. The first has the default route: a pod's primary network comes before its others.
func PortsOf(sample *expect.Node, name string) (ports []*topology.Port) {
	n := sample.Topology()
	if p := n.Ports[name]; p != nil {
		return []*topology.Port{p}
	}
	if addr, err := netip.ParseAddr(name); err == nil {
		isRemote := func(p *topology.Port) bool { return p.Type == topology.Remote }
		return slices.DeleteFunc(slices.Clone(n.Owners[addr]), isRemote)
	}
	for _, d := range n.Datapaths {
		for _, p := range d.Ports {
			if p.Type != topology.Remote && p.IsCalled(name) {
				ports = append(ports, p)
			}
		}
	}
	if len(ports) == 0 {
		ports = portsByPodAddress(sample, name)
	}
	rank := func(p *topology.Port) (rank int) {
		isUserDefined := strings.Count(p.Name, "_") > 1
		switch isPrimary := p.Datapath.Segment.AnyPort((*topology.Port).IsManagement); {
		case isUserDefined && isPrimary:
			return 0
		case isUserDefined:
			return 2
		}
		return 1
	}
	slices.SortStableFunc(ports, func(a, b *topology.Port) int { return rank(a) - rank(b) })
	return ports
}

// portsByPodAddress is for a platform that names its ports in another way.
func portsByPodAddress(sample *expect.Node, key string) (ports []*topology.Port) {
	for _, addr := range sample.PodIPs(key) {
		for _, p := range sample.Topology().Owners[addr] {
			if p.Type == topology.VIF && evidence.PodOf(p.Name) == "" && !slices.Contains(ports, p) {
				ports = append(ports, p)
			}
		}
	}
	return ports
}

// isOn reports whether h is on a switch's segment, or on the physical network of that.
func (h *Host) isOn(d *topology.Datapath) bool {
	if h.IsOutside() && len(d.Localnets) > 0 {
		return isOneNetwork(h.Port, pluggedLocalnet(d))
	}
	return h.Port.Datapath.Segment == d.Segment || h.Port.Datapath.Key == d.Key
}

// cannotSend reports a client whose packets never reach the bridge.
func (h *Host) cannotSend() (Outcome, bool) {
	n := h.Node
	switch {
	case h.IsOutside() && h.link.Port == 0 && n.Mappings[h.Port.Option("network_name")] == "":
		return n.unmapped(h.Port).with(Lost), true // the node may be meant to take nothing from outside
	case h.IsOutside() && h.link.Port == 0:
		return n.unmapped(h.Port), true
	case h.Port.Type == topology.Virtual:
		return n.portUnclaimed(h.Port), true // and none of its parents is bound
	}
	return n.UnusablePort(h.Port)
}
