package daemon

import (
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Upgrade finds a bridge that is from before an upgrade of ovn-northd. Its flows
// may work well, but stages have moved since, so later checks would misread them.
var Upgrade = analysis.Check{Name: "upgrade", Needs: evidence.Placement | evidence.Flows, Run: findOldBridge}

func findOldBridge(pass *analysis.Pass) (result analysis.Result) {
	e := pass.Evidence
	since := waitsForUpgrade(e)
	// A newer ovn-controller that waits for ovn-northd still has that one's flows.
	waitsWithOldFlows := since != "" && compareReleases(e) <= 0
	if !waitsWithOldFlows && !hasOtherPipeline(e) {
		return result
	}
	why := "its default flows are not those of this ovn-northd"
	if since != "" {
		why = isWaiting + since
	}
	result.Distrusts = evidence.Placement
	result.Add(report.Finding{
		Kind: report.Unverified, Key: "upgrade", Remedy: report.FinishUpgrade,
		Message: "the bridge is from before an upgrade, and cannot be compared with the new database: " + why,
	})
	return result
}

// waitsForUpgrade is [waiting] for an ovn-controller that keeps its flows while the versions differ.
func waitsForUpgrade(e *evidence.Evidence) string {
	own, northd := e.ControllerVersion(), e.NorthdVersion()
	if !e.Local.MatchesNorthd(e.Chassis) || own == "" || northd == "" || strings.HasPrefix(northd+"-", own+"-") {
		return ""
	}
	return fmt.Sprintf(", since ovn-match-northd-version is set, and it is %s while ovn-northd is %s", own, northd)
}

// compareReleases is negative if ovn-controller is of an older series than
// ovn-northd, as 23.03 is to 25.03. It is 0 if either is not known.
func compareReleases(e *evidence.Evidence) int {
	series := func(version string) (_ int, ok bool) {
		var year, month int
		_, err := fmt.Sscanf(version, "%d.%d", &year, &month)
		return 100*year + month, err == nil
	}
	own, ownKnown := series(e.ControllerVersion())
	northd, northdKnown := series(e.NorthdVersion())
	if !ownKnown || !northdKnown {
		return 0
	}
	return own - northd
}

// hasOtherPipeline tells an old bridge by its flows, where no version is at
// hand. A new stage moves all that follow it, and so gives their default flows
// new cookies. An upgrade from 23.03 to 25.03 does that to 9 tables.
func hasOtherPipeline(e *evidence.Evidence) bool {
	const fewest = 6 // a switch's first ACL changes the default flows of a few
	current := map[uint64]bool{}
	for _, stage := range e.Placement.Stages {
		for _, cookie := range stage.Cookies {
			current[uint64(cookie)] = true
		}
	}
	changed := map[uint8]bool{}
	for _, stage := range e.Placement.Stages {
		for _, f := range e.Bridge.Tables[stage.Table] {
			if isDefault(f) && !current[f.Cookie] {
				changed[stage.Table] = true
			}
		}
	}
	return len(current) > 0 && len(changed) >= fewest
}

// isDefault reports whether f takes all of a datapath's packets that no other flow does.
func isDefault(f *openflow.Flow) bool {
	if f.Priority != 0 || f.Cookie == 0 {
		return false
	}
	_, logical := f.Match.Exact(openflow.Metadata.All())
	return logical && len(f.Match.Terms()) == 1
}
