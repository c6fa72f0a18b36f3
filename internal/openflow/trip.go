package openflow

import (
	"net/netip"
	"slices"
)

// MaxTripSteps bounds the lookups of one packet, as Open vSwitch does. A way
// across three switches and two routers takes about 250.
const MaxTripSteps = 4096

// Hooks watch a [Trip], and stand in for what is not in the flows.
type Hooks interface {
	// Enter returns the table to look in when flows ask for this one, or
	// false to end the packet there.
	Enter(table uint8, p *Packet) (uint8, bool)
	// Matched is told of each lookup, before the flow's actions run.
	Matched(step Step, p *Packet)
	// Punted may change p as the controller's answer would.
	Punted(c *Controller, p *Packet) AfterPunt
}

// An AfterPunt is what becomes of a packet that was sent to the controller.
type AfterPunt uint8

// The choices.
const (
	GoOn      AfterPunt = iota // with the flow's next action
	Stop                       // the controller keeps it
	LookAgain                  // in the same table
)

// An Exit is a packet that left the bridge.
type Exit struct {
	Packet Packet
	Port   uint16
	// Spares are the ports that would be used if Port were down.
	Spares []uint16
	// Hop is the trip's, as the packet left.
	Hop int
}

// Frame returns the headers that the packet left with.
func (e *Exit) Frame() Frame {
	f := e.Packet.Frame()
	f.Port = e.Port
	return f
}

// A DeadEnd is a lookup that led to no other.
type DeadEnd struct {
	Step
	Packet Packet
	Hop    int
}

// A Trip sends packets of which every bit is known through the whole bridge,
// from table 0, and remembers their connections for the reply. Where a
// [Walk] asks what holds for any client, a Trip asks what happens to one.
//
// Each bucket of a select group is another way. Call Start, and then Send the
// request and the reply once for each way, until NextWay reports false.
type Trip struct {
	Bridge *Bridge
	Hooks  Hooks
	// Backend, if valid, is the only bucket to take in the first group that has it.
	Backend netip.AddrPort
	// Rival picks among flows that tie: 0 is the first, and 1 the next.
	Rival int
	// Hop is for the hooks to number a packet's visits to datapaths. It goes
	// with each copy of the packet.
	Hop int

	// Balanced is set once a packet took Backend's bucket.
	Balanced bool
	// Rivals is the most flows that tied with a winner since Start.
	Rivals int

	// Exits and the rest are of the packet that was sent last.
	Exits []Exit
	// End is the last dead end, which is where a packet that has no exit ended.
	End DeadEnd
	// Opaque is what could not be interpreted, if anything.
	Opaque string
	// Looped is set if the packet ran past the bounds.
	Looped bool

	packet      Packet
	stack       []stackEntry
	top         int // of the stack, counted from 1
	steps       int
	actions     int
	connections conntrack
	forks       []fork
	forked      int
	buckets     map[*Group]map[netip.AddrPort]int
}

// A stackEntry is never overwritten, so a copy of the packet needs only the top.
type stackEntry struct {
	value Bits
	below int
}

type fork struct{ taken, of int }

// Start begins with the first way.
func (t *Trip) Start() {
	t.forks, t.Rivals = t.forks[:0], 0
	t.Repeat()
}

// Repeat forgets all connections, to take the same way again.
func (t *Trip) Repeat() { t.connections, t.forked, t.Balanced = t.connections[:0], 0, false }

// NextWay is Repeat for the next choice of buckets, if there is one.
func (t *Trip) NextWay() bool {
	t.forks = t.forks[:t.forked]
	t.Repeat()
	for i := range slices.Backward(t.forks) {
		if f := &t.forks[i]; f.taken+1 < f.of {
			f.taken++
			t.forks = t.forks[:i+1]
			return true
		}
	}
	return false
}

// Send follows a packet that arrives on a port.
func (t *Trip) Send(p *Packet) {
	t.packet, t.Exits, t.Opaque, t.Looped = *p, t.Exits[:0], "", false
	t.stack, t.top, t.steps, t.actions = t.stack[:0], 0, 0, 0
	t.End = DeadEnd{Step{}, *p, t.Hop}
	t.enter(0)
}

func (t *Trip) halted() bool { return t.Looped || t.Opaque != "" }

func (t *Trip) enter(table uint8) {
	table, ok := t.Hooks.Enter(table, &t.packet)
	t.steps++
	if !ok || t.steps > MaxTripSteps {
		t.Looped = true
		return
	}
	step, steps := Step{table, t.winner(table)}, t.steps
	t.Hooks.Matched(step, &t.packet)
	switch flow := step.Flow; {
	case flow == nil:
	case flow.Match.shape.opaque != "":
		t.Opaque = flow.Match.Opaque()
	case onlyLearnsAffinity(flow) && table < NoTable:
		// OVN ends the packet that it learns from here. The client's next goes on.
		t.enter(table + 1)
	default:
		t.execute(flow.Actions, table)
	}
	if t.steps == steps {
		t.End.Step, t.End.Packet, t.End.Hop = step, t.packet, t.Hop
	}
}

