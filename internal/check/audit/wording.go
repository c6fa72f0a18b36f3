package audit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// aboutLogicalFlow starts a difference, and names the flow by the row behind it.
func (a *auditor) aboutLogicalFlow(in *instance, kind report.Kind) difference {
	from, match := a.origins().byHint[in.row.Get("external_ids", "stage-hint")], brief(in.row.String("match"))
	d := difference{kind: kind, datapath: in.datapath, stage: in.stageName(), origin: from, identity: in.row.UUID, remedy: report.RestartController}
	d.logicalFlow, d.table = in.logicalFlow, a.table(in.logicalFlow)
	switch {
	case match == "1" && !in.hasUsersMatch():
		d.subject = fmt.Sprint("the logical flow for any packet at priority ", in.priority)
	case from.table == "":
		d.subject = "the logical flow for " + match
	case in.hasUsersMatch(), in.stageName() == routingStage && from.table == "Logical_Router_Static_Route":
		d.subject = from.String()
	case in.stageName() == routingStage:
		d.subject = fmt.Sprintf("the route for %s of %s", match, from)
	default:
		d.subject = fmt.Sprintf("the logical flow for %s of %s", match, from)
	}
	return d
}

var usersStage = regexp.MustCompile(`_(in|out)_(acl(_after_lb)?(_eval)?|policy|qos\w*)$`)

// hasUsersMatch reports whether someone other than ovn-northd may have written l's match.
func (l *logicalFlow) hasUsersMatch() bool {
	return l.row.Get("external_ids", "stage-hint") != "" && usersStage.MatchString(l.stageName())
}

// sharedStage has the matches of stateless ACLs and of mirror rules among ovn-northd's own.
var sharedStage = regexp.MustCompile(`^ls_(in|out)_(pre_acl|mirror)$`)

