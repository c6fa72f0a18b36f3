package ovnverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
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
