package paste

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/savedtext"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

func parse(t *testing.T, text string) *openflow.Bridge {
	t.Helper()
	bridge := openflow.NewBridge()
	require.NoError(t, Parse(strings.NewReader(text), bridge, Options{Bridge: "br-int"}))
	return bridge
}

// spellings pairs what ovs-ofctl may print with how it is printed again.
var spellings = [][2]string{
	{"tcp6,ipv6_dst=fd00::/64,tp_dst=0x100/0xff00 actions=drop", ""},
	{"ct_state=+new-est+trk,ip,reg0=0x4/0x4,metadata=0x3,nw_dst=10.0.0.0/255.0.255.0 actions=group:7", ""},
	{"ct_state=new|trk actions=drop", "ct_state=0x21 actions=drop"},
	{"xxreg0=0xfd020000000000000000000000000004 actions=drop", "reg0=0xfd020000,reg1=0,reg2=0,reg3=0x4 actions=drop"},
	{"dl_vlan=10 actions=drop", "vlan_tci=0x100a/0x1fff actions=drop"},
	{"ip,nw_tos=48,nw_frag=not_later actions=drop", ""},
	{`in_port="pod 0",nsh_spi=0x1 actions=output:"pod 1",multipath(eth_src,50)`, ""},
	{"ip actions=load:0x1->NXM_NX_XXREG0[98],mod_dl_dst:0a:58:00:00:00:01", "ip actions=set_field:0x4000000000000000000000000/0x4000000000000000000000000->xxreg0,set_field:0a:58:00:00:00:01->eth_dst"},
	{"ip actions=ct(commit,table=20,zone=NXM_NX_REG13[0..15],nat(dst=[fd00::1]:80),exec(set_field:0x2/0x2->ct_mark))", ""},
	{"ip actions=ct(commit,nat(src=10.0.0.1-10.0.0.9,random))", ""},
	{"ip actions=controller(reason=no_match,userdata=00.00.00.16,pause,meter_id=3),CONTROLLER:128", ""},
	{"ip actions=learn(table=78,idle_timeout=5,delete_learned,cookie=0x1,OXM_OF_METADATA[],ip_dst=10.0.0.1,load:0x50->NXM_NX_REG8[0..15])", ""},
	{"ip actions=clone(ct_clear,push:NXM_NX_REG0[],pop:NXM_NX_REG1[],resubmit(,8)),conjunction(4,1/2)", ""},
}

func TestSpellings(t *testing.T) {
	for _, pair := range spellings {
		flows := slices.Collect(parse(t, " cookie=0x5, duration=1.2s, table=9, n_packets=0, idle_age=1, priority=7,"+pair[0]+"\n").Flows())
		require.Len(t, flows, 1, pair[0])
		want := pair[1]
		if want == "" {
			want = pair[0]
		}
		assert.Equal(t, "cookie=0x5, table=9, priority=7,"+want, flows[0].String())
	}
}

func TestDamage(t *testing.T) {
	const first, second = "priority=1,in_port=1 actions=drop\n", "table=8, priority=1 actions=ct(table=9)\n"
	for text, want := range map[string]string{
		first + second[:len(second)-3]:                             "cut off in the middle of a flow",
		"NXST_FLOW reply (xid=0x4): flags=[more]\n" + first:        "promises more",
		first + "table=8, priority=1\n actions=drop\n" + second:    "wraps lines",
		first + "...[truncated 40 lines]...\n" + second:            "some are left out",
		"$ ovs-ofctl dump-flows br-int | grep 10.0.0.1\n" + second: "only some of the flows",
		second + first: "no flow of priority 0",
		"OFPST_GROUP_DESC reply (OF1.5):\n ***decode error: OFPBRC_BAD_LEN\n": "64 KiB",
	} {
		damage := parse(t, text).Damage
		require.Len(t, damage, 1, text)
		assert.Contains(t, damage[0], want)
	}
}

func TestPartOfALineIsNotTableZero(t *testing.T) {
	first, _, _ := parse(t, "priority=120,tcp,metadata=0x3 actions=drop\ntable=20, priority=0 actions=drop\n").Span()
	assert.EqualValues(t, 20, first)
}

