package delivery

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// outsideMAC is made up, for a host beyond a localnet port.
const outsideMAC = 0x02_00_00_0f_f1_ce

// An externalSubnet is one on which a router faces a physical network.
type externalSubnet struct {
	// address is that of gateway, the router's port.
	address  topology.Address
	gateway  *topology.Port
	localnet *topology.Port
	clients  []*client
	// answered remembers what came of ARP or neighbour discovery for an address.
	answered map[netip.Addr]outcome
}

// externalSubnets returns a router's, wherever they are bound.
func (c *checker) externalSubnets(router *topology.Datapath) (all []*externalSubnet) {
	for _, link := range router.Links {
		outside := link.Peer.Datapath
		isPinned := link.Type == topology.L3Gateway || link.Redirect != nil
		if !isPinned || len(outside.Localnets) == 0 {
			continue
		}
		localnet := pluggedLocalnet(outside)
		for _, a := range link.Addresses {
			s := &externalSubnet{address: a, gateway: link, localnet: localnet, answered: map[netip.Addr]outcome{}}
			frame := openflow.Frame{Port: localnet.OFPort(), VLAN: localnet.Tag(), SrcMAC: outsideMAC, DstMAC: a.MAC}
			for _, addr := range c.unusedAddresses(outside, a.Prefix) {
				s.clients = append(s.clients, &client{port: localnet, addr: addr, frame: frame})
			}
			if len(s.clients) > 0 && !a.Addr().IsLinkLocalUnicast() {
				all = append(all, s)
			}
		}
	}
	return all
}

// pluggedLocalnet returns the one of a switch's localnet ports that this node has, or else the first.
func pluggedLocalnet(d *topology.Datapath) *topology.Port {
	return d.Localnets[max(0, slices.IndexFunc(d.Localnets, func(p *topology.Port) bool { return p.OFPort() != 0 }))]
}

// unusedAddresses returns a few of a subnet that no port, NAT rule, VIP or backend has.
func (c *checker) unusedAddresses(d *topology.Datapath, subnet netip.Prefix) (unused []netip.Addr) {
	const mostTries = 256
	hostBits := subnet.Addr().BitLen() - subnet.Bits()
	if hostBits < 2 {
		return nil
	}
	// Addresses are given out from the bottom, so begin below the top.
	top := openflow.FromAddr(subnet.Addr()).Or(openflow.Ones(uint8(hostBits)))
	addr := top.IPv6()
	if subnet.Addr().Is4() {
		addr = top.IPv4()
	}
	for range mostTries {
		addr = addr.Prev()
		if addr == subnet.Masked().Addr() || len(unused) == mostClients {
			break
		}
		if _, taken := c.Neighbor(d.Segment, addr); !taken && !c.isInUse(addr) && !translates(d, addr) {
			unused = append(unused, addr)
		}
	}
	return unused
}

// translates reports whether a router on the switch has a NAT rule for addr.
func translates(d *topology.Datapath, addr netip.Addr) bool {
	return slices.ContainsFunc(d.Links, func(link *topology.Port) bool {
		return slices.ContainsFunc(link.NATAddresses(), func(a netip.Prefix) bool { return a.Addr() == addr })
	})
}

// subnetFacing prefers the subnet that has the VIP, and then one that is plugged in.
func subnetFacing(subnets []*externalSubnet, vip netip.Addr) (best *externalSubnet) {
	for _, s := range subnets {
		switch {
		case s.address.Contains(vip):
			return s
		case s.address.Addr().Is6() != vip.Is6():
		case best == nil, best.localnet.OFPort() == 0 && s.localnet.OFPort() != 0:
			best = s
		}
	}
	return best
}

// checkIngress returns what keeps outside clients from sending to a router's VIP at all, or nil.
func (f *follower) checkIngress(t *target, s *externalSubnet) *outcome {
	if s.localnet.OFPort() == 0 {
		o := f.unmapped(s.localnet).as(report.VIPUnreachable)
		if f.Mappings[s.localnet.Option("network_name")] == "" {
			o = o.doubted() // the node may be meant to take nothing from outside
		}
		return &o
	}
	addr := t.Addr.Addr()
	if !s.address.Contains(addr) {
		return nil
	}
	if _, asked := s.answered[addr]; !asked {
		s.answered[addr] = f.solicit(addr, s.clients...)
	}
	switch o := s.answered[addr]; o.status {
	case delivered:
		return nil
	case inconclusive:
		return ptr.To(o.as(report.VIPUnreachable))
	}

	switch {
	case s.gateway.Disabled:
		return ptr.To(routerPortDisabled(s.gateway).as(report.VIPUnreachable))
	case !s.localnet.TakesUnknown():
		return ptr.To(localnetClosed(s.localnet).as(report.VIPUnreachable))
	}
	question := "ARP"
	if addr.Is6() {
		question = "neighbour discovery"
	}
	responder := f.balancerOption(t.LB, "neighbor_responder")
	if responder == "" && t.LB.Template {
		responder = "none"
	}
	switch {
	case responder != "none" || addr == s.address.Addr():
		o := unexplained("%s does not answer %s for the VIP on %s", t.datapath, question, s.gateway.Name)
		return ptr.To(f.findLayer(o.as(report.VIPUnreachable), func() { f.solicit(addr, s.clients[0]) }))
	case t.LB.Service == "" && t.LB.OctaviaID == "":
		const cause = "the VIP is on the subnet of %s, but with neighbor_responder=none, %s does not answer %s for it"
		o := because(suspect, cause, s.gateway.Name, t.datapath, question)
		return ptr.To(o.fix(report.Northbound, report.AnswerForVIP).as(report.VIPUnreachable))
	}
	return nil // the cloud's manager answers for it, or routes it here
}

