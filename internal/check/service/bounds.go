package service

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/kube"
)

// A backend is one address of an endpoint, on one port.
type backend struct {
	netip.AddrPort
	*kube.Endpoint
	// required is set if every release uses it, and allowed if any may.
	required, allowed bool
}

// A pool is the backends of one port of a Service, of both families.
type pool struct {
	backends []backend
	// mixedPorts is set if the slices disagree on the port's number. Releases
	// then use all, the lowest, or one number for every backend.
	mixedPorts bool
}

func (s *service) pool(port kube.Port, network string) (p pool) {
	var number uint16
	for _, slice := range s.slices {
		if networkPrefix(slice.Network) != network {
			continue
		}
		for _, target := range slice.Ports {
			// Up to v1.1, a port without a name takes a named one's number.
			otherName := port.Name != "" && target.Name != port.Name
			if target.Protocol != port.Protocol || otherName {
				continue
			}
			if number != 0 && number != target.Port {
				p.mixedPorts = true
			}
			number = target.Port
			if target.Name == port.Name {
				p.add(s, slice, target.Port)
			}
		}
	}
	return p
}

func (p *pool) add(s *service, slice *kube.EndpointSlice, port uint16) {
	// The Service of one of Kube-OVN's rules is headless, and balanced all the same.
	balanced := !slice.Headless || len(s.RuleIPs) > 0
	p.backends = slices.Grow(p.backends, len(slice.Endpoints))
	for i := range slice.Endpoints {
		e := &slice.Endpoints[i]
		draining := e.Serving && e.Terminating
		allowed := e.Ready || draining || s.PublishNotReady
		for _, addr := range e.Addresses {
			p.backends = append(p.backends, backend{netip.AddrPortFrom(addr, port), e, e.Ready && balanced, allowed})
		}
	}
}

// A scope says which nodes' endpoints a VIP takes.
type scope int

const (
	allNodes scope = iota
	ownNode
	ownOrAllNodes // it must have the node's own, and may have all
	otherNode     // it is another node's
)

// bounds are the backends that a VIP must and may have.
type bounds struct {
	pool
	ipv4  bool
	scope scope
	node  *node
	// router is set where the masquerade address stands for the node.
	router bool
	// open is set if the evidence may lack some of the Service's slices.
	open bool
	// fellBack is set if it takes all nodes' since it has no ready endpoint here.
	// Some releases keep to the node's terminating ones instead.
	fellBack bool
}

func (b bounds) inFamily(e backend) bool { return e.Addr().Is4() == b.ipv4 }

func (b bounds) requires(e backend) bool {
	local := b.scope != allNodes && b.scope != otherNode && e.Node == b.node.Name
	inScope := b.scope == allNodes || local
	return inScope && e.required && b.inFamily(e)
}

func (b bounds) allows(e backend) bool {
	inScope := b.scope != ownNode || e.Node == b.node.Name
	return inScope && e.allowed && b.inFamily(e)
}

// mayMasquerade reports whether a row may have the masquerade address for e.
func (b bounds) mayMasquerade(e backend) bool {
	if b.router && !b.node.described() {
		return e.Node == "" || e.Node == b.node.Name
	}
	return b.router && b.node.has(e.Addr())
}

// want returns what a current release would write.
func (b bounds) want() []netip.AddrPort {
	var ready, others []netip.AddrPort
	for _, e := range b.backends {
		if b.requires(e) {
			ready = append(ready, e.AddrPort)
		} else if b.allows(e) {
			others = append(others, e.AddrPort)
		}
	}
	if ready == nil {
		return set(others)
	}
	return set(ready)
}

func set(addrs []netip.AddrPort) []netip.AddrPort {
	slices.SortFunc(addrs, netip.AddrPort.Compare)
	return slices.Compact(addrs)
}

// A difference is how a row's backends are out of bounds.
type difference struct {
	missing []backend
	// extra are no endpoints, and wrongPort are endpoints on another port.
	extra, wrongPort []netip.AddrPort
}

// theNode is how the masquerade address is compared, whatever its subnet.
var theNode = netip.IPv4Unspecified()

