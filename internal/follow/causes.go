package follow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// firstMulticastKey is above every port's key.
const firstMulticastKey = 1 << 15

// whereEnded names the datapath and the stage in which the packet ended.
func (l *leg) whereEnded() string {
	end, what := &l.End, l.noun()
	switch d := l.at(end.Hop); {
	case l.Looped:
		return ""
	case d == nil || end.Table == 0:
		return fmt.Sprintf("the %s ends in table %d, before any switch", what, end.Table)
	default:
		return fmt.Sprintf("the %s ends on %s in %s", what, d, l.stages.Describe(d, end.Table))
	}
}

// whyEnded explains a packet that did not leave the bridge.
func (l *leg) whyEnded() Outcome {
	o := l.causeOfEnd()
	if !l.Looped {
		o.Flow, o.Symptom = l.End.Flow, l.whereEnded()
	}
	return o
}

func (l *leg) causeOfEnd() Outcome {
	end := &l.End
	d := l.at(end.Hop)
	stage := l.lastStage()
	byDefault := end.Flow == nil || end.Flow.Priority == 0
	lost := l.lostRoute(end.Hop)
	switch {
	case end.Table == 0 && isStrayDrop(end.Flow):
		return strayDrop(end.Flow)
	case d == nil || end.Table == 0:
		return l.noInput()
	case !l.bridge.HasMetadata(ovn.FirstStage, d.Key) && !l.bridge.HasMetadata(ovn.FirstStage+1, d.Key):
		return l.datapathMissing(d)
	case lost != nil:
		return routeLost(lost)
	case l.Looped:
		return l.looped()
	case l.droppedAsInvalid():
		o := unexplained("conntrack on %s never saw the request, and takes the reply for invalid", d)
		if l.hasStatelessACLs(d) {
			const cause = "an allow-stateless ACL keeps only one direction of the connection out of conntrack"
			o = o.orElse(because(Lost, cause).fix(report.Northbound, report.LookAtBypass).at(d))
		}
		return o
	case l.knownReplyMetRules():
		return bridgeFault("the bridge has lost the flow that lets replies pass the ACLs of %s", d)
	case l.unanswered != nil:
		return l.nobodyAnswers(*l.unanswered)
	case l.endedInForeignDrop():
		const cause = "%s has a drop flow in %s that no logical flow asks for"
		return bridgeFault(cause, d, l.stages.Describe(d, end.Table))
	case !byDefault && strings.HasPrefix(stage.Name, "lr_in_policy"),
		!byDefault && stage.Role == topology.Routes && l.isLogical(end.Flow):
		return l.discarded(d, stage)
	}
	if o, ok := l.disabledRouterPort(); ok {
		return o
	}
	if o, ok := l.causeInStage(d, stage, byDefault); ok {
		return o
	}
	if stage.Role == topology.Routes && byDefault {
		return because(Unrouted, "%s has no route to the address", d)
	}
	if o, ok := l.noOutput(d, stage); ok {
		return o
	}
	if o, ok := l.portSecurityDrop(d, stage); ok && !byDefault {
		return o
	}
	if o, ok := l.wrongMAC(d); ok {
		return o
	}
	return Outcome{Status: Broken, Unexplained: true}
}

// discarded is for a router's policy or route that is meant to drop.
func (l *leg) discarded(router *topology.Datapath, stage *topology.Stage) Outcome {
	what := "policy"
	if stage.Role == topology.Routes {
		what = "route"
	}
	o := because(Denied, "a %s of %s discards it", what, router).as(report.Denied).
		fix(report.Northbound, report.LookAtRouterRules)
	if stage.Role == topology.Routes || !l.conn.NamesPolicy {
		return o
	}
	answer := l.policy.NameRouterPolicy(l.End.Flow)
	o.Policies, o.WantsPolicy = answer.Policies, answer.Wants
	if answer.Reason != "" {
		o.wording = fmt.Sprintf("%s of %s discards it", answer.Reason, router)
	}
	return o
}

