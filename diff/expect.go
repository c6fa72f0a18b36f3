package diff

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/explain"
	"github.com/ovnverify/ovnverify/internal/report"
)

// An Expectation is what one datapath should do with one VIP.
type Expectation struct {
	Subject
	// Group has no backends if the VIP should not be balanced.
	Group Group
	// LeftOut are the backends that health checks keep out of the group.
	LeftOut []LeftOut
}

// A Group is an OpenFlow select group in which each backend has one bucket of
// weight 100 that commits a destination NAT.
type Group struct {
	// Backends are in order; one that is repeated has as many buckets.
	Backends []netip.AddrPort
	// Method is "dp_hash", or "hash" over Fields.
	Method string
	Fields []string
	// Table is where the packet goes on.
	Table uint8
	// Zone is the register that holds the conntrack zone.
	Zone string
	// Marks are the bits set in ct_mark: 0x2 for every balanced connection,
	// and on routers from OVN 23.03, 0x4 to skip SNAT or 0x8 to force it.
	Marks uint32
}

// String describes everything but the backends.
func (g Group) String() string {
	return explain.GroupText(g.Method, g.Fields, g.Zone, g.Marks, g.Table)
}

// A LeftOut is a backend that should have no bucket.
type LeftOut struct {
	Backend netip.AddrPort
	// Reason is "offline", "error", "unmapped", "port unknown", "port disabled"
	// or, for a distributed load balancer, "on another node".
	Reason string
}

// Expected computes the group of each valid VIP on each datapath that should
// balance it on the chassis, sorted by VIP. It needs a Placement and no Dump.
func Expected(in Input) ([]Expectation, error) {
	e, err := in.evidence()
	if err != nil {
		return nil, err
	}
	if e.Placement == nil {
		return nil, errors.New("expected groups need a Placement")
	}
	node := expect.New(e)
	var all []Expectation
	for _, dp := range node.Datapaths {
		if dp.Pipeline == nil {
			continue
		}
		for _, v := range slices.Concat(dp.Served...) {
			if v.Problem != "" || !in.target().Has(v) || dp.StandbyFor(v) {
				continue
			}
			x := Expectation{Subject: Subject(v.Subject(dp)), Group: newGroup(node.Group(dp, v))}
			for _, left := range v.LeftOut {
				x.LeftOut = append(x.LeftOut, LeftOut(left))
			}
			all = append(all, x)
		}
	}
	slices.SortFunc(all, func(a, b Expectation) int {
		return report.CompareSubjects(expect.Subject(a.Subject), expect.Subject(b.Subject))
	})
	return all, nil
}

func newGroup(g expect.Group) Group {
	return Group{
		Backends: slices.Clone(g.Backends), Method: g.Method, Fields: g.Fields,
		Table: g.Table, Zone: g.Zone.String(), Marks: g.Marks,
	}
}
