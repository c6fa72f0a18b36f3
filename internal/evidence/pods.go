package evidence

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
)

// IsPortOf reports whether a logical port is that of the pod "namespace/name".
// ovn-kubernetes names it [network_]namespace_pod, and Kube-OVN pod.namespace.
func IsPortOf(port, pod string) bool {
	namespace, name, _ := strings.Cut(pod, "/")
	return strings.HasSuffix("_"+port, "_"+namespace+"_"+name) || port == name+"."+namespace
}

// PodAddresses returns those of a pod's logical ports.
func (e *Evidence) PodAddresses(pod string) (addresses []netip.Addr) {
	if e.Placement == nil {
		return nil
	}
	for _, port := range e.Placement.Ports {
		if !IsPortOf(port.Name, pod) {
			continue
		}
		for _, ip := range portaddr.IPs(port.Addresses) {
			addresses = append(addresses, ip.Addr())
		}
	}
	return addresses
}

// PodAt returns the "namespace/name" of the one pod whose logical port has an address, or "".
func (e *Evidence) PodAt(addr netip.Addr) (pod string) {
	if e.Placement == nil {
		return ""
	}
	hasIt := func(ip netip.Prefix) bool { return ip.Addr() == addr }
	for _, port := range e.Placement.Ports {
		owner := PodOf(port.Name)
		if owner == "" || !slices.ContainsFunc(portaddr.IPs(port.Addresses), hasIt) {
			continue
		}
		if pod != "" && pod != owner {
			return "" // networks may share addresses
		}
		pod = owner
	}
	return pod
}

// PodOf undoes the naming that IsPortOf describes. It returns "" for another name.
func PodOf(port string) string {
	if words := strings.Split(port, "_"); len(words) > 1 {
		return strings.Join(words[len(words)-2:], "/")
	}
	if dot := strings.LastIndexByte(port, '.'); dot > 0 {
		return port[dot+1:] + "/" + port[:dot]
	}
	return ""
}

// PodIPs returns the addresses that Kubernetes has for a pod.
func (e *Evidence) PodIPs(key string) (addresses []netip.Addr) {
	if e.Kubernetes == nil {
		return nil
	}
	for _, pod := range e.Kubernetes.Pods {
		if pod.Key() == key && len(pod.IPs) > 0 {
			return pod.IPs
		}
	}
	for _, slice := range e.Kubernetes.EndpointSlices {
		for _, endpoint := range slice.Endpoints {
			if endpoint.Pod != "" && slice.Namespace+"/"+endpoint.Pod == key {
				addresses = append(addresses, endpoint.Addresses...)
			}
		}
	}
	return addresses
}
