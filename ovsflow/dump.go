package ovsflow

import (
	"iter"
	"maps"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A Dump holds the flows and groups of one bridge. It never changes once
// returned, so goroutines may share it. Flows and groups come from separate
// requests and may straddle an update by ovn-controller.
type Dump struct{ read *openflow.Bridge }

func init() {
	hook.Register(func(b *openflow.Bridge) *Dump { return &Dump{b} })
	hook.Register((*Dump).bridge)
}

func (d *Dump) bridge() *openflow.Bridge {
	if d.read == nil {
		return openflow.NewBridge()
	}
	return d.read
}

// A Flow is one entry of a flow table.
type Flow struct {
	Table    uint8
	Priority uint16
	Cookie   uint64
	// Match and Actions are in ovs-ofctl's OpenFlow 1.5 notation, one term
	// each: "nw_dst=10.96.0.1", "group:7". No actions means drop.
	Match, Actions []string

	flow *openflow.Flow
}

// String returns the flow's line in a dump, without statistics.
func (f Flow) String() string {
	if f.flow == nil {
		return "no flow"
	}
	return f.flow.String()
}

func newFlow(f *openflow.Flow) Flow {
	return Flow{f.Table, f.Priority, f.Cookie, f.Match.Terms(), f.Actions.Terms(), f}
}

// A Group is one entry of the group table.
type Group struct {
	ID uint32
	// Type is "select" for a load balancer.
	Type string
	// Method is "dp_hash" or "hash". It is empty for the default, and in a
	// dump made with OpenFlow 1.1 to 1.4, which leave it out.
	Method string
	// Fields are hashed by the method "hash".
	Fields  []string
	Buckets []Bucket

	group *openflow.Group
}

// A Bucket is one choice of a group.
type Bucket struct {
	Weight  uint16
	Actions []string
	// Backend is valid if all that the bucket does is translate the
	// destination. Its port is 0 if the port is left alone.
	Backend netip.AddrPort
}

// String returns the group's line in a dump.
func (g Group) String() string {
	if g.group == nil {
		return "no group"
	}
	return g.group.String()
}

// Flows yields every flow, table by table.
func (d *Dump) Flows() iter.Seq[Flow] {
	return func(yield func(Flow) bool) {
		for f := range d.bridge().Flows() {
			if !yield(newFlow(f)) {
				return
			}
		}
	}
}

// Groups yields every group, by id.
func (d *Dump) Groups() iter.Seq[Group] {
	return func(yield func(Group) bool) {
		for _, id := range slices.Sorted(maps.Keys(d.bridge().Groups)) {
			if g, _ := d.Group(id); !yield(g) {
				return
			}
		}
	}
}

// Group returns one group.
func (d *Dump) Group(id uint32) (Group, bool) {
	g := d.bridge().Groups[id]
	if g == nil {
		return Group{}, false
	}
	group := Group{ID: g.ID, Type: g.Type, Method: g.Method, Fields: slices.Clone(g.Fields), group: g}
	for _, b := range g.Buckets {
		bucket := Bucket{Weight: b.Weight, Actions: b.Actions.Terms()}
		if ct, ok := b.DNAT(); ok {
			bucket.Backend = ct.To
		}
		group.Buckets = append(group.Buckets, bucket)
	}
	return group, true
}

// Damage says what is known to be wrong with the text that d was parsed from,
// such as a cut in the middle of a line. A cut between lines leaves no trace.
func (d *Dump) Damage() []string { return slices.Clone(d.bridge().Damage) }
