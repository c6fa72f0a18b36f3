package diff

// A Way is one client's connection to one backend, followed through this
// node's bridge and back.
type Way struct {
	// Backend is as in [Backend]. It is empty if no client gets as far as the VIP.
	Backend string `json:"backend,omitempty"`
	// Pod is the backend's, as "namespace/name", if it is known.
	Pod     string     `json:"pod,omitempty"`
	Outcome WayOutcome `json:"outcome"`
	// Reason says why the outcome is not WayDelivered.
	Reason string `json:"reason,omitempty"`
	// Request begins at the client's port, and Reply where the request left the
	// bridge. Each is empty if that packet was not followed.
	Request []Hop `json:"request,omitempty"`
	Reply   []Hop `json:"reply,omitempty"`
}

// A WayOutcome is what became of a connection. Later releases may add outcomes.
type WayOutcome string

// The outcomes.
const (
	WayDelivered   WayOutcome = "delivered"    // as far as this node can tell
	WayBroken      WayOutcome = "broken"       // the report has an error for it
	WayDoubtful    WayOutcome = "doubtful"     // the report has a warning for it
	WayNotFollowed WayOutcome = "not-followed" // to its end, which is no fault
)

// A Hop is one place on a packet's way.
type Hop struct {
	Kind HopKind `json:"kind"`
	// Name is the logical port, switch or router, the physical network, or the
	// chassis at a tunnel's far end.
	Name string `json:"name"`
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
)

// String describes h in a few words, as in "switch node1 (to 10.244.1.4:8080)".
func (h Hop) String() string { return h.internal().String() }
