package delivery

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// A route is a logical flow that routes a prefix of the main routing table.
// A pod of another interconnect zone has no port here, so only its route
// tells a lost flow from a backend that was never reachable.
type route struct {
	row      ovsdb.Row
	prefix   netip.Prefix
	bySource bool
}

var routeMatch = regexp.MustCompile(`^(?:reg7 == 0 && )?ip[46]\.(dst|src) == (\S+)$`)

var routeOutport = regexp.MustCompile(`outport = "([^"]+)"`)

// leadsInward reports whether a route is known to keep packets off the physical networks.
func (n *network) leadsInward(r *route) bool {
	found := routeOutport.FindStringSubmatch(r.row.String("actions"))
	if found == nil {
		return false
	}
	out := n.ports[found[1]]
	return out != nil && out.peer != nil && len(out.peer.datapath.localnets) == 0
}

func (r route) covers(t openflow.Tuple) bool {
	if r.bySource {
		return r.prefix.Contains(t.Src.Addr())
	}
	return r.prefix.Contains(t.Dst.Addr())
}

// findLostRoutes gives each router on the bridge the routes that have no flow.
func (c *checker) findLostRoutes() {
	installed := map[*datapath]map[uint64]bool{}
	for _, row := range c.pass.Southbound.Rows("Logical_Flow") {
		if stageName(row) != tables.Routing {
			continue
		}
		table := c.stages.tableOf(row)
		for _, d := range c.datapathsOf(row) {
			if !c.bridge.HasMetadata(ovn.FirstStage, d.Key) {
				continue
			}
			if installed[d] == nil {
				installed[d] = c.cookiesIn(tableOn{d, table})
			}
			if installed[d][cookieOf(row)] {
				continue
			}
			found := routeMatch.FindStringSubmatch(row.String("match"))
			if found == nil {
				continue
			}
			if prefix, ok := parsePrefix(found[2]); ok {
				r := route{row, prefix, found[1] == "src"}
				d.lostRoutes, c.lostRoutes = append(d.lostRoutes, r), append(c.lostRoutes, r)
			}
		}
	}
	for d := range installed {
		slices.SortStableFunc(d.lostRoutes, func(a, b route) int { return cmp.Compare(b.row.Int("priority"), a.row.Int("priority")) })
	}
}

// datapathsOf returns those that a logical flow applies to.
func (n *network) datapathsOf(row ovsdb.Row) []*datapath {
	return n.scopes[cmp.Or(row.String("logical_datapath"), row.String("logical_dp_group"))]
}

// outranking returns the lost route that a packet should have taken instead of a flow.
func outranking(lost []route, winner *openflow.Flow, t openflow.Tuple) *route {
	for i, r := range lost {
		if r.covers(t) && (winner == nil || r.row.Int("priority") > int(winner.Priority)) {
			return &lost[i]
		}
	}
	return nil
}
