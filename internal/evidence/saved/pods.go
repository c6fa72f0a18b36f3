package saved

import (
	"context"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// ChooseNode returns the node that Kubernetes knows by a name or, given a pod's
// "namespace/name", the one that runs it. Unlike Choose, it never takes
// another node's files for those of the one named.
func (b *Bundle) ChooseNode(ctx context.Context, name, pod string) (*Node, error) {
	nodes, err := b.nodes(ctx, true)
	if err != nil {
		return nil, err
	}
	objects := b.Kubernetes(ctx)
	if pod != "" {
		name, err = b.nodeOf(ctx, objects, pod)
		if err != nil {
			return nil, err
		}
	}
	found := evidence.Named(nodes, name, func(n *Node) (string, string) { return n.Chassis, n.Hostname })
	i := slices.IndexFunc(objects.Nodes, func(n kube.Node) bool { return n.Name == name && n.Chassis != "" })
	if i >= 0 && len(found) != 1 {
		found = where(nodes, func(n *Node) bool { return n.Chassis == objects.Nodes[i].Chassis })
	}
	switch {
	case len(found) > 1:
		return nil, evidence.SeveralNamed(name, choices(found))
	case len(found) == 1:
		return found[0], nil
	case pod != "":
		return nil, errs.Newf(errs.ErrNoMatch,
			"the pod %s is on %s, and the evidence is of %s", pod, name, choices(nodes))
	}
	return nil, errs.Newf(errs.ErrNoMatch, "the evidence has no node %q; it has %s", name, choices(nodes))
}

// nodeOf names a pod's node or chassis. A must-gather has no application's
// Pods, but each has a port in its node's southbound database.
func (b *Bundle) nodeOf(ctx context.Context, objects *kube.Objects, key string) (string, error) {
	namespace, name, _ := strings.Cut(key, "/")
	if i := slices.IndexFunc(objects.Pods, func(p kube.Pod) bool { return p.Key() == key }); i >= 0 {
		if objects.Pods[i].Node == "" {
			return "", kubectl.Unscheduled(objects.Pods[i])
		}
		return objects.Pods[i].Node, nil
	}
	for _, slice := range objects.EndpointSlices {
		for _, e := range slice.Endpoints {
			if slice.Namespace == namespace && e.Pod == name && e.Node != "" {
				return e.Node, nil
			}
		}
	}
	for _, m := range b.files[part.Southbound] {
		p, err := readPlacement(ctx, m, tables.Southbound())
		if err != nil {
			continue // Nodes has noted it
		}
		for _, port := range p.Ports {
			if evidence.IsPortOf(port.Name, key) && len(port.Chassis) > 0 {
				return port.Chassis[0], nil
			}
		}
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return "", errs.Newf(errs.ErrNoMatch, "the evidence has no pod %s", key)
}

// PodAt returns the "namespace/name" of the pod that has an address by some southbound database, or "".
func (b *Bundle) PodAt(ctx context.Context, addr netip.Addr) (string, error) {
	for _, m := range b.files[part.Southbound] {
		p, _ := readPlacement(ctx, m, tables.Southbound()) // Nodes notes one that cannot be read
		if pod := (&evidence.Evidence{Placement: p}).PodAt(addr); pod != "" {
			return pod, nil
		}
	}
	return "", ctx.Err()
}

func readPlacement(ctx context.Context, m *member, queries []ovsdb.Query) (*ovnsb.Placement, error) {
	rows, err := m.rows(ctx, queries, ovsdb.ReadFile)
	if err != nil {
		return nil, err
	}
	return hook.Convert[*ovnsb.Placement](rows), nil
}

// podNames are those that a must-gather files the node's databases and logs under.
func (n *Node) podNames() (names []string) {
	for _, m := range n.southbound {
		if pod, ok := strings.CutSuffix(path.Base(m.name), "_sbdb"); ok && pod != "leader" {
			names = append(names, pod)
		}
	}
	return names
}

var podFolder = regexp.MustCompile(`(?:^|/)pods/([^/_]+)/[^/]+/[^/]+/logs/`)

// fileUnderPod reports whether a log is a pod's. Such a path is as near to any node's files as to its own.
func (b *Bundle) fileUnderPod(m *member) bool {
	found := podFolder.FindStringSubmatch(m.name)
	if found == nil {
		return false
	}
	b.podLogs[found[1]] = append(b.podLogs[found[1]], m)
	return true
}

// podLogs returns those of the node's pods, the oldest first.
func (n *Node) podLogs(ctx context.Context) (found []*member) {
	b, pods := n.bundle, n.podNames()
	if len(pods) == 0 && len(b.podLogs) > 0 {
		objects := b.Kubernetes(ctx)
		known := false
		for _, pod := range objects.Pods {
			known = known || b.podLogs[pod.Name] != nil
			if b.podLogs[pod.Name] != nil && n.Is(kube.Node{Meta: kube.Meta{Name: pod.Node}}) {
				pods = append(pods, pod.Name)
			}
		}
		if !known && n.names == nil && len(b.podLogs) == 1 {
			pods = slices.Collect(maps.Keys(b.podLogs))
		}
	}
	for _, pod := range pods {
		found = append(found, b.podLogs[pod]...)
	}
	// previous.log comes before current.log.
	slices.SortFunc(found, func(a, b *member) int { return strings.Compare(b.name, a.name) })
	return found
}

// Is reports whether a Kubernetes Node is n. Either may have the domain that the other lacks.
func (n *Node) Is(node kube.Node) bool {
	switch name := n.Name(); {
	case node.Chassis != "" && node.Chassis == n.Chassis:
		return true
	case node.Name == "":
		return false
	default:
		return node.Name == n.Chassis || strings.HasPrefix(name+".", node.Name+".") ||
			strings.HasPrefix(node.Name, name+".")
	}
}
