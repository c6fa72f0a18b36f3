// Package stale looks the other way: at what is installed and not asked for.
package stale

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Check finds VIPs and groups that are installed and not asked for.
var Check = analysis.Check{
	Name: "stale", Needs: evidence.Intent | evidence.Placement, Uses: evidence.Flows,
	After: []string{vip.Check.Name}, // what its findings name is not also stale
	Run:   run,
}

type search struct {
	*analysis.Pass
	result analysis.Result
	// blamed are the flows that the vip check's errors name.
	blamed map[string]bool
	// ownAddresses, if not nil, are the only ones to look for stale VIPs on.
	ownAddresses map[netip.Addr]bool
	walk         openflow.Walk
}

func run(pass *analysis.Pass) analysis.Result {
	sr := &search{Pass: pass, blamed: map[string]bool{}}
	for _, f := range pass.Results[vip.Check.Name].Findings {
		if f.Severity == report.Error {
			sr.blamed[f.Flow] = true
		}
	}
	sr.findStaleVIPs()
	sr.findOrphanGroups()
	return sr.result
}

func (sr *search) findStaleVIPs() {
	if sr.Coverage.Flows == evidence.Gaps {
		return // a piece of a line may name any address
	}
	if sr.Target.Only != nil {
		return // it picks among rows
	}
	if sr.Target.Service != "" || sr.Target.Balancer != "" {
		sr.ownAddresses = sr.addressesOfOwner()
	}
	for _, dp := range sr.Datapaths {
		// Without this node's variables, a template's flows would look stale.
		lacksVariables := !sr.Registered && slices.ContainsFunc(dp.Unkeyed, (*expect.VIP).Absent)
		if dp.Pipeline == nil || lacksVariables {
			continue
		}
		find := sr.staleOnBridge
		if sr.Bridge == nil {
			find = sr.staleInSouthbound
		}
		for key, f := range find(dp) {
			sr.report(dp, key, f)
		}
	}
}

// wantsStale narrows by address, since a stale flow has no owner.
func (sr *search) wantsStale(key ovn.VIPKey) bool {
	mayBeOwn := sr.ownAddresses == nil || sr.ownAddresses[key.Addr.Addr()]
	return mayBeOwn && sr.Target.HasAddr(key.Addr)
}

// addressesOfOwner returns those on which any port can only have been the
// chosen Service's: not another's too, and not a node's, which NodePorts share.
func (sr *search) addressesOfOwner() map[netip.Addr]bool {
	var nodeNetworks []netip.Prefix
	for _, port := range sr.Placement.Ports {
		if port.Type == "l3gateway" {
			nodeNetworks = append(nodeNetworks, portaddr.IPs(port.Addresses)...)
		}
	}
	own := map[netip.Addr]bool{}
	for lb, vips := range sr.VIPs {
		for _, v := range vips {
			addr := v.Addr.Addr()
			sole, seen := own[addr]
			anothers := seen && !sole
			own[addr] = !anothers && sr.Target.HasBalancer(lb) && !lb.Template &&
				!slices.ContainsFunc(nodeNetworks, func(network netip.Prefix) bool { return network.Contains(addr) })
		}
	}
	return own
}

func (sr *search) staleOnBridge(dp *expect.Datapath) map[ovn.VIPKey]report.Finding {
	found := map[ovn.VIPKey]report.Finding{}
	for _, table := range []uint8{dp.PreLB, dp.Balancer} {
		for f := range sr.Bridge.FlowsOf(table, dp.Key) {
			key, ok := ovn.VIPOf(f)
			if !ok || !sr.wantsStale(key) || dp.Serves(key) || sr.blamed[f.String()] {
				continue
			}
			if finding, ok := sr.confirmStale(dp, key, f); ok {
				found[key] = finding
			}
		}
	}
	return found
}

// confirmStale reports whether a packet to key really ends in f, as a VIP's would.
func (sr *search) confirmStale(dp *expect.Datapath, key ovn.VIPKey, f *openflow.Flow) (report.Finding, bool) {
	w, packet := &sr.walk, ovnflow.NewPacket(dp.Key, key.Protocol, key.Addr)
	w.Run(sr.Bridge, dp.Route, &packet)
	switch {
	case w.Inconclusive():
		return report.Finding{Kind: report.Unverified, Message: analysis.Unreadable(w)}, true
	case w.Last.Flow != f:
	case w.End == openflow.Grouped:
		found := report.Finding{Kind: report.StaleVIP, Flow: f.String(), Message: "still balanced"}
		if g := sr.Bridge.Groups[w.Group]; g != nil {
			found.Have = endpoint.Strings(ovn.BackendsOf(nil, g))
		}
		return found, true
	case w.End == openflow.Punted:
		handling := ovn.DecodePunt(w.Controller).Handling
		return report.Finding{Kind: report.StaleVIP, Flow: f.String(), Message: "still " + handling.Text()}, handling != ovn.Drops
	}
	return report.Finding{}, false
}

func (sr *search) staleInSouthbound(dp *expect.Datapath) map[ovn.VIPKey]report.Finding {
	found := map[ovn.VIPKey]report.Finding{}
	for key, all := range sr.Logical().Deciding {
		if dp.Serves(key) || !sr.wantsStale(key) {
			continue
		}
		for _, l := range dp.Applying(all) {
			if l.Balances() || l.Handling == ovn.Rejects || l.Handling == ovn.RaisesEvent {
				found[key] = report.Finding{Kind: report.StaleVIP, Message: "a logical flow still handles it", Have: endpoint.Strings(l.Backends)}
			}
		}
	}
	return found
}

// report completes a finding with its subject and its cause.
func (sr *search) report(dp *expect.Datapath, key ovn.VIPKey, f report.Finding) {
	f.Subject = dp.Subject()
	f.Protocol, f.VIP = ovn.ProtocolName(key.Protocol), endpoint.Format(key.Addr)
	if f.Kind == report.Unverified {
		f.Message = "no load balancer of this datapath has this VIP, but a flow names it, and " + f.Message
		sr.result.Add(f)
		return
	}
	f.Message += ", though no load balancer of this datapath has this VIP"
	f.Layer, f.Remedy = report.OpenFlow, report.RestartController
	flows, known := sr.LogicalFlows(dp, key)
	if len(flows) > 0 {
		f.Layer, f.Remedy = report.Southbound, report.RecomputeNorthd
		f.LogicalFlow = flows[0].String()
	}
	sr.result.Wants.Add(evidence.FlowRequest{All: !known}) // no row is left to ask by
	sr.result.Add(f)
}
