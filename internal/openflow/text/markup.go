package text

import (
	"html"
	"regexp"
	"strings"
)

// ovs-ofctl prints no "&", "<" or "\" outside port names, so undoing what a web
// page, JSON or Markdown did with them cannot change a flow.
var (
	htmlTag     = regexp.MustCompile(`(?i)</?(a|b|i|p|br|tt|td|tr|li|em|div|pre|code|font|span|mark|strong)( [\w-]+=[^<>]*)? ?/?>`)
	backslashes = strings.NewReplacer(
		`\u003e`, ">", `\u003E`, ">", `\u003d`, "=", `\n`, " ", `\r`, " ", `\t`, " ", `\"`, `"`, `\/`, "/",
		`\_`, "_", `\[`, "[", `\]`, "]", `\(`, "(", `\)`, ")", `\>`, ">", `\-`, "-", `\+`, "+", `\.`, ".", `\=`, "=")
)

func unescape(text string) string {
	escaped := text
	if strings.Contains(text, "<") {
		text = htmlTag.ReplaceAllString(text, "")
	}
	if strings.Contains(text, "&") {
		text = html.UnescapeString(strings.ReplaceAll(text, "&amp;", "&")) // some pages escape twice
		text = strings.ReplaceAll(text, "\u00a0", " ")
	}
	if strings.Contains(text, `\`) {
		text = backslashes.Replace(text)
	}
	if text == escaped {
		return text
	}
	return strings.TrimRight(strings.TrimLeft(text, " >"), " ")
}

var (
	// closing ends a block, a cell or a quotation.
	closing = regexp.MustCompile("^([ `|*~;)\\]}”’]|[\"'],?|\\{(code|noformat|quote|panel|color)\\}|\\[/\\w+\\]|</\\w+>|\\]\\]>|\\^M)*$")
	// pointer is how people draw the eye to a line.
	pointer = regexp.MustCompile(`^ +(<-|<=|<<<|←)`)
)

// harmless reports whether what follows a flow or a group on its line surely
// does not stand for something that was left out.
func harmless(trailer string) bool {
	return trailer == "" || closing.MatchString(trailer) || pointer.MatchString(trailer) && !hasEllipsis(trailer)
}

// marksGap reports whether a line after a dump's end says that more followed.
// Other words there are most often just words.
func marksGap(text string) bool {
	bracketed := strings.IndexByte("[<(", text[0]) >= 0 && strings.IndexByte("]>)", text[len(text)-1]) >= 0
	return hasEllipsis(text) || bracketed && !harmless(text)
}

func hasEllipsis(text string) bool {
	return strings.Contains(text, "...") || strings.Contains(text, "…")
}

// cutTrailer splits a flow or a group from what follows it. A list of actions
// has no spaces and few other signs, so it ends where its syntax does.
func cutTrailer(text string) (entry, trailer string) {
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
		case c == '[' && (depth > 0 || i+1 < len(s) && strings.IndexByte("]0123456789", s[i+1]) >= 0):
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
