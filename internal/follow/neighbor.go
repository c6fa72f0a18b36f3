package follow

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A question is a host's for a MAC, by ARP or neighbour discovery.
type question struct {
	node     *Node
	link     openflow.Frame
	from, of netip.Addr
}

// An answer is what came of a question on the asker's own node.
type answer struct {
	// mac is 0 if nothing there gave one.
	mac uint64
	// passedOn is set if the question left the node, so that something else may answer.
	passedOn bool
	// owner is the frame by which a port's own host gives the MAC, if the flows do not answer for it.
	owner openflow.Frame
	// stopped is set if policy stopped the question, or if the flows do not tell.
	stopped *Outcome
}

// ask sends a host's question through the flows. As in Follow, any one of several tied flows may do.
func (f *Follower) ask(h *Host, addr netip.Addr) (a answer) {
	q := question{h.Node, h.link, h.linkAddr, addr}
	a, known := f.answers[q]
	if known && !f.keepsLookups {
		return a
	}
	asker := f.asker
	asker.leg.conn, asker.keepsLookups = Connection{Client: h}, f.keepsLookups
	frame := h.link
	frame.Src, frame.Dst = netip.AddrPortFrom(h.linkAddr, 0), netip.AddrPortFrom(addr, 0)
	packet := frame.Solicitation()
	a = answer{}
	for rival, rivals := 0, 0; a.mac == 0 && rival <= rivals; rival++ {
		asker.trip.Rival, asker.leg.journey = rival, journey{packet: solicitation}
		asker.trip.Start()
		a = asker.send(h.Node, &packet).answer(h, addr)
		if a.owner.Port != 0 {
			a.owner.Tuple, a.owner.DstMAC = frame.Reverse(), frame.SrcMAC
			a = asker.send(h.Node, ptr.To(a.owner.Advertising())).ownersAnswer(a)
		}
		if a.stopped != nil {
			a.stopped.Request = asker.leg.listHops()
		}
		rivals = max(rivals, asker.trip.Rivals)
	}
	f.kept, asker.kept = append(f.kept, asker.kept...), asker.kept[:0]
	f.answers[q] = a
	return a
}

// TryPort lets a host only ask for its gateway's MAC. The outcome fails if the host's own port is why it gets none.
func (f *Follower) TryPort(h *Host) Outcome {
	o, cutOff := h.cannotSend()
	if !cutOff && len(h.gateways) > 0 {
		o = *cmp.Or(f.ask(h, h.gateways[0].Addr()).stopped, &o)
	}
	if o.Port != h.Port {
		return Outcome{}
	}
	return o
}

// MissesGateway reports whether a host has a gateway, and nothing can give it that MAC.
func (f *Follower) MissesGateway(h *Host) bool {
	if len(h.gateways) == 0 {
		return false
	}
	a := f.ask(h, h.gateways[0].Addr())
	return a.mac == 0 && !a.passedOn
}

// answer finds who gives an address's MAC to the host that has just asked for it.
func (l *leg) answer(h *Host, addr netip.Addr) (a answer) {
	for i := range l.Exits {
		exit := &l.Exits[i]
		switch via := l.Interfaces[exit.Port]; {
		case exit.Port == h.link.Port && exit.Packet.GivesMACOf(addr):
			return answer{mac: exit.Packet.Uint(openflow.EthSrc)}
		case via.IsTunnel() || via.IsLocalnet():
			a.passedOn = true
		case via.Port != nil:
			for _, owner := range l.Owners[addr] {
				if mac, has := owner.MACOf(addr); has && owner.Carrier() == via.Port {
					return answer{mac: mac, owner: openflow.Frame{Port: exit.Port, VLAN: owner.Tag(), SrcMAC: mac}}
				}
			}
			a.passedOn = a.passedOn || via.Port.TakesUnknown() // what is behind it is not known
		}
	}
	switch {
	case l.Opaque != "":
		a.stopped = ptr.To(l.withForeignFlow(l.uninterpreted()))
	case l.stoppedByACL():
		a.stopped = ptr.To(l.questionDenied(addr))
	case l.exit == nil && l.whyEnded().Port == h.Port:
		a.stopped = ptr.To(l.unlessEvidenceLacks(l.whyEnded().on(l.Node)))
	case l.Spins():
		a.stopped = ptr.To(l.unlessEvidenceLacks(l.looped().on(l.Node)))
	case l.Looped || l.cutCouldExplain():
		a.stopped = ptr.To(because(Inconclusive, "the flows do not show whether ARP or neighbour discovery is answered"))
	}
	return a
}

