package ovnverify

import (
	"context"
	"slices"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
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
}

func open(ctx context.Context, config Config) (*node, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	n := &node{Config: config}
	if len(config.From) > 0 {
		bundle, err := saved.Open(ctx, config.From)
		if err != nil {
			return nil, err
		}
		n.saved, err = bundle.Choose(ctx, config.Chassis)
		return n, err
	}
	n.live = &live.Live{
		NB: config.NB, SB: config.SB, OVS: config.OVS, Bridge: config.Bridge, Chassis: config.Chassis,
		TLS: live.TLS(config.TLS), Timeout: config.timeout(), Logger: config.Logger,
	}
	if config.Exec != nil {
		n.live.Remote = &exec.Node{Run: exec.Func(config.Exec), Timeout: config.timeout()}
	}
	return n, nil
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
	return evidence.Request{Needs: check.Needs(n.checks())&^n.leaveOut | more}
}

// read takes one sample.
func (n *node) read(ctx context.Context, request evidence.Request) (e *evidence.Evidence, err error) {
	if n.live != nil {
		e, err = n.live.Read(ctx, request)
	} else {
		e, err = n.saved.Load(ctx, n.Bridge, request)
	}
	if err != nil {
		return nil, err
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
		Evidence: (*diff.Evidence)(check.Seal(e)),
		Service:  n.Service, VIP: endpoint.Parse(n.VIP), All: n.All, Audit: n.Audit,
	}
	if e.Bridge != nil {
		in.Dump = (*ovsflow.Dump)(openflow.Seal(e.Bridge))
	}
	return in
}
