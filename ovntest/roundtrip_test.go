package ovntest_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestRoundTripsReachEveryKindOfBackend(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.StartRemote()
	node.AddOutside()
	pod := node.AddPod()
	backends := map[string]string{
		"172.30.0.1:80": "10.244.1.5:8080", "[fd02::1]:80": "[fd00:1::5]:8080",
		"172.30.0.2:80": "10.244.2.3:8080", "[fd02::2]:80": "[fd00:2::3]:8080",
		"172.30.0.3:80": "172.18.0.50:8080", "[fd02::3]:80": "[fc00:18::32]:8080",
		"172.18.0.2:30080": "10.244.1.5:8080", "[fc00:18::2]:30080": "[fd00:1::5]:8080",
		"172.18.0.30:80": "10.244.2.3:8080", "[fc00:18::30]:80": "[fd00:2::3]:8080",
	}
	node.AddServices(ovntest.Service{Name: "demo/all", VIPs: backends})
	node.Sync()
	for vip, backend := range backends {
		want := ovntest.Trip{Backend: netip.MustParseAddrPort(backend), Answered: true}
		assert.Equal(t, want, node.RoundTrip(ovntest.Packet{To: vip}), "from a pod to %s", vip)
		if vip[:6] == "172.18" || vip[:5] == "[fc00" {
			assert.Equal(t, want, node.RoundTrip(ovntest.Packet{To: vip, FromOutside: true}), "from outside to %s", vip)
		}
	}
	assert.Zero(t, node.RoundTrip(ovntest.Packet{To: "172.18.0.31:80", FromOutside: true}), "nobody answers ARP for it")

	local := ovntest.Packet{To: "172.30.0.1:80"}
	node.Unplug(pod)
	assert.Zero(t, node.RoundTrip(local))
	node.Plug(pod)
	assert.True(t, node.RoundTrip(local).Answered)

	node.OFCtl("add-flow", "br-int", "priority=500,ip,nw_src=10.244.1.5,actions=drop")
	assert.Equal(t, ovntest.Trip{Backend: netip.MustParseAddrPort("10.244.1.5:8080")}, node.RoundTrip(local))
}
