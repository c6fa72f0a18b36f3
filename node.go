package ovnverify

import (
	"context"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/ovsflow"
)

// A node is where samples come from: exactly one of live and saved is set.
type node struct {
	Config
	live  *live.Live
	saved *saved.Node
	// leaveOut is not collected, so that the checks which need it are skipped.
	leaveOut evidence.Needs
	// keepsSamples holds on to one while the next is read, in case that fails.
	keepsSamples bool

	// pod is the way into a live node that kubectl found.
	pod *kubectl.Pod
	// objects is nil unless they are fetched. compared is set once a sample had them.
	objects  *kubectl.Source
	compared bool
	// sampled is when the last sample ended. Older objects are not used again.
	sampled time.Time
	// observe, if set, sees each sample.
	observe func(*evidence.Evidence)
}

func open(ctx context.Context, config Config) (*node, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	named := config.Node != "" || config.Pod != ""
	n := &node{Config: config, objects: config.objectSource(named)}
	if len(config.From) > 0 {
		bundle, err := saved.Open(ctx, config.From)
		switch {
		case err != nil:
			return nil, err
		case named:
			n.saved, err = bundle.ChooseNode(ctx, config.Node, config.Pod)
		default:
			n.saved, err = bundle.Choose(ctx, config.Chassis)
		}
		return n, err
	}
	if named {
		pod, err := config.findPod(ctx)
		if err != nil {
			return nil, err
		}
		n.pod, config.Exec = pod, pod.Run
	}
	n.live = config.live()
	return n, nil
}

func (c Config) live() *live.Live {
	l := &live.Live{
		NB: c.NB, SB: c.SB, OVS: c.OVS, Bridge: c.Bridge, Chassis: c.Chassis,
		TLS: live.TLS(c.TLS), Timeout: c.timeout(), Logger: c.Logger,
	}
	if c.Exec != nil {
		l.Remote = &exec.Node{Run: exec.Func(c.Exec), Timeout: c.timeout()}
	}
	return l
}

// checks are those that the config asks for.
func (n *node) checks() []analysis.Check {
	if n.Audit {
		return check.DefaultAndAudit
	}
	return check.Default
}

// request asks for what the checks need, and for more.
func (n *node) request(more evidence.Needs) evidence.Request {
	if n.Kubernetes.Skip {
		n.leaveOut |= evidence.Kubernetes
	}
	return evidence.Request{Needs: check.Needs(n.checks())&^n.leaveOut | more}
}

// read takes one sample.
func (n *node) read(ctx context.Context, request evidence.Request) (e *evidence.Evidence, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	addKubernetes := n.readKubernetes(ctx, request)
	if n.live != nil {
		e, err = n.live.Read(ctx, request)
	} else {
		e, err = n.saved.Load(ctx, n.Bridge, request)
	}
	if err != nil {
		return nil, err
	}
	if err := addKubernetes(e); err != nil {
		return nil, err
	}
	if n.pod != nil {
		e.Via = n.pod.Namespace + "/" + n.pod.Name
	}
	if n.observe != nil {
		n.observe(e)
	}
	if n.ControllerLog != "" {
		lines, err := saved.ReadLog(ctx, n.ControllerLog)
		if err != nil {
			return nil, err
		}
		e.Log = append(slices.DeleteFunc(e.Log, func(line string) bool { return slices.Contains(lines, line) }), lines...)
	}
	return e, nil
}

// input puts the config's question to a sample.
func (n *node) input(e *evidence.Evidence) diff.Input {
	in := diff.Input{
		Intent: e.Intent, Placement: e.Placement, Chassis: e.Chassis, Interfaces: e.Interfaces, Log: e.Log, Skewed: e.Skewed,
		Kubernetes: e.Kubernetes, Evidence: (*diff.Evidence)(check.Seal(e)),
		Service: n.Service, VIP: endpoint.Parse(n.VIP), All: n.All, Audit: n.Audit,
	}
	if e.Bridge != nil {
		in.Dump = (*ovsflow.Dump)(openflow.Seal(e.Bridge))
	}
	return in
}
