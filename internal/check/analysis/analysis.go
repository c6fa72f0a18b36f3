// Package analysis is what a check is written against: a [Check] gets a
// read-only [Pass] and returns a [Result] with findings.
package analysis

import (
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
	// Peers are other nodes that a check has asked for, each with the results of its own checks.
	Peers []*Pass
}

// Own returns the Own result of type T among those of the checks in After, or the zero value.
func Own[T any](pass *Pass) (own T) {
	for _, result := range pass.Results {
		if own, ok := result.Own.(T); ok {
			return own
		}
	}
	return own
}

// A Result is what a check found.
type Result struct {
	Findings []report.Finding
	// Judged says what it looked at, and so where a lack of findings rules a fault out. See [Result.Record].
	Judged []Judgement
	// Notes are about the evidence, and do not change the verdict.
	Notes []string
	// Wants are logical flows that were not read and could change a finding.
	Wants evidence.FlowRequest
	// WantsOwners is set if northbound rows that were not read could name a finding.
	WantsOwners bool
	// WantsPolicy is what was not read and could explain a packet that ACLs have stopped.
	WantsPolicy evidence.PolicyRequest
	// WantsNodes names other nodes whose evidence could change a finding.
	WantsNodes []string
	// Distrusts is evidence that is there but does not belong with the rest.
	// Later checks that need it are skipped.
	Distrusts evidence.Needs
	// Revise, if set, takes all findings so far, and returns those that stand.
	Revise func([]report.Finding) []report.Finding
	// NoMatch says why the target rightly has no VIP.
	NoMatch string
	// Own is a value of a type that only this check gives, for those that follow it. See [Own].
	Own any
}

// A Judgement is what came of some VIPs on one datapath. The datapath is nil if it is not known.
// NotJudged without VIPs says that the check judged nothing at all.
type Judgement struct {
	Datapath *expect.Datapath
	VIPs     []*expect.VIP
	Status   Status
	// Why is set for NotJudged.
	Why string
}

// A Status is how a check left a VIP.
type Status uint8

// The statuses.
const (
	Passed Status = iota
	Failed
	NotJudged
	// Irrelevant VIPs are not meant to serve anyone, and are not counted, whichever check judged them.
	Irrelevant
)

// Record notes what came of one VIP.
func (r *Result) Record(dp *expect.Datapath, v *expect.VIP, status Status, why string) {
	// Checks go datapath by datapath, so one of the last few nearly always fits.
	const lookBack = 4
	for i := len(r.Judged) - 1; i >= max(0, len(r.Judged)-lookBack); i-- {
		if j := &r.Judged[i]; j.Datapath == dp && j.Status == status && j.Why == why {
			j.VIPs = append(j.VIPs, v)
			return
		}
	}
	r.Judged = append(r.Judged, Judgement{dp, []*expect.VIP{v}, status, why})
}

// JudgedNothing records that the check could not use its evidence.
func (r *Result) JudgedNothing(why string) {
	r.Judged = append(r.Judged, Judgement{Status: NotJudged, Why: why})
}

// Add appends a finding.
func (r *Result) Add(f report.Finding) { r.Findings = append(r.Findings, f) }

// WantNode asks for another node, once.
func (r *Result) WantNode(name string) {
	if !slices.Contains(r.WantsNodes, name) {
		r.WantsNodes = append(r.WantsNodes, name)
	}
}

// Note appends a note, once.
func (r *Result) Note(note string) {
	if !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}
