package openflow_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/paste"
)

func tripBridge(t *testing.T, dump string) *openflow.Bridge {
	t.Helper()
	bridge := openflow.NewBridge()
	require.NoError(t, paste.Parse(strings.NewReader("OFPST_FLOW reply (OF1.5) (xid=0x2):\n"+dump+"\n"), bridge, paste.Options{}))
	return bridge
}

func tcpFrame(from, to string) openflow.Frame {
	tuple := openflow.Tuple{Protocol: 6, Src: netip.MustParseAddrPort(from), Dst: netip.MustParseAddrPort(to)}
	return openflow.Frame{Tuple: tuple, SrcMAC: 0xa1, DstMAC: 0xb2, Port: 1}
}

func sendPacket(trip *openflow.Trip, p openflow.Packet) (exits []string) {
	trip.Send(&p)
	for i := range trip.Exits {
		f := trip.Exits[i].Frame()
		exits = append(exits, fmt.Sprintf("%d %s>%s", f.Port, f.Src, f.Dst))
	}
	return exits
}

func TestTripPerformsActionsAsOpenVSwitchDoes(t *testing.T) {
	const unchanged = " 10.0.0.1:1000>10.0.0.2:80"
	for name, c := range map[string]struct {
		flows string
		exits []string
	}{
		"output goes on":           {"actions=output:2,output:3", []string{"2" + unchanged, "3" + unchanged}},
		"not to the input port":    {"actions=output:1", nil},
		"unless asked by name":     {"actions=IN_PORT", []string{"1" + unchanged}},
		"the first of a failover":  {"actions=bundle(eth_src,0,active_backup,ofport,members:4,5)", []string{"4" + unchanged}},
		"a clone's edits are lost": {"ip actions=clone(set_field:10.0.0.9->ip_dst,output:2),output:3", []string{"2 10.0.0.1:1000>10.0.0.9:80", "3" + unchanged}},
		"a clone has its own stack": {
			"ip actions=push:NXM_OF_IP_SRC[],clone(pop:NXM_NX_REG0[]),pop:NXM_OF_IP_DST[],output:2", []string{"2 10.0.0.1:1000>10.0.0.1:80"},
		},
		"an empty stack is passed over": {"actions=pop:NXM_NX_REG0[],output:2", []string{"2 10.0.0.1:1000>10.0.0.2:80"}},
		"a first packet is small": {
			"actions=set_field:0x1->reg0,check_pkt_larger(1400)->NXM_NX_REG0[0],goto_table:1\ntable=1, reg0=0 actions=output:2", []string{"2" + unchanged},
		},
		"untracked after ct": {
			"ip actions=ct(commit,zone=1),resubmit(,1)\ntable=1, ct_state=-trk actions=output:2", []string{"2" + unchanged},
		},
		"a range of source ports keeps the first": {
			"ip actions=ct(commit,table=1,nat(src=10.9.9.9:5000-6000,random))\ntable=1, ct_state=+snat+trk actions=output:2", []string{"2 10.9.9.9:5000>10.0.0.2:80"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			trip := &openflow.Trip{Bridge: tripBridge(t, "table=0, "+c.flows)}
			trip.Start()
			assert.Equal(t, c.exits, sendPacket(trip, tcpFrame("10.0.0.1:1000", "10.0.0.2:80").Opening()))
			assert.Empty(t, trip.Opaque)
		})
	}
}

func TestTripSaysWhyNothingLeft(t *testing.T) {
	send := func(flows string) *openflow.Trip {
		trip := &openflow.Trip{Bridge: tripBridge(t, flows)}
		trip.Start()
		assert.Empty(t, sendPacket(trip, tcpFrame("10.0.0.1:1000", "10.0.0.2:80").Opening()))
		return trip
	}
	assert.True(t, send("table=0, actions=resubmit(,0)").Looped)
	assert.Equal(t, "NORMAL", send("table=0, actions=NORMAL").Opaque)
	assert.Equal(t, "group:3", send("table=0, actions=group:3").Opaque)
	assert.Equal(t, openflow.Step{Table: 7}, send("table=0, actions=resubmit(,7)").End.Step)
}

