package trace

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/connection"
	"github.com/ovnverify/ovnverify/internal/check/daemon"
	"github.com/ovnverify/ovnverify/internal/check/gateway"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// finding is that of a broken way.
func (t *tracer) finding(to destination, conn follow.Connection, o *follow.Outcome) report.Finding {
	f := o.Finding()
	f.Severity, f.Check = report.Error, "delivery"
	f.Subject = expect.Subject{
		Protocol: ovn.ProtocolName(to.key.Protocol), VIP: endpoint.Format(to.key.Addr), Service: to.service,
	}
	if conn.VIP != nil {
		f.Subject, f.Remedy = conn.VIP.Subject(nil), f.Remedy.For(conn.VIP.LB)
	}
	if o.Port != nil && o.Port == conn.Client.Port && !conn.Client.IsOutside() {
		f.Kind = report.ClientCutOff
	}
	if o.Status == follow.Unrouted && o.Port == nil {
		f.Layer, f.Remedy = report.Northbound, report.AddRoute
	}
	f.Key = f.Cause
	if conn.Backend.IsValid() {
		f.Parts = []string{conn.Backend.String() + " " + f.Message}
	}
	return f
}

// addChecks lets the nodes' own checks say why, where they know better: of a VIP that is not
// balanced as it should be, and of a bridge whose flows are not in use.
func (t *tracer) addChecks(w *Way, to destination, o *follow.Outcome) {
	isOnTheWay := func(n *Node) bool {
		isThere := func(h report.Hop) bool { return h.Node == n.Name() }
		return slices.ContainsFunc(slices.Concat(w.Request, w.Reply), isThere)
	}
	for _, n := range t.nodes {
		if n != t.nodes[0] && !isOnTheWay(n) {
			continue
		}
		for _, f := range w.nearestFirst(n) {
			switch {
			case f.Kind == report.BridgeNotForwarding:
				w.Node, w.Leg = n.Name(), report.Request
			case f.Kind == report.NoBackends && w.Outcome == report.WayNoBackends && to.isAbout(&f):
				w.Reason = f.Message
				continue
			case f.Remedy.Is(report.LookAtKubeProxy) && to.isAbout(&f) && leavesUntranslated(w):
				w.Outcome, w.Reason = report.WayUnknown, f.Message
				return
			case f.Emptiness.NoVIP && to.isAbout(&f) && passesUntranslated(w, f.Datapath):
				w.Outcome, w.Reason = report.WayNoBackends, f.Message
				w.Findings, w.AtFault = nil, ""
				return
			case f.IsError() && n.explains(&f, w, to, o):
				w.Node, w.Leg = cmp.Or(w.Node, n.Name()), cmp.Or(w.Leg, report.Request)
			default:
				continue
			}
			w.Outcome, w.Reason = report.WayBroken, f.Message
			w.Findings, w.AtFault, w.Policies = []report.Finding{f}, n.Name(), nil
			return
		}
	}
	if n := t.node(w.AtFault); n != nil && n.Pass.OfTwoMoments() != "" && o.Layer != report.Northbound {
		w.Outcome, w.Reason = report.WayUnknown, n.Pass.OfTwoMoments()+"; at face value, "+w.Reason
		w.Findings = nil
	}
}

// nearestFirst returns a node's findings, beginning with those of the datapaths that w crosses there.
// One lost update often breaks a VIP on several.
func (w *Way) nearestFirst(n *Node) []report.Finding {
	var crossed, others []report.Finding
	for _, f := range n.Report(false).Findings {
		isThere := func(h report.Hop) bool { return h.Node == n.Name() && h.Name == f.Datapath }
		if f.Datapath == "" || slices.ContainsFunc(w.Request, isThere) {
			crossed = append(crossed, f)
		} else {
			others = append(others, f)
		}
	}
	return append(crossed, others...)
}

// endsOn reports whether the request's last hop is a datapath on one node. Others may have it too.
func (w *Way) endsOn(n *Node, datapath string) bool {
	if len(w.Request) == 0 {
		return false
	}
	last := w.Request[len(w.Request)-1]
	return last.Node == n.Name() && last.Name == datapath
}

func isTranslated(w *Way) bool {
	return slices.ContainsFunc(w.Request, func(h report.Hop) bool { return h.Destination != "" })
}

// leavesUntranslated reports whether nothing in OVN balances or stops a way.
func leavesUntranslated(w *Way) bool {
	goesOn := w.Outcome == report.WayDelivered || w.Outcome == report.WayUnknown
	return goesOn && !isTranslated(w)
}

// passesUntranslated tells the datapath that would have a VIP from another tenant's with the same address.
func passesUntranslated(w *Way, datapath string) bool {
	passes := slices.ContainsFunc(w.Request, func(h report.Hop) bool { return h.Name == datapath })
	return passes && !isTranslated(w) && w.Outcome != report.WayDenied
}

// explains reports whether an error of a node's check is the cause of what befell a way.
func (n *Node) explains(f *report.Finding, w *Way, to destination, o *follow.Outcome) bool {
	neverBalanced := o.Unbalanced || o.Status == follow.NoBackends
	switch {
	case w.Outcome == report.WayDelivered || w.Outcome == report.WayDenied:
		return false
	case f.Layer == report.Gateway || o.Layer == report.Gateway: // a way that crosses that bridge has its own cause
		return false
	case f.Kind == report.DatapathMissing:
		return w.Outcome == report.WayBroken && w.endsOn(n, f.Datapath)
	case !to.isAbout(f):
		return false
	case f.Kind == report.HairpinMissing:
		return w.Outcome == report.WayBroken && o.Port == nil && o.Owner != nil && o.Owner.Name == w.Client
	case f.Kind == report.ConntrackMissing:
		return w.Outcome == report.WayBroken && o.Unbalanced
	case o.Status == follow.Unseen:
		return false // something further on may serve it all the same
	}
	isStale := slices.Contains(f.Have, w.Backend) && !slices.Contains(f.Want, w.Backend)
	return neverBalanced || isStale
}

// isAbout reports whether a finding is about the destination's VIP.
func (to destination) isAbout(f *report.Finding) bool {
	if f.VIP == "" {
		return to.service != "" && f.Service == to.service
	}
	key := ovn.NewVIPKey(endpoint.Parse(f.VIP), ovn.ProtocolNumber(f.Protocol))
	return key == to.key || key == to.key.Portless()
}

// Beside returns what a node's checks found that bears on the plan, and may not be the cause of any way.
func (p *Plan) Beside(n *Node) (findings []report.Finding) {
	for _, f := range n.Report(false).Findings {
		isAbout := func(to destination) bool { return to.isAbout(&f) }
		isOfNode := f.VIP == "" && f.Service == "" &&
			slices.Contains([]string{daemon.Check.Name, connection.Full.Name}, f.Check)
		bears := isOfNode || slices.ContainsFunc(p.destinations, isAbout)
		if bears && f.Severity != report.Info {
			findings = append(findings, f)
		}
	}
	return findings
}

// NotesFor leaves out of a node's notes those on its gateway bridges, unless a way leads there.
func (n *Node) NotesFor(notes []string, ways []Way) []string {
	isThere := func(h report.Hop) bool { return h.Node == n.Name() && h.Kind == "localnet" }
	if slices.ContainsFunc(ways, func(w Way) bool { return slices.ContainsFunc(w.Request, isThere) }) {
		return notes
	}
	return slices.DeleteFunc(slices.Clone(notes), func(note string) bool {
		return slices.Contains(n.Pass.Results[gateway.Check.Name].Notes, note)
	})
}
