package run

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/dnsname"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/trace"
	"github.com/ovnverify/ovnverify/kube"
)

// A look is a node's evidence, before any check has run on it.
type look struct {
	node *Node
	*expect.Node
}

func (t *Tracer) lookAt(ctx context.Context, n *Node) (look, error) {
	e, err := t.evidenceOf(ctx, n)
	if err != nil {
		return look{}, err
	}
	if n == t.local {
		t.localName = cmp.Or(e.Host(), e.Chassis)
	}
	return look{n, check.Prepare(check.BesideTrace, e)}, nil
}

// start finds the client's node, and plans the trace there.
func (t *Tracer) start(ctx context.Context, s *traceSample) (*stop, error) {
	q := s.TraceQuery
	first, err := t.startAs(ctx, s, q)
	if host := (trace.OnHost{}); errors.As(err, &host) {
		q.Client = host.Client
		return t.startAs(ctx, s, q)
	}
	return first, err
}

func (t *Tracer) startAs(ctx context.Context, s *traceSample, q TraceQuery) (*stop, error) {
	home, err := t.findClient(ctx, q)
	if err != nil {
		return nil, err
	}
	first := &stop{node: home.node}
	if home.Southbound == nil {
		return nil, trace.ErrNoPorts
	}
	s.plan, err = trace.Resolve(home.Node, q.query(), nil)
	isUnsure := err == nil && s.plan.MayDialOtherNetwork
	if isUnsure || errors.Is(err, errs.ErrNoMatch) {
		if far := t.findTargetPod(ctx, home, q.Target); far != nil {
			s.plan, err = trace.Resolve(home.Node, q.query(), far)
		}
	}
	if err != nil {
		return nil, err
	}
	home.node.readClientsZones(ctx, t.read[home.node], s.plan.Target().Client)
	if err = first.judge(ctx, s.plan, t.read[home.node]); err == nil {
		t.read[home.node] = first.sample.Evidence
	}
	return first, err
}

// findClient returns the node that has the client's port or, for a client outside, the node that it enters by.
func (t *Tracer) findClient(ctx context.Context, q TraceQuery) (look, error) {
	named := cmp.Or(q.Node, t.fleet.Node)
	client := q.Client
	if name, isHost := trace.HostName(client); isHost {
		client = "k8s-" + name // which is no pod's name, and leads to that node
		if t.fleet.bundle != nil || t.fleet.Kubernetes.namesCluster() {
			named = name
		}
	}
	first, err := t.firstLook(ctx, client, named)
	if err != nil {
		return look{}, err
	}
	_, notAddress := netip.ParseAddr(q.Client)
	isPinned := cmp.Or(named, t.fleet.Chassis) != ""
	hasPort := func(l look) trace.Place { return trace.Locate(l.Node, q.Client) }
	home, found, err := t.search(ctx, first, hasPort, notAddress != nil || !isPinned)
	switch {
	case found || err != nil:
		return home, err
	case notAddress != nil && kubectl.IsKey(q.Client) && t.fleet.byKubectl && first.node.Through == nil:
		return t.lookThroughKubectl(ctx, q.Client, "") // it is not of this machine's zone
	case notAddress != nil:
		return look{}, trace.NoClient(first.Node, q.Client)
	case isPinned:
		return first, nil
	}
	hasTarget := func(l look) trace.Place { return trace.LocateEntry(l.Node, q.query()) }
	if home, found, err = t.search(ctx, first, hasTarget, true); found || err != nil {
		return home, err
	}
	return first, nil
}

// search asks one node, and goes where that points. If it knows nothing, the others may be asked in turn.
func (t *Tracer) search(
	ctx context.Context, first look, locate func(look) trace.Place, askOthers bool,
) (_ look, found bool, err error) {
	var others []string
	if askOthers {
		if others, err = t.fleet.names(ctx); err != nil {
			return look{}, false, err
		}
	}
	for l := first; ; others = others[1:] {
		if l.node != nil {
			place := locate(l)
			if place.Here {
				return l, true, nil
			} else if place.Node != "" {
				l, err = t.lookAtNamed(ctx, place.Node)
				if err != nil {
					return l, false, errs.Newf(errs.ErrNoMatch, "the connection starts on %s: %w", place.Node, err)
				}
				return l, true, nil
			} else if l.node != first.node {
				delete(t.read, l.node) // or a mistyped name would hold the whole cluster
			}
		}
		if len(others) == 0 || ctx.Err() != nil {
			return look{}, false, ctx.Err()
		}
		l, _ = t.lookAtNamed(ctx, others[0]) // one that cannot be read does not have it
	}
}

func (t *Tracer) lookAtNamed(ctx context.Context, name string) (look, error) {
	n, err := t.Node(ctx, name)
	if err != nil {
		return look{}, err
	}
	return t.lookAt(ctx, n)
}

