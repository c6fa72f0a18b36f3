package gateway

import (
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A fault is what the bridge does to a connection that it should carry. Its methods take nil for none.
type fault struct {
	follow.Outcome
	// way says where the connection comes from.
	way string
	// atHost is set if the request went to the host as it was.
	atHost bool
	// isDoubt is set if nobody may be harmed.
	isDoubt bool
}

func newFault(kind report.Kind, o follow.Outcome) *fault {
	o.Kind = kind
	return &fault{Outcome: o}
}

func (f *fault) on(way string) *fault {
	if f != nil {
		f.way = way
	}
	return f
}

func (f *fault) doubted() *fault {
	if f != nil {
		f.isDoubt = true
	}
	return f
}

func (f *fault) unlessAtHost() *fault {
	if f == nil || f.atHost {
		return nil
	}
	return f
}

// finding has no subject yet. While it settles, only its place must stay the same.
func (f *fault) finding() report.Finding {
	finding := f.Finding()
	finding.Key, finding.Parts = report.GatewayCheck, []string{report.GatewayCheck}
	switch {
	case f.Status == follow.Inconclusive:
		finding.Kind = report.Unverified
		return finding
	case f.isDoubt:
		finding.Severity, finding.Transient = report.Warning, f.Remedy.ID != ""
	}
	if f.Kind == report.ReplyLost {
		finding.Message = "the reply to a connection " + f.way + " is lost: " + finding.Message
	} else {
		finding.Message = "a connection " + f.way + " does not arrive: " + finding.Message
	}
	return finding
}
