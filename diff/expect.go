package diff

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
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
	return fmt.Sprintf("select by %s, zone %s, marks %#x, then table %d", methodText(g.Method, g.Fields), g.Zone, g.Marks, g.Table)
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
	c, err := newComparison(in)
	if err != nil {
		return nil, err
	}
	if in.Placement == nil {
		return nil, errors.New("expected groups need a Placement")
	}
	c.findSites()
	var all []Expectation
	for _, s := range c.sites {
		if s.pipeline == nil {
			continue
		}
		for _, e := range slices.Concat(s.served...) {
			if e.Problem == "" && in.wants(e) && !s.standbyFor(e) {
				group := c.expectedGroup(s, e)
				group.Backends = slices.Clone(group.Backends)
				all = append(all, Expectation{e.subject(s), group, e.leftOut})
			}
		}
	}
	slices.SortFunc(all, func(a, b Expectation) int { return a.compare(b.Subject) })
	return all, nil
}

// Bits of ct_mark.
const (
	markNatted    = 0x2
	markSkipSNAT  = 0x4
	markForceSNAT = 0x8
)

func (c *comparison) expectedGroup(s *site, e *entry) Group {
	g := Group{Backends: e.usable, Method: "dp_hash", Table: s.balancer + 1, Zone: s.zone.String(), Marks: markNatted | snatMark(s, e)}
	if g.Marks != markNatted {
		// The SNAT marks need 23.03 on every chassis; the logical flow tells.
		flows, _ := c.logicalFlows(s, e.key)
		if slices.ContainsFunc(flows, func(l *logical) bool { return l.handling == "" && !l.marksSNAT }) {
			g.Marks = markNatted
		}
	}
	g.Fields = hashFields(e.lb.SelectionFields, e.protocol())
	if g.Fields != nil {
		g.Method = "hash"
	}
	return g
}

func snatMark(s *site, e *entry) uint32 {
	switch {
	case s.Router && e.lb.SkipSNAT:
		return markSkipSNAT
	case s.Router && s.intent.ForceSNAT:
		return markForceSNAT
	}
	return 0
}
