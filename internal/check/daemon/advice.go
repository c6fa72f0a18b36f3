package daemon

import (
	"fmt"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovn/ctllog"
	"github.com/ovnverify/ovnverify/internal/report"
)

// passing are the states that end by themselves, or may, and in which a restart would not help either.
var passing = map[evidence.DaemonState]trouble{
	evidence.Starting: {"ovn-controller has just been restarted", report.WaitForController},
	evidence.Busy:     {"ovn-controller is busy computing flows", report.WaitForController},
	evidence.Silent:   {"ovn-controller does not answer", report.LookAtSilentController},
}

// refusalLasts is how long a refusal in the log is taken to hold. Releases
// before 23.03.1 log it once, and later ones every few seconds.
const refusalLasts = time.Hour

// Advise says what is known of ovn-controller, and what to do where the usual
// cure for a wrong bridge, its restart, would not help.
func Advise(e *evidence.Evidence) report.Controller {
	c := insteadOfRestart(e)
	c.Log, c.BridgeUnseen = e.Log, e.Bridge == nil
	c.InsteadOfRecompute = northdTroubles[e.NorthdState].remedy
	return c
}

func insteadOfRestart(e *evidence.Evidence) report.Controller {
	if since, remedy := waiting(e); since != "" {
		return report.Controller{Because: isWaiting + since, Instead: remedy}
	}
	if compareReleases(e) < 0 {
		const because = "ovn-controller is %s, and may be unable to parse the flows of ovn-northd %s"
		return report.Controller{
			Because: fmt.Sprintf(because, e.ControllerVersion(), e.OVNVersion()),
			Instead: report.FinishUpgrade, Proof: ctllog.ParseError(e.Log),
		}
	}
	line, code := ctllog.Refusal(e.Log, e.Time.Add(-refusalLasts))
	if line != "" && e.ControllerState != evidence.Stopped {
		return report.Controller{
			Because: "Open vSwitch refuses ovn-controller's flows with " + code, Instead: report.LookAtRefusal, Proof: line,
		}
	}
	for _, troubles := range []map[evidence.DaemonState]trouble{controllerTroubles, passing} {
		if t, ok := troubles[e.ControllerState]; ok {
			return report.Controller{Because: t.why, Instead: t.remedy}
		}
	}
	versionsKnown := e.ControllerVersion() != "" && e.NorthdVersion() != ""
	if e.Local.MatchesNorthd(e.Chassis) && !versionsKnown {
		return report.Controller{Instead: report.LookForVersionMismatch}
	}
	return report.Controller{}
}
