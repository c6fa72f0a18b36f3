package paste

import (
	"html"
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow/text"
)

// ovs-ofctl prints no "&", "<" or "\" outside port names, so undoing what a web
// page, JSON or Markdown did with them cannot change a flow.
var (
	htmlTag = regexp.MustCompile(
		`(?i)</?(a|b|i|p|br|tt|td|tr|li|em|div|pre|code|font|span|mark|strong)( [\w-]+=[^<>]*)? ?/?>`)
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
	closing = regexp.MustCompile(
		"^([ `|*~;)\\]}”’]|[\"'],?|\\{(code|noformat|quote|panel|color)\\}|\\[/\\w+\\]|</\\w+>|\\]\\]>|\\^M)*$")
	// pointer is how people draw the eye to a line.
	pointer = regexp.MustCompile(`^ +(<-|<=|<<<|←)`)
)

// harmless reports whether what follows a flow or a group on its line surely
// does not stand for something that was left out.
func harmless(trailer string) bool {
	if trailer == "" || closing.MatchString(trailer) {
		return true
	}
	return pointer.MatchString(trailer) && !text.HasEllipsis(trailer)
}

// marksGap reports whether a line after a dump's end says that more followed.
// Other words there are most often just words.
func marksGap(s string) bool {
	bracketed := strings.IndexByte("[<(", s[0]) >= 0 && strings.IndexByte("]>)", s[len(s)-1]) >= 0
	if bracketed && !harmless(s) {
		return true
	}
	return text.HasEllipsis(s)
}
