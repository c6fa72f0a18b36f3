package daemon

import (
	"fmt"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovn/ctllog"
	"github.com/ovnverify/ovnverify/internal/report"
)

// byState has the states in which a restart would not help.
var byState = map[evidence.ControllerState]report.Controller{
	evidence.ControllerStopped:  {Because: "ovn-controller is not running", Instead: report.StartController},
	evidence.ControllerStarting: {Because: "ovn-controller has just been restarted", Instead: report.WaitForController},
	evidence.ControllerBusy:     {Because: "ovn-controller is busy computing flows", Instead: report.WaitForController},
	evidence.ControllerSilent:   {Because: "ovn-controller does not answer", Instead: report.LookAtSilentController},
	evidence.ControllerDisconnected: {
		Because: "ovn-controller is not connected to the southbound database", Instead: report.ReconnectController,
	},
}

// refusalLasts is how long a refusal in the log is taken to hold. Releases
// before 23.03.1 log it once, and later ones every few seconds.
const refusalLasts = time.Hour

// Advise says what is known of ovn-controller, and what to do where the usual
// cure for a wrong bridge, its restart, would not help.
func Advise(e *evidence.Evidence) report.Controller {
	c := insteadOfRestart(e)
	c.Log, c.BridgeUnseen = e.Log, e.Bridge == nil
	return c
}

func insteadOfRestart(e *evidence.Evidence) report.Controller {
	if why := waitsForSettings(e); why != "" {
		return report.Controller{Because: why, Instead: report.SetSettings(e.Local.MissingSettings(e.Chassis))}
	}
	if why := waitsForUpgrade(e); why != "" {
		return report.Controller{Because: why, Instead: report.FinishUpgrade}
	}
	if compareReleases(e) < 0 {
		const because = "ovn-controller is %s, and may be unable to parse the flows of ovn-northd %s"
		return report.Controller{
			Because: fmt.Sprintf(because, e.ControllerVersion(), e.OVNVersion()),
			Instead: report.FinishUpgrade, Proof: ctllog.ParseError(e.Log),
		}
	}
	line, code := ctllog.Refusal(e.Log, e.Time.Add(-refusalLasts))
	if line != "" && e.ControllerState != evidence.ControllerStopped {
		return report.Controller{
			Because: "Open vSwitch refuses ovn-controller's flows with " + code, Instead: report.LookAtRefusal, Proof: line,
		}
	}
	if c, ok := byState[e.ControllerState]; ok {
		return c
	}
	versionsKnown := e.ControllerVersion() != "" && e.NorthdVersion() != ""
	if e.Local.MatchesNorthd(e.Chassis) && !versionsKnown {
		return report.Controller{Instead: report.LookForVersionMismatch}
	}
	return report.Controller{}
}
