package networks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A generator draws a network. Tunnel keys and OpenFlow ports are asked for by
// number, so that a flow keeps its text when the network is rebuilt or shrunk.
type generator struct {
	network
	random *rand.Rand
	features
	// tidy networks avoid what is known to fail, since only connections that work can contradict an error.
	tidy     bool
	families []family
	routers  []*router
	lans     []lan
	// subnets is the number of the last subnet, and keys of the last tunnel key.
	subnets, keys int
}

// features are what not every release of OVN has.
type features struct{ aclTiers, switchToSwitch bool }

type router struct {
	name string
	// gateway is set if all of it is on its chassis. Otherwise only its uplinks are.
	gateway bool
	chassis int
	// The routers are a tree. links are the subnets that join this one to its parent.
	parent *router
	links  []int
}

// A lan is a switch with hosts.
type lan struct {
	name   string
	subnet int
	// router is nil on an underlay.
	router *router
	// uplink is set if it has a localnet port, and shared if that network reaches both chassis.
	uplink, shared bool
}

// A shape says who might have made a network.
type shape string

const (
	anyShape  shape = "of any shape"
	kubeOVN   shape = "like Kube-OVN's"
	openStack shape = "like OpenStack's"
)

// generate draws the layout before anything that depends on the features.
func generate(seed uint64, has features) network {
	g := &generator{network: network{seed: seed}, random: rand.New(rand.NewPCG(seed, 0)), features: has}
	g.tidy = g.chance(60)
	g.families = pick(g, [][]family{{4}, {4}, {4}, {6}, {4, 6}})
	g.shape = pick(g, []shape{anyShape, anyShape, anyShape, anyShape, kubeOVN, openStack})
	g.layout = layout{chassis: g.between(1, 2)}
	switch g.shape {
	case kubeOVN:
		g.drawKubeOVN()
	case openStack:
		g.drawOpenStack()
	case anyShape:
		g.interconnected = g.chassis == 2 && g.chance(40)
		g.drawAnyShape()
	}
	if g.chance(50) {
		g.fault = fault{kind: pick(g, faultKinds), choice: g.random.Uint64()}
	}
	return g.network
}

func (g *generator) drawAnyShape() {
	for range g.between(g.zones(), 3) {
		g.addRouter()
	}
	for _, l := range g.lans {
		g.addHosts(l)
	}
	g.addRoutes()
	g.addNAT()
	for range g.between(1, 3) {
		g.addBalancer()
	}
	g.addRouterPolicies()
	g.addACLs()
	if g.chance(25) {
		g.addNetworkPolicy()
	}
}

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

// risk is a chance that tidy networks take less often.
func (g *generator) risk(percent int) bool {
	if !g.chance(percent) {
		return false
	}
	return !g.tidy || g.chance(15)
}

func (g *generator) between(least, most int) int { return least + g.random.IntN(most-least+1) }

func pick[T any](g *generator, from []T) T { return from[g.random.IntN(len(from))] }

func (g *generator) key() int {
	g.keys++
	return g.keys
}

func (g *generator) subnet() int {
	g.subnets++
	return g.subnets
}

func (p *part) nbctl(format string, args ...any) { p.nb = append(p.nb, fmt.Sprintf(format, args...)) }

func (p *part) vsctl(format string, args ...any) { p.ovs = append(p.ovs, fmt.Sprintf(format, args...)) }

// addCommand adds a part that is one command of ovn-nbctl, and that no other needs.
// It is in the zone of the first part that it needs.
func (g *generator) addCommand(needs []string, format string, args ...any) {
	command := fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(g.parts, func(p part) bool { return p.name == command }) {
		first := g.parts[slices.IndexFunc(g.parts, func(p part) bool { return p.name == needs[0] })]
		g.parts = append(g.parts, part{name: command, needs: needs, nb: []string{command}, chassis: first.chassis})
	}
}

// addRouterRow adds a router without ports.
func (g *generator) addRouterRow(r *router) {
	g.routers = append(g.routers, r)
	p := part{name: r.name, chassis: r.chassis}
	p.nbctl("lr-add %s", r.name)
	p.nbctl("set Logical_Router %s options:requested-tnl-key=%d", r.name, g.key())
	if r.gateway {
		p.nbctl("set Logical_Router %s options:chassis=%s", r.name, chassisNames[r.chassis])
	}
	g.parts = append(g.parts, p)
}

