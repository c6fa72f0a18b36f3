package ovsflow_test

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
	"github.com/ovnverify/ovnverify/ovsflow"
)

// fromPod0 is a connection from ovntest's first pod, by way of its router.
func fromPod0(to string) ovsflow.Frame {
	return ovsflow.Frame{
		Port: 1, SourceMAC: net.HardwareAddr{0x0a, 0x58, 0x0a, 0xf4, 1, 3}, DestinationMAC: net.HardwareAddr{0x0a, 0x58, 0x0a, 0xf4, 1, 1},
		Protocol: 6, Source: netip.MustParseAddrPort("10.244.1.3:40000"), Destination: netip.MustParseAddrPort(to),
	}
}

func TestFollowOutcomes(t *testing.T) {
	for actions, want := range map[string]ovsflow.Outcome{
		"drop":                                   ovsflow.Dropped,
		"resubmit(,1)":                           ovsflow.Missed,
		"resubmit(,0)":                           ovsflow.Unknown,
		"NORMAL":                                 ovsflow.Unknown,
		"controller(userdata=00,pause),output:2": ovsflow.Punted,
		"controller(userdata=00),output:2":       ovsflow.Delivered,
		"set_field:0x5->tun_id,pop_vlan,output:2": ovsflow.Delivered,
	} {
		dump, err := ovsflow.Parse(strings.NewReader("table=0, actions=" + actions + "\n"))
		require.NoError(t, err)
		ways := dump.Follow(fromPod0("10.96.0.1:80"))
		require.Len(t, ways, 1, actions)
		assert.Equal(t, want, ways[0].Request.Outcome, actions)
		assert.Equal(t, want == ovsflow.Delivered && !strings.Contains(actions, "tun_id"), ways[0].Reply != nil, actions)
		assert.Empty(t, dump.Follow(fromPod0("[fd02::1]:80")), "two families")
	}
}

func TestFollowAgreesWithARealConnection(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.AddServices(ovntest.Service{Name: "demo/web", VIPs: map[string]string{"172.30.0.1:80": "10.244.1.4:8080"}})
	node.Sync()
	trip := node.RoundTrip(ovntest.Packet{To: "172.30.0.1:80"})
	require.True(t, trip.Answered)

	dump, err := ovsflow.Read(t.Context(), node.Dir+"/br-int.mgmt")
	require.NoError(t, err)
	first := fromPod0("172.30.0.1:80")
	ways := dump.Follow(first)
	require.Len(t, ways, 1)
	require.Len(t, ways[0].Request.Exits, 1)
	assert.Equal(t, trip.Backend, ways[0].Request.Exits[0].Destination)
	require.Len(t, ways[0].Reply.Exits, 1)
	back := ways[0].Reply.Exits[0]
	assert.Equal(t, []any{first.Port, first.Destination, first.Source}, []any{back.Port, back.Source, back.Destination})
}
