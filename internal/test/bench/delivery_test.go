//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"regexp"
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
func startWired(b *testing.B, count int, havePorts bool) rig {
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

	// Each daemon would work through the whole cluster anew for every chassis.
	r.Stop(ovntest.Northd)
	r.Stop(ovntest.Controller)
	features := strings.TrimSpace(r.Run("ovn-sbctl", "get", "Chassis", r.Name, "other_config"))
	far := make([]farNode, 3*count/podsPerNode)
	var chassis, rows []string
	for i := range far {
		f := farNode{fmt.Sprint("far", i), fmt.Sprintf("10.%d.%d", 128+i/250, i%250), fmt.Sprintf("0a:59:00:%02x:%02x", i/250, i%250)}
		far[i] = f
		chassis = append(chassis, "--", "chassis-add", f.name, "geneve", fmt.Sprintf("198.19.%d.%d", i/250, i%250+1))
		chassis = append(chassis, "--", "set", "Chassis", f.name, "other_config="+features)
		if hop := fmt.Sprintf("100.88.%d.%d", 1+i/250, i%250); havePorts {
			rows = append(append(rows, link(f.name, f.mac+":01", f.subnet+".1/24")...), "--", "lrp-set-gateway-chassis", "rto-"+f.name, f.name)
		} else {
			rows = append(rows, "--", "lsp-add", "transit", f.name, "--", "lsp-set-type", f.name, "remote", "--", "lsp-set-addresses", f.name, f.mac+":01 "+hop,
				"--", "lr-route-add", "ovn_cluster_router", f.subnet+".0/24", hop)
		}
	}
	r.Run("ovn-sbctl", chassis...)
	r.NBCtl(rows...)
	for _, f := range far {
		if havePorts {
			r.addPods(f)
		}
	}
	r.Restart(ovntest.Northd)
	r.NBCtl("--wait=sb", "sync")
	r.Stop(ovntest.Northd)
	for _, f := range far {
		r.bind(f)
	}
	r.AddServices(all...)
	r.Restart(ovntest.Northd)
	r.NBCtl("--wait=sb", "sync")
	r.Restart(ovntest.Controller)
	r.Sync()
	return r
}

// A farNode is a chassis that is only rows. Its subnet and MAC lack their last byte.
type farNode struct{ name, subnet, mac string }

// transact goes past ovn-nbctl and ovn-sbctl, which would index every port anew for each one.
func (r rig) transact(address, database string, operations ...string) string {
	out := r.Run("ovsdb-client", "transact", address, fmt.Sprintf("[%q,%s]", database, strings.Join(operations, ",")))
	require.NotContains(r.b, out, `"error"`)
	return out
}

func (r rig) addPods(f farNode) {
	var operations, ports []string
	for host := 3; host < 3+podsPerNode; host++ {
		operations = append(operations, fmt.Sprintf(`{"op":"insert","table":"Logical_Switch_Port","uuid-name":"p%[1]d",`+
			`"row":{"name":"%[2]s-pod%[1]d","addresses":"%[3]s:%02[1]x %[4]s.%[1]d"}}`, host, f.name, f.mac, f.subnet))
		ports = append(ports, fmt.Sprintf(`["named-uuid","p%d"]`, host))
	}
	r.transact(r.NB, "OVN_Northbound", append(operations, fmt.Sprintf(`{"op":"mutate","table":"Logical_Switch","where":[["name","==",%q]],`+
		`"mutations":[["ports","insert",["set",[%s]]]]}`, f.name, strings.Join(ports, ",")))...)
}

var rowUUID = regexp.MustCompile(`\["uuid","[-0-9a-f]+"\]`)

// bind gives a far node its ports, as its ovn-controller would.
func (r rig) bind(f farNode) {
	find := func(table, condition string) string {
		return rowUUID.FindString(r.transact(r.SB, "OVN_Southbound", fmt.Sprintf(`{"op":"select","table":%q,"where":[%s],"columns":["_uuid"]}`, table, condition)))
	}
	chassis := find("Chassis", fmt.Sprintf(`["name","==",%q]`, f.name))
	claim := func(where string, value string) string {
		return fmt.Sprintf(`{"op":"update","table":"Port_Binding","where":[%s],"row":{"chassis":%s,"up":true}}`, fmt.Sprintf(where, value), chassis)
	}
	operations := []string{claim(`["logical_port","==",%q]`, f.name), claim(`["logical_port","==",%q]`, "cr-rto-"+f.name)}
	if datapath := find("Datapath_Binding", fmt.Sprintf(`["external_ids","includes",["map",[["name",%q]]]]`, f.name)); datapath != "" {
		operations = append(operations, claim(`["type","==",""],["datapath","==",%s]`, datapath))
	}
	r.transact(r.SB, "OVN_Southbound", operations...)
}

func (r rig) requireAllDelivered() {
	var report diff.Report
	require.NoError(r.b, json.Unmarshal([]byte(r.Run(r.binary, "check", "-o", "json")), &report))
	require.Empty(r.b, report.Findings, "every backend is delivered to")
	for _, note := range report.Notes {
		require.Contains(r.b, note, "were not compared", "and none is left out")
	}
}

// BenchmarkRoutes is the whole check on a node whose backends are behind routes.
func BenchmarkRoutes(b *testing.B) {
	for size, s := range sizes {
		b.Run(fmt.Sprint(s.services), func(b *testing.B) {
			r := startWired(b, s.services, false)
			r.requireAllDelivered()
			row := targets("")[0]
			row.label = "`check`, backends behind routes"
			r.measureTargets(&table{cells: map[string]*[2]string{}}, size, "Baseline", row)
		})
	}
}
