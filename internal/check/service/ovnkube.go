package service

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file has ovn-kubernetes' rules.

// A role is what an address is to a Service.
type role string

const (
	clusterIP  role = "cluster IP"
	externalIP role = "external IP"
	ingressIP  role = "load balancer address"
	ruleIP     role = "rule's address" // Kube-OVN's
	nodePort   role = "NodePort"
)

// roleOf finds the port that a VIP serves. The role is empty if there is none.
func (s *service) roleOf(protocol string, addr netip.AddrPort) (role, kube.Port) {
	var own role
	switch ip := addr.Addr(); {
	case slices.Contains(s.ClusterIPs, ip):
		own = clusterIP
	case slices.Contains(s.ExternalIPs, ip):
		own = externalIP
	case slices.Contains(s.IngressIPs, ip), slices.Contains(s.ProxiedIPs, ip):
		own = ingressIP
	}
	for _, port := range s.Ports {
		if own != "" && port.Protocol == protocol && port.Port == addr.Port() {
			return own, port
		}
	}
	// Releases differ in which of the node's addresses have NodePorts.
	for _, port := range s.Ports {
		if own != clusterIP && port.Protocol == protocol && port.NodePort != 0 && port.NodePort == addr.Port() {
			return nodePort, port
		}
	}
	return "", kube.Port{}
}

// scope applies the traffic policies. The internal one binds only the switch,
// and the external one the router and the switch's masquerade VIP.
func (at *datapath) scope(s *service, r role, addr netip.Addr) scope {
	local := ownNode
	if at.shared {
		local = otherNode
	}
	switch {
	case r == clusterIP && s.InternalLocal && !at.Router:
		return local
	case r == clusterIP || !s.ExternalLocal:
		return allNodes
	case at.Router, r == nodePort && at.node.isMasquerade(addr, masqueradeLocal):
		return local
	case r == nodePort && !at.node.has(addr) && len(at.node.MasqueradeSubnets) == 0:
		return max(local, ownOrAllNodes) // it may be the masquerade VIP of an unknown subnet
	}
	return allNodes
}

func (at *datapath) bounds(s *service, r role, port kube.Port, addr netip.Addr) bounds {
	b := bounds{
		pool: s.pool(port, at.network), ipv4: addr.Is4(), scope: at.scope(s, r, addr),
		node: at.node, router: at.Router, open: !s.allSlices(),
	}
	at.applyOpenShift(s, r, &b)
	return b
}

// openShiftDNS is the Service for which OpenShift gives a switch only the node's own pods, if it has any.
const openShiftDNS = "openshift-dns/dns-default"

// applyOpenShift adds the two rules of OpenShift's fork. Each gives a node
// all endpoints only if it has none of the VIP's family.
func (at *datapath) applyOpenShift(s *service, r role, b *bounds) {
	var withOwn scope
	switch {
	case b.scope == allNodes && s.key == openShiftDNS && !at.Router:
		withOwn = ownOrAllNodes
	case b.scope != allNodes && b.scope != otherNode && s.LocalWithFallback && r != clusterIP:
		withOwn = b.scope
	default:
		return
	}
	b.scope = withOwn
	if !slices.ContainsFunc(b.backends, b.requires) {
		b.scope, b.fellBack = allNodes, true
	}
}

func (c *comparison) compareDatapath(at *datapath) {
	rows := at.rows()
	var vips []vip
	// In the order that they were read, Services are also close in memory.
	for _, s := range c.ordered {
		if c.wants(s.key) {
			vips = at.vips(vips[:0], rows[s.key])
			c.judgeRows(at, s.key, vips)
		}
	}
	for owner, balancers := range rows {
		if c.services[owner] == nil && c.wants(owner) {
			vips = at.vips(vips[:0], balancers)
			c.judgeRows(at, owner, vips)
		}
	}
	addresses := at.node.nodePortAddresses()
	if !at.node.described() {
		addresses = c.usedForNodePorts(at, rows)
	}
	for _, s := range c.ordered {
		if s.served() && c.networks[s.Namespace] == at.network && c.wants(s.key) {
			vips = at.vips(vips[:0], rows[s.key])
			c.findMissing(at, s, vips, addresses)
		}
	}
}

// judgeRows looks at the VIPs that one Service has on a datapath.
func (c *comparison) judgeRows(at *datapath, owner string, vips []vip) {
	s := c.services[owner]
	if s == nil && !c.absences.proves(owner) {
		for _, v := range vips {
			c.omit(omission{ofServices, c.absences.hiding(owner)}, owner, v)
		}
		return
	}
	for _, v := range vips {
		if reason := s.whyStale(v); reason != "" {
			c.report(at.Datapath, v, report.Finding{Kind: report.ServiceStale, Message: reason})
			continue
		}
		r, port := s.roleOf(v.protocol(), v.Addr)
		switch {
		case v.Problem != "": // an invalid VIP is reported as that
		case c.networks[s.Namespace] != at.network: // connected networks share rows
		case !s.hasFamily(v.Addr.Addr()) && len(v.Backends) == 0:
		default:
			c.judge(at.Datapath, s, v, at.bounds(s, r, port, v.Addr.Addr()))
		}
	}
}

