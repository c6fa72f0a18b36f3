package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestEveryKindOfEmptyVIPIsHealthy(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	var services []ovntest.Service
	for i := range 32 {
		has := func(option string, bit int) string { return fmt.Sprint(option, "=", i>>bit&1 == 1) }
		s := ovntest.Service{Name: fmt.Sprint("demo/s", i)}
		s = with(s, has("reject", 0), has("event", 1), has("skip_snat", 2))
		s.VIPs = map[string]string{
			fmt.Sprintf("172.30.0.%d:80", i+1): "", fmt.Sprintf("[fd02::%d]:80", i+1): "",
			fmt.Sprintf("172.30.1.%d", i+1): "", fmt.Sprint("100.64.0.1:", 30000+i): "",
		}
		if i>>3&1 == 1 {
			s.Options["affinity_timeout"] = "60"
		}
		if i>>4&1 == 1 {
			s.Protocol = "udp"
		}
		services = append(services, s)
	}
	l.add(services...)
	for _, change := range []string{
		"remove Logical_Router GR_node1 options lb_force_snat_ip",
		"set Logical_Router GR_node1 options:lb_force_snat_ip=router_ip",
		"set NB_Global . options:controller_event=true",
	} {
		l.nb(change)
		l.Sync()
		report := l.requireOK()
		assert.Empty(t, warningsOf(report), change)
		assert.Equal(t, 4*len(services), report.Summary.NoBackends, change)
	}
}

func TestAnEmptyVIPThatOVNNorthdHasNotMadeReject(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	s := with(service("web", "172.30.0.1:80", ""), "reject=false")
	s.Switch = "node1"
	l.add(s)
	l.Pause(ovntest.Northd)
	l.nb("set Load_Balancer " + s.LoadBalancer() + " options:reject=true")
	report := l.check()
	require.Equal(t, []string{"dropped 172.30.0.1:80 node1"}, errorsOf(report))
	assert.Equal(t, diff.Southbound, report.Findings[0].Layer)
	assert.False(t, l.Send(ovntest.Packet{To: "172.30.0.1:80"}).Punted)

	l.Resume(ovntest.Northd)
	l.Sync()
	l.requireOK()
	assert.True(t, l.Send(ovntest.Packet{To: "172.30.0.1:80"}).Punted)
}

func TestAnEmptyVIPThatHasLostItsDrop(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	// The VIP is a pod's address, so that a packet which goes on is seen.
	vip := l.Pod(1).IPv4.String() + ":80"
	s := with(service("web", vip, ""), "reject=false")
	s.Switch = "node1"
	l.add(s)
	l.requireOK()
	require.Zero(t, l.Send(ovntest.Packet{To: vip}))

	drop := l.flows(l.metadata("node1"), "priority=120,ct_state=+new")
	require.Len(t, drop, 1)
	l.remove(drop[0])
	assert.Equal(t, []string{"flow-missing " + vip + " node1"}, errorsOf(l.check()))
	assert.Equal(t, "pod1", l.Send(ovntest.Packet{To: vip}).Pod)

	l.Restart(ovntest.Controller)
	l.Sync()
	l.requireOK()
}
