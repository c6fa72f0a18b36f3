package kubectl

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/netpol"
)

// mostPolicyPods bounds the pods that are asked for one by one. Beyond it, one list of all is kinder.
const mostPolicyPods = 8

// Policies reads some pods, as "namespace/name", with their namespaces and the NetworkPolicies of those.
func (c Client) Policies(ctx context.Context, pods []string) (*netpol.Cluster, error) {
	pods = slices.Compact(slices.Sorted(slices.Values(pods)))
	pods = slices.DeleteFunc(pods, func(key string) bool { return !IsKey(key) })
	if len(pods) > mostPolicyPods {
		return c.AllPolicies(ctx)
	}
	var mu sync.Mutex
	cluster := &netpol.Cluster{}
	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(4)
	list := func(resource, where string, args ...string) {
		lists.Go(func() error {
			answer := c.list(ctx, resource, where, args...)
			mu.Lock()
			defer mu.Unlock()
			cluster.Add(netpol.Of(answer.Objects))
			return answer.err
		})
	}
	var namespaces []string
	for _, key := range pods {
		namespace, name, _ := strings.Cut(key, "/")
		list("pods", " in "+namespace, "-n", namespace, "--field-selector=metadata.name="+name)
		if !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
			list(networkPolicies, " in "+namespace, "-n", namespace)
			list("namespaces", "", "--field-selector=metadata.name="+namespace)
		}
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	cluster.Listed = namespaces
	cluster.Normalize()
	return cluster, nil
}

// networkPolicies names its group, since other network plugins have a resource of that name.
const networkPolicies = "networkpolicies.networking.k8s.io"

// AllPolicies reads every NetworkPolicy and, if there is one, every pod and namespace.
func (c Client) AllPolicies(ctx context.Context) (*netpol.Cluster, error) {
	cluster := &netpol.Cluster{Listed: []string{netpol.AllNamespaces}}
	for _, resource := range []string{networkPolicies, "namespaces", "pods"} {
		answer := c.list(ctx, resource, " in all namespaces", "--all-namespaces")
		if answer.err != nil {
			return nil, answer.err
		}
		cluster.Add(netpol.Of(answer.Objects))
		if len(cluster.Policies) == 0 {
			break
		}
	}
	cluster.Normalize()
	return cluster, nil
}
