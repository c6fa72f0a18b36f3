package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/internal/version"
)

// sumUp folds the nodes' reports into one.
func (c Config) sumUp(members []*member) *report.Cluster {
	result := &report.Cluster{Verdict: report.OK, Narrowed: c.Narrows()}
	findings := groups{}
	known, cleared := groups{}, groups{}
	for _, m := range members {
		if m.report == nil {
			unknown := &report.Report{Verdict: report.Unknown}
			result.Nodes = append(result.Nodes, report.Member{Name: m.name, Error: run.Reason(m.err), Report: unknown})
			continue
		}
		r := c.Baseline.Apply(m.report, m.name)
		r.Summary.NoBackends = m.report.Summary.NoBackends // their findings may have been dropped
		result.Nodes = append(result.Nodes, report.Member{Name: m.name, Report: r})
		for _, f := range r.Findings {
			if c.isWorthTelling(f, r) {
				findings.add(m.name, f)
			}
		}
		for _, f := range r.Known {
			known.add(m.name, f)
		}
		for _, f := range r.Cleared {
			cleared.add(m.name, f)
		}
	}
	result.Findings = findings.sorted()
	result.Known, result.Cleared = known.sorted(), cleared.sorted()
	conclude(result)
	return result
}

// isWorthTelling leaves out what is no fault, which among all VIPs would be noise. That there are no
// backends is the answer for one Service, and the likeliest one that evidence without flows has.
func (c Config) isWorthTelling(f report.Finding, r *report.Report) bool {
	if f.Severity != report.Info || c.Narrows() {
		return true
	}
	return r.Hints.WithoutFlows && f.Kind == report.NoBackends && !f.Emptiness.Partly
}

// conclude sorts the nodes, and derives what follows from them.
func conclude(c *report.Cluster) {
	slices.SortFunc(c.Nodes, func(a, b report.Member) int { return cmp.Compare(a.Name, b.Name) })
	for _, n := range c.Nodes {
		if n.Verdict != report.OK && c.Verdict != report.Broken {
			c.Verdict = n.Verdict
		}
		if n.Time.After(c.Time) {
			c.Time = n.Time
		}
	}
	c.Versions.OVNVerify = version.String()
	ovn, ovs := c.Releases()
	if len(ovn) == 1 {
		c.Versions.OVN = ovn[0]
	}
	if len(ovs) == 1 {
		c.Versions.OVS = ovs[0]
	}
}

// A groupKey is what findings must share for one of them to speak for all.
type groupKey struct {
	severity report.Severity
	// owner is a VIP where load balancers are shared by all Services, as Kube-OVN's are.
	owner    string
	kind     report.Kind
	layer    report.Layer
	remedy   string
	cause    string
	handling ovn.Handling
	// auditKey keeps apart an audit's findings, which have no VIP to list.
	auditKey string
	// message does so for errors, which a baseline must be able to tell again.
	message string
}

func (k groupKey) compare(o groupKey) int {
	return cmp.Or(k.severity.Compare(o.severity), cmp.Compare(k.owner, o.owner),
		cmp.Compare(k.kind, o.kind), cmp.Compare(k.layer, o.layer), cmp.Compare(k.remedy, o.remedy),
		cmp.Compare(k.cause, o.cause), cmp.Compare(k.handling, o.handling), cmp.Compare(k.auditKey, o.auditKey),
		cmp.Compare(k.message, o.message))
}

// groups have the first finding on the first node, with all VIPs and nodes that have one like it.
type groups map[groupKey]report.Finding

func (g groups) add(node string, f report.Finding) {
	key := groupKey{
		severity: f.Severity, owner: cmp.Or(f.Service, f.OctaviaID, f.VIP, "node"), kind: f.Kind, layer: f.Layer,
		remedy: f.Remedy.String(), cause: f.Cause, handling: f.Handling,
	}
	if f.Stage != "" {
		key.auditKey = f.Key
	}
	nodeWide := f.VIP == "" && f.IsError()
	if nodeWide || f.Kind == report.NodesDiffer {
		key.message = f.Message
	}
	group := g[key]
	vips, nodes := group.VIPs, group.Nodes
	partly := group.Emptiness.Partly || f.Emptiness.Partly
	if len(nodes) == 0 || node < nodes[0] {
		group = f
	}
	group.Emptiness.Partly = partly
	if f.VIP != "" {
		vips = insert(vips, f.VIP)
	}
	group.VIPs, group.Nodes = vips, insert(nodes, node)
	g[key] = group
}

func (g groups) sorted() (findings []report.Finding) {
	for _, key := range slices.SortedFunc(maps.Keys(g), groupKey.compare) {
		findings = append(findings, g[key])
	}
	return findings
}

func insert(set []string, s string) []string {
	if at, found := slices.BinarySearch(set, s); !found {
		return slices.Insert(set, at, s)
	}
	return set
}
