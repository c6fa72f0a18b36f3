package networks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// A tally sums up verdicts. Several goroutines may add to it.
type tally struct {
	sync.Mutex
	networks int
	// These count ways: a client, a VIP and a backend, in one trial.
	working, denied, failed, cutShort, traced, nameless, unexplored int
	// failures counts the pairs that check should tell of, by cause.
	failures map[string]int
	classes  map[disagreement]*class
}

// A class is the disagreements that may have one cause.
type class struct {
	// first is the earliest seed's.
	first disagreement
	count int
	seeds []uint64
}

func newTally() *tally { return &tally{failures: map[string]int{}, classes: map[disagreement]*class{}} }

func (y *tally) add(verdicts []*verdict) {
	y.Lock()
	defer y.Unlock()
	y.networks++
	for _, v := range verdicts {
		y.traced += v.traced
		y.nameless += v.nameless
		y.unexplored += v.unexplored
		for _, o := range v.Outcomes {
			y.addWays(o)
		}
		for cause, count := range v.failures {
			y.failures[cause] += count
		}
		for _, d := range v.disagreements {
			key := disagreement{kind: d.kind, class: d.class}
			if y.classes[key] == nil {
				y.classes[key] = &class{}
			}
			c := y.classes[key]
			c.count++
			if at, known := slices.BinarySearch(c.seeds, v.Seed); !known {
				if c.seeds = slices.Insert(c.seeds, at, v.Seed); at == 0 {
					c.first = d
				}
			}
		}
	}
}

func (y *tally) addWays(o *outcome) {
	for backend, way := range o.Ways {
		switch {
		case way.worst() == works:
			y.working++
		case way.worst() == cutShort:
			y.cutShort++
		case o.denied(backend):
			y.denied++
		default:
			y.failed++
		}
	}
}

func (y *tally) count(kind disagreementKind) (count int) {
	for _, c := range y.of(kind) {
		count += c.count
	}
	return count
}

// of returns the classes of one kind, the largest first.
func (y *tally) of(kind disagreementKind) []*class {
	all := slices.SortedFunc(maps.Values(y.classes), func(a, b *class) int {
		return cmp.Or(b.count-a.count, cmp.Compare(a.first.class, b.first.class))
	})
	return slices.DeleteFunc(all, func(c *class) bool { return c.first.kind != kind })
}

func (y *tally) toReport() (count int) {
	for _, failures := range y.failures {
		count += failures
	}
	return count
}

// unacceptable returns the classes that fail a run: any false error, and more than a small share of the rest.
func (y *tally) unacceptable() []*class {
	mostMistraced, mostMissed := 0.5, 1.0 // percentages
	if y.networks < 1000 {                // one network may have a large share of a short run
		mostMistraced, mostMissed = 2, 10
	}
	classes := y.of(falseError)
	if percent(y.count(mistraced), y.traced) > mostMistraced {
		classes = append(classes, y.of(mistraced)...)
	}
	if percent(y.count(missed), y.toReport()) > mostMissed {
		classes = append(classes, y.of(missed)...)
	}
	return classes
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

func (y *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d networks. Of a client, a VIP and a backend, %d work, %d are denied, %d fail otherwise, "+
		"and %d are cut short by the dummy datapath\n", y.networks, y.working, y.denied, y.failed, y.cutShort)
	fmt.Fprintf(&text, "Trace is not held against %d whose client OVN has no address of, nor %d with routes untried\n",
		y.nameless, y.unexplored)
	fmt.Fprintln(&text, " failed  missed  by check, of a client and a VIP")
	for _, cause := range slices.Sorted(maps.Keys(y.failures)) {
		misses := cmp.Or(y.classes[disagreement{kind: missed, class: cause}], &class{})
		fmt.Fprintf(&text, "%7d %7d  %s\n", y.failures[cause], misses.count, cause)
	}
	for _, kind := range []disagreementKind{falseError, detour, missed, mistraced} {
		for _, c := range y.of(kind) {
			const most = 12
			seeds := strings.Trim(strings.ReplaceAll(fmt.Sprint(c.seeds[:min(len(c.seeds), most)]), " ", ","), "[]")
			fmt.Fprintf(&text, "%7d  %s, %s\n           in %d networks: %s\n           %.300s\n",
				c.count, kind, c.first.class, len(c.seeds), seeds, strings.ReplaceAll(c.first.detail, "\n", " "))
		}
	}
	told, agreed := y.toReport()-y.count(missed), y.traced-y.count(mistraced)
	fmt.Fprintf(&text, "%d false errors; check tells of %d of %d failures (%.2f%%); ",
		y.count(falseError), told, y.toReport(), percent(told, y.toReport()))
	fmt.Fprintf(&text, "trace agrees on %d of %d ways (%.2f%%)", agreed, y.traced, percent(agreed, y.traced))
	return text.String()
}
