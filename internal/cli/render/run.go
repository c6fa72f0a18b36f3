package render

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// A Run is the command line behind a report. The commands that the report
// suggests reach the node in the same way.
type Run struct {
	// Program is the words before the command, such as "kubectl" and "ovnverify".
	Program []string
	Command string
	// Kubectl is the one that is used where no flag names one.
	Kubectl string
	// Demo is set if they lead to the built-in capture.
	Demo bool
	// Flags are those that say how to reach the node, and Exec is the words of --exec.
	Flags []Flag
	Exec  []string

	// elsewhere is set for a node that none of them lead to.
	elsewhere bool
}

// A Flag has its long name, without dashes.
type Flag struct {
	Name, Value string
	IsSwitch    bool
}

// Words spells f for a command line.
func (f Flag) Words() []string {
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

func (r Run) saved() bool { return r.Demo || r.value("from") != "" }

// complete adds what only the command knows: the source, and what to run next.
func (r Run) complete(d *layout.Document, verbose bool) {
	if d.Traced != nil {
		r.completeTrace(d)
		return
	}
	d.Source = r.source(d)
	for i := range d.Entries {
		node := nodeFor(d, d.Entries[i])
		r.at(node, d).suggest(&d.Entries[i], node, verbose && !d.Audited)
	}
	dropRepeats(d.Entries)
	d.Next = r.next(d)
}

// nodeFor returns the one of an entry's nodes that its commands are for. More evidence
// is worth most from a node that is known to be broken, or whose log tells of a failure.
func nodeFor(d *layout.Document, e layout.Entry) layout.Node {
	suspicion := func(n layout.Node) int {
		switch {
		case e.Nodes[n.Name] == 0:
			return 0
		case n.FailedUpdate:
			return 2*n.Tone.Harm() + 2
		}
		return 2*n.Tone.Harm() + 1
	}
	return slices.MaxFunc(d.Nodes, func(a, b layout.Node) int { return suspicion(a) - suspicion(b) })
}

// dropRepeats leaves a command that gathers evidence only in the first entry that has it.
func dropRepeats(entries []layout.Entry) {
	seen := map[string]bool{}
	for i := range entries {
		entries[i].Commands = slices.DeleteFunc(entries[i].Commands, func(c layout.Command) bool {
			repeated := seen[c.Line]
			seen[c.Line] = true
			return repeated && c.Purpose != "cure"
		})
	}
}

func (r Run) source(d *layout.Document) string {
	switch {
	case r.Demo:
		return "from a built-in capture"
	case r.value("from") == "-":
		return "from standard input"
	case r.saved():
		return "from " + plaintext.List(r.values("from"), 2)
	case r.Exec != nil:
		return "live through " + r.Exec[0]
	case d.Cluster:
		return "live through " + r.kubectl()[0]
	case d.Nodes[0].Access.Pod != "":
		return "live through the pod " + d.Nodes[0].Access.Pod
	}
	return "live"
}

// at returns the run that would reach one node of the report.
func (r Run) at(node layout.Node, d *layout.Document) Run {
	soleSavedNode := r.saved() && len(d.Nodes) <= 1
	oneOfSeveral := d.Cluster && !soleSavedNode
	// The reader of a watch's report is not where the watch is.
	readFromAfar := r.Command == "watch" && len(r.Flags) == 0 && evidence.IsKubernetes(node.Platform)
	if oneOfSeveral || readFromAfar {
		r.Flags = append(slices.Clone(r.Flags), Flag{Name: "node", Value: node.Name})
	}
	return r
}

func (r Run) kubectl() []string {
	words := []string{cmp.Or(r.value("kubectl"), r.Kubectl, "kubectl")}
	for _, name := range []string{"kubeconfig", "context"} {
		if value := r.value(name); value != "" {
			words = append(words, "--"+name, value)
		}
	}
	return words
}
