package audit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// aboutLogicalFlow starts a difference, and names the flow by the row behind it.
func (a *auditor) aboutLogicalFlow(in *instance, kind report.Kind) difference {
	from, match := a.origins().byHint[in.hint()], plaintext.Brief(in.row.String("match"))
	d := difference{kind: kind, datapath: in.datapath, stage: in.stageName(), origin: from, identity: in.row.UUID}
	d.logicalFlow, d.table = in.logicalFlow, in.table
	switch {
	case match == "1" && !in.hasUsersMatch():
		d.subject = fmt.Sprint("the logical flow for any packet at priority ", in.priority)
	case from.table == "":
		d.subject = "the logical flow for " + match
	case in.hasUsersMatch(), in.stageName() == tables.Routing && from.table == "Logical_Router_Static_Route":
		d.subject = from.String()
	case in.stageName() == tables.Routing:
		d.subject = fmt.Sprintf("the route for %s of %s", match, from)
	default:
		d.subject = fmt.Sprintf("the logical flow for %s of %s", match, from)
	}
	return d
}

// hint is the start of the UUID of the northbound row that l was made from, if any.
func (l *logicalFlow) hint() string { return l.row.Get("external_ids", "stage-hint") }

var usersStage = regexp.MustCompile(`_(in|out)_(acl(_after_lb)?(_eval)?|policy|qos\w*)$`)

// hasUsersMatch reports whether someone other than ovn-northd may have written l's match.
func (l *logicalFlow) hasUsersMatch() bool {
	return l.hint() != "" && usersStage.MatchString(l.stageName())
}

// sharedStage has the matches of stateless ACLs and of mirror rules among ovn-northd's own.
var sharedStage = regexp.MustCompile(`^ls_(in|out)_(pre_acl|mirror)$`)

func (l *logicalFlow) mayQuoteUsersMatch() bool {
	inSharedStage := l.hint() != "" && sharedStage.MatchString(l.stageName())
	return inSharedStage || l.hasUsersMatch()
}

// refusable has actions that ovn-controller may refuse for what is in them:
// options that users write, and "drop" after another action, which ovn-northd 23.03 writes.
var refusable = regexp.MustCompile(`;\s*drop;|put_dhcp|put_nd_ra_opts`)

func (a *auditor) reportMissing(in *instance, gaps []gap) {
	if len(gaps) == 0 {
		return
	}
	d := a.aboutLogicalFlow(in, report.LogicalFlowMissing)
	d.effect = lossEffect(in.logicalFlow, d.origin)
	// A flow cannot also be a clause, and ovn-controller may keep either.
	certain := func(g gap) bool { return !g.loose && !in.shared.anyClause.has(g.packets) }
	if !in.hasFlows {
		d.problem = "is not installed"
		doubtfulMatch := in.mayQuoteUsersMatch() && !in.expression.Exact()
		d.warning = !slices.ContainsFunc(gaps, certain) || in.templated() || !in.expression.Understood() ||
			doubtfulMatch || refusable.MatchString(in.row.String("actions"))
		if d.warning {
			d.problem = "has no effect here: ovn-controller may have refused to make its flow"
			d.remedy = report.LookForParseError
		}
		if stale := in.shared.stale.containing(gaps[0].packets); stale != nil && !d.warning {
			// What the stale flow does may be the same, or anything else.
			d.problem = "is not installed, and a stale flow is in its place"
			d.flow, d.effect = stale, effect{}
		}
		a.add(d)
		return
	}
	d.problem = "has no flow for"
	for _, g := range gaps {
		d.warning, d.clause = !certain(g), lostClause{}
		if len(in.conjunctions) > 0 && g.member.Value != "" {
			d.clause = lostClause{levelKey{in.datapath, in.priority, d.table}, g.base.And(g.member.Pattern).String()}
		}
		a.add(d.withItem(g.describe(in.datapath)))
	}
}

func (g gap) describe(dp *topology.Datapath) string {
	m := g.member
	switch {
	case m.Value == "":
		return matchText(dp, g.packets)
	case strings.HasPrefix(m.Set, "$"):
		return fmt.Sprintf("%s == %s (in address set %s)", m.Symbol, m.Value, m.Set[1:])
	case strings.HasPrefix(m.Set, "@"):
		return fmt.Sprintf("%s == %s (in port group %s)", m.Symbol, m.Value, m.Set[1:])
	}
	return m.Symbol + " == " + m.Value
}

var (
	metadataField = openflow.Fields("metadata")
	portKey       = regexp.MustCompile(`\breg1[45]=\w+(,|$)`)
)

// matchText gives the ports of dp, which may be nil, by their names.
func matchText(dp *topology.Datapath, p openflow.Pattern) string {
	text := cmp.Or(p.Without(metadataField).String(), "any packet")
	if dp == nil {
		return text
	}
	return portKey.ReplaceAllStringFunc(text, func(term string) string {
		bare := strings.TrimSuffix(term, ",")
		register, number, _ := strings.Cut(bare, "=")
		key, err := strconv.ParseUint(number, 0, 32)
		named := dp.PortByKey[key]
		if err != nil || named == nil {
			return term
		}
		return fmt.Sprintf("%s=%q%s", portSymbols[register], named.Name, term[len(bare):])
	})
}

