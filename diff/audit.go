package diff

import (
	"cmp"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Audit holds all of one sample's bridge against its southbound database, and
// leaves the load balancers' intent out. It needs the input's Evidence, from a
// Collect whose config had Audit set; without that, the verdict is Unknown.
func Audit(in Input) (*Report, error) {
	e, err := in.evidence()
	if err != nil {
		return nil, err
	}
	outcome, err := check.Run(check.Audit, e, expect.Target{})
	if err != nil {
		return nil, err
	}
	r := newReport(outcome.Report(false))
	r.Audit = cmp.Or(r.Audit, &AuditSummary{})
	return r, nil
}

// An AuditSummary says how much an audit compared. A logical flow counts once
// for each datapath, and a tunnel as a port. Each total includes what was not compared.
type AuditSummary struct {
	Flows                   int `json:"flows"`
	FlowsNotCompared        int `json:"flows_not_compared"`
	LogicalFlows            int `json:"logical_flows"`
	LogicalFlowsNotCompared int `json:"logical_flows_not_compared"`
	Ports                   int `json:"ports"`
	PortsNotCompared        int `json:"ports_not_compared"`
	// WithoutInterfaces is set if the evidence lacks Open vSwitch's database. A port
	// must then still have its flows, but they may use any interface or tunnel.
	WithoutInterfaces bool `json:"without_interfaces,omitempty"`
}

// String says both what was compared and what was not.
func (s AuditSummary) String() string { return report.Audit(s).String() }
