package paste

import (
	"bufio"
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/savedtext"
)

// Contents is what a text holds, found without parsing it.
type Contents struct {
	Flows, Groups bool
	// Excerpt is set, and nothing else, for a text that only quotes a few of them.
	Excerpt bool
	// Logical is set if flows match on metadata, as an integration bridge's do.
	Logical bool
	// Protocol is the first header's OpenFlow version, as in "1.5", if any.
	Protocol string
	// Methods is set if groups come with their selection methods.
	Methods bool
	// AnyGroup is set if there is a group, and not only a reply's header.
	AnyGroup bool
	// LogicalGroups is set if a group goes on as OVN's do: to a table, or to a zone that a register holds.
	LogicalGroups bool
	// Announced is set if a reply header or a command says that a dump follows.
	Announced bool
	// TableZero is set if the flows of table 0 are there.
	TableZero bool
	// Obfuscated is set if flows have the MAC addresses that "sos report --clean" makes up.
	Obfuscated bool
}

// mayHoldDump spares most of a support bundle's text the closer look.
func mayHoldDump(text []byte) bool {
	for _, mark := range []string{"actions=", "actions&#", `actions\`, "ST_FLOW reply", "ST_GROUP_DESC reply"} {
		if bytes.Contains(text, []byte(mark)) {
			return true
		}
	}
	return false
}

// StartsDump reports whether the start of a text shows it to be a dump.
func StartsDump(head []byte) bool {
	var s Survey
	if mayHoldDump(head) {
		_ = savedtext.EachText(bytes.NewReader(head), s.Add) // head is shorter than any limit
	}
	c := s.Contents()
	return c.Flows || c.Groups
}

// SkipToDump advances r to a little before the first text that may be a dump,
// and counts the lines on the way. It returns io.EOF if there is none.
func SkipToDump(r *bufio.Reader) (skipped int, err error) {
	// The command that printed a dump may be in the part that is kept.
	kept := r.Size() / 8
	for {
		window, err := r.Peek(r.Size())
		if mayHoldDump(window) {
			return skipped, nil // any error comes again after the window
		} else if err != nil {
			return skipped, err
		}
		window = window[:len(window)-kept]
		skipped += bytes.Count(window, []byte("\n"))
		_, _ = r.Discard(len(window)) // it is in the buffer
	}
}

// A Survey finds a text's Contents, line by line.
type Survey struct {
	contents Contents
	// bare counts the entries and headers that start their line.
	lines, entries, bare int
	groups               int
}

// Contents returns what the lines so far hold. Logs and scripts quote flows
// too. So one that stands behind other text counts only in what looks like a
// dump: a text of mostly such lines, a whole integration bridge, or its groups.
func (s *Survey) Contents() Contents {
	c := s.contents
	switch {
	case 2*s.entries > s.lines, c.Logical && c.TableZero, s.groups > 0 && c.Protocol != "":
		return c
	case s.bare > 0 && cmp.Or(c.Announced, c.Logical, c.Groups):
		return c
	}
	return Contents{Excerpt: c.Logical || c.Groups}
}

// Add takes the text's next line.
func (s *Survey) Add(text string) {
	for l := range lines(text) {
		s.lines++
		switch l.kind {
		case commandLine:
			s.contents.Announced = s.contents.Announced || dumpCommand.MatchString(l.text)
		case flowHeader, groupHeader:
			s.header(l)
		case flowLine:
			s.flow(l)
		case groupLine:
			s.group(l)
		default:
		}
	}
}

func (s *Survey) count(bare bool) {
	s.entries++
	if bare {
		s.bare++
	}
}

func (s *Survey) header(l line) {
	// A decode error is followed by the reply in hexadecimal, and perhaps by no entry.
	s.count(strings.HasPrefix(l.text, "OFPST_") || strings.HasPrefix(l.text, "NXST_") ||
		strings.Contains(l.text, "decode error"))
	c := &s.contents
	c.Flows, c.Groups = c.Flows || l.kind == flowHeader, c.Groups || l.kind == groupHeader
	c.Announced = true
	if _, version, ok := strings.Cut(l.text, "(OF"); c.Protocol == "" && ok {
		c.Protocol, _, _ = strings.Cut(version, ")")
	} else if c.Protocol == "" {
		c.Protocol = "1.0"
	}
}

var logicalBucket = regexp.MustCompile(`resubmit\(|zone=(NXM_NX_REG|reg)`)

func (s *Survey) group(l line) {
	s.count(l.margin == "")
	s.groups++
	c := &s.contents
	c.Groups, c.AnyGroup = true, true
	c.Methods = c.Methods || strings.Contains(l.text, "bucket_id:")
	c.LogicalGroups = c.LogicalGroups || logicalBucket.MatchString(l.text)
}

func (s *Survey) flow(l line) {
	if !strings.Contains(l.text, "priority=") {
		return
	}
	s.count(l.margin == "")
	c := &s.contents
	c.Flows = true
	c.Logical = c.Logical || strings.Contains(l.text, ",metadata=")
	c.TableZero = c.TableZero || strings.Contains(l.text, "table=0,") || strings.Contains(l.text, ",in_port=")
	// The prefix spells SOS. As a multicast address it is no port's own.
	c.Obfuscated = c.Obfuscated || strings.Contains(l.text, "=53:4f:53:")
}