var portSymbols = map[string]string{"reg14": "inport", "reg15": "outport"}

func (a *auditor) reportInvalid(in *instance, err error) {
	d := a.aboutLogicalFlow(in, report.LogicalFlowMissing)
	d.warning, d.byDesign = true, true
	d.problem, d.effect = fmt.Sprintf("has no effect here (%s)", err), lossEffect(in.logicalFlow, d.origin)
	d.remedy = report.LookForRefusal
	if in.hasUsersMatch() {
		d.remedy = report.CorrectMatch
	}
	a.add(d)
}

func (a *auditor) reportVerdict(in *instance, f *openflow.Flow, does string, result effect) {
	d := a.aboutLogicalFlow(in, report.LogicalFlowMissing)
	d.problem, d.effect = "is installed with other actions: its flow "+does, result
	d.flow, d.present = f, true
	d.uninterpreted = uninterpreted(f)
	a.add(d.withItem(matchText(in.datapath, f.Match.Pattern())))
}

func (a *auditor) reportSurplus(in *instance, flows []*openflow.Flow) {
	if len(flows) == 0 {
		return
	}
	d := a.aboutLogicalFlow(in, report.StaleFlow)
	d.problem = "no longer asks for its flow for"
	if len(flows) == mostSurplus {
		d.problem = fmt.Sprintf("no longer asks for at least %d of its flows, among them those for", mostSurplus)
	}
	switch allows, denies := d.origin.verdict(); {
	case allows:
		d.effect = staleAllow
	case denies:
		d.effect = staleDrop
	}
	for _, f := range flows {
		d.flow = f
		a.add(d.withItem(matchText(in.datapath, f.Match.Pattern())))
	}
}

func (a *auditor) aboutFlow(f *openflow.Flow, dp *topology.Datapath, kind report.Kind, problem string) difference {
	stage := a.sb.stages.Of(dp, f.Table).Name
	if dp == nil || stage == "" {
		stage = fmt.Sprint("table ", f.Table)
	}
	return difference{
		kind: kind, datapath: dp, stage: stage, flow: f, problem: problem, effect: surplusEffect(f, stage),
		subject:  fmt.Sprintf("the flow at priority %d for %s", f.Priority, matchText(dp, f.Match.Pattern())),
		identity: fmt.Sprint(f.Cookie, f.Table, f.Priority, f.Match.Terms()),
	}
}

func (a *auditor) reportStale(f *openflow.Flow, dp *topology.Datapath) {
	at := a.levelOf(f, dp)
	at.stale.flows = append(at.stale.flows, f)
	cookie := fmt.Sprintf("has cookie %#x", f.Cookie)
	d := a.aboutFlow(f, dp, report.StaleFlow, cookie+", and no southbound row with that cookie asks for it")
	if l := a.sb.logicalCookies[uint32(f.Cookie)]; l != nil && len(l.datapaths) > 0 {
		d.logicalFlow, d.problem = l, cookie+", whose logical flow belongs in another table, priority or datapath"
	}
	a.add(d)
}

func (a *auditor) aboutPort(p *topology.Port, stage, problem string, loss effect) difference {
	return difference{
		kind: report.PortFlowMissing, datapath: p.Datapath, stage: stage, table: lastTable, identity: p.UUID + " " + problem,
		port: p, origin: a.origins().byPort[p.Name], subject: "port " + p.Name, problem: problem, effect: loss,
	}
}

// reportPort is for a flow on a packet's way out, which none of flows is. A local port's output is in the table after
// the one that the egress pipeline leads to, and the others come before that pipeline.
func (a *auditor) reportPort(p *topology.Port, stage, problem string, loss effect, flows []*openflow.Flow) {
	d := a.aboutPort(p, stage, problem, loss)
	d.uninterpreted = uninterpreted(flows...)
	if a.afterEgress != 0 {
		d.table = a.afterEgress + 1
		if stage != "output" || a.isRemote(p) {
			d.table = uint8(a.sb.stages.Egress.First)
		}
	}
	a.add(d)
}

func (a *auditor) reportInput(p *topology.Port, frames string, flows []*openflow.Flow) {
	d := a.aboutPort(p, "input", "has no input flow from "+a.describeOFPort(p)+frames, nothingIn)
	d.table, d.uninterpreted = 0, uninterpreted(flows...)
	if mirror := a.mirrorInPlaceOf(p); mirror != nil {
		d.problem = fmt.Sprintf("is the sink of a mirror, whose port %s has taken its input flow from %s",
			mirror.Name, a.describeOFPort(p))
		d.effect, d.remedy = effect{text: "what it sends counts as the mirror's"}, report.UseSilentSink
		d.warning, d.byDesign = true, true
	}
	a.add(d)
}

func (a *auditor) reportStaleSecurity(p *topology.Port, f securityFlow, verb string, result effect) {
	d := a.aboutPort(p, securityStage, "keeps a flow of its former port security, which "+verb, result)
	d.kind, d.flow = report.StaleFlow, f.Flow
	a.add(d.withItem(matchText(p.Datapath, f.match)))
}
