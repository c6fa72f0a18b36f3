package openflow_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
)

// stages makes tables 0 to 2 a pipeline, which a packet leaves by going to table 3.
var stages = openflow.Route{Stop: 2, LastStage: 3}

func walk(t *testing.T, route openflow.Route, flows string, p openflow.Packet) *openflow.Walk {
	t.Helper()
	var w openflow.Walk
	w.Run(tripBridge(t, flows), route, &p)
	return &w
}

func anyClient() openflow.Packet {
	p := openflow.NewPacket()
	p.SetDestination(netip.MustParseAddrPort("10.0.0.2:80"))
	return p
}

func TestWalksAndTripsEditAlike(t *testing.T) {
	for name, c := range map[string]struct {
		actions string
		reg0    uint64
	}{
		"a masked set":      {"set_field:0xff->reg0,set_field:0x10/0xf0->reg0", 0x1f},
		"a wider register":  {"load:0xab->NXM_NX_XXREG0[100..107]", 0xab0},
		"a move":            {"move:NXM_OF_TCP_DST[]->NXM_NX_REG0[8..23]", 80 << 8},
		"a move to two":     {"move:NXM_OF_IP_DST[]->OXM_OF_PKT_REG0[16..47]", 0x0a00},
		"last in first out": {"push:NXM_OF_TCP_DST[],push:NXM_OF_TCP_SRC[],pop:NXM_NX_REG1[0..15],pop:NXM_NX_REG0[0..15]", 80},
		"a clone's edit":    {"set_field:0x1->reg0,clone(set_field:0x2->reg0)", 1},
		"a clone's pop":     {"push:NXM_OF_TCP_DST[],clone(pop:NXM_NX_REG1[0..15]),pop:NXM_NX_REG0[0..15]", 80},
		"an empty stack":    {"set_field:0x1->reg0,pop:NXM_NX_REG0[],load:0x1->NXM_NX_REG0[1]", 3},
		"the last register": {"load:0x7->NXOXM_ET_XXREG7[0..7],move:NXOXM_ET_REG31[]->NXM_NX_REG0[]", 7},
		"a later xreg":      {"set_field:0x5->reg16,move:OXM_OF_PKT_REG8[32..63]->NXM_NX_REG0[]", 5},
		"ct_clear":          {"set_field:0x2->ct_mark,ct_clear,move:NXM_NX_CT_MARK[]->NXM_NX_REG0[]", 0},
		"pop_vlan":          {"set_field:0x1005->vlan_tci,pop_vlan,move:NXM_OF_VLAN_TCI[]->NXM_NX_REG0[0..15]", 0},
		"a small packet":    {"set_field:0x3->reg0,check_pkt_larger(1400)->NXM_NX_REG0[0]", 2},
		"harmless actions":  {"set_field:0x1->reg0,dec_ttl,meter:1,learn(table=9,limit=5)", 1},
	} {
		t.Run(name, func(t *testing.T) {
			flow, packet := "table=0, tcp actions="+c.actions+",output:2", tcpFrame("10.0.0.1:1000", "10.0.0.2:80").Opening()
			w := walk(t, stages, flow+",group:1", packet)
			assert.Equal(t, openflow.Grouped, w.End)
			assert.Equal(t, c.reg0, w.Packet.Uint(openflow.Regs[0]))

			leg := (&openflow.Trip{Bridge: tripBridge(t, flow)}).Send(&packet)
			require.Len(t, leg.Exits, 1)
			assert.Equal(t, w.Packet, leg.Exits[0].Packet)
		})
	}
}

func TestHowAWalkEnds(t *testing.T) {
	const ifKnown = ",resubmit(,1)\ntable=1, reg0=0/0x80000000 actions=group:1"
	for actions, want := range map[string]openflow.End{
		"move:NXM_OF_IP_DST[]->NXM_NX_REG0[]" + ifKnown:    openflow.Grouped,
		"move:NXM_OF_IP_SRC[]->NXM_NX_REG0[]" + ifKnown:    openflow.Missed, // the client stays unknown
		"push:NXM_OF_IP_SRC[],pop:NXM_NX_REG0[]" + ifKnown: openflow.Missed,
		"pop:NXM_NX_REG0[],group:1":                        openflow.Grouped,
		"NORMAL,output:NXM_NX_REG1[],resubmit(,3)":         openflow.Left,
		"CONTROLLER:128": openflow.Punted,
		"clone(group:1)": openflow.Uninterpreted, // the copy may be what matters
		"resubmit(,0)":   openflow.Looped,
	} {
		assert.Equal(t, want, walk(t, stages, "table=0, ip actions="+actions, anyClient()).End, actions)
	}
}

func TestOverruledPolicyLeavesNoTrace(t *testing.T) {
	route := stages
	route.FirstPolicy, route.LastPolicy = 1, 1
	w := walk(t, route, `
table=0, ip actions=push:NXM_OF_IP_DST[],resubmit(,1)
table=1, ip actions=set_field:10.0.0.9->ip_dst,push:NXM_OF_IP_DST[]
table=2, ip,nw_dst=10.0.0.2 actions=pop:NXM_NX_REG0[],group:1`, anyClient())
	assert.Equal(t, openflow.Grouped, w.End)
	assert.NotNil(t, w.Winner(1))
	assert.EqualValues(t, 0x0a000002, w.Packet.Uint(openflow.Regs[0]))
}

