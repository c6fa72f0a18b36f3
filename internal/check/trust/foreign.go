package trust

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// foreignDump says why the flows are not this node's, if they are not.
// Cookies tell: they are the UUIDs of southbound rows.
func (t *inspection) foreignDump() string {
	if t.Coverage.NoFlows {
		return ""
	}
	logical, whole := false, t.Coverage.Flows == evidence.Whole
	for f := range t.Bridge.Flows() {
		_, logical = f.Match.Exact(openflow.Metadata.All())
		if logical {
			break
		}
	}
	if !logical && (whole || t.Coverage.LastTable < ovn.FirstStage) && len(t.Bridge.Tables[0]) > 0 {
		if idle := t.Registered && len(t.Datapaths) == 0; idle || t.ownPorts(t.Bridge.Tables[0]) > 0 {
			return ""
		}
		return "the dump has no flows of any logical datapath: it is another bridge's, or it is cut"
	}
	if !logical && !whole && len(t.Bridge.Tables[ovn.FirstStage]) > 0 {
		return "the dump's flows match no metadata, which plain OpenFlow 1.0 cannot show: dump them with -O OpenFlow15"
	}
	if t.defaultsAreForeign() {
		return "the bridge's default flows were not made from this southbound database: the dump is another node's or another deployment's"
	}
	if other := t.otherChassis(); other != "" {
		return fmt.Sprintf("the bridge has the ports of the chassis %q and none of %q: the dump is another node's", other, t.Chassis)
	}
	if t.foreignGroups() {
		return "most flows lead to groups with other VIPs' backends: the group dump is another node's, or ovn-controller restarted between the dumps"
	}
	return ""
}

func (t *inspection) defaultsAreForeign() bool {
	known := map[uint64]bool{}
	for _, stage := range t.Placement.Stages {
		for _, cookie := range stage.Cookies {
			known[uint64(cookie)] = true
		}
	}
	foreign := false
	for _, stage := range t.Placement.Stages {
		for _, f := range t.Bridge.Tables[stage.Table] {
			if known[f.Cookie] {
				return false
			}
			foreign = foreign || f.Priority == 0 && f.Cookie != 0
		}
	}
	return foreign && len(known) > 0
}

// workloadPorts returns the workloads' ports that have a flow among flows.
func (t *inspection) workloadPorts(flows []*openflow.Flow) (ports []ovnsb.Port) {
	cookies := make(map[uint64]bool, len(flows))
	for _, f := range flows {
		cookies[f.Cookie] = true
	}
	for _, port := range t.Placement.Ports {
		if port.Type == "" && len(port.Chassis) > 0 && port.Cookie != 0 && cookies[uint64(port.Cookie)] {
			ports = append(ports, port)
		}
	}
	return ports
}

func (t *inspection) ownPorts(flows []*openflow.Flow) (n int) {
	for _, port := range t.workloadPorts(flows) {
		if slices.Contains(port.Chassis, t.Chassis) {
			n++
		}
	}
	return n
}

// otherChassis names the node whose ports are in table 0, if it is not this one.
func (t *inspection) otherChassis() string {
	if ports := t.workloadPorts(t.Bridge.Tables[0]); t.Registered && len(ports) > 0 && t.ownPorts(t.Bridge.Tables[0]) == 0 {
		return ports[0].Chassis[0]
	}
	return ""
}

// foreignGroups reports whether most VIPs lead to the backends of others.
// Groups have no cookies, but each ovn-controller numbers them in its own order.
func (t *inspection) foreignGroups() bool {
	const fewest = 3 // two VIPs may really have swapped
	if t.Coverage.Flows == evidence.Whole {
		return false // flows and groups were read together
	}
	type service struct {
		vip     ovn.VIPKey
		backend netip.AddrPort
	}
	own, anyones := map[service]bool{}, map[netip.AddrPort]bool{}
	for _, vips := range t.VIPs {
		for _, v := range vips {
			for _, backend := range v.Backends {
				own[service{v.ID, backend}], anyones[backend] = true, true
			}
		}
	}
	balanced, astray := map[ovn.VIPKey]bool{}, map[ovn.VIPKey]bool{}
	for f := range t.Bridge.Flows() {
		f.Actions.Groups(func(id uint32) {
			key, named := ovn.VIPOf(f)
			if g := t.Bridge.Groups[id]; named && g != nil {
				balanced[key] = true
				if slices.ContainsFunc(ovn.BackendsOf(nil, g), func(b netip.AddrPort) bool { return anyones[b] && !own[service{key, b}] }) {
					astray[key] = true
				}
			}
		})
	}
	return len(astray) >= fewest && 2*len(astray) > len(balanced)
}
