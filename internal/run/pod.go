package run

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// findPod returns the pod that leads to the config's Node, or to its Pod's.
func (c Config) findPod(ctx context.Context) (*kubectl.Pod, error) {
	name := c.Node
	if c.Pod != "" {
		pod, err := c.Kubectl().Pod(ctx, c.Pod)
		if err != nil {
			return nil, err
		} else if pod.Node == "" {
			return nil, kubectl.Unscheduled(pod)
		}
		name = pod.Node
	}
	pods, err := kubectl.Pods(ctx, c.Kubectl())
	if err != nil {
		return nil, err
	}
	named := evidence.Named(pods, name, func(p kubectl.Pod) (string, string) { return p.Node, p.Node })
	switch {
	case len(named) == 0:
		return nil, errs.Newf(errs.ErrNoMatch,
			"no pod with OVN's sockets is on a node %q; they are on %s", name, nodesOf(pods))
	case len(named) > 1:
		return nil, errs.Newf(errs.ErrAmbiguous, "several nodes have the short name %q: %s", name, nodesOf(named))
	case named[0].Problem != "":
		return nil, errs.Newf(errs.ErrUnavailable, "cannot reach %s: %s", named[0].Node, named[0].Problem)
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
