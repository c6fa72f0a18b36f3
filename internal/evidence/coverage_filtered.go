package evidence

import (
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// firstStage is the table in which the logical pipelines begin, in every release.
const firstStage = 8

// noteFilter finds that a saved dump may lack flows in any table, though its text has no sign of that.
func (c *Coverage) noteFilter(e *Evidence) {
	b := e.Bridge
	if c.Flows != OpenEnded || e.Placement == nil || !HasLogicalFlows(b) {
		return
	}
	if b.Sorted {
		c.highest = highestPriority(b)
	}
	var lacks string
	switch {
	case c.lacksCommonFlows(b, e.Placement.Stages):
		lacks = "flows that every bridge has"
	case c.lacksHighestFlows(e):
		lacks = "flows of the highest priority, which sorting puts at its end"
	default:
		lacks = c.lacksAKind(e)
	}
	if lacks != "" {
		c.Flows, c.Damage = Gaps, append(slices.Clone(c.Damage), "the flow dump is filtered or cut: it lacks "+lacks)
	}
}

func highestPriority(b *openflow.Bridge) (highest uint16) {
	for f := range b.Flows() {
		highest = max(highest, f.Priority)
	}
	return highest
}

// MayLackPriority reports whether the cut of a sorted dump may have taken flows of a priority.
func (c *BridgeCoverage) MayLackPriority(priority uint16) bool {
	return c.highest != 0 && priority >= c.highest
}

// lacksHighestFlows looks for a logical flow at a sorted dump's end that has no flow on one of its datapaths.
func (c *Coverage) lacksHighestFlows(e *Evidence) bool {
	if c.highest == 0 || e.DeliveryFlows == nil {
		return false
	}
	type placed struct{ cookie, datapath uint64 }
	installed, datapaths := map[placed]bool{}, map[uint64]bool{}
	for f := range e.Bridge.Flows() {
		if key, exact := f.Match.Exact(openflow.Metadata.All()); exact && f.Table == firstStage {
			datapaths[key.Lo] = true
		} else if exact && f.Priority == c.highest {
			installed[placed{f.Cookie, key.Lo}] = true
		}
	}
	bindings, groups := e.Southbound.ByUUID("Datapath_Binding"), e.DeliveryFlows.ByUUID("Logical_DP_Group")
	for _, row := range e.DeliveryFlows.Rows("Logical_Flow") {
		// Some rightly have no flow on a node: those for another node's port.
		if !c.MayLackPriority(uint16(row.Int("priority"))) || strings.Contains(row.String("match"), `"`) {
			continue
		}
		owners := slices.Concat(row.Strings("logical_datapath"), groups[row.String("logical_dp_group")].Strings("datapaths"))
		for _, owner := range owners {
			key := uint64(bindings[owner].Int("tunnel_key"))
			if datapaths[key] && !installed[placed{uint64(tables.Cookie(row.UUID)), key}] {
				return true
			}
		}
	}
	return false
}

// commonWords are what people take out with "grep -v". Every bridge with a switch has flows with each.
var commonWords = []string{"drop", "controller(", "ct(", "icmp6", "udp"}

// lacksAKind names a kind of flow of which a dump of all tables has none, or returns "".
func (c *Coverage) lacksAKind(e *Evidence) string {
	const outputTable, fewestFlows, fewestGroups = 64, 300, 5
	b, unseen := e.Bridge, slices.Clone(commonWords)
	var count, idle, learning int
	for f := range b.Flows() {
		count++
		if f.Packets == 0 {
			idle++
		}
		if f.Table > outputTable && slices.ContainsFunc(f.Actions, isLearn) {
			learning++
		}
		if len(unseen) > 0 {
			text := f.String()
			unseen = slices.DeleteFunc(unseen, func(word string) bool { return strings.Contains(text, word) })
		}
	}
	groups := len(b.Groups)
	if e.Northbound == nil {
		groups = learning // an audit reads none, but each backend has a hairpin flow that learns
	}
	switch {
	case idle == 0:
		return "all flows that have matched no packet"
	case c.FirstTable > 0 || c.LastTable < outputTable || count < fewestFlows:
		return ""
	case groups >= fewestGroups && len(b.UsedGroups()) == 0:
		return "all flows that use a group"
	case len(unseen) > 0:
		return `all flows with "` + strings.TrimSuffix(unseen[0], "(") + `"`
	case matchesIPv4WithoutARP(b):
		return `all flows with "arp"`
	}
	return ""
}

func isLearn(action openflow.Action) bool {
	_, learns := action.(*openflow.Learn)
	return learns
}

// matchesIPv4WithoutARP reports whether flows name an IPv4 destination, and none is for ARP.
func matchesIPv4WithoutARP(b *openflow.Bridge) (routes bool) {
	const arp = 0x0806
	for f := range b.Flows() {
		if kind, exact := f.Match.Exact(openflow.EthType.All()); exact && kind.Lo == arp {
			return false
		}
		_, toOne := f.Match.Address(openflow.IPv4Dst)
		routes = routes || toOne
	}
	return routes
}

// lacksCommonFlows tells what a grep or a cut leaves from a failed update, which loses a few flows of any kind.
func (c *Coverage) lacksCommonFlows(b *openflow.Bridge, stages []ovnsb.Stage) bool {
	// Routers use the same tables, and a node may have none. Old releases give the first stage no flow of priority 0.
	stages = slices.DeleteFunc(slices.Clone(stages), func(s ovnsb.Stage) bool {
		return !strings.HasPrefix(s.Name, "ls_") || len(s.Cookies) == 0 || s.Table == firstStage
	})
	if len(stages) == 0 {
		return false
	}
	lacksDefault := func(s ovnsb.Stage) bool {
		return !c.MayLack(s.Table) && !slices.ContainsFunc(b.Tables[s.Table], isDefault)
	}
	highest := highestPriority(b)
	// Sorting by priority puts the first defaults, the last ones or the highest priorities at an end of the dump.
	const aclPriority = 65532 // which each switch has, or exceeds
	lacksHighest := highest < aclPriority && !c.MayLack(stages[len(stages)-1].Table)
	if lacksDefault(stages[0]) || defaultsEndEarly(b, c.LastTable) || lacksHighest || highest == 0 {
		return true
	}
	hasDefault := func(s ovnsb.Stage) bool { return !lacksDefault(s) }
	lacking := len(slices.DeleteFunc(slices.Clone(stages), hasDefault))
	if b.Sorted {
		return lacking > 0 // a cut takes from any table
	}
	return lacking > len(stages)/3
}

func isDefault(f *openflow.Flow) bool { return f.Priority == 0 }

// defaultsEndEarly reports whether the default flows end well before the dump does. They come in four
// runs of tables: the ingress stages, the tunnels, the egress stages and the output. Only those of stages name a datapath.
func defaultsEndEarly(b *openflow.Bridge, lastTable uint8) bool {
	const allRuns, widestGap = 4, 4
	runs, end, inStages := 0, 0, false
	for table := firstStage; table <= int(lastTable); table++ {
		if i := slices.IndexFunc(b.Tables[table], isDefault); i >= 0 {
			isStage := len(b.Tables[table][i].Match.Terms()) > 0
			if runs == 0 || isStage != inStages {
				runs++
			}
			end, inStages = table, isStage
		}
	}
	return runs < allRuns && int(lastTable) > end+widestGap
}

// HasLogicalFlows reports whether a bridge has flows of any logical datapath.
func HasLogicalFlows(b *openflow.Bridge) bool {
	for f := range b.Flows() {
		if _, logical := f.Match.Exact(openflow.Metadata.All()); logical {
			return true
		}
	}
	return false
}
