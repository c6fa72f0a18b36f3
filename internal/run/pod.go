package run

import (
	"cmp"
	"context"
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

func podAddress(pod string) netip.Addr {
	addr, _ := netip.ParseAddr(pod) // any other text gives the zero value
	return addr
}

// podKey returns the "namespace/name" of the config's Pod, which may be given by its address. bundle may be nil.
func (c Config) podKey(ctx context.Context, bundle *saved.Bundle) (key string, err error) {
	addr := podAddress(c.Pod)
	switch {
	case !addr.IsValid():
		return c.Pod, nil
	case bundle != nil:
		key, err = bundle.PodAt(ctx, addr)
	default:
		key = c.Kubectl().PodAt(ctx, addr).Key()
	}
	if key == "" && err == nil {
		err = errs.Newf(errs.ErrNoMatch, "found no single pod with the address %s; name it as NAMESPACE/NAME", addr)
	}
	return key, err
}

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
	options := c.Kubectl()
	options.Node = name
	pods, err := kubectl.Pods(ctx, options)
	if err != nil {
		return nil, err
	}
	if len(evidence.Named(pods, name, nodeOf)) == 0 {
		name = cmp.Or(c.nodeKnownToOVNAs(ctx, name), name)
	}
	return podOn(pods, name)
}

func nodeOf(p kubectl.Pod) (chassis, host string) { return p.Node, p.Node }

func podOn(pods []kubectl.Pod, name string) (*kubectl.Pod, error) {
	named := evidence.Named(pods, name, nodeOf)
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

// nodeKnownToOVNAs takes a chassis, or a host name with a domain that the Node's lacks. An alert may have either.
func (c Config) nodeKnownToOVNAs(ctx context.Context, name string) string {
	for _, node := range c.Kubectl().Nodes(ctx) {
		if node.Chassis == name || strings.HasPrefix(name, node.Name+".") {
			return node.Name
		}
	}
	return name
}

func nodesOf(pods []kubectl.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Node
	}
	return plaintext.List(names, 20)
}
