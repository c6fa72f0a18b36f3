package delivery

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

func (c *checker) isLogical(f *openflow.Flow) bool {
	_, ok := c.logical()[f.Cookie]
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
func (f *follower) findLayer(o outcome, send func()) outcome {
	o.unexplained = f.pass.DeliveryFlows == nil
	o = o.fix("", report.LookAtFlows)
	if o.unexplained {
		return o
	}
	f.keepLookups, f.lookups = true, f.lookups[:0]
	send()
	f.keepLookups = false

	for i := range slices.Backward(f.lookups) {
		d := f.ByKey[f.lookups[i].Packet.Uint(openflow.Metadata)]
		if lost := f.missingWinner(d, &f.lookups[i]); lost != nil {
			o.logicalFlow = describeLogical(lost.row)
			stage := topology.StageName(lost.row)
			return o.tracedTo(bridgeFault("the bridge has lost a flow of %s on %s", stage, d).at(d))
		}
	}
	if o.flow == nil {
		return o
	}
	stage := f.stages.Of(f.leg.at(f.leg.End.Hop), o.flow.Table).Name
	if row, ok := f.logical()[o.flow.Cookie]; ok {
		o.logicalFlow = describeLogical(row)
	} else if stage != "" && !slices.Contains(tables.StagesOffTheWay, stage) {
		return o.tracedTo(bridgeFault("the bridge has a flow in table %d that no logical flow asks for", o.flow.Table))
	}
	return o
}

// missingWinner returns a logical flow that matches the packet of a lookup, and
// outranks the flow that won it.
func (c *checker) missingWinner(d *topology.Datapath, l *openflow.Lookup) *candidate {
	b := &c.blame
	b.Lock()
	defer b.Unlock()
	if b.byTable == nil {
		c.findCandidates()
	}
	for _, f := range b.byTable[tableOn{d, l.Table}] {
		if l.Flow != nil && f.priority <= int(l.Flow.Priority) {
			continue
		}
		if !f.expanded {
			f.expanded = true
			if expression, err := match.Parse(f.row.String("match")); err == nil {
				// What cannot be expanded proves nothing.
				f.terms, _ = b.expander.Expand(expression, scope{c.Network, d})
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
func (c *checker) findCandidates() {
	sets := map[string][]string{}
	for _, row := range c.logicalRows().Rows("Address_Set") {
		sets[row.String("name")] = row.Strings("addresses")
	}
	c.blame.expander, c.blame.byTable = match.NewExpander(sets), map[tableOn][]*candidate{}
	installed := map[tableOn]map[uint64]bool{}
	for _, row := range c.logicalRows().Rows("Logical_Flow") {
		text := row.String("match")
		if text != "1" && slices.Contains(tables.StagesOffTheWay, topology.StageName(row)) {
			continue
		}
		for _, d := range c.DatapathsOf(row) {
			at := tableOn{d, c.stages.TableOf(row)}
			if !c.bridge.HasMetadata(ovn.FirstStage, d.Key) {
				continue
			}
			if installed[at] == nil {
				installed[at] = c.cookiesIn(at)
			}
			if !installed[at][cookieOf(row)] || mayHaveSeveralFlows.MatchString(text) {
				c.blame.byTable[at] = append(c.blame.byTable[at], &candidate{row: row, priority: row.Int("priority")})
			}
		}
	}
}

// mayHaveSeveralFlows finds sets, alternatives, and symbols that stand for both families.
var mayHaveSeveralFlows = regexp.MustCompile(`[{$|!]|\b(ip|tcp|udp|sctp)\b`)

func (c *checker) cookiesIn(at tableOn) map[uint64]bool {
	cookies := map[uint64]bool{}
	for f := range c.bridge.FlowsOf(at.table, at.datapath.Key) {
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
