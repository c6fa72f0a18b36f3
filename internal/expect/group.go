package expect

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
)

// BucketWeight is that of every backend.
const BucketWeight = 100

// A Group is the select group that a VIP should reach on a datapath. Each
// backend has one bucket, which commits a destination NAT.
type Group struct {
	Backends []netip.AddrPort
	// Method is "dp_hash", or "hash" over Fields.
	Method string
	Fields []string
	// Table is where the packet goes on, and Zone holds the conntrack zone.
	Table uint8
	Zone  openflow.Range
	// SNAT is the flag that a router's flow sets, as a mark.
	SNAT uint32
	// Marks are the bits of ct_mark. They include SNAT only once every chassis
	// runs 23.03, which the logical flow tells; if it was not read, or does
	// not balance, MarksInDoubt is set.
	Marks        uint32
	MarksInDoubt bool
}

// Group returns what a datapath with a Pipeline should do with a VIP.
func (n *Node) Group(dp *Datapath, v *VIP) Group {
	g := Group{
		Backends: v.Usable, Method: "dp_hash", Fields: ovn.HashFields(v.LB.SelectionFields, v.Protocol()),
		Table: dp.Balancer + 1, Zone: dp.Zone, SNAT: v.SNATMark(dp),
	}
	if v.Prefers && n.honoursPreference(dp, v) {
		g.Backends = v.Preferred
	}
	if g.Fields != nil {
		g.Method = "hash"
	}
	g.Marks = ovn.MarkNatted | g.SNAT
	if g.SNAT == 0 {
		return g
	}
	flows, known := n.LogicalFlows(dp, v.ID)
	g.MarksInDoubt = !known || noneBalances(flows)
	if slices.ContainsFunc(flows, func(l *ovn.LogicalFlow) bool { return l.Balances() && !l.MarksSNAT }) {
		g.Marks = ovn.MarkNatted
	}
	return g
}

// noneBalances reports whether a VIP has logical flows, and none of them chooses a backend.
func noneBalances(flows []*ovn.LogicalFlow) bool {
	return len(flows) > 0 && !slices.ContainsFunc(flows, (*ovn.LogicalFlow).Balances)
}
