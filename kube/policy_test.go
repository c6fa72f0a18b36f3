package kube_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/netpol"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/kube"
)

const policyHead = `{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"namespace":"shop",`

var policyObjects = []string{
	policyHead + `"name":"db"},"spec":{"podSelector":{"matchLabels":{"app":"db"}},"policyTypes":["Ingress"],"ingress":[{
	  "from":[{"namespaceSelector":{"matchLabels":{"team":"a"}},"podSelector":{}},{"ipBlock":{"cidr":"10.0.0.0/8","except":["10.1.0.0/16"]}}],
	  "ports":[{"port":"sql"},{"port":80,"endPort":90,"protocol":"UDP"},{}]}]}}`,
	`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop","labels":{"kubernetes.io/metadata.name":"shop","team":"a","owner":"secret"}}}`,
	`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":"db","labels":{"app":"db","owner":"secret"}},
	  "spec":{"containers":[{"ports":[{"name":"sql","containerPort":5432},{"containerPort":80}]}]},
	  "status":{"podIP":"10.0.0.1","podIPs":[{"ip":"10.0.0.1"},{"ip":"fd00::1"}]}}`,
	`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":"host"},"spec":{"hostNetwork":true},"status":{"podIP":"192.0.2.1"}}`,
	`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":"done"},"status":{"phase":"Succeeded","podIP":"10.0.0.1"}}`,
	`{"apiVersion":"projectcalico.org/v3","kind":"NetworkPolicy","metadata":{"namespace":"shop","name":"other"},"spec":{"selector":"all()"}}`,
}

func rewritten(t *testing.T, o *kube.Objects) (*kube.Objects, string) {
	var text strings.Builder
	require.NoError(t, o.WriteJSON(&text))
	return parse(t, text.String()), text.String()
}

func TestPoliciesAreWrittenWithJustTheLabelsThatTheySelectBy(t *testing.T) {
	o := parse(t, fixture.List(policyObjects...))
	again, text := rewritten(t, o)
	assert.NotContains(t, text, "secret")
	assert.Empty(t, o.Malformed)

	c := netpol.Of(again)
	require.Len(t, c.Policies, 1)
	assert.False(t, c.Policies[0].Opaque)
	assert.Equal(t, netpol.Of(o).Policies, c.Policies)
	assert.Equal(t, []string{"shop"}, c.Listed)
	assert.Equal(t, []netpol.Pod{{
		Meta: netpol.Meta{Namespace: "shop", Name: "db"}, Labels: map[string]string{"app": "db"},
		IPs: addrs("10.0.0.1", "fd00::1"), Ports: []netpol.ContainerPort{{Name: "sql", Number: 5432}},
	}}, c.Pods)
	assert.Equal(t, []netpol.Namespace{{Meta: netpol.Meta{Name: "shop"}, Labels: map[string]string{"team": "a"}}}, c.Namespaces)
}

// They have lost labels, so policies from another file would misjudge them.
func TestPodsThatWereWrittenWithoutPoliciesAreNotJudged(t *testing.T) {
	again, _ := rewritten(t, parse(t, fixture.List(policyObjects[1:]...)))
	require.NotEmpty(t, again.Pods)
	assert.Empty(t, netpol.Of(again).Pods)
	assert.Empty(t, netpol.Of(again).Namespaces)
}

func TestAPolicyThatCannotBeReadIsOpaque(t *testing.T) {
	for _, rest := range []string{
		`},"spec":{"ingress":[{"ports":[{"port":70000}]}]}}`,
		`},"spec":{"ingress":[{"from":[{"ipBlock":{"cidr":"all"}}]}]}}`,
		`,"resourceVersion":"7"},"spec":{"ingress":[{}]}}`,
		`,"annotations":{"ovn.kubernetes.io/network_policy_for":"shop/net1"}},"spec":{"policyTypes":["Ingress"]}}`,
	} {
		o := parse(t, fixture.List(policyHead+`"name":"p"`+rest))
		assert.Empty(t, o.Malformed, rest)
		assert.True(t, netpol.Of(o).Policies[0].Opaque, rest)
	}
}

func TestOnlyAWholeListSaysThatThereIsNoOtherPolicy(t *testing.T) {
	shop := policyObjects[0]
	bank := strings.Replace(shop, `"shop"`, `"bank"`, 1)
	for text, want := range map[string][]string{
		shop:                     nil,
		fixture.List(shop):       {"shop"},
		fixture.List(shop, bank): {netpol.AllNamespaces},
		`{"items":[` + shop + `],"metadata":{"continue":"more"}}`: nil,
	} {
		assert.Equal(t, want, netpol.Of(parse(t, text)).Listed)
	}
}
