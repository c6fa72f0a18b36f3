package openflow

// Bounds on one walk, since flows can loop. OVN takes about 30 steps.
const (
	MaxSteps   = 512
	maxActions = 16384
)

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
	// Way says which flow to take wherever several tie. See [Walk.NextWay].
	Way Way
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

// A Walk follows one packet through the tables. It can be used again.
type Walk struct {
	End    End
	Last   Step   // where it ended
	Steps  []Step // every lookup, in order
	Packet Packet // as it was at the end

	Group      uint32      // for Grouped
	Controller *Controller // for Punted
	Opaque     string      // for Uninterpreted
	LastCT     *CT         // the latest that continued the pipeline
	Learn      *Learn      // the latest
	Policy     *Flow       // the flow that dropped or punted, and was overruled
	// ReadOriginalTuple is set if a flow read conntrack's copy of the headers.
	ReadOriginalTuple bool

	ties         []int // how many rivals each tie had
	bridge       *Bridge
	route        Route
	stack        []stacked
	actions      int
	clone        Action
	beforePolicy *checkpoint
	saved        checkpoint
}

type stacked struct{ value, known Bits }

type checkpoint struct {
	packet Packet
	lastCT *CT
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
	*w = Walk{bridge: b, route: route, Packet: *p, Steps: w.Steps[:0], stack: w.stack[:0], ties: w.ties[:0]}
}

// conclude overrules policy, and doubts an end that a clone may have escaped.
func (w *Walk) conclude() {
	route := w.route
	byPolicy := w.Last.Table >= route.FirstPolicy && w.Last.Table <= route.LastPolicy
	if (w.End == Dropped || w.End == Punted) && byPolicy && w.beforePolicy != nil {
		w.Policy, w.End, w.Controller = w.Last.Flow, running, nil
		w.Packet, w.LastCT = w.beforePolicy.packet, w.beforePolicy.lastCT
		w.enter(route.LastPolicy + 1)
	}
	if w.clone != nil && (w.End == Dropped || w.End == Left) {
		// The copy may be the packet that matters.
		w.End, w.Opaque = Uninterpreted, w.clone.String()
	}
}

// Winner returns the flow that last won in table, or nil.
func (w *Walk) Winner(table uint8) *Flow {
	for i := len(w.Steps) - 1; i >= 0; i-- {
		if w.Steps[i].Table == table {
			return w.Steps[i].Flow
		}
	}
	return nil
}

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
	case table == w.route.FirstPolicy && table != 0 && w.beforePolicy == nil:
		w.saved = checkpoint{w.Packet, w.LastCT}
		w.beforePolicy = &w.saved
	}

	flow, rivals := w.bridge.lookup(table, &w.Packet)
	if len(rivals) > 0 {
		flow = w.breakTie(flow, rivals)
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
		w.actions++
		if w.actions > maxActions {
			w.finish(Looped, at)
		}
		if w.End != running {
			return
		}
		w.perform(action, at)
	}
}

func (w *Walk) perform(action Action, at Step) {
	p := &w.Packet
	switch a := action.(type) {
	case *SetField:
		p.value.set(a.Field.All(), a.Value, a.Mask)
		p.known.set(a.Field.All(), a.Mask, a.Mask)
	case Resubmit:
		w.enter(uint8(a))
	case GotoTable:
		w.enter(uint8(a))
	case *Move:
		p.move(a.From, a.To)
		for _, pair := range originalTuple {
			w.ReadOriginalTuple = w.ReadOriginalTuple || a.From.Field == pair[1]
		}
	case Push:
		value, known := p.Get(Range(a))
		w.stack = append(w.stack, stacked{value, known})
	case Pop:
		if len(w.stack) == 0 {
			w.finish(Dropped, at) // as Open vSwitch does
			return
		}
		top := w.stack[len(w.stack)-1]
		w.stack = w.stack[:len(w.stack)-1]
		p.put(Range(a), top.value, top.known)
	case *CT:
		w.conntrack(a, at)
	case CTClear:
		p.untrack()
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
		w.clone = a
	case Harmless, Output, PopVLAN, Conjunction:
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
