// Package check runs checks on one sample of evidence, and does no I/O. Each
// question is a package under it, and table.go lists them and their kinds.
package check

import (
	"cmp"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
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
	Wants    evidence.FlowRequest
	// VIPs counts each once, however many Datapaths serve it.
	VIPs, Datapaths int
	// Audited is set if the audit ran.
	Audited *analysis.Compared

	wait wait
	// counted are those of VIPs that have a row.
	counted map[*expect.VIP]struct{}
}

// Run judges one sample. It fails only for a target that does not exist, with errs.ErrNoMatch.
func Run(checks []analysis.Check, e *evidence.Evidence, target expect.Target) (*Outcome, error) {
	e = new(*e)
	for _, c := range checks {
		if c.Prepare != nil {
			c.Prepare(e)
		}
	}
	node := expect.New(e)
	o := &Outcome{Pass: &analysis.Pass{Node: node, Target: target, Results: map[string]analysis.Result{}}}
	o.counted = make(map[*expect.VIP]struct{}, len(node.VIPs))
	o.wait = controllerWait(e)
	if o.wait.because != "" {
		o.Notes = append(o.Notes, o.wait.because)
	}
	var distrusted evidence.Needs
	for _, c := range checks {
		if lacks := !node.Coverage.Parts.Has(c.Needs); lacks || c.Needs&distrusted != 0 {
			if lacks && c.Skipped != "" {
				o.Notes = append(o.Notes, c.Skipped)
			}
			continue
		}
		result := o.run(c)
		distrusted |= result.Distrusts
		for _, v := range result.Counted {
			if target.Has(v) {
				o.counted[v] = struct{}{}
			}
		}
		for _, v := range result.Omitted {
			delete(o.counted, v)
		}
	}
	o.VIPs += len(o.counted)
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
		o.wait.explain(f)
		if f.Severity == "" {
			f.Severity = f.Kind.Row().Severities[0]
		}
	}
	o.Pass.Results[c.Name] = result
	o.Findings, o.Notes = append(o.Findings, result.Findings...), append(o.Notes, result.Notes...)
	if result.Revise != nil {
		o.Findings = result.Revise(o.Findings)
	}
	o.VIPs, o.Datapaths = o.VIPs+result.WithoutRow, max(o.Datapaths, result.Datapaths)
	o.Wants.Add(result.Wants)
	o.Audited = cmp.Or(result.Compared, o.Audited)
	return result
}

// doubtSouthbound withdraws the errors that two databases of different moments explain.
func (o *Outcome) doubtSouthbound() {
	for i := range o.Findings {
		if f := &o.Findings[i]; f.Severity == report.Error && f.Layer == report.Southbound {
			f.Kind, f.Severity, f.Layer, f.Remedy = report.Unverified, report.Warning, "", report.CollectAgain
			f.Message = "the two databases differ on it, but one file is cut off before the other's last change; as far as they go, " + f.Message
		}
	}
}
