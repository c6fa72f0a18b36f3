package trace

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/dnsname"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Place is where one node's evidence has a client: Here, on another Node, or nowhere.
type Place struct {
	Here bool
	Node string
}

// Locate finds a client that has a logical port.
func Locate(sample *expect.Node, client string) Place {
	if sample.Southbound == nil {
		return Place{}
	}
	if name, ok := HostName(client); ok {
		return locateHost(sample, name)
	}
	network := sample.Topology()
	ports := follow.PortsOf(sample, client)
	if len(ports) == 0 {
		addr, _ := netip.ParseAddr(client) // a name is no pod's address
		pod := podWith(sample.Kubernetes, addr)
		if pod.Node == sample.Host() {
			return Place{}
		}
		return Place{Node: pod.Node}
	}
	i := slices.IndexFunc(ports, func(p *topology.Port) bool { return p.Chassis == network.Self })
	p, _ := network.Sender(ports[max(0, i)], netip.Addr{})
	home := p.Chassis
	if home == nil && p.Carrier().OFPort() == 0 {
		home = network.Requested(p)
	}
	if home == nil || home == network.Self {
		return Place{Here: true}
	}
	return Place{Node: home.String()}
}

// LocateEntry finds the node by which a client outside reaches a target.
func LocateEntry(sample *expect.Node, q Query) Place {
	if sample.Southbound == nil {
		return Place{}
	}
	network, addr := sample.Topology(), endpoint.Parse(dnsname.Target(q.Target)).Addr()
	if sample.Kubernetes != nil {
		for _, node := range sample.Kubernetes.Nodes {
			if node.Name != sample.Host() && slices.Contains(slices.Concat(node.GatewayIPs, node.HostIPs), addr) {
				return Place{Node: node.Name}
			}
		}
	}
	target := check.ParseTarget(sample.Evidence, q.Target)
	var found Place
	for _, router := range network.Datapaths {
		hasVIP := func(lb *ovnnb.LoadBalancer) bool { return slices.ContainsFunc(sample.VIPs[lb], target.Has) }
		for _, link := range router.Links {
			_, isOwn := link.MACOf(addr)
			isNAT := slices.ContainsFunc(link.Peer.NATAddresses(), func(a netip.Prefix) bool { return a.Addr() == addr })
			chassis := link.ChassisPort().Chassis
			switch {
			case !router.Router || len(link.Peer.Datapath.Localnets) == 0 || chassis == nil:
			case !isOwn && !isNAT && !slices.ContainsFunc(router.Intent.LoadBalancers, hasVIP):
			case isOwn || link.Faces(addr):
				return Place{Here: chassis == network.Self, Node: chassis.String()}
			case !found.Here:
				found = Place{Here: chassis == network.Self, Node: chassis.String()}
			}
		}
	}
	return found
}

// podWith returns the zero value unless one pod of a pod network has the address.
func podWith(objects *kube.Objects, addr netip.Addr) kube.Pod {
	if objects != nil {
		for _, pod := range objects.Pods {
			isOver := pod.Phase == "Succeeded" || pod.Phase == "Failed"
			if slices.Contains(pod.IPs, addr) && !pod.HostNetwork && !isOver {
				return pod
			}
		}
	}
	return kube.Pod{}
}

// podNamed returns the zero value if there is none.
func podNamed(objects *kube.Objects, key string) kube.Pod {
	if objects != nil {
		if i := slices.IndexFunc(objects.Pods, func(pod kube.Pod) bool { return pod.Key() == key }); i >= 0 {
			return objects.Pods[i]
		}
	}
	return kube.Pod{}
}

// A source is a client, in terms that hold in every sample of its node.
type source struct {
	// port is empty for a client outside.
	port string
	// addresses are those that it may send from.
	addresses []netip.Addr
	// isHost is set for the node's own host, whose port need not exist.
	isHost bool
}

func (s source) hasFamilyOf(addr netip.Addr) bool {
	return slices.ContainsFunc(s.addresses, func(own netip.Addr) bool { return own.Is6() == addr.Is6() })
}

