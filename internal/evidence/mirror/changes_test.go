package mirror

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/paste"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// node has a pod at 10.1.0.1 and a router at 192.0.2.1, which is a VIP too.
func node(vips ...string) version {
	lb := &ovnnb.LoadBalancer{UUID: "lb"}
	for _, entry := range vips {
		key, value, _ := strings.Cut(entry, "=")
		lb.VIPs = append(lb.VIPs, ovnnb.ParseVIP(key, value))
	}
	return version{chassis: "here", intent: &ovnnb.Intent{LoadBalancers: []*ovnnb.LoadBalancer{lb}}, placement: &ovnsb.Placement{Ports: []ovnsb.Port{
		{Chassis: []string{"here"}, Addresses: []string{"0a:00:00:00:00:01 10.1.0.1"}},
		{Chassis: []string{"there"}, Addresses: []string{"0a:00:00:00:00:02 10.2.0.1"}},
		{Type: "l3gateway", Addresses: []string{"0a:00:00:00:00:03 192.0.2.1/24"}},
	}}}
}

func (c Changes) list() string {
	return fmt.Sprint(slices.SortedFunc(maps.Keys(c.Addresses), netip.Addr.Compare), c.Shared)
}

func TestWhatAFlowCanTouch(t *testing.T) {
	now := node("172.30.0.1:80=10.1.0.1:80", "172.30.0.2:80=10.2.0.1:80", "192.0.2.1:30080=10.2.0.2:80", "[fd02::1]:80=",
		"172.30.0.3:80=172.30.0.4:80", "172.30.0.4:80=10.2.0.4:80")
	for match, want := range map[string]string{
		"tcp,nw_dst=172.30.0.1,tp_dst=80":                    "[172.30.0.1] false",
		"ip,reg0=0xac1e0002":                                 "[172.30.0.2] false",
		"ipv6,ipv6_dst=fd02::1":                              "[fd02::1] false",
		"ip,nw_dst=172.30.0.9":                               "[172.30.0.9] true",
		"ip,nw_dst=10.2.0.1":                                 "[10.2.0.1 172.30.0.2] false",
		"ip,reg1=0xac1e0001,nw_src=10.1.0.1,nw_dst=10.1.0.1": "[10.1.0.1 172.30.0.1] false",
		"ip,nw_dst=10.1.0.1":                                 "[10.1.0.1 172.30.0.1] true",
		"tcp,nw_dst=192.0.2.1,tp_dst=30080":                  "[192.0.2.1] true",
		"ip,nw_dst=172.30.0.0/16":                            "[] true",
		"ip,reg0=0x0a020001":                                 "[10.2.0.1 172.30.0.2] true",
		"ip,nw_src=10.2.0.4":                                 "[10.2.0.4 172.30.0.3 172.30.0.4] false",
		"ip,reg0=0x1":                                        "[0.0.0.1] true",
	} {
		bridge := openflow.NewBridge()
		require.NoError(t, paste.Parse(strings.NewReader(" cookie=0x0, table=9, priority=1,"+match+" actions=drop\n"), bridge, paste.Options{}))
		assert.Equal(t, want, changesBetween(now, now, nil, []wire.Change{{Flow: bridge.Tables[9][0]}}).list(), match)
	}
}

func TestWhatALoadBalancerCanTouch(t *testing.T) {
	before := node("172.30.0.1:80=10.2.0.1:80", "172.30.0.2:80=10.2.0.2:80", "172.30.0.3:80=")
	after := node("172.30.0.1:80=10.2.0.1:80", "172.30.0.2:80=10.2.0.3:80", "web=")
	touched := func(onlyVIPs bool) Changes {
		c := changesBetween(before, after, nil, nil)
		c.addBalancer(before, after, "lb", time.Unix(7, 0), onlyVIPs)
		return c
	}
	assert.Equal(t, "[invalid IP 172.30.0.2 172.30.0.3] false", touched(true).list())
	assert.Equal(t, time.Unix(7, 0), touched(true).Asked[netip.MustParseAddrPort("172.30.0.2:80")])
	assert.Equal(t, "[invalid IP 172.30.0.1 172.30.0.2 172.30.0.3] false", touched(false).list())
	after.intent.LoadBalancers[0].Affinity = true
	assert.Equal(t, "[invalid IP 10.2.0.3 172.30.0.2 172.30.0.3] false", touched(true).list())

	assert.Equal(t, []string{"a", "d"}, without([]string{"a", "c", "d"}, []string{"b", "c"}))
}

