package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// TestWatchEqualsAFreshCheckAfterRandomChanges is seeded, but OVN's own choices are not.
func TestWatchEqualsAFreshCheckAfterRandomChanges(t *testing.T) {
	t.Parallel()
	for seed := range uint64(effort(1, 10)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			meddle(t, seed, effort(40, 100))
		})
	}
}

func meddle(t *testing.T, seed uint64, steps int) {
	t.Helper()
	l := startWired(t)
	l.nb("create Chassis_Template_Var chassis=node1")
	m := &meddler{lab: l.lab, Rand: rand.New(rand.NewPCG(2111619, seed)), vips: map[string][]string{}}
	for _, c := range wiredConnections() {
		m.onTheWay = append(m.onTheWay, l.flowsUsedBy(c.Packet)...)
	}
	w := keepWatching(t, ovnverify.WatchConfig{Config: l.config()})
	broken, undelivered := 0, 0
	for step := range steps {
		did := m.step()
		// OVN may not be quite done, so the check is repeated too, but more rarely.
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			fresh, err := ovnverify.Check(t.Context(), l.config())
			require.NoError(c, err)
			want := essence(fresh)
			require.EventuallyWithT(c, func(c *assert.CollectT) {
				latest := w.now().latest
				require.NoError(c, latest.Err)
				require.Equal(c, want, essence(latest.Report))
			}, 3*time.Second, 20*time.Millisecond)
		}, 2*time.Minute, time.Millisecond, "step %d: %s", step, did)
		report := w.now().latest.Report
		if report.Verdict == diff.Broken {
			broken++
		}
		if slices.ContainsFunc(report.Findings, func(f diff.Finding) bool { return f.Severity == diff.Error && slices.Contains(deliveryKinds, f.Kind) }) {
			undelivered++
		}
		if done := step + 1; done%20 == 0 {
			t.Logf("the node was broken after %d of %d steps, and had a fault of delivery after %d", broken, done, undelivered)
		}
	}
	assert.Greater(t, undelivered, steps/20)
	assert.Equal(t, 1, w.now().full, "all but the first report must come from the monitors")
}

// essence leaves out what only full comparisons keep up to date.
func essence(r *diff.Report) (lines []string) {
	summary := r.Summary
	summary.Datapaths = 0
	for _, f := range r.Findings {
		if strings.Contains(f.Remedy, "Restart ovn-controller") {
			f.Remedy = "" // which depends on whether it is paused
		}
		if f.Kind != diff.OrphanGroup && f.Kind != diff.DaemonDown {
			lines = append(lines, fmt.Sprintln(f, f.Severity, f.Layer, f.Want, f.Have, f.Flow, f.Remedy))
		}
	}
	return append(lines, fmt.Sprintf("%s %+v", r.Verdict, summary))
}

// A meddler changes and damages a node. Few addresses make for many overlaps.
type meddler struct {
	lab
	*rand.Rand
	// vips has the keys of each load balancer, by name.
	vips   map[string][]string
	paused bool
	// onTheWay are flows that real connections used.
	onTheWay []countedFlow
	// undo mends the wiring, and is nil while that is whole.
	undo func()
}

func (m *meddler) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

// entry has backends that are local, remote, outside, nowhere, or VIPs themselves.
func (m *meddler) entry() (vip, backends string) {
	address := m.pick("172.30.0.11", "172.30.0.12", "172.30.0.13", "172.30.0.14", "172.18.0.2", "172.18.0.31")
	hosts := []string{"10.244.1.3", "10.244.1.4", "10.244.1.6", "10.244.1.7", "10.244.2.3", "10.244.2.4", "172.18.0.50", "192.0.2.7"}
	if m.IntN(5) == 0 {
		address, hosts = m.pick("[fd02::11]", "[fd02::12]"), []string{"[fd00:1::3]", "[fd00:1::6]", "[fd00:2::3]", "[fc00:18::32]"}
	} else if m.IntN(4) == 0 {
		hosts = append(hosts, "10.244.1.99", "172.30.0.11", "100.64.0.1")
	}
	var list []string
	for _, i := range m.Perm(len(hosts))[:m.IntN(4)] {
		list = append(list, hosts[i]+":80")
	}
	return address + m.pick(":80", ":81", ":82"), strings.Join(list, ",")
}

// step returns what it did, once OVN has done all that it will about that.
func (m *meddler) step() (did string) {
	switch n := m.IntN(100); {
	case n < 40:
		did = m.change()
		m.nb(did)
	case n < 56:
		did = m.rewire()
	case n < 68:
		f := m.onTheWay[m.IntN(len(m.onTheWay))]
		did = m.lab.damage(m.Rand, f) + " " + f.match
	case n < 80:
		did = m.damage()
	case n < 83 && !m.paused:
		m.Pause(ovntest.Controller)
		m.paused, did = true, "pause"
	case m.paused:
		m.Resume(ovntest.Controller)
		m.paused, did = false, "resume"
	default:
		m.Restart(ovntest.Controller)
		did = "restart"
	}
	if m.paused {
		m.NBCtl("--wait=sb", "sync")
	} else {
		m.Sync()
	}
	return did
}

