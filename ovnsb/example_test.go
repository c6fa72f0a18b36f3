package ovnsb_test

import (
	"fmt"

	"github.com/ovnverify/ovnverify/ovnsb"
)

// A pod makes its switch local, and so the router that the switch is patched to.
func ExamplePlacement_Local() {
	placement := ovnsb.Placement{Ports: []ovnsb.Port{
		{Name: "pod", Datapath: 1, Chassis: []string{"node1"}},
		{Name: "to-router", Type: "patch", Datapath: 1, Options: map[string]string{"peer": "to-switch"}},
		{Name: "to-switch", Type: "patch", Datapath: 2, Options: map[string]string{"peer": "to-router"}},
		{Name: "other-pod", Datapath: 3, Chassis: []string{"node2"}},
	}}
	fmt.Println(placement.Local("node1", nil))
	// Output: [1 2]
}
