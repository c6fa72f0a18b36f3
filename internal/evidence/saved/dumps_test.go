package saved

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOtherBridgesDumpsArePassedOver(t *testing.T) {
	const (
		header       = "OFPST_GROUP_DESC reply (OF1.5) (xid=0x2):\n"
		start        = header + " group_id=1,type=select,bucket=bucket_id:0,actions=ct(commit,"
		ovnGroup     = start + "table=20,zone=NXM_NX_REG13[0..15],nat(dst=10.0.0.3:80))\n"
		secondGroup  = start + "table=20,zone=NXM_NX_REG13[0..15],nat(dst=10.0.0.4:80))\n"
		gatewayGroup = start + "table=6,zone=64003,nat(dst=172.18.0.2:80))\n"
		gatewayFlows = "OFPST_FLOW reply (OF1.5) (xid=0x2):\n table=0, priority=110,tcp,in_port=1 actions=group:1\n"
	)
	withBridges := database(`{"name":"Open_vSwitch","tables":{"Bridge":{"columns":{"name":{"type":"string"}}},`+
		`"Open_vSwitch":{"columns":{"external_ids":{"type":{"key":"string","value":"string","max":"unlimited"}}}}}}`,
		`{"Bridge":{"1":{"name":"br-int"},"2":{"name":"br-int-2"}},`+
			`"Open_vSwitch":{"1":{"external_ids":["map",[["system-id","w1"]]]}}}`)
	for name, c := range map[string]struct {
		files   files
		backend string
	}{
		"in a subfolder":  {files{"groups": ovnGroup, "gw/groups": gatewayGroup, "gw/flows": gatewayFlows}, "10.0.0.3"},
		"without flows":   {files{"groups": ovnGroup, "more": gatewayGroup}, "10.0.0.3"},
		"ours are empty":  {files{"groups": header, "more": gatewayGroup}, ""},
		"both are empty":  {files{"groups": header, "more": "$ ovs-ofctl dump-groups $BR\n" + header}, ""},
		"ours are absent": {files{"groups": "", "gw/groups": gatewayGroup, "gw/flows": gatewayFlows}, ""},
		"a second OVN's, by name": {
			files{"conf": withBridges, "groups": ovnGroup, "br-int-2.groups": secondGroup}, "10.0.0.3",
		},
		"a second OVN's, by folder": {
			files{"conf": withBridges, "groups": ovnGroup, "br-int-2/groups": secondGroup}, "10.0.0.3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, err := load(t, merged(node("", "w1", "w1"), c.files), "")
			require.NoError(t, err)
			assert.NotEmpty(t, e.Bridge.Tables[8])
			if c.backend == "" {
				assert.Empty(t, e.Bridge.Groups)
			} else {
				assert.Contains(t, e.Bridge.Groups[1].String(), c.backend)
			}
		})
	}
}
