package ovsflow_test

import (
	"fmt"
	"log"
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/ovsflow"
)

func ExampleDump_Trace() {
	dump, err := ovsflow.Parse(strings.NewReader(`
		table=8, priority=100,ip,metadata=0x1 actions=ct(table=9,nat)
		table=9, priority=120,ct_state=+new+trk,tcp,nw_dst=10.96.0.1,tp_dst=80 actions=group:7
		group_id=7,type=select,bucket=weight:100,actions=ct(commit,table=10,nat(dst=10.244.0.5:8080))`))
	if err != nil {
		log.Fatal(err)
	}
	fate := dump.Trace(ovsflow.Packet{Metadata: 1, Protocol: 6, Destination: netip.MustParseAddrPort("10.96.0.1:80")}, 8, 9)
	group, _ := dump.Group(fate.Group)
	fmt.Println(fate.Outcome, fate.Flows[1].Match, group.Buckets[0].Backend)
	// Output: grouped [ct_state=+new+trk tcp nw_dst=10.96.0.1 tp_dst=80] 10.244.0.5:8080
}

func ExampleDump_Follow() {
	dump, err := ovsflow.Parse(strings.NewReader(`
		table=0, ip,in_port=1 actions=ct(table=1,nat)
		table=0, ip,in_port=2 actions=ct(table=1,nat)
		table=1, ct_state=+new+trk,tcp,nw_dst=10.96.0.1,tp_dst=80 actions=group:7
		table=1, ct_state=+rpl+trk actions=output:1
		table=2, ip,nw_dst=10.244.0.5 actions=output:2
		group_id=7,type=select,bucket=actions=ct(commit,table=2,nat(dst=10.244.0.5:8080)),bucket=actions=ct(commit,table=2,nat(dst=10.244.0.6:8080))`))
	if err != nil {
		log.Fatal(err)
	}
	client, vip := netip.MustParseAddrPort("10.244.0.3:40000"), netip.MustParseAddrPort("10.96.0.1:80")
	for _, way := range dump.Follow(ovsflow.Frame{Port: 1, Protocol: 6, Source: client, Destination: vip}) {
		if way.Reply == nil {
			fmt.Println(way.Request.Outcome)
			continue
		}
		fmt.Println("reaches", way.Request.Exits[0].Destination, "and the reply is from", way.Reply.Exits[0].Source)
	}
	// Output:
	// reaches 10.244.0.5:8080 and the reply is from 10.96.0.1:80
	// missed
}
