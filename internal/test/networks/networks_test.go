package networks

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func setting(t *testing.T, name string, otherwise uint64) uint64 {
	t.Helper()
	if os.Getenv(name) == "" {
		return otherwise
	}
	value, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	require.NoError(t, err, name)
	return value
}

func TestRandomNetworks(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs OVN's daemons")
	}
	count := uint64(30)
	if os.Getenv("OVNVERIFY_SOAK") != "" {
		count = 2000
	}
	first := setting(t, "OVNVERIFY_SEED", 1)
	end := first + setting(t, "OVNVERIFY_NETWORKS", count)

	// Daemons serve many networks, but not so many that their logs and files grow large.
	const batch = 50
	total := &tally{causes: map[string]*failures{}}
	for seed := first; seed < end && !outOfTime(t); seed += batch {
		last := min(seed+batch, end) - 1
		t.Run(fmt.Sprintf("%d-%d", seed, last), func(t *testing.T) { runBatch(t, seed, last, total) })
	}
	t.Log(total)
	if total.networks >= 10 {
		require.Greater(t, total.working, total.networks, "hosts that cannot connect contradict nothing")
	}
}

// outOfTime leaves enough of go test's timeout to log the counts so far.
func outOfTime(t *testing.T) bool {
	deadline, ok := t.Deadline()
	return ok && time.Until(deadline) < 30*time.Second
}

func runBatch(t *testing.T, first, last uint64, total *tally) {
	labs := map[int]*lab{1: startLab(t, 1)}
	has := labs[1].features()
	for seed := first; seed <= last && !outOfTime(t); seed++ {
		n := generate(seed, has)
		if labs[n.chassis] == nil {
			labs[n.chassis] = startLab(t, n.chassis)
		}
		trials := labs[n.chassis].try(n, quickly)
		total.add(trials)
		found := falseErrors(trials)
		if len(found) == 0 {
			continue
		}
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { confirm(t, n) }) {
			return // one cause tends to show in many networks, and shrinking is slow
		}
		t.Logf("seed %d gave an error that did not repeat: %s", seed, found[0].finding)
		total.unconfirmed++
	}
}

// confirm fails the test with the smallest network that has the same false error. It
// starts daemons of its own, since an earlier network may really have left a flow behind.
func confirm(t *testing.T, n network) {
	l := startLab(t, n.chassis)
	found := falseErrors(l.try(n, carefully))
	if len(found) == 0 {
		return
	}
	smallest := found[0]
	t.Errorf("false error with OVNVERIFY_SEED=%d OVNVERIFY_NETWORKS=1: %s", n.seed, smallest.finding)
	shrink(n, func(smaller network) bool {
		if outOfTime(t) {
			return false
		}
		found := falseErrors(l.try(smaller, quickly))
		i := slices.IndexFunc(found, func(e falseError) bool { return e.finding.Kind == smallest.finding.Kind })
		if i >= 0 {
			smallest = found[i]
		}
		return i >= 0
	})
	t.Logf("it shrinks to:\n%s", smallest)
}
