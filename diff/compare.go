package diff

import (
	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
)

// Compare judges one sample. It fails only if there is no Intent, or if the
// input is narrowed to something that does not exist; that error matches the
// root package's ErrNoMatch.
func Compare(in Input) (*Report, error) {
	e, err := in.evidence()
	if err != nil {
		return nil, err
	}
	outcome, err := in.run(e, in.target())
	if err != nil {
		return nil, err
	}
	return newReport(outcome.Report(in.All)), nil
}

func (in *Input) run(e *evidence.Evidence, target expect.Target) (*check.Outcome, error) {
	checks := check.Default
	if in.Audit {
		checks = check.DefaultAndAudit
	}
	outcome, err := check.Run(checks, e, target)
	if err != nil {
		return nil, err
	}
	if in.Evidence == nil && in.Dump != nil && in.Placement != nil {
		outcome.Notes = append(outcome.Notes,
			"packets were not followed to the backends: that needs the input's Evidence, which Collect gives")
	}
	if in.Evidence == nil && !outcome.Wants.Empty() {
		outcome.Notes = append(outcome.Notes,
			"the layer at fault may be another: the Placement lacks logical flows, which its ReadFlows adds")
	}
	return outcome, nil
}
