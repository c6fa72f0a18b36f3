package watch

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/ovnnb"
)

func TestAVIPIsJudgedAloneOnlyIfNoOtherBearsOnIt(t *testing.T) {
	balancer := func(vip, backend string) *ovnnb.LoadBalancer {
		return &ovnnb.LoadBalancer{VIPs: []ovnnb.VIP{ovnnb.ParseVIP(vip, backend)}}
	}
	web, rival := balancer("172.30.0.1:80", "10.0.0.1:80"), balancer("172.30.0.1:443", "10.0.0.2:80")
	chained, sticky := balancer("172.30.0.2:80", "172.30.0.1:80"), balancer("172.30.0.3:80", "10.0.0.3:80")
	sticky.Affinity = true
	all := []*ovnnb.LoadBalancer{web, chained, rival, sticky}
	intent := &ovnnb.Intent{LoadBalancers: all, Datapaths: []ovnnb.Datapath{{LoadBalancers: all[:2]}}}
	of := func(addr string) *ovnnb.Intent {
		return around(intent, "", map[netip.Addr]bool{netip.MustParseAddr(addr): true})
	}
	assert.Equal(t, []*ovnnb.LoadBalancer{web, rival}, of("172.30.0.1").LoadBalancers)
	assert.Equal(t, []*ovnnb.LoadBalancer{web}, of("172.30.0.1").Datapaths[0].LoadBalancers)
	assert.Len(t, intent.Datapaths[0].LoadBalancers, 2)
	assert.Nil(t, of("172.30.0.2"))
	assert.Nil(t, of("172.30.0.3"))
}

func TestAPreviewDecidesOnlyIfItsVIPsStayAsTheyWere(t *testing.T) {
	want, e := brokenSample(t)
	for _, touched := range []bool{false, true} {
		r := newRehearsal(t, run.Config{Settle: time.Minute})
		require.NoError(t, r.judgeSample(t.Context(), r.began, e))
		early := r.nextPreview().Sub(r.began)
		require.Less(t, early, time.Minute)
		r.change(early, e, false)
		require.NotNil(t, r.preview.outcome)
		assert.Empty(t, r.updates, "it shows nothing early")
		assert.Zero(t, r.nextPreview())
		r.restEnds = r.began.Add(time.Hour)
		assert.Equal(t, r.began.Add(time.Minute), r.nextComparison())

		r.change(early+time.Millisecond, e, false, "192.0.2.1:80")
		if touched {
			r.change(early+time.Millisecond, e, false, want.Findings[0].VIP)
		}
		assert.Equal(t, touched, r.preview.outcome == nil)
		r.change(time.Minute, e, false)
		require.Len(t, r.updates, 1)
		assert.Equal(t, want.Findings, r.updates[0].Appeared)
		r.change(time.Hour, e, false)
		assert.Nil(t, r.preview.outcome)
	}
}
