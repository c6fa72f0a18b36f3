package openflow

import "slices"

// MaxSteps bounds the lookups of one walk, since flows can loop. A healthy one takes about 30.
const MaxSteps = 512

// A Route says which tables a walk takes, and where it stops.
type Route struct {
	// FirstStage to LastStage are the pipeline, in which a packet must be
	// passed on or it ends. Every other table is a subroutine.
	FirstStage, LastStage uint8
	// The walk begins in Start and stops on reaching a stage after Stop.
	Start, Stop uint8
	// A packet that a flow in FirstPolicy to LastPolicy drops or punts goes
	// on after those tables as if it had not entered them. Zero means none.
	FirstPolicy, LastPolicy uint8
	// IsLog tells the punts that only copy the packet.
	IsLog func(*Controller) bool
	// UntilSourceNAT ends the walk at a ct that translates the source.
	UntilSourceNAT bool
	// Learned stands for a flow that the client's last connection left behind.
	Learned *Learn
}

// An End is how a walk ended.
type End uint8

// The ends.
const (
	running       End = iota
	Grouped           // sent to a group
	Punted            // sent to the controller
	Dropped           // a stage's flow did not pass it on
	Missed            // no flow matched in a stage
	Left              // passed on beyond the route
	Translated        // source NAT, where the route asks for it
	Uninterpreted     // met something opaque
	Looped            // ran past the bounds
)

// A Step is one lookup. Flow is nil for a miss.
type Step struct {
	Table uint8
	Flow  *Flow
}

// A Walk follows a partly known packet through some tables, to learn what holds for any client.
// It has one end, so it does not follow a clone's copy. It can be used again.
type Walk struct {
	machine // whose Packet is as it was at the end

	End   End
	Last  Step   // where it ended
	Steps []Step // every lookup, in order
	// Ties picks among flows of equal priority. Run again while Ties.Next reports true, to try them all.
	Ties Forks

	Group      uint32      // for Grouped
	Controller *Controller // for Punted
	Opaque     string      // for Uninterpreted
	LastCT     *CT         // the latest that continued the pipeline
	Learn      *Learn      // the latest
	// ReadOriginalTuple is set if a flow read conntrack's copy of the headers.
	ReadOriginalTuple bool

	bridge *Bridge
	route  Route
	clone  Action // the latest
	// policy is the state on entering the route's policy tables.
	policy struct {
		entered bool
		snapshot
		lastCT *CT
	}
}

// Run sends p along route.
func (w *Walk) Run(b *Bridge, route Route, p *Packet) {
	w.reset(b, route, p)
	w.enter(route.Start)
	w.conclude()
}

// RunBucket goes on from a walk that reached a group, through one of its buckets.
func (w *Walk) RunBucket(b *Bridge, route Route, grouped *Walk, bucket Bucket) {
	w.reset(b, route, &grouped.Packet)
	w.execute(bucket.Actions, grouped.Last)
	w.finish(Dropped, grouped.Last)
	w.conclude()
}

func (w *Walk) reset(b *Bridge, route Route, p *Packet) {
	stack, forks := w.stack, w.Ties.forks
	*w = Walk{bridge: b, route: route, Steps: w.Steps[:0]}
	w.stack, w.Ties.forks = stack, forks
	w.load(p)
}

// conclude overrules policy, and doubts an end that a clone's copy may have escaped.
func (w *Walk) conclude() {
	stopped := w.End == Dropped || w.End == Punted
	inPolicy := w.Last.Table >= w.route.FirstPolicy && w.Last.Table <= w.route.LastPolicy
	if stopped && inPolicy && w.policy.entered {
		w.restore(&w.policy.snapshot)
		w.LastCT = w.policy.lastCT
		w.End, w.Controller = running, nil
		w.enter(w.route.LastPolicy + 1)
	}
	copyMayMatter := w.End == Dropped || w.End == Left
	if w.clone != nil && copyMayMatter {
		w.End, w.Opaque = Uninterpreted, w.clone.String()
	}
}