func (m *meddler) change() string {
	name := fmt.Sprint("lb", m.IntN(6))
	vip, backends := m.entry()
	keys, exists := m.vips[name]
	if !exists {
		m.vips[name] = []string{vip}
		return fmt.Sprintf("--id=@new create Load_Balancer name=%s protocol=%s options:reject=true vips:%q=%q -- add %s @new", name, m.pick("tcp", "udp"), vip, backends,
			m.pick("Load_Balancer_Group clusterLBGroup load_balancer", "Logical_Switch node1 load_balancer", "Logical_Router GR_node1 load_balancer"))
	}
	switch m.IntN(12) {
	case 0:
		delete(m.vips, name)
		return "lb-del " + name
	case 1, 2:
		m.vips[name] = append(keys, vip)
		return fmt.Sprintf("set Load_Balancer %s vips:%q=%q", name, vip, backends)
	case 3:
		return fmt.Sprintf("remove Load_Balancer %s vips %q", name, m.pick(keys...))
	case 4, 5:
		return "set Load_Balancer " + name + " " + m.pick("options:reject=false", "options:reject=true", "options:skip_snat=true", "options:skip_snat=false",
			"options:affinity_timeout=60", "options:affinity_timeout=0", "selection_fields=ip_src", "selection_fields=[]", "protocol=tcp", "protocol=udp")
	case 6:
		return m.pick("--may-exist ls-lb-add node1 ", "--if-exists ls-lb-del node1 ", "--may-exist lr-lb-add GR_node1 ", "--if-exists lr-lb-del GR_node1 ",
			"--may-exist lr-lb-add ovn_cluster_router ", "--if-exists lr-lb-del ovn_cluster_router ") + name
	case 7:
		return m.pick("--may-exist acl-add node1 from-lport 100 tcp allow-stateless", "--may-exist acl-add node1 from-lport 90 ip allow-related", "acl-del node1", "acl-del node1",
			"set Logical_Router GR_node1 options:lb_force_snat_ip=router_ip", "remove Logical_Router GR_node1 options lb_force_snat_ip",
			"lsp-set-enabled pod1 disabled", "lsp-set-enabled pod1 enabled")
	case 8:
		return m.pick("set Load_Balancer "+name+` vips:web=""`, "remove Load_Balancer "+name+" vips web",
			fmt.Sprintf("set Chassis_Template_Var node1 variables:VIP=172.30.0.%d", 11+m.IntN(6)),
			`--if-exists lb-del template -- --id=@new create Load_Balancer name=template protocol=tcp options:template=true options:address-family=ipv4 `+
				`vips:"^VIP:80"="10.244.1.4:80" -- add Logical_Switch node1 load_balancer @new`)
	}
	key := m.pick(keys...)
	for strings.Contains(key, "[") != strings.Contains(vip, "[") {
		vip, backends = m.entry()
	}
	return fmt.Sprintf("set Load_Balancer %s vips:%q=%q", name, key, backends)
}

// rewire breaks a port, a route, a tunnel or a rule, or mends the last one that it broke.
func (m *meddler) rewire() string {
	if m.paused {
		m.Resume(ovntest.Controller) // plugging a port waits for it
		m.paused = false
	}
	if m.undo != nil {
		m.undo()
		m.undo = nil
		return "mend"
	}
	nb := func(command string) func() { return func() { m.nb(command) } }
	set := func(id string) func() {
		return func() { m.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:"+id) }
	}
	pod := m.Pod(m.IntN(5))
	faults := [][2]func(){
		{func() { m.Unplug(pod) }, func() { m.Plug(pod) }},
		{nb("lsp-set-enabled pod3 disabled"), nb("lsp-set-enabled pod3 enabled")},
		{nb("lsp-set-options pod4 iface-id-ver=2"), nb("lsp-set-options pod4")},
		{nb("lsp-set-port-security pod3 0a:00:00:00:00:01"), nb("lsp-set-port-security pod3")},
		{nb("lrp-set-enabled rtos-remote disabled"), nb("lrp-set-enabled rtos-remote enabled")},
		{nb("lr-route-del GR_node1 0.0.0.0/0"), nb("lr-route-add GR_node1 0.0.0.0/0 172.18.0.1")},
		{nb("lr-route-add ovn_cluster_router 172.18.0.50/32 100.64.0.77"), nb("lr-route-del ovn_cluster_router 172.18.0.50/32")},
		{nb("lr-policy-add ovn_cluster_router 10 ip4.dst==10.244.2.3 drop"), nb("lr-policy-del ovn_cluster_router")},
		{nb("lr-nat-add GR_node1 snat 172.18.0.9 10.244.1.0/24"), nb("lr-nat-del GR_node1 snat 10.244.1.0/24")},
		{nb("acl-add node1 to-lport 200 ip4.dst==10.244.1.6 drop"), nb("acl-del node1")},
		{set("ovn-bridge-mappings=other:br-ex"), set("ovn-bridge-mappings=physnet:br-ex")},
		{set("ovn-transport-zones=far"), func() { m.Run("ovs-vsctl", "remove", "Open_vSwitch", ".", "external_ids", "ovn-transport-zones") }},
	}
	i := m.IntN(len(faults))
	faults[i][0]()
	m.undo = faults[i][1]
	return fmt.Sprint("wiring fault ", i)
}

func (m *meddler) damage() string {
	candidates := m.flows(m.pick("_dst=172.30.0.", "_dst=fd02:", "actions=", "group:", "group:", "0xac1e000", "ct(", "priority=0"))
	if len(candidates) == 0 {
		return "nothing"
	}
	f := candidates[m.IntN(len(candidates))]
	how := m.pick("delete", "delete", "drop", reject, "move", "group")
	switch {
	case how == "delete":
		m.remove(f)
	case how == "move":
		f.match = strings.Replace(f.match, "172.30.0.", "172.30.1.", 1)
		m.put(f, f.actions)
	case how != "group":
		m.put(f, how)
	case f.group() != "" && !strings.Contains(f.group(), ","):
		m.OFCtl("del-groups", "br-int", "group_id="+f.group())
	}
	return how + " " + f.match
}
