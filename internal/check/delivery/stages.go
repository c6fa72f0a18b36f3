package delivery

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// A stage is what a table is to a switch or a router.
type stage struct {
	name string
	// logical is set for the tables of the two pipelines, named or not.
	logical bool
	egress  bool
	// afterACLs is the table after the run of ACL stages that this one is in, or 0.
	afterACLs uint8
	// decidesACLs is set for the stages of such a run that hold the rules.
	decidesACLs bool
	// neverDenies is set for those that only prepare for the rules, or sample.
	neverDenies bool
	balances    bool
	routes      bool
	resolves    bool
}

// stages are learnt from the logical flows that match "1", which nearly every
// stage has, and those of routes.
type stages struct {
	switches, routers [256]stage
	firstEgress       uint8
}

func (s *stages) of(d *datapath, table uint8) *stage {
	if d != nil && d.Router {
		return &s.routers[table]
	}
	return &s.switches[table]
}

// describe names a table for a message.
func (s *stages) describe(d *datapath, table uint8) string {
	if name := s.of(d, table).name; name != "" {
		return fmt.Sprintf("%s (table %d)", name, table)
	}
	return fmt.Sprint("table ", table)
}

// tableOf returns a logical flow's table.
func (s *stages) tableOf(row ovsdb.Row) uint8 {
	if row.String("pipeline") == "egress" {
		return s.firstEgress + uint8(row.Int("table_id"))
	}
	return ovn.FirstStage + uint8(row.Int("table_id"))
}

func stageName(row ovsdb.Row) string { return row.Get("external_ids", "stage-name") }

func cookieOf(row ovsdb.Row) uint64 {
	cookie, _ := strconv.ParseUint(row.UUID[:min(8, len(row.UUID))], 16, 32) // a damaged UUID marks no flow
	return cookie
}

// newStages returns nil if the bridge has no flow of an egress pipeline.
func newStages(southbound *ovsdb.Snapshot, bridge *openflow.Bridge) *stages {
	var naming []ovsdb.Row
	egressDefaults := map[uint64]int{} // the stage's number, by cookie
	for _, row := range southbound.Rows("Logical_Flow") {
		isDefault := row.String("match") == "1"
		if isDefault || stageName(row) == tables.Routing {
			naming = append(naming, row)
		}
		if isDefault && row.String("pipeline") == "egress" {
			egressDefaults[cookieOf(row)] = row.Int("table_id")
		}
	}
	s := &stages{firstEgress: findFirstEgress(bridge, egressDefaults)}
	if s.firstEgress == 0 {
		return nil
	}
	for _, row := range naming {
		name, table, egress := stageName(row), s.tableOf(row), row.String("pipeline") == "egress"
		all, first := &s.switches, uint8(ovn.FirstStage)
		if strings.HasPrefix(name, "lr_") {
			all = &s.routers
		}
		if egress {
			first = s.firstEgress
		}
		all[table].name = name
		for t := int(first); t <= int(table); t++ {
			all[t].logical, all[t].egress = true, egress
		}
	}
	for table := len(s.switches) - 2; table > 0; table-- {
		st := &s.switches[table]
		st.balances = st.name == tables.SwitchBalancer
		if strings.HasPrefix(st.name, "ls_in_acl") || strings.HasPrefix(st.name, "ls_out_acl") {
			st.afterACLs = max(s.switches[table+1].afterACLs, uint8(table+1))
			st.neverDenies = strings.HasSuffix(st.name, "_hint") || strings.HasSuffix(st.name, "_sample")
			st.decidesACLs = !st.neverDenies && !strings.HasSuffix(st.name, "_action")
		}
		st = &s.routers[table]
		st.balances, st.routes = st.name == tables.RouterBalancer, st.name == tables.Routing
		st.resolves = st.name == "lr_in_arp_resolve"
	}
	return s
}

// findFirstEgress sees where ovn-controller has put the stages' default flows.
// Releases differ, and the database does not say.
func findFirstEgress(bridge *openflow.Bridge, defaults map[uint64]int) (first uint8) {
	var votes [256]int
	for f := range bridge.Flows() {
		if f.Priority != 0 {
			continue
		}
		if number, ok := defaults[f.Cookie]; ok && number >= 0 && number < int(f.Table) {
			table := f.Table - uint8(number)
			votes[table]++
			if votes[table] > votes[first] {
				first = table
			}
		}
	}
	return first
}
