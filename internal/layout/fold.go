package layout

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// How many of each are shown before the rest are counted.
const (
	MostEntries = 10
	MostLines   = 10
	MostUnder   = 8
	MostPaths   = 6
	MostWays    = 6
	MostNodes   = 12
)

// Fold splits items into those to show and the rest. It never hides just one,
// which would take the room that it saves.
func Fold[T any](items []T, most int, verbose bool) (shown, rest []T) {
	if verbose || len(items) <= most+1 {
		return items, nil
	}
	return items[:most], items[most:]
}

// More stands for what was folded away.
func More(count int) string { return fmt.Sprintf("... and %d more (--verbose lists all)", count) }

// Inline joins items for one line. The longer they are, the fewer it shows.
func Inline(items []string, verbose bool) string {
	const most, room = 6, 80
	if verbose {
		return strings.Join(items, ", ")
	}
	fitting := min(len(items), most)
	for fitting > 1 && len(strings.Join(items[:fitting], ", ")) > room {
		fitting--
	}
	return plaintext.List(items, fitting)
}

// Format returns l without the lines under it.
func (l Line) Format(verbose bool) string {
	text := l.Text
	if l.Code && !verbose {
		text = shorten(text)
	}
	if text != "" && len(l.List) > 0 {
		text += " "
	}
	text += Inline(l.List, verbose)
	if len(l.On) > 0 {
		text = strings.TrimSpace(text + " on " + Inline(l.On, verbose))
	}
	return text
}

// Register loads and the reply inside a reject are long, and tell nothing.
var (
	longUserdata = regexp.MustCompile(`(userdata=(?:[0-9a-f]{2}\.){4})[0-9a-f.]{12,}`)
	loads        = regexp.MustCompile(`(set_field:[^,]*->x*reg\d+,)+`)
)

// shorten cuts only after a comma or a space, since half an address reads as another.
func shorten(text string) string {
	const longest = 240
	text = loads.ReplaceAllString(longUserdata.ReplaceAllString(text, "$1.."), "...,")
	if lines := wrap(text, longest); len(lines) > 1 {
		return lines[0] + " ..."
	}
	return text
}

// wrap breaks text after commas and spaces. A word longer than width stays whole.
func wrap(text string, width int) (lines []string) {
	for len(text) > width {
		at := strings.LastIndexAny(text[:width], ", ")
		if at < width/4 {
			after := strings.IndexAny(text[width:], ", ")
			if after < 0 || width+after+1 == len(text) {
				break
			}
			at = width + after
		}
		lines, text = append(lines, strings.TrimRight(text[:at+1], " ")), strings.TrimLeft(text[at+1:], " ")
	}
	return append(lines, text)
}

// FoldNodes splits a cluster's nodes, worst first, into those that get a row
// and the rest. In a large cluster, those that are well get none.
func FoldNodes(nodes []Node, verbose bool) (rows []Node, rest []Line) {
	if verbose || len(nodes) <= MostNodes {
		return nodes, nil
	}
	// Many broken nodes must not hide why another was not checked.
	const leastOfEach = 3
	var others []Node
	shown := map[string]int{}
	for _, n := range nodes {
		hasRoom := len(rows) < MostNodes || shown[n.State] < leastOfEach
		if n.Tone != Good && hasRoom {
			rows = append(rows, n)
			shown[n.State]++
		} else {
			others = append(others, n)
		}
	}
	for _, alike := range GroupBy(others, func(n Node) string { return n.State }) {
		names := distinct(alike, func(n Node) []string { return []string{n.Name} })
		rest = append(rest, Line{Text: fmt.Sprintf("%d more %s:", len(alike), alike[0].State), List: names})
		if shown[alike[0].State] == 0 {
			rest[len(rest)-1].Text = fmt.Sprintf("%d %s:", len(alike), alike[0].State)
		}
	}
	return rows, rest
}
