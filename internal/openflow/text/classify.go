package text

import (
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

var (
	// margin is a line number or a CI system's time stamp.
	margin = regexp.MustCompile(`^(?:\d+|\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:[\d.]+Z?\]?) +((?:cookie|table|priority|group_id)=|(?:OFP|NX)ST_)`)
	// logged also matches the requests that a log quotes on lines of their own.
	logged = regexp.MustCompile(`\|(INFO|WARN|ERR|DBG|EMER)\||^(OFPT_|NXT_|ONFT_|ADD |MOD[ _]|DEL[ _]|bundle_id=)`)
	prompt = regexp.MustCompile(`^(\[[^\]]*\]|PS [^>]*>|[\w@:~/.()-]*) ?[$#%](\s|$)|^PS [^>]*> |^\+ `)
)

// classify returns a line's kind, and the line without its margin.
func classify(text string) (lineKind, string) {
	if c := text[0]; c == '[' || '0' <= c && c <= '9' {
		if at := margin.FindStringSubmatchIndex(text); at != nil {
			text = text[at[2]:]
		}
	}
	return kindOf(text), text
}

func kindOf(text string) lineKind {
	switch {
	case strings.HasPrefix(text, "cookie="):
		return flowLine
	case strings.HasPrefix(text, "group_id="):
		if strings.Contains(text, ",duration=") {
			return otherLine // statistics
		}
		return groupLine
	case strings.Contains(text, "match=("):
		return otherLine // a logical flow
	case strings.HasPrefix(text, "table="):
		return flowLine
	case logged.MatchString(text):
		return logLine
	case strings.Contains(text, "ofctl "), strings.Contains(text, " dump-"), prompt.MatchString(text):
		return commandLine
	case strings.Contains(text, "ST_FLOW reply"):
		return flowHeader
	case strings.Contains(text, "ST_GROUP_DESC reply"):
		return groupHeader
	case strings.Contains(text, "decode error"):
		return decodeErrorLine
	case strings.Contains(text, "bucket="), strings.Contains(text, "nat(dst=") && !strings.Contains(text, "priority="):
		return otherLine // the end of a group whose start was cut off
	case strings.Contains(text, "actions="):
		return flowLine
	}
	return otherLine
}
