package delivery

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/report"
)

// unusablePort reports a backend's port that cannot receive.
func (n *network) unusablePort(owner *port) (o outcome, ok bool) {
	if owner == nil || owner.kind != vifPort {
		return o, false
	}
	plugged := n.carrier(owner).ofport != 0
	switch {
	case owner.disabled:
		return portDisabled(owner), true
	case owner.chassis != nil && (owner.chassis != n.self || plugged):
		return o, false
	case !plugged && owner.chassis == nil && !n.belongsHere(owner):
		return portUnbound(owner), true
	case plugged, n.carrier(owner).hasStaleInterface:
		return because(broken, "the port %s is plugged in, but ovn-controller has not claimed it", owner.name).
			fix("", report.LookAtClaim), true
	}
	return portUnplugged(owner), true
}

func portDisabled(p *port) outcome {
	o := because(broken, "the port %s is disabled", p.name)
	if p.kind != vifPort {
		return o.fix(report.Northbound, report.EnableLink(p.name))
	}
	return o.fix(report.Northbound, report.EnableBackendPort(p.name))
}

func routerPortDisabled(p *port) outcome {
	return because(broken, "the router port %s is disabled", p.name).
		fix(report.Northbound, report.EnableRouterPort(p.name))
}

func portUnplugged(p *port) outcome {
	return because(broken, "the port %s is not plugged in", p.name).fix("", report.PlugInPort)
}

// portUnbound is only a warning: the port is another node's concern.
func portUnbound(p *port) outcome {
	return because(suspect, "the port %s is bound to no chassis", p.name).fix("", report.LookAtOtherNode)
}

// portUnclaimed is only a warning: a parent may yet answer the router, and so claim it.
func portUnclaimed(virtual *port) outcome {
	return because(suspect, "no parent has claimed the virtual port %s", virtual.name).fix("", report.LookAtParents)
}

// noTunnel reports a port on a chassis to which there is no tunnel.
func (n *network) noTunnel(out *port) (o outcome, ok bool) {
	there := out.chassis
	if there.hasTunnel || n.anyTunnel || len(out.datapath.localnets) > 0 {
		return o, false
	}
	shared := slices.ContainsFunc(there.zones, func(zone string) bool { return slices.Contains(n.self.zones, zone) })
	if !shared && len(there.zones)+len(n.self.zones) > 0 {
		remedy := report.ShareTransportZone
		if len(there.zones) == 0 || len(n.self.zones) == 0 {
			remedy = report.LookAtTransportZones
		}
		const cause = "there is no tunnel to chassis %s, which shares no transport zone with this one"
		return because(broken, cause, there).fix("", remedy), true
	}
	return because(broken, "there is no tunnel to chassis %s", there).fix("", report.LookAtTunnel), true
}

func (n *network) unmapped(p *port) outcome {
	name := p.option("network_name")
	if name == "" {
		return because(broken, "the localnet port %s names no network", p.name).
			fix(report.Northbound, report.NameNetwork)
	}
	if bridge := n.mappings[name]; bridge != "" {
		return because(broken, "the network %s is mapped to the bridge %s, but %s has no patch port to it", name, bridge, p.name).fix("", report.CreateBridge)
	}
	return because(broken, "this node has no bridge mapping for %s, the network of %s", name, p.name).fix("", report.MapNetwork)
}

func (n *network) unboundGateway(p *port) outcome {
	if name := p.option("l3gateway-chassis"); name != "" && n.chassis[name] == nil {
		return because(broken, "the gateway of %s is bound nowhere: its chassis, %s, does not exist", routerOf(p), name).fix(report.Northbound, report.AssignGateway)
	}
	return because(broken, "the gateway of %s is bound nowhere", routerOf(p)).fix("", report.AssignGateway)
}
