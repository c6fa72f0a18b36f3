package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
)

// These tests read clusters that Kube-OVN's controller, and Neutron with Octavia's provider, set up.

// eachPlatformState calls test with each state's folder, and the right verdict of each of its nodes.
func eachPlatformState(t *testing.T, test func(t *testing.T, folder string, verdicts map[string]string)) {
	for _, archive := range []string{"kube-ovn.tar.xz", "openstack.tar.xz"} {
		summaries, err := filepath.Glob(filepath.Join(unpackReference(t, archive), "*", "summary.tsv"))
		require.NoError(t, err)
		require.NotEmpty(t, summaries)
		for _, summary := range summaries {
			text, err := os.ReadFile(summary)
			require.NoError(t, err)
			states := map[string]map[string]string{}
			for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
				fields := strings.Split(line, "\t")
				if states[fields[0]] == nil {
					states[fields[0]] = map[string]string{}
				}
				states[fields[0]][fields[1]] = fields[2]
			}
			cluster := filepath.Dir(summary)
			for _, state := range slices.Sorted(maps.Keys(states)) {
				t.Run(filepath.Base(cluster)+"/"+state, func(t *testing.T) {
					test(t, filepath.Join(cluster, state), states[state])
				})
			}
		}
	}
}

func TestNodesOfKubeOVNAndOpenStack(t *testing.T) {
	t.Parallel()
	eachPlatformState(t, func(t *testing.T, folder string, verdicts map[string]string) {
		objects, _ := filepath.Glob(filepath.Join(folder, "kubernetes.json"))
		for node, want := range verdicts {
			report := check(t, ovnverify.Config{From: append([]string{filepath.Join(folder, node)}, objects...)})
			verdict, remark, _ := strings.Cut(want, ", ")
			if verdict == "either" || verdict == "ok or broken" {
				assert.NotEqual(t, diff.Unknown, report.Verdict, "%s: %s", node, report)
			} else {
				assert.EqualValues(t, verdict, report.Verdict, "%s: %s", node, report)
			}
			if other, ok := strings.CutPrefix(remark, "pointing at "); ok {
				assert.Contains(t, report.String(), other)
			}
			if remark == "with a warning" {
				assert.NotEmpty(t, warningsOf(report), node)
			}
			if strings.HasPrefix(filepath.Base(folder), "healthy") {
				assert.Empty(t, warningsOf(report), "%s: %s", node, report)
			}
			if report.Platform == "openstack" {
				assert.NotRegexp(t, `\b(pods?|Services?|NetworkPolic|Kubernetes|neutron-[0-9a-f]{8})`, report.String())
			}
		}
	})
}

// A realConnection was tried on one of those clusters.
type realConnection struct {
	Client, Protocol, VIP, Result string
}

// agrees allows a connection that worked to have a failing way too: each was tried only a few times.
func (c realConnection) agrees(trace *report.Trace, healthy bool) bool {
	isDelivered := func(w report.Way) bool { return w.Outcome == report.WayDelivered }
	switch {
	case c.Result != "works":
		return trace.Outcome != report.WayDelivered && trace.Outcome != report.WayUnknown
	case healthy:
		return trace.Outcome == report.WayDelivered
	}
	return slices.ContainsFunc(trace.Ways, isDelivered)
}

// goesToKubeProxy reports whether OVN has no VIP for a Service's address and lets the connection go on, to a node or
// to the physical network. A Service without backends is OVN's to judge all the same.
func goesToKubeProxy(trace *report.Trace) bool {
	return slices.ContainsFunc(trace.Ways, func(w report.Way) bool {
		if len(w.Request) == 0 || w.Outcome == report.WayNoBackends {
			return false
		}
		translated := slices.ContainsFunc(w.Request, func(h report.Hop) bool { return h.Destination != "" })
		leaves := func(h report.Hop) bool { return strings.HasPrefix(h.Name, "node-") && h.Kind == "port" }
		return !translated && (slices.ContainsFunc(w.Request, leaves) || strings.Contains(w.Reason, "kube-proxy"))
	})
}

func TestTracesOnKubeOVNAndOpenStack(t *testing.T) {
	t.Parallel()
	tried, seen := map[bool]int{}, 0
	var wrong []string
	eachPlatformState(t, func(t *testing.T, folder string, _ map[string]string) {
		var truth struct{ Connections []realConnection }
		text, err := os.ReadFile(filepath.Join(folder, "truth.json"))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &truth))
		tracer, err := run.OpenTracer(t.Context(), run.Config{From: []string{folder}})
		require.NoError(t, err)
		for _, c := range truth.Connections {
			if c.Client == "host" || c.Client == "outside" {
				continue
			}
			if seen++; seen%effort(7, 1) != 0 {
				continue
			}
			query := run.TraceQuery{Client: strings.TrimPrefix(c.Client, "pod "), Target: c.VIP, Protocol: c.Protocol}
			trace, err := tracer.Trace(t.Context(), query)
			require.NoError(t, err, "%v", query)
			byProxy := goesToKubeProxy(trace)
			tried[byProxy]++
			if !byProxy && !c.agrees(trace, strings.HasPrefix(filepath.Base(folder), "healthy")) {
				wrong = append(wrong, fmt.Sprintf("%s %v: %s: %s", t.Name(), c, trace.Outcome, trace.Ways[0].Reason))
			}
			for _, w := range trace.Ways {
				assert.True(t, w.Outcome != report.WayDenied || len(w.Policies) > 0, "%v names no policy: %s", query, w.Reason)
			}
		}
	})
	t.Logf("%d of %d disagree, and %d more go to kube-proxy:\n%s", len(wrong), tried[false], tried[true], strings.Join(wrong, "\n"))
	assert.LessOrEqual(t, len(wrong)*100, tried[false])
	assert.Less(t, tried[true], tried[false]/2, "OVN serves most")
}
