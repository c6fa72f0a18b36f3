package kube

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/netpol"
)

// Objects are some or all of a cluster's. Nothing in ovnverify changes them,
// so goroutines may share them.
type Objects struct {
	Services       []Service
	EndpointSlices []EndpointSlice
	Nodes          []Node
	Pods           []Pod
	Namespaces     []Namespace
	// Subnets are Kube-OVN's.
	Subnets []Subnet
	// Malformed are those that could not be read.
	Malformed []Malformed
	// Complete says that the cluster has no other Service or EndpointSlice.
	// Without it, an absence counts only where most of the others are here, or [Parse] read them as a list.
	Complete bool

	extent listing.Extent
	policy netpol.Cluster
}

// Meta identifies an object.
type Meta struct {
	Namespace, Name string
	// Version is the resourceVersion, or 0.
	Version uint64

	item listing.Item
}

// Key returns "namespace/name", or the name of an object without a namespace.
func (m Meta) Key() string {
	if m.Namespace == "" {
		return m.Name
	}
	return m.Namespace + "/" + m.Name
}

func (m Meta) meta() Meta { return m }

// inherit takes from another copy the better of the lists that they came in.
func (m *Meta) inherit(other Meta) {
	inWholeList := m.item.Listed && m.item.Gap == ""
	if other.item.Listed && !inWholeList {
		m.item.Listed, m.item.Gap = other.item.Listed, other.item.Gap
	}
}

// A Service asks for VIPs.
type Service struct {
	Meta
	// ClusterIPs is empty for a headless or ExternalName Service.
	ClusterIPs, ExternalIPs []netip.Addr
	// ExternalName is the DNS name that a Service of that type stands for.
	ExternalName string
	// IngressIPs are those of a LoadBalancer Service, but for ProxiedIPs,
	// whose ipMode is Proxy.
	IngressIPs, ProxiedIPs []netip.Addr
	Ports                  []Port
	Selector               map[string]string

	// ExternalLocal and InternalLocal are set if that traffic policy is Local.
	ExternalLocal, InternalLocal bool
	// LocalWithFallback is set by OpenShift's annotation of that name. A node
	// without an endpoint then takes all, in spite of ExternalLocal.
	LocalWithFallback bool
	// Affinity is set for sessionAffinity ClientIP.
	Affinity        bool
	PublishNotReady bool
	// Idled is set by an annotation that ends in /idled-at.
	Idled bool
	// Unidled is set by the annotation that ovn-kubernetes adds once it is no longer idled.
	Unidled bool
	// OtherProxy is set by the label service.kubernetes.io/service-proxy-name.
	OtherProxy bool
	// PodsKnown says that Objects.Pods has every Pod that Selector matches.
	PodsKnown bool

	// VPC and RuleIPs are Kube-OVN's: where the Service is served, and the
	// addresses that a SwitchLBRule or RouterLBRule puts in place of ClusterIPs.
	VPC     string
	RuleIPs []netip.Addr
	// RouterRule is set if those are a RouterLBRule's, which the VPC's router serves too.
	RouterRule bool

	// labels are kept only while its file is read.
	labels map[string]string
}

// Selects reports whether the Service's selector matches a Pod.
func (s *Service) Selects(pod *Pod) bool {
	for key, want := range s.Selector {
		if have, ok := pod.Labels[key]; !ok || have != want {
			return false
		}
	}
	return len(s.Selector) > 0 && s.Namespace == pod.Namespace
}

// SelectorText spells the selector as kubectl takes it.
func (s *Service) SelectorText() string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(s.Selector)) {
		terms = append(terms, key+"="+s.Selector[key])
	}
	return strings.Join(terms, ",")
}

// A Port is a Service's or an EndpointSlice's.
type Port struct {
	Name string
	// Protocol is "tcp", "udp" or "sctp", as OVN spells it.
	Protocol       string
	Port, NodePort uint16
}

// An EndpointSlice holds some of a Service's backends.
type EndpointSlice struct {
	Meta
	// Service is the name of the Service, in the same namespace.
	Service string
	// Network is the user-defined network that ovn-kubernetes mirrored the
	// slice for. It is empty for an ordinary slice.
	Network string
	// Headless is set by the label service.kubernetes.io/headless.
	Headless bool
	Ports    []Port
	// Endpoints is empty for a slice of host names.
	Endpoints []Endpoint
}

// An Endpoint is one backend, with the defaults of its conditions applied.
type Endpoint struct {
	Addresses []netip.Addr
	// Node and Pod are names, and may be empty.
	Node, Pod                   string
	Ready, Serving, Terminating bool
}

// A Node is a machine. All but its name come from ovn-kubernetes' annotations.
type Node struct {
	Meta
	Chassis string
	// GatewayIPs are its gateway router's, and HostIPs all that it has.
	GatewayIPs, HostIPs []netip.Addr
	// NodePorts is set if its gateway serves them.
	NodePorts         bool
	MasqueradeSubnets []netip.Prefix
}

