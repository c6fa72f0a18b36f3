package audit

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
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
	vteps := map[string]bool{}
	for _, row := range a.sb.chassis {
		vteps[row.String("name")] = row.Get("other_config", "is-vtep") == "true"
	}
	for _, t := range a.tunnels {
		// A hardware switch's tunnel has a flow for each port instead.
		if named || vteps[t.chassis] {
			a.counts.PortsNotCompared++
			continue
		}
		a.counts.Ports++
		if !arrivals[t.ofport] {
			a.reportTunnel(t)
		}
	}
}

// isRemote reports whether packets for p go through a tunnel to another chassis.
func (a *auditor) isRemote(p *port) bool {
	chassis, bound := a.sb.chassis[p.row.String("chassis")]
	switch {
	case !bound, p.boundHere, p.standby, len(p.ofports) > 0, p.option("redirect-type") != "":
		return false
	case p.row.String("parent_port") != "" && p.row.Int("tag") == 0:
		return false // no node makes flows for a container without a VLAN
	case chassis.Get("other_config", "is-remote") == "true" && a.sb.self.Get("other_config", "is-interconn") != "true":
		return false
	}
	return slices.Contains([]string{"", "l3gateway", "chassisredirect", "remote"}, p.kind)
}

func (a *auditor) compareRemote(p *port) {
	chassis := a.sb.chassis[p.row.String("chassis")]
	name := chassis.String("name")
	ofports := slices.Concat(a.tunnelsTo[name], a.tunnelsTo[everyChassis])
	switch {
	case a.local == nil:
		a.counts.PortsNotCompared++
		return
	case len(ofports) == 0:
		a.reportNoTunnel(p, name, !shareZone(a.sb.self, chassis))
	case !slices.ContainsFunc(a.outputFlows(p), func(f *openflow.Flow) bool {
		return outputs(f, func(ofport uint16) bool { return slices.Contains(ofports, ofport) })
	}):
		a.reportPort(p, "output", fmt.Sprintf("is on chassis %s, and has no output flow to the tunnel", name), nothingOut)
	}
	a.counts.Ports++
}

// shareZone reports whether ovn-controller makes a tunnel between two chassis.
func shareZone(a, b ovsdb.Row) bool {
	zonesA, zonesB := a.Strings("transport_zones"), b.Strings("transport_zones")
	return len(zonesA)+len(zonesB) == 0 || slices.ContainsFunc(zonesA, func(zone string) bool { return slices.Contains(zonesB, zone) })
}