// whyStale says why a Service, which may be nil, does not ask for a VIP.
func (s *service) whyStale(v vip) string {
	switch {
	case s == nil:
		return "its Service no longer exists"
	case s.OtherProxy:
		return "its Service now belongs to another proxy"
	case len(s.ClusterIPs) == 0:
		return "its Service no longer has a cluster IP"
	}
	if r, _ := s.roleOf(v.protocol(), v.Addr); r != "" {
		return ""
	}
	if slices.ContainsFunc(s.Ports, func(p kube.Port) bool { return p.Protocol == v.protocol() && p.Port == v.Addr.Port() }) {
		return "its Service no longer has the address " + v.Addr.Addr().String()
	}
	return v.portIsGone()
}

// whyItShouldReject says what is wrong with the options of a row that has an empty VIP.
// ovn-kubernetes always rejects, but may raise events instead for an idled Service.
// It goes on for 30 seconds after the Service wakes, and then until its next change.
func (s *service) whyItShouldReject(lb *ovnnb.LoadBalancer) string {
	switch {
	case lb.Reject:
	case !lb.Event:
		return "it has no backends, and its row lacks the option reject, so clients hang"
	case !s.Idled && !s.Unidled:
		return "it raises events instead of rejecting, though the Service is not idled, so clients hang"
	}
	return ""
}

func (v vip) portIsGone() string {
	return fmt.Sprintf("its Service no longer has the %s port %d", v.protocol(), v.Addr.Port())
}

// usedForNodePorts stands in for a Node that the evidence lacks. It returns, of
// each family, the lowest address on which the datapath has some NodePort.
func (c *comparison) usedForNodePorts(at *datapath, rows map[string][]*ovnnb.LoadBalancer) (addresses []netip.Addr) {
	for _, s := range c.ordered {
		if !slices.ContainsFunc(s.Ports, func(p kube.Port) bool { return p.NodePort != 0 }) {
			continue
		}
		for _, v := range at.vips(nil, rows[s.key]) {
			if r, _ := s.roleOf(v.protocol(), v.Addr); r == nodePort && !at.node.isMasquerade(v.Addr.Addr(), masqueradeLocal) {
				addresses = append(addresses, v.Addr.Addr())
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.CompactFunc(addresses, func(a, b netip.Addr) bool { return a.Is4() == b.Is4() })
}

type vipKey struct {
	protocol string
	addr     netip.AddrPort
}

func (c *comparison) findMissing(at *datapath, s *service, vips []vip, nodeAddresses []netip.Addr) {
	have := make(map[vipKey]bool, len(vips))
	for _, v := range vips {
		have[vipKey{v.protocol(), v.Addr}] = true
	}
	require := func(r role, addresses []netip.Addr, port kube.Port, number uint16) {
		for _, addr := range addresses {
			key := vipKey{port.Protocol, netip.AddrPortFrom(addr, number)}
			if have[key] || !s.hasFamily(addr) {
				continue
			}
			have[key] = true
			c.report(at.Datapath, withoutRow(s, port.Protocol, key.addr), report.Finding{
				Kind: report.ServiceMissing, Want: endpoint.Strings(at.bounds(s, r, port, addr).want()), Message: fmt.Sprintf("the Service has this %s, and no load balancer here does", r),
			})
		}
	}
	for _, port := range s.Ports {
		require(clusterIP, s.ClusterIPs, port, port.Port)
		require(externalIP, s.ExternalIPs, port, port.Port)
		require(ingressIP, s.IngressIPs, port, port.Port)
		switch {
		case port.NodePort == 0:
		case at.node.described():
			require(nodePort, nodeAddresses, port, port.NodePort)
		case !slices.ContainsFunc(vips, func(v vip) bool { return v.protocol() == port.Protocol && v.Addr.Port() == port.NodePort }):
			require(nodePort, nodeAddresses, port, port.NodePort)
			if len(nodeAddresses) == 0 {
				c.notef("NodePorts were not required, since the evidence lacks the gateway of the Node %s", at.node.Name)
			}
		}
	}
}

// datapathNamed returns the datapath with a name, or one that is like any switch.
func (c *comparison) datapathNamed(name string, s *service) *datapath {
	var first *datapath
	for _, at := range c.datapaths {
		if at.Name == name {
			return at
		} else if at.network == c.networks[s.Namespace] {
			first = cmp.Or(first, at)
		}
	}
	return cmp.Or(first, &datapath{Datapath: &ovnnb.Datapath{}, node: &node{}, shared: true})
}
