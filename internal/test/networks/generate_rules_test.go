package networks

import (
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
			g.addCommand([]string{from.name, linkName(link)}, "%s %s %s %s",
				add, from.name, prefix, f.address(link, number))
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
			if h := pick(g, g.hosts); h.kind == plain && h.lan != up.name && g.chance(50) {
				g.addFloatingIP(up, h, f, 150)
			}
		}
	}
	for _, r := range g.routers {
		if r.gateway && g.chance(50) {
			g.addCommand([]string{r.name}, "set Logical_Router %s 'options:lb_force_snat_ip=\"%s\"'",
				r.name, g.forcedSource(r))
		}
	}
}

// addFloatingIP gives a host an address on an uplink. Where it can be, that is often served by the host's own chassis.
func (g *generator) addFloatingIP(up lan, h host, f family, number int) {
	distributed := ""
	reachesHost := up.shared || h.chassis == up.router.chassis
	if !up.router.gateway && h.router == up.router.name && reachesHost && g.chance(60) {
		distributed = h.name + " " + mac(up.subnet, number)
	}
	needs := []string{up.name}
	if distributed != "" {
		needs = append(needs, h.name)
	}
	g.addCommand(needs, "lr-nat-add %s dnat_and_snat %s %s %s",
		up.router.name, f.address(up.subnet, number), h.address(f), distributed)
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
