package expect_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/test/sample"
	"github.com/ovnverify/ovnverify/ovnnb"
)

const (
	web      = " 10.0.0.1:80=10.1.0.2:80,10.1.0.1:80\n"
	deciding = " 120 1 ct.new && ip4.dst == 10.0.0.1 && tcp.dst == 80 => "
)

// first returns the first VIP of a sample's first datapath.
func first(t *testing.T, text string) (*expect.Node, *expect.Datapath, *expect.VIP) {
	t.Helper()
	n := expect.New(sample.Node(t, text))
	require.NotEmpty(t, n.Datapaths[0].Served)
	return n, n.Datapaths[0], n.Datapaths[0].Served[0][0]
}

func TestUsableBackends(t *testing.T) {
	const mapped = "backend a 10.1.0.1:80 lan-port"
	for rows, want := range map[string]string{
		"lb a lan" + web: "[10.1.0.1:80 10.1.0.2:80] []",
		"variable TO 10.1.0.9:80\nlb a lan template 10.0.0.1:80=^TO":                                               "[10.1.0.9:80] []",
		"lb a lan template 10.0.0.1:80=^TO":                                                                        "[] []",
		"lb a lan checked" + web + mapped + " online":                                                              "[10.1.0.1:80] [{10.1.0.2:80 unmapped}]",
		"lb a lan checked" + web + mapped + " offline\nbackend a 10.1.0.2:80 nowhere":                              "[] [{10.1.0.1:80 offline} {10.1.0.2:80 port unknown}]",
		"lb a lan distributed" + web + mapped + "\nbackend a 10.1.0.2:80 far\nlogical lan lb" + deciding + "drop;": "[10.1.0.1:80] [{10.1.0.2:80 on another node}]",
	} {
		_, _, v := first(t, "switch lan\n"+rows)
		assert.Equal(t, want, fmt.Sprint(v.Usable, v.LeftOut), rows)
	}
}

func TestARoutersGroup(t *testing.T) {
	const backends = "ct_lb_mark(backends=10.1.0.1:80,10.1.0.2:80"
	for _, c := range []struct {
		option, actions string
		marks           uint32
		permitted       bool
	}{
		{"", "flags.force_snat_for_lb = 1; " + backends + "; force_snat);", ovn.MarkNatted | ovn.MarkForceSNAT, true},
		{"", "flags.force_snat_for_lb = 1; " + backends + ");", ovn.MarkNatted, true},
		{"skip-snat", "flags.skip_snat_for_lb = 1; " + backends + "; skip_snat);", ovn.MarkNatted | ovn.MarkSkipSNAT, true},
		{"skip-snat", backends + ");", ovn.MarkNatted, false},
	} {
		n, dp, v := first(t, "router gw gateway force-snat\nlb a gw "+c.option+web+"logical gw dnat"+deciding+c.actions)
		assert.Equal(t, c.marks, n.Group(dp, v).Marks, c.actions)
		flows, _ := n.LogicalFlows(dp, v.ID)
		require.Len(t, flows, 1)
		assert.Equal(t, c.permitted, v.Permits(dp, flows[0]), c.actions)
	}
}

func TestAStandbyRouter(t *testing.T) {
	_, dp, v := first(t, "router gw standby\nlb a gw"+web)
	assert.True(t, dp.StandbyFor(v))
	assert.False(t, dp.PartlyActive())
	assert.Equal(t, []*expect.VIP{v}, dp.Claims(v.ID))
	assert.False(t, dp.Serves(v.ID.Portless()))
}

func TestTargets(t *testing.T) {
	_, dp, v := first(t, "switch lan\nlb a lan service:demo/web"+web)
	assert.Equal(t, expect.Subject{Protocol: "tcp", VIP: "10.0.0.1:80", LoadBalancer: "a", Service: "demo/web"}, v.Subject(dp).Anywhere())
	for _, c := range []struct {
		target expect.Target
		text   string
		has    bool
	}{
		{expect.Target{Service: "demo/web"}, `"demo/web"`, true},
		{expect.Target{Balancer: "b"}, `"b"`, false},
		{expect.Target{VIP: netip.MustParseAddrPort("10.0.0.1:0")}, "the VIP 10.0.0.1", true},
		{expect.Target{Balancer: "a", VIP: netip.MustParseAddrPort("10.0.0.1:81")}, `"a" with the VIP 10.0.0.1:81`, false},
	} {
		assert.True(t, c.target.Narrows())
		assert.Equal(t, c.text, c.target.String())
		assert.Equal(t, c.has, c.target.Has(v), c.text)
	}
}

func TestKubeOVNsRowsNameTheirVPC(t *testing.T) {
	for name, vpc := range map[string]string{"cluster-udp-session-loadbalancer": "", "vpc-my-tcp-tcp-sess-load": "my-tcp"} {
		require.True(t, expect.IsSharedRow(&ovnnb.LoadBalancer{Name: name}), name)
		assert.Equal(t, vpc, expect.VPCOf(&ovnnb.LoadBalancer{Name: name}))
	}
	assert.False(t, expect.IsSharedRow(&ovnnb.LoadBalancer{Name: "my-loadbalancer"}))
}
