package gateway

import (
	"fmt"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A fault is what the bridge does to a connection that it should carry. Its methods take nil for none.
type fault struct {
	kind report.Kind
	// way says where the connection comes from, and cause what the bridge does, as in "drops it".
	way, cause string
	flow       *openflow.Flow
	// atHost is set if the request went to the host.
	atHost bool
	// isDoubt is set if nobody may be harmed.
	isDoubt bool
	// lasts is set if ovnkube-node would write the same flows again.
	lasts bool
	// unsure is set if the evidence does not prove the fault. remedy may then say how to get better.
	unsure bool
	remedy report.Remedy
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

// finding has no subject yet.
func (e *entrance) finding(f *fault) report.Finding {
	bridge := e.Bridge.Name
	what := "a connection " + f.way + " does not arrive"
	if f.kind == report.ReplyLost {
		what = "the reply to a connection " + f.way + " is lost"
	}
	cause := fmt.Sprintf("the gateway bridge %s %s", bridge, f.cause)
	if f.unsure {
		return report.Finding{Kind: report.Unverified, Key: report.GatewayCheck, Message: cause, Remedy: f.remedy}
	}
	if e.sharedWithHost && onlySwitches(e.Bridge.Flows) {
		cause = fmt.Sprintf("the gateway bridge %s has lost its flows: NORMAL cannot tell the host from the router, "+
			"which share a MAC", bridge)
	}
	finding := report.Finding{
		Kind: f.kind, Layer: report.Gateway, Key: report.GatewayCheck, Parts: []string{report.GatewayCheck},
		Message: what + ": " + cause, Cause: cause, Flow: report.FlowText(f.flow),
		Remedy: report.ForGateway(bridge, e.byOVNKube),
	}
	if f.isDoubt {
		finding.Severity, finding.Transient = report.Warning, true
	}
	if f.lasts {
		finding.Transient, finding.Remedy = false, report.Remedy{}
	}
	return finding
}

// onlySwitches reports whether a bridge is as ovs-vswitchd starts it.
func onlySwitches(bridge *openflow.Bridge) bool {
	for f := range bridge.Flows() {
		if f.Priority != 0 || !openflow.Has[openflow.Normal](f) {
			return false
		}
	}
	return len(bridge.Tables[0]) > 0
}