func TestAWalkTriesEveryCombinationOfTiedFlows(t *testing.T) {
	bridge, packet := tripBridge(t, `
table=0, ip actions=group:1
table=0, ip,nw_dst=10.0.0.2 actions=resubmit(,1)
table=1, ip actions=group:2
table=1, ip,nw_dst=10.0.0.0/8 actions=group:3
table=1, ip,nw_dst=10.0.0.0/16 actions=group:3`), anyClient()
	var w openflow.Walk
	var groups []uint32
	for more := true; more; more = w.Ties.Next() {
		w.Run(bridge, stages, &packet)
		groups = append(groups, w.Group)
	}
	assert.ElementsMatch(t, []uint32{1, 2, 3}, groups)
}

func TestALegHasEachLookupWithItsPacket(t *testing.T) {
	trip := &openflow.Trip{Bridge: tripBridge(t, `
table=0, ip actions=set_field:0x1->reg0,resubmit(,5),resubmit(,1)
table=1, ip actions=set_field:0x2->reg0`)}
	leg := trip.Send(ptr.To(tcpFrame("10.0.0.1:1000", "10.0.0.2:80").Opening()))
	var lookups []string
	for _, l := range append(leg.Lookups, leg.End) {
		lookups = append(lookups, fmt.Sprint(l.Table, l.Flow != nil, l.Packet.Uint(openflow.Regs[0])))
	}
	assert.Equal(t, []string{"0 true 0", "5 false 1", "1 true 1", "1 true 2"}, lookups)
}

func TestAnotherBridgesTripStartsFromAnExit(t *testing.T) {
	near := &openflow.Trip{Bridge: tripBridge(t, `
table=0, ip actions=ct(commit,table=1,zone=5,nat(dst=10.1.0.5:8080),exec(set_field:0x2->ct_mark))
table=1, ip actions=set_field:0x1->reg15,set_field:0x3->metadata,set_field:0x7->tun_id,set_field:0x9->pkt_mark,output:2`)}
	const fresh = "table=0, ip,in_port=8,ct_state=-trk,ct_mark=0,reg15=0,metadata=0,"
	far := &openflow.Trip{Bridge: tripBridge(t,
		fresh+"tun_id=0x7,pkt_mark=0 actions=output:3\n"+fresh+"tun_id=0,pkt_mark=0x9 actions=output:4")}

	leg := near.Send(ptr.To(tcpFrame("10.0.0.1:1000", "10.96.0.1:80").Opening()))
	require.Len(t, leg.Exits, 1)
	assert.Equal(t, []string{"3 10.0.0.1:1000>10.1.0.5:8080"}, sendPacket(far, leg.Exits[0].ByTunnel(8)))
	assert.Equal(t, []string{"4 10.0.0.1:1000>10.1.0.5:8080"}, sendPacket(far, leg.Exits[0].ByPatch(8)))
}

func TestATunnelsFarAddressIsOfEitherFamilyAndCrossesNoPatchPort(t *testing.T) {
	for actions, want := range map[string]netip.Addr{
		"set_field:0x1->tun_id":           {},
		"set_field:192.0.2.9->tun_dst":    netip.MustParseAddr("192.0.2.9"),
		"set_field:fd00::9->tun_ipv6_dst": netip.MustParseAddr("fd00::9"),
	} {
		packet := tcpFrame("10.0.0.1:1000", "10.0.0.2:80").Opening()
		leg := (&openflow.Trip{Bridge: tripBridge(t, "table=0, ip actions="+actions+",output:2")}).Send(&packet)
		require.Len(t, leg.Exits, 1, actions)
		assert.Equal(t, want, leg.Exits[0].Packet.TunnelDestination())
		patched := leg.Exits[0].ByPatch(3)
		assert.False(t, patched.TunnelDestination().IsValid(), actions)
	}
}

func TestActionsAreTypedAndPrintAsTheyWereRead(t *testing.T) {
	const paused = "controller(reason=no_match,max_len=9,id=2,userdata=00.1f,pause,meter_id=4)"
	for text, want := range map[string]openflow.Action{
		"output:7":               openflow.Output(7),
		"IN_PORT":                openflow.Output(openflow.PortIn),
		"NORMAL":                 openflow.Normal{},
		"output:NXM_NX_REG1[]":   openflow.OutputRegister(openflow.Regs[1].All()),
		"output:reg1":            openflow.OutputNamed("output:reg1"),
		"CONTROLLER:128":         &openflow.Controller{MaxLength: 128},
		"learn(table=9,limit=5)": openflow.UnreadLearn{Table: 9, Text: "learn(table=9,limit=5)"},
		paused: &openflow.Controller{
			Reason: "no_match", MaxLength: 9, ID: 2, Userdata: []byte{0, 0x1f}, Pause: true, Meter: 4,
		},
	} {
		assert.Equal(t, openflow.Actions{want}, tripBridge(t, "table=0, actions="+text).Tables[0][0].Actions)
		assert.Equal(t, text, want.String())
	}
}
