package audit

import (
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A difference is one thing that the bridge lacks, or should not have.
type difference struct {
	kind report.Kind
	// warning is set if a healthy node can show it too.
	warning bool
	// present is set if it shows in what the evidence has, so that a cut dump cannot explain it.
	present bool
	// byDesign is set if OVN makes it of the rows as they are, so that no restart mends it.
	byDesign bool
	// uninterpreted is an action that may do what seems to be lacking.
	uninterpreted string
	// identity is the same in every sample that shows this difference.
	identity string

	datapath *topology.Datapath // nil for a flow or a tunnel that belongs to none
	// stage is a logical one, an OpenFlow table or a part of a port's flows.
	stage string
	// table is where a flow that is lacking belongs, or else a later one.
	table  uint8
	origin origin

	// These make a sentence: "ACL web", "has no flow for", "tcp.dst == 80".
	// Differences that have only their item apart are reported together.
	subject, problem, item string
	effect                 effect
	remedy                 report.Remedy // a restart of ovn-controller, unless it is set

	flow        *openflow.Flow
	logicalFlow *logicalFlow
	port        *topology.Port
	clause      lostClause
}

// lastTable stands for a table that is not known.
const lastTable = 255

func (d difference) withItem(item string) difference {
	d.item, d.identity = item, d.identity+" "+item
	return d
}

func (d difference) lacksFlow() bool {
	return !d.present && d.kind != report.StaleFlow && d.kind != report.ForeignFlow
}

func (d difference) mayHaveOrigin() bool { return d.logicalFlow != nil || d.port != nil }

func (d difference) severity() report.Severity {
	if d.warning {
		return report.Warning
	}
	return report.Error
}

func (d difference) datapathKey() uint64 {
	if d.datapath == nil {
		return 0
	}
	return d.datapath.Key
}

func (a *auditor) add(d difference) { a.differences = append(a.differences, d) }