func (l *logicalFlow) mayQuoteUsersMatch() bool {
	return l.hasUsersMatch() || l.row.Get("external_ids", "stage-hint") != "" && sharedStage.MatchString(l.stageName())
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
		d.uncertain = !slices.ContainsFunc(gaps, certain) || in.templated() || !in.expression.Understood() ||
			refusable.MatchString(in.row.String("actions")) || in.mayQuoteUsersMatch() && !in.expression.Exact()
		if d.uncertain {
			d.problem, d.remedy = "has no effect here: ovn-controller may have refused to make its flow", report.LookForParseError
		}
		if stale := in.shared.stale.containing(gaps[0].packets); stale != nil && !d.uncertain {
			// What the stale flow does may be the same, or anything else.
			d.problem, d.flow, d.effect = "is not installed, and a stale flow is in its place", stale, effect{}
		}
		a.add(d)
		return
	}
	d.problem = "has no flow for"
	for _, g := range gaps {
		d.uncertain, d.clause = !certain(g), lostClause{}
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

func (a *auditor) reportDatapath(dp *topology.Datapath) {
	a.add(difference{
		kind: report.LogicalFlowMissing, datapath: dp, subject: "the datapath", identity: "all", table: ovn.FirstStage,
		problem: "belongs on this node, and none of its logical flows is installed", effect: noTraffic, remedy: report.RestartController,
	})
}

func (a *auditor) reportInvalid(in *instance, err error) {
	d := a.aboutLogicalFlow(in, report.LogicalFlowMissing)
	d.inherent = true
	d.uncertain, d.problem, d.effect = true, fmt.Sprintf("has no effect here (%s)", err), lossEffect(in.logicalFlow, d.origin)
	d.remedy = report.LookForRefusal
	if in.hasUsersMatch() {
		d.remedy = report.CorrectMatch
	}
	a.add(d)
}

func (a *auditor) reportVerdict(in *instance, f *openflow.Flow, does string, result effect) {
	d := a.aboutLogicalFlow(in, report.LogicalFlowMissing)
	d.problem, d.flow, d.effect, d.present = "is installed with other actions: its flow "+does, f, result, true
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

func (a *auditor) aboutFlow(f *openflow.Flow, dp *topology.Datapath, kind report.Kind) difference {
	stage := a.stageAt(dp, f.Table)
	return difference{
		kind: kind, datapath: dp, stage: stage, flow: f, effect: surplusEffect(f, stage), remedy: report.RestartController,
		subject:  fmt.Sprintf("the flow at priority %d for %s", f.Priority, matchText(dp, f.Match.Pattern())),
		identity: fmt.Sprint(f.Cookie, f.Table, f.Priority, f.Match.Terms()),
	}
}

func (a *auditor) reportStale(f *openflow.Flow, dp *topology.Datapath) {
	d := a.aboutFlow(f, dp, report.StaleFlow)
	at := a.level(levelKey{dp, f.Priority, f.Table})
	at.stale.flows = append(at.stale.flows, f)
	d.problem = fmt.Sprintf("has cookie %#x, and no southbound row with that cookie asks for it", f.Cookie)
	if l := a.sb.logicalCookies[uint32(f.Cookie)]; l != nil && len(l.datapaths) > 0 {
		d.problem = fmt.Sprintf("has cookie %#x, whose logical flow belongs in another table, priority or datapath", f.Cookie)
		d.logicalFlow = l
	}
	a.add(d)
}

func (a *auditor) reportForeign(f *openflow.Flow, dp *topology.Datapath) {
	d := a.aboutFlow(f, dp, report.ForeignFlow)
	d.uncertain, d.problem, d.remedy = true, "was not installed by ovn-controller", report.FindFlowWriter
	a.add(d)
}

func (a *auditor) aboutPort(p *topology.Port, stage, problem string, loss effect) difference {
	return difference{
		kind: report.PortFlowMissing, datapath: p.Datapath, stage: stage, subject: "port " + p.Name, origin: a.origins().byPort[p.Name],
		problem: problem, effect: loss, remedy: report.RestartController, identity: p.UUID + " " + problem, table: lastTable,
	}
}

// reportPort is for the flows on a packet's way out, which end in the table
// after the one that the egress pipeline leads to.
func (a *auditor) reportPort(p *topology.Port, stage, problem string, loss effect) {
	d := a.aboutPort(p, stage, problem, loss)
	if a.egress.output != 0 {
		d.table = a.egress.output + 1
	}
	a.add(d)
}

func (a *auditor) reportInput(p *topology.Port) {
	d := a.aboutPort(p, "input", "has no input flow from "+a.describeOFPort(p), nothingIn)
	d.table = 0
	if mirror := a.mirrorInPlaceOf(p); mirror != nil {
		d.problem = fmt.Sprintf("is the sink of a mirror, whose port %s has taken its input flow from %s",
			mirror.Name, a.describeOFPort(p))
		d.effect = effect{text: "what it sends is not taken for its own"}
		d.uncertain, d.inherent, d.remedy = true, true, report.UseSilentSink
	}
	a.add(d)
}

func (a *auditor) reportStaleSecurity(p *topology.Port, f securityFlow, verb string, result effect) {
	d := a.aboutPort(p, SecurityStage, "keeps a flow of its former port security, which "+verb, result)
	d.kind, d.flow = report.StaleFlow, f.Flow
	a.add(d.withItem(matchText(p.Datapath, f.match)))
}

func (a *auditor) reportNeighbour(p *topology.Port, problem string, loss effect) {
	a.add(a.aboutPort(p, "neighbours", problem, loss))
}

func (a *auditor) reportUnclaimed(p *topology.Port) {
	d := a.aboutPort(p, "binding", "is plugged in, but ovn-controller has not claimed it", noTraffic)
	d.remedy, d.present = report.LookForPortInLog, true
	a.add(d)
}

func (a *auditor) reportNoTunnel(p *topology.Port, chassis string, zonesDiffer bool) {
	d := a.aboutPort(p, "tunnel", fmt.Sprintf("is on chassis %s, and the bridge has no working tunnel to it", chassis), nothingOut)
	d.remedy, d.present = report.CompareEncapsulations, true
	if zonesDiffer {
		d.uncertain, d.problem = true, d.problem+", since their transport zones differ"
	}
	a.add(d)
}

func (a *auditor) reportTunnel(t topology.Interface) {
	a.add(difference{
		kind: report.PortFlowMissing, stage: "input", subject: fmt.Sprintf("tunnel %s to chassis %s", t.Name, t.ChassisName),
		problem: fmt.Sprint("has no input flow from OpenFlow port ", t.OFPort), effect: nothingIn, remedy: report.RestartController, identity: t.Name,
	})
}

func (a *auditor) reportDefault(table uint8) {
	a.add(difference{
		kind: report.PortFlowMissing, stage: "output", subject: fmt.Sprint("table ", table), identity: fmt.Sprint("default ", table), table: table,
		problem: "lacks the default flow that takes packets on towards their port", remedy: report.RestartController,
		effect: effect{"most traffic on this node is dropped", failsClosed},
	})
}
