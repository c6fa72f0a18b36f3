package kube

import (
	"bufio"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/netpol"
)

// A provenance is what a list's items cannot say, under the key keyProvenance.
type provenance struct {
	Complete bool `json:"complete"`
	listing.Extent
	Malformed []Malformed    `json:"malformed,omitempty"`
	Policy    netpol.Cluster `json:"policy,omitzero"`
}

const keyProvenance = "ovnverify"

// WriteJSON writes the objects in the API's notation, for [Parse] to read
// back: a list, and after it those that came in none. It writes only the fields
// that this package has, and of a Pod's labels those that a selector names.
func (o *Objects) WriteJSON(w io.Writer) error {
	out := bufio.NewWriter(w)
	var failure error
	write := func(before string, value any) {
		fmt.Fprint(out, before)
		if err := json.MarshalWrite(out, value, lenient, json.Deterministic(true)); err != nil {
			failure = err
		}
	}
	write(`{"apiVersion":"v1","kind":"List","`+keyProvenance+`":`,
		provenance{o.Complete, o.extent, o.Malformed, o.policy.ForCapture()})
	fmt.Fprint(out, `,"items":[`)
	separator := "\n"
	o.encode(true, func(item object) {
		write(separator, item)
		separator = ",\n"
	})
	fmt.Fprint(out, "\n]}")
	o.encode(false, func(item object) { write("\n", item) })
	fmt.Fprintln(out)
	if failure != nil {
		return failure
	}
	return out.Flush()
}

// encode visits the objects that were listed, or those that were not.
func (o *Objects) encode(listed bool, visit func(object)) {
	selected := map[[2]string]bool{} // by namespace and label
	for _, s := range o.Services {
		for label := range s.Selector {
			selected[[2]string{s.Namespace, label}] = true
		}
		if s.item.Listed == listed {
			visit(s.encode())
		}
	}
	for _, s := range o.EndpointSlices {
		if s.item.Listed == listed {
			visit(s.encode())
		}
	}
	for _, n := range o.Nodes {
		if n.item.Listed == listed {
			visit(n.encode())
		}
	}
	for _, p := range o.Pods {
		if p.item.Listed == listed {
			visit(p.encode(selected))
		}
	}
	for _, n := range o.Namespaces {
		if n.item.Listed == listed {
			raw := n.object(kindNamespace)
			setIf(n.OwnNetwork, raw.Metadata.Labels, keyOwnNetwork, "")
			visit(raw)
		}
	}
	for _, s := range o.Subnets {
		if s.item.Listed == listed {
			raw := s.object(kindSubnet)
			raw.APIVersion, raw.Spec = kubeOVNGroup+"/v1", spec{VPC: s.VPC, EnableLB: s.EnableLB, NATOutgoing: s.Masqueraded}
			visit(raw)
		}
	}
}

func (m Meta) object(kind string) object {
	return object{APIVersion: "v1", Kind: kind, Gap: m.item.Gap, Changed: m.item.Changed, Metadata: metadata{
		Namespace: m.Namespace, Name: m.Name, Version: strconv.FormatUint(m.Version, 10),
		Labels: map[string]string{}, Annotations: map[string]string{},
	}}
}

func setIf(condition bool, entries map[string]string, key, value string) {
	if condition {
		entries[key] = value
	}
}

