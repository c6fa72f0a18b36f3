package audit

import (
	"math"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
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

// learntTables returns the tables that Open vSwitch itself adds flows to.
func learntTables(bridge *openflow.Bridge) (learnt [256]bool) {
	for f := range bridge.Flows() {
		for _, table := range f.Actions.LearnedTables() {
			learnt[table] = true
		}
	}
	return learnt
}

// internalTable has Open vSwitch's own flows, which "ovs-appctl bridge/dump-flows" shows.
const internalTable = 254

// assignFlows gives each flow to the row that it was made from, and reports
// those that have none.
func (a *auditor) assignFlows() {
	learnt := learntTables(a.bridge)
	for f := range a.bridge.Flows() {
		a.counts.Flows++
		key, _ := f.Match.Exact(openflow.Metadata.All())
		dp := a.sb.ByKey[key.Lo]
		inStage := a.sb.stages.Ingress.Has(f.Table) || a.sb.stages.Egress.Has(f.Table)
		mayBeLearnt := learnt[f.Table] || looksLearnt(f)
		switch {
		case dp != nil && !a.sb.compared[dp], f.Table == internalTable, !inStage && mayBeLearnt:
			a.counts.FlowsNotCompared++
		case openflow.Has[openflow.Conjunction](f): // a clause can be shared, so its cookie says nothing
			a.addClause(f, dp)
		case f.Cookie > math.MaxUint32, f.Cookie == 0 && inStage, f.Cookie == 0 && a.isForeign(f):
			a.foreign[f] = true
		case f.Cookie == 0:
			a.cookieless[f.Table] = append(a.cookieless[f.Table], f)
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
		l, output := &a.sb.logicalFlows[i], &a.afterIngress
		if l.egress {
			output = &a.afterEgress
		}
		if *output == 0 && len(l.installed) > 0 && l.row.String("actions") == "output;" {
			*output, _ = nextTable(l.installed[0].Flow)
		}
	}
}

// findEmptyDatapaths makes a datapath with no flows at all a single difference.
func (a *auditor) findEmptyDatapaths() {
	for _, dp := range a.sb.Datapaths {
		if a.sb.hasLogicalFlows[dp] && !a.hasFlows[dp] {
			a.add(difference{
				kind: report.LogicalFlowMissing, datapath: dp, identity: "all", table: ovn.FirstStage, effect: noTraffic,
				subject: "the datapath", problem: "belongs on this node, and none of its logical flows is installed",
			})
			a.sb.compared[dp] = false
		}
	}
}

func (a *auditor) levelOf(f *openflow.Flow, dp *topology.Datapath) *level {
	at := levelKey{dp, f.Priority, f.Table}
	if a.levels[at] == nil {
		a.levels[at] = &level{}
	}
	return a.levels[at]
}

func (a *auditor) addClause(f *openflow.Flow, dp *topology.Datapath) {
	s := a.levelOf(f, dp)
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
		if f.Priority == l.priority && f.Table == l.table && l.appliesTo(dp) {
			l.installed = append(l.installed, installedFlow{f, dp})
			a.hasFlows[dp], found = true, true
		}
	}
	if found && !f.Match.Fixes(conjunctionID) {
		s := a.levelOf(f, dp)
		s.plain.flows = append(s.plain.flows, f)
	}
	return found
}

var (
	conjunctionID = openflow.Fields("conj_id")
	// Every flow of ovn-controller's that matches one of these has a cookie.
	specificFields = openflow.Fields(
		"ip_src", "ip_dst", "ipv6_src", "ipv6_dst", "arp_spa", "arp_tpa", "tcp_src", "tcp_dst", "eth_src", "reg14")
	// So does each for a datapath or an output port, except that of a container's parent, which tests a flag.
	placeFields, flagFields = openflow.Fields("metadata", "reg15"), openflow.Fields("reg10")
)

// isForeign reports whether a flow outside the stages that has no cookie cannot be ovn-controller's. Its own are
// defaults, or for tunnels. Only those of priority 0 drop, and none uses NORMAL or hides a whole table.
func (a *auditor) isForeign(f *openflow.Flow) bool {
	switch {
	case f.Match.Fixes(specificFields), f.Match.Fixes(placeFields) && !f.Match.Fixes(flagFields):
		return true
	case f.Priority == 0:
		return false
	case f.Table == 0 && !comesFrom(f, func(ofport uint16) bool { return !a.plugged[ofport] }):
		return true
	}
	hidesOthers := takesAll(f) && slices.ContainsFunc(a.bridge.Tables[f.Table],
		func(other *openflow.Flow) bool { return other.Priority < f.Priority })
	return len(f.Actions) == 0 || hidesOthers || openflow.Has[openflow.Normal](f)
}

func takesAll(f *openflow.Flow) bool { return f.Match.Opaque() == "" && len(f.Match.Pattern()) == 0 }

// looksLearnt tells a flow whose learn action may be gone: it expires, and only sets registers.
func looksLearnt(f *openflow.Flow) bool {
	return f.IdleTimeout != 0 && openflow.Has[*openflow.SetField](f) && !forwards(f)
}
