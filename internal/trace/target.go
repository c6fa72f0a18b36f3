package trace

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/dnsname"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/kube"
)

// A Plan is a query, resolved on the client's node.
type Plan struct {
	source       source
	destinations []destination
	query        Query
	// MayDialOtherNetwork is set if the client has several networks, and the target is a pod whose address
	// is known only from Kubernetes. That is the default network's, which need not be the pod's primary one.
	MayDialOtherNetwork bool
}

// A destination is what the client dials. It has no address if a headless Service has none to give.
type destination struct {
	key   ovn.VIPKey
	isVIP bool
	// service is the one that has the VIP, if any.
	service string
	// lacksPort says so, if that Service has the address but not the port.
	lacksPort string
	// ofOtherProxy is the Service that has the address, if that names a proxy of its own.
	ofOtherProxy string
	// isPort is set if the user named a pod or a port that is in OVN.
	isPort bool
}

// String leaves out a port that only stands for all of a VIP's.
func (to destination) String() string {
	if addr := to.key.Addr.Addr(); to.isVIP && to.key == follow.AnyPortOf(addr) {
		return addr.String()
	}
	return endpoint.Format(to.key.Addr)
}

// Target narrows the nodes' checks to the plan.
func (p *Plan) Target() expect.Target {
	first := p.destinations[0]
	if !first.key.Addr.IsValid() {
		return expect.Target{Service: first.service, MayBeAbsent: true}
	}
	t := expect.Target{VIP: first.key.Addr, Client: p.source.port, MayBeAbsent: true}
	if len(p.destinations) > 1 || first.key.Addr.Port() == follow.AnyPortOf(first.key.Addr.Addr()).Addr.Port() {
		t.VIP = netip.AddrPortFrom(first.key.Addr.Addr(), 0)
	}
	return t
}

// Resolve plans a query on the client's node. far is the target, if that was found as a pod of another node.
func Resolve(sample *expect.Node, q Query, far *kube.Pod) (*Plan, error) {
	from, err := findSource(sample, q.Client)
	if err != nil {
		return nil, err
	}
	r := resolver{Node: sample, source: from, protocol: q.Protocol, objects: cmp.Or(sample.Kubernetes, &kube.Objects{})}
	destinations, err := r.resolve(q.Target, far)
	if errors.Is(err, errs.ErrNoMatch) && dnsname.Target(q.Target) != q.Target {
		destinations, err = r.resolve(dnsname.Target(q.Target), far)
	}
	if err != nil {
		return nil, err
	}
	addr := destinations[0].key.Addr.Addr()
	isPhysical := func(d *topology.Datapath) bool { return len(d.Localnets) > 0 }
	switch {
	case !addr.IsValid():
	case !isOfHost(addr):
		return nil, errs.Newf(errs.ErrMistake, "%s is no address of another host; give a unicast one", addr)
	case !from.hasFamilyOf(addr):
		return nil, errs.Newf(errs.ErrNoMatch, "%s has no address of the family of %s", q.Client, addr)
	case from.port == "" && !slices.ContainsFunc(sample.Topology().Datapaths, isPhysical):
		return nil, errs.Newf(errs.ErrNoMatch,
			"no port has the address %s, and there is no physical network for it to be on", q.Client)
	}
	plan := &Plan{source: from, destinations: destinations, query: q}
	if destinations[0].isPort && len(sample.Topology().Owners[addr]) == 0 {
		plan.MayDialOtherNetwork = len(follow.PortsOf(sample, q.Client)) > 1
	}
	return plan, nil
}

// isOfHost reports whether an address can be one end of a connection across a network.
func isOfHost(addr netip.Addr) bool { return addr.IsGlobalUnicast() || addr.IsLinkLocalUnicast() }

type resolver struct {
	*expect.Node
	source   source
	protocol string
	objects  *kube.Objects
}

