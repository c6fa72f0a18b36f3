package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

const (
	webAddress = "10.244.1.3"
	dbVIP      = "172.30.0.1:80"
	dbPolicy   = "NetworkPolicy shop/db-in"
)

// A policyLab has the pods shop/web and shop/db, and the rows that ovn-kubernetes
// writes for a NetworkPolicy that lets web reach db.
type policyLab struct {
	lab
	objects []string
}

func startWithPolicy(t *testing.T) *policyLab {
	t.Helper()
	l := &policyLab{lab: start(t, ovntest.Config{Pods: 2})}
	for i, name := range []string{"web", "db"} {
		pod := l.Pod(i)
		l.NBCtl("set", "Logical_Switch_Port", pod.Name, "name=shop_"+name)
		l.Run("ovs-vsctl", "set", "Interface", pod.Name, "external_ids:iface-id=shop_"+name)
		l.objects = append(l.objects, fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":%q,`+
			`"labels":{"app":%[1]q}},"spec":{"nodeName":"node1"},"status":{"podIP":"%s"}}`, name, pod.IPv4))
	}
	l.objects = append(l.objects, fixture.Service("shop/db", "172.30.0.1"), fixture.Slice("shop/db", "10.244.1.4:8080"),
		`{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"namespace":"shop","name":"db-in"},"spec":{
		"podSelector":{"matchLabels":{"app":"db"}},"ingress":[{"from":[{"podSelector":{"matchLabels":{"app":"web"}}}],"ports":[{"port":8080}]}]}}`)
	l.nb("pg-add isolated shop_db", "pg-add db_in shop_db", "create Address_Set name=peers addresses=192.0.2.1,"+webAddress)
	l.NBCtl(append([]string{"set", "Port_Group", "db_in"}, ownedBy("NetworkPolicy", "shop:db-in")...)...)
	l.rule("isolated", "deny", 1000, "drop", "outport == @isolated && ip",
		append(ownedBy("NetpolNamespace", "shop"), "external_ids:type=defaultDeny")...)
	l.allow()
	l.add(ovntest.Service{Name: "shop/db", VIPs: map[string]string{dbVIP: "10.244.1.4:8080"}})
	l.nb("wait-until Logical_Switch_Port shop_web up=true", "wait-until Logical_Switch_Port shop_db up=true")
	l.Sync()
	l.requireOutcome(dbVIP, "delivered")
	return l
}

func ownedBy(kind, name string) []string {
	return []string{
		`external_ids:"k8s.ovn.org/owner-type"=` + kind, fmt.Sprintf(`external_ids:"k8s.ovn.org/name"=%q`, name),
		"external_ids:direction=Ingress", "external_ids:gress-index=0",
	}
}

// rule adds an ACL. Where OVN has tiers, that is to the NetworkPolicies' unless the columns say otherwise.
func (l *policyLab) rule(group, name string, priority int, action, match string, columns ...string) {
	l.t.Helper()
	if l.hasTiers() {
		columns = slices.Insert(columns, 0, "tier=2")
	}
	l.NBCtl(slices.Concat([]string{
		"--id=@acl", "create", "ACL", "name=" + name, "direction=to-lport", fmt.Sprint("priority=", priority),
		"action=" + action, fmt.Sprintf("match=%q", match),
	}, columns, []string{"--", "add", "Port_Group", group, "acls", "@acl"})...)
}

func (l *policyLab) hasTiers() bool { return l.release() >= 2306 }

func (l *policyLab) allow() {
	l.rule("db_in", "allow", 1001, "allow-related", "ip4.src == {$peers} && tcp.dst == 8080 && outport == @db_in",
		ownedBy("NetworkPolicy", "shop:db-in")...)
}

func (l *policyLab) config() ovnverify.Config {
	config := l.lab.config()
	if l.objects != nil {
		config.Kubernetes.Objects = fixture.Cluster(l.objects...)
	}
	return config
}

// captured returns the config for a capture of the node as it is.
func (l *policyLab) captured() ovnverify.Config {
	l.t.Helper()
	path := filepath.Join(l.t.TempDir(), "capture.tar.gz")
	_, err := ovnverify.CaptureFile(l.t.Context(), l.config(), path, false)
	require.NoError(l.t, err)
	return ovnverify.Config{From: []string{path}}
}

func (l *policyLab) trace(config ovnverify.Config, target string) *diff.Trace {
	l.t.Helper()
	trace, err := ovnverify.Trace(l.t.Context(), config, "shop_web", target)
	require.NoError(l.t, err)
	require.Len(l.t, trace.Ways, 1)
	return trace
}

// requireOutcome holds a trace against a real connection, and against the policies that it should name.
func (l *policyLab) requireOutcome(target string, outcome diff.WayOutcome, policies ...string) *diff.Trace {
	l.t.Helper()
	require.Equal(l.t, outcome == "delivered", l.works(ovntest.Packet{To: target}), "the real connection")
	trace := l.trace(l.config(), target)
	require.Equal(l.t, outcome, trace.Outcome, "%s", trace)
	var named []string
	for _, p := range trace.Ways[0].Policies {
		named = append(named, p.Kind+" "+p.Name)
	}
	require.Equal(l.t, policies, named, "%s", trace)
	return trace
}

