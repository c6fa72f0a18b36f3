package networks

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// A network is a plain value: all that it takes to build one, and to play its hosts.
type network struct {
	seed  uint64
	shape shape
	layout
	parts     []part
	hosts     []host
	balancers []balancer
	fault     fault
}

// A layout is the daemons that a network needs.
type layout struct {
	chassis int
	// interconnected gives each chassis a zone, with databases of its own.
	interconnected bool
}

// zones counts the northbound databases. A zone has the number of its first chassis.
func (l layout) zones() int { return l.zoneOf(l.chassis-1) + 1 }

func (l layout) zoneOf(chassis int) int {
	if l.interconnected {
		return chassis
	}
	return 0
}

var chassisNames = []string{"node1", "remote"}

// A part is the least that can be left out of a network, such as a switch, a port or a route.
type part struct {
	name string
	// needs names earlier parts, without which this one goes too.
	needs []string
	// These are the commands of ovn-nbctl, ovn-sbctl and ovs-vsctl on the chassis.
	nb, sb, ovs []string
	chassis     int
	// bound is the port binding that is claimed once the part works.
	bound string
	// physnet is the physical network that it brings to its chassis. The bridge is named after that.
	physnet string
	// cabled is set if the other chassis has that network too, from an earlier part.
	cabled bool
	// contested is the binding for which it makes the other chassis a standby.
	contested string
	// lift is set for a rule that denies packets, and is the command of ovn-nbctl that deletes it.
	lift string
}

// A host is a client and a possible backend. Its part has the same name.
type host struct {
	name string
	kind hostKind
	// lan is its switch, and router that switch's.
	lan, router    string
	chassis        int
	iface, mac     string
	vlan           int
	subnet, number int
	families       []family
	// unhealthy makes it refuse probes.
	unhealthy bool
}

type hostKind string

const (
	plain     hostKind = "plain"
	container hostKind = "container"
	virtual   hostKind = "virtual"
	outsider  hostKind = "outside"
	// An upstream is the physical router of a subnet that has no logical one. It is no client.
	upstream hostKind = "upstream"
)

func (h host) address(f family) netip.Addr { return f.address(h.subnet, h.number) }

type balancer struct {
	name, protocol string
	family         family
	// vip is what clients dial. If portless is set, the row has only its address, and the backends'.
	vip      netip.AddrPort
	portless bool
	// checked gives it a health check, which probes once, and never times out.
	checked bool
	// backends are hosts, on are switches and routers, and options are columns' values.
	backends, on, options []string
}

const backendPort = 8080

// A family is 4 or 6.
type family int

// Every subnet's router has this number.
const routerNumber = 1

func (f family) address(subnet, number int) netip.Addr {
	if f == 4 {
		return netip.AddrFrom4([4]byte{10, 0, byte(subnet), byte(number)})
	}
	return netip.AddrFrom16([16]byte{0: 0xfd, 3: byte(subnet), 15: byte(number)})
}

func (f family) prefix(subnet, number int) netip.Prefix {
	if f == 4 {
		return netip.PrefixFrom(f.address(subnet, number), 24)
	}
	return netip.PrefixFrom(f.address(subnet, number), 64)
}

func (f family) everything() netip.Prefix { return netip.PrefixFrom(f.address(0, 0), 0).Masked() }

func mac(subnet, number int) string { return fmt.Sprintf("0a:00:00:00:%02x:%02x", subnet, number) }

func cable(physnet string) string { return "cable-" + physnet }

func isRouter(datapath string) bool { return strings.HasPrefix(datapath, "router") }

func (n network) host(name string) host {
	return n.hosts[slices.IndexFunc(n.hosts, func(h host) bool { return h.name == name })]
}

func (n network) backends(b balancer) (all []string) {
	for _, name := range b.backends {
		all = append(all, netip.AddrPortFrom(n.host(name).address(b.family), backendPort).String())
	}
	return all
}

// key is the VIP as its row and a finding spell it.
func (b balancer) key() string {
	if b.portless {
		return b.vip.Addr().String()
	}
	return b.vip.String()
}

func (n network) addBalancer(b balancer) string {
	if !b.portless {
		return fmt.Sprintf("lb-add %s '%s' '%s' %s", b.name, b.key(), strings.Join(n.backends(b), ","), b.protocol)
	}
	var backends []string
	for _, name := range b.backends {
		backends = append(backends, n.host(name).address(b.family).String())
	}
	return fmt.Sprintf("lb-add %s %s %s", b.name, b.key(), strings.Join(backends, ","))
}

func (n network) addHealthCheck(b balancer) string {
	const proberNumber = 250
	spell := func(addr netip.Addr) string { return strings.TrimSuffix(netip.AddrPortFrom(addr, 0).String(), ":0") }
	command := fmt.Sprintf(`--id=@%s create Load_Balancer_Health_Check 'vip="%s"' `, b.name, b.key()) +
		"options:interval=3600 options:timeout=3600 options:success_count=1 options:failure_count=1 " +
		fmt.Sprintf("-- set Load_Balancer %s health_check=@%[1]s", b.name)
	for _, name := range b.backends {
		h := n.host(name)
		prober := b.family.address(h.subnet, proberNumber)
		command += fmt.Sprintf(` 'ip_port_mappings:"%s"="%s:%s"'`, spell(h.address(b.family)), name, spell(prober))
	}
	return command
}

