package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ovnverify/ovnverify/internal/listing"
)

// add decodes one object, given as valid JSON.
func (o *Objects) add(text []byte, listed bool) {
	var raw object
	err := json.Unmarshal(text, &raw, lenient)
	if err != nil {
		raw = identify(text)
	}
	kind := raw.Kind
	if kind == "" {
		kind = kindByShape(text)
	}
	if kind == kindPolicy && slices.Contains([]string{"", "networking.k8s.io/v1"}, raw.APIVersion) {
		o.addPolicy(text, &raw)
	}
	if !isRead(raw.APIVersion, kind) {
		return
	}
	if err == nil {
		err = o.decode(kind, &raw, listed)
	}
	if err == nil {
		return
	}
	m := Malformed{Kind: kind, Namespace: raw.Metadata.Namespace, Name: raw.Metadata.Name, Reason: err.Error()}
	var semantic *json.SemanticError
	if errors.As(err, &semantic) && semantic.JSONPointer != "" {
		field := strings.ReplaceAll(string(semantic.JSONPointer[1:]), "/", ".")
		m.Reason = field + " has a value of the wrong type or range"
	}
	switch kind {
	case kindService:
		m.Service = m.Name
	case kindSlice:
		m.Service = raw.Metadata.service()
	}
	o.Malformed = append(o.Malformed, m)
}

// isRead goes by the group too: Knative has a Service, OpenShift a Node, and many a Subnet.
func isRead(apiVersion, kind string) bool {
	group, _, grouped := strings.Cut(apiVersion, "/")
	if grouped && group != "discovery.k8s.io" {
		return group == kubeOVNGroup && kind == kindSubnet
	}
	return slices.Contains([]string{kindService, kindSlice, kindNode, kindPod, kindNamespace}, kind)
}

func (m metadata) service() string { return cmp.Or(m.Labels[keyMirrorOf], m.Labels[keyServiceName]) }

func (m metadata) version() uint64 {
	version, _ := strconv.ParseUint(m.Version, 10, 64) // 0 stands for one that is not known
	return version
}

// changed returns the latest time that an object tells of, in seconds since 1970.
func (m metadata) changed() (latest int64) {
	note := func(text string) {
		if text == "" {
			return
		}
		if at, err := time.Parse(time.RFC3339, text); err == nil {
			latest = max(latest, at.Unix())
		}
	}
	note(m.Created)
	note(m.Annotations[keyTriggered])
	for _, fields := range m.Managed {
		note(fields.Time)
	}
	return latest
}

func (m metadata) labelled(key string) bool {
	_, ok := m.Labels[key]
	return ok
}

// A decoder keeps the first thing that is wrong with an object.
type decoder struct {
	*object
	meta Meta
	err  error
}

