package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A crossing sends packets through one gateway bridge, and names what keeps them from their port.
type crossing struct {
	bridge *topology.GatewayBridge
	trip   openflow.Trip
}

func newCrossing(bridge *topology.GatewayBridge) *crossing {
	return &crossing{bridge, openflow.Trip{Bridge: bridge.Flows, Conventions: openflow.Conventions{ReservedExits: true}}}
}

// An arrival is a frame at a port that gets it.
type arrival struct{ openflow.Frame }

func (c *crossing) send(p *openflow.Packet) (arrivals []arrival) {
	leg := c.trip.Send(p)
	for i := range leg.Exits {
		frame := leg.Exits[i].Frame()
		for _, frame.Port = range c.bridge.Reaches(&leg.Exits[i]) {
			arrivals = append(arrivals, arrival{frame})
		}
	}
	return arrivals
}

// sendAlone is send for a packet that is of no connection.
func (c *crossing) sendAlone(p *openflow.Packet) []arrival {
	c.trip.Start()
	return c.send(p)
}

// connect sends a request and its reply, by each bucket of any group on the way. object says what
// is wrong with an arrival of the request, if anything. Where flows tie, one that works is enough.
func (c *crossing) connect(request openflow.Frame, object func(arrival) string) (first *fault) {
	defer func() { c.trip.Rival = 0 }()
	for rivals := 0; c.trip.Rival <= rivals; c.trip.Rival++ {
		c.trip.Start()
		found := c.exchange(request, object)
		for found == nil && c.trip.NextWay() {
			found = c.exchange(request, object)
		}
		if found == nil {
			return nil
		}
		first, rivals = cmp.Or(first, found), max(rivals, c.trip.Rivals)
	}
	return first
}

func (c *crossing) exchange(request openflow.Frame, object func(arrival) string) *fault {
	packet := request.Opening()
	arrivals := c.send(&packet)
	taken := slices.IndexFunc(arrivals, func(a arrival) bool { return object(a) == "" })
	switch {
	case taken >= 0:
	case len(arrivals) == 0:
		return c.astray(report.VIPUnreachable, nil)
	default:
		found := c.fault(report.VIPUnreachable, object(arrivals[0]))
		found.atHost = arrivals[0].Port == c.bridge.Host
		return found
	}

	packet = arrivals[taken].Reply().Answering()
	arrivals = c.send(&packet)
	isClients := func(a arrival) bool {
		bothUplinks := slices.Contains(c.bridge.Uplinks, a.Port) && slices.Contains(c.bridge.Uplinks, request.Port)
		return a.Port == request.Port || bothUplinks
	}
	switch back := slices.IndexFunc(arrivals, isClients); {
	case back < 0:
		return c.astray(report.ReplyLost, arrivals)
	case arrivals[back].Tuple != request.Reverse():
		return c.fault(report.ReplyLost, "does not undo its translation, so the client takes it for no answer")
	}
	return nil
}

// astray is the fault of the last packet, which reached only the wrong ports, or none.
func (c *crossing) astray(kind report.Kind, arrivals []arrival) *fault {
	leg := &c.trip.Leg
	switch {
	case len(arrivals) > 0:
		return c.fault(kind, c.sendsTo(arrivals[0]))
	case len(leg.Exits) > 0 && !openflow.Output(leg.Exits[0].Port).Reserved():
		return c.fault(kind, fmt.Sprintf("sends it to OpenFlow port %d, which does not exist", leg.Exits[0].Port))
	case leg.End.Flow == nil:
		return c.fault(kind, fmt.Sprintf("has no flow for it in table %d", leg.End.Table))
	}
	return c.fault(kind, "drops it")
}

func (c *crossing) sendsTo(a arrival) string {
	switch patch := c.bridge.Patch(a.Port); {
	case patch != nil:
		return "sends it to the wrong network, by the patch port of " + patch.Localnet.Name
	case a.Port == c.bridge.Host:
		return "sends it to the host"
	}
	return "sends it out by " + c.bridge.PortName(a.Port)
}

// fault blames the way of the last packet, unless the evidence may have misled it.
func (c *crossing) fault(kind report.Kind, cause string) *fault {
	leg, coverage := &c.trip.Leg, evidence.CoverageOf(c.bridge.Flows)
	f := &fault{kind: kind, cause: cause}
	if len(leg.Lookups) > 0 {
		f.flow = leg.Lookups[len(leg.Lookups)-1].Flow
	}
	switch {
	case leg.Opaque != "":
		f.cause, f.unsure = fmt.Sprintf("has %.80s on its way, which ovnverify does not interpret", leg.Opaque), true
	case leg.Looped:
		f.cause = "sends it round in a loop"
	case slices.ContainsFunc(leg.Lookups, func(l openflow.Lookup) bool { return coverage.MayLack(l.Table) }):
		f.cause, f.unsure = "may have flows that its dump lacks; as far as that goes, it "+cause, true
		f.remedy = report.CollectAgain
	}
	return f
}
