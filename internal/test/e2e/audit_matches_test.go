package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// awkwardMatches includes some that never match, and some that OVN refuses.
var awkwardMatches = strings.Split(`ip;tcp;icmp;arp;nd;igmp;mldv1;!eth.mcast;!eth.bcast;ip4.mcast;ip6.mcast_flood;!vlan.present;vlan.vid == {1,2};`+
	`vlan.pcp > 3;ip.is_frag;ip.ttl == {0,1};ip.ttl < 5;ip.dscp == 10;ip.proto == {6,17};!tcp;eth.type == 0x88cc;tcp.dst == {80,443};`+
	`tcp.dst != 22;1000 <= tcp.src <= 1100;tcp.dst < 0;tcp.dst == 70000;tcp.flags == 0x2/0x12;udp.dst == 0x30/0xf0;icmp4.type == {0,8};`+
	`arp.op == 300;arp.tpa == $a;ip4.src == $a;ip4.dst == {$a,8.8.8.8};ip4.src == $empty;ip4.src == $mixed;ip6.src == $mixed;ip4.src == $gone;`+
	`ip4.src == $pg_ip4;ip4.src == 10.0.0.1/8;ip4.dst != 10.0.0.0/8;ip4.src[0..7] == 5;ip6.dst == ::/0;nd.target == fd00::1;inport == @pg;`+
	`outport == @pg;outport == "pod1";inport == "gone";inport != "pod0";!ct.est;ct_label.label == 4;reg1 == {1,2};pkt.mark == 1;`+
	`!is_chassis_resident("pod0");1;0;unheard_of;unheard_of || tcp;tcp.dst = 1`, ";")

func randomMatch(random *rand.Rand, depth int) string {
	if random.IntN(3) < depth {
		return awkwardMatches[random.IntN(len(awkwardMatches))]
	}
	return "(" + randomMatch(random, depth+1) + []string{" && ", " && ", " || "}[random.IntN(3)] + randomMatch(random, depth+2) + ")"
}

func awkwardAndRandom(random *rand.Rand) []string {
	matches := slices.Clone(awkwardMatches)
	for len(matches) < 150 {
		matches = append(matches, randomMatch(random, 0))
	}
	return matches
}

func startWithAwkwardSets(t *testing.T) lab {
	t.Helper()
	l := start(t, ovntest.Config{})
	l.nb("create Address_Set name=a addresses=10.0.0.1,10.1.0.0/16,10.1.2.3,junk", "create Address_Set name=empty",
		`create Address_Set name=mixed addresses=10.0.0.1,"fd00::1"`, "pg-add pg pod0 pod1")
	return l
}

// ovn-controller itself is the oracle for what a match means.
func TestAuditAgreesWithOVNOnAwkwardMatches(t *testing.T) {
	t.Parallel()
	l := startWithAwkwardSets(t)
	for seed := range uint64(effort(1, 20)) {
		random, args := rand.New(rand.NewPCG(seed, 0)), []string{"acl-del", "node1"}
		for _, match := range awkwardAndRandom(random) {
			args = append(args, "--", "--may-exist", "acl-add", "node1", []string{"to-lport", "from-lport"}[random.IntN(2)],
				fmt.Sprint(1+random.IntN(60)), match, []string{"allow", "allow-related", "drop", "reject", "allow-stateless"}[random.IntN(5)])
		}
		l.NBCtl(args...)
		l.Sync()
		report := audit(t, l.config())
		require.Equal(t, diff.OK, report.Verdict, "seed %d: %s", seed, report)
		assert.Contains(t, messages(report), "has no effect here")
	}
}

func TestAuditAcceptsAnAwkwardMatchInEveryKindOfRule(t *testing.T) {
	t.Parallel()
	nat := func(kind, router string) func(int, string) []string {
		return func(i int, match string) []string {
			id := fmt.Sprint("@n", i)
			return []string{
				"--id=" + id, "create", "NAT", "type=" + kind, fmt.Sprint("external_ip=192.0.2.", 1+i), fmt.Sprint("logical_ip=10.244.1.", 1+i),
				"match=" + strconv.Quote(match), "--", "add", "Logical_Router", router, "nat", id,
			}
		}
	}
	for name, c := range map[string]struct {
		since int
		add   func(i int, match string) []string
	}{
		"stateless ACL": {add: func(i int, match string) []string {
			return []string{"acl-add", "node1", []string{"to-lport", "from-lport"}[i%2], fmt.Sprint(1 + i), match, "allow-stateless"}
		}},
		"QoS": {add: func(i int, match string) []string {
			return []string{"qos-add", "node1", []string{"to-lport", "from-lport"}[i%2], fmt.Sprint(1 + i), match, "dscp=10"}
		}},
		"router policy": {add: func(i int, match string) []string {
			return []string{"lr-policy-add", "GR_node1", fmt.Sprint(1 + i), match, "drop"}
		}},
		"dnat":          {2409, nat("dnat", "GR_node1")},
		"snat":          {2409, nat("snat", "GR_node1")},
		"dnat_and_snat": {2409, nat("dnat_and_snat", "GR_node1")},
	} {
		t.Run(name, func(t *testing.T) {
			l := startWithAwkwardSets(t)
			if l.release() < c.since {
				t.Skip("this release has no match in such a rule")
			}
			for seed := range uint64(effort(1, 20)) {
				args := strings.Fields("acl-del node1 -- qos-del node1 -- lr-policy-del GR_node1 -- lr-nat-del GR_node1")
				for i, match := range awkwardAndRandom(rand.New(rand.NewPCG(seed, 0))) {
					args = append(append(args, "--"), c.add(i, match)...)
				}
				l.NBCtl(args...)
				l.Sync()
				report := audit(t, l.config())
				require.Equal(t, diff.OK, report.Verdict, "seed %d: %s", seed, report)
				assert.Contains(t, messages(report), "has no effect here")
			}
		})
	}
}
