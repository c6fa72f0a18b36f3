package report

import "slices"

// A Trace becomes a diff.Trace, which describes the fields that they share.
type Trace struct {
	// Client and Target are as the user wrote them.
	Client, Target string
	Outcome        WayOutcome
	Ways           []Way
	// Nodes are those that were read, the client's first. Each report has the
	// findings for which that node is at fault, and its notes.
	Nodes []Member
	// Notes say what had to be assumed.
	Notes []string
}

// traceOutcomes go from best to worst.
var traceOutcomes = []WayOutcome{WayDelivered, WayNoBackends, WayUnknown, WayDenied, WayBroken}

// Compare puts the better of two outcomes of a trace first.
func (o WayOutcome) Compare(other WayOutcome) int {
	return slices.Index(traceOutcomes, o) - slices.Index(traceOutcomes, other)
}

// Conclude derives the outcome, which is the worst of the ways'.
func (t *Trace) Conclude() {
	t.Outcome = WayUnknown
	for i, way := range t.Ways {
		if i == 0 || way.Outcome.Compare(t.Outcome) > 0 {
			t.Outcome = way.Outcome
		}
	}
}
