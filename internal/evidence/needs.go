package evidence

import (
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// Needs is a set of things to know about a node. Checks declare theirs, and sources
// read the union and no more.
type Needs uint16

// The needs. Package part says which part of the evidence serves each.
const (
	Intent       Needs = 1 << iota // the northbound load balancers
	Placement                      // the southbound datapaths, ports and stages
	Flows                          // the bridge's flows and groups
	LogicalFlows                   // all that can bear on a VIP; see also FlowRequest
	AuditRows                      // all else that ovn-controller makes flows from, for the local datapaths
	Owners                         // the northbound rows behind logical flows, which only give names
	Wiring                         // the ports' keys and addresses, tunnels, routes and the egress stages
	Policy                         // the ACLs, their sets and their logical flows
	Gateways                       // the flows and groups of the bridges that ovn-bridge-mappings names
	Connections                    // the tracked connections to VIPs, and conntrack's limits
	Kubernetes                     // the Services and their EndpointSlices
)

// Has reports whether n includes all of parts.
func (n Needs) Has(parts Needs) bool { return n&parts == parts }

// A Request says how much of a node to read.
type Request struct {
	Needs Needs
	// Service, if set, lets a source leave out other load balancers and their flows.
	Service string
	// WithoutIntent leaves out the load balancers and their groups. The Intent is then empty.
	WithoutIntent bool
	// WithoutBridges leaves out all flows and groups, for a node whose ovs-vswitchd is down.
	WithoutBridges bool
	// AllConnections asks for them even where that costs ovs-vswitchd time.
	AllConnections bool
	// Withhold lets a source that has all logical flows keep them back until a check asks;
	// see [Evidence.FlowsAtHand].
	Withhold bool
	// BridgeRead, if set, gets a live node's integration bridge as soon as that is read. It must not wait.
	BridgeRead func(*openflow.Bridge)
}

// Northbound returns the queries for that database.
func (r Request) Northbound() []ovsdb.Query {
	queries := tables.Northbound(r.Service)
	if r.Needs.Has(Wiring) {
		queries = append(queries, tables.WiringNorthbound()...)
	}
	return queries
}

// Southbound returns the queries for that database.
func (r Request) Southbound() []ovsdb.Query {
	queries := tables.Southbound()
	if r.Needs.Has(AuditRows) {
		queries = append(queries, tables.AuditSouthbound()...)
	}
	if r.Needs.Has(Wiring) {
		queries = append(queries, tables.WiringSouthbound()...)
	}
	if !r.Needs.Has(LogicalFlows) {
		return queries
	}
	flows := tables.LogicalFlows()
	if r.Needs.Has(Wiring) {
		flows = append(flows, tables.DeliveryFlows()...)
	}
	if r.Needs.Has(AuditRows) {
		flows = tables.WithTags(flows)
	}
	return append(queries, flows...)
}
