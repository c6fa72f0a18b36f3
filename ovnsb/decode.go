package ovnsb

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// firstIngressTable is where ovn-controller puts a pipeline's table 0.
const firstIngressTable = 8

// lowestRulePriority is where ACLs start, whose users may write the match "1" too.
const lowestRulePriority = 1000

func init() { hook.Register(decode) }

func decode(s *ovsdb.Snapshot) *Placement {
	p := &Placement{Variables: map[string]map[string]string{}, AllFlows: true}
	chassis := map[string]string{}
	for _, row := range s.Rows("Chassis") {
		chassis[row.UUID] = row.String("name")
		remote := row.Get("other_config", "is-remote") == "true"
		p.Chassis = append(p.Chassis, Chassis{row.String("name"), row.String("hostname"), remote})
	}
	keys := map[string]uint64{}
	for _, row := range s.Rows("Datapath_Binding") {
		dp := datapath(row)
		keys[row.UUID] = dp.Key
		p.Datapaths = append(p.Datapaths, dp)
	}
	for _, row := range s.Rows("Service_Monitor") {
		addr, err := netip.ParseAddr(row.String("ip"))
		if err == nil && cmp.Or(row.String("type"), "load-balancer") == "load-balancer" {
			p.Monitors = append(p.Monitors, Monitor{
				Backend:     netip.AddrPortFrom(addr, uint16(row.Int("port"))),
				Protocol:    cmp.Or(row.String("protocol"), "tcp"),
				LogicalPort: row.String("logical_port"), Status: row.String("status"),
			})
		}
	}
	for _, row := range s.Rows("Chassis_Template_Var") {
		p.Variables[row.String("chassis")] = maps.Collect(row.Pairs("variables"))
	}
	p.Ports = ports(s, chassis, keys)
	p.Stages, p.Flows = logicalFlows(s, keys)
	return p
}

func datapath(row ovsdb.Row) Datapath {
	dp := Datapath{Key: uint64(row.Int("tunnel_key")), Name: row.Get("external_ids", "name")}
	if uuid, kind := row.String("nb_uuid"), row.String("type"); uuid != "" && kind != "" {
		dp.NorthboundUUID, dp.Router = uuid, kind == "logical-router"
	} else {
		router := row.Get("external_ids", "logical-router")
		dp.NorthboundUUID, dp.Router = cmp.Or(router, row.Get("external_ids", "logical-switch")), router != ""
	}
	return dp
}

// resolve looks up each reference, leaving out those that dangle.
func resolve[T comparable](uuids []string, byUUID map[string]T) (values []T) {
	for _, uuid := range uuids {
		if value, ok := byUUID[uuid]; ok {
			values = append(values, value)
		}
	}
	return values
}

func ports(s *ovsdb.Snapshot, chassis map[string]string, keys map[string]uint64) (ports []Port) {
	members := map[string]string{}
	for _, row := range s.Rows("HA_Chassis") {
		if name, ok := chassis[row.String("chassis")]; ok {
			members[row.UUID] = name
		}
	}
	gateways := map[string][]string{}
	for _, row := range s.Rows("HA_Chassis_Group") {
		gateways[row.UUID] = resolve(row.Strings("ha_chassis"), members)
	}
	for _, row := range s.Rows("Port_Binding") {
		ports = append(ports, Port{
			Name: row.String("logical_port"), Type: row.String("type"), Datapath: keys[row.String("datapath")],
			Cookie:    tables.Cookie(row.UUID),
			Chassis:   resolve(slices.Concat(row.Strings("chassis"), row.Strings("additional_chassis")), chassis),
			Gateways:  gateways[row.String("ha_chassis_group")],
			Addresses: row.Strings("mac"),
			Options:   maps.Collect(row.Pairs("options")),
		})
	}
	return ports
}

func logicalFlows(s *ovsdb.Snapshot, keys map[string]uint64) (stages []Stage, flows []LogicalFlow) {
	scopes := map[string][]uint64{} // a datapath's or a group's keys, shared by its flows
	for uuid, key := range keys {
		scopes[uuid] = []uint64{key}
	}
	for _, row := range s.Rows("Logical_DP_Group") {
		scopes[row.UUID] = resolve(row.Strings("datapaths"), keys)
		slices.Sort(scopes[row.UUID])
	}
	for _, row := range s.Rows("Logical_Flow") {
		name := row.Get("external_ids", "stage-name")
		switch table := firstIngressTable + row.Int("table_id"); {
		case row.String("pipeline") == "egress", table < firstIngressTable, table > math.MaxUint8:
		case row.String("match") == "1" && row.Int("priority") < lowestRulePriority:
			i := slices.IndexFunc(stages, func(s Stage) bool { return s.Name == name })
			if i < 0 {
				i, stages = len(stages), append(stages, Stage{Name: name, Table: uint8(table)})
			}
			stages[i].Cookies = append(stages[i].Cookies, tables.Cookie(row.UUID))
		case !slices.Contains(tables.BulkStages, name):
			flows = append(flows, LogicalFlow{
				Cookie: tables.Cookie(row.UUID), Stage: name, Priority: row.Int("priority"),
				Hint: row.Get("external_ids", "stage-hint"), Match: row.String("match"), Actions: row.String("actions"),
				Datapaths: scopes[cmp.Or(row.String("logical_datapath"), row.String("logical_dp_group"))],
			})
		}
	}
	slices.SortFunc(stages, func(a, b Stage) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Name, b.Name))
	})
	return stages, flows
}
