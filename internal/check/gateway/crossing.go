package gateway

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A crossing sends connections through one gateway bridge. Whoever gets a request there answers it at once.
type crossing struct {
	follow.Passage
	trip openflow.Trip
}

// sendAlone sends a packet that is of no connection.
func (c *crossing) sendAlone(p openflow.Packet) *follow.Passage {
	c.trip.Start()
	c.Send(&c.trip, &p)
	return &c.Passage
}

// An objection says what is wrong with a request as it arrives at a port, or returns "".
type objection func(arrived openflow.Frame) string

// connect sends a request and its reply, by each bucket of any group on the way.
// Where flows tie, one that works is enough.
func (c *crossing) connect(request openflow.Frame, object objection) (first *fault) {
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

func (c *crossing) exchange(request openflow.Frame, object objection) *fault {
	packet := request.Opening()
	c.Send(&c.trip, &packet)
	taken := slices.IndexFunc(c.Arrivals, func(a openflow.Exit) bool { return object(a.Frame()) == "" })
	switch {
	case len(c.Arrivals) == 0:
		return newFault(report.VIPUnreachable, c.Astray())
	case taken < 0:
		arrived := c.Arrivals[0].Frame()
		found := newFault(report.VIPUnreachable, c.Fault(object(arrived)))
		found.atHost = arrived.Port == c.Bridge.Host && arrived.Tuple == request.Tuple
		return found
	}
	packet = c.Arrivals[taken].Frame().Reply().Answering()
	c.Send(&c.trip, &packet)
	if _, lost := c.Answers(request); lost != nil {
		return newFault(report.ReplyLost, *lost)
	}
	return nil
}
