package wire

import (
	"bytes"
	"flag"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

var update = flag.Bool("update", false, "record testdata/replies.bin again")

// printed leaves out the flows' statistics, which a monitor does not send and which change between dumps.
func printed(t *testing.T, bridge *openflow.Bridge) []string {
	t.Helper()
	var dump strings.Builder
	for f := range bridge.Flows() {
		dump.WriteString(f.String() + "\n")
	}
	require.NoError(t, bridge.WriteGroups(&dump))
	return slices.Sorted(strings.Lines(dump.String()))
}

// unusual are flows that OVN makes only with features that the test node lacks.
var unusual = []string{
	"dl_vlan=10,dl_vlan_pcp=3 actions=pop_vlan,push_vlan:0x8100,set_field:4106->vlan_vid,set_queue:3,pop_queue,NORMAL",
	"tcp,nw_tos=48,nw_ecn=1,tcp_flags=+syn-ack,tp_src=0x400/0xfc00,pkt_mark=0x1/0x1 actions=set_field:12->ip_dscp,note:01.02.03.04.05.06,goto_table:200",
	"ct_state=+trk+new,ct_zone=5,ct_label=0x1/0x1,ct_nw_dst=10.0.0.0/8,ct_nw_proto=6,ct_tp_dst=80,ip actions=CONTROLLER:128,controller(reason=no_match,id=7)",
	"ip,tun_id=0x5,tun_src=192.0.2.1 actions=sample(probability=5,collector_set_id=1,obs_domain_id=2,obs_point_id=3),output:NXM_NX_REG5[0..15]",
	"tun_ipv6_src=fd00::1,tun_ipv6_dst=fd00::/64 actions=push:NXM_NX_TUN_IPV6_SRC[],pop:NXM_NX_TUN_IPV6_DST[]",
	"ipv6 actions=check_pkt_larger(1400)->NXM_NX_REG9[1],ct(commit,force,zone=7,nat(src=[fd00::1]:80)),dec_ttl",
	"udp actions=bundle_load(eth_src,0,active_backup,ofport,NXM_NX_REG0[0..15],members:1,2),learn(table=201,hard_timeout=9,priority=5,NXM_NX_REG1[0..7]=0x5,load:NXM_NX_REG2[]->NXM_NX_REG3[])",
}

func TestDecoderAndParserAgree(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.StartRemote()
	node.AddServices(ovntest.Service{
		Name: "demo/web", SelectionFields: []string{"ip_src", "tp_dst"}, Options: map[string]string{"affinity_timeout": "60"},
		VIPs: map[string]string{"172.30.0.1:80": "10.244.1.4:80,10.244.1.5:80", "[fd02::1]:80": "[fd00:1::4]:80", "172.30.0.2": "10.244.1.4", "172.30.0.3:80": ""},
	})
	node.NBCtl(strings.Fields("--ecmp lr-route-add ovn_cluster_router 198.51.100.0/24 100.64.0.1 -- --ecmp lr-route-add ovn_cluster_router 198.51.100.0/24 100.64.0.2 " +
		"-- --log acl-add node1 from-lport 5 ip4.dst=={10.0.0.1,10.0.0.2}&&tcp.dst=={80,443} reject")...)
	node.Sync()
	node.Pause(ovntest.Controller)
	for _, flow := range unusual {
		node.OFCtl("add-flow", "br-int", "table=199,"+flow)
	}
	node.OFCtl("add-group", "br-int", "group_id=999,type=ff,bucket=watch_port:1,actions=output:1")
	socket := filepath.Join(node.Dir, "br-int.mgmt")

	decoded, parsed := openflow.NewBridge(), openflow.NewBridge()
	require.NoError(t, Read(t.Context(), socket, decoded))
	dump := node.OFCtl("dump-flows", "br-int") + node.OFCtl("dump-groups", "br-int")
	require.NoError(t, paste.Parse(strings.NewReader(dump), parsed, paste.Options{}))
	require.Equal(t, printed(t, parsed), printed(t, decoded))
	assert.Equal(t, parsed.Groups, decoded.Groups)
	assert.Equal(t, strings.Count(dump, " cookie="), len(slices.Collect(decoded.Flows())))

	if *update {
		record(t, socket)
	}
}

func TestDecoderAndParserAgreeOnAll32Registers(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	if !strings.Contains(node.OFCtl("dump-table-features", "br-int"), "reg31") {
		t.Skip("Open vSwitch has 16 registers before 3.7")
	}
	node.Pause(ovntest.Controller)
	node.OFCtl("add-flow", "br-int", "table=199,reg16=0x5/0xf,reg31=0x7 actions=set_field:0x1/0x1->xxreg7,"+
		"set_field:0x2->xreg9,move:reg20[0..7]->xxreg4[8..15],push:reg17[],pop:reg18[]")
	decoded, parsed := openflow.NewBridge(), openflow.NewBridge()
	require.NoError(t, Read(t.Context(), filepath.Join(node.Dir, "br-int.mgmt"), decoded))
	dump := node.OFCtl("dump-flows", "br-int", "table=199")
	require.NoError(t, paste.Parse(strings.NewReader(dump), parsed, paste.Options{}))
	require.Len(t, decoded.Tables[199], 1)
	flow := decoded.Tables[199][0]
	assert.Empty(t, flow.Match.Opaque())
	assert.Equal(t, []string{"reg16=0x5/0xf", "reg31=0x7"}, flow.Match.Terms())
	assert.Equal(t, parsed.Tables[199][0].Actions, flow.Actions)
	assert.Contains(t, dump, flow.Actions.String())
}

func TestARegisterOfTheExperimenterClassNeedsNicirasID(t *testing.T) {
	maskedReg17 := func(experimenter byte) oxm {
		c := cursor{data: []byte{0xff, 0xff, 18<<1 | 1, 12, 0, 0, 0x23, experimenter, 0, 0, 0, 5, 0, 0, 0, 0xf}}
		return c.oxm()
	}
	got := maskedReg17(0x20)
	assert.Equal(t, openflow.Regs[17], got.field)
	assert.Equal(t, []openflow.Bits{{Lo: 5}, {Lo: 0xf}}, []openflow.Bits{got.value, got.mask})
	assert.Nil(t, maskedReg17(0x21).field)
}

// record saves a few tables and groups as the bridge sends them.
func record(t *testing.T, socket string) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "unix", socket)
	require.NoError(t, err)
	defer conn.Close()
	c := &client{conn: conn, messages: newFramer(conn)}
	require.NoError(t, c.hello())
	for _, table := range []uint8{20, 68, 199} {
		c.request(multipartFlows, flowsRequest(table))
	}
	c.request(multipartGroups, groupRequest(1))
	c.request(multipartGroups, groupRequest(2))
	var replies []byte
	require.NoError(t, c.exchange(func(m message) error {
		replies = append(replies, m...)
		return nil
	}))
	require.NoError(t, os.WriteFile("testdata/replies.bin", replies, 0o600))
}

