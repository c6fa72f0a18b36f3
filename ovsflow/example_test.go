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
