package follow

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// UnusablePort reports a backend's port that cannot receive.
func (n *Node) UnusablePort(owner *topology.Port) (o Outcome, ok bool) {
	if owner == nil || owner.Type != topology.VIF {
		return o, false
	}
	plugged := owner.Carrier().OFPort() != 0
	switch {
	case owner.Disabled:
		return portDisabled(owner), true
	case owner.Chassis == n.Self && n.linkIsDown(owner):
		return because(Broken, "the link of the port %s is down", owner.Name).
			fix(report.NodeSetUp, report.LookAtLink).by(owner), true
	case n.isElsewhere(owner), owner.Chassis != nil && plugged:
		return o, false
	case owner.Carrier().Mislabelled != "":
		return portMislabelled(owner.Carrier()).by(owner), true
	case !plugged && owner.Chassis == nil && !n.BelongsHere(owner):
		return portUnbound(owner), true
	case plugged, owner.Carrier().HasStaleInterface:
		return because(Broken, "the port %s is plugged in, but ovn-controller has not claimed it", owner.Name).
			fix(report.NodeSetUp, report.LookAtClaim).by(owner), true
	}
	return portUnplugged(owner), true
}

// linkIsDown passes over a port that is not up yet, whose pod is still starting.
func (n *Node) linkIsDown(p *topology.Port) bool {
	return n.Interfaces[p.Carrier().OFPort()].LinkDown && !p.IsDown()
}

func portDisabled(p *topology.Port) Outcome {
	o := because(Broken, "the port %s is disabled", p.Name).by(p)
	if p.Type != topology.VIF {
		return o.fix(report.Northbound, report.EnableLink(p.Name))
	}
	return o.fix(report.Northbound, report.EnableBackendPort(p.Name))
}

func routerPortDisabled(p *topology.Port) Outcome {
	return because(Broken, "the router port %s is disabled", p.Name).
		fix(report.Northbound, report.EnableRouterPort(p.Name)).at(p.Datapath)
}

func portUnplugged(p *topology.Port) Outcome {
	return because(Broken, "the port %s is not plugged in", p.Name).fix(report.NodeSetUp, report.PlugInPort).by(p)
}

func portMislabelled(p *topology.Port) Outcome {
	return because(Broken, "the interface %s does not have the port %s as its iface-id", p.Mislabelled, p.Name).
		fix(report.NodeSetUp, report.LabelInterface(p.Mislabelled, p.Name))
}

// portUnbound is only a warning: the port is another node's concern.
func portUnbound(p *topology.Port) Outcome {
	if p.Home != nil {
		return because(Lost, "the port %s is bound to no chassis, and belongs on %s", p.Name, p.Home).
			fix(report.NodeSetUp, report.CheckItsNode(p.Home.String())).by(p)
	}
	return because(Lost, "the port %s is bound to no chassis", p.Name).
		fix(report.NodeSetUp, report.LookAtOtherNode).by(p)
}

// blameHome lets the node that should have an unbound port say why it does not.
func (f *Follower) blameHome(o Outcome) Outcome {
	if o.Status != Lost || o.Port == nil || o.Port.Home == nil {
		return o
	}
	home := f.nodeOf(o.Port.Home)
	if home == nil {
		o.WantsNode = o.Port.Home.String()
		return o
	}
	if why, unusable := home.UnusablePort(home.Ports[o.Port.Name]); unusable && why.Status == Broken {
		o.Status, o.AtFault = Broken, home
		o.Cause = why.Cause
		return o.fix(why.Layer, why.Remedy)
	}
	return o
}

// portUnclaimed is only a doubt while a parent may yet answer the router, and so claim it.
func (n *Node) portUnclaimed(virtual *topology.Port) Outcome {
	o := because(Doubtful, "no parent has claimed the virtual port %s", virtual.Name).
		fix(report.Southbound, report.LookAtParents)
	parents := n.BoundParents(virtual)
	mayClaim := func(parent *topology.Port) bool {
		claim := parent.Claim(virtual)
		return claim.MAC == 0 || parent.Admits(claim)
	}
	switch {
	case len(parents) == 0:
		return o.with(Lost)
	case slices.ContainsFunc(parents, mayClaim):
		return o
	}
	const cause = "the port security of %s does not admit the address of the virtual port %s"
	parent := parents[0]
	return because(Lost, cause, parent.Name, virtual.Name).
		fix(report.Northbound, report.AdmitAddress(parent.Name, parent.EntryAdmitting(parent.Claim(virtual))))
}

// noTunnel reports a port on a chassis to which there is no tunnel.
func (n *Node) noTunnel(out *topology.Port) (o Outcome, ok bool) {
	there := out.Chassis
	if len(n.TunnelsTo(there)) > 0 || len(out.Datapath.Localnets) > 0 {
		return o, false
	}
	return n.lacksTunnel(there), true
}

func (n *Node) lacksTunnel(there *topology.Chassis) Outcome {
	if !there.SharesZone(n.Self) {
		remedy := report.ShareTransportZone
		if len(there.TransportZones) == 0 || len(n.Self.TransportZones) == 0 {
			remedy = report.LookAtTransportZones
		}
		const cause = "there is no tunnel to chassis %s, which shares no transport zone with this one"
		return because(Broken, cause, there).fix(report.NodeSetUp, remedy)
	}
	return because(Broken, "there is no tunnel to chassis %s", there).fix(report.NodeSetUp, report.LookAtTunnel)
}

func (n *Node) unmapped(p *topology.Port) Outcome {
	name := p.Option("network_name")
	if name == "" {
		return because(Broken, "the localnet port %s names no network", p.Name).
			fix(report.Northbound, report.NameNetwork)
	}
	if bridge := n.Mappings[name]; bridge != "" {
		const cause = "the network %s is mapped to the bridge %s, but %s has no patch port to it"
		return because(Broken, cause, name, bridge, p.Name).fix(report.NodeSetUp, report.CreateBridge)
	}
	return because(Broken, "this node has no bridge mapping for %s, the network of %s", name, p.Name).
		fix(report.NodeSetUp, report.MapNetwork)
}

func (n *Node) unboundGateway(p *topology.Port) Outcome {
	if name := p.Option("l3gateway-chassis"); name != "" && n.Chassis[name] == nil {
		return because(Broken, "the gateway of %s is bound nowhere: its chassis, %s, does not exist", p.Router(), name).
			fix(report.Northbound, report.AssignGateway).by(p)
	}
	return because(Broken, "the gateway of %s is bound nowhere", p.Router()).
		fix(report.Northbound, report.AssignGateway).by(p)
}
