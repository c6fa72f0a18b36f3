package topology

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// Stages says what each OpenFlow table is to a switch and to a router.
type Stages struct {
	Ingress, Egress   Pipeline
	switches, routers [256]Stage
}

// A Pipeline is the tables of the ingress or the egress stages.
type Pipeline struct {
	// First is NoTable if the bridge has no flow of it.
	First, Length int
}

// NoTable is so far below table 0 that no stage's number brings it back.
const NoTable = -1000

// Has reports whether a table is one of the pipeline's.
func (p Pipeline) Has(table uint8) bool {
	return p.First <= int(table) && int(table) < p.First+p.Length
}

// Table returns that of the stage with a number, or 255 if it has none.
func (p Pipeline) Table(stage int) uint8 {
	if table := p.First + stage; table >= 0 && table < math.MaxUint8 {
		return uint8(table)
	}
	return math.MaxUint8
}

// A Stage is one table of a switch or a router.
type Stage struct {
	Name string
	// Logical is set for the tables of the two pipelines, named or not.
	Logical, Egress bool
	Role            Role
	// AfterACLs is the table after the run of ACL stages that this one is in, or 0.
	AfterACLs uint8
}

// A Role is what a stage does, where releases name it differently or split it up.
type Role uint8

// The roles. Most stages have none.
const (
	Balances    Role = iota + 1
	Routes           // looks up the route
	ResolvesMAC      // finds the next hop's MAC
	MatchesACLs      // has the flows of the ACLs themselves
	AppliesACLs      // acts on what an earlier stage matched
)

var roles = map[string]Role{
	tables.SwitchBalancer: Balances, tables.RouterBalancer: Balances,
	tables.Routing: Routes, "lr_in_arp_resolve": ResolvesMAC,
}

// MayDeny reports whether an ACL can end a packet in the stage.
func (s *Stage) MayDeny() bool { return s.Role == MatchesACLs || s.Role == AppliesACLs }

// Of returns what a table is to a datapath. Nil counts as a switch.
func (s *Stages) Of(d *Datapath, table uint8) *Stage {
	if d != nil && d.Router {
		return &s.routers[table]
	}
	return &s.switches[table]
}

// TablesOf returns those of the stages that fit, of a switch or of a router.
func (s *Stages) TablesOf(fits func(*Stage) bool) (found []uint8) {
	for table := range s.switches {
		if fits(&s.switches[table]) || fits(&s.routers[table]) {
			found = append(found, uint8(table))
		}
	}
	return found
}

// Describe names a table for a message.
func (s *Stages) Describe(d *Datapath, table uint8) string {
	if name := s.Of(d, table).Name; name != "" {
		return fmt.Sprintf("%s (table %d)", name, table)
	}
	return fmt.Sprint("table ", table)
}

// TableOf returns the table that the flows of a row of Logical_Flow belong in.
func (s *Stages) TableOf(flow ovsdb.Row) uint8 { return s.pipelineOf(flow).Table(flow.Int("table_id")) }

func (s *Stages) pipelineOf(flow ovsdb.Row) *Pipeline {
	if flow.String("pipeline") == "egress" {
		return &s.Egress
	}
	return &s.Ingress
}

// StageName returns that of a row of Logical_Flow.
func StageName(flow ovsdb.Row) string { return flow.Get("external_ids", "stage-name") }

// defaultStages uses only the logical flows that every sample has, so that
// reading more of them renames nothing.
func defaultStages(e *evidence.Evidence) *Stages {
	var flows []ovsdb.Row
	for _, row := range e.Southbound.Rows("Logical_Flow") {
		if row.String("match") == "1" || StageName(row) == tables.Routing {
			flows = append(flows, row)
		}
	}
	return FindStages(flows, e.Bridge)
}

// FindStages learns the stages from some rows of Logical_Flow, and from where the bridge has their flows.
func FindStages(flows []ovsdb.Row, bridge *openflow.Bridge) *Stages {
	s := &Stages{}
	s.findPipelines(flows, bridge)
	for _, row := range flows {
		name, stages := StageName(row), &s.switches
		if strings.HasPrefix(name, "lr_") {
			stages = &s.routers
		}
		table := s.TableOf(row)
		if table == math.MaxUint8 || stages[table].Name != "" {
			continue
		}
		stages[table].Name, stages[table].Role = name, roles[name]
		pipeline := s.pipelineOf(row)
		for t := pipeline.First; t <= int(table); t++ {
			stages[t].Logical, stages[t].Egress = true, pipeline == &s.Egress
		}
	}
	s.findACLs()
	return s
}

// findPipelines takes the commonest gap between a logical flow's stage and its
// flows' table. Releases move the egress pipeline, and no database says where to.
func (s *Stages) findPipelines(flows []ovsdb.Row, bridge *openflow.Bridge) {
	type place struct {
		priority        uint16
		stage, pipeline uint8
	}
	pipelines := []*Pipeline{&s.Ingress, &s.Egress}
	byCookie := make(map[uint32]place, len(flows))
	for _, row := range flows {
		pipeline, stage := s.pipelineOf(row), uint8(row.Int("table_id"))
		pipeline.Length = max(pipeline.Length, int(stage)+1)
		byCookie[tables.Cookie(row.UUID)] = place{
			priority: uint16(row.Int("priority")), stage: stage, pipeline: uint8(slices.Index(pipelines, pipeline)),
		}
	}
	var votes [2][256]int
	for f := range bridge.Flows() {
		if at, ok := byCookie[uint32(f.Cookie)]; ok && f.Priority == at.priority && f.Table >= at.stage {
			votes[at.pipeline][f.Table-at.stage]++
		}
	}
	for i, pipeline := range pipelines {
		pipeline.First = NoTable
		if most := slices.Max(votes[i][:]); most > 0 {
			pipeline.First = slices.Index(votes[i][:], most)
		}
	}
}

// findACLs marks each run of ACL stages. Releases have from one to four in a run.
func (s *Stages) findACLs() {
	for table := len(s.switches) - 2; table > 0; table-- {
		stage := &s.switches[table]
		if !strings.HasPrefix(stage.Name, "ls_in_acl") && !strings.HasPrefix(stage.Name, "ls_out_acl") {
			continue
		}
		stage.AfterACLs = max(s.switches[table+1].AfterACLs, uint8(table+1))
		switch stage.Name[strings.LastIndex(stage.Name, "_"):] {
		case "_hint", "_sample":
		case "_action":
			stage.Role = AppliesACLs
		default:
			stage.Role = MatchesACLs
		}
	}
}
