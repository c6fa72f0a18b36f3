package text

import "strings"

// HasEllipsis reports whether text has the usual mark for something left out. ovs-ofctl prints none.
func HasEllipsis(text string) bool {
	return strings.Contains(text, "...") || strings.Contains(text, "…")
}

// CutTrailer splits a flow or a group from what follows it. A list of actions
// has no spaces and few other signs, so it ends where its syntax does.
func CutTrailer(text string) (entry, trailer string) {
	start := strings.Index(text, "actions=")
	if start < 0 {
		start = 0 // a group may have no buckets
	}
	end := start + actionsLength(text[start:])
	entry = strings.TrimRight(text[:end], ",.")
	return entry, text[len(entry):]
}

func actionsLength(s string) int {
	depth, inBrackets := 0, false
	for i := 0; i < len(s); i++ {
		c := s[i]
		switch {
		case i > 0 && s[i-1] == ')' && c != ',' && c != ')' && !strings.HasPrefix(s[i:], "->"):
			return i
		case inWord[c], c == '>' && i > 0 && s[i-1] == '-', c == '|' && depth > 0:
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == '[' && depth > 0, c == '[' && i+1 < len(s) && strings.IndexByte("]0123456789", s[i+1]) >= 0:
			inBrackets = true
		case c == ']' && inBrackets:
			inBrackets = false
		case c == '"' && i > 0 && strings.IndexByte(":=(,", s[i-1]) >= 0 && strings.Contains(s[i+1:], `"`):
			i += 1 + strings.IndexByte(s[i+1:], '"') // a port's name
		default:
			return i
		}
	}
	return len(s)
}

var inWord = func() (set [256]bool) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:.,/=+-" {
		set[c] = true
	}
	return set
}()
