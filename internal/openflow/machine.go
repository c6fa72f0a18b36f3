package openflow

import "slices"

// maxActions bounds the actions performed on one packet, since flows can loop.
const maxActions = 16384

// A machine is the part of evaluation that a [Walk] and a [Trip] share: a
// packet, its stack, and the actions that touch nothing else.
type machine struct {
	Packet Packet

	// stack only grows, so that a snapshot needs nothing of it but top.
	stack     []stackEntry
	top       int // counted from 1
	performed int
}

type stackEntry struct {
	value, known Bits
	below        int
}

// An effect is what the machine made of an action.
type effect uint8

const (
	done       effect = iota
	notLocal          // it may send the packet somewhere, so it is the caller's to perform
	overBudget        // the packet has had maxActions
)

// load starts on a new packet.
func (m *machine) load(p *Packet) {
	m.Packet, m.stack = *p, m.stack[:0]
	m.top, m.performed = 0, 0
}

func (m *machine) perform(action Action) effect {
	m.performed++
	if m.performed > maxActions {
		return overBudget
	}
	switch a := action.(type) {
	case Push:
		value, known := m.Packet.Get(Range(a))
		m.stack = append(m.stack, stackEntry{value, known, m.top})
		m.top = len(m.stack)
	case Pop:
		if m.top == 0 {
			break // Open vSwitch logs the underflow, leaves the field as it is, and goes on
		}
		entry := &m.stack[m.top-1]
		m.Packet.put(Range(a), entry.value, entry.known)
		m.top = entry.below
	default:
		if !m.Packet.edit(action) {
			return notLocal
		}
	}
	return done
}

// edit performs an action that changes at most the packet's fields, and reports false for any other.
func (p *Packet) edit(action Action) bool {
	switch a := action.(type) {
	case *SetField:
		p.value.set(a.Field.All(), a.Value, a.Mask)
		p.known.set(a.Field.All(), a.Mask, a.Mask)
	case *Move:
		p.move(a.From, a.To)
	case CTClear:
		p.untrack()
	case PopVLAN:
		p.SetUint(VLANTCI, 0)
	case CheckLarger:
		p.Set(a.To, Bits{}) // a connection's first packets are small
	case Harmless, Conjunction, UnreadLearn:
	default:
		return false
	}
	return true
}

// A snapshot is a packet and its stack, to go back to after following a copy.
type snapshot struct {
	packet Packet
	top    int
}

func (m *machine) save(s *snapshot)    { s.packet, s.top = m.Packet, m.top }
func (m *machine) restore(s *snapshot) { m.Packet, m.top = s.packet, s.top }

// Forks goes through every combination of the choices that evaluation meets,
// one combination for each run. The zero value makes the first choice everywhere.
type Forks struct {
	forks []fork
	met   int // in this run
}

type fork struct{ taken, of int }

// choose returns which of n alternatives this run takes.
func (f *Forks) choose(n int) int {
	if f.met == len(f.forks) {
		f.forks = append(f.forks, fork{0, n})
	}
	f.met++
	return min(f.forks[f.met-1].taken, n-1)
}

// Reset goes back to the first combination.
func (f *Forks) Reset() { f.forks, f.met = f.forks[:0], 0 }

// Next moves on to the next combination. After the last, it resets f and reports false.
func (f *Forks) Next() bool {
	for i, last := range slices.Backward(f.forks[:f.met]) {
		if last.taken+1 < last.of {
			f.forks[i].taken++
			f.forks, f.met = f.forks[:i+1], 0
			return true
		}
	}
	f.Reset()
	return false
}
