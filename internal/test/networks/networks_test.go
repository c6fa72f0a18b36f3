package networks

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// seeds returns those that the environment names, or the first so many.
func seeds(t *testing.T, count uint64) (all []uint64) {
	t.Helper()
	number := func(text string) uint64 {
		value, err := strconv.ParseUint(text, 10, 64)
		require.NoError(t, err)
		return value
	}
	for seed := range strings.FieldsSeq(strings.ReplaceAll(os.Getenv("OVNVERIFY_SEED"), ",", " ")) {
		all, count = append(all, number(seed)), 1
	}
	if text := os.Getenv("OVNVERIFY_NETWORKS"); text != "" {
		count = number(text)
	}
	if len(all) == 0 {
		all = append(all, 1)
	}
	for uint64(len(all)) < count {
		all = append(all, all[len(all)-1]+1)
	}
	return all
}

func TestRandomNetworks(t *testing.T) {
	count := uint64(30)
	if os.Getenv("OVNVERIFY_SOAK") != "" {
		count = 2000
	}
	total, has := newTally(), features{}
	onLabs(t, seeds(t, count), func(l *lab, n network) {
		verdicts, err := judge(t.Context(), l.try(n, quickly, l.t.TempDir()))
		require.NoError(l.t, err, "%s", n)
		total.add(verdicts)
		total.Lock()
		defer total.Unlock()
		has = l.has
	})
	t.Log(total)
	if total.networks >= 10 {
		require.Greater(t, total.working, total.networks, "hosts that cannot connect contradict nothing")
	}
	for _, c := range append(total.unacceptable(), total.of(detour)...) {
		seed := c.seeds[0]
		confirmed := !t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Logf("OVNVERIFY_SEED=%d may have a disagreement: %s", seed, c.first)
			if small, v := confirm(t, generate(seed, has), c.first); v != nil {
				t.Errorf("it does, and these commands rebuild it:\n%s%s", small, v)
			}
		})
		if confirmed {
			return // shrinking is slow
		}
	}
}

func corpus(t *testing.T) string {
	t.Helper()
	folder := os.Getenv("OVNVERIFY_CORPUS")
	if folder == "" {
		t.Skip("OVNVERIFY_CORPUS names no folder")
	}
	return folder
}

// TestSaveNetworks fills the corpus with the networks that it lacks.
func TestSaveNetworks(t *testing.T) {
	corpus := corpus(t)
	folder := func(seed uint64) string { return filepath.Join(corpus, fmt.Sprint(seed)) }
	missing := slices.DeleteFunc(seeds(t, 2000), func(seed uint64) bool {
		_, err := os.Stat(filepath.Join(folder(seed), trialsFile))
		return err == nil
	})
	onLabs(t, missing, func(l *lab, n network) { l.try(n, quickly, folder(n.seed)) })
}

// TestSavedNetworks judges the corpus, without daemons. It shows all of a network that is named alone.
func TestSavedNetworks(t *testing.T) {
	corpus := corpus(t)
	files, err := filepath.Glob(filepath.Join(corpus, "*", trialsFile))
	require.NoError(t, err)
	if os.Getenv("OVNVERIFY_SEED") != "" {
		named := seeds(t, 1)
		files = slices.DeleteFunc(files, func(file string) bool {
			seed, _ := strconv.ParseUint(filepath.Base(filepath.Dir(file)), 10, 64)
			return !slices.Contains(named, seed)
		})
	}
	require.NotEmpty(t, files, "%s has none of those networks", corpus)

	total := newTally()
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, file := range files {
		workers.Go(func() error {
			trials, err := loadTrials(filepath.Dir(file))
			if err != nil {
				return err
			}
			verdicts, err := judge(t.Context(), trials)
			total.add(verdicts)
			if len(files) == 1 {
				t.Logf("\n%s%s", trials[0].commands, verdicts)
			}
			return err
		})
	}
	assert.NoError(t, workers.Wait())
	t.Log(total)
	assert.Empty(t, len(total.unacceptable()), "classes of disagreement")
}

// onLabs hands each seed's network to a lab of its layout. The layouts run side by side.
func onLabs(t *testing.T, seeds []uint64, run func(*lab, network)) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs OVN's daemons")
	}
	// Daemons serve many networks, but not so many that their logs and files grow large.
	for batch := range slices.Chunk(seeds, 100) {
		byLayout := map[layout][]uint64{}
		for _, seed := range batch {
			y := generate(seed, features{}).layout
			byLayout[y] = append(byLayout[y], seed)
		}
		t.Run(fmt.Sprintf("%d-%d", batch[0], batch[len(batch)-1]), func(t *testing.T) {
			for y, seeds := range byLayout {
				t.Run(fmt.Sprintf("%d chassis in %d zones", y.chassis, y.zones()), func(t *testing.T) {
					t.Parallel()
					runLab(t, y, seeds, run)
				})
			}
		})
	}
}

func runLab(t *testing.T, y layout, seeds []uint64, run func(*lab, network)) {
	if outOfTime(t) {
		t.Skip("go test's timeout is near")
	}
	l := startLab(t, y)
	l.has = l.features()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the last network was that of OVNVERIFY_SEED=%d", l.built.seed)
		}
	})
	for _, seed := range seeds {
		if outOfTime(t) || t.Failed() {
			return
		}
		run(l, generate(seed, l.has))
	}
}

// outOfTime leaves enough of go test's timeout to log the counts so far.
func outOfTime(t *testing.T) bool {
	deadline, ok := t.Deadline()
	return ok && time.Until(deadline) < 30*time.Second
}