// Inconclusive reports whether the walk could not tell what becomes of the packet.
func (w *Walk) Inconclusive() bool { return w.End == Uninterpreted || w.End == Looped }

// Winner returns the flow that last won in table, or nil.
func (w *Walk) Winner(table uint8) *Flow {
	for _, step := range slices.Backward(w.Steps) {
		if step.Table == table {
			return step.Flow
		}
	}
	return nil
}

// finish ends the walk, unless it has ended already.
func (w *Walk) finish(end End, at Step) {
	if w.End == running {
		w.End, w.Last = end, at
	}
}

func (w *Walk) enter(table uint8) {
	stage := table >= w.route.FirstStage && table <= w.route.LastStage
	switch {
	case stage && table > w.route.Stop:
		w.finish(Left, Step{w.route.Stop, w.Winner(w.route.Stop)})
		return
	case len(w.Steps) >= MaxSteps:
		w.finish(Looped, w.Steps[len(w.Steps)-1])
		return
	case w.route.Learned != nil && table == w.route.Learned.Table:
		w.applyLearned()
		return
	case table == w.route.FirstPolicy && table != 0 && !w.policy.entered:
		w.save(&w.policy.snapshot)
		w.policy.entered, w.policy.lastCT = true, w.LastCT
	}

	flow, rivals := w.bridge.lookup(table, &w.Packet)
	if len(rivals) > 0 {
		flow = pick(flow, rivals, w.Ties.choose(1+len(rivals)))
	}
	step := Step{table, flow}
	w.Steps = append(w.Steps, step)
	switch {
	case flow == nil:
		if stage {
			w.finish(Missed, step)
		}
	case flow.Match.shape.opaque != "":
		w.uninterpreted(flow.Match.Opaque(), step)
	default:
		w.execute(flow.Actions, step)
		if stage {
			w.finish(Dropped, step)
		}
	}
}

func (w *Walk) uninterpreted(what string, at Step) {
	w.Opaque = what
	w.finish(Uninterpreted, at)
}

func (w *Walk) applyLearned() {
	for _, spec := range w.route.Learned.Specs {
		if spec.Load && spec.From.Field == nil {
			w.Packet.Set(spec.To, spec.Value)
		}
	}
}

func (w *Walk) execute(actions Actions, at Step) {
	for _, action := range actions {
		if w.End != running {
			return
		}
		if move, ok := action.(*Move); ok && slices.Contains(originalTuple[:], move.From.Field) {
			w.ReadOriginalTuple = true
		}
		switch w.perform(action) {
		case done:
		case notLocal:
			w.forward(action, at)
		case overBudget:
			w.finish(Looped, at)
		}
	}
}

// forward performs the actions that the machine leaves to the walk.
func (w *Walk) forward(action Action, at Step) {
	switch a := action.(type) {
	case Resubmit:
		w.enter(uint8(a))
	case GotoTable:
		w.enter(uint8(a))
	case *CT:
		w.conntrack(a, at)
	case ToGroup:
		w.Group = uint32(a)
		w.finish(Grouped, at)
	case *Controller:
		if w.route.IsLog == nil || !w.route.IsLog(a) {
			w.Controller = a
			w.finish(Punted, at)
		}
	case *Learn:
		w.Learn = a
	case Clone:
		w.clone = action
	case Output, OutputRegister, OutputNamed, Normal: // a copy leaves, and the packet goes on
	default:
		w.uninterpreted(action.String(), at)
	}
}

func (w *Walk) conntrack(ct *CT, at Step) {
	if w.route.UntilSourceNAT && ct.Commit && ct.NAT == SourceNAT && ct.To.IsValid() {
		w.finish(Translated, at)
		return
	}
	if ct.Table != NoTable {
		w.LastCT = ct
		w.Packet.Track()
		w.Packet.Translate(ct)
		w.enter(ct.Table)
	}
	if w.End == running {
		w.Packet.untrack() // the actions after a ct see the packet untracked
	}
}
