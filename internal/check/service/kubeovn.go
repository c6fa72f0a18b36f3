package service

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file has Kube-OVN's rules. All Services of a VPC share a row for each
// protocol, and another if they have affinity, so VIPs are matched by address.

// addresses are the VIPs that Kube-OVN gives a Service in any configuration.
func (s *service) addresses() []netip.Addr {
	if len(s.RuleIPs) > 0 {
		return s.RuleIPs
	}
	return s.ClusterIPs
}

// owners finds Services by address.
type owners struct {
	byAddress map[netip.Addr][]*service
	// vpcs are those that have rows.
	vpcs map[string]bool
}

func (c *cluster) owners(rows []*ovnnb.LoadBalancer) owners {
	vpcs := map[string]bool{}
	for _, lb := range rows {
		if expect.IsSharedRow(lb) {
			vpcs[expect.VPCOf(lb)] = true
		}
	}
	byAddress := make(map[netip.Addr][]*service, len(c.ordered))
	for _, s := range c.ordered {
		for _, addr := range slices.Concat(s.addresses(), s.IngressIPs, s.ProxiedIPs) {
			byAddress[addr] = append(byAddress[addr], s)
		}
	}
	return owners{byAddress, vpcs}
}

// rowsVPC returns a Service's VPC as expect.VPCOf spells it. The default one may have any name.
func (o owners) rowsVPC(s *service) string {
	if o.vpcs[s.VPC] {
		return s.VPC
	}
	return ""
}

// of prefers a Service that has the port, and then one of the row's VPC. Only
// a cluster IP is one Service's alone: another may be in each VPC, for a
// Service on each port, and those Services need not be at hand.
func (o owners) of(v vip, vpc string) (owner *service) {
	best := -1
	for _, s := range o.byAddress[v.Addr.Addr()] {
		_, hasPort := s.port(v.protocol(), v.Addr.Port())
		inVPC := o.rowsVPC(s) == vpc
		// A Service that never had endpoints may lack its VPC, and has no VIP.
		mayBeInVPC := inVPC
		if s.VPC == "" {
			mayBeInVPC = inVPC || s.hasReadyEndpoint()
		}
		fits := hasPort && mayBeInVPC
		if !fits && !slices.Contains(s.ClusterIPs, v.Addr.Addr()) {
			continue
		}
		score := 0
		if hasPort {
			score += 2
		}
		if inVPC {
			score++
		}
		if score > best {
			owner, best = s, score
		}
	}
	return owner
}

const defaultVPC = "ovn-cluster"

func (s *service) port(protocol string, number uint16) (kube.Port, bool) {
	i := slices.IndexFunc(s.Ports, func(p kube.Port) bool { return p.Protocol == protocol && p.Port == number })
	if i < 0 {
		return kube.Port{}, false
	}
	return s.Ports[i], true
}

// Name returns the intent with each of Kube-OVN's shared rows split into one
// for each Service, under the same name and UUID. Any other intent, and one
// that is already split, is returned as it is.
func Name(intent *ovnnb.Intent, objects *kube.Objects) *ovnnb.Intent {
	unsplit := func(lb *ovnnb.LoadBalancer) bool {
		return lb.Service == "" && len(lb.VIPs) > 0 && expect.IsSharedRow(lb)
	}
	if !slices.ContainsFunc(intent.LoadBalancers, unsplit) {
		return intent
	}
	owners, parts := newCluster(objects).owners(intent.LoadBalancers), map[*ovnnb.LoadBalancer][]*ovnnb.LoadBalancer{}
	split := func(rows []*ovnnb.LoadBalancer) (all []*ovnnb.LoadBalancer) {
		for _, lb := range rows {
			if parts[lb] == nil && unsplit(lb) {
				parts[lb] = owners.split(lb)
			} else if parts[lb] == nil {
				parts[lb] = []*ovnnb.LoadBalancer{lb}
			}
			all = append(all, parts[lb]...)
		}
		return all
	}
	named := *intent
	named.Datapaths, named.LoadBalancers = slices.Clone(intent.Datapaths), nil
	for i := range named.Datapaths {
		named.Datapaths[i].LoadBalancers = split(named.Datapaths[i].LoadBalancers)
	}
	off := vpcsTurnedOff(intent, objects)
	for _, lb := range intent.LoadBalancers {
		if parts[lb] == nil && unsplit(lb) && off[expect.VPCOf(lb)] { // it serves no Service
			parts[lb] = []*ovnnb.LoadBalancer{lb}
		}
	}
	named.LoadBalancers = split(intent.LoadBalancers)
	return &named
}

func (o owners) split(lb *ovnnb.LoadBalancer) (parts []*ovnnb.LoadBalancer) {
	byService, vpc := map[string]*ovnnb.LoadBalancer{}, expect.VPCOf(lb)
	for _, v := range lb.VIPs {
		var key string
		if s := o.of(vip{v, lb}, vpc); s != nil {
			key = s.key
		}
		if byService[key] == nil {
			part := *lb
			part.Service, part.VIPs = key, nil
			byService[key], parts = &part, append(parts, &part)
		}
		byService[key].VIPs = append(byService[key].VIPs, v)
	}
	return parts
}

// mostEndpoints is what an Endpoints object holds, which older releases read.
const mostEndpoints = 1000

// A sharedRows is the state of a comparison with Kube-OVN.
type sharedRows struct {
	*comparison
	// attached has the local datapaths of each row, by its name.
	attached map[string][]*ovnnb.Datapath
	// ports names the logical port of each address.
	ports map[netip.Addr]string
}