func TestOtherBridgesInAPasteAreSkipped(t *testing.T) {
	bridge := parse(t, "# ovs-ofctl -O OpenFlow15 dump-flows br-ex\n table=1, priority=1 actions=NORMAL\n# ovs-ofctl dump-flows br-int\n table=8, priority=1 actions=drop\n")
	assert.Empty(t, bridge.Tables[1])
	assert.Len(t, bridge.Tables[8], 1)
}

func TestScopeOfACommand(t *testing.T) {
	for command, want := range map[string]scope{
		"$ ovs-ofctl dump-flows --sort priority br-int":                  wholeDump,
		"$ ovs-ofctl dump-flows -O OpenFlow15 unix:/run/ovs/br-int.mgmt": wholeDump,
		"$ ovs-ofctl dump-flows $BRIDGE --no-stats | sort | tee flows":   wholeDump,
		"$ ovs-ofctl dump-flows br-int | grep -v OFPST_FLOW":             wholeDump,
		`$ ssh node1 'ovs-ofctl dump-flows br-int' 2>&1`:                 wholeDump,
		"$ oc rsh $(oc get po | grep node) ovs-ofctl dump-flows br-int":  wholeDump,
		"$ cat flows.txt": wholeDump,
		"$ ovs-ofctl dump-flows br-int | grep -v NXST | grep -v n_packets=0,": partOfDump,
		"$ ovs-ofctl dump-flows br-int | sed /tcp/d":                          partOfDump,
		"$ ovs-ofctl dump-flows br-int|head":                                  partOfDump,
		"$ ovs-ofctl dump-flows br-int tcp,nw_dst=10.0.0.1":                   partOfDump,
		`$ ovs-ofctl dump-flows br-int "table=20"`:                            partOfDump,
		"[root@node1 ~]# grep -v 5432 flows.txt":                              partOfDump,
		"sh-5.1# ovs-ofctl dump-groups br-ex":                                 otherBridge,
	} {
		assert.Equal(t, commandLine, kindOf(command), command)
		assert.Equal(t, want, scopeOf(command, "br-int"), command)
	}
}

func TestTwoMomentsAreRefused(t *testing.T) {
	const flows = "priority=1,in_port=1 actions=drop\ntable=8, priority=0,metadata=0x1 actions=drop\n"
	const old, current = "group_id=1,type=select,bucket=weight:100,actions=drop\n", "group_id=1,type=select,selection_method=dp_hash,bucket=bucket_id:0,weight:100,actions=drop\n"
	for _, text := range []string{flows + flows, old + strings.Replace(current, "drop", "output:1", 1)} {
		require.ErrorIs(t, Parse(strings.NewReader(text), openflow.NewBridge(), Options{}), errs.ErrAmbiguous)
	}
	assert.Equal(t, "dp_hash", parse(t, current+old).Groups[1].Method, "one group in two protocols is one moment")
}

func TestLimits(t *testing.T) {
	for _, text := range []string{
		"priority=1 actions=" + strings.Repeat("clone(", 100) + strings.Repeat(")", 100),
		strings.Repeat("x", savedtext.MaxLine+1),
	} {
		assert.ErrorIs(t, Parse(strings.NewReader(text), openflow.NewBridge(), Options{}), errs.ErrLimit)
	}
}

// FuzzParse also evaluates what it parsed, since flows can loop.
func FuzzParse(f *testing.F) {
	for _, pair := range spellings {
		f.Add([]byte("table=8, priority=1," + pair[0] + "\ntable=9, priority=0 actions=resubmit(,8)\n"))
	}
	f.Add(fixture.Members(f, fixture.Capture())["groups.txt"][:1000])
	f.Add([]byte("\xff\xfet\x00a\x00b\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		bridge := openflow.NewBridge()
		if err := Parse(bytes.NewReader(text), bridge, Options{}); err != nil {
			require.True(t, errors.Is(err, errs.ErrLimit) || errors.Is(err, errs.ErrAmbiguous), "%v", err)
			return
		}
		StartsDump(text)
		fixture.Exercise(t, bridge)
	})
}

func BenchmarkParse(b *testing.B) {
	text := fixture.Members(b, fixture.Capture())["flows.txt"]
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		require.NoError(b, Parse(bytes.NewReader(text), openflow.NewBridge(), Options{}))
	}
}