// ownersAnswer returns a as it is, unless the bridge has just lost the answer that a port's own host gave.
func (l *leg) ownersAnswer(a answer) answer {
	if !l.dropped() || l.cutCouldExplain() {
		return a
	}
	if l.stoppedByACL() {
		return answer{stopped: ptr.To(l.questionDenied(a.owner.Src.Addr()))}
	}
	o := l.whyEnded()
	if p := o.Port; p != nil && o.Layer == report.OpenFlow && p.SecuresOnlyMAC() && a.owner.Src.Addr().Is6() {
		const cause = "the port security of %s, which lists only a MAC, drops its neighbour advertisements" // as in 23.03
		o = because(Broken, cause, p.Name).by(p).
			fix(report.Northbound, report.AdmitAddress(p.Name, p.EntryAdmitting(topology.HostAddress(a.owner.Src.Addr(), a.mac))))
	}
	return answer{stopped: &o}
}

// likelyMAC is where a host sends without an answer that was seen: by the databases, or else to its gateway.
func (h *Host) likelyMAC(addr netip.Addr, gateway int) uint64 {
	d := h.Port.Datapath
	if mac, known := h.Node.Neighbor(d.Segment, addr); known {
		return mac
	}
	if p := h.Node.routerClaiming(d, addr); p != nil {
		return p.Addresses[0].MAC
	}
	switch {
	case len(h.gateways) == 0:
		return outsideRouterMAC
	case d.Segment.Open && !h.IsOutside() && !h.Node.inUseAsVIP(d, addr):
		return outsideMAC
	}
	return h.gateways[gateway].MAC
}

// routerClaiming returns the port, on a switch's segment, of a router that has an address as a VIP or for NAT, or nil.
func (n *Node) routerClaiming(d *topology.Datapath, addr netip.Addr) *topology.Port {
	for _, p := range d.Segment.RouterPorts {
		isNAT := slices.ContainsFunc(p.Peer.NATAddresses(), func(a netip.Prefix) bool { return a.Addr() == addr })
		if len(p.Addresses) == 0 || !p.Faces(addr) {
			continue
		}
		if isNAT || n.balancerOf(p.Datapath, addr) != nil {
			return p
		}
	}
	return nil
}

func (n *Node) inUseAsVIP(d *topology.Datapath, addr netip.Addr) bool {
	return n.balancerOf(d, addr) != nil
}

// balancerOf returns a load balancer of a datapath that has a VIP with an address, or nil.
func (n *Node) balancerOf(d *topology.Datapath, addr netip.Addr) *ovnnb.LoadBalancer {
	n.byAddress.Lock()
	defer n.byAddress.Unlock()
	index := n.byAddress.of[d]
	if index == nil {
		index = map[netip.Addr]*ovnnb.LoadBalancer{}
		for _, lb := range d.Intent.LoadBalancers {
			for _, v := range n.sample.VIPs[lb] {
				if addr := v.Addr.Addr(); index[addr] == nil || n.answersForVIPs(lb) {
					index[addr] = lb
				}
			}
		}
		n.byAddress.of[d] = index
	}
	return index[addr]
}

// answersForVIPs reports whether a row asks its routers to give their MAC for its VIPs.
func (n *Node) answersForVIPs(lb *ovnnb.LoadBalancer) bool {
	if responder := n.balancerOption(lb, "neighbor_responder"); responder != "" {
		return responder != "none"
	}
	return !lb.Template
}

