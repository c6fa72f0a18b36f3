package conntrack

import "slices"

// A Table is what is known of a node's tracked connections.
type Table struct {
	// Entries are some of those for VIPs; see [Sieve].
	Entries []Entry `json:"-"`
	Scope   Scope   `json:"scope"`
	// Cut is set if entries that may be stuck were too many to keep.
	Cut bool `json:"cut,omitempty"`
	// Required is set if the user asked for all entries. Failure says why some could not be read.
	Required bool   `json:"required,omitempty"`
	Failure  string `json:"failure,omitempty"`

	// Limits has the zones that have one, if LimitsRead.
	Limits     []Limit `json:"limits,omitempty"`
	LimitsRead bool    `json:"limits_read,omitempty"`
	// Count and Max are the whole table's. Max is 0 if it is not known.
	Count int `json:"count,omitempty"`
	Max   int `json:"max,omitempty"`
	// Userspace is set if those are ovs-vswitchd's own, and not the kernel's.
	Userspace bool `json:"userspace,omitempty"`
}

// A Limit is how many entries a zone may have, and has.
type Limit struct {
	Zone  uint16 `json:"zone"`
	Max   int    `json:"max"`
	Count int    `json:"count"`
}

// A Scope says which entries were read.
type Scope string

// The scopes.
const (
	None   Scope = "none"
	Client Scope = "client" // those in one client's zone
	Saved  Scope = "saved"  // those that someone's dumps have
	All    Scope = "all"
)

// Widen notes that more was read.
func (t *Table) Widen(to Scope) {
	order := []Scope{None, Client, Saved, All}
	if slices.Index(order, to) > slices.Index(order, t.Scope) {
		t.Scope = to
	}
}

// A Sieve keeps a bounded number of a stream's entries for VIPs, so that healthy ones never crowd out the others.
type Sieve struct {
	Table *Table
	// Classify tells whether an entry is for a VIP, and whether it surely leads to one of its backends.
	Classify func(*Entry) (forVIP, toBackend bool)

	kept  [3]int // by class
	index map[entryKey]int
}

// MostKept bounds each of a sieve's classes.
const MostKept = 10_000

// The classes. An entry without a reply may show that a suspect one is balanced further on.
const (
	suspect = iota
	unanswered
	ordinary
)

type entryKey struct {
	original Tuple
	zone     uint16
	protocol uint8
}

// Add offers an entry. Of two dumps' copies of it, the one that says more stays.
func (s *Sieve) Add(e Entry) {
	forVIP, toBackend := s.Classify(&e)
	if !forVIP {
		return
	}
	key := entryKey{e.Original, e.Zone, e.Protocol}
	if i, known := s.index[key]; known {
		if kept := &s.Table.Entries[i]; e.detail() > kept.detail() {
			*kept = e
		}
		return
	}
	class := ordinary
	if e.MayBeStuck() && !toBackend {
		class = suspect
	} else if e.Traffic <= Unreplied {
		class = unanswered
	}
	if s.kept[class] == MostKept {
		s.Table.Cut = s.Table.Cut || class == suspect
		return
	}
	if s.index == nil {
		s.index = map[entryKey]int{}
	}
	s.kept[class]++
	s.index[key] = len(s.Table.Entries)
	s.Table.Entries = append(s.Table.Entries, e)
}

func (e *Entry) detail() (score int) {
	if e.Traffic != Untold {
		score += 2
	}
	if e.HasTimeout {
		score++
	}
	return score
}