func (b bounds) compare(backends []netip.AddrPort) (d difference) {
	spelling := func(addr netip.AddrPort) netip.AddrPort {
		if b.router && b.node.isMasquerade(addr.Addr(), masqueradeHost) {
			return netip.AddrPortFrom(theNode, addr.Port())
		}
		return addr
	}
	have, allowed := make([]netip.AddrPort, 0, len(backends)), make([]netip.AddrPort, 0, len(b.backends))
	for _, addr := range backends {
		have = append(have, spelling(addr))
	}
	have = set(have)
	for _, e := range b.backends {
		own := spelling(e.AddrPort)
		alias := own
		if b.mayMasquerade(e) {
			alias = netip.AddrPortFrom(theNode, e.Port())
		}
		if b.allows(e) {
			allowed = append(allowed, own, alias)
		}
		if b.requires(e) && !b.holds(have, own) && !b.holds(have, alias) {
			d.missing = append(d.missing, e)
		}
	}
	allowed = set(allowed)
	for _, addr := range backends {
		switch _, found := slices.BinarySearchFunc(allowed, spelling(addr), netip.AddrPort.Compare); {
		case found:
		case b.holds(allowed, spelling(addr)):
			d.wrongPort = append(d.wrongPort, addr)
		case !b.open:
			d.extra = append(d.extra, addr)
		}
	}
	return d
}

// holds searches a set, for the address alone if the slices' ports are mixed.
func (b bounds) holds(sorted []netip.AddrPort, addr netip.AddrPort) bool {
	_, found := slices.BinarySearchFunc(sorted, addr, func(x, y netip.AddrPort) int {
		if b.mixedPorts {
			return x.Addr().Compare(y.Addr())
		}
		return x.Compare(y)
	})
	return found
}

// parts names each wrong backend, so that one which stays wrong is seen to last while others come and go.
func (d difference) parts() []string {
	parts := endpoint.Strings(slices.Concat(d.extra, d.wrongPort))
	for _, e := range d.missing {
		parts = append(parts, "lacks "+endpoint.Format(e.AddrPort))
	}
	return parts
}

// differ returns how a row's backends are out of bounds, and the bounds that it was held to.
func (b bounds) differ(backends []netip.AddrPort) (bounds, difference) {
	if b.fellBack && len(backends) > 0 {
		own := b
		own.scope, own.open = ownNode, false
		if len(own.compare(backends).extra) == 0 {
			b = own
		}
	}
	return b, b.compare(backends)
}

// describe says what is wrong, if anything is, and whether some release writes just that.
func (b bounds) describe(d difference) (message string, releasesDiffer bool) {
	var parts []string
	if len(d.missing) > 0 {
		var names []string
		for _, e := range d.missing {
			names = append(names, e.String())
		}
		slices.Sort(names)
		parts = append(parts, "it lacks the ready "+listOf("endpoint", slices.Compact(names)))
	}
	if len(d.extra) > 0 {
		parts = append(parts, "it has the "+listOf("backend", endpoint.Strings(set(d.extra)))+", which the Service does not"+b.where())
	}
	if len(d.wrongPort) > 0 {
		parts = append(parts, "it has the "+listOf("backend", endpoint.Strings(set(d.wrongPort)))+", on a port that its pod does not serve")
	}
	if len(parts) > 0 && b.mixedPorts && len(d.extra) == 0 {
		return strings.Join(parts, "; ") + "; the Service's pods use different target ports, which ovn-kubernetes up to v1.3 gets wrong", true
	}
	return strings.Join(parts, "; "), false
}

func (b bounds) where() string {
	if b.scope == ownNode {
		return " on " + b.node.Name
	}
	return ""
}

// String names the backend, with its pod if it has one.
func (e backend) String() string {
	if e.Pod == "" {
		return endpoint.Format(e.AddrPort)
	}
	return fmt.Sprintf("%s (pod %s)", endpoint.Format(e.AddrPort), e.Pod)
}

func listOf(noun string, items []string) string {
	if len(items) > 1 {
		noun += "s"
	}
	return noun + " " + plaintext.List(items, 3)
}
