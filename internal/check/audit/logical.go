package audit

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/ovn/template"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An instance is a logical flow on one datapath.
type instance struct {
	*logicalFlow
	datapath   *topology.Datapath
	expression *match.Expression
	terms      []match.Term
	// metadata is the datapath's key, which every flow here matches.
	metadata openflow.Pattern

	// own and conjunctions are the flows with its cookie, and shared those of
	// all logical flows at its level: equal matches have one flow between them.
	own          flowSet
	conjunctions [][]flowSet
	shared       *level
	hasFlows     bool
	// asked has the flows that were found to be what a term asks for.
	asked map[*openflow.Flow]bool
}

// compareLogicalFlows takes a few tables at a time: no level is in two of them.
func (a *auditor) compareLogicalFlows() {
	var byTable [256][]*logicalFlow
	for i := range a.sb.logicalFlows {
		if l := &a.sb.logicalFlows[i]; len(l.datapaths) > 0 {
			byTable[a.table(l)] = append(byTable[a.table(l)], l)
		}
	}
	var parts []*auditor
	var workers errgroup.Group
	workers.SetLimit(mostWorkers)
	for _, flows := range byTable {
		if len(flows) > 0 {
			part := *a
			part.differences, part.counts = nil, report.Audit{}
			parts = append(parts, &part)
			workers.Go(func() error {
				part.compareTable(flows)
				return nil
			})
		}
	}
	_ = workers.Wait() // none fails
	for _, part := range parts {
		a.differences = append(a.differences, part.differences...)
		a.counts.FlowsNotCompared += part.counts.FlowsNotCompared
		a.counts.LogicalFlows += part.counts.LogicalFlows
		a.counts.LogicalFlowsNotCompared += part.counts.LogicalFlowsNotCompared
	}
}

// mostWorkers leaves a large node's other cores to its daemons.
const mostWorkers = 4

func (a *auditor) compareTable(logicalFlows []*logicalFlow) {
	expander, asked := match.NewExpander(a.sb.addressSets), map[*openflow.Flow]bool{}
	for _, l := range logicalFlows {
		slices.SortStableFunc(l.installed, func(a, b installedFlow) int { return topology.CompareKeys(a.datapath, b.datapath) })
		expression, parseErr := a.parse(l)
		var terms []match.Term
		err, expanded := parseErr, false
		for _, dp := range l.datapaths {
			if !a.sb.compared[dp] {
				continue
			}
			if parseErr == nil && (!expanded || expression.NamesPorts()) {
				terms, err = expander.Expand(expression, &scope{a.sb, dp, l.egress})
				expanded = true
			}
			if len(asked) > 64 {
				asked = map[*openflow.Flow]bool{} // clearing a large map is slow for good
			}
			clear(asked)
			flows := l.flowsOn(dp)
			in := a.newInstance(l, dp, flows)
			in.expression, in.terms, in.asked = expression, terms, asked
			a.compareInstance(in, err)
			if !l.ambiguous {
				a.compareVerdicts(in, flows)
			}
		}
	}
}

// errUndecided is for a logical flow whose flows cannot be foreseen.
var errUndecided = errors.New("undecided")

func (a *auditor) parse(l *logicalFlow) (*match.Expression, error) {
	for tag := range l.row.Pairs("tags") {
		if tag != "in_out_port" {
			return nil, errUndecided // acl_ct_translation, for one, changes what symbols mean
		}
	}
	text, undefinedInMatch := template.Substitute(l.row.String("match"), a.sb.variables)
	actions, undefinedInActions := template.Substitute(l.row.String("actions"), a.sb.variables)
	if cmp.Or(undefinedInMatch, undefinedInActions) != "" {
		return nil, errUndecided
	}
	expression, err := match.Parse(text)
	if err != nil {
		return nil, err
	}
	return expression.ForActions(actions), nil
}

func (l *logicalFlow) flowsOn(dp *topology.Datapath) []installedFlow {
	start, _ := slices.BinarySearchFunc(l.installed, dp, func(f installedFlow, dp *topology.Datapath) int { return topology.CompareKeys(f.datapath, dp) })
	end := start
	for end < len(l.installed) && l.installed[end].datapath == dp {
		end++
	}
	return l.installed[start:end]
}

func (a *auditor) newInstance(l *logicalFlow, dp *topology.Datapath, flows []installedFlow) *instance {
	in := &instance{logicalFlow: l, datapath: dp, hasFlows: len(flows) > 0, metadata: exactly(openflow.Metadata, dp.Key)}
	s := cmp.Or(a.levels[levelKey{dp, l.priority, a.table(l)}], &level{})
	in.shared = s
	for _, f := range flows {
		id, isConjunction := f.Match.Exact(conjunctionField)
		if !isConjunction {
			in.own.flows = append(in.own.flows, f.Flow)
		} else if clauses := s.clauses[uint32(id.Lo)]; len(clauses) > 0 {
			in.conjunctions = append(in.conjunctions, clauses)
		}
	}
	return in
}

var conjunctionField = openflow.FieldNamed("conj_id").All()

func exactly(f *openflow.Field, value uint64) openflow.Pattern {
	return openflow.NewPattern(f.All(), openflow.Uint(value), openflow.Ones(f.Width))
}

func (a *auditor) compareInstance(in *instance, err error) {
	if err != nil {
		a.counts.LogicalFlowsNotCompared++
		a.counts.FlowsNotCompared += len(in.own.flows)
		if errors.Is(err, match.ErrInvalid) && !in.hasFlows && !in.templated() {
			a.reportInvalid(in, err)
		}
		return
	}
	if !in.ambiguous && in.expression.Exact() {
		defer a.findSurplus(in)
	}
	if name := in.row.Get("tags", "in_out_port"); name != "" {
		if p := a.sb.Ports[name]; p == nil || !a.sb.here(p) {
			a.countOptional(in)
			return
		}
	}
	var gaps []gap
	required, loose := false, false
	for _, term := range in.terms {
		if chosen, ok := firstRequired(term); ok {
			required, loose = true, loose || term.Loose
			gaps = append(gaps, in.gaps(term, chosen)...)
		}
	}
	switch {
	case !required:
		a.countOptional(in)
	case loose:
		a.counts.LogicalFlowsNotCompared++
	default:
		a.counts.LogicalFlows++
	}
	a.reportMissing(in, gaps)
}

// countOptional counts a logical flow that need not be installed. Most are for
// ports of other nodes, and do not apply here at all.
func (a *auditor) countOptional(in *instance) {
	if in.hasFlows {
		a.counts.LogicalFlowsNotCompared++
	}
}

func (l *logicalFlow) templated() bool {
	return strings.Contains(l.row.String("match"), "^") || strings.Contains(l.row.String("actions"), "^")
}
