package follow

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/policy"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Node is one node's evidence, ready for packets. Followers may share it.
type Node struct {
	*topology.Network
	// Local has the datapaths that are on this node.
	Local map[*topology.Datapath]*expect.Datapath
	// LeftScope is set once a packet went to an address whose flows were not read.
	LeftScope atomic.Bool

	name   string
	sample *expect.Node
	bridge *openflow.Bridge
	stages *topology.Stages
	// physical are the switches with a localnet port, and localnets those ports that are plugged in here.
	physical  []*topology.Datapath
	localnets []*topology.Port
	// lostRoutes are each router's routes that the bridge lacks, highest priority first.
	lostRoutes map[*topology.Datapath][]route
	// disabledRouters has the row of each router that is disabled, by the names of its ports.
	disabledRouters map[string]ovsdb.Row

	// logical has the logical flows that were read, by cookie.
	logical func() map[uint64]ovsdb.Row
	// inUse has the VIPs and backends that could be taken for a client outside.
	inUse func() map[netip.Addr]bool
	// movedInputs has the cookies of table 0, and whether such a flow is for another port's interface.
	movedInputs func() map[uint64]bool
	blame       blame
	policy      *policy.Judge
	// byAddress has a load balancer for each address of a datapath's VIPs, once that was asked for.
	byAddress struct {
		sync.Mutex
		of map[*topology.Datapath]map[netip.Addr]*ovnnb.LoadBalancer
	}
}

// Obstacle says why the evidence does not let packets be followed. Its status is Delivered if
// nothing is in the way, NotFollowed if nobody gave what is lacking, and otherwise Inconclusive.
func Obstacle(sample *expect.Node) Outcome {
	if !sample.Coverage.Parts.Has(evidence.Placement | evidence.Flows | evidence.Wiring) {
		return because(NotFollowed, "the evidence lacks the southbound database or the bridge's flows")
	}
	lacksBinding := func(port ovsdb.Row) bool { return sample.Topology().Ports[port.String("name")] == nil }
	namesPorts := slices.ContainsFunc(sample.Bridge.Tables[0], (*openflow.Flow).NamesPort)
	stages := sample.Topology().Stages()
	isIdle := stages.Ingress.First == topology.NoTable && len(sample.Datapaths) == 0 // no port is bound here
	switch {
	case sample.Topology().LacksPortKeys:
		return because(NotFollowed, "the capture is from a release that did not save the ports' keys")
	case sample.Skewed:
		return because(Inconclusive, "the northbound file is cut off before the southbound one's last change")
	case sample.Southbound.Torn() && slices.ContainsFunc(sample.Northbound.Rows("Logical_Switch_Port"), lacksBinding):
		return because(Inconclusive, "the southbound database's file is cut off, and lacks ports")
	case sample.Coverage.Flows < evidence.OpenEnded || sample.Coverage.Headless():
		return because(NotFollowed, "the flow dump is not whole") // which the check of the evidence reports
	case namesPorts && sample.Local.Snapshot == nil:
		return because(NotFollowed, "the flow dump names ports, and there is no conf.db; dump it with --no-names")
	case namesPorts:
		return because(Inconclusive, "the flow dump names ports that conf.db lacks; dump it with --no-names")
	case stages.Egress.First == topology.NoTable && !isIdle:
		return because(Inconclusive, "the flow dump has no flows of the egress stages")
	}
	return Outcome{}
}

// NewNode needs evidence without an [Obstacle].
func NewNode(sample *expect.Node) *Node {
	n := &Node{
		Network: sample.Topology(), sample: sample, bridge: sample.Bridge, stages: sample.Topology().Stages(),
		Local: map[*topology.Datapath]*expect.Datapath{}, disabledRouters: findDisabledRouters(sample.Northbound),
	}
	n.policy = policy.NewJudge(n.Network, sample.Evidence)
	n.name = cmp.Or(sample.Host(), n.Self.Name)
	for _, dp := range sample.Datapaths {
		n.Local[n.ByKey[dp.Key]] = dp
	}
	for _, d := range n.Datapaths {
		if len(d.Localnets) == 0 {
			continue
		}
		if n.physical = append(n.physical, d); pluggedLocalnet(d).OFPort() != 0 {
			n.localnets = append(n.localnets, pluggedLocalnet(d))
		}
	}
	n.logical = sync.OnceValue(func() map[uint64]ovsdb.Row {
		rows := map[uint64]ovsdb.Row{}
		for _, row := range n.logicalRows().Rows("Logical_Flow") {
			rows[cookieOf(row)] = row
		}
		return rows
	})
	n.inUse, n.movedInputs = sync.OnceValue(n.findAddressesInUse), sync.OnceValue(n.findMovedInputs)
	n.byAddress.of = map[*topology.Datapath]map[netip.Addr]*ovnnb.LoadBalancer{}
	n.findLostRoutes()
	return n
}

// Name is the node's host name or, without one, its chassis's.
func (n *Node) Name() string { return n.name }

// logicalRows has the most logical flows that were read.
func (n *Node) logicalRows() *ovsdb.Snapshot {
	return cmp.Or(n.sample.DeliveryFlows, n.sample.Southbound)
}

// claims returns the VIPs that a datapath of this node has for a destination.
func (n *Node) claims(d *topology.Datapath, to ovn.VIPKey) []*expect.VIP {
	local := n.Local[d]
	if local == nil {
		return nil
	}
	if exact := local.Claims(to); exact != nil {
		return exact
	}
	return local.Claims(to.Portless())
}

// Serves reports whether a datapath of this node has a VIP for a destination.
func (n *Node) Serves(d *topology.Datapath, to ovn.VIPKey) bool { return n.claims(d, to) != nil }

func keyOf(t openflow.Tuple) ovn.VIPKey { return ovn.NewVIPKey(t.Dst, t.Protocol) }

func cookieOf(row ovsdb.Row) uint64 { return uint64(tables.Cookie(row.UUID)) }

// isElsewhere reports whether p is bound to another chassis.
func (n *Node) isElsewhere(p *topology.Port) bool { return p.Chassis != nil && p.Chassis != n.Self }

// isTorn reports whether one database's file is cut off before the other's last change, so that it may lack ports.
func (n *Node) isTorn() bool {
	south := n.sample.Southbound
	local := cmp.Or(n.sample.Local.Snapshot, south)
	return local.TornBefore(south) || south.TornBefore(local)
}

// balancerOption returns one from a load balancer's northbound row.
func (n *Node) balancerOption(lb *ovnnb.LoadBalancer, name string) string {
	rows := n.sample.Northbound.Rows("Load_Balancer")
	i, ok := slices.BinarySearchFunc(rows, lb.UUID, func(row ovsdb.Row, uuid string) int {
		return cmp.Compare(row.UUID, uuid)
	})
	if !ok {
		return ""
	}
	return rows[i].Get("options", name)
}