func word(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (s Service) encode() object {
	raw := s.object(kindService)
	raw.PodsKnown = s.PodsKnown
	raw.Spec = spec{
		Type:       word(len(s.IngressIPs)+len(s.ProxiedIPs) > 0, "LoadBalancer"),
		ClusterIP:  word(len(s.ClusterIPs) == 0, "None"),
		ClusterIPs: texts(s.ClusterIPs), ExternalIPs: texts(s.ExternalIPs),
		Ports: encodePorts(s.Ports), Selector: s.Selector,
		ExternalPolicy: word(s.ExternalLocal, "Local"), InternalPolicy: word(s.InternalLocal, "Local"),
		Affinity: word(s.Affinity, "ClientIP"), PublishNotReady: s.PublishNotReady,
	}
	if s.ExternalName != "" {
		raw.Spec.Type, raw.Spec.ExternalName = "ExternalName", s.ExternalName
	}
	for _, ip := range s.IngressIPs {
		raw.Status.LoadBalancer.Ingress = append(raw.Status.LoadBalancer.Ingress, ingress{IP: ip.String()})
	}
	for _, ip := range s.ProxiedIPs {
		raw.Status.LoadBalancer.Ingress = append(raw.Status.LoadBalancer.Ingress, ingress{ip.String(), "Proxy"})
	}
	setIf(s.OtherProxy, raw.Metadata.Labels, keyProxyName, "")
	setIf(s.Idled, raw.Metadata.Annotations, "k8s.ovn.org"+idledSuffix, "")
	setIf(s.Unidled, raw.Metadata.Annotations, keyUnidled, "")
	setIf(s.LocalWithFallback, raw.Metadata.Annotations, keyFallback, "")
	setIf(s.VPC != "", raw.Metadata.Annotations, keyVPC, s.VPC)
	rule := keySwitchRule
	if s.RouterRule {
		rule = keyRouterRule
	}
	setIf(len(s.RuleIPs) > 0, raw.Metadata.Annotations, rule, strings.Join(texts(s.RuleIPs), ","))
	return raw
}

func (s EndpointSlice) encode() object {
	raw := s.object(kindSlice)
	raw.APIVersion, raw.Ports = "discovery.k8s.io/v1", encodePorts(s.Ports)
	setIf(s.Network == "", raw.Metadata.Labels, keyServiceName, s.Service)
	setIf(s.Network != "", raw.Metadata.Labels, keyMirrorOf, s.Service)
	setIf(s.Network != "", raw.Metadata.Annotations, keyNetwork, s.Network)
	setIf(s.Headless, raw.Metadata.Labels, keyHeadless, "")
	for _, e := range s.Endpoints {
		encoded := endpoint{Addresses: texts(e.Addresses), NodeName: e.Node}
		encoded.Conditions.Ready, encoded.Conditions.Serving = &e.Ready, &e.Serving
		encoded.Conditions.Terminating = e.Terminating
		encoded.TargetRef.Kind, encoded.TargetRef.Name = word(e.Pod != "", kindPod), e.Pod
		raw.Endpoints = append(raw.Endpoints, encoded)
	}
	return raw
}

func (n Node) encode() object {
	raw := n.object(kindNode)
	annotate := func(condition bool, key string, value any) {
		text, _ := json.Marshal(value) // it holds only addresses
		setIf(condition, raw.Metadata.Annotations, key, string(text))
	}
	var gateway gatewayConfig
	gateway.Default.Addresses, gateway.Default.NodePorts = texts(n.GatewayIPs), word(n.NodePorts, "true")
	var subnets masquerade
	for _, subnet := range n.MasqueradeSubnets {
		if subnet.Addr().Is4() {
			subnets.IPv4 = subnet.String()
		} else {
			subnets.IPv6 = subnet.String()
		}
	}
	setIf(n.Chassis != "", raw.Metadata.Annotations, keyChassis, n.Chassis)
	annotate(len(n.GatewayIPs) > 0 || n.NodePorts, keyGateway, gateway)
	annotate(len(n.HostIPs) > 0, keyHostCIDRs, texts(n.HostIPs))
	annotate(len(n.MasqueradeSubnets) > 0, keyMasquerade, subnets)
	return raw
}

func (p Pod) encode(selected map[[2]string]bool) object {
	raw := p.object(kindPod)
	raw.Spec.NodeName, raw.Status.Phase = p.Node, p.Phase
	raw.Spec.HostNetwork = p.HostNetwork
	for _, addr := range p.IPs {
		raw.Status.PodIPs = append(raw.Status.PodIPs, podIP{addr.String()})
	}
	raw.Metadata.Deleted = word(p.Terminating, "1970-01-01T00:00:00Z") // only that it is set matters
	if p.Ready {
		raw.Status.Conditions = []condition{{"Ready", "True"}}
	}
	for label, value := range p.Labels {
		setIf(selected[[2]string{p.Namespace, label}], raw.Metadata.Labels, label, value)
	}
	return raw
}

func encodePorts(ports []Port) (raw []port) {
	for _, p := range ports {
		raw = append(raw, port{p.Name, strings.ToUpper(p.Protocol), p.Port, p.NodePort})
	}
	return raw
}

func texts(addrs []netip.Addr) (all []string) {
	for _, addr := range addrs {
		all = append(all, addr.String())
	}
	return all
}
