package tables

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// CookieTables are those whose rows' UUIDs mark flows today, or might in a
// later release.
var CookieTables = []string{
	"Port_Binding", "Load_Balancer", "Multicast_Group", "MAC_Binding", "Static_MAC_Binding", "FDB", "Chassis",
	"Datapath_Binding", "Address_Set", "Port_Group", "Encap", "Mirror", "ECMP_Nexthop", "IP_Multicast", "BFD",
	"Service_Monitor", "HA_Chassis_Group",
}

// AuditSouthbound selects what the whole bridge is made from, beyond
// Southbound, except for the rows of AuditDatapaths.
func AuditSouthbound() []ovsdb.Query {
	queries := []ovsdb.Query{
		query("Chassis", "transport_zones"),
		query("Port_Binding", "tunnel_key", "parent_port", "tag", "port_security"),
		query("Logical_DP_Group", "datapaths"),
		query("Address_Set", "name", "addresses"),
		query("Port_Group", "name", "ports"),
		query("Static_MAC_Binding", "logical_port", "ip", "mac"),
		query("FDB", "mac", "dp_key", "port_key"),
	}
	for _, table := range CookieTables {
		if table != macBindings.Table && table != multicastGroups.Table {
			queries = append(queries, query(table))
		}
	}
	return bulk(queries)
}

// CanAudit reports whether a snapshot of AuditSouthbound has its tables. Every
// release's database does, and a version 1 capture does not.
func CanAudit(s *ovsdb.Snapshot) bool { return s.Has("Address_Set") }

var (
	macBindings     = query("MAC_Binding", "logical_port", "ip", "mac", "datapath", "timestamp")
	multicastGroups = query("Multicast_Group", "name", "datapath", "tunnel_key", "ports")
	taggedFlows     = query("Logical_Flow", slices.Concat(logicalFlows.Columns, []string{"tags"})...)
)

// AuditAllDatapaths is AuditDatapaths for a file, where leaving rows out spares no server.
func AuditAllDatapaths() []ovsdb.Query {
	return []ovsdb.Query{taggedFlows, macBindings, multicastGroups}
}

// AuditDatapaths selects the logical flows, MAC bindings and multicast groups
// of the datapaths with these keys. s is a snapshot of AuditSouthbound.
func AuditDatapaths(s *ovsdb.Snapshot, keys []uint64) []ovsdb.Query {
	isLocal, needed := map[uint64]bool{}, map[string]bool{}
	for _, key := range keys {
		isLocal[key] = true
	}
	var datapaths, groups uuids
	for _, row := range s.Rows("Datapath_Binding") {
		needed[row.UUID] = isLocal[uint64(row.Int("tunnel_key"))]
		datapaths.add(row.UUID, needed[row.UUID])
	}
	for _, row := range s.Rows("Logical_DP_Group") {
		groups.add(row.UUID, slices.ContainsFunc(row.Strings("datapaths"), func(uuid string) bool {
			return needed[uuid]
		}))
	}

	// Selecting the needed ones takes the server a scan of the table for each.
	// Leaving out the others takes one scan, with a comparison for each of those.
	const comparisonsPerScan, mostConditions = 4, 500
	others := len(datapaths.others) + len(groups.others)
	if others > min(mostConditions, comparisonsPerScan*(len(datapaths.needed)+len(groups.needed))) {
		return bulk(slices.Concat(
			datapaths.each(taggedFlows, "logical_datapath"), groups.each(taggedFlows, "logical_dp_group"),
			datapaths.each(macBindings, "datapath"), datapaths.each(multicastGroups, "datapath")))
	}
	return bulk([]ovsdb.Query{
		where(taggedFlows,
			slices.Concat(datapaths.notOthers("logical_datapath"), groups.notOthers("logical_dp_group"))...),
		where(macBindings, datapaths.notOthers("datapath")...),
		where(multicastGroups, datapaths.notOthers("datapath")...),
	})
}

func bulk(queries []ovsdb.Query) []ovsdb.Query {
	for i := range queries {
		queries[i].Bulk = true
	}
	return queries
}

// uuids divides a table's rows by whether a node needs them.
type uuids struct{ needed, others []string }

func (u *uuids) add(uuid string, needed bool) {
	if needed {
		u.needed = append(u.needed, uuid)
	} else {
		u.others = append(u.others, uuid)
	}
}

func (u *uuids) each(q ovsdb.Query, column string) (queries []ovsdb.Query) {
	for _, uuid := range u.needed {
		queries = append(queries, where(q, ovsdb.Condition{Column: column, Value: uuid}))
	}
	return queries
}

func (u *uuids) notOthers(column string) (conditions []ovsdb.Condition) {
	for _, uuid := range u.others {
		conditions = append(conditions, ovsdb.Condition{Column: column, Value: uuid, Not: true})
	}
	return conditions
}

// AuditNorthbound selects the rows that logical flows are made from, with
// their owners. The load balancers may be left to [Northbound].
func AuditNorthbound(withBalancers bool) []ovsdb.Query {
	queries := []ovsdb.Query{
		query("ACL", "name", "action", "direction", "priority", "match", "external_ids"),
		query("Logical_Router_Policy", "action", "priority", "match", "external_ids"),
		query("Logical_Router_Static_Route", "ip_prefix", "nexthop", "external_ids"),
		query("NAT", "type", "external_ip", "logical_ip", "external_ids"),
		query("QoS", "direction", "priority", "match", "external_ids"),
		query("Logical_Switch_Port", "name", "external_ids"),
		query("Logical_Router_Port", "name", "external_ids"),
	}
	if withBalancers {
		queries = append(queries, query("Load_Balancer", "name", "external_ids"))
	}
	return queries
}