// A Pod is what explains a Service without endpoints.
type Pod struct {
	Meta
	Labels map[string]string
	// Node is empty until the Pod is scheduled.
	Node string
	// Phase is as Kubernetes spells it, such as "Pending".
	Phase              string
	Ready, Terminating bool
	// IPs are those on the cluster's default network. They are the node's if HostNetwork is set.
	IPs         []netip.Addr
	HostNetwork bool
}

// A Namespace says which network its Services are on.
type Namespace struct {
	Meta
	// OwnNetwork is set by the label k8s.ovn.org/primary-user-defined-network.
	OwnNetwork bool
}

// A Subnet is one of Kube-OVN's logical switches, which has the same name.
type Subnet struct {
	Meta
	VPC string
	// EnableLB is set if the switch is to balance its VPC's Services.
	EnableLB bool
	// Masqueraded is set by natOutgoing, unless BGP announces the subnet: the outside has no route to it.
	Masqueraded bool
}

// Malformed is an object that could not be read. Its names may be empty.
type Malformed struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Service is the name of the Service that it is, or is a slice of.
	Service string `json:"service,omitempty"`
	Reason  string `json:"reason"`
}

// String names the object and what is wrong with it.
func (m Malformed) String() string {
	name := strings.TrimSpace(m.Kind + " " + Meta{Namespace: m.Namespace, Name: m.Name}.Key())
	return "the " + name + " cannot be read: " + m.Reason
}

// Merge returns the objects of all parts. One that is given twice is kept
// once, in its newer version. The result is Complete if any part is.
func Merge(parts ...*Objects) *Objects {
	all := &Objects{}
	all.join(parts)
	all.normalize()
	return all
}

func (o *Objects) join(parts []*Objects) {
	var services, endpointSlices int
	for _, part := range parts {
		services, endpointSlices = services+len(part.Services), endpointSlices+len(part.EndpointSlices)
	}
	o.Services, o.EndpointSlices = slices.Grow(o.Services, services), slices.Grow(o.EndpointSlices, endpointSlices)
	for _, part := range parts {
		o.Services = append(o.Services, part.Services...)
		o.EndpointSlices = append(o.EndpointSlices, part.EndpointSlices...)
		o.Nodes = append(o.Nodes, part.Nodes...)
		o.Pods = append(o.Pods, part.Pods...)
		o.Namespaces = append(o.Namespaces, part.Namespaces...)
		o.Subnets = append(o.Subnets, part.Subnets...)
		o.policy.Add(&part.policy)
		o.Malformed = append(o.Malformed, part.Malformed...)
		o.extent.AllNamespaces = o.extent.AllNamespaces || part.extent.AllNamespaces
		if widest := o.Complete && o.extent.OnlyNamespace == ""; part.Complete && !widest {
			o.Complete, o.extent.OnlyNamespace = true, part.extent.OnlyNamespace
		}
	}
}

// normalize drops the older copies, and notes whose Pods were listed.
func (o *Objects) normalize() {
	o.Services = newest(o.Services, func(s *Service, old Service) {
		s.inherit(old.Meta)
		s.PodsKnown = s.PodsKnown || old.PodsKnown
	})
	o.EndpointSlices = newest(o.EndpointSlices, func(s *EndpointSlice, old EndpointSlice) { s.inherit(old.Meta) })
	o.Pods = newest(o.Pods, func(p *Pod, old Pod) { p.inherit(old.Meta) })
	o.Nodes = newest(o.Nodes, func(*Node, Node) {})
	o.Namespaces = newest(o.Namespaces, func(*Namespace, Namespace) {})
	o.Subnets = newest(o.Subnets, func(*Subnet, Subnet) {})
	o.policy.Normalize()

	listed := map[string]bool{}
	for _, pod := range o.Pods {
		listed[pod.Namespace] = listed[pod.Namespace] || pod.item.Listed
	}
	for _, m := range o.Malformed {
		if m.Kind == kindPod {
			delete(listed, m.Namespace)
		}
	}
	for i := range o.Services {
		o.Services[i].PodsKnown = o.Services[i].PodsKnown || listed[o.Services[i].Namespace]
		o.Services[i].labels = nil
	}
}

// newest keeps each object's latest version, which inherits what is known of
// how the others were read. Of equal versions, the last one stays.
func newest[T interface{ meta() Meta }](objects []T, inherit func(newer *T, older T)) []T {
	at := make(map[[2]string]int, len(objects))
	kept := objects[:0]
	for _, object := range objects {
		m := object.meta()
		key := [2]string{m.Namespace, m.Name}
		i, seen := at[key]
		if !seen {
			at[key] = len(kept)
			kept = append(kept, object)
			continue
		}
		if m.Version >= kept[i].meta().Version {
			object, kept[i] = kept[i], object
		}
		inherit(&kept[i], object)
	}
	return slices.Clip(kept)
}
