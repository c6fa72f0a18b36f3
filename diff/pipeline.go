package diff

import (
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A pipeline is the tables of a switch's or a router's ingress stages, learnt
// from the southbound database. A stage that a release lacks is table 0.
type pipeline struct {
	names map[uint8]string
	// route takes a first packet up to the end of the balancing stage.
	route openflow.Route

	balancer      uint8 // chooses the backend
	tracker       uint8 // sends the packet through conntrack before that
	preACL        uint8
	preLB         uint8
	learnAffinity uint8
	preHairpin    uint8
	natHairpin    uint8
	zone          openflow.Range
}

// firstStage is table 8 in every release. Before 22.09 a router's has no
// default flow to name it.
const firstStage = 8

// lastStage leaves room for a table after it, of OpenFlow's 0 to 254.
const lastStage = 253

// newPipeline returns nil if the stages do not include the balancing one.
func newPipeline(stages []ovnsb.Stage, router bool) *pipeline {
	prefix, balancer, tracker, zone := "ls_in_", tables.SwitchBalancer, "ls_in_pre_stateful", 13
	if router {
		prefix, balancer, tracker, zone = "lr_in_", tables.RouterBalancer, tables.RouterDefrag, 11
	}
	p := &pipeline{names: map[uint8]string{}, zone: openflow.Range{Field: openflow.Regs[zone], Width: 16}}
	table := map[string]uint8{}
	for _, stage := range stages {
		if strings.HasPrefix(stage.Name, prefix) && stage.Table >= firstStage && stage.Table <= lastStage {
			p.names[stage.Table], table[stage.Name] = stage.Name, stage.Table
			p.route.LastStage = max(p.route.LastStage, stage.Table)
		}
	}
	if p.balancer = table[balancer]; p.balancer == 0 {
		return nil
	}
	p.tracker, p.preACL, p.preLB = table[tracker], table["ls_in_pre_acl"], table[tables.SwitchPreLB]
	p.learnAffinity = table[prefix+"lb_aff_learn"]
	p.preHairpin, p.natHairpin = table["ls_in_pre_hairpin"], table["ls_in_nat_hairpin"]

	p.route.FirstStage, p.route.Start, p.route.Stop = firstStage, firstStage, p.balancer
	p.route.LastStage = max(p.route.LastStage, p.balancer+1)
	p.route.IsLog = isLog
	if router {
		p.route.Start++ // admission needs the port and the MAC, which depend on the client
	}
	for t := p.balancer; t >= firstStage; t-- {
		if strings.HasPrefix(p.names[t], "ls_in_acl") {
			p.route.FirstPolicy, p.route.LastPolicy = t, max(p.route.LastPolicy, t)
		}
	}
	return p
}

// between is the route from one stage to the end of another.
func (p *pipeline) between(start, stop uint8) openflow.Route {
	route := p.route
	route.Start, route.Stop = start, stop
	route.LastStage = max(route.LastStage, stop+1)
	return route
}

func (p *pipeline) isStage(table uint8) bool {
	return table >= p.route.FirstStage && table <= p.route.LastStage
}
