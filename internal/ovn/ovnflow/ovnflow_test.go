package ovnflow_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/paste"
)

func parse(t *testing.T, flows string) *openflow.Bridge {
	t.Helper()
	bridge := openflow.NewBridge()
	require.NoError(t, paste.Parse(strings.NewReader("OFPST_FLOW reply (OF1.5) (xid=0x2):\n"+flows+"\n"), bridge, paste.Options{}))
	return bridge
}

func TestTripsSeePastAffinity(t *testing.T) {
	for name, flows := range map[string]string{
		"what affinity learned is passed over": `
			table=0, actions=resubmit(,1),resubmit(,2)
			table=1, idle_timeout=60, ip actions=set_field:0x1->reg0
			table=2, reg0=0 actions=output:2`,
		"the flow that learns affinity goes on": `
			table=0, actions=learn(table=9,idle_timeout=60,NXM_NX_REG0[])
			table=1, actions=output:2`,
	} {
		end := netip.MustParseAddrPort("10.0.0.1:80")
		packet := openflow.Frame{Tuple: openflow.Tuple{Protocol: 6, Src: end, Dst: end}, Port: 1}.Opening()
		bridge := parse(t, flows)
		byOVN, plain := ovnflow.NewTrip(bridge), openflow.Trip{Bridge: bridge}
		assert.Len(t, byOVN.Send(&packet).Exits, 1, name)
		assert.Empty(t, plain.Send(&packet).Exits, name)
	}
}

func TestAddressesAreFoundInHeadersAndRegisters(t *testing.T) {
	match := parse(t, "table=0, ip,reg0=0xa000001,reg14=0x5,nw_src=10.1.0.0/16,nw_dst=10.0.0.2 actions=drop").Tables[0][0].Match
	nextHop, destination := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	assert.Equal(t, []netip.Addr{destination, nextHop}, ovnflow.Addresses(match))
	assert.True(t, ovnflow.MayBeNextHop(match, nextHop))
	assert.False(t, ovnflow.MayBeNextHop(match, destination))
}
