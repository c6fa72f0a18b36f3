package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/text"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

const (
	// A description of all groups aborts ovs-vswitchd if one exceeds 64 KiB.
	// Below safeBackends, even IPv6 buckets leave room for a group to double
	// between our looking and our asking.
	safeBackends = 300
	// unprintable buckets exceed 64 KiB at any size, which ovs-ofctl cannot read.
	unprintable = 820
	// Up to fewFlows, one request holds ovs-vswitchd no longer than one big
	// table's would, and spares dozens of slow round trips.
	fewFlows = 30000
)

func (n *Node) ofctl(args ...string) []string {
	// Only OpenFlow 1.5 can ask for one group; with another version,
	// ovs-ofctl would silently ask for all.
	return append([]string{"ovs-ofctl", n.TimeoutFlag(), "-O", "OpenFlow15"}, args...)
}

func (n *Node) parse(ctx context.Context, into *openflow.Bridge, args ...string) error {
	return n.Stream(ctx, func(r io.Reader) error { return text.Parse(r, into, text.Options{}) }, n.ofctl(args...)...)
}

// ReadBridge fills bridge through ovs-ofctl. mostBackends returns the length
// of the longest backend list in the northbound database.
func (n *Node) ReadBridge(ctx context.Context, name string, bridge *openflow.Bridge, mostBackends func() (int, error)) error {
	err := Plain("bridge", name)
	if err == nil {
		err = n.readFlows(ctx, name, bridge)
	}
	if err != nil {
		return fmt.Errorf("read the flows of %s: %w", name, err)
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
	// learned are the tables that learn actions fill, whose flows come and go by themselves.
	learned [256]bool
}

func (d *flowDump) count(f *openflow.Flow) {
	d.arrived[f.Table]++
	for _, action := range f.Actions {
		if learn, ok := action.(*openflow.Learn); ok {
			d.learned[learn.Table] = true
		}
	}
}

// lacks describes the first table that had more flows than arrived, both
// before and after the dump, or returns "".
func (d *flowDump) lacks(before, after flowCounts) string {
	for table, arrived := range d.arrived {
		if held := min(before[table], after[table]); arrived < held && !d.learned[table] {
			return fmt.Sprintf("table %d holds %s, and %d came", table, plaintext.Count(held, "flow"), arrived)
		}
	}
	return ""
}

func (n *Node) readFlows(ctx context.Context, name string, bridge *openflow.Bridge) error {
	lost, changing, err := n.tryFlows(ctx, name, bridge)
	if err == nil && lost != "" && changing {
		// The dump may only have fallen between a removal and an addition.
		bridge.Tables, bridge.Damage = [256][]*openflow.Flow{}, nil
		lost, _, err = n.tryFlows(ctx, name, bridge)
	}
	if len(bridge.Damage) == 0 && lost != "" {
		bridge.Damage = []string{"some of ovs-ofctl's output was lost on its way from the node: " + lost}
	}
	bridge.Whole = len(bridge.Damage) == 0
	bridge.Garbled = !bridge.Whole
	return err
}

// tryFlows dumps the flows once. It says what is missing, and whether the tables' sizes changed meanwhile.
func (n *Node) tryFlows(ctx context.Context, name string, bridge *openflow.Bridge) (lost string, changing bool, err error) {
	before, complete, err := n.tableSizes(ctx, name)
	if err != nil {
		return "", false, err
	}
	var dump flowDump
	for _, args := range flowRequests(name, before) {
		read := func(r io.Reader) error { return text.Parse(r, bridge, text.Options{Seen: dump.count}) }
		if err := n.Stream(ctx, read, n.ofctl(args...)...); err != nil {
			return "", false, err
		}
	}
	if !complete {
		return "the list of tables is cut", false, nil
	}
	if dump.lacks(before, before) == "" {
		return "", false, nil
	}
	after, complete, err := n.tableSizes(ctx, name)
	if !complete {
		after = before
	}
	return dump.lacks(before, after), after != before, err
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

// bucketCounts returns each group's size, or nil if ovs-ofctl cannot print them all.
func (n *Node) bucketCounts(ctx context.Context, name string) (map[uint32]int, error) {
	counts := map[uint32]int{}
	complete, garbled := false, false
	err := n.Stream(ctx, func(r io.Reader) error {
		return savedtext.EachText(r, func(line string) {
			var id uint32
			if _, err := fmt.Sscanf(line, "group_id=%d,", &id); err == nil {
				counts[id] = strings.Count(line, ",bucket")
			} else if strings.HasPrefix(line, "OFPST_GROUP reply") {
				complete = !strings.Contains(line, "[more]")
			}
			garbled = garbled || strings.Contains(line, "decode error") || strings.Contains(line, "***")
		})
	}, n.ofctl("dump-group-stats", name)...)
	switch {
	case stalled(err):
		return nil, err
	case err != nil || !complete || garbled:
		counts = nil
	}
	return counts, nil
}

// stalled tells an ovs-vswitchd that must be left alone from a reply that ovs-ofctl cannot read.
func stalled(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// doubtShortGroups marks the groups that came with fewer buckets than their statistics have.
func doubtShortGroups(bridge *openflow.Bridge, counts map[uint32]int) {
	for id, g := range bridge.Groups {
		g.MaybeCut = g.MaybeCut || len(g.Buckets) < counts[id]
	}
}

func (n *Node) readGroups(ctx context.Context, name string, bridge *openflow.Bridge, intended int) error {
	counts, err := n.bucketCounts(ctx, name)
	if err != nil {
		return err
	}
	defer doubtShortGroups(bridge, counts)
	largest := intended
	for _, count := range counts {
		largest = max(largest, count)
	}
	if counts != nil && largest < safeBackends && bridge.Destinations == nil {
		return n.parse(ctx, bridge, "dump-groups", name)
	}

	wanted := bridge.UsedGroups()
	for id := range counts {
		if bridge.Destinations == nil {
			wanted[id] = true // it may be an orphan
		}
	}
	var mu sync.Mutex
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(4)
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		if id > wire.MaxGroupID || counts[id] >= unprintable {
			continue
		}
		workers.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			one := openflow.NewBridge()
			err := n.parse(ctx, one, "dump-groups", name, strconv.FormatUint(uint64(id), 10))
			if stalled(err) || err != nil && counts != nil && counts[id] < safeBackends {
				return err
			}
			// A large group that ovs-ofctl cannot print leaves its VIP unverified.
			if g := one.Groups[id]; g != nil && err == nil && len(one.Damage) == 0 {
				mu.Lock()
				defer mu.Unlock()
				bridge.Groups[id] = g
			}
			return ctx.Err()
		})
	}
	return workers.Wait()
}
