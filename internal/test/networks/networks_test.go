package networks

import (
	"fmt"
	"os"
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
	single := layout{chassis: 1}
	labs := map[layout]*lab{single: startLab(t, single)}
	has := labs[single].features()
	for seed := first; seed <= last && !outOfTime(t); seed++ {
		n := generate(seed, has)
		if labs[n.layout] == nil {
			labs[n.layout] = startLab(t, n.layout)
		}
		trials := labs[n.layout].try(n, quickly)
		total.add(trials)
		if found := falseErrors(trials); len(found) > 0 {
			t.Logf("seed %d may have a false error: %s", seed, found[0].finding)
			if !t.Run(fmt.Sprint(seed), func(t *testing.T) { confirm(t, n, total) }) {
				return // one cause tends to show in many networks, and shrinking is slow
			}
		}
	}
}
