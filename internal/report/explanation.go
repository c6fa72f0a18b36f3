package report

import (
	"strings"

	"github.com/ovnverify/ovnverify/internal/expect"
)

// An Explanation becomes a diff.Explanation. That type, and its Path, Way and
// Hop, describe the fields that they share with these.
type Explanation struct {
	*Report
	Target string
	Paths  []Path
}

// A Path is one VIP on one datapath, layer by layer.
type Path struct {
	expect.Subject
	Kubernetes           []string
	Northbound           string
	LogicalFlows         []string
	Flow, Cookie, Punt   string
	WantGroup, HaveGroup string
	Backends             []Backend
	Group                *uint32
	Steps                []Step
	UsesOriginalTuple    bool
	Trace                string
	Ways                 []Way
	MissingOn            []string

	Router bool
	// Unplaced is set if no southbound datapath serves the VIP.
	Unplaced bool
}

// A Backend compares one backend's expected and installed buckets.
type Backend struct {
	Backend    string
	Want, Have int
	LeftOut    string
}

// A Step is one table on a packet's way.
type Step struct {
	Table       uint8
	Stage, Flow string
}

// A Way is one client's connection to one backend, and back.
type Way struct {
	Backend, Pod   string
	Outcome        WayOutcome
	Reason         string
	Request, Reply []Hop

	// Client is the port or the address that it starts at, and Source that client's address.
	Client, Source string
	// Protocol and Target are what the client dials.
	Protocol, Target string
	// Node and Leg say where a packet stops.
	Node     string
	Leg      Leg
	Policies []Policy
}

// A Leg is one direction of a connection.
type Leg string

// The legs.
const (
	Request Leg = "request"
	Reply   Leg = "reply"
)

// A WayOutcome is what became of a connection.
type WayOutcome string

// The outcomes.
const (
	WayDelivered   WayOutcome = "delivered"
	WayBroken      WayOutcome = "broken"
	WayDoubtful    WayOutcome = "doubtful"
	WayNotFollowed WayOutcome = "not-followed"
	WayDenied      WayOutcome = "denied"
	WayUnknown     WayOutcome = "unknown"
	WayNoBackends  WayOutcome = "no-backends"
)

// A Hop is one place on a packet's way.
type Hop struct {
	// Kind is port, localnet, tunnel, switch or router.
	Kind, Name          string
	Node                string
	Source, Destination string
	EndsIn              string
	LeavesNode          bool
	// AtFault marks where a way goes wrong whose packets end nowhere, such as one that is not translated.
	AtFault bool
}

// Remarks say what happens to the packet here.
func (h Hop) Remarks() (remarks []string) {
	for _, remark := range [][2]string{{"from ", h.Source}, {"to ", h.Destination}, {"ENDS in ", h.EndsIn}} {
		if remark[1] != "" {
			remarks = append(remarks, remark[0]+remark[1])
		}
	}
	if h.LeavesNode {
		remarks = append(remarks, "leaves the node")
	}
	return remarks
}

func (h Hop) String() string {
	text := h.Kind + " " + h.Name
	if remarks := h.Remarks(); remarks != nil {
		text += " (" + strings.Join(remarks, ", ") + ")"
	}
	return text
}
