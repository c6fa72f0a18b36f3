package paste

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/ovnverify/ovnverify/internal/openflow/text"
)

// A tally counts the lines that have one kind of trouble, and describes the first.
type tally struct {
	count int
	first string
}

func (t *tally) add(trouble string) {
	if t.count == 0 {
		t.first = trouble
	}
	t.count++
}

// A run follows the flows, or the groups, of a text, to see where some may be
// missing. People mark a gap in any words, so no words are looked for: what
// stands between two entries, and is not ovs-ofctl's, is a gap.
type run struct {
	entries int
	last    line
	gaps    tally
	// interruption is the first foreign line since the last entry. Unless
	// another entry follows, it is only the place where the dump ends.
	interruption string
	// trailers are the entries that are followed by words on their line.
	trailers    tally
	lastTrailed bool

	sawHeader bool
	// lastJump is the value of entries when the margin's numbers last skipped one.
	lastJump int
}

func (r *run) interrupt(l line, what string) {
	if r.entries > 0 && r.interruption == "" && !r.onlyMargin(l.text) {
		r.interruption = fmt.Sprintf("line %d: %.30q is no %s", l.number, l.text, what)
	}
}

// onlyMargin reports whether text is an empty line with a time stamp or the like.
func (r *run) onlyMargin(text string) bool {
	shape := func(s string) string {
		return strings.Map(func(c rune) rune {
			if c == ' ' || unicode.IsDigit(c) {
				return -1
			}
			return c
		}, s)
	}
	return strings.TrimSpace(r.last.margin) != "" && shape(text) == shape(r.last.margin)
}

// add takes the next entry, and reports whether a gap comes before it.
func (r *run) add(l line, trailer string) (gap bool) {
	if r.interruption == "" && r.entries > 0 && l.margin != r.last.margin {
		r.interruption = r.gapInMargin(l)
	}
	gap = r.interruption != ""
	if gap {
		r.gaps.add(r.interruption)
	}
	r.entries++
	r.last, r.interruption = l, ""
	r.lastTrailed = !harmless(trailer)
	if r.lastTrailed {
		r.trailers.add(fmt.Sprintf("line %d ends in %.30q", l.number, trailer))
	}
	return gap
}

var lineNumber = regexp.MustCompile(`^(?:[^\s\d:][^\s:]*:)?(\d{1,7})[:-]? *$`)

func (r *run) gapInMargin(l line) string {
	hasWords := text.HasEllipsis(l.margin) || strings.ContainsFunc(l.margin, unicode.IsLetter)
	if r.last.margin == "" && hasWords {
		return fmt.Sprintf("line %d begins with %.30q", l.number, l.margin)
	}
	before, now := numberIn(r.last.margin), numberIn(l.margin)
	if before == 0 || now == 0 {
		return ""
	}
	// A grep for the flows drops the headers, which come hundreds of flows apart.
	const fewestInReply = 100
	switch skipped := now - before - (l.number - r.last.number); {
	case skipped <= 0:
		return ""
	case skipped == 1 && !r.sawHeader && r.entries-r.lastJump >= fewestInReply:
		r.lastJump = r.entries
		return ""
	}
	return fmt.Sprintf("line %d: the numbers in the margin go from %d to %d", l.number, before, now)
}

// numberIn returns the line number that a margin gives, or 0.
func numberIn(margin string) int {
	found := lineNumber.FindStringSubmatch(margin)
	if found == nil {
		return 0
	}
	n, _ := strconv.Atoi(found[1]) // it is a few digits
	return n
}

// allTrailed reports whether the trailers are a right-hand margin, which marks no gap.
func (r *run) allTrailed() bool {
	return r.trailers.count > 2 && r.trailers.count >= r.entries-1 && !text.HasEllipsis(r.trailers.first)
}
