package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// comparePorts requires the flows that take packets in from each port, and out to it.
func (a *auditor) comparePorts() {
	for _, dp := range a.sb.Datapaths {
		if !a.sb.compared[dp] {
			continue
		}
		for _, p := range dp.Ports {
			switch a.comparePort(p) {
			case whollyCompared:
				a.counts.Ports++
				a.sawPort = true
			case partlyCompared:
				a.counts.PortsNotCompared++
				a.sawPort = true
			case skipped:
				a.counts.PortsNotCompared++
			case needsNoFlows:
			}
		}
	}
}

// An extent is how far a port was compared.
type extent uint8

const (
	needsNoFlows extent = iota
	skipped
	partlyCompared
	whollyCompared
)

func (a *auditor) comparePort(p *topology.Port) extent {
	plugged := len(a.sb.ofports(p)) > 0
	installed := a.sb.isLocal(p) || p.Type == topology.Localport || p.Type == topology.L2Gateway
	switch {
	case plugged && p.Type == topology.VIF && p.Chassis == nil:
		d := a.aboutPort(p, "binding", "is plugged in, but ovn-controller has not claimed it", noTraffic)
		d.remedy, d.present = report.LookForPortInLog, true
		a.add(d)
		return whollyCompared
	case plugged && installed:
		return a.compareInterface(p)
	case installed && peersAgree(p) && a.sb.compared[p.Peer.Datapath]:
		a.requireOutput(p, fmt.Sprintf("has no flow into its peer %s on %s", p.Peer.Name, p.Peer.Datapath.Name),
			func(f *openflow.Flow) bool { return enters(f, p.Peer) })
		a.compareLocalOutput(p)
		return whollyCompared
	case p.Chassis == a.sb.Self && p.Distributed != nil && p.Distributed.Datapath == p.Datapath:
		a.requireOutput(p, "has no flow to its gateway port "+p.Distributed.Name,
			func(f *openflow.Flow) bool { return sets(f, ovnflow.Outport, p.Distributed.Key) })
		return whollyCompared
	case a.isRemote(p):
		return a.compareRemote(p)
	case p.Chassis != nil, plugged, p.Peer != nil && len(a.flowsOf(p)) > 0:
		return skipped
	}
	return needsNoFlows
}

func (a *auditor) flowsOf(p *topology.Port) []*openflow.Flow { return a.physical[uint32(p.Cookie)] }

// outputFlows returns p's flows that match it as the output port.
func (a *auditor) outputFlows(p *topology.Port) []*openflow.Flow {
	return slices.DeleteFunc(slices.Clone(a.flowsOf(p)), func(f *openflow.Flow) bool {
		return !matches(f, ovnflow.Outport, p.Key) || !matches(f, openflow.Metadata, p.Datapath.Key)
	})
}

// requireOutput reports a problem unless one of p's output flows fits.
func (a *auditor) requireOutput(p *topology.Port, problem string, fits func(*openflow.Flow) bool) {
	if flows := a.outputFlows(p); !slices.ContainsFunc(flows, fits) {
		a.reportPort(p, "output", problem, nothingOut, flows)
	}
}

// enters reports whether f makes p the packet's input port.
func enters(f *openflow.Flow, p *topology.Port) bool {
	return sets(f, openflow.Metadata, p.Datapath.Key) && sets(f, ovnflow.Inport, p.Key)
}

// peersAgree reports whether the two ends of a patch name each other, and are of one type.
func peersAgree(p *topology.Port) bool {
	return p.Peer != nil && p.Peer.Peer == p && p.Peer.Type == p.Type
}

func (a *auditor) describeOFPort(p *topology.Port) string {
	if a.sb.ofports(p)[0] == anyPort {
		return "its interface"
	}
	return fmt.Sprint("OpenFlow port ", a.sb.ofports(p)[0])
}

// comesFrom reports whether f is for packets from a port that accept takes. A
// dump that gives the port by its name leaves the match opaque.
func comesFrom(f *openflow.Flow, accept func(ofport uint16) bool) bool {
	if ofport, exact := f.Match.Exact(openflow.InPort.All()); exact {
		return f.Table == 0 && accept(uint16(ofport.Lo))
	}
	return f.Table == 0 && f.Match.Opaque() != ""
}

func (a *auditor) compareInterface(p *topology.Port) extent {
	a.compareInput(p)
	a.requireOutput(p, "has no output flow to "+a.describeOFPort(p),
		func(f *openflow.Flow) bool {
			return !f.Match.Fixes(ethernetSource) && mayShare(exits(f), a.sb.ofports(p))
		})
	a.compareLocalOutput(p)
	if understood := a.compareSecurity(p); !understood || !a.sb.knowsInterfaces {
		return partlyCompared
	}
	return whollyCompared
}

