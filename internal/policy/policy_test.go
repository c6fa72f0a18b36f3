package policy

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/internal/test/sample"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/kube"
)

const (
	shop = `switch lan
		pod lan shop_web 1 "0a:00:00:00:00:01 10.0.0.1"
		pod lan shop_db 2 "0a:00:00:00:00:02 10.0.0.2"
		addresses unused 192.0.2.1
		`
	packet = "tcp from 10.0.0.1 to 10.0.0.2:5432"

	ownerType = " external_ids:k8s.ovn.org/owner-type="
	ownerName = " external_ids:k8s.ovn.org/name="
	ingress0  = " external_ids:direction=Ingress external_ids:gress-index=0"
	ofPolicy  = ownerType + "NetworkPolicy" + ownerName + "shop:db-in"
	// isolated is ovn-kubernetes' default deny, and dbIn the group of a policy that is its cause.
	isolated = `group isolated shop_db
		acl isolated deny to-lport 1000 drop "outport == @isolated" tier=2 external_ids:type=defaultDeny` +
		ownerType + "NetpolNamespace\n"
	dbIn = "group dbin shop_db" + ofPolicy + "\n"
)

func allow(match string, more ...string) string {
	return `acl dbin allow to-lport 1001 allow-related "outport == @dbin && ` + match + `" tier=2` +
		ofPolicy + ingress0 + " " + strings.Join(more, " ") + "\n"
}

// A lab has a packet from shop_web to shop_db that met the flow of the ACL named "deny".
type lab struct {
	*evidence.Evidence
	network *topology.Network
	leg     *openflow.Leg
}

func newLab(t *testing.T, text string, objects ...string) *lab {
	t.Helper()
	l := &lab{Evidence: sample.Network(t, shop+text)}
	l.network = topology.New(l.Evidence)
	if len(objects) > 0 {
		var err error
		l.Kubernetes, err = kube.Parse(strings.NewReader(fixture.List(objects...)))
		require.NoError(t, err)
	}
	p := openflow.Frame{Tuple: openflow.Tuple{
		Protocol: 6, Src: netip.MustParseAddrPort("10.0.0.1:40000"), Dst: netip.MustParseAddrPort("10.0.0.2:5432"),
	}}.Opening()
	p.SetUint(openflow.Metadata, 1)
	p.SetUint(ovnflow.Inport, l.network.Ports["shop_web"].Key)
	p.SetUint(ovnflow.Outport, l.network.Ports["shop_db"].Key)
	for _, row := range l.Southbound.Rows("Logical_Flow") {
		if row.Get("external_ids", "acl") == "deny" {
			table := l.network.Stages().TableOf(row)
			flow := &openflow.Flow{Table: table, Priority: uint16(row.Int("priority")), Cookie: uint64(tables.Cookie(row.UUID))}
			end := openflow.Lookup{Step: openflow.Step{Table: table, Flow: flow}, Packet: p}
			l.leg = &openflow.Leg{Lookups: []openflow.Lookup{end}, End: end}
		}
	}
	require.NotNil(t, l.leg)
	return l
}

func (l *lab) judge() *Judge   { return NewJudge(l.network, l.Evidence) }
func (l *lab) explain() Answer { return l.judge().Explain(Stop{Leg: l.leg}) }