func findSource(sample *expect.Node, client string) (source, error) {
	if _, ok := HostName(client); ok {
		return hostSource(sample, client)
	}
	network, ports := sample.Topology(), follow.PortsOf(sample, client)
	addr, err := netip.ParseAddr(client)
	isAddress := err == nil
	if isAddress {
		// Tenants may share it.
		local := slices.DeleteFunc(slices.Clone(ports), func(p *topology.Port) bool { return p.Chassis != network.Self })
		if len(local) > 1 && local[0].Datapath.Segment != local[1].Datapath.Segment {
			return source{}, errs.Newf(errs.ErrAmbiguous,
				"the ports %s and %s both have the address %s; name one of them", local[0].Name, local[1].Name, addr)
		} else if len(local) > 0 {
			ports = local
		}
	}
	switch pod := podWith(sample.Kubernetes, addr); {
	case isAddress && !isOfHost(addr):
		return source{}, errs.Newf(errs.ErrMistake, "%s is no address that a client can send from", addr)
	case len(ports) == 0 && pod.Name != "": // which is no client outside
		return source{}, NoClient(sample, pod.Key())
	case isAddress && len(ports) == 0:
		return source{addresses: []netip.Addr{addr}}, nil
	case isAddress:
		return source{port: ports[0].Name, addresses: []netip.Addr{addr}}, nil
	case len(ports) == 0:
		return source{}, NoClient(sample, client)
	}
	s := source{port: ports[0].Name}
	for _, a := range ports[0].Addresses {
		if !a.Addr().IsLinkLocalUnicast() {
			s.addresses = append(s.addresses, a.Addr())
		}
	}
	sender, mac := network.Sender(ports[0], netip.Addr{})
	switch p := ports[0]; {
	case p.Datapath.Router, p.Peer != nil, p.Type == topology.Localnet:
		return s, errs.Newf(errs.ErrMistake,
			"the port %s is no pod's or machine's; for a client outside, give its address", p.Name)
	case p.Type == topology.Virtual && sender != p && mac == 0:
		return s, errs.Newf(errs.ErrNoMatch, "the port %s sends by %s, which lists no MAC", p.Name, sender.Name)
	case len(s.addresses) == 0:
		return s, errs.Newf(errs.ErrNoMatch, "the port %s lists no address to send from", p.Name)
	}
	return s, nil
}

// OnHost is the error for a pod on its node's network. Its connections are those of that Client.
type OnHost struct{ Client string }

func (e OnHost) Error() string { return "the pod is on its node's network; name that as " + e.Client }

// NoClient is the error for a client that no node has.
func NoClient(sample *expect.Node, client string) error {
	switch pod := podNamed(sample.Kubernetes, client); {
	case pod.HostNetwork:
		return OnHost{Client: "node/" + pod.Node}
	case sample.Southbound == nil:
		return ErrNoPorts
	case pod.Name == "":
		return errs.Newf(errs.ErrNoMatch,
			"no pod or logical port is called %q; name a pod as NAMESPACE/NAME, a port, or an address", client)
	case pod.Node != "" && !locateHost(sample, pod.Node).Here:
		return errs.Newf(errs.ErrNoMatch,
			"the pod %s is on %s, and no node at hand has its port; add the evidence of that node", client, pod.Node)
	default:
		return errs.Newf(errs.ErrNoMatch, "the pod %s has no logical port; it is %s", client, pod.Phase)
	}
}

// ErrNoPorts is for evidence in which no client can be found.
var ErrNoPorts = errs.Newf(errs.ErrNoMatch, "the evidence lacks the southbound database, which has the ports")

// client returns the host that sends to a destination. It is nil if the node's own host leaves that to its rules.
func (t *tracer) client(n *follow.Node, to destination) *follow.Host {
	addr := to.key.Addr.Addr()
	port := n.Ports[t.source.port]
	switch {
	case t.source.isHost:
		return t.hostFor(n, to)
	case port == nil:
		return n.HostOutsideFor(t.source.addresses[0], to.key)
	case len(t.source.addresses) == 1:
		return n.HostAt(port, t.source.addresses[0])
	}
	return n.HostOn(port, addr.Is6())
}
