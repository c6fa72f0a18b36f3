// Package trace answers whether one client reaches one target. It finds both in the evidence,
// has package follow take the connection to each backend and back, and words the ways. It does no
// I/O: a way says what more evidence could change it, and package run fetches that.
package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A Query is in the user's words. An empty Protocol is the Service's, or else TCP.
type Query struct {
	Client, Target, Protocol string
	// Backend, if valid, is the only one to follow.
	Backend netip.AddrPort
	// SeesPastACLs looks for a fault behind a denial too, as a check does.
	SeesPastACLs bool
}

// A Node is one node's sample, with what the checks made of it.
type Node struct {
	*check.Outcome
	// Unusable says why packets cannot be followed there, if they cannot.
	Unusable string

	follow func() *follow.Node
}

// NewNode takes the outcome of checks that include that of the evidence itself.
func NewNode(o *check.Outcome) *Node {
	n := &Node{Outcome: o, Unusable: follow.Obstacle(o.Pass.Node).Cause}
	for _, result := range o.Pass.Results {
		if result.Distrusts != 0 && len(result.Findings) > 0 {
			n.Unusable = result.Findings[0].Message
		}
	}
	n.follow = sync.OnceValue(func() *follow.Node { return follow.NewNode(o.Pass.Node) })
	return n
}

// Name is the node's host name or, without one, its chassis's.
func (n *Node) Name() string { return cmp.Or(n.Pass.Host(), n.Pass.Chassis) }

// A Way is a report's, with what stands behind it.
type Way struct {
	report.Way
	// Findings are those for which the node AtFault is to blame.
	Findings []report.Finding
	AtFault  string
	// Notes say what was assumed.
	Notes []string

	// WantsNode, WantsFlows and WantsPolicy are evidence that could change it. The policy is that of its Node.
	WantsNode   string
	WantsFlows  bool
	WantsPolicy evidence.PolicyRequest

	id wayID
}

// A wayID tells a way from the others of its plan. It has a backend only if a load balancer chose one.
type wayID struct {
	to      destination
	backend netip.AddrPort
}

// Follow returns all ways of a plan, or follows only some of them again. The client's node comes first.
func Follow(plan *Plan, nodes []*Node, only []Way) (ways []Way) {
	if to := plan.destinations[0]; !to.key.Addr.IsValid() {
		reason := to.service + " is headless, and has no ready endpoint on that port for DNS to give out"
		return []Way{{Way: report.Way{Outcome: report.WayNoBackends, Reason: reason}}}
	}
	t := &tracer{Plan: plan, nodes: nodes}
	if why := nodes[0].Unusable; why != "" {
		unknown := report.Way{Outcome: report.WayUnknown, Node: nodes[0].Name(), Leg: report.Request, Reason: why}
		return []Way{{Way: unknown}}
	}
	var usable []*follow.Node
	for _, n := range nodes {
		if n.Unusable == "" {
			usable = append(usable, n.follow())
		}
	}
	t.follower = follow.New(follow.Options{Explains: true, SeesPastACLs: t.query.SeesPastACLs}, usable...)
	t.wanted = map[wayID]bool{}
	for _, w := range only {
		t.wanted[w.id], t.wanted[wayID{to: w.id.to}] = true, true
	}
	for _, to := range plan.destinations {
		if t.wants(wayID{to: to}) {
			ways = append(ways, t.waysTo(to)...)
		}
	}
	return t.withConnections(ways, only == nil)
}

func (t *tracer) wants(id wayID) bool { return len(t.wanted) == 0 || t.wanted[id] }

// waysTo returns one for each backend, or one in all where none is reached.
func (t *tracer) waysTo(to destination) (ways []Way) {
	conn := follow.Connection{
		Client: t.client(t.nodes[0].follow(), to), To: to.key, IsVIP: to.isVIP, VIP: t.vipOf(to), NamesPolicy: true,
	}
	switch {
	case conn.Client == nil:
		return []Way{t.leftToHost(to)}
	case !to.isVIP && slices.Contains(t.source.addresses, to.key.Addr.Addr()):
		return []Way{t.toItself(to, conn)}
	}
	conn, first := t.first(conn)
	if t.mayBypassOVN(to, &first) {
		return []Way{t.leftToHost(to)}
	}
	backends := t.follower.Backends()
	if len(backends) == 0 || first.Status == follow.NoBackends {
		return []Way{t.way(to, conn, first)}
	}
	for _, conn.Backend = range backends {
		if t.wants(wayID{to, conn.Backend}) && cmp.Or(t.query.Backend, conn.Backend) == conn.Backend {
			ways = append(ways, t.way(to, conn, t.follower.Follow(conn)))
		}
	}
	return ways
}

// toItself is the way of a client that dials its own address, as a member of a headless Service does.
func (t *tracer) toItself(to destination, conn follow.Connection) Way {
	o := follow.Outcome{Cause: "the address is the client's own, so the connection never enters OVN"}
	w := Way{Way: o.Way(conn), id: wayID{to: to}}
	w.Outcome, w.Target = report.WayDelivered, to.String()
	w.Backend, w.Pod = to.String(), t.podAt(to, to.key.Addr.Addr(), &o)
	return w
}

