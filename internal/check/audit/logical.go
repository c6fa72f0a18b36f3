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
	// expected has the flows that some term was found to ask for.
	expected map[*openflow.Flow]bool
}

// compareLogicalFlows takes a few tables at a time: no level is in two of them.
func (a *auditor) compareLogicalFlows() {
	var byTable [256][]*logicalFlow
	for i := range a.sb.logicalFlows {
		if l := &a.sb.logicalFlows[i]; len(l.datapaths) > 0 {
			byTable[l.table] = append(byTable[l.table], l)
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
	expander, expected := match.NewExpander(a.sb.addressSets), map[*openflow.Flow]bool{}
	for _, l := range logicalFlows {
		slices.SortStableFunc(l.installed, byDatapath)
		expression, err := a.parse(l)
		var terms []match.Term
		expand := expression != nil
		for _, dp := range l.datapaths {
			if !a.sb.compared[dp] {
				continue
			}
			if expand {
				terms, err = expander.Expand(expression, &scope{a.sb, dp, l.egress})
				expand = expression.NamesPorts() // otherwise every datapath has the same terms
			}
			if len(expected) > 64 {
				expected = map[*openflow.Flow]bool{} // clearing a large map is slow for good
			}
			clear(expected)
			flows := l.flowsOn(dp)
			in := &instance{logicalFlow: l, datapath: dp, expression: expression, terms: terms, expected: expected}
			in.setFlows(flows, a.levels[levelKey{dp, l.priority, l.table}])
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

func byDatapath(a, b installedFlow) int { return topology.CompareKeys(a.datapath, b.datapath) }

func (l *logicalFlow) flowsOn(dp *topology.Datapath) []installedFlow {
	start, _ := slices.BinarySearchFunc(l.installed, installedFlow{datapath: dp}, byDatapath)
	end := start
	for end < len(l.installed) && l.installed[end].datapath == dp {
		end++
	}
	return l.installed[start:end]
}

func (in *instance) setFlows(flows []installedFlow, shared *level) {
	in.hasFlows, in.metadata = len(flows) > 0, exactly(openflow.Metadata, in.datapath.Key)
	in.shared = cmp.Or(shared, &level{})
	for _, f := range flows {
		id, isConjunction := f.Match.Exact(conjunctionField)
		if !isConjunction {
			in.own.flows = append(in.own.flows, f.Flow)
		} else if clauses := in.shared.clauses[uint32(id.Lo)]; len(clauses) > 0 {
			in.conjunctions = append(in.conjunctions, clauses)
		}
	}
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
	required := in.terms
	if name := in.row.Get("tags", "in_out_port"); name != "" {
		if p := a.sb.Ports[name]; p == nil || !a.sb.isLocal(p) {
			required = nil
		}
	}
	var gaps []gap
	applies, loose := false, false
	for _, term := range required {
		if chosen, ok := firstRequired(term); ok {
			applies, loose = true, loose || term.Loose
			gaps = append(gaps, in.gaps(term, chosen)...)
		}
	}
	switch {
	case applies && !loose:
		a.counts.LogicalFlows++
	case applies, in.hasFlows: // most others are for ports of other chassis, and do not count at all
		a.counts.LogicalFlowsNotCompared++
	}
	a.reportMissing(in, gaps)
}

func (l *logicalFlow) templated() bool {
	return strings.Contains(l.row.String("match"), "^") || strings.Contains(l.row.String("actions"), "^")
}