func (r *resolver) resolve(text string, far *kube.Pod) ([]destination, error) {
	if address := endpoint.Parse(text); address.Port() != 0 {
		return []destination{r.destination(address, r.protocol)}, nil
	}
	key, port, _ := strings.Cut(text, ":")
	if i := slices.IndexFunc(r.objects.Services, func(s kube.Service) bool { return s.Key() == key }); i >= 0 {
		return r.service(&r.objects.Services[i], port)
	}
	pod := PodOn(r.Node, key)
	if far != nil {
		pod = *far
	}
	named := check.ParseTarget(r.Evidence, text)
	isService := named.Service != ""
	if len(pod.IPs) > 0 && !isService {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return nil, errs.Newf(errs.ErrMistake, "give the port to connect to, as in %s:8080", key)
		}
		to := r.destination(netip.AddrPortFrom(r.pick(pod.IPs), uint16(number)), r.protocol)
		to.isPort = !pod.HostNetwork
		return []destination{to}, nil
	}
	// Of an address without a port, only VIPs tell what to dial.
	addr := endpoint.Parse(text)
	if addr.IsValid() {
		named = expect.Target{VIP: addr}
	}
	destinations := r.rows(named)
	switch {
	case len(destinations) > 0:
		return destinations, nil
	case addr.IsValid():
		example := netip.AddrPortFrom(addr.Addr(), 80)
		return nil, errs.Newf(errs.ErrMistake, "give the port to connect to, as in %s", example)
	}
	return nil, errs.Newf(errs.ErrNoMatch,
		"no Service, pod or load balancer matches %s%s", named, check.Suggest(r.Node, named))
}

// PodOn returns what a node knows of a pod or a port. If it has its ports, the IPs are the primary network's.
func PodOn(sample *expect.Node, name string) kube.Pod {
	pod := podNamed(sample.Kubernetes, name)
	pod.IPs = sample.PodIPs(name)
	if sample.Southbound != nil && !endpoint.Parse(name).IsValid() {
		if ports := follow.PortsOf(sample, name); len(ports) > 0 {
			pod.IPs = nil
			for _, a := range ports[0].Addresses {
				pod.IPs = append(pod.IPs, a.Addr())
			}
		}
	}
	return pod
}

// pick returns the first address of a family that the client has, or else the first.
func (r *resolver) pick(addresses []netip.Addr) netip.Addr {
	return addresses[max(0, slices.IndexFunc(addresses, r.source.hasFamilyOf))]
}

func (r *resolver) destination(address netip.AddrPort, protocol string) destination {
	to := destination{key: ovn.NewVIPKey(address, ovn.ProtocolNumber(cmp.Or(protocol, "tcp")))}
	if vips := vipsAt(r.Node, to.key); len(vips) > 0 {
		to.isVIP, to.service = true, vips[0].LB.Service
	}
	isIt := func(p kube.Port) bool { return p.Port == address.Port() && p.Protocol == cmp.Or(protocol, "tcp") }
	for _, s := range r.objects.Services {
		isClusterIP := slices.Contains(s.ClusterIPs, address.Addr())
		switch {
		case isClusterIP && s.OtherProxy:
			to.ofOtherProxy = s.Key()
		case isClusterIP:
			to.isVIP, to.service = true, s.Key()
			if !slices.ContainsFunc(s.Ports, isIt) {
				to.lacksPort = noSuchPort(&s).Error()
			}
		case !to.isVIP && slices.Contains(s.RuleIPs, address.Addr()) && slices.ContainsFunc(s.Ports, isIt):
			to.isVIP, to.service = true, s.Key()
		}
	}
	return to
}

