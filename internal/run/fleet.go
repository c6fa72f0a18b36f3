package run

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
)

// A fleet opens the nodes of one network by name, as packets lead to them. Goroutines may share it.
type fleet struct {
	Config
	// bundle is nil for live nodes.
	bundle  *saved.Bundle
	objects *kubectl.Source
	// byKubectl is set if nodes that are not among the Peers may be reached through their pods.
	byKubectl bool

	mu     sync.Mutex
	saved  []*saved.Node
	pods   []kubectl.Pod
	shared live.Shared
	opened map[string]*Node
}

// open takes a host name or a chassis's. Its error says what to add.
func (f *fleet) open(ctx context.Context, name string) (n *Node, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n = f.opened[name]; n != nil {
		return n, nil
	}
	config := f.Config
	config.Node, config.Pod, config.Chassis, config.ControllerLog = "", "", "", ""
	n = &Node{Config: config, Objects: f.objects, fleet: f}
	if f.bundle != nil {
		n.Saved, err = f.findSaved(ctx, name)
	} else {
		err = f.enter(ctx, n, name)
	}
	if err != nil {
		return nil, err
	}
	if f.opened == nil {
		f.opened = map[string]*Node{}
	}
	f.opened[name] = n
	return n, nil
}

func (f *fleet) listSaved(ctx context.Context) (_ []*saved.Node, err error) {
	if f.saved == nil {
		f.saved, err = f.bundle.Nodes(ctx)
	}
	return f.saved, err
}

func (f *fleet) findSaved(ctx context.Context, name string) (*saved.Node, error) {
	nodes, err := f.listSaved(ctx)
	if err != nil {
		return nil, err
	}
	found := evidence.Named(nodes, name, func(n *saved.Node) (string, string) { return n.Chassis, n.Hostname })
	if len(found) == 1 {
		return found[0], nil
	}
	if n, err := f.bundle.ChooseNode(ctx, name, ""); err == nil {
		return n, nil
	}
	return nil, errs.Newf(errs.ErrNoMatch, "add a capture or an sos report of %s with --from", name)
}

func (f *fleet) enter(ctx context.Context, n *Node, name string) (err error) {
	peers := slices.Sorted(maps.Keys(f.Peers))
	if found := evidence.Named(peers, name, func(peer string) (string, string) { return peer, peer }); len(found) == 1 {
		n.Exec = f.Peers[found[0]]
	} else if !f.byKubectl {
		return errs.Newf(errs.ErrNoMatch,
			"run this where kubectl reaches the nodes, or capture both nodes and give the two files with --from")
	} else {
		if _, err = f.listPods(ctx); err != nil {
			return err
		}
		if n.Through, err = podOn(f.pods, name); err != nil {
			return err
		}
		n.Exec = n.Through.Run
	}
	if f.Exec == nil && !f.startsByKubectl() {
		n.NB, n.SB, n.OVS, n.Bridge = "", "", "", "" // those were this machine's
	}
	n.Live = n.NewLive()
	n.Live.Shared = &f.shared
	return nil
}

// startsByKubectl reports whether the config's addresses are as the pods see them.
func (f *fleet) startsByKubectl() bool { return f.Node != "" || f.Pod != "" }

func (f *fleet) listPods(ctx context.Context) (_ []kubectl.Pod, err error) {
	if f.pods == nil {
		f.pods, err = kubectl.Pods(ctx, f.Kubectl())
	}
	return f.pods, err
}

// names lists the nodes that can be opened without asking a cluster.
func (f *fleet) names(ctx context.Context) (names []string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bundle == nil {
		return slices.Sorted(maps.Keys(f.Peers)), nil
	}
	nodes, err := f.listSaved(ctx)
	for _, n := range nodes {
		names = append(names, n.Name())
	}
	return names, err
}
