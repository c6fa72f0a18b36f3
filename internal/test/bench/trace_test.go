//go:build linux

package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// BenchmarkTrace holds a trace between two nodes against a check of each, by the same ways in:
// the client's node directly, and the other through its tools.
func BenchmarkTrace(b *testing.B) {
	far := ovntest.Service{Name: "demo/far", VIPs: map[string]string{"172.31.0.1:80": "10.244.2.3:8080,10.244.2.4:8080"}}
	n := ovntest.Start(b, ovntest.Config{})
	remote := n.StartRemote()
	n.AddServices(append(services(2499), far)...)
	n.Sync()
	near := ovnverify.Config{NB: n.NB, SB: n.SB, OVS: n.OVS, Settle: ovnverify.OneSample, Timeout: time.Minute}
	enter := ovnverify.Command(append([]string{"env", "-i"}, remote.Env()...)...)
	fromAfar := ovnverify.Config{Exec: enter, Settle: near.Settle, Timeout: near.Timeout}
	both := near
	both.Peers = map[string]ovnverify.ExecFunc{remote.Name: enter}

	var checks, traces, ratios []float64
	for range 5 {
		began := time.Now()
		for _, config := range []ovnverify.Config{near, fromAfar} {
			report, err := ovnverify.Check(b.Context(), config)
			require.NoError(b, err)
			require.Equal(b, diff.OK, report.Verdict, "%s", report)
		}
		checked := time.Since(began).Seconds()
		require.NoError(b, ovnverify.ExpectReaches(b.Context(), both, n.Pod(0).Name, far.Name))
		traced := time.Since(began).Seconds() - checked
		checks, traces = append(checks, checked), append(traces, traced)
		ratios = append(ratios, traced/checked)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(checks), "two-checks-s")
	b.ReportMetric(median(traces), "trace-s")
	b.ReportMetric(median(ratios), "ratio")
}
