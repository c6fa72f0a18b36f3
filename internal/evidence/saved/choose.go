package saved

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// A selection is the one member of each kind that a node is checked with.
type selection struct {
	northbound, southbound, flows, groups *member
}

func (n *Node) choose(bridge string) (s selection, err error) {
	southbound := n.southbound
	if len(southbound) == 0 {
		southbound = n.own.southbound
		if len(n.bundle.southbound) == 1 {
			southbound = n.bundle.southbound
		}
	}
	s.southbound, err = chooseDatabase("southbound databases", best(southbound, n.nearness))
	if err != nil {
		return s, err
	}
	var northbound []*member
	if s.southbound != nil {
		northbound = n.bundle.northboundBeside(s.southbound, southbound)
	} else {
		northbound = best(n.bundle.northbound, n.nearness)
	}
	s.northbound, err = chooseDatabase("northbound databases", northbound)
	if err != nil {
		return s, err
	}

	bridges := bridgeNames{own: bridge, all: n.local.Bridges()}
	s.flows, err = bridges.chooseFlows(n.own.flows)
	if err != nil {
		return s, err
	}
	s.groups, err = bridges.chooseGroups(n.own.groups, s.flows, n.own.flows)
	return s, err
}

// northboundBeside returns the northbound databases that lie nearest to
// chosen, one of a zone's southbound databases.
func (b *Bundle) northboundBeside(chosen *member, zone []*member) []*member {
	nearness := func(m *member) int { return commonPrefix(m.name, chosen.name) }
	// One that lies nearer to another zone's southbound database is that zone's.
	ofOtherZone := func(m *member) bool {
		shared := nearness(m)
		return shared < len(m.name) && slices.ContainsFunc(b.southboundPaths.withPrefix(m.name[:shared+1]),
			func(other *member) bool { return !slices.Contains(zone, other) })
	}
	nearest, _ := b.northboundPaths.nearest(chosen.name)
	if own := slices.DeleteFunc(slices.Clone(nearest), ofOtherZone); len(own) > 0 {
		return own
	}
	return best(slices.DeleteFunc(slices.Clone(b.northbound), ofOtherZone), nearness)
}

func chooseDatabase(what string, members []*member) (*member, error) {
	return only(what, best(members, databaseRank))
}

// best returns the members with the highest score.
func best(members []*member, score func(*member) int) (top []*member) {
	highest := 0
	for _, m := range members {
		if s := score(m); top == nil || s > highest {
			top, highest = []*member{m}, s
		} else if s == highest {
			top = append(top, m)
		}
	}
	return top
}

// distinct drops copies: equal files, other members of one raft cluster, and
// the same dump made by another of sos's plugins. The largest of them stays.
func distinct(members []*member) (kept []*member) {
	largestFirst := slices.SortedStableFunc(slices.Values(members), func(a, b *member) int { return cmp.Compare(b.size, a.size) })
	for _, m := range largestFirst {
		if !slices.ContainsFunc(kept, func(k *member) bool {
			return k.sum == m.sum || k.cluster != "" && k.cluster == m.cluster || sosReport(k) != "" && sosReport(k) == sosReport(m)
		}) {
			kept = append(kept, m)
		}
	}
	return kept
}

var sosFolder = regexp.MustCompile(`(^|/)sos_(commands|strings)/`)

// sosReport returns the folder of the sos report that ran m's command, or "".
func sosReport(m *member) string {
	if at := sosFolder.FindStringIndex(m.name); at != nil {
		return m.name[:at[0]] + "/"
	}
	return ""
}

// only refuses to guess between different files that fit equally well.
func only(what string, members []*member) (*member, error) {
	members = distinct(members)
	switch len(members) {
	case 0:
		return nil, nil //nolint:nilnil // missing evidence is reported later
	case 1:
		return members[0], nil
	}
	var names []string
	for _, m := range members {
		names = append(names, m.name)
	}
	slices.Sort(names)
	return nil, errs.Newf(errs.ErrAmbiguous, "the evidence has %d different %s for one node; pass only the one you mean: %s",
		len(names), what, plaintext.List(names, 5))
}

// rank turns preferences, the weightiest first, into a score.
func rank(preferences ...bool) (score int) {
	for _, preferred := range preferences {
		score *= 2
		if preferred {
			score++
		}
	}
	return score
}

// databaseRank prefers a server's own file to a backup beside it, and
// interconnect's to one that central mode left behind.
func databaseRank(m *member) int {
	return rank(strings.HasSuffix(m.name, ".db"), strings.Contains(m.name, "/ovn-ic/"))
}

func byDatabaseRank(a, b *member) int { return databaseRank(b) - databaseRank(a) }
