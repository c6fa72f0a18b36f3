package kube

import (
	"net/netip"

	"github.com/go-json-experiment/json"

	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/netpol"
)

// This file reads the NetworkPolicies, and what they need to know of pods and namespaces.

func init() { hook.Register(func(o *Objects) *netpol.Cluster { return &o.policy }) }

// addPolicy keeps one that cannot be read as opaque, and not among the
// Malformed, since it has no bearing on the Services.
func (o *Objects) addPolicy(text []byte, raw *object) {
	var body struct {
		Spec netpol.Spec `json:"spec"`
	}
	err := json.Unmarshal(text, &body, lenient)
	// An API server always gives the policyTypes, which YAML has last.
	isCut := raw.Metadata.Version != "" && len(body.Spec.PolicyTypes) == 0
	p := netpol.Policy{Meta: raw.Metadata.policyMeta(), Spec: body.Spec}
	if err != nil || isCut || raw.Metadata.Annotations[keyPolicyFor] != "" {
		p.Spec, p.Opaque = netpol.Spec{}, true
	}
	o.policy.Policies = append(o.policy.Policies, p)
}

func (m metadata) policyMeta() netpol.Meta {
	return netpol.Meta{Namespace: m.Namespace, Name: m.Name, Version: m.version()}
}

// addPolicyPod passes over the pods of WriteJSON, which lack labels.
func (o *Objects) addPolicyPod(raw *object) {
	hasEnded := raw.Status.Phase == "Succeeded" || raw.Status.Phase == "Failed" || raw.Metadata.Deleted != ""
	if hasEnded || raw.Spec.HostNetwork || raw.Status.PodIP == "" {
		return
	}
	pod := netpol.Pod{Meta: raw.Metadata.policyMeta(), Labels: raw.Metadata.Labels}
	ips := raw.Status.PodIPs
	if len(ips) == 0 {
		ips = []podIP{{raw.Status.PodIP}}
	}
	for _, ip := range ips {
		if addr, err := netip.ParseAddr(ip.IP); err == nil {
			pod.IPs = append(pod.IPs, addr)
		}
	}
	for _, c := range raw.Spec.Containers {
		for _, port := range c.Ports {
			if port.Name != "" {
				pod.Ports = append(pod.Ports, port)
			}
		}
	}
	o.policy.Pods = append(o.policy.Pods, pod)
}

// addPolicyNamespace passes over those of WriteJSON, which lack the label that an API server gives to all.
func (o *Objects) addPolicyNamespace(raw *object) {
	if m := raw.Metadata; m.labelled(keyNamespaceName) {
		o.policy.Namespaces = append(o.policy.Namespaces, netpol.Namespace{Meta: m.policyMeta(), Labels: m.Labels})
	}
}

// endPolicyList notes the namespaces that a whole list covers: those of its
// policies, or all if it has several.
func (o *Objects) endPolicyList(start position) {
	listed := o.policy.Policies[start.policies:]
	for _, p := range listed {
		if p.Namespace != listed[0].Namespace {
			o.policy.Listed = append(o.policy.Listed, netpol.AllNamespaces)
			return
		}
	}
	if len(listed) > 0 {
		o.policy.Listed = append(o.policy.Listed, listed[0].Namespace)
	}
}
