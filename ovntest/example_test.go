package ovntest_test

import (
	"fmt"

	"github.com/ovnverify/ovnverify/ovntest"
)

// A node needs a test's t, so this function is what one would call with it.
func ExampleNode_StageStaleReject() {
	postgres := ovntest.Service{Name: "demo/postgres", VIPs: map[string]string{"172.30.0.1:5432": "10.244.1.4:5432"}}
	_ = func(t ovntest.TB) {
		node := ovntest.Start(t, ovntest.Config{})
		node.StageStaleReject(postgres)
		if fate := node.Send(ovntest.Packet{To: "172.30.0.1:5432"}); !fate.Punted {
			t.Fatalf("the stale flow should punt; got %+v", fate)
		}
	}
	fmt.Println(postgres.LoadBalancer())
	// Output: Service_demo/postgres_TCP_cluster
}
