package audit

import (
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A difference is one thing that the bridge lacks, or has too much.
type difference struct {
	kind analysis.Kind
	// uncertain is set if a healthy node can show it too.
	uncertain bool
	// present is set if it shows in what the evidence has, so that a cut dump cannot explain it.
	present bool
	// identity is the same in every sample that shows this difference.
	identity string

	datapath *datapath // nil for a flow or a tunnel that belongs to none
	// stage is a logical one, an OpenFlow table or a part of a port's flows.
	stage string
	// table is where a flow that is lacking belongs, or else a later one.
	table  uint8
	origin origin

	// These make a sentence: "ACL web", "has no flow for", "tcp.dst == 80".
	// Differences that have only their item apart are told together.
	subject, problem, item string
	effect                 effect
	remedy                 string

	flow        *openflow.Flow
	logicalFlow *logicalFlow
}

// lastTable stands for a table that is not known.
const lastTable = 255

func (d difference) withItem(item string) difference {
	d.item, d.identity = item, d.identity+" "+item
	return d
}

func (d difference) lacksFlow() bool {
	return (d.kind == LogicalFlowMissing || d.kind == PortFlowMissing) && !d.present
}

func (d difference) severity() analysis.Severity {
	if d.uncertain {
		return analysis.Warning
	}
	return analysis.Error
}

func (d difference) datapathKey() uint64 {
	if d.datapath == nil {
		return 0
	}
	return d.datapath.key
}

func (a *auditor) add(d difference) { a.differences = append(a.differences, d) }

const (
	restart       = analysis.RemedyController
	readParseLog  = `Look for "error parsing" in ovn-controller's log. If this logical flow is not there, restart ovn-controller on this node.`
	correctMatch  = "Correct the match in the northbound database."
	findWriter    = "Find out what added it. To remove it, restart ovn-controller on this node."
	readClaimLog  = "See whether ovn-controller is running and connected, and look for the port's name in its log."
	compareEncaps = `Compare the encapsulations and transport zones of the two chassis, and look for the tunnel's error in "ovs-vsctl show".`
)