// askOutside returns the MAC that a router gets for a next hop that no port of its switch has: that
// of another router on the physical network, or else of a host outside, which is taken to answer.
func (f *Follower) askOutside(n *Node, d *topology.Datapath, out *topology.Port, addr netip.Addr) uint64 {
	client := f.leg.conn.Client
	if addr == client.linkAddr && client.isOn(d) {
		return client.link.SrcMAC
	}
	if own, ok := out.SubnetOf(addr); ok && f.asker != nil && len(d.Localnets) > 0 {
		for _, other := range f.nodes {
			for _, localnet := range other.localnets {
				if !isOneNetwork(localnet, d.Localnets[0]) || !localnet.Datapath.Segment.OnLink(addr) {
					continue
				}
				if a := f.ask(other.HostOutside(localnet, own.Addr()), addr); a.mac != 0 && a.mac != own.MAC {
					return a.mac
				}
			}
		}
	}
	if p := n.routerClaiming(d, addr); p != nil && p != out && !n.EndsHere(p) {
		return p.Addresses[0].MAC
	}
	f.assume(func() string {
		return fmt.Sprintf("a host outside is assumed to answer %s for %s", protocolFor(addr), addr)
	})
	return outsideMAC
}

func protocolFor(addr netip.Addr) string {
	if addr.Is6() {
		return "neighbour discovery"
	}
	return "ARP"
}

// unanswered says why a host gets no MAC for an address, if it surely or probably gets none.
func (f *Follower) unanswered(h *Host, addr netip.Addr, a answer) (o Outcome, ok bool) {
	n := h.Node
	switch {
	case a.mac != 0:
		return o, false
	case a.stopped != nil && a.stopped.Status == Denied && f.SeesPastACLs:
		return o, false // the packets themselves meet the policy too
	case a.stopped != nil:
		o = *a.stopped
	default:
		o = f.whyUnanswered(h, addr, a.passedOn)
	}
	if o.Status == Delivered {
		f.assume(func() string {
			return fmt.Sprintf("%s for %s is assumed to be answered from beyond %s", protocolFor(addr), addr, n.Name())
		})
		return o, false
	}
	if f.Explains && o.Request == nil {
		o.Request = []report.Hop{n.interfaceHop(n.Interfaces[h.link.Port])}
	}
	o.StopsOn, o.AtFault, o.Leg = n, n, report.Request
	o.unshared = true
	if o.Fails() && n.isTorn() {
		o = o.unproven("a database file is cut off, and may lack ports", report.CollectAgain)
	}
	return o, true
}

// whyUnanswered returns the zero value if the answer may come from beyond the node.
func (f *Follower) whyUnanswered(h *Host, addr netip.Addr, passedOn bool) Outcome {
	n, d, conn := h.Node, h.Port.Datapath, &f.leg.conn
	isVIP, protocol := conn.IsVIP && addr == conn.To.Addr.Addr(), protocolFor(addr)
	beyond := passedOn || h.IsOutside()
	routerPort := n.routerClaiming(d, addr)
	for _, p := range d.Segment.RouterPorts {
		if _, has := p.MACOf(addr); has {
			routerPort = p
		}
	}
	owner := n.ownerOn(d.Segment, addr)
	switch {
	case h.IsOutside() && !h.Port.TakesUnknown():
		return localnetClosed(h.Port)
	case routerPort != nil && routerPort.Disabled:
		return routerPortDisabled(routerPort)
	case routerPort != nil && routerPort.Peer.Disabled:
		return portDisabled(routerPort.Peer)
	case routerPort != nil && routerPort.ChassisPort().IsGateway() && isUnbound(routerPort):
		return n.unboundGateway(routerPort.ChassisPort())
	case routerPort != nil && beyond && n.isElsewhere(routerPort.ChassisPort()):
		return Outcome{}
	case routerPort != nil:
		return n.routerIsSilent(routerPort, addr, h.IsOutside())
	case owner != nil && owner.Type == topology.Virtual:
		return n.nobodyAnswersForVIP(h, addr, isVIP).tracedTo(n.portUnclaimed(owner)).with(Lost)
	case owner != nil && beyond && owner.Chassis != n.Self, owner != nil && beyond && owner.Type == topology.External:
		return Outcome{}
	case owner != nil && owner != h.Port:
		if o, unusable := n.UnusablePort(owner); unusable {
			return o
		}
		return unexplained("nothing on %s answers %s for the address of %s", d, protocol, owner.Name)
	case isDetached(d):
		return n.leadsNowhere(d.Dangling)
	case isVIP && n.sample.NeedsAnswerOn(d, n.balancerOf(d, addr), addr):
		const cause = "the VIP is on the subnet of %s, so its clients ask for it by %s, and no router there has it"
		return because(Broken, cause, d, protocol).fix(report.Northbound, report.AnswerOnSubnet(n.balancerOf(d, addr)))
	case isVIP && len(h.gateways) > 0, !beyond && !d.Segment.MayAnswerFor(addr):
		return n.nobodyAnswersForVIP(h, addr, isVIP)
	}
	return Outcome{}
}

