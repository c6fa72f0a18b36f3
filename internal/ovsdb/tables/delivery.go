package tables

import "github.com/ovnverify/ovnverify/internal/ovsdb"

// Routing is the stage in which a router looks up its routes.
const Routing = "lr_in_ip_routing"

// WiringNorthbound and WiringSouthbound select what it takes to follow a
// packet from port to port, beyond the usual rows.
func WiringNorthbound() []ovsdb.Query { return []ovsdb.Query{query("Logical_Router_Port", "enabled")} }

// WiringSouthbound has the egress stages' names, and the routes.
func WiringSouthbound() []ovsdb.Query {
	routes := where(logicalFlows, stageIs(Routing))
	routes.Bulk = true
	return []ovsdb.Query{
		query("Chassis", "transport_zones", "encaps"),
		query("Encap", "ip", "type", "chassis_name"),
		query("Logical_DP_Group", "datapaths"),
		query("HA_Chassis", "priority"),
		query("Port_Binding", "tunnel_key", "port_security", "tag", "parent_port", "up", "nat_addresses",
			"virtual_parent"),
		where(logicalFlows, ovsdb.Condition{Column: "match", Value: "1"},
			ovsdb.Condition{Column: "pipeline", Value: "egress"}),
		routes,
	}
}

// StagesOffTheWay are those whose logical flows never explain where a balanced
// packet ended: a VIP's own are judged before, policy is no fault, and the rest
// are for other packets or are made up for by ARP.
var StagesOffTheWay = []string{
	SwitchBalancer, RouterDefrag, RouterBalancer, "ls_in_pre_stateful",
	"ls_in_lb_aff_check", "ls_in_lb_aff_learn", "lr_in_lb_aff_check", "lr_in_lb_aff_learn",
	"ls_in_acl", "ls_in_acl_eval", "ls_in_acl_after_lb", "ls_in_acl_after_lb_eval", "ls_out_acl", "ls_out_acl_eval",
	"ls_in_arp_rsp", "ls_in_dhcp_options", "ls_in_dhcp_response", "lr_in_arp_resolve",
}

// DeliveryFlows selects the logical flows of all other stages, their sets, and the MACs that routers have learnt.
func DeliveryFlows() []ovsdb.Query {
	flows := where(logicalFlows, outside(StagesOffTheWay)...)
	return append(bulk([]ovsdb.Query{flows, macBindings}), query("Address_Set", "name", "addresses"))
}

func stageIs(name string) ovsdb.Condition {
	return ovsdb.Condition{Column: "external_ids", Key: "stage-name", Value: name}
}

// outside returns the conditions for a logical flow of none of these stages.
func outside(stages []string) (conditions []ovsdb.Condition) {
	for _, stage := range stages {
		other := stageIs(stage)
		other.Not = true
		conditions = append(conditions, other)
	}
	return conditions
}
