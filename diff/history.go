package diff

import (
	"time"

	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/settle"
)

// A History tells lasting faults from changes in flight, over successive
// reports of one node. The databases, the flows and the groups are separate
// reads, so one mismatch proves nothing.
//
// A mismatch is a fault once one wrong part of it, such as a flow or a backend,
// has been in each report for Settle, whatever else changed meanwhile. One whose
// parts all first show after Settle has passed since the first report is
// [Converging]. So no answer takes longer than twice Settle.
type History struct {
	// Settle is how long a mismatch must last. At zero, one report decides.
	Settle time.Duration

	clock settle.Once
}

// Add takes the report of a sample that began at the given time. It returns
// the final report, or nil and the number of mismatches that need another sample.
func (h *History) Add(at time.Time, r *Report) (final *Report, pending int) {
	sample := r.internal()
	findings := report.AllLayers(sample.Findings)
	h.clock.Settle = h.Settle
	settling := h.clock.Add(at, findings)
	if len(settling.Unsettled) > 0 {
		return nil, len(settling.Unsettled)
	}
	sample.Findings = settle.Apply(findings, settling)
	sample.Conclude()
	return newReport(sample), 0
}
