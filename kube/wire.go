package kube

import (
	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/internal/netpol"
)

// This file has the parts of the API's objects that are read and written.

const (
	kindService   = "Service"
	kindSlice     = "EndpointSlice"
	kindNode      = "Node"
	kindPod       = "Pod"
	kindNamespace = "Namespace"
	kindPolicy    = "NetworkPolicy"
	kindSubnet    = "Subnet"
)

const kubeOVNGroup = "kubeovn.io"

// Labels and annotations.
const (
	keyServiceName   = "kubernetes.io/service-name"
	keyProxyName     = "service.kubernetes.io/service-proxy-name"
	keyHeadless      = "service.kubernetes.io/headless"
	keyNamespaceName = "kubernetes.io/metadata.name"
	keyTriggered     = "endpoints.kubernetes.io/last-change-trigger-time"
	idledSuffix      = "/idled-at"

	keyMirrorOf   = "k8s.ovn.org/service-name"
	keyNetwork    = "k8s.ovn.org/endpointslice-network"
	keyOwnNetwork = "k8s.ovn.org/primary-user-defined-network"
	keyChassis    = "k8s.ovn.org/node-chassis-id"
	keyGateway    = "k8s.ovn.org/l3-gateway-config"
	keyHostCIDRs  = "k8s.ovn.org/host-cidrs"
	keyMasquerade = "k8s.ovn.org/node-masquerade-subnet"

	keyUnidled  = "k8s.ovn.org/unidled-at"
	keyFallback = "traffic-policy.network.alpha.openshift.io/local-with-fallback"

	keyVPC        = "ovn.kubernetes.io/vpc"
	keyBGP        = "ovn.kubernetes.io/bgp"
	keySwitchRule = "ovn.kubernetes.io/switch_lb_vip"
	keyRouterRule = "ovn.kubernetes.io/router_lb_vip"
	// keyPolicyFor narrows a NetworkPolicy to some of its pods' networks.
	keyPolicyFor = "ovn.kubernetes.io/network_policy_for"
)

// An object has the fields of every kind, since the kind may be named last or,
// in the lists that a client returns, not at all.
type object struct {
	APIVersion string   `json:"apiVersion,omitzero"`
	Kind       string   `json:"kind,omitzero"`
	Metadata   metadata `json:"metadata"`
	Spec       spec     `json:"spec,omitzero"`
	Status     status   `json:"status,omitzero"`

	AddressType string     `json:"addressType,omitzero"`
	Ports       []port     `json:"ports,omitzero"`
	Endpoints   []endpoint `json:"endpoints,omitzero"`

	// These are ovnverify's own.
	PodsKnown bool        `json:"ovnverifyPodsKnown,omitzero"`
	Changed   int64       `json:"ovnverifyChanged,omitzero"`
	Gap       listing.Gap `json:"ovnverifyGap,omitzero"`
}

type metadata struct {
	Namespace   string            `json:"namespace,omitzero"`
	Name        string            `json:"name"`
	Version     string            `json:"resourceVersion,omitzero"`
	Created     string            `json:"creationTimestamp,omitzero"`
	Managed     []managedFields   `json:"managedFields,omitzero"`
	Deleted     string            `json:"deletionTimestamp,omitzero"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type managedFields struct {
	Time string `json:"time"`
}

type spec struct {
	Type            string            `json:"type,omitzero"`
	ClusterIP       string            `json:"clusterIP,omitzero"`
	ClusterIPs      []string          `json:"clusterIPs,omitzero"`
	ExternalName    string            `json:"externalName,omitzero"`
	ExternalIPs     []string          `json:"externalIPs,omitzero"`
	Ports           []port            `json:"ports,omitzero"`
	Selector        map[string]string `json:"selector,omitzero"`
	ExternalPolicy  string            `json:"externalTrafficPolicy,omitzero"`
	InternalPolicy  string            `json:"internalTrafficPolicy,omitzero"`
	Affinity        string            `json:"sessionAffinity,omitzero"`
	PublishNotReady bool              `json:"publishNotReadyAddresses,omitzero"`
	NodeName        string            `json:"nodeName,omitzero"`
	HostNetwork     bool              `json:"hostNetwork,omitzero"`
	Containers      []container       `json:"containers,omitzero"`
	VPC             string            `json:"vpc,omitzero"`
	EnableLB        bool              `json:"enableLb,omitzero"`
	NATOutgoing     bool              `json:"natOutgoing,omitzero"`
}

type status struct {
	LoadBalancer struct {
		Ingress []ingress `json:"ingress"`
	} `json:"loadBalancer,omitzero"`
	Phase      string      `json:"phase,omitzero"`
	Conditions []condition `json:"conditions,omitzero"`
	PodIP      string      `json:"podIP,omitzero"`
	PodIPs     []podIP     `json:"podIPs,omitzero"`
}

type container struct {
	Ports []netpol.ContainerPort `json:"ports"`
}

type podIP struct {
	IP string `json:"ip"`
}

type ingress struct {
	IP   string `json:"ip"`
	Mode string `json:"ipMode,omitzero"`
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

type port struct {
	Name     string `json:"name,omitzero"`
	Protocol string `json:"protocol"`
	Port     uint16 `json:"port"`
	NodePort uint16 `json:"nodePort,omitzero"`
}

type endpoint struct {
	Addresses  []string `json:"addresses"`
	Conditions struct {
		Ready       *bool `json:"ready"`
		Serving     *bool `json:"serving"`
		Terminating bool  `json:"terminating,omitzero"`
	} `json:"conditions"`
	NodeName  string `json:"nodeName,omitzero"`
	TargetRef struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
	} `json:"targetRef,omitzero"`
}

// gatewayConfig is the value of keyGateway.
type gatewayConfig struct {
	Default struct {
		Address   string   `json:"ip-address,omitzero"`
		Addresses []string `json:"ip-addresses,omitzero"`
		NodePorts string   `json:"node-port-enable,omitzero"`
	} `json:"default"`
}

// masquerade is the value of keyMasquerade.
type masquerade struct {
	IPv4 string `json:"ipv4,omitzero"`
	IPv6 string `json:"ipv6,omitzero"`
}
