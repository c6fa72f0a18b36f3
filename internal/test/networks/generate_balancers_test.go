package networks

import (
	"fmt"
	"net/netip"
	"slices"
)

// serviceSubnet is on no switch, as Kubernetes' cluster IPs are.
const serviceSubnet = 200

// newBalancer draws a load balancer's protocol, family and backends.
func (g *generator) newBalancer(hosts []host) balancer {
	b := balancer{name: fmt.Sprint("lb", len(g.balancers)), protocol: pick(g, []string{"tcp", "tcp", "udp"})}
	b.family = pick(g, g.families)
	lacksFamily := func(h host) bool { return !slices.Contains(h.families, b.family) }
	candidates := slices.DeleteFunc(slices.Clone(hosts), lacksFamily)
	for range pick(g, []int{1, 1, 2, 2, 3}) {
		if h := pick(g, candidates); !slices.Contains(b.backends, h.name) {
			b.backends = append(b.backends, h.name)
		}
	}
	return b
}

// checkHealth gives a load balancer a health check, which some backends then fail.
func (g *generator) checkHealth(b *balancer) {
	// A backend that its zone cannot probe would be left out.
	isOutside := func(name string) bool { return g.host(name).kind == outsider }
	if g.interconnected || slices.ContainsFunc(b.backends, isOutside) {
		return
	}
	b.checked = true
	for i, h := range g.hosts {
		if slices.Contains(b.backends, h.name) && g.chance(30) {
			g.hosts[i].unhealthy = true
		}
	}
}

func (g *generator) addBalancer() {
	number, b := len(g.balancers), g.newBalancer(g.hosts)
	home := pick(g, g.lans)
	b.on = g.someDatapaths()
	if len(b.on) == 0 {
		b.on = []string{home.name}
	}

	address := b.family.address(home.subnet, 200+number)
	isReachable := home.uplink && slices.Contains(b.on, home.router.name)
	switch {
	case isReachable && g.chance(30):
		b.vip = netip.AddrPortFrom(b.family.address(home.subnet, routerNumber), uint16(30000+number)) // a NodePort
	case isReachable && g.chance(50), g.risk(50):
	default:
		address = b.family.address(serviceSubnet, 200+number)
		if slices.Contains(b.on, home.router.name) {
			g.routeTo(home.router, b.family, netip.PrefixFrom(address, address.BitLen()))
		}
	}
	switch {
	case b.vip.IsValid():
	case g.chance(10):
		b.vip, b.portless = netip.AddrPortFrom(address, backendPort), true
	default:
		b.vip = netip.AddrPortFrom(address, uint16(80+number))
		if g.chance(15) {
			g.checkHealth(&b)
		}
	}

	for _, option := range []string{
		"options:affinity_timeout=600", "options:skip_snat=true", "options:reject=true", "options:add_route=true",
		"options:neighbor_responder=" + pick(g, []string{"all", "none"}), "selection_fields=ip_src,ip_dst,tp_src",
		"options:hairpin_snat_ip=" + b.family.address(serviceSubnet, 5).String(),
	} {
		if g.chance(12) {
			b.options = append(b.options, option)
		}
	}
	g.balancers = append(g.balancers, b)
}

func (g *generator) someDatapaths() (on []string) {
	onSwitches, onRouters := 100, pick(g, []int{0, 50, 100, 100})
	if g.risk(70) || g.chance(15) {
		onSwitches = pick(g, []int{0, 50})
	}
	for _, l := range g.lans {
		if !g.chance(onSwitches) {
			continue
		}
		if !l.uplink || g.chance(20) {
			on = append(on, l.name)
		}
	}
	for _, r := range g.routers {
		if !g.chance(onRouters) {
			continue
		}
		// Only a gateway translates replies back.
		hasUplink := slices.ContainsFunc(g.lans, func(l lan) bool { return l.uplink && l.router == r })
		if r.gateway || hasUplink || g.risk(50) {
			on = append(on, r.name)
		}
	}
	return on
}