func (g *generator) addRouter() {
	r := &router{name: fmt.Sprint("router", len(g.routers)), chassis: g.random.IntN(g.chassis)}
	if g.interconnected {
		r.chassis = len(g.routers) % g.chassis
	}
	if len(g.routers) > 0 {
		r.parent = pick(g, g.routers)
	}
	r.gateway = g.chance(20 + 20*len(g.routers))
	g.addRouterRow(r)
	for _, option := range []string{"always_learn_from_arp_request=false", "dynamic_neigh_routers=true"} {
		if g.chance(10) {
			g.addCommand([]string{r.name}, "set Logical_Router %s options:%s", r.name, option)
		}
	}

	lans := g.between(1, 2)
	if r.parent != nil {
		lans = g.between(g.zones()-1, 1)
		g.addLink(r)
		if g.chance(15) {
			g.addLink(r) // for ECMP
		}
	}
	for range lans {
		if l := g.addLAN(r); g.chance(15) && g.switchToSwitch {
			g.addAnnex(l)
		}
	}
	if g.chance(60) {
		g.addUplink(r)
		if g.chance(10) {
			g.addUplink(r)
		}
	}
}

func (g *generator) addSwitch(p *part) {
	p.nbctl("ls-add %s", p.name)
	p.nbctl("set Logical_Switch %s other_config:requested-tnl-key=%d", p.name, g.key())
}

func (g *generator) addSwitchPort(p *part, lan, name, columns string) {
	p.nbctl("lsp-add %s %s", lan, name)
	p.nbctl("set Logical_Switch_Port %s options:requested-tnl-key=%d %s", name, g.key(), columns)
}

func routerPort(r *router, subnet int) string { return fmt.Sprintf("%s-%d", r.name, subnet) }

func (g *generator) addRouterPort(p *part, r *router, subnet, number int) string {
	var networks []string
	for _, f := range g.families {
		networks = append(networks, f.prefix(subnet, number).String())
	}
	name := routerPort(r, subnet)
	p.nbctl("lrp-add %s %s %s %s", r.name, name, mac(subnet, number), strings.Join(networks, " "))
	// A distributed gateway port has two bindings, which would both ask for the key.
	if r.gateway || p.physnet == "" {
		p.nbctl("set Logical_Router_Port %s options:requested-tnl-key=%d", name, g.key())
	}
	if r.gateway {
		p.bound = name
	}
	return name
}

// attach joins a router to the switch that p is.
func (g *generator) attach(p *part, r *router, subnet, number int) {
	port := g.addRouterPort(p, r, subnet, number)
	g.addSwitchPort(p, p.name, "to-"+port, "type=router addresses=router options:router-port="+port)
}

// On a link, the parent has routerNumber and the child has this.
const childNumber = 2

func linkName(subnet int) string { return fmt.Sprint("link", subnet) }

// addLink joins r to its parent, as peers or by a switch.
func (g *generator) addLink(r *router) {
	subnet := g.subnet()
	r.links = append(r.links, subnet)
	if g.zoneOf(r.chassis) != g.zoneOf(r.parent.chassis) {
		g.addTransitSwitch(r, subnet)
		return
	}
	p := part{name: linkName(subnet), needs: []string{r.name, r.parent.name}, chassis: r.chassis}
	// ovn-architecture(7) has a gateway router joined to others by a switch.
	if r.gateway || r.parent.gateway || g.chance(40) {
		g.addSwitch(&p)
		g.attach(&p, r.parent, subnet, routerNumber)
		g.attach(&p, r, subnet, childNumber)
	} else {
		up, down := g.addRouterPort(&p, r.parent, subnet, routerNumber), g.addRouterPort(&p, r, subnet, childNumber)
		p.nbctl("set Logical_Router_Port %s peer=%s", up, down)
		p.nbctl("set Logical_Router_Port %s peer=%s", down, up)
	}
	g.parts = append(g.parts, p)
}

