package kubectl

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/ovn/ctllog"
)

// Options override where the pods are looked for.
type Options struct {
	Client
	Namespace, Selector, Container string
	// Node, if set, is the only one that is wanted. Others may then be left out.
	Node string
}

// A Pod is the one through which a node is reached.
type Pod struct {
	Node, Namespace, Name string
	// Place words the selector and the namespace by which it was found.
	Place string
	// Problem says why it cannot be entered, if it cannot.
	Problem string
	// Container is the one that is entered, of all its Containers. Those that are Down do not run.
	Container        string
	Containers, Down []string

	client Client
	// logger is the container whose output is ovn-controller's log.
	logger  string
	leaving bool
}

// Run runs a program in the pod.
func (p Pod) Run(ctx context.Context, argv []string, stdout io.Writer) error {
	return p.client.run(ctx, slices.Concat(p.command("exec", p.Container), []string{"--"}, argv), stdout)
}

// Log returns the lines of ovn-controller's log that tell of flows it failed to install.
func (p Pod) Log(ctx context.Context) (lines []string, err error) {
	pick := func(r io.Reader) (err error) {
		lines, err = ctllog.Read(r)
		return err
	}
	err = p.client.stream(ctx, pick, p.command("logs", p.logger)...)
	return lines, explain("get pods/log in "+p.Namespace, err)
}

func (p Pod) command(verb, container string) []string {
	if container == "" {
		return []string{verb, "-n", p.Namespace, p.Name}
	}
	return []string{verb, "-n", p.Namespace, p.Name, "-c", container}
}

type place struct{ namespace, selector string }

const ovnkubeNode = "app=ovnkube-node"

// containers see all of OVN's sockets; the first that a pod has is used.
var containers = []string{"ovnkube-controller", "ovn-controller", "openvswitch"}

func (o Options) places() (places []place) {
	for _, usual := range []place{
		{"openshift-ovn-kubernetes", ovnkubeNode},
		{"ovn-kubernetes", ovnkubeNode},
		{cmp.Or(os.Getenv("KUBE_OVN_NS"), "kube-system"), "app=ovs"},
	} {
		p := place{cmp.Or(o.Namespace, usual.namespace), cmp.Or(o.Selector, usual.selector)}
		if !slices.Contains(places, p) {
			places = append(places, p)
		}
	}
	return places
}

// Pods returns one pod for each node, sorted by node.
func Pods(ctx context.Context, o Options) ([]Pod, error) {
	program, err := o.Program()
	if err != nil {
		return nil, fmt.Errorf("find the node pods: %w", err)
	}
	var tried []string
	var empty []place
	var failure error
	for _, p := range o.places() {
		items, err := o.list(ctx, p)
		if len(items) > 0 {
			return o.pods(p, append(items, o.listOffloaded(ctx, p, items)...)), nil
		} else if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return nil, errs.Newf(errs.ErrUnavailable, "list pods with %s: %w", program, cmp.Or(ctx.Err(), err))
		} else if err == nil {
			empty = append(empty, p)
		}
		// A user may be forbidden the namespaces of other platforms.
		tried, failure = append(tried, p.selector+" in "+p.namespace), cmp.Or(failure, err)
	}
	for _, p := range empty {
		if items := o.listOffloaded(ctx, p, nil); len(items) > 0 {
			return o.pods(p, items), nil
		}
	}
	if failure != nil {
		return nil, errs.Newf(errs.ErrUnavailable, "list pods with %s: %w", program, failure)
	}
	return nil, errs.Newf(errs.ErrNoMatch,
		"no pods match %s; name them with --namespace and --selector", strings.Join(tried, ", "))
}

// listOffloaded returns the pods that ovn-kubernetes runs in place of the usual ones on a DPU, or beside a smart NIC.
// It passes over a failure, since their nodes are then reported as not reached.
func (o Options) listOffloaded(ctx context.Context, p place, usual []item) (items []item) {
	isWanted := func(it item) bool { return o.Node != "" && it.Spec.NodeName == o.Node }
	if o.Selector != "" || p.selector != ovnkubeNode || slices.ContainsFunc(usual, isWanted) {
		return nil
	}
	for _, suffix := range []string{"-smart-nic", "-dpu"} {
		more, _ := o.list(ctx, place{p.namespace, ovnkubeNode + suffix})
		items = append(items, more...)
	}
	return items
}

type item struct {
	Metadata struct {
		Name    string `json:"name"`
		Deleted string `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		NodeName   string `json:"nodeName"`
		Containers []struct {
			Name string `json:"name"`
		} `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase      string `json:"phase"`
		Containers []struct {
			Name  string `json:"name"`
			State struct {
				Running *struct{} `json:"running"`
			} `json:"state"`
		} `json:"containerStatuses"`
	} `json:"status"`
}

func (o Options) list(ctx context.Context, p place) ([]item, error) {
	var out bytes.Buffer
	keep := func(r io.Reader) error {
		_, err := out.ReadFrom(r)
		return err
	}
	if err := o.stream(ctx, keep, "get", "pods", "-n", p.namespace, "-l", p.selector, "-o", "json"); err != nil {
		return nil, err
	}
	var pods struct {
		Items []item `json:"items"`
	}
	if err := json.Unmarshal(out.Bytes(), &pods); err != nil {
		return nil, fmt.Errorf("its output is not a list of pods: %w", err)
	}
	return pods.Items, nil
}

func (o Options) pods(p place, items []item) []Pod {
	var pods []Pod
	for _, it := range items {
		pod := Pod{Node: cmp.Or(it.Spec.NodeName, it.Metadata.Name),
			Name: it.Metadata.Name, leaving: it.Metadata.Deleted != ""}
		pod.Place = p.selector + " in " + p.namespace
		container := cmp.Or(o.Container, it.container())
		pod.client, pod.Namespace = o.Client, p.namespace
		pod.Container, pod.logger = container, container
		for _, c := range it.Spec.Containers {
			pod.Containers = append(pod.Containers, c.Name)
			if it.stopped(c.Name) {
				pod.Down = append(pod.Down, c.Name)
			}
			if c.Name == "ovn-controller" { // Kube-OVN's one container prints that log too
				pod.logger = c.Name
			}
		}
		if it.Status.Phase != "Running" {
			pod.Problem = fmt.Sprintf("its pod %s is %s", pod.Name, cmp.Or(it.Status.Phase, "not running"))
		} else if it.stopped(container) {
			pod.Problem = fmt.Sprintf("the container %s of its pod %s is not running", container, pod.Name)
		}
		pods = append(pods, pod)
	}
	// During a rollout a node has two pods; the one that works, and will go on to, sorts first.
	slices.SortFunc(pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), a.drawbacks()-b.drawbacks())
	})
	return slices.CompactFunc(pods, func(a, b Pod) bool { return a.Node == b.Node })
}

func (p Pod) drawbacks() int {
	switch {
	case p.Problem != "":
		return 2
	case p.leaving:
		return 1
	}
	return 0
}

// container prefers one that runs: on a node in trouble, some keep crashing.
func (it item) container() (first string) {
	for _, name := range containers {
		for _, c := range it.Spec.Containers {
			if c.Name == name && !it.stopped(name) {
				return name
			} else if c.Name == name {
				first = cmp.Or(first, name)
			}
		}
	}
	return first
}

func (it item) stopped(container string) bool {
	for _, status := range it.Status.Containers {
		if status.Name == container {
			return status.State.Running == nil
		}
	}
	return false
}
