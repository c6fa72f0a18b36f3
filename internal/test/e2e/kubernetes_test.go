package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovntest"
)

type objectSource = func(context.Context) (*kube.Objects, error)

// webWith is a cluster whose one Service is demo/web, on sampleVIP.
func webWith(backends string) objectSource {
	return fixture.Cluster(fixture.Service("demo/web", "172.30.0.10"), fixture.Slice("demo/web", backends))
}

// listOf is a source of objects that does not say whether they are all.
func listOf(items ...string) objectSource {
	return func(context.Context) (*kube.Objects, error) {
		return kube.Parse(strings.NewReader(fixture.List(items...)))
	}
}

func TestKubernetesIsReadAgainWhileItSettles(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", sampleVIP, "10.244.1.4:8080"))
	config, reads := l.config(), 0
	config.Settle = time.Minute
	config.Kubernetes.Objects = func(ctx context.Context) (*kube.Objects, error) {
		reads++
		return webWith(map[bool]string{true: "10.244.1.3:8080", false: "10.244.1.4:8080"}[reads < 3])(ctx)
	}
	assert.Empty(t, check(t, config).Findings)
	assert.Equal(t, 3, reads)

	config.Settle, config.Kubernetes.Objects = 300*time.Millisecond, webWith("10.244.1.3:8080")
	assert.Equal(t, onBoth(diff.ServiceDiffers, sampleVIP), errorsOf(check(t, config)))
}

func TestAPassingDifferenceDoesNotHideTheBridgesFault(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.StageStaleReject(service("web", sampleVIP, "10.244.1.4:8080"))
	config, backends := l.config(), "10.244.1.4:8080"
	config.Settle = time.Second
	config.Kubernetes.Objects = func(ctx context.Context) (*kube.Objects, error) { return webWith(backends)(ctx) }
	config.Settling = func(int, time.Duration) {
		backends = "10.244.1.3:8080"
		time.Sleep(config.Settle) // the time is the condition: the next sample is the last
	}
	assert.Equal(t, onBoth(diff.Punted, sampleVIP), errorsOf(check(t, config)))
}

func TestKubeOVNsVIPsGetTheirServicesNames(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	const row = "cluster-tcp-loadbalancer"
	l.nb("lb-add "+row+" "+sampleVIP+" 10.244.1.4:8080", "lb-add "+row+" 172.30.0.11:80 10.244.1.3:8080", "ls-lb-add node1 "+row)
	l.Sync()
	web := []string{fixture.Service("demo/web", "172.30.0.10"), fixture.Slice("demo/web", "10.244.1.4:8080")}
	both := append(slices.Clone(web), fixture.Service("demo/shop", "172.30.0.11"), fixture.Slice("demo/shop", "10.244.1.3:8080"))
	config := l.config()
	config.Kubernetes.Objects = fixture.Cluster(both...)
	assert.Empty(t, check(t, config).Findings)
	require.NoError(t, ovnverify.ExpectBackends(t.Context(), config, "demo/web", "10.244.1.4:8080"))
	require.ErrorContains(t, ovnverify.ExpectGone(t.Context(), config, "demo/shop", "172.30.0.11"), "not gone")
	require.ErrorContains(t, ovnverify.ExpectGone(t.Context(), config, "demo/shpo", "172.30.0.11"), `for "demo/shop"`)

	l.Unplug(l.Pod(1))
	l.Sync()
	x, err := ovnverify.Explain(t.Context(), config, "demo/web")
	require.NoError(t, err)
	assert.Equal(t, "demo/web", x.Findings[0].Service)
	assert.Contains(t, x.Findings[0].Message, "(pod demo/web-0)")
	l.Plug(l.Pod(1))
	l.Sync()

	l.put(l.vipFlow("node1", sampleVIP), "drop")
	config.Kubernetes.Objects = fixture.Cluster(web...)
	assert.Equal(t, []string{"dropped 172.30.0.10:80 node1", "service-stale 172.30.0.11:80 node1"}, errorsOf(check(t, config)))
	config.Service = "demo/web"
	assert.Equal(t, []string{"dropped 172.30.0.10:80 node1"}, errorsOf(check(t, config)))
}

func TestLiveNodesAreHeldAgainstEachOther(t *testing.T) {
	t.Parallel()
	web, labs := service("web", sampleVIP, "10.244.1.4:8080"), map[string]lab{}
	config := ovnverify.ClusterConfig{Nodes: map[string]ovnverify.ExecFunc{}, KeepReports: true}
	for _, name := range []string{"node1", "node2", "node3"} {
		labs[name] = start(t, ovntest.Config{Name: name})
		labs[name].add(web)
		config.Nodes[name] = labs[name].exec(nil)
	}
	odd := labs["node2"]
	odd.SetBackends(web, sampleVIP)
	odd.Sync()
	config.Settle = time.Second
	report, err := ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, []string{"node2"}, report.Agreement.Odd)
	assert.Equal(t, []string{"nodes-differ 172.30.0.10:80 node2"}, errorsOf(report.Nodes[1].Report))

	withKubernetes := config
	withKubernetes.Kubernetes.Objects = fixture.Cluster(fixture.Service("demo/web", "172.30.0.10"), fixture.Slice("demo/web", ""), fixture.KubeNode("node4"))
	report, err = ovnverify.CheckCluster(t.Context(), withKubernetes)
	require.NoError(t, err)
	assert.Equal(t, []string{"node1", "node3"}, report.Findings[0].Nodes, "the odd node was the right one")
	assert.NotEmpty(t, report.Nodes[3].Error)

	// The node catches up once all have been read.
	config.Settle, config.Progress = time.Minute, func(done, total int) {
		if done == total {
			assert.NoError(t, odd.Command(t.Context(), "ovn-nbctl", "set", "Load_Balancer", web.LoadBalancer(), `vips:"172.30.0.10:80"="10.244.1.4:8080"`).Run())
		}
	}
	report, err = ovnverify.CheckCluster(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, diff.OK, report.Verdict)
}

func TestWatchReadsKubernetesAgain(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	web := service("web", sampleVIP, "10.244.1.4:8080")
	l.add(web)
	var source atomic.Value
	source.Store(webWith("10.244.1.4:8080"))
	config := ovnverify.WatchConfig{Config: l.config(), Interval: 300 * time.Millisecond}
	config.Settle = 200 * time.Millisecond
	config.Kubernetes.Objects = func(ctx context.Context) (*kube.Objects, error) {
		read, _ := source.Load().(objectSource)
		return read(ctx)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	stage := "healthy"
	for u := range ovnverify.Watch(ctx, config) {
		switch {
		case u.Report == nil:
		case stage == "healthy":
			require.Equal(t, diff.OK, u.Report.Verdict)
			source.Store(webWith("10.244.1.3:8080"))
			stage = "changed"
		case stage == "changed" && len(u.Appeared) > 0:
			require.Equal(t, onBoth(diff.ServiceDiffers, sampleVIP), errorsOf(u.Report))
			source.Store(func(context.Context) (*kube.Objects, error) { return nil, errors.New("away") })
			stage = "away"
		case stage == "away" && u.Report.Verdict == diff.Unknown:
			require.Len(t, u.Open, 2, "what cannot be judged has not cleared")
			l.SetBackends(web, sampleVIP, "10.244.1.3:8080")
			source.Store(webWith("10.244.1.3:8080"))
			stage = "mended"
		case stage == "mended" && len(u.Open) == 0:
			return
		}
	}
	t.Fatalf("it got no further than %q", stage)
}
