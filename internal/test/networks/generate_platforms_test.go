package networks

import (
	"fmt"
	"net/netip"
	"slices"
)

func (g *generator) addVMs(l lan, count int) (vms []host) {
	for range count {
		vms = append(vms, g.addVM(l, g.random.IntN(g.chassis)))
	}
	return vms
}

// addVIPPort keeps an address for a VIP. No interface is ever behind it.
func (g *generator) addVIPPort(l lan, b balancer, addresses string) {
	p := part{name: b.name + "-vip", needs: []string{l.name}}
	g.addSwitchPort(&p, l.name, p.name, "")
	if addresses != "" {
		p.nbctl("lsp-set-addresses %s '%s'", p.name, addresses)
	}
	g.parts = append(g.parts, p)
}

// drawKubeOVN draws one VPC. Its switches span the nodes, and each has all of its load balancers.
func (g *generator) drawKubeOVN() {
	vpc := &router{name: "router0"}
	g.addRouterRow(vpc)
	var subnets []lan
	var names []string
	var pods []host
	for range g.between(1, 3) {
		l := g.addLAN(vpc)
		subnets, names = append(subnets, l), append(names, l.name)
		pods = append(pods, g.addVMs(l, g.between(1, 3))...)
	}
	if g.chance(50) {
		g.addJoin(vpc, subnets)
	}
	for number := range g.between(1, 2) {
		b := g.newBalancer(pods)
		b.on = slices.Clone(names)
		address := b.family.address(serviceSubnet, 200+number)
		switch home := pick(g, subnets); {
		case g.chance(20): // a RouterLBRule
			b.on = append(b.on, vpc.name)
		case g.chance(30): // a SwitchLBRule, which needs a Vip to answer for it
			address = b.family.address(home.subnet, 200+number)
			if !g.risk(50) {
				g.addVIPPort(home, b, fmt.Sprint(mac(home.subnet, routerNumber), " ", address))
			}
			g.checkHealth(&b)
		}
		b.vip = netip.AddrPortFrom(address, uint16(80+number))
		if g.chance(15) {
			b.options = append(b.options, "options:affinity_timeout=10800", "selection_fields=ip_src,tp_src")
		}
		g.balancers = append(g.balancers, b)
	}
	if g.chance(35) {
		g.addUnderlay()
	}
	if g.chance(40) {
		g.addNetworkPolicy()
	}
}

// addJoin adds the switch with the nodes' own ports, one of which takes all that is not for the VPC.
func (g *generator) addJoin(vpc *router, subnets []lan) {
	join := g.addLAN(vpc)
	var gateway host
	for chassis := range g.chassis {
		gateway = g.addVM(join, chassis)
	}
	for _, f := range g.families {
		g.addCommand([]string{join.name}, "lr-route-add %s %s %s", vpc.name, f.everything(), gateway.address(f))
		for _, l := range append([]lan{join}, subnets...) {
			g.addCommand([]string{l.name}, "lr-policy-add %s 31000 'ip%d.dst == %s' allow",
				vpc.name, f, f.prefix(l.subnet, 0))
		}
		for _, l := range subnets {
			g.addCommand([]string{join.name, l.name}, "lr-policy-add %s 29000 'ip%d.src == %s' reroute %s",
				vpc.name, f, f.prefix(l.subnet, 0), gateway.address(f))
		}
	}
}

// addUnderlay adds a switch whose pods have a physical router, and a load balancer among them.
func (g *generator) addUnderlay() {
	l := g.addUplink(nil)
	g.addOutsider(l, upstream)
	b := g.newBalancer(g.addVMs(l, g.between(2, 3)))
	b.on, b.vip = []string{l.name}, netip.AddrPortFrom(b.family.address(serviceSubnet, 210), 80)
	g.balancers = append(g.balancers, b)
}

