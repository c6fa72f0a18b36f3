package paste

import (
	"iter"
	"regexp"
	"strings"
)

type lineKind uint8

const (
	otherLine lineKind = iota
	commandLine
	logLine
	flowHeader
	groupHeader
	flowLine
	groupLine
	decodeErrorLine
)

// A line is one of a saved text. A flow or a group is known by its own syntax,
// whatever stands before it.
type line struct {
	kind lineKind
	// margin is what comes before a flow or a group, and text the rest.
	margin, text string
	number       int
	// ended is set if a line break follows, so that the line was not cut.
	ended bool
}

var (
	flowStart = regexp.MustCompile(
		`(cookie|duration|table|table_id|n_packets|idle_timeout|hard_timeout|priority)=[\w.]+(,| actions=)`)
	groupStart = regexp.MustCompile(`group_id=\d+,type=`)
	// bareFlow has no table, priority or statistics, which --no-stats may leave out.
	bareFlow = regexp.MustCompile(`^(\S+ )?actions=`)
	// joinedStart is surely a start, even in the middle of a line of other entries.
	joinedStart = regexp.MustCompile(`cookie=0x[0-9a-f]+, |group_id=\d+,type=|(OFP|NX)ST_\w+ reply`)

	// logged also matches the requests that a log quotes on lines of their own.
	logged = regexp.MustCompile(`\|(INFO|WARN|ERR|DBG|EMER)\||(^|\s)(OFPT_|NXT_|ONFT_|ADD |MOD[ _]|DEL[ _]|bundle_id=)`)
	prompt = regexp.MustCompile(
		`^(\[[^\]]*\]|PS [^>]*>|[\w@:~/.()-]*) ?[$#%](\s|$)|^PS [^>]*> |^\+ |[$#] +(cat|z?[ef]?grep) `)
	// takesEntry is a command that has a flow or a group as its argument.
	takesEntry = regexp.MustCompile(
		`\b(add|mod|del|parse|insert|remove)-(flow|group|bucket)|\b(echo|printf|z?[ef]?grep) `)
)

// lines yields what a line of a file holds: more than one, where line breaks
// were lost or spelled out.
func lines(text string) iter.Seq[line] {
	return func(yield func(line) bool) {
		text, start := unescape(text), 0
		if isJoined(text) {
			for i, at := range joinedStart.FindAllStringIndex(text, -1) {
				if i == 0 {
					continue
				}
				l := classify(strings.TrimSpace(text[start:at[0]]))
				l.ended = true
				if !yield(l) {
					return
				}
				start = at[0]
			}
		}
		if text != "" {
			yield(classify(text[start:]))
		}
	}
}

func isJoined(text string) bool {
	if strings.Contains(text, "|") && logged.MatchString(text[:min(len(text), 200)]) {
		return false
	}
	return strings.Count(text, " actions=")+strings.Count(text, "group_id=")+strings.Count(text, " reply ") > 1
}

func classify(text string) line {
	kind, start := entryIn(text)
	margin := text[:start]
	switch {
	case kind == otherLine:
		return line{kind: kindOf(text), text: text}
	case margin == "":
	case logged.MatchString(margin):
		return line{kind: logLine, text: text}
	case takesEntry.MatchString(margin):
		return line{kind: commandLine, text: text}
	}
	return line{kind: kind, margin: margin, text: text[start:]}
}

// entryIn finds where a flow or a group starts, or returns otherLine.
func entryIn(text string) (_ lineKind, start int) {
	if strings.HasPrefix(text, "cookie=") {
		return flowLine, 0
	}
	if at := strings.Index(text, "group_id="); at >= 0 {
		startsLine := at == 0 && !strings.Contains(text, ",duration=")
		if startsLine || groupStart.MatchString(text[at:min(len(text), at+30)]) {
			return groupLine, at
		}
		return otherLine, 0 // statistics
	}
	actions := strings.Index(text, "actions=")
	switch {
	case strings.Contains(text, "match=("): // a logical flow
	case strings.HasPrefix(text, "table="):
		return flowLine, 0
	case actions < 0:
		if at := strings.Index(text, "cookie=0x"); at >= 0 && strings.Contains(text[at:], ", duration=") {
			return flowLine, at // cut off
		}
	case strings.Contains(text, "bucket="), strings.Contains(text, "nat(dst=") && !strings.Contains(text, "priority="):
		// the end of a group whose start was cut off
	default:
		if at := flowStart.FindStringIndex(text[:actions+len("actions=")]); at != nil {
			return flowLine, at[0]
		}
		if bareFlow.MatchString(text) {
			return flowLine, 0
		}
	}
	return otherLine, 0
}

// kindOf classifies a line that has no flow and no group.
func kindOf(text string) lineKind {
	switch {
	case strings.Contains(text, "match=("):
		return otherLine
	case strings.ContainsAny(text, "|_D") && logged.MatchString(text[:min(len(text), 200)]):
		return logLine
	case strings.Contains(text, "ST_FLOW reply"):
		return flowHeader
	case strings.Contains(text, "ST_GROUP_DESC reply"):
		return groupHeader
	case strings.Contains(text, "ofctl "), strings.Contains(text, " dump-"),
		strings.ContainsAny(text, "$#%>+") && prompt.MatchString(text):
		return commandLine
	case strings.Contains(text, "decode error"):
		return decodeErrorLine
	}
	return otherLine
}
