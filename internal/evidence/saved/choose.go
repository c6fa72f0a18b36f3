package saved

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// A selection is the one file of each part that a node is checked with.
type selection map[part.Name]*member

func (n *Node) choose(bridge string) (selection, error) {
	s, err := n.chooseDatabases()
	if err != nil {
		return nil, err
	}
	s[part.Flows], s[part.Groups], err = n.chooseDumps(bridge)
	for _, p := range part.Table {
		if _, chosen := s[p.Name]; !chosen && !p.Many && err == nil {
			s[p.Name], err = only(p.Name, n.own[p.Name])
		}
	}
	return s, err
}

func (n *Node) chooseDatabases() (s selection, err error) {
	s = selection{}
	zone := n.southbound
	if len(zone) == 0 {
		zone = n.own[part.Southbound]
		if all := n.bundle.files[part.Southbound]; len(all) == 1 {
			zone = all
		}
	}
	s[part.Southbound], err = only(part.Southbound, best(best(zone, n.nearness), databaseRank))
	if err != nil {
		return s, err
	}
	var nearest []*member
	if s[part.Southbound] != nil {
		nearest = n.bundle.northboundBeside(s[part.Southbound], zone)
	} else {
		nearest = best(n.bundle.files[part.Northbound], n.nearness)
	}
	s[part.Northbound], err = only(part.Northbound, best(nearest, databaseRank))
	return s, err
}

func (n *Node) chooseDumps(bridge string) (flows, groups *member, err error) {
	names := bridgeNames{own: bridge, all: n.local.Bridges()}
	flowDumps, groupDumps := n.own[part.Flows], n.own[part.Groups]
	if !slices.Contains(n.local.MappedBridges(n.Chassis), bridge) {
		flowDumps, groupDumps = n.withoutGateways(flowDumps), n.withoutGateways(groupDumps)
	}
	flows, err = names.chooseFlows(flowDumps)
	if err == nil {
		groups, err = names.chooseGroups(groupDumps, flows, n.own[part.Flows])
	}
	return flows, groups, err
}

// chooseGatewayDumps takes only files that are named after the bridge, since any flows can be a gateway bridge's.
func (n *Node) chooseGatewayDumps(bridge string) (flows, groups *member, err error) {
	ofBridge := func(dumps []*member) []*member {
		return slices.DeleteFunc(slices.Clone(dumps), func(m *member) bool { return n.gatewayOf(m) != bridge })
	}
	names := bridgeNames{own: bridge, all: n.local.Bridges()}
	flows, err = only(part.Flows, best(ofBridge(n.own[part.Flows]), names.flowRank))
	if err == nil {
		groups, err = names.chooseGroups(ofBridge(n.own[part.Groups]), flows, nil)
	}
	return flows, groups, err
}

// gatewayOf returns the gateway bridge that m is a dump of, or "".
func (n *Node) gatewayOf(m *member) string {
	names := bridgeNames{own: n.local.Bridge(n.Chassis), all: n.local.Bridges()}
	named := names.of(m)
	isOVNs := m.contents.Logical && !m.wire // whatever its name says
	if isOVNs || named == names.own || !slices.Contains(n.local.MappedBridges(n.Chassis), named) {
		return ""
	}
	return named
}

func (n *Node) withoutGateways(dumps []*member) []*member {
	return slices.DeleteFunc(slices.Clone(dumps), func(m *member) bool { return n.gatewayOf(m) != "" })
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
	return best(slices.DeleteFunc(slices.Clone(b.files[part.Northbound]), ofOtherZone), nearness)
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
	largestFirst := func(a, b *member) int { return cmp.Compare(b.size, a.size) }
	for _, m := range slices.SortedStableFunc(slices.Values(members), largestFirst) {
		if !slices.ContainsFunc(kept, m.isCopyOf) {
			kept = append(kept, m)
		}
	}
	return kept
}

func (m *member) isCopyOf(other *member) bool {
	sameCluster := m.cluster != "" && m.cluster == other.cluster
	sameReport := sosReport(m) != "" && sosReport(m) == sosReport(other)
	return m.sum == other.sum || sameCluster || sameReport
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
func only(what part.Name, members []*member) (*member, error) {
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
	return nil, errs.Newf(errs.ErrAmbiguous,
		"the evidence has %d different %s for one node; pass only the one you mean: %s",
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
