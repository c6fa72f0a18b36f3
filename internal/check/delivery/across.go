package delivery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// These bound the connections that are followed from one node: those that surely cross
// into its partners, and others, which routes may yet take there. None stands for another.
const mostCrossing, mostOthers = 4096, 32

// A Suspect is a connection between nodes that fails in their samples. Those
// were not taken together, and have not settled, so it is no finding yet.
type Suspect struct {
	// Finding is what the samples show. Its subject is the VIP.
	report.Finding
	// Client is a port's name, or else an address.
	Client  string
	To      ovn.VIPKey
	Backend netip.AddrPort
	AtFault string
}

// Across follows the clients of each of a few checked nodes into the others, whose half
// the check has taken on trust. It returns the suspects by their client's node.
func Across(passes []*analysis.Pass) [][]Suspect {
	sides := make([]*side, len(passes))
	for i, pass := range passes {
		sides[i] = newSide(pass)
	}
	suspects := make([][]Suspect, len(passes))
	for i, near := range sides {
		far := slices.DeleteFunc(slices.Clone(sides), func(s *side) bool { return s == nil || s == near })
		if near != nil && len(far) > 0 {
			suspects[i] = near.followInto(far)
		}
	}
	return suspects
}

// A side is one node's clients and VIPs.
type side struct {
	*checker
	targets []target
	// listed has the backends that any row gives each VIP.
	listed map[ovn.VIPKey][]netip.AddrPort
}

// newSide returns nil for a node that is missing, or on which no packet was followed.
func newSide(pass *analysis.Pass) *side {
	if pass == nil || !wasFollowed(pass) {
		return nil
	}
	s := &side{checker: newChecker(pass, false), listed: map[ovn.VIPKey][]netip.AddrPort{}}
	s.targets = s.plan(analysis.Own[[]vip.Verified](pass), &analysis.Result{})
	for _, vips := range pass.VIPs {
		for _, v := range vips {
			s.listed[v.ID] = append(slices.Clip(s.listed[v.ID]), v.Backends...)
		}
	}
	return s
}

func (s *side) followInto(far []*side) (suspects []Suspect) {
	nodes, targets := []*follow.Node{s.Node}, slices.Clip(s.targets)
	var gateways bool
	for _, other := range far {
		nodes, targets = append(nodes, other.Node), append(targets, s.routerVIPsOf(other)...)
		gateways = gateways || s.hasGatewayOn(other)
	}
	s.singleOut(targets, nodes)
	var crossing, others []task
	for _, t := range listTasks(targets) {
		// A platform's other VIPs come from outside only by way of the host, under an address that is not known.
		if u := t.class.uplink; u != nil && s.platform != "" && !u.Address.Contains(t.target.Addr.Addr()) {
			continue
		}
		if gateways || slices.ContainsFunc(far, func(other *side) bool { return other.hosts(t.to().Addr()) }) {
			crossing = append(crossing, t)
		} else {
			others = append(others, t)
		}
	}
	f := follow.New(follow.Options{AssumesFarHalf: true, SeesPastACLs: true}, nodes...)
	for _, t := range slices.Concat(spread(crossing, mostCrossing), spread(others, mostOthers)) {
		o := s.followFrom(f, t.class, t.target, t.to())
		knowsItsPort := func(node *side) bool { return len(node.Owners[t.to().Addr()]) > 0 }
		if o.Status == follow.Unrouted && !knowsItsPort(s) && slices.ContainsFunc(far, knowsItsPort) {
			o.Status = follow.Lost // the backend is no stranger, but of another zone
		}
		alarm := s.alarmFor(&o, t.class, t.target)
		differs := func(other *side) bool { return !s.agreesWith(other, t, &o) }
		isTraceable := o.Fails() && !o.client.IsGuessed()
		if !isTraceable || alarm == none || alarm == doubt || slices.ContainsFunc(far, differs) {
			continue
		}
		suspect := Suspect{
			Finding: o.Finding(), Client: o.client.String(), To: o.to, Backend: t.to(),
			AtFault: cmp.Or(o.AtFault, s.Node).Name(),
		}
		suspect.Subject, suspect.Severity = t.target.Subject(nil), report.Warning
		if slices.ContainsFunc(s.virtual[o.client.Port], func(h *follow.Host) bool { return h.Addr == o.client.Addr }) {
			suspect.Client = o.client.Addr.String() // its port's name stands for another
		}
		if alarm == failure {
			suspect.Severity = report.Error
		}
		suspects = append(suspects, suspect)
	}
	return suspects
}

// routerVIPsOf returns those that only another node's gateway balances for this node's pods.
func (s *side) routerVIPsOf(other *side) (targets []target) {
	for _, t := range other.targets {
		if router := s.counterpart(t.datapath); router != nil && router.Router && t.ingressFault == nil {
			targets = append(targets, target{VIP: t.VIP, datapath: router, backends: t.backends})
		}
	}
	s.addOtherSwitches(targets)
	return targets
}

// hasGatewayOn reports whether this node's packets may pass another on their way to any backend.
func (s *side) hasGatewayOn(other *side) bool {
	for _, p := range s.Ports {
		if p.IsGateway() && p.Chassis != nil && p.Chassis.Name == other.Self.Name {
			return true
		}
	}
	return false
}

// hosts reports whether a backend is on this node, or beyond one of its gateway ports.
func (s *side) hosts(backend netip.Addr) bool {
	isHere := func(p *topology.Port) bool { return p.Chassis == s.Self || p.Chassis == nil && s.BelongsHere(p) }
	if owners := s.Owners[backend]; len(owners) > 0 {
		return slices.ContainsFunc(owners, isHere)
	}
	for _, classes := range s.outside {
		if slices.ContainsFunc(classes, func(k *class) bool { return k.uplink.Address.Contains(backend) }) {
			return true
		}
	}
	return false
}

// agreesWith reports false if another node was sampled before or after one of a connection's ends came or went.
func (s *side) agreesWith(other *side, t task, o *outcome) bool {
	if listed, hasVIP := other.listed[t.target.ID]; hasVIP && !slices.Contains(listed, t.to()) {
		return false
	}
	for _, p := range append(slices.Clip(s.Owners[t.to().Addr()]), o.client.Port) {
		if other.counterpart(p.Datapath) == nil {
			continue // of another zone
		}
		if same := other.Ports[p.Name]; same == nil || same.UUID != p.UUID || !isBoundAlike(same, p) {
			return false
		}
	}
	return true
}

// counterpart returns this node's own model of another's switch or router, or nil if they are of different zones.
func (s *side) counterpart(d *topology.Datapath) *topology.Datapath {
	if own := s.ByKey[d.Key]; own != nil && own.NorthboundUUID == d.NorthboundUUID {
		return own
	}
	return nil
}

func isBoundAlike(a, b *topology.Port) bool {
	if a.Chassis == nil || b.Chassis == nil {
		return a.Chassis == b.Chassis
	}
	return a.Chassis.Name == b.Chassis.Name
}
