package check

import (
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
)

// A Mismatch is a finding that could be a change in flight, as one sample shows it.
type Mismatch struct {
	ID evidence.FindingID
	// Installed describes what the bridge has. If that changes, the wait begins anew.
	Installed   string
	LogicalFlow string
}

// A State is what the samples so far say of a mismatch.
type State struct {
	// Lasted is set once it has been the same for the settling time.
	Lasted bool
	// NorthdWorks is set if its logical flow changed. When that then disagrees
	// with the intent, it was only read at another moment.
	NorthdWorks bool

	installed, logicalFlow string
	since                  time.Time
}

// A Settler follows mismatches from sample to sample, by the rule that
// diff.History describes. A copy can take a sample without changing the original.
type Settler struct {
	start    time.Time
	followed map[evidence.FindingID]State
}

// Add takes a sample that began at the given time, and returns how many of its
// mismatches need another.
func (s *Settler) Add(at time.Time, settle time.Duration, mismatches []Mismatch) (pending int) {
	first := s.followed == nil
	if first {
		s.start = at
	}
	late := !first && at.Sub(s.start) >= settle
	still := make(map[evidence.FindingID]State, len(mismatches))
	for _, m := range mismatches {
		state, seen := s.followed[m.ID]
		if !seen {
			state.logicalFlow = m.LogicalFlow
		}
		if !seen || m.Installed != state.installed {
			if late {
				continue
			}
			state.installed, state.since = m.Installed, at
		}
		state.NorthdWorks = state.NorthdWorks || m.LogicalFlow != state.logicalFlow && m.LogicalFlow != ""
		state.Lasted = at.Sub(state.since) >= settle
		if !state.Lasted {
			pending++
		}
		still[m.ID] = state
	}
	s.followed = still
	return pending
}

// State returns that of a mismatch of the last sample. One that is not followed
// came or changed too late to be judged.
func (s *Settler) State(id evidence.FindingID) (state State, followed bool) {
	state, followed = s.followed[id]
	return state, followed
}
