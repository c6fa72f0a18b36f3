package kubectl

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

func TestPoliciesAreReadWithJustThePodsInQuestion(t *testing.T) {
	api := newStandIn()
	_, err := api.client().Policies(t.Context(), []string{"demo/web"})
	require.ErrorContains(t, err, "networkpolicies", "a list that is forbidden is not an empty one")

	api = newStandIn()
	api.answers[networkPolicies] = fixture.List()
	cluster, err := api.client().Policies(t.Context(), []string{"demo/web", "demo/db", "demo/web", "--all/x"})
	require.NoError(t, err)
	assert.Equal(t, []string{"demo"}, cluster.Listed)
	assert.ElementsMatch(t, []string{
		"kubectl get pods -n demo --field-selector=metadata.name=db --chunk-size=500 -o json",
		"kubectl get pods -n demo --field-selector=metadata.name=web --chunk-size=500 -o json",
		"kubectl get networkpolicies.networking.k8s.io -n demo --chunk-size=500 -o json",
		"kubectl get namespaces --field-selector=metadata.name=demo --chunk-size=500 -o json",
	}, api.asked)
}

func TestManyPodsCostFewRequests(t *testing.T) {
	var pods []string
	for i := range 100 {
		pods = append(pods, fmt.Sprint("demo/web-", i))
	}
	policy := `{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"namespace":"demo","name":"p"}}`
	for list, requests := range map[string]int{fixture.List(): 1, fixture.List(policy): 3} {
		api := newStandIn()
		api.answers[networkPolicies] = list
		cluster, err := api.client().Policies(t.Context(), pods)
		require.NoError(t, err)
		assert.Len(t, api.asked, requests)
		_, all := cluster.PoliciesIn("other")
		assert.True(t, all)
	}
}
