package audit

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// compareTunnels requires the flow that takes packets in from each tunnel.
func (a *auditor) compareTunnels() {
	arrivals := map[uint16]bool{}
	named := false
	for _, f := range a.unmarked[0] {
		ofport, exact := f.Match.Exact(openflow.InPort.All())
		_, goesOn := nextTable(f)
		if exact && goesOn && !f.Match.Fixes(prerequisiteFields) {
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
			a.reportTunnel(t)
		}
	}
}

// isRemote reports whether packets for p go through a tunnel to another chassis.
func (a *auditor) isRemote(p *topology.Port) bool {
	switch {
	case p.Chassis == nil, p.Chassis == a.sb.Self, p.Standby, len(a.sb.ofports(p)) > 0, p.Option("redirect-type") != "":
		return false
	case p.IsContainer() && p.Tag() == 0:
		return false // no node makes flows for a container without a VLAN
	case p.Chassis.Remote && !a.sb.Self.Interconnects:
		return false
	}
	return p.Type == topology.VIF || p.Type == topology.Remote || p.IsGateway()
}

func (a *auditor) compareRemote(p *topology.Port) {
	name, ofports := p.Chassis.Name, a.sb.TunnelsTo(p.Chassis)
	switch {
	case !a.sb.knowsInterfaces:
		a.counts.PortsNotCompared++
		return
	case len(ofports) == 0:
		a.reportNoTunnel(p, name, !a.sb.Self.SharesZone(p.Chassis))
	case !slices.ContainsFunc(a.outputFlows(p), func(f *openflow.Flow) bool {
		return outputs(f, func(ofport uint16) bool { return slices.Contains(ofports, ofport) })
	}):
		a.reportPort(p, "output", fmt.Sprintf("is on chassis %s, and has no output flow to the tunnel", name), nothingOut)
	}
	a.counts.Ports++
}
