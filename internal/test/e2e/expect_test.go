package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
	"github.com/ovnverify/ovnverify/ovntest"
	"github.com/ovnverify/ovnverify/ovsflow"
)

func TestExpectations(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80,10.244.1.3:80"), service("idle", "172.30.0.2:80", ""),
		with(service("drop", "172.30.0.3:80", ""), "reject=false"), service("gone", "172.30.0.4:80", "10.244.1.4:81"))
	ctx, config := t.Context(), l.config()
	require.NoError(t, ovnverify.ExpectConsistent(ctx, config))
	require.ErrorContains(t, ovnverify.ExpectGone(ctx, config, "demo/gone", "172.30.0.4:80"), "still has its load balancer")
	l.StageStaleReject(service("postgres", "172.30.0.5:5432", "10.244.1.4:5432"))
	l.NBCtl("--wait=sb", "lb-del", "Service_demo/gone_TCP_cluster")

	// Other Services' faults do not fail these.
	require.NoError(t, ovnverify.ExpectBackends(ctx, config, "demo/web", "10.244.1.3:80", "10.244.1.4:80"))
	require.NoError(t, ovnverify.ExpectRejects(ctx, config, "demo/idle"))
	require.NoError(t, ovnverify.ExpectGone(ctx, config, "demo/never", "172.30.0.9:80"))
	for says, err := range map[string]error{
		"2 of 5 VIPs broken":                      ovnverify.ExpectConsistent(ctx, config),
		"sent to the controller, which rejects":   ovnverify.ExpectBackends(ctx, config, "demo/postgres", "10.244.1.4:5432"),
		"[10.244.1.3:80, 10.244.1.4:80], not [10": ovnverify.ExpectBackends(ctx, config, "demo/web", "10.244.1.3:80"),
		"punted demo/postgres":                    ovnverify.ExpectRejects(ctx, config, "demo/postgres"),
		"is not rejected":                         ovnverify.ExpectRejects(ctx, config, "demo/web"),
		"not rejected: demo/drop":                 ovnverify.ExpectRejects(ctx, config, "demo/drop"),
		"no load balancer matches":                ovnverify.ExpectRejects(ctx, config, "demo/never"),
		"still balanced":                          ovnverify.ExpectGone(ctx, config, "demo/gone", "172.30.0.4:80"),
	} {
		require.ErrorContains(t, err, says)
	}

	gone := func(ctx context.Context) error {
		return ovnverify.ExpectGone(ctx, config, "demo/gone", "172.30.0.4:80")
	}
	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	tries := 0
	err := ovnverify.WaitFor(bounded, func(ctx context.Context) error {
		tries++
		if tries == 2 {
			cancel()
		}
		return gone(ctx)
	})
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorContains(t, err, "stale-vip", "the end of the wait says what was still wrong")
	l.Resume(ovntest.Controller)
	eventually(t, gone)
}

func TestExpectationsOfAServicesPorts(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.AddOutside()
	l.add(ovntest.Service{Name: "demo/web", VIPs: map[string]string{webVIP: "10.244.1.4:80", "172.30.0.1:443": ""}},
		service("edge", "172.18.0.2:30080", "10.244.1.4:80"))
	ctx, config := t.Context(), l.config()
	require.True(t, l.Send(ovntest.Packet{To: "172.30.0.1:443"}).Punted)
	assert.ErrorContains(t, ovnverify.ExpectBackends(ctx, config, "demo/web", "10.244.1.4:80"), "172.30.0.1:443")
	assert.NoError(t, ovnverify.ExpectGone(ctx, config, "demo/old", "172.18.0.2:30081"), "NodePorts share the node's address")
	config.VIP = webVIP
	assert.NoError(t, ovnverify.ExpectBackends(ctx, config, "demo/web", "10.244.1.4:80"))
}

// A failedTest runs its cleanup at once.
type failedTest struct{ log string }

func (*failedTest) Name() string                      { return "TestWeb/first try" }
func (*failedTest) Failed() bool                      { return true }
func (*failedTest) Cleanup(f func())                  { f() }
func (f *failedTest) Logf(format string, args ...any) { f.log = fmt.Sprintf(format, args...) }

