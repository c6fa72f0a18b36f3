package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// A Run is the command line behind a report. The commands that the report
// suggests reach the node in the same way.
type Run struct {
	// Program is "ovnverify", or "kubectl" and "ovnverify".
	Program []string
	Command string
	// Flags are those that say how to reach the node, and Exec is the words of --exec.
	Flags []Flag
	Exec  []string
}

// A Flag has its long name, without dashes.
type Flag struct {
	Name, Value string
	IsSwitch    bool
}

func (f Flag) words() []string {
	switch {
	case !f.IsSwitch:
		return []string{"--" + f.Name, f.Value}
	case f.Value == "true":
		return []string{"--" + f.Name}
	}
	return []string{"--" + f.Name + "=" + f.Value}
}

func (r Run) values(name string) (values []string) {
	for _, f := range r.Flags {
		if f.Name == name {
			values = append(values, f.Value)
		}
	}
	return values
}

func (r Run) value(name string) string { return cmp.Or(r.values(name)...) }

func (r Run) saved() bool { return r.Command == "demo" || r.value("from") != "" }

// complete adds what only the command knows: the source, and what to run next.
func (r Run) complete(d *layout.Document) {
	d.Source = r.source(d)
	nodes := map[string]layout.Node{}
	for _, n := range d.Nodes {
		nodes[n.Name] = n
	}
	for i := range d.Entries {
		e, node := &d.Entries[i], d.Nodes[0]
		if d.Cluster {
			node = nodes[e.Findings[0].Nodes[0]]
		}
		e.Commands = r.at(node, d).commands(e, node, d.Audited)
	}
}

func (r Run) source(d *layout.Document) string {
	switch {
	case r.Command == "demo":
		return "from a built-in capture"
	case r.value("from") == "-":
		return "from standard input"
	case r.saved():
		return "from " + plaintext.List(r.values("from"), 2)
	case r.Exec != nil:
		return "live through " + r.Exec[0]
	case d.Cluster:
		return "live through " + r.kubectl()[0]
	case d.Nodes[0].Pod != "":
		return "live through the pod " + d.Nodes[0].Pod
	}
	return "live"
}

// at returns the run that would reach one node of the report.
func (r Run) at(node layout.Node, d *layout.Document) Run {
	// The reader of a watch's report is not where the watch is.
	onKubernetes := node.Platform == evidence.OVNKubernetes || node.Platform == evidence.KubeOVN
	if d.Cluster && (len(d.Nodes) > 1 || !r.saved()) || r.Command == "watch" && len(r.Flags) == 0 && onKubernetes {
		r.Flags = append(slices.Clone(r.Flags), Flag{Name: "node", Value: node.Name})
	}
	return r
}

func (r Run) commands(e *layout.Entry, node layout.Node, audited bool) (commands []layout.Command) {
	add := func(purpose, command string, args ...string) {
		words := slices.Concat(r.Program, []string{command}, args)
		for _, f := range r.Flags {
			words = append(words, f.words()...)
		}
		if r.Command != "demo" { // no command line leads to its capture
			commands = append(commands, layout.Command{Purpose: purpose, Line: analysis.Command(words...)})
		}
	}
	switch target := target(e); {
	case target != "" && r.Command != "explain":
		add("look", "explain", target)
	case e.Nodes != nil:
		add("look", "check")
	}
	if e.Tone != layout.Bad {
		return commands
	}
	// A failed bundle loses flows of any kind, and not only those that were noticed.
	if e.Findings[0].Layer == string(analysis.OpenFlow) && !audited {
		add("more", "audit")
	}
	if !r.saved() {
		add("save", "capture", cmp.Or(strings.Trim(unfitForFileName.ReplaceAllString(node.Name, "_"), "-."), "node")+".tar.gz")
	}
	if cure, ok := r.cure(e.Findings[0].Remedy, node); ok {
		if len(e.Nodes) > 1 {
			cure.Remark = strings.TrimPrefix(cure.Remark+"; then likewise on each other node that has it, one at a time", "; ")
		}
		commands = append(commands, cure)
	}
	return commands
}

var (
	unfitForFileName = regexp.MustCompile(`[^\w.-]+`)
	serviceName      = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*/[a-z0-9-]+$`)
)

// target prefers a Service's name, unless "explain" might not take it as one.
func target(e *layout.Entry) string {
	f := e.Findings[0]
	if f.IsService && serviceName.MatchString(f.Owner) {
		return f.Owner
	}
	return f.Address
}

func (r Run) kubectl() []string {
	words := []string{cmp.Or(r.value("kubectl"), "kubectl")}
	for _, name := range []string{"kubeconfig", "context"} {
		if value := r.value(name); value != "" {
			words = append(words, "--"+name, value)
		}
	}
	return words
}
