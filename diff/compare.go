package diff

import (
	"time"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/version"
)

// Compare judges one sample. It fails only if there is no Intent, or if the
// input is narrowed to something that does not exist; that error matches the
// root package's ErrNoMatch.
func Compare(in Input) (*Report, error) {
	outcome, err := in.run(in.target())
	if err != nil {
		return nil, err
	}
	return newReport(outcome, in.All), nil
}

func (in *Input) run(target expect.Target) (*check.Outcome, error) {
	if judged := (*check.Sealed)(in.Evidence).Outcome(); judged != nil {
		return judged, nil
	}
	e, err := in.evidence()
	if err != nil {
		return nil, err
	}
	if in.Audit {
		return check.Run(check.DefaultAndAudit, e, target)
	}
	return check.Run(check.Default, e, target)
}

func newReport(o *check.Outcome, listHealthy bool) *Report {
	r := &Report{
		Version: reportVersion, Chassis: o.Pass.Chassis, Summary: Summary{VIPs: o.VIPs, Datapaths: o.Datapaths},
		Host: o.Pass.Host(), Time: reportTime(o.Pass.Time), Platform: o.Pass.Platform(), Via: o.Pass.Via,
		Versions: Versions{OVNVerify: version.String(), OVN: o.Pass.OVNVersion(), OVS: o.Pass.OVSVersion()},
		Notes:    o.Notes, narrowed: o.Pass.Target.Narrows(), wants: o.Wants, log: o.Pass.Log, noBridge: o.Pass.Bridge == nil,
		target: o.Pass.Target, checks: checksThatJudged(o), restart: o.ControllerRemedy().String(),
	}
	if listHealthy {
		r.Healthy = healthy(o)
	}
	if o.Audited != nil {
		r.Audit = new(AuditSummary(*o.Audited))
	}
	// Last, so that the rest of the outcome can be freed meanwhile.
	findings := o.Findings
	r.Findings = make([]Finding, len(findings))
	for i, f := range findings {
		r.Findings[i] = newFinding(f)
	}
	r.conclude()
	return r
}

func healthy(o *check.Outcome) (list []Healthy) {
	broken := map[expect.Subject]bool{}
	for _, f := range o.Findings {
		broken[f.Subject] = broken[f.Subject] || f.Severity == report.Error
	}
	for _, v := range o.Pass.Results[vip.Check.Name].Verified {
		if len(v.Backends) > 0 && !broken[v.VIP.Subject(v.Datapath)] {
			list = append(list, Healthy{Subject(v.VIP.Subject(v.Datapath)), endpoint.Strings(v.Backends)})
		}
	}
	return list
}

// reportTime drops a date that JSON cannot hold, which only a damaged file has.
func reportTime(t time.Time) time.Time {
	if t.UTC().Year() > 9999 {
		return time.Time{}
	}
	return t.UTC().Truncate(time.Second)
}

func newFinding(f report.Finding) Finding {
	public := Finding{
		Kind: Kind(f.Kind), Severity: Severity(f.Severity), Layer: Layer(f.Layer), Subject: Subject(f.Subject), Key: f.Key,
		Want: append([]string{}, f.Want...), Have: append([]string{}, f.Have...), Message: f.Message, Remedy: f.Remedy.String(), Flow: f.Flow,
		LogicalFlow: f.LogicalFlow, Cause: f.Cause, Handling: Handling(f.Handling),
		Stage: f.Stage, Owner: f.Owner, Fails: Failure(f.Fails), Differences: f.Differences, parts: f.Parts,
		transient: f.Transient, explained: f.Explained, observed: f.Observed,
	}
	if f.Hides != nil {
		public.hides = new(newFinding(*f.Hides))
	}
	return public
}
