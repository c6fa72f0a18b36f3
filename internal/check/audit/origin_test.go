package audit

import (
	"crypto/sha1"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

func TestOwners(t *testing.T) {
	const schema = `{"name":"db","tables":{"ACL":{"columns":{"name":{"type":"string"},` +
		`"external_ids":{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}}}}}`
	for ids, want := range map[string]string{
		`["k8s.ovn.org/owner-type","NetworkPolicy"],["k8s.ovn.org/name","shop:web"]`:   "NetworkPolicy shop/web",
		`["k8s.ovn.org/owner-type","NetpolNamespace"],["k8s.ovn.org/name","shop"]`:     "the NetworkPolicies of namespace shop",
		`["k8s.ovn.org/owner-type","AdminNetworkPolicy"],["k8s.ovn.org/name","guard"]`: "AdminNetworkPolicy guard",
		`["namespace","shop"],["policy","web"]`:                                        "NetworkPolicy shop/web",
		`["namespace","shop"],["pod","true"]`:                                          "Pod shop/web-1",
		`["pod","shop/web-1"]`:                                                         "Pod shop/web-1",
		`["parent","web.shop"]`:                                                        "Kube-OVN's port group or subnet web.shop",
		`["neutron:fip_id","f1"]`:                                                      "Neutron floating IP f1",
		`["neutron:device_id","d1"],["neutron:port_name",""]`:                          "Neutron port of device d1",
		`["neutron:router_name","r1"]`:                                                 "Neutron router r1",
		`["other","thing"]`:                                                            "",
	} {
		var file strings.Builder
		for _, record := range []string{schema, `{"ACL":{"0123abcd-":{"name":"blue.net_shop_web-1","external_ids":["map",[` + ids + `]]}}}`} {
			fmt.Fprintf(&file, "OVSDB JSON %d %x\n%s\n", len(record)+1, sha1.Sum([]byte(record+"\n")), record)
		}
		s, err := ovsdb.ReadFile(strings.NewReader(file.String()), "db", tables.AuditNorthbound(true))
		require.NoError(t, err)
		assert.Equal(t, want, newOrigins(s).byHint["0123abcd"].owner(), ids)
	}
}
