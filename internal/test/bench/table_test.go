//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A target is a row of the table in docs/performance.md.
type target struct {
	label string
	args  []string
	// ratio is the most time, against the baseline's, and mebibytes the most memory at each size.
	ratio     float64
	mebibytes [2]float64
}

// sizes are the numbers of Services, and how often each command runs there.
var sizes = [2]struct{ services, rounds int }{{2500, 7}, {25000, 3}}

func targets(capture string) []target {
	return []target{
		{"`check`", []string{"check"}, 0.75, [2]float64{45, 200}},
		{"`check --service`", []string{"check", "--service", "demo/svc7"}, 0.4, [2]float64{45, 100}},
		{"`explain`", []string{"explain", "demo/svc7"}, 0.45, [2]float64{45, 100}},
		{"`capture`", []string{"capture", "--force", capture}, 2, [2]float64{67, 300}},
		{"`check --from` a capture", []string{"check", "--from", capture}, 0.8, [2]float64{50, 180}},
	}
}

var withPorts = target{"`check`, every backend with a port", []string{"check"}, 1, [2]float64{50, 240}}

// A table has, under each row's label, a cell for each size that was measured.
type table struct {
	labels []string
	cells  map[string]*[2]string
}

func (t *table) set(label string, size int, format string, args ...any) {
	if t.cells[label] == nil {
		t.labels, t.cells[label] = append(t.labels, label), &[2]string{}
	}
	t.cells[label][size] = fmt.Sprintf(format, args...)
	fmt.Fprintf(os.Stderr, "%s at %d: %s\n", label, sizes[size].services, t.cells[label][size])
}

func (t *table) String() string {
	text := "| | 2,500 Services | 25,000 Services |\n|---|---|---|\n"
	for _, label := range t.labels {
		text += fmt.Sprintf("| %s | %s |\n", label, strings.Join(t.cells[label][:], " | "))
	}
	return text
}

// BenchmarkTable prints the main table of docs/performance.md.
func BenchmarkTable(b *testing.B) {
	t := &table{cells: map[string]*[2]string{}}
	for size, s := range sizes {
		b.Run(fmt.Sprint(s.services), func(b *testing.B) {
			b.Run("commands", func(b *testing.B) {
				all := services(s.services)
				r := start(b, 245, all)
				rows := targets(filepath.Join(b.TempDir(), "capture.tar.gz"))
				costs := r.measureTargets(t, size, "Baseline", rows...)
				r.measureWatch(t, size, all, median(costs[0].cpu))
			})
			b.Run("ports", func(b *testing.B) {
				r := startWired(b, s.services, true)
				r.requireAllDelivered()
				r.measureTargets(t, size, "Baseline, every backend with a port", withPorts)
			})
		})
	}
	fmt.Print("\n", t, "\n")
}

// baseline only prints the evidence.
const baseline = "ovs-ofctl -O OpenFlow15 dump-flows br-int; ovs-ofctl -O OpenFlow15 dump-groups br-int; ovn-nbctl lb-list"

// measureTargets runs the baseline and then each command, round after round. A ratio is of one round's runs.
func (r rig) measureTargets(t *table, size int, baselineLabel string, rows ...target) []cost {
	var baselines []float64
	costs, ratios := make([]cost, len(rows)), make([][]float64, len(rows))
	for round := range sizes[size].rounds {
		seconds, _ := r.run(0, "sh", "-ec", baseline)
		baselines = append(baselines, seconds)
		for i, row := range rows {
			costs[i].add(r.b, 0, r.Command(r.b.Context(), r.binary, row.args...))
			ratios[i] = append(ratios[i], costs[i].seconds[round]/seconds)
		}
	}
	t.set(baselineLabel, size, "%.2f s", median(baselines))
	for i, row := range rows {
		ratio, memory := median(ratios[i]), slices.Max(costs[i].mebibytes)
		t.set(row.label, size, "%.2f s, ratio %.2f%s, %.0f MiB%s", median(costs[i].seconds),
			ratio, missed(ratio, row.ratio), memory, missed(memory, row.mebibytes[size]))
	}
	return costs
}

func missed(figure, most float64) string {
	if figure <= most {
		return ""
	}
	return fmt.Sprintf(" (**over %g**)", most)
}
