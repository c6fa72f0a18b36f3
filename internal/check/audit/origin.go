package audit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// An origin is the northbound row that a logical flow was made from.
type origin struct {
	table string
	ovsdb.Row
}

// origins finds northbound rows by the start of their UUID, which is how a
// logical flow hints at them, and ports by name.
type origins struct{ byHint, byPort map[string]origin }

var originNames = map[string]func(ovsdb.Row) string{
	"ACL": func(r ovsdb.Row) string {
		return "ACL " + cmp.Or(r.String("name"), hint(r)) + ruleText(r)
	},
	"Logical_Router_Policy": func(r ovsdb.Row) string { return "router policy " + hint(r) + ruleText(r) },
	"QoS":                   func(r ovsdb.Row) string { return "QoS rule " + hint(r) + ruleText(r) },
	"Logical_Router_Static_Route": func(r ovsdb.Row) string {
		return fmt.Sprintf("route %s via %s", r.String("ip_prefix"), r.String("nexthop"))
	},
	"NAT": func(r ovsdb.Row) string {
		return fmt.Sprintf("NAT rule %s between %s and %s", r.String("type"), r.String("logical_ip"), r.String("external_ip"))
	},
	"Load_Balancer":       func(r ovsdb.Row) string { return "load balancer " + cmp.Or(r.String("name"), hint(r)) },
	"Logical_Switch_Port": func(r ovsdb.Row) string { return "port " + r.String("name") },
	"Logical_Router_Port": func(r ovsdb.Row) string { return "router port " + r.String("name") },
}

// ruleText describes an ACL, a router policy or a QoS rule. Only ACLs have all of these columns.
func ruleText(r ovsdb.Row) string {
	terms := strings.TrimSpace(r.String("direction") + " " + r.String("priority") + " " + r.String("action"))
	return fmt.Sprintf(" (%s: %s)", terms, plaintext.Brief(r.String("match")))
}

func hint(r ovsdb.Row) string { return tables.Hint(r.UUID) }

func newOrigins(northbound *ovsdb.Snapshot) *origins {
	o := &origins{map[string]origin{}, map[string]origin{}}
	if northbound == nil {
		return o
	}
	for table := range originNames {
		for _, row := range northbound.Rows(table) {
			if _, taken := o.byHint[hint(row)]; taken {
				o.byHint[hint(row)] = origin{} // it could be either
			} else {
				o.byHint[hint(row)] = origin{table, row}
			}
			if strings.HasSuffix(table, "_Port") {
				o.byPort[row.String("name")] = origin{table, row}
			}
		}
	}
	return o
}

func (o origin) String() string {
	if o.table == "" {
		return ""
	}
	return originNames[o.table](o.Row)
}

// owner names the Kubernetes or Neutron object that the row was made for.
func (o origin) owner() string {
	id := func(key string) string { return o.Get("external_ids", key) }
	switch {
	case id("k8s.ovn.org/owner-type") == "NetworkPolicy":
		return "NetworkPolicy " + strings.Replace(id("k8s.ovn.org/name"), ":", "/", 1)
	case id("k8s.ovn.org/owner-type") == "NetpolNamespace":
		return "the NetworkPolicies of namespace " + id("k8s.ovn.org/name")
	case id("k8s.ovn.org/owner-type") != "":
		return strings.TrimSpace(id("k8s.ovn.org/owner-type") + " " + id("k8s.ovn.org/name"))
	case id("k8s.ovn.org/owner") != "":
		return strings.TrimSpace(id("k8s.ovn.org/kind") + " " + id("k8s.ovn.org/owner"))
	case id("namespace") != "" && id("policy") != "":
		return "NetworkPolicy " + id("namespace") + "/" + id("policy")
	case id("pod") == "true":
		name := o.Row.String("name")
		return "Pod " + id("namespace") + "/" + name[strings.LastIndex(name, "_")+1:]
	case strings.Contains(id("pod"), "/"): // as Kube-OVN has it
		return "Pod " + id("pod")
	case o.table == "ACL" && id("parent") != "":
		return "Kube-OVN's port group or subnet " + id("parent")
	case id("neutron:security_group_rule_id") != "":
		return "Neutron security group rule " + id("neutron:security_group_rule_id")
	case id("neutron:fip_id") != "":
		return "Neutron floating IP " + id("neutron:fip_id")
	case id("neutron:device_id") != "":
		return strings.TrimSpace("Neutron port "+id("neutron:port_name")) + " of device " + id("neutron:device_id")
	case id("neutron:router_name") != "":
		return "Neutron router " + id("neutron:router_name")
	case id("neutron:port_name") != "":
		return "Neutron port " + id("neutron:port_name")
	}
	return ""
}

// service names the Kubernetes Service of a load balancer.
func (o origin) service() string {
	if o.table != "Load_Balancer" {
		return ""
	}
	return o.Get("external_ids", tables.OwnerKey)
}

// verdict is what an ACL or a policy does with the packets that it matches.
func (o origin) verdict() (allows, denies bool) {
	action := o.Row.String("action")
	allows = o.table == "ACL" && strings.HasPrefix(action, "allow")
	return allows, action == "drop" || action == "reject"
}
