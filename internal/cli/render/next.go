package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/report"
)

// next returns the one command that a report ends with, where its entries leave the reader standing.
func (r Run) next(d *layout.Document) *layout.Command {
	if node, ok := lackingFlows(d); ok && r.saved() && !r.Demo {
		return askForSOS(node)
	}
	askedFor := d.Narrowed || r.value("pod") != ""
	if d.Tone != layout.Good || !askedFor || d.Audited {
		return nil
	}
	node := d.Nodes[0]
	switch empty := d.Empty; {
	case empty == nil:
		return r.trace(node, node.Hints.Target, d.Narrowed)
	case empty.Kind == report.NoBackends:
		return r.lookAtPods(*empty)
	case len(empty.Want) > 0 && endpoint.Parse(empty.Want[0]).Port() != 0:
		return r.trace(node, empty.Want[0], true)
	}
	return nil
}

// lackingFlows returns the node whose flows are most worth asking for, if saved evidence lacks any.
func lackingFlows(d *layout.Document) (_ layout.Node, ok bool) {
	for _, e := range d.Entries {
		if remedy := e.Findings[0].Remedy; remedy.Is(report.CaptureFlows) || remedy.Is(report.CollectUncut) {
			return nodeFor(d, e), true
		}
	}
	return layout.Node{}, false
}

// askForSOS has --all-logs, without which sos keeps only the last 25 MiB of each file.
func askForSOS(node layout.Node) *layout.Command {
	if node.Hints.LargeGroup {
		return nil // sos dumps all groups at once, which would abort ovs-vswitchd
	}
	ask := &layout.Command{
		Purpose: "Next, if you cannot reach " + nameOf(node) + ", ask for an sos report, which has its flows",
		Line:    "sos report --batch --all-logs",
	}
	if node.Platform == evidence.OVNKubernetes && node.Name != "" {
		ask.Line += " -e openvswitch,openshift_ovn"
		ask.Remark = `after "` + report.Quote("oc", "debug", "node/"+node.Name) + `", "chroot /host" and "toolbox"`
	}
	return ask
}

// trace fills in an example for the end that the user has not named, so that the command runs as it is.
func (r Run) trace(node layout.Node, target string, targetIsOwn bool) *layout.Command {
	pod := r.value("pod")
	client := cmp.Or(pod, node.Hints.Client)
	if client == "" || target == "" {
		return nil
	}
	r.Flags = slices.DeleteFunc(slices.Clone(r.Flags), func(f Flag) bool { return f.Name == "pod" || f.Name == "node" })
	next := r.own("Next, if it still fails, follow one connection from end to end", "trace", client, target)
	switch {
	case !targetIsOwn:
		next.Remark = "put your own target in place of " + target
	case pod == "":
		next.Remark = "put your own client in place of " + client
	}
	return &next
}

func (r Run) lookAtPods(empty report.Finding) *layout.Command {
	if !serviceName.MatchString(empty.Service) {
		return nil
	}
	namespace, name, _ := strings.Cut(empty.Service, "/")
	next := &layout.Command{Purpose: "Next, look at the Service, since the network does what it was asked"}
	args := []string{"describe", "service", "-n", namespace, name}
	if empty.Emptiness.ForPods {
		next.Purpose = "Next, look at the pods, since the network does what it was asked"
		args = []string{"get", "pods", "-n", namespace, "-o", "wide"}
	}
	next.Line = report.Quote(append(r.kubectl(), args...)...)
	return next
}
