package policy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/ovn/template"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// rows are the ACLs and their sets, as both databases have them.
type rows struct {
	network *topology.Network
	// evaluable is set if the northbound sets and tiers are there. Without them an ACL can only be named.
	evaluable      bool
	dropsByDefault bool
	variables      map[string]string

	acls     map[string]ovsdb.Row
	switches map[string]ovsdb.Row
	groups   []*group
	// north has the sets as they should be, and south as ovn-controller is given them.
	north, south *sets
	// flows are the logical flows of the ACLs and of the routers' policies, by cookie.
	flows map[uint32]ovsdb.Row

	rules   map[string]*rule
	applied map[*topology.Datapath][]*rule
}

// A group is a northbound port group.
type group struct {
	ovsdb.Row
	members map[*topology.Datapath][]string
}

func (g *group) has(port *topology.Port) bool {
	return port != nil && slices.Contains(g.members[port.Datapath], port.Name)
}

// A rule is an ACL.
type rule struct {
	ovsdb.Row
	owner
	place          place
	tier, priority int
	// match is nil if ovn-controller cannot use it either.
	match *match.Expression
}

func (r *rule) denies() bool { return r.action() == "drop" || r.action() == "reject" }
func (r *rule) passes() bool { return r.action() == "pass" }

func (r *rule) action() string { return r.Row.String("action") }

// compareRules gives the order in which OVN tries them.
func compareRules(a, b *rule) int {
	return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(b.priority, a.priority))
}

func newRows(network *topology.Network, e *evidence.Evidence) *rows {
	north, south := e.PolicyRows.Northbound, e.PolicyRows.Southbound
	if north == nil || south == nil {
		return nil
	}
	r := &rows{
		network: network, evaluable: tables.HasPolicySets(north),
		dropsByDefault: dropsByDefault(e.Intent.Options), variables: e.Intent.Variables[e.Chassis],
		acls: north.ByUUID("ACL"), switches: north.ByUUID("Logical_Switch"), flows: map[uint32]ovsdb.Row{},
		rules: map[string]*rule{}, applied: map[*topology.Datapath][]*rule{},
	}
	for _, row := range south.Rows("Logical_Flow") {
		if stage := topology.StageName(row); strings.Contains(stage, "_acl") || stage == tables.RouterPolicies {
			r.flows[tables.Cookie(row.UUID)] = row
		}
	}
	r.south = southboundSets(south)
	r.addGroups(north)
	r.north = r.northboundSets(north)
	return r
}

// addGroups takes the members from the southbound groups, where an older capture has no others.
func (r *rows) addGroups(north *ovsdb.Snapshot) {
	ports, byName := north.ByUUID("Logical_Switch_Port"), map[string]*group{}
	for _, row := range north.Rows("Port_Group") {
		g := &group{Row: row, members: map[*topology.Datapath][]string{}}
		for _, uuid := range row.Strings("ports") {
			if p := r.network.Ports[ports[uuid].String("name")]; p != nil {
				g.members[p.Datapath] = append(g.members[p.Datapath], p.Name)
			}
		}
		r.groups, byName[row.String("name")] = append(r.groups, g), g
	}
	if r.evaluable {
		return
	}
	for southboundName, members := range r.south.ports {
		key, name, _ := strings.Cut(southboundName, "_")
		number, _ := strconv.ParseUint(key, 10, 64) // no datapath has the key 0
		if g, d := byName[name], r.network.ByKey[number]; g != nil && d != nil {
			g.members[d] = members
		}
	}
}

// groupOn is the southbound name of a port group's part on one switch.
func groupOn(d *topology.Datapath, name string) string {
	return strconv.FormatUint(d.Key, 10) + "_" + name
}

// on returns the rules that a switch applies, in the order of compareRules: its own,
// and those of the groups that have a port on it.
func (r *rows) on(d *topology.Datapath) []*rule {
	rules, known := r.applied[d]
	if known {
		return rules
	}
	rules = r.rulesOf(r.switches[d.NorthboundUUID], nil)
	for _, g := range r.groups {
		if len(g.members[d]) > 0 {
			rules = append(rules, r.rulesOf(g.Row, g)...)
		}
	}
	slices.SortStableFunc(rules, compareRules)
	r.applied[d] = rules
	return rules
}

// rulesOf returns those of a switch's row, or of a group's.
func (r *rows) rulesOf(holder ovsdb.Row, g *group) (rules []*rule) {
	for _, uuid := range holder.Strings("acls") {
		row, ok := r.acls[uuid]
		if !ok {
			continue
		}
		if r.rules[uuid] == nil {
			r.rules[uuid] = r.newRule(row, g)
		}
		rules = append(rules, r.rules[uuid])
	}
	return rules
}

func (r *rows) newRule(row ovsdb.Row, g *group) *rule {
	acl := &rule{Row: row, owner: r.ownerOf(row, g), tier: row.Int("tier"), priority: row.Int("priority")}
	if row.String("direction") == "to-lport" {
		acl.place = toPort
	} else if strings.EqualFold(row.Get("options", "apply-after-lb"), "true") {
		acl.place = afterBalancer
	}
	if text, undefined := template.Substitute(row.String("match"), r.variables); undefined == "" {
		acl.match, _ = match.Parse(text)
	}
	return acl
}

// ruleOf returns the rule that a visit's flow was made from, or nil.
func (r *rows) ruleOf(v *visit) *rule {
	hint := r.flows[uint32(v.flow.Cookie)].Get("external_ids", "stage-hint")
	for _, acl := range r.on(v.datapath) {
		if tables.Hint(acl.UUID) == hint {
			return acl
		}
	}
	return nil
}
