package audit

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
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
				subject: fmt.Sprintf("tunnel %s to chassis %s", t.Name, t.ChassisName),
				problem: fmt.Sprint("has no input flow from OpenFlow port ", t.OFPort),
			})
		}
	}
}

// isRemote reports whether packets for p go through a tunnel to another chassis.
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

func (a *auditor) compareRemote(p *topology.Port) {
	if !a.sb.knowsInterfaces {
		a.counts.PortsNotCompared++
		return
	}
	a.counts.Ports++
	where := "is on chassis " + p.Chassis.Name
	if tunnels := a.sb.TunnelsTo(p.Chassis); len(tunnels) > 0 {
		a.requireOutput(p, where+", and has no output flow to the tunnel", func(f *openflow.Flow) bool {
			return outputs(f, func(ofport uint16) bool { return slices.Contains(tunnels, ofport) })
		})
		return
	}
	d := a.aboutPort(p, "tunnel", where+", and the bridge has no working tunnel to it", nothingOut)
	d.remedy, d.present = report.CompareEncapsulations, true
	if !a.sb.Self.SharesZone(p.Chassis) {
		d.warning, d.problem = true, d.problem+", since their transport zones differ"
	}
	a.add(d)
}
