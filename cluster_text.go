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

var verdictStyle = map[diff.Verdict]plaintext.Style{diff.OK: plaintext.Green, diff.Broken: plaintext.Red, diff.Unknown: plaintext.Yellow}

var severityStyle = map[diff.Severity]plaintext.Style{diff.Error: plaintext.Red, diff.Warning: plaintext.Yellow, diff.Info: plaintext.Bold}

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
	r.writeNotes(out)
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
	} else if n.Verdict == diff.Broken {
		text += ", whole datapaths are missing"
	}
	if n.Summary.Unverified > 0 {
		text += fmt.Sprintf(", %d unverified", n.Summary.Unverified)
	}
	if n.Summary.NoBackends > 0 {
		text += fmt.Sprintf(", %d without backends", n.Summary.NoBackends)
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
		fmt.Fprintf(out, "\n%s\n", severityStyle[f.Severity].Paint(options.Color,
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

func (r *ClusterReport) writeNotes(out io.Writer) {
	nodes := map[string][]string{}
	for _, n := range r.Nodes {
		for _, note := range n.Notes {
			nodes[note] = append(nodes[note], n.Name)
		}
	}
	for _, note := range slices.Sorted(maps.Keys(nodes)) {
		fmt.Fprintf(out, "\n%s\n", plaintext.Line(fmt.Sprintf("Note on %s: %s", plaintext.List(nodes[note], 3), note)))
	}
}
