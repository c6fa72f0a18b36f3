package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// These use the userspace datapath's conntrack. internal/test/kernel has the kernel's.

const dnsVIP = "172.30.0.53:53"

var dnsService = ovntest.Service{Name: "demo/dns", Protocol: "udp", VIPs: map[string]string{dnsVIP: "10.244.1.4:5353"}}

// queryReaches sends pod0's next query from a port, and reports whether a pod gets it.
// Unlike Send, it keeps the entries.
func (l lab) queryReaches(pod string, port int) bool {
	delivered := func() string {
		return regexp.MustCompile(`tx pkts=\d+`).FindString(l.OFCtl("dump-ports", "br-int", pod))
	}
	before := delivered()
	l.Control(ovntest.Switch, "netdev-dummy/receive", "pod0", fmt.Sprintf(
		"eth(src=0a:58:0a:f4:01:03,dst=0a:58:0a:f4:01:01),eth_type(0x0800),"+
			"ipv4(src=10.244.1.3,dst=172.30.0.53,proto=17,tos=0,ttl=64,frag=no),udp(src=%d,dst=53)", port))
	return delivered() != before
}

// moveDNS leaves connections from some ports with pod1, after pod2 has become the backend.
func (l lab) moveDNS(ports ...int) {
	l.add(dnsService)
	for _, port := range ports {
		require.True(l.t, l.queryReaches("pod1", port))
	}
	l.SetBackends(dnsService, dnsVIP, "10.244.1.5:5353")
	l.Sync()
}

func (l lab) checkConnections() *diff.Report {
	config := l.config()
	config.Conntrack = true
	return check(l.t, config)
}

func (l lab) runCure(f diff.Finding) {
	_, command, found := strings.Cut(f.Remedy, "To do that: ")
	require.True(l.t, found, f.Remedy)
	l.Run("sh", "-c", command)
}

// limitPod0 lets its zone have only the entry of one query.
func (l lab) limitPod0() {
	l.add(dnsService)
	zone := strings.Trim(l.Run("ovs-vsctl", "get", "Bridge", "br-int", "external_ids:ct-zone-pod0"), "\"\n")
	l.Control(ovntest.Switch, "dpctl/ct-set-limits", "zone="+zone+",limit=1")
	l.queryReaches("pod1", 4000)
}

func TestAStaleConnectionIsFoundAndFlushed(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.moveDNS(4000, 4001)
	require.True(t, l.queryReaches("pod1", 4000), "it keeps the old backend")

	l.Control(ovntest.Switch, "vlog/set", "unixctl:file:dbg")
	assert.Equal(t, "none", l.requireOK().Connections)
	log, err := os.ReadFile(filepath.Join(l.Dir, "ovs-vswitchd.log"))
	require.NoError(t, err)
	assert.Contains(t, string(log), "ct-get-limits")
	assert.NotContains(t, string(log), "dump-conntrack", "a dump must be asked for")

	report := l.checkConnections()
	assert.Equal(t, "all", report.Connections)
	require.Len(t, report.Findings, 1)
	stale := report.Findings[0]
	assert.Equal(t, diff.Warning, stale.Severity)
	assert.Equal(t, []string{"10.244.1.4:5353"}, stale.Have)

	remote := ovnverify.Config{Conntrack: true, Settle: ovnverify.OneSample}
	remote.Exec = func(ctx context.Context, argv []string, stdout io.Writer) error {
		cmd := l.Command(ctx, argv[0], argv[1:]...)
		cmd.Stdout = stdout
		return cmd.Run()
	}
	capture := filepath.Join(t.TempDir(), "capture.tar.gz")
	_, err = ovnverify.CaptureFile(t.Context(), remote, capture, false)
	require.NoError(t, err)
	assert.Equal(t, report.Findings, check(t, ovnverify.Config{From: []string{capture}}).Findings)
	assert.Equal(t, 2, strings.Count(string(fixture.Members(t, capture)["connections.txt"]), "orig="),
		"the backend's zone has entries too, which are for no VIP")

	l.runCure(stale)
	assert.True(t, l.queryReaches("pod2", 4000))
	assert.True(t, l.queryReaches("pod2", 4001))
	assert.Empty(t, l.checkConnections().Findings)
}

