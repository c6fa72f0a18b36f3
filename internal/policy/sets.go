package policy

import (
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// sets are the address sets and the port groups, by their southbound names.
type sets struct {
	addresses, ports map[string][]string
	expander         *match.Expander
}

func newSets(addresses, ports map[string][]string) *sets {
	return &sets{addresses, ports, match.NewExpander(addresses)}
}

func membersByName(rows []ovsdb.Row, column string) map[string][]string {
	members := make(map[string][]string, len(rows))
	for _, row := range rows {
		members[row.String("name")] = row.Strings(column)
	}
	return members
}

func southboundSets(south *ovsdb.Snapshot) *sets {
	return newSets(
		membersByName(south.Rows("Address_Set"), "addresses"), membersByName(south.Rows("Port_Group"), "ports"))
}

// northboundSets begins with the southbound address sets, since ovn-northd makes some of its
// own. Those of a port group's addresses gain the members that they lack.
func (r *rows) northboundSets(north *ovsdb.Snapshot) *sets {
	addresses, ports := maps.Clone(r.south.addresses), map[string][]string{}
	for _, g := range r.groups {
		name := g.String("name")
		ipv4, ipv6 := slices.Clip(addresses[name+"_ip4"]), slices.Clip(addresses[name+"_ip6"])
		for d, members := range g.members {
			if len(members) > 0 {
				ports[groupOn(d, name)] = members
			}
			for _, member := range members {
				for _, a := range r.vifAddresses(member) {
					if a.Addr().Is4() {
						ipv4 = append(ipv4, a.Addr().String())
					} else {
						ipv6 = append(ipv6, a.Addr().String())
					}
				}
			}
		}
		addresses[name+"_ip4"], addresses[name+"_ip6"] = ipv4, ipv6
	}
	maps.Copy(addresses, membersByName(north.Rows("Address_Set"), "addresses"))
	return newSets(addresses, ports)
}

func (r *rows) vifAddresses(name string) []topology.Address {
	if p := r.network.Ports[name]; p != nil && p.Type == topology.VIF {
		return p.Addresses
	}
	return nil
}

// A scope resolves the ports that the ACLs of one switch name.
type scope struct {
	*sets
	network  *topology.Network
	datapath *topology.Datapath
}

// Port leaves open a group's member on another chassis: ovn-controller keeps only the local ones.
func (s scope) Port(_, name string, grouped bool) (uint32, match.Presence) {
	p := s.network.Ports[name]
	if p == nil || p.Datapath != s.datapath {
		return 0, match.Absent
	}
	isWorkload := p.Type == topology.VIF || p.Type == topology.Remote
	if grouped && isWorkload && p.Carrier().Chassis != s.network.Self {
		return uint32(p.Key), match.Possible
	}
	return uint32(p.Key), match.Present
}

func (s scope) PortGroup(name string) ([]string, bool) {
	ports, ok := s.ports[groupOn(s.datapath, name)]
	return ports, ok
}

func (s scope) Resident(name string) match.Presence {
	if p := s.network.Ports[name]; p != nil && p.Chassis == s.network.Self {
		return match.Present
	}
	return match.Absent
}
