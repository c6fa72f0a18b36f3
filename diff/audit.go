package diff

import (
	"cmp"
	"fmt"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/plaintext"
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
	r := newReport(outcome, false)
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
}

// String says both what was compared and what was not.
func (s AuditSummary) String() string {
	return fmt.Sprintf("compared %d of %s, %d of %s and %d of %s",
		s.Flows-s.FlowsNotCompared, plaintext.Count(s.Flows, "flow"),
		s.LogicalFlows-s.LogicalFlowsNotCompared, plaintext.Count(s.LogicalFlows, "logical flow"),
		s.Ports-s.PortsNotCompared, plaintext.Count(s.Ports, "port"))
}

// auditHeadline is that of a report whose errors, if any, are the audit's.
func (r *Report) auditHeadline() string {
	switch {
	case r.Verdict == Broken:
		return "the bridge differs from the southbound database in " + plaintext.Count(r.errors(), "place")
	case r.Verdict == Unknown:
		return "no difference found, but not everything could be compared"
	case len(r.Findings) > 0:
		return "no difference found that is surely a fault"
	}
	return "no difference found"
}

func (r *Report) auditSection() layout.Section {
	s := layout.Section{Title: "Audit"}
	if r.Audit == nil || r.Audit.Flows == 0 {
		return s
	}
	s.Lines = []layout.Line{{Text: r.Audit.String() + "; of actions, only whether packets go on"}}
	return s
}
