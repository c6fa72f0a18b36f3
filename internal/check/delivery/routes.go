package delivery

import (
	"net/netip"
	"regexp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A route is a logical flow that routes a prefix of the main routing table.
// A pod of another interconnect zone has no port here, so only its route
// tells a lost flow from a backend that was never reachable.
type route struct {
	router   *topology.Datapath
	row      ovsdb.Row
	prefix   netip.Prefix
	bySource bool
}

var routeMatch = regexp.MustCompile(`^(?:reg7 == 0 && )?ip[46]\.(dst|src) == (\S+)$`)

var routeOutport = regexp.MustCompile(`outport = "([^"]+)"`)

// leadsInward reports whether a route by destination is known to keep packets off the physical networks.
func (c *checker) leadsInward(r *route) bool {
	found := routeOutport.FindStringSubmatch(r.row.String("actions"))
	if found == nil || r.bySource {
		return false
	}
	out := c.Ports[found[1]]
	return out != nil && out.Peer != nil && len(out.Peer.Datapath.Localnets) == 0
}

func (r route) covers(t openflow.Tuple) bool {
	if r.bySource {
		return r.prefix.Contains(t.Src.Addr())
	}
	return r.prefix.Contains(t.Dst.Addr())
}

// findLostRoutes gives each router on the bridge the routes that have no flow.
func (c *checker) findLostRoutes() {
	c.lostRoutes = map[*topology.Datapath][]route{}
	installed := map[*topology.Datapath]map[uint64]bool{}
	for _, row := range c.pass.Southbound.Rows("Logical_Flow") {
		if topology.StageName(row) != tables.Routing {
			continue
		}
		table := c.stages.TableOf(row)
		for _, d := range c.DatapathsOf(row) {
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
			if prefix, ok := portaddr.ParseIP(found[2]); ok {
				r := route{d, row, prefix, found[1] == "src"}
				c.lostRoutes[d] = append(c.lostRoutes[d], r)
			}
		}
	}
	for _, routes := range c.lostRoutes {
		slices.SortStableFunc(routes, func(a, b route) int { return b.row.Int("priority") - a.row.Int("priority") })
	}
}

// outranking returns the lost route that a packet should have taken instead of the flow that it did.
func outranking(lost []route, lookup *openflow.Lookup) *route {
	for i, r := range lost {
		wouldWin := lookup.Flow == nil || r.row.Int("priority") > int(lookup.Flow.Priority)
		if wouldWin && r.covers(lookup.Packet.Tuple()) {
			return &lost[i]
		}
	}
	return nil
}

// hasLostRouteTo reports whether any router lacks the flow of a route to addr.
func (c *checker) hasLostRouteTo(addr netip.Addr) bool {
	for _, routes := range c.lostRoutes {
		if slices.ContainsFunc(routes, func(r route) bool { return !r.bySource && r.prefix.Contains(addr) }) {
			return true
		}
	}
	return false
}
