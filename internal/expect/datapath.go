package expect

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A Datapath is a switch or router on this chassis, with the VIPs that it should serve.
type Datapath struct {
	ovnsb.Datapath
	// Pipeline is nil if the southbound database names no balancing stage.
	*ovn.Pipeline
	Intent *ovnnb.Datapath // empty if the northbound row is gone

	// Redirects are its distributed gateway ports, and Active those bound here.
	Redirects, Active []string
	// resident has every port that is bound here, of any datapath.
	resident map[string]bool

	// Served has each VIP's [Datapath.Claims].
	Served [][]*VIP
	byKey  map[ovn.VIPKey]int
	// Unkeyed are the entries whose VIP is not an address.
	Unkeyed []*VIP

	// Installed is what the bridge has of it. It is nil without a dump or a Pipeline.
	Installed *ovn.DatapathFlows
}

// StandbyFor reports whether only other chassis balance v. A distributed VIP is balanced on every chassis.
func (dp *Datapath) StandbyFor(v *VIP) bool {
	return len(dp.Redirects) > 0 && len(dp.Active) == 0 && !v.Distributed
}

// PartlyActive reports whether only some gateway ports are bound here. Whether a VIP is then
// balanced here depends on the port that ovn-northd chose for it.
func (dp *Datapath) PartlyActive() bool {
	return len(dp.Active) > 0 && len(dp.Active) < len(dp.Redirects)
}

// Subject is empty for a nil datapath.
func (dp *Datapath) Subject() Subject {
	if dp == nil {
		return Subject{}
	}
	return Subject{Datapath: dp.Name, DatapathKey: dp.Key}
}

// Serves reports whether any load balancer here has the VIP.
func (dp *Datapath) Serves(key ovn.VIPKey) bool {
	_, ok := dp.byKey[key]
	return ok
}

// Claims returns the VIPs with this key: one, unless load balancers overlap.
func (dp *Datapath) Claims(key ovn.VIPKey) []*VIP {
	if i, ok := dp.byKey[key]; ok {
		return dp.Served[i]
	}
	return nil
}

func (dp *Datapath) serve(v *VIP) {
	v.Local = true
	switch i, ok := dp.byKey[v.ID]; {
	case !v.Addr.IsValid():
		dp.Unkeyed = append(dp.Unkeyed, v)
	case ok:
		dp.Served[i] = append(dp.Served[i], v)
	default:
		dp.byKey[v.ID] = len(dp.Served)
		dp.Served = append(dp.Served, []*VIP{v})
	}
}

// Applying keeps the logical flows that apply here on this chassis, highest priority first.
func (dp *Datapath) Applying(all []*ovn.LogicalFlow) (flows []*ovn.LogicalFlow) {
	for _, l := range all {
		onChassis := l.Resident == "" || slices.Contains(dp.Active, l.Resident) || dp.resident[l.Resident]
		if _, onDatapath := slices.BinarySearch(l.Datapaths, dp.Key); onDatapath && onChassis {
			flows = append(flows, l)
		}
	}
	slices.SortStableFunc(flows, func(a, b *ovn.LogicalFlow) int { return b.Priority - a.Priority })
	return flows
}
