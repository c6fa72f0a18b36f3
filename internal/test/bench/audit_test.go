//go:build linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// addPolicies adds ACLs as network policies make them: each allows a set of
// four addresses to reach two ports of a group of two pods.
func (r rig) addPolicies(count, pods int) {
	const batch = 500
	for first := 0; first < count; first += batch {
		var args []string
		for i := first; i < min(first+batch, count); i++ {
			if i%10 == 0 {
				args = append(args, "--", "pg-add", fmt.Sprint("pg", i/10), r.Pod(i/10%pods).Name, r.Pod((i/10+1)%pods).Name)
			}
			args = append(args, "--", "create", "Address_Set", fmt.Sprint("name=as", i),
				fmt.Sprintf("addresses=10.%[1]d.%[2]d.1,10.%[1]d.%[2]d.2,10.%[1]d.%[2]d.3,10.%[1]d.%[2]d.4", i/250, i%250),
				"--", "acl-add", fmt.Sprint("pg", i/10), "to-lport", "1001",
				fmt.Sprintf("outport == @pg%d && ip4.src == $as%d && tcp.dst == {%d, %d}", i/10, i, 1000+i, 30000+i), "allow-related")
		}
		r.NBCtl(args...)
	}
}

// securePorts gives each pod the port security that Kubernetes does.
func (r rig) securePorts(pods int) {
	var args []string
	for i := range pods {
		addresses := strings.TrimSpace(r.NBCtl("lsp-get-addresses", r.Pod(i).Name))
		args = append(args, "--", "lsp-set-port-security", r.Pod(i).Name, addresses)
	}
	r.NBCtl(args...)
}

// BenchmarkAudit has as many ACLs as Services. Its baseline only prints what an audit compares.
func BenchmarkAudit(b *testing.B) {
	const pods = 245
	for _, count := range []int{2500, 25000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			r := start(b, pods, services(count))
			r.Stop(ovntest.Northd) // or it recomputes for each batch
			r.securePorts(pods)
			r.addPolicies(count, pods)
			r.Restart(ovntest.Northd)
			r.Sync()
			var baselines, times, ratios, memory []float64
			for range 5 {
				baseline, _ := r.run(0, "sh", "-ec", "ovn-sbctl lflow-list; ovs-ofctl -O OpenFlow15 dump-flows br-int")
				seconds, mebibytes := r.run(0, r.binary, "audit")
				baselines, times, ratios, memory = append(baselines, baseline), append(times, seconds), append(ratios, seconds/baseline), append(memory, mebibytes)
			}
			for unit, value := range map[string]float64{
				"ratio": median(ratios), "baseline-s": median(baselines), "audit-s": median(times), "audit-MiB": slices.Max(memory),
			} {
				b.ReportMetric(value, unit)
			}
		})
	}
}

var flowCookie = regexp.MustCompile(`cookie=\w+, `)

// BenchmarkAuditNotices deletes one flow at a time, at random, and reports the
// share that gave an error. With -v it lists the rest.
func BenchmarkAuditNotices(b *testing.B) {
	const pods, trials = 20, 500
	r := start(b, pods, services(50))
	r.StartRemote()
	r.securePorts(pods)
	r.addPolicies(20, pods)
	r.Sync()
	r.Stop(ovntest.Controller) // so that nothing else changes
	config := ovnverify.Config{NB: r.NB, SB: r.SB, OVS: r.OVS, Settle: ovnverify.OneSample}
	broken := func(report *diff.Report, err error) bool {
		require.NoError(b, err)
		return report.Verdict == diff.Broken
	}
	flows := slices.Sorted(strings.Lines(r.OFCtl("--no-stats", "--no-names", "dump-flows", "br-int")))
	random := rand.New(rand.NewPCG(1, 1))
	var byAudit, byEither float64
	for _, i := range random.Perm(len(flows))[:trials] {
		require.False(b, i%50 == 0 && broken(ovnverify.Audit(b.Context(), config)), "the node did not heal")
		flow := strings.TrimSpace(flows[i])
		match, _, _ := strings.Cut(flowCookie.ReplaceAllString(flow, ""), " actions=")
		if !strings.Contains(match, "table=") {
			match = "table=0," + match
		}
		r.OFCtl("--strict", "del-flows", "br-int", match)
		switch {
		case broken(ovnverify.Audit(b.Context(), config)):
			byAudit++
			byEither++
		case broken(ovnverify.Check(b.Context(), config)):
			byEither++
		default:
			b.Logf("not noticed: %.150s", flow)
		}
		r.OFCtl("add-flow", "br-int", flow)
	}
	b.ReportMetric(float64(len(flows)), "flows")
	b.ReportMetric(100*byAudit/trials, "audit-%")
	b.ReportMetric(100*byEither/trials, "with-check-%")
}
