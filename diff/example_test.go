package diff_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
	"github.com/ovnverify/ovnverify/ovsflow"
)

// A tool that already holds the intent and a dump needs no sockets.
func Example() {
	web := &ovnnb.LoadBalancer{Service: "demo/web", VIPs: []ovnnb.VIP{ovnnb.ParseVIP("10.96.0.1:80", "10.244.0.5:8080")}}
	balancers := []*ovnnb.LoadBalancer{web}
	dump, err := ovsflow.Parse(strings.NewReader(`
		table=0, priority=0 actions=drop
		table=8, priority=0,ip,metadata=0x1 actions=ct(table=9,zone=NXM_NX_REG13[0..15],nat)
		table=9, priority=120,ct_state=+new+trk,tcp,metadata=0x1,nw_dst=10.96.0.1,tp_dst=80 actions=controller(userdata=00.00.00.16)
		table=10, priority=0 actions=drop`))
	if err != nil {
		log.Fatal(err)
	}
	in := diff.Input{
		Intent: &ovnnb.Intent{LoadBalancers: balancers, Datapaths: []ovnnb.Datapath{{Name: "node1", LoadBalancers: balancers}}},
		Placement: &ovnsb.Placement{
			Datapaths: []ovnsb.Datapath{{Name: "node1", Key: 1}},
			Stages:    []ovnsb.Stage{{Name: "ls_in_pre_stateful", Table: 8}, {Name: "ls_in_lb", Table: 9}},
		},
		Dump: dump,
	}

	expected, err := diff.Expected(in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(expected[0].Group.Backends, expected[0].Group)
	report, err := diff.Compare(in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Findings[0])
	// Output:
	// [10.244.0.5:8080] select by dp_hash, zone NXM_NX_REG13[0..15], marks 0x2, then table 10
	// demo/web tcp 10.96.0.1:80 on node1: punted: new connections are sent to the controller, which rejects them
}
