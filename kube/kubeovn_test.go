package kube_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/kube"
)

func TestKubeOVNsObjectsAreReadAndWritten(t *testing.T) {
	objects, err := kube.Parse(strings.NewReader(`{"kind":"List","items":[
		{"apiVersion":"kubeovn.io/v1","kind":"Subnet","metadata":{"name":"a"},"spec":{"vpc":"red","enableLb":true,"natOutgoing":true}},
		{"apiVersion":"kubeovn.io/v1","kind":"Subnet","metadata":{"name":"b","annotations":{"ovn.kubernetes.io/bgp":"true"}},
			"spec":{"enableLb":null,"natOutgoing":true}},
		{"apiVersion":"example.com/v1","kind":"Subnet","metadata":{"name":"other"},"spec":{"vpc":{}}},
		{"apiVersion":"v1","kind":"Service","spec":{"clusterIP":"None"},"metadata":{"namespace":"red","name":"rule",
			"annotations":{"ovn.kubernetes.io/router_lb_vip":"192.0.2.1"}}}]}`))
	require.NoError(t, err)
	var written bytes.Buffer
	require.NoError(t, objects.WriteJSON(&written))
	again, err := kube.Parse(&written)
	require.NoError(t, err)

	for _, o := range []*kube.Objects{objects, again} {
		assert.Empty(t, o.Malformed)
		require.Len(t, o.Subnets, 2)
		assert.Equal(t, "red", o.Subnets[0].VPC)
		assert.True(t, o.Subnets[0].EnableLB)
		assert.False(t, o.Subnets[1].EnableLB)
		assert.True(t, o.Subnets[0].Masqueraded)
		assert.False(t, o.Subnets[1].Masqueraded)
		assert.True(t, o.Services[0].RouterRule)
	}
}