const balancingFlows = `
table=0, ip actions=ct(table=1,zone=5,nat)
table=0, ipv6 actions=ct(table=1,zone=5,nat)
table=1, priority=120,ct_state=+new+trk,tcp,nw_dst=10.96.0.1,tp_dst=80 actions=group:1
table=1, priority=120,ct_state=+new+trk,tcp,nw_dst=10.96.0.2,tp_dst=80 actions=group:2
table=1, priority=120,ct_state=+new+trk,tcp6,ipv6_dst=fd02::1,tp_dst=80 actions=group:3
table=1, priority=100,ct_state=+est+rpl+trk,ct_mark=0x2 actions=output:1
table=2, priority=24,ip,nw_dst=10.1.0.0/24 actions=output:2
table=2, priority=24,ip,nw_dst=10.1.1.0/24 actions=output:3
table=2, priority=32,ip,nw_dst=10.1.0.66 actions=drop
table=2, priority=40,tcp,tp_dst=9999 actions=drop
table=2, priority=1,ipv6 actions=output:4
group_id=1,type=select,bucket=actions=ct(commit,table=2,zone=5,nat(dst=10.1.0.5:8080),exec(set_field:0x2->ct_mark)),bucket=actions=ct(commit,table=2,zone=5,nat(dst=10.1.1.5:8080),exec(set_field:0x2->ct_mark))
group_id=2,type=select,bucket=actions=ct(commit,table=2,zone=5,nat(dst=10.1.0.6:8080),exec(set_field:0x2->ct_mark)),bucket=actions=ct(commit,table=2,zone=5,nat(dst=10.1.0.66:8080),exec(set_field:0x2->ct_mark)),bucket=actions=ct(commit,table=2,zone=5,nat(dst=10.1.0.7:9999),exec(set_field:0x2->ct_mark)),bucket=actions=ct(commit,table=2,zone=6,nat(dst=10.1.0.8:8080),exec(set_field:0x2->ct_mark))
group_id=3,type=select,bucket=actions=ct(commit,table=2,zone=5,nat(dst=[fd00::5]:8080),exec(set_field:0x2->ct_mark))`

func TestTripTakesEachBucketAndTranslatesItsReply(t *testing.T) {
	trip := &openflow.Trip{Bridge: tripBridge(t, balancingFlows)}
	ways := func(from, to string) (seen []string) {
		trip.Start()
		for more := true; more; more = trip.NextWay() {
			seen = append(seen, sendPacket(trip, tcpFrame(from, to).Opening())...)
			seen = append(seen, sendPacket(trip, trip.Exits[0].Frame().Reply().Answering())...)
		}
		return seen
	}
	assert.Equal(t, []string{
		"2 10.0.0.1:1000>10.1.0.5:8080", "1 10.96.0.1:80>10.0.0.1:1000",
		"3 10.0.0.1:1000>10.1.1.5:8080", "1 10.96.0.1:80>10.0.0.1:1000",
	}, ways("10.0.0.1:1000", "10.96.0.1:80"))
	assert.Equal(t, []string{"4 [fd00::1]:1000>[fd00::5]:8080", "1 [fd02::1]:80>[fd00::1]:1000"}, ways("[fd00::1]:1000", "[fd02::1]:80"))

	trip.Backend = netip.MustParseAddrPort("10.1.1.5:8080")
	assert.Len(t, ways("10.0.0.1:1000", "10.96.0.1:80"), 2, "only that backend's bucket")
	assert.Empty(t, sendPacket(trip, tcpFrame("10.1.1.5:8080", "10.0.0.1:1000").Answering()), "the connections are forgotten")
}

func TestARecordingAppliesOnlyWhereTheFlowsDoTheSame(t *testing.T) {
	endpoints := func(vip, backend string) openflow.Endpoints {
		return openflow.Endpoints{VIP: netip.MustParseAddrPort(vip), Backend: netip.MustParseAddrPort(backend)}
	}
	var recording openflow.Recording
	first := endpoints("10.96.0.1:80", "10.1.0.5:8080")
	trip := &openflow.Trip{Bridge: tripBridge(t, balancingFlows), Backend: first.Backend}
	recording.Begin(trip, first)
	trip.Start()
	sendPacket(trip, tcpFrame("10.0.0.1:1000", "10.96.0.1:80").Opening())
	recording.Record(&trip.Leg)
	require.Len(t, sendPacket(trip, trip.Exits[0].Frame().Reply().Answering()), 1)
	recording.Record(&trip.Leg)

	assert.True(t, recording.AppliesTo(endpoints("10.96.0.2:80", "10.1.0.6:8080")))
	for why, other := range map[string]openflow.Endpoints{
		"another route":            endpoints("10.96.0.1:80", "10.1.1.5:8080"),
		"a flow for its address":   endpoints("10.96.0.2:80", "10.1.0.66:8080"),
		"a flow for its port":      endpoints("10.96.0.2:80", "10.1.0.7:9999"),
		"another zone":             endpoints("10.96.0.2:80", "10.1.0.8:8080"),
		"a VIP without a flow":     endpoints("10.96.0.3:80", "10.1.0.5:8080"),
		"a backend with no bucket": endpoints("10.96.0.2:80", "10.1.0.9:8080"),
	} {
		assert.False(t, recording.AppliesTo(other), why)
	}
	assert.True(t, recording.AppliesTo(first))
}

