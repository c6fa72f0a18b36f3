package oftext

import "strings"

type lineKind uint8

const (
	otherLine lineKind = iota
	commandLine
	flowHeader
	groupHeader
	flowLine
	groupLine
	decodeErrorLine
)

func classify(text string) lineKind {
	switch {
	case strings.HasPrefix(text, "cookie="):
		return flowLine
	case strings.HasPrefix(text, "group_id="):
		if strings.Contains(text, ",duration=") {
			return otherLine // statistics
		}
		return groupLine
	case strings.Contains(text, "ofctl "), strings.Contains(text, " dump-"):
		return commandLine
	case strings.Contains(text, "ST_FLOW reply"):
		return flowHeader
	case strings.Contains(text, "ST_GROUP_DESC reply"):
		return groupHeader
	case strings.Contains(text, "decode error"):
		return decodeErrorLine
	case strings.Contains(text, "bucket="), strings.Contains(text, "nat(dst=") && !strings.Contains(text, "priority="):
		return otherLine // the end of a group whose start was cut off
	case strings.Contains(text, "actions="), strings.HasPrefix(text, "table="):
		return flowLine
	}
	return otherLine
}
