package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/ovnnb"
)

func TestOnlyRowsOfOVNKubernetesGetTheServicesRemedy(t *testing.T) {
	for want, rows := range map[string][]ovnnb.LoadBalancer{
		separateServices.ID: {{Name: "Service_demo/web_TCP_cluster", Service: "demo/web"}},
		RemoveDuplicate.ID:  {{Name: "web"}, {Name: "Service_of_mine"}, {Name: "cluster-tcp-loadbalancer", Service: "demo/web"}},
	} {
		for _, lb := range rows {
			assert.Equal(t, want, RemoveDuplicate.For(&lb).ID, lb.Name)
		}
	}
}
