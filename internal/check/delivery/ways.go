package delivery

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Way becomes a diff.Way, which describes the fields that they share.
type Way struct {
	Backend netip.AddrPort
	Pod     string
	// Severity is that of its finding, and empty if it has none. Reason is
	// then empty if it was delivered.
	Severity       report.Severity
	Reason         string
	Request, Reply []Hop
}

// A Hop becomes a diff.Hop.
type Hop struct {
	// Kind is port, localnet, tunnel, switch or router.
	Kind, Name string
	// Source and Destination are what a datapath translated them to, if it did.
	Source, Destination netip.AddrPort
	EndsIn              string
	LeavesNode          bool
}

// An Explanation is what explain shows of delivery for a VIP on a datapath.
type Explanation struct {
	Ways []Way
	// MissingOn names the neighbouring switches that do not have the VIP.
	MissingOn []string
}

// Explain follows each backend of the pass's target by itself, and lists the hops.
func Explain(pass *analysis.Pass) map[expect.Subject]Explanation {
	if _, ran := pass.Results[Check.Name]; !ran {
		return nil
	}
	c, _ := newChecker(pass) // the check has noted why not
	if c == nil {
		return nil
	}
	w := c.newWalker()
	w.wantHops = true
	targets := slices.Concat(w.targets(analysis.Own[[]vip.Verified](pass)), w.unboundGatewayVIPs())
	explanations, has := map[expect.Subject]Explanation{}, c.placesOf(targets)
	for _, t := range targets {
		x := Explanation{MissingOn: t.neighborsWithout(has)}
		if t.ingressFault != nil {
			x.Ways = append(x.Ways, c.newWay(&t, fault{outcome: t.ingressFault}))
		}
		if t.ingressFault == nil || t.followable() {
			for _, backend := range slices.Compact(slices.Clone(t.backends)) {
				x.Ways = append(x.Ways, c.newWay(&t, fault{backend, new(w.followFromClients(&t, backend))}))
			}
		}
		explanations[t.subject()] = x
	}
	return explanations
}

func (c *checker) newWay(t *target, f fault) Way {
	severity := map[status]report.Severity{broken: report.Error, suspect: report.Warning}[f.status]
	return Way{f.backend, c.podName(t, f), severity, f.String(), f.request, f.reply}
}

type vipOn struct {
	datapath *topology.Datapath
	vip      ovn.VIPKey
}

// placesOf returns all datapaths, of any node, that have the targets' VIPs.
func (c *checker) placesOf(targets []target) map[vipOn]bool {
	asked, keys := map[ovn.VIPKey]bool{}, map[*ovnnb.LoadBalancer][]ovn.VIPKey{}
	for i := range targets {
		asked[targets[i].ID] = true
	}
	for lb, vips := range c.pass.VIPs {
		for _, v := range vips {
			if asked[v.ID] {
				keys[lb] = append(keys[lb], v.ID)
			}
		}
	}
	has := map[vipOn]bool{}
	for _, d := range c.Datapaths {
		for _, lb := range d.Intent.LoadBalancers {
			for _, key := range keys[lb] {
				has[vipOn{d, key}] = true
			}
		}
	}
	return has
}

// neighborsWithout names the switches with workloads that are one router away
// from a target's switch, and lack its VIP. The northbound database means it
// so, as it does for a NodePort, but their clients are not balanced.
func (t *target) neighborsWithout(has map[vipOn]bool) (names []string) {
	if t.datapath.Router {
		return nil
	}
	for _, link := range t.datapath.Links {
		for _, routerPort := range link.Peer.Datapath.Links {
			other := routerPort.Peer.Datapath
			if !other.Router && other.VIFs > 0 && !has[vipOn{other, t.ID}] {
				names = append(names, other.Name)
			}
		}
	}
	return distinct(names)
}

// listHops lists those of the packet that was sent last, up to an exit or,
// without one, to its end.
func (w *walker) listHops(exit *openflow.Exit) (hops []Hop) {
	if !w.wantHops {
		return nil
	}
	last, final := w.trip.End.Hop, w.trip.End.Packet.Tuple()
	if exit != nil {
		last, final = exit.Hop, exit.Packet.Tuple()
	}
	hops = append(hops, interfaceHop(w.Interfaces[w.sentFrom]))
	path := w.path(last)
	for i, h := range path {
		listed, before, after := Hop{Kind: "switch", Name: h.datapath.Name}, h.frame.Tuple, final
		if h.datapath.Router {
			listed.Kind = "router"
		}
		if i+1 < len(path) {
			after = path[i+1].frame.Tuple
		}
		listed.Source, listed.Destination = translation(before.Src, after.Src), translation(before.Dst, after.Dst)
		hops = append(hops, listed)
	}
	switch end := &hops[len(hops)-1]; {
	case exit != nil:
		out := interfaceHop(w.Interfaces[exit.Port])
		out.LeavesNode = out.Kind != "port"
		hops = append(hops, out)
	case w.trip.Looped:
		end.EndsIn = "a loop"
	case w.trip.Opaque == "":
		end.EndsIn = w.stages.Describe(w.at(last), w.trip.End.Table)
	}
	return hops
}

// translation returns what an end of a connection became, if it changed. The
// client's port is made up, so it is left out.
func translation(before, after netip.AddrPort) netip.AddrPort {
	switch {
	case before == after:
		return netip.AddrPort{}
	case after.Port() == clientPort || after.Port() == anyPort:
		return netip.AddrPortFrom(after.Addr(), 0)
	}
	return after
}

func interfaceHop(p topology.Interface) Hop {
	switch {
	case p.To != nil:
		return Hop{Kind: "tunnel", Name: p.To.String()}
	case p.IsTunnel():
		return Hop{Kind: "tunnel", Name: p.Name}
	case p.IsLocalnet():
		return Hop{Kind: "localnet", Name: p.Port.Option("network_name")}
	case p.Port != nil:
		return Hop{Kind: "port", Name: p.Port.Name}
	}
	return Hop{Kind: "port", Name: p.Name}
}
