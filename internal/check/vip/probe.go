package vip

import (
	"cmp"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A probe is one packet to evaluate, and the group that it should reach.
type probe struct {
	*expect.Datapath
	*expect.VIP
	group    expect.Group
	protocol uint8
	overlaps bool
	way      openflow.Way
}

func (pr probe) packet() openflow.Packet {
	return openflow.NewPacket(pr.Datapath.Key, pr.protocol, pr.Addr)
}

func (j *judge) send(pr probe) {
	route, packet := pr.Route, pr.packet()
	route.Way = pr.way
	j.walk.Run(j.Bridge, route, &packet)
}

// allWays sends each packet that the VIP must handle.
func (j *judge) allWays(dp *expect.Datapath, v *expect.VIP, want expect.Group, overlaps bool) judgement {
	pr := probe{Datapath: dp, VIP: v, group: want, protocol: v.ID.Protocol, overlaps: overlaps}
	r := j.throughTies(pr, j.firstPacket, &j.walk)
	if v.ID.Protocol == 0 && (r.balanced || r.kind == report.NoBackends) {
		// A VIP without a port takes every protocol, but its event flow, stale
		// or not, matches only the row's.
		pr.protocol = ovn.ProtocolNumber(v.Protocol())
		r = j.throughTies(pr, j.firstPacket, &j.walk)
	}
	return r
}

// throughTies asks once for each way through the ties that w meets, since
// nothing says which of several overlapping flows Open vSwitch prefers.
func (j *judge) throughTies(pr probe, ask func(probe) judgement, w *openflow.Walk) judgement {
	pr.way = nil
	first := ask(pr)
	var right, wrong *judgement
	r := first
	for ways := 1; ; ways++ {
		next, more := w.NextWay()
		if !more && ways == 1 {
			return first
		}
		if r.failed() {
			wrong = cmp.Or(wrong, new(r))
		} else if right == nil || r.kind == report.Unverified {
			right = new(r)
		}
		if !more {
			break
		} else if ways == openflow.MaxWays {
			return found(report.Unverified, first.flow, "so many flows of equal priority overlap that the packet has over %d ways", openflow.MaxWays)
		}
		pr.way = next
		r = ask(pr)
	}
	switch {
	case wrong == nil:
		return *right
	case right == nil:
		return *wrong
	case (w != &j.walk || wrong.kind == report.HairpinMissing || wrong.lostAffinity.IsValid()) && pr.sharesAddressWithPortless():
		// OVN itself ties the flows that save a VIP with a port and one
		// without, and only the first saves the port that these need.
		return *right
	}
	return found(report.Unverified, wrong.flow, "flows of equal priority overlap, and Open vSwitch may take any; with one, %s", wrong.message)
}

func (pr probe) sharesAddressWithPortless() bool { return pr.Serves(pr.ID.Portless()) }