func TestCaptureOnFailure(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("postgres", "172.30.0.5:5432", "10.244.1.4:5432"))
	var failed failedTest
	ovnverify.CaptureOnFailure(&failed, l.config(), t.TempDir())
	_, path, _ := strings.Cut(failed.log, "--from ")
	assert.Equal(t, diff.Broken, check(t, ovnverify.Config{From: []string{path}}).Verdict)
}

func TestImportersCanCallTheReadersThemselves(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("postgres", "172.30.0.5:5432", "10.244.1.4:5432"))
	fixture.LoseUpdate(t, l.Node)
	in, sb := diff.Input{Chassis: l.Name}, ovnsb.Config{Address: l.SB}
	var nbErr, sbErr, bridgeErr error
	in.Intent, nbErr = ovnnb.Read(t.Context(), ovnnb.Config{Address: l.NB})
	in.Placement, sbErr = ovnsb.Read(t.Context(), sb)
	in.Dump, bridgeErr = ovsflow.Read(t.Context(), l.Dir+"/br-int.mgmt")
	require.NoError(t, errors.Join(nbErr, sbErr, bridgeErr))
	report, err := diff.Compare(in)
	require.NoError(t, err)
	assert.Contains(t, report.String(), "the Placement lacks logical flows")
	assert.Contains(t, report.String(), "packets were not followed to the backends")

	in.Placement, err = in.Placement.ReadFlows(t.Context(), sb, "")
	require.NoError(t, err)
	report, err = diff.Compare(in)
	require.NoError(t, err)
	checked := l.check()
	assert.Equal(t, checked.Findings, report.Findings)
	assert.Equal(t, checked.Summary, report.Summary)
}

func TestExplain(t *testing.T) {
	l := start(t, ovntest.Config{})
	t.Setenv("PATH", strings.TrimPrefix(l.Env()[0], "PATH="))
	l.add(ovntest.Service{Name: "demo/web", VIPs: map[string]string{"172.30.0.1:80": "10.244.1.3:80,10.244.1.4:80", "[fd02::1]:80": "[fd00:1::4]:80"}},
		with(service("event", "172.30.0.2:80", ""), "reject=false", "event=true"), service("gone", "172.30.0.3:80", "10.244.1.4:81"))
	l.removeBucket(l.vipFlow("node1", "172.30.0.1:80"))
	l.Pause(ovntest.Controller)
	l.NBCtl("--wait=sb", "lb-del", "Service_demo/gone_TCP_cluster")
	config := l.config()
	config.Trace = true
	config.ControllerLog = files{"log": "2026-01-01T00:00:00.000Z|00009|lflow|WARN|error parsing actions \"ct_lb(backends=10.244.1.4:80\": x\n" +
		"2026-01-01T00:00:00.000Z|00010|lflow|WARN|error parsing actions \"unrelated\": x\n"}.folder(t) + "/log"

	for target, shown := range map[string][]string{
		"demo/web":                       {">> openflow", "want 1, have 0  missing", "belongs to a current logical flow", "00009|lflow", "agrees: a packet from pod0 reaches group"},
		"[fd02::1]:80":                   {"ok demo/web tcp [fd02::1]:80 on node1", "agrees: a packet from pod0 reaches group"},
		"Service_demo/event_TCP_cluster": {"EVENT: empty backends, vip 172.30.0.2:80, protocol tcp", "agrees: a packet from pod0 is sent to the controller"},
		"172.30.0.3":                     {"stale-vip", "no load balancer of this datapath", "the flow is stale", "want 0, have 1  extra"},
	} {
		x, err := ovnverify.Explain(t.Context(), config, target)
		require.NoError(t, err)
		for _, text := range shown {
			assert.Contains(t, x.String(), text, target)
		}
		assert.NotContains(t, x.String(), "unrelated")
	}
	_, err := ovnverify.Explain(t.Context(), config, "demo/wbe")
	assert.ErrorContains(t, err, `did you mean "demo/web"`)
}

func TestImportersCanAuditASampleThatTheyCollected(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	l.remove(l.vipFlow("node1", webVIP))
	for withRows, want := range map[bool]diff.Verdict{true: diff.Broken, false: diff.Unknown} {
		config := l.config()
		config.Audit = withRows
		in, err := ovnverify.Collect(t.Context(), config)
		require.NoError(t, err)
		report, err := diff.Audit(in)
		require.NoError(t, err)
		assert.Equal(t, want, report.Verdict, "%s", report)
	}
}
