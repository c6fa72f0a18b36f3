package networks

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/ovntest"
)

// A fault is one thing that goes wrong in a network once it is built.
type fault struct {
	kind faultKind
	// choice decides which flow, row or port it is.
	choice uint64
}

type faultKind string

const (
	lostFlow    faultKind = "a lost flow"
	changedFlow faultKind = "a changed flow"
	changedRow  faultKind = "a lost or changed row"
	changedPort faultKind = "a lost or changed port"
)

var faultKinds = []faultKind{lostFlow, lostFlow, changedFlow, changedFlow, changedRow, changedPort}

func (k faultKind) inFlows() bool { return k == lostFlow || k == changedFlow }

// choose picks by hash and not by position, so that it picks the same while a network shrinks around it.
func choose[T any](f fault, from []T, name func(T) string) T {
	rank := func(candidate T) string {
		sum := sha256.Sum256(fmt.Append(nil, f.choice, name(candidate)))
		return string(sum[:])
	}
	return slices.MinFunc(from, func(a, b T) int { return cmp.Compare(rank(a), rank(b)) })
}

// A change is a command on one chassis.
type change struct {
	chassis int
	command string
}

func (c change) String() string { return fmt.Sprintf("%s # on %s", c.command, chassisNames[c.chassis]) }

// inject makes the network's fault, and returns its command. There may be nothing to damage.
func (l *lab) inject() (c change, ok bool) {
	f := l.built.fault
	if f.kind == "" {
		return c, false
	}
	if f.kind.inFlows() {
		return l.damageFlow(f)
	}
	candidates := append(l.built.rowChanges(0), l.built.rowChanges(1)...)
	if f.kind == changedPort {
		candidates = l.built.portChanges()
	}
	if len(candidates) == 0 {
		return c, false
	}
	c = choose(f, candidates, change.String)
	words := arguments(c.command)[1:]
	l.nodes[c.chassis].Run(words[0], words[1:]...)
	l.sync() // a port's binding goes first; the flows that ovn-northd derives from it follow when the hosts start
	return c, true
}

func (n network) rowChanges(zone int) (all []change) {
	add := func(format string, args ...any) {
		all = append(all, change{zone, "ovn-nbctl " + fmt.Sprintf(format, args...)})
	}
	for _, command := range n.nbCommands(zone) {
		words := strings.Fields(command)
		words = slices.DeleteFunc(words, func(word string) bool { return strings.HasPrefix(word, "--") })
		switch words[0] {
		case "lsp-add":
			add("lsp-del %s", words[2])
			add("lsp-set-enabled %s disabled", words[2])
		case "lsp-set-addresses":
			add("lsp-set-port-security %s %s", words[1], mac(0, 0))
		case "lrp-add":
			add("lrp-set-enabled %s disabled", words[2])
		case "lr-route-add":
			add("lr-route-del %s", strings.Join(words[1:], " "))
		case "set":
			if slices.Contains(words, "type=remote") { // the two zones then differ about it
				add("set Logical_Switch_Port %s options:requested-tnl-key=9", words[2])
			}
		case "lrp-set-gateway-chassis":
			add("lrp-del-gateway-chassis %s %s", words[1], words[2])
		}
	}
	return all
}

func (n network) portChanges() (all []change) {
	for _, h := range n.hosts {
		switch h.kind {
		case plain:
			all = append(all,
				change{h.chassis, "ovs-vsctl remove Interface " + h.iface + " external_ids iface-id"},
				change{h.chassis, "ovs-vsctl set Interface " + h.iface + " external_ids:iface-id=another"})
		case outsider, upstream:
			all = append(all, change{h.chassis, "ovs-vsctl remove Open_vSwitch . external_ids ovn-bridge-mappings"})
		}
	}
	return all
}

// A flow is a line of a dump. Its match has the table and the priority.
type flow struct {
	chassis                int
	cookie, match, actions string
}

var usedFlow = regexp.MustCompile(`(cookie=\w+), duration=\S+ (table=\d+), n_packets=[1-9]\d*, ` +
	`n_bytes=\d+, (?:idle_age=\d+, )?(priority=.*) actions=(.*)`)

// usedFlows asks the flows' own counters, so as not to lean on the code under test.
// It leaves out those that outlive a network, whose counters are of earlier ones too.
func (l *lab) usedFlows() (used []flow) {
	for chassis, node := range l.nodes {
		node.Control(ovntest.Switch, "revalidator/purge") // which credits the flows
		for _, found := range usedFlow.FindAllStringSubmatch(node.OFCtl("--no-names", "dump-flows", "br-int"), -1) {
			f := flow{chassis: chassis, cookie: found[1], match: found[2] + "," + found[3], actions: found[4]}
			if f.cookie != "cookie=0x0" {
				used = append(used, f)
			}
		}
	}
	return used
}

// omissible finds the actions that a flow can lose.
var omissible = regexp.MustCompile(`set_field:[^,()]+,|move:[^,()]+,|,nat(\([^()]*\))?`)

func (l *lab) damageFlow(f fault) (change, bool) {
	used := l.usedFlows()
	if len(used) == 0 {
		return change{}, false
	}
	victim := choose(f, used, func(candidate flow) string { return fmt.Sprint(candidate.chassis, candidate.match) })
	node := l.nodes[victim.chassis]
	put := func(actions string) []string {
		return []string{"add-flow", "br-int", victim.cookie + "," + victim.match + ",actions=" + actions}
	}
	words := []string{"--strict", "del-flows", "br-int", victim.match}
	if f.kind == changedFlow {
		words = put("drop")
		if actions := omissible.FindAllString(victim.actions, -1); len(actions) > 0 {
			words = put(strings.Replace(victim.actions, choose(f, actions, strings.Clone), "", 1))
		}
	}
	node.OFCtl(words...)
	l.undo = func() { node.OFCtl(put(victim.actions)...) }
	last := len(words) - 1
	command := fmt.Sprintf("ovs-ofctl -O OpenFlow15 %s '%s'", strings.Join(words[:last], " "), words[last])
	return change{victim.chassis, fmt.Sprintf("%s # had actions=%s", command, victim.actions)}, true
}
