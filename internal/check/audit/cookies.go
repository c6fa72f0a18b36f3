package audit

import (
	"fmt"
	"math"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A level is the flows of one priority in one stage of a datapath. Logical
// flows with equal matches share a flow there, and clauses are shared too.
type level struct {
	plain flowSet
	// clauses has the flows of each conjunction, by its id and their clause.
	clauses map[uint32][]flowSet
	// anyClause has them all.
	anyClause flowSet
	stale     flowSet
}

type levelKey struct {
	datapath *topology.Datapath
	priority uint16
	table    uint8
}

type pipeline struct {
	topology.Pipeline
	// output is the table that its "output" action leads to, or 0.
	output uint8
}

// table returns the one that l's flows belong in.
func (a *auditor) table(l *logicalFlow) uint8 { return a.pipeline(l).Table(int(l.stage)) }

// stageAt names the stage that a table is on a datapath, or else the table.
func (a *auditor) stageAt(dp *topology.Datapath, table uint8) string {
	if name := a.stages.Of(dp, table).Name; dp != nil && name != "" {
		return name
	}
	return fmt.Sprint("table ", table)
}

func (a *auditor) pipeline(l *logicalFlow) *pipeline {
	if l.egress {
		return &a.egress
	}
	return &a.ingress
}

// learntTables returns the tables that Open vSwitch itself adds flows to.
func learntTables(bridge *openflow.Bridge) (learnt [256]bool) {
	for f := range bridge.Flows() {
		for _, action := range f.Actions {
			switch action := action.(type) {
			case *openflow.Learn:
				learnt[action.Table] = true
			case openflow.UnreadLearn:
				learnt[action.Table] = true
			}
		}
	}
	return learnt
}

// internalTable has Open vSwitch's own flows, which "ovs-appctl bridge/dump-flows" shows.
const internalTable = 254

// sortFlows gives each flow to the row that it was made from, and reports
// those that have none.
func (a *auditor) sortFlows() {
	learnt := learntTables(a.bridge)
	for f := range a.bridge.Flows() {
		a.counts.Flows++
		key, _ := f.Match.Exact(openflow.Metadata.All())
		dp := a.sb.ByKey[key.Lo]
		inStage := a.ingress.Has(f.Table) || a.egress.Has(f.Table)
		switch {
		case dp != nil && !a.sb.compared[dp], f.Table == internalTable, !inStage && (learnt[f.Table] || f.IdleTimeout != 0):
			a.counts.FlowsNotCompared++
		case isClause(f):
			a.addClause(f, dp)
		case f.Cookie > math.MaxUint32, f.Cookie == 0 && (inStage || a.isSpecific(f)):
			a.reportForeign(f, dp)
		case f.Cookie == 0:
			a.unmarked[f.Table] = append(a.unmarked[f.Table], f)
		case a.addLogical(f, dp):
			// It is where its logical flow asks.
		case a.sb.otherCookies[uint32(f.Cookie)] && !inStage:
			a.physical[uint32(f.Cookie)] = append(a.physical[uint32(f.Cookie)], f)
		case !inStage && a.hasEVPN:
			a.counts.FlowsNotCompared++
		default:
			a.reportStale(f, dp)
		}
	}
}

func (a *auditor) findOutputTables() {
	for i := range a.sb.logicalFlows {
		if l := &a.sb.logicalFlows[i]; len(l.installed) > 0 && a.pipeline(l).output == 0 && l.row.String("actions") == "output;" {
			a.pipeline(l).output, _ = nextTable(l.installed[0].Flow)
		}
	}
}

// findEmptyDatapaths makes a datapath with no flows at all a single difference.
func (a *auditor) findEmptyDatapaths() {
	for _, dp := range a.sb.Datapaths {
		if a.sb.hasLogicalFlows[dp] && !a.hasFlows[dp] {
			a.reportDatapath(dp)
			a.sb.compared[dp] = false
		}
	}
}

// isClause reports whether f is part of conjunctions. It can be shared, so its
// cookie says nothing.
func isClause(f *openflow.Flow) bool {
	if len(f.Actions) == 0 {
		return false
	}
	_, ok := f.Actions[0].(openflow.Conjunction)
	return ok
}

func (a *auditor) level(at levelKey) *level {
	s := a.levels[at]
	if s == nil {
		s = &level{}
		a.levels[at] = s
	}
	return s
}

func (a *auditor) addClause(f *openflow.Flow, dp *topology.Datapath) {
	s := a.level(levelKey{dp, f.Priority, f.Table})
	if s.clauses == nil {
		s.clauses = map[uint32][]flowSet{}
	}
	s.anyClause.flows = append(s.anyClause.flows, f)
	for _, action := range f.Actions {
		c, ok := action.(openflow.Conjunction)
		if !ok {
			continue
		}
		if s.clauses[c.ID] == nil {
			s.clauses[c.ID] = make([]flowSet, c.Clauses)
		}
		if clauses := s.clauses[c.ID]; c.Clause >= 1 && int(c.Clause) <= len(clauses) {
			clauses[c.Clause-1].flows = append(clauses[c.Clause-1].flows, f)
		}
	}
}

// addLogical reports whether a logical flow with f's cookie belongs where f is.
func (a *auditor) addLogical(f *openflow.Flow, dp *topology.Datapath) (found bool) {
	for l := a.sb.logicalCookies[uint32(f.Cookie)]; l != nil && dp != nil; l = l.sameCookie {
		if f.Priority == l.priority && f.Table == a.table(l) && l.appliesTo(dp) {
			l.installed, found = append(l.installed, installedFlow{f, dp}), true
		}
	}
	if !found {
		return false
	}
	a.hasFlows[dp] = true
	if !f.Match.Fixes(conjunctionID) {
		s := a.level(levelKey{dp, f.Priority, f.Table})
		s.plain.flows = append(s.plain.flows, f)
	}
	return true
}

var (
	conjunctionID = openflow.Fields("conj_id")
	// ovn-controller marks every flow of its own that names one of these.
	specificFields = openflow.Fields("ip_src", "ip_dst", "ipv6_src", "ipv6_dst", "arp_spa", "arp_tpa", "tcp_src", "tcp_dst", "eth_src", "reg14")
	// Of its flows for a datapath, it leaves only one unmarked: that of a container's parent, which tests a flag.
	placeFields, flagFields = openflow.Fields("metadata", "reg15"), openflow.Fields("reg10")
)

// isSpecific reports whether f is for certain traffic. The flows that
// ovn-controller leaves without a cookie are defaults, or for tunnels, and only
// those of priority 0 drop.
func (a *auditor) isSpecific(f *openflow.Flow) bool {
	if f.Priority > 0 && len(f.Actions) == 0 || f.Match.Fixes(placeFields) && !f.Match.Fixes(flagFields) {
		return true
	}
	if f.Table > 0 || f.Priority == 0 {
		return f.Match.Fixes(specificFields)
	}
	return !comesFrom(f, func(ofport uint16) bool { return !a.plugged[ofport] }) || f.Match.Fixes(specificFields)
}
