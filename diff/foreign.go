package diff

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// foreignDump says why the flows are not this node's, if they are not.
// Cookies tell: they are the UUIDs of southbound rows.
func (c *comparison) foreignDump() string {
	if c.evidence.empty {
		return ""
	}
	logical := false
	for f := range c.bridge.Flows() {
		if _, logical = f.Match.Exact(openflow.Metadata.All()); logical {
			break
		}
	}
	if !logical && (c.bridge.Whole || c.evidence.last < firstStage) && len(c.bridge.Tables[0]) > 0 {
		if idle := c.registered && len(c.sites) == 0; idle || c.ownPorts(c.bridge.Tables[0]) > 0 {
			return ""
		}
		return "the dump has no flows of any logical datapath: it is another bridge's, or it is cut"
	}
	if !logical && !c.bridge.Whole && len(c.bridge.Tables[firstStage]) > 0 {
		return "the dump's flows match no metadata, which plain OpenFlow 1.0 cannot show: dump them with -O OpenFlow15"
	}
	if c.defaultsAreForeign() {
		return "the bridge's default flows were not made from this southbound database: the dump is another node's or another deployment's"
	}
	if other := c.otherChassis(); other != "" {
		return fmt.Sprintf("the bridge has the ports of the chassis %q and none of %q: the dump is another node's", other, c.in.Chassis)
	}
	if c.foreignGroups() {
		return "most flows lead to groups with other VIPs' backends: the group dump is another node's, or ovn-controller restarted between the dumps"
	}
	return ""
}

func (c *comparison) defaultsAreForeign() bool {
	known := map[uint64]bool{}
	for _, stage := range c.in.Placement.Stages {
		for _, cookie := range stage.Cookies {
			known[uint64(cookie)] = true
		}
	}
	foreign := false
	for _, stage := range c.in.Placement.Stages {
		for _, f := range c.bridge.Tables[stage.Table] {
			if known[f.Cookie] {
				return false
			}
			foreign = foreign || f.Priority == 0 && f.Cookie != 0
		}
	}
	return foreign && len(known) > 0
}

// workloadPorts returns the workloads' ports that have a flow among flows.
func (c *comparison) workloadPorts(flows []*openflow.Flow) (ports []ovnsb.Port) {
	cookies := make(map[uint64]bool, len(flows))
	for _, f := range flows {
		cookies[f.Cookie] = true
	}
	for _, port := range c.in.Placement.Ports {
		if port.Type == "" && len(port.Chassis) > 0 && port.Cookie != 0 && cookies[uint64(port.Cookie)] {
			ports = append(ports, port)
		}
	}
	return ports
}

func (c *comparison) ownPorts(flows []*openflow.Flow) (n int) {
	for _, port := range c.workloadPorts(flows) {
		if slices.Contains(port.Chassis, c.in.Chassis) {
			n++
		}
	}
	return n
}

// otherChassis names the node whose ports are in table 0, if it is not this one.
func (c *comparison) otherChassis() string {
	if ports := c.workloadPorts(c.bridge.Tables[0]); c.registered && len(ports) > 0 && c.ownPorts(c.bridge.Tables[0]) == 0 {
		return ports[0].Chassis[0]
	}
	return ""
}

// foreignGroups reports whether most VIPs lead to the backends of others.
// Groups have no cookies, but each ovn-controller numbers them in its own order.
func (c *comparison) foreignGroups() bool {
	const fewest = 3 // two VIPs may really have swapped
	if c.bridge.Whole {
		return false // flows and groups were read together
	}
	type service struct {
		vip     vipKey
		backend netip.AddrPort
	}
	own, anyones := map[service]bool{}, map[netip.AddrPort]bool{}
	for _, entries := range c.entries {
		for _, e := range entries {
			for _, backend := range e.Backends {
				own[service{e.key, backend}], anyones[backend] = true, true
			}
		}
	}
	balanced, astray := map[vipKey]bool{}, map[vipKey]bool{}
	for f := range c.bridge.Flows() {
		f.Actions.Groups(func(id uint32) {
			key, named := flowKey(f)
			if g := c.bridge.Groups[id]; named && g != nil {
				balanced[key] = true
				if slices.ContainsFunc(backendsOf(nil, g), func(b netip.AddrPort) bool { return anyones[b] && !own[service{key, b}] }) {
					astray[key] = true
				}
			}
		})
	}
	return len(astray) >= fewest && 2*len(astray) > len(balanced)
}
