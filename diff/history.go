package diff

import (
	"slices"
	"strings"
	"time"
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

	start    time.Time
	watching map[Subject]*mismatch
}

type mismatch struct {
	installed   string
	since       time.Time
	logicalFlow string
	// northdAlive is set if the logical flow changed. When it then disagrees
	// with the intent, it was only read at another moment.
	northdAlive bool
}

// mayPass reports whether f could be a change in flight.
func (f Finding) mayPass() bool { return f.fleeting || f.Severity == Error && f.Kind != InvalidVIP }

// tracked is what identifies a mismatch while load balancers are replaced.
func (f Finding) tracked() Subject {
	return Subject{Protocol: f.Protocol, VIP: f.VIP, Datapath: f.Datapath, DatapathKey: f.DatapathKey}
}

// Add takes the report of a sample that began at the given time. It returns
// the final report, or nil and the number of mismatches that need another sample.
func (h *History) Add(at time.Time, r *Report) (final *Report, pending int) {
	first := h.watching == nil
	if first {
		h.start = at
	}
	late := !first && at.Sub(h.start) >= h.Settle
	still := map[Subject]*mismatch{}
	for _, f := range r.Findings {
		m := h.watching[f.tracked()]
		if !f.mayPass() || m == nil && late {
			continue
		}
		installed := f.Flow + " " + strings.Join(f.Have, ",")
		if m == nil {
			m = &mismatch{installed: installed, since: at, logicalFlow: f.LogicalFlow}
		}
		m.northdAlive = m.northdAlive || f.LogicalFlow != m.logicalFlow && f.LogicalFlow != ""
		if installed != m.installed {
			if m.installed, m.since = installed, at; late {
				continue
			}
		}
		if still[f.tracked()] = m; at.Sub(m.since) < h.Settle {
			pending++
		}
	}
	if h.watching = still; pending > 0 {
		return nil, pending
	}
	return h.decide(r), 0
}

func (h *History) decide(r *Report) *Report {
	final := *r
	final.Findings = slices.Clone(r.Findings)
	for i, f := range final.Findings {
		switch m := h.watching[f.tracked()]; {
		case !f.mayPass():
		case m == nil:
			f.Kind, f.Severity, f.fleeting = Converging, Warning, false
			f.Message = "it was changing while it was checked; in the last sample, " + f.Message
			final.Findings[i] = f.fix("", "Check it again when it is quiet.")
		case m.northdAlive && f.Layer == Southbound && !f.explained:
			final.Findings[i] = f.fix(OpenFlow, remedyController)
		}
	}
	final.conclude()
	return &final
}
