package oftext

import (
	"errors"
	"fmt"
	"io"
	"regexp"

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

type parser struct {
	Options
	bridge *openflow.Bridge
	match  openflow.MatchBuilder
	shared map[string]openflow.Actions

	otherBridge          bool
	flowsHave, flowsDone bool // a header promised more; one did not
	// first is the text's first flow, if its start may have been cut off.
	first    *openflow.Flow
	sawEntry bool
	// broken is the latest flow that could not be read. Unless more flows
	// follow it, it is only the place where the text was cut.
	broken string
	// The first unreadable flow and group, and how many there were.
	badFlow, badGroup   string
	badFlows, badGroups int
}

// Parse adds the flows and groups in r to bridge. It records damage to the
// text in bridge and fails only on a limit or a failed read.
func Parse(r io.Reader, bridge *openflow.Bridge, options Options) error {
	p := &parser{Options: options, bridge: bridge, shared: map[string]openflow.Actions{}}
	if err := savedtext.EachLine(r, p.line); err != nil {
		return err
	}
	p.finish()
	return nil
}

var (
	dumpCommand = regexp.MustCompile(`dump-(flows|groups)\s+(?:(?:-O|--protocols)\s+\S+\s+|-\S+\s+)*(?:unix:\S*/)?([\w.-]+?)(?:\.mgmt)?(?:\s|$|['";])`)
	filtered    = regexp.MustCompile(`dump-flows\s.*(\|\s*(e?grep|head|tail|awk)\b|\s['"]?(table|cookie|metadata|nw_dst)=)`)
)

func (p *parser) line(l savedtext.Line) error {
	kind := classify(l.Text)
	if kind == commandLine {
		named := dumpCommand.FindStringSubmatch(l.Text)
		p.otherBridge = named != nil && p.Bridge != "" && named[2] != p.Bridge
		if !p.otherBridge && !p.SkipFlows && filtered.MatchString(l.Text) {
			p.bridge.Garbled = true
			p.damage("the command on line %d prints only some of the flows", l.Number)
		}
	}
	var err error
	switch {
	case p.otherBridge:
	case kind == flowHeader && !p.SkipFlows:
		p.sawEntry = true
		if more := promisesMore.MatchString(l.Text); more {
			p.flowsHave = true
		} else {
			p.flowsDone = true
		}
	case kind == flowLine && !p.SkipFlows:
		err = p.addFlow(l)
	case kind == groupLine && !p.SkipGroups:
		err = p.addGroup(l)
	case kind == decodeErrorLine:
		p.unreadableGroup(l, errors.New("ovs-ofctl printed a decode error, as it does for a group of over 64 KiB"))
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", l.Number, err)
	}
	return nil
}

var promisesMore = regexp.MustCompile(`flags=\[more\]`)

func (p *parser) addFlow(l savedtext.Line) error {
	f, err := p.flow(l.Text)
	if errors.Is(err, errs.ErrLimit) {
		return err
	}
	if p.broken != "" {
		if p.badFlows++; p.badFlow == "" {
			p.badFlow = p.broken
		}
		p.broken = ""
	}
	isFirst := !p.sawEntry
	p.sawEntry = true
	switch {
	case err != nil && isFirst:
	case err != nil:
		p.broken = fmt.Sprintf("line %d: %v", l.Number, err)
	case isFirst && f.Table == 0:
		p.first = f
	case p.bridge.Wants(f.Match):
		p.bridge.Add(f)
	}
	return nil
}

func (p *parser) addGroup(l savedtext.Line) error {
	g, err := p.group(l.Text)
	switch {
	case errors.Is(err, errs.ErrLimit):
		return err
	case err != nil:
		p.unreadableGroup(l, err)
	default:
		g.MaybeCut = !l.Ended
		p.bridge.Groups[g.ID] = g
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

func (p *parser) finish() {
	// A flow without "table=" is in table 0, unless a cut took that part away.
	if _, _, others := p.bridge.Span(); p.first != nil && (!others || len(p.bridge.Tables[0]) > 0 || p.wholeFirst()) {
		p.bridge.Tables[0] = append([]*openflow.Flow{p.first}, p.bridge.Tables[0]...)
	}
	if p.badFlows > 0 {
		p.bridge.Garbled = true
		p.damage("%d of the flows cannot be read, as when a terminal wraps lines (%s)", p.badFlows, p.badFlow)
	} else if p.broken != "" {
		p.damage("the flow dump is cut off in the middle of a flow (%s)", p.broken)
	} else if p.flowsHave && !p.flowsDone {
		p.damage("the flow dump is cut off: its last reply promises more")
	}
	if p.badGroups > 0 {
		for _, g := range p.bridge.Groups {
			g.MaybeCut = g.MaybeCut || p.badGroups > 1 // wrapped lines can end between buckets
		}
		p.damage("%d of the groups cannot be read (%s)", p.badGroups, p.badGroup)
	}
}

// wholeFirst reports whether the first flow is like those of table 0: it
// matches a port or nothing, and never a logical datapath.
func (p *parser) wholeFirst() bool {
	_, byPort := p.first.Match.Exact(openflow.InPort.All())
	return byPort || p.first.Priority == 0 && len(p.first.Match.Terms()) == 0
}