// causeInStage knows the stages that stop a packet for a reason of their own.
func (l *leg) causeInStage(d *topology.Datapath, stage *topology.Stage, byDefault bool) (o Outcome, ok bool) {
	end := &l.End
	in := l.hops[end.Hop].in
	switch stage.Name {
	case "lr_in_admission":
		if byDefault && in != nil && in.Redirect != nil && in.Redirect.Chassis == nil {
			return l.unboundGateway(in.Redirect), true
		}
	case "lr_in_ip_input": // a router drops what has its own address as the source
		if !byDefault && l.cameBack(end.Hop) {
			return routesLoop(l.routersPassed(end.Hop)), true
		}
		if !byDefault && l.isForRouter() && !l.Serves(d, l.conn.To) {
			return because(Broken, "the address is that of %s itself, which takes no connections", d).
				fix(report.Northbound, report.LookAtAddress), true
		}
	case "ls_in_l2_unknown":
		to := destination(&end.Packet)
		mac := end.Packet.Uint(openflow.EthDst)
		gateway := gatewayAway(d, mac, l.Self)
		switch _, known := l.Neighbor(d.Segment, to); {
		case gateway != nil && gateway.Chassis == nil:
			return l.unboundGateway(gateway), true
		case gateway == nil && d.Segment.HasMAC(mac):
		case len(d.Localnets) == 1 && !slices.ContainsFunc(d.Ports, (*topology.Port).TakesUnknown):
			return localnetClosed(d.Localnets[0]), true
		case !known && !d.Segment.Open && d.Segment.OnLink(to): // a MAC binding has outlived its port
			return l.nobodyAnswers(unanswered{to, d}), true
		}
	case "ls_in_external_port":
		from := end.Packet.Uint(openflow.EthSrc)
		if slices.ContainsFunc(d.Ports, func(p *topology.Port) bool {
			return p.Type == topology.External && p.HasMAC(from) && l.isElsewhere(p)
		}) {
			return because(Unseen, "another node takes in the packets of that external port"), true
		}
	}
	return o, false
}

// isForRouter reports whether the packet ended in a router that has its destination's address.
func (l *leg) isForRouter() bool {
	d, to := l.at(l.End.Hop), destination(&l.End.Packet)
	return d != nil && d.Router && l.packet != reply && slices.ContainsFunc(d.Links, func(p *topology.Port) bool {
		_, has := p.MACOf(to)
		return has
	})
}

// gatewayAway returns the chassisredirect port of the router that has a MAC, if
// the switch leaves its packets to the physical network, as it does on every
// chassis but the gateway's.
func gatewayAway(d *topology.Datapath, mac uint64, self *topology.Chassis) *topology.Port {
	p := d.Segment.RouterPortWith(mac)
	if p == nil || p.Redirect == nil || p.Redirect.Chassis == self || len(d.Localnets) == 0 {
		return nil
	}
	return p.Redirect
}

func localnetClosed(p *topology.Port) Outcome {
	if p.Disabled {
		return portDisabled(p)
	}
	const cause = `the localnet port %s lacks the address "unknown", so nothing is sent to hosts outside`
	return because(Broken, cause, p.Name).fix(report.Northbound, report.AddUnknownAddress(p.Name))
}

// datapathMissing does not repeat that error for a backend that, for all the
// databases say, was never reachable.
func (l *leg) datapathMissing(d *topology.Datapath) Outcome {
	o := bridgeFault("the bridge has no flows of %s", d)
	isReported := l.Local[d] != nil && len(l.Local[d].Served) > 0
	if backend := l.conn.Backend; isReported && backend.IsValid() && len(l.Owners[backend.Addr()]) == 0 {
		o.Status = NotFollowed
	}
	return o
}

func (l *leg) noInput() Outcome {
	in, client := l.arrivedBy, l.conn.Client.Port
	if client.Parent != nil && client.Parent == in.Port && l.packet != reply {
		in.Port = client
	}
	name := in.Name
	if in.Port != nil {
		name = "the port " + in.Port.Name
	} else if in.To != nil {
		name = "the tunnel from " + in.To.String()
	}
	return bridgeFault("no flow accepts what arrives by %s", name).by(in.Port)
}

func routeLost(r *route) Outcome {
	direction := "to"
	if r.BySource {
		direction = "from"
	}
	o := bridgeFault("the bridge has lost the flow of %s's route %s %s", r.Router, direction, r.Prefix).at(r.Router)
	o.LogicalFlow = describeLogical(r.row)
	return o
}

// routeNeeded makes an error of a missing route to an address that is known
// to exist. ovn-northd itself writes the route to a subnet of the router's own.
func (l *leg) routeNeeded(o Outcome) Outcome {
	o.Status = Broken
	to := destination(&l.End.Packet)
	if !l.Looped && slices.ContainsFunc(l.at(l.End.Hop).Links, func(p *topology.Port) bool { return p.Faces(to) }) {
		o.Unexplained = true
		return o
	}
	return o.fix(report.Northbound, report.AddRoute)
}

func (l *leg) looped() Outcome {
	if d := l.at(len(l.hops) - 1); d != nil && l.Spins() {
		return bridgeFault("the flows of %s send the packet round between the same tables", d).at(d)
	}
	routers := l.routersPassed(len(l.hops) - 1)
	if len(routers) == 0 || !l.routingLoop {
		return because(Inconclusive, "the packet passes more than %d tables", openflow.MaxTripSteps)
	}
	return routesLoop(routers)
}

