package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestHealthyNodeIsSampledOnce(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(effort(300, 2500), 3)...)
	config := l.config()
	config.Settle, config.Settling = time.Hour, func(int, time.Duration) { t.Fatal("a second sample") }
	assert.Equal(t, diff.OK, check(t, config).Verdict)
}

func TestMismatchThatClearsIsNoFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	config := l.config()
	config.Settle, config.Settling = time.Hour, func(mismatches int, _ time.Duration) {
		assert.Equal(t, 2, mismatches)
		l.Resume(ovntest.Controller)
		l.Sync()
	}
	assert.Empty(t, check(t, config).Findings)
}

func TestStuckFlowUnderChangingIntent(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	s := service("web", "172.30.0.1:80", "10.244.1.4:80")
	l.StageStaleReject(s)
	config, port := l.config(), 8000
	config.Settle, config.Settling = 500*time.Millisecond, func(int, time.Duration) {
		port++
		l.SetBackends(s, "172.30.0.1:80", fmt.Sprint("10.244.1.4:", port))
		l.NBCtl("--wait=sb", "sync")
	}
	report := check(t, config)
	require.Equal(t, []string{"punted 172.30.0.1:80 GR_node1", "punted 172.30.0.1:80 node1"}, errorsOf(report))
	assert.Equal(t, diff.OpenFlow, report.Findings[0].Layer)
}

func TestARolloutHidesNoLastingFault(t *testing.T) {
	t.Parallel()
	const gone = "10.244.1.99:80"
	for want, c := range map[string]struct{ acl, backend string }{
		"conntrack-missing":   {acl: "allow-stateless", backend: "10.244.1.4:80"},
		"backend-unreachable": {acl: "allow-related", backend: gone},
	} {
		l := start(t, ovntest.Config{})
		s := service("web", webVIP, c.backend)
		l.add(s)
		l.nb("acl-add node1 from-lport 1001 ip4.dst==172.30.0.1 " + c.acl)
		l.Sync()
		config, port := l.config(), 8000
		config.Settle, config.Settling = 2*time.Second, func(int, time.Duration) {
			l.Resume(ovntest.Northd)
			l.Sync()
			port++
			behind := port%2 == 1
			if behind {
				l.Pause(ovntest.Northd)
			}
			l.SetBackends(s, webVIP, fmt.Sprint(c.backend, ",10.244.1.4:", port))
			if !behind {
				l.Sync()
			}
		}
		report := check(t, config)
		require.Contains(t, errorsOf(report), want+" "+webVIP+" node1", "%s", report)
		for _, f := range report.Findings {
			assert.NotContains(t, f.Remedy, "Restart ovn-controller", "%s", f)
		}
	}
}

// alwaysBehind makes the bridge lag one change behind in every sample.
func (l lab) alwaysBehind() ovnverify.Config {
	s, port := service("web", "172.30.0.1:80", "10.244.1.4:80"), 8000
	l.StageStaleReject(s)
	config := l.config()
	config.Settle, config.Settling = 300*time.Millisecond, func(int, time.Duration) {
		l.Resume(ovntest.Controller)
		l.Sync()
		l.Pause(ovntest.Controller)
		port++
		l.SetBackends(s, "172.30.0.1:80", fmt.Sprint("10.244.1.4:", port))
	}
	return config
}

func TestConverging(t *testing.T) {
	t.Parallel()
	config := start(t, ovntest.Config{}).alwaysBehind()
	report := check(t, config)
	assert.Equal(t, diff.OK, report.Verdict)
	assert.Equal(t, []string{"converging 172.30.0.1:80 GR_node1", "converging 172.30.0.1:80 node1"}, warningsOf(report))

	config.VIP = "172.30.0.1"
	assert.Equal(t, diff.Unknown, check(t, config).Verdict)
}