type tracer struct {
	*Plan
	nodes    []*Node
	follower *follow.Follower
	// wanted has the ways to follow, and their destinations. If it is empty, all are.
	wanted map[wayID]bool
}

// first follows a connection up to the choice of a backend. Tenants may share addresses,
// so one's VIP may be another's port, and an address that is no VIP here may be one further on.
func (t *tracer) first(conn follow.Connection) (follow.Connection, follow.Outcome) {
	o := t.follower.Follow(conn)
	other := conn
	other.IsVIP = !conn.IsVIP
	if !conn.IsVIP && len(t.follower.Backends()) > 0 {
		return other, t.follower.Follow(other)
	}
	if conn.IsVIP && o.Unbalanced {
		if direct := t.follower.Follow(other); direct.Owner != nil && direct.Status == follow.Delivered {
			return other, direct
		}
	}
	return conn, o
}

func (t *tracer) vipOf(to destination) *expect.VIP {
	for _, n := range t.nodes {
		if vips := vipsAt(n.Pass.Node, to.key); len(vips) > 0 {
			return vips[0]
		}
	}
	return nil
}

var outcomes = map[follow.Status]report.WayOutcome{
	follow.Delivered: report.WayDelivered, follow.Denied: report.WayDenied, follow.NoBackends: report.WayNoBackends,
	follow.Unrouted: report.WayBroken, follow.Lost: report.WayBroken, follow.Broken: report.WayBroken,
}

func (t *tracer) way(to destination, conn follow.Connection, o follow.Outcome) Way {
	if to.lacksPort != "" && o.Unbalanced {
		o.Cause, o.Remedy = to.lacksPort, report.DialServicePort
	}
	w := Way{
		Way: o.Way(conn), Notes: o.Assumed, id: wayID{to, conn.Backend},
		WantsNode: o.WantsNode, WantsFlows: o.Unexplained || o.WantsLogicalFlows, WantsPolicy: o.WantsPolicy,
	}
	w.Outcome, w.Target = cmp.Or(outcomes[o.Status], report.WayUnknown), to.String()
	reached := cmp.Or(conn.Backend, o.Reached)
	if !conn.IsVIP {
		reached = conn.To.Addr
	}
	if reached.IsValid() {
		w.Backend, w.Pod = endpoint.Format(reached), t.podAt(to, reached.Addr(), &o)
	}
	if t.missesPod(to, &o, reached.Addr()) {
		w.loseSight(w.Reason + ", which is not the backend's own port")
	}
	if to.ofOtherProxy != "" && o.Status == follow.Delivered && len(w.Request) > 0 && !isTranslated(&w) {
		w.loseSight(to.ofOtherProxy + " belongs to another proxy, which was not checked")
	}
	if far := t.node(o.WantsNode); far != nil && far.Unusable != "" {
		w.WantsNode = ""
		w.Reason = fmt.Sprintf("the packet goes on to %s, where it cannot be followed: %s", far.Name(), far.Unusable)
	}
	if w.Outcome == report.WayBroken {
		w.AtFault = o.AtFault.Name()
		w.Findings = []report.Finding{t.finding(to, conn, &o)}
	}
	t.addChecks(&w, to, &o)
	return w
}

// loseSight ends a way where its request leaves OVN, since what answers there is not known.
func (w *Way) loseSight(reason string) {
	w.Outcome, w.Reason = report.WayUnknown, reason
	w.Node, w.Leg, w.Reply = w.Request[len(w.Request)-1].Node, report.Request, nil
}

// missesPod reports whether a request for a pod left OVN before any port with its address. Something
// outside may bring it back, but that is not seen. Only an address on a physical network counts as reached.
func (t *tracer) missesPod(to destination, o *follow.Outcome, addr netip.Addr) bool {
	leftOVN := o.Status == follow.Delivered && o.Owner == nil && len(o.Request) > 0
	isPod := to.isPort || podWith(t.nodes[0].Pass.Kubernetes, addr).Name != ""
	isUnderlay := func(p *topology.Port) bool { return len(p.Datapath.Localnets) > 0 }
	return leftOVN && isPod && !slices.ContainsFunc(t.nodes[0].Pass.Topology().Owners[addr], isUnderlay)
}

func (t *tracer) node(name string) *Node {
	i := slices.IndexFunc(t.nodes, func(n *Node) bool {
		return name != "" && slices.Contains([]string{n.Name(), n.Pass.Chassis}, name)
	})
	if i < 0 {
		return nil
	}
	return t.nodes[i]
}

// podAt returns "namespace/name", or "".
func (t *tracer) podAt(to destination, addr netip.Addr, o *follow.Outcome) string {
	start := t.nodes[0].Pass
	if pod := start.PodAt(to.service, addr); pod != "" {
		return pod
	}
	if o.Owner != nil && !o.Owner.IsManagement() && start.Platform() != "" {
		return evidence.PodOf(o.Owner.Name)
	}
	return podWith(start.Kubernetes, addr).Key()
}
