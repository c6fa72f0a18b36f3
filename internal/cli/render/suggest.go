package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
)

// suggest ends an entry with commands to copy: look closer, save the evidence, then the cure.
func (r Run) suggest(e *layout.Entry, node layout.Node, audited bool) {
	first := e.Findings[0]
	advice, named := r.namedCommand(first.Remedy, node)
	e.Commands = r.looks(e, node)
	if named.Purpose == "look" {
		e.Commands = append(e.Commands, named)
	}
	// A failed bundle loses flows of any kind, and not only those that were noticed.
	if e.Tone == layout.Bad && first.Remedy == analysis.RemedyController && !audited {
		e.Commands = append(e.Commands, r.own("audit", "audit"))
	}

	cure, curable := r.cure(first.Remedy, node)
	if !curable && named.Purpose == "cure" {
		cure, curable = named, true
	}
	file := cmp.Or(strings.Trim(unfitForFileName.ReplaceAllString(node.Name, "_"), "-."), "node") + ".tar.gz"
	switch {
	case (e.Tone == layout.Bad || curable) && (!r.saved() || r.Demo):
		e.Commands = append(e.Commands, r.own("save", "capture", file))
	case first.Kind == string(analysis.Unverified) && r.saved():
		collect := Run{Program: r.Program}.own("again", "capture", file)
		collect.Remark = "on " + cmp.Or(node.Name, "the node")
		e.Commands = append(e.Commands, collect)
	}
	if curable {
		if len(e.Nodes) > 1 {
			cure.Remark = strings.TrimPrefix(cure.Remark+"; then likewise on each other node that has it, one at a time", "; ")
		}
		e.Commands = append(e.Commands, cure)
	}
	if i := slices.IndexFunc(e.Fields, func(f layout.Field) bool { return f.Name == "fix" }); i >= 0 {
		e.Fields[i] = layout.NewField("fix", advice)
	}
}

// own returns one of ovnverify's commands, for the same node.
func (r Run) own(purpose, command string, args ...string) layout.Command {
	words := slices.Concat(r.Program, []string{command}, args)
	for _, f := range r.Flags {
		words = append(words, f.words()...)
	}
	return layout.Command{Purpose: purpose, Line: analysis.Command(words...)}
}

func (r Run) looks(e *layout.Entry, node layout.Node) (commands []layout.Command) {
	first, again := e.Findings[0], "check"
	if first.Audited {
		again = "audit"
	}
	hasDetail := slices.ContainsFunc(e.Fields, func(f layout.Field) bool { return f.Detail })
	switch target := target(first); {
	case r.Command == "explain":
	case target != "" && !first.Audited:
		commands = append(commands, r.own("look", "explain", target))
	case hasDetail || e.Nodes != nil:
		commands = append(commands, r.own("look", again, "--verbose"))
	case e.Tone != layout.Bad && !r.saved():
		commands = append(commands, r.own("again", again))
	}
	if first.IsService && serviceName.MatchString(first.Owner) && !r.saved() && onKubernetes(node) {
		commands = append(commands, r.looksAtKubernetes(first, node)...)
	}
	return commands
}

// looksAtKubernetes returns commands for the objects and logs that a Service's remedy speaks of.
func (r Run) looksAtKubernetes(f layout.Finding, node layout.Node) (commands []layout.Command) {
	namespace, name, _ := strings.Cut(f.Owner, "/")
	kubectl := func(args ...string) layout.Command {
		return layout.Command{Purpose: "look", Line: analysis.Command(append(r.kubectl(), args...)...)}
	}
	switch {
	case f.Kind == "denied":
		commands = append(commands, kubectl("get", "networkpolicies", "-n", namespace))
	case strings.HasPrefix(f.Kind, "service-"), strings.Contains(f.Remedy, "Service's"):
		commands = append(commands, kubectl("describe", "service", "-n", namespace, name))
	}
	if podNamespace, pod, ok := strings.Cut(node.Pod, "/"); ok && strings.Contains(f.Remedy, "ovnkube-controller") {
		log := kubectl("logs", "-n", podNamespace, pod, "-c", "ovnkube-controller")
		log.Line += " | grep " + f.Owner
		commands = append(commands, log)
	}
	return commands
}

func onKubernetes(node layout.Node) bool {
	return node.Platform == evidence.OVNKubernetes || node.Platform == evidence.KubeOVN
}

var (
	unfitForFileName = regexp.MustCompile(`[^\w.-]+`)
	serviceName      = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9-]*$`)
)

// target prefers a Service's name, unless "explain" might not take it as one.
func target(f layout.Finding) string {
	if f.IsService && serviceName.MatchString(f.Owner) {
		return f.Owner
	}
	return f.Address
}
