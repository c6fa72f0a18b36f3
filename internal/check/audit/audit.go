// Package audit compares the whole integration bridge with the southbound
// database. It does not repeat ovn-controller's work: it compares matches and
// few actions, and counts what its rules cannot decide as not compared.
package audit

import (
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An auditor is one comparison.
type auditor struct {
	sb     *southbound
	bridge *openflow.Bridge

	// afterIngress and afterEgress are the tables that each pipeline's "output" action leads to, or 0.
	afterIngress, afterEgress uint8

	plugged map[uint16]bool // the OpenFlow ports of logical ports
	hasEVPN bool
	// hasFlows has the datapaths of which the bridge has any logical flow.
	hasFlows map[*topology.Datapath]bool

	// The flows, sorted by what they were made from.
	levels     map[levelKey]*level         // logical flows
	physical   map[uint32][]*openflow.Flow // other rows, by cookie
	cookieless [256][]*openflow.Flow       // no row, by table
	foreign    map[*openflow.Flow]bool     // not by ovn-controller
	// localOutput is any port's flow into the egress pipeline.
	localOutput *openflow.Flow

	// seenOnPorts has the table of each kind of flow that some port has. lacking waits until it is complete.
	seenOnPorts map[portFlow]uint8
	lacking     []lackingFlow

	differences []difference
	counts      report.Audit
	// sawPort is set once the flows of some logical port were looked for.
	sawPort bool

	// origins are indexed for the first difference that needs them.
	origins func() *origins
}

func compare(e *evidence.Evidence, network *topology.Network) *auditor {
	a := newAuditor(e, network)
	a.assignFlows()
	a.findOutputTables()
	a.findEmptyDatapaths()
	a.compareLogicalFlows()
	a.clearReplacedEffects()
	a.comparePorts()
	a.reportLacking()
	a.compareTunnels()
	a.compareMulticast()
	a.compareNeighbours()
	a.compareDefaults()
	a.reportForeign()
	a.counts.LogicalFlows += a.counts.LogicalFlowsNotCompared
	a.counts.Ports += a.counts.PortsNotCompared
	a.counts.WithoutInterfaces = !a.sb.knowsInterfaces
	return a
}

func newAuditor(e *evidence.Evidence, network *topology.Network) *auditor {
	sb := newSouthbound(e, network)
	a := &auditor{
		sb: sb, bridge: e.Bridge,
		plugged: map[uint16]bool{}, hasFlows: map[*topology.Datapath]bool{},
		hasEVPN: slices.ContainsFunc(sb.Datapaths, func(dp *topology.Datapath) bool { return sb.compared[dp] && dp.EVPN }),
		levels:  map[levelKey]*level{}, physical: map[uint32][]*openflow.Flow{}, seenOnPorts: map[portFlow]uint8{},
		foreign: map[*openflow.Flow]bool{},
		origins: sync.OnceValue(func() *origins { return newOrigins(e.OwnerRows.With(e.Northbound)) }),
	}
	if !sb.knowsInterfaces {
		sb.inferInterfaces(e.Bridge)
	}
	for _, p := range sb.Ports {
		for _, ofport := range sb.ofports(p) {
			a.plugged[ofport] = true
		}
	}
	return a
}
