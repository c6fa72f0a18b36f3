package ovnsb

import "net/netip"

// A Placement is where the southbound database puts things. Nothing in
// ovnverify changes one, so goroutines may share it.
type Placement struct {
	Chassis   []Chassis
	Datapaths []Datapath
	Ports     []Port
	Monitors  []Monitor
	// Stages are the ingress stages of switches (ls_in_) and routers (lr_in_).
	Stages []Stage
	// Variables is northd's copy of the template variables, by chassis and name.
	Variables map[string]map[string]string

	// Flows are logical flows of the stages that bear on a VIP.
	Flows []LogicalFlow
	// AllFlows is set if Flows is complete, so that an absence is a fact.
	AllFlows bool
}

// A Chassis is a node.
type Chassis struct {
	Name     string
	Hostname string
	// Remote is set for a node of another interconnect zone.
	Remote bool
}

// A Datapath is a logical switch or router as the bridge knows it.
type Datapath struct {
	// Key is the OpenFlow metadata of its flows.
	Key uint64
	// NorthboundUUID is its row in the northbound database.
	NorthboundUUID string
	Name           string
	Router         bool
}

// A Port is a row of the Port_Binding table.
type Port struct {
	Name string
	// Type is empty for a workload's port.
	Type string
	// Datapath is the key of the datapath that it belongs to.
	Datapath uint64
	// Cookie marks the flows that ovn-controller installs for the port.
	Cookie uint32
	// Chassis names where it is bound: the main chassis, then any others.
	Chassis []string
	// Gateways names the chassis that can take a redirect port, active or not.
	Gateways []string
	// Addresses is the mac column: each entry is a MAC and its IP addresses.
	Addresses []string
	Options   map[string]string
}

// A Monitor is the health of one backend.
type Monitor struct {
	Backend     netip.AddrPort
	Protocol    string
	LogicalPort string
	// Status is "online", "offline", "error", or empty before the first probe.
	Status string
}

// A Stage is one table of a logical pipeline.
type Stage struct {
	Name string
	// Table is the OpenFlow table.
	Table uint8
	// Cookies mark the stage's default flows.
	Cookies []uint32
}

// A LogicalFlow is a row of the Logical_Flow table.
type LogicalFlow struct {
	// Cookie is the start of its UUID, which marks the flows made from it.
	Cookie   uint32
	Stage    string
	Priority int
	Match    string
	Actions  string
	// Hint is the start of the UUID of the northbound row behind it, if any.
	Hint string
	// Datapaths has the keys of those that it applies to, in order.
	Datapaths []uint64
}
