package evidence

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A word is one that people take out with "grep -v". A logical flow whose column fits gives a flow with it.
type word struct {
	text, column string
	fits         *regexp.Regexp
}

var words = []word{
	{"drop", "actions", regexp.MustCompile(`^drop;`)},
	{"controller", "actions", regexp.MustCompile(`^(arp|nd_ns|nd_na|icmp4|icmp6|tcp_reset) \{|^put_(arp|nd)\(`)},
	{"ct(", "actions", regexp.MustCompile(`^ct_(next|lb|commit|dnat|snat)`)},
	{"arp", "match", regexp.MustCompile(`^arp`)},
	{"icmp6", "match", regexp.MustCompile(`^nd`)},
	{"udp", "match", regexp.MustCompile(`(^|&& )udp`)},
}

// lacksAKind names a kind of flow of which a dump of all tables has none, or returns "".
func (c *Coverage) lacksAKind(e *Evidence) string {
	const outputTable, fewestGroups = 64, 5
	b, unseen := e.Bridge, slices.Clone(words)
	var idle, learning int
	for f := range b.Flows() {
		if f.Packets == 0 {
			idle++
		}
		if f.Table > outputTable && slices.ContainsFunc(f.Actions, isLearn) {
			learning++
		}
	}
	groups := len(b.Groups)
	if e.Northbound == nil {
		groups = learning // an audit reads none, but each backend has a hairpin flow that learns
	}
	switch {
	case idle == 0:
		return "all flows that have matched no packet"
	case c.FirstTable > 0 || c.LastTable < outputTable:
		return ""
	case groups >= fewestGroups && len(b.UsedGroups()) == 0:
		return "all flows that use a group"
	}
	unseen = slices.DeleteFunc(unseen, func(w word) bool { return !w.isDue(e) })
	for f := range b.Flows() {
		if len(unseen) == 0 {
			return ""
		}
		text := f.String()
		unseen = slices.DeleteFunc(unseen, func(w word) bool { return strings.Contains(text, w.text) })
	}
	if len(unseen) == 0 {
		return ""
	}
	return `all flows with "` + unseen[0].text + `"`
}

// isDue wants several logical flows, since a failed update can lose the only one.
func (w word) isDue(e *Evidence) bool {
	const several = 3
	due := 0
	for row := range dueFlows(e) {
		if w.fits.MatchString(row.String(w.column)) {
			due++
		}
		if due == several {
			return true
		}
	}
	return false
}

func isLearn(action openflow.Action) bool {
	_, learns := action.(*openflow.Learn)
	return learns
}