func (d *decoder) failf(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

func (o *Objects) decode(kind string, raw *object, listed bool) error {
	d := &decoder{object: raw, meta: Meta{
		Namespace: raw.Metadata.Namespace, Name: raw.Metadata.Name, Version: raw.Metadata.version(),
		item: listing.Item{Listed: listed, Gap: raw.Gap},
	}}
	if kind == kindService || kind == kindSlice {
		d.meta.item.Changed = max(raw.Changed, raw.Metadata.changed())
	}
	if d.meta.Name == "" {
		return errors.New("it has no name")
	} else if d.meta.Namespace == "" && !slices.Contains([]string{kindNode, kindNamespace, kindSubnet}, kind) {
		return errors.New("it has no namespace")
	}
	switch kind {
	case kindService:
		o.Services = appendValid(o.Services, d.service(), d)
	case kindSlice:
		o.EndpointSlices = appendValid(o.EndpointSlices, d.slice(), d)
	case kindNode:
		o.Nodes = append(o.Nodes, d.node()) // whatever its annotations are, the node exists
	case kindPod:
		o.Pods = append(o.Pods, d.pod())
		o.addPolicyPod(raw)
	case kindNamespace:
		o.Namespaces = append(o.Namespaces, Namespace{d.meta, raw.Metadata.labelled(keyOwnNetwork)})
		o.addPolicyNamespace(raw)
	case kindSubnet:
		masqueraded := raw.Spec.NATOutgoing && raw.Metadata.Annotations[keyBGP] == ""
		o.Subnets = append(o.Subnets, Subnet{d.meta, raw.Spec.VPC, raw.Spec.EnableLB, masqueraded})
	}
	return d.err
}

func appendValid[T any](objects []T, object T, d *decoder) []T {
	if d.err != nil {
		return objects
	}
	return append(objects, object)
}

func (d *decoder) service() Service {
	annotations := d.Metadata.Annotations
	s := Service{
		Meta: d.meta, ExternalIPs: d.addresses(d.Spec.ExternalIPs...),
		Ports: d.ports(d.Spec.Ports), Selector: d.Spec.Selector,
		ExternalLocal: d.Spec.ExternalPolicy == "Local", InternalLocal: d.Spec.InternalPolicy == "Local",
		Affinity: d.Spec.Affinity == "ClientIP", PublishNotReady: d.Spec.PublishNotReady,
		OtherProxy: d.Metadata.labelled(keyProxyName), PodsKnown: d.PodsKnown, VPC: annotations[keyVPC],
		labels: d.Metadata.Labels,
	}
	s.ExternalName = word(d.Spec.Type == "ExternalName", d.Spec.ExternalName)
	_, s.LocalWithFallback = annotations[keyFallback] // whatever its value
	switch {
	case d.Spec.Type == "ExternalName" || d.Spec.ClusterIP == "None" || slices.Contains(d.Spec.ClusterIPs, "None"):
	case len(d.Spec.ClusterIPs) > 0:
		s.ClusterIPs = d.addresses(d.Spec.ClusterIPs...)
	case d.Spec.ClusterIP != "":
		s.ClusterIPs = d.addresses(d.Spec.ClusterIP)
	default:
		d.failf("it has no clusterIP, so it is not as an API server returns it")
	}
	portless := len(s.Ports) == 0 && len(s.ClusterIPs) > 0
	if portless || len(s.Ports) < len(d.Spec.Ports) {
		d.failf("a port number is missing")
	}
	for _, ingress := range d.Status.LoadBalancer.Ingress {
		switch {
		case ingress.IP == "" || d.Spec.Type != "LoadBalancer":
		case ingress.Mode == "Proxy":
			s.ProxiedIPs = append(s.ProxiedIPs, d.addresses(ingress.IP)...)
		default:
			s.IngressIPs = append(s.IngressIPs, d.addresses(ingress.IP)...)
		}
	}
	for key := range annotations {
		s.Idled = s.Idled || strings.HasSuffix(key, idledSuffix)
	}
	_, s.Unidled = annotations[keyUnidled]
	rule := cmp.Or(annotations[keySwitchRule], annotations[keyRouterRule])
	s.RuleIPs = d.addresses(strings.Fields(strings.ReplaceAll(rule, ",", " "))...)
	s.RouterRule = annotations[keySwitchRule] == "" && rule != ""
	return s
}

func (d *decoder) slice() EndpointSlice {
	s := EndpointSlice{
		Meta: d.meta, Service: d.Metadata.service(), Headless: d.Metadata.labelled(keyHeadless),
		Network: cmp.Or(d.Metadata.Annotations[keyNetwork], d.Metadata.Labels[keyNetwork]),
	}
	if d.AddressType == "FQDN" {
		return s
	}
	s.Ports, s.Endpoints = d.ports(d.Ports), slices.Grow(s.Endpoints, len(d.Endpoints))
	for _, raw := range d.Endpoints {
		c := raw.Conditions
		e := Endpoint{Addresses: d.addresses(raw.Addresses...), Node: raw.NodeName, Terminating: c.Terminating}
		e.Ready = c.Ready == nil || *c.Ready
		e.Serving = *cmp.Or(c.Serving, &e.Ready)
		if raw.TargetRef.Kind == kindPod {
			e.Pod = raw.TargetRef.Name
		}
		s.Endpoints = append(s.Endpoints, e)
	}
	return s
}

func (d *decoder) node() Node {
	n := Node{Meta: d.meta, Chassis: d.Metadata.Annotations[keyChassis]}
	var gateway gatewayConfig
	var hosts []string
	var subnets masquerade
	d.annotation(keyGateway, &gateway)
	d.annotation(keyHostCIDRs, &hosts)
	d.annotation(keyMasquerade, &subnets)
	if gateway.Default.Addresses == nil {
		gateway.Default.Addresses = strings.Fields(gateway.Default.Address)
	}
	n.GatewayIPs, n.HostIPs = d.hosts(gateway.Default.Addresses), d.hosts(hosts)
	n.NodePorts = gateway.Default.NodePorts == "true"
	for _, text := range strings.Fields(subnets.IPv4 + " " + subnets.IPv6) {
		subnet, err := netip.ParsePrefix(text)
		if err != nil {
			d.failf("%q is not a subnet", text)
		}
		n.MasqueradeSubnets = append(n.MasqueradeSubnets, subnet)
	}
	if d.err != nil {
		return Node{Meta: n.Meta, Chassis: n.Chassis}
	}
	return n
}

func (d *decoder) annotation(key string, into any) {
	if text := d.Metadata.Annotations[key]; text != "" && json.Unmarshal([]byte(text), into, lenient) != nil {
		d.failf("its annotation %s is not as ovn-kubernetes writes it", key)
	}
}

func (d *decoder) pod() Pod {
	return Pod{
		Meta: d.meta, Labels: d.Metadata.Labels, Node: d.Spec.NodeName,
		Phase: d.Status.Phase, Terminating: d.Metadata.Deleted != "",
		Ready: slices.Contains(d.Status.Conditions, condition{"Ready", "True"}),
		IPs:   d.podIPs(), HostNetwork: d.Spec.HostNetwork,
	}
}

// podIPs leaves out what is no address, which no API server would have taken.
func (d *decoder) podIPs() (addresses []netip.Addr) {
	for _, raw := range append(slices.Clip(d.Status.PodIPs), podIP{d.Status.PodIP}) {
		if addr, err := netip.ParseAddr(raw.IP); err == nil && !slices.Contains(addresses, addr) {
			addresses = append(addresses, addr)
		}
	}
	return addresses
}

// ports leaves out those without a number, which a slice may have.
func (d *decoder) ports(raw []port) (ports []Port) {
	for _, p := range raw {
		protocol, known := protocols[p.Protocol]
		if !known {
			d.failf("%q is not a protocol", p.Protocol)
		} else if p.Port != 0 {
			ports = append(ports, Port{p.Name, protocol, p.Port, p.NodePort})
		}
	}
	return ports
}

var protocols = map[string]string{"": "tcp", "TCP": "tcp", "UDP": "udp", "SCTP": "sctp"}

func (d *decoder) addresses(texts ...string) (addrs []netip.Addr) {
	for _, text := range texts {
		addr, err := netip.ParseAddr(text)
		if err != nil || addr.Zone() != "" {
			d.failf("%q is not an IP address", text)
		}
		addrs = append(addrs, addr.Unmap())
	}
	return addrs
}

// hosts reads addresses that may have a prefix length.
func (d *decoder) hosts(texts []string) (addrs []netip.Addr) {
	for _, text := range texts {
		host, _, _ := strings.Cut(text, "/")
		addrs = append(addrs, d.addresses(host)...)
	}
	return addrs
}
