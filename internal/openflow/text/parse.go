package text

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// Options say what to take from a text.
type Options struct {
	// Bridge, if set, skips the output of pasted commands that name another.
	Bridge string
	// SkipFlows and SkipGroups leave out what another text supplies.
	SkipFlows, SkipGroups bool
}

// Parse adds the flows and groups in r to bridge. It records damage to the
// text in bridge, and fails only on a limit, a failed read, or a text that
// holds the bridge at two moments.
func Parse(r io.Reader, bridge *openflow.Bridge, options Options) error {
	// What a grep printed counts only where the paste has nothing better.
	whole, excerpts := newParser(bridge, options), newParser(openflow.NewBridge(), options)
	excerpts.excerpt = true
	current, filteredAt := whole, 0
	err := savedtext.EachLine(r, func(l savedtext.Line) error {
		var kind lineKind
		if kind, l.Text = classify(l.Text); kind == commandLine {
			current = map[scope]*parser{wholeDump: whole, partOfDump: excerpts}[scopeOf(l.Text, options.Bridge)]
			if current == excerpts && !excerpts.sawEntry {
				filteredAt = l.Number
			}
		}
		if current == nil {
			return nil
		}
		if err := current.line(kind, l); err != nil {
			return fmt.Errorf("line %d: %w", l.Number, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	whole.finish()
	excerpts.finish()
	if !whole.sawEntry && excerpts.sawEntry {
		for f := range excerpts.bridge.Flows() {
			bridge.Add(f)
		}
		whole.garbled("the command on line %d prints only some of the flows", filteredAt)
	}
	if len(whole.groups) == 0 {
		maps.Copy(bridge.Groups, excerpts.groups)
	}
	return nil
}

// A parser reads the lines of one dump.
type parser struct {
	Options
	excerpt bool
	bridge  *openflow.Bridge
	match   openflow.MatchBuilder
	shared  map[string]openflow.Actions
	groups  map[uint32]*openflow.Group
	// defaults are the flows of priority 0, which a second dump would repeat.
	defaults map[string]bool

	flowsHave, flowsDone bool // a header promised more; one did not
	// first is the text's first flow, if its start may have been cut off.
	first    *openflow.Flow
	sawEntry bool
	// amongFlows is set from a command's first flow until the next command.
	amongFlows bool
	// broken is the latest line among the flows that is none. Unless more
	// flows follow it, it is only the place where the dump ends or was cut.
	broken     string
	brokenFlow bool
	// The first unreadable flow and group, and how many there were.
	badFlow, badGroup   string
	badFlows, badGroups int
}

func newParser(bridge *openflow.Bridge, options Options) *parser {
	return &parser{
		Options: options, bridge: bridge,
		shared: map[string]openflow.Actions{}, groups: map[uint32]*openflow.Group{}, defaults: map[string]bool{},
	}
}

func (p *parser) line(kind lineKind, l savedtext.Line) error {
	switch {
	case kind == commandLine:
		if p.amongFlows = false; !p.brokenFlow {
			p.broken = ""
		}
	case kind == flowHeader && !p.SkipFlows:
		p.sawEntry = true
		if strings.Contains(l.Text, "flags=[more]") {
			p.flowsHave = true
		} else {
			p.flowsDone = true
		}
	case kind == flowLine && !p.SkipFlows:
		return p.addFlow(l)
	case kind == groupLine && !p.SkipGroups:
		return p.addGroup(l)
	case kind == decodeErrorLine:
		p.unreadableGroup(l, errors.New("ovs-ofctl printed a decode error, as it does for a group of over 64 KiB"))
	case kind == otherLine && p.amongFlows && p.broken == "":
		p.broken, p.brokenFlow = fmt.Sprintf("line %d: %.30q is no flow", l.Number, l.Text), false
	}
	return nil
}

func twoMoments(what string) error {
	return errs.Newf(errs.ErrAmbiguous, "the text has a second dump of the %s; keep only the one you mean", what)
}

func (p *parser) addFlow(l savedtext.Line) error {
	f, err := p.flow(l.Text)
	if errors.Is(err, errs.ErrLimit) {
		return err
	}
	if p.broken != "" {
		if p.badFlows++; p.badFlow == "" {
			p.badFlow = p.broken
		}
		p.broken, p.brokenFlow = "", false
	}
	isFirst := !p.sawEntry
	p.sawEntry, p.amongFlows = true, true
	switch {
	case err != nil && isFirst:
	case err != nil:
		p.broken, p.brokenFlow = fmt.Sprintf("line %d: %v", l.Number, err), true
	case isFirst && f.Table == 0:
		p.first = f
	case p.repeats(f):
		return twoMoments("flows")
	case p.bridge.Wants(f.Match):
		p.bridge.Add(f)
	}
	return nil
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

func (p *parser) addGroup(l savedtext.Line) error {
	g, err := p.group(l.Text)
	if errors.Is(err, errs.ErrLimit) {
		return err
	} else if err != nil {
		p.unreadableGroup(l, err)
		return nil
	}
	g.MaybeCut = !l.Ended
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

func (p *parser) unreadableGroup(l savedtext.Line, err error) {
	if p.SkipGroups {
		return
	}
	if p.badGroups++; p.badGroup == "" {
		p.badGroup = fmt.Sprintf("line %d: %v", l.Number, err)
	}
}

func (p *parser) damage(format string, args ...any) {
	p.bridge.Damage = append(p.bridge.Damage, fmt.Sprintf(format, args...))
}

func (p *parser) garbled(format string, args ...any) {
	p.bridge.Garbled = true
	p.damage(format, args...)
}

func (p *parser) finish() {
	// A flow without "table=" is in table 0, unless a cut took that part away.
	if _, _, others := p.bridge.Span(); p.first != nil && (!others || len(p.bridge.Tables[0]) > 0 || p.wholeFirst()) {
		p.bridge.Tables[0] = append([]*openflow.Flow{p.first}, p.bridge.Tables[0]...)
	}
	switch {
	case p.badFlows > 0:
		p.garbled("%d of the flow dump's lines cannot be read, as when a terminal wraps lines or some are left out (%s)", p.badFlows, p.badFlow)
	case p.brokenFlow:
		p.damage("the flow dump is cut off in the middle of a flow (%s)", p.broken)
	case p.flowsHave && !p.flowsDone:
		p.damage("the flow dump is cut off: its last reply promises more")
	}
	if p.badGroups > 0 {
		for _, g := range p.groups {
			g.MaybeCut = g.MaybeCut || p.badGroups > 1 // wrapped lines can end between buckets
		}
		p.damage("%d of the groups cannot be read (%s)", p.badGroups, p.badGroup)
	}
	maps.Copy(p.bridge.Groups, p.groups)
}

// wholeFirst reports whether the first flow is like those of table 0: it
// matches a port or nothing, and never a logical datapath.
func (p *parser) wholeFirst() bool {
	_, byPort := p.first.Match.Exact(openflow.InPort.All())
	return byPort || p.first.Priority == 0 && len(p.first.Match.Terms()) == 0
}