func TestTheDenyingPolicyIsNamed(t *testing.T) {
	const parent = " external_ids:parent=g"
	const toDB = "group g shop_db %s\n" + `acl g deny to-lport 100 drop "outport == @g" %s` + "\n"
	for _, c := range []struct{ rows, policies, reason string }{
		{
			fmt.Sprintf(toDB, "", ownerType+"AdminNetworkPolicy"+ownerName+"guests"+ingress0),
			"[AdminNetworkPolicy guests]", "ingress rule 0 of AdminNetworkPolicy guests denies " + packet,
		},
		{
			fmt.Sprintf(toDB, "", ownerType+"EgressFirewall"+ownerName+"shop external_ids:rule-index=1"),
			"[EgressFirewall shop/default]", "rule 1 of EgressFirewall shop/default denies " + packet,
		},
		{
			fmt.Sprintf(toDB, "external_ids:banp=default", "name=banp/default/ingress/IPv4/2"+parent),
			"[BaselineAdminNetworkPolicy default]", "ingress rule 2 of BaselineAdminNetworkPolicy default denies",
		},
		{
			fmt.Sprintf(toDB, "external_ids:cnp=no.guests", "name=cnp/no-guests/ingress/IPv4/0"+parent),
			"[ClusterNetworkPolicy no-guests]", "ingress rule 0 of",
		},
		{
			fmt.Sprintf(toDB, "external_ids:np=shop/np1st", "name=shop/1st"+parent) +
				"group node shop_db external_ids:np=node/a external_ids:node=a\n" +
				"group out shop_db external_ids:np=shop/out\n" + `acl out out from-lport 100 drop "inport == @out"` + parent,
			"[NetworkPolicy shop/1st]", "the port shop_db is isolated for ingress by NetworkPolicy shop/1st, and nothing",
		},
		{fmt.Sprintf(toDB, "external_ids:np=shop/np1st", "name=shop/np1st"+parent), "[NetworkPolicy shop/np1st]", ""},
		{fmt.Sprintf(toDB, ofPolicy, ""), "[ACL deny]", "the ACL deny, "},
		{`acl lan deny to-lport 1 drop "ip" external_ids:parent=lan`, "[Subnet lan]", "Subnet lan denies"},
		{
			`group neutron_pg_drop shop_db
			acl neutron_pg_drop deny to-lport 1001 drop "outport == @neutron_pg_drop && ip"
			group pg_a shop_db external_ids:neutron:security_group_id=a
			group pg_b shop_db external_ids:neutron:security_group_id=b
			group pg_c shop_web external_ids:neutron:security_group_id=c
			acl pg_b r to-lport 1002 allow "outport == @pg_b && tcp.dst == 22" external_ids:neutron:security_group_rule_id=7
			acl pg_c r to-lport 1002 allow "outport == @pg_c && tcp.dst == 21"`,
			"[SecurityGroup a SecurityGroup b]", "; rule 7 of SecurityGroup b allows port 22; the packet has 5432",
		},
		{`acl lan deny from-lport 7 reject "tcp"`, "[ACL deny]", "-0000-000000000000 (from-lport, priority 7: tcp) rejects"},
		{
			`acl lan deny to-lport 7 drop "tcp"` + "\n" + `acl lan other to-lport 7 allow "ip"`,
			"[ACL deny]", "an ACL of the same priority allows it",
		},
		{
			`acl lan deny to-lport 7 drop "tcp"` + "\n" + `acl lan other to-lport 8 allow "future.field == 1"`,
			"[ACL deny]", "a fault was not ruled out, since whether the ACL other",
		},
		{
			// A pass ends its own tier only, and a later tier's allow comes too late.
			`acl lan a to-lport 9 pass "ip" tier=1
			acl lan b to-lport 8 allow "ip" tier=1
			acl lan deny to-lport 1 drop "ip" tier=2
			acl lan c to-lport 99 allow "ip" tier=3
			acl lan d from-lport 99 allow "ip"
			acl lan e to-lport 99 allow "ip4.src == $gone"`,
			"[ACL deny]", "",
		},
	} {
		answer := newLab(t, c.rows).explain()
		assert.Equal(t, Denied, answer.Outcome, answer.Reason)
		assert.Equal(t, c.policies, fmt.Sprint(answer.Policies), c.rows)
		assert.Contains(t, answer.Reason, c.reason)
	}
}

