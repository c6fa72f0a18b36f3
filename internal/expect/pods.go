package expect

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/kube"
)

// A serviceBackend has the Service, since user-defined networks may overlap.
type serviceBackend struct {
	service string
	addr    netip.Addr
}

func indexPods(objects *kube.Objects) map[serviceBackend]string {
	pods := map[serviceBackend]string{}
	if objects == nil {
		return pods
	}
	for _, slice := range objects.EndpointSlices {
		service := slice.Namespace + "/" + slice.Service
		for _, e := range slice.Endpoints {
			for _, addr := range e.Addresses {
				if e.Pod != "" {
					pods[serviceBackend{service, addr}] = slice.Namespace + "/" + e.Pod
				}
			}
		}
	}
	return pods
}

// PodAt returns the pod that is a Service's backend, as "namespace/name", or
// "" if Kubernetes does not say.
func (n *Node) PodAt(service string, backend netip.Addr) string {
	return n.pods()[serviceBackend{service, backend}]
}
