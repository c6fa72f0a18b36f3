package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
)

// cure returns the command that carries out a remedy, where one is known to be safe.
func (r Run) cure(remedy string, node layout.Node) (cure layout.Command, ok bool) {
	name := cmp.Or(node.Name, "the node")
	switch onKubernetes := node.Platform == evidence.OVNKubernetes; {
	case remedy == analysis.RemedyController && onKubernetes:
		// With --restart it leaves its flows and ports in place, and the kubelet starts it again.
		return r.inContainer(node, "ovn-controller", "ovn-appctl", "-t", "ovn-controller", "exit", "--restart"), true
	case remedy == analysis.RemedyController && node.Platform != evidence.KubeOVN:
		// Elsewhere nothing may start it again. Kube-OVN has no systemd, and its
		// ovn-ctl needs the TLS options of the pod's own script.
		cure = layout.Command{Purpose: "cure", Line: analysis.Command(slices.Concat(r.Exec, []string{"systemctl", "restart", "ovn-controller"})...)}
		cure.Remark = "on " + name + ", or restart the container that runs it"
		return cure, true
	case remedy == analysis.RemedyNorthd && onKubernetes:
		container := "ovn-northd"
		if strings.HasPrefix(node.Pod, "openshift-") {
			container = "northd"
		}
		return r.inContainer(node, container, recompute...), true
	case remedy == analysis.RemedyNorthd:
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
		cure.Remark = "in the ovnkube-node pod on " + cmp.Or(node.Name, "the node")
	}
	cure.Line = analysis.Command(slices.Concat(prefix, argv)...)
	return cure
}
