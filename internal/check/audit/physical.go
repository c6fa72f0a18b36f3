package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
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
			installed := a.sb.here(p) || p.Type == topology.Localport
			switch {
			case plugged && p.Type == topology.VIF && p.Chassis == nil:
				a.reportUnclaimed(p)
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
		return !matches(f, outportRegister, p.Key) || !matches(f, openflow.Metadata, p.Datapath.Key)
	})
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
	ofport, exact := f.Match.Exact(openflow.InPort.All())
	return f.Table == 0 && (exact && accept(uint16(ofport.Lo)) || !exact && f.Match.Opaque() != "")
}

func (a *auditor) compareInterface(p *topology.Port) {
	a.counts.Ports++
	input := func(f *openflow.Flow) bool {
		_, goesOn := nextTable(f)
		return comesFrom(f, a.isInterfaceOf(p)) && goesOn && sets(f, openflow.Metadata, p.Datapath.Key) && sets(f, inportRegister, p.Key)
	}
	if !slices.ContainsFunc(a.flowsOf(p), input) {
		a.reportInput(p)
	}
	output := func(f *openflow.Flow) bool { return !f.Match.Fixes(ethernetSource) && outputs(f, a.isInterfaceOf(p)) }
	if !slices.ContainsFunc(a.outputFlows(p), output) {
		a.reportPort(p, "output", "has no output flow to "+a.describeOFPort(p), nothingOut)
	}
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
	crosses := func(f *openflow.Flow) bool {
		return sets(f, openflow.Metadata, peer.Datapath.Key) && sets(f, inportRegister, peer.Key)
	}
	if !slices.ContainsFunc(a.outputFlows(p), crosses) {
		a.reportPort(p, "output", fmt.Sprintf("has no flow into its peer %s on %s", peer.Name, peer.Datapath.Name), nothingOut)
	}
	a.compareLocalOutput(p)
}

func (a *auditor) compareRedirect(p *topology.Port) {
	distributed := p.Distributed
	if distributed == nil || distributed.Datapath != p.Datapath {
		a.counts.PortsNotCompared++
		return
	}
	a.counts.Ports++
	if !slices.ContainsFunc(a.outputFlows(p), func(f *openflow.Flow) bool { return sets(f, outportRegister, distributed.Key) }) {
		a.reportPort(p, "output", "has no flow to its gateway port "+distributed.Name, nothingOut)
	}
}

// compareLocalOutput requires the flows between a port's two pipelines.
func (a *auditor) compareLocalOutput(p *topology.Port) {
	flows := a.outputFlows(p)
	output := exactly(openflow.Metadata, p.Datapath.Key).And(exactly(outportRegister, p.Key))
	i := slices.IndexFunc(flows, func(f *openflow.Flow) bool {
		_, goesOn := nextTable(f)
		return goesOn && f.Match.Pattern().Equal(output) && int(f.Table) < a.egress.First && !outputs(f, func(uint16) bool { return true })
	})
	if i >= 0 {
		a.localOutput = flows[i]
	} else if a.egress.First != topology.NoTable {
		a.reportPort(p, "local output", "has no flow into the egress pipeline", nothingOut)
	}

	expect := func(name string, loss effect, flows []*openflow.Flow, is func(*openflow.Flow) bool) {
		kind := portFlow{stage: "loopback", name: fmt.Sprint(name, p.Type, p.IsContainer()), effect: loss}
		if i := slices.IndexFunc(flows, is); i >= 0 {
			a.releaseHas[kind] = flows[i].Table
		} else {
			a.lacking = append(a.lacking, lackingFlow{port: p, flow: kind, problem: "lacks its " + name + " flow"})
		}
	}
	expect("loopback check", effect{text: "a packet can return to the port that it came from"}, flows, func(f *openflow.Flow) bool {
		return matches(f, inportRegister, p.Key)
	})
	expect("loopback output", effect{"answers from OVN itself, as to ARP, can be dropped", failsClosed}, flows, savesInPort)
	input := exactly(openflow.Metadata, p.Datapath.Key).And(exactly(inportRegister, p.Key))
	expect("conntrack zone lookup", effect{text: "ICMP errors about its packets can be dropped"}, a.flowsOf(p), func(f *openflow.Flow) bool {
		table, goesOn := nextTable(f)
		return goesOn && int(table) == a.ingress.First && f.Match.Pattern().Equal(input)
	})
}
