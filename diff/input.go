package diff

import (
	"errors"
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
	"github.com/ovnverify/ovnverify/ovsflow"
)

// An Input is one sample of a node, and the question to ask of it.
type Input struct {
	// Intent is required, unless Evidence stands for the whole sample.
	Intent *ovnnb.Intent
	// Placement needs at least Datapaths and Stages; a datapath without a
	// NorthboundUUID is found by name. If Placement is nil, only stale punts
	// can be proved.
	Placement *ovnsb.Placement
	// Dump is the integration bridge. If it is nil, the two databases are
	// compared with each other.
	Dump *ovsflow.Dump
	// Kubernetes, if set, is what the Intent is compared with.
	Kubernetes *kube.Objects

	// Chassis is the node. Without it, the datapaths that have flows are
	// verified, but templates and a wholly absent datapath cannot be.
	Chassis string
	// Interfaces are the bridge's ports, if they are known.
	Interfaces []ovnsb.Interface
	// Log holds lines of ovn-controller's log, for the report to quote.
	Log []string
	// Skewed says that one database may lack changes that the other reflects,
	// as when its file is cut. A disagreement between them is then Unverified.
	Skewed bool
	// Evidence may be nil. The checks that need it are then left out, and a note says so.
	Evidence *Evidence

	// Service narrows the verdict to a Kubernetes Service, as
	// "namespace/name", or to an Octavia load balancer's id.
	Service string
	// VIP narrows it to an address and, unless that is 0, a port.
	VIP netip.AddrPort
	// All lists the healthy VIPs in the report too.
	All bool
	// Audit adds the findings of [Audit], whatever Service and VIP are.
	Audit bool
}

// Evidence is what the root package's Collect read, with what an Input's other
// fields cannot hold. It is opaque, and never changes.
type Evidence struct{ sample evidence.Evidence }

func newInput(e *evidence.Evidence) Input {
	in := Input{
		Intent: e.Intent, Placement: e.Placement, Kubernetes: e.Kubernetes, Evidence: &Evidence{*e},
		Chassis: e.Chassis, Interfaces: e.Interfaces, Log: e.Log, Skewed: e.Skewed,
	}
	if e.Bridge != nil {
		in.Dump = hook.Convert[*ovsflow.Dump](e.Bridge)
	}
	return in
}

// evidence lays the fields that a caller may have set or changed over the rest.
func (in *Input) evidence() (*evidence.Evidence, error) {
	e := &evidence.Evidence{}
	if in.Evidence != nil {
		*e = in.Evidence.sample
	}
	switch {
	case in.Intent == nil && e.Intent == nil:
		return nil, errors.New("nothing to compare with: the input has no Intent")
	case in.Intent == nil:
		return e, nil
	}
	e.Intent, e.Placement = in.Intent, in.Placement
	e.Chassis, e.Interfaces = in.Chassis, in.Interfaces
	e.Log, e.Skewed = in.Log, in.Skewed
	e.Kubernetes, e.Bridge = in.Kubernetes, nil
	if in.Kubernetes != nil {
		e.Collected |= evidence.Kubernetes
	}
	if in.Dump != nil {
		e.Bridge = hook.Convert[*openflow.Bridge](in.Dump)
	}
	return e, nil
}

func (in *Input) target() expect.Target { return expect.Target{Service: in.Service, VIP: in.VIP} }
