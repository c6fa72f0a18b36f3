package delivery

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// remoteGatewayVIPs returns those that another node's gateway balances for clients outside, if this
// node has a backend whose replies do not get there. No client of this node would show that.
func (c *checker) remoteGatewayVIPs(f *follow.Follower) (targets []target) {
	for _, local := range c.pass.Datapaths {
		if len(local.Redirects) == 0 || len(local.Active) > 0 || len(local.Served) == 0 {
			continue
		}
		router := c.ByKey[local.Key]
		var outside []*class
		for _, u := range c.Uplinks(router) {
			outside = append(outside, &class{ipv6: u.Address.Addr().Is6(), uplink: u})
		}
		ways := wayBack{c, f, router, map[wayStart]*follow.Outcome{}}
		for _, v := range slices.Concat(local.Served...) {
			k := facing(outside, v.Addr.Addr())
			if k == nil || v.Refused() || !local.StandbyFor(v) || !c.pass.Target.Has(v) {
				continue
			}
			// The router's other VIPs are mostly for its own switches, which balance them too.
			hasVIP := func(pods *class) bool { return c.Serves(pods.datapath, v.ID) }
			if !k.uplink.Address.Contains(v.Addr.Addr()) && slices.ContainsFunc(c.classes, hasVIP) {
				continue
			}
			if fault := ways.faultOfAny(v.Usable, k.uplink); fault != nil {
				targets = append(targets, target{VIP: v, datapath: router, backends: v.Usable, ingressFault: fault})
			}
		}
	}
	return targets
}

// A wayBack follows packets from a router's backends to its gateway, once for each port.
type wayBack struct {
	*checker
	follower *follow.Follower
	router   *topology.Datapath
	faults   map[wayStart]*follow.Outcome
}

type wayStart struct {
	port *topology.Port
	to   *follow.Uplink
}

// faultOfAny returns nil unless the bridge fails to send a local backend's packets to the gateway's chassis.
func (w wayBack) faultOfAny(backends []netip.AddrPort, to *follow.Uplink) *follow.Outcome {
	for _, backend := range backends {
		for _, p := range w.Owners[backend.Addr()] {
			if p.Chassis != w.Self || !p.Datapath.Segment.HasRouter(w.router) {
				continue
			}
			start := wayStart{p, to}
			if _, done := w.faults[start]; !done {
				w.faults[start] = w.fault(w.HostAt(p, backend.Addr()), to)
			}
			if w.faults[start] != nil {
				return w.faults[start]
			}
		}
	}
	return nil
}

func (w wayBack) fault(from *follow.Host, to *follow.Uplink) *follow.Outcome {
	o := w.follower.Follow(follow.Connection{Client: from, To: follow.AnyPortOf(to.Hosts[0].Addr)})
	atGateway := o.Port != nil && o.Port == to.Gateway.Redirect
	if o.Status != follow.Broken || o.Layer != report.OpenFlow || !atGateway {
		return nil
	}
	return &follow.Outcome{
		Status: o.Status, Kind: report.ReplyLost, Layer: o.Layer, Remedy: o.Remedy, Flow: o.Flow,
		Cause: o.Cause, Symptom: "this node's backends cannot answer clients outside",
	}
}
