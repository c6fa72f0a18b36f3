package paste

import (
	"regexp"
	"strings"
)

// A scope says what the lines after a pasted command are.
type scope uint8

const (
	wholeDump scope = iota
	partOfDump
	otherBridge
)

var (
	dumpCommand = regexp.MustCompile(`dump-(?:flows|groups)\s+([^|>;]*)`)
	// optionsWithValue take the next word. --sort does not, but people write it so.
	optionsWithValue = regexp.MustCompile(
		`(^|\s)(-[OFt]|--protocols|--flow-format|--timeout)\s+\S+|--r?sort\s+(priority|table)\b`)
	selector = regexp.MustCompile(`^(\w+=|(ip|ipv6|tcp6?|udp6?|sctp6?|arp)(,|$))`)
	filter   = regexp.MustCompile(
		`(^|[\s|])(z?[ef]?grep|rg|sed|g?awk|findstr|Select-String)\s|` +
			`(\||[$#%>+] |sudo )\s*(ag|head|tail|cut)(\s|$)`)
	likeBridge  = regexp.MustCompile(`^(br[\w.-]*|[A-Za-z]+[\d_-][\w.-]*)$`)
	markupAfter = regexp.MustCompile("[`'\"{}<*].*")
	// headerFilter removes only the reply headers, as OVN's own tests do.
	headerFilter = regexp.MustCompile(`grep -v ['"]?\^?(NXST|OFPST|ST_FLOW|reply)\w*['"]?(\s|$)`)
)

// scopeOf reads a command line. An empty bridge accepts any.
func scopeOf(command, bridge string) scope {
	var operands []string
	if at := dumpCommand.FindStringSubmatchIndex(command); at != nil {
		arguments := command[at[2]:at[3]]
		command = command[at[0]:] // a grep before it only finds the pod
		for word := range strings.FieldsSeq(optionsWithValue.ReplaceAllString(arguments, " ")) {
			word = strings.Trim(word, "'\"`“”‘’*_(){}[]:,.!?\\")
			if word != "" && !strings.HasPrefix(word, "-") {
				operands = append(operands, word)
			}
		}
	}
	switch {
	case bridge != "" && len(operands) > 0 && namesOther(operands[0], bridge):
		return otherBridge
	case len(operands) > 1 && selector.MatchString(operands[1]),
		filter.MatchString(headerFilter.ReplaceAllString(command, "")):
		return partOfDump
	}
	return wholeDump
}

// namesOther is false for a variable, and for prose such as "dump-flows shows".
func namesOther(operand, bridge string) bool {
	name := BridgeName(markupAfter.ReplaceAllString(operand, ""))
	return name != bridge && !strings.Contains(operand, "$") && likeBridge.MatchString(name)
}

// BridgeName returns the bridge that ovs-ofctl's operand, a name or a socket, stands for.
func BridgeName(operand string) string {
	return strings.TrimSuffix(operand[strings.LastIndexAny(operand, "/:")+1:], ".mgmt")
}
