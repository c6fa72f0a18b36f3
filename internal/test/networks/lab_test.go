package networks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A lab is the daemons on which one network after another is built.
type lab struct {
	t     *testing.T
	nodes []*ovntest.Node
	has   features
	built network
	// undo takes back a fault in the flows, of which ovn-controller knows nothing.
	undo func()
	// affinityTable is where learnt flows go, once one has been seen.
	affinityTable string
	// sourcePort is the last that a client has used.
	sourcePort int
	// logRead is how much of each node's log has been searched.
	logRead [2]int64
}

func startLab(t *testing.T, y layout) *lab {
	t.Helper()
	first := fixture.Node(t, ovntest.Config{Empty: true, Interconnect: y.interconnected})
	l := &lab{t: t, nodes: []*ovntest.Node{first}}
	if y.chassis == 2 {
		l.nodes = append(l.nodes, l.nodes[0].StartRemote())
	}
	return l
}

// nbctl waits until every chassis has followed.
func (l *lab) nbctl(zone int, commands ...string) {
	if len(commands) > 0 {
		l.nodes[zone].NBCtl(append([]string{"--wait=hv"}, arguments(commands...)...)...)
	}
}

func (l *lab) sync() {
	for zone := range l.built.zones() {
		l.nodes[zone].Sync()
	}
}

func (l *lab) vsctl(chassis int, commands ...string) {
	if len(commands) > 0 {
		l.nodes[chassis].Run("ovs-vsctl", arguments(commands...)...)
	}
}

func (l *lab) sbctl(zone int, commands ...string) {
	if len(commands) > 0 {
		l.nodes[zone].Run("ovn-sbctl", arguments(commands...)...)
	}
}

// build replaces the lab's network, and waits until the new one is installed and its hosts are up.
func (l *lab) build(n network) {
	l.clear()
	l.built, l.sourcePort = n, 20000
	for chassis := range l.nodes {
		l.vsctl(chassis, n.ovsCommands(chassis)...)
	}
	for zone := range n.zones() {
		if commands := n.nbCommands(zone); len(commands) > 0 {
			l.nodes[zone].NBCtl(append([]string{"--wait=sb"}, arguments(commands...)...)...)
		}
	}
	if n.hasStandby() { // until BFD is up, each chassis takes the other for dead
		l.vsctl(0, "wait-until Interface ovn-remote-0 bfd_status:state=up")
		l.vsctl(1, "wait-until Interface ovn-node1-0 bfd_status:state=up")
	}
	for zone := range n.zones() {
		l.sbctl(zone, append(n.sbCommands(zone), n.waitsForBindings(zone)...)...)
	}
	if n.has(func(p part) bool { return p.physnet != "" }) {
		l.sync() // ovn-controller adds its patch ports, which are there once the hosts have been plugged
	}
	l.startHosts()
	if probes := n.probeCommands(); len(probes) > 0 {
		l.nbctl(0, probes...)
		l.nodes[0].ConnectAll() // the hosts answer
	}
}

func (n network) waitsForBindings(zone int) (commands []string) {
	for _, p := range n.parts {
		if p.bound != "" && n.zoneOf(p.chassis) == zone {
			commands = append(commands, fmt.Sprintf("wait-until Port_Binding %s chassis!=[]", p.bound))
		}
		if p.contested != "" {
			commands = append(commands,
				fmt.Sprintf("--id=@%s get Chassis %s", p.name, chassisNames[p.chassis]),
				fmt.Sprintf("wait-until Port_Binding %s chassis=@%s", p.contested, p.name))
		}
	}
	return commands
}

// startHosts starts the hosts anew, so that they must ask for their neighbours again.
func (l *lab) startHosts() {
	machines := make([][]ovntest.Machine, len(l.nodes))
	var claims []ovntest.Packet
	for _, h := range l.built.hosts {
		for _, f := range h.families {
			machines[h.chassis] = append(machines[h.chassis], ovntest.Machine{
				Interface: h.iface, VLAN: h.vlan, MAC: h.mac,
				Address: f.prefix(h.subnet, h.number), Gateway: f.address(h.subnet, routerNumber),
				Forwards: h.kind == upstream, Unhealthy: h.unhealthy,
			})
		}
		if h.kind == virtual { // it claims its port by asking for its gateway
			gateway := family(4).address(h.subnet, routerNumber)
			claims = append(claims, ovntest.Packet{From: h.address(4), To: gateway.String() + ":9"})
		}
	}
	for chassis, node := range l.nodes {
		node.SetMachines(machines[chassis]...)
	}
	for _, p := range l.built.parts {
		if p.cabled {
			l.nodes[0].AddCable(cable(p.physnet), l.nodes[1], cable(p.physnet))
		}
	}
	l.sync()
	if len(claims) > 0 {
		l.nodes[0].ConnectAll(claims...)
	}
}

func (l *lab) clear() {
	if len(l.built.parts) == 0 {
		return
	}
	if l.undo != nil {
		l.undo()
		l.undo = nil
	}
	for zone := range l.built.zones() {
		var commands []string
		for table := range strings.FieldsSeq("Logical_Switch Logical_Router Load_Balancer Port_Group Address_Set") {
			commands = append(commands, "--all destroy "+table)
		}
		l.nbctl(zone, commands...)
		if strings.Contains(strings.Join(l.built.nbCommands(zone), ""), "HA_Chassis_Group") {
			l.nodes[zone].NBCtl("--all", "destroy", "HA_Chassis_Group") // only now that its ports are gone
		}
	}
	for chassis := range l.nodes {
		commands := []string{"remove Open_vSwitch . external_ids ovn-bridge-mappings"}
		for _, p := range l.built.parts {
			switch {
			case p.chassis != chassis, len(p.ovs) == 0:
			case p.physnet != "":
				commands = append(commands, "del-br br-"+p.physnet)
			default:
				commands = append(commands, "del-port "+p.name)
			}
		}
		l.vsctl(chassis, commands...)
	}
}

func (b balancer) hasAffinity() bool {
	return slices.ContainsFunc(b.options, func(option string) bool { return strings.Contains(option, "affinity") })
}

var learntTable = regexp.MustCompile(`table=\d+, idle_timeout=`)

// forgetAffinity deletes the flows that tie clients to backends.
func (l *lab) forgetAffinity() {
	for _, node := range l.nodes {
		node.Control(ovntest.Switch, "revalidator/purge") // the datapath's flows would teach them again
		node.Control(ovntest.Switch, "dpctl/del-flows")   // a purge may pass over some
		if l.affinityTable == "" {
			dump := node.OFCtl("--no-stats", "dump-flows", "br-int")
			l.affinityTable, _, _ = strings.Cut(learntTable.FindString(dump), ",")
		}
		if l.affinityTable != "" {
			node.OFCtl("--no-names", "del-flows", "br-int", l.affinityTable)
		}
	}
}

// features asks the northbound schema.
func (l *lab) features() features {
	has := func(table, column string) bool {
		columns := l.nodes[0].Run("ovsdb-client", "list-columns", l.nodes[0].NB, "OVN_Northbound", table)
		return strings.Contains(columns, "\n"+column+" ")
	}
	return features{aclTiers: has("ACL", "tier"), switchToSwitch: has("Logical_Switch_Port", "peer")}
}
