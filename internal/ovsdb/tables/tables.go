// Package tables names every database, table and column that ovnverify reads.
// A capture holds exactly these.
package tables

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// The databases.
const (
	NorthboundDB = "OVN_Northbound"
	SouthboundDB = "OVN_Southbound"
	LocalDB      = "Open_vSwitch"
)

// OwnerKey is where ovn-kubernetes names a load balancer's Service.
const OwnerKey = "k8s.ovn.org/owner"

// The stages whose logical flows bear on a VIP.
const (
	SwitchPreLB    = "ls_in_pre_lb"
	SwitchBalancer = "ls_in_lb"
	RouterDefrag   = "lr_in_defrag"
	RouterBalancer = "lr_in_dnat"
)

// VIPStages lists them. A version 1 capture has the flows of no other.
var VIPStages = []string{SwitchPreLB, SwitchBalancer, RouterDefrag, RouterBalancer}

// BulkStages grow with ports, routes, rules or VIPs, and never decide whether a
// VIP is balanced. Leaving these out, rather than naming the others, takes one
// scan of the table and covers the stages of later releases.
var BulkStages = []string{
	"ls_in_pre_stateful", "ls_in_acl", "ls_in_acl_eval", "ls_in_acl_after_lb", "ls_in_acl_after_lb_eval",
	"ls_in_arp_rsp", "ls_in_dhcp_options", "ls_in_dhcp_response", "ls_in_l2_lkup",
	"lr_in_ip_routing", "lr_in_ip_routing_ecmp", "lr_in_policy", "lr_in_arp_resolve", "lr_in_gw_redirect",
}

func query(table string, columns ...string) ovsdb.Query {
	return ovsdb.Query{Table: table, Columns: columns}
}

func where(q ovsdb.Query, conditions ...ovsdb.Condition) ovsdb.Query {
	q.Where = conditions
	return q
}

// Northbound selects the intent; with a service, only that one's load balancers.
func Northbound(service string) []ovsdb.Query {
	balancers := query("Load_Balancer",
		"name", "vips", "protocol", "options", "external_ids", "selection_fields", "health_check", "ip_port_mappings")
	if service != "" {
		balancers = where(balancers, ovsdb.Condition{Column: "external_ids", Key: OwnerKey, Value: service})
	} else {
		balancers.Common = []string{"protocol", "options", "selection_fields", "health_check", "ip_port_mappings"}
	}
	return []ovsdb.Query{
		balancers,
		query("NB_Global", "options"),
		query("Load_Balancer_Group", "name", "load_balancer"),
		query("Load_Balancer_Health_Check", "vip"),
		query("Chassis_Template_Var", "chassis", "variables"),
		query("Logical_Switch", "name", "load_balancer", "load_balancer_group", "ports", "acls"),
		query("Logical_Router", "name", "load_balancer", "load_balancer_group", "ports", "options", "enabled"),
		query("Logical_Router_Port", "name"),
		query("Port_Group", "name", "acls"),
		where(switchPorts, ovsdb.Condition{Column: "type", Value: "router"}),
		where(switchPorts, ovsdb.Condition{Column: "enabled", Value: "false"}),
		// Octavia's VIPs each have a port that never comes up, and that names their floating IP.
		where(query("Logical_Switch_Port", "name", "type", "up", "external_ids"),
			ovsdb.Condition{Column: "up", Value: "false"}, ovsdb.Condition{Column: "type", Value: ""}),
		where(query("ACL", "action", "direction", "priority", "match"),
			ovsdb.Condition{Column: "action", Value: "allow-stateless"}),
	}
}

// Balancer selects what a load balancer asks for.
func Balancer(name string) ovsdb.Query {
	named := ovsdb.Condition{Column: "name", Value: name}
	return where(query("Load_Balancer", "name", "vips", "protocol", "options"), named)
}

var (
	switchPorts  = query("Logical_Switch_Port", "name", "type", "options", "enabled")
	datapaths    = query("Datapath_Binding", "tunnel_key", "external_ids", "type", "nb_uuid")
	logicalFlows = query("Logical_Flow",
		"pipeline", "table_id", "priority", "match", "actions", "external_ids", "logical_datapath", "logical_dp_group")
	ingress = ovsdb.Condition{Column: "pipeline", Value: "ingress"}
)

// Chassis selects what tells the nodes apart.
func Chassis() []ovsdb.Query {
	return []ovsdb.Query{query("Chassis", "name", "hostname", "other_config")}
}

// Southbound selects the placement. The flows that match "1" name the stages.
func Southbound() []ovsdb.Query {
	ports := query("Port_Binding", "logical_port", "type", "datapath", "chassis", "additional_chassis", "options",
		"ha_chassis_group", "mac")
	ports.Sparse = true
	return append(Chassis(),
		query("SB_Global", "options"),
		datapaths,
		ports,
		query("HA_Chassis_Group", "ha_chassis"),
		query("HA_Chassis", "chassis"),
		query("Service_Monitor", "ip", "port", "protocol", "logical_port", "status", "type", "src_ip", "src_mac"),
		query("Chassis_Template_Var", "chassis", "variables"),
		where(logicalFlows, ovsdb.Condition{Column: "match", Value: "1"}, ingress),
	)
}

// WholeSouthbound is Southbound with every VIP's logical flows.
func WholeSouthbound() []ovsdb.Query { return slices.Concat(Southbound(), LogicalFlows()) }

// Local selects the node's identity and the ports of its bridges.
func Local() []ovsdb.Query {
	return []ovsdb.Query{
		query("Open_vSwitch", "external_ids", "other_config", "ovs_version"),
		query("Bridge", "name", "ports", "external_ids", "other_config", "datapath_type"),
		query("Port", "name", "interfaces", "external_ids"),
		query("Interface", "name", "external_ids", "ofport", "type", "options", "link_state",
			"mac", "mac_in_use", "ifindex"),
	}
}

// Identity selects a row whose UUID tells one deployment's database from another's.
func Identity(database string) ovsdb.Query {
	if database == NorthboundDB {
		return query("NB_Global")
	}
	return query("SB_Global")
}
