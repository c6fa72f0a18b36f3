// Package daemon asks whether the node's daemons are at work, whether its bridge
// can be held against the databases at all, and whether a restart would help.
package daemon

import (
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Check finds daemons that are not at work. It says nothing of those that could not be asked.
var Check = analysis.Check{Name: "daemon", Run: run}

// A trouble is a daemon's state in words, and what to do about it.
type trouble struct {
	why    string
	remedy report.Remedy
}

var controllerTroubles = map[evidence.DaemonState]trouble{
	evidence.Stopped:      {"ovn-controller is not running", report.StartController},
	evidence.Paused:       {"ovn-controller is paused", report.ResumeController},
	evidence.Suspended:    {"ovn-controller is stopped by a signal", report.ContinueProcess},
	evidence.Disconnected: {"ovn-controller is not connected to the southbound database", report.ReconnectController},
}

var northdTroubles = map[evidence.DaemonState]trouble{
	evidence.Stopped:   {"ovn-northd is not running", report.StartNorthd},
	evidence.Paused:    {"ovn-northd is paused", report.ResumeNorthd},
	evidence.Suspended: {"ovn-northd is stopped by a signal", report.ContinueProcess},
}

// afterRestart are the remedies of the states that any restart of a daemon or its database brings for a moment.
var afterRestart = []report.Remedy{report.StartController, report.StartNorthd, report.ReconnectController}

func run(pass *analysis.Pass) (result analysis.Result) {
	e := pass.Evidence
	// A headline has the cause, and only the message has more.
	down := func(key string, t trouble, more string) {
		if t.why != "" {
			result.Add(report.Finding{
				Kind: report.DaemonDown, Key: key, Cause: t.why, Message: t.why + more, Remedy: t.remedy,
				Transient: slices.ContainsFunc(afterRestart, t.remedy.Is),
			})
		}
	}
	const noChange = ", so no change reaches the bridge"
	if since, remedy := waiting(e); since != "" {
		down("ovn-controller", trouble{isWaiting, remedy}, since)
	} else {
		down("ovn-controller", controllerTroubles[e.ControllerState], noChange)
	}
	down("ovn-northd", northdTroubles[e.NorthdState], noChange)
	for _, name := range e.DownContainers {
		down("container "+name, trouble{"the container " + name + " is not running", report.LookAtContainer}, "")
	}

	if !e.Local.WaitsForFlows() {
		return result
	}
	f := report.Finding{
		Kind: report.BridgeNotForwarding, Key: "flow-restore-wait", Remedy: report.EndFlowRestore,
		Cause: "Open vSwitch forwards nothing",
	}
	f.Message = "ovs-vswitchd forwards nothing if it was started with other_config:flow-restore-wait, which is set"
	switch e.SwitchState {
	case evidence.Paused:
		f.Message = "ovs-vswitchd forwards nothing, since it was started with other_config:flow-restore-wait"
		result.Add(f)
	case evidence.Running:
		result.Note("other_config:flow-restore-wait is set, so ovs-vswitchd will forward nothing after its next start")
	default:
		f.Cause = ""
		result.Add(f.Doubted("", f.Remedy))
	}
	return result
}

const isWaiting = "ovn-controller is waiting"

// waiting says what ovn-controller waits for, in words that follow isWaiting, or returns "".
func waiting(e *evidence.Evidence) (since string, _ report.Remedy) {
	if missing := e.Local.MissingSettings(e.Chassis); len(missing) > 0 {
		return ", since Open vSwitch's external_ids lack " + strings.Join(missing, " and "), report.SetSettings(missing)
	}
	return waitsForUpgrade(e), report.FinishUpgrade
}
