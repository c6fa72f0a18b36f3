package follow

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A Passage is the record of one packet on a gateway bridge. Its methods name what kept the packet from its port.
type Passage struct {
	Bridge *topology.GatewayBridge
	// Arrivals has the packet as each port gets it.
	Arrivals []openflow.Exit

	leg openflow.Leg
}

// Send overwrites the record. The packet shares the trip's conntrack and its choices of buckets.
func (p *Passage) Send(trip *openflow.Trip, packet *openflow.Packet) {
	trip.SendThrough(p.Bridge.Flows, packet, &p.leg)
	p.Arrivals = p.Arrivals[:0]
	for i := range p.leg.Exits {
		arrival := p.leg.Exits[i]
		for _, arrival.Port = range p.Bridge.Reaches(&p.leg.Exits[i]) {
			p.Arrivals = append(p.Arrivals, arrival)
		}
	}
}

// At returns the first arrival at any of some ports, or nil.
func (p *Passage) At(ports ...uint16) *openflow.Exit {
	if i := slices.IndexFunc(p.Arrivals, func(a openflow.Exit) bool { return slices.Contains(ports, a.Port) }); i >= 0 {
		return &p.Arrivals[i]
	}
	return nil
}

// Answers returns the arrival at which the packet is the reply to a request, or else why it is none.
func (p *Passage) Answers(request openflow.Frame) (*openflow.Exit, *Outcome) {
	ports := []uint16{request.Port}
	if slices.Contains(p.Bridge.Uplinks, request.Port) {
		ports = p.Bridge.Uplinks
	}
	switch back := p.At(ports...); {
	case back == nil:
		return nil, ptr.To(p.Astray().as(report.ReplyLost))
	case back.Packet.Tuple() != request.Reverse():
		const does = "does not undo its translation, so the client refuses the reply"
		return back, ptr.To(p.Fault(does).as(report.ReplyLost))
	default:
		return back, nil
	}
}

// Astray is the fault of a packet that reached only wrong ports, or none.
func (p *Passage) Astray() Outcome {
	switch leg := &p.leg; {
	case len(p.Arrivals) > 0:
		return p.Fault(p.SendsTo(p.Arrivals[0].Port))
	case len(leg.Exits) > 0 && !openflow.Output(leg.Exits[0].Port).Reserved():
		return p.Fault(fmt.Sprintf("sends it to OpenFlow port %d, which does not exist", leg.Exits[0].Port))
	case leg.End.Flow == nil:
		return p.Fault(fmt.Sprintf("has no flow for it in table %d", leg.End.Table))
	}
	return p.Fault("drops it")
}

// SendsTo words a wrong port, for [Passage.Fault].
func (p *Passage) SendsTo(port uint16) string {
	switch patch := p.Bridge.Patch(port); {
	case patch != nil:
		return "sends it to the wrong network, by the patch port of " + patch.Localnet.Name
	case port == p.Bridge.Host:
		return "sends it to the host"
	}
	return "sends it out by " + p.Bridge.PortName(port)
}

// Fault blames the bridge for what it does, as in "drops it", unless the evidence may have misled the packet.
func (p *Passage) Fault(does string) (o Outcome) {
	const bridge = "the gateway bridge %s %s"
	leg, name := &p.leg, p.Bridge.Name
	coverage := evidence.CoverageOf(p.Bridge.Flows)
	switch {
	case leg.Looped:
		does = "sends it round in a loop"
	case p.Bridge.HasLostItsFlows():
		does = "has lost its flows: NORMAL cannot tell the host from the router, which share a MAC"
	}
	o = because(Broken, bridge, name, does).fix(report.Gateway, report.ForGateway(name, p.Bridge.ByOVNKube()))
	switch {
	case leg.Opaque != "":
		const cause = "the gateway bridge %s has %.80s on the way, which ovnverify does not interpret"
		o = because(Inconclusive, cause, name, leg.Opaque)
	case slices.ContainsFunc(leg.Lookups, func(l openflow.Lookup) bool { return coverage.MayLack(l.Table) }):
		o = o.unproven("the dump of "+name+" may lack flows that the packet needs", report.CollectAgain)
	}
	if len(leg.Lookups) > 0 {
		o.Flow = leg.Lookups[len(leg.Lookups)-1].Flow
	}
	return o
}
