// Package check runs checks on one sample of evidence, and does no I/O. Each
// question is a package under it, and table.go lists them.
package check

import (
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Needs returns what to collect for some checks.
func Needs(checks []analysis.Check) (needs evidence.Needs) {
	for _, c := range checks {
		needs |= c.Needs | c.Uses
	}
	return needs
}

// An Outcome is the checks' results together.
type Outcome struct {
	// Pass has every check's own result.
	Pass     *analysis.Pass
	Findings []report.Finding
	Notes    []string
	Judged   report.Judged
	// Wants are logical flows that were not read and could change a finding.
	Wants evidence.FlowRequest
	// WantsOwners is set if northbound rows that were not read could name a finding.
	WantsOwners bool
	// WantsPolicy is what was not read and could explain a packet that ACLs have stopped.
	WantsPolicy evidence.PolicyRequest
	// WantsNodes names other nodes whose evidence could change a finding.
	WantsNodes []string
	// VIPs are those that have a row and were judged, on however many Datapaths.
	VIPs      map[*expect.VIP]struct{}
	Datapaths int
	// Audit is set if that ran.
	Audit *report.Audit
}

// Prepare returns a sample as some checks see it.
func Prepare(checks []analysis.Check, e *evidence.Evidence) *expect.Node {
	e = ptr.To(*e)
	for _, c := range checks {
		if c.Prepare != nil {
			c.Prepare(e)
		}
	}
	return expect.New(e)
}

// Run judges one sample. It fails only for a target that does not exist, with errs.ErrNoMatch.
func Run(checks []analysis.Check, e *evidence.Evidence, target expect.Target, peers ...*analysis.Pass) (*Outcome, error) {
	node := Prepare(checks, e)
	o := &Outcome{
		Pass: &analysis.Pass{Node: node, Target: target, Peers: peers, Results: map[string]analysis.Result{}},
		Judged: report.Judged{
			Service: target.Service, Balancer: target.Balancer, VIP: target.VIP, Narrowed: target.Narrows(),
		},
	}
	var distrusted evidence.Needs
	for _, c := range checks {
		if node.Coverage.Parts.Has(c.Needs) && c.Needs&distrusted == 0 {
			distrusted |= o.run(c).Distrusts
		}
	}
	o.countVIPs()
	o.markPartlyEmpty()
	o.Audit = analysis.Own[*report.Audit](o.Pass)
	o.doubtEarlyDump(checks)
	o.doubtLateDump(checks)
	if node.Coverage.Skewed {
		o.doubtSouthbound()
	}
	return o, o.requireTarget()
}

func (o *Outcome) run(c analysis.Check) analysis.Result {
	pass := *o.Pass
	pass.Results = make(map[string]analysis.Result, len(c.After))
	for _, name := range c.After {
		pass.Results[name] = o.Pass.Results[name]
	}
	result := c.Run(&pass)
	for i := range result.Findings {
		f := &result.Findings[i]
		f.Check = c.Name
		if f.Severity == "" {
			f.Severity = f.Kind.Row().Severities[0]
		}
	}
	o.Pass.Results[c.Name] = result
	o.Findings = append(o.Findings, result.Findings...)
	if result.Revise != nil {
		o.Findings = result.Revise(o.Findings)
	}
	o.Notes = append(o.Notes, result.Notes...)
	o.Wants.Add(result.Wants)
	o.WantsOwners = o.WantsOwners || result.WantsOwners
	o.WantsPolicy.Add(result.WantsPolicy)
	o.WantsNodes = append(o.WantsNodes, result.WantsNodes...)
	o.recordGaps(c.Name, result.Judged)
	return result
}

// doubtSouthbound withdraws the errors that two databases of different moments explain.
func (o *Outcome) doubtSouthbound() {
	const why = "the two databases differ on it, but one file is cut off or was saved before the other's last change; " +
		"as far as they go, "
	for i, f := range o.Findings {
		if f.IsError() && f.Layer == report.Southbound {
			o.Findings[i] = f.Doubted(why, report.CollectAgain)
		}
	}
}
