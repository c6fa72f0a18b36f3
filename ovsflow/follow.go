package ovsflow

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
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

// A Leg is one frame's path across the bridge.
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
	trip := ovnflow.NewTrip(d.bridge())
	for more := true; more && len(ways) < MaxWays; more = trip.NextWay() {
		way := Way{Request: send(&trip, first.internal().Opening())}
		if way.Request.Outcome == Delivered {
			exit := &trip.Exits[0]
			if tunnel, _ := exit.Packet.Tunnel(); tunnel == 0 {
				way.Reply = ptr.To(send(&trip, exit.Frame().Reply().Answering()))
			}
		}
		ways = append(ways, way)
	}
	return ways
}

func send(trip *openflow.Trip, p openflow.Packet) Leg {
	punted := false
	trip.Punted = func(c *openflow.Controller, _ *openflow.Packet) openflow.AfterPunt {
		punted = true
		if c.Pause {
			return openflow.Stop
		}
		return openflow.GoOn // it was only copied, as for a log
	}
	sent, leg := trip.Send(&p), Leg{Outcome: Dropped}
	for i := range sent.Lookups {
		if f := sent.Lookups[i].Flow; f != nil {
			leg.Flows = append(leg.Flows, newFlow(f))
		}
	}
	for i := range sent.Exits {
		leg.Exits = append(leg.Exits, newFrame(sent.Exits[i].Frame()))
	}
	switch {
	case sent.Opaque != "" || sent.Looped:
		leg.Outcome = Unknown
	case len(leg.Exits) > 0:
		leg.Outcome = Delivered
	case punted:
		leg.Outcome = Punted
	case sent.End.Flow == nil:
		leg.Outcome = Missed
	}
	return leg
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
