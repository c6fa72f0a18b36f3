package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/kube"
)

// Why a node was not checked.
var (
	errNoWayIn     = errors.New("no command to reach it was given")
	errNoDatabases = errors.New("the evidence has its Node, and none of its databases")
)

// members returns at least one. A Node that nothing leads to is one too.
func (c Config) members(ctx context.Context) ([]*member, error) {
	switch err := c.Validate(); {
	case err != nil:
		return nil, err
	case cmp.Or(c.Chassis, c.Node, c.Pod) != "" || c.Exec != nil:
		return nil, errors.New("a cluster's nodes are found, not named: " +
			"leave out the node, the pod, the chassis and the command prefix")
	case len(c.From) > 0 && len(c.Nodes) > 0:
		return nil, errors.New("saved evidence cannot be mixed with live nodes: they are from different moments")
	case len(c.From) > 0:
		return c.savedMembers(ctx)
	}
	return c.liveMembers(ctx)
}

func (c Config) savedMembers(ctx context.Context) (members []*member, err error) {
	bundle, err := saved.Open(ctx, c.From)
	if err != nil {
		return nil, err
	}
	nodes, err := bundle.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	objects := c.ObjectSource(false)
	for _, n := range nodes {
		node := &run.Node{Config: c.Config, Saved: n, Objects: objects}
		members = append(members, &member{name: cmp.Or(n.Name(), "unnamed"), node: node})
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
			isOther := func(m *member) bool { return m.node != nil && m.node.Saved.Is(other) }
			if !seen[other.Name] && !slices.ContainsFunc(members, isOther) {
				absent = append(absent, &member{name: other.Name, err: errNoDatabases})
			}
			seen[other.Name] = true
		}
	}
	return absent
}

func (c Config) liveMembers(ctx context.Context) (members []*member, err error) {
	objects, shared := c.ObjectSource(len(c.Nodes) == 0), &live.Shared{}
	add := func(name string, enter exec.Func, pod *kubectl.Pod) {
		m, config := &member{name: name}, c.Config
		config.Exec = enter
		switch {
		case pod != nil && pod.Problem != "":
			m.err = errors.New(pod.Problem)
		case enter == nil:
			m.err = errNoWayIn
		default:
			m.node = &run.Node{Config: config, Live: config.NewLive(), Through: pod, Objects: objects}
			m.node.Live.Shared = shared
		}
		members = append(members, m)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		add(name, c.Nodes[name], nil)
	}
	unreached := errNoWayIn
	if len(c.Nodes) == 0 {
		pods, err := kubectl.Pods(ctx, c.Kubectl())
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
func (c Config) listNodes(ctx context.Context, objects *kubectl.Source) []kube.Node {
	switch {
	case objects != nil:
		return objects.Read(ctx, time.Time{}).Objects.Nodes
	case len(c.Nodes) == 0:
		return c.Kubectl().Nodes(ctx)
	}
	return nil
}
