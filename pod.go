package ovnverify

import (
	"context"
	"slices"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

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
