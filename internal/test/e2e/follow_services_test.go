package e2e

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovntest"
)

// watchWrongRow watches a node whose row for demo/web has another backend than
// the Service. Kubernetes answers until down is set.
func watchWrongRow(t *testing.T, interval time.Duration, down *atomic.Bool) (lab, *running) {
	t.Helper()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	meta, ports := kube.Meta{Namespace: "demo", Name: "web"}, []kube.Port{{Protocol: "tcp", Port: 80}}
	objects := &kube.Objects{
		Complete: true,
		Services: []kube.Service{{Meta: meta, ClusterIPs: []netip.Addr{netip.MustParseAddr("172.30.0.1")}, Ports: ports}},
		EndpointSlices: []kube.EndpointSlice{{
			Meta: meta, Service: "web", Ports: ports,
			Endpoints: []kube.Endpoint{{Addresses: []netip.Addr{netip.MustParseAddr("10.244.1.3")}, Node: "node1", Ready: true, Serving: true}},
		}},
	}
	config := ovnverify.WatchConfig{Config: l.config(), Interval: interval}
	config.Kubernetes.Objects = func(context.Context) (*kube.Objects, error) {
		if down.Load() {
			return nil, errors.New("connection refused")
		}
		return objects, nil
	}
	w := keepWatching(t, config)
	w.untilErrors(wrongRow...)
	return l, w
}

var wrongRow = []string{"service-differs 172.30.0.1:80 GR_node1", "service-differs 172.30.0.1:80 node1"}

func TestWatchGivesAVIPWithAWrongRowOneError(t *testing.T) {
	t.Parallel()
	l, w := watchWrongRow(t, time.Hour, new(atomic.Bool))
	l.put(l.vipFlow("node1", "172.30.0.1:80"), "drop")
	w.until(func(s seen) bool { return s.latest.Partial })
	assert.Equal(t, wrongRow, w.now().appeared)
	assert.Contains(t, w.now().latest.Report.String(), "it is also dropped")
}

func TestWatchClearsNoServiceWhileKubernetesIsDown(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	_, w := watchWrongRow(t, 50*time.Millisecond, &down)
	down.Store(true)
	w.untilErrors()
	assert.Equal(t, wrongRow, errorsOf(&diff.Report{Findings: w.now().latest.Open}))
	down.Store(false)
	w.untilErrors(wrongRow...)
	assert.Equal(t, wrongRow, w.now().appeared)
}
