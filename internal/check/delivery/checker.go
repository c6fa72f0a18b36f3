package delivery

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A checker is what all connections of one check share.
type checker struct {
	*topology.Network
	pass   *analysis.Pass
	bridge *openflow.Bridge
	stages *topology.Stages
	// local has the datapaths that are on this node.
	local map[*topology.Datapath]*expect.Datapath
	// physical are the switches with a localnet port on which a router is bound here, or nowhere.
	physical []*topology.Datapath
	// lostRoutes are each router's routes that the bridge lacks, highest priority first.
	lostRoutes map[*topology.Datapath][]route
	// disabledRouters has the row of each router that is disabled, by the names of its ports.
	disabledRouters map[string]ovsdb.Row
	// statelessACLs is set if any ACL keeps packets out of conntrack.
	statelessACLs bool

	// reportedMissing are the keys of the datapaths that have the error datapath-missing.
	reportedMissing map[uint64]bool

	// logical has the logical flows that were read, by cookie.
	logical func() map[uint64]ovsdb.Row
	blame   blame
	// listsHops gives each outcome its hops, for explain.
	listsHops bool
	// leftScope is set if a packet went to an address whose flows were not read.
	leftScope atomic.Bool

	// These are filled when first needed, which is not while packets are followed.
	pods        map[podsOn]*pods
	movedInputs map[uint64]bool
	addresses   map[netip.Addr]bool
}

// obstacle says why the evidence does not let packets be followed, if it does not.
// Its status is notFollowed if nobody gave what is lacking, and otherwise inconclusive.
func obstacle(pass *analysis.Pass) outcome {
	lacksBinding := func(port ovsdb.Row) bool { return pass.Topology().Ports[port.String("name")] == nil }
	namesPorts := slices.ContainsFunc(pass.Bridge.Tables[0], (*openflow.Flow).NamesPort)
	switch {
	case pass.Topology().LacksPortKeys:
		return because(notFollowed, "the capture is from a release that did not save the ports' keys")
	case pass.Skewed:
		return because(inconclusive, "the northbound file is cut off before the southbound one's last change")
	case pass.Southbound.Torn() && slices.ContainsFunc(pass.Northbound.Rows("Logical_Switch_Port"), lacksBinding):
		return because(inconclusive, "the southbound database's file is cut off, and lacks ports")
	case pass.Coverage.Flows < evidence.OpenEnded || pass.Coverage.Headless():
		return because(notFollowed, "the flow dump is not whole") // which the check of the evidence reports
	case namesPorts && pass.Local.Snapshot == nil:
		return because(notFollowed, "the flow dump names ports, and there is no conf.db; dump it with --no-names")
	case namesPorts:
		return because(inconclusive, "the flow dump names ports that conf.db lacks; dump it with --no-names")
	case pass.Topology().Stages().Egress.First == topology.NoTable:
		return because(inconclusive, "the flow dump has no flows of the egress stages")
	}
	return outcome{}
}

// newChecker needs evidence without an obstacle.
func newChecker(pass *analysis.Pass) *checker {
	c := &checker{
		Network: pass.Topology(), pass: pass, bridge: pass.Bridge, stages: pass.Topology().Stages(),
		local: map[*topology.Datapath]*expect.Datapath{}, pods: map[podsOn]*pods{},
		disabledRouters: findDisabledRouters(pass.Northbound),
	}
	for _, dp := range pass.Datapaths {
		c.local[c.ByKey[dp.Key]] = dp
	}
	mayBeHere := func(link *topology.Port) bool { return c.EndsHere(link.Peer) || isUnbound(link.Peer) }
	for _, d := range c.Datapaths {
		if len(d.Localnets) > 0 && slices.ContainsFunc(d.Links, mayBeHere) {
			c.physical = append(c.physical, d)
		}
	}
	c.statelessACLs = slices.ContainsFunc(pass.Northbound.Rows("ACL"), func(row ovsdb.Row) bool {
		return row.String("action") == "allow-stateless"
	})
	c.logical = sync.OnceValue(func() map[uint64]ovsdb.Row {
		rows := map[uint64]ovsdb.Row{}
		for _, row := range c.logicalRows().Rows("Logical_Flow") {
			rows[cookieOf(row)] = row
		}
		return rows
	})
	c.findLostRoutes()
	c.reportedMissing = map[uint64]bool{}
	for _, f := range pass.Results[vip.Check.Name].Findings {
		if f.Kind == report.DatapathMissing {
			c.reportedMissing[f.DatapathKey] = true
		}
	}
	return c
}

// logicalRows has the most logical flows that were read.
func (c *checker) logicalRows() *ovsdb.Snapshot {
	return cmp.Or(c.pass.DeliveryFlows, c.pass.Southbound)
}

// isInUse reports whether addr is a VIP or a backend.
func (c *checker) isInUse(addr netip.Addr) bool {
	if c.addresses == nil {
		c.addresses = map[netip.Addr]bool{}
		for _, vips := range c.pass.VIPs {
			for _, v := range vips {
				c.noteIfExternal(v.Addr.Addr())
				for _, backend := range v.Backends {
					c.noteIfExternal(backend.Addr())
				}
			}
		}
	}
	return c.addresses[addr]
}

// noteIfExternal keeps only the addresses that could be taken for an outside client's.
func (c *checker) noteIfExternal(addr netip.Addr) {
	if slices.ContainsFunc(c.physical, func(d *topology.Datapath) bool { return d.Segment.OnLink(addr) }) {
		c.addresses[addr] = true
	}
}

// serves reports whether a datapath of this node has a VIP for a destination.
func (c *checker) serves(d *topology.Datapath, protocol uint8, to netip.AddrPort) bool {
	key, local := ovn.NewVIPKey(to, protocol), c.local[d]
	if local == nil {
		return false
	}
	return local.Serves(key) || local.Serves(key.Portless())
}

func cookieOf(row ovsdb.Row) uint64 { return uint64(tables.Cookie(row.UUID)) }

func isUnbound(p *topology.Port) bool { return p.ChassisPort().Chassis == nil }

// isElsewhere reports whether p is bound to another chassis.
func (c *checker) isElsewhere(p *topology.Port) bool { return p.Chassis != nil && p.Chassis != c.Self }
