package watch

import "time"

// restFactor is how many times longer than a look at the whole node took, the
// next one waits. Pods may come and go all day, and the node has other work.
const restFactor = 10

// Up to restCredit of idle time counts towards the next pause, so that a fault
// which follows one pod's start is not seen late.
const restCredit = 10 * time.Second

// A pace says when changes are judged. A zero time stands for never.
type pace struct {
	// changesDue is when the changes that the monitors hold should be taken.
	changesDue time.Time
	// sharedChanged is set while a change that any VIP may depend on has not been judged.
	sharedChanged bool
	// No partial comparison begins before restEnds, and none of the whole node before nodeRestEnds.
	restEnds, nodeRestEnds time.Time
	// fullCost is how long the last full comparison took.
	fullCost time.Duration
}

func isDue(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || isDue(b, a) {
		return b
	}
	return a
}

func (p *pace) flowsChanged() { p.changesDue = time.Now() }

// rowsChanged waits for the flows, which saves judging a change that is still
// on its way. OVN's daemons slow down with the node's size as a comparison does.
func (p *pace) rowsChanged() {
	p.changesDue = earliest(p.changesDue, time.Now().Add(min(2*p.fullCost, 2*time.Second)))
}

// nextPartial takes the time at which a finding can settle.
func (p *pace) nextPartial(settles time.Time) time.Time {
	due := earliest(p.changesDue, settles)
	if p.sharedChanged {
		due = earliest(due, p.nodeRestEnds)
	}
	if !due.IsZero() && due.Before(p.restEnds) {
		return p.restEnds
	}
	return due
}

func (p *pace) mayJudgeNode(now time.Time) bool { return p.sharedChanged && isDue(p.nodeRestEnds, now) }

func (p *pace) comparedFully(began time.Time) {
	p.fullCost = time.Since(began)
	p.sharedChanged, p.nodeRestEnds = false, time.Now().Add(-restCredit)
}

// readAllLogicalFlows follows a partial comparison that did. It holds the
// southbound server, and comes up just when OVN is behind, so its rest has no limit.
func (p *pace) readAllLogicalFlows(began time.Time) {
	p.restEnds = time.Now().Add(3 * time.Since(began))
}

// comparedPartly keeps a stream of changes to a quarter of the time.
func (p *pace) comparedPartly(began time.Time, allOfNode bool) {
	now := time.Now()
	took := now.Sub(began)
	p.changesDue = time.Time{}
	if allOfNode {
		credit := min(began.Sub(p.nodeRestEnds), restCredit)
		p.sharedChanged, p.nodeRestEnds = false, now.Add(restFactor*took-max(credit, 0))
	} else {
		p.restEnds = now.Add(min(3*took, time.Second))
	}
}
