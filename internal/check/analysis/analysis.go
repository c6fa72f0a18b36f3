// Package analysis is what a check is written against: a [Check] gets a
// read-only [Pass] and returns a [Result] with findings.
package analysis

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Check is one question about a node.
type Check struct {
	Name string
	// Needs is the evidence without which it is skipped, and Uses what it takes
	// if it is there. Both are collected.
	Needs, Uses evidence.Needs
	// Skipped, if set, is the report's note when the evidence lacks its Needs.
	Skipped string
	// After names the checks whose results it reads.
	After []string
	// Prepare, if set, may replace values in a copy of the evidence, before any check runs.
	Prepare func(*evidence.Evidence)
	// Run does no I/O and changes nothing that the Pass points to.
	Run func(*Pass) Result
}

// A Pass is all that a check may read.
type Pass struct {
	*expect.Node
	Target expect.Target
	// Results has those of the checks in After, with their severities set.
	// That of a check which did not run is empty.
	Results map[string]Result
}

// A Result is what a check found.
type Result struct {
	Findings []report.Finding
	// Notes are about the evidence, and do not change the verdict.
	Notes []string
	// GaveUp is set if it judged nothing, so that a lack of findings rules nothing out.
	// GaveUpOn says the same of some VIPs of these datapaths.
	GaveUp   bool
	GaveUpOn []string
	// Wants are logical flows that were not read and could change a finding.
	Wants evidence.FlowRequest
	// Distrusts is evidence that is there but does not belong with the rest.
	// Later checks that need it are skipped.
	Distrusts evidence.Needs

	// Verified are the VIPs that the bridge handles as their rows ask.
	Verified []Verified
	// Counted are the VIPs that were judged; any may be repeated. WithoutRow
	// counts those that no load balancer has, and Datapaths where they are.
	Counted               []*expect.VIP
	WithoutRow, Datapaths int
	// Omitted are not counted, whichever check judged them.
	Omitted []*expect.VIP
	// Revise, if set, takes all findings so far, and returns those that stand.
	Revise func([]report.Finding) []report.Finding
	// NoMatch says why the target rightly has no VIP.
	NoMatch string
	// Compared is set by the audit.
	Compared *Compared
	// Unrouted is what one of delivery's findings sums up, so that a watch can renew a part.
	Unrouted []Unrouted
}

// An Unrouted is a VIP's backend for which the node has no port and no route.
type Unrouted struct{ VIP, Backend netip.Addr }

// Compared becomes a diff.AuditSummary, which describes it.
type Compared struct {
	Flows, FlowsNotCompared               int
	LogicalFlows, LogicalFlowsNotCompared int
	Ports, PortsNotCompared               int
}

// Add appends a finding.
func (r *Result) Add(f report.Finding) { r.Findings = append(r.Findings, f) }

// Note appends a note, once.
func (r *Result) Note(note string) {
	if !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// A Verified is a VIP that is right on one datapath.
type Verified struct {
	Datapath *expect.Datapath
	VIP      *expect.VIP
	// Backends is empty if it is rightly not balanced.
	Backends []netip.AddrPort
	// Won is set if another load balancer has the VIP too, and the bridge follows this one.
	Won bool
}
