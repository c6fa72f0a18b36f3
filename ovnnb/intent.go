package ovnnb

import "net/netip"

// An Intent is what the northbound database asks of the load balancers.
// Nothing in ovnverify changes one, so goroutines may share it.
type Intent struct {
	// LoadBalancers has every row, attached or not.
	LoadBalancers []*LoadBalancer
	// Datapaths has the switches and the enabled routers.
	Datapaths []Datapath
	// Variables has the values of template variables, by chassis and name.
	Variables map[string]map[string]string
	// Options is NB_Global's column of that name.
	Options map[string]string
	// PortGroupACLs are the inbound allow-stateless rules of port groups.
	PortGroupACLs []ACL
}

// A Protocol is a transport protocol, as OVN spells it.
type Protocol string

// The protocols that OVN balances.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	SCTP Protocol = "sctp"
)

// A LoadBalancer is one row of the Load_Balancer table.
type LoadBalancer struct {
	UUID string
	Name string
	// Protocol applies to the VIPs that have a port. Empty means TCP.
	Protocol Protocol
	VIPs     []VIP

	// Service is the Kubernetes Service, as "namespace/name", that
	// ovn-kubernetes made the row for.
	Service string
	// OctaviaID is the id of the OpenStack load balancer that owns the row.
	OctaviaID string

	// Reject and Event choose what a VIP without backends does.
	Reject, Event bool
	// SkipSNAT overrides a router's ForceSNAT.
	SkipSNAT bool
	// Affinity is set if a client returns to its last backend.
	Affinity bool
	// SelectionFields are hashed to choose a backend, as the column names them.
	SelectionFields []string
	// Ports maps a backend to the logical port that health checks reach it on.
	// A mapping that northd would ignore is left out.
	Ports map[netip.Addr]BackendPort
	// Mappings is the ip_port_mappings column as it is written.
	Mappings map[string]string

	// Template is set if the VIPs hold variables; see [LoadBalancer.Expand].
	Template bool
	// TemplateIPv6 is the address family of a template.
	TemplateIPv6 bool
	// StatelessNAT, Distributed and PreferLocal are the options
	// use_stateless_nat, distributed and Kube-OVN's prefer_local_backend.
	StatelessNAT, Distributed, PreferLocal bool
}

// A BackendPort is an entry of a load balancer's ip_port_mappings.
type BackendPort struct {
	Name     string
	Disabled bool
}

// A Datapath is a logical switch or router.
type Datapath struct {
	UUID   string
	Name   string
	Router bool
	// LoadBalancers has each that applies here once, whether it is attached
	// directly, through a group or by install_ls_lb_from_router.
	LoadBalancers []*LoadBalancer
	// InheritsAll is set if a switch has VIPs only by install_ls_lb_from_router.
	// ovn-northd then tracks none of its packets, and leaves them to the router.
	InheritsAll bool

	// Chassis is where a gateway router runs. It is empty for any other.
	Chassis string
	// ForceSNAT is set if a router has a usable lb_force_snat_ip.
	ForceSNAT bool
	// StatelessACLs are a switch's inbound allow-stateless rules, which keep
	// the packets that they match from being balanced.
	StatelessACLs []ACL
	// RouterPorts has the names of a router's ports, by UUID.
	RouterPorts map[string]string
}

// An ACL is the part of an access rule that identifies it.
type ACL struct {
	Priority int
	Match    string
	UUID     string
	// PortGroup is the name of the one that holds the rule, if it is known.
	PortGroup string
}
