// Package ctllog picks the lines of ovn-controller's log that tell of flows it
// failed to install.
package ctllog

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// The latest lines matter, but a flood of one error must not push out another.
const keptOfEach, mostKinds = 50, 16

var (
	anyLog        = regexp.MustCompile(`\|\d{5,}\|[\w()]+\|(INFO|WARN|ERR|DBG|EMER)\|`)
	controllerLog = regexp.MustCompile(`\|(ofctrl|lflow|binding|pinctrl[\w()]*|features|if_status|acl_log[\w()]*)\||ovn-controller\.log`)
	ownVersion    = regexp.MustCompile(`\|(?:OVN internal version is : \[|controller version - )([\w.-]+)`)
	errorCode     = regexp.MustCompile(`\b(OFP|NX)[A-Z]+C_[A-Z_]+`)
)

// Sniff reports whether a file is an Open vSwitch log, and ovn-controller's.
func Sniff(name string, head []byte) (isLog, isController bool) {
	isLog = bytes.IndexByte(head, '|') >= 0 && anyLog.Match(head[:min(len(head), 4096)])
	if !isLog {
		return false, false
	}
	return true, strings.Contains(name, "ovn-controller") || controllerLog.Match(head)
}

// A Picker keeps OpenFlow errors, each with the start of the request that the
// following lines quote, the logical flows that could not be parsed, and
// ovn-controller's version.
type Picker struct {
	byKind  map[string][]*record
	count   int
	quoting *record
}

type record struct {
	number int
	lines  []string
}

// Add takes the log's next line.
func (p *Picker) Add(line string) {
	switch {
	case strings.Contains(line, "OpenFlow error"):
		p.quoting = p.keep(errorCode.FindString(line), line)
	case strings.Contains(line, "error parsing "):
		p.keep("parsing", line)
		p.quoting = nil
	case strings.Contains(line, " version ") && ownVersion.MatchString(line):
		p.keep("version", line)
		p.quoting = nil
	case p.quoting == nil:
	case strings.Contains(line, "|"):
		p.quoting = nil
	case strings.Contains(line, "ADD "), strings.Contains(line, "MOD") && strings.Contains(line, "actions="):
		p.quoting.lines = append(p.quoting.lines, "  "+shorten(line))
		p.quoting = nil
	}
}

func (p *Picker) keep(kind, line string) *record {
	if p.byKind == nil {
		p.byKind = map[string][]*record{}
	} else if p.byKind[kind] == nil && len(p.byKind) >= mostKinds {
		kind = ""
	}
	p.count++
	r := &record{p.count, []string{shorten(line)}}
	kept := p.byKind[kind]
	p.byKind[kind] = append(kept[max(0, len(kept)-keptOfEach+1):], r)
	return r
}

// Lines returns what was kept, in the log's order.
func (p *Picker) Lines() (lines []string) {
	var all []*record
	for _, records := range p.byKind {
		all = append(all, records...)
	}
	slices.SortFunc(all, func(a, b *record) int { return a.number - b.number })
	for _, r := range all {
		lines = append(lines, r.lines...)
	}
	return lines
}

func shorten(line string) string { return strings.Clone(line[:min(len(line), 2000)]) }

// Version returns the internal version that the picked lines last give, or "".
func Version(lines []string) string {
	for _, line := range slices.Backward(lines) {
		if found := ownVersion.FindStringSubmatch(line); found != nil {
			return found[1]
		}
	}
	return ""
}

// Read picks from a whole log.
func Read(r io.Reader) ([]string, error) {
	var p Picker
	err := savedtext.EachText(r, p.Add)
	return p.Lines(), err
}
