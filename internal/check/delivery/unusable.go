package delivery

import (
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// unusablePort reports a backend's port that cannot receive.
func (c *checker) unusablePort(owner *topology.Port) (o outcome, ok bool) {
	if owner == nil || owner.Type != topology.VIF {
		return o, false
	}
	plugged := owner.Carrier().OFPort() != 0
	switch {
	case owner.Disabled:
		return portDisabled(owner), true
	case owner.Chassis == c.Self && c.linkIsDown(owner):
		return because(broken, "the link of the port %s is down", owner.Name).fix("", report.LookAtLink), true
	case c.isElsewhere(owner), owner.Chassis != nil && plugged:
		return o, false
	case !plugged && owner.Chassis == nil && !c.BelongsHere(owner):
		return portUnbound(owner), true
	case plugged, owner.Carrier().HasStaleInterface:
		return because(broken, "the port %s is plugged in, but ovn-controller has not claimed it", owner.Name).
			fix("", report.LookAtClaim), true
	}
	return portUnplugged(owner), true
}

// linkIsDown passes over a port that is not up yet, whose pod is still starting.
func (c *checker) linkIsDown(p *topology.Port) bool {
	return c.Interfaces[p.Carrier().OFPort()].LinkDown && !p.IsDown()
}

func portDisabled(p *topology.Port) outcome {
	o := because(broken, "the port %s is disabled", p.Name)
	if p.Type != topology.VIF {
		return o.fix(report.Northbound, report.EnableLink(p.Name))
	}
	return o.fix(report.Northbound, report.EnableBackendPort(p.Name))
}

func routerPortDisabled(p *topology.Port) outcome {
	return because(broken, "the router port %s is disabled", p.Name).
		fix(report.Northbound, report.EnableRouterPort(p.Name)).at(p.Datapath)
}

func portUnplugged(p *topology.Port) outcome {
	return because(broken, "the port %s is not plugged in", p.Name).fix("", report.PlugInPort)
}

// portUnbound is only a warning: the port is another node's concern.
func portUnbound(p *topology.Port) outcome {
	return because(suspect, "the port %s is bound to no chassis", p.Name).fix("", report.LookAtOtherNode)
}

// portUnclaimed is only a warning: a parent may yet answer the router, and so claim it.
func portUnclaimed(virtual *topology.Port) outcome {
	return because(suspect, "no parent has claimed the virtual port %s", virtual.Name).fix("", report.LookAtParents)
}

// noTunnel reports a port on a chassis to which there is no tunnel.
func (c *checker) noTunnel(out *topology.Port) (o outcome, ok bool) {
	there := out.Chassis
	if len(c.TunnelsTo(there)) > 0 || len(out.Datapath.Localnets) > 0 {
		return o, false
	}
	if !there.SharesZone(c.Self) {
		remedy := report.ShareTransportZone
		if len(there.TransportZones) == 0 || len(c.Self.TransportZones) == 0 {
			remedy = report.LookAtTransportZones
		}
		const cause = "there is no tunnel to chassis %s, which shares no transport zone with this one"
		return because(broken, cause, there).fix("", remedy), true
	}
	return because(broken, "there is no tunnel to chassis %s", there).fix("", report.LookAtTunnel), true
}

func (c *checker) unmapped(p *topology.Port) outcome {
	name := p.Option("network_name")
	if name == "" {
		return because(broken, "the localnet port %s names no network", p.Name).
			fix(report.Northbound, report.NameNetwork)
	}
	if bridge := c.Mappings[name]; bridge != "" {
		const cause = "the network %s is mapped to the bridge %s, but %s has no patch port to it"
		return because(broken, cause, name, bridge, p.Name).fix("", report.CreateBridge)
	}
	return because(broken, "this node has no bridge mapping for %s, the network of %s", name, p.Name).
		fix("", report.MapNetwork)
}

func (c *checker) unboundGateway(p *topology.Port) outcome {
	if name := p.Option("l3gateway-chassis"); name != "" && c.Chassis[name] == nil {
		return because(broken, "the gateway of %s is bound nowhere: its chassis, %s, does not exist", p.Router(), name).
			fix(report.Northbound, report.AssignGateway)
	}
	return because(broken, "the gateway of %s is bound nowhere", p.Router()).fix("", report.AssignGateway)
}
