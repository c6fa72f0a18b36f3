package diff

import (
	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/explain"
	"github.com/ovnverify/ovnverify/internal/report"
)

// An Explanation is the report on one target, with each layer's evidence.
type Explanation struct {
	*Report
	Target string `json:"target"`
	// Paths has one element for each VIP of the target on each local datapath,
	// or one without a datapath if none is known to serve the VIP. As on a pod's
	// packet's way, a VIP's switches come before its routers.
	Paths []Path `json:"paths"`
	// Log holds the lines of ovn-controller's log that bear on the errors.
	Log []string `json:"log,omitempty"`
}

// A Path is one VIP on one datapath, layer by layer. What the evidence lacks
// is left empty.
type Path struct {
	Subject
	// Kubernetes has a line on the Service, then one on each endpoint, those that take no traffic first.
	Kubernetes []string `json:"kubernetes,omitempty"`
	// Northbound is the row's entry, with the options that matter.
	Northbound string `json:"northbound"`
	// LogicalFlows decide the VIP, highest priority first.
	LogicalFlows []string `json:"logical_flows"`
	// Flow is the installed flow in which the packet ends.
	Flow string `json:"flow,omitempty"`
	// Cookie is "current" if a logical flow has Flow's cookie and "stale" if none has.
	Cookie string `json:"cookie,omitempty"`
	// Punt is Flow's userdata, decoded, if it sends to the controller.
	Punt string `json:"punt,omitempty"`
	// WantGroup and HaveGroup describe the groups, but for their backends.
	WantGroup string    `json:"want_group,omitempty"`
	HaveGroup string    `json:"have_group,omitempty"`
	Backends  []Backend `json:"backends"`
	// Group is the id of the group that Flow uses, if it uses one.
	Group *uint32 `json:"group,omitempty"`
	// Steps are the lookups on the packet's way.
	Steps []Step `json:"steps"`
	// UsesOriginalTuple is set if the flows read conntrack's copy of the
	// headers, which ofproto/trace leaves empty.
	UsesOriginalTuple bool `json:"uses_original_tuple,omitempty"`
	// Trace is ofproto/trace's second opinion, if the root package asked for one.
	Trace string `json:"trace,omitempty"`
	// Ways has each backend's way, from a client and back.
	Ways []Way `json:"ways,omitempty"`
	// MissingOn names the switches, one router away, that do not have the VIP.
	MissingOn []string `json:"missing_on,omitempty"`

	router   bool
	unplaced bool // no southbound datapath serves it
}

// A Backend compares one backend's expected and installed buckets.
type Backend struct {
	Backend string `json:"backend"`
	Want    int    `json:"want"`
	Have    int    `json:"have"`
	// LeftOut is the reason, as in [LeftOut], why it should have none.
	LeftOut string `json:"left_out,omitempty"`
}

// A Step is one table on a packet's way.
type Step struct {
	Table uint8 `json:"table"`
	// Stage is empty for a table that stages call as a subroutine.
	Stage string `json:"stage,omitempty"`
	// Flow is empty if none matched.
	Flow string `json:"flow,omitempty"`
}

// Explain shows a Service ("namespace/name", or with ":port"), a VIP, a load
// balancer (by name, UUID or Octavia id), or the VIPs that have a backend (by
// its address, or its pod's "namespace/name"). The target replaces the input's own narrowing.
// For an unknown one, the error suggests near matches.
func Explain(in Input, target string) (*Explanation, error) {
	if target == "" {
		return nil, explain.ErrNoTarget
	}
	e, err := in.evidence()
	if err != nil {
		return nil, err
	}
	outcome, err := in.run(e, check.ParseTarget(e, target))
	if err != nil {
		return nil, err
	}
	r := outcome.Report(true)
	paths := explain.Paths(outcome.Pass, r.Findings)
	return newExplanation(&report.Explanation{Report: r, Target: target, Paths: paths}), nil
}
