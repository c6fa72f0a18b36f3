package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

const (
	// A description of all groups aborts ovs-vswitchd if one exceeds 64 KiB.
	// Below safeBackends, even IPv6 buckets leave room for a group to double
	// between our looking and our asking.
	safeBackends = 300
	// unprintable buckets exceed 64 KiB at any size, which ovs-ofctl cannot read.
	unprintable = 820
	// groupsPerCommand keeps a command well within its timeout.
	groupsPerCommand = 128
	commandsAtOnce   = 4
	// freshFor is how long statistics may vouch for the groups' sizes.
	freshFor = 2 * time.Second
)

// groupStatistics are the answer to dump-group-stats.
type groupStatistics struct {
	// buckets has each group's size. It is nil if ovs-ofctl could not print them all.
	buckets map[uint32]int
	read    time.Time
	err     error
}

// tool returns the command that fills s, but for its err.
func (s *groupStatistics) tool(n *Node, name string) Tool {
	return Tool{Argv: n.ofctl("dump-group-stats", name), Consume: func(r io.Reader) error {
		counts := map[uint32]int{}
		complete, garbled := false, false
		err := savedtext.EachText(r, func(line string) {
			var id uint32
			if _, err := fmt.Sscanf(line, "group_id=%d,", &id); err == nil {
				counts[id] = strings.Count(line, ",bucket")
			} else if strings.HasPrefix(line, "OFPST_GROUP reply") {
				complete = !strings.Contains(line, "[more]")
			}
			garbled = garbled || strings.Contains(line, "decode error") || strings.Contains(line, "***")
		})
		s.buckets, s.read = nil, time.Now()
		if complete && !garbled {
			s.buckets = counts
		}
		return err
	}}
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

func (n *Node) readGroups(
	ctx context.Context, name string, bridge *openflow.Bridge, statistics groupStatistics, intended int,
) (err error) {
	if statistics.err == nil && time.Since(statistics.read) > freshFor {
		statistics.err = n.StreamAll(ctx, statistics.tool(n, name))[0]
	}
	counts := statistics.buckets
	if stalled(statistics.err) {
		return statistics.err
	} else if statistics.err != nil {
		counts = nil
	}
	defer doubtShortGroups(bridge, counts)
	largest := intended
	for _, count := range counts {
		largest = max(largest, count)
	}
	if counts != nil && largest < safeBackends && bridge.Destinations == nil {
		all := n.dump(bridge, paste.Options{}, "dump-groups", name)
		all.urgent = true // so that the groups have little time to grow
		return n.StreamAll(ctx, all)[0]
	}

	wanted := bridge.UsedGroups()
	for id := range counts {
		if bridge.Destinations == nil {
			wanted[id] = true // it may be an orphan
		}
	}
	var small, large []uint32
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		switch {
		case id > wire.MaxGroupID || counts[id] >= unprintable:
		case counts[id] < safeBackends:
			small = append(small, id)
		default:
			large = append(large, id)
		}
	}
	if len(small)+len(large) <= groupsPerCommand && !n.knownWay().noShell {
		return n.readEach(ctx, name, bridge, append(small, large...), counts, &sync.Mutex{})
	}
	// One run of ovs-ofctl for each group takes longer than a call does, so several calls are made at once.
	ctx, resume := alone(ctx)
	defer resume()
	if !n.knownWay().noShell {
		small, err = n.readBatches(ctx, name, bridge, small)
		if err != nil {
			return err
		}
	}
	var mu sync.Mutex
	return inParallel(ctx, slices.Chunk(append(small, large...), 1), func(ctx context.Context, id []uint32) error {
		return n.readEach(ctx, name, bridge, id, counts, &mu)
	})
}

// inParallel runs a few commands at a time, and starts no more after an error.
func inParallel[T any](ctx context.Context, items iter.Seq[T], run func(context.Context, T) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(commandsAtOnce)
	for item := range items {
		workers.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return run(ctx, item)
		})
	}
	return workers.Wait()
}

// readBatches has the node's shell run ovs-ofctl for each group, since one run
// can name only one. It returns the groups of the batches that failed.
func (n *Node) readBatches(
	ctx context.Context, name string, bridge *openflow.Bridge, ids []uint32,
) (left []uint32, err error) {
	script := fmt.Sprintf(`for id; do %s "$id" || exit; done`, shellquote.Join(n.ofctl("dump-groups", name)...))
	var mu sync.Mutex
	err = inParallel(ctx, slices.Chunk(ids, groupsPerCommand), func(ctx context.Context, batch []uint32) error {
		argv, read := []string{"sh", "-c", script, "sh"}, openflow.NewBridge()
		for _, id := range batch {
			argv = append(argv, fmt.Sprint(id))
		}
		err := n.Stream(ctx, func(r io.Reader) error { return paste.Parse(r, read, paste.Options{}) }, argv...)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case stalled(err):
			return err
		case err != nil || len(read.Damage) > 0:
			left = append(left, batch...)
		default:
			maps.Copy(bridge.Groups, read.Groups)
		}
		return nil
	})
	return left, err
}

// readEach runs ovs-ofctl for each group. mu guards the bridge.
func (n *Node) readEach(
	ctx context.Context, name string, bridge *openflow.Bridge, ids []uint32, counts map[uint32]int, mu *sync.Mutex,
) error {
	tools, groups := make([]Tool, len(ids)), make([]*openflow.Group, len(ids))
	for i, id := range ids {
		tools[i] = Tool{Argv: n.ofctl("dump-groups", name, fmt.Sprint(id)), Consume: func(r io.Reader) error {
			one := openflow.NewBridge()
			err := paste.Parse(r, one, paste.Options{})
			if len(one.Damage) == 0 {
				groups[i] = one.Groups[id]
			}
			return err
		}}
	}
	results := n.StreamAll(ctx, tools...)
	mu.Lock()
	defer mu.Unlock()
	for i, err := range results {
		// A large group that ovs-ofctl cannot print only leaves its VIP unverified.
		switch small := counts != nil && counts[ids[i]] < safeBackends; {
		case stalled(err), err != nil && small:
			return err
		case err == nil && groups[i] != nil:
			bridge.Groups[ids[i]] = groups[i]
		}
	}
	return ctx.Err()
}
