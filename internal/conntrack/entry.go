// Package conntrack has a node's tracked connections as values, and reads them as a stream:
// from the kernel by netlink, and from what conntrack and ovs-appctl print.
package conntrack

import (
	"net/netip"
	"slices"
	"time"
)

// The protocols that a load balancer can have, by number.
const (
	TCP  = 6
	UDP  = 17
	SCTP = 132
)

var protocolNames = map[uint8]string{TCP: "tcp", UDP: "udp", SCTP: "sctp"}

// MarkBalanced is the bit of an entry's mark that OVN sets as it chooses a backend.
// It does so even where the entry is older, and so can no longer be translated.
const MarkBalanced = 0x2

// An Entry is one tracked connection in one zone.
type Entry struct {
	// Original is the client's packet as it entered the zone. Reply is the answer that the zone expects.
	Original, Reply Tuple
	// Timeout is how long it has left, if HasTimeout.
	Timeout    time.Duration
	Mark       uint32
	Zone       uint16
	Protocol   uint8
	HasTimeout bool
	Traffic    Traffic
	Phase      Phase
}

// A Tuple is the two ends of a packet.
type Tuple struct{ From, To netip.AddrPort }

// Traffic is what an entry has seen.
type Traffic uint8

// The kinds of traffic. The userspace datapath does not tell, nor does a dump without -m.
const (
	Untold Traffic = iota
	Unreplied
	// Replied is a single exchange, or the start of a handshake.
	Replied
	// Assured has gone on after its first reply.
	Assured
)

// A Phase is how far a TCP connection or an SCTP association has come.
type Phase uint8

// The phases. UDP has none.
const (
	NoPhase Phase = iota
	Opening
	Established
	Closing
)

// Balanced reports whether a load balancer has seen the connection in this zone.
func (e *Entry) Balanced() bool { return e.Mark&MarkBalanced != 0 }

// Translated reports whether its packets go to another address than the client gave.
func (e *Entry) Translated() bool { return e.Reply.From != e.Original.To }

// Unanswered reports whether it is known to have seen no reply.
func (e *Entry) Unanswered() bool {
	if e.Traffic == Untold {
		return e.Phase == Opening
	}
	return e.Traffic == Unreplied
}

// MayBeStuck reports whether a client may depend on an entry that does not lead to a backend.
func (e *Entry) MayBeStuck() bool {
	switch {
	case e.Phase == Closing:
		return false
	case !e.Balanced():
		return !e.Translated() && e.Unanswered() // its next packet may be the first to meet the VIP
	case !e.Translated():
		return e.Traffic <= Unreplied && e.Phase != Established // a reply shows that it is balanced further on
	}
	// A query and its answer leave an entry that nobody uses again.
	return e.Protocol != UDP || e.Traffic != Replied
}

// Idle returns how long ago the entry's last packet came. It takes the timeouts to be the defaults of
// Linux or Open vSwitch, since each packet sets them anew.
func (e *Entry) Idle() (_ time.Duration, known bool) {
	defaults := e.defaultTimeouts()
	i, _ := slices.BinarySearch(defaults, e.Timeout)
	if !e.HasTimeout || i == len(defaults) {
		return 0, false
	}
	return defaults[i] - e.Timeout, true
}

// defaultTimeouts are in order.
func (e *Entry) defaultTimeouts() []time.Duration {
	const s, day = time.Second, 24 * time.Hour
	switch {
	case e.Phase == Established: // the shortest are SCTP's, and TCP's while it awaits an acknowledgement
		return []time.Duration{210 * s, 300 * s, day, 5 * day}
	case e.Phase == Opening:
		return []time.Duration{30 * s, 60 * s, 120 * s}
	case e.Traffic == Assured:
		return []time.Duration{120 * s, 180 * s}
	case e.Traffic == Untold:
		return []time.Duration{30 * s, 60 * s, 120 * s, 180 * s}
	}
	return []time.Duration{30 * s}
}
