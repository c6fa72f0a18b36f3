package networks

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// nextHops returns the links by which one router reaches another, and the neighbour's number on them.
func nextHops(from, to *router) (links []int, number int) {
	for r := to; r != nil; r = r.parent {
		if r.parent == from {
			return r.links, childNumber
		}
	}
	return from.links, routerNumber
}

// routeTo has every other router send a prefix towards one, but for a route now and then.
func (g *generator) routeTo(to *router, f family, prefix netip.Prefix) {
	for _, from := range g.routers {
		if from == to || g.risk(4) {
			continue
		}
		links, number := nextHops(from, to)
		add := "--may-exist --ecmp lr-route-add"
		if len(links) > 1 && from.gateway && g.chance(30) {
			add = "--ecmp-symmetric-reply " + add
		}
		for _, link := range links {
			g.addCommand([]string{from.name, linkName(link)}, "%s %s %s %s", add, from.name, prefix, f.address(link, number))
		}
	}
}

func (g *generator) addRoutes() {
	for _, f := range g.families {
		for _, l := range g.lans {
			g.routeTo(l.router, f, f.prefix(l.subnet, 0))
		}
		for _, r := range g.routers {
			for _, link := range r.links {
				if len(g.routers) > 2 { // a forced SNAT's address is on a link
					g.routeTo(r, f, netip.PrefixFrom(f.address(link, childNumber), f.address(0, 0).BitLen()))
				}
			}
		}
		// The first host outside is the way to everything else.
		i := slices.IndexFunc(g.hosts, func(h host) bool { return h.kind == outsider })
		if i >= 0 && g.chance(60) {
			h := g.hosts[i]
			g.addCommand([]string{h.name}, "lr-route-add %s %s %s", h.router, f.everything(), h.address(f))
			g.routeTo(g.router(h.router), f, f.everything())
		}
	}
}

func (g *generator) router(name string) *router {
	return g.routers[slices.IndexFunc(g.routers, func(r *router) bool { return r.name == name })]
}

func (g *generator) addNAT() {
	translated := map[*router]bool{}
	for _, up := range g.lans {
		if !up.uplink || translated[up.router] {
			continue
		}
		translated[up.router] = true
		for _, f := range g.families {
			for _, l := range g.lans {
				if !l.uplink && g.chance(40) {
					g.addCommand([]string{up.name}, "lr-nat-add %s snat %s %s",
						up.router.name, f.address(up.subnet, routerNumber), f.prefix(l.subnet, 0))
				}
			}
			if h := pick(g, g.hosts); h.kind == plain && h.lan != up.name && g.chance(30) {
				g.addCommand([]string{up.name}, "lr-nat-add %s dnat_and_snat %s %s",
					up.router.name, f.address(up.subnet, 150), h.address(f))
			}
		}
	}
	for _, r := range g.routers {
		if r.gateway && g.chance(50) {
			g.addCommand([]string{r.name}, "set Logical_Router %s 'options:lb_force_snat_ip=\"%s\"'", r.name, g.forcedSource(r))
		}
	}
}

// forcedSource is the address of the port by which a packet leaves, or else that on the router's first link.
func (g *generator) forcedSource(r *router) string {
	if r.parent == nil || g.chance(70) {
		return "router_ip"
	}
	var addresses []string
	for _, f := range g.families {
		addresses = append(addresses, f.address(r.links[0], childNumber).String())
	}
	return strings.Join(addresses, " ")
}

func (g *generator) addPolicies() {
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
		g.addCommand(needs, "lr-policy-add %s 100 'ip%d.src == %s' %s", r.name, f, pick(g, g.hosts).address(f), action)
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
			match := pick(g, []string{
				"ip", "tcp", "udp", fmt.Sprint("tcp.dst == ", backendPort), "tcp.dst >= 80 && tcp.dst <= 81",
				fmt.Sprintf("ip%d.src == %s", f, h.address(f)), fmt.Sprintf("ip%d.dst == %s", f, h.address(f)),
				fmt.Sprintf("ip%d.src == %s", f, f.prefix(h.subnet, 0)),
			})
			flags, direction := "", pick(g, []string{"from-lport", "to-lport"})
			if direction == "from-lport" && g.chance(40) {
				flags = "--apply-after-lb "
			}
			if g.aclTiers && g.chance(40) {
				flags += fmt.Sprintf("--tier=%d ", g.between(1, 3))
			}
			action := pick(g, actions)
			if g.risk(35) {
				action = pick(g, []string{"drop", "reject"})
			}
			g.addCommand([]string{l.name}, "%sacl-add %s %s %d '%s' %s",
				flags, l.name, direction, 1000+priority, match, action)
		}
		if !l.uplink && g.chance(30) {
			g.isolate(l)
		}
	}
}

// isolate does what a network policy does: it drops all but the connections to the backends' port.
func (g *generator) isolate(l lan) {
	for _, h := range g.hosts {
		if h.lan == l.name && h.kind == plain {
			const add = `acl-add %s to-lport %d 'outport == "%s" && %s' %s`
			allowed := fmt.Sprintf("(tcp.dst == %d || udp.dst == %[1]d)", backendPort)
			g.addCommand([]string{h.name}, add, l.name, 900, h.name, "ip", "drop")
			g.addCommand([]string{h.name}, add, l.name, 901, h.name, allowed, "allow-related")
		}
	}
}
