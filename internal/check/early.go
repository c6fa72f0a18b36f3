package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/audit"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// doubtEarlyDump withdraws the findings that a change after the dump explains. A finding
// stands if the bridge also has it against the databases as they were when it was saved.
func (o *Outcome) doubtEarlyDump(checks []analysis.Check) {
	early := o.Pass.EarlyDump
	if early == nil {
		return
	}
	// The audit does the same by itself, difference by difference.
	checks = slices.DeleteFunc(slices.Clone(checks), func(c analysis.Check) bool {
		return c.Name == audit.Check.Name || !(c.Needs | c.Uses).Has(evidence.Flows)
	})
	blamesBridge := func(f report.Finding) bool {
		if !slices.ContainsFunc(checks, func(c analysis.Check) bool { return c.Name == f.Check }) {
			return false
		}
		return isAboutBridge(f)
	}
	if !slices.ContainsFunc(o.Findings, blamesBridge) {
		return
	}

	then := *early.Then
	then.Kubernetes = o.Pass.Kubernetes
	earlier, _ := Run(checks, &then, o.Pass.Target) // the target need not have existed yet
	had := map[fault]bool{}
	for _, f := range earlier.Findings {
		had[faultOf(f)] = true
	}
	// Where the southbound file has lost its history, the northbound one's still tells whether a VIP changed.
	hasHistory := func(f report.Finding) bool {
		if !early.SouthboundCompacted {
			return true
		}
		return !early.NorthboundCompacted && !slices.Contains(wiringKinds, f.Kind)
	}
	showsItself := o.faultsOfAnyMoment()
	for i, f := range o.Findings {
		provable := hasHistory(f) || showsItself(f)
		stands := provable && had[faultOf(f)]
		if blamesBridge(f) && !stands {
			o.Findings[i] = withdrawn(f, early.Cause())
		}
	}
}

func isAboutBridge(f report.Finding) bool {
	if f.Severity == report.Error {
		return slices.Contains([]report.Layer{report.OpenFlow, report.Gateway, report.NodeSetUp, ""}, f.Layer)
	}
	return f.Severity == report.Warning && f.Layer == report.OpenFlow
}

// doubtLateDump withdraws the findings that a change after a database's end explains. What changed is not
// known, so only those stand whose flow is wrong whatever came later.
func (o *Outcome) doubtLateDump(checks []analysis.Check) {
	moments := o.Pass.Moments
	if moments.Behind == "" {
		return
	}
	outlived := map[string]bool{}
	for _, cookie := range moments.Outlived {
		outlived[cookieText(cookie)] = true
	}
	showsItself := o.faultsOfAnyMoment()
	for i, f := range o.Findings {
		readFlows := func(c analysis.Check) bool { return c.Name == f.Check && (c.Needs | c.Uses).Has(evidence.Flows) }
		isStale := f.Kind.Row().BlamesFlow && outlived[cookieOf(f)]
		ofAnyMoment := isStale || showsItself(f) || f.Kind == report.ForeignFlow || f.Kind == report.BridgeNotForwarding
		if isAboutBridge(f) && slices.ContainsFunc(checks, readFlows) && !ofAnyMoment {
			o.Findings[i] = withdrawn(f, moments.Behind)
		}
	}
}

func withdrawn(f report.Finding, why string) report.Finding {
	return report.Finding{
		Kind: report.Unverified, Severity: report.Warning, Subject: f.Subject, Key: f.Key, Check: f.Check,
		Message: why + "; at face value, " + f.Message, Remedy: report.CollectAgain,
	}
}

func cookieText(cookie uint32) string { return fmt.Sprintf("cookie=%#x", cookie) }

func cookieOf(f report.Finding) string {
	cookie, _, _ := strings.Cut(f.Flow, ",")
	return cookie
}

// wiringKinds can come of a port's binding, which only the southbound database records.
var wiringKinds = []report.Kind{
	report.DatapathMissing, report.VIPUnreachable, report.BackendUnreachable, report.ReplyLost, report.ClientCutOff,
}

// A fault is what two findings have in common if they are the same one at two moments.
type fault struct {
	kind               report.Kind
	layer              report.Layer
	protocol, vip, key string
	datapath           uint64
	want               string
}

func faultOf(f report.Finding) fault {
	same := fault{kind: f.Kind, layer: f.Layer, protocol: f.Protocol, vip: f.VIP, key: f.Key, datapath: f.DatapathKey}
	// Flows and groups are saved one after the other, so a group can be of a state between the two moments.
	if f.Kind == report.BackendsDiffer || f.Kind == report.GroupDiffers {
		same.want = strings.Join(f.Want, ",")
	}
	return same
}

// faultsOfAnyMoment returns a test for the findings that need no history to be believed.
func (o *Outcome) faultsOfAnyMoment() func(report.Finding) bool {
	// A logical flow is replaced and not edited, so a flow with its cookie was made from what it says now.
	balancing := map[string]bool{}
	for _, l := range o.Pass.Placement.Flows {
		if strings.Contains(l.Actions, "backends=") {
			balancing[cookieText(l.Cookie)] = true
		}
	}
	bundleFailed := slices.ContainsFunc(o.Pass.Log, func(line string) bool {
		return strings.Contains(line, "OFPGMFC_GROUP_EXISTS")
	})
	return func(f report.Finding) bool {
		if f.Kind == report.Punted && bundleFailed {
			return true
		}
		stopped := f.Kind == report.Punted || f.Kind == report.Dropped
		return stopped && balancing[cookieOf(f)]
	}
}
