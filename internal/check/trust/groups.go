package trust

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// fewestAstray leaves room for two VIPs that have really swapped their groups.
const fewestAstray = 3

// foreignGroups says why the groups do not go with the flows, if they do not.
// Groups have no cookies, but each ovn-controller numbers them in its own order.
func (t *inspection) foreignGroups() string {
	if t.Coverage.Flows == evidence.Whole {
		return "" // flows and groups were read together
	}
	const cause = ": the group dump is another node's, or ovn-controller restarted between the dumps"
	uses := t.groupUses()
	if t.mostlyAstray(uses) {
		return "most flows lead to groups with other VIPs' backends" + cause
	}
	// A bridge never has a flow without its group, so then one that has moved is enough.
	moved, absent := t.renumbered(uses)
	movedAndAbsent := moved > 0 && absent > 0
	// Two files are likelier to be of two nodes than two VIPs are to have swapped.
	swappedApart := moved > 1 && t.Bridge.GroupsApart
	if movedAndAbsent || swappedApart || moved >= fewestAstray {
		return fmt.Sprintf("flows find other VIPs' backends in at least %s%s",
			plaintext.Count(moved, "group"), cause)
	}
	return ""
}

// A groupUse is a flow that sends a VIP to a group.
type groupUse struct {
	flow  *openflow.Flow
	vip   ovn.VIPKey
	group uint32
}

func (t *inspection) groupUses() (uses []groupUse) {
	for f := range t.Bridge.Flows() {
		f.Actions.Groups(func(id uint32) {
			if key, named := ovn.VIPOf(f); named {
				uses = append(uses, groupUse{f, key, id})
			}
		})
	}
	return uses
}

// mostlyAstray reports whether most VIPs lead to the backends of others.
func (t *inspection) mostlyAstray(uses []groupUse) bool {
	type service struct {
		vip     ovn.VIPKey
		backend netip.AddrPort
	}
	own, anyones := map[service]bool{}, map[netip.AddrPort]bool{}
	for _, vips := range t.VIPs {
		for _, v := range vips {
			for _, backend := range v.Backends {
				own[service{v.ID, backend}], anyones[backend] = true, true
			}
		}
	}
	balanced, astray := map[ovn.VIPKey]bool{}, map[ovn.VIPKey]bool{}
	for _, use := range uses {
		g := t.Bridge.Groups[use.group]
		if g == nil {
			continue
		}
		balanced[use.vip] = true
		isOthers := func(b netip.AddrPort) bool { return anyones[b] && !own[service{use.vip, b}] }
		if slices.ContainsFunc(ovn.BackendsOf(nil, g), isOthers) {
			astray[use.vip] = true
		}
	}
	return len(astray) >= fewestAstray && 2*len(astray) > len(balanced)
}

// A content is what tells one group from another.
type content struct {
	backends string
	// table is where its packets go on, which differs between switches and routers.
	table uint8
}

func newContent(backends []netip.AddrPort, table uint8) content {
	return content{fmt.Sprint(slices.Compact(endpoint.Sorted(slices.Clone(backends)))), table}
}

func contentOf(g *openflow.Group) content {
	for _, b := range g.Buckets {
		if ct, ok := b.DNAT(); ok {
			return newContent(ovn.BackendsOf(nil, g), ct.Table)
		}
	}
	return content{}
}

// wantedContents gives each group's number the contents that would be right for some flow that names it.
// A stale flow does not count: its group is rightly what the databases no longer say.
func (t *inspection) wantedContents(uses []groupUse) map[uint32]map[content]bool {
	current := map[uint64]bool{}
	for _, l := range t.Placement.Flows {
		current[uint64(l.Cookie)] = true
	}
	backends := map[ovn.VIPKey][][]netip.AddrPort{}
	for _, vips := range t.VIPs {
		for _, v := range vips {
			if v.Local {
				backends[v.ID] = append(backends[v.ID], v.Usable)
			}
		}
	}
	wanted := map[uint32]map[content]bool{}
	for _, use := range uses {
		if !current[use.flow.Cookie] {
			continue
		}
		for _, list := range backends[use.vip] {
			if wanted[use.group] == nil {
				wanted[use.group] = map[content]bool{}
			}
			wanted[use.group][newContent(list, use.flow.Table+1)] = true
		}
	}
	return wanted
}

// renumbered counts the groups that are wrong for all their flows because contents have changed places, and those
// that the dump lacks. A group that was edited, or a flow that was sent to another's group, is neither.
func (t *inspection) renumbered(uses []groupUse) (moved, absent int) {
	wanted, used := t.wantedContents(uses), t.Bridge.UsedGroups()
	// spare contents are in groups that serve no flow, and sought ones are wanted by flows that lack them.
	spare, sought := map[content]bool{}, map[content]bool{}
	for id, g := range t.Bridge.Groups {
		if !used[id] {
			spare[contentOf(g)] = true
		}
	}
	wrong := map[uint32]content{}
	for id, contents := range wanted {
		switch g := t.Bridge.Groups[id]; {
		case g == nil:
			absent++
		case g.MaybeCut || contents[contentOf(g)]:
			continue
		default:
			wrong[id] = contentOf(g)
			spare[wrong[id]] = true
		}
		for c := range contents {
			sought[c] = true
		}
	}
	moves := map[content]bool{}
	for id, has := range wrong {
		elsewhere, sameTable := false, false
		for c := range wanted[id] {
			elsewhere = elsewhere || spare[c]
			sameTable = sameTable || c.table == has.table
		}
		if !elsewhere && !sought[has] {
			continue
		}
		if sameTable {
			has.table = 0 // a VIP that has swapped on its switch and on its router counts once
		}
		moves[has] = true
	}
	return len(moves), absent
}