func TestTheNearestMiss(t *testing.T) {
	const rule = "; ingress rule 0 of NetworkPolicy shop/db-in allows "
	for rows, want := range map[string]string{
		allow("tcp.dst == 80"):                                "port 80; the packet has 5432",
		allow("tcp.dst == 80") + allow("ip4.src == 10.0.0.9"): "port 80; the packet has 5432",
		allow("udp.dst == 5432"):                              "udp; the packet has tcp",
		allow("udp.dst == {53, 54}"):                          "udp port 53, 54; the packet has tcp 5432",
		allow("80 <= tcp.dst <= 90"):                          "no port above 90; the packet has 5432",
		allow("ip4.src == $unused"):                           "packets from 192.0.2.1; the packet is from 10.0.0.1",
		allow("ip4.src != 10.0.0.0/24"):                       "packets from addresses other than 10.0.0.0/24; the packet is",
		allow("ip4.src == 10.0.0.9 && tcp.dst == 80"):         "port 80 from 10.0.0.9; the packet has 5432 and is from 10.0.0.1",
	} {
		assert.Contains(t, newLab(t, isolated+dbIn+rows).explain().Reason, rule+want)
	}
	standing := `acl lan node to-lport 1001 allow "ip4.src == 10.0.0.254" tier=2` + ownerType + "NetpolNode\n"
	assert.NotContains(t, newLab(t, isolated+dbIn+standing+allow("icmp4")+allow("ip6")).explain().Reason, "the packet")
}

func TestAFaultIsBlamedOnTheFirstLayerThatIsWrong(t *testing.T) {
	const allows = "ingress rule 0 of NetworkPolicy shop/db-in allows the packet, but "
	for _, c := range []struct {
		rows   string
		layer  report.Layer
		reason string
	}{
		{isolated + dbIn + allow("tcp"), report.OpenFlow, allows + "the bridge lacks the flow for it in ls_out_acl (table 30)"},
		{isolated + dbIn + allow("tcp", "only=north"), report.Southbound, allows + "ovn-northd has made no logical flow of it"},
		{
			isolated + dbIn + "addresses peers 10.0.0.9,north:10.0.0.1\n" + allow("ip4.src == $peers"),
			report.Southbound, allows + "the southbound address set peers is behind the northbound one",
		},
		{
			isolated + "group dbin shop_web,north:shop_db\n" + allow("tcp"),
			report.Southbound, allows + "the southbound port group dbin is behind the northbound one",
		},
		{
			isolated + dbIn + "group peers north:shop_web\n" + allow("ip4.src == $peers_ip4"),
			report.Southbound, allows + "a southbound address set or port group is behind the northbound one",
		},
		{
			"addresses bad 10.0.0.9,south:10.0.0.1\n" + `acl lan deny to-lport 1 drop "ip4.src == $bad"`,
			report.Southbound, "no ACL denies the packet, but the southbound address set bad is behind",
		},
		{
			`acl lan deny to-lport 1 drop "ip" only=south`,
			report.Southbound, "the logical flow of an ACL that is gone or changed still denies it",
		},
		{
			`acl lan deny to-lport 1 drop "ip4.src == $unused"`,
			report.OpenFlow, "a flow in ls_out_acl (table 30) that the southbound database does not ask for denies it",
		},
		{
			`acl lan up to-lport 2 pass "ip" tier=1` + "\n" + `acl lan deny to-lport 1 drop "ip" tier=1`,
			report.OpenFlow, "the bridge lacks the flow for the ACL up",
		},
	} {
		answer := newLab(t, c.rows).explain()
		assert.Equal(t, Broken, answer.Outcome, answer.Reason)
		assert.Equal(t, c.layer, answer.Layer, answer.Reason)
		assert.Contains(t, answer.Reason, c.reason)
		if strings.HasPrefix(c.reason, allows) {
			assert.Equal(t, "[NetworkPolicy shop/db-in]", fmt.Sprint(answer.Policies))
		}
	}
}

func TestCutEvidenceProvesNoFault(t *testing.T) {
	l := newLab(t, isolated+dbIn+allow("tcp"))
	l.Bridge.Garbled = true
	assert.Equal(t, Unknown, l.explain().Outcome)

	l = newLab(t, isolated+dbIn+allow("tcp", "only=north"))
	l.Skewed = true
	assert.Equal(t, Unknown, l.explain().Outcome)
}

func networkPolicyJSON(name, spec string) string {
	return `{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"namespace":"shop","name":"` + name +
		`"},"spec":` + spec + `}`
}

