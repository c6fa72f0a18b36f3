package tables

import "github.com/ovnverify/ovnverify/internal/ovsdb"

// aclStages have the ACLs' flows, and those that act on their verdicts.
// Releases without tiers have only the first of each line.
var aclStages = []string{
	"ls_in_acl", "ls_in_acl_eval", "ls_in_acl_action",
	"ls_in_acl_after_lb", "ls_in_acl_after_lb_eval", "ls_in_acl_after_lb_action",
	"ls_out_acl", "ls_out_acl_eval", "ls_out_acl_action",
}

// RouterPolicies is the stage that has the flows of a router's policies.
const RouterPolicies = "lr_in_policy"

// PolicyNorthbound selects the ACLs, their sets, what ties them to switches and ports, and the routers' policies.
func PolicyNorthbound() []ovsdb.Query {
	return []ovsdb.Query{
		query("ACL", "name", "action", "direction", "priority", "tier", "match", "options", "external_ids"),
		query("Address_Set", "name", "addresses"),
		query("Port_Group", "name", "ports", "acls", "external_ids"),
		query("Logical_Switch", "acls"),
		query("Logical_Switch_Port", "name"),
		query("Logical_Router_Policy", "action", "priority", "match"),
	}
}

// HasPolicySets reports whether a snapshot of PolicyNorthbound has all that it
// takes to evaluate the ACLs. Captures before format 3 do not.
func HasPolicySets(s *ovsdb.Snapshot) bool { return s.Has("Address_Set") }

// PolicySouthbound selects what ovn-northd made of those rows.
func PolicySouthbound() []ovsdb.Query {
	queries := []ovsdb.Query{query("Address_Set", "name", "addresses"), query("Port_Group", "name", "ports")}
	queries = append(queries, where(logicalFlows, stageIs(RouterPolicies)))
	for _, stage := range aclStages {
		queries = append(queries, where(logicalFlows, stageIs(stage)))
	}
	return bulk(queries)
}
