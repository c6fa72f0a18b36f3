package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
)

// suggest ends an entry with commands to copy: look closer, save the evidence, then the cure.
func (r Run) suggest(e *layout.Entry, node layout.Node, withAudit bool) {
	first := e.Findings[0]
	e.Commands = r.looks(e, node)
	var cure []layout.Command
	for _, step := range r.steps(first.Remedy, node) {
		if step.Purpose == "look" {
			e.Commands = append(e.Commands, step)
		} else {
			cure = append(cure, step)
		}
	}
	// A failed bundle loses flows of any kind, and not only those that were noticed. The
	// restart heals those too, so few readers need to know which.
	if first.IsError() && first.Remedy.Is(report.RestartController) && withAudit {
		e.Commands = append(e.Commands, r.own("audit", "audit"))
	}

	// A cure destroys the evidence. What only a row shows stays until someone changes that row.
	fleeting := first.IsError() && first.Layer != report.Northbound
	worthSaving, canSave := fleeting || cure != nil, !r.saved()
	file := cmp.Or(strings.Trim(unfitForFileName.ReplaceAllString(node.Name, "_"), "-."), "node") + ".tar.gz"
	switch {
	case worthSaving && canSave:
		e.Commands = append(e.Commands, r.own("save", "capture", file))
	case first.Kind == report.Unverified && r.saved():
		e.Commands = append(e.Commands, r.onLiveNode(node, "save", "capture", file))
	case isAboutRow(first) && r.saved():
		e.Commands = append(e.Commands, r.onLiveNode(node, "again", "check", "--service", first.Service))
	}
	if cure != nil && len(e.Nodes) > 1 {
		last := &cure[len(cure)-1]
		last.Remark = strings.TrimPrefix(last.Remark+"; then likewise on each other node that has it, one at a time", "; ")
	}
	e.Commands = append(e.Commands, cure...)
	if i := slices.IndexFunc(e.Fields, func(f layout.Field) bool { return f.Name == "fix" }); i >= 0 {
		e.Fields[i] = layout.NewField("fix", first.Remedy.Text) // its command stands by itself
	}
}

// own returns one of ovnverify's commands, for the same node.
func (r Run) own(purpose, command string, args ...string) layout.Command {
	words := slices.Concat(r.Program, []string{command}, args)
	for _, f := range r.Flags {
		words = append(words, f.Words()...)
	}
	return layout.Command{Purpose: purpose, Line: report.Quote(words...)}
}

// onLiveNode returns a command for the node that saved evidence came from.
func (r Run) onLiveNode(node layout.Node, purpose, command string, args ...string) layout.Command {
	live, where := Run{Program: r.Program}, "on "+nameOf(node)
	if evidence.IsKubernetes(node.Platform) && node.Name != "" {
		live.Flags, where = []Flag{{Name: "node", Value: node.Name}}, "with access to the cluster"
	}
	c := live.own(purpose, command, args...)
	c.Remark = where
	return c
}

// isAboutRow reports whether f says that a Service's row is not what it should be.
func isAboutRow(f report.Finding) bool {
	return serviceName.MatchString(f.Service) && f.Kind.Row().WrongRow
}

func (r Run) looks(e *layout.Entry, node layout.Node) (commands []layout.Command) {
	first, again := e.Findings[0], "check"
	if first.Stage != "" {
		again = "audit"
	}
	hasDetail := slices.ContainsFunc(e.Fields, func(f layout.Field) bool { return f.Detail })
	switch target := target(first); {
	case r.Command == "explain", first.Check == report.AcrossNodes:
	case first.Kind == report.NodesDiffer: // one node alone, as "explain" sees it, shows no fault
		if namespace, _, _ := strings.Cut(first.Service, "/"); r.saved() && isAboutRow(first) {
			commands = append(commands, layout.Command{
				Purpose: "look", Line: "oc adm inspect ns/" + namespace, Remark: "add its folder with --from, and Kubernetes decides which node is right",
			})
		}
	case target != "" && first.Stage == "":
		commands = append(commands, r.own("look", "explain", target))
	case hasDetail, e.Nodes != nil && first.Kind != report.Unverified:
		commands = append(commands, r.own("look", again, "--verbose"))
	case e.Tone != layout.Bad && !r.saved():
		commands = append(commands, r.own("again", again))
	}
	if serviceName.MatchString(first.Service) && !r.saved() && evidence.IsKubernetes(node.Platform) {
		commands = append(commands, r.looksAtKubernetes(first, node)...)
	}
	return commands
}

// looksAtKubernetes returns commands for the objects and logs that a Service's remedy speaks of.
func (r Run) looksAtKubernetes(f report.Finding, node layout.Node) (commands []layout.Command) {
	namespace, name, _ := strings.Cut(f.Service, "/")
	kubectl := func(args ...string) layout.Command {
		return layout.Command{Purpose: "look", Line: report.Quote(append(r.kubectl(), args...)...)}
	}
	switch {
	case f.Kind == report.Denied:
		commands = append(commands, kubectl("get", "networkpolicies", "-n", namespace))
	case isAboutRow(f), f.Remedy.SeeService:
		commands = append(commands, kubectl("describe", "service", "-n", namespace, name))
	}
	if f.Remedy.SeeServiceLog && slices.Contains(node.Access.Containers, "ovnkube-controller") {
		podNamespace, pod, _ := strings.Cut(node.Access.Pod, "/")
		log := kubectl("logs", "-n", podNamespace, pod, "-c", "ovnkube-controller")
		log.Line += " | grep " + f.Service
		commands = append(commands, log)
	}
	return commands
}

var (
	unfitForFileName = regexp.MustCompile(`[^\w.-]+`)
	serviceName      = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9-]*$`)
)

// target prefers a Service's name, unless "explain" might not take it as one.
func target(f report.Finding) string {
	if serviceName.MatchString(f.Service) {
		return f.Service
	}
	if endpoint.Parse(f.VIP).IsValid() {
		return f.VIP
	}
	return ""
}
