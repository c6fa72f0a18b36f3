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
			plugged := len(a.sb.ofports(p)) > 0
			installed := a.sb.isLocal(p) || p.Type == topology.Localport
			switch {
			case plugged && p.Type == topology.VIF && p.Chassis == nil:
				d := a.aboutPort(p, "binding", "is plugged in, but ovn-controller has not claimed it", noTraffic)
				d.remedy, d.present = report.LookForPortInLog, true
				a.add(d)
			case plugged && installed:
				a.compareInterface(p)
			case installed && peersAgree(p) && a.sb.compared[p.Peer.Datapath]:
				a.comparePatch(p, p.Peer)
			case p.Type == topology.Redirect && p.Chassis == a.sb.Self:
				a.compareRedirect(p)
			case len(dp.Localnets) == 0 && a.isRemote(p):
				a.compareRemote(p)
			case p.Chassis == a.sb.Self || plugged:
				a.counts.PortsNotCompared++
			}
		}
	}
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
	if !slices.ContainsFunc(a.outputFlows(p), fits) {
		a.reportPort(p, "output", problem, nothingOut)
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

// isInterfaceOf returns a test for the OpenFlow ports that may be p's.
func (a *auditor) isInterfaceOf(p *topology.Port) func(uint16) bool {
	ofports := a.sb.ofports(p)
	return func(ofport uint16) bool { return slices.Contains(ofports, ofport) || slices.Contains(ofports, anyPort) }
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

func (a *auditor) compareInterface(p *topology.Port) {
	a.counts.Ports++
	input := func(f *openflow.Flow) bool {
		_, continues := nextTable(f)
		return comesFrom(f, a.isInterfaceOf(p)) && continues && enters(f, p)
	}
	if !slices.ContainsFunc(a.flowsOf(p), input) {
		a.reportInput(p)
	}
	a.requireOutput(p, "has no output flow to "+a.describeOFPort(p),
		func(f *openflow.Flow) bool { return !f.Match.Fixes(ethernetSource) && outputs(f, a.isInterfaceOf(p)) })
	a.compareLocalOutput(p)
	a.compareSecurity(p)
}

// mirrorInPlaceOf returns the port of a mirror that has p's input flow, or nil. OVN asks for a flow with the same
// match for a sink and for each port that mirrors to it, and installs that of the lowest UUID.
func (a *auditor) mirrorInPlaceOf(p *topology.Port) *topology.Port {
	takesInput := func(f *openflow.Flow) bool { return comesFrom(f, a.isInterfaceOf(p)) }
	for _, mirror := range a.sb.mirrors {
		if strings.HasSuffix(mirror.Name, "-"+p.Name) && slices.ContainsFunc(a.flowsOf(mirror), takesInput) {
			return mirror
		}
	}
	return nil
}

var ethernetSource = openflow.Fields("eth_src")

func (a *auditor) comparePatch(p, peer *topology.Port) {
	a.counts.Ports++
	a.requireOutput(p, fmt.Sprintf("has no flow into its peer %s on %s", peer.Name, peer.Datapath.Name),
		func(f *openflow.Flow) bool { return enters(f, peer) })
	a.compareLocalOutput(p)
}

func (a *auditor) compareRedirect(p *topology.Port) {
	distributed := p.Distributed
	if distributed == nil || distributed.Datapath != p.Datapath {
		a.counts.PortsNotCompared++
		return
	}
	a.counts.Ports++
	a.requireOutput(p, "has no flow to its gateway port "+distributed.Name,
		func(f *openflow.Flow) bool { return sets(f, ovnflow.Outport, distributed.Key) })
}

// compareLocalOutput requires the flows between a port's two pipelines.
func (a *auditor) compareLocalOutput(p *topology.Port) {
	flows, metadata := a.outputFlows(p), exactly(openflow.Metadata, p.Datapath.Key)
	output, input := metadata.And(exactly(ovnflow.Outport, p.Key)), metadata.And(exactly(ovnflow.Inport, p.Key))
	toEgress := firstFlow(flows, func(f *openflow.Flow) bool {
		_, continues := nextTable(f)
		staysLocal := continues && !outputs(f, func(uint16) bool { return true })
		return staysLocal && f.Match.Pattern().Equal(output) && int(f.Table) < a.sb.stages.Egress.First
	})
	if toEgress != nil {
		a.localOutput = toEgress
	} else if a.sb.stages.Egress.First != topology.NoTable {
		a.reportPort(p, "local output", "has no flow into the egress pipeline", nothingOut)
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
