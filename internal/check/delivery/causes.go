package delivery

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// sent names the last packet.
func (w *walker) sent() string {
	if w.reply {
		return "reply"
	}
	return "packet"
}

// whereEnded names the datapath and the stage in which the last packet ended.
func (w *walker) whereEnded() string {
	end, what := &w.trip.End, w.sent()
	switch d := w.at(end.Hop); {
	case w.trip.Looped:
		return ""
	case d == nil || end.Table == 0:
		return fmt.Sprintf("the %s ends in table %d, before any switch", what, end.Table)
	default:
		return fmt.Sprintf("the %s ends on %s in %s", what, d, w.stages.Describe(d, end.Table))
	}
}

// whyEnded explains a packet that did not leave the bridge.
func (w *walker) whyEnded() outcome {
	o := w.causeOfEnd()
	if !w.trip.Looped {
		o.flow, o.symptom = w.trip.End.Flow, w.whereEnded()
	}
	return o
}

func (w *walker) causeOfEnd() outcome {
	end := &w.trip.End
	d := w.at(end.Hop)
	st := w.stages.Of(d, end.Table)
	byDefault := end.Flow == nil || end.Flow.Priority == 0
	lost, router := w.lostRoute(end.Hop)
	switch {
	case end.Table == 0 && isStrayDrop(end.Flow):
		return strayDrop(end.Flow)
	case d == nil || end.Table == 0:
		return noInput(w.Interfaces[w.sentFrom])
	case !w.bridge.HasMetadata(ovn.FirstStage, d.Key) && !w.bridge.HasMetadata(ovn.FirstStage+1, d.Key):
		return w.datapathMissing(d)
	case lost != nil:
		return routeLost(lost, router)
	case w.trip.Looped:
		return w.looped()
	case w.droppedAsInvalid():
		return unexplained("conntrack on %s never saw the request, and takes the reply for invalid", d)
	case w.knownReplyMetRules():
		return bridgeFault("the bridge has lost the flow that lets replies pass the ACLs of %s", d)
	case w.unanswered != nil:
		return w.nobodyAnswers(*w.unanswered)
	case end.Flow != nil && w.isForeignDrop(end.Flow):
		return bridgeFault("%s has a drop flow in %s that no logical flow asks for", d, w.stages.Describe(d, end.Table))
	case !byDefault && (strings.HasPrefix(st.Name, "lr_in_policy") || st.Role == topology.Routes && w.isLogical(end.Flow)):
		return because(byDesign, "a policy or a route of %s discards it", d)
	}
	if o, ok := w.disabledRouterPort(); ok {
		return o
	}
	if o, ok := w.causeInStage(d, st, byDefault); ok {
		return o
	}
	if st.Role == topology.Routes && byDefault {
		return because(unrouted, "%s has no route to the address", d)
	}
	if o, ok := w.noOutput(d, st); ok {
		return o
	}
	if o, ok := w.portSecurityDrop(d, st); ok && !byDefault {
		return o
	}
	if o, ok := w.wrongMAC(d); ok {
		return o
	}
	return outcome{status: broken, unexplained: true}
}

