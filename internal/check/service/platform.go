package service

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Platform holds the rows of Octavia and Kube-OVN against what the northbound database itself shows of their intent.
var Platform = analysis.Check{
	Name: report.PlatformCheck, Needs: evidence.Intent, Uses: evidence.Placement, Run: runPlatform,
}

func runPlatform(pass *analysis.Pass) (result analysis.Result) {
	isOctavia := func(lb *ovnnb.LoadBalancer) bool { return lb.OctaviaID != "" }
	switch rows := pass.Intent.LoadBalancers; {
	case pass.Northbound != nil && slices.ContainsFunc(rows, isOctavia):
		compareOctavia(newAttachments(pass, &result))
	case slices.ContainsFunc(rows, expect.IsSharedRow):
		compareVPCRows(newAttachments(pass, &result))
	case pass.Platform() != evidence.OpenStack: // there, the last load balancer may just have been deleted
		result.JudgedNothing("no row is Octavia's or Kube-OVN's")
	}
	return result
}

// attachments says which of this node's datapaths have each row, and takes the findings about that.
type attachments struct {
	*analysis.Pass
	result *analysis.Result
	// local are the node's switches and routers, or all if nothing says which those are.
	local []*ovnnb.Datapath
	keys  map[*ovnnb.Datapath]uint64
	on    map[*ovnnb.LoadBalancer][]*ovnnb.Datapath
	// detached are the VIPs that were reported for their row's absence from a datapath.
	detached map[expect.Subject]bool
}

func newAttachments(pass *analysis.Pass, result *analysis.Result) *attachments {
	a := &attachments{
		Pass: pass, result: result, keys: map[*ovnnb.Datapath]uint64{},
		on: map[*ovnnb.LoadBalancer][]*ovnnb.Datapath{}, detached: map[expect.Subject]bool{},
	}
	for _, dp := range pass.Datapaths {
		a.keys[dp.Intent] = dp.Key
	}
	for i := range pass.Intent.Datapaths {
		dp := &pass.Intent.Datapaths[i]
		if _, isLocal := a.keys[dp]; !isLocal && pass.Placement != nil {
			continue
		}
		a.local = append(a.local, dp)
		for _, lb := range dp.LoadBalancers {
			a.on[lb] = append(a.on[lb], dp)
		}
	}
	return a
}

// isNamed reports whether the user asked about less than the node. A watch narrows its own comparisons too.
func (a *attachments) isNamed() bool {
	asked := a.Target
	asked.Addresses = nil
	return asked.Narrows()
}

// report adds a finding about a VIP, if that is asked about. The datapath may be nil.
func (a *attachments) report(dp *ovnnb.Datapath, v *expect.VIP, f report.Finding) {
	if !a.Target.Has(v) {
		return
	}
	// The key lets it settle apart from the VIP's other layers.
	f.Subject, f.Key = v.Subject(nil), v.LB.Name
	if dp != nil {
		f.Datapath, f.DatapathKey = dp.Name, a.keys[dp]
	}
	if f.Kind != report.NoBackends {
		f.Layer, f.Transient = report.Northbound, f.Severity == report.Warning
		a.result.Record(nil, v, analysis.Failed, "")
	}
	a.result.Add(f)
}

// everywhere reports a finding on each local datapath that has the VIP's row.
func (a *attachments) everywhere(v *expect.VIP, f report.Finding) {
	for _, dp := range a.on[v.LB] {
		a.report(dp, v, f)
	}
}

// require reports each VIP of a row that a datapath lacks.
func (a *attachments) require(dp *ovnnb.Datapath, lb *ovnnb.LoadBalancer, message string, remedy report.Remedy) {
	if slices.Contains(a.on[lb], dp) {
		return
	}
	a.result.Revise = a.dropUnattached
	for _, v := range a.VIPs[lb] {
		a.detached[v.Subject(nil)] = true
		a.report(dp, v, report.Finding{
			Kind: report.ServiceMissing, Message: message, Remedy: remedy,
			Want: endpoint.Strings(v.Backends), Parts: []string{"detached"},
		})
	}
}

// dropUnattached withdraws the warning for a row that is on no datapath, where an error names those that need it.
func (a *attachments) dropUnattached(all []report.Finding) []report.Finding {
	return slices.DeleteFunc(all, func(f report.Finding) bool {
		return f.Kind == report.Unattached && a.detached[f.Subject]
	})
}

// absentVIP stands for one that a row does not have.
func absentVIP(lb *ovnnb.LoadBalancer, addr netip.AddrPort, backends []netip.AddrPort) *expect.VIP {
	return expect.Resolve(lb, ovnnb.VIP{Key: endpoint.Format(addr), Addr: addr, Backends: backends}, nil)
}

func kindOf(dp *ovnnb.Datapath) string {
	if dp.Router {
		return "router"
	}
	return "switch"
}
