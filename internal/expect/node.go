// Package expect works out what a node should do: which datapaths are local,
// which backends each VIP has there, and what its group should be.
package expect

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A Node is what one chassis should do, with the evidence that says so. It
// does not change, so goroutines may share it.
type Node struct {
	*evidence.Evidence
	Coverage evidence.Coverage
	// Registered is set if the southbound database lists the chassis.
	Registered bool
	// VIPs has those of every load balancer, local or not.
	VIPs map[*ovnnb.LoadBalancer][]*VIP
	// Datapaths are those that the chassis must have, and those that it has
	// anyway: ovn-controller keeps one whose last local port has gone.
	Datapaths []*Datapath
	// Placed are the northbound switches and routers that the southbound database has.
	Placed map[*ovnnb.Datapath]bool
	// Logical returns the logical flows that were read. It needs a Placement.
	Logical func() *ovn.LogicalIndex
	// Topology returns the model of the network. It needs the southbound rows.
	Topology func() *topology.Network

	// vipPorts names the ports that reserve each address for one of Octavia's VIPs.
	vipPorts func() map[netip.Addr][]string
	pods     func() map[serviceBackend]string
}

// New works out what the evidence asks of its chassis.
func New(e *evidence.Evidence) *Node {
	n := &Node{
		Evidence: e, Coverage: e.Coverage(), Placed: map[*ovnnb.Datapath]bool{},
		VIPs: make(map[*ovnnb.LoadBalancer][]*VIP, len(e.Intent.LoadBalancers)),
	}
	n.pods = sync.OnceValue(func() map[serviceBackend]string { return indexPods(e.Kubernetes) })
	n.vipPorts = sync.OnceValue(func() map[netip.Addr][]string { return findVIPPorts(e.Northbound) })
	n.Topology = sync.OnceValue(func() *topology.Network { return topology.New(e) })
	var known *health
	if p := e.Placement; p != nil {
		known = ptr.To(newHealth(p))
		n.Registered = slices.ContainsFunc(p.Chassis, func(c ovnsb.Chassis) bool { return c.Name == e.Chassis })
		// northd's copy of the variables is what ovn-controller expands.
		n.Logical = sync.OnceValue(func() *ovn.LogicalIndex {
			return ovn.IndexLogicalFlows(p.Flows, p.Variables[e.Chassis])
		})
	}
	for _, lb := range e.Intent.LoadBalancers {
		n.resolve(lb, known)
	}
	for _, dp := range e.Intent.Datapaths {
		for _, lb := range dp.LoadBalancers {
			for _, v := range n.resolve(lb, known) {
				v.Attached = true
			}
		}
	}
	if e.Placement != nil {
		n.findDatapaths()
	}
	return n
}

// resolve returns a load balancer's VIPs. Without a Placement, h is nil.
func (n *Node) resolve(lb *ovnnb.LoadBalancer, h *health) []*VIP {
	vips, done := n.VIPs[lb]
	if done {
		return vips
	}
	for _, written := range lb.VIPs {
		v := Resolve(lb, written, n.Intent.Variables[n.Chassis])
		if h != nil && v.HealthChecked {
			v.applyHealth(*h)
		}
		if h != nil && lb.Distributed && n.honoursDistributed(v) {
			v.distribute(*h, n.Chassis)
		}
		if h != nil && lb.PreferLocal {
			v.prefer(*h, n.Chassis)
		}
		vips = append(vips, v)
	}
	n.VIPs[lb] = vips
	return vips
}

// honoursDistributed tells by its logical flow whether northd knows the option.
// One that does not lists all backends in the usual action.
func (n *Node) honoursDistributed(v *VIP) bool {
	flows := n.Logical().Deciding[v.ID]
	return slices.ContainsFunc(flows, func(l *ovn.LogicalFlow) bool { return l.Distributed }) || noneBalances(flows)
}