// firstLook reads the node that is likeliest to have the client.
func (t *Tracer) firstLook(ctx context.Context, client, named string) (look, error) {
	f := t.fleet
	if f.bundle != nil {
		return t.firstSaved(ctx, client, cmp.Or(named, f.Chassis))
	}
	namesMachine := f.Exec != nil || cmp.Or(f.NB, f.SB, f.OVS, f.Bridge, f.Chassis) != ""
	namesCluster := f.Kubernetes.namesCluster() || f.Kubernetes.Require
	if _, err := f.Kubectl().Program(); err == nil && !f.byKubectl {
		f.byKubectl = namesCluster || kubectl.IsKey(client)
	}
	switch peers, _ := f.names(ctx); { // only saved nodes can fail to be listed
	case named != "" && len(peers) > 0:
		t.useObjects(client, false)
		return t.lookAtNamed(ctx, named)
	case named != "", f.Kubernetes.namesCluster() && !namesMachine && len(peers) == 0:
		return t.lookThroughKubectl(ctx, client, named)
	case len(peers) > 0 && !namesMachine:
		t.useObjects(client, false)
		return t.lookAtNamed(ctx, peers[0])
	}
	if t.local == nil {
		t.useObjects(client, false)
		t.local = &Node{Config: f.Config, Objects: f.objects, Live: f.NewLive()}
	}
	l, err := t.lookAt(ctx, t.local)
	if _, noKubectl := f.Kubectl().Program(); errors.Is(err, live.ErrNotFound) && !namesMachine && noKubectl == nil {
		return t.lookThroughKubectl(ctx, client, "") // this machine is no node
	}
	return l, err
}

func (t *Tracer) useObjects(client string, reached bool) {
	if f := t.fleet; f.objects == nil {
		if f.objects = f.ObjectSource(reached); f.objects != nil && kubectl.IsKey(client) {
			f.objects.Pod = client
		}
	}
}

func (t *Tracer) firstSaved(ctx context.Context, client, named string) (look, error) {
	f := t.fleet
	t.useObjects(client, false)
	names, err := f.names(ctx)
	switch {
	case err != nil:
		return look{}, err
	case named != "":
		if _, err := f.open(ctx, named); err != nil {
			_, err = f.bundle.ChooseNode(ctx, named, "") // whose error lists the nodes
			return look{}, err
		}
		return t.lookAtNamed(ctx, named)
	case len(names) == 1 && t.local == nil:
		t.local = &Node{Config: f.Config, Objects: f.objects, Saved: f.saved[0]}
		f.opened = map[string]*Node{names[0]: t.local}
	}
	if i := slices.IndexFunc(f.bundle.Kubernetes(ctx).Pods, func(p kube.Pod) bool { return p.Key() == client }); i >= 0 {
		if l, err := t.lookAtNamed(ctx, f.bundle.Kubernetes(ctx).Pods[i].Node); err == nil {
			return l, nil
		}
	}
	return t.lookAtNamed(ctx, names[0])
}

// lookThroughKubectl asks Kubernetes where the client is. If it does not know, any node may.
func (t *Tracer) lookThroughKubectl(ctx context.Context, client, named string) (look, error) {
	f := t.fleet
	f.byKubectl = true
	t.useObjects(client, true)
	pods, err := f.listPods(ctx)
	if err != nil {
		return look{}, err
	}
	if kubectl.IsKey(client) {
		pod, err := f.Kubectl().Pod(ctx, client)
		if err != nil {
			return look{}, err
		} else if pod.Node == "" {
			return look{}, kubectl.Unscheduled(pod)
		}
		return t.lookAtNamed(ctx, pod.Node)
	}
	if addr, err := netip.ParseAddr(client); err == nil && named == "" {
		named = f.Kubectl().PodAt(ctx, addr).Node
	} else if key := evidence.PodOf(client); kubectl.IsKey(key) && named == "" {
		pod, _ := f.Kubectl().Pod(ctx, key) // the name may only look like a pod's
		named = pod.Node
	}
	for _, pod := range pods {
		if named == "" && strings.HasSuffix(client, "-"+pod.Node) {
			named = pod.Node // as a node's own port is named
		}
	}
	usable := slices.IndexFunc(pods, func(pod kubectl.Pod) bool { return pod.Problem == "" })
	return t.lookAtNamed(ctx, cmp.Or(named, pods[max(0, usable)].Node))
}

// findTargetPod returns a pod whose ports the client's node does not have, or nil.
func (t *Tracer) findTargetPod(ctx context.Context, home look, target string) *kube.Pod {
	key, _, _ := strings.Cut(dnsname.Target(target), ":")
	pod := trace.PodOn(home.Node, key)
	if pod.Node == "" && t.fleet.byKubectl && kubectl.IsKey(key) {
		pod, _ = t.fleet.Kubectl().Pod(ctx, key) // the caller has its own error
		if len(pod.IPs) == 0 {
			return nil
		}
	}
	names := []string{pod.Node}
	if pod.Node == "" {
		names, _ = t.fleet.names(ctx)
	}
	for _, name := range names {
		l, err := t.lookAtNamed(ctx, name)
		if err != nil || l.node == home.node {
			continue
		}
		if there := trace.PodOn(l.Node, key); len(there.IPs) > 0 {
			return &there
		}
		delete(t.read, l.node)
	}
	if len(pod.IPs) == 0 {
		return nil
	}
	return &pod
}
