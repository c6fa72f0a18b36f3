package saved

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence/part"
)

// bridgeNames tell the integration bridge's dumps from those of the node's other bridges.
type bridgeNames struct {
	own string
	// all is empty without the node's own database.
	all []string
}

func (b bridgeNames) chooseFlows(dumps []*member) (*member, error) {
	flows := best(dumps, b.flowRank)
	if len(flows) > 0 && !flows[0].contents.Logical {
		flows = flows[:1] // none is the integration bridge's, which the report will say
	}
	return only(part.Flows, flows)
}

func (b bridgeNames) flowRank(m *member) int {
	c := m.contents
	// Only OpenFlow 1.5 and the default protocol carry hash fields.
	return rank(!b.namesOther(m), c.Logical, !c.Logical && b.namesOwn(m), c.TableZero,
		m.wire, c.Protocol == "1.5", c.Protocol == "1.0", c.Protocol != "")
}

// chooseGroups returns the dump that goes with flows, which is one of allFlows or nil.
func (b bridgeNames) chooseGroups(dumps []*member, flows *member, allFlows []*member) (*member, error) {
	hasOtherBridge := slices.ContainsFunc(allFlows, func(m *member) bool { return !m.contents.Logical })
	unlikeOVN := func(m *member) bool { return m.contents.AnyGroup && !m.contents.LogicalGroups && m != flows }
	groups := slices.DeleteFunc(slices.Clone(dumps), func(m *member) bool {
		if b.namesOther(m) {
			return true
		}
		return hasOtherBridge && unlikeOVN(m) && !b.namesOwn(m)
	})
	groups = best(groups, func(m *member) int {
		c := m.contents
		return rank(!unlikeOVN(m), c.LogicalGroups, c.Methods, !strings.HasSuffix(m.name, ".tailed"),
			m.wire, c.Protocol == "1.5", c.Protocol == "1.0", c.Protocol == "1.4", c.Protocol == "1.3")
	})
	if !slices.ContainsFunc(groups, func(m *member) bool { return m.contents.AnyGroup }) {
		groups = groups[:min(len(groups), 1)] // dumps without a group all say the same
	}
	return only(part.Groups, groups)
}

// sosDump matches a file that sos named after its command.
var sosDump = regexp.MustCompile(`ovs-ofctl_.*dump-(?:flows|groups)_(.+?)(?:\.tailed)?$`)

// namesOther reports whether m is named after another bridge.
func (b bridgeNames) namesOther(m *member) bool {
	if named := sosDump.FindStringSubmatch(path.Base(m.name)); named != nil {
		return named[1] != b.own && !strings.HasPrefix(named[1], b.own+".")
	}
	named := b.in(m)
	return named != "" && named != b.own
}

// of returns the bridge that m is named after, or "".
func (b bridgeNames) of(m *member) string {
	if named := sosDump.FindStringSubmatch(path.Base(m.name)); named != nil && slices.Contains(b.all, named[1]) {
		return named[1]
	} else if named != nil && !strings.HasPrefix(named[1], b.in(m)+".") {
		return named[1] // one that the database does not have
	}
	return b.in(m)
}

func (b bridgeNames) namesOwn(m *member) bool { return b.in(m) == b.own }

// in returns the bridge whose name stands in m's or is its folder's, or "".
// Of "br-int" and "br-int-2", the longer counts.
func (b bridgeNames) in(m *member) (named string) {
	bridges := append([]string{b.own}, b.all...)
	for _, bridge := range bridges {
		if len(bridge) > len(named) && hasWord(path.Base(m.name), bridge) {
			named = bridge
		}
	}
	if folder := path.Base(path.Dir(m.name)); named == "" && slices.Contains(bridges, folder) {
		return folder
	}
	return named
}

// hasWord reports whether word stands in name between separators.
func hasWord(name, word string) bool {
	separated := strings.NewReplacer("_", "-", ".", "-", " ", "-").Replace
	return strings.Contains("-"+separated(name)+"-", "-"+separated(word)+"-")
}
