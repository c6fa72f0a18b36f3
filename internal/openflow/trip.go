package openflow

import (
	"net/netip"
	"slices"
)

// MaxTripSteps bounds the lookups of one packet, as Open vSwitch does. Crossing
// three logical switches and two routers takes about 250.
const MaxTripSteps = 4096

// Conventions are what a trip needs to know of the controller that wrote the flows. Each may be nil.
type Conventions struct {
	// Ignores tells the flows that count as a miss when they win.
	Ignores func(*Flow) bool
	// FallsThrough tells the flows whose packets go on in the next table, instead of running their actions.
	FallsThrough func(*Flow) bool
	// The registers in which flows keep copies of an IPv4 address, an IPv6 address or a port.
	IPv4Copies, IPv6Copies, PortCopies []Range
	// reservedExits is set if flows may send to LOCAL, NORMAL, FLOOD and ALL.
	reservedExits bool
}

// An AfterPunt is what becomes of a packet that was sent to the controller.
type AfterPunt uint8

// The choices.
const (
	GoOn      AfterPunt = iota // with the flow's next action
	Stop                       // the controller keeps it
	LookAgain                  // in the same table
)

// A Trip sends packets of which every bit is known through whole bridges, and remembers their
// connection for those that follow. Where a [Walk] asks what holds for any client, a Trip asks what
// happens to one. To go on from an [Exit], set Bridge and Host, and send what arrives there.
//
// A way is one choice of a bucket in each select group. Call Start, and then Send the connection's
// packets once for each way, until NextWay reports false.
type Trip struct {
	Bridge *Bridge
	// Host numbers the machine that has the bridge. Each has a conntrack of its own.
	Host int
	Conventions
	// Enter, if not nil, returns the table to look in when flows ask for this one, or false to end the packet.
	Enter func(table uint8, p *Packet) (uint8, bool)
	// Punted, if not nil, stands in for the controller, and may change p as its answer would.
	Punted func(c *Controller, p *Packet) AfterPunt

	// Backend, if valid, is the only bucket to take in the first group that has it.
	Backend netip.AddrPort
	// Rival picks among flows that tie: 0 is the first, and 1 the next.
	Rival int
	// Hop is for Enter to number a packet's visits to logical datapaths. It goes with each copy of the packet.
	Hop int

	// Balanced is set once a packet took Backend's bucket.
	Balanced bool
	// Balancer is the first group with backends that a packet met since Repeat, or nil.
	Balancer *Group
	// Rivals is the most flows that tied with a winner since Start.
	Rivals int
	// Leg is that of the packet that was sent last.
	Leg

	machine     machine
	connections conntrack
	learned     []learned
	ways        Forks
	hashed      []hashed
	buckets     map[*Group]map[netip.AddrPort]int
}

// A hashed is the bucket that a group gives all packets of one tuple.
type hashed struct {
	group  *Group
	tuple  Tuple
	bucket int
}

// Start begins with the first way.
func (t *Trip) Start() {
	t.ways.Reset()
	t.Rivals = 0
	t.Repeat()
}

// Repeat forgets all connections, to take the same way again.
func (t *Trip) Repeat() {
	t.connections.entries, t.learned = t.connections.entries[:0], t.learned[:0]
	t.Balanced, t.Balancer = false, nil
	t.ways.met, t.hashed = 0, t.hashed[:0]
}

// Establish makes conntrack take the client's next packets for those of a connection that it knows.
func (t *Trip) Establish() {
	for i := range t.connections.entries {
		t.connections.entries[i].established = true
	}
}

// NextWay is Repeat for the next way, if there is one.
func (t *Trip) NextWay() bool {
	more := t.ways.Next()
	t.Repeat()
	return more
}

// Send follows a packet that arrives on a port. The next Send overwrites the leg that it returns.
func (t *Trip) Send(p *Packet) *Leg {
	t.machine.load(p)
	t.connections.last = lastPass{}
	t.Leg = Leg{Lookups: t.Lookups[:0], Exits: t.Exits[:0], End: Lookup{Packet: *p, Hop: t.Hop}}
	t.enter(0)
	return &t.Leg
}

// SendThrough is Send on another bridge of the same host, whose flows have no conventions. An exit
// there may have the port LOCAL, NORMAL, FLOOD or ALL. It overwrites a leg of the caller's, and not the trip's.
func (t *Trip) SendThrough(bridge *Bridge, p *Packet, leg *Leg) {
	own := Trip{
		Bridge: t.Bridge, Conventions: t.Conventions, Enter: t.Enter, Punted: t.Punted, Leg: t.Leg, learned: t.learned,
	}
	t.Bridge, t.Conventions = bridge, Conventions{reservedExits: true}
	t.Enter, t.Punted = nil, nil
	t.Leg, t.learned = *leg, nil
	*leg = *t.Send(p)
	t.Bridge, t.Conventions = own.Bridge, own.Conventions
	t.Enter, t.Punted = own.Enter, own.Punted
	t.Leg, t.learned = own.Leg, own.learned
}

// PacketOut is for Punted: it runs actions on a packet that the controller sends, as part of the same leg.
func (t *Trip) PacketOut(p *Packet, actions Actions) {
	t.onCopy(func() {
		t.machine.Packet = *p
		t.execute(actions, 0)
	})
}

