package networks

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// A trial is one state of a network, and what its packets did. It is saved beside the nodes' evidence,
// and holds all that judging needs, so that a saved one outlives a change to the generator.
type trial struct {
	Seed  uint64
	Shape shape
	Nodes []string
	// Denies is set if the network has a rule that denies some packets.
	Denies bool
	// Fault is the command that damaged it, if any did.
	Fault     string    `json:",omitempty"`
	FaultKind faultKind `json:",omitempty"`
	Outcomes  []*outcome

	// folder has a folder of evidence for each node.
	folder string
	// commands rebuild the network.
	commands string
}

// An outcome is what became of one client's real connections to one VIP.
type outcome struct {
	Client client
	VIP    vip
	result
	// Before is the result until the trial's fault.
	Before *result `json:",omitempty"`
	// Unhindered is that of a failure in the whole network, with the rules that deny packets deleted.
	Unhindered *result `json:",omitempty"`

	// near is set if its connections need no route to another router, and so have no equal routes.
	near bool
}

type client struct {
	Name                 string
	Kind                 hostKind
	Address              netip.Addr
	Node, Switch, Router string
}

type vip struct {
	// Key is how its row and a finding spell it, and Target what clients dial.
	Key      string
	Target   netip.AddrPort
	Protocol string
	// On are the switches and routers that have it.
	On []string
	// Backends leaves out those that the southbound database has as offline.
	Backends           []string
	Affinity, SkipSNAT bool
}

// leavesTCPUntried reports whether a VIP serves every protocol, and its clients dial only another.
func (v vip) leavesTCPUntried() bool { return v.Protocol != "tcp" && v.Key != v.Target.String() }

type result struct {
	// Ways counts the connections by the backend that was chosen for them.
	Ways map[string]fates
	// Translated is set if a backend saw another address than the client's, but for a hairpin.
	Translated bool `json:",omitempty"`
	// Strayed is set if the client returned, and affinity did not bring it to the same backend.
	Strayed bool `json:",omitempty"`
	// LeftOVN is set if a request was handed to a host outside, which it was not for.
	LeftOVN bool `json:",omitempty"`
}

// noBackend is the way of connections that no load balancer took.
const noBackend = "no backend"

type fate string

// The fates, from the best to the worst.
const (
	works       fate = "works"
	replyLost   fate = "reply lost"
	requestLost fate = "request lost"
	// cutShort says nothing of the network: see [lab.cutShort].
	cutShort fate = "cut short"
)

func (f fate) failed() bool { return f == requestLost || f == replyLost }

// fates counts connections. Those of one way differ only where it has equal routes.
type fates map[fate]int

// worst is "" if there were none.
func (all fates) worst() fate {
	for _, f := range []fate{cutShort, requestLost, replyLost, works} {
		if all[f] > 0 {
			return f
		}
	}
	return ""
}

func (r result) fate() fate {
	all := fates{}
	for _, way := range r.Ways {
		all[way.worst()]++
	}
	return all.worst()
}

func (r result) backends() []string { return slices.Sorted(maps.Keys(r.Ways)) }

func (r result) equal(other result) bool {
	sameWays := maps.EqualFunc(r.Ways, other.Ways, func(a, b fates) bool { return a.worst() == b.worst() })
	return sameWays && r.Translated == other.Translated && r.Strayed == other.Strayed
}

func (r result) String() string {
	var ways []string
	for _, backend := range r.backends() {
		ways = append(ways, fmt.Sprintf("%s: %s", backend, strings.TrimPrefix(fmt.Sprint(r.Ways[backend]), "map")))
	}
	if r.LeftOVN {
		ways = append(ways, "left OVN")
	}
	return strings.Join(ways, "; ")
}

func (o *outcome) String() string {
	text := fmt.Sprintf("%s to %s/%s: %s", o.Client.Name, o.VIP.Target, o.VIP.Protocol, o.result)
	if o.changed() {
		text += fmt.Sprintf(" (before the fault, %s)", o.Before)
	} else if o.Unhindered != nil && !o.Unhindered.equal(o.result) {
		text += fmt.Sprintf(" (without the denials, %s)", o.Unhindered)
	}
	return text
}

// changed reports whether the trial's fault made a difference.
func (o *outcome) changed() bool { return o.Before != nil && !o.Before.equal(o.result) }

// isWhole reports whether the connections had all that their load balancer promises.
func (o *outcome) isWhole() bool {
	lostSource := o.Translated && o.VIP.SkipSNAT
	return o.fate() == works && len(o.Ways) == len(o.VIP.Backends) && !o.Strayed && !lostSource
}

// self is the client as a backend.
func (o *outcome) self() string { return netip.AddrPortFrom(o.Client.Address, backendPort).String() }

// isOnSubnet reports whether an address is on the client's.
func (o *outcome) isOnSubnet(addr netip.Addr) bool {
	subnet, _ := o.Client.Address.Prefix(o.Client.Address.BitLen() - 8) // hosts differ in their last byte
	return subnet.Contains(addr)
}

// offered reports whether the client's switch or router has the VIP. A failure is otherwise no fault.
func (o *outcome) offered() bool {
	return slices.Contains(o.VIP.On, o.Client.Switch) || slices.Contains(o.VIP.On, o.Client.Router)
}

// denied reports whether a way fails by policy: without the rules that deny, its packets get further.
func (o *outcome) denied(backend string) bool {
	if o.Unhindered == nil || !o.Ways[backend].worst().failed() {
		return false
	}
	is := o.Ways[backend].worst()
	if o.Before != nil && o.Before.Ways[backend].worst() != is {
		return false
	}
	return o.Unhindered.Ways[backend].worst() != is
}

// brokenByFault reports whether a way fails that worked until the trial's fault.
func (o *outcome) brokenByFault(backend string) bool {
	if o.Before == nil || !o.Ways[backend].worst().failed() {
		return false
	}
	if before, tried := o.Before.Ways[backend]; tried {
		return before.worst() == works
	}
	return slices.ContainsFunc(o.Before.backends(), func(b string) bool { return o.Before.Ways[b].worst() == works })
}
