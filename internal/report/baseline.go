package report

import (
	"cmp"
	"slices"
)

// A place is a VIP, a datapath or both, whichever row has it. A cluster's
// report leaves out the protocol and the datapath.
type place struct{ vip, protocol, datapath string }

func (f *Finding) place() place { return place{f.VIP, f.Protocol, f.Datapath} }

// A fault is what stays of an error across an upgrade, which replaces rows,
// keys, cookies and the backends' addresses.
type fault struct {
	kind Kind
	place
	// message tells apart the errors that name no VIP.
	message string
}

// faults returns f as its node's report has it, and as a cluster's would.
func (f *Finding) faults() (exact, inCluster fault) {
	exact = fault{kind: f.Kind, place: f.place()}
	if f.VIP == "" {
		exact.message = f.Message
	}
	return exact, fault{f.Kind, place{vip: f.VIP}, exact.message}
}

// Since is [diff.Report.Since].
func (r *Report) Since(earlier []Finding) *Report {
	earlier = slices.DeleteFunc(slices.Clone(earlier), func(f Finding) bool { return !f.IsError() })
	was := map[fault]bool{}
	for _, f := range earlier {
		exact, _ := f.faults()
		was[exact] = true
	}
	since := *r
	since.Findings, since.Cleared = nil, nil
	since.Known = slices.Clone(r.Known)
	for _, f := range r.Findings {
		exact, inCluster := f.faults()
		known := was[exact] || was[inCluster]
		if known && f.IsError() {
			since.Known = append(since.Known, f)
		} else {
			since.Findings = append(since.Findings, f)
		}
	}

	is, hidden := map[fault]bool{}, map[place]bool{}
	for _, f := range slices.Concat(r.Findings, r.Known) {
		exact, inCluster := f.faults()
		is[exact], is[inCluster] = true, true
		// A VIP has one error on a datapath, which hides any that lie behind it.
		if f.IsError() && f.VIP != "" {
			hidden[exact.place], hidden[inCluster.place] = true, true
		}
	}
	wouldShow := r.WouldShow()
	for _, f := range earlier {
		if exact, _ := f.faults(); !is[exact] && !hidden[exact.place] && wouldShow(&f) {
			since.Cleared = append(since.Cleared, f)
		}
	}
	since.Conclude()
	return &since
}

// A Baseline has the findings that nodes had earlier, under every name that each was given.
type Baseline map[string][]Finding

// Add takes a node's findings. Either name may be empty.
func (b Baseline) Add(findings []Finding, name, alias string) {
	for _, key := range slices.Compact([]string{cmp.Or(name, alias), cmp.Or(alias, name)}) {
		b[key] = append(b[key], findings...)
	}
}

// AddCluster takes a cluster's findings, for each of its nodes.
func (b Baseline) AddCluster(c *Cluster) {
	byNode := map[string][]Finding{}
	for _, group := range slices.Concat(c.Findings, c.Known) {
		// It speaks for several VIPs, and does not say on which datapaths.
		f := group
		f.Protocol, f.Datapath = "", ""
		f.DatapathKey = 0
		f.VIPs, f.Nodes = nil, nil
		if len(group.VIPs) == 0 {
			group.VIPs = []string{""}
		}
		for _, node := range group.Nodes {
			for _, f.VIP = range group.VIPs {
				byNode[node] = append(byNode[node], f)
			}
		}
	}
	for _, n := range c.Nodes {
		b.Add(byNode[n.Name], n.Name, n.Host)
	}
}

// Apply leaves only the new errors of a node, which may have another name in
// its cluster. Both b and r may be nil.
func (b Baseline) Apply(r *Report, name string) *Report {
	if b == nil || r == nil {
		return r
	}
	for _, key := range []string{name, r.Host, r.Chassis} {
		if earlier, ok := b[key]; ok && key != "" {
			return r.Since(earlier)
		}
	}
	if earlier, ok := b[""]; ok { // as from dumps that name no node
		return r.Since(earlier)
	}
	r.Notes = append(r.Notes, "the baseline has no report of this node, so every error is new")
	return r
}
