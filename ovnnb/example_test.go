package ovnnb_test

import (
	"fmt"

	"github.com/ovnverify/ovnverify/ovnnb"
)

func ExampleParseVIP() {
	fmt.Println(ovnnb.ParseVIP("[FD00:0::1]:80", "[fd01::5]:8080,[fd01::6]:8080").Backends)
	fmt.Println(ovnnb.ParseVIP("10.96.0.1:80", "10.244.0.5:8080, 10.244.0.6:8080").Problem)
	// Output:
	// [[fd01::5]:8080 [fd01::6]:8080]
	// the backend " 10.244.0.6:8080" has a space beside it
}

func ExampleLoadBalancer_Expand() {
	nodePort := ovnnb.LoadBalancer{Template: true}
	vip, _ := nodePort.Expand(ovnnb.VIP{Key: "^NODEIP:30080", Value: "^BACKENDS"},
		map[string]string{"NODEIP": "192.0.2.1", "BACKENDS": "10.244.0.5:8080"})
	fmt.Println(vip.Addr, vip.Backends)
	// Output: 192.0.2.1:30080 [10.244.0.5:8080]
}