// drawOpenStack draws one project: a router, its networks, and mostly a provider network.
func (g *generator) drawOpenStack() {
	r := &router{name: "router0", chassis: g.random.IntN(g.chassis)}
	g.addRouterRow(r)
	g.addCommand([]string{r.name},
		"set Logical_Router %s options:always_learn_from_arp_request=false options:dynamic_neigh_routers=true", r.name)
	on := []string{r.name}
	var tenants []lan
	var vms []host
	for range g.between(1, 2) {
		l := g.addLAN(r)
		tenants, on = append(tenants, l), append(on, l.name)
		vms = append(vms, g.addVMs(l, g.between(1, 3))...)
	}
	var provider lan
	if g.chance(80) {
		provider = g.addProvider(r, tenants, vms)
	}

	for number := range g.between(1, 2) {
		b, home := g.newBalancer(vms), pick(g, tenants)
		b.on, b.vip = slices.Clone(on), netip.AddrPortFrom(b.family.address(home.subnet, 200+number), uint16(80+number))
		b.options = []string{"selection_fields=ip_dst,ip_src,tp_dst,tp_src"}
		g.addVIPPort(home, b, "")
		if g.risk(15) {
			b.on = omit(b.on, g.random.IntN(len(b.on)))
		}
		if g.chance(25) {
			g.checkHealth(&b)
		}
		g.balancers = append(g.balancers, b)
		if provider.uplink && b.family == 4 && g.chance(50) {
			floating := b
			floating.name += "floating"
			floating.vip = netip.AddrPortFrom(b.family.address(provider.subnet, 200+number), b.vip.Port())
			g.addCommand([]string{provider.name}, "lr-nat-add %s dnat_and_snat %s %s",
				r.name, floating.vip.Addr(), b.vip.Addr())
			g.balancers = append(g.balancers, floating)
		}
	}
	if g.chance(75) {
		g.addSecurityGroup(vms)
	}
}

// addProvider gives a router its gateway, and some VMs floating addresses. Only IPv4 is translated.
func (g *generator) addProvider(r *router, tenants []lan, vms []host) lan {
	provider := g.addUplink(r)
	outside := g.addOutsider(provider, outsider)
	for _, f := range g.families {
		g.addCommand([]string{outside.name}, "lr-route-add %s %s %s", r.name, f.everything(), outside.address(f))
		if f != 4 {
			continue
		}
		for _, l := range tenants {
			g.addCommand([]string{provider.name}, "lr-nat-add %s snat %s %s",
				r.name, f.address(provider.subnet, routerNumber), f.prefix(l.subnet, 0))
		}
		for _, h := range vms {
			if g.chance(25) {
				g.addFloatingIP(provider, h, f, 140+h.number)
			}
		}
	}
	return provider
}

// addSecurityGroup puts the VMs under the drop that all groups share, and most of them in a group that allows.
func (g *generator) addSecurityGroup(vms []host) {
	const drop, group = "neutron_pg_drop", "pg_default"
	g.addPortGroup(drop, vms)
	deny := acl{owner: drop, priority: 1001, action: "drop"}
	deny.direction, deny.match = "from-lport", "inport == @"+drop+" && ip"
	g.addACL(deny)
	deny.direction, deny.match = "to-lport", "outport == @"+drop+" && ip"
	g.addACL(deny)
	if g.risk(40) {
		vms = g.someHosts(vms, 70)
	}
	g.addPortGroup(group, vms)
	for _, f := range g.families {
		from := f.everything().String()
		if g.chance(35) {
			from = fmt.Sprintf("$%s_ip%d", group, f)
		}
		allow := acl{owner: group, direction: "from-lport", priority: 1002, action: "allow-related"}
		allow.match = fmt.Sprintf("inport == @%s && ip%d", group, f)
		g.addACL(allow)
		allow.direction = "to-lport"
		allow.match = fmt.Sprintf("outport == @%s && ip%d.src == %s && %s", group, f, from, toBackends)
		g.addACL(allow)
	}
}
