package audit

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// compareTunnels requires the flow that takes packets in from each tunnel.
func (a *auditor) compareTunnels() {
	arrivals := map[uint16]bool{}
	named := false
	for _, f := range a.cookieless[0] {
		ofport, exact := f.Match.Exact(openflow.InPort.All())
		_, continues := nextTable(f)
		if exact && continues && !f.Match.Fixes(prerequisiteFields) {
			arrivals[uint16(ofport.Lo)] = true
		}
		named = named || f.Match.Opaque() != ""
	}
	for _, t := range a.sb.Tunnels {
		// A hardware switch's tunnel has a flow for each port instead.
		toVTEP := t.To != nil && t.To.VTEP
		if named || toVTEP {
			a.counts.PortsNotCompared++
			continue
		}
		a.counts.Ports++
		if !arrivals[t.OFPort] {
			a.add(difference{
				kind: report.PortFlowMissing, stage: "input", identity: t.Name, effect: nothingIn,
				subject:       fmt.Sprintf("tunnel %s to chassis %s", t.Name, t.ChassisName),
				problem:       fmt.Sprint("has no input flow from OpenFlow port ", t.OFPort),
				uninterpreted: uninterpreted(a.cookieless[0]...),
			})
		}
	}
}

// isRemote reports whether packets for p must be sent to another chassis.
func (a *auditor) isRemote(p *topology.Port) bool {
	switch {
	case p.Chassis == nil, p.Chassis == a.sb.Self, p.Standby, len(a.sb.ofports(p)) > 0, p.Option("redirect-type") != "":
		return false
	case p.IsContainer() && p.Tag() == 0:
		return false // no chassis makes flows for a container without a VLAN
	case p.Chassis.Remote && !a.sb.Self.Interconnects:
		return false
	}
	return p.Type == topology.VIF || p.Type == topology.Remote || p.IsGateway()
}

// tunnelsTo returns the OpenFlow ports that lead to a chassis, or [anyPort] if there should be one and only
// the node's own database could tell.
func (a *auditor) tunnelsTo(c *topology.Chassis) []uint16 {
	if !a.sb.knowsInterfaces && a.sb.Self.SharesZone(c) {
		return []uint16{anyPort}
	}
	return a.sb.TunnelsTo(c)
}

// usesTunnels reports whether packets for dp's remote ports surely go by tunnels. They go by a localnet port
// instead if this chassis maps its physical network.
func (a *auditor) usesTunnels(dp *topology.Datapath) bool {
	return !slices.ContainsFunc(dp.Localnets, func(p *topology.Port) bool {
		return !a.sb.knowsInterfaces || a.sb.isLocal(p) || a.sb.Mappings[p.Option("network_name")] != ""
	})
}

func (a *auditor) compareRemote(p *topology.Port) extent {
	where, tunnels := "is on chassis "+p.Chassis.Name, a.tunnelsTo(p.Chassis)
	byTunnel := func(f *openflow.Flow) bool { return mayShare(exits(f), tunnels) }
	byLocalnet := func(f *openflow.Flow) bool {
		return slices.ContainsFunc(p.Datapath.Localnets, func(localnet *topology.Port) bool {
			return sets(f, ovnflow.Outport, localnet.Key)
		})
	}
	switch {
	case slices.ContainsFunc(p.Datapath.Localnets, a.sb.isLocal):
		if len(tunnels) == 0 && a.sb.alwaysTunnels && !slices.ContainsFunc(a.outputFlows(p), byLocalnet) {
			return a.reportNoTunnel(p)
		}
		// A port that migrates is reached by tunnel even here, and every port is with the option always_tunnel.
		a.requireOutput(p, where+", and has no output flow to the physical network",
			func(f *openflow.Flow) bool { return byLocalnet(f) || byTunnel(f) })
	case !a.usesTunnels(p.Datapath):
		return skipped
	case len(tunnels) > 0:
		a.requireOutput(p, where+", and has no output flow to the tunnel", byTunnel)
	default:
		return a.reportNoTunnel(p)
	}
	if !a.sb.knowsInterfaces {
		return partlyCompared
	}
	return whollyCompared
}

func (a *auditor) reportNoTunnel(p *topology.Port) extent {
	if !a.sb.knowsInterfaces {
		return skipped
	}
	problem := fmt.Sprintf("is on chassis %s, and the bridge has no working tunnel to it", p.Chassis.Name)
	d := a.aboutPort(p, "tunnel", problem, nothingOut)
	d.remedy, d.present = report.CompareEncapsulations, true
	if !a.sb.Self.SharesZone(p.Chassis) {
		d.warning, d.problem = true, problem+", since their transport zones differ"
	}
	a.add(d)
	return whollyCompared
}