// solicit asks for an address's MAC. The outcome is broken only if that surely goes unanswered for all the clients.
func (f *follower) solicit(addr netip.Addr, clients ...*client) outcome {
	o := outcome{status: broken}
	for _, from := range clients {
		answers := func(e openflow.Exit) bool { return e.Port == from.frame.Port && e.Packet.AnswersARP(addr) }
		if f.probe(from.dial(anyPortOf(addr)).Solicitation(), func(l *leg) bool {
			switch {
			case l.stoppedByACL() || l.advertised || slices.ContainsFunc(l.Exits, answers):
				return true
			case l.Opaque != "":
				o = l.uninterpreted()
			case l.Looped || l.cutCouldExplain():
				o = because(inconclusive, "the flows do not show whether the VIP's MAC is given to those who ask")
			}
			return false
		}) {
			return outcome{}
		}
	}
	return o
}

// unboundGatewayVIPs returns those of this node's gateway, if that is bound nowhere.
// No database says whose such a gateway was, but it is this node's if the
// pods' packets to the outside end there. VIPs that the pods' own switch serves are left
// out, unless they are on the outside subnet.
func (f *follower) unboundGatewayVIPs() (targets []target) {
	for _, router := range f.Datapaths {
		facesOutside := func(p *topology.Port) bool { return isUnbound(p) && len(p.Peer.Datapath.Localnets) > 0 }
		if !router.Router || !slices.ContainsFunc(router.Links, facesOutside) {
			continue
		}
		isBound := func(s *externalSubnet) bool { return !isUnbound(s.gateway) }
		subnets := slices.DeleteFunc(f.externalSubnets(router), isBound)
		if len(subnets) == 0 {
			continue
		}
		clients := f.podOfEachSwitch()
		subnets = slices.DeleteFunc(subnets, func(s *externalSubnet) bool {
			return !slices.ContainsFunc(clients, func(from *client) bool { return f.endsAtGateway(s, from) })
		})
		for _, lb := range router.Intent.LoadBalancers {
			for _, v := range f.pass.VIPs[lb] {
				s := subnetFacing(subnets, v.Addr.Addr())
				if s == nil || len(v.Usable) == 0 || !v.Addr.IsValid() || v.Refused() || !f.pass.Target.Has(v) {
					continue
				}
				hasVIP := func(c *client) bool { return f.serves(c.port.Datapath, v.ID.Protocol, v.Addr) }
				if s.address.Contains(v.Addr.Addr()) || !slices.ContainsFunc(clients, hasVIP) {
					o := f.unboundGateway(s.gateway.ChassisPort()).as(report.VIPUnreachable)
					targets = append(targets, target{VIP: v, datapath: router, backends: v.Usable, ingressFault: &o})
				}
			}
		}
	}
	return targets
}

// podOfEachSwitch returns a client of each family from each of this node's switches.
func (c *checker) podOfEachSwitch() (clients []*client) {
	for _, dp := range c.pass.Datapaths {
		for _, ipv6 := range []bool{false, true} {
			if found := c.podsOf(c.ByKey[dp.Key], ipv6).clients; len(found) > 0 {
				clients = append(clients, found[0])
			}
		}
	}
	return clients
}

// endsAtGateway reports whether a pod's packet to a subnet ends at its router's unbound port.
func (f *follower) endsAtGateway(s *externalSubnet, from *client) bool {
	host := s.clients[0].addr
	return host.Is6() == from.addr.Is6() && !f.probe(from.dial(anyPortOf(host)).Opening(), func(l *leg) bool {
		if l.End.Hop < 0 || !l.dropped() || l.cutCouldExplain() {
			return true
		}
		out := outportOf(l.at(l.End.Hop), &l.End.Packet)
		return out == nil || out.Chassis != nil || !out.IsGateway() || out.Router() != s.gateway.Datapath
	})
}