// ownerOn returns the port that has an address on a segment, or nil.
func (n *Node) ownerOn(s *topology.Segment, addr netip.Addr) *topology.Port {
	for _, p := range n.Owners[addr] {
		if p.Datapath.Segment == s {
			return p
		}
	}
	return nil
}

func (n *Node) nobodyAnswersForVIP(h *Host, addr netip.Addr, isVIP bool) Outcome {
	d, protocol := h.Port.Datapath, protocolFor(addr)
	switch {
	case len(h.gateways) == 0 && n.ownerOn(d.Segment, addr) == nil:
		const cause = "%s has no router for the client's address, and nothing there answers %s for the destination"
		return because(Lost, cause, d, protocol).fix(report.Northbound, report.LookAtMissingRouter)
	case !isVIP:
		return because(Lost, "no port of %s has the address, so nothing answers %s for it", d, protocol).
			fix(report.Northbound, report.LookAtAddress)
	}
	const cause = "the VIP is on the subnet of %s, so its clients ask for it by %s, and only a router would answer"
	return because(Lost, cause, d, protocol).fix(report.Northbound, report.AttachToRouter)
}

// routerIsSilent explains a router that gives no MAC for an address of its own, or for one of its VIPs.
func (n *Node) routerIsSilent(p *topology.Port, addr netip.Addr, toOutside bool) Outcome {
	router, protocol := p.Datapath, protocolFor(addr)
	lb := n.balancerOf(router, addr)
	_, isOwn := p.MACOf(addr)
	switch {
	case lb == nil:
		return unexplained("%s does not answer %s for its address on %s", router, protocol, p.Name)
	case isOwn || n.answersForVIPs(lb):
		const cause = "ovn-northd has made no logical flow that answers for the VIP"
		return unexplained("%s does not answer %s for the VIP on %s", router, protocol, p.Name).
			orElse(because(Broken, cause).fix(report.Southbound, report.RecomputeNorthd))
	case toOutside && cmp.Or(lb.Service, lb.OctaviaID) != "":
		return Outcome{} // the cloud's manager answers for it, or routes it here
	}
	const cause = "the VIP is on the subnet of %s, but with neighbor_responder=none, %s does not answer %s for it"
	return because(Lost, cause, p.Name, router, protocol).fix(report.Northbound, report.AnswerForVIP)
}

func isUnbound(p *topology.Port) bool { return p.ChassisPort().Chassis == nil }

// noteLearntMAC says where the MAC came from, if a router has just sent a packet outside without asking.
func (f *Follower) noteLearntMAC() {
	l := &f.leg
	if !f.Explains || l.exit.Hop < 0 || !l.Interfaces[l.exit.Port].IsLocalnet() || l.hops[l.exit.Hop].from < 0 {
		return
	}
	router := &l.hops[l.hops[l.exit.Hop].from]
	if router.asked || router.knewNeighbor || !router.nextHop.IsValid() {
		return
	}
	l.wantsLogicalFlows = l.sample.DeliveryFlows == nil // the bindings come with them
	mac := portaddr.HardwareAddr(l.exit.Packet.Uint(openflow.EthDst))
	f.assume(func() string {
		return fmt.Sprintf("%s outside is assumed to still have the MAC %s, which %s %s",
			router.nextHop, mac, router.datapath, l.howLearnt(router.datapath, router.nextHop))
	})
}

func (n *Node) howLearnt(router *topology.Datapath, addr netip.Addr) string {
	for _, row := range n.logicalRows().Rows("MAC_Binding") {
		p, learnt := n.Ports[row.String("logical_port")], time.UnixMilli(int64(row.Int("timestamp")))
		if p == nil || p.Datapath != router || row.String("ip") != addr.String() {
			continue
		}
		if row.Int("timestamp") == 0 || n.sample.Time.Before(learnt) {
			return "has learnt"
		}
		return fmt.Sprintf("learnt %s ago", n.sample.Time.Sub(learnt).Round(time.Second))
	}
	return "has on record"
}
