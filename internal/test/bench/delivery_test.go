//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// podsPerNode fills the /24 that services gives each 250 backends.
const podsPerNode = 250

// startWired returns a node on which every backend can be followed, from a pod
// and from outside. Its own 245 pods are backends. The rest are on other
// chassis, 250 on each: behind routes, as with interconnect, or with ports.
func startWired(b *testing.B, count int, withPorts bool) rig {
	b.Helper()
	all := services(count)
	for i := range 245 / 3 {
		for vip := range all[i].VIPs {
			all[i].VIPs[vip] = fmt.Sprintf("10.244.1.%d:8080,10.244.1.%d:8080,10.244.1.%d:8080", 3*i+3, 3*i+4, 3*i+5)
		}
	}
	r := start(b, 245, nil)
	r.AddOutside()
	link := func(name, mac, network string) []string {
		return strings.Fields(fmt.Sprintf("-- ls-add %[1]s -- lrp-add ovn_cluster_router rto-%[1]s %[2]s %[3]s -- lsp-add %[1]s %[1]s-tor"+
			" -- set Logical_Switch_Port %[1]s-tor type=router addresses=router options:router-port=rto-%[1]s", name, mac, network))
	}
	r.NBCtl("lr-route-add", "GR_node1", "10.128.0.0/9", "100.64.0.100")
	r.NBCtl(link("transit", "0a:58:64:58:00:01", "100.88.0.1/16")...)

	features := strings.TrimSpace(r.Run("ovn-sbctl", "get", "Chassis", r.Name, "other_config"))
	bound := map[string][]string{}
	// Each daemon would work through the whole cluster anew for every chassis.
	r.Stop(ovntest.Northd)
	r.Stop(ovntest.Controller)
	var chassis, rows []string
	for i := range 3 * count / podsPerNode {
		name, subnet, mac := fmt.Sprint("far", i), fmt.Sprintf("10.%d.%d", 128+i/250, i%250), fmt.Sprintf("0a:59:00:%02x:%02x", i/250, i%250)
		chassis = append(chassis, "--", "chassis-add", name, "geneve", fmt.Sprintf("198.19.%d.%d", i/250, i%250+1))
		chassis = append(chassis, "--", "set", "Chassis", name, "other_config="+features)
		if !withPorts {
			hop := fmt.Sprintf("100.88.%d.%d", 1+i/250, i%250)
			rows = append(rows, "--", "lsp-add", "transit", name, "--", "lsp-set-type", name, "remote", "--", "lsp-set-addresses", name, mac+":01 "+hop,
				"--", "lr-route-add", "ovn_cluster_router", subnet+".0/24", hop)
			bound[name] = []string{name}
			continue
		}
		rows = append(rows, link(name, mac+":01", subnet+".1/24")...)
		rows = append(rows, "--", "lrp-set-gateway-chassis", "rto-"+name, name)
		bound[name] = []string{"cr-rto-" + name}
		for host := 3; host < 3+podsPerNode; host++ {
			pod := fmt.Sprintf("%s-pod%d", name, host)
			rows = append(rows, "--", "lsp-add", name, pod, "--", "lsp-set-addresses", pod, fmt.Sprintf("%s:%02x %s.%d", mac, host, subnet, host))
			bound[name] = append(bound[name], pod)
		}
	}
	r.runAll("ovn-sbctl", chassis)
	r.runAll("ovn-nbctl", rows)
	r.Restart(ovntest.Northd)
	r.NBCtl("--wait=sb", "sync")
	r.Stop(ovntest.Northd)
	var bindings []string
	for name, ports := range bound {
		for _, port := range ports {
			bindings = append(bindings, "--", "lsp-bind", port, name)
		}
	}
	r.runAll("ovn-sbctl", bindings)
	r.AddServices(all...)
	r.Restart(ovntest.Northd)
	r.NBCtl("--wait=sb", "sync")
	r.Restart(ovntest.Controller)
	r.Sync()
	return r
}

// runAll runs commands that each begin with "--", in as few calls as a command line allows.
func (r rig) runAll(program string, words []string) {
	for len(words) > 0 {
		end := min(50000, len(words))
		for end < len(words) && words[end] != "--" {
			end++
		}
		r.Run(program, words[:end]...)
		words = words[end:]
	}
}

// BenchmarkDelivery is the whole check on nodes whose backends all lead somewhere.
func BenchmarkDelivery(b *testing.B) {
	for _, shape := range []struct {
		name  string
		count int
	}{{"routes", 2500}, {"routes", 25000}, {"ports", 2500}, {"ports", 25000}} {
		b.Run(fmt.Sprint(shape.name, "-", shape.count), func(b *testing.B) {
			r := startWired(b, shape.count, shape.name == "ports")
			var report diff.Report
			require.NoError(b, json.Unmarshal([]byte(r.Run(r.binary, "check", "-o", "json")), &report))
			require.Empty(b, report.Findings, "every backend is delivered to")
			require.Empty(b, report.Notes, "and none is left out")
			r.measureAgainstBaseline(plainCheck)
		})
	}
}
