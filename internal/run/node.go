package run

import (
	"context"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
)

// A Node is where samples come from. Exactly one of Live and Saved is set.
type Node struct {
	Config
	Live  *live.Live
	Saved *saved.Node
	// Through is the way into a live node that kubectl found.
	Through *kubectl.Pod
	// Objects is nil unless Kubernetes' objects are fetched.
	Objects *kubectl.Source
	// Observe, if set, sees each sample as it is read, and Judged once the checks have run on it.
	Observe func(*evidence.Evidence)
	Judged  func(*Sample)

	// fleet, if set, opens the other nodes that packets go on to.
	fleet *fleet
	// fetched, if set, are the objects for the next sample.
	fetched *kubectl.Sample
	// hadObjects is set once a sample had them.
	hadObjects bool
	// sampled is when the last sample ended. Older objects are not used again.
	sampled time.Time
}

// Open finds the node that a config names.
func Open(ctx context.Context, config Config) (*Node, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	var bundle *saved.Bundle
	var err error
	if len(config.From) > 0 {
		if bundle, err = saved.Open(ctx, config.From); err != nil {
			return nil, err
		}
	}
	if config.Pod, err = config.podKey(ctx, bundle); err != nil {
		return nil, err
	}
	named := config.Node != "" || config.Pod != ""
	n := &Node{Config: config, Objects: config.ObjectSource(named)}
	if bundle != nil {
		n.fleet = &fleet{Config: config, bundle: bundle, objects: n.Objects}
		if named {
			n.Saved, err = bundle.ChooseNode(ctx, config.Node, config.Pod)
		} else {
			n.Saved, err = bundle.Choose(ctx, config.Chassis)
		}
		return n, err
	}
	n.fleet = &fleet{Config: config, objects: n.Objects, byKubectl: named}
	if named {
		pod, err := config.findPod(ctx)
		if err != nil {
			return nil, err
		}
		n.Through, config.Exec = pod, pod.Run
	}
	n.Live = config.NewLive()
	return n, nil
}

// NewLive returns the running node that c leads to.
func (c Config) NewLive() *live.Live {
	l := &live.Live{
		NB: c.NB, SB: c.SB, OVS: c.OVS, Bridge: c.Bridge, Chassis: c.Chassis,
		TLS: c.TLS, Timeout: c.Timeout, Logger: c.Logger,
	}
	if c.Exec != nil {
		l.Remote = &exec.Node{Run: c.Exec, Timeout: c.Timeout}
	}
	return l
}

func (n *Node) source() evidence.Source {
	if n.Live != nil {
		return n.Live
	}
	return saved.Source{Node: n.Saved, Bridge: n.Bridge}
}

// Read takes one sample.
func (n *Node) Read(ctx context.Context, request evidence.Request) (e *evidence.Evidence, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	addKubernetes := n.readKubernetes(ctx, request)
	e, err = n.source().Read(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := addKubernetes(e); err != nil {
		return nil, err
	}
	n.readClientsZones(ctx, e, n.Pod)
	if pod := n.Through; pod != nil {
		e.Access.Pod = pod.Namespace + "/" + pod.Name
		e.Access.Container, e.Access.Containers = pod.Container, pod.Containers
		e.DownContainers = pod.Down
	}
	if n.Observe != nil {
		n.Observe(e)
	}
	if n.ControllerLog != "" {
		lines, err := saved.ReadLog(ctx, n.ControllerLog)
		if err != nil {
			return nil, err
		}
		e.Log = slices.DeleteFunc(e.Log, func(line string) bool { return slices.Contains(lines, line) })
		e.Log = append(e.Log, lines...)
	}
	return e, nil
}