func TestADeniedConnectionNamesItsPolicy(t *testing.T) {
	t.Parallel()
	const otherPort = "10.244.1.4:5432"
	l := startWithPolicy(t)
	live := l.requireOutcome(otherPort, "denied", dbPolicy)
	assert.Contains(t, live.Ways[0].Reason, "allows port 8080; the packet has 5432")
	assert.NotContains(t, live.Ways[0].Reason, "not ruled out")

	assert.Equal(t, live.Ways, l.trace(l.captured(), otherPort).Ways)

	l.rule("db_in", "left-behind", 2000, "reject", "tcp.dst == 8080")
	l.Sync()
	assert.Regexp(t, `left-behind, [-0-9a-f]{36} .*tcp.dst == 8080\) rejects`,
		l.requireOutcome(dbVIP, "denied", "ACL left-behind").Ways[0].Reason)

	l.nb("lr-policy-add ovn_cluster_router 100 ip4.dst==192.0.2.9 drop")
	l.Sync()
	uuid := strings.TrimSpace(l.NBCtl("--bare", "--columns=_uuid", "list", "Logical_Router_Policy"))
	assert.Contains(t, l.requireOutcome("192.0.2.9:80", "denied", "RouterPolicy "+uuid).Ways[0].Reason, "ip4.dst==192.0.2.9")
}

func TestTheLastTierThatMatchesDecides(t *testing.T) {
	t.Parallel()
	l := startWithPolicy(t)
	if !l.hasTiers() {
		t.Skip("this OVN's ACLs have no tiers")
	}
	l.rule("db_in", "admin", 100, "drop", "outport == @db_in && ip4", append(ownedBy("AdminNetworkPolicy", "no-web"), "tier=1")...)
	l.Sync()
	l.requireOutcome(dbVIP, "denied", "AdminNetworkPolicy no-web")

	l.rule("db_in", "pass", 101, "pass", "outport == @db_in && tcp", append(ownedBy("AdminNetworkPolicy", "delegate"), "tier=1")...)
	l.Sync()
	l.requireOutcome(dbVIP, "delivered")
	l.requireOutcome("10.244.1.4:5432", "denied", dbPolicy)

	l.loseFlows("node1", `ls_out_acl.*priority=1101`)
	assert.Equal(t, diff.OpenFlow, l.requireOutcome(dbVIP, "broken", dbPolicy).Findings[0].Layer)
}

func TestAFaultThatLooksLikePolicyIsBroken(t *testing.T) {
	t.Parallel()
	l := startWithPolicy(t)
	// behindNorthd takes a row away, and gives it back while ovn-northd does not look.
	behindNorthd := func(change, undo func()) func() {
		return func() {
			change()
			l.Sync()
			l.Pause(ovntest.Northd)
			undo()
		}
	}
	nb := func(command string) func() { return func() { l.nb(command) } }
	dropPeer, addPeer := nb("remove Address_Set peers addresses "+webAddress), nb("add Address_Set peers addresses "+webAddress)
	resume := func() { l.Resume(ovntest.Northd) }
	for _, fault := range []struct {
		layer       diff.Layer
		cause       string
		stage, cure func()
	}{
		{diff.OpenFlow, "the bridge lacks the flow", func() { l.loseFlows("node1", `ls_out_acl.*tcp.dst == 8080`) }, l.heal},
		{diff.OpenFlow, "does not ask for", func() {
			l.rule("isolated", "old", 3000, "drop", "outport == @isolated")
			l.Sync()
			l.Pause(ovntest.Controller)
			l.NBCtl("--wait=sb", "acl-del", "isolated", "to-lport", "3000", "outport == @isolated")
			fixture.LoseUpdate(t, l.Node)
		}, l.heal},
		{diff.Southbound, "southbound address set peers is behind", behindNorthd(dropPeer, addPeer), resume},
		{diff.Southbound, "southbound port group db_in is behind",
			behindNorthd(nb("pg-set-ports db_in shop_web"), nb("pg-set-ports db_in shop_db")), resume},
		{diff.Southbound, "has made no logical flow", behindNorthd(nb("clear Port_Group db_in acls"), l.allow), resume},
		{diff.Northbound, "address set peers lacks " + webAddress, func() { dropPeer(); l.Sync() }, addPeer},
		{diff.Northbound, "port group db_in lacks the pod shop/db",
			func() { l.nb("pg-set-ports db_in shop_web"); l.Sync() }, nb("pg-set-ports db_in shop_db")},
	} {
		fault.stage()
		trace := l.requireOutcome(dbVIP, "broken", dbPolicy)
		assert.Contains(t, trace.Ways[0].Reason, fault.cause)
		i := slices.IndexFunc(trace.Findings, func(f diff.TraceFinding) bool { return strings.Contains(f.Message, fault.cause) })
		require.GreaterOrEqual(t, i, 0, "%s", trace)
		assert.Equal(t, fault.layer, trace.Findings[i].Layer, fault.cause)

		fault.cure()
		l.Sync()
		l.requireOutcome(dbVIP, "delivered")
	}

	dropPeer()
	l.Sync()
	l.objects = nil
	assert.Contains(t, l.requireOutcome(dbVIP, "denied", dbPolicy).Ways[0].Reason, "was not ruled out")
}

func TestADenyWithoutItsFlowLetsTheConnectionThrough(t *testing.T) {
	t.Parallel()
	l := startWithPolicy(t)
	l.loseFlows("node1", `ls_out_acl.*@isolated`)
	l.requireOutcome("10.244.1.4:5432", "delivered")
	assert.Regexp(t, "the bridge lets the packet pass, though .*"+dbPolicy, l.trace(l.captured(), "10.244.1.4:5432").Notes)
}
