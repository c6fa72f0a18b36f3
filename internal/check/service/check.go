package service

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	vipcheck "github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Check holds the node's switches and routers against the Services.
var Check = analysis.Check{Name: "service", Needs: evidence.Intent | evidence.Kubernetes, Run: run}

// Context names Kube-OVN's Services, and says why VIPs are empty or Check was skipped.
// It accuses nothing, so the objects of an earlier sample serve it too.
var Context = analysis.Check{
	Name: "service-context", Needs: evidence.Intent, After: []string{vipcheck.Check.Name}, Prepare: nameSharedRows, Run: addContext,
}

func nameSharedRows(e *evidence.Evidence) {
	if e.Kubernetes != nil {
		e.Intent = Name(e.Intent, e.Kubernetes)
	}
}

func run(pass *analysis.Pass) (result analysis.Result) {
	reportMalformed(pass.Kubernetes, &result)
	c := newComparison(pass.Node, pass.Target)
	if why := c.compare(); why != "" {
		result.JudgedNothing(why)
		if c.servesNothingAskedFor() {
			result.Add(report.Finding{
				Kind: report.Unverified, Remedy: report.RefillNorthbound,
				Message: "Kubernetes has Services, and this node has no VIP: " + why,
			})
		} else {
			leaveOut(pass, &result, why)
		}
		return result
	}
	result.Findings, result.Notes = append(result.Findings, c.findings...), append(result.Notes, c.notes...)
	if c.kubeOVN {
		c.compareSubnets(newAttachments(pass, &result))
	}
	if c.kubeOVN || c.turnedOff {
		c.reportKubeProxy(&result)
	}
	result.NoMatch = c.whyNoVIP(pass.Target.Service)
	if s := c.services[pass.Target.Service]; s != nil && len(s.addresses()) == 0 && !pass.Target.VIP.IsValid() {
		result.Add(c.withoutVIP(s))
	}
	return result
}

// servesNothingAskedFor reports whether some Service needs a VIP, and the node has none at all.
func (c *comparison) servesNothingAskedFor() bool {
	needsVIP := func(s *service) bool { return !s.OtherProxy && len(s.addresses()) > 0 }
	serves := func(dp *expect.Datapath) bool { return len(dp.Served) > 0 }
	servesNothing := c.node.Placement != nil && !slices.ContainsFunc(c.node.Datapaths, serves)
	return servesNothing && slices.ContainsFunc(c.ordered, needsVIP)
}

func addContext(pass *analysis.Pass) (result analysis.Result) {
	if note := whereTurnedOff(pass.Intent, pass.Kubernetes); note != "" {
		result.Note(note)
	}
	result.Revise = func(all []report.Finding) []report.Finding { return noteFallback(all, pass.Node) }
	if pass.Kubernetes == nil {
		managed := func(lb *ovnnb.LoadBalancer) bool { return lb.Service != "" || expect.IsSharedRow(lb) }
		if pass.KubernetesRequired || pass.KubernetesError != "" || pass.Collected.Has(evidence.Kubernetes) && slices.ContainsFunc(pass.Intent.LoadBalancers, managed) {
			leaveOut(pass, &result, cmp.Or(pass.KubernetesError, "none were given; add --kubernetes on a live node, or saved Services with --from"))
		}
		return result
	}
	c := sync.OnceValue(func() *comparison { return newComparison(pass.Node, pass.Target) })
	verified := analysis.Own[[]vipcheck.Verified](pass)
	// Whoever names such a VIP wants to hear of it.
	isNoise := func(service string, addr netip.AddrPort) bool {
		return !pass.Target.VIP.IsValid() && c().lacksFamily(service, addr.Addr())
	}
	for _, v := range verified {
		if len(v.Backends) == 0 && isNoise(v.VIP.LB.Service, v.VIP.Addr) {
			result.Record(v.Datapath, v.VIP, analysis.Irrelevant, "")
		}
	}
	result.Revise = func(all []report.Finding) []report.Finding {
		all = slices.DeleteFunc(all, func(f report.Finding) bool {
			return f.Kind == report.NoBackends && isNoise(f.Service, endpoint.Parse(f.VIP))
		})
		if slices.ContainsFunc(all, func(f report.Finding) bool { return f.Kind == report.NoBackends }) {
			c().explainEmpty(all, verified)
		}
		return noteFallback(all, pass.Node)
	}
	return result
}

func leaveOut(pass *analysis.Pass, result *analysis.Result, why string) {
	message := "Services were not compared with Kubernetes: " + why
	if pass.KubernetesRequired {
		result.Add(report.Finding{Kind: report.Unverified, Message: message, Remedy: report.GiveObjects})
	} else {
		result.Note(message)
	}
}

// explainEmpty adds Kubernetes' reason to each VIP without backends.
func (c *comparison) explainEmpty(all []report.Finding, verified []vipcheck.Verified) {
	type serviceVIP struct {
		service string
		key     ovn.VIPKey
	}
	empty, balanced := map[serviceVIP]bool{}, map[serviceVIP]bool{}
	for _, v := range verified {
		if len(v.Backends) == 0 {
			empty[serviceVIP{v.VIP.LB.Service, v.VIP.ID}] = true
		}
	}
	for _, v := range verified {
		if id := (serviceVIP{v.VIP.LB.Service, v.VIP.ID}); len(v.Backends) > 0 && empty[id] {
			balanced[id] = true
		}
	}
	for i := range all {
		f := &all[i]
		if f.Kind != report.NoBackends || f.Service == "" {
			continue
		}
		addr := endpoint.Parse(f.VIP)
		if balanced[serviceVIP{f.Service, ovn.NewVIPKey(addr, ovn.ProtocolNumber(f.Protocol))}] {
			f.Message = "only on " + f.Datapath + ", " + f.Message
		}
		if why, forPods := c.whyEmpty(f.Service, f.Protocol, addr, f.Datapath); why != "" {
			f.Message, f.Cause = f.Message+"; "+why, why
			f.Emptiness.ForPods = forPods
		}
	}
}
