package check

import "github.com/ovnverify/ovnverify/internal/evidence"

// Sealed carries a sample through the public API without exposing it:
// diff.Evidence is defined as this type, and inherits no methods.
type Sealed struct {
	evidence evidence.Evidence
	outcome  *Outcome
}

// Seal hides a sample that is yet to be judged.
func Seal(e *evidence.Evidence) *Sealed { return &Sealed{evidence: *e} }

// Seal hides a sample that only needs its report.
func (o *Outcome) Seal() *Sealed { return &Sealed{outcome: o} }

// Evidence returns a copy of what is inside, which is empty for nil.
func (s *Sealed) Evidence() *evidence.Evidence {
	if s == nil {
		return &evidence.Evidence{}
	}
	return new(s.evidence)
}

// Outcome is nil unless the sample has been judged.
func (s *Sealed) Outcome() *Outcome {
	if s == nil {
		return nil
	}
	return s.outcome
}
