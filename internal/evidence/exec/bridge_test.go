package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A transcript is what arrives for each of ovs-ofctl's commands, time after
// time; the last answer repeats. It stands for a transport that loses output.
type transcript map[string][]string

const (
	portFlow    = " table=0, priority=100,in_port=1 actions=resubmit(,8)\n"
	vipFlow     = " table=8, priority=120,ip,nw_dst=10.0.0.1 actions=group:1\n"
	learnFlow   = " table=8, priority=100,ip,nw_dst=10.0.0.2 actions=learn(table=9,idle_timeout=5,OXM_OF_METADATA[])\n"
	groupOfTwo  = " group_id=1,type=select,bucket=bucket_id:0,actions=output:1,bucket=bucket_id:1,actions=output:2\n"
	groupCounts = "OFPST_GROUP reply (OF1.5) (xid=0x2):\n group_id=1,duration=1s,ref_count=1,bucket0:packet_count=0,bucket1:packet_count=0\n"
)

func tableSizes(eighth, ninth int) string {
	return fmt.Sprintf("  table 0:\n    active=1, lookup=0\n  table 1:\n    active=0, lookup=0\n  tables 2...7: ditto\n"+
		"  table 8:\n    active=%d, lookup=0\n  table 9:\n    active=%d, lookup=0\n  table 10:\n    active=0, lookup=0\n  tables 11...253: ditto\n", eighth, ninth)
}

// read fills bridge, and returns the commands that it took.
func (changes transcript) read(t *testing.T, bridge *openflow.Bridge, mostBackends int) (asked []string) {
	t.Helper()
	usual := transcript{
		"dump-tables br-int": {tableSizes(2, 0)}, "dump-flows br-int": {portFlow + vipFlow + learnFlow},
		"dump-group-stats br-int": {groupCounts}, "dump-groups br-int": {groupOfTwo}, "dump-groups br-int 1": {groupOfTwo},
	}
	var mu sync.Mutex
	times := map[string]int{}
	n := &Node{Timeout: time.Minute, Run: func(_ context.Context, argv []string, stdout io.Writer) error {
		_, command, isRequest := strings.Cut(strings.Join(argv, " "), "OpenFlow15 ")
		if argv[1] == "--version" {
			return nil
		} else if !isRequest || argv[0] == "sh" {
			return errors.New("no shell")
		}
		mu.Lock()
		defer mu.Unlock()
		answers := changes[command]
		if answers == nil {
			answers = usual[command]
		}
		asked = append(asked, command)
		times[command]++
		_, err := io.WriteString(stdout, answers[min(times[command], len(answers))-1])
		return err
	}}
	require.NoError(t, n.ReadBridge(t.Context(), "br-int", bridge, func() (int, error) { return mostBackends, nil }))
	return asked
}

func TestFlowsAreCountedAgainstTheirTables(t *testing.T) {
	for name, c := range map[string]struct {
		transcript
		damage string
	}{
		"all came":                 {transcript{}, ""},
		"a learned flow expired":   {transcript{"dump-tables br-int": {tableSizes(2, 1)}}, ""},
		"a flow was removed":       {transcript{"dump-tables br-int": {tableSizes(3, 0), tableSizes(2, 0)}}, ""},
		"a flow was added":         {transcript{"dump-tables br-int": {tableSizes(1, 0)}}, ""},
		"flows went and came":      {transcript{"dump-tables br-int": {tableSizes(3, 0), tableSizes(4, 0), tableSizes(2, 0)}}, ""},
		"a line was lost":          {transcript{"dump-flows br-int": {portFlow + learnFlow}}, "table 8 holds 2 flows, and 1 came"},
		"the tables' list was cut": {transcript{"dump-tables br-int": {tableSizes(2, 0)[:70]}}, "the list of tables is cut"},
	} {
		for _, destinations := range []map[netip.Addr]bool{nil, {netip.MustParseAddr("10.0.0.1"): true}} {
			bridge := openflow.NewBridge()
			bridge.Destinations = destinations
			c.read(t, bridge, 2)
			assert.Equal(t, c.damage == "", bridge.Whole, name)
			assert.Equal(t, c.damage != "", bridge.Garbled, name)
			assert.Contains(t, strings.Join(bridge.Damage, ""), c.damage, name)
			assert.Len(t, bridge.Tables[0], 1, name)
		}
	}
}

func TestALargeBridgeIsAskedTableByTable(t *testing.T) {
	var sizes flowCounts
	sizes[0], sizes[20] = 1, fewFlows
	assert.Equal(t, [][]string{{"dump-flows", "br-int", "table=0"}, {"dump-flows", "br-int", "table=20"}}, flowRequests("br-int", sizes))
}

func TestAllGroupsAreAskedForOnlyWhenAllAreKnownToBeSmall(t *testing.T) {
	for name, c := range map[string]struct {
		transcript
		mostBackends int
		safe         bool
	}{
		"small":             {transcript{}, 2, true},
		"wide by intent":    {transcript{}, safeBackends, false},
		"wide on bridge":    {transcript{"dump-group-stats br-int": {strings.TrimSpace(groupCounts) + strings.Repeat(",bucket2:packet_count=0", safeBackends)}}, 2, false},
		"statistics lost":   {transcript{"dump-group-stats br-int": {""}}, 2, false},
		"statistics unread": {transcript{"dump-group-stats br-int": {groupCounts + " ***decode error***\n"}}, 2, false},
	} {
		bridge := openflow.NewBridge()
		asked := c.read(t, bridge, c.mostBackends)
		assert.Equal(t, c.safe, slices.Contains(asked, "dump-groups br-int"), name)
		assert.Len(t, bridge.Groups[1].Buckets, 2, name)
	}
}

func TestGroupsComeInBatchesOrElseSingly(t *testing.T) {
	ids := make([]uint32, 2*groupsPerCommand)
	for i := range ids {
		ids[i] = uint32(i)
	}
	n := &Node{Timeout: time.Minute, Run: func(_ context.Context, argv []string, stdout io.Writer) error {
		switch {
		case argv[0] != "sh", argv[4] != "0":
			return errors.New("connection lost")
		}
		for _, id := range argv[4:] {
			fmt.Fprint(stdout, strings.Replace(groupOfTwo, "1", id, 1))
		}
		return nil
	}}
	n.learn(way{known: true})
	bridge := openflow.NewBridge()
	left, err := n.readBatches(t.Context(), "br-int", bridge, ids)
	require.NoError(t, err)
	assert.Len(t, bridge.Groups, groupsPerCommand)
	assert.Equal(t, ids[groupsPerCommand:], left)
}

func TestAGroupThatLostABucketIsDoubted(t *testing.T) {
	bridge := openflow.NewBridge()
	transcript{"dump-groups br-int": {groupOfTwo[:strings.LastIndex(groupOfTwo, ",bucket=")] + "\n"}}.read(t, bridge, 2)
	assert.True(t, bridge.Groups[1].MaybeCut)
}
