package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// Up to fewFlows, one request holds ovs-vswitchd no longer than one big
// table's would, and spares dozens of slow round trips.
const fewFlows = 30000

func (n *Node) ofctl(args ...string) []string {
	// Only OpenFlow 1.5 can ask for one group; with another version,
	// ovs-ofctl would silently ask for all.
	return append([]string{"ovs-ofctl", n.TimeoutFlag(), "-O", "OpenFlow15"}, args...)
}

// dump is an ovs-ofctl command whose output is added to a bridge.
func (n *Node) dump(into *openflow.Bridge, options paste.Options, args ...string) Tool {
	return Tool{Argv: n.ofctl(args...), Consume: func(r io.Reader) error { return paste.Parse(r, into, options) }}
}

// ReadBridge fills bridge through ovs-ofctl, in three round trips. mostBackends returns the length of the longest
// backend list in the northbound database. If the bridge has Destinations, they are complete once it has returned.
func (n *Node) ReadBridge(
	ctx context.Context, name string, bridge *openflow.Bridge, mostBackends func() (int, error),
) error {
	failed := func(what string, err error) error {
		return errs.Newf(errs.ErrBridge, "read the %s of %s: %w", what, name, err)
	}
	if err := Plain("bridge", name); err != nil {
		return failed("flows", err)
	}
	sizes, err := n.tableSizes(ctx, name)
	if err != nil {
		return failed("flows", err)
	}
	if bridge.Destinations != nil {
		if _, err := mostBackends(); err != nil {
			return err
		}
	}
	statistics, err := n.readFlows(ctx, name, bridge, sizes)
	if err != nil {
		return failed("flows", err)
	} else if bridge.SkipGroups {
		return nil
	}
	intended, err := mostBackends()
	if err != nil {
		return err
	}
	if err := n.readGroups(ctx, name, bridge, statistics, intended); err != nil {
		return failed("groups", err)
	}
	return nil
}

var tableStatistics = regexp.MustCompile(`tables? (\d+)(?:\.\.\.(\d+))?[^:\n]*:\s+(?:active=(\d+)|ditto)`)

// lastTable is the highest that Open vSwitch shows; the next is its own.
const lastTable = 253

// flowCounts is how many flows each table has.
type flowCounts [256]int

// A tableList is the answer to dump-tables.
type tableList struct {
	sizes flowCounts
	// complete is false if some of it was lost.
	complete bool
}

func (n *Node) tableSizes(ctx context.Context, name string) (tableList, error) {
	statistics, err := n.Output(ctx, n.ofctl("dump-tables", name)...)
	return parseTables(statistics), err
}

func parseTables(statistics string) tableList {
	var sizes flowCounts
	active, listed := 0, 0
	for _, found := range tableStatistics.FindAllStringSubmatch(statistics, -1) {
		first, _ := strconv.Atoi(found[1]) // all three are digits or empty
		last, _ := strconv.Atoi(found[2])
		if found[3] != "" {
			active, _ = strconv.Atoi(found[3])
		}
		for table := first; table <= min(max(first, last), lastTable); table++ {
			sizes[table] = active
			listed++
		}
	}
	return tableList{sizes, listed > lastTable}
}

// A flowDump counts the flows that arrived, since a transport can lose output
// and still report success.
type flowDump struct {
	arrived flowCounts
	// uncountable are the tables that learn actions fill, whose flows come and go
	// by themselves, and those with flows that are too large to dump.
	uncountable [256]bool
	// absent is how many flows did not come from the tables that may have such large ones.
	absent flowCounts
	// earlier is the first dump, if this is the second.
	earlier *flowDump
	// groups are asked for right after the flows, unless they are not wanted.
	groups groupStatistics
}

func (d *flowDump) count(f *openflow.Flow) {
	d.arrived[f.Table]++
	for _, table := range f.Actions.LearnedTables() {
		d.uncountable[table] = true
	}
}

// lacks describes the first table that had more flows than arrived, both
// before and after the dump, or returns "".
func (d *flowDump) lacks(before, after flowCounts) string {
	for table, arrived := range d.arrived {
		if held := min(before[table], after[table]); arrived < held && !d.uncountable[table] {
			return fmt.Sprintf("table %d holds %s, and %d came", table, plaintext.Count(held, "flow"), arrived)
		}
	}
	return ""
}

// allowForLargeFlows notes the tables that lack only flows which are too large to dump. Those are absent from every
// dump, while a transport does not lose just as many twice. It reports whether a second dump could tell.
func (d *flowDump) allowForLargeFlows(bridge *openflow.Bridge, sizes flowCounts) (possible bool) {
	for table, arrived := range d.arrived {
		if arrived >= sizes[table] || !bridge.MayHideFlows(uint8(table)) {
			continue
		}
		possible = true
		if d.earlier != nil && d.earlier.absent[table] == sizes[table]-arrived {
			d.uncountable[table] = true
		}
		d.absent[table] = sizes[table] - arrived
	}
	return possible
}

func (n *Node) readFlows(
	ctx context.Context, name string, bridge *openflow.Bridge, before tableList,
) (groupStatistics, error) {
	dump := &flowDump{}
	lost, again, err := n.tryFlows(ctx, name, bridge, dump, before)
	if err == nil && lost != "" && again {
		bridge.Tables, bridge.Damage = [256][]*openflow.Flow{}, nil
		dump = &flowDump{earlier: dump}
		if before, err = n.tableSizes(ctx, name); err == nil {
			lost, _, err = n.tryFlows(ctx, name, bridge, dump, before)
		}
	}
	if len(bridge.Damage) == 0 && lost != "" {
		bridge.Damage = []string{"some of ovs-ofctl's output was lost on its way from the node: " + lost}
	}
	bridge.Whole = len(bridge.Damage) == 0
	bridge.Garbled = !bridge.Whole
	return dump.groups, err
}

// tryFlows dumps the flows once. It says what is missing, and whether to try again.
func (n *Node) tryFlows(
	ctx context.Context, name string, bridge *openflow.Bridge, dump *flowDump, before tableList,
) (lost string, again bool, err error) {
	var tools []Tool
	for _, args := range flowRequests(name, before.sizes) {
		tools = append(tools, n.dump(bridge, paste.Options{Seen: dump.count}, args...))
	}
	flowTools := len(tools)
	if !bridge.SkipGroups {
		tools = append(tools, dump.groups.tool(n, name))
	}
	results := n.StreamAll(ctx, tools...)
	if !bridge.SkipGroups {
		dump.groups.err = results[flowTools]
	}
	switch err := cmp.Or(results[:flowTools]...); {
	case errors.Is(err, errCut):
		return "the dump has no end", false, nil
	case err != nil:
		return "", false, err
	case !before.complete:
		return "the list of tables is cut", false, nil
	}
	mayBeLarge := dump.allowForLargeFlows(bridge, before.sizes)
	if dump.lacks(before.sizes, before.sizes) == "" {
		return "", false, nil
	}
	after, err := n.tableSizes(ctx, name)
	if !after.complete {
		after = before
	}
	// If the sizes changed, the dump may only have fallen between a removal and an addition.
	return dump.lacks(before.sizes, after.sizes), after != before || mayBeLarge, err
}

func flowRequests(name string, sizes flowCounts) (requests [][]string) {
	total := 0
	for table, size := range sizes {
		if size > 0 {
			requests = append(requests, []string{"dump-flows", name, fmt.Sprintf("table=%d", table)})
			total += size
		}
	}
	if total <= fewFlows {
		return [][]string{{"dump-flows", name}}
	}
	return requests
}
