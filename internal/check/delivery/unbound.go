package delivery

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// unboundGatewayVIPs returns those of this node's gateway, if that is bound nowhere.
// No database says whose such a gateway was, but it is this node's if the
// pods' packets to the outside end there. VIPs that the pods' own switch serves are left
// out, unless they are on the outside subnet.
func (c *checker) unboundGatewayVIPs(f *follow.Follower) (targets []target) {
	isUnbound := func(p *topology.Port) bool { return p.ChassisPort().Chassis == nil }
	facesOutside := func(p *topology.Port) bool { return isUnbound(p) && len(p.Peer.Datapath.Localnets) > 0 }
	for _, router := range c.Datapaths {
		if !router.Router || !slices.ContainsFunc(router.Links, facesOutside) {
			continue
		}
		var outside []*class
		faults := map[*class]*follow.Outcome{}
		for _, u := range c.Uplinks(router) {
			k := &class{ipv6: u.Address.Addr().Is6(), uplink: u}
			if faults[k] = c.endsAtGateway(f, k); isUnbound(u.Gateway) && faults[k] != nil {
				outside = append(outside, k)
			}
		}
		for _, lb := range router.Intent.LoadBalancers {
			for _, v := range c.pass.VIPs[lb] {
				k := facing(outside, v.Addr.Addr())
				if k == nil || len(v.Usable) == 0 || !v.Addr.IsValid() || v.Refused() || !c.pass.Target.Has(v) {
					continue
				}
				hasVIP := func(pods *class) bool { return len(pods.clients) > 0 && c.Serves(pods.datapath, v.ID) }
				if k.uplink.Address.Contains(v.Addr.Addr()) || !slices.ContainsFunc(c.classes, hasVIP) {
					t := target{VIP: v, datapath: router, backends: v.Usable, ingressFault: faults[k]}
					targets = append(targets, t)
				}
			}
		}
	}
	return targets
}

// endsAtGateway returns the fault if a pod's packet to the hosts outside ends at their router's unbound port, or nil.
func (c *checker) endsAtGateway(f *follow.Follower, outside *class) *follow.Outcome {
	host := outside.uplink.Hosts[0].Addr
	for _, k := range ofFamily(c.classes, host) {
		if len(k.clients) == 0 {
			continue
		}
		o := f.Follow(follow.Connection{Client: k.clients[0], To: follow.AnyPortOf(host)})
		p := o.Port
		if o.Status == follow.Broken && p != nil && p.IsGateway() && p.Router() == outside.uplink.Gateway.Datapath {
			return &follow.Outcome{
				Status: o.Status, Kind: report.VIPUnreachable, Cause: o.Cause, Layer: o.Layer, Remedy: o.Remedy,
			}
		}
	}
	return nil
}

// unconnectedGateway returns the fault if a router's gateway port here seems to have lost its switch, or nil.
func (c *checker) unconnectedGateway(router *topology.Datapath) *follow.Outcome {
	for _, p := range router.Unconnected {
		awaitsIt := func(d *topology.Datapath) bool { return mayAwait(d, p) }
		if bound := p.ChassisPort(); bound.IsGateway() && bound.Chassis == c.Self && slices.ContainsFunc(c.Datapaths, awaitsIt) {
			return &follow.Outcome{
				Status: follow.Lost, Kind: report.VIPUnreachable, Layer: report.Northbound, Remedy: report.ConnectRouterPort,
				Cause: "no switch or router is connected to the gateway port " + p.Name,
			}
		}
	}
	return nil
}

// mayAwait reports whether a switch is a physical network without a router, or has another router on a port's subnet.
func mayAwait(d *topology.Datapath, routerPort *topology.Port) bool {
	isOnLink := func(a topology.Address) bool { return !a.Addr().IsLinkLocalUnicast() && d.Segment.OnLink(a.Addr()) }
	return len(d.Localnets) > 0 && len(d.Segment.RouterPorts) == 0 || slices.ContainsFunc(routerPort.Addresses, isOnLink)
}
