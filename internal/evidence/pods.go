package evidence

import (
	"net/netip"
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