func podJSON(name, ip string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":%q,"labels":{"app":%[1]q}},`+
		`"status":{"podIP":%q}}`, name, ip)
}

func TestKubernetesTellsAStaleSetFromADenial(t *testing.T) {
	from := func(app string) string {
		return networkPolicyJSON("db-in", `{"ingress":[{"from":[{"podSelector":{"matchLabels":{"app":"`+app+`"}}}]}]}`)
	}
	web, db := podJSON("web", "10.0.0.1"), podJSON("db", "10.0.0.2")
	stale := isolated + dbIn + allow("ip4.src == $unused")
	deniedBy := func(kind string) string {
		return "group dbin shop_web" + ofPolicy + "\n" + `acl lan deny to-lport 1 drop "ip"` + ownerType + kind + ownerName + "x"
	}
	secondary := strings.Replace(isolated, "tier=2", "tier=2 external_ids:"+keyController+"=blue-network-controller", 1)
	for _, c := range []struct {
		rows    string
		objects []string
		outcome Outcome
		ending  string
	}{
		{stale, []string{from("api"), web, db}, Denied, "the packet is from 10.0.0.1"},
		{stale, nil, Denied, "since the pods' labels and NetworkPolicies were not read"},
		{stale, []string{web, db}, Denied, "since not all NetworkPolicies and namespaces were read"},
		{stale, []string{from("web"), db}, Denied, "since the pod at 10.0.0.1 was not read"},
		{stale, []string{from("web"), web, db}, Broken, "address set unused lacks 10.0.0.1, the address of the pod shop/web"},
		{isolated + dbIn, []string{from("web"), web, db}, Broken, "but no northbound ACL of it does"},
		{deniedBy(baselinePolicy), []string{from("web"), web, db}, Broken, "port group dbin lacks the pod shop/db"},
		{deniedBy(adminPolicy), []string{from("web"), web, db}, Denied, "AdminNetworkPolicy x denies " + packet},
		{
			stale, []string{networkPolicyJSON("db-in", `{"policyTypes":["Egress"]}`), web, db},
			Broken, "still has it in a default deny",
		},
		{secondary, []string{from("web"), web, db}, Denied, "nothing allows " + packet},
	} {
		answer := newLab(t, c.rows, c.objects...).explain()
		assert.Equal(t, c.outcome, answer.Outcome, answer.Reason)
		assert.True(t, strings.HasSuffix(answer.Reason, c.ending), "%s\nshould end in %s", answer.Reason, c.ending)
		assert.Equal(t, c.outcome == Broken, answer.Layer == report.Northbound)
		assert.Equal(t, strings.HasSuffix(c.ending, " read"), !answer.Wants.Empty(), answer.Reason)
	}
}

// A client on another node is known by its port, unless SNAT has given it another address.
func TestAFarClientCountsOnlyUnderItsOwnAddress(t *testing.T) {
	policy := networkPolicyJSON("db-in", `{"ingress":[{"from":[{"podSelector":{}}]}]}`)
	l := newLab(t, isolated+dbIn, policy, podJSON("far", "10.9.9.9"), podJSON("db", "10.0.0.2"))
	own := netip.MustParseAddr("10.5.0.1")
	client := &topology.Port{Name: "blue_shop_far", Addresses: []topology.Address{topology.HostAddress(own, 1)}}
	for source, want := range map[netip.Addr]Outcome{own: Broken, netip.MustParseAddr("100.64.0.2"): Denied} {
		l.leg.Lookups[0].Packet.SetSource(source)
		assert.Equal(t, want, l.judge().Explain(Stop{Leg: l.leg, Ends: []*topology.Port{client, nil}}).Outcome)
	}
}

func TestOnlyThePoliciesOfThatDirectionIsolate(t *testing.T) {
	group := func(name string) string {
		return "group " + name + " shop_db" + ownerType + "NetworkPolicy" + ownerName + "shop:" + name + "\n"
	}
	rows := isolated + group("closed") + group("silent") + group("out") +
		`acl out a from-lport 1001 allow "inport == @out" external_ids:direction=Egress`
	egress := `{"policyTypes":["Egress"]}`
	assert.Equal(t, "[NetworkPolicy shop/closed NetworkPolicy shop/silent]", fmt.Sprint(newLab(t, rows).explain().Policies))
	assert.Equal(t, "[NetworkPolicy shop/closed]", fmt.Sprint(newLab(t, rows,
		networkPolicyJSON("closed", `{}`), networkPolicyJSON("silent", egress), networkPolicyJSON("out", egress),
	).explain().Policies))
}

