// Package report has what the checks found, before it is public or has a format.
package report

import (
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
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

	Want, Have          []string
	Message, Cause      string
	Remedy              Remedy
	Flow, LogicalFlow   string
	Handling            ovn.Handling
	Stage, Owner, Fails string
	Differences         []string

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

// FlowText is for [Finding.Flow]. It returns "" for nil.
func FlowText(f *openflow.Flow) string {
	if f == nil {
		return ""
	}
	return f.String()
}

// MessageConverging starts the message of a mismatch that never stayed the same for long enough.
const MessageConverging = "it was changing while it was checked; in the last sample, "