// rowChange takes two versions of a row, as a database file has them.
func rowChange(t *testing.T, table, before, after string) ovsdb.Change {
	t.Helper()
	const text, set = `{"type":"string"}`, `{"type":{"key":"string","min":0,"max":"unlimited"}}`
	var file strings.Builder
	for _, record := range []string{
		fmt.Sprintf(`{"name":"db","tables":{%q:{"columns":{"name":%s,"ip":%[2]s,"vips":%[2]s,"load_balancer":%s,`+
			`"external_ids":{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}}}}}`, table, text, set),
		fmt.Sprintf(`{%q:{"earlier":%s,"lb":%s}}`, table, before, after),
	} {
		fmt.Fprintf(&file, "OVSDB JSON %d %x\n%s\n", len(record)+1, sha1.Sum([]byte(record+"\n")), record)
	}
	s, err := ovsdb.ReadFile(strings.NewReader(file.String()), "db", []ovsdb.Query{{Table: table, Columns: []string{"name", "ip", "vips", "load_balancer", "external_ids"}}})
	require.NoError(t, err)
	return ovsdb.Change{Table: table, Old: s.Rows(table)[0], New: s.Rows(table)[1]}
}

func TestWhatARowCanTouch(t *testing.T) {
	before := node("172.30.0.1:80=10.2.0.1:80", "172.30.0.2:80=10.2.0.2:80")
	after := node("172.30.0.1:80=10.2.0.1:80", "172.30.0.2:80=")
	for _, c := range [][4]string{
		{"Load_Balancer", `{"vips":"a"}`, `{"vips":"b"}`, "[172.30.0.2] false"},
		{"Load_Balancer", `{"name":"a"}`, `{"name":"b"}`, "[172.30.0.1 172.30.0.2] false"},
		{"Logical_Switch", `{"load_balancer":"other"}`, `{"load_balancer":["set",["lb","other"]]}`, "[172.30.0.1 172.30.0.2] false"},
		{"Service_Monitor", `{"ip":"10.2.0.1"}`, `{"ip":"10.2.0.1","name":"b"}`, "[10.2.0.1 172.30.0.1] false"},
		{"Bridge", `{}`, `{"external_ids":["map",[["ovn-nb-cfg","2"]]]}`, "[] false"},
		{"Bridge", `{}`, `{"external_ids":["map",[["ct-zone-pod","2"]]]}`, "[] true"},
		{"Port_Binding", `{"name":"a"}`, `{"name":"b"}`, "[] true"},
	} {
		assert.Equal(t, c[3], changesBetween(before, after, []ovsdb.Change{rowChange(t, c[0], c[1], c[2])}, nil).list(), c)
	}
}

func TestWhatAGatewayFlowCanTouch(t *testing.T) {
	now := node("172.30.0.1:80=10.2.0.1:80", "198.51.100.1:80=10.2.0.1:80", "192.0.2.1:30080=10.2.0.1:80")
	for match, want := range map[string]string{
		"tcp,in_port=1,tp_dst=30080":                  "[192.0.2.1] false",
		"tcp,in_port=2,tp_src=30080":                  "[192.0.2.1] false",
		"tcp,in_port=1,nw_dst=198.51.100.1,tp_dst=80": "[198.51.100.1] false",
		"arp,in_port=1,arp_tpa=198.51.100.1":          "[198.51.100.1] false",
		"tcp,in_port=LOCAL,tp_src=80":                 "[] true",
		"ip,in_port=2,nw_src=192.0.2.1":               "[] true",
		"ip,in_port=LOCAL,nw_dst=172.30.0.0/16":       "[] true",
	} {
		bridge := openflow.NewBridge()
		dump := " cookie=0x0, table=9, priority=1," + match + " actions=drop\n"
		require.NoError(t, paste.Parse(strings.NewReader(dump), bridge, paste.Options{}))
		changes := changesBetween(now, now, nil, nil)
		changes.addGatewayFlows(now, []wire.Change{{Flow: bridge.Tables[9][0]}})
		assert.Equal(t, want, changes.list(), match)
	}
}
