package vip

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
)

// A Trace is the walk of a first packet to a VIP, for an explanation.
type Trace struct {
	*openflow.Walk
	// Have are the backends that it can reach.
	Have []netip.AddrPort
	// Stateless is set if flows rewrite the destination without conntrack.
	Stateless bool
}

// TraceOf sends that packet. The pass must have a dump.
func TraceOf(pass *analysis.Pass, dp *expect.Datapath, v *expect.VIP) Trace {
	j, pr := &judge{Pass: pass}, probe{Datapath: dp, VIP: v, protocol: ovn.ProtocolNumber(v.Protocol())}
	j.send(&j.walk, pr, pr.Route)
	t := Trace{Walk: &j.walk, Stateless: j.rewritesStatelessly(pr)}
	switch g := pass.Bridge.Groups[t.Group]; {
	case t.End == openflow.Left && t.Stateless:
		t.Have = []netip.AddrPort{t.Packet.Tuple().Dst}
	case t.End != openflow.Grouped || g == nil:
	case t.Stateless:
		t.Have, _ = j.rewrites(pr, g)
	default:
		t.Have = ovn.BackendsOf(nil, g)
	}
	return t
}
