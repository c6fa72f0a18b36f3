package e2e

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A randomVIP is one VIP of a random set-up.
type randomVIP struct {
	vip, protocol, backends string
	datapaths               []string
}

// TestRandomSetUpsAndDamage is seeded, so that CI fails only for a change.
// -rapid.seed and -rapid.checks explore further.
func TestRandomSetUpsAndDamage(t *testing.T) {
	t.Parallel()
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]int{"rapid.seed": 2111619, "rapid.checks": effort(40, 2000)} {
		if !given[name] {
			require.NoError(t, flag.Set(name, fmt.Sprint(value)))
		}
	}
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))

	l := start(t, ovntest.Config{Pods: 4})
	cases, changed := 0, 0
	rapid.Check(t, func(r *rapid.T) {
		vips := l.randomSetUp(r)
		report := l.check()
		require.Equal(r, diff.OK, report.Verdict, "%s", report)
		before := map[string][]ovntest.Fate{}
		for _, v := range vips {
			l.service(v) // OVN drops the packet that session affinity learns from
			before[v.vip] = l.service(v)
		}

		victim := rapid.SampledFrom(vips).Draw(r, "victim")
		touches := l.randomDamage(r, victim)
		report = l.check()
		named := map[string]bool{}
		for _, f := range report.Findings {
			named[f.VIP] = named[f.VIP] || f.Severity == diff.Error
		}
		anyChanged := false
		for _, v := range vips {
			if after := l.service(v); !slices.Equal(before[v.vip], after) {
				anyChanged = true
				require.True(r, named[v.vip], "%s changed from %v to %v, unreported:\n%s", v.vip, before[v.vip], after, report)
			}
			require.True(r, touches(v) || !named[v.vip], "%s was not touched:\n%s", v.vip, report)
			delete(named, v.vip)
		}
		require.NotContains(r, slices.Collect(maps.Values(named)), true, "an error is about no VIP of the set-up:\n%s", report)
		cases++
		if anyChanged {
			changed++
		}
	})
	t.Logf("%d cases; real packets changed their fate in %d", cases, changed)
	require.Greater(t, changed, cases/10, "the damage must reach real packets")
}

// service is how well a VIP serves real connections. Whether an unserved one
// is punted or dropped does not count: the revalidator can hide a punt.
func (l lab) service(v randomVIP) []ovntest.Fate {
	if v.backends == "" {
		return nil
	}
	fates := l.fates(v.vip, v.protocol)
	for i := range fates {
		fates[i].Punted = false
	}
	return fates
}

func (l lab) randomSetUp(r *rapid.T) (vips []randomVIP) {
	commands := []string{
		"clear Load_Balancer_Group clusterLBGroup load_balancer", "--all destroy Load_Balancer", "--all destroy Chassis_Template_Var", "acl-del node1",
		"remove NB_Global . options default_acl_drop", "remove Logical_Router GR_node1 options lb_force_snat_ip",
	}
	const fromPods = "ip4.src==10.244.1.0/24||ip6.src==fd00:1::/64"
	commands = append(commands, rapid.SampledFrom([][]string{
		nil,
		{"set NB_Global . options:default_acl_drop=true", "acl-add node1 from-lport 100 " + fromPods + " allow-related", "acl-add node1 to-lport 100 ip allow-related"},
		{"acl-add node1 from-lport 100 ip drop", "acl-add node1 from-lport 200 " + fromPods + " allow-related"},
		{"acl-add node1 from-lport 100 ip4.dst==172.30.0.1||ip6.dst==fd02::1 reject"},
		{"acl-add node1 from-lport 100 ip reject", "acl-add node1 from-lport 200 " + fromPods + " allow"},
	}).Draw(r, "ACLs")...)
	forceSNAT := rapid.Bool().Draw(r, "force SNAT")
	if forceSNAT {
		commands = append(commands, "set Logical_Router GR_node1 options:lb_force_snat_ip=router_ip")
	}

	var services []ovntest.Service
	variables := "create Chassis_Template_Var chassis=node1"
	for i := range rapid.IntRange(1, 3).Draw(r, "load balancers") {
		s, datapaths := randomService(r, i)
		if forceSNAT && s.Options["affinity_timeout"] != "" {
			delete(s.Options, "skip_snat") // older releases ignore it for returning clients, which is rightly an error
		}
		ipv6, template := rapid.Bool().Draw(r, "IPv6"), rapid.IntRange(0, 4).Draw(r, "template") == 4
		for j := range rapid.IntRange(1, 2).Draw(r, "VIPs") {
			v := drawVIP(r, i, j, ipv6, template)
			if v.backends == "" && parseVIP(v.vip).Port() == 0 {
				s.Options["event"] = "false" // its event would rightly be reported for taking the other VIP
			}
			v.protocol, v.datapaths = s.Protocol, datapaths
			vips = append(vips, v)
			if !template {
				s.VIPs[v.vip] = v.backends
				continue
			}
			s.Options["template"], s.Options["address-family"] = "true", map[bool]string{true: "ipv6", false: "ipv4"}[ipv6]
			s.VIPs[fmt.Sprintf("^VIP%d%d:%d", i, j, parseVIP(v.vip).Port())] = fmt.Sprintf("^LIST%d%d", i, j)
			variables += fmt.Sprintf(" variables:VIP%d%d=%q variables:LIST%[1]d%[2]d=%[4]q", i, j, parseVIP(v.vip).Addr(), v.backends)
		}
		services = append(services, s)
	}
	l.Stop(ovntest.Controller)
	l.nb(append(commands, variables)...)
	l.AddServices(services...)
	l.heal()
	return vips
}

