package follow

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// judgeReply says what became of the reply to a request.
func (l *leg) judgeReply(request openflow.Frame) Outcome {
	switch {
	case l.Opaque != "":
		return l.uninterpreted()
	case l.stopped != nil:
		return *l.stopped
	case l.stoppedByACL():
		return l.denial()
	case l.exit == nil:
		o := l.unlessMACIsShared(l.whyEnded())
		if o.Status == Unrouted {
			o = l.routeNeeded(o)
		} else if l.droppedAsInvalid() && l.balancedOn != nil && !l.passedBalancer && l.balancedOn.datapath.Router {
			o = o.orElse(l.bypassesBalancer())
		}
		return o
	case !l.reachesClient(l.exit):
		return l.unlessMACIsShared(l.replyLeftElsewhere(l.exit))
	}
	d, arrived := l.at(l.exit.Hop), l.exit.Packet.Tuple()
	switch {
	case arrived == request.Reverse(), l.conn.Client.balances:
		return Outcome{}
	case arrived.Src == request.Dst:
		return unexplained("the reply leaves %s without the client's address", d).at(d)
	case l.balancedOn == nil:
		const cause = "a NAT rule changes the source of the reply"
		return unexplained("the reply leaves %s from another address than was dialled, so the client refuses it", d).
			at(d).orElse(because(Lost, cause).fix(report.Northbound, report.LookAtNAT))
	}
	o := unexplained("the reply leaves %s without the VIP as its source, so the client refuses it", d).at(d)
	switch balancer := l.balancedOn.datapath; {
	case !l.passedBalancer:
		return o.orElse(l.bypassesBalancer())
	case balancer.Router && !l.conn.Client.IsOutside() && balancer.Intent.Chassis == "":
		const cause = "%s translates replies back only at its gateway port, which those to %s do not pass"
		return o.orElse(because(Lost, cause, balancer, d).fix(report.Northbound, report.AttachToClients).at(balancer))
	}
	return o
}

// reachesClient reports whether an exit leads to the client, whatever the packet's addresses.
func (l *leg) reachesClient(exit *openflow.Exit) bool {
	client := l.conn.Client
	if via := l.Interfaces[exit.Port]; client.IsOutside() && via.IsLocalnet() {
		return isOneNetwork(via.Port, client.Port)
	}
	isOwnVLAN := !client.Port.IsContainer() || slices.Contains([]uint16{0, client.link.VLAN}, exit.Frame().VLAN)
	return l.Node == client.Node && exit.Port == client.link.Port && isOwnVLAN
}

// bypassesBalancer explains a reply that finds its way back without the router that translated its request.
func (l *leg) bypassesBalancer() Outcome {
	at, client := l.balancedOn, l.conn.Client
	const cause = "only %s balances the VIP for the clients on %s, and their replies do not pass it"
	o := because(Lost, cause, at.datapath, client.Port.Datapath).at(at.datapath).on(at.node)
	if client.IsOutside() {
		return o.fix(report.Northbound, report.ForceSNAT)
	}
	return o.fix(report.Northbound, report.AttachToClients)
}

// answeredPast is for a backend outside whose client is its neighbour there.
func (l *leg) answeredPast() Outcome {
	return l.bypassesBalancer().showing("the backend answers its neighbour outside directly, under its own address")
}

// answersItself is for a request that is balanced to the client's own host, and keeps its source.
// The reply never leaves that host, so nothing gives it the VIP's address.
func (l *leg) answersItself(backend netip.Addr) Outcome {
	const symptom = "the client gets its own request with its own address as the source"
	at := l.balancedOn
	switch {
	case backend != l.conn.Client.Addr:
		return because(Lost, "the backend is another address of the client's own port, so the reply does not pass OVN").
			fix(report.Northbound, report.DialOwnBackend)
	case at.datapath.Router:
		return because(Lost, "only %s balances the VIP for the client, and a router translates no hairpin", at.datapath).
			showing(symptom).fix(report.Northbound, report.AttachToClients).at(at.datapath).on(at.node)
	}
	return bridgeFault("%s does not translate the hairpin", at.datapath).showing(symptom).at(at.datapath).on(at.node)
}

