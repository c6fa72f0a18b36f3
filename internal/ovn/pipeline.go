package ovn

import (
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A Pipeline is the tables of a switch's or a router's ingress stages, learnt
// from the southbound database. A stage that a release lacks is table 0.
type Pipeline struct {
	Names map[uint8]string
	// Route takes a first packet up to the end of the balancing stage.
	Route openflow.Route

	Balancer      uint8 // chooses the backend
	Tracker       uint8 // sends the packet through conntrack before that
	PreACL        uint8
	PreLB         uint8
	LearnAffinity uint8
	PreHairpin    uint8
	NATHairpin    uint8
	Zone          openflow.Range
}

// FirstStage is table 8 in every release. Before 22.09 a router's has no
// default flow to name it.
const FirstStage = 8

// lastStage leaves room for a table after it, of OpenFlow's 0 to 254.
const lastStage = 253

// NewPipeline returns nil if the stages do not include the balancing one.
func NewPipeline(stages []ovnsb.Stage, router bool) *Pipeline {
	prefix, zone := "ls_in_", openflow.Regs[13]
	balancer, tracker := tables.SwitchBalancer, "ls_in_pre_stateful"
	if router {
		prefix, zone = "lr_in_", openflow.Regs[11]
		balancer, tracker = tables.RouterBalancer, tables.RouterDefrag
	}
	p := &Pipeline{Names: map[uint8]string{}, Zone: openflow.Range{Field: zone, Width: 16}}
	p.Route = openflow.Route{FirstStage: FirstStage, IsLog: IsLog}
	table := map[string]uint8{}
	for _, stage := range stages {
		if strings.HasPrefix(stage.Name, prefix) && stage.Table >= FirstStage && stage.Table <= lastStage {
			p.Names[stage.Table], table[stage.Name] = stage.Name, stage.Table
			p.Route.LastStage = max(p.Route.LastStage, stage.Table)
		}
	}
	p.Balancer = table[balancer]
	if p.Balancer == 0 {
		return nil
	}
	p.PreACL, p.PreLB = table["ls_in_pre_acl"], table[tables.SwitchPreLB]
	p.Tracker, p.LearnAffinity = table[tracker], table[prefix+"lb_aff_learn"]
	p.PreHairpin, p.NATHairpin = table["ls_in_pre_hairpin"], table["ls_in_nat_hairpin"]
	p.Route = p.Between(FirstStage, p.Balancer)
	if router {
		p.Route.Start++ // admission needs the port and the MAC, which depend on the client
	}
	for t := p.Balancer; t >= FirstStage; t-- {
		if strings.HasPrefix(p.Names[t], "ls_in_acl") {
			p.Route.FirstPolicy, p.Route.LastPolicy = t, max(p.Route.LastPolicy, t)
		}
	}
	return p
}

// Between is the route from one stage to the end of another.
func (p *Pipeline) Between(start, stop uint8) openflow.Route {
	route := p.Route
	route.Start, route.Stop = start, stop
	route.LastStage = max(route.LastStage, stop+1)
	return route
}

// IsStage tells a stage from a table that stages call as a subroutine.
func (p *Pipeline) IsStage(table uint8) bool {
	return table >= p.Route.FirstStage && table <= p.Route.LastStage
}
