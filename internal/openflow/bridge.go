package openflow

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"sync"
)

// A Bridge holds flows and groups. Readers fill it; after the first lookup it
// must not change, and goroutines may share it.
type Bridge struct {
	Tables [256][]*Flow
	Groups map[uint32]*Group

	// Whole is set when no flow can be absent through a cut in the evidence.
	Whole bool
	// Headed is set when a text starts with its reply's header, so that its beginning was not cut off.
	Headed bool
	// Sorted is set when a text's flows do not come table by table.
	Sorted bool
	// GroupsApart is set when nothing but the user says that the groups are of the same bridge as the flows.
	GroupsApart bool
	// Garbled is set when flows may be absent from any table.
	Garbled bool
	// Damage says what is known to be wrong with the evidence.
	Damage []string
	// Destinations, if not nil, limits the bridge to the flows that a packet
	// to one of these addresses or a multicast one can match, and to their groups.
	Destinations map[netip.Addr]bool
	// SkipGroups spares a live bridge the requests for its groups.
	SkipGroups bool

	indexes [256]struct {
		once sync.Once
		*index
	}
}

// NewBridge returns an empty bridge.
func NewBridge() *Bridge { return &Bridge{Groups: map[uint32]*Group{}} }

// Wants reports whether a flow with this match belongs in b.
func (b *Bridge) Wants(m Match) bool {
	if b.Destinations == nil {
		return true
	}
	addr, ok := m.Destination()
	return !ok || addr.IsMulticast() || b.Destinations[addr]
}

// Add appends f to its table.
func (b *Bridge) Add(f *Flow) { b.Tables[f.Table] = append(b.Tables[f.Table], f) }

// Flows yields every flow, table by table.
func (b *Bridge) Flows() iter.Seq[*Flow] {
	return func(yield func(*Flow) bool) {
		for _, table := range &b.Tables {
			for _, f := range table {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// Span returns the first and the last table that have flows.
func (b *Bridge) Span() (first, last uint8, ok bool) {
	for table, flows := range &b.Tables {
		if len(flows) > 0 {
			if !ok {
				first = uint8(table)
			}
			last, ok = uint8(table), true
		}
	}
	return first, last, ok
}

// UsedGroups returns the groups that flows refer to, present or not.
func (b *Bridge) UsedGroups() map[uint32]bool {
	used := make(map[uint32]bool, len(b.Groups))
	for f := range b.Flows() {
		f.Actions.Groups(func(id uint32) { used[id] = true })
	}
	return used
}

// WriteFlows prints the flows as "ovs-ofctl dump-flows" does.
func (b *Bridge) WriteFlows(w io.Writer) error {
	return writeReply(w, "FLOW", b.Flows(), (*printer).countedFlow)
}

// WriteGroups prints the groups as "ovs-ofctl dump-groups" does.
func (b *Bridge) WriteGroups(w io.Writer) error {
	ids := slices.Values(slices.Sorted(maps.Keys(b.Groups)))
	return writeReply(w, "GROUP_DESC", ids, func(p *printer, id uint32) { p.group(b.Groups[id]) })
}

func writeReply[T any](w io.Writer, kind string, entries iter.Seq[T], write func(*printer, T)) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "OFPST_%s reply (OF1.5) (xid=0x2):\n", kind)
	var p printer
	for entry := range entries {
		p.out = append(p.out[:0], ' ')
		write(&p, entry)
		p.text("\n")
		_, _ = out.Write(p.out) // Flush returns the error
	}
	return out.Flush()
}
