package trust

import (
	"fmt"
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
	logical, whole := evidence.HasLogicalFlows(t.Bridge), t.Coverage.Flows == evidence.Whole
	noStages := whole || t.Coverage.LastTable < ovn.FirstStage
	if !logical && noStages && len(t.Bridge.Tables[0]) > 0 {
		idle := t.Registered && len(t.Datapaths) == 0
		if idle || t.ownPorts(t.Bridge.Tables[0]) > 0 {
			return ""
		}
		return "the dump has no flows of any logical datapath: it is another bridge's, or it is cut"
	}
	if !logical && !whole && len(t.Bridge.Tables[ovn.FirstStage]) > 0 {
		return "the dump's flows match no metadata, which plain OpenFlow 1.0 cannot show: dump them with -O OpenFlow15"
	}
	if logical && len(t.Placement.Datapaths) == 0 {
		return "the bridge has flows of logical datapaths, and the databases have none"
	}
	if t.defaultsAreForeign() {
		return "the bridge's default flows were not made from this southbound database: " +
			"the dump is another node's or another deployment's"
	}
	if other := t.otherChassis(); other != "" {
		return fmt.Sprintf("the bridge has the ports of the chassis %q and none of %q: the dump is another node's",
			other, t.Chassis)
	}
	return t.foreignGroups()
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
			if f.Priority == 0 && f.Cookie != 0 {
				foreign = true
			}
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
	ports := t.workloadPorts(t.Bridge.Tables[0])
	if t.Registered && len(ports) > 0 && t.ownPorts(t.Bridge.Tables[0]) == 0 {
		return ports[0].Chassis[0]
	}
	return ""
}
