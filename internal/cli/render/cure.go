package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
)

// cure returns the command that carries out a remedy, where one is known to be safe.
func (r Run) cure(remedy string, node layout.Node) (cure layout.Command, ok bool) {
	name := cmp.Or(node.Name, "the node")
	switch ovnKubernetes := node.Platform == evidence.OVNKubernetes; {
	case remedy == report.RestartController.String() && ovnKubernetes:
		// With --restart it leaves its flows and ports in place, and the kubelet starts it again.
		return r.inContainer(node, "ovn-controller", "ovn-appctl", "-t", "ovn-controller", "exit", "--restart"), true
	case remedy == report.RestartController.String() && node.Platform != evidence.KubeOVN:
		// Elsewhere nothing may start it again. Kube-OVN has no systemd, and its
		// ovn-ctl needs the TLS options of the pod's own script.
		cure = layout.Command{Purpose: "cure", Line: report.Quote(slices.Concat(r.Exec, []string{"systemctl", "restart", "ovn-controller"})...)}
		cure.Remark = "on " + name + ", or restart the container that runs it"
		return cure, true
	case remedy == report.RecomputeNorthd.String() && ovnKubernetes:
		container := "ovn-northd"
		if strings.HasPrefix(node.Pod, "openshift-") {
			container = "northd"
		}
		return r.inContainer(node, container, recompute...), true
	case remedy == report.RecomputeNorthd.String():
		return layout.Command{Purpose: "cure", Line: strings.Join(recompute, " "), Remark: "where the active ovn-northd runs"}, true
	}
	return cure, false
}

var recompute = []string{"ovn-appctl", "-t", "ovn-northd", "inc-engine/recompute"}

// inContainer runs a program beside a daemon of an ovnkube-node pod.
func (r Run) inContainer(node layout.Node, container string, argv ...string) layout.Command {
	cure, prefix := layout.Command{Purpose: "cure"}, r.Exec
	if namespace, pod, ok := strings.Cut(node.Pod, "/"); ok {
		prefix = append(r.kubectl(), "exec", "-n", namespace, pod, "-c", container, "--")
	} else if r.Exec == nil && (r.saved() || r.Command == "watch") {
		cure.Remark = "in the " + container + " container of the ovnkube-node pod on " + cmp.Or(node.Name, "the node")
	}
	cure.Line = report.Quote(slices.Concat(prefix, argv)...)
	return cure
}

// A remedy may end in a command. No text from a database comes before it.
var endsInCommand = regexp.MustCompile(`^([\w ().,;-]+?)( To do that| To see it): (ov[ns]-(?:nb|vs|app)ctl .+)$`)

// namedCommand takes the command out of a remedy that ends in one, since in a
// sentence it would be wrapped and marked up.
func (r Run) namedCommand(remedy string, node layout.Node) (advice string, command layout.Command) {
	parts := endsInCommand.FindStringSubmatch(remedy)
	if parts == nil || strings.Contains(remedy, "=VALUE") { // that one is to be filled in, not copied
		return remedy, command
	}
	argv, err := shellquote.Split(parts[3])
	if err != nil {
		return remedy, command
	}
	where := "on " + cmp.Or(node.Name, "the node")
	if argv[0] == "ovn-nbctl" {
		argv, where = slices.Insert(argv, 1, r.databaseOptions()...), "where the northbound database can be reached"
	}
	if node.Platform == evidence.OVNKubernetes {
		command = r.inContainer(node, "ovn-controller", argv...)
	} else {
		command = layout.Command{Purpose: "cure", Line: report.Quote(slices.Concat(r.Exec, argv)...)}
		if r.saved() || node.Pod != "" {
			command.Remark = where
		}
	}
	if parts[2] == " To see it" {
		command.Purpose = "look"
	}
	return parts[1], command
}

// databaseOptions lead ovn-nbctl to the database that was read.
func (r Run) databaseOptions() (options []string) {
	for _, name := range [][2]string{{"nb", "db"}, {"private-key", "private-key"}, {"certificate", "certificate"}, {"ca-cert", "ca-cert"}} {
		if value := r.value(name[0]); value != "" {
			options = append(options, "--"+name[1]+"="+value)
		}
	}
	return options
}
