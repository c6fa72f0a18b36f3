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
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A checker is what all connections of one check share.
type checker struct {
	*network
	pass   *analysis.Pass
	bridge *openflow.Bridge
	stages *stages
	// lostRoutes are those of all routers.
	lostRoutes []route

	// reportedMissing are the keys of the datapaths that have the error datapath-missing.
	reportedMissing map[uint64]bool

	// logical has the logical flows that were read, by cookie.
	logical func() map[uint64]ovsdb.Row
	blame   blame
	// leftScope is set if a packet went to an address whose flows were not read.
	leftScope atomic.Bool

	// These are filled when first needed, which is not while packets are followed.
	pods        map[podsOn]*pods
	movedInputs map[uint64]bool
	addresses   map[netip.Addr]bool
}

// newChecker returns why not, if the evidence does not let packets be followed.
func newChecker(pass *analysis.Pass) (c *checker, whyNot string) {
	local := pass.Local.Snapshot
	switch ports := pass.Southbound.Rows("Port_Binding"); {
	case local == nil:
		return nil, "the evidence lacks the node's Open_vSwitch database (conf.db)"
	case len(ports) > 0 && ports[0].Int("tunnel_key") == 0:
		return nil, "the capture is from a release that did not save the ports' keys"
	case pass.Skewed || local.TornBefore(pass.Southbound) || pass.Southbound.TornBefore(local):
		return nil, "a database file is cut off, and may lack ports"
	case pass.Coverage.Flows < evidence.OpenEnded || pass.Coverage.Headless():
		return nil, "the flow dump is not whole"
	case slices.ContainsFunc(pass.Bridge.Tables[0], (*openflow.Flow).NamesPort):
		return nil, "the flow dump names ports that conf.db lacks; dump it with --no-names"
	}
	c = &checker{pass: pass, bridge: pass.Bridge, stages: newStages(pass.Southbound, pass.Bridge), pods: map[podsOn]*pods{}}
	if c.stages == nil {
		return nil, "the flow dump has no flows of the egress stages"
	}
	c.network = newNetwork(pass.Node)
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
	return c, ""
}

// logicalRows has the most logical flows that were read.
func (c *checker) logicalRows() *ovsdb.Snapshot { return cmp.Or(c.pass.WayFlows, c.pass.Southbound) }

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
	if slices.ContainsFunc(c.physical, func(d *datapath) bool { return d.onLink(addr) }) {
		c.addresses[addr] = true
	}
}
