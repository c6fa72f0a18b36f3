package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A knownAnswer is a Service in the captures of each release. In those with faults, its VIP has the error kind.
type knownAnswer struct {
	vip, backends, protocol string
	options                 []string
	// onRouter puts it on the gateway router alone, for a client outside.
	onRouter bool
	kind     diff.Kind
	damage   func(l lab, decides flow)
}

var knownAnswers = []knownAnswer{
	{vip: "172.30.0.1:80", backends: "10.244.1.4:8001,10.244.2.4:8001"},
	{vip: "172.30.0.1:53", backends: "10.244.1.4:8002", protocol: "udp"},
	{vip: "[fd02::1]:80", backends: "[fd00:1::4]:8003,[fd00:2::4]:8003"},
	{vip: "172.30.0.2:80", backends: "10.244.1.4:8004", options: []string{"affinity_timeout=60"}},
	{vip: "172.18.0.2:30080", backends: "10.244.1.4:8005", onRouter: true},
	{
		vip: "172.30.1.1:80", backends: "10.244.1.4:8011", kind: diff.Punted,
		damage: func(l lab, f flow) { l.put(f, reject) },
	},
	{
		vip: "[fd02::1:2]:80", backends: "[fd00:1::4]:8012", kind: diff.Dropped,
		damage: func(l lab, f flow) { l.put(f, "drop") },
	},
	{
		vip: "172.18.0.2:30083", backends: "10.244.1.4:8013", onRouter: true, kind: diff.FlowMissing,
		damage: func(l lab, f flow) { l.remove(f) },
	},
	{
		vip: "172.30.1.4:80", backends: "10.244.1.4:8014", kind: diff.BackendsDiffer,
		damage: func(l lab, f flow) { l.editGroup(f, "10.244.1.4", "10.244.1.99") },
	},
	{
		vip: "172.18.0.85:80", backends: "10.244.1.4:8015", onRouter: true, kind: diff.ConntrackMissing,
		damage: func(l lab, _ flow) { l.remove(l.conntrackFlows("GR_node1", "172.18.0.85:80")...) },
	},
	{
		vip: "172.30.1.6:80", backends: "10.244.1.5:8016", kind: diff.BackendUnreachable,
		damage: func(l lab, _ flow) { l.loseOutput("pod2") },
	},
}

func releaseCapture(release, state string) string {
	return filepath.Join(fixture.Root(), "testdata", "releases", release+"-"+state+".tar.gz")
}

// "make captures" makes them again, from each OVN that Debian has.
func TestCapturesOfEachRelease(t *testing.T) {
	t.Parallel()
	captures, err := filepath.Glob(releaseCapture("*", "healthy"))
	require.NoError(t, err)
	if *update {
		captures = []string{releaseCapture(captureThisRelease(t), "healthy")}
	} else {
		require.GreaterOrEqual(t, len(captures), 3)
	}
	for _, path := range captures {
		release, _, _ := strings.Cut(filepath.Base(path), "-")
		t.Run(release, func(t *testing.T) {
			healthy := ovnverify.Config{From: []string{path}}
			report := check(t, healthy)
			assert.Equal(t, diff.OK, report.Verdict, "%s", report)
			assert.Equal(t, len(knownAnswers), report.Summary.VIPs)
			assert.Empty(t, warningsOf(report))
			assert.NoError(t, ovnverify.ExpectAudited(t.Context(), healthy))

			faults := ovnverify.Config{From: []string{releaseCapture(release, "faults")}}
			want, have := map[string]bool{}, map[string]bool{}
			for _, a := range knownAnswers {
				if a.kind != "" {
					want[fmt.Sprint(a.kind, " ", a.vip)] = true
				}
			}
			for _, f := range check(t, faults).Findings {
				if f.Severity == diff.Error && f.VIP != "" {
					have[fmt.Sprint(f.Kind, " ", f.VIP)] = true
					assert.Equal(t, diff.OpenFlow, f.Layer, "%s", f)
				}
			}
			assert.Equal(t, want, have)
			audit, err := ovnverify.Audit(t.Context(), faults)
			require.NoError(t, err)
			assert.Equal(t, diff.Broken, audit.Verdict)
		})
	}
}

// captureThisRelease saves a node before and after its faults, once packets have shown each answer to be right.
func captureThisRelease(t *testing.T) (release string) {
	l := start(t, ovntest.Config{Pods: 3})
	release = fmt.Sprintf("%.2f", float64(l.release())/100)
	l.StartRemote()
	l.AddOutside()
	l.nb("acl-add node1 to-lport 1000 ip4.src==192.0.2.0/24 drop", "lsp-set-port-security pod0 0a:58:0a:f4:01:03")
	for i, a := range knownAnswers {
		s := with(service(fmt.Sprint("svc", i), a.vip, a.backends), a.options...)
		s.Protocol = a.protocol
		if a.onRouter {
			s.Router = "GR_node1"
		}
		l.AddServices(s)
	}
	l.Sync()

	save := func(state string) {
		for _, a := range knownAnswers {
			p := ovntest.Packet{To: a.vip, Protocol: a.protocol, FromOutside: a.onRouter}
			l.RoundTrip(p) // affinity may lose the first
			require.Equal(t, state == "healthy" || a.kind == "", l.RoundTrip(p).Answered, "%s, %s", a.vip, state)
		}
		l.Sync()
		path := releaseCapture(release, state)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
		_, err := ovnverify.CaptureFile(t.Context(), l.config(), path, true)
		require.NoError(t, err)
	}
	save("healthy")
	for _, a := range knownAnswers {
		datapath := "node1"
		if a.onRouter {
			datapath = "GR_node1"
		}
		if a.damage != nil {
			a.damage(l, l.vipFlow(datapath, a.vip))
		}
	}
	save("faults")
	return release
}
