package delivery

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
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
		return fmt.Sprintf("the %s ends on %s in %s", what, d, w.stages.describe(d, end.Table))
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
	st := w.stages.of(d, end.Table)
	byDefault := end.Flow == nil || end.Flow.Priority == 0
	lost, router := w.lostRoute(end.Hop)
	switch {
	case end.Table == 0 && isStrayDrop(end.Flow):
		return strayDrop(end.Flow)
	case d == nil || end.Table == 0:
		return noInput(w.ofPorts[w.sentFrom])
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
		return bridgeFault("%s has a drop flow in %s that no logical flow asks for", d, w.stages.describe(d, end.Table))
	case !byDefault && (strings.HasPrefix(st.name, "lr_in_policy") || st.routes && w.isLogical(end.Flow)):
		return because(byDesign, "a policy or a route of %s discards it", d)
	}
	if o, ok := w.disabledRouterPort(); ok {
		return o
	}
	if o, ok := w.causeInStage(d, st, byDefault); ok {
		return o
	}
	if st.routes && byDefault {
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
func (w *walker) causeInStage(d *datapath, st *stage, byDefault bool) (o outcome, ok bool) {
	end := &w.trip.End
	in := w.hops[end.Hop].in
	switch st.name {
	case "lr_in_admission":
		if byDefault && in != nil && in.redirect != nil && in.redirect.chassis == nil {
			return w.unboundGateway(in.redirect), true
		}
	case "lr_in_ip_input": // a router drops what has its own address as the source
		if !byDefault && w.cameBack(end.Hop) {
			return routesLoop(w.routersPassed(end.Hop)), true
		}
	case "ls_in_l2_unknown":
		to := end.Packet.Tuple().Dst.Addr()
		mac := end.Packet.Uint(openflow.EthDst)
		gateway := d.gatewayAway(mac, w.self)
		switch _, known := w.neighbor(d, to); {
		case gateway != nil && gateway.chassis == nil:
			return w.unboundGateway(gateway), true
		case gateway == nil && d.hasMAC(mac):
		case len(d.localnets) == 1 && !slices.ContainsFunc(d.ports, (*port).takesUnknown):
			return localnetClosed(d.localnets[0]), true
		case !known && !d.segment.open && d.onLink(to): // a MAC binding has outlived its port
			return w.nobodyAnswers(unanswered{to, d}), true
		}
	case "ls_in_external_port":
		from := end.Packet.Uint(openflow.EthSrc)
		if slices.ContainsFunc(d.ports, func(p *port) bool {
			return p.kind == externalPort && p.hasMAC(from) && p.chassis != nil && p.chassis != w.self
		}) {
			return because(byDesign, "another node takes in the packets of that external port"), true
		}
	}
	return o, false
}

// gatewayAway returns the chassisredirect port of the router that has a MAC, if
// the switch leaves its packets to the physical network, as it does on every
// chassis but the gateway's.
func (d *datapath) gatewayAway(mac uint64, self *chassis) *port {
	p := d.routerPortWith(mac)
	if p == nil || p.redirect == nil || p.redirect.chassis == self || len(d.localnets) == 0 {
		return nil
	}
	return p.redirect
}

func localnetClosed(p *port) outcome {
	if p.disabled {
		return portDisabled(p)
	}
	const cause = `the localnet port %s lacks the address "unknown", so nothing is sent to hosts outside`
	return because(broken, cause, p.name).fix(report.Northbound, report.AddUnknownAddress(p.name))
}

// datapathMissing does not repeat that error for a backend that, for all the
// databases say, was never reachable.
func (w *walker) datapathMissing(d *datapath) outcome {
	o := bridgeFault("the bridge has no flows of %s", d)
	if w.reportedMissing[d.Key] && len(w.owners[w.conn.backend.Addr()]) == 0 {
		o.status = notFollowed
	}
	return o
}

func noInput(in ofPort) outcome {
	name := in.name
	if in.port != nil {
		name = "the port " + in.port.name
	} else if in.to != nil {
		name = "the tunnel from " + in.to.String()
	}
	return bridgeFault("no flow takes what comes in by %s", name)
}

func routeLost(r *route, router *datapath) outcome {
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
	if router := w.at(w.trip.End.Hop); !w.trip.Looped && slices.ContainsFunc(router.links, func(p *port) bool { return p.faces(to) }) {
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
	case !next.IsValid() || segment.mayClaim(next):
		o := because(byDesign, "no port of %s is known to have the address, but one may claim it", segment)
		o.unshared = true
		return o
	case next != packet.Tuple().Dst.Addr() && w.hasDisabledRouter(segment):
		return w.leadsNowhere(segment.dangling)
	case next != packet.Tuple().Dst.Addr():
		return because(broken, "no port of %s has the next hop's address, %s", segment, next).fix(report.Northbound, report.CorrectNextHop)
	}
	o := because(broken, "no port of %s has the address", segment).fix(report.Northbound, report.RemoveBackend)
	if gateway := segment.gateway; gateway != nil && gateway.chassis == nil {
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
	to, out := end.Packet.Tuple().Dst.Addr(), at.datapath.byKey[end.Packet.Uint(outport)]
	for _, p := range at.datapath.links {
		if p.disabled && (p == at.in || out != nil && (p == out || p == out.distributed) || out == nil && p.faces(to)) {
			return routerPortDisabled(p), true
		}
	}
	return o, false
}

// portSecurityDrop explains a packet that port security stopped.
func (w *walker) portSecurityDrop(d *datapath, st *stage) (o outcome, ok bool) {
	packet := &w.trip.End.Packet
	frame := packet.Frame()
	p, used := d.byKey[packet.Uint(inport)], address{hostPrefix(frame.Src.Addr()), frame.SrcMAC}
	if st.egress {
		p, used = d.byKey[packet.Uint(outport)], address{hostPrefix(frame.Dst.Addr()), frame.DstMAC}
	}
	switch {
	case p == nil || !strings.HasSuffix(st.name, "_apply_port_sec"):
		return o, false
	case p.disabled:
		return portDisabled(p), true
	case !p.admits(used):
		return because(broken, "the port security of %s does not admit the address", p.name).
			fix(report.Northbound, report.AdmitAddress(p.name, p.ruleAdmitting(used))), true
	}
	return bridgeFault("the bridge's port security for %s refuses an address that the database admits", p.name), true
}

// noOutput explains a packet that had its output port, and no way to it.
func (w *walker) noOutput(d *datapath, st *stage) (o outcome, ok bool) {
	key := w.trip.End.Packet.Uint(outport)
	out := d.byKey[key]
	switch unmapped := len(d.localnets) > 0 && !slices.ContainsFunc(d.localnets, func(p *port) bool { return p.ofport != 0 }); {
	case st.logical:
		return o, false
	case unmapped && (key >= firstMulticastKey || out != nil && out.kind != patchPort && out.chassis != w.self):
		return w.unmapped(d.localnets[0]), true
	case out == nil && len(d.localnets) == 1 && d.localnets[0].disabled:
		return portDisabled(d.localnets[0]), true
	case out == nil:
		return o, false
	case out.kind == virtualPort:
		return because(broken, "the packet has the MAC of the virtual port %s, which has no interface", out.name).
			fix("", report.LookAtVirtualMAC), true
	case out.chassis == nil && (out.kind == l3GatewayPort || out.kind == redirectPort):
		return w.unboundGateway(out), true
	case out.chassis == nil && out.kind != patchPort && out.kind != localnetPort:
		if o, ok := w.unusablePort(out); ok {
			return o, true
		}
		return portUnbound(out), true
	case out.chassis != nil && out.chassis != w.self:
		if missing, isMissing := w.noTunnel(out); isMissing {
			return missing, true
		}
	case out.kind == vifPort && w.carrier(out).ofport == 0:
		return portUnplugged(out), true
	}
	if flow := w.trip.End.Flow; flow != nil && flow.Priority > 0 && out.key == w.trip.End.Packet.Uint(inport) {
		return o, false // OVN sends no packet back where it came from
	}
	if isStrayDrop(w.trip.End.Flow) {
		return strayDrop(w.trip.End.Flow), true
	}
	return bridgeFault("the bridge has lost a flow that outputs to the port %s", out.name), true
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
func (w *walker) wrongMAC(d *datapath) (o outcome, ok bool) {
	end := &w.trip.End
	frame, from := end.Packet.Frame(), w.hops[end.Hop].from
	mac, known := w.neighbor(d, frame.Dst.Addr())
	if d.Router || from < 0 || !known || mac == frame.DstMAC || d.hasRouterMAC(frame.DstMAC) {
		return o, false
	}
	const cause = "%s gives the packet a MAC that the address does not have on %s"
	if router := &w.hops[from]; router.knewNeighbor {
		return bridgeFault(cause, router.datapath, d), true
	}
	return unexplained(cause, w.at(from), d), true
}
