package follow

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// blame holds a failed packet's lookups against the logical flows. It blames
// ovn-controller only where the bridge differs from them.
type blame struct {
	sync.Mutex
	expander *match.Expander
	// byTable has the logical flows that may have lost a flow.
	byTable map[tableOn][]*candidate
}

type tableOn struct {
	datapath *topology.Datapath
	table    uint8
}

// A candidate is a logical flow on one datapath.
type candidate struct {
	row      ovsdb.Row
	priority int
	terms    []match.Term
	expanded bool
}

func describeLogical(row ovsdb.Row) string {
	return fmt.Sprintf("%s priority=%d match=(%s) action=(%s)",
		topology.StageName(row), row.Int("priority"), row.String("match"), row.String("actions"))
}

func (n *Node) isLogical(f *openflow.Flow) bool {
	_, ok := n.logical()[f.Cookie]
	return ok
}

// endedInForeignDrop reports whether the packet's last flow drops what its
// logical flow passes on, or is in a stage and has no logical flow at all.
func (l *leg) endedInForeignDrop() bool {
	f := l.End.Flow
	if f == nil || len(f.Actions) > 0 || !l.lastStage().Logical {
		return false
	}
	actions := l.logical()[f.Cookie].String("actions")
	passesOn := strings.Contains(actions, "next") || strings.Contains(actions, "output")
	contradicts := passesOn && !strings.Contains(actions, "drop")
	return f.Cookie == 0 || contradicts
}

// findLayer looks for the cause of an unexplained fault among the logical
// flows, if they were read. send repeats the packets that showed it.
func (f *Follower) findLayer(o Outcome, send func()) Outcome {
	o = o.fix("", report.LookAtFlows)
	if f.findNode(func(n *Node) bool { return n.sample.DeliveryFlows == nil }) != nil {
		if o.otherwise != nil && o.otherwise.Status < Broken {
			o = o.tracedTo(*o.otherwise) // which is far likelier than a lost flow
			o.Unexplained = true
		}
		return o
	}
	o.Unexplained = false
	f.keepsLookups, f.kept = true, f.kept[:0]
	send()
	f.keepsLookups = false

	for i := range slices.Backward(f.kept) {
		n, lookup := f.kept[i].node, &f.kept[i].Lookup
		d := n.ByKey[lookup.Packet.Uint(openflow.Metadata)]
		if lost := n.missingWinner(d, lookup); lost != nil {
			o.LogicalFlow = describeLogical(lost.row)
			stage := topology.StageName(lost.row)
			return o.tracedTo(bridgeFault("the bridge has lost a flow of %s on %s", stage, d).at(d).on(n))
		}
	}
	if o.otherwise != nil {
		return o.tracedTo(*o.otherwise)
	}
	return o.StopsOn.blameLastFlow(o)
}

// blameLastFlow is for a fault for which the bridge lacks no flow.
func (n *Node) blameLastFlow(o Outcome) Outcome {
	o.Layer = report.Southbound
	if o.Flow == nil {
		return o
	}
	metadata, _ := o.Flow.Match.Exact(openflow.Metadata.All())
	d := n.ByKey[metadata.Lo]
	stage := n.stages.Of(d, o.Flow.Table).Name
	row, isLogical := n.logical()[o.Flow.Cookie]
	switch {
	case !isLogical && stage != "" && !slices.Contains(tables.StagesOffTheWay, stage):
		return o.tracedTo(bridgeFault("the bridge has a flow in table %d that no logical flow asks for", o.Flow.Table))
	case !isLogical || o.Cause != "":
	case o.Flow.Priority == 0:
		o.Cause = fmt.Sprintf("no logical flow of %s on %s lets it continue", stage, d)
	default:
		o.Cause = fmt.Sprintf("a logical flow of %s on %s stops it: %s", stage, d, row.String("match"))
	}
	if isLogical {
		o.LogicalFlow = describeLogical(row)
	}
	if row.Get("external_ids", "stage-hint") != "" {
		o.Layer = report.Northbound // a row asks for that flow
	}
	return o
}

// missingWinner returns a logical flow that matches the packet of a lookup, and
// outranks the flow that won it.
func (n *Node) missingWinner(d *topology.Datapath, l *openflow.Lookup) *candidate {
	b := &n.blame
	b.Lock()
	defer b.Unlock()
	if b.byTable == nil {
		n.findCandidates()
	}
	for _, f := range b.byTable[tableOn{d, l.Table}] {
		if l.Flow != nil && f.priority <= int(l.Flow.Priority) {
			continue
		}
		if !f.expanded {
			f.expanded = true
			if expression, err := match.Parse(f.row.String("match")); err == nil {
				// What cannot be expanded proves nothing.
				f.terms, _ = b.expander.Expand(expression, scope{n.Network, d})
			}
		}
		if slices.ContainsFunc(f.terms, func(t match.Term) bool { return surelyAccepts(t, &l.Packet) }) {
			return f
		}
	}
	return nil
}

func surelyAccepts(t match.Term, p *openflow.Packet) bool {
	for _, clause := range t.Clauses {
		if !slices.ContainsFunc(clause.Members, func(m match.Member) bool { return m.Pattern.Accepts(p) }) {
			return false
		}
	}
	return !t.Loose && !t.Optional && t.Base.Accepts(p)
}

// findCandidates passes over the logical flows that have their one flow on
// the bridge, since those are most of the many that name a single port.
func (n *Node) findCandidates() {
	sets := map[string][]string{}
	for _, row := range n.logicalRows().Rows("Address_Set") {
		sets[row.String("name")] = row.Strings("addresses")
	}
	n.blame.expander, n.blame.byTable = match.NewExpander(sets), map[tableOn][]*candidate{}
	installed := map[tableOn]map[uint64]bool{}
	for _, row := range n.logicalRows().Rows("Logical_Flow") {
		text := row.String("match")
		if text != "1" && slices.Contains(tables.StagesOffTheWay, topology.StageName(row)) {
			continue
		}
		for _, d := range n.DatapathsOf(row) {
			at := tableOn{d, n.stages.TableOf(row)}
			if !n.bridge.HasMetadata(ovn.FirstStage, d.Key) {
				continue
			}
			if installed[at] == nil {
				installed[at] = n.cookiesIn(at)
			}
			if !installed[at][cookieOf(row)] || mayHaveSeveralFlows.MatchString(text) {
				n.blame.byTable[at] = append(n.blame.byTable[at], &candidate{row: row, priority: row.Int("priority")})
			}
		}
	}
}

// mayHaveSeveralFlows finds sets, alternatives, and symbols that stand for both families.
var mayHaveSeveralFlows = regexp.MustCompile(`[{$|!]|\b(ip|tcp|udp|sctp)\b`)

func (n *Node) cookiesIn(at tableOn) map[uint64]bool {
	cookies := map[uint64]bool{}
	for f := range n.bridge.FlowsOf(at.table, at.datapath.Key) {
		cookies[f.Cookie] = true
	}
	return cookies
}

// A scope resolves the names in a logical flow's match.
type scope struct {
	*topology.Network
	datapath *topology.Datapath
}

func (s scope) Port(_, name string, _ bool) (uint32, match.Presence) {
	if name == "none" {
		return 0, match.Present
	}
	if p := s.Ports[name]; p != nil && p.Datapath == s.datapath {
		return uint32(p.Key), match.Present
	}
	return 0, match.Absent
}

func (scope) PortGroup(string) ([]string, bool) { return nil, false }

func (s scope) Resident(name string) match.Presence {
	if p := s.Ports[name]; p != nil && p.Chassis == s.Self {
		return match.Present
	}
	return match.Absent
}
