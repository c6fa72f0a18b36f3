package ovsflow

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
)

// A Packet is the first of a new connection, from a client of which nothing
// is known. Flows that need a source, a MAC or an input port are passed over.
type Packet struct {
	// Metadata is the key of the logical datapath.
	Metadata uint64
	// Protocol is the IP protocol number. Zero leaves it unknown.
	Protocol uint8
	// Destination's port is unknown if it is zero.
	Destination netip.AddrPort
}

// An Outcome is what became of a packet.
type Outcome string

// The outcomes.
const (
	Grouped Outcome = "grouped" // sent to a group
	Punted  Outcome = "punted"  // sent to the controller
	Dropped Outcome = "dropped" // a flow did not pass it on
	Missed  Outcome = "missed"  // no flow of a table matched
	Passed  Outcome = "passed"  // went on past the last table asked about
	Unknown Outcome = "unknown" // met something not interpreted, or a loop
)

// A Fate is a packet's path through the tables.
type Fate struct {
	Outcome Outcome
	// Flows matched, in order.
	Flows []Flow
	// Group is the id of the group, for Grouped.
	Group uint32
}

// Trace follows p from table first until it ends or is passed on to the table
// after last. Every other table that flows resubmit to is a subroutine.
func (d *Dump) Trace(p Packet, first, last uint8) Fate {
	if !p.Destination.IsValid() {
		return Fate{Outcome: Unknown}
	}
	var walk openflow.Walk
	packet := ovnflow.NewPacket(p.Metadata, p.Protocol, p.Destination)
	walk.Run(d.bridge(), openflow.Route{FirstStage: first, Start: first, Stop: last, LastStage: max(last, last+1)},
		&packet)

	fate := Fate{Outcome: Unknown, Group: walk.Group}
	if outcome, ok := outcomes[walk.End]; ok {
		fate.Outcome = outcome
	}
	for _, step := range walk.Steps {
		if step.Flow != nil {
			fate.Flows = append(fate.Flows, newFlow(step.Flow))
		}
	}
	return fate
}

var outcomes = map[openflow.End]Outcome{
	openflow.Grouped: Grouped, openflow.Punted: Punted, openflow.Dropped: Dropped,
	openflow.Missed: Missed, openflow.Left: Passed,
}