// sourceOffSubnet warns of a router that speaks to a host outside under its address on another subnet.
func (l *leg) sourceOffSubnet(backend *Host, last *hop, source netip.Addr) (o Outcome, ok bool) {
	if !backend.IsOutside() || last.in == nil || last.in.Peer == nil || l.isOwnHost(last, backend.link.SrcMAC) {
		return o, false
	}
	routerPort := last.in.Peer
	own, faces := routerPort.SubnetOf(backend.Addr)
	if _, isOwn := routerPort.MACOf(source); !faces || !isOwn || own.Contains(source) {
		return o, false
	}
	const cause = "%s gives the packet the source %s, though its address on the backend's subnet is %s"
	return because(Doubtful, cause, routerPort.Datapath, source, own.Addr()).
		showing("the backend may have no route back").
		fix(report.Northbound, report.NameSNATAddress).at(routerPort.Datapath), true
}

func (l *leg) replyLeftElsewhere(exit *openflow.Exit) Outcome {
	via := l.Interfaces[exit.Port]
	if exit.Hop >= 0 {
		if o, wrong := l.wrongOutput(exit); wrong {
			return o
		}
	}
	if lost := l.lostRoute(exit.Hop); lost != nil && !via.IsTunnel() {
		return routeLost(lost).showing("the reply leaves by %s instead", via.Name)
	}
	switch {
	case l.leavesForGood(exit):
		return l.routedOutside(exit)
	case l.leavesEvidence():
		return l.goesOnUnseen()
	case exit.Hop >= 0 && exit.Port == l.arrivedBy.OFPort && len(l.routersPassed(exit.Hop)) == 0:
		const cause = "%s sends the reply back to the backend, as it does that of a hairpin, which has the same addresses"
		return because(Lost, cause, l.at(exit.Hop)).fix(report.Northbound, report.LookAtHairpinSource).at(l.at(exit.Hop))
	case via.IsLocalnet() && exit.Hop >= 0:
		d := l.at(exit.Hop)
		o := because(Doubtful, "the reply leaves %s by %s, and not towards the client", d, via.Port.Name).
			fix(report.Northbound, report.LookAtRouterRules).at(d)
		// Whichever way it then takes outside, nothing there gives it the source that the client has dialled.
		if l.conn.Client.IsOutside() && exit.Packet.Tuple().Src != l.conn.To.Addr {
			o.Status = Lost
		}
		return o
	}
	// In ovn-kubernetes' local gateway mode, replies leave by the management port, and the host sends them on.
	return because(Unseen, "the reply leaves by %s, and not towards the client", via.Name)
}

// unlessMACIsShared blames a failure on two ports with one MAC, if the packet's last switch chose between them.
func (l *leg) unlessMACIsShared(o Outcome) Outcome {
	last, packet := l.End.Hop, l.lastPacket()
	if l.exit != nil {
		last = l.exit.Hop
	}
	d := l.at(last)
	if o.Layer == report.OpenFlow || d == nil || d.Router {
		return o
	}
	chosen, mac := outportOf(d, packet), packet.Uint(openflow.EthDst)
	if o.Status == Delivered && !d.Segment.HasRouterMAC(mac) {
		return o
	}
	if chosen == nil || !chosen.HasMAC(mac) || slices.Contains(l.Owners[destination(packet)], chosen) {
		return o
	}
	for _, p := range d.Ports {
		holder := p
		if p.Peer != nil && p.Peer.Datapath.Router {
			holder = p.Peer
		}
		if p != chosen && p.Type != topology.Virtual && p.Type != topology.Redirect && holder.HasMAC(mac) {
			const cause = "the ports %s and %s of %s have the same MAC, and %[1]s gets the packets"
			return o.tracedTo(because(Broken, cause, chosen.Name, holder.Name, d).
				fix(report.Northbound, report.GiveOwnMAC).at(d))
		}
	}
	return o
}