func TestReferenceRepliesEqualTheirText(t *testing.T) {
	folder := fixture.Reference(t)
	for _, release := range []string{"22.06", "23.03", "24.03", "25.03", "26.03"} {
		decoded, parsed := openflow.NewBridge(), openflow.NewBridge()
		for _, part := range []string{"flows", "groups"} {
			wire, err := os.ReadFile(filepath.Join(folder, "wire", release+"-faults."+part+".bin"))
			require.NoError(t, err)
			require.NoError(t, Decode(bytes.NewReader(wire), decoded))
			dump, err := os.ReadFile(filepath.Join(folder, release+"-faults", part+".txt"))
			require.NoError(t, err)
			require.NoError(t, paste.Parse(bytes.NewReader(dump), parsed, paste.Options{}))
		}
		assert.Equal(t, printed(t, parsed), printed(t, decoded), release)
	}
}

func replies(tb testing.TB) []byte {
	tb.Helper()
	data, err := os.ReadFile("testdata/replies.bin")
	require.NoError(tb, err)
	return data
}

func TestCutRepliesAreDamage(t *testing.T) {
	bridge := openflow.NewBridge()
	require.NoError(t, Decode(bytes.NewReader(replies(t)[:100]), bridge))
	assert.NotEmpty(t, bridge.Damage)
}

func FuzzDecode(f *testing.F) {
	for messages := newFramer(bytes.NewReader(replies(f))); ; {
		m, err := messages.next()
		if err != nil {
			break
		}
		f.Add(bytes.Clone(m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if bridge := openflow.NewBridge(); Decode(bytes.NewReader(data), bridge) == nil {
			fixture.Exercise(t, bridge)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	data := replies(b)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		require.NoError(b, Decode(bytes.NewReader(data), openflow.NewBridge()))
	}
}
