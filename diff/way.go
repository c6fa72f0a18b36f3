package diff

// A Way is one client's connection to one backend, and back. A [Trace]
// follows it across nodes, and an [Explanation] through one.
type Way struct {
	// Backend is as in [Backend]. It is empty if no client gets as far as the VIP.
	Backend string `json:"backend,omitempty"`
	// Pod is the backend's, as "namespace/name", if it is known.
	Pod     string     `json:"pod,omitempty"`
	Outcome WayOutcome `json:"outcome"`
	// Reason says why the outcome is not WayDelivered, or how far a delivered packet was seen.
	Reason string `json:"reason,omitempty"`
	// Request begins at the client's port, and Reply where the request left the
	// bridge. Each is empty if that packet was not followed.
	Request []Hop `json:"request,omitempty"`
	Reply   []Hop `json:"reply,omitempty"`

	// Client is the port or the address where it starts, and Source is that client's address.
	Client string `json:"client,omitempty"`
	Source string `json:"source,omitempty"`
	// Protocol and Target are what the client dials.
	Protocol string `json:"protocol,omitempty"`
	Target   string `json:"target,omitempty"`
	// Node, by its host name, and Leg say where a packet stops. One that is
	// sent to no known node stops at its sender.
	Node string `json:"node,omitempty"`
	Leg  Leg    `json:"leg,omitempty"`
	// Policies has the one that denies, those that isolate the pod, or the one whose allow is not in effect.
	Policies []Policy `json:"policies,omitempty"`
}

// A Leg is one direction of a connection.
type Leg string

// The legs.
const (
	RequestLeg Leg = "request"
	ReplyLeg   Leg = "reply"
)

// A Policy is an object that ACLs were made for, or an ACL that has none.
type Policy struct {
	// Kind is as its platform spells it, such as "NetworkPolicy", or "ACL".
	Kind string `json:"kind"`
	// Name is "namespace/name" if it has a namespace.
	Name string `json:"name"`
}

// A WayOutcome is what became of a connection. Later releases may add outcomes.
type WayOutcome string

// The outcomes.
const (
	WayDelivered   WayOutcome = "delivered"    // as far as the nodes that were read can tell
	WayBroken      WayOutcome = "broken"       // the report has an error for it
	WayDoubtful    WayOutcome = "doubtful"     // the report has a warning for it
	WayNotFollowed WayOutcome = "not-followed" // to its end, which is no fault
	WayDenied      WayOutcome = "denied"       // policy stops it, as that policy means to
	WayUnknown     WayOutcome = "unknown"      // evidence is missing, and Reason says what to add
	WayNoBackends  WayOutcome = "no-backends"  // the VIP rightly has none
)

// A Hop is one place on a packet's way.
type Hop struct {
	Kind HopKind `json:"kind"`
	// Name is the logical port, switch or router, the physical network, or the
	// chassis at a tunnel's far end.
	Name string `json:"name"`
	// Node is the host name of the one that it is on.
	Node string `json:"node,omitempty"`
	// Source and Destination are what a switch or router translated them to, if it did.
	Source      string `json:"source,omitempty"`
	Destination string `json:"destination,omitempty"`
	// EndsIn is the stage or table in which the packet ends, if it ends here.
	EndsIn string `json:"ends_in,omitempty"`
	// LeavesNode is set for the tunnel or network by which the packet leaves.
	LeavesNode bool `json:"leaves_node,omitempty"`

	atFault bool
}

// A HopKind is the kind of place that a hop is.
type HopKind string

// The kinds of hop.
const (
	PortHop     HopKind = "port"
	SwitchHop   HopKind = "switch"
	RouterHop   HopKind = "router"
	TunnelHop   HopKind = "tunnel"
	LocalnetHop HopKind = "localnet"
	BridgeHop   HopKind = "bridge" // a gateway bridge
	HostHop     HopKind = "host"   // a node's own network stack
)

// String describes h in a few words, as in "switch node1 (to 10.244.1.4:8080)".
func (h Hop) String() string { return h.internal().String() }
