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
	case !plugged && (owner.chassis == n.self || n.belongsHere(owner)):
		return portUnplugged(owner), true
	case plugged:
		return because(broken, "the port %s is plugged in, but ovn-controller has not claimed it", owner.name).fix("", report.LookAtClaim), true
	}
	return portUnbound(owner), true
}

func portDisabled(p *port) outcome {
	o := because(broken, "the port %s is disabled", p.name)
	if p.kind != vifPort {
		return o.fix(report.Northbound, report.EnableLink)
	}
	return o.fix(report.Northbound, report.EnableBackendPort)
}

func routerPortDisabled(p *port) outcome {
	return because(broken, "the router port %s is disabled", p.name).fix(report.Northbound, report.EnableRouterPort)
}

func portUnplugged(p *port) outcome {
	return because(broken, "the port %s is not plugged in", p.name).fix("", report.PlugInPort)
}

// portUnbound is only a warning: the port is another node's concern.
func portUnbound(p *port) outcome {
	return because(suspect, "the port %s is bound to no chassis", p.name).fix("", report.LookAtOtherNode)
}

// noTunnel reports a port on a chassis to which there is no tunnel.
func (n *network) noTunnel(out *port) (o outcome, ok bool) {
	there := out.chassis
	if there.hasTunnel || n.anyTunnel || len(out.datapath.localnets) > 0 {
		return o, false
	}
	shared := len(there.zones)+len(n.self.zones) == 0 || slices.ContainsFunc(there.zones, func(zone string) bool { return slices.Contains(n.self.zones, zone) })
	if !shared {
		return because(broken, "there is no tunnel to chassis %s, which shares no transport zone with this one", there).fix("", report.ShareTransportZone), true
	}
	return because(broken, "there is no tunnel to chassis %s", there).fix("", report.LookAtTunnel), true
}

func (n *network) unmapped(p *port) outcome {
	name := p.option("network_name")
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