func (n *Node) findDatapaths() {
	p := n.Placement
	pipelines := map[bool]*ovn.Pipeline{false: ovn.NewPipeline(p.Stages, false), true: ovn.NewPipeline(p.Stages, true)}
	required, intentOf := p.Local(n.Chassis, n.Interfaces), n.intents()
	redirects := map[uint64][]ovnsb.Port{}
	resident := map[string]bool{}
	for _, port := range p.Ports {
		if port.Type == "chassisredirect" {
			redirects[port.Datapath] = append(redirects[port.Datapath], port)
		} else if slices.Contains(port.Chassis, n.Chassis) {
			resident[port.Name] = true
		}
	}
	everywhere := n.Bridge == nil && n.Chassis == ""

	for _, row := range p.Datapaths {
		dp := &Datapath{Datapath: row, Pipeline: pipelines[row.Router], Intent: intentOf(row), resident: resident}
		_, isRequired := slices.BinarySearch(required, dp.Key)
		movedAway := n.Registered && dp.Intent.Chassis != "" && dp.Intent.Chassis != n.Chassis
		lingers := n.Bridge != nil && n.Bridge.HasMetadata(ovn.FirstStage, dp.Key) && !movedAway
		if !isRequired && !lingers && !everywhere {
			continue
		}
		// From 25.03 a switch has such a port too, and still balances everywhere.
		if !dp.Router {
			delete(redirects, dp.Key)
		}
		for _, port := range redirects[dp.Key] {
			dp.Redirects = append(dp.Redirects, port.Name)
			if everywhere || slices.Contains(port.Chassis, n.Chassis) {
				dp.Active = append(dp.Active, port.Name)
			}
		}
		dp.byKey = make(map[ovn.VIPKey]int, len(dp.Intent.LoadBalancers))
		dp.Served = make([][]*VIP, 0, len(dp.Intent.LoadBalancers))
		for _, lb := range dp.Intent.LoadBalancers {
			for _, v := range n.VIPs[lb] {
				dp.serve(v)
			}
		}
		if n.Bridge != nil && dp.Pipeline != nil {
			dp.Installed = ovn.FlowsOf(n.Bridge, dp.Pipeline, dp.Key)
		}
		n.Datapaths = append(n.Datapaths, dp)
	}
}

// intents returns a finder of a datapath's northbound row, by name if it has no UUID.
func (n *Node) intents() func(ovnsb.Datapath) *ovnnb.Datapath {
	type datapathID struct {
		uuid, name string
		router     bool
	}
	rows := map[datapathID]*ovnnb.Datapath{}
	for i := range n.Intent.Datapaths {
		row := &n.Intent.Datapaths[i]
		rows[datapathID{uuid: row.UUID}], rows[datapathID{name: row.Name, router: row.Router}] = row, row
	}
	return func(dp ovnsb.Datapath) *ovnnb.Datapath {
		id := datapathID{uuid: dp.NorthboundUUID}
		if id.uuid == "" {
			id = datapathID{name: dp.Name, router: dp.Router}
		}
		if row := rows[id]; row != nil {
			n.Placed[row] = true
			return row
		}
		return &ovnnb.Datapath{}
	}
}

// LogicalFlows returns the flows that decide a VIP on a datapath, and whether
// finding none would mean that there is none.
func (n *Node) LogicalFlows(dp *Datapath, key ovn.VIPKey) (flows []*ovn.LogicalFlow, known bool) {
	flows = dp.Applying(n.Logical().Deciding[key])
	return flows, n.Coverage.AllLogicalFlows || len(flows) > 0
}

// Origin returns the current logical flow that f was made from, if any.
func (n *Node) Origin(dp *Datapath, f *openflow.Flow) *ovn.LogicalFlow {
	for _, l := range dp.Applying(n.Logical().ByCookie[uint32(f.Cookie)]) {
		if l.Stage == dp.Names[f.Table] && l.Priority == int(f.Priority) {
			return l
		}
	}
	return nil
}

// FlowRequest asks for a load balancer's logical flows or, if those were read
// and did not decide, for all.
func (n *Node) FlowRequest(lb *ovnnb.LoadBalancer) evidence.FlowRequest {
	if lb.UUID == "" || n.Logical().Hints[tables.Hint(lb.UUID)] {
		return evidence.FlowRequest{All: true}
	}
	return evidence.FlowRequest{Balancers: []string{lb.UUID}}
}
