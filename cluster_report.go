package ovnverify

import (
	"io"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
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
	// cause and remedy. A check of one Service or VIP has those of severity Info too,
	// and one of evidence without flows has the Services that have no backends.
	Findings []ClusterFinding `json:"findings"`
	// Known and Cleared are the nodes', if there was a baseline, grouped likewise.
	Known   []ClusterFinding `json:"known,omitempty"`
	Cleared []ClusterFinding `json:"cleared,omitempty"`

	narrowed bool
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

	access  evidence.Access
	hints   report.Hints
	flowUse []report.FlowUse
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

// An Agreement is what came of comparing the nodes' databases with each other.
type Agreement struct {
	// Nodes were compared on so many cluster-wide VIPs.
	Nodes int `json:"nodes"`
	VIPs  int `json:"vips"`
	// Odd are the nodes with an error of the kind [diff.NodesDiffer], sorted.
	Odd []string `json:"odd"`
}

// WriteText writes each cause with the Services and nodes that it touches, the
// worst first, then the nodes.
func (r *ClusterReport) WriteText(w io.Writer, options diff.TextOptions) error {
	d := layout.Cluster(internalCluster(r), options.Verbose)
	return d.WriteText(w, layout.TextOptions{Color: options.Color, Verbose: options.Verbose})
}
