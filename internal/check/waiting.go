package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A wait is a setting that keeps ovn-controller from installing anything. A
// restart does not end it.
type wait struct {
	// because is empty if the evidence cannot tell whether the setting bites.
	because string
	remedy  report.Remedy
}

// controllerWait returns the zero value for an ovn-controller that is free to work.
func controllerWait(e *evidence.Evidence) wait {
	if missing := e.Local.MissingSettings(e.Chassis); len(missing) > 0 {
		return wait{
			because: "ovn-controller is waiting, since Open vSwitch's external_ids lack " + strings.Join(missing, " and "),
			remedy:  report.Remedy{ID: "set-setting", Text: "Set it where the node is configured, or: ovs-vsctl set Open_vSwitch . external_ids:" + strings.Join(missing, "=VALUE external_ids:") + "=VALUE"},
		}
	}
	northd, own := e.NorthdVersion(), e.ControllerVersion()
	const setting, remedy = "external_ids:ovn-match-northd-version=true", "Run the same release of ovn-northd and ovn-controller, or: " +
		"ovs-vsctl set Open_vSwitch . external_ids:ovn-match-northd-version=false"
	switch {
	case !e.Local.MatchesNorthd(e.Chassis), own != "" && strings.HasPrefix(northd+"-", own+"-"):
		return wait{}
	case own == "" || northd == "":
		return wait{remedy: report.Remedy{ID: "look-for-mismatch", Text: `Look for "mismatch with northd version" in ovn-controller's log: with ` + setting +
			", it installs nothing while the versions differ. If that is there, finish the upgrade. Only if it is not will a restart help."}}
	}
	return wait{fmt.Sprintf("ovn-controller is waiting, since %s, and it is %s while ovn-northd is %s", setting, own, northd), report.Remedy{ID: "finish-upgrade", Text: remedy}}
}

// explain takes back the advice to restart ovn-controller.
func (w wait) explain(f *report.Finding) {
	if w.remedy.ID == "" || !f.Remedy.Is(report.RestartController) {
		return
	}
	f.Remedy = w.remedy
	if w.because != "" {
		f.Message += ": " + w.because
	}
}

// ControllerRemedy is for a fault that settling lays at ovn-controller's door.
func (o *Outcome) ControllerRemedy() report.Remedy {
	return cmp.Or(o.wait.remedy, report.RestartController)
}
