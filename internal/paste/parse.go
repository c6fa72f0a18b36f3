package paste

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/text"
)

// A parser reads the lines of one dump.
type parser struct {
	Options
	excerpt bool
	bridge  *openflow.Bridge
	entries *text.Parser
	groups  map[uint32]*openflow.Group
	// defaults are the flows of priority 0, which a second dump would repeat.
	defaults map[string]bool

	flowRun, groupRun          run
	promisedMore, sawLastReply bool // by the headers of the flows
	// first is the text's first flow, if its start may have been cut off.
	first *openflow.Flow
	// cutFlow is set while the latest flow is one that cannot be read.
	cutFlow bool
	// resorted is set if the flows do not come table by table, so that a cut
	// at either end may have taken from any table.
	resorted  bool
	lastTable uint8
	// sawDefault is set by a flow of priority 0, which sorting puts at one end.
	sawDefault bool
	// The gap marks just before the first flow and after the latest.
	markedStart, markedEnd string

	badGroups tally
	undecoded bool // ovs-ofctl printed a decode error
	// lastGroup is the latest group, if it could be read.
	lastGroup *openflow.Group
	// trailedGroups are followed by words on their line.
	trailedGroups []*openflow.Group
}

func newParser(bridge *openflow.Bridge, options Options) *parser {
	return &parser{
		Options: options, bridge: bridge, entries: text.NewParser(),
		groups: map[uint32]*openflow.Group{}, defaults: map[string]bool{},
	}
}

func (p *parser) sawFlows() bool { return p.flowRun.entries > 0 || p.flowRun.sawHeader }

func (p *parser) line(l line) error {
	switch {
	case l.kind == flowHeader && !p.SkipFlows:
		more := strings.Contains(l.text, "flags=[more]")
		p.promisedMore, p.sawLastReply = p.promisedMore || more, p.sawLastReply || !more
		p.flowRun.sawHeader = true
	case l.kind == flowLine && !p.SkipFlows:
		return p.addFlow(l)
	case l.kind == groupHeader:
		// Groups are often asked for one by one, with anything in between.
		p.groupRun.interruption, p.groupRun.sawHeader = "", true
		p.undecoded = p.undecoded || strings.Contains(l.text, "decode error")
	case l.kind == groupLine && !p.SkipGroups:
		return p.addGroup(l)
	case l.kind == decodeErrorLine:
		p.flowRun.interrupt(l, "flow")
		p.undecoded = true
	case l.kind == commandLine && dumpCommand.MatchString(l.text):
		p.flowRun.interrupt(l, "flow")
		p.groupRun.interruption, p.lastGroup = "", nil
	case l.kind == otherLine, l.kind == commandLine:
		p.besideFlows(l)
		p.flowRun.interrupt(l, "flow")
		p.afterGroup(l)
	}
	return nil
}

func twoMoments(what string) error {
	return errs.Newf(errs.ErrAmbiguous, "the text has a second dump of the %s; keep only the one you mean", what)
}

func (p *parser) addFlow(l line) error {
	entry, trailer := text.CutTrailer(l.text)
	f, err := p.entries.Flow(p.Ports.replace(entry))
	if errors.Is(err, errs.ErrLimit) {
		return err
	}
	isFirst := !p.sawFlows()
	if err != nil && isFirst {
		return nil // the end of a flow that was cut, or words about one
	}
	if p.flowRun.entries == 0 && p.flowRun.sawHeader && p.markedStart == "" && !p.excerpt {
		p.bridge.Headed = true
	}
	p.flowRun.add(l, trailer)
	p.cutFlow = err != nil
	if err != nil {
		p.flowRun.interruption = fmt.Sprintf("line %d: %v", l.number, err)
		return nil
	}
	p.resorted, p.lastTable = p.resorted || f.Table < p.lastTable, f.Table
	p.sawDefault = p.sawDefault || f.Priority == 0
	if p.Seen != nil {
		p.Seen(f)
	}
	switch {
	case isFirst && f.Table == 0:
		p.first = f
	case p.repeats(f):
		return twoMoments("flows")
	case p.bridge.Wants(f.Match):
		p.bridge.Add(f)
	}
	return nil
}

// besideFlows takes a line that is no entry, to see if it marks a cut at an end of the dump.
func (p *parser) besideFlows(l line) {
	mark := ""
	if marksGap(l.text) {
		mark = fmt.Sprintf("line %d: %.30q", l.number, l.text)
	}
	if p.flowRun.entries == 0 {
		p.markedStart = mark
	} else if p.flowRun.interruption == "" {
		p.markedEnd = mark
	}
}

func (p *parser) repeats(f *openflow.Flow) bool {
	if p.excerpt || f.Priority != 0 || f.Table == 0 {
		return false
	}
	if _, ok := f.Match.Exact(openflow.Metadata.All()); !ok {
		return false // plain OpenFlow 1.0 prints every datapath's alike
	}
	key := fmt.Sprint(f.Table, f.Match.Terms())
	repeated := p.defaults[key]
	p.defaults[key] = true
	return repeated
}

