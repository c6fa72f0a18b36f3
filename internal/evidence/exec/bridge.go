package exec

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"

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

func (n *Node) parse(ctx context.Context, into *openflow.Bridge, args ...string) error {
	return n.Stream(ctx, func(r io.Reader) error { return paste.Parse(r, into, paste.Options{}) }, n.ofctl(args...)...)
}

// ReadBridge fills bridge through ovs-ofctl. mostBackends returns the length
// of the longest backend list in the northbound database.
func (n *Node) ReadBridge(
	ctx context.Context, name string, bridge *openflow.Bridge, mostBackends func() (int, error),
) error {
	err := Plain("bridge", name)
	if err == nil {
		err = n.readFlows(ctx, name, bridge)
	}
	if err != nil {
		return fmt.Errorf("read the flows of %s: %w", name, err)
	}
	if bridge.SkipGroups {
		return nil
	}
	intended, err := mostBackends()
	if err != nil {
		return err
	}
	if err := n.readGroups(ctx, name, bridge, intended); err != nil {
		return fmt.Errorf("read the groups of %s: %w", name, err)
	}
	return nil
}

var tableStatistics = regexp.MustCompile(`tables? (\d+)(?:\.\.\.(\d+))?[^:\n]*:\s+(?:active=(\d+)|ditto)`)

// lastTable is the highest that Open vSwitch shows; the next is its own.
const lastTable = 253

// flowCounts is how many flows each table has.
type flowCounts [256]int

// tableSizes asks the bridge. complete is false if some of the answer was lost.
func (n *Node) tableSizes(ctx context.Context, name string) (sizes flowCounts, complete bool, err error) {
	statistics, err := n.Output(ctx, n.ofctl("dump-tables", name)...)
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
	return sizes, listed > lastTable, err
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

func (n *Node) readFlows(ctx context.Context, name string, bridge *openflow.Bridge) error {
	var first flowDump
	lost, again, err := n.tryFlows(ctx, name, bridge, &first)
	if err == nil && lost != "" && again {
		bridge.Tables, bridge.Damage = [256][]*openflow.Flow{}, nil
		lost, _, err = n.tryFlows(ctx, name, bridge, &flowDump{earlier: &first})
	}
	if len(bridge.Damage) == 0 && lost != "" {
		bridge.Damage = []string{"some of ovs-ofctl's output was lost on its way from the node: " + lost}
	}
	bridge.Whole = len(bridge.Damage) == 0
	bridge.Garbled = !bridge.Whole
	return err
}

// tryFlows dumps the flows once. It says what is missing, and whether to try again.
func (n *Node) tryFlows(
	ctx context.Context, name string, bridge *openflow.Bridge, dump *flowDump,
) (lost string, again bool, err error) {
	before, complete, err := n.tableSizes(ctx, name)
	if err != nil {
		return "", false, err
	}
	for _, args := range flowRequests(name, before) {
		read := func(r io.Reader) error { return paste.Parse(r, bridge, paste.Options{Seen: dump.count}) }
		if err := n.Stream(ctx, read, n.ofctl(args...)...); err != nil {
			return "", false, err
		}
	}
	if !complete {
		return "the list of tables is cut", false, nil
	}
	mayBeLarge := dump.allowForLargeFlows(bridge, before)
	if dump.lacks(before, before) == "" {
		return "", false, nil
	}
	after, complete, err := n.tableSizes(ctx, name)
	if !complete {
		after = before
	}
	// If the sizes changed, the dump may only have fallen between a removal and an addition.
	return dump.lacks(before, after), after != before || mayBeLarge, err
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