func TestAWatchSeesAStaleConnectionComeAndGo(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.moveDNS(4000)
	config := ovnverify.WatchConfig{Config: l.config(), Interval: 50 * time.Millisecond}
	config.Conntrack = true
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for u := range ovnverify.Watch(ctx, config) {
		require.NoError(t, u.Err)
		assert.Equal(t, "all", u.Report.Connections)
		if len(u.Appeared) > 0 {
			require.Equal(t, diff.ConnectionStale, u.Appeared[0].Kind)
			l.runCure(u.Appeared[0])
		}
		if len(u.Cleared) > 0 {
			return
		}
	}
	t.Fatal("it did not clear")
}

func (l lab) traceDNS(client string) *diff.Trace {
	config := l.config()
	config.Protocol = "udp"
	trace, err := ovnverify.Trace(l.t.Context(), config, client, dnsVIP)
	require.NoError(l.t, err)
	return trace
}

func TestATraceReadsItsClientsConnections(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 3})
	l.moveDNS(4000)
	trace := l.traceDNS("pod0")
	assert.Equal(t, diff.WayDelivered, trace.Outcome)
	assert.Equal(t, "client", trace.Nodes[0].Connections)
	require.Len(t, trace.Findings, 1, "the old backend is still there")
	assert.Empty(t, l.traceDNS("pod2").Findings)

	l.NBCtl("--wait=hv", "lsp-del", "pod1")
	// On a slow machine, the client may seem to have ended.
	for try := 0; try < 3 && trace.Outcome != diff.WayBroken; try++ {
		require.False(t, l.queryReaches("pod1", 4000))
		trace = l.traceDNS("pod0")
	}
	require.Equal(t, diff.WayBroken, trace.Outcome)
	require.Len(t, trace.Ways, 2)
	assert.Equal(t, "10.244.1.4:5353", trace.Ways[0].Backend)
	assert.Equal(t, diff.WayDelivered, trace.Ways[1].Outcome)
	l.runCure(trace.Findings[0].Finding)
	assert.True(t, l.queryReaches("pod2", 4000))
	assert.Equal(t, diff.WayDelivered, l.traceDNS("pod0").Outcome)
}

func TestAFullZoneOrTableIsFoundAndRaised(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(lab){
		"the zone's": lab.limitPod0,
		"the table's": func(l lab) {
			l.add(dnsService)
			l.queryReaches("pod1", 4000)
			l.Control(ovntest.Switch, "dpctl/ct-set-maxconns",
				strings.TrimSpace(l.Control(ovntest.Switch, "dpctl/ct-get-nconns")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := start(t, ovntest.Config{})
			limit(l)
			require.False(t, l.queryReaches("pod1", 4001))
			report := l.check()
			require.Len(t, report.Findings, 1)
			assert.Equal(t, diff.Broken, report.Verdict)
			assert.Equal(t, diff.ConntrackFull, report.Findings[0].Kind)
			assert.Equal(t, diff.WayBroken, l.traceDNS("pod0").Outcome)
			l.runCure(report.Findings[0])
			assert.True(t, l.queryReaches("pod1", 4002))
		})
	}
}

func TestConnectionsThatCannotBeReadLeaveItUnknownOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	config := ovnverify.Config{From: []string{fixture.CaptureV2()}}
	assert.NotContains(t, check(t, config).String(), "connections were not read")
	config.Conntrack = true
	assert.Contains(t, check(t, config).String(), "connections were not read")

	l := start(t, ovntest.Config{})
	require.NoError(t, os.Remove(filepath.Join(l.Dir, "ovs-vswitchd.pid")))
	sockets, err := filepath.Glob(filepath.Join(l.Dir, "ovs-vswitchd.*.ctl"))
	require.NoError(t, err)
	require.NoError(t, os.Remove(sockets[0]))
	l.requireOK()
	assert.Equal(t, diff.Unknown, l.checkConnections().Verdict)
}
