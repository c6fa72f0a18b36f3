package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// comparePorts requires the flows that take packets in from each port, and out to it.
func (a *auditor) comparePorts() {
	for _, dp := range a.sb.datapaths {
		if !dp.local {
			continue
		}
		bridged := slices.ContainsFunc(dp.ports, func(p *port) bool { return p.kind == "localnet" })
		for _, p := range dp.ports {
			peer := a.sb.peer(p)
			switch {
			case p.unclaimed:
				a.reportUnclaimed(p)
			case len(p.ofports) > 0 && (p.here() || p.kind == "localport"):
				a.compareInterface(p)
			case peer != nil && p.here() && peer.datapath.local:
				a.comparePatch(p, peer)
			case p.kind == "chassisredirect" && p.boundHere:
				a.compareRedirect(p)
			case !bridged && a.isRemote(p):
				a.compareRemote(p)
			case p.boundHere || len(p.ofports) > 0:
				a.counts.PortsNotCompared++
			}
		}
	}
}

func (a *auditor) flowsOf(p *port) []*openflow.Flow { return a.physical[cookie(p.row.UUID)] }

// outputFlows returns p's flows that match it as the output port.
func (a *auditor) outputFlows(p *port) []*openflow.Flow {
	return slices.DeleteFunc(slices.Clone(a.flowsOf(p)), func(f *openflow.Flow) bool {
		return !matches(f, outportRegister, uint64(p.key)) || !matches(f, openflow.Metadata, p.datapath.key)
	})
}

func (p *port) hasOFPort(ofport uint16) bool {
	return slices.Contains(p.ofports, ofport) || slices.Contains(p.ofports, anyPort)
}

func (p *port) describeOFPort() string {
	if p.ofports[0] == anyPort {
		return "its interface"
	}
	return fmt.Sprint("OpenFlow port ", p.ofports[0])
}

// comesFrom reports whether f is for packets from a port that accept takes. A
// dump that gives the port by its name leaves the match opaque.
func comesFrom(f *openflow.Flow, accept func(ofport uint16) bool) bool {
	ofport, exact := f.Match.Exact(openflow.InPort.All())
	return f.Table == 0 && (exact && accept(uint16(ofport.Lo)) || !exact && f.Match.Opaque() != "")
}

func (a *auditor) compareInterface(p *port) {
	a.counts.Ports++
	input := func(f *openflow.Flow) bool {
		_, goesOn := nextTable(f)
		return comesFrom(f, p.hasOFPort) && goesOn && sets(f, openflow.Metadata, p.datapath.key) && sets(f, inportRegister, uint64(p.key))
	}
	if !slices.ContainsFunc(a.flowsOf(p), input) {
		a.reportInput(p)
	}
	output := func(f *openflow.Flow) bool { return !f.Match.Fixes(ethernetSource) && outputs(f, p.hasOFPort) }
	if !slices.ContainsFunc(a.outputFlows(p), output) {
		a.reportPort(p, "output", "has no output flow to "+p.describeOFPort(), nothingOut)
	}
	a.compareLocalOutput(p)
	a.compareSecurity(p)
}

// mirrorInPlaceOf returns the port of a mirror that has p's input flow, or nil. OVN asks for a flow with the same
// match for a sink and for each port that mirrors to it, and installs that of the lowest UUID.
func (a *auditor) mirrorInPlaceOf(p *port) *port {
	takesInput := func(f *openflow.Flow) bool { return comesFrom(f, p.hasOFPort) }
	for _, mirror := range a.sb.mirrors {
		if strings.HasSuffix(mirror.name, "-"+p.name) && slices.ContainsFunc(a.flowsOf(mirror), takesInput) {
			return mirror
		}
	}
	return nil
}

var ethernetSource = openflow.Fields("eth_src")

func (a *auditor) comparePatch(p, peer *port) {
	a.counts.Ports++
	crosses := func(f *openflow.Flow) bool {
		return sets(f, openflow.Metadata, peer.datapath.key) && sets(f, inportRegister, uint64(peer.key))
	}
	if !slices.ContainsFunc(a.outputFlows(p), crosses) {
		a.reportPort(p, "output", fmt.Sprintf("has no flow into its peer %s on %s", peer.name, peer.datapath.name), nothingOut)
	}
	a.compareLocalOutput(p)
}

func (a *auditor) compareRedirect(p *port) {
	distributed := a.sb.ports[p.option("distributed-port")]
	if distributed == nil || distributed.datapath != p.datapath {
		a.counts.PortsNotCompared++
		return
	}
	a.counts.Ports++
	if !slices.ContainsFunc(a.outputFlows(p), func(f *openflow.Flow) bool { return sets(f, outportRegister, uint64(distributed.key)) }) {
		a.reportPort(p, "output", "has no flow to its gateway port "+distributed.name, nothingOut)
	}
}

// compareLocalOutput requires the flows between a port's two pipelines.
func (a *auditor) compareLocalOutput(p *port) {
	flows := a.outputFlows(p)
	output := exactly(openflow.Metadata, p.datapath.key).And(exactly(outportRegister, uint64(p.key)))
	i := slices.IndexFunc(flows, func(f *openflow.Flow) bool {
		_, goesOn := nextTable(f)
		return goesOn && f.Match.Pattern().Equal(output) && int(f.Table) < a.egress.first && !outputs(f, func(uint16) bool { return true })
	})
	if i >= 0 {
		a.localOutput = flows[i]
	} else if a.egress.first != noTable {
		a.reportPort(p, "local output", "has no flow into the egress pipeline", nothingOut)
	}

	expect := func(name string, loss effect, flows []*openflow.Flow, is func(*openflow.Flow) bool) {
		kind := portFlow{stage: "loopback", name: fmt.Sprint(name, p.kind, p.row.String("parent_port") != ""), effect: loss}
		if i := slices.IndexFunc(flows, is); i >= 0 {
			a.releaseHas[kind] = flows[i].Table
		} else {
			a.lacking = append(a.lacking, lackingFlow{port: p, flow: kind, problem: "lacks its " + name + " flow"})
		}
	}
	expect("loopback check", effect{text: "a packet can return to the port that it came from"}, flows, func(f *openflow.Flow) bool {
		return matches(f, inportRegister, uint64(p.key))
	})
	expect("loopback output", effect{"answers from OVN itself, as to ARP, can be dropped", failsClosed}, flows, savesInPort)
	input := exactly(openflow.Metadata, p.datapath.key).And(exactly(inportRegister, uint64(p.key)))
	expect("conntrack zone lookup", effect{text: "ICMP errors about its packets can be dropped"}, a.flowsOf(p), func(f *openflow.Flow) bool {
		table, goesOn := nextTable(f)
		return goesOn && int(table) == a.ingress.first && f.Match.Pattern().Equal(input)
	})
}
