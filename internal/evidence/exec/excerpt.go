package exec

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/paste"
)

// An Excerpt is a few of a bridge's flows, their groups, and the size of each table. It is cheap to read again.
type Excerpt struct {
	// requests are ovs-ofctl's commands, each with the argument that follows the bridge's name.
	requests [][2]string
	// entries are the flows and groups that those gave, in order.
	entries []string
	flows   flowDump
}

// NewExcerpt takes the chosen flows of a bridge that was read whole. It returns nil if they are too many.
func NewExcerpt(bridge *openflow.Bridge, chosen func(*openflow.Flow) bool) *Excerpt {
	const mostRequests, mostEntries = 100, 1000
	// A cookie is the one way to ask for a flow whatever it matches.
	type source struct {
		table  uint8
		cookie uint64
	}
	x, sources, part := &Excerpt{}, map[source]bool{}, openflow.NewBridge()
	for f := range bridge.Flows() {
		x.flows.count(f)
	}
	for f := range bridge.Flows() {
		if s := (source{f.Table, f.Cookie}); !x.flows.uncountable[f.Table] && !sources[s] && chosen(f) {
			sources[s] = true
			x.requests = append(x.requests, [2]string{"dump-flows", fmt.Sprintf("table=%d,cookie=%#x/-1", f.Table, f.Cookie)})
		}
	}
	for f := range bridge.Flows() {
		if sources[source{f.Table, f.Cookie}] {
			part.Add(f)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(part.UsedGroups())) {
		x.requests = append(x.requests, [2]string{"dump-groups", fmt.Sprint(id)})
		if g := bridge.Groups[id]; g != nil {
			part.Groups[id] = g
		}
	}
	x.entries = entriesOf(part)
	if len(x.requests) > mostRequests || len(x.entries) > mostEntries {
		return nil
	}
	return x
}

func entriesOf(bridge *openflow.Bridge) (entries []string) {
	for f := range bridge.Flows() {
		entries = append(entries, f.String())
	}
	for _, g := range bridge.Groups {
		entries = append(entries, g.String())
	}
	slices.Sort(entries)
	return entries
}

// StillHas reports whether a bridge is seen to be as in the excerpt. It takes one round trip.
func (n *Node) StillHas(ctx context.Context, name string, x *Excerpt) bool {
	var statistics string
	part := openflow.NewBridge()
	tools := []Tool{{Argv: n.ofctl("dump-tables", name), Consume: collect(&statistics)}}
	for _, r := range x.requests {
		tools = append(tools, n.dump(part, paste.Options{}, r[0], name, r[1]))
	}
	if cmp.Or(n.StreamAll(ctx, tools...)...) != nil {
		return false
	}
	for table, size := range parseTables(statistics).sizes {
		if size != x.flows.arrived[table] && !x.flows.uncountable[table] {
			return false
		}
	}
	return slices.Equal(entriesOf(part), x.entries)
}

// Batches reports whether commands have been seen to share a call.
func (n *Node) Batches() bool { return n.knownWay().hasShell }
