// Package plaintext keeps names from databases and files from acting on the
// terminal that shows them.
package plaintext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func unsafe(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }

// Line escapes, as Go source would, whatever in s is not visible text.
func Line(s string) string {
	if !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var text strings.Builder
	for _, r := range s {
		if unsafe(r) {
			text.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// Count writes "1 VIP" or "2 VIPs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first few items and counts the rest.
func List(items []string, most int) string {
	if len(items) <= most+1 {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Brief shortens a text, such as a match, that would drown its message.
func Brief(text string) string {
	const longest = 160
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}

// A Style is a terminal's colour code.
type Style string

// The styles. Plain leaves text as it is.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Red    Style = "1;31"
	Green  Style = "1;32"
	Yellow Style = "1;33"
)

// Paint returns Line(s), in the style if color is set.
func (style Style) Paint(color bool, s string) string {
	if !color || style == Plain {
		return Line(s)
	}
	return "\x1b[" + string(style) + "m" + Line(s) + "\x1b[0m"
}
