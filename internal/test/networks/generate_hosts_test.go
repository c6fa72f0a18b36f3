package networks

import (
	"fmt"
	"slices"
	"strings"
)

func (g *generator) addHosts(l lan) {
	if l.uplink {
		h := g.addOutsider(l, outsider)
		if g.chance(20) {
			g.addExternalPort(h)
		}
		if l.shared && g.chance(40) {
			g.addVM(l, g.random.IntN(g.chassis))
		} else if g.chance(20) {
			g.addVM(l, l.router.chassis)
		}
		return
	}
	for range g.between(1, 3) {
		chassis := l.router.chassis
		if !g.interconnected {
			chassis = g.random.IntN(g.chassis)
		}
		vm := g.addVM(l, chassis)
		if g.chance(12) {
			g.addContainer(l, vm)
		} else if g.chance(12) && slices.Contains(g.families, 4) {
			g.addVirtual(l, vm)
		}
	}
}

// addOutsider adds the one host on a physical network.
func (g *generator) addOutsider(l lan, kind hostKind) host {
	h := g.newHost(l, kind)
	h.iface = "wire-" + l.name
	if l.router != nil {
		h.chassis = l.router.chassis
	}
	if kind == upstream {
		h.number, h.mac = routerNumber, mac(l.subnet, routerNumber)
	}
	g.addHost(h, part{})
	return h
}

func (g *generator) newHost(l lan, kind hostKind) host {
	number := 10 + len(g.hosts)
	name := fmt.Sprint(kind, number)
	h := host{
		name: name, kind: kind, lan: l.name, iface: name,
		mac: mac(l.subnet, number), subnet: l.subnet, number: number, families: g.families,
	}
	if l.router != nil {
		h.router = l.router.name
	}
	return h
}

func (g *generator) addHost(h host, p part) {
	p.name, p.chassis = h.name, h.chassis
	p.needs = append(p.needs, h.lan)
	g.hosts = append(g.hosts, h)
	g.parts = append(g.parts, p)
}

// addresses is the host as a port's addresses and port security spell it.
func (h host) addresses() string {
	words := []string{h.mac}
	for _, f := range h.families {
		words = append(words, h.address(f).String())
	}
	return "'" + strings.Join(words, " ") + "'"
}

func (g *generator) addVM(l lan, chassis int) host {
	h := g.newHost(l, plain)
	h.chassis = chassis
	p := part{bound: h.name}
	g.addSwitchPort(&p, l.name, h.name, "")
	addresses := h.addresses()
	if g.shape == anyShape && g.chance(10) {
		addresses = pick(g, []string{"unknown", h.mac, addresses + " unknown"})
	}
	p.nbctl("lsp-set-addresses %s %s", h.name, addresses)
	p.vsctl("add-port br-int %s", h.name)
	p.vsctl("set Interface %s external_ids:iface-id=%[1]s ofport_request=%d", h.name, 100+h.number)
	g.addHost(h, p)
	if g.shape == openStack || g.chance(40) {
		g.addCommand([]string{h.name}, "lsp-set-port-security %s %s", h.name, pick(g, []string{h.addresses(), h.mac}))
	}
	return h
}

// addExternalPort tells OVN of a host outside, as is done for one on bare metal.
func (g *generator) addExternalPort(h host) {
	p := part{name: h.name + "-port", needs: []string{h.name}, chassis: h.chassis, bound: h.name}
	p.nbctl("--id=@%s-chassis create HA_Chassis chassis_name=%s priority=1 "+
		"-- --id=@%[1]s create HA_Chassis_Group name=%[1]s ha_chassis=@%[1]s-chassis "+
		"-- lsp-add %[3]s %[1]s -- set Logical_Switch_Port %[1]s type=external ha_chassis_group=@%[1]s",
		h.name, chassisNames[h.chassis], h.lan)
	p.nbctl("lsp-set-addresses %s %s", h.name, h.addresses())
	g.parts = append(g.parts, p)
}

func (g *generator) addContainer(l lan, parent host) {
	h := g.newHost(l, container)
	h.chassis, h.iface = parent.chassis, parent.iface
	h.vlan = h.number
	p := part{needs: []string{parent.name}, bound: h.name}
	g.addSwitchPort(&p, l.name, h.name, fmt.Sprintf("parent_name=%s tag_request=%d", parent.name, h.vlan))
	p.nbctl("lsp-set-addresses %s %s", h.name, h.addresses())
	g.addHost(h, p)
}

// addVirtual gives a VM a second address, which it claims with its first ARP request.
func (g *generator) addVirtual(l lan, parent host) {
	h := g.newHost(l, virtual)
	h.families = []family{4}
	p := part{needs: []string{parent.name}}
	columns := fmt.Sprintf("type=virtual options:virtual-ip=%s options:virtual-parents=%s", h.address(4), parent.name)
	g.addSwitchPort(&p, l.name, h.name, columns)
	p.nbctl("lsp-set-addresses %s %s", h.name, h.addresses())
	h.chassis, h.iface = parent.chassis, parent.iface
	h.mac = parent.mac
	g.addHost(h, p)
}
