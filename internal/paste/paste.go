// Package paste finds the dumps of ovs-ofctl in text as people save it: among
// prompts, prose and markup. It notes where a dump may have lost something.
package paste

import (
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// Options say what to take from a text.
type Options struct {
	// Bridge, if set, skips the output of pasted commands that name another.
	Bridge string
	// SkipFlows and SkipGroups leave out what another text supplies.
	SkipFlows, SkipGroups bool
	// Ports, if set, are the bridge's, for a dump that names them.
	Ports PortNumbers
	// LinesBefore is how many of the file's lines the text lacks at its start.
	LinesBefore int
	// Note, if set, is told of each part of a paste that is passed over.
	Note func(string)
	// Seen, if set, is given each flow, even one that the bridge does not want.
	Seen func(*openflow.Flow)
}

// Parse adds the flows and groups in r to bridge. It records damage to the
// text in bridge, and fails only on a limit, a failed read, or a text that
// holds the bridge at two moments.
func Parse(r io.Reader, bridge *openflow.Bridge, options Options) error {
	p := &transcript{Options: options, whole: newParser(bridge, options),
		excerpts: newParser(openflow.NewBridge(), options)}
	p.excerpts.excerpt = true
	err := savedtext.EachLine(r, func(saved savedtext.Line) error {
		for l := range lines(saved.Text) {
			l.number = options.LinesBefore + saved.Number
			l.ended = l.ended || saved.Ended || strings.HasSuffix(saved.Text, ">") // a tag ends it too
			if err := p.line(l); err != nil {
				return fmt.Errorf("line %d: %w", l.number, err)
			}
		}
		return nil
	})
	if err == nil {
		p.finish()
	}
	return err
}

// A transcript hands each line to the parser for the command that printed it.
type transcript struct {
	Options
	// What a grep printed counts only where the paste has nothing better.
	whole, excerpts *parser
	scope           scope
	command         line
	// The line numbers of the first commands that printed an excerpt, and
	// another bridge's dump, or 0.
	excerptAt, otherBridgeAt int
}

func (p *transcript) line(l line) error {
	const longestCommand = 4096
	isFlow, isGroup := l.kind == flowLine && !p.SkipFlows, l.kind == groupLine && !p.SkipGroups
	isEntry, isText := isFlow || isGroup, l.kind == otherLine || l.kind == commandLine
	continued := strings.HasSuffix(p.command.text, `\`) || strings.HasSuffix(p.command.text, "|")
	switch {
	case continued && isText && len(p.command.text) < longestCommand:
		p.command.text = strings.TrimSuffix(p.command.text, `\`) + " " + l.text
		p.scope = scopeOf(p.command.text, p.Bridge)
	case l.kind == commandLine:
		p.command, p.scope = l, scopeOf(l.text, p.Bridge)
	default:
		p.command.text = ""
	}
	switch p.scope {
	case otherBridge:
		if isEntry && p.otherBridgeAt == 0 {
			p.otherBridgeAt = p.command.number
		}
		return nil
	case partOfDump:
		if isEntry && p.excerptAt == 0 {
			p.excerptAt = p.command.number
		}
		return p.excerpts.line(l)
	default:
		return p.whole.line(l)
	}
}

func (p *transcript) finish() {
	whole, excerpts := p.whole, p.excerpts
	for _, part := range []*parser{whole, excerpts} {
		part.finishFlows()
		part.finishGroups()
	}
	_, lastWhole, _ := whole.bridge.Span()
	_, lastExcerpt, _ := excerpts.bridge.Span()
	switch {
	case !whole.sawFlows() && excerpts.flowRun.entries > 0:
		for f := range excerpts.bridge.Flows() {
			whole.bridge.Add(f)
		}
		whole.garbled("the command on line %d prints only some of the flows", p.excerptAt)
	case lastExcerpt > lastWhole:
		// "# cut 400 lines" reads as a command.
		whole.garbled("some of the flows are left out: the dump ends before line %d, and later tables follow",
			p.excerptAt)
	case excerpts.flowRun.entries > 0, len(whole.groups) > 0 && len(excerpts.groups) > 0:
		p.note("what the command on line %d printed was passed over, since it is only a part of a dump", p.excerptAt)
	}
	if len(whole.groups) == 0 {
		maps.Copy(whole.bridge.Groups, excerpts.groups)
	}
	if p.otherBridgeAt > 0 {
		p.note("the dump after line %d was passed over, since that line names another bridge than %s",
			p.otherBridgeAt, p.Bridge)
	}
}

func (p *transcript) note(format string, args ...any) {
	if p.Note != nil {
		p.Note(fmt.Sprintf(format, args...))
	}
}
