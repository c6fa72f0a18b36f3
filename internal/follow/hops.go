package follow

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// listHops lists the packet's on all nodes so far, up to its exit or, without one, to its end.
func (l *leg) listHops() []report.Hop {
	if !l.listsHops {
		return nil
	}
	if l.endsInGateway {
		return l.listed
	}
	last, final := l.End.Hop, l.lastPacket().Tuple()
	if l.exit != nil {
		last = l.exit.Hop
	}
	hops := append(slices.Clip(l.listed), l.interfaceHop(l.arrivedBy))
	path := l.path(last)
	for i, h := range path {
		before, after := h.frame.Tuple, final
		if i+1 < len(path) {
			after = path[i+1].frame.Tuple
		}
		hops = append(hops, report.Hop{
			Kind: kindOf(h.datapath), Name: h.datapath.Name, Node: l.Name(),
			Source: translation(before.Src, after.Src), Destination: translation(before.Dst, after.Dst),
		})
	}
	switch end := &hops[len(hops)-1]; {
	case l.Opaque != "":
	case l.exit != nil:
		out := l.interfaceHop(l.Interfaces[l.exit.Port])
		out.LeavesNode = out.Kind != "port" && l.after == nil
		hops = append(append(hops, out), l.after...)
	case l.Looped:
		end.EndsIn = "a loop"
	default:
		end.EndsIn = l.stages.Describe(l.at(last), l.End.Table)
	}
	return hops
}

func kindOf(d *topology.Datapath) string {
	if d.Router {
		return "router"
	}
	return "switch"
}

// translation returns what an end of a connection became, if it changed. The
// client's port is made up, so it is left out.
func translation(before, after netip.AddrPort) string {
	switch {
	case before == after:
		return ""
	case after.Port() == clientPort || after.Port() == anyPort:
		return after.Addr().String()
	}
	return endpoint.Format(after)
}

func (n *Node) interfaceHop(p topology.Interface) report.Hop {
	hop := report.Hop{Kind: "port", Name: p.Name, Node: n.Name()}
	switch {
	case p.To != nil:
		hop.Kind, hop.Name = "tunnel", p.To.String()
	case p.IsTunnel():
		hop.Kind = "tunnel"
	case p.IsLocalnet():
		hop.Kind, hop.Name = "localnet", p.Port.Option("network_name")
	case p.Port != nil:
		hop.Name = p.Port.Name
	}
	return hop
}

// Way returns o as a report shows it, but for its outcome and its backend.
func (o *Outcome) Way(conn Connection) report.Way {
	if o.Fails() && o.Status != Inconclusive {
		o.markFault()
	}
	way := report.Way{
		Client: conn.Client.String(), Source: conn.Client.Addr.String(), Reason: o.String(),
		Protocol: ovn.ProtocolName(conn.To.Protocol), Target: translation(netip.AddrPort{}, conn.To.Addr),
		Request: o.Request, Reply: o.Reply, Leg: o.Leg, Policies: o.Policies,
	}
	if o.StopsOn != nil {
		way.Node = o.StopsOn.Name()
	}
	return way
}

// markFault marks a hop of a packet that fails though it leaves the bridge: the
// datapath at fault, or else the exit. A packet that ends shows where by itself.
func (o *Outcome) markFault() {
	hops := o.Request
	if o.Reply != nil {
		hops = o.Reply
	}
	if len(hops) == 0 || hops[len(hops)-1].EndsIn != "" {
		return
	}
	i := slices.IndexFunc(hops, func(h report.Hop) bool {
		return o.where != nil && h.Kind == kindOf(o.where) && h.Name == o.where.Name
	})
	if i < 0 {
		i = len(hops) - 1
	}
	hops[i].AtFault = true
}
