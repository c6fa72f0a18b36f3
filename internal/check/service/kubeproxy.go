package service

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file knows what Kube-OVN leaves to kube-proxy. In the default VPC, a packet
// that OVN does not balance goes to its node. No other VPC has such a way.

const fallsToKubeProxy = "; kube-proxy may still serve it, but backends then lose the client's address"

// noteFallback adds that to the faults that let a packet of the default VPC go on unbalanced.
func noteFallback(all []report.Finding, n *expect.Node) []report.Finding {
	switches := map[string]bool{}
	for _, dp := range n.Datapaths {
		switches[dp.Name] = !dp.Router
	}
	for i := range all {
		f := &all[i]
		goesOn := f.Kind == report.FlowMissing && f.IsError() && len(f.Have) == 0
		row := &ovnnb.LoadBalancer{Name: f.LoadBalancer}
		if goesOn && switches[f.Datapath] && expect.IsSharedRow(row) && expect.VPCOf(row) == "" {
			f.Message += fallsToKubeProxy
		}
	}
	return all
}

// A proxied is a Service's address that OVN rightly has no VIP for.
type proxied struct {
	vip
	what string
}

// What such an address may be.
const (
	proxiedNodePort = "NodePort"
	proxiedIngress  = "LoadBalancer address"
	proxiedExternal = "external IP"
	proxiedDraining = "Service whose endpoints all terminate"
)

// leftToKubeProxy returns those of a Service, given the VIPs that it has. With off, its VPC balances nothing.
func (s *service) leftToKubeProxy(have []vip, off bool, target netip.Addr) (all []proxied) {
	add := func(what string, port kube.Port, number uint16, addrs ...netip.Addr) {
		for _, addr := range addrs {
			v := withoutRow(s, port.Protocol, netip.AddrPortFrom(addr, number))
			if off || !slices.ContainsFunc(have, v.same) {
				all = append(all, proxied{v, what})
			}
		}
	}
	for _, port := range s.Ports {
		for _, addr := range s.ClusterIPs {
			if off {
				add("cluster IP", port, port.Port, addr)
			} else if s.onlyDraining(port, addr) {
				add(proxiedDraining, port, port.Port, addr)
			}
		}
		add(proxiedIngress, port, port.Port, slices.Concat(s.IngressIPs, s.ProxiedIPs)...)
		add(proxiedExternal, port, port.Port, s.ExternalIPs...)
		if port.NodePort != 0 {
			add(proxiedNodePort, port, port.NodePort, target)
		}
	}
	return all
}

func (v vip) same(other vip) bool { return v.Addr == other.Addr && v.protocol() == other.protocol() }

// onlyDraining reports whether a port's endpoints all terminate, and some still serve. Only kube-proxy uses those.
func (s *service) onlyDraining(port kube.Port, addr netip.Addr) bool {
	b := bounds{pool: s.pool(port, ""), ipv4: addr.Is4()}
	drains := func(e backend) bool { return e.Serving && e.Terminating && b.inFamily(e) }
	return slices.ContainsFunc(b.backends, drains) && !slices.ContainsFunc(b.backends, b.readyInFamily)
}

// reportKubeProxy says what was not checked because it is kube-proxy's. If that is all that
// was asked about, the verdict is unknown; otherwise it is a note.
func (c *comparison) reportKubeProxy(result *analysis.Result) {
	have, asksForVIP := map[string][]vip{}, false
	for lb, vips := range c.node.VIPs {
		for _, v := range vips {
			have[lb.Service] = append(have[lb.Service], vip{v.VIP, lb})
			asksForVIP = asksForVIP || (v.Attached && c.target.Has(v))
		}
	}
	// A NodePort is on every address of a node, and nothing here lists those.
	anyAddress := netip.IPv4Unspecified()
	if c.target.VIP.Port() != 0 && !c.isPod(c.target.VIP.Addr()) {
		anyAddress = c.target.VIP.Addr()
	}
	off := c.turnedOff || vpcsTurnedOff(c.node.Intent, c.Objects)[""]
	services := map[string][]string{}
	namesAddress, byVPC := c.target.VIP.IsValid() || c.target.Only != nil, vpcRows(c.node.Intent.LoadBalancers)
	spell := vpcSpelling(c.Objects, byVPC)
	for _, s := range c.ordered {
		if s.OtherProxy || !c.wants(s.key) || spell(s.VPC) != "" {
			continue
		}
		if !off && !namesAddress && !s.hasServingEndpoint() {
			continue // that it has no backends is the answer
		}
		for _, p := range s.leftToKubeProxy(have[s.key], off, anyAddress) {
			v := &expect.VIP{VIP: p.VIP, LB: p.lb}
			switch {
			case !c.target.Has(v):
			case c.target.Narrows() && !asksForVIP:
				result.Add(report.Finding{
					Kind: report.Unverified, Subject: v.Subject(nil), Remedy: report.LookAtKubeProxy,
					Message: "OVN has no VIP for this " + p.what +
						": Kube-OVN leaves it to kube-proxy, which was not checked",
				})
			case !off: // another note says so
				services[p.what] = append(services[p.what], s.key)
			}
		}
	}
	var parts []string
	for _, what := range []string{proxiedNodePort, proxiedIngress, proxiedExternal, proxiedDraining} {
		if names := slices.Compact(services[what]); len(names) > 0 {
			parts = append(parts, what+" ("+plaintext.List(names, 3)+")")
		}
	}
	if parts != nil {
		result.Note("not checked, since Kube-OVN leaves it to kube-proxy: " + strings.Join(parts, "; "))
	}
}

// isPod reports whether a port has an address, other than a node's ovn0.
func (c *comparison) isPod(addr netip.Addr) bool {
	port := c.portsByAddress()[addr]
	return port != "" && !strings.HasPrefix(port, "node-")
}

func (s *service) hasServingEndpoint() bool {
	return slices.ContainsFunc(s.slices, func(slice *kube.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e kube.Endpoint) bool { return e.Ready || e.Serving })
	})
}
