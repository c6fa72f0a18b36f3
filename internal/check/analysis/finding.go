package analysis

import (
	"fmt"
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
)

// A Kind names what a finding found. A check declares its own beside its code,
// and package check's table lists them all.
type Kind string

// The kinds that several checks make or read.
const (
	Punted          Kind = "punted"
	Dropped         Kind = "dropped"
	FlowMissing     Kind = "flow-missing"
	DatapathMissing Kind = "datapath-missing"
	InvalidVIP      Kind = "invalid-vip"
	DuplicateVIP    Kind = "duplicate-vip"
	SuspectConfig   Kind = "suspect-config"
	Converging      Kind = "converging"
	Unverified      Kind = "unverified"
	NoBackends      Kind = "no-backends"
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
)

// A Finding becomes a diff.Finding, which describes the fields that they share.
type Finding struct {
	Kind Kind
	// Severity may be left empty for the kind's usual one.
	Severity Severity
	Layer    Layer
	expect.Subject
	// Key tells apart findings with one Subject that must settle each by itself.
	Key string
	// Check is the name of the one that found it. The driver sets it.
	Check string

	Want, Have             []netip.AddrPort
	Message, Remedy, Cause string
	Flow                   *openflow.Flow
	LogicalFlow            string
	Handling               ovn.Handling
	Stage, Owner, Fails    string
	Differences            []string

	// Parts name the differences that a finding tells together. It has lasted once any of them has.
	Parts []string
	// Observed, if set, is what must stay the same while it settles, in place
	// of Flow and Have.
	Observed string
	// Hides is an error of the same VIP in a lower layer. It takes this one's
	// place if it lasts and this one does not.
	Hides *Finding
	// Transient marks a warning that a change in flight can cause, so that it
	// settles as errors do.
	Transient bool
	// Explained marks a southbound fault whose cause is known. Without it, a
	// northd that is seen to work is taken to have been merely late.
	Explained bool
}

// Unreadable says why a walk that ended Uninterpreted or Looped proves nothing.
func Unreadable(w *openflow.Walk) string {
	if w.End == openflow.Looped {
		return fmt.Sprintf("the flows loop: the packet's way is longer than %d tables", openflow.MaxSteps)
	}
	return fmt.Sprintf("a flow on the packet's way, in table %d, has %.80s, which ovnverify does not interpret", w.Last.Table, w.Opaque)
}