// nbCommands returns what ovn-nbctl is given in one zone.
func (n network) nbCommands(zone int) (commands []string) {
	if zone >= n.zones() {
		return nil
	}
	inZone := map[string]bool{}
	for _, p := range n.parts {
		if n.zoneOf(p.chassis) == zone {
			commands, inZone[p.name] = append(commands, p.nb...), true
		}
	}
	for _, b := range n.balancers {
		commands = append(commands, n.addBalancer(b))
		for _, option := range b.options {
			commands = append(commands, fmt.Sprintf("set Load_Balancer %s %s", b.name, option))
		}
		for _, datapath := range b.on {
			attach := "ls-lb-add"
			if isRouter(datapath) {
				attach = "lr-lb-add"
			}
			if inZone[datapath] {
				commands = append(commands, fmt.Sprintf("%s %s %s", attach, datapath, b.name))
			}
		}
	}
	return commands
}

// probeCommands start the health checks, once there are hosts to answer them. Only one zone can have any.
func (n network) probeCommands() (commands []string) {
	for _, b := range n.balancers {
		if b.checked {
			commands = append(commands, n.addHealthCheck(b))
		}
	}
	return commands
}

// denials returns the commands that delete a zone's rules that deny packets, and those that add them again.
func (n network) denials(zone int) (lift, restore []string) {
	for _, p := range n.parts {
		if p.lift != "" && n.zoneOf(p.chassis) == zone {
			lift, restore = append(lift, p.lift), append(restore, p.nb...)
		}
	}
	return lift, restore
}

func (n network) has(property func(part) bool) bool { return slices.ContainsFunc(n.parts, property) }

func (n network) denies() bool { return n.has(func(p part) bool { return p.lift != "" }) }

func (n network) hasStandby() bool { return n.has(func(p part) bool { return p.contested != "" }) }

func (n network) hasECMP() bool {
	routes := map[string]bool{}
	for _, p := range n.parts {
		if _, route, ok := strings.Cut(p.name, "lr-route-add "); ok {
			withoutNextHop := route[:strings.LastIndex(route, " ")]
			if routes[withoutNextHop] {
				return true
			}
			routes[withoutNextHop] = true
		}
	}
	return false
}

// sbCommands returns what ovn-sbctl is given in one zone, once ovn-northd has made the rows.
func (n network) sbCommands(zone int) (commands []string) {
	for _, p := range n.parts {
		if n.zoneOf(p.chassis) == zone {
			commands = append(commands, p.sb...)
		}
	}
	return commands
}

// ovsCommands returns what ovs-vsctl is given on one chassis.
func (n network) ovsCommands(chassis int) (commands []string) {
	var mappings []string
	for _, p := range n.parts {
		if p.chassis != chassis {
			continue
		}
		commands = append(commands, p.ovs...)
		if p.physnet != "" {
			mappings = append(mappings, fmt.Sprintf("%s:br-%[1]s", p.physnet))
		}
	}
	if len(mappings) > 0 {
		commands = append(commands, "set Open_vSwitch . external_ids:ovn-bridge-mappings="+strings.Join(mappings, ","))
	}
	return commands
}

// String returns the shell commands that rebuild the network, without its fault.
func (n network) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# seed %d, %s\n", n.seed, n.shape)
	for chassis := range n.chassis {
		fmt.Fprintf(&text, "# on the chassis %s\n", chassisNames[chassis])
		for _, command := range n.nbCommands(chassis) {
			fmt.Fprintln(&text, "ovn-nbctl", command)
		}
		for _, command := range n.sbCommands(chassis) {
			fmt.Fprintln(&text, "ovn-nbctl --wait=sb sync; ovn-sbctl", command)
		}
		for _, command := range n.ovsCommands(chassis) {
			fmt.Fprintln(&text, "ovs-vsctl", command)
		}
	}
	for _, command := range n.probeCommands() {
		fmt.Fprintln(&text, "ovn-nbctl", command)
	}
	for _, p := range n.parts {
		if p.cabled {
			fmt.Fprintf(&text, "# a cable joins the two ports %s\n", cable(p.physnet))
		}
	}
	for _, h := range n.hosts {
		if h.unhealthy {
			fmt.Fprintf(&text, "# %s refuses probes\n", h.name)
		}
		fmt.Fprintf(&text, "# %s is behind %s on %s, with %s", h.name, h.iface, chassisNames[h.chassis], h.mac)
		for _, f := range h.families {
			fmt.Fprint(&text, " ", f.prefix(h.subnet, h.number))
		}
		fmt.Fprintln(&text)
	}
	return text.String()
}

// arguments makes one run of a tool out of commands. As in a shell, single quotes keep a word whole.
func arguments(commands ...string) (words []string) {
	for _, command := range commands {
		words = append(words, "--")
		for i, piece := range strings.Split(command, "'") {
			if i%2 == 1 {
				words = append(words, piece)
			} else {
				words = append(words, strings.Fields(piece)...)
			}
		}
	}
	return words
}
