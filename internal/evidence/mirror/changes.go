package mirror

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// Changes say which VIPs may fare differently than at the last Update.
type Changes struct {
	// Addresses are those of such VIPs, among others that do no harm. The zero
	// address stands for the VIPs that have none.
	Addresses map[netip.Addr]bool
	// Shared is set if something changed that any VIP may depend on, such as a
	// port, or a flow that is not for one address.
	Shared bool

	// Asked has when the northbound database changed a VIP, and Installed when
	// the bridge last changed a flow that names an address.
	Asked     map[netip.AddrPort]time.Time
	Installed map[netip.Addr]time.Time
}

// A version is the decoded databases at one moment.
type version struct {
	intent    *ovnnb.Intent
	placement *ovnsb.Placement
	chassis   string
}

// changesBetween works out what rows and flows can touch.
func changesBetween(before, after version, rows []ovsdb.Change, flows []wire.Change) Changes {
	c := Changes{Addresses: map[netip.Addr]bool{}, Asked: map[netip.AddrPort]time.Time{},
		Installed: map[netip.Addr]time.Time{}}
	for _, row := range rows {
		c.addRow(before, after, row)
	}
	roles := map[netip.Addr]role{}
	for addr := range c.Addresses {
		roles[addr] = asBackend
	}
	for addr := range c.Asked {
		roles[addr.Addr()] = asVIP
	}
	for _, change := range flows {
		for _, addr := range ovnflow.Addresses(change.Flow.Match) {
			c.Addresses[addr] = true
			if change.At.After(c.Installed[addr]) {
				c.Installed[addr] = change.At
			}
		}
	}
	c.addUsers(after, roles)
	if len(flows) == 0 {
		return c
	}

	// A flow that names a VIP or a backend meets only that one's packets, unless
	// that is also a client or a next hop. Any other address may be on anyone's
	// way, as that of a NAT rule is.
	clients := after.clients()
	for _, change := range flows {
		match := change.Flow.Match
		confines := func(addr netip.Addr) bool {
			if roles[addr] == asBackend {
				return !clients[addr] && !ovnflow.MayBeNextHop(match, addr)
			}
			return !clients[addr] && roles[addr] == asVIP
		}
		c.Shared = c.Shared || !slices.ContainsFunc(ovnflow.Addresses(match), confines)
	}
	return c
}

// A role is what an address is to the load balancers. Zero is nothing.
type role uint8

const (
	asBackend role = iota + 1
	asVIP
)

func (c *Changes) addRow(before, after version, row ovsdb.Change) {
	switch columns := row.Columns(); {
	case row.Table == "Load_Balancer": // the southbound table of this name is not followed
		c.addBalancer(before, after, row.UUID(), row.At, slices.Equal(columns, []string{"vips"}))
	case slices.Equal(columns, []string{"load_balancer"}): // of a switch, a router or a group
		old, current := row.Old.Strings("load_balancer"), row.New.Strings("load_balancer")
		for _, uuid := range slices.Concat(without(old, current), without(current, old)) {
			c.addBalancer(before, after, uuid, row.At, false)
		}
	case row.Table == "Bridge" && slices.Equal(columns, []string{"external_ids"}):
		c.Shared = c.Shared || !maps.Equal(bridgeSettings(row.Old), bridgeSettings(row.New))
	case row.Table == "Service_Monitor":
		for _, text := range []string{row.Old.String("ip"), row.New.String("ip")} {
			if backend, err := netip.ParseAddr(text); err == nil {
				c.Addresses[backend] = true
			}
		}
	default:
		c.Shared = true
	}
}

// bridgeSettings leaves out the counter that ovn-controller writes each time someone waits for it.
func bridgeSettings(bridge ovsdb.Row) map[string]string {
	ids := maps.Collect(bridge.Pairs("external_ids"))
	delete(ids, "ovn-nb-cfg")
	delete(ids, "ovn-nb-cfg-ts")
	return ids
}

// without returns the members of one sorted set that another lacks.
func without(set, others []string) (rest []string) {
	for _, member := range set {
		for len(others) > 0 && others[0] < member {
			others = others[1:]
		}
		if len(others) == 0 || others[0] != member {
			rest = append(rest, member)
		}
	}
	return rest
}

// addBalancer adds a load balancer's old and new VIPs. If only that column
// changed, it spares the rest: Kube-OVN keeps all Services in a few rows.
func (c *Changes) addBalancer(before, after version, uuid string, at time.Time, onlyVIPs bool) {
	sides := []version{before, after}
	for i, side := range sides {
		lb := side.balancer(uuid)
		same := map[string]string{}
		for _, v := range sides[1-i].balancer(uuid).VIPs {
			same[v.Key] = v.Value
		}
		for _, v := range lb.VIPs {
			if value, ok := same[v.Key]; ok && value == v.Value && onlyVIPs {
				continue
			}
			v, _ = lb.Expand(v, side.intent.Variables[side.chassis])
			c.Addresses[v.Addr.Addr()], c.Asked[v.Addr] = true, at
			if lb.Affinity { // VIPs with one backend share its flows for returning clients
				for _, backend := range v.Backends {
					c.Addresses[backend.Addr()] = true
				}
			}
		}
	}
}

// addUsers adds the VIPs that have one of the addresses as a backend, and notes
// the addresses' roles.
func (c *Changes) addUsers(now version, roles map[netip.Addr]role) {
	variables := now.intent.Variables[now.chassis]
	// A VIP may be another's backend in turn.
	for before := 0; len(c.Addresses) > before; {
		before = len(c.Addresses)
		for _, lb := range now.intent.LoadBalancers {
			for _, v := range lb.VIPs {
				v, _ = lb.Expand(v, variables)
				for _, backend := range v.Backends {
					if c.Addresses[backend.Addr()] {
						roles[backend.Addr()], c.Addresses[v.Addr.Addr()] = max(roles[backend.Addr()], asBackend), true
					}
				}
				if c.Addresses[v.Addr.Addr()] {
					roles[v.Addr.Addr()] = asVIP
				}
			}
		}
	}
}

// balancer returns an empty one if there is no such row.
func (v version) balancer(uuid string) *ovnnb.LoadBalancer {
	all := v.intent.LoadBalancers
	byUUID := func(lb *ovnnb.LoadBalancer, uuid string) int { return cmp.Compare(lb.UUID, uuid) }
	if i, ok := slices.BinarySearchFunc(all, uuid, byUUID); ok {
		return all[i]
	}
	return &ovnnb.LoadBalancer{}
}

// clients returns the addresses that a connection to any VIP may come from:
// those of the node's pods, and those of routers, which translate sources.
func (v version) clients() map[netip.Addr]bool {
	clients := map[netip.Addr]bool{}
	for _, port := range v.placement.Ports {
		isWorkload := port.Type == "" || port.Type == "remote"
		if isWorkload && !slices.Contains(port.Chassis, v.chassis) {
			continue
		}
		for _, ip := range portaddr.IPs(port.Addresses) {
			clients[ip.Addr()] = true
		}
	}
	return clients
}
