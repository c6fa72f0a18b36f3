//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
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
	nb := func(format string, args ...any) { r.NBCtl(strings.Fields(fmt.Sprintf(format, args...))...) }
	link := func(name, mac, network string) {
		nb("ls-add %[1]s -- lrp-add ovn_cluster_router rto-%[1]s %[2]s %[3]s -- lsp-add %[1]s %[1]s-tor"+
			" -- set Logical_Switch_Port %[1]s-tor type=router addresses=router options:router-port=rto-%[1]s", name, mac, network)
	}
	nb("lr-route-add GR_node1 10.128.0.0/9 100.64.0.100")
	link("transit", "0a:58:64:58:00:01", "100.88.0.1/16")

	features := strings.TrimSpace(r.Run("ovn-sbctl", "get", "Chassis", r.Name, "other_config"))
	bound := map[string][]string{}
	for i := range 3 * count / podsPerNode {
		name, subnet, mac := fmt.Sprint("far", i), fmt.Sprintf("10.%d.%d", 128+i/250, i%250), fmt.Sprintf("0a:59:00:%02x:%02x", i/250, i%250)
		r.Run("ovn-sbctl", "chassis-add", name, "geneve", fmt.Sprintf("198.19.%d.%d", i/250, i%250+1), "--", "set", "Chassis", name, "other_config="+features)
		if !withPorts {
			hop := fmt.Sprintf("100.88.%d.%d", 1+i/250, i%250)
			r.NBCtl("lsp-add", "transit", name, "--", "lsp-set-type", name, "remote", "--", "lsp-set-addresses", name, mac+":01 "+hop,
				"--", "lr-route-add", "ovn_cluster_router", subnet+".0/24", hop)
			bound[name] = []string{name}
			continue
		}
		link(name, mac+":01", subnet+".1/24")
		script := []string{"lrp-set-gateway-chassis", "rto-" + name, name}
		bound[name] = []string{"cr-rto-" + name}
		for host := 3; host < 3+podsPerNode; host++ {
			pod := fmt.Sprintf("%s-pod%d", name, host)
			script = append(script, "--", "lsp-add", name, pod, "--", "lsp-set-addresses", pod, fmt.Sprintf("%s:%02x %s.%d", mac, host, subnet, host))
			bound[name] = append(bound[name], pod)
		}
		r.NBCtl(script...)
	}
	r.NBCtl("--wait=sb", "sync")
	var bindings []string
	for name, ports := range bound {
		uuid := strings.TrimSpace(r.Run("ovn-sbctl", "get", "Chassis", name, "_uuid"))
		for _, port := range ports {
			bindings = append(bindings, "--", "set", "Port_Binding", port, "chassis="+uuid)
		}
	}
	for some := range slices.Chunk(bindings, 5*5000) {
		r.Run("ovn-sbctl", some...)
	}
	r.AddServices(all...)
	r.Sync()
	return r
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
