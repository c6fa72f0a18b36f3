package delivery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// An Explanation is what explain shows of delivery for a VIP on a datapath.
type Explanation struct {
	Ways []report.Way
	// MissingOn names the neighbouring switches that do not have the VIP.
	MissingOn []string
}

// Explain follows each backend of the pass's target by itself, and lists the hops.
func Explain(pass *analysis.Pass) map[expect.Subject]Explanation {
	if _, ran := pass.Results[Check.Name]; !ran || obstacle(pass).cause != "" {
		return nil // the check has said why not
	}
	c := newChecker(pass)
	c.listsHops = true
	f := c.newFollower()
	targets := slices.Concat(f.targets(analysis.Own[[]vip.Verified](pass)), f.unboundGatewayVIPs())
	explanations, has := map[expect.Subject]Explanation{}, c.placesOf(targets)
	for _, t := range targets {
		x := Explanation{MissingOn: t.neighborsWithout(has)}
		if t.ingressFault != nil {
			x.Ways = append(x.Ways, c.newWay(&t, fault{outcome: t.ingressFault}))
		}
		if t.ingressFault == nil || t.followable() {
			for _, backend := range slices.Compact(slices.Clone(t.backends)) {
				x.Ways = append(x.Ways, c.newWay(&t, fault{backend, ptr.To(f.followFromClients(&t, backend))}))
			}
		}
		explanations[t.subject()] = x
	}
	return explanations
}

var wayOutcomes = map[status]report.WayOutcome{
	delivered: report.WayDelivered, suspect: report.WayDoubtful, broken: report.WayBroken,
}

func (c *checker) newWay(t *target, f fault) report.Way {
	if f.status == suspect || f.status == broken {
		f.markFault()
	}
	return report.Way{
		Backend: formatIfValid(f.backend), Pod: c.podName(t, f), Request: f.request, Reply: f.reply,
		Outcome: cmp.Or(wayOutcomes[f.status], report.WayNotFollowed), Reason: f.String(),
	}
}

// markFault marks a hop of a packet that fails though it leaves the bridge: the
// datapath at fault, or else the exit. A packet that ends shows where by itself.
func (o *outcome) markFault() {
	hops := o.request
	if o.reply != nil {
		hops = o.reply
	}
	if len(hops) == 0 || hops[len(hops)-1].EndsIn != "" {
		return
	}
	i := slices.IndexFunc(hops, func(h report.Hop) bool {
		return o.where != nil && h.Kind == kindOf(o.where) && h.Name == o.where.Name
	})
	if i < 0 {
		i = len(hops) - 1
	}
	hops[i].AtFault = true
}

func kindOf(d *topology.Datapath) string {
	if d.Router {
		return "router"
	}
	return "switch"
}

func formatIfValid(e netip.AddrPort) string {
	if !e.IsValid() {
		return ""
	}
	return endpoint.Format(e)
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

// listHops lists the packet's, up to an exit or, without one, to its end.
func (l *leg) listHops(exit *openflow.Exit) (hops []report.Hop) {
	if !l.listsHops {
		return nil
	}
	last, final := l.End.Hop, l.End.Packet.Tuple()
	if exit != nil {
		last, final = exit.Hop, exit.Packet.Tuple()
	}
	hops = append(hops, interfaceHop(l.arrivedBy))
	path := l.path(last)
	for i, h := range path {
		before, after := h.frame.Tuple, final
		if i+1 < len(path) {
			after = path[i+1].frame.Tuple
		}
		hops = append(hops, report.Hop{
			Kind: kindOf(h.datapath), Name: h.datapath.Name,
			Source: translation(before.Src, after.Src), Destination: translation(before.Dst, after.Dst),
		})
	}
	switch end := &hops[len(hops)-1]; {
	case exit != nil:
		out := interfaceHop(l.Interfaces[exit.Port])
		out.LeavesNode = out.Kind != "port"
		hops = append(hops, out)
	case l.Looped:
		end.EndsIn = "a loop"
	case l.Opaque == "":
		end.EndsIn = l.stages.Describe(l.at(last), l.End.Table)
	}
	return hops
}

// translation returns what an end of a connection became, if it changed. The
// client's port is made up, so it is left out.
func translation(before, after netip.AddrPort) string {
	switch {
	case before == after:
		return ""
	case after.Port() == clientPort || after.Port() == anyPort:
		return after.Addr().String()
	}
	return endpoint.Format(after)
}

func interfaceHop(p topology.Interface) report.Hop {
	switch {
	case p.To != nil:
		return report.Hop{Kind: "tunnel", Name: p.To.String()}
	case p.IsTunnel():
		return report.Hop{Kind: "tunnel", Name: p.Name}
	case p.IsLocalnet():
		return report.Hop{Kind: "localnet", Name: p.Port.Option("network_name")}
	case p.Port != nil:
		return report.Hop{Kind: "port", Name: p.Port.Name}
	}
	return report.Hop{Kind: "port", Name: p.Name}
}
