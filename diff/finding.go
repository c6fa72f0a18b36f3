package diff

import (
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Kind names what a finding found. Later releases may add kinds.
type Kind string

// The kinds. docs/findings.md has their usual causes and remedies.
const (
	Punted             Kind = "punted"              // has backends, but goes to the controller
	Dropped            Kind = "dropped"             // has backends, but a flow drops it
	FlowMissing        Kind = "flow-missing"        // no flow balances it
	ConntrackMissing   Kind = "conntrack-missing"   // reaches its flow untracked
	BackendsDiffer     Kind = "backends-differ"     // the buckets are not the backends
	GroupDiffers       Kind = "group-differs"       // right backends in a wrong group
	HairpinMissing     Kind = "hairpin-missing"     // a backend cannot reach itself
	VIPUnreachable     Kind = "vip-unreachable"     // clients never get as far as its flow
	BackendUnreachable Kind = "backend-unreachable" // balanced, but never leaves for a backend
	ReplyLost          Kind = "reply-lost"          // the answer does not come back from the VIP
	Denied             Kind = "denied"              // policy stops every client, or the one that was named
	ClientCutOff       Kind = "client-cut-off"      // a local port can reach no Service
	StaleVIP           Kind = "stale-vip"           // installed, but no longer asked for
	DatapathMissing    Kind = "datapath-missing"    // a local datapath has no flows
	InvalidVIP         Kind = "invalid-vip"         // ovn-northd refuses the entry
	DuplicateVIP       Kind = "duplicate-vip"       // in two load balancers on one datapath
	Unattached         Kind = "unattached"          // on no switch or router
	SuspectConfig      Kind = "suspect-config"      // accepted, but probably not meant
	OrphanGroup        Kind = "orphan-group"        // a backend group that no flow uses
	Converging         Kind = "converging"          // kept changing while it was sampled
	Unverified         Kind = "unverified"          // could not be judged
	NoBackends         Kind = "no-backends"         // empty by intent
	NoVIP              Kind = "no-vip"              // the Service asked about is headless, or an ExternalName

	// These hold the northbound database against Kubernetes, or against the other nodes'.
	ServiceMissing Kind = "service-missing" // a Service asks for a VIP that is not there
	ServiceDiffers Kind = "service-differs" // its backends or affinity are not the Service's
	ServiceStale   Kind = "service-stale"   // its Service or port is gone
	ObjectsPartial Kind = "objects-partial" // Kubernetes' objects are too few to compare some rows
	NodesDiffer    Kind = "nodes-differ"    // it should be the same on all nodes, and is not

	// These are about the node itself.
	DaemonDown          Kind = "daemon-down"           // the next change will not arrive
	BridgeNotForwarding Kind = "bridge-not-forwarding" // the flows are not in use

	// These are about tracked connections.
	ConnectionStale Kind = "connection-stale" // one to a VIP goes to none of its backends
	ConntrackFull   Kind = "conntrack-full"   // a zone or the table is at its limit

	// These are the audit's.
	LogicalFlowMissing Kind = "logical-flow-missing" // applies here, but is not wholly installed
	PortFlowMissing    Kind = "port-flow-missing"    // a port, patch or tunnel lacks one of its flows
	StaleFlow          Kind = "stale-flow"           // no southbound row asks for it any more
	ForeignFlow        Kind = "foreign-flow"         // ovn-controller did not install it
)

// A Severity says how much a finding matters.
type Severity string

// The severities. Any Error makes the verdict Broken.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// A Layer is one link of the chain from intent to packets.
type Layer string

// The layers.
const (
	Northbound Layer = "northbound" // the load balancer's row
	Southbound Layer = "southbound" // the logical flow that ovn-northd made of it
	OpenFlow   Layer = "openflow"   // what ovn-controller installed
	NodeSetUp  Layer = "node"       // the node's interfaces, tunnels and bridge mappings
	Gateway    Layer = "gateway"    // the flows of a bridge between OVN and a physical network
)

// A Subject is a VIP on a datapath. A finding about a whole datapath or node
// leaves out what does not apply.
type Subject struct {
	Protocol string `json:"protocol,omitempty"`
	// VIP is "address:port", or an address alone if it has no port.
	VIP              string `json:"vip,omitempty"`
	Datapath         string `json:"datapath,omitempty"`
	DatapathKey      uint64 `json:"datapath_key,omitempty"`
	LoadBalancer     string `json:"load_balancer,omitempty"`
	LoadBalancerUUID string `json:"load_balancer_uuid,omitempty"`
	// Service is the Kubernetes Service, as "namespace/name".
	Service string `json:"service,omitempty"`
	// OctaviaID is the OpenStack load balancer.
	OctaviaID string `json:"octavia_id,omitempty"`
}

// String names the owner and the VIP, as in "demo/web tcp 10.96.0.1:80".
func (s Subject) String() string { return report.Name(expect.Subject(s)) }

// A Finding is one thing worth telling. A VIP has at most one error on each
// datapath: the first cause on the packet's way.
type Finding struct {
	Kind     Kind     `json:"kind"`
	Severity Severity `json:"severity"`
	// Layer is the first that is known to be wrong, if any is.
	Layer Layer `json:"layer,omitempty"`
	Subject
	// Key tells apart findings of one kind that have the same Subject, where
	// there can be several. It stays the same from one check to the next.
	Key string `json:"key,omitempty"`
	// Want and Have are the backends asked for and installed, in order.
	Want []string `json:"want"`
	Have []string `json:"have"`
	// Message says what was found, and Remedy what to do about it.
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
	// Flow is the installed flow that decides, and LogicalFlow what should
	// have become it. Each is empty if there is none, or it was not read.
	Flow        string `json:"flow,omitempty"`
	LogicalFlow string `json:"logical_flow,omitempty"`
	// Cause is set for a fault on the way to or from the backends or of the node
	// itself, and where Kubernetes says why a VIP is empty. It names neither the
	// VIP nor the backend, so all findings that it explains share it.
	Cause string `json:"cause,omitempty"`
	// Handling is set for NoBackends.
	Handling Handling `json:"handling,omitempty"`

	// An audit sets these. Stage is a logical stage, an OpenFlow table, or a part
	// of a port's flows such as "input". Owner is the Kubernetes or Neutron object.
	Stage string `json:"stage,omitempty"`
	Owner string `json:"owner,omitempty"`
	// Fails is empty where the effect on traffic does not follow.
	Fails Failure `json:"fails,omitempty"`
	// Differences lists up to 100 where there are several, of which Message names the first.
	Differences []string `json:"differences,omitempty"`

	state findingState
}

// String describes f on one line.
func (f Finding) String() string { return f.internal().String() }

// A Failure is what a difference that an audit found does to traffic.
type Failure string

// The failures.
const (
	FailsOpen   Failure = "open"   // traffic passes that should not
	FailsClosed Failure = "closed" // traffic is lost
)

// A Handling is what becomes of a packet to a VIP without backends.
type Handling string

// The handlings. Healthy nodes show all of them.
const (
	Rejects     Handling = "reject"  // the controller refuses the connection
	RaisesEvent Handling = "event"   // the controller records an event
	Drops       Handling = "drop"    // it is dropped
	PassesOn    Handling = "pass"    // it goes on, still addressed to the VIP
	HasNoFlow   Handling = "no-flow" // nothing matches it
)