func (t *Trip) winner(table uint8) *Flow {
	flow, rivals := t.Bridge.lookup(table, &t.packet)
	t.Rivals = max(t.Rivals, len(rivals))
	if t.Rival > 0 && len(rivals) > 0 {
		flow = rivals[min(t.Rival, len(rivals))-1]
	}
	return unlessLearned(flow)
}

// unlessLearned leaves out what affinity learned from the client's real
// connections, which would hide every backend but one.
func unlessLearned(f *Flow) *Flow {
	if f != nil && f.IdleTimeout != 0 && len(f.Actions) > 0 && !slices.ContainsFunc(f.Actions, isNotLoad) {
		return nil
	}
	return f
}

func isNotLoad(a Action) bool {
	_, load := a.(*SetField)
	return !load
}

func onlyLearnsAffinity(f *Flow) bool {
	if len(f.Actions) == 0 {
		return false
	}
	learn, ok := f.Actions[len(f.Actions)-1].(*Learn)
	return ok && learn.IdleTimeout != 0
}

func (t *Trip) execute(actions Actions, table uint8) {
	for _, action := range actions {
		t.actions++
		t.Looped = t.Looped || t.actions > maxActions
		if t.halted() || !t.perform(action, table) {
			return
		}
	}
}

// perform reports whether the flow's next action runs.
func (t *Trip) perform(action Action, table uint8) bool {
	p := &t.packet
	switch a := action.(type) {
	case Resubmit:
		t.enter(uint8(a))
	case GotoTable:
		t.enter(uint8(a))
	case Push:
		t.stack = append(t.stack, stackEntry{p.value.get(Range(a)), t.top})
		t.top = len(t.stack)
	case Pop:
		if t.top == 0 {
			return false
		}
		p.Set(Range(a), t.stack[t.top-1].value)
		t.top = t.stack[t.top-1].below
	case Clone:
		t.onCopy(func() { t.execute(Actions(a), table) })
	case *CT:
		t.conntrack(a)
	case ToGroup:
		t.group(a, table)
	case Output:
		t.output(a)
	case *Failover:
		if len(a.Ports) > 0 {
			t.Exits = append(t.Exits, Exit{*p, a.Ports[0], a.Ports[1:], t.Hop})
		}
	case *Controller:
		after := t.Hooks.Punted(a, p)
		if after == LookAgain {
			t.enter(table)
		}
		return after == GoOn
	case Harmless, Conjunction, *Learn:
	default:
		if !p.edit(action) {
			t.Opaque = action.String()
		}
	}
	return true
}

func (t *Trip) onCopy(run func()) {
	value, top, hop := t.packet.value, t.top, t.Hop
	run()
	t.packet.value, t.top, t.Hop = value, top, hop
}

func (t *Trip) conntrack(ct *CT) {
	if ct.Table == NoTable {
		t.connections.pass(ct, &t.packet)
	} else {
		t.onCopy(func() {
			t.connections.pass(ct, &t.packet)
			t.enter(ct.Table)
		})
	}
	t.packet.untrack() // the actions after a ct see the packet untracked
}

func (t *Trip) output(a Output) {
	in := uint16(t.packet.Uint(InPort))
	port, numbered := a.Port()
	switch {
	case a == "IN_PORT":
		t.Exits = append(t.Exits, Exit{Packet: t.packet, Port: in, Hop: t.Hop})
	case !numbered:
		t.Opaque = a.String()
	case port != in:
		t.Exits = append(t.Exits, Exit{Packet: t.packet, Port: port, Hop: t.Hop})
	}
}

func (t *Trip) group(id ToGroup, table uint8) {
	g := t.Bridge.Groups[uint32(id)]
	if g == nil || g.Type != "select" {
		t.Opaque = id.String()
		return
	}
	if len(g.Buckets) == 0 {
		return
	}
	bucket, found := -1, false
	if !t.Balanced {
		bucket, found = t.bucketFor(g, t.Backend)
		t.Balanced = found
	}
	if !found {
		if t.forked == len(t.forks) {
			t.forks = append(t.forks, fork{0, len(g.Buckets)})
		}
		bucket = min(t.forks[t.forked].taken, len(g.Buckets)-1)
		t.forked++
	}
	t.onCopy(func() { t.execute(g.Buckets[bucket].Actions, table) })
}

// bucketFor finds a backend's bucket. It indexes a large group, which is
// asked for each of its backends in turn.
func (t *Trip) bucketFor(g *Group, backend netip.AddrPort) (int, bool) {
	const scanned = 16
	if len(g.Buckets) <= scanned {
		i := slices.IndexFunc(g.Buckets, func(b Bucket) bool {
			ct, ok := b.DNAT()
			return ok && ct.To == backend
		})
		return i, i >= 0
	}
	index := t.buckets[g]
	if index == nil {
		index = make(map[netip.AddrPort]int, len(g.Buckets))
		for i, b := range g.Buckets {
			if ct, ok := b.DNAT(); ok {
				index[ct.To] = i
			}
		}
		if t.buckets == nil {
			t.buckets = map[*Group]map[netip.AddrPort]int{}
		}
		t.buckets[g] = index
	}
	i, ok := index[backend]
	return i, ok
}
