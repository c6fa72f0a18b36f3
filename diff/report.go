package diff

import (
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A Verdict is the answer for a node.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Broken  Verdict = "broken"  // there is a finding of severity Error
	Unknown Verdict = "unknown" // there is none, but something could not be judged
)

// A Report is the result of a comparison. Its JSON is what "ovnverify check
// -o json" prints; later releases may add keys.
type Report struct {
	// Version is that of the JSON, 1.
	Version int     `json:"version"`
	Verdict Verdict `json:"verdict"`
	Chassis string  `json:"chassis"`
	// Host is the node's own name, where it is known; a chassis is often a UUID.
	Host string `json:"host,omitempty"`
	// Time is when the node was read. For saved files other than a capture, it
	// is when their databases last changed. It is zero if nothing says.
	Time     time.Time `json:"time,omitzero"`
	Versions Versions  `json:"versions"`
	// Platform is "ovn-kubernetes", "kube-ovn", "openstack" or "incus", where the load balancers tell.
	Platform string `json:"platform,omitempty"`
	// Via is the pod, as "namespace/name", through which the node was read, if any.
	Via     string  `json:"via,omitempty"`
	Summary Summary `json:"summary"`
	// Audit is set if one was asked for.
	Audit *AuditSummary `json:"audit,omitempty"`
	// Connections says which tracked connections were read: "all", "client" for one client's,
	// "saved" for those of saved dumps, or "none". It is empty if the evidence says nothing of them.
	Connections string `json:"connections,omitempty"`
	// Judged says where the lack of a finding means that there is no fault.
	Judged Judged `json:"judged,omitzero"`
	// Findings are sorted by severity, then by VIP and datapath.
	Findings []Finding `json:"findings"`
	// Known are the errors that a baseline had too, and Cleared those of the
	// baseline that are gone. See [Report.Since].
	Known   []Finding `json:"known,omitempty"`
	Cleared []Finding `json:"cleared,omitempty"`
	// Healthy is filled if the input asked for All.
	Healthy []Healthy `json:"healthy,omitempty"`
	// FlowUse has the statistics of up to 100 flows that errors blame, where the evidence has any.
	FlowUse []FlowUse `json:"flow_use,omitempty"`
	// Log holds the lines of ovn-controller's log that bear on the bridge's
	// errors or, if the evidence has no flows, that tell of any failed bundle.
	Log []string `json:"log,omitempty"`
	// Notes are about the evidence, and do not change the verdict.
	Notes []string `json:"notes,omitempty"`

	access     evidence.Access
	controller report.Controller
	hints      report.Hints
}

// A FlowUse says since when a flow is installed, and how many packets it has matched.
type FlowUse struct {
	// Flow is as in a [Finding].
	Flow       string `json:"flow"`
	AgeSeconds uint32 `json:"age_seconds"`
	// Packets stops at its highest value.
	Packets uint32 `json:"packets"`
}

// Judged is what a report looked at. [Report.Since] clears only what lies within it.
type Judged struct {
	// Narrowed is set if the question was less than the whole node. The next three say what it was, as far as they can.
	Narrowed     bool   `json:"narrowed,omitempty"`
	Service      string `json:"service,omitempty"`
	LoadBalancer string `json:"load_balancer,omitempty"`
	VIP          string `json:"vip,omitempty"`
	// Checks names those that had their evidence, such as "vip", "delivery", "service" and "audit".
	Checks []string `json:"checks"`
	// Gaps are what those checks could not judge.
	Gaps []Gap `json:"gaps,omitempty"`
}

// A Gap is a VIP on a datapath that a check did not judge. Without a VIP, it is all of the datapath's.
type Gap struct {
	Check    string `json:"check"`
	Datapath string `json:"datapath"`
	VIP      string `json:"vip,omitempty"`
	Why      string `json:"why"`
}

// Versions are those of the programs behind a report, where they are known.
type Versions struct {
	OVNVerify string `json:"ovnverify"`
	OVN       string `json:"ovn,omitempty"`
	OVS       string `json:"ovs,omitempty"`
}

// A Summary counts VIPs, each once however many datapaths serve it.
type Summary struct {
	VIPs       int `json:"vips"`
	Broken     int `json:"broken"`
	Unverified int `json:"unverified"`
	NoBackends int `json:"no_backends"`
	// Known counts those that have only errors which a baseline had too.
	Known int `json:"known,omitempty"`
	// Datapaths counts the switches and routers that serve any of them.
	Datapaths int `json:"datapaths"`
}

// Healthy is a VIP that a datapath balances as it should.
type Healthy struct {
	Subject
	Backends []string `json:"backends"`
}

const reportVersion = 1

// Since returns a copy of r in which only new errors count. Those that are
// among the node's earlier findings move to Known, and the earlier errors that
// r shows to be gone are in Cleared.
//
// An error is the same if its kind, VIP, protocol and datapath are, or its
// kind, datapath and message where it names no VIP. An earlier one with
// neither a protocol nor a datapath stands for all.
func (r *Report) Since(earlier []Finding) *Report {
	since := newReport(r.internal().Since(hook.Each(earlier, Finding.internal)))
	since.Version = r.Version
	return since
}