func (c *comparison) compareKubeOVN() {
	k := sharedRows{c, map[string][]*ovnnb.Datapath{}, c.portsByAddress()}
	intent := c.node.Intent
	for i := range intent.Datapaths {
		dp := &intent.Datapaths[i]
		if _, local := c.keys[dp]; !local && c.node.Placement != nil {
			continue
		}
		for _, lb := range dp.LoadBalancers {
			if on := k.attached[lb.Name]; len(on) == 0 || on[len(on)-1] != dp {
				k.attached[lb.Name] = append(on, dp)
			}
		}
	}
	have, ownerless, named := map[string][]vip{}, []vip{}, 0
	for _, lb := range intent.LoadBalancers {
		if k.attached[lb.Name] == nil || !expect.IsSharedRow(lb) {
			continue
		}
		for _, v := range lb.VIPs {
			if lb.Service == "" && v.Addr.IsValid() {
				ownerless = append(ownerless, vip{v, lb})
			} else if v.Addr.IsValid() {
				have[lb.Service], named = append(have[lb.Service], vip{v, lb}), named+1
			}
		}
	}
	for _, s := range c.ordered {
		if c.wants(s.key) {
			k.judgeService(s, have[s.key])
		}
	}
	// An address does not say which namespace it was in.
	why := c.absences.hidingAny(coverage{present: named, absent: len(ownerless)})
	for _, v := range ownerless {
		if why == (gap{}) {
			k.everywhere(v.lb.Name, v, report.Finding{
				Kind: report.ServiceStale, Message: "no Service has this address and port",
			})
		} else {
			c.omit(omission{ofServices, why}, v.Addr.Addr().String(), v)
		}
	}
}

// everywhere reports a finding on each local datapath that has a row.
func (k sharedRows) everywhere(row string, v vip, f report.Finding) {
	for _, dp := range k.attached[row] {
		k.report(dp, v, f)
	}
}

func (k sharedRows) judgeService(s *service, vips []vip) {
	for _, v := range vips {
		port, ok := s.port(v.protocol(), v.Addr.Port())
		if !ok {
			k.everywhere(v.lb.Name, v, report.Finding{Kind: report.ServiceStale, Message: v.portIsGone()})
		} else if v.Problem == "" {
			b := k.bounds(s, port, v.Addr.Addr(), v.Backends)
			for _, dp := range k.attached[v.lb.Name] {
				k.judge(dp, s, v, b)
			}
		}
	}
	if s.OtherProxy {
		return
	}
	for _, addr := range s.addresses() {
		for _, port := range s.Ports {
			absent := withoutRow(s, port.Protocol, netip.AddrPortFrom(addr, port.Port))
			if slices.ContainsFunc(vips, absent.same) {
				continue
			}
			hasFallback := cmp.Or(s.VPC, defaultVPC) == defaultVPC && len(s.RuleIPs) == 0
			switch b := k.bounds(s, port, addr, nil); {
			case slices.ContainsFunc(s.pool(port, "").backends, b.readyInFamily):
				message := "the Service has this address and ready endpoints, and no load balancer has it"
				if hasFallback {
					message += fallsToKubeProxy
				}
				k.everywhere(k.rowFor(s, port.Protocol), absent, report.Finding{
					Kind: report.ServiceMissing, Want: endpoint.Strings(b.want()), Message: message,
				})
			case hasFallback && s.onlyDraining(port, addr): // reportKubeProxy says so
			case s.allSlices():
				k.everywhere(k.rowFor(s, port.Protocol), absent, report.Finding{
					Kind: report.NoBackends, Handling: ovn.HasNoFlow, Message: "it has no backends, so Kube-OVN gives it no VIP",
					Emptiness: report.Emptiness{NoVIP: true},
				})
			}
		}
	}
}

func (b bounds) readyInFamily(e backend) bool { return e.required && b.inFamily(e) }

// rowFor names the row that should have a Service's VIP.
func (k sharedRows) rowFor(s *service, protocol string) string {
	own, usual := fmt.Sprintf("vpc-%s-%s-load", s.VPC, protocol), fmt.Sprintf("cluster-%s-loadbalancer", protocol)
	if s.Affinity {
		own, usual = fmt.Sprintf("vpc-%s-%s-sess-load", s.VPC, protocol), fmt.Sprintf("cluster-%s-session-loadbalancer", protocol)
	}
	if cmp.Or(s.VPC, defaultVPC) == defaultVPC {
		return usual
	}
	return own
}

// bounds takes every node's endpoints: prefer_local_backend narrows only flows.
func (k sharedRows) bounds(s *service, port kube.Port, addr netip.Addr, have []netip.AddrPort) bounds {
	b := bounds{pool: s.pool(port, ""), ipv4: addr.Is4(), node: &node{}, open: !s.allSlices()}
	b.mixedPorts = false
	// As a secondary CNI, Kube-OVN uses a pod's address on its own network,
	// whose port is named POD.NAMESPACE.PROVIDER.
	secondary := map[string]netip.Addr{}
	for _, backend := range have {
		if pod, _, ok := strings.Cut(k.ports[backend.Addr()], "."+s.Namespace+"."); ok {
			secondary[pod] = backend.Addr()
		}
	}
	for i, e := range b.backends {
		if own, ok := secondary[e.Pod]; ok && b.inFamily(e) {
			b.backends[i].AddrPort = netip.AddrPortFrom(own, e.Port())
		}
		b.backends[i].required = e.required && len(b.backends) <= mostEndpoints
		b.backends[i].allowed = e.Ready || s.PublishNotReady
	}
	return b
}

func (c *comparison) portsByAddress() map[netip.Addr]string {
	ports := map[netip.Addr]string{}
	if c.node.Placement == nil {
		return ports
	}
	for _, port := range c.node.Placement.Ports {
		for _, ip := range portaddr.IPs(port.Addresses) {
			if ip.IsSingleIP() {
				ports[ip.Addr()] = port.Name
			}
		}
	}
	return ports
}
