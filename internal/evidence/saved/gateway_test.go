package saved

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
)

const gatewayDump = "OFPST_FLOW reply (OF1.5) (xid=0x2):\n table=0, priority=9,in_port=1 actions=group:1\n"

// gatewayNode maps br-ex and br-ex1, and has a third bridge.
func gatewayNode() files {
	const pairs = `{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}`
	f := node("", "c1", "h1")
	f["conf"] = database(`{"name":"Open_vSwitch","tables":{"Open_vSwitch":{"columns":{"external_ids":`+pairs+`}},`+
		`"Bridge":{"columns":{"name":{"type":"string"}}}}}`,
		`{"Open_vSwitch":{"1":{"external_ids":["map",[["ovn-bridge-mappings","a:br-ex,b:br-ex1,c:gone,d:../up"],`+
			`["system-id","c1"]]]}},"Bridge":{"1":{"name":"br-int"},"2":{"name":"br-ex"},"3":{"name":"br-ex1"},`+
			`"4":{"name":"br-tun"},"5":{"name":"../up"}}}`)
	return f
}

func loadWithGateways(t *testing.T, f files) *evidence.Evidence {
	t.Helper()
	b, err := Open(t.Context(), []string{f.Folder(t)})
	require.NoError(t, err)
	n, err := b.Choose(t.Context(), "")
	require.NoError(t, err)
	e, err := n.Load(t.Context(), "", evidence.Request{Needs: evidence.Gateways})
	require.NoError(t, err)
	return e
}

func gatewaysOf(e *evidence.Evidence) (names []string) {
	for name := range e.GatewayBridges() {
		names = append(names, name)
	}
	return names
}

func TestAGatewayDumpIsKnownByItsName(t *testing.T) {
	assert.Equal(t, []string{"br-ex", "br-ex1"}, loadWithGateways(t, gatewayNode()).GatewayNames())
	for name, want := range map[string][]string{
		"gateway/br-ex.flows": {"br-ex"}, "br-ex1/flows.txt": {"br-ex1"}, "flows-br-ex1.txt": {"br-ex1"},
		"sos_commands/openvswitch/ovs-ofctl_-O_OpenFlow13_dump-flows_br-ex": {"br-ex"},
		"sos_commands/openvswitch/ovs-ofctl_dump-flows_br-ex-2":             nil,
		"sos_commands/openvswitch/ovs-ofctl_dump-flows_br-ex.mgmt":          {"br-ex"},
		"br-tun.flows": nil, "more.txt": nil,
	} {
		e := loadWithGateways(t, merged(gatewayNode(), files{name: gatewayDump}))
		assert.Equal(t, want, gatewaysOf(e), name)
		assert.Equal(t, want != nil, e.Coverage().Parts.Has(evidence.Gateways), name)
		assertAllOf(t, "c1", e)
	}
}

func TestAGatewayDumpIsNeverTheIntegrationBridges(t *testing.T) {
	f := merged(gatewayNode(), files{
		"br-ex.flows":  gatewayDump,
		"br-ex.groups": " group_id=1,type=select,bucket=bucket_id:0,actions=ct(commit,table=6,zone=9,nat(dst=192.0.2.1:81))\n",
	})
	e := loadWithGateways(t, f)
	assertAllOf(t, "c1", e)
	assert.Contains(t, e.Bridges["br-ex"].Groups[1].Buckets[0].Actions.String(), "192.0.2.1:81")
	assert.Empty(t, e.Notes)

	f["br-ex1.flows"] = f["flows"]
	delete(f, "flows")
	assert.Equal(t, []string{"br-ex"}, gatewaysOf(loadWithGateways(t, f)), "OVN's flows are no gateway bridge's")
	delete(f, "br-ex1.flows")
	assert.Nil(t, loadWithGateways(t, f).Bridge)
}

func TestTwoDumpsOfAGatewayBridgeAreDamage(t *testing.T) {
	later := gatewayDump + " table=0, priority=0 actions=NORMAL\n"
	e := loadWithGateways(t, merged(gatewayNode(), files{"1/br-ex.flows": gatewayDump, "2/br-ex.flows": later}))
	require.Len(t, e.Bridges["br-ex"].Damage, 1)
	assert.Contains(t, e.Bridges["br-ex"].Damage[0], "2 different flow dumps")
}

func TestACaptureKeepsWhatWasKnownOfTheGatewayBridges(t *testing.T) {
	e := loadWithGateways(t, merged(gatewayNode(), files{"br-ex.flows": gatewayDump}))
	e.Bridges["br-ex"].Whole, e.UnreadBridges = true, map[string]string{"br-ex1": "it refused"}
	capture, err := NewCapture(t.Context(), e, HeadStart{})
	require.NoError(t, err)
	var archive bytes.Buffer
	require.NoError(t, capture.Write(&archive))

	again := loadWithGateways(t, files{"capture.tar.gz": archive.String()})
	assert.Equal(t, []string{"br-ex"}, gatewaysOf(again))
	assert.True(t, again.Bridges["br-ex"].Whole)
	assert.False(t, again.Bridge.Whole)
	assert.Equal(t, e.UnreadBridges, again.UnreadBridges)
}
