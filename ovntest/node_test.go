package ovntest_test

import (
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestPacketsShowTheirFate(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.AddServices(
		ovntest.Service{Name: "demo/web", VIPs: map[string]string{
			"172.30.0.1:80": "10.244.1.4:8080", "[fd02::1]:80": "[fd00:1::4]:8080", "172.30.0.2:80": "", "172.30.0.3": "10.244.1.4",
		}},
		ovntest.Service{Name: "demo/dns", Protocol: "udp", VIPs: map[string]string{"172.30.0.1:53": "10.244.1.4:5353"}},
	)
	node.Sync()

	reaches := func(backend string) ovntest.Fate {
		return ovntest.Fate{Backend: netip.MustParseAddrPort(backend), Pod: "pod1", Established: true}
	}
	translated := func(backend string) ovntest.Fate {
		fate := reaches(backend)
		fate.SourceNAT = true
		return fate
	}
	for packet, want := range map[ovntest.Packet]ovntest.Fate{
		{To: "172.30.0.1:80"}:                  reaches("10.244.1.4:8080"),
		{To: "172.30.0.1:80", Pod: 1}:          translated("10.244.1.4:8080"),
		{To: "[fd02::1]:80"}:                   reaches("[fd00:1::4]:8080"),
		{To: "172.30.0.1:53", Protocol: "udp"}: reaches("10.244.1.4:5353"),
		{To: "172.30.0.3:99"}:                  reaches("10.244.1.4:99"),
		{To: "172.30.0.2:80"}:                  {Punted: true},
		{To: "172.30.0.9:80"}:                  {},
	} {
		assert.Equal(t, want, node.Send(packet), "%+v", packet)
	}
}

func TestPacketsReachTheGatewayRouter(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	vips := map[string]string{"192.0.2.1:80": "10.244.1.4:8080", "[2001:db8::1]:80": "[fd00:1::4]:8080"}
	node.AddServices(ovntest.Service{Name: "demo/edge", Router: "GR_node1", VIPs: vips})
	node.Sync()
	for vip, backend := range vips {
		want := ovntest.Fate{Backend: netip.MustParseAddrPort(backend), Pod: "pod1", SourceNAT: true, Established: true}
		assert.Equal(t, want, node.Send(ovntest.Packet{To: vip}))
	}
}

func TestStaleRejectLastsUntilResume(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.StageStaleReject(ovntest.Service{Name: "demo/db", VIPs: map[string]string{"172.30.0.1:5432": "10.244.1.4:5432"}})
	packet := ovntest.Packet{To: "172.30.0.1:5432"}
	assert.True(t, node.Send(packet).Punted)

	node.Resume(ovntest.Controller)
	node.Sync()
	assert.Equal(t, "pod1", node.Send(packet).Pod)
}

func TestNothingOutlivesTheTest(t *testing.T) {
	var node *ovntest.Node
	t.Run("ends early", func(t *testing.T) {
		node = fixture.Node(t, ovntest.Config{})
		node.Restart(ovntest.Northd)
		require.True(t, node.Running(ovntest.Northd))
		t.Skip("leaving by Goexit, as a failure does")
	})
	if node == nil {
		t.Skip("no node was started")
	}
	for _, daemon := range []ovntest.Daemon{
		ovntest.NorthboundDB, ovntest.SouthboundDB, ovntest.LocalDB, ovntest.Northd, ovntest.Controller, ovntest.Switch,
	} {
		assert.False(t, node.Running(daemon), daemon)
	}
	_, err := os.Stat(node.Dir)
	assert.ErrorIs(t, err, os.ErrNotExist)
}
