package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// A southbound is the rows that ovn-controller makes flows from.
type southbound struct {
	*ovsdb.Snapshot
	self      ovsdb.Row // this node's Chassis
	chassis   map[string]ovsdb.Row
	variables map[string]string

	datapaths []*datapath // by key
	byKey     map[uint64]*datapath
	byUUID    map[string]*datapath
	ports     map[string]*port // by name
	mirrors   []*port

	logicalFlows []logicalFlow
	// logicalCookies chains the logical flows that have each cookie.
	logicalCookies map[uint32]*logicalFlow
	// otherCookies has those of all other rows.
	otherCookies map[uint32]bool

	addressSets, portGroups map[string][]string
	// securesPorts is set if port security's flows are ovn-controller's own.
	securesPorts bool
}

type datapath struct {
	name   string
	key    uint64
	router bool
	// local is set if every release installs it on this node. No other is compared.
	local bool
	// hasFlows is set if the bridge has a flow of any of its logical flows.
	hasLogicalFlows, hasFlows bool
	// evpn is set if ovn-controller adds flows that no row stands for.
	evpn bool

	ports     []*port
	portByKey map[uint32]*port
	multicast map[string]uint32 // the key of each group
}

type logicalFlow struct {
	row       ovsdb.Row
	datapaths []*datapath // the local ones, by key
	// sameCookie is the next whose UUID starts alike. At 100,000 rows some do.
	sameCookie *logicalFlow
	installed  []installedFlow
	priority   uint16
	stage      uint8
	egress     bool
	// ambiguous is set if another row has its cookie.
	ambiguous bool
}

type installedFlow struct {
	*openflow.Flow
	datapath *datapath
}

func (l *logicalFlow) stageName() string {
	return cmp.Or(l.row.Get("external_ids", "stage-name"), fmt.Sprintf("%s table %d", l.row.String("pipeline"), l.stage))
}

// String prints l as "ovn-sbctl lflow-list" does.
func (l *logicalFlow) String() string {
	return fmt.Sprintf("table=%d (%s), priority=%d, match=(%s), action=(%s)",
		l.stage, l.stageName(), l.priority, l.row.String("match"), l.row.String("actions"))
}

func (l *logicalFlow) appliesTo(dp *datapath) bool {
	_, found := slices.BinarySearchFunc(l.datapaths, dp, byKey)
	return found
}

func byKey(a, b *datapath) int { return cmp.Compare(a.key, b.key) }

func cookie(uuid string) uint32 {
	n, _ := strconv.ParseUint(uuid[:min(8, len(uuid))], 16, 32) // a damaged UUID marks no flow
	return uint32(n)
}

func newSouthbound(s *ovsdb.Snapshot, chassis string, local []uint64) *southbound {
	sb := &southbound{
		Snapshot: s, chassis: s.ByUUID("Chassis"), otherCookies: map[uint32]bool{},
		addressSets: named(s, "Address_Set", "addresses"), portGroups: named(s, "Port_Group", "ports"),
	}
	for _, row := range s.Rows("Chassis") {
		if row.String("name") == chassis {
			sb.self = row
		}
	}
	for _, row := range s.Rows("Chassis_Template_Var") {
		if row.String("chassis") == chassis {
			sb.variables = maps.Collect(row.Pairs("variables"))
		}
	}
	for _, table := range tables.CookieTables {
		for _, row := range s.Rows(table) {
			sb.otherCookies[cookie(row.UUID)] = true
		}
	}
	sb.readDatapaths(local)
	sb.readPorts()
	sb.readLogicalFlows()
	return sb
}

func named(s *ovsdb.Snapshot, table, column string) map[string][]string {
	sets := make(map[string][]string, len(s.Rows(table)))
	for _, row := range s.Rows(table) {
		sets[row.String("name")] = row.Strings(column)
	}
	return sets
}

func (sb *southbound) readDatapaths(local []uint64) {
	sb.byKey, sb.byUUID = map[uint64]*datapath{}, map[string]*datapath{}
	for _, row := range sb.Rows("Datapath_Binding") {
		dp := &datapath{
			name: row.Get("external_ids", "name"), key: uint64(row.Int("tunnel_key")),
			router:    row.Get("external_ids", "logical-router") != "" || row.String("type") == "logical-router",
			evpn:      row.Get("external_ids", "dynamic-routing-vni") != "",
			portByKey: map[uint32]*port{}, multicast: map[string]uint32{},
		}
		sb.datapaths, sb.byKey[dp.key], sb.byUUID[row.UUID] = append(sb.datapaths, dp), dp, dp
	}
	slices.SortFunc(sb.datapaths, byKey)
	for _, key := range local {
		if dp := sb.byKey[key]; dp != nil {
			dp.local = true
		}
	}
	for _, row := range sb.Rows("Multicast_Group") {
		if dp := sb.byUUID[row.String("datapath")]; dp != nil {
			dp.multicast[row.String("name")] = uint32(row.Int("tunnel_key"))
		}
	}
}

func (sb *southbound) readLogicalFlows() {
	scopes := map[string][]*datapath{} // of a datapath or a group, shared by its flows
	for uuid, dp := range sb.byUUID {
		if dp.local {
			scopes[uuid] = []*datapath{dp}
		}
	}
	for _, row := range sb.Rows("Logical_DP_Group") {
		for _, uuid := range row.Strings("datapaths") {
			if dp := sb.byUUID[uuid]; dp != nil && dp.local {
				scopes[row.UUID] = append(scopes[row.UUID], dp)
			}
		}
		slices.SortFunc(scopes[row.UUID], byKey)
	}
	rows := sb.Rows("Logical_Flow")
	sb.logicalFlows, sb.logicalCookies = make([]logicalFlow, len(rows)), make(map[uint32]*logicalFlow, len(rows))
	for i, row := range rows {
		owner, mark := row.String("logical_datapath"), cookie(row.UUID)
		l := &sb.logicalFlows[i]
		*l = logicalFlow{
			row: row, datapaths: scopes[cmp.Or(owner, row.String("logical_dp_group"))], sameCookie: sb.logicalCookies[mark],
			priority: uint16(row.Int("priority")), stage: uint8(row.Int("table_id")), egress: row.String("pipeline") == "egress",
		}
		if l.sameCookie != nil {
			l.ambiguous, l.sameCookie.ambiguous = true, true
		}
		sb.logicalCookies[mark] = l
		for _, dp := range l.datapaths {
			dp.hasLogicalFlows = true
		}
		sb.securesPorts = sb.securesPorts || strings.Contains(row.String("actions"), "check_in_port_sec()")
	}
}
