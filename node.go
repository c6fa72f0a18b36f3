package ovnverify

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A node is where samples come from: exactly one of live and saved is set.
type node struct {
	Config
	live  *live.Live
	saved *saved.Node
}

func open(ctx context.Context, config Config) (*node, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	n := &node{Config: config}
	if len(config.From) > 0 {
		evidence, err := saved.Open(ctx, config.From)
		if err != nil {
			return nil, err
		}
		n.saved, err = evidence.Choose(ctx, config.Chassis)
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

// A sample is a node's evidence, and the same as input to a comparison.
type sample struct {
	*saved.Evidence
	input diff.Input
}

func (n *node) read(ctx context.Context, request live.Request) (*sample, error) {
	s := &sample{}
	var err error
	if n.live != nil {
		s.Evidence, err = n.live.Read(ctx, request)
	} else {
		s.Evidence, err = n.saved.Load(ctx, n.Bridge)
	}
	if err != nil {
		return nil, err
	}
	if n.ControllerLog != "" {
		lines, err := saved.ReadLog(ctx, n.ControllerLog)
		if err != nil {
			return nil, err
		}
		s.Log = append(slices.DeleteFunc(s.Log, func(line string) bool { return slices.Contains(lines, line) }), lines...)
	}

	in, err := s.Input()
	if err != nil {
		return nil, err
	}
	in.Service, in.VIP, in.All = n.Service, ovnnb.ParseVIP(n.VIP, "").Addr, n.All
	if in.Placement != nil {
		in.Placement.AllFlows = n.live == nil || request.LogicalFlows
	}
	in.Chassis, err = n.chassis(s, in.Placement)
	s.input, s.Chassis = in, in.Chassis
	return s, err
}

// chassis returns the node's name in the southbound database.
func (n *node) chassis(s *sample, p *ovnsb.Placement) (string, error) {
	name := cmp.Or(s.Chassis, s.Local.Chassis())
	if p == nil || name == "" && s.Bridge == nil {
		return name, nil
	}
	var own []string
	for _, c := range p.Chassis {
		if c.Name == name {
			return name, nil
		} else if !c.Remote {
			own = append(own, c.Name)
		}
	}
	slices.Sort(own)
	byHost := named(p.Chassis, func(host string) bool { return host == name })
	if len(byHost) == 0 {
		byHost = named(p.Chassis, func(host string) bool { return strings.HasPrefix(host, name+".") })
	}
	switch {
	case name != "" && len(byHost) == 1:
		return byHost[0], nil
	case name != "" && len(byHost) > 1:
		return "", errs.Newf(ErrAmbiguous, "several chassis have the host name %q; choose one with --chassis: %s", name, plaintext.List(byHost, 50))
	case name == "" && len(own) == 1:
		return own[0], nil
	case name == "" && len(own) > 1:
		return "", errs.Newf(ErrAmbiguous, "nothing says which node this is; choose one with --chassis: %s", plaintext.List(own, 50))
	case n.Chassis != "" && name != s.Local.Chassis():
		return "", errs.Newf(ErrNoMatch, "the southbound database has no chassis %q; it has %s", name, cmp.Or(plaintext.List(own, 50), "none"))
	}
	return name, nil // ovn-controller has not registered it, which the report says
}

// named returns the names of the chassis whose host name matches.
func named(all []ovnsb.Chassis, matches func(hostname string) bool) (names []string) {
	for _, c := range all {
		if matches(c.Hostname) {
			names = append(names, c.Name)
		}
	}
	return names
}
