package diff

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A fault is what stays of an error across an upgrade, which replaces rows,
// keys, cookies and the backends' addresses.
type fault struct {
	kind Kind
	place
	// message tells apart the errors that name no VIP.
	message string
}

// A place is a VIP, a datapath or both. A cluster's report leaves out the protocol and the datapath.
type place struct{ vip, protocol, datapath string }

func (f Finding) place() place { return place{f.VIP, f.Protocol, f.Datapath} }

// within lists p and the places that include it.
func (p place) within() []place { return []place{p, {vip: p.vip}} }

func (f Finding) faultAt(p place) fault {
	if f.VIP != "" {
		return fault{kind: f.Kind, place: p}
	}
	return fault{f.Kind, p, f.Message}
}

// Since returns a copy of r in which only new errors count. Those that are
// among the node's earlier findings move to Known, and the earlier errors that
// r shows to be gone are in Cleared.
//
// An error is the same if its kind, VIP, protocol and datapath are, or its
// kind, datapath and message where it names no VIP. An earlier one with
// neither a protocol nor a datapath stands for all.
func (r *Report) Since(earlier []Finding) *Report {
	earlier = slices.DeleteFunc(slices.Clone(earlier), func(f Finding) bool { return f.Severity != Error })
	was, is, hidden := map[fault]bool{}, map[fault]bool{}, map[place]bool{}
	for _, f := range earlier {
		was[f.faultAt(f.place())] = true
	}
	since := *r
	since.Findings, since.Known, since.Cleared = nil, slices.Clone(r.Known), nil
	for _, f := range slices.Concat(r.Findings, r.Known) {
		for _, p := range f.place().within() {
			is[f.faultAt(p)] = true
			// A VIP has one error on a datapath, which hides any that lie behind it.
			if f.Severity == Error && f.VIP != "" || f.Kind == Unverified || f.Kind == Converging || f.Kind == DatapathMissing {
				hidden[p] = true
			}
		}
	}
	for _, f := range r.Findings {
		if f.Severity == Error && slices.ContainsFunc(f.place().within(), func(p place) bool { return was[f.faultAt(p)] }) {
			since.Known = append(since.Known, f)
		} else {
			since.Findings = append(since.Findings, f)
		}
	}
	for _, f := range earlier {
		// Doubt about any datapath counts as doubt about all, as place{} is within each.
		unseen := hidden[f.place()] || hidden[place{vip: f.VIP, protocol: f.Protocol}] || hidden[place{}]
		if !is[f.faultAt(f.place())] && !unseen && r.lookedFor(f) {
			since.Cleared = append(since.Cleared, f)
		}
	}
	since.conclude()
	return &since
}

// lookedFor reports whether f was within r's question, and its check ran where it was.
func (r *Report) lookedFor(f Finding) bool {
	t := r.target
	leftOut, ran := r.checks[report.Kind(f.Kind).Row().FoundBy]
	if !ran || slices.Contains(leftOut, f.Datapath) || f.Datapath == "" && len(leftOut) > 0 {
		return false
	}
	return t.HasAddr(endpoint.Parse(f.VIP)) &&
		(t.Service == "" || t.Service == f.Service || t.Service == f.OctaviaID) &&
		(t.Balancer == "" || t.Balancer == f.LoadBalancer || t.Balancer == f.LoadBalancerUUID)
}

func checksThatJudged(o *check.Outcome) map[string][]string {
	checks := map[string][]string{}
	for name, result := range o.Pass.Results {
		if !result.GaveUp {
			checks[name] = result.GaveUpOn
		}
	}
	return checks
}
