package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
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
	if e.Tone == layout.Bad && first.Remedy == report.RestartController.String() && !audited {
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
	case first.Kind == string(report.Unverified) && r.saved():
		e.Commands = append(e.Commands, r.onLiveNode(node, "capture", file))
	case isAboutRow(first) && r.saved():
		e.Commands = append(e.Commands, r.onLiveNode(node, "check", "--service", first.Owner))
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
	return layout.Command{Purpose: purpose, Line: report.Quote(words...)}
}

// onLiveNode returns a command for the node that saved evidence came from.
func (r Run) onLiveNode(node layout.Node, command string, args ...string) layout.Command {
	live, where := Run{Program: r.Program}, "on "+cmp.Or(node.Name, "the node")
	if onKubernetes(node) && node.Name != "" {
		live.Flags, where = []Flag{{Name: "node", Value: node.Name}}, "with access to the cluster"
	}
	again := live.own("again", command, args...)
	again.Remark = where
	return again
}

// isAboutRow reports whether f says that a Service's row is not what it should be.
func isAboutRow(f layout.Finding) bool {
	return f.IsService && serviceName.MatchString(f.Owner) && (strings.HasPrefix(f.Kind, "service-") || f.Kind == nodesDiffer)
}

const nodesDiffer = string(diff.NodesDiffer)

func (r Run) looks(e *layout.Entry, node layout.Node) (commands []layout.Command) {
	first, again := e.Findings[0], "check"
	if first.Audited {
		again = "audit"
	}
	hasDetail := slices.ContainsFunc(e.Fields, func(f layout.Field) bool { return f.Detail })
	switch target := target(first); {
	case r.Command == "explain":
	case first.Kind == nodesDiffer: // one node alone, as "explain" sees it, shows no fault
		if namespace, _, _ := strings.Cut(first.Owner, "/"); r.saved() && isAboutRow(first) {
			commands = append(commands, layout.Command{
				Purpose: "look", Line: "oc adm inspect ns/" + namespace, Remark: "add its folder with --from, and Kubernetes decides which node is right",
			})
		}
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
		return layout.Command{Purpose: "look", Line: report.Quote(append(r.kubectl(), args...)...)}
	}
	switch {
	case f.Kind == "denied":
		commands = append(commands, kubectl("get", "networkpolicies", "-n", namespace))
	case isAboutRow(f), strings.Contains(f.Remedy, "Service's"):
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
