package networks

import (
	"fmt"
	"net/netip"
	"slices"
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
		if from == to || g.chance(2) {
			continue
		}
		links, number := nextHops(from, to)
		for _, link := range links {
			const add = "--may-exist --ecmp lr-route-add %s %s %s"
			g.addCommand([]string{linkName(link)}, add, from.name, prefix, f.address(link, number))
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
			g.addCommand([]string{r.name}, "set Logical_Router %s options:lb_force_snat_ip=router_ip", r.name)
		}
	}
}

func (g *generator) addBalancer() {
	number := len(g.balancers)
	b := balancer{name: fmt.Sprint("lb", number), protocol: pick(g, []string{"tcp", "tcp", "udp"})}
	b.family = pick(g, g.families)
	for range g.between(1, 3) {
		if h := pick(g, g.hosts); slices.Contains(h.families, b.family) && !slices.Contains(b.backends, h.name) {
			b.backends = append(b.backends, h.name)
		}
	}
	if len(b.backends) == 0 {
		b.backends = []string{g.hosts[0].name}
	}

	onSwitches, onRouters := pick(g, []int{0, 50, 100, 100}), pick(g, []int{0, 50, 100})
	for _, l := range g.lans {
		if g.chance(onSwitches) && (!l.uplink || g.chance(30)) {
			b.on = append(b.on, l.name)
		}
	}
	home := pick(g, g.lans)
	for _, r := range g.routers {
		if g.chance(onRouters) {
			b.on = append(b.on, r.name)
		}
	}
	if len(b.on) == 0 {
		b.on = []string{home.router.name}
	}

	const serviceSubnet = 200
	address := b.family.address(home.subnet, 200+number)
	switch {
	case g.chance(50):
		address = b.family.address(serviceSubnet, 200+number)
		if slices.Contains(b.on, home.router.name) {
			g.routeTo(home.router, b.family, netip.PrefixFrom(address, address.BitLen()))
		}
	case home.uplink && g.chance(40):
		address = b.family.address(home.subnet, routerNumber) // as a NodePort is
	}
	b.vip = netip.AddrPortFrom(address, uint16(80+number))

	for _, option := range []string{
		"options:affinity_timeout=600", "options:skip_snat=true", "options:reject=true",
		"options:neighbor_responder=all", "selection_fields=ip_src,ip_dst,tp_src",
		"options:hairpin_snat_ip=" + b.family.address(serviceSubnet, 5).String(),
	} {
		if g.chance(12) {
			b.options = append(b.options, option)
		}
	}
	g.balancers = append(g.balancers, b)
}

func (g *generator) addPolicies() {
	for _, r := range g.routers {
		if !g.chance(15) {
			continue
		}
		f := pick(g, g.families)
		needs, action := []string{r.name}, pick(g, []string{"allow", "drop"})
		if r.parent != nil && g.chance(60) {
			link := pick(g, r.links)
			needs, action = []string{linkName(link)}, fmt.Sprint("reroute ", f.address(link, routerNumber))
		}
		g.addCommand(needs, "lr-policy-add %s 100 'ip%d.src == %s' %s", r.name, f, pick(g, g.hosts).address(f), action)
	}
}

func (g *generator) addACLs() {
	actions := []string{"allow", "allow-related", "allow-related", "allow-stateless", "drop", "reject"}
	if g.tiers {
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
			if g.tiers && g.chance(40) {
				flags += fmt.Sprintf("--tier=%d ", g.between(1, 3))
			}
			g.addCommand([]string{l.name}, "%sacl-add %s %s %d '%s' %s",
				flags, l.name, direction, 1000+priority, match, pick(g, actions))
		}
	}
}