func TestAlwaysWins(t *testing.T) {
	const drop = "table=0, priority=10,ip,nw_dst=10.0.0.2 actions=drop\n"
	const clauses = "table=0, priority=20,ip,nw_src=10.7.0.1 actions=conjunction(1,1/2)\ntable=0, priority=20,conj_id=1 actions=output:2\n"
	for flows, want := range map[string]bool{
		drop: true,
		"table=0, priority=10,ip,nw_src=10.0.0.1 actions=drop":                            false,
		drop + "table=0, priority=20,ip,nw_src=10.7.0.1 actions=output:2":                 false,
		drop + "table=0, priority=200,ip,nw_src=10.7.0.1 actions=output:2":                true, // above the ceiling
		drop + "table=0, priority=20,ip,nw_src=10.7.0.1,nw_dst=10.0.0.3 actions=output:2": true,
		drop + clauses + "table=0, priority=20,tcp,tp_dst=80 actions=conjunction(1,2/2)":  false,
		drop + clauses + "table=0, priority=20,tcp,tp_dst=81 actions=conjunction(1,2/2)":  true,
	} {
		bridge, packet := tripBridge(t, flows), tcpFrame("10.0.0.1:1000", "10.0.0.2:80").Opening()
		winner := bridge.Winner(0, &packet)
		packet.Forget(openflow.SenderFields...)
		assert.Equal(t, want, bridge.AlwaysWins(winner, &packet, func(f *openflow.Flow) bool { return f.Priority > 100 }), flows)
	}
}

func TestSolicitations(t *testing.T) {
	trip := &openflow.Trip{Bridge: tripBridge(t, `
table=0, arp,dl_dst=ff:ff:ff:ff:ff:ff,arp_tpa=10.0.0.2,arp_op=1 actions=set_field:2->arp_op,set_field:10.0.0.2->arp_spa,IN_PORT
table=0, icmp6,dl_dst=33:33:ff:12:34:56,ipv6_dst=ff02::1:ff12:3456,nw_ttl=255,icmp_type=135,nd_target=fd00::12:3456 actions=output:2`)}
	require.Len(t, sendPacket(trip, tcpFrame("10.0.0.1:0", "10.0.0.2:0").Solicitation()), 1)
	assert.True(t, trip.Exits[0].Packet.GivesMACOf(netip.MustParseAddr("10.0.0.2")))
	assert.Len(t, sendPacket(trip, tcpFrame("[fd00::1]:0", "[fd00::12:3456]:0").Solicitation()), 1)
}

func TestAnAdvertisementGoesToWhoeverAsked(t *testing.T) {
	trip := &openflow.Trip{Bridge: tripBridge(t, `
table=0, arp,dl_dst=00:00:00:00:00:b2,arp_op=2,arp_spa=10.0.0.2,arp_tpa=10.0.0.1,arp_tha=00:00:00:00:00:b2 actions=output:2
table=0, icmp6,dl_dst=00:00:00:00:00:b2,ipv6_dst=fd00::1,icmp_type=136,nd_tll=00:00:00:00:00:a1 actions=output:2`)}
	for owner, asker := range map[string]string{"10.0.0.2:0": "10.0.0.1:0", "[fd00::2]:0": "[fd00::1]:0"} {
		require.Len(t, sendPacket(trip, tcpFrame(owner, asker).Advertising()), 1)
		addr := netip.MustParseAddrPort(owner).Addr()
		assert.True(t, trip.Exits[0].Packet.GivesMACOf(addr))
		assert.Equal(t, addr, trip.Exits[0].Packet.Sender())
	}
}

func TestATranslatedPacketIsKnownAgainUntilItIsCleared(t *testing.T) {
	for clear, want := range map[string]string{"": "2", "ct_clear,": "3"} {
		trip := &openflow.Trip{Bridge: tripBridge(t, `
table=0, tcp actions=ct(commit,table=1,zone=5,nat(dst=10.1.0.5:8080),exec(set_field:0x2->ct_mark))
table=1, tcp actions=`+clear+`ct(table=2,zone=5)
table=2, priority=2,ct_mark=0x2 actions=output:2
table=2, priority=1 actions=output:3`)}
		trip.Start()
		exits := sendPacket(trip, tcpFrame("10.0.0.1:1000", "10.96.0.1:80").Opening())
		assert.Equal(t, []string{want + " 10.0.0.1:1000>10.1.0.5:8080"}, exits, clear)
	}
}

func TestSNATWithoutAnAddressAvoidsAClashOfPorts(t *testing.T) {
	trip := &openflow.Trip{Bridge: tripBridge(t, `
table=0, tcp actions=ct(commit,table=1,zone=5,nat(dst=10.1.0.5:8080))
table=1, tcp actions=ct_clear,ct(commit,table=2,zone=5,nat(src))
table=2, tcp actions=output:2`)}
	trip.Start()
	exits := sendPacket(trip, tcpFrame("10.0.0.1:1000", "10.96.0.1:80").Opening())
	assert.Equal(t, []string{"2 10.0.0.1:1001>10.1.0.5:8080"}, exits)
}
