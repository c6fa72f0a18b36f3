package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/explain"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Explain is ovnverify.Explain.
func Explain(ctx context.Context, config Config, target string) (*report.Explanation, error) {
	if config.Trace && len(config.From) > 0 {
		return nil, errors.New("ofproto/trace needs a live node, not saved evidence")
	}
	config.Audit, config.All = false, true
	config.Service, config.VIP = "", ""
	config.Named = target
	n, err := Open(ctx, config)
	if err != nil {
		return nil, err
	}
	if target == "" {
		return nil, explain.ErrNoTarget
	}
	q := n.Question()
	q.Explain = true
	a, err := n.askNarrowFirst(ctx, q)
	if a.Report == nil {
		return nil, err
	}
	x := &report.Explanation{Report: a.Report, Target: target, Paths: a.paths}
	if err != nil {
		return x, err
	}
	for i := range x.Paths {
		if config.Trace {
			x.Paths[i].Trace = n.secondOpinion(ctx, a.evidence, x.Paths[i])
		}
	}
	return x, ctx.Err()
}

// withOwnLogicalFlows adds those of a sample's few load balancers. An explanation
// shows them, and asking only after a first judgement would take a second.
func (n *Node) withOwnLogicalFlows(ctx context.Context, e *evidence.Evidence) *evidence.Evidence {
	const most = 4 // with more, most are other nodes'
	var request evidence.FlowRequest
	for _, dp := range e.Intent.Datapaths {
		for _, lb := range dp.LoadBalancers {
			if len(lb.VIPs) > 0 && !slices.Contains(request.Balancers, lb.UUID) {
				request.Balancers = append(request.Balancers, lb.UUID)
			}
			if len(request.Balancers) > most {
				return e
			}
		}
	}
	if e.Placement == nil || request.Empty() {
		return e
	}
	fuller, err := n.source().WithLogicalFlows(ctx, e, request)
	if err != nil {
		return e // the judgement asks again, and says what failed
	}
	return fuller
}

// secondOpinion words what ofproto/trace makes of a path. It never changes the verdict.
func (n *Node) secondOpinion(ctx context.Context, e *evidence.Evidence, path report.Path) string {
	if len(path.Steps) == 0 {
		return "not run: no local datapath is known to serve this VIP"
	}
	probe, port, ok := probeFor(topology.New(e), path)
	switch {
	case path.UsesOriginalTuple:
		return "not run: this OVN release matches on conntrack's original tuple, which ofproto/trace leaves empty"
	case !ok:
		return "not run: this datapath has no local port with an address of the VIP's family to send from"
	}
	traced, err := n.Live.Trace(ctx, e.BridgeName, probe)
	if err != nil {
		return "could not run: " + err.Error()
	}

	outcome, agrees := "is not balanced", path.Group == nil && path.Punt == ""
	if traced.Group != "" {
		outcome, agrees = "reaches group "+traced.Group, path.Group != nil && fmt.Sprint(*path.Group) == traced.Group
	} else if traced.Rejected {
		outcome, agrees = "is sent to the controller", path.Punt != ""
	}
	if agrees {
		return fmt.Sprintf("ofproto/trace agrees: a packet from %s %s", port, outcome)
	}
	return fmt.Sprintf("by ofproto/trace, a packet from %s %s; "+
		"ACLs, affinity and later datapaths apply to it, which the verdict leaves out", port, outcome)
}

// probeFor returns a packet from a local port of the path's datapath.
func probeFor(network *topology.Network, path report.Path) (probe live.Probe, portName string, ok bool) {
	probe.To, probe.Protocol = ovnnb.ParseVIP(path.VIP, "").Addr, cmp.Or(path.Protocol, string(ovnnb.TCP))
	for _, port := range network.ByKey[path.DatapathKey].Ports {
		for _, a := range port.Addresses {
			if port.OFPort() != 0 && a.Addr().BitLen() == probe.To.Addr().BitLen() {
				probe.Port, probe.Source = int(port.OFPort()), a.Addr()
				probe.MAC = portaddr.HardwareAddr(a.MAC).String()
				return probe, port.Name, true
			}
		}
	}
	return probe, "", false
}
