package follow

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A route is one of a main routing table.
// A pod of another interconnect zone has no port here, so only its route
// tells a lost flow from a backend that was never reachable.
type route struct {
	topology.Route
	row ovsdb.Row
}

// leadsInward reports whether a route by destination is known to keep packets off the physical networks.
func (n *Node) leadsInward(r *route) bool {
	out := n.Ports[r.Outport]
	return !r.BySource && out != nil && out.Peer != nil && len(out.Peer.Datapath.Localnets) == 0
}

func (r route) covers(t openflow.Tuple) bool {
	if r.BySource {
		return r.Prefix.Contains(t.Src.Addr())
	}
	return r.Prefix.Contains(t.Dst.Addr())
}

// findLostRoutes gives each router on the bridge the routes that have no flow.
func (n *Node) findLostRoutes() {
	n.lostRoutes = map[*topology.Datapath][]route{}
	installed := map[*topology.Datapath]map[uint64]bool{}
	for _, row := range n.sample.Southbound.Rows("Logical_Flow") {
		if topology.StageName(row) != tables.Routing {
			continue
		}
		table := n.stages.TableOf(row)
		for _, d := range n.DatapathsOf(row) {
			if !n.bridge.HasMetadata(ovn.FirstStage, d.Key) {
				continue
			}
			if installed[d] == nil {
				installed[d] = n.cookiesIn(tableOn{d, table})
			}
			if installed[d][cookieOf(row)] {
				continue
			}
			if r, ok := topology.ParseRoute(row); ok && r.Main {
				r.Router = d
				n.lostRoutes[d] = append(n.lostRoutes[d], route{r, row})
			}
		}
	}
	for _, routes := range n.lostRoutes {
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

// HasLostRouteTo reports whether any router lacks the flow of a route to addr.
func (n *Node) HasLostRouteTo(addr netip.Addr) bool {
	for _, routes := range n.lostRoutes {
		if slices.ContainsFunc(routes, func(r route) bool { return !r.BySource && r.Prefix.Contains(addr) }) {
			return true
		}
	}
	return false
}