func TestWithoutItsRowsAnAnswerSaysWhatItLacks(t *testing.T) {
	l := newLab(t, isolated+dbIn+allow("tcp"))
	l.PolicyRows.Northbound = l.Northbound.Only([]ovsdb.Query{{Table: "ACL"}, {Table: "Port_Group"}})
	answer := l.explain()
	assert.Equal(t, "[NetworkPolicy shop/db-in]", fmt.Sprint(answer.Policies))
	assert.Contains(t, answer.Reason, "a fault was not ruled out, since the capture is too old")

	l.PolicyRows, l.Collected = evidence.PolicyRows{}, l.Collected&^evidence.Policy
	answer = l.explain()
	assert.Contains(t, answer.Reason, "a to-lport ACL of priority 1000 denies "+packet+" on switch lan; a fault was not")
	assert.Equal(t, evidence.PolicyRequest{Rows: true, Pods: []string{"shop/web", "shop/db"}}, answer.Wants)
}

func TestAFaultOfTheACLStagesIsNoVerdict(t *testing.T) {
	const tracked, reply, invalid = 0x20, 0x08, 0x10
	for name, change := range map[string]func(*lab, *openflow.Lookup){
		"a miss":          func(l *lab, last *openflow.Lookup) { last.Flow, l.leg.End.Flow = nil, nil },
		"a foreign flow":  func(_ *lab, last *openflow.Lookup) { last.Flow.Cookie = 0 },
		"OVN's own drop":  func(_ *lab, last *openflow.Lookup) { last.Flow.Priority = 65532 },
		"a default drop":  func(_ *lab, last *openflow.Lookup) { last.Flow.Priority = 0 },
		"a known reply":   func(_ *lab, last *openflow.Lookup) { last.Packet.SetUint(openflow.CTState, tracked|reply) },
		"an invalid one":  func(_ *lab, last *openflow.Lookup) { last.Packet.SetUint(openflow.CTState, tracked|invalid) },
		"a later stage":   func(l *lab, _ *openflow.Lookup) { l.leg.End.Table++ },
		"a copy got away": func(l *lab, _ *openflow.Lookup) { l.leg.Exits = []openflow.Exit{{}} },
	} {
		l := newLab(t, isolated)
		require.True(t, l.judge().IsVerdict(l.leg))
		change(l, &l.leg.Lookups[0])
		assert.False(t, l.judge().IsVerdict(l.leg), name)
		assert.Equal(t, Unknown, l.explain().Outcome, name)
	}
}

func TestTheDefaultMayDeny(t *testing.T) {
	l := newLab(t, `acl lan deny to-lport 1 allow "tcp.dst == 80"`)
	l.Intent.Options = map[string]string{"default_acl_drop": "true"}
	l.leg.End.Flow.Priority, l.leg.End.Flow.Cookie = 0, 0xffff
	answer := l.explain()
	assert.Equal(t, Denied, answer.Outcome)
	assert.Regexp(t, `default_acl_drop.* denies .* allows port 80; the packet has 5432$`, answer.Reason)
}

func TestADenyThatTheBridgeDoesNotEnforce(t *testing.T) {
	for rows, want := range map[string]bool{isolated + dbIn: true, isolated + dbIn + allow("tcp"): false} {
		l := newLab(t, rows)
		assert.Empty(t, l.judge().Unenforced(l.leg), "the bridge did stop it")
		l.leg.Exits, l.leg.End.Flow.Priority = []openflow.Exit{{}}, 0
		assert.Equal(t, want, strings.Contains(l.judge().Unenforced(l.leg), "by NetworkPolicy shop/db-in"))
	}
}