func (t *Trip) enter(table uint8) {
	p, goOn := &t.machine.Packet, true
	if t.Enter != nil {
		table, goOn = t.Enter(table, p)
	}
	if !goOn || len(t.Lookups) == MaxTripSteps {
		t.Looped = true
		return
	}
	flow, rivals := t.Bridge.lookup(table, p)
	t.Rivals = max(t.Rivals, len(rivals))
	flow = t.unlessIgnored(pick(flow, rivals, t.Rival))
	learned := t.learnedFor(table, flow)
	if learned != nil {
		flow = nil
	}
	t.Lookups = append(t.Lookups, Lookup{})
	lookups := len(t.Lookups)
	t.describe(&t.Lookups[lookups-1], Step{table, flow})
	switch {
	case learned != nil:
		learned.apply(p)
	case flow == nil:
	case flow.Match.shape.opaque != "":
		t.Opaque = flow.Match.Opaque()
	case t.fallsThrough(flow):
		t.enter(table + 1)
	default:
		t.execute(flow.Actions, table)
	}
	if len(t.Lookups) == lookups && !t.Looped {
		t.describe(&t.End, Step{table, flow})
	}
}

// describe fills l in place, since a packet is large.
func (t *Trip) describe(l *Lookup, step Step) {
	l.Step, l.Packet = step, t.machine.Packet
	l.Hop, l.Balanced = t.Hop, t.Balanced
}

func (c *Conventions) unlessIgnored(f *Flow) *Flow {
	if f != nil && c.Ignores != nil && c.Ignores(f) {
		return nil
	}
	return f
}

func (c *Conventions) fallsThrough(f *Flow) bool {
	return c.FallsThrough != nil && f.Table < NoTable && c.FallsThrough(f)
}

func (t *Trip) execute(actions Actions, table uint8) {
	for _, action := range actions {
		if t.Looped || t.Opaque != "" {
			return
		}
		// Open vSwitch passes a ct_clear on to the datapath only for a packet that it takes for tracked.
		if _, clears := action.(CTClear); clears && t.machine.Packet.Tracked() {
			t.connections.last = lastPass{}
		}
		switch t.machine.perform(action) {
		case done:
		case notLocal:
			if !t.forward(action, table) {
				return
			}
		case overBudget:
			t.Looped = true
		}
	}
}

// forward performs the actions that the machine leaves to the trip. It reports whether the flow's next action runs.
func (t *Trip) forward(action Action, table uint8) bool {
	switch a := action.(type) {
	case Resubmit:
		t.enter(uint8(a))
	case GotoTable:
		t.enter(uint8(a))
	case Clone:
		t.onCopy(func() { t.execute(Actions(a), table) })
	case *CT:
		t.conntrack(a)
	case ToGroup:
		t.group(a, table)
	case Output:
		t.output(a)
	case Normal:
		t.output(PortNormal)
	case *Failover:
		if len(a.Ports) > 0 {
			t.leave(a.Ports[0], a.Ports[1:])
		}
	case *Controller:
		after := GoOn
		if t.Punted != nil {
			after = t.Punted(a, &t.machine.Packet)
		}
		if after == LookAgain {
			t.enter(table)
		}
		return after == GoOn
	case *Learn:
		t.learn(a)
	default:
		t.Opaque = action.String()
	}
	return true
}

func (t *Trip) onCopy(run func()) {
	var before snapshot
	t.machine.save(&before)
	hop := t.Hop
	run()
	t.machine.restore(&before)
	t.Hop = hop
}

func (t *Trip) conntrack(ct *CT) {
	p := &t.machine.Packet
	if ct.Table == NoTable {
		t.connections.pass(t.Host, ct, p)
	} else {
		t.onCopy(func() {
			t.connections.pass(t.Host, ct, p)
			t.enter(ct.Table)
		})
	}
	p.untrack() // the actions after a ct see the packet untracked
}

// output sends a packet back by its input port only if asked by the name IN_PORT, as OpenFlow does.
func (t *Trip) output(a Output) {
	switch in := uint16(t.machine.Packet.Uint(InPort)); {
	case a == PortIn:
		t.leave(in, nil)
	case a.Reserved() && !t.leavesBy(a):
		t.Opaque = a.String()
	case uint16(a) != in:
		t.leave(uint16(a), nil)
	}
}

func (c *Conventions) leavesBy(reserved Output) bool {
	return c.reservedExits && slices.Contains([]Output{PortLocal, PortNormal, PortFlood, PortAll}, reserved)
}

func (t *Trip) leave(port uint16, spares []uint16) {
	t.Exits = append(t.Exits, Exit{t.machine.Packet, port, spares, t.Hop})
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
		bucket = t.hash(g)
	}
	if t.Balancer == nil {
		if _, translates := g.Buckets[bucket].DNAT(); translates {
			t.Balancer = g
		}
	}
	t.onCopy(func() { t.execute(g.Buckets[bucket].Actions, table) })
}

func (t *Trip) hash(g *Group) (bucket int) {
	tuple := t.machine.Packet.Tuple()
	if i := slices.IndexFunc(t.hashed, func(h hashed) bool { return h.group == g && h.tuple == tuple }); i >= 0 {
		return t.hashed[i].bucket
	}
	bucket = t.ways.choose(len(g.Buckets))
	t.hashed = append(t.hashed, hashed{g, tuple, bucket})
	return bucket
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
