package networks

import (
	"fmt"
	"slices"
	"strings"
)

// An acl is one rule, of a switch or a port group.
type acl struct {
	owner, direction string
	tier, priority   int
	afterLB          bool
	match, action    string
}

func (g *generator) addACL(a acl, needs ...string) {
	tier, flags := "", ""
	if a.tier > 0 {
		tier = fmt.Sprintf("--tier=%d ", a.tier)
	}
	if a.afterLB {
		flags = "--apply-after-lb "
	}
	rule := fmt.Sprintf("%s %s %d '%s'", a.owner, a.direction, a.priority, a.match)
	g.addCommand(append([]string{a.owner}, needs...), "%s%sacl-add %s %s", flags, tier, rule, a.action)
	if a.action == "drop" || a.action == "reject" {
		g.parts[len(g.parts)-1].lift = tier + "acl-del " + rule
	}
}

var toBackends = fmt.Sprintf("(tcp.dst == %d || udp.dst == %[1]d)", backendPort)

func (g *generator) addRouterPolicies() {
	for _, r := range g.routers {
		if !g.chance(15) {
			continue
		}
		f := pick(g, g.families)
		needs, action := []string{r.name}, "allow"
		if g.risk(40) {
			action = "drop"
		} else if r.parent != nil && g.chance(70) {
			link := pick(g, r.links)
			needs, action = append(needs, linkName(link)), fmt.Sprint("reroute ", f.address(link, routerNumber))
		}
		rule := fmt.Sprintf("%s 100 'ip%d.src == %s'", r.name, f, pick(g, g.hosts).address(f))
		g.addCommand(needs, "lr-policy-add %s %s", rule, action)
		if action == "drop" {
			g.parts[len(g.parts)-1].lift = "lr-policy-del " + rule
		}
	}
}

func (g *generator) addACLs() {
	actions := []string{"allow", "allow-related", "allow-related", "allow-stateless"}
	if g.aclTiers {
		actions = append(actions, "pass")
	}
	for _, l := range g.lans {
		for priority := range pick(g, []int{0, 0, 0, 1, 2, 3}) {
			f, h := pick(g, g.families), pick(g, g.hosts)
			a := acl{owner: l.name, priority: 1000 + priority, direction: pick(g, []string{"from-lport", "to-lport"})}
			a.match = pick(g, []string{
				"ip", "tcp", "udp", fmt.Sprint("tcp.dst == ", backendPort), "tcp.dst >= 80 && tcp.dst <= 81",
				fmt.Sprintf("ip%d.src == %s", f, h.address(f)), fmt.Sprintf("ip%d.dst == %s", f, h.address(f)),
				fmt.Sprintf("ip%d.src == %s", f, f.prefix(h.subnet, 0)),
			})
			a.afterLB = a.direction == "from-lport" && g.chance(40)
			if g.aclTiers && g.chance(40) {
				a.tier = g.between(1, 3)
			}
			a.action = pick(g, actions)
			if g.risk(35) {
				a.action = pick(g, []string{"drop", "reject"})
			}
			g.addACL(a)
		}
		if !l.uplink && g.chance(15) {
			g.isolate(l)
		}
	}
}

// isolate drops all that comes to a switch's VMs, but the connections to the backends' port.
func (g *generator) isolate(l lan) {
	for _, h := range g.hosts {
		if h.lan == l.name && h.kind == plain {
			to := fmt.Sprintf(`outport == "%s" && `, h.name)
			a := acl{owner: l.name, direction: "to-lport", priority: 900, match: to + "ip", action: "drop"}
			g.addACL(a, h.name)
			a.priority++
			a.match, a.action = to+toBackends, "allow-related"
			g.addACL(a, h.name)
		}
	}
}

// someHosts returns each of the hosts with a chance, and at least one.
func (g *generator) someHosts(from []host, percent int) []host {
	sure := pick(g, from)
	return slices.DeleteFunc(slices.Clone(from), func(h host) bool { return h.name != sure.name && !g.chance(percent) })
}

func (g *generator) hostsThat(have func(host) bool) []host {
	return slices.DeleteFunc(slices.Clone(g.hosts), func(h host) bool { return !have(h) })
}

func (h host) isVM() bool { return h.kind == plain || h.kind == container }

// addPortGroup takes hosts of one zone.
func (g *generator) addPortGroup(name string, members []host) {
	p := part{name: name, chassis: members[0].chassis}
	for _, h := range members {
		p.needs = append(p.needs, h.name)
	}
	p.nbctl("pg-add %s %s", name, strings.Join(p.needs, " "))
	g.parts = append(g.parts, p)
}

func (g *generator) addAddressSet(name string, chassis int, f family, members []host) {
	var addresses []string
	for _, h := range members {
		addresses = append(addresses, fmt.Sprintf("%q", h.address(f)))
	}
	p := part{name: name, chassis: chassis}
	p.nbctl("create Address_Set name=%s 'addresses=%s'", name, strings.Join(addresses, ","))
	g.parts = append(g.parts, p)
}

// addNetworkPolicy isolates some VMs in one direction, and allows some peers.
func (g *generator) addNetworkPolicy() {
	zone := g.zoneOf(pick(g, g.hostsThat(host.isVM)).chassis)
	members := g.someHosts(g.hostsThat(func(h host) bool { return h.isVM() && g.zoneOf(h.chassis) == zone }), 60)
	const group = "isolated"
	g.addPortGroup(group, members)

	deny := acl{owner: group, direction: "to-lport", priority: 910, action: "drop"}
	selected, peer := "outport == @"+group, "src"
	if g.chance(30) {
		deny.direction, deny.afterLB = "from-lport", true
		selected, peer = "inport == @"+group, "dst"
	}
	if g.aclTiers {
		deny.tier = 2
	}
	deny.match = selected + " && ip"
	g.addACL(deny)

	ports := toBackends
	if g.risk(20) {
		ports = "tcp.dst == {80, 443}"
	}
	for _, f := range g.families {
		allow, peers := deny, fmt.Sprint("peers_v", f)
		g.addAddressSet(peers, members[0].chassis, f, g.someHosts(g.hosts, 80))
		allow.priority, allow.action = deny.priority+1, "allow-related"
		allow.match = fmt.Sprintf("%s && ip%d.%s == $%s && %s", selected, f, peer, peers, ports)
		g.addACL(allow, peers)
	}
}