// inputFlows returns those of the flows that are for any packet from p's interface, whatever its VLAN.
func (a *auditor) inputFlows(p *topology.Port, flows []*openflow.Flow) []*openflow.Flow {
	return slices.DeleteFunc(slices.Clone(flows), func(f *openflow.Flow) bool {
		fromPort := comesFrom(f, func(ofport uint16) bool { return mayShare([]uint16{ofport}, a.sb.ofports(p)) })
		return !fromPort || f.Match.Fixes(conjunctionID) || f.Match.Fixes(prerequisiteFields)
	})
}

// compareInput requires a flow for each kind of frame that is p's. A flat physical network has two.
func (a *auditor) compareInput(p *topology.Port) {
	const tagged = 0x1000 // the bit of vlan_tci that says that there is a VLAN header
	flows := a.inputFlows(p, a.flowsOf(p))
	accepts := func(tci uint16) bool {
		return slices.ContainsFunc(flows, func(f *openflow.Flow) bool {
			return f.Match.Overlaps(exactly(openflow.VLANTCI, uint64(tci))) && staysInOVN(f) && enters(f, p)
		})
	}
	physical := p.Type == topology.Localnet || p.Type == topology.L2Gateway
	flat := physical && p.Tag() == 0
	var tci uint16
	if p.Tag() > 0 {
		tci = tagged | p.Tag()
	}
	switch own, priorityTagged := accepts(tci), flat && accepts(tagged); {
	case !own && priorityTagged:
		a.reportInput(p, " for untagged frames", flows)
	case !own:
		a.reportInput(p, "", flows)
	case flat && !priorityTagged:
		a.reportInput(p, " for frames with a VLAN header", flows)
	}
}

// mirrorInPlaceOf returns the port of a mirror that has p's input flow, or nil. OVN asks for a flow with the same
// match for a sink and for each port that mirrors to it, and installs that of the lowest UUID.
func (a *auditor) mirrorInPlaceOf(p *topology.Port) *topology.Port {
	for _, mirror := range a.sb.mirrors {
		if strings.HasSuffix(mirror.Name, "-"+p.Name) && len(a.inputFlows(p, a.flowsOf(mirror))) > 0 {
			return mirror
		}
	}
	return nil
}

var ethernetSource = openflow.Fields("eth_src")

// compareLocalOutput requires the flows between a port's two pipelines.
func (a *auditor) compareLocalOutput(p *topology.Port) {
	flows, metadata := a.outputFlows(p), exactly(openflow.Metadata, p.Datapath.Key)
	output, input := metadata.And(exactly(ovnflow.Outport, p.Key)), metadata.And(exactly(ovnflow.Inport, p.Key))
	toEgress := firstFlow(flows, func(f *openflow.Flow) bool {
		_, continues := nextTable(f)
		staysLocal := continues && len(exits(f)) == 0
		return staysLocal && f.Match.Pattern().Equal(output) && int(f.Table) < a.sb.stages.Egress.First
	})
	if toEgress != nil {
		a.localOutput = toEgress
	} else if a.sb.stages.Egress.First != topology.NoTable {
		a.reportPort(p, "local output", "has no flow into the egress pipeline", nothingOut, flows)
	}

	expect := func(name string, found *openflow.Flow, loss effect) {
		kind := portFlow{stage: "loopback", name: fmt.Sprint(name, p.Type, p.IsContainer()), effect: loss}
		if found != nil {
			a.seenOnPorts[kind] = found.Table
		} else {
			a.lacking = append(a.lacking, lackingFlow{port: p, flow: kind, problem: "lacks its " + name + " flow"})
		}
	}
	expect("loopback check", firstFlow(flows, func(f *openflow.Flow) bool { return matches(f, ovnflow.Inport, p.Key) }),
		effect{text: "a packet can return to the port that it came from"})
	expect("loopback output", firstFlow(flows, savesInPort),
		effect{"answers from OVN itself, as to ARP, can be dropped", failsClosed})
	expect("conntrack zone lookup", firstFlow(a.flowsOf(p), func(f *openflow.Flow) bool {
		table, continues := nextTable(f)
		return continues && int(table) == a.sb.stages.Ingress.First && f.Match.Pattern().Equal(input)
	}), effect{text: "ICMP errors about its packets can be dropped"})
}
