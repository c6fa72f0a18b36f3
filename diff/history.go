package diff

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A History tells lasting faults from changes in flight, over successive
// reports of one node. The databases, the flows and the groups are separate
// reads, so one mismatch proves nothing.
//
// A mismatch is a fault once it has been in each report for Settle, with the
// same flow and buckets installed, whatever the intent did meanwhile. One
// that first shows, or whose flows change, once Settle has passed since the
// first report is [Converging]. So no answer takes longer than twice Settle.
type History struct {
	// Settle is how long a mismatch must last. At zero, one report decides.
	Settle time.Duration

	settler check.Settler
}

// mayPass reports whether f could be a change in flight.
func (f Finding) mayPass() bool { return f.transient || f.Severity == Error && f.Kind != InvalidVIP }

func (f Finding) id() evidence.FindingID {
	return evidence.FindingID{Protocol: f.Protocol, VIP: f.VIP, Datapath: f.Datapath, DatapathKey: f.DatapathKey, Key: f.Key}
}

func (f Finding) mismatch() check.Mismatch {
	return check.Mismatch{ID: f.id(), Installed: cmp.Or(f.observed, f.Flow+" "+strings.Join(f.Have, ",")), LogicalFlow: f.LogicalFlow}
}

func (f Finding) partIDs() []evidence.FindingID {
	ids := make([]evidence.FindingID, len(f.parts))
	for i, part := range f.parts {
		ids[i] = evidence.FindingID{DatapathKey: f.DatapathKey, Key: part}
	}
	return ids
}

// state returns that of f, or of any of its parts that is followed.
func (h *History) state(f Finding) (state check.State, followed bool) {
	for _, id := range f.partIDs() {
		if state, followed := h.settler.State(id); followed {
			return state, true
		}
	}
	return h.settler.State(f.id())
}

// Add takes the report of a sample that began at the given time. It returns
// the final report, or nil and the number of mismatches that need another sample.
func (h *History) Add(at time.Time, r *Report) (final *Report, pending int) {
	var mismatches []check.Mismatch
	for _, f := range r.Findings {
		if f.hides != nil {
			mismatches = append(mismatches, f.hides.mismatch())
		}
		if f.mayPass() && f.parts != nil {
			for _, id := range f.partIDs() {
				mismatches = append(mismatches, check.Mismatch{ID: id})
			}
		} else if f.mayPass() {
			mismatches = append(mismatches, f.mismatch())
		}
	}
	if pending := h.settler.Add(at, h.Settle, mismatches); pending > 0 {
		return nil, pending
	}
	return h.decide(r), 0
}

func (h *History) decide(r *Report) *Report {
	final := *r
	final.Findings = slices.Clone(r.Findings)
	for i, f := range final.Findings {
		if _, followed := h.state(f); !followed && f.hides != nil {
			f, final.Findings[i] = *f.hides, *f.hides
		}
		switch state, followed := h.state(f); {
		case !f.mayPass():
		case !followed:
			f.Kind, f.Severity, f.transient = Converging, Warning, false
			f.Message = report.MessageConverging + f.Message
			final.Findings[i] = f.fix("", report.CheckWhenQuiet.String())
		case state.NorthdWorks && f.Layer == Southbound && !f.explained:
			final.Findings[i] = f.fix(OpenFlow, cmp.Or(r.restart, report.RestartController.String()))
		}
	}
	final.conclude()
	return &final
}
