package ovsflow

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A Frame is a TCP, UDP or SCTP packet at a port of the bridge.
type Frame struct {
	// Port is the OpenFlow port that it comes in or leaves by.
	Port uint16
	// VLAN is 0 for a frame without a tag.
	VLAN                      uint16
	SourceMAC, DestinationMAC net.HardwareAddr
	// Protocol is the IP protocol number.
	Protocol            uint8
	Source, Destination netip.AddrPort
}

// Delivered is the Outcome of a frame that left by a port.
const Delivered Outcome = "delivered"

// A Leg is one frame's way across the bridge.
type Leg struct {
	// Outcome is Delivered, Punted, Dropped, Missed or Unknown.
	Outcome Outcome
	// Flows matched, in order.
	Flows []Flow
	// Exits are the frames that left: one, unless it was flooded or mirrored.
	Exits []Frame
}

// A Way is one of those that a connection can take.
type Way struct {
	Request Leg
	// Reply answers the request's first exit, from the same port with MACs,
	// addresses and ports swapped. It is nil if the request did not leave, or
	// left by a tunnel, where the answer depends on the other node.
	Reply *Leg
}

// MaxWays is the most that [Dump.Follow] returns.
const MaxWays = 4096

// Follow takes a connection's first packet from table 0 through every switch
// and router, and then its reply back through conntrack. It returns a way for
// each bucket of each select group that they meet: one for each backend, and
// more where routes are ECMP. It returns none for a frame without two
// addresses of one family.
//
// Where [Dump.Trace] asks what holds for any client, Follow asks what happens
// to one. It has only the flows to go by, so a packet for which a router must
// first ask a neighbour's MAC is Punted.
func (d *Dump) Follow(first Frame) (ways []Way) {
	from, to := first.Source.Addr(), first.Destination.Addr()
	if !from.IsValid() || from.BitLen() != to.BitLen() {
		return nil
	}
	l := &flowLister{}
	l.trip = openflow.Trip{Bridge: d.bridge(), Hooks: l}
	l.trip.Start()
	for more := true; more && len(ways) < MaxWays; more = l.trip.NextWay() {
		way := Way{Request: l.send(first.internal().Opening())}
		if way.Request.Outcome == Delivered {
			exit := &l.trip.Exits[0]
			if tunnel, _ := exit.Packet.Tunnel(); tunnel == 0 {
				reply := l.send(exit.Frame().Reply().Answering())
				way.Reply = &reply
			}
		}
		ways = append(ways, way)
	}
	return ways
}

// A flowLister lists the flows of a trip.
type flowLister struct {
	trip   openflow.Trip
	flows  []Flow
	punted bool
}

func (l *flowLister) send(p openflow.Packet) Leg {
	l.flows, l.punted = nil, false
	l.trip.Send(&p)
	leg := Leg{Outcome: Dropped, Flows: l.flows}
	for i := range l.trip.Exits {
		leg.Exits = append(leg.Exits, newFrame(l.trip.Exits[i].Frame()))
	}
	switch {
	case l.trip.Opaque != "" || l.trip.Looped:
		leg.Outcome = Unknown
	case len(leg.Exits) > 0:
		leg.Outcome = Delivered
	case l.punted:
		leg.Outcome = Punted
	case l.trip.End.Flow == nil:
		leg.Outcome = Missed
	}
	return leg
}

func (*flowLister) Enter(table uint8, _ *openflow.Packet) (uint8, bool) { return table, true }

func (l *flowLister) Matched(step openflow.Step, _ *openflow.Packet) {
	if step.Flow != nil {
		l.flows = append(l.flows, newFlow(step.Flow))
	}
}

// Punted lets a packet go on that was only copied, as for a log.
func (l *flowLister) Punted(c *openflow.Controller, _ *openflow.Packet) openflow.AfterPunt {
	l.punted = true
	if c.Pauses() {
		return openflow.Stop
	}
	return openflow.GoOn
}

func (f Frame) internal() openflow.Frame {
	number := func(mac net.HardwareAddr) uint64 { return openflow.FromBytes(mac[:min(6, len(mac))]).Lo }
	return openflow.Frame{
		Tuple:  openflow.Tuple{Protocol: f.Protocol, Src: f.Source, Dst: f.Destination},
		SrcMAC: number(f.SourceMAC), DstMAC: number(f.DestinationMAC), Port: f.Port, VLAN: f.VLAN,
	}
}

func newFrame(f openflow.Frame) Frame {
	mac := func(number uint64) net.HardwareAddr { return binary.BigEndian.AppendUint64(nil, number)[2:] }
	return Frame{f.Port, f.VLAN, mac(f.SrcMAC), mac(f.DstMAC), f.Protocol, f.Src, f.Dst}
}
