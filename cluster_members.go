package ovnverify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/kube"
)

// members returns at least one. A Node that nothing leads to is one too.
func (c ClusterConfig) members(ctx context.Context) ([]*member, error) {
	k := &c.Kubernetes
	k.Kubectl, k.Context, k.Namespace = cmp.Or(c.Kubectl, k.Kubectl), cmp.Or(c.Context, k.Context), cmp.Or(c.Namespace, k.Namespace)
	k.Selector, k.Container = cmp.Or(c.Selector, k.Selector), cmp.Or(c.Container, k.Container)
	switch err := c.validate(); {
	case err != nil:
		return nil, err
	case cmp.Or(c.Chassis, c.Node, c.Pod) != "" || c.Exec != nil:
		return nil, errors.New("a cluster's nodes are found, not named: leave out the node, the pod, the chassis and the command prefix")
	case len(c.From) > 0 && len(c.Nodes) > 0:
		return nil, errors.New("saved evidence cannot be mixed with live nodes: they are from different moments")
	case len(c.From) > 0:
		return c.savedMembers(ctx)
	}
	return c.liveMembers(ctx)
}

func (c ClusterConfig) savedMembers(ctx context.Context) (members []*member, err error) {
	bundle, err := saved.Open(ctx, c.From)
	if err != nil {
		return nil, err
	}
	nodes, err := bundle.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	objects := c.objectSource(false)
	for _, n := range nodes {
		members = append(members, &member{name: cmp.Or(n.Name(), "unnamed"), node: &node{Config: c.Config, saved: n, objects: objects}})
	}
	for _, file := range bundle.LostNodes() {
		members = append(members, &member{name: file.Name, err: file.Err})
	}
	return members, nil
}

// withoutEvidence returns the Nodes that saved evidence lists and has no
// databases of. Each node may have brought a list of its own.
func withoutEvidence(members []*member) (absent []*member) {
	seen := map[string]bool{}
	for _, m := range members {
		for _, other := range m.listed {
			isOther := func(m *member) bool { return m.node != nil && m.node.saved.Is(other) }
			if !seen[other.Name] && !slices.ContainsFunc(members, isOther) {
				absent = append(absent, &member{name: other.Name, err: errors.New("the evidence has its Node, and none of its databases")})
			}
			seen[other.Name] = true
		}
	}
	return absent
}

func (c ClusterConfig) liveMembers(ctx context.Context) (members []*member, err error) {
	objects, shared := c.objectSource(len(c.Nodes) == 0), &live.Shared{}
	add := func(name string, run ExecFunc, pod *kubectl.Pod) {
		m, config := &member{name: name}, c.Config
		config.Exec = run
		switch {
		case pod != nil && pod.Problem != "":
			m.err = errors.New(pod.Problem)
		case run == nil:
			m.err = errors.New("no way into it was given")
		default:
			m.node = &node{Config: config, live: config.live(), pod: pod, objects: objects}
			m.node.live.Shared = shared
		}
		members = append(members, m)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		add(name, c.Nodes[name], nil)
	}
	unreached := errors.New("no way into it was given")
	if len(c.Nodes) == 0 {
		pods, err := kubectl.Pods(ctx, c.kubectl())
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			add(pod.Node, pod.Run, &pod)
		}
		unreached = errors.New("no pod on it matches " + pods[0].Place + "; see --namespace and --selector")
	}
	reached := map[string]bool{}
	for _, m := range members {
		reached[m.name] = true
	}
	for _, other := range c.listNodes(ctx, objects) {
		if !reached[other.Name] {
			members = append(members, &member{name: other.Name, err: unreached})
		}
	}
	return members, nil
}

// listNodes passes over a failure. If Services are compared, each node's notes tell of it.
func (c ClusterConfig) listNodes(ctx context.Context, objects *kubectl.Source) []kube.Node {
	switch {
	case objects != nil:
		return objects.Read(ctx, time.Time{}).Objects.Nodes
	case len(c.Nodes) == 0:
		return c.kubectl().Nodes(ctx)
	}
	return nil
}