func randomService(r *rapid.T, i int) (ovntest.Service, []string) {
	s := with(ovntest.Service{Name: fmt.Sprint("demo/s", i), VIPs: map[string]string{}}, rapid.SliceOfDistinct(rapid.SampledFrom([]string{
		"reject=false", "event=true", "skip_snat=true", "affinity_timeout=600", "hairpin_snat_ip=169.254.169.5 fd69::5",
	}), rapid.ID).Draw(r, "options")...)
	s.Protocol = rapid.SampledFrom([]string{"tcp", "udp", "sctp"}).Draw(r, "protocol")
	s.SelectionFields = rapid.SampledFrom([][]string{nil, {"ip_src", "ip_dst"}, {"tp_src"}}).Draw(r, "selection fields")
	datapaths := rapid.SampledFrom([][]string{{"node1", "GR_node1"}, {"node1"}, {"GR_node1"}}).Draw(r, "datapaths")
	if len(datapaths) == 1 && datapaths[0] == "node1" {
		s.Switch = "node1"
	} else if len(datapaths) == 1 {
		s.Router = "GR_node1"
	}
	return s, datapaths
}

// drawVIP gives a load balancer's two VIPs one address, so that they share flows.
func drawVIP(r *rapid.T, i, j int, ipv6, template bool) randomVIP {
	address, pod, port := "172.30.0.%d", "10.244.1.%d", fmt.Sprintf(":%d", 80+j)
	if ipv6 {
		address, pod = "[fd02::%d]", "[fd00:1::%d]"
	}
	backendPort := fmt.Sprintf(":%d", 8000+10*i+j)
	if j == 0 && !template && rapid.IntRange(0, 4).Draw(r, "without a port") == 4 {
		address, pod, port, backendPort = strings.Trim(address, "[]"), strings.Trim(pod, "[]"), "", ""
	}
	var backends []string
	for _, host := range rapid.SliceOfN(rapid.IntRange(4, 6), rapid.IntRange(0, 2).Draw(r, "least"), 3).Draw(r, "backends") {
		backends = append(backends, fmt.Sprintf(pod, host)+backendPort)
	}
	return randomVIP{vip: fmt.Sprintf(address, i+1) + port, backends: strings.Join(backends, ",")}
}

// randomDamage returns which VIPs it may have touched.
func (l lab) randomDamage(r *rapid.T, victim randomVIP) func(randomVIP) bool {
	datapath := rapid.SampledFrom(victim.datapaths).Draw(r, "datapath")
	itself := func(v randomVIP) bool { return v.vip == victim.vip }
	sameAddress := func(v randomVIP) bool { return parseVIP(v.vip).Addr() == parseVIP(victim.vip).Addr() }
	// A VIP without a flow of its own falls to the one without a port.
	dependent := func(v randomVIP) bool { return itself(v) || sameAddress(v) && parseVIP(victim.vip).Port() == 0 }
	sameGroup := func(v randomVIP) bool {
		return dependent(v) || parseVIP(v.vip).Port() == 0 && strings.Contains(v.backends, victim.backends)
	}
	flows := l.vipFlows(datapath, victim.vip)
	if victim.backends == "" || len(flows) == 0 {
		return func(randomVIP) bool { return false } // what becomes of an empty VIP is no error
	}
	f := flows[0]

	switch kind := rapid.SampledFrom([]string{
		"delete", "reject", "drop", "reject above", "drop above", "reject below", "copy above", "bucket lost", "bucket wrong", "conntrack lost", "conntrack wrong",
	}).Draw(r, "damage"); kind {
	case "delete":
		l.remove(f)
	case "reject", "drop", "reject above", "drop above":
		if strings.HasSuffix(kind, "above") {
			f = f.withPriority(200)
		}
		l.put(f, map[bool]string{true: reject, false: "drop"}[strings.HasPrefix(kind, "reject")])
	case "reject below":
		l.put(f.withPriority(105), reject)
		return func(v randomVIP) bool { return !itself(v) && dependent(v) }
	case "copy above":
		l.put(f.withPriority(map[bool]int{true: 111, false: 121}[parseVIP(victim.vip).Port() == 0]), f.actions)
		return func(randomVIP) bool { return false }
	case "bucket lost":
		l.removeBucket(f)
		return sameGroup
	case "bucket wrong":
		first, _, _ := strings.Cut(victim.backends, ",")
		l.editGroup(f, "dst="+first+")", "dst="+strings.NewReplacer("10.244.1.", "10.244.7.", "fd00:1:", "fd00:7:").Replace(first)+")")
		return sameGroup
	default:
		for _, ct := range l.conntrackFlows(datapath, victim.vip) {
			if kind == "conntrack lost" {
				l.remove(ct)
			} else {
				l.put(ct, strings.Replace(ct.actions, ",nat)", ")", 1))
			}
		}
		return sameAddress
	}
	return dependent
}
