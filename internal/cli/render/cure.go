package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
)

// steps returns the commands that carry out a remedy, or show what it speaks
// of, each with the place where it must run.
func (r Run) steps(remedy report.Remedy, node layout.Node) []layout.Command {
	switch {
	case remedy.Is(report.RestartController):
		return r.restart(node)
	case remedy.Is(report.StartController) && !evidence.IsKubernetes(node.Platform):
		return []layout.Command{startController(node, "")}
	case remedy.Is(report.ResumeController):
		return append([]layout.Command{r.besideController(node, remedy.Command.Line)}, r.restartIfNeeded(node)...)
	case remedy.Command.Line == "":
		return nil
	}
	var step layout.Command
	switch line := remedy.Command.Line; remedy.Command.Place {
	case report.AtNorthd:
		step = r.besideNorthd(node, line)
	case report.AtNorthbound:
		step = r.atNorthbound(node, line)
	default:
		step = r.besideController(node, line)
	}
	if remedy.Command.OnlyLooks {
		step.Purpose = "look"
	}
	return []layout.Command{step}
}

// restartKubeOVN does as the pod's own start script, since nothing else would start ovn-controller again.
// ovn-ctl stops it with --restart. Deleting the pod would stop ovs-vswitchd too.
const restartKubeOVN = `sh -c '[ "$ENABLE_SSL" = true ] && set -- --ovn-controller-ssl-key=/var/run/tls/key ` +
	`--ovn-controller-ssl-cert=/var/run/tls/cert --ovn-controller-ssl-ca-cert=/var/run/tls/cacert; ` +
	`/usr/share/ovn/scripts/ovn-ctl "$@" restart_controller'`

// restart never uses the unit's own restart, which stops ovn-controller without
// --restart, so that it deletes its chassis, its bindings and its tunnels.
func (r Run) restart(node layout.Node) []layout.Command {
	exit := r.besideController(node, "ovn-appctl -t ovn-controller exit --restart")
	switch node.Platform {
	case evidence.OVNKubernetes:
		return []layout.Command{exit} // the kubelet starts it again
	case evidence.KubeOVN:
		return []layout.Command{r.besideController(node, restartKubeOVN)}
	}
	return []layout.Command{exit, startController(node, "once it has exited, ")}
}

func (r Run) restartIfNeeded(node layout.Node) []layout.Command {
	steps := r.restart(node)
	for i := range steps {
		steps[i].Remark = strings.TrimSuffix("only if a fault stays; "+steps[i].Remark, "; ")
	}
	return steps
}

// startController has no prefix, which may lead into a container and not to the host.
func startController(node layout.Node, when string) layout.Command {
	return layout.Command{
		Purpose: "cure", Line: "systemctl start ovn-controller",
		Remark: when + "on the host " + nameOf(node) + "; or start the container that runs it",
	}
}

func (r Run) besideController(node layout.Node, line string) layout.Command {
	if step, ok := r.inContainer(node, line, "ovn-controller", "openvswitch"); ok {
		return step
	}
	step := layout.Command{Purpose: "cure", Line: line}
	switch {
	case r.Exec != nil:
		step.Line = report.Quote(r.Exec...) + " " + line
	case node.Platform == evidence.OVNKubernetes:
		step.Remark = "in the ovn-controller container of the ovnkube-node pod on " + nameOf(node)
	case node.Platform == evidence.KubeOVN:
		step.Remark = "in the ovs-ovn pod on " + nameOf(node)
	default:
		step.Remark = "on " + nameOf(node) + ", where ovn-controller runs"
	}
	return step
}

// besideNorthd enters the node's pod only if that has ovn-northd. With central
// databases, as on MicroShift and on OpenShift up to 4.13, another pod has it.
func (r Run) besideNorthd(node layout.Node, line string) layout.Command {
	if step, ok := r.inContainer(node, line, "northd", "ovn-northd"); ok {
		return step
	}
	step := layout.Command{Purpose: "cure", Line: line, Remark: "where the active ovn-northd runs"}
	if node.Platform == evidence.OVNKubernetes {
		step.Remark += ": in the ovnkube-node pod on " + nameOf(node) + " if that has a container for it, or else in ovnkube-master"
	}
	return step
}

// atNorthbound leads ovn-nbctl to the database that was read, from where it was read.
func (r Run) atNorthbound(node layout.Node, line string) layout.Command {
	program, args, _ := strings.Cut(line, " ")
	words := []string{program}
	if address := cmp.Or(node.Access.Northbound, r.value("nb")); address != "" {
		words = append(words, "--db="+address)
	}
	for _, name := range []string{"private-key", "certificate", "ca-cert"} {
		if value := r.value(name); value != "" {
			words = append(words, "--"+name+"="+value)
		}
	}
	line = report.Quote(words...) + " " + args
	if step, ok := r.inContainer(node, line, node.Access.Container); ok {
		return step
	}
	step := layout.Command{Purpose: "cure", Line: strings.TrimSpace(report.Quote(r.Exec...) + " " + line)}
	if r.saved() || r.Command == "watch" || r.elsewhere || node.Access.Pod != "" {
		step.Remark = "where the northbound database of " + nameOf(node) + " can be reached"
	}
	return step
}

// inContainer runs a command in the first of some containers that the node's pod has.
func (r Run) inContainer(node layout.Node, line string, containers ...string) (_ layout.Command, ok bool) {
	i := slices.IndexFunc(containers, func(name string) bool { return slices.Contains(node.Access.Containers, name) })
	if i < 0 {
		return layout.Command{}, false
	}
	namespace, pod, _ := strings.Cut(node.Access.Pod, "/")
	prefix := append(r.kubectl(), "exec", "-n", namespace, pod, "-c", containers[i], "--")
	return layout.Command{Purpose: "cure", Line: report.Quote(prefix...) + " " + line}, true
}

func nameOf(node layout.Node) string { return cmp.Or(node.Name, "the node") }
