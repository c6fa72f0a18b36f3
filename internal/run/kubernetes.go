package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/dnsname"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/kube"
)

// Kubernetes is an ovnverify.Kubernetes, which describes its fields.
type Kubernetes struct {
	Require, Skip bool
	Objects       func(context.Context) (*kube.Objects, error)

	Kubectl, Kubeconfig, Context   string
	Exec                           exec.Func
	Namespace, Selector, Container string
}

func (k Kubernetes) namesCluster() bool {
	return cmp.Or(k.Kubectl, k.Kubeconfig, k.Context) != "" || k.Exec != nil
}

func (c Config) validateKubernetes() error {
	k := c.Kubernetes
	namesNode := c.Chassis != "" || c.Exec != nil
	namesPods := k.namesCluster() || cmp.Or(k.Namespace, k.Selector, k.Container) != ""
	switch {
	case k.Require && k.Skip:
		return errors.New("comparing with Kubernetes cannot be both required and skipped")
	case c.Node != "" && c.Pod != "":
		return errors.New("name a node or a pod, not both")
	case cmp.Or(c.Node, c.Pod) != "" && namesNode:
		return errors.New("a node or a pod already says which node to read: leave out --chassis and --exec")
	case c.Pod != "" && !kubectl.IsKey(c.Pod) && !podAddress(c.Pod).IsValid():
		return fmt.Errorf("bad pod %q: write NAMESPACE/NAME, or its address", c.Pod)
	case len(c.From) > 0 && namesPods:
		return errors.New("--from reads files, so leave out the options for kubectl")
	}
	return nil
}

// Kubectl says how to reach the cluster, and where its node pods are.
func (c Config) Kubectl() kubectl.Options {
	k := c.Kubernetes
	return kubectl.Options{
		Client: kubectl.Client{
			Kubectl: k.Kubectl, Kubeconfig: k.Kubeconfig, Context: k.Context, Exec: k.Exec, Timeout: c.Timeout,
		},
		Namespace: k.Namespace, Selector: k.Selector, Container: k.Container,
	}
}

// ObjectSource returns nil unless objects are to be fetched. reached says that
// kubectl is in use anyway.
func (c Config) ObjectSource(reached bool) *kubectl.Source {
	k := c.Kubernetes
	askedFor := reached || k.Require || k.namesCluster()
	byKubectl := askedFor && len(c.From) == 0
	if available := byKubectl || k.Objects != nil; k.Skip || !available {
		return nil
	}
	// What a Service or a pod needs is in its own namespace.
	source := &kubectl.Source{Client: c.Kubectl().Client, Fetch: k.Objects, Service: c.Key(), Target: c.VIP, Pod: c.Pod}
	if c.Named != "" {
		source.Target, source.Pod = dnsname.Target(c.Named), c.Key()
	}
	return source
}

// FetchObjects reads those for the next sample, and closes the channel once it has
// them or has failed. That sample then waits for nothing, and does without if it must.
func (n *Node) FetchObjects(ctx context.Context) <-chan struct{} {
	done, notBefore := make(chan struct{}), time.Now()
	go func() {
		defer close(done)
		n.fetched, n.hadObjects = n.Objects.Read(ctx, notBefore), false
	}()
	return done
}

// readKubernetes starts on the objects, and returns what adds them to the
// node's sample once that is read too.
func (n *Node) readKubernetes(ctx context.Context, request evidence.Request) (addTo func(*evidence.Evidence) error) {
	if !request.Needs.Has(evidence.Kubernetes) {
		return func(e *evidence.Evidence) error {
			e.KubernetesError, e.KubernetesRequired = "", false // a capture may have them
			return nil
		}
	}
	read, notBefore := make(chan *kubectl.Sample, 1), n.sampled
	fetched := n.fetched
	n.fetched = nil
	go func() {
		switch {
		case fetched != nil:
			read <- fetched
		case n.Objects != nil:
			read <- n.Objects.Read(ctx, notBefore)
		case n.Saved != nil:
			// Other nodes share them, so this one's failure must not cut them short.
			read <- &kubectl.Sample{Objects: n.Saved.Kubernetes(context.WithoutCancel(ctx))}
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
		case sample.Err != nil && n.hadObjects: // its findings would seem to have cleared
			return sample.Err
		case sample.Err != nil:
			e.KubernetesError = sample.Err.Error()
		case sample.Objects != nil:
			e.Kubernetes, e.KubernetesError = sample.Objects, ""
			n.hadObjects = true
		case n.Saved != nil && n.Kubernetes.Require:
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
