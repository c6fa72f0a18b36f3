package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/ovnnb"
)

func TestNoRemedyEditsAPlatformsRow(t *testing.T) {
	for want, rows := range map[string][]ovnnb.LoadBalancer{
		separateServices.ID:  {{Name: "Service_demo/web_TCP_cluster", Service: "demo/web"}},
		RemoveDuplicate.ID:   {{Name: "web"}, {Name: "Service_of_mine"}},
		leaveRowToKubeOVN.ID: {{Name: "cluster-tcp-loadbalancer", Service: "demo/web"}, {Name: "vpc-red-udp-load"}},
		leaveRowToOctavia.ID: {{Name: "0f1e", OctaviaID: "0f1e"}},
	} {
		for _, lb := range rows {
			assert.Equal(t, want, RemoveDuplicate.For(&lb).ID, lb.Name)
		}
	}
}