func routesLoop(routers []string) Outcome {
	o := because(Unrouted, "the routes of %s send it round in a loop", strings.Join(routers, " and "))
	o.loops = true
	return o
}

func (l *leg) routersPassed(last int) (names []string) {
	for _, h := range l.path(last) {
		if h.datapath.Router {
			names = append(names, h.datapath.Name)
		}
	}
	return distinct(names)
}

// cameBack reports whether a router had sent a hop's packet on before, to the same address.
func (l *leg) cameBack(hop int) bool {
	now := &l.hops[hop]
	for i := now.from; i >= 0 && l.hops[i].from >= 0; i = l.hops[i].from {
		if next := &l.hops[i]; l.at(next.from) == now.datapath && next.frame.Dst == now.frame.Dst {
			return true
		}
	}
	return false
}

// nobodyAnswers explains a packet whose router asked for a MAC in vain.
func (l *leg) nobodyAnswers(asked unanswered) Outcome {
	const linkLocal = 0xfe80
	next, segment := asked.addr, asked.on
	packet := &l.End.Packet
	switch {
	case !next.IsValid() && packet.Uint(openflow.Regs[0]) == 0 && packet.Uint(openflow.Regs[4])>>16 != linkLocal:
		return unexplained("the route of %s gives it no next hop", l.at(l.End.Hop))
	case !next.IsValid() || segment.Segment.MayAnswerFor(next):
		o := because(Unseen, "no port of %s is known to have the address, but one may claim it", segment)
		o.unshared = true
		return o
	case next != destination(packet) && l.hasDisabledRouter(segment):
		return l.leadsNowhere(segment.Dangling)
	case next != destination(packet):
		return because(Broken, "no port of %s has the next hop's address, %s", segment, next).
			fix(report.Northbound, report.CorrectNextHop)
	}
	if client := l.conn.Client; client.IsOutside() && next == client.Addr {
		const cause = "the client's address is on the subnet of %s, where no port has it"
		return because(Broken, cause, segment).fix(report.Northbound, report.LookAtAddress)
	}
	o := because(Broken, "no port of %s has the address", segment).fix(report.Northbound, report.RemoveBackend)
	if !l.conn.IsVIP {
		o.Remedy = report.LookAtAddress // it is nobody's backend
	}
	if gateway := segment.Gateway; gateway != nil && gateway.Chassis == nil {
		o = o.with(Lost) // the switch of a node that has not joined, or has left
	}
	return o
}

// disabledRouterPort explains a packet that a router would not take in or send out.
func (l *leg) disabledRouterPort() (o Outcome, ok bool) {
	end := &l.End
	at := &l.hops[end.Hop]
	if !at.datapath.Router {
		return o, false
	}
	to, out := destination(&end.Packet), outportOf(at.datapath, &end.Packet)
	for _, p := range at.datapath.Links {
		isExit := p.Faces(to)
		if out != nil {
			isExit = p == out || p == out.Distributed
		}
		isUsed := isExit || p == at.in
		if isUsed && p.Disabled {
			return routerPortDisabled(p), true
		}
	}
	return o, false
}

// portSecurityDrop explains a packet that port security stopped.
func (l *leg) portSecurityDrop(d *topology.Datapath, stage *topology.Stage) (o Outcome, ok bool) {
	packet := &l.End.Packet
	frame := packet.Frame()
	p, used := d.PortByKey[packet.Uint(ovnflow.Inport)], topology.HostAddress(packet.Sender(), frame.SrcMAC)
	if stage.Egress {
		p, used = d.PortByKey[packet.Uint(ovnflow.Outport)], topology.HostAddress(frame.Dst.Addr(), frame.DstMAC)
	}
	switch {
	case p == nil || !strings.HasSuffix(stage.Name, "_apply_port_sec"):
		return o, false
	case p.Disabled:
		return portDisabled(p), true
	case !p.Admits(used):
		return because(Broken, "the port security of %s does not admit the address", p.Name).
			fix(report.Northbound, report.AdmitAddress(p.Name, p.EntryAdmitting(used))).by(p), true
	}
	const cause = "the bridge's port security for %s refuses an address that the database admits"
	return bridgeFault(cause, p.Name).by(p), true
}

