package gateway

import (
	"math/bits"
	"net/netip"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/kube"
)

// A role says who sends to a router's VIP through the gateway bridge.
type role uint8

const (
	// unserved is for a VIP that nobody is meant to reach that way.
	unserved role = iota
	// clusterIP is reached from the host, and the next two from outside.
	clusterIP
	nodeAddress
	externalAddress
	// mayBeInternal is for a VIP of which nothing says whether the outside has a route to it.
	mayBeInternal
)

// HostSendsTo reports whether ovn-kubernetes' host sends its own connections to a
// destination through the gateway bridge as they are. Its own rules take those to any other VIP.
func HostSendsTo(pass *analysis.Pass, to ovn.VIPKey) bool {
	c := newChecker(pass)
	for _, dp := range pass.Datapaths {
		for _, claim := range dp.Claims(to) {
			v := vip.Verified{Datapath: dp, VIP: claim}
			if e := c.entranceFor(v); e != nil {
				return e.masquerades() && e.isDefaultNetwork() && c.roles.of(v, e) == clusterIP
			}
		}
	}
	for _, s := range c.roles.services() {
		if slices.Contains(s.ClusterIPs, to.Addr.Addr()) {
			return !s.InternalLocal && !s.OtherProxy
		}
	}
	return false
}

// roles tells them by Kubernetes' objects, or else by the router's other VIPs.
type roles struct {
	services func() map[string]*kube.Service
	// closed is set if the node's gateway is told to serve nothing to the outside.
	closed bool
	// clusterIPs are those that were inferred, by Service.
	clusterIPs map[*entrance]map[string]netip.Addr
}

func newRoles(pass *analysis.Pass) roles {
	objects := pass.Kubernetes
	if objects == nil {
		objects = &kube.Objects{}
	}
	return roles{
		services: sync.OnceValue(func() map[string]*kube.Service {
			byKey := make(map[string]*kube.Service, len(objects.Services))
			for i := range objects.Services {
				byKey[objects.Services[i].Key()] = &objects.Services[i]
			}
			return byKey
		}),
		closed: slices.ContainsFunc(objects.Nodes, func(n kube.Node) bool {
			return n.Chassis == pass.Chassis && len(n.GatewayIPs) > 0 && !n.NodePorts
		}),
		clusterIPs: map[*entrance]map[string]netip.Addr{},
	}
}

func (r roles) of(v vip.Verified, e *entrance) role {
	found := r.asListed(v, e)
	if found != clusterIP && r.closed {
		return unserved
	}
	return found
}

func (r roles) asListed(v vip.Verified, e *entrance) role {
	addr, owner := v.VIP.Addr.Addr(), v.VIP.LB.Service
	s := r.services()[owner]
	isNodePort := func(p kube.Port) bool { return p.NodePort != 0 && p.NodePort == v.VIP.Addr.Port() }
	switch {
	case addr == e.address.Addr():
		return nodeAddress
	case s == nil:
	case slices.Contains(s.ClusterIPs, addr) && s.InternalLocal: // the host sends by the management port
		return unserved
	case slices.Contains(s.ClusterIPs, addr):
		return clusterIP
	case slices.Contains(s.ProxiedIPs, addr): // its load balancer sends to the NodePort
		return unserved
	case slices.Contains(s.ExternalIPs, addr), slices.Contains(s.IngressIPs, addr):
		return externalAddress
	case slices.ContainsFunc(s.Ports, isNodePort):
		return nodeAddress
	}
	switch {
	case e.address.Contains(addr):
		return externalAddress
	case owner == "" || expect.IsSharedRow(v.VIP.LB):
		return mayBeInternal
	}
	if r.clusterIPs[e] == nil {
		r.clusterIPs[e] = inferClusterIPs(v.Datapath, e)
	}
	switch inferred := r.clusterIPs[e][owner]; {
	case inferred == addr:
		return clusterIP
	case inferred.IsValid():
		return externalAddress
	}
	return mayBeInternal
}

// inferClusterIPs finds each Service's cluster IP of the entrance's family. A Service with one
// address has no other. All come from one subnet, so of several it is the one most like that.
func inferClusterIPs(router *expect.Datapath, e *entrance) map[string]netip.Addr {
	candidates := map[string][]netip.Addr{}
	var owners []string
	for _, claims := range router.Served {
		for _, v := range claims {
			addr, owner := v.Addr.Addr(), v.LB.Service
			if owner == "" || addr.Is6() != e.address.Addr().Is6() || e.address.Contains(addr) {
				continue
			}
			if candidates[owner] == nil {
				owners = append(owners, owner)
			}
			if !slices.Contains(candidates[owner], addr) {
				candidates[owner] = append(candidates[owner], addr)
			}
		}
	}
	var sample netip.Addr
	if i := slices.IndexFunc(owners, func(owner string) bool { return len(candidates[owner]) == 1 }); i >= 0 {
		sample = candidates[owners[i]][0]
	}
	found := make(map[string]netip.Addr, len(owners))
	for _, owner := range owners {
		addresses := candidates[owner]
		if sample.IsValid() {
			found[owner] = slices.MaxFunc(addresses, func(a, b netip.Addr) int {
				return commonBits(a, sample) - commonBits(b, sample)
			})
		} else if e.masquerades() {
			// The bridge takes the host's packets to OVN for cluster IPs alone.
			found[owner] = addresses[max(0, slices.IndexFunc(addresses, e.takesFromHost))]
		}
	}
	return found
}

// commonBits counts the leading bits that two addresses share.
func commonBits(a, b netip.Addr) (n int) {
	x, y := a.As16(), b.As16()
	for i := range x {
		n += bits.LeadingZeros8(x[i] ^ y[i])
		if x[i] != y[i] {
			break
		}
	}
	return n
}
