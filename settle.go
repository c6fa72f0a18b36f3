package ovnverify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
)

// A judged is a sample with its report.
type judged struct {
	report *diff.Report
	sample *evidence.Evidence
	// unsettled are the mismatches that need another sample.
	unsettled []evidence.FindingID
}

// settled repeats judge until every mismatch has cleared or lasted. If it
// fails with a mismatch in hand, it returns that report beside the error,
// and its sample too if the node keeps them.
func (n *node) settled(ctx context.Context, judge func() (*diff.Report, *evidence.Evidence, error)) (*diff.Report, *evidence.Evidence, error) {
	history := diff.History{Settle: n.settle()}
	var last judged
	for start := time.Now(); ; {
		began := time.Now()
		report, e, err := judge()
		if report != nil {
			report.Notes = append(e.AllNotes(), report.Notes...)
		}
		if err != nil {
			if last.report == nil && report != nil { // only its logical flows could not be read
				last = judged{report, e, mismatches(report)}
			}
			return last.cutShort(ctx, err)
		}
		if n.live == nil {
			return unconfirmed(replay(report, e.Settling), e.Settling.Unsettled), e, nil
		}
		final, pending := history.Add(began, report)
		n.logger().DebugContext(ctx, "sampled", "took", time.Since(began), "verdict", report.Verdict, "unsettled", pending)
		if final != nil {
			e.Settling = record(report, final)
			n.quotePodLog(ctx, final, e)
			return final, e, nil
		}
		if !n.keepsSamples {
			e = &evidence.Evidence{} // two at once would double the memory
		}
		last = decideEach(history, began, report, e)
		if n.Settling != nil {
			n.Settling(pending, time.Since(start))
		}
		// Leave the node alone for at least as long as reading it took.
		pause := max(min(history.Settle/10, time.Second), min(time.Since(began), history.Settle))
		if err := sleep(ctx, pause); err != nil {
			return last.cutShort(ctx, err)
		}
	}
}

// decideEach asks a copy of the history about each finding alone, since one
// mismatch may have lasted while another is still pending.
func decideEach(history diff.History, began time.Time, report *diff.Report, e *evidence.Evidence) judged {
	decided := *report
	decided.Findings = slices.Clone(report.Findings)
	var unsettled []evidence.FindingID
	for i, f := range report.Findings {
		trial := history
		if final, _ := trial.Add(began, &diff.Report{Findings: []diff.Finding{f}}); final != nil {
			decided.Findings[i] = final.Findings[0]
		} else {
			unsettled = append(unsettled, idOf(f))
		}
	}
	e.Settling = record(report, &decided)
	return judged{&decided, e, unsettled}
}

// cutShort returns what is known when no further sample can be had.
func (j judged) cutShort(ctx context.Context, cause error) (*diff.Report, *evidence.Evidence, error) {
	// What no longer exists is no longer wrong.
	if j.report == nil || j.report.Verdict == diff.OK || errors.Is(cause, ErrNoMatch) {
		return nil, nil, cause
	}
	if ctx.Err() != nil {
		cause = ctx.Err()
	}
	note := "settling was cut short: " + reason(cause)
	j.sample.Notes, j.sample.Settling.Unsettled = slices.Insert(j.sample.Notes, 0, note), j.unsettled
	report := unconfirmed(j.report, j.unsettled)
	report.Notes = append([]string{note}, report.Notes...)
	return report, j.sample, fmt.Errorf("%w; that cut settling short, and the last sample had %s", cause, j.report.Findings[0])
}

// reason words an error for a report.
func reason(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	return err.Error()
}

// isMismatch reports whether f is an error that could be a change in flight.
func isMismatch(f diff.Finding) bool { return isError(f) && f.Kind != diff.InvalidVIP }

func mismatches(report *diff.Report) (ids []evidence.FindingID) {
	for _, f := range report.Findings {
		if isMismatch(f) {
			ids = append(ids, idOf(f))
		}
	}
	return ids
}

// unconfirmed withdraws the errors that had no time to prove that they last.
func unconfirmed(report *diff.Report, unsettled []evidence.FindingID) *diff.Report {
	if len(unsettled) == 0 {
		return report
	}
	pending, withdrawn := setOf(unsettled), *report
	withdrawn.Findings = slices.Clone(report.Findings)
	for i, f := range report.Findings {
		if isMismatch(f) && pending[idOf(f)] {
			f.Message = fmt.Sprintf("the last sample showed %s, which may have been a change in flight: %s", f.Kind, f.Message)
			f.Kind, f.Severity, f.Layer = diff.Unverified, diff.Warning, ""
			f.Remedy = "Check again. If the node can be read only once, --settle 0s judges it by one sample."
			withdrawn.Findings[i] = f
		}
	}
	final, _ := new(diff.History).Add(time.Time{}, &withdrawn) // for the verdict and the counts
	return final
}

// record notes what settling made of the last sample's report.
func record(sampled, settled *diff.Report) (s evidence.Settling) {
	northds := map[evidence.FindingID]bool{}
	for _, f := range sampled.Findings {
		if f.Layer == diff.Southbound {
			northds[idOf(f)] = true
		}
	}
	for _, f := range settled.Findings {
		if f.Kind == diff.Converging {
			s.Converging = append(s.Converging, idOf(f))
		} else if f.Layer == diff.OpenFlow && northds[idOf(f)] {
			s.NorthdWorked = append(s.NorthdWorked, idOf(f))
		}
	}
	return s
}

// replay gives a capture the report that settling gave when it was made, by
// making up the sample before it.
func replay(report *diff.Report, s evidence.Settling) *diff.Report {
	if len(s.Converging)+len(s.NorthdWorked) == 0 {
		return report
	}
	inFlight, northdWorked, earlier := setOf(s.Converging), setOf(s.NorthdWorked), *report
	earlier.Findings = slices.DeleteFunc(slices.Clone(report.Findings), func(f diff.Finding) bool { return inFlight[idOf(f)] })
	for i, f := range earlier.Findings {
		if northdWorked[idOf(f)] {
			earlier.Findings[i].LogicalFlow = ""
		}
	}
	var history diff.History
	history.Add(time.Time{}, &earlier)
	final, _ := history.Add(time.Time{}, report)
	return final
}

func idOf(f diff.Finding) evidence.FindingID {
	return evidence.FindingID{Protocol: f.Protocol, VIP: f.VIP, Datapath: f.Datapath, DatapathKey: f.DatapathKey, Key: f.Key}
}

func setOf(ids []evidence.FindingID) map[evidence.FindingID]bool {
	set := make(map[evidence.FindingID]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