// noOutput explains a packet that has its output port, and that no flow sends there.
func (l *leg) noOutput(d *topology.Datapath, stage *topology.Stage) (o Outcome, ok bool) {
	key := l.End.Packet.Uint(ovnflow.Outport)
	out := d.PortByKey[key]
	unmapped := len(d.Localnets) > 0 && pluggedLocalnet(d).OFPort() == 0
	switch {
	case stage.Logical:
		return o, false
	case unmapped && key >= firstMulticastKey,
		unmapped && out != nil && out.Type != topology.Patch && out.Chassis != l.Self:
		return l.unmapped(d.Localnets[0]), true
	case out == nil && len(d.Localnets) == 1 && d.Localnets[0].Disabled:
		return portDisabled(d.Localnets[0]), true
	case out == nil && key != 0 && key < firstMulticastKey && !l.arrivedBy.IsTunnel():
		const cause = "a flow of %s sends the packet to the tunnel key %d, which none of its ports has"
		return bridgeFault(cause, d, key), true
	case out == nil:
		return o, false
	case out.Type == topology.Virtual:
		return because(Broken, "the packet has the MAC of the virtual port %s, which has no interface", out.Name).
			fix(report.Southbound, report.LookAtVirtualMAC), true
	case out.Chassis == nil && out.IsGateway():
		return l.unboundGateway(out), true
	case out.Chassis == nil && out.Type != topology.Patch && out.Type != topology.Localnet:
		if o, ok := l.UnusablePort(out); ok {
			return o, true
		}
		return portUnbound(out), true
	case l.isElsewhere(out) && l.arrivedBy.IsTunnel() && out.Type == topology.VIF:
		if o = l.unlessPodIsElsewhere(out); o.Status == Delivered {
			const cause = "the packet came by a tunnel, and is not sent on by another to %s, which is bound to %s"
			o = because(Broken, cause, out.Name, out.Chassis).fix(report.NodeSetUp, report.LookAtClaim).by(out)
		}
		return o, true
	case l.isElsewhere(out):
		if missing, isMissing := l.noTunnel(out); isMissing {
			return missing, true
		}
	case out.Type == topology.VIF && out.Carrier().OFPort() == 0:
		return portUnplugged(out), true
	}
	if flow := l.End.Flow; flow != nil && flow.Priority > 0 && out.Key == l.End.Packet.Uint(ovnflow.Inport) {
		return o, false // OVN sends no packet back where it came from
	}
	if isStrayDrop(l.End.Flow) {
		return strayDrop(l.End.Flow), true
	}
	return bridgeFault("the bridge has lost a flow that outputs to the port %s", out.Name).by(out), true
}

// isStrayDrop is for the tables outside the pipelines, where ovn-controller
// gives each drop but the last the cookie of a port.
func isStrayDrop(f *openflow.Flow) bool {
	return f != nil && f.Priority > 0 && f.Cookie == 0 && len(f.Actions) == 0
}

func strayDrop(f *openflow.Flow) Outcome {
	const cause = "the bridge has a drop flow of priority %d in table %d that no port asks for"
	return bridgeFault(cause, f.Priority, f.Table)
}

// wrongMAC explains a packet that a router gave a MAC which its port does not have.
func (l *leg) wrongMAC(d *topology.Datapath) (o Outcome, ok bool) {
	end := &l.End
	frame, from := end.Packet.Frame(), l.hops[end.Hop].from
	mac, known := l.Neighbor(d.Segment, frame.Dst.Addr())
	if d.Router || from < 0 || !known || mac == frame.DstMAC || d.Segment.HasRouterMAC(frame.DstMAC) {
		return o, false
	}
	const cause = "%s gives the packet a MAC that the address does not have on %s"
	if router := &l.hops[from]; router.knewNeighbor {
		return bridgeFault(cause, router.datapath, d), true
	}
	return unexplained(cause, l.at(from), d), true
}

func distinct(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}

// staleKey explains a packet that a port's flow gave to a datapath which does not exist, as after a change of its key.
func (l *leg) staleKey() (o Outcome, ok bool) {
	if l.Opaque != unknownDatapath {
		return o, false
	}
	blame := func(flow *openflow.Flow, p *topology.Port, meant *topology.Datapath) Outcome {
		o := bridgeFault("the flow of the port %s leads to another tunnel key than that of %s", p.Name, meant)
		o.Flow = flow
		return o.at(p.Datapath)
	}
	for i := range slices.Backward(l.Lookups) {
		lookup := &l.Lookups[i]
		d := l.at(lookup.Hop)
		switch in := l.arrivedBy.Port; {
		case lookup.Flow == nil:
		case d != nil:
			if out := outportOf(d, &lookup.Packet); out != nil && out.Peer != nil && out.Cookie == lookup.Flow.Cookie {
				return blame(lookup.Flow, out, out.Peer.Datapath), true
			}
		case lookup.Table == 0 && in != nil && in.Cookie == lookup.Flow.Cookie:
			return blame(lookup.Flow, in, in.Datapath), true
		}
	}
	return o, false
}
