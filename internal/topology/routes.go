package topology

import (
	"iter"
	"net/netip"
	"regexp"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// A Route is a logical flow that routes a prefix.
type Route struct {
	Router   *Datapath
	Prefix   netip.Prefix
	BySource bool
	// Main is set if it is of the main routing table, and for packets from any port.
	Main bool
	// NextHop is not valid for a subnet of the router's own. Neither it nor Outport is set where there are several.
	NextHop netip.Addr
	Outport string
}

var (
	routeMatch   = regexp.MustCompile(`^(.*)\bip[46]\.(dst|src) == (\S+)$`)
	routeActions = regexp.MustCompile(`\b(?:xx)?reg0 = ([^;]+);.* outport = "([^"]*)"`)
)

// ParseRoute reads a row of the routing stage. It leaves the Router nil.
func ParseRoute(flow ovsdb.Row) (r Route, ok bool) {
	found := routeMatch.FindStringSubmatch(flow.String("match"))
	if found == nil {
		return r, false
	}
	r.Prefix, ok = portaddr.ParseIP(found[3])
	r.Main, r.BySource = found[1] == "" || found[1] == "reg7 == 0 && ", found[2] == "src"
	if hop := routeActions.FindStringSubmatch(flow.String("actions")); hop != nil {
		r.NextHop, _ = netip.ParseAddr(hop[1]) // or it is "ip4.dst"
		r.Outport = hop[2]
	}
	return r, ok
}

// Routes yields those of all routers. The evidence must be n's own.
func (n *Network) Routes(e *evidence.Evidence) iter.Seq[Route] {
	return func(yield func(Route) bool) {
		for _, row := range e.Southbound.Rows("Logical_Flow") {
			if StageName(row) != tables.Routing {
				continue
			}
			r, ok := ParseRoute(row)
			for _, r.Router = range n.DatapathsOf(row) {
				if ok && !yield(r) {
					return
				}
			}
		}
	}
}

func (n *Network) findRouted(e *evidence.Evidence) map[netip.Prefix]bool {
	routed := map[netip.Prefix]bool{}
	for r := range n.Routes(e) {
		if !r.BySource {
			routed[r.Prefix.Masked()] = true
		}
	}
	return routed
}

// IsBeyond reports whether an address is outside a segment's subnets, and some router has more than a default route to it.
func (n *Network) IsBeyond(s *Segment, ip netip.Addr) bool {
	if len(s.RouterPorts) == 0 || s.OnLink(ip) {
		return false
	}
	for bits := 1; bits <= ip.BitLen(); bits++ {
		if n.routed()[netip.PrefixFrom(ip, bits).Masked()] {
			return true
		}
	}
	return false
}
