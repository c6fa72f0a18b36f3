package diff

import (
	"cmp"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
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
	// Platform is "ovn-kubernetes", "kube-ovn" or "openstack", where the load balancers tell.
	Platform string `json:"platform,omitempty"`
	// Via is the pod, as "namespace/name", through which the node was read, if any.
	Via     string  `json:"via,omitempty"`
	Summary Summary `json:"summary"`
	// Audit is set if one was asked for.
	Audit *AuditSummary `json:"audit,omitempty"`
	// Findings are sorted by severity, then by VIP and datapath.
	Findings []Finding `json:"findings"`
	// Known are the errors that a baseline had too, and Cleared those of the
	// baseline that are gone. See [Report.Since].
	Known   []Finding `json:"known,omitempty"`
	Cleared []Finding `json:"cleared,omitempty"`
	// Healthy is filled if the input asked for All.
	Healthy []Healthy `json:"healthy,omitempty"`
	// Log holds the lines of ovn-controller's log that bear on the bridge's
	// errors or, if the evidence has no flows, that tell of any failed bundle.
	Log []string `json:"log,omitempty"`
	// Notes are about the evidence, and do not change the verdict.
	Notes []string `json:"notes,omitempty"`

	log      []string // all that Log is chosen from
	noBridge bool
	narrowed bool
	target   expect.Target
	checks   map[string][]string // those that ran, with the datapaths that each left out
	restart  string              // the remedy where ovn-controller is at fault
	wants    evidence.FlowRequest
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

var severityOrder = map[Severity]int{Error: 0, Warning: 1, Info: 2}

// conclude sorts the findings and derives the verdict and the counts.
func (r *Report) conclude() {
	if r.Findings == nil {
		r.Findings = []Finding{}
	}
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		if a.Severity != b.Severity {
			return cmp.Compare(severityOrder[a.Severity], severityOrder[b.Severity])
		}
		return cmp.Or(a.compare(b.Subject), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Key, b.Key))
	})
	slices.SortFunc(r.Healthy, func(a, b Healthy) int { return a.compare(b.Subject) })

	r.Verdict, r.Log = OK, quoteLog(r.log, r.Findings, r.noBridge)
	r.Summary.Broken, r.Summary.Unverified, r.Summary.NoBackends, r.Summary.Known = 0, 0, 0, 0
	counted := map[Subject]bool{}
	count := func(f Finding, counter *int) {
		if f.VIP != "" && !counted[f.vip()] {
			counted[f.vip()] = true
			*counter++
		}
	}
	for _, f := range r.Findings {
		switch {
		case f.Severity == Error:
			r.Verdict = Broken
			count(f, &r.Summary.Broken)
		case f.Kind == Unverified, f.Kind == Converging && (r.narrowed || f.VIP == "" && f.Stage == ""):
			if r.Verdict == OK {
				r.Verdict = Unknown
			}
			count(f, &r.Summary.Unverified)
		case f.Kind == NoBackends:
			count(f, &r.Summary.NoBackends)
		}
	}
	for _, f := range r.Known {
		count(f, &r.Summary.Known)
	}
}

// NeedsLogicalFlows returns the UUIDs, sorted, of the load balancers whose
// findings could change if the Placement had their logical flows. An empty
// one stands for all flows. Pass them to [ovnsb.Placement.ReadFlows] and
// compare again, until none is left.
func (r *Report) NeedsLogicalFlows() (balancers []string) {
	balancers = slices.Clone(r.wants.Balancers)
	if r.wants.All {
		balancers = append(balancers, "")
	}
	slices.Sort(balancers)
	return slices.Compact(balancers)
}