// vipsAt returns the attached VIPs that would take a destination, this node's first.
func vipsAt(sample *expect.Node, key ovn.VIPKey) (found []*expect.VIP) {
	for _, lb := range sample.Intent.LoadBalancers {
		for _, v := range sample.VIPs[lb] {
			if v.ID == key || v.ID == key.Portless() {
				found = append(found, v)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *expect.VIP) int {
		return rank(b.Local, b.ID == key) - rank(a.Local, a.ID == key)
	})
	return found
}

// rank turns preferences, the weightiest first, into a score.
func rank(preferences ...bool) (score int) {
	for _, preferred := range preferences {
		if score *= 2; preferred {
			score++
		}
	}
	return score
}

func (r *resolver) takes(port kube.Port, asked string) bool {
	numbers := []string{"", port.Name, strconv.Itoa(int(port.Port)), strconv.Itoa(int(port.NodePort))}
	return slices.Contains(numbers, asked) && slices.Contains([]string{"", port.Protocol}, r.protocol)
}

// service returns what a program dials that is given a Service's name: its cluster IP or,
// from outside, the address that is meant for that.
func (r *resolver) service(s *kube.Service, asked string) (destinations []destination, err error) {
	addresses, byNodePort := slices.Concat(s.RuleIPs, s.ClusterIPs), false
	if r.source.port == "" {
		addresses = slices.Concat(s.IngressIPs, s.ExternalIPs)
		i := slices.IndexFunc(r.objects.Nodes, func(n kube.Node) bool { return n.Name == r.Host() })
		if i >= 0 && addresses == nil {
			addresses, byNodePort = r.objects.Nodes[i].GatewayIPs, true
		}
	}
	switch {
	case s.ExternalName != "":
		return nil, errs.Newf(errs.ErrNoMatch,
			"%s is only another name for %s; trace one of that name's addresses", s.Key(), s.ExternalName)
	case len(s.ClusterIPs)+len(s.RuleIPs) == 0:
		return r.headless(s, asked)
	}
	for _, port := range s.Ports {
		number := port.Port
		if byNodePort {
			number = port.NodePort
		}
		if r.takes(port, asked) && number != 0 && len(addresses) > 0 {
			to := r.destination(netip.AddrPortFrom(r.pick(addresses), number), port.Protocol)
			to.isVIP, to.service = true, s.Key()
			destinations = append(destinations, to)
		}
	}
	switch {
	case len(destinations) > 0:
		return destinations, nil
	case r.source.port == "" && slices.ContainsFunc(s.Ports, func(port kube.Port) bool { return r.takes(port, asked) }):
		return nil, errs.Newf(errs.ErrNoMatch,
			"%s has no NodePort, external IP or ingress address for a client outside", s.Key())
	}
	return nil, noSuchPort(s)
}

func noSuchPort(s *kube.Service) error {
	ports := make([]string, len(s.Ports))
	for i, port := range s.Ports {
		ports[i] = fmt.Sprintf("%d/%s", port.Port, port.Protocol)
	}
	return errs.Newf(errs.ErrNoMatch,
		"%s has no such port; it has %s", s.Key(), cmp.Or(strings.Join(ports, ", "), "none"))
}

// headless returns the endpoints themselves, which DNS gives out.
func (r *resolver) headless(s *kube.Service, asked string) (destinations []destination, err error) {
	for _, slice := range r.objects.EndpointSlices {
		if slice.Namespace != s.Namespace || slice.Service != s.Name {
			continue
		}
		ports := slice.Ports
		if number, err := strconv.ParseUint(asked, 10, 16); err == nil {
			// Any port of a pod may be dialled.
			ports = []kube.Port{{Port: uint16(number), Protocol: cmp.Or(r.protocol, "tcp")}}
		}
		for _, e := range slice.Endpoints {
			for _, port := range ports {
				if e.Ready && r.takes(port, asked) && len(e.Addresses) > 0 && r.source.hasFamilyOf(e.Addresses[0]) {
					to := r.destination(netip.AddrPortFrom(e.Addresses[0], port.Port), port.Protocol)
					to.service = s.Key()
					destinations = append(destinations, to)
				}
			}
		}
	}
	isNamed := func(port kube.Port) bool { return port.Name == asked }
	switch _, notNumber := strconv.ParseUint(asked, 10, 16); {
	case len(destinations) > 0:
		return destinations, nil
	case asked != "" && notNumber != nil && !slices.ContainsFunc(s.Ports, isNamed):
		return nil, noSuchPort(s)
	}
	return []destination{{service: s.Key()}}, nil
}

// rows returns the VIPs of some load balancers at one address: that which the client is likeliest to use.
func (r *resolver) rows(named expect.Target) (destinations []destination) {
	network := r.Topology()
	var vips []*expect.VIP
	for _, lb := range r.Intent.LoadBalancers {
		for _, v := range r.VIPs[lb] {
			if named.Has(v) && v.Addr.IsValid() && slices.Contains([]string{"", v.Protocol()}, r.protocol) {
				vips = append(vips, v)
			}
		}
	}
	score := func(v *expect.VIP) int {
		addr := v.Addr.Addr()
		isOutside := slices.ContainsFunc(network.Datapaths, func(d *topology.Datapath) bool {
			return len(d.Localnets) > 0 && d.Segment.OnLink(addr)
		})
		isOnClientsSide := isOutside == (r.source.port == "")
		return rank(r.source.hasFamilyOf(addr), !addr.IsLinkLocalUnicast(), isOnClientsSide, v.Local, addr.Is4())
	}
	slices.SortStableFunc(vips, func(a, b *expect.VIP) int { return cmp.Or(score(b)-score(a), a.Addr.Compare(b.Addr)) })
	for _, v := range vips {
		to := destination{key: v.ID, isVIP: true, service: v.LB.Service}
		if v.Addr.Port() == 0 {
			to.key = follow.AnyPortOf(v.Addr.Addr())
		}
		if v.Addr.Addr() == vips[0].Addr.Addr() && !slices.Contains(destinations, to) {
			destinations = append(destinations, to)
		}
	}
	return destinations
}
