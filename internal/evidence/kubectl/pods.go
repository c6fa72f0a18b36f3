// Package kubectl finds the pods that can read each node's OVN, with the user's
// own kubectl or oc, and thus the user's own credentials.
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
	osexec "os/exec"
	"slices"
	"strings"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
)

// Options override where the pods are looked for.
type Options struct {
	Kubectl, Context, Namespace, Selector, Container string
	Timeout                                          time.Duration
}

// A Pod is the way into one node.
type Pod struct {
	Node, Name string
	// Exec is the command prefix that runs a program in it.
	Exec []string
	// Problem says why it cannot, if it cannot.
	Problem string

	leaving bool
}

type place struct{ namespace, selector string }

// containers see all of OVN's sockets; the first that a pod has is used.
var containers = []string{"ovnkube-controller", "ovn-controller", "openvswitch"}

func (o Options) places() (places []place) {
	for _, usual := range []place{
		{"openshift-ovn-kubernetes", "app=ovnkube-node"},
		{"ovn-kubernetes", "app=ovnkube-node"},
		{cmp.Or(os.Getenv("KUBE_OVN_NS"), "kube-system"), "app=ovs"},
	} {
		if p := (place{cmp.Or(o.Namespace, usual.namespace), cmp.Or(o.Selector, usual.selector)}); !slices.Contains(places, p) {
			places = append(places, p)
		}
	}
	return places
}

func (o Options) command() ([]string, error) {
	program := o.Kubectl
	for _, name := range []string{"kubectl", "oc"} {
		if _, err := osexec.LookPath(name); program == "" && err == nil {
			program = name
		}
	}
	switch {
	case program == "":
		return nil, errs.Newf(errs.ErrUnavailable, "find the node pods: neither kubectl nor oc is on the PATH; name one with --kubectl")
	case o.Context != "":
		return []string{program, "--context", o.Context}, nil
	}
	return []string{program}, nil
}

// Pods returns one pod for each node, sorted by node.
func Pods(ctx context.Context, o Options) ([]Pod, error) {
	kubectl, err := o.command()
	if err != nil {
		return nil, err
	}
	var tried []string
	var failure error
	for _, p := range o.places() {
		items, err := list(ctx, kubectl, p, o.Timeout)
		if len(items) > 0 {
			return o.pods(kubectl, p, items), nil
		} else if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return nil, errs.Newf(errs.ErrUnavailable, "list pods with %s: %w", kubectl[0], cmp.Or(ctx.Err(), err))
		}
		// A user may be forbidden the namespaces of other platforms.
		tried, failure = append(tried, p.selector+" in "+p.namespace), cmp.Or(failure, err)
	}
	if failure != nil {
		return nil, errs.Newf(errs.ErrUnavailable, "list pods with %s: %w", kubectl[0], failure)
	}
	return nil, errs.Newf(errs.ErrNoMatch, "no pods match %s; name them with --namespace and --selector", strings.Join(tried, ", "))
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

func list(ctx context.Context, kubectl []string, p place, timeout time.Duration) ([]item, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var out bytes.Buffer
	received := errs.NewMeter()
	err := exec.Command(kubectl)(ctx, []string{"get", "pods", "-n", p.namespace, "-l", p.selector, "-o", "json"}, io.MultiWriter(&out, received))
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, received.Timeout(ctx, "the API server")
	} else if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	var pods struct {
		Items []item `json:"items"`
	}
	if err := json.Unmarshal(out.Bytes(), &pods); err != nil {
		return nil, fmt.Errorf("its output is not a list of pods: %w", err)
	}
	return pods.Items, nil
}

func (o Options) pods(kubectl []string, p place, items []item) []Pod {
	var pods []Pod
	for _, it := range items {
		pod := Pod{Node: cmp.Or(it.Spec.NodeName, it.Metadata.Name), Name: it.Metadata.Name, leaving: it.Metadata.Deleted != ""}
		pod.Exec = slices.Concat(kubectl, []string{"exec", "-n", p.namespace, pod.Name})
		container := cmp.Or(o.Container, it.container())
		if container != "" {
			pod.Exec = append(pod.Exec, "-c", container)
		}
		pod.Exec = append(pod.Exec, "--")
		if it.Status.Phase != "Running" {
			pod.Problem = fmt.Sprintf("its pod %s is %s", pod.Name, cmp.Or(it.Status.Phase, "not running"))
		} else if it.stopped(container) {
			pod.Problem = fmt.Sprintf("the container %s of its pod %s is not running", container, pod.Name)
		}
		pods = append(pods, pod)
	}
	// During a rollout a node has two pods; the one that works, and will go on to, sorts first.
	slices.SortFunc(pods, func(a, b Pod) int { return cmp.Or(cmp.Compare(a.Node, b.Node), a.drawbacks()-b.drawbacks()) })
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
