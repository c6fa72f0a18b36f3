package ovnverify

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Explain checks one Service, VIP, load balancer or backend, named as for
// [diff.Explain], and returns each layer's evidence with the report. The target replaces the
// config's Service and VIP. An unknown one gives ErrNoMatch, with suggestions.
// Like [Check], it returns what it had found if settling is cut short.
func Explain(ctx context.Context, config Config, target string) (*diff.Explanation, error) {
	if config.Trace && len(config.From) > 0 {
		return nil, errors.New("ofproto/trace needs a live node, not saved evidence")
	}
	config.Audit = false
	n, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	if n.objects != nil {
		// What a Service or a pod needs is in its own namespace.
		key, _, _ := strings.Cut(target, ":")
		n.objects.Service, n.objects.Pod, n.objects.Target = key, key, target
	}
	var x *diff.Explanation
	report, e, err := n.settled(ctx, func() (*diff.Report, *evidence.Evidence, error) {
		e, err := n.read(ctx, n.request(0))
		if err != nil {
			return nil, nil, err
		}
		var latest *diff.Explanation
		report, e, err := n.judge(ctx, e, func(in diff.Input) (_ *diff.Report, err error) {
			latest, err = diff.Explain(in, target)
			if err != nil {
				return nil, err
			}
			return latest.Report, nil
		})
		// Settling prefers an earlier sample to one whose logical flows could not be read.
		if err == nil || x == nil {
			x = latest
		}
		return report, e, err
	})
	if report == nil {
		return nil, err
	}
	x.Report, x.Log = report, report.Log
	if err != nil {
		return x, err
	}
	for i := range x.Paths {
		if config.Trace {
			x.Paths[i].Trace = n.secondOpinion(ctx, e, x.Paths[i])
		}
	}
	return x, ctx.Err()
}

// secondOpinion words what ofproto/trace makes of a path. It never changes the verdict.
func (n *node) secondOpinion(ctx context.Context, e *evidence.Evidence, path diff.Path) string {
	if len(path.Steps) == 0 {
		return "not run: no local datapath is known to serve this VIP"
	}
	probe, port, ok := probeFor(n.input(e), path)
	switch {
	case path.UsesOriginalTuple:
		return "not run: this OVN release matches on conntrack's original tuple, which ofproto/trace leaves empty"
	case !ok:
		return "not run: this datapath has no local port with an address of the VIP's family to send from"
	}
	traced, err := n.live.Trace(ctx, e.BridgeName, probe)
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
	return fmt.Sprintf("by ofproto/trace, a packet from %s %s; ACLs, affinity and later datapaths apply to it, which the verdict leaves out", port, outcome)
}

// probeFor returns a packet from a local port of the path's datapath.
func probeFor(in diff.Input, path diff.Path) (probe live.Probe, portName string, ok bool) {
	versions := map[string]string{}
	for _, port := range in.Placement.Ports {
		versions[port.Name] = port.Options["iface-id-ver"]
	}
	numbers := map[string]int{}
	for _, iface := range in.Interfaces {
		// An interface with another version was left behind, and has no flows.
		if version := versions[iface.LogicalPort]; version == "" || version == iface.Version {
			numbers[iface.LogicalPort] = iface.Number
		}
	}
	probe.To, probe.Protocol = ovnnb.ParseVIP(path.VIP, "").Addr, path.Protocol
	if probe.Protocol == "" {
		probe.Protocol = string(ovnnb.TCP)
	}
	for _, port := range in.Placement.Ports {
		if port.Datapath != path.DatapathKey || numbers[port.Name] == 0 || len(port.Addresses) == 0 || ok && port.Name > portName {
			continue
		}
		macText, addresses, _ := strings.Cut(port.Addresses[0], " ")
		mac, err := net.ParseMAC(macText)
		for word := range strings.FieldsSeq(addresses) {
			text, _, _ := strings.Cut(word, "/")
			if addr, _ := netip.ParseAddr(text); err == nil && addr.BitLen() == probe.To.Addr().BitLen() && addr.Zone() == "" {
				probe.Port, probe.MAC, probe.Source, portName, ok = numbers[port.Name], mac.String(), addr, port.Name, true
			}
		}
	}
	return probe, portName, ok
}
