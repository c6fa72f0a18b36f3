package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/dnsname"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// ParseTarget reads what a user named: a VIP, a backend, a Service or one of its ports, a load
// balancer, a pod, a NodePort, an Octavia pool, listener or member, or a DNS name. The first that exists is meant.
func ParseTarget(e *evidence.Evidence, text string) expect.Target {
	p := targetParser{e, e.Kubernetes}
	if p.objects == nil {
		p.objects = &kube.Objects{}
	}
	if target, exists := p.parse(text); exists {
		return target
	}
	target, _ := p.parse(dnsname.Target(text))
	return target
}

func (p targetParser) parse(text string) (_ expect.Target, exists bool) {
	if address := endpoint.Parse(text); address.IsValid() {
		return p.address(address), true
	}
	named := expect.Target{Balancer: text}
	switch key, port, hasPort := strings.Cut(text, ":"); {
	case p.isService(text):
		return expect.Target{Service: text}, true
	case slices.ContainsFunc(p.Intent.LoadBalancers, named.HasBalancer):
		return named, true
	case hasPort && p.isService(key):
		return p.servicePort(key, port), true
	}
	for _, find := range []func(string) (expect.Target, bool){p.pod, p.nodePort, p.octaviaPart} {
		if target, ok := find(text); ok {
			return target, true
		}
	}
	return named, false
}

type targetParser struct {
	*evidence.Evidence
	objects *kube.Objects
}

func (p targetParser) service(key string) *kube.Service {
	if i := slices.IndexFunc(p.objects.Services, func(s kube.Service) bool { return s.Key() == key }); i >= 0 {
		return &p.objects.Services[i]
	}
	return nil
}

func (p targetParser) isService(key string) bool {
	hasRow := slices.ContainsFunc(p.Intent.LoadBalancers, func(lb *ovnnb.LoadBalancer) bool { return lb.Service == key })
	exists := hasRow || p.service(key) != nil
	return exists && key != ""
}

// servicePort takes a port's number, name or NodePort, and picks its VIPs on every address.
func (p targetParser) servicePort(key, port string) expect.Target {
	number, _ := strconv.ParseUint(port, 10, 16) // a name matches no number
	var ports []kube.Port
	if s := p.service(key); s != nil {
		ports = slices.DeleteFunc(slices.Clone(s.Ports), func(own kube.Port) bool {
			named := port != "" && own.Name == port
			return !named && uint64(own.Port) != number
		})
	}
	only := func(v *expect.VIP) bool {
		for _, own := range ports {
			if own.Protocol == v.Protocol() && slices.Contains([]uint16{own.Port, own.NodePort}, v.Addr.Port()) {
				return true
			}
		}
		return number != 0 && uint64(v.Addr.Port()) == number
	}
	return expect.Target{
		Service: key, Only: only, Label: strconv.Quote(key + ":" + port), Hint: "; leave out the port to see them all",
	}
}

func (p targetParser) address(address netip.AddrPort) expect.Target {
	asVIP, isBackend := expect.Target{VIP: address}, false
	for _, lb := range p.Intent.LoadBalancers {
		for _, written := range lb.VIPs {
			v, _ := lb.Expand(written, p.Intent.Variables[p.Chassis])
			if asVIP.HasAddr(v.Addr) {
				return asVIP
			}
			isBackend = isBackend || slices.ContainsFunc(v.Backends, asVIP.HasAddr)
		}
	}
	// A row may lack the backend, which is when a user asks.
	services := p.servicesWith(func(slice *kube.EndpointSlice, e kube.Endpoint) bool {
		isPort := func(port kube.Port) bool { return port.Port == address.Port() }
		hasPort := address.Port() == 0 || slices.ContainsFunc(slice.Ports, isPort)
		return hasPort && slices.Contains(e.Addresses, address.Addr())
	})
	if !isBackend && len(services) == 0 {
		if pod, ok := p.pod(p.PodAt(address.Addr())); ok && address.Port() == 0 {
			return pod
		}
		return asVIP
	}
	return expect.Target{Label: "the backend " + endpoint.Format(address), Only: func(v *expect.VIP) bool {
		shouldHaveIt := services[v.LB.Service] && v.Addr.Addr().Is4() == address.Addr().Is4()
		return shouldHaveIt || slices.ContainsFunc(v.Backends, asVIP.HasAddr)
	}}
}

func (p targetParser) servicesWith(matches func(*kube.EndpointSlice, kube.Endpoint) bool) map[string]bool {
	services := map[string]bool{}
	for i := range p.objects.EndpointSlices {
		slice := &p.objects.EndpointSlices[i]
		if slices.ContainsFunc(slice.Endpoints, func(e kube.Endpoint) bool { return matches(slice, e) }) {
			services[slice.Namespace+"/"+slice.Service] = true
		}
	}
	return services
}

// pod picks the VIPs that have a pod as a backend, or would once it is ready.
func (p targetParser) pod(text string) (_ expect.Target, exists bool) {
	key, _, _ := strings.Cut(text, ":") // a DNS name or a URL may come with a port
	namespace, name, _ := strings.Cut(key, "/")
	services := p.servicesWith(func(slice *kube.EndpointSlice, e kube.Endpoint) bool {
		return slice.Namespace == namespace && e.Pod == name
	})
	if i := slices.IndexFunc(p.objects.Pods, func(pod kube.Pod) bool { return pod.Key() == key }); i >= 0 {
		exists = true
		for _, s := range p.objects.Services {
			if s.Selects(&p.objects.Pods[i]) {
				services[s.Key()] = true
			}
		}
	}
	addresses := p.PodAddresses(key)
	only := func(v *expect.VIP) bool {
		// Another namespace may be on a network with the same addresses.
		mayOwn := v.LB.Service == "" || strings.HasPrefix(v.LB.Service, namespace+"/")
		isPod := func(b netip.AddrPort) bool { return slices.Contains(addresses, b.Addr()) }
		hasIt := mayOwn && slices.ContainsFunc(v.Backends, isPod)
		return hasIt || services[v.LB.Service]
	}
	target := expect.Target{
		Only: only, Label: "the pod " + key + " as a backend",
		Hint: "; to see what it can reach, use check --pod " + key,
	}
	exists = exists || len(services)+len(addresses) > 0
	return target, exists && name != ""
}

// nodePort takes a bare number. Without Kubernetes, it picks every VIP that has the port.
func (p targetParser) nodePort(text string) (_ expect.Target, ok bool) {
	number, err := strconv.ParseUint(strings.TrimPrefix(text, ":"), 10, 16)
	if err != nil || number == 0 {
		return expect.Target{}, false
	}
	port := uint16(number)
	target := expect.Target{
		Only: func(v *expect.VIP) bool { return v.Addr.Port() == port }, Label: fmt.Sprint("the port ", port),
	}
	var owners []string
	for _, s := range p.objects.Services {
		if slices.ContainsFunc(s.Ports, func(own kube.Port) bool { return own.NodePort == port }) {
			owners = append(owners, s.Key())
		}
	}
	if len(owners) == 1 {
		target.Service = owners[0]
	}
	return target, true
}
