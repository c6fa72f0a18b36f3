package delivery

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// One client's connection stands for its class, but not for the few that this file finds.

// mostSingledOut bounds the clients of a class, and the ports of a VIP that has all, that are followed apart.
const mostSingledOut = 4

// rareConnections returns those from the backend's own machine and from the clients that are singled out, and
// those to other ports of a VIP that has all. tried is the client that stood for the class, and may be nil.
func (c *checker) rareConnections(
	k *class, t *target, backend netip.AddrPort, tried *follow.Host,
) (conns []follow.Connection) {
	for _, from := range c.machineOf(k, backend.Addr()) {
		isHairpin := from.Addr == backend.Addr()
		if !isHairpin || t.isOwn(k) && tried != nil && tried.Port != from.Port {
			conns = append(conns, t.connection(from, backend))
		}
	}
	for _, from := range k.singledOut {
		isBackend := from.Addr == backend.Addr() || slices.Contains(c.Owners[backend.Addr()], from.Port)
		if !isBackend && (tried == nil || from.Addr != tried.Addr) {
			conns = append(conns, t.connection(from, backend))
		}
	}
	if !t.portless() || tried == nil {
		return conns
	}
	usual := t.connection(tried, backend)
	for _, port := range append(slices.Clip(c.singledPorts), usual.To.Addr.Port()) {
		for _, protocol := range []string{"tcp", "udp"} {
			conn := usual
			conn.To = ovn.NewVIPKey(netip.AddrPortFrom(t.Addr.Addr(), port), ovn.ProtocolNumber(protocol))
			if conn.To != usual.To && !c.hasOwnVIP(t.datapath, conn.To) && !c.hasOwnVIP(k.datapath, conn.To) {
				conns = append(conns, conn)
			}
		}
	}
	return conns
}

// hasOwnVIP reports whether a datapath has a VIP for just that port.
func (c *checker) hasOwnVIP(d *topology.Datapath, to ovn.VIPKey) bool {
	return c.Local[d] != nil && c.Local[d].Claims(to) != nil
}

func describePort(to ovn.VIPKey) string {
	if to.Addr == follow.AnyPortOf(to.Addr.Addr()).Addr {
		return ovn.ProtocolName(to.Protocol)
	}
	return fmt.Sprintf("%s port %d", ovn.ProtocolName(to.Protocol), to.Addr.Port())
}

// machineOf returns a backend's own machine as it sends from each of its addresses, if it is of a class.
func (c *checker) machineOf(k *class, backend netip.Addr) (hosts []*follow.Host) {
	for _, p := range c.Owners[backend] {
		if p.Type != topology.VIF || p.Datapath != k.datapath || p.Chassis != c.Self || p.IsManagement() || k.uplink != nil {
			continue
		}
		for _, a := range p.Addresses {
			if a.Addr() == backend || len(c.virtual[p]) > 0 && k.subnet.Contains(a.Addr()) {
				hosts = append(hosts, c.HostAt(p, a.Addr()))
			}
		}
		for _, h := range c.virtual[p] {
			if k.subnet.Contains(h.Addr) {
				hosts = append(hosts, h)
			}
		}
		if h := c.GuessHostOn(p, k.ipv6); h != nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// singleOut gives the targets' classes their clients that the flows of some nodes treat apart.
func (c *checker) singleOut(targets []target, nodes []*follow.Node) {
	var addrs []netip.Addr
	var ports []uint16
	hasPortless := slices.ContainsFunc(targets, func(t target) bool { return t.portless() })
	for _, n := range nodes {
		if addrs = append(addrs, n.SingledAddresses()...); hasPortless {
			ports = append(ports, n.SingledPorts()...)
		}
	}
	c.singledPorts = spread(ports, mostSingledOut)
	done := map[*class]bool{}
	for i := range targets {
		for _, k := range targets[i].classes {
			// The hosts outside that a platform names are its nodes, which come in by ways of their own.
			if done[k] || len(k.clients) == 0 || k.uplink != nil && c.platform != "" {
				continue
			}
			var hosts []*follow.Host
			for _, addr := range addrs {
				if h := c.clientAt(k, addr); h != nil {
					hosts = append(hosts, h)
				}
			}
			done[k], k.singledOut = true, spread(hosts, mostSingledOut)
		}
	}
}

// clientAt returns the client beside a class's that has an address or may have it, or nil.
func (c *checker) clientAt(k *class, addr netip.Addr) *follow.Host {
	if k.uplink != nil {
		return k.clients[0].At(addr)
	}
	if !k.subnet.Contains(addr) {
		return nil
	}
	for _, h := range k.usable {
		if slices.Contains(c.Owners[addr], h.Port) && !h.IsGuessed() {
			return c.HostAt(h.Port, addr)
		}
	}
	for _, other := range slices.Concat(c.pods[k.datapath], c.idle) {
		if other.role == guessed && other.datapath == k.datapath && other.subnet == k.subnet && len(other.usable) > 0 {
			return other.usable[0].At(addr)
		}
	}
	return nil
}
