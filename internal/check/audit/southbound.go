package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A southbound is the network, and the other rows that ovn-controller makes flows from.
type southbound struct {
	*topology.Network
	*ovsdb.Snapshot
	stages *topology.Stages
	// knowsInterfaces is set if the evidence has the node's own database.
	knowsInterfaces bool
	presumedPlugged map[*topology.Port]bool // in its place
	// compared has the datapaths that every release installs on this chassis.
	compared  map[*topology.Datapath]bool
	multicast map[multicastGroup]uint32 // the key of each
	mirrors   []*topology.Port
	variables map[string]string

	logicalFlows    []logicalFlow
	hasLogicalFlows map[*topology.Datapath]bool
	// logicalCookies chains the logical flows that have each cookie.
	logicalCookies map[uint32]*logicalFlow
	// otherCookies has those of all other rows.
	otherCookies map[uint32]bool

	addressSets, portGroups map[string][]string
	// securesPorts is set if port security's flows are ovn-controller's own.
	securesPorts bool
	// alwaysTunnels is set if a localnet port is not to carry packets between chassis.
	alwaysTunnels bool
}

type multicastGroup struct {
	datapath *topology.Datapath
	name     string
}

type logicalFlow struct {
	row       ovsdb.Row
	datapaths []*topology.Datapath // the compared ones, by key
	// sameCookie is the next whose UUID starts alike. At 100,000 rows some do.
	sameCookie *logicalFlow
	installed  []installedFlow
	priority   uint16
	table      uint8 // where its flows belong
	egress     bool
	// ambiguous is set if another row has its cookie.
	ambiguous bool
}

type installedFlow struct {
	*openflow.Flow
	datapath *topology.Datapath
}

func (l *logicalFlow) stageName() string {
	return cmp.Or(topology.StageName(l.row), fmt.Sprint(l.row.String("pipeline"), " table ", l.row.Int("table_id")))
}

// String prints l as "ovn-sbctl lflow-list" does.
func (l *logicalFlow) String() string {
	return fmt.Sprintf("table=%d (%s), priority=%d, match=(%s), action=(%s)",
		l.row.Int("table_id"), l.stageName(), l.priority, l.row.String("match"), l.row.String("actions"))
}

func (l *logicalFlow) appliesTo(dp *topology.Datapath) bool {
	_, found := slices.BinarySearchFunc(l.datapaths, dp, topology.CompareKeys)
	return found
}

func newSouthbound(e *evidence.Evidence, network *topology.Network) *southbound {
	s := e.Southbound.With(e.DatapathRows)
	sb := &southbound{
		Network: network, Snapshot: s, knowsInterfaces: e.Local.Snapshot != nil,
		stages:   topology.FindStages(s.Rows("Logical_Flow"), e.Bridge),
		compared: map[*topology.Datapath]bool{}, hasLogicalFlows: map[*topology.Datapath]bool{},
		multicast: map[multicastGroup]uint32{}, otherCookies: map[uint32]bool{},
		addressSets: named(s, "Address_Set", "addresses"), portGroups: named(s, "Port_Group", "ports"),
	}
	for _, key := range e.Placement.Local(e.Chassis, e.Interfaces) {
		if dp := sb.ByKey[key]; dp != nil {
			sb.compared[dp] = true
		}
	}
	for _, row := range s.Rows("Multicast_Group") {
		group := multicastGroup{sb.DatapathByUUID(row.String("datapath")), row.String("name")}
		sb.multicast[group] = uint32(row.Int("tunnel_key"))
	}
	for _, row := range s.Rows("SB_Global") {
		sb.alwaysTunnels = row.Get("options", "always_tunnel") == "true"
	}
	for _, row := range s.Rows("Chassis_Template_Var") {
		if row.String("chassis") == e.Chassis {
			sb.variables = maps.Collect(row.Pairs("variables"))
		}
	}
	for _, table := range tables.CookieTables {
		for _, row := range s.Rows(table) {
			sb.otherCookies[tables.Cookie(row.UUID)] = true
		}
	}
	for _, dp := range sb.Datapaths {
		for _, p := range dp.Ports {
			if p.Type == topology.Mirror {
				sb.mirrors = append(sb.mirrors, p)
			}
		}
	}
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

func (sb *southbound) readLogicalFlows() {
	scopes := map[string][]*topology.Datapath{} // of a datapath or a group, shared by its flows
	notCompared := func(dp *topology.Datapath) bool { return !sb.compared[dp] }
	rows := sb.Rows("Logical_Flow")
	sb.logicalFlows, sb.logicalCookies = make([]logicalFlow, len(rows)), make(map[uint32]*logicalFlow, len(rows))
	for i, row := range rows {
		owner, cookie := cmp.Or(row.String("logical_datapath"), row.String("logical_dp_group")), tables.Cookie(row.UUID)
		datapaths, known := scopes[owner]
		if !known {
			datapaths = slices.DeleteFunc(slices.Clone(sb.DatapathsOf(row)), notCompared)
			scopes[owner] = datapaths
			for _, dp := range datapaths {
				sb.hasLogicalFlows[dp] = true
			}
		}
		l := &sb.logicalFlows[i]
		*l = logicalFlow{
			row: row, datapaths: datapaths, sameCookie: sb.logicalCookies[cookie], table: sb.stages.TableOf(row),
			priority: uint16(row.Int("priority")), egress: row.String("pipeline") == "egress",
		}
		if l.sameCookie != nil {
			l.ambiguous, l.sameCookie.ambiguous = true, true
		}
		sb.logicalCookies[cookie] = l
		sb.securesPorts = sb.securesPorts || strings.Contains(row.String("actions"), "check_in_port_sec()")
	}
}
