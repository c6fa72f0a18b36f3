package networks

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A lab is the daemons on which one network after another is built.
type lab struct {
	t     *testing.T
	nodes []*ovntest.Node
	built network
	// undo takes back a fault in the flows, of which ovn-controller knows nothing.
	undo func()
	// affinityTable is where learnt flows go, once one has been seen.
	affinityTable string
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

// build replaces the lab's network, and waits until the new one is installed.
func (l *lab) build(n network) {
	l.clear()
	l.built = n
	for chassis := range l.nodes {
		l.vsctl(chassis, n.ovsCommands(chassis)...)
	}
	for zone := range n.zones() {
		l.nbctl(zone, n.nbCommands(zone)...)
		commands := n.sbCommands(zone)
		for _, p := range n.parts {
			if p.bound != "" && n.zoneOf(p.chassis) == zone {
				commands = append(commands, fmt.Sprintf("wait-until Port_Binding %s chassis!=[]", p.bound))
			}
		}
		if len(commands) > 0 {
			l.nodes[zone].Run("ovn-sbctl", arguments(commands...)...)
		}
	}
	for _, p := range n.parts {
		if p.uplink {
			l.vsctl(p.chassis, fmt.Sprintf("wait-until Interface patch-br-int-to-%s-net ofport>0", p.name))
		}
	}
	l.sync()
}

func (l *lab) clear() {
	if len(l.built.parts) == 0 {
		return
	}
	if l.undo != nil {
		l.undo()
		l.undo = nil
	}
	for _, b := range l.built.balancers {
		l.forgetAffinity(b)
	}
	for zone := range l.built.zones() {
		l.nbctl(zone, "--all destroy Logical_Switch", "--all destroy Logical_Router", "--all destroy Load_Balancer")
		l.nodes[zone].NBCtl("--all", "destroy", "HA_Chassis_Group") // only now that its ports are gone
	}
	for chassis := range l.nodes {
		commands := []string{"remove Open_vSwitch . external_ids ovn-bridge-mappings"}
		for _, p := range l.built.parts {
			if p.chassis != chassis || len(p.ovs) == 0 {
				continue
			}
			if p.uplink {
				commands = append(commands, "del-br br-"+p.name)
			} else {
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
func (l *lab) forgetAffinity(b balancer) {
	if !b.hasAffinity() {
		return
	}
	for _, node := range l.nodes {
		if l.affinityTable == "" {
			l.affinityTable, _, _ = strings.Cut(learntTable.FindString(node.OFCtl("--no-stats", "dump-flows", "br-int")), ",")
		}
		if l.affinityTable != "" {
			node.OFCtl("--no-names", "del-flows", "br-int", l.affinityTable)
		}
	}
}

// cutShort counts the packets that the dummy datapath dropped for too many passes
// through conntrack. The kernel's would have let them through.
func (l *lab) cutShort() (count int) {
	for _, node := range l.nodes {
		log, err := os.ReadFile(filepath.Join(node.Dir, "ovs-vswitchd.log"))
		require.NoError(l.t, err)
		count += strings.Count(string(log), "Max recirculation depth exceeded")
	}
	return count
}

// features asks the northbound schema.
func (l *lab) features() features {
	has := func(table, column string) bool {
		columns := l.nodes[0].Run("ovsdb-client", "list-columns", l.nodes[0].NB, "OVN_Northbound", table)
		return strings.Contains(columns, "\n"+column+" ")
	}
	return features{aclTiers: has("ACL", "tier"), switchToSwitch: has("Logical_Switch_Port", "peer")}
}
