package ovnverify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/version"
)

// A ClusterReport is the result of CheckCluster. Its JSON is what "ovnverify
// cluster -o json" prints; later releases may add keys.
type ClusterReport struct {
	// Version is that of the JSON, 1.
	Version int `json:"version"`
	// Verdict is Broken if any node is, and otherwise OK only if all are.
	Verdict diff.Verdict `json:"verdict"`
	// Time is the latest of the nodes'. Of Versions, OVN and OVS are set where all nodes that know them agree.
	Time     time.Time     `json:"time,omitzero"`
	Versions diff.Versions `json:"versions"`
	// Nodes are sorted by name.
	Nodes []NodeResult `json:"nodes"`
	// Agreement is set if the nodes were compared with each other.
	Agreement *Agreement `json:"agreement,omitempty"`
	// Findings are the nodes' errors and warnings, grouped by owner, kind, layer,
	// cause and remedy. A check of one Service or VIP has those of severity Info too.
	Findings []ClusterFinding `json:"findings"`
	// Known and Cleared are the nodes', if there was a baseline, grouped likewise.
	Known   []ClusterFinding `json:"known,omitempty"`
	Cleared []ClusterFinding `json:"cleared,omitempty"`
}

// A NodeResult is one node's row.
type NodeResult struct {
	Name    string       `json:"name"`
	Verdict diff.Verdict `json:"verdict"`
	Summary diff.Summary `json:"summary"`
	// These are as in the node's report.
	Audit    *diff.AuditSummary `json:"audit,omitempty"`
	Host     string             `json:"host,omitempty"`
	Time     time.Time          `json:"time,omitzero"`
	Versions diff.Versions      `json:"versions,omitzero"`
	Platform string             `json:"platform,omitempty"`
	Via      string             `json:"via,omitempty"`
	// Error is why the node was not checked; its Verdict is then Unknown.
	Error string `json:"error,omitempty"`
	// Report is set if the node was checked and [ClusterConfig.KeepReports] asked for it.
	Report *diff.Report `json:"-"`
	// Log and Notes are those of its report.
	Log   []string `json:"log,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// A ClusterFinding is one kind of finding for one Service or load balancer,
// with one layer and one remedy.
type ClusterFinding struct {
	// Finding is the first of them on the first node.
	diff.Finding
	// VIPs and Nodes are all that have it, sorted.
	VIPs  []string `json:"vips"`
	Nodes []string `json:"nodes"`
}

// owner is a VIP where load balancers are shared by all Services, as Kube-OVN's are.
func (f ClusterFinding) owner() string { return cmp.Or(f.Service, f.OctaviaID, f.VIP, "node") }

// A groupKey is what findings must share for one of them to speak for all.
type groupKey struct {
	severity diff.Severity
	owner    string
	kind     diff.Kind
	layer    diff.Layer
	remedy   string
	cause    string
	handling diff.Handling
	// auditKey keeps apart an audit's findings, which have no VIP to list.
	auditKey string
	// message does so for errors, which a baseline must be able to tell again.
	message string
}

var severityOrder = map[diff.Severity]int{diff.Error: 0, diff.Warning: 1, diff.Info: 2}

func (k groupKey) compare(o groupKey) int {
	return cmp.Or(cmp.Compare(severityOrder[k.severity], severityOrder[o.severity]), cmp.Compare(k.owner, o.owner),
		cmp.Compare(k.kind, o.kind), cmp.Compare(k.layer, o.layer), cmp.Compare(k.remedy, o.remedy),
		cmp.Compare(k.cause, o.cause), cmp.Compare(k.handling, o.handling), cmp.Compare(k.auditKey, o.auditKey),
		cmp.Compare(k.message, o.message))
}

// A tally folds the nodes' reports into one.
type tally struct {
	// narrowed is set for a question about one Service or VIP. That it has no
	// backends is then the answer; among all Services it would be noise.
	narrowed bool
	nodes    []NodeResult

	findings, known, cleared groups
}

func newTally(narrowed bool) *tally {
	return &tally{narrowed: narrowed, findings: groups{}, known: groups{}, cleared: groups{}}
}

func (t *tally) addUnchecked(name string, err error) {
	t.nodes = append(t.nodes, NodeResult{Name: name, Verdict: diff.Unknown, Error: reason(err)})
}

func (t *tally) add(name string, report *diff.Report) {
	t.nodes = append(t.nodes, NodeResult{
		Name: name, Verdict: report.Verdict, Summary: report.Summary, Log: report.Log, Notes: report.Notes, Audit: report.Audit,
		Host: report.Host, Time: report.Time, Versions: report.Versions, Platform: report.Platform, Via: report.Via,
	})
	for _, f := range report.Findings {
		if f.Severity != diff.Info || t.narrowed {
			t.findings.add(name, f)
		}
	}
	for _, f := range report.Known {
		t.known.add(name, f)
	}
	for _, f := range report.Cleared {
		t.cleared.add(name, f)
	}
}

type groups map[groupKey]*ClusterFinding

func (g groups) add(node string, f diff.Finding) {
	key := groupKey{f.Severity, ClusterFinding{Finding: f}.owner(), f.Kind, f.Layer, f.Remedy, f.Cause, f.Handling, "", ""}
	if f.Stage != "" {
		key.auditKey = f.Key
	}
	if f.VIP == "" && f.Severity == diff.Error || f.Kind == diff.NodesDiffer {
		key.message = f.Message
	}
	group := g[key]
	if group == nil {
		group = &ClusterFinding{VIPs: []string{}}
		g[key] = group
	}
	if len(group.Nodes) == 0 || node < group.Nodes[0] {
		group.Finding = f
	}
	group.Nodes = insert(group.Nodes, node)
	if f.VIP != "" {
		group.VIPs = insert(group.VIPs, f.VIP)
	}
}

func (g groups) appendTo(findings []ClusterFinding) []ClusterFinding {
	for _, key := range slices.SortedFunc(maps.Keys(g), groupKey.compare) {
		findings = append(findings, *g[key])
	}
	return findings
}

// releases lists those that the nodes run, which differ during an upgrade.
func (r *ClusterReport) releases() (ovn, ovs []string) {
	for _, n := range r.Nodes {
		if n.Versions.OVN != "" {
			ovn = insert(ovn, n.Versions.OVN)
		}
		if n.Versions.OVS != "" {
			ovs = insert(ovs, n.Versions.OVS)
		}
	}
	return ovn, ovs
}

func insert(set []string, s string) []string {
	if at, found := slices.BinarySearch(set, s); !found {
		return slices.Insert(set, at, s)
	}
	return set
}

func (t *tally) report() *ClusterReport {
	r := &ClusterReport{Version: 1, Verdict: diff.OK, Nodes: t.nodes, Findings: []ClusterFinding{}}
	slices.SortFunc(r.Nodes, func(a, b NodeResult) int { return cmp.Compare(a.Name, b.Name) })
	for _, n := range r.Nodes {
		if n.Verdict != diff.OK && r.Verdict != diff.Broken {
			r.Verdict = n.Verdict
		}
		if n.Time.After(r.Time) {
			r.Time = n.Time
		}
	}
	r.Versions.OVNVerify = version.String()
	ovn, ovs := r.releases()
	if len(ovn) == 1 {
		r.Versions.OVN = ovn[0]
	}
	if len(ovs) == 1 {
		r.Versions.OVS = ovs[0]
	}
	r.Findings, r.Known, r.Cleared = t.findings.appendTo(r.Findings), t.known.appendTo(nil), t.cleared.appendTo(nil)
	return r
}
