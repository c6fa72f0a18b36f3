package ovnverify

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// A ClusterReport is the result of CheckCluster. Its JSON is what "ovnverify
// cluster -o json" prints; later releases may add keys.
type ClusterReport struct {
	// Version is that of the JSON, 1.
	Version int `json:"version"`
	// Verdict is Broken if any node is, and otherwise OK only if all are.
	Verdict diff.Verdict `json:"verdict"`
	// Nodes are sorted by name.
	Nodes []NodeResult `json:"nodes"`
	// Findings are the nodes' errors and warnings, grouped by owner and kind.
	Findings []ClusterFinding `json:"findings"`
}

// A NodeResult is one node's row.
type NodeResult struct {
	Name    string       `json:"name"`
	Verdict diff.Verdict `json:"verdict"`
	Summary diff.Summary `json:"summary"`
	// Error is why the node was not checked; its Verdict is then Unknown.
	Error string `json:"error,omitempty"`
}

// A ClusterFinding is one kind of finding for one Service or load balancer.
type ClusterFinding struct {
	// Finding is the first of them on the first node.
	diff.Finding
	// VIPs and Nodes are all that have it, sorted.
	VIPs  []string `json:"vips"`
	Nodes []string `json:"nodes"`
}

// owner is a VIP where load balancers are shared by all Services, as Kube-OVN's are.
func (f ClusterFinding) owner() string { return cmp.Or(f.Service, f.OctaviaID, f.VIP, "node") }

// A tally folds reports as they arrive, so that none has to be kept.
type tally struct {
	nodes    []NodeResult
	checked  int
	findings map[[3]string]*ClusterFinding
}

func newTally() *tally { return &tally{findings: map[[3]string]*ClusterFinding{}} }

func (t *tally) add(name string, report *diff.Report, err error) {
	if err != nil {
		t.nodes = append(t.nodes, NodeResult{Name: name, Verdict: diff.Unknown, Error: err.Error()})
		return
	}
	t.nodes, t.checked = append(t.nodes, NodeResult{Name: name, Verdict: report.Verdict, Summary: report.Summary}), t.checked+1
	for _, f := range report.Findings {
		if f.Severity == diff.Info {
			continue
		}
		key := [3]string{string(f.Severity), ClusterFinding{Finding: f}.owner(), string(f.Kind)}
		group := t.findings[key]
		if group == nil {
			group = &ClusterFinding{VIPs: []string{}}
			t.findings[key] = group
		}
		if len(group.Nodes) == 0 || name < group.Nodes[0] {
			group.Finding = f
		}
		if group.Nodes = insert(group.Nodes, name); f.VIP != "" {
			group.VIPs = insert(group.VIPs, f.VIP)
		}
	}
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
	}
	// "error" sorts before "warning".
	for _, key := range slices.SortedFunc(maps.Keys(t.findings), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		r.Findings = append(r.Findings, *t.findings[key])
	}
	return r
}

var verdictStyle = map[diff.Verdict]plaintext.Style{diff.OK: plaintext.Green, diff.Broken: plaintext.Red, diff.Unknown: plaintext.Yellow}

// WriteText writes a row for each node, then the findings by Service.
func (r *ClusterReport) WriteText(w io.Writer, options diff.TextOptions) error {
	out := bufio.NewWriter(w)
	count, width := map[string]int{}, 0
	for _, n := range r.Nodes {
		count[n.state()]++
		width = max(width, len(plaintext.Line(n.Name)))
	}
	var parts []string
	for _, state := range []string{string(diff.Broken), string(diff.Unknown), notChecked, string(diff.OK)} {
		if count[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count[state], state))
		}
	}
	fmt.Fprintf(out, "%s %s: %s\n\n", verdictStyle[r.Verdict].Paint(options.Color, strings.ToUpper(string(r.Verdict))),
		plaintext.Count(len(r.Nodes), "node"), strings.Join(parts, ", "))
	for _, n := range r.Nodes {
		fmt.Fprintf(out, "%-*s  %s  %s\n", width, plaintext.Line(n.Name),
			verdictStyle[n.Verdict].Paint(options.Color, fmt.Sprintf("%-11s", n.state())), plaintext.Line(n.detail()))
	}
	r.writeFindings(out, options)
	return out.Flush()
}

const notChecked = "not checked"

func (n NodeResult) state() string {
	if n.Error != "" {
		return notChecked
	}
	return string(n.Verdict)
}

func (n NodeResult) detail() string {
	text := plaintext.Count(n.Summary.VIPs, "VIP")
	if n.Summary.Broken > 0 {
		text += fmt.Sprintf(", %d broken", n.Summary.Broken)
	}
	if n.Summary.Unverified > 0 {
		text += fmt.Sprintf(", %d unverified", n.Summary.Unverified)
	}
	return cmp.Or(n.Error, text)
}

func (r *ClusterReport) writeFindings(out io.Writer, options diff.TextOptions) {
	mostFindings, mostItems := 20, 8
	if options.Verbose {
		mostFindings, mostItems = math.MaxInt-1, math.MaxInt-1
	}
	for i, f := range r.Findings {
		if i == mostFindings {
			fmt.Fprintf(out, "\n... and %d more (--verbose or -o json lists all)\n", len(r.Findings)-i)
			return
		}
		style := plaintext.Yellow
		if isError(f.Finding) {
			style = plaintext.Red
		}
		fmt.Fprintf(out, "\n%s\n", style.Paint(options.Color,
			fmt.Sprintf("%s: %s on %d of %s", f.owner(), f.Kind, len(f.Nodes), plaintext.Count(len(r.Nodes), "node"))))
		for _, field := range [][2]string{
			{"nodes", plaintext.List(f.Nodes, mostItems)}, {"vips", plaintext.List(f.VIPs, mostItems)},
			{"found", f.Message}, {"layer", string(f.Layer)}, {"fix", f.Remedy},
		} {
			if field[1] != "" {
				fmt.Fprintf(out, "  %-6s %s\n", field[0], plaintext.Line(field[1]))
			}
		}
	}
}
