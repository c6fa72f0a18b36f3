package netpol

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	db = &Pod{
		Meta: Meta{Namespace: "shop", Name: "db"}, Labels: map[string]string{"app": "db"},
		Ports: []ContainerPort{{Name: "sql", Number: 5432}, {Name: "stats", Protocol: "UDP", Number: 5432}},
	}
	web     = &Pod{Meta: Meta{Namespace: "shop", Name: "web"}, Labels: map[string]string{"app": "web"}}
	visitor = &Pod{Meta: Meta{Namespace: "guest", Name: "web"}, Labels: map[string]string{"app": "web"}}
	nomad   = &Pod{Meta: Meta{Namespace: "unlisted", Name: "web"}}
)

// judge returns what one policy of the namespace shop says of a connection to port 5432.
func judge(t *testing.T, spec string, direction Direction, pod, peer *Pod) string {
	t.Helper()
	c := &Cluster{
		Policies:   []Policy{{Meta: Meta{Namespace: "shop", Name: "p"}}, {Meta: Meta{Namespace: "zoo", Name: "closed"}}},
		Namespaces: []Namespace{{Meta{Name: "guest"}, map[string]string{"team": "b"}}, {Meta{Name: "shop"}, nil}},
		Listed:     []string{"shop"},
	}
	require.NoError(t, json.Unmarshal([]byte(spec), &c.Policies[0].Spec))
	v := c.Judge(Connection{
		Direction: direction, Pod: pod, Peer: peer, PeerAddr: netip.MustParseAddr("10.1.2.3"), Protocol: "TCP", Port: 5432,
	})
	switch {
	case len(v.Allowing) > 0:
		return "allowed"
	case v.Partial:
		return "partial"
	case v.NeedsPeer:
		return "needs the peer"
	case len(v.Isolating) > 0:
		return "denied"
	}
	return "open"
}

func TestPeers(t *testing.T) {
	const app = `{"podSelector":{"matchExpressions":[{"key":%q,"operator":%q,"values":["web","api"]}]}}`
	for _, c := range []struct {
		from string
		peer *Pod
		want string
	}{
		{``, nil, "allowed"},
		{`{"podSelector":{}}`, web, "allowed"},
		{`{"podSelector":{}}`, visitor, "denied"},
		{`{"podSelector":{}}`, nil, "needs the peer"},
		{`{"podSelector":{"matchLabels":{"app":"web","tier":""}}}`, web, "denied"},
		{fmt.Sprintf(app, "app", "In"), web, "allowed"},
		{fmt.Sprintf(app, "app", "NotIn"), web, "denied"},
		{fmt.Sprintf(app, "tier", "NotIn"), web, "allowed"},
		{fmt.Sprintf(app, "tier", "Exists"), web, "denied"},
		{fmt.Sprintf(app, "tier", "DoesNotExist"), web, "allowed"},
		{`{"namespaceSelector":{}}`, nomad, "allowed"},
		{`{"namespaceSelector":{"matchLabels":{"team":"b"}}}`, visitor, "allowed"},
		{`{"namespaceSelector":{"matchLabels":{"team":"b"}}}`, web, "denied"},
		{`{"namespaceSelector":{"matchLabels":{"team":"b"}}}`, nomad, "partial"},
		{`{"namespaceSelector":{},"podSelector":{"matchLabels":{"app":"api"}}}`, visitor, "denied"},
		{`{"namespaceSelector":{}},{"podSelector":{"matchLabels":{"app":"api"}}}`, visitor, "allowed"},
		{`{"ipBlock":{"cidr":"10.0.0.0/8"}}`, nil, "allowed"},
		{`{"ipBlock":{"cidr":"10.0.0.0/8","except":["10.1.0.0/16"]}}`, nil, "denied"},
		{`{"ipBlock":{"cidr":"::/0"}}`, nil, "denied"},
	} {
		assert.Equal(t, c.want, judge(t, `{"ingress":[{"from":[`+c.from+`]}]}`, Ingress, db, c.peer), c.from)
	}
}

func TestPorts(t *testing.T) {
	for ports, want := range map[string]string{
		``:                                  "allowed",
		`{}`:                                "allowed",
		`{"protocol":"UDP"}`:                "denied",
		`{"port":80},{"port":5432}`:         "allowed",
		`{"port":5000}`:                     "denied",
		`{"port":5000,"endPort":5432}`:      "allowed",
		`{"port":5433,"endPort":6000}`:      "denied",
		`{"port":"sql"}`:                    "allowed",
		`{"port":"stats"}`:                  "denied",
		`{"port":"stats","protocol":"UDP"}`: "denied",
	} {
		assert.Equal(t, want, judge(t, `{"ingress":[{"ports":[`+ports+`]}]}`, Ingress, db, web), ports)
		assert.Equal(t, want, judge(t, `{"egress":[{"ports":[`+ports+`]}]}`, Egress, web, db), ports)
	}
	assert.Equal(t, "needs the peer", judge(t, `{"egress":[{"ports":[{"port":"sql"}]}]}`, Egress, web, nil))
}

func TestIsolation(t *testing.T) {
	for spec, want := range map[string][2]string{
		`{}`: {"denied", "open"},
		`{"podSelector":{"matchLabels":{"app":"web"}}}`: {"open", "open"},
		`{"egress":[{}]}`:                           {"denied", "allowed"},
		`{"policyTypes":["Egress"]}`:                {"open", "denied"},
		`{"policyTypes":["Ingress"],"egress":[{}]}`: {"denied", "open"},
	} {
		assert.Equal(t, want, [2]string{judge(t, spec, Ingress, db, web), judge(t, spec, Egress, db, web)}, spec)
	}
	assert.Equal(t, "partial", judge(t, `{}`, Ingress, visitor, web), "its namespace was not listed")
}