func (p *parser) addGroup(l line) error {
	entry, trailer := text.CutTrailer(l.text)
	g, err := p.entries.Group(entry)
	if errors.Is(err, errs.ErrLimit) {
		return err
	}
	if err == nil && strings.Contains(trailer, "actions=") {
		err = fmt.Errorf("cannot read %.40q", trailer)
	}
	afterGap := p.groupRun.add(l, trailer)
	if afterGap && p.lastGroup != nil {
		p.lastGroup.MaybeCut = true // the gap may begin between its buckets
	}
	p.lastGroup = nil
	if err != nil {
		p.badGroups.add(fmt.Sprintf("line %d: %v", l.number, err))
		return nil
	}
	p.lastGroup, g.MaybeCut = g, !l.ended && trailer == ""
	if p.groupRun.lastTrailed {
		p.trailedGroups = append(p.trailedGroups, g)
	}
	// People dump a group again in a newer protocol, to see its hash fields.
	sameActions := func(a, b openflow.Bucket) bool { return slices.Equal(a.Actions.Terms(), b.Actions.Terms()) }
	switch old := p.groups[g.ID]; {
	case old != nil && !p.excerpt && !slices.EqualFunc(old.Buckets, g.Buckets, sameActions):
		return twoMoments("groups")
	case old == nil || !g.MethodUnknown:
		p.groups[g.ID] = g
	}
	return nil
}

// afterGroup takes a line that is no entry, but may be the rest of a group or a mark for it.
func (p *parser) afterGroup(l line) {
	follows := p.lastGroup != nil && p.groupRun.interruption == ""
	if follows {
		isRest := strings.Contains(l.text, "bucket") || strings.Contains(l.text, "actions=")
		p.lastGroup.MaybeCut = p.lastGroup.MaybeCut || isRest || marksGap(l.text)
	}
	p.groupRun.interrupt(l, "group")
}

func (p *parser) damage(format string, args ...any) {
	p.bridge.Damage = append(p.bridge.Damage, fmt.Sprintf(format, args...))
}

func (p *parser) garbled(format string, args ...any) {
	p.bridge.Garbled = true
	p.damage(format, args...)
}

func (p *parser) finishFlows() {
	// A flow without "table=" is in table 0, unless a cut took that part away.
	if p.first != nil && p.firstIsInTableZero() {
		p.bridge.Tables[0] = append([]*openflow.Flow{p.first}, p.bridge.Tables[0]...)
	}
	p.bridge.Sorted = p.bridge.Sorted || p.resorted
	const unreadable = "%d of the flow dump's lines cannot be read, " +
		"as when a terminal wraps lines or some are left out (%s)"
	r := &p.flowRun
	onlyLastTrailed := r.trailers.count == 1 && r.lastTrailed
	switch {
	case r.gaps.count > 0:
		p.garbled(unreadable, r.gaps.count, r.gaps.first)
	case r.trailers.count > 0 && !onlyLastTrailed && !r.allTrailed():
		p.garbled(unreadable, r.trailers.count, r.trailers.first)
	case p.resorted && p.cutFlow:
		p.garbled("the flow dump is sorted, and cut off in the middle of a flow (%s)", r.interruption)
	case p.resorted && p.markedStart+p.markedEnd != "":
		p.garbled("the flow dump is sorted, and some of its lines are left out (%s)",
			cmp.Or(p.markedEnd, p.markedStart))
	case p.resorted && !p.sawDefault && !p.excerpt:
		p.garbled("the flow dump is sorted, and cut off: it has no flow of priority 0")
	case p.cutFlow:
		p.damage("the flow dump is cut off in the middle of a flow (%s)", r.interruption)
	case p.promisedMore && !p.sawLastReply:
		p.damage("the flow dump is cut off: its last reply promises more")
	}
}

func (p *parser) finishGroups() {
	r := &p.groupRun
	for _, g := range p.trailedGroups {
		g.MaybeCut = g.MaybeCut || !r.allTrailed()
	}
	if p.undecoded && !p.SkipGroups {
		p.damage("some groups cannot be read: ovs-ofctl printed a decode error, as it does for a group of over 64 KiB")
	}
	switch {
	case p.badGroups.count > 0:
		for _, g := range p.groups {
			g.MaybeCut = g.MaybeCut || p.badGroups.count > 1 // wrapped lines can end between buckets
		}
		p.damage("%d of the groups cannot be read (%s)", p.badGroups.count, p.badGroups.first)
	case r.gaps.count > 0 && !p.undecoded:
		p.damage("%d of the group dump's lines cannot be read, "+
			"as when a terminal wraps lines or some are left out (%s)", r.gaps.count, r.gaps.first)
	}
	maps.Copy(p.bridge.Groups, p.groups)
}

// firstIsInTableZero goes by the other flows, and by whether the first is like
// those of table 0: it matches a port or nothing, and never a logical datapath.
func (p *parser) firstIsInTableZero() bool {
	_, _, others := p.bridge.Span()
	_, byPort := p.first.Match.Exact(openflow.InPort.All())
	isDefault := p.first.Priority == 0 && len(p.first.Match.Terms()) == 0
	return !others || len(p.bridge.Tables[0]) > 0 || byPort || isDefault
}