func TestStuckVIPAmongChurn(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	churning := manyServices(300, 3)
	l.add(append(churning, service("stuck", "172.31.0.1:80", "10.244.1.4:80"))...)
	l.put(l.vipFlow("node1", "172.31.0.1:80"), reject)

	ctx, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	rounds := 0
	churn.Go(func() {
		for ; ctx.Err() == nil; rounds++ {
			var args []string
			for i := rounds % 10; i < len(churning); i += 10 {
				for vip := range churning[i].VIPs {
					backends := backendList(1000+rounds*7+i, rounds/10%4) // sometimes none
					args = append(args, "--", "set", "Load_Balancer", churning[i].LoadBalancer(), fmt.Sprintf("vips:%q=%q", vip, backends))
				}
			}
			if out, err := l.Command(ctx, "ovn-nbctl", args...).CombinedOutput(); ctx.Err() == nil {
				assert.NoError(t, err, string(out))
			}
		}
	})
	defer churn.Wait()
	defer stop()

	config, inFlight := l.config(), 0
	config.Settle = 3 * time.Second
	for range effort(3, 100) {
		report := check(t, config)
		require.Equal(t, []string{"punted 172.31.0.1:80 node1"}, errorsOf(report))
		inFlight += strings.Count(strings.Join(warningsOf(report), " "), "converging")
	}
	stop()
	churn.Wait()
	t.Logf("%d changes of 30 Services; %d mismatches were in flight in final samples", rounds, inFlight)
	assert.Greater(t, rounds, 10)
}

func TestFaultThatFollowsAnotherIsTimedToo(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("first", "172.30.0.1:80", "10.244.1.4:80"), service("second", "172.30.0.2:80", "10.244.1.4:81"))
	l.put(l.vipFlow("node1", "172.30.0.1:80"), reject)
	history, began := diff.History{Settle: time.Minute}, time.Now()
	history.Add(began, l.check())
	l.heal()
	l.put(l.vipFlow("node1", "172.30.0.2:80"), reject)
	final, _ := history.Add(began.Add(time.Second), l.check())
	require.Nil(t, final)
	final, _ = history.Add(began.Add(time.Second+time.Minute), l.check())
	assert.Equal(t, []string{"punted 172.30.0.2:80 node1"}, errorsOf(final))
}

func TestDatabaseThatDiesWhileAMismatchSettles(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	config := l.config()
	config.Settle, config.Settling = 2*time.Second, func(int, time.Duration) { l.Stop(ovntest.NorthboundDB) }
	path := filepath.Join(t.TempDir(), "capture.tar.gz")
	for name, call := range map[string]func() (*diff.Report, error){
		"check":   func() (*diff.Report, error) { return ovnverify.Check(t.Context(), config) },
		"capture": func() (*diff.Report, error) { return ovnverify.CaptureFile(t.Context(), config, path, false) },
		"explain": func() (*diff.Report, error) {
			x, err := ovnverify.Explain(t.Context(), config, "demo/web")
			require.NotNil(t, x, err)
			return x.Report, err
		},
	} {
		report, err := call()
		require.ErrorIs(t, err, ovnverify.ErrUnavailable, name)
		assert.Equal(t, diff.Unknown, report.Verdict, name)
		assert.Equal(t, []string{"unverified 172.30.0.1:80 GR_node1", "unverified 172.30.0.1:80 node1"}, warningsOf(report), name)
		if name == "capture" {
			assert.Equal(t, timeless(report), check(t, ovnverify.Config{From: []string{path}}))
		}
		l.Restart(ovntest.NorthboundDB)
	}
}

func TestServiceCheckKeepsItsFirstLookIfTheWholeReadFails(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	config := l.config()
	config.Service = "demo/web"
	config.Exec = func(ctx context.Context, argv []string, stdout io.Writer) error {
		if line := strings.Join(argv, " "); strings.Contains(line, `"table":"Load_Balancer"`) && !strings.Contains(line, config.Service) {
			return errors.New("connection lost")
		}
		return l.exec(nil)(ctx, argv, stdout)
	}
	report, err := ovnverify.Check(t.Context(), config)
	require.ErrorContains(t, err, "connection lost")
	require.NotNil(t, report)
	assert.Equal(t, []string{"unverified 172.30.0.1:80 GR_node1", "unverified 172.30.0.1:80 node1"}, warningsOf(report))
}