// causeInStage knows the stages that stop a packet for a reason of their own.
func (w *walker) causeInStage(d *topology.Datapath, st *topology.Stage, byDefault bool) (o outcome, ok bool) {
	end := &w.trip.End
	in := w.hops[end.Hop].in
	switch st.Name {
	case "lr_in_admission":
		if byDefault && in != nil && in.Redirect != nil && in.Redirect.Chassis == nil {
			return w.unboundGateway(in.Redirect), true
		}
	case "lr_in_ip_input": // a router drops what has its own address as the source
		if !byDefault && w.cameBack(end.Hop) {
			return routesLoop(w.routersPassed(end.Hop)), true
		}
	case "ls_in_l2_unknown":
		to := end.Packet.Tuple().Dst.Addr()
		mac := end.Packet.Uint(openflow.EthDst)
		gateway := gatewayAway(d, mac, w.Self)
		switch _, known := w.Neighbor(d.Segment, to); {
		case gateway != nil && gateway.Chassis == nil:
			return w.unboundGateway(gateway), true
		case gateway == nil && d.Segment.HasMAC(mac):
		case len(d.Localnets) == 1 && !slices.ContainsFunc(d.Ports, (*topology.Port).TakesUnknown):
			return localnetClosed(d.Localnets[0]), true
		case !known && !d.Segment.Open && d.Segment.OnLink(to): // a MAC binding has outlived its port
			return w.nobodyAnswers(unanswered{to, d}), true
		}
	case "ls_in_external_port":
		from := end.Packet.Uint(openflow.EthSrc)
		if slices.ContainsFunc(d.Ports, func(p *topology.Port) bool {
			return p.Type == topology.External && p.HasMAC(from) && p.Chassis != nil && p.Chassis != w.Self
		}) {
			return because(byDesign, "another node takes in the packets of that external port"), true
		}
	}
	return o, false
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

func localnetClosed(p *topology.Port) outcome {
	if p.Disabled {
		return portDisabled(p)
	}
	const cause = `the localnet port %s lacks the address "unknown", so nothing is sent to hosts outside`
	return because(broken, cause, p.Name).fix(report.Northbound, report.AddUnknownAddress(p.Name))
}

// datapathMissing does not repeat that error for a backend that, for all the
// databases say, was never reachable.
func (w *walker) datapathMissing(d *topology.Datapath) outcome {
	o := bridgeFault("the bridge has no flows of %s", d)
	if w.reportedMissing[d.Key] && len(w.Owners[w.conn.backend.Addr()]) == 0 {
		o.status = notFollowed
	}
	return o
}

func noInput(in topology.Interface) outcome {
	name := in.Name
	if in.Port != nil {
		name = "the port " + in.Port.Name
	} else if in.To != nil {
		name = "the tunnel from " + in.To.String()
	}
	return bridgeFault("no flow takes what comes in by %s", name)
}

func routeLost(r *route, router *topology.Datapath) outcome {
	direction := "to"
	if r.bySource {
		direction = "from"
	}
	o := bridgeFault("the bridge has lost the flow of %s's route %s %s", router, direction, r.prefix)
	o.logicalFlow = describeLogical(r.row)
	return o
}

// routeNeeded makes an error of a missing route to an address that is known
// to exist. ovn-northd itself writes the route to a subnet of the router's own.
func (w *walker) routeNeeded(o outcome) outcome {
	o.status = broken
	to := w.trip.End.Packet.Tuple().Dst.Addr()
	if router := w.at(w.trip.End.Hop); !w.trip.Looped && slices.ContainsFunc(router.Links, func(p *topology.Port) bool { return p.Faces(to) }) {
		o.unexplained = true
		return o
	}
	return o.fix(report.Northbound, report.AddRoute)
}

func (w *walker) looped() outcome {
	routers := w.routersPassed(len(w.hops) - 1)
	if len(routers) == 0 || !w.routingLoop {
		return because(notFollowed, "the packet's way is longer than %d tables", openflow.MaxTripSteps)
	}
	return routesLoop(routers)
}

func routesLoop(routers []string) outcome {
	return because(unrouted, "the routes of %s send it round in a loop", strings.Join(routers, " and "))
}

func (w *walker) routersPassed(last int) (names []string) {
	for _, h := range w.path(last) {
		if h.datapath.Router {
			names = append(names, h.datapath.Name)
		}
	}
	return distinct(names)
}

// cameBack reports whether a router had sent a hop's packet on before, to the same address.
func (w *walker) cameBack(hop int) bool {
	now := &w.hops[hop]
	for i := now.from; i >= 0 && w.hops[i].from >= 0; i = w.hops[i].from {
		if next := &w.hops[i]; w.at(next.from) == now.datapath && next.frame.Dst == now.frame.Dst {
			return true
		}
	}
	return false
}

// nobodyAnswers explains a packet whose router asked for a MAC in vain.
func (w *walker) nobodyAnswers(asked unanswered) outcome {
	const linkLocal = 0xfe80
	next, segment, packet := asked.addr, asked.on, &w.trip.End.Packet
	switch {
	case !next.IsValid() && packet.Uint(openflow.Regs[0]) == 0 && packet.Uint(openflow.Regs[4])>>16 != linkLocal:
		return unexplained("the route of %s gives it no next hop", w.at(w.trip.End.Hop))
	case !next.IsValid() || segment.Segment.MayAnswerFor(next):
		o := because(byDesign, "no port of %s is known to have the address, but one may claim it", segment)
		o.unshared = true
		return o
	case next != packet.Tuple().Dst.Addr() && w.hasDisabledRouter(segment):
		return w.leadsNowhere(segment.Dangling)
	case next != packet.Tuple().Dst.Addr():
		return because(broken, "no port of %s has the next hop's address, %s", segment, next).fix(report.Northbound, report.CorrectNextHop)
	}
	o := because(broken, "no port of %s has the address", segment).fix(report.Northbound, report.RemoveBackend)
	if gateway := segment.Gateway; gateway != nil && gateway.Chassis == nil {
		o.status = suspect // the switch of a node that has not joined, or has left
	}
	return o
}

// disabledRouterPort explains a packet that a router would not take in or send out.
func (w *walker) disabledRouterPort() (o outcome, ok bool) {
	end := &w.trip.End
	at := &w.hops[end.Hop]
	if !at.datapath.Router {
		return o, false
	}
	to, out := end.Packet.Tuple().Dst.Addr(), at.datapath.PortByKey[end.Packet.Uint(outport)]
	for _, p := range at.datapath.Links {
		if p.Disabled && (p == at.in || out != nil && (p == out || p == out.Distributed) || out == nil && p.Faces(to)) {
			return routerPortDisabled(p), true
		}
	}
	return o, false
}

// portSecurityDrop explains a packet that port security stopped.
func (w *walker) portSecurityDrop(d *topology.Datapath, st *topology.Stage) (o outcome, ok bool) {
	packet := &w.trip.End.Packet
	frame := packet.Frame()
	p, used := d.PortByKey[packet.Uint(inport)], topology.HostAddress(frame.Src.Addr(), frame.SrcMAC)
	if st.Egress {
		p, used = d.PortByKey[packet.Uint(outport)], topology.HostAddress(frame.Dst.Addr(), frame.DstMAC)
	}
	switch {
	case p == nil || !strings.HasSuffix(st.Name, "_apply_port_sec"):
		return o, false
	case p.Disabled:
		return portDisabled(p), true
	case !p.Admits(used):
		return because(broken, "the port security of %s does not admit the address", p.Name).
			fix(report.Northbound, report.AdmitAddress(p.Name, p.EntryAdmitting(used))), true
	}
	return bridgeFault("the bridge's port security for %s refuses an address that the database admits", p.Name), true
}

// noOutput explains a packet that had its output port, and no way to it.
func (w *walker) noOutput(d *topology.Datapath, st *topology.Stage) (o outcome, ok bool) {
	key := w.trip.End.Packet.Uint(outport)
	out := d.PortByKey[key]
	switch unmapped := len(d.Localnets) > 0 && !slices.ContainsFunc(d.Localnets, func(p *topology.Port) bool { return p.OFPort() != 0 }); {
	case st.Logical:
		return o, false
	case unmapped && (key >= firstMulticastKey || out != nil && out.Type != topology.Patch && out.Chassis != w.Self):
		return w.unmapped(d.Localnets[0]), true
	case out == nil && len(d.Localnets) == 1 && d.Localnets[0].Disabled:
		return portDisabled(d.Localnets[0]), true
	case out == nil:
		return o, false
	case out.Type == topology.Virtual:
		return because(broken, "the packet has the MAC of the virtual port %s, which has no interface", out.Name).
			fix("", report.LookAtVirtualMAC), true
	case out.Chassis == nil && out.IsGateway():
		return w.unboundGateway(out), true
	case out.Chassis == nil && out.Type != topology.Patch && out.Type != topology.Localnet:
		if o, ok := w.unusablePort(out); ok {
			return o, true
		}
		return portUnbound(out), true
	case out.Chassis != nil && out.Chassis != w.Self:
		if missing, isMissing := w.noTunnel(out); isMissing {
			return missing, true
		}
	case out.Type == topology.VIF && out.Carrier().OFPort() == 0:
		return portUnplugged(out), true
	}
	if flow := w.trip.End.Flow; flow != nil && flow.Priority > 0 && out.Key == w.trip.End.Packet.Uint(inport) {
		return o, false // OVN sends no packet back where it came from
	}
	if isStrayDrop(w.trip.End.Flow) {
		return strayDrop(w.trip.End.Flow), true
	}
	return bridgeFault("the bridge has lost a flow that outputs to the port %s", out.Name), true
}

// isStrayDrop is for the tables outside the pipelines, where ovn-controller
// gives each drop but the last the cookie of a port.
func isStrayDrop(f *openflow.Flow) bool {
	return f != nil && f.Priority > 0 && f.Cookie == 0 && len(f.Actions) == 0
}

func strayDrop(f *openflow.Flow) outcome {
	return bridgeFault("the bridge has a drop flow of priority %d in table %d that no port asks for", f.Priority, f.Table)
}

// wrongMAC explains a packet that a router gave a MAC which its port does not have.
func (w *walker) wrongMAC(d *topology.Datapath) (o outcome, ok bool) {
	end := &w.trip.End
	frame, from := end.Packet.Frame(), w.hops[end.Hop].from
	mac, known := w.Neighbor(d.Segment, frame.Dst.Addr())
	if d.Router || from < 0 || !known || mac == frame.DstMAC || d.Segment.HasRouterMAC(frame.DstMAC) {
		return o, false
	}
	const cause = "%s gives the packet a MAC that the address does not have on %s"
	if router := &w.hops[from]; router.knewNeighbor {
		return bridgeFault(cause, router.datapath, d), true
	}
	return unexplained(cause, w.at(from), d), true
}
