// Package audit holds all of the integration bridge against the southbound
// database. It does not repeat ovn-controller's work: it compares matches and
// few actions, and counts what its rules cannot decide as not compared.
package audit

import (
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A node is what an audit reads. Its northbound and local databases may be nil.
type node struct {
	southbound, northbound, local *ovsdb.Snapshot
	bridge                        *openflow.Bridge
	bridgeName, chassis           string
	// datapaths are the keys of those that the node must install.
	datapaths []uint64
}

// An auditor is one comparison.
type auditor struct {
	node
	sb *southbound

	ingress, egress pipeline
	tunnels         []tunnel
	tunnelsTo       map[string][]uint16 // by chassis
	plugged         map[uint16]bool     // the OpenFlow ports of logical ports
	hasEVPN         bool

	// The flows, sorted by what they were made from.
	levels   map[levelKey]*level         // logical flows
	physical map[uint32][]*openflow.Flow // other rows, by cookie
	unmarked [256][]*openflow.Flow       // no row, by table
	// localOutput is any port's flow into the egress pipeline.
	localOutput *openflow.Flow

	// releaseHas has the table of each kind of flow that some port has. The
	// lacking ones wait until all ports have been seen.
	releaseHas map[portFlow]uint8
	lacking    []lackingFlow

	differences []difference
	counts      report.Audit

	// These are made for the first difference that needs them.
	origins    func() *origins
	stageNames map[stageKey]string
}

func compare(n node) ([]difference, report.Audit) {
	a := newAuditor(n)
	a.findPipelines()
	a.sortFlows()
	a.findOutputTables()
	a.findEmptyDatapaths()
	a.compareLogicalFlows()
	a.withdrawEffects()
	a.comparePorts()
	a.reportLacking()
	a.compareTunnels()
	a.compareMulticast()
	a.compareNeighbours()
	a.compareDefaults()
	a.counts.LogicalFlows += a.counts.LogicalFlowsNotCompared
	a.counts.Ports += a.counts.PortsNotCompared
	return a.differences, a.counts
}

func newAuditor(n node) *auditor {
	sb := newSouthbound(n.southbound, n.chassis, n.datapaths)
	a := &auditor{
		node: n, sb: sb, origins: sync.OnceValue(func() *origins { return newOrigins(n.northbound) }),
		tunnels: sb.plug(n.local, n.bridgeName), tunnelsTo: map[string][]uint16{}, plugged: map[uint16]bool{},
		hasEVPN: slices.ContainsFunc(sb.datapaths, func(dp *datapath) bool { return dp.local && dp.evpn }),
		levels:  map[levelKey]*level{}, physical: map[uint32][]*openflow.Flow{}, releaseHas: map[portFlow]uint8{},
	}
	for _, t := range a.tunnels {
		a.tunnelsTo[t.chassis] = append(a.tunnelsTo[t.chassis], t.ofport)
	}
	for _, p := range sb.ports {
		for _, ofport := range p.ofports {
			a.plugged[ofport] = true
		}
	}
	return a
}
