package ovnverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/kube"
)

// Kubernetes says whether to compare with Services, and how to reach the
// cluster. With the zero value they are compared wherever they are at hand: in
// saved evidence that has them, and where kubectl finds the nodes.
type Kubernetes struct {
	// Require compares them in any case, and makes the verdict Unknown if they
	// cannot be had. Skip never does.
	Require, Skip bool
	// Objects, if set, is used in place of kubectl, once for each sample. It
	// should set [kube.Objects.Complete] if it lists all Services and EndpointSlices.
	Objects func(context.Context) (*kube.Objects, error)

	// Kubectl is the program to run. The default is kubectl, or else oc.
	Kubectl string
	// Kubeconfig and Context are passed to it.
	Kubeconfig, Context string
	// Exec, if set, runs it, in place of this process.
	Exec ExecFunc
	// Namespace, Selector and Container say where the pods with OVN's sockets
	// are. The defaults fit ovn-kubernetes, OpenShift and Kube-OVN.
	Namespace, Selector, Container string
}

func (k Kubernetes) namesCluster() bool {
	return cmp.Or(k.Kubectl, k.Kubeconfig, k.Context) != "" || k.Exec != nil
}

func (c Config) validateKubernetes() error {
	switch k := c.Kubernetes; {
	case k.Require && k.Skip:
		return errors.New("comparing with Kubernetes cannot be both required and skipped")
	case c.Node != "" && c.Pod != "":
		return errors.New("name a node or a pod, not both")
	case cmp.Or(c.Node, c.Pod) != "" && (c.Chassis != "" || c.Exec != nil):
		return errors.New("a node or a pod says which node to read: leave out the chassis and the command prefix")
	case c.Pod != "" && !kubectl.IsKey(c.Pod):
		return fmt.Errorf("bad pod %q: write NAMESPACE/NAME", c.Pod)
	case len(c.From) > 0 && (k.namesCluster() || cmp.Or(k.Namespace, k.Selector, k.Container) != ""):
		return errors.New("saved evidence has no pods: leave out the options for kubectl")
	}
	return nil
}

func (c Config) kubectl() kubectl.Options {
	k := c.Kubernetes
	return kubectl.Options{
		Client:    kubectl.Client{Kubectl: k.Kubectl, Kubeconfig: k.Kubeconfig, Context: k.Context, Exec: exec.Func(k.Exec), Timeout: c.timeout()},
		Namespace: k.Namespace, Selector: k.Selector, Container: k.Container,
	}
}

// objectSource returns nil unless objects are to be fetched. reached says that
// kubectl is in use anyway.
func (c Config) objectSource(reached bool) *kubectl.Source {
	k := c.Kubernetes
	if k.Skip || k.Objects == nil && (len(c.From) > 0 || !reached && !k.Require && !k.namesCluster()) {
		return nil
	}
	return &kubectl.Source{Client: c.kubectl().Client, Fetch: k.Objects, Service: c.Service, Target: c.VIP, Pod: c.Pod}
}

// findPod returns the pod that leads to the config's Node, or to its Pod's.
func (c Config) findPod(ctx context.Context) (*kubectl.Pod, error) {
	name := c.Node
	if c.Pod != "" {
		pod, err := c.kubectl().Pod(ctx, c.Pod)
		if err != nil {
			return nil, err
		} else if pod.Node == "" {
			return nil, kubectl.Unscheduled(pod)
		}
		name = pod.Node
	}
	pods, err := kubectl.Pods(ctx, c.kubectl())
	if err != nil {
		return nil, err
	}
	named := evidence.Named(pods, name, func(p kubectl.Pod) (string, string) { return p.Node, p.Node })
	switch {
	case len(named) == 0:
		return nil, errs.Newf(ErrNoMatch, "no pod with OVN's sockets is on a node %q; they are on %s", name, nodesOf(pods))
	case len(named) > 1:
		return nil, errs.Newf(ErrAmbiguous, "several nodes have the short name %q: %s", name, nodesOf(named))
	case named[0].Problem != "":
		return nil, errs.Newf(ErrUnavailable, "cannot reach %s: %s", named[0].Node, named[0].Problem)
	}
	return &named[0], nil
}

func nodesOf(pods []kubectl.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Node
	}
	return plaintext.List(names, 20)
}

// readKubernetes starts on the objects, and returns what adds them to the
// node's sample once that is read too.
func (n *node) readKubernetes(ctx context.Context, request evidence.Request) (addTo func(*evidence.Evidence) error) {
	if !request.Needs.Has(evidence.Kubernetes) {
		return func(e *evidence.Evidence) error {
			e.KubernetesError, e.KubernetesRequired = "", false // a capture may have them
			return nil
		}
	}
	read, notBefore := make(chan *kubectl.Sample, 1), n.sampled
	go func() {
		switch {
		case n.objects != nil:
			read <- n.objects.Read(ctx, notBefore)
		case n.saved != nil:
			// Other nodes share them, so this one's failure must not cut them short.
			objects, notes := n.saved.Kubernetes(context.WithoutCancel(ctx))
			read <- &kubectl.Sample{Objects: objects, Notes: notes}
		default:
			read <- &kubectl.Sample{}
		}
	}()
	return func(e *evidence.Evidence) error {
		var sample *kubectl.Sample
		select {
		case sample = <-read:
		case <-ctx.Done():
		}
		n.sampled = time.Now()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case sample.Err != nil && n.compared: // its findings would seem to have cleared
			return sample.Err
		case sample.Err != nil:
			e.KubernetesError = sample.Err.Error()
		case sample.Objects != nil:
			e.Kubernetes, e.KubernetesError, n.compared = sample.Objects, "", true
		case n.saved != nil && (n.Kubernetes.Require || len(sample.Notes) > 0):
			e.KubernetesError = cmp.Or(e.KubernetesError, "the evidence has none")
		}
		e.KubernetesRequired = n.Kubernetes.Require || e.KubernetesRequired
		for _, note := range sample.Notes {
			if !slices.Contains(e.Notes, note) {
				e.Notes = append(e.Notes, note)
			}
		}
		return nil
	}
}

// quotePodLog looks for the root cause of the bridge's errors. A log may be
// large, so it is not asked for until one has lasted.
func (n *node) quotePodLog(ctx context.Context, report *diff.Report, e *evidence.Evidence) {
	onBridge := func(f diff.Finding) bool { return isError(f) && f.Layer == diff.OpenFlow }
	if n.pod == nil || n.ControllerLog != "" || !slices.ContainsFunc(report.Findings, onBridge) {
		return
	}
	lines, err := n.pod.Log(ctx)
	if err != nil {
		note := "ovn-controller's log was not searched for the cause: " + reason(err)
		e.Notes, report.Notes = append(e.Notes, note), append(report.Notes, note)
	}
	e.Log = lines
	report.QuoteLog(lines)
}