// addTransitSwitch adds a link between zones. Each has the switch, with the same keys, and the other's port as remote.
func (g *generator) addTransitSwitch(r *router, subnet int) {
	const firstTransitKey = 0xff0000
	name, ends := linkName(subnet), map[int]*router{routerNumber: r.parent, childNumber: r}
	needs := []string{r.name, r.parent.name}
	for _, number := range []int{routerNumber, childNumber} {
		otherNumber := routerNumber + childNumber - number
		here, there := ends[number], ends[otherNumber]
		p := part{name: name, needs: needs, chassis: here.chassis}
		if number == childNumber {
			p.name, p.needs = name+"-far", []string{name}
		}
		p.nbctl("ls-add %s", name)
		p.nbctl("set Logical_Switch %s other_config:interconn-ts=%[1]s other_config:requested-tnl-key=%d",
			name, firstTransitKey+subnet)
		port := g.addRouterPort(&p, here, subnet, number)
		p.nbctl("lsp-add %s to-%s", name, port)
		p.nbctl("set Logical_Switch_Port to-%s type=router addresses=router options:router-port=%[1]s "+
			"options:requested-tnl-key=%d", port, number)

		remote := host{mac: mac(subnet, otherNumber), subnet: subnet, number: otherNumber, families: g.families}
		port = "to-" + routerPort(there, subnet)
		p.nbctl("lsp-add %s %s", name, port)
		p.nbctl("set Logical_Switch_Port %s type=remote options:requested-tnl-key=%d options:requested-chassis=%s",
			port, otherNumber, chassisNames[there.chassis])
		p.nbctl("lsp-set-addresses %s %s", port, remote.addresses())
		p.sb = []string{fmt.Sprintf("--may-exist lsp-bind %s %s", port, chassisNames[there.chassis])} // as ovn-ic does
		g.parts = append(g.parts, p)
	}
}

func (g *generator) newLAN(r *router) (lan, part) {
	l := lan{subnet: g.subnet(), router: r}
	l.name = fmt.Sprint("lan", l.subnet)
	p := part{name: l.name}
	if r != nil {
		p.needs, p.chassis = []string{r.name}, r.chassis
	}
	g.addSwitch(&p)
	return l, p
}

// addLAN adds a switch behind a router.
func (g *generator) addLAN(r *router) lan {
	l, p := g.newLAN(r)
	g.attach(&p, r, l.subnet, routerNumber)
	g.lans, g.parts = append(g.lans, l), append(g.parts, p)
	return l
}

// addUplink adds a switch with a physical network, which reaches its router's chassis or both. r may be nil.
func (g *generator) addUplink(r *router) lan {
	l, p := g.newLAN(r)
	l.uplink, p.physnet = true, l.name
	if g.chassis == 2 && !g.interconnected {
		l.shared = g.shape != anyShape || g.chance(50)
	}
	columns, tag := "type=localnet addresses=unknown options:network_name="+l.name, ""
	if g.chance(30) {
		tag = fmt.Sprint(" tag=", 100+l.subnet)
		columns += fmt.Sprint(" tag_request=", 100+l.subnet)
	}
	g.addSwitchPort(&p, l.name, l.name+"-net", columns)
	p.vsctl("add-br br-%s", l.name)
	p.vsctl("add-port br-%s wire-%[1]s%s", l.name, tag)
	if l.shared {
		p.vsctl("add-port br-%s %s", l.name, cable(l.name))
	}
	distributed := r != nil && !r.gateway
	if r != nil {
		g.attach(&p, r, l.subnet, routerNumber)
	}
	if distributed {
		p.nbctl("lrp-set-gateway-chassis %s %s 2", routerPort(r, l.subnet), chassisNames[r.chassis])
		p.bound = "cr-" + routerPort(r, l.subnet)
	}
	g.lans, g.parts = append(g.lans, l), append(g.parts, p)
	if !l.shared {
		return l
	}

	far := part{name: l.name + "-far", needs: []string{l.name}, chassis: 1 - p.chassis, physnet: l.name, cabled: true}
	far.vsctl("add-br br-%s", l.name)
	far.vsctl("add-port br-%s %s", l.name, cable(l.name))
	g.parts = append(g.parts, far)
	if distributed && g.chance(50) {
		standby := part{name: l.name + "-standby", needs: []string{far.name}, chassis: r.chassis, contested: p.bound}
		standby.nbctl("lrp-set-gateway-chassis %s %s 1", routerPort(r, l.subnet), chassisNames[far.chassis])
		standby.nbctl("set NB_Global . options:bfd-mult=200") // so that a busy machine causes no failover
		g.parts = append(g.parts, standby)
	}
	return l
}

// addAnnex extends a subnet to a second switch.
func (g *generator) addAnnex(l lan) {
	annex := l
	annex.name += "-annex"
	p := part{name: annex.name, needs: []string{l.name}, chassis: l.router.chassis}
	g.addSwitch(&p)
	g.addSwitchPort(&p, l.name, "to-"+annex.name, "type=switch peer=from-"+annex.name)
	g.addSwitchPort(&p, annex.name, "from-"+annex.name, "type=switch peer=to-"+annex.name)
	g.lans = append(g.lans, annex)
	g.parts = append(g.parts, p)
}
