package analysis

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/ovnnb"
)

func TestOnlyRowsOfOVNKubernetesGetTheServicesRemedy(t *testing.T) {
	for want, rows := range map[string][]ovnnb.LoadBalancer{
		"service": {{Name: "Service_demo/web_TCP_cluster", Service: "demo/web"}},
		"row":     {{Name: "web"}, {Name: "Service_of_mine"}, {Name: "cluster-tcp-loadbalancer", Service: "demo/web"}},
	} {
		for _, lb := range rows {
			assert.Equal(t, want, ByOwner(&lb, "row", "service"), lb.Name)
		}
	}
}
